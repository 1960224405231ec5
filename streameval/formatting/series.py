"""The description of a result for each step of time."""

from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

from streameval.formatting import as_json, spell
from streameval.formatting.classifiers import column_of
from streameval.formatting.description import Description, Note, TextTable, reasons_note, text_of
from streameval.formatting.results import description_of
from streameval.metrics.keys import Key, headline, shown
from streameval.metrics.record import Shown
from streameval.results.base import Figure
from streameval.results.classifier import ClassifierResult
from streameval.results.course import Course
from streameval.results.groups import GroupedResult

_MOST_CHANGES = 3


class Series(NamedTuple):
    """Each result covers the `trailing` steps that end with its own."""

    steps: list[tuple[datetime, ClassifierResult]]
    step: int  # in microseconds
    trailing: int
    course: Course


def course_in_words(course: Course) -> str:
    """Each real change, or that there is none. It is empty if nothing could be tested."""
    title = course.key.title
    if len(course.periods) == 1:
        return f"No change in {title} over time is larger than its usual ups and downs explain."
    steps = list(pairwise(course.periods))
    largest = sorted(steps, key=lambda pair: -abs(pair[1].value - pair[0].value))[:_MOST_CHANGES]
    told = [
        f"{'falls' if after.value < before.value else 'rises'} from {spell.short(before.value)} "
        f"to {spell.short(after.value)} at {spell.moment(after.start)}"
        for before, after in sorted(largest)
    ]
    smaller = len(steps) - len(told)
    rest = f" It has {spell.counted(smaller, 'smaller change')} too." if smaller else ""
    words = f"{title[:1].upper()}{title[1:]} {', then '.join(told)}, which chance does not explain."
    return words + rest if told else ""


def describe_series(
    steps: Callable[[], Iterable[tuple[datetime, ClassifierResult]]],
    whole: ClassifierResult,
    trailing: int,
    course: Course,
    keys: Sequence[str] = (),
) -> Description:
    """Each result covers the `trailing` steps that end with its own, and `whole` covers all.

    `steps` gives the results anew at each call, so that only one is in memory at a time.
    """
    setup, described = whole.data.setup, description_of(whole, keys)
    amounts = [key for key in shown(Shown.STANDARD) if key.metric.is_amount]
    own = [*(amounts if setup.is_binary else amounts[:1]), *headline(setup)]
    first = ["step (UTC)"]
    if isinstance(whole, GroupedResult):
        first.append("group")
        further = [column for key in keys if (column := column_of(whole, key))]
    else:
        usual = whole.default_keys
        further = [f.key for f in described.figures() if f.key in keys or f.key not in usual]
    columns = list(dict.fromkeys([*map(str, own), *further]))
    undefined: dict[tuple[str, str | None], Figure] = {}

    def entry(result: ClassifierResult, key: str) -> str:
        figure = result.figure(key)
        undefined[key, figure.reason] = figure._replace(title=Key.parse(key).heading)
        return text_of(figure)

    def lines(start: str, result: ClassifierResult, is_incomplete: bool) -> list[list[str]]:
        named = [([start], result)]
        if isinstance(result, GroupedResult):
            named = [([start, spell.name(name)], result[name]) for name in result]
        mark = ["incomplete" if is_incomplete else ""] if has_marks else []
        return [[*names, *(entry(one, key) for key in columns), *mark] for names, one in named]

    def facts() -> dict[str, object]:
        each = [
            {"start": start, "incomplete": flag} | as_json.render(description_of(one, keys))
            for (start, one), flag in zip(steps(), course.incomplete, strict=True)
        ]
        changes = [
            {"start": b.start, "key": str(course.key), "before": a.value, "after": b.value}
            for a, b in pairwise(course.periods)
        ]
        return {"series": each, "changes": changes}

    has_marks = any(course.incomplete)
    body = [
        line
        for (start, result), flag in zip(steps(), course.incomplete, strict=True)
        for line in lines(spell.moment(start), result, flag)
    ]
    heading = [*first, *(Key.parse(key).heading for key in columns), *([""] if has_marks else [])]
    note = f"Each row covers the {trailing:,} steps that end with its own." if trailing > 1 else ""
    align, last = "<" * len(first) + ">", lines("whole span", whole, False)
    table = TextTable(heading, [*body, [], *last], align=align, facts=facts)
    changed = Note(course_in_words(course) if course.periods[1:] else "")
    # The text shows one line of the whole span, and the JSON all that is known of it.
    unprinted = [Note("", block.facts) for block in described.blocks]
    reasons = reasons_note(undefined.values())
    return Description("", described.figures, [Note(note), table, changed, reasons, *unprinted])
