"""The sections on a mean, a ranking, spans or boxes, whose intervals resample whole units."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import compress, islice
from typing import Any

import numpy as np

from streameval.formatting import spell
from streameval.formatting.classifiers import column_texts
from streameval.formatting.description import MOST_LINES, Note, TextTable, more
from streameval.formatting.worse import shortfalls_in_words
from streameval.inputs.labels import Label
from streameval.metrics.families.amounts import COUNT
from streameval.metrics.keys import Key, headline
from streameval.metrics.units.base import Sample
from streameval.report import bars, curves, figures
from streameval.report.blocks import WIDE, Pictures, Section, Subject, Tiles
from streameval.report.figures import Judged
from streameval.report.plots import drawing_of
from streameval.report.sections import listings, over_time
from streameval.results.classifier import ClassifierResult
from streameval.results.groups import GroupedResult, pooled
from streameval.results.named import Named
from streameval.results.units.detection import DetectionResult
from streameval.results.units.ranking import RankingResult
from streameval.uncertainty import shortfalls
from streameval.uncertainty.plan import FEW_CASES
from streameval.uncertainty.resamplers import FEW_GROUPS

_MOST_NAMED = 3
# The metrics' meanings speak of rows and positives.
_TERMS = {
    "query": "Here a row is a retrieved item, and a positive a relevant one. Each figure is taken "
    "for each query, and then averaged.",
    "sentence": "Here a positive is a true span, and a flagged row a predicted one, which must "
    "match in its type and both ends. Accuracy alone counts tokens.",
}


def sections(subject: Subject, result: ClassifierResult) -> Iterator[Section]:
    whole = pooled(result)
    asked = [key for key in map(Key.parse, subject.metrics) if not (key.end or key.bounds)]
    keys = headline(whole.data.setup)
    keys = list(dict.fromkeys([*keys, *(key for key in asked if result.answers(key))]))
    yield _how_good(result, keys)
    if subject.series:
        yield over_time.section(subject, subject.series)
    if isinstance(result, GroupedResult) and len(result):
        yield _slices(result, subject.least_slice)
    if isinstance(whole, Named) and len(whole):
        yield _lowest(whole)
    if isinstance(whole, RankingResult):
        yield Section("How does precision fall with recall?", [Pictures([drawing_of(whole)], WIDE)])
    if isinstance(whole, DetectionResult) and whole.true_boxes:
        yield _thresholds(whole)
    others = [key for key in map(Key.parse, whole.default_keys) if key not in (*keys, Key(COUNT))]
    explained = figures.explained([Judged.of(whole, key) for key in others])
    yield Section("What do the other figures mean?", [explained])
    if not subject.series:
        yield Section("All figures", [subject.description])


def _how_good(result: ClassifierResult, keys: Sequence[Key]) -> Section:
    whole, setup = pooled(result), result.data.setup
    units = spell.plural(setup.unit)
    # The values of one group, such as the samples of one question, are seldom independent.
    by_groups = isinstance(result, GroupedResult) and len(result) >= FEW_GROUPS

    def judged(key: Key) -> Judged:
        if not result.answers(key) and by_groups:
            return Judged.of(whole, key, figures.interval(result, key.but(pooled=True)))
        source = result if result.answers(key) else whole
        return Judged.of(source, key, figures.interval(source, key))

    each = list(map(judged, keys))
    resampled = "slices" if by_groups else units
    method = (
        f"An interval says where the figure may lie on new {resampled}, if they are independent."
    )
    blocks = Tiles([one.tile() for one in each]), Note(_TERMS.get(setup.unit, "")), Note(method)
    if not whole.data.count.any():
        return Section("How good is it?", blocks, [f"There are no {units}."])
    main, *rest = each
    ends = figures.ends_in_words(*main.interval)
    size = spell.rows(whole.data.count.item(), setup.unit)
    article = "The " if main.title.islower() else ""
    opening = f"{article}{main.title} is {main.value} over {size}"
    opening += f", with a 95% interval of {ends}." if ends else "."
    others = " ".join(one.sentence() for one in rest)
    findings = [main.sentence() if main.figure.reason else opening, others]
    return Section("How good is it?", blocks, findings)


def _lowest(result: Named[Any]) -> Section:
    key, data = headline(result.data.setup)[0], result.data

    def is_large(name: Label) -> bool:
        """The value of a small one is mostly chance."""
        if isinstance(result, GroupedResult):
            return name in large_groups
        assert isinstance(data, Sample)
        return data.cases(key.but(part=str(name))) >= FEW_CASES

    large_groups = set(compress(result, result.each.count >= FEW_CASES))
    every = bars.by_part(result).items()
    lowest = list(islice((pair for pair in every if is_large(pair[0])), _MOST_NAMED))
    named = ", ".join(f"{spell.names([name])} ({spell.short(value)})" for name, value in lowest)
    finding = (
        f"Of the {spell.plural(result.noun)} with {FEW_CASES} {spell.plural(data.setup.unit)} or "
        f"more, {key.title} is lowest in {named}. That is not tested against chance."
    )
    picture = Pictures([drawing_of(result)], WIDE)
    title = f"Which {spell.plural(result.noun)} are lowest?"
    return Section(title, [picture], [finding] if lowest[1:] else [])


def _thresholds(result: DetectionResult) -> Section:
    """For the classes with the most true boxes."""
    level, boxes = curves.usual_iou(result), result.to_columns(["true_boxes"])["true_boxes"]
    commonest = np.argsort(-boxes, kind="stable")[: np.count_nonzero(boxes)].tolist()
    named = [
        (spell.name(result.classes[at]), result[result.classes[at]])
        for at in commonest[:MOST_LINES]
    ]
    lines = []
    for name, own in [("all together", result), *named]:
        if (point := own.at_iou(level).best_fbeta()) and point.threshold is not None:
            counts = map(spell.amount, (point.tp, point.fp, point.fn))
            rates = map(spell.short, (point.precision, point.recall, point.f1))
            lines.append([name, repr(point.threshold), *counts, *rates])
        else:
            lines.append([name, "finds none", *[""] * 6])
    heading = [
        "class",
        "threshold",
        "found",
        "false positives",
        "missed",
        "precision",
        "recall",
        "F1",
    ]
    words = (
        f"The score threshold of best F1, where a box counts as found from an IoU of {level:g}. "
        "A threshold chosen on these images does somewhat worse on new ones."
    )
    table = TextTable(heading, lines + more(len(commonest) - len(named), elsewhere=""))
    picture = Pictures([partial(curves.of_boxes, result=result)], WIDE)
    return Section("Which thresholds?", [Note(words), table, picture])


def _slices(result: GroupedResult[Any], least: int) -> Section:
    each, names = result.each, result.groups
    large = each.count >= least
    if not (shortfalls.can_judge_slices(each) and large.any()):
        return _lowest(result)
    found = shortfalls.of_slices(each, large)
    order = found.order[large[found.order]]
    listed, keys = order[:MOST_LINES], headline(each.setup)
    columns = [
        [spell.name(names[at]) for at in listed.tolist()],
        [listings.verdict(found, at) for at in listed.tolist()],
        list(map(spell.amount, each.count[listed].tolist())),
        *(column_texts(each, key, listed, spell.short) for key in keys),
    ]
    units = spell.plural(each.setup.unit)
    table = TextTable(
        ["slice", "verdict", units, *(key.heading for key in keys)],
        [*zip(*columns, strict=True), *more(len(order) - len(listed), elsewhere="")],
        align="<<>",
        marked=range(min(len(listed), int(found.worse.sum()))),
    )
    blocks = (
        table,
        Note(listings.method("slice", found, units)),
        Pictures([drawing_of(result)], WIDE),
    )
    finding = shortfalls_in_words("slice", names, found, order)
    return Section("Which slices are worse?", blocks, [finding])
