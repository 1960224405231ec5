"""The tables that only the report has: where a model is worse, and its operating points."""

from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from streameval.formatting import spell
from streameval.formatting.classifiers import column_texts, size_in_words, undefined_note
from streameval.formatting.description import MOST_LINES, Note, TextTable, more
from streameval.formatting.worse import figures_in_words, shortfalls_in_words
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label
from streameval.metrics.counts import Counts, ratio
from streameval.metrics.datasets import Datasets
from streameval.metrics.families.rates import ACCURACY
from streameval.metrics.keys import Key, headline, shown
from streameval.metrics.parts import Parts
from streameval.metrics.record import Shown
from streameval.metrics.thresholds import Candidates
from streameval.report import figures, matrices
from streameval.results.binary import BinaryResult
from streameval.results.classes import ClassesResult
from streameval.results.counts import CountsResult, OperatingPoint
from streameval.results.groups import GroupedResult
from streameval.results.named import Named
from streameval.uncertainty import intervals, shortfalls
from streameval.uncertainty.plan import FEW_CASES, Interval, Plan
from streameval.uncertainty.shares import RISK
from streameval.uncertainty.shortfalls import Shortfalls

_MOST_SLICES = 200
_MOST_UNMARKED_SLICES = 30
_MOST_CONFUSIONS = 20
_FLOORS = (0.5, 0.8, 0.9, 0.95, 0.99)
# A bootstrap takes milliseconds for each class, so only a table's first lines get one.
_MOST_RESAMPLED_LINES = 20
_MOST_RESAMPLED_CLASSES = 200


class Listing(NamedTuple):
    finding: str
    blocks: Sequence[TextTable | Note]
    order: Array  # the parts that the table has, by line


def _column(
    each: Datasets, key: Key, order: Array, resampled: Sequence[Interval] = ()
) -> list[str]:
    """The values in these datasets, with intervals in closed form, or else the `resampled`."""
    if (ends := _closed_form(each, key)) is not None:
        resampled = list(zip(ends[0][order], ends[1][order], strict=True))
    ranges = [figures.ends_in_words(*pair) for pair in resampled]
    pairs = zip_longest(column_texts(each, key, order, spell.short), ranges)
    return [f"{text}\n({interval})" if interval else text for text, interval in pairs]


def _closed_form(each: Datasets, key: Key) -> tuple[Array, Array] | None:
    if key.average or each.parts.weighted.any():
        return None
    return intervals.closed_form(each, key, Plan(0.95, 0).z)


def _amounts(numbers: Array) -> list[str]:
    """Entries that are text already stay as they are."""
    return [one if isinstance(one, str) else spell.amount(one) for one in numbers.tolist()]


def _table(columns: Mapping[str, Sequence[str]], hidden: int = 0, **rest: Any) -> TextTable:
    lines = [*zip(*columns.values(), strict=True), *more(hidden, elsewhere="")]
    return TextTable(list(columns), lines, **rest)


def _listing(
    result: Named[Any],
    noun: str,
    names: Sequence[Label],
    each: Datasets,
    found: Shortfalls,
    order: Array,
    most: int,
    sizes: Mapping[str, Array],
    keys: Sequence[Key],
) -> Listing:
    """A line for each of the first `most` datasets in `order`, with the verdict on it."""
    listed = order[:most]
    own = [names[at] for at in listed.tolist()]
    is_weighted = bool(each.parts.weighted.any())
    resampled = min(_MOST_RESAMPLED_LINES, _MOST_RESAMPLED_CLASSES // max(1, each.setup.width))
    parts = [] if is_weighted else [result[name] for name in own[:resampled]]
    costly = [key for key in keys if _closed_form(each, key) is None]
    drawn = {key: [figures.interval(part, key) for part in parts] for key in costly}
    rates = {key: _column(each, key, listed, drawn.get(key, ())) for key in keys}
    can_tell = not is_weighted or result.data.setup.has_scores
    verdicts = [verdict(found, at) if can_tell else "cannot tell" for at in listed.tolist()]
    columns = {noun: list(map(spell.name, own)), "verdict": verdicts}
    columns |= {heading: _amounts(size[listed]) for heading, size in sizes.items()}
    columns |= {key.heading: texts for key, texts in rates.items()}
    worse = int(found.worse.any(axis=1).sum())
    table = _table(columns, len(order) - len(listed), align="<<>", marked=range(min(worse, most)))
    remarks = [method(noun, found, is_weighted=is_weighted) if can_tell else _NO_SIZES]
    if not is_weighted:
        remarks.append("In parentheses are 95% intervals, each for its own figure alone.")
    if costly and not is_weighted and len(parts) < len(listed):
        headings = " and ".join(key.heading for key in costly)
        first = f" past line {len(parts)}" if parts else ""
        remarks[-1] += f" To save time, there are none for {headings}{first}."
    if not each.parts.exact.all():
        remarks.append("In square brackets are bounds that are certain on these rows.")
    finding = shortfalls_in_words(noun, names, found, order) if can_tell else _untested(noun, own)
    blocks = table, undefined_note(result.__getitem__, own, rates), Note("\n".join(remarks))
    return Listing(finding, blocks, listed)


_NO_SIZES = (
    "The rows have weights and no scores, so nothing says how many rows stand behind a weight, and "
    "chance cannot be ruled out. Those that lose the most weight against the rest come first. "
    "To test the rows themselves, leave out --weight."
)


def _untested(noun: str, names: Sequence[Label]) -> str:
    if len(names) < 2:
        return ""
    return (
        f"No {noun} can be tested, since the rows have weights and no scores. "
        f"{spell.names(names[:1])} loses the most weight against the rest."
    )


def verdict(found: Shortfalls, at: int) -> str:
    if failed := found.failed(at):
        return f"surely worse\nin {figures_in_words(failed)}"
    return "not surely worse" if found.tested[at] else "too few to tell"


def method(noun: str, found: Shortfalls, units: str = "rows", is_weighted: bool = False) -> str:
    *others, last = dict.fromkeys(Key(key.metric).title for key in found.tests)
    tested = f"{', '.join(others)} or {last}" if others else last
    if found.tests[0].metric is ACCURACY:
        tested += ", on its own mix of classes,"
    weights = " With weights, the cases are the number of plain rows that would tell as much."
    return (
        f"A {noun} is surely worse if its {tested} is further below that of the rest than chance "
        f"explains, allowing for how many were looked at: where all are alike, under {RISK:.0%} of "
        f"reports mark any. That takes {units} to be independent. A figure that rests on under "
        f"{FEW_CASES} cases is not tested."
    ) + (weights if is_weighted else "")


def slices(result: GroupedResult[Any], least: int) -> Listing:
    """Only those with a count of at least `least`."""
    each = result.each
    large, size = each.count >= least, size_in_words(result, least)
    if not large.any():
        counted = spell.counted(len(result), "slice")
        words = f"--min-count leaves none of the {counted}: none has at least {size}."
        words = words if len(result) else "There are no slices."
        return Listing(words, [Note(words)], np.arange(0))
    found, counts = shortfalls.of_slices(each, large), each.parts.counts
    sizes = {"weight" if each.parts.weighted.any() else "rows": each.count}
    keys, remark = headline(each.setup), ""
    if each.setup.is_binary:
        positive = ratio(counts.positives, each.count).tolist()
        sizes["share of positives"] = np.array(list(map(spell.percent, positive)))
        keys = list(dict.fromkeys([*found.tests, *keys]))
    if not each.setup.exclusive:
        remark = (
            "Precision, F1 and AP are lower wherever positives are rarer, however good the model, "
            "so no slice is judged by them."
        )
    order = found.order
    most = min(_MOST_SLICES, int(found.worse.any(axis=1).sum()) + _MOST_UNMARKED_SLICES)
    listing = _listing(
        result, "slice", result.groups, each, found, order[large[order]], most, sizes, keys
    )
    small = spell.counted(int((~large).sum()), "slice")
    left_out = Note("" if large.all() else f"--min-count leaves out {small} of under {size}.")
    return listing._replace(blocks=[*listing.blocks, Note(remark), left_out])


def classes(result: ClassesResult[Any, Any]) -> Listing:
    data, names = result.data, result.seen
    each, found = Datasets.of_parts(data.parts), shortfalls.of_classes(data)
    sizes: dict[str, Array] = {}
    if data.setup.exclusive and matrices.has_long_names(names):
        sizes["in the matrix"] = np.array(list(map(spell.position, range(len(names)))))
    if (thresholds := data.setup.thresholds) is not None and len(set(thresholds)) > 1:
        sizes["threshold"] = np.array(list(map(repr, thresholds.tolist())))
    sizes |= {"positives": data.parts.counts.positives, "predicted": data.parts.counts.flagged}
    noun, order, keys = data.setup.noun, found.order, headline(each.setup)
    return _listing(result, noun, names, each, found, order, MOST_LINES, sizes, keys)


def confusions(result: ClassesResult[Any, Any]) -> TextTable:
    data = result.data
    mistakes = data.entries.where(data.entries.rows != data.entries.columns)
    commonest = np.argsort(-mistakes.weights, kind="stable")[:_MOST_CONFUSIONS]
    owners, true, predicted, weights = mistakes.where(commonest)
    shares = weights / data.parts.counts.positives[data.places(owners, true)]
    columns = {
        "true": [spell.name(data.setup.classes[at]) for at in true.tolist()],
        "predicted": [spell.name(data.setup.classes[at]) for at in predicted.tolist()],
        "weight" if data.parts.weighted.any() else "rows": _amounts(weights),
        "share of the true class": list(map(spell.percent, shares)),
    }
    return _table(columns, title="Commonest confusions", align="<<>")


def _points(
    first: Mapping[str, Sequence[str]], counts: Counts, source: Parts, hidden: int = 0
) -> list[TextTable | Note]:
    """A line for each of the `counts`, which come from the rows of `source`."""
    parts = Parts.of_counts(counts)
    parts.weighted = np.full(len(parts), source.weighted.any())
    each, every = Datasets.of_parts(parts), np.arange(len(parts))
    sizes = {"found": counts.tp, "false positives": counts.fp, "missed": counts.fn}
    rates = {key: _column(each, key, every) for key in shown(Shown.HEADLINE, has_scores=False)}
    columns = {**first, **{heading: _amounts(size) for heading, size in sizes.items()}}
    columns |= {key.heading: texts for key, texts in rates.items()}

    def point(at: int) -> CountsResult:
        return CountsResult(Datasets.of_parts(parts.every(at, len(parts))))

    return [_table(columns, hidden), undefined_note(point, range(len(parts)), rates)]


def operating_points(
    result: BinaryResult, own_goals: Mapping[str, OperatingPoint | None]
) -> list[TextTable | Note]:
    goals = {
        **own_goals,
        "best F1": result.best_fbeta(),
        **{f"recall at least {r}": result.precision_at_recall(r) for r in _FLOORS},
        **{f"precision at least {p}": result.recall_at_precision(p) for p in _FLOORS},
    }
    points = {goal: point for goal, point in goals.items() if point}
    thresholds = [
        "flag no row" if p.threshold is None else repr(p.threshold) for p in points.values()
    ]
    first = {"goal": list(points), "threshold": thresholds}
    counts = Counts(*np.transpose([point.counts for point in points.values()]))
    unmet = ", ".join(goal for goal in goals if goal not in points)
    note = Note(f"No threshold meets these goals: {unmet}." if unmet else "")
    return [*_points(first, counts, result.data.parts), note]


def best_points(result: ClassesResult[Any, Any], order: Array) -> list[TextTable | Note]:
    """The threshold of best F1 of each of these classes that has positives."""
    parts, names = result.data.parts, result.seen
    hidden, order = len(parts) - len(order), order[parts.counts.positives[order] > 0]
    chosen = (candidates := Candidates(parts)).best_fbeta(1)
    thresholds = np.append(candidates.cuts.thresholds, np.float64("nan"))[chosen[order]]
    first = {
        result.data.setup.noun: [spell.name(names[at]) for at in order.tolist()],
        "threshold": [spell.number(threshold, "score") for threshold in thresholds.tolist()],
    }
    return _points(first, candidates.counts(chosen).take(order), parts, hidden)
