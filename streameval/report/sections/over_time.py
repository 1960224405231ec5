"""The section on how a model changes over time."""

from streameval.formatting import spell
from streameval.formatting.description import Note
from streameval.formatting.series import Series, course_in_words
from streameval.inputs.times import duration_text
from streameval.report.blocks import WIDE, Pictures, Section, Subject
from streameval.report.plots import drawing_of
from streameval.results.groups import GroupedResult, pooled


def section(subject: Subject, series: Series) -> Section:
    length = duration_text(series.step * series.trailing)
    words = f"Each point and each line covers {length}. The other sections pool all steps."
    if isinstance(subject.result, GroupedResult):
        words += " The picture pools all slices, and the table has each one."
    if any(series.course.incomplete):
        words += (
            " One that is incomplete reaches back before the first row, or has a first or last "
            "step with far fewer rows than the others."
        )
    blocks = Pictures([drawing_of(series)], WIDE), Note(words), subject.description
    finding = f"{course_in_words(series.course)} {_range(series, length)}".strip()
    return Section("How does it change over time?", blocks, [finding])


def _range(series: Series, length: str) -> str:
    """That of one figure, over the complete windows in which it is defined."""
    key, found = series.course.key, []
    for (start, result), is_incomplete in zip(series.steps, series.course.incomplete, strict=True):
        if not is_incomplete and not (figure := pooled(result).figure(str(key))).reason:
            found.append((figure.value, f"{spell.short(figure.value)} at {spell.moment(start)}"))
    if len(found) < 2:
        return ""
    (_, lowest), (_, highest), (_, latest) = min(found), max(found), found[-1]
    return (
        f"Over a full {length} at a time, {key.title} ranges from {lowest} to {highest}. The "
        f"latest is {latest}."
    )
