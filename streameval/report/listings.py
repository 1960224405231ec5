"""The tables that only the HTML report has: its figures come with confidence intervals."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.formatting import spell
from streameval.formatting.description import Table
from streameval.inputs.arrays import Array
from streameval.metrics.families.rates import F1, PRECISION, RECALL
from streameval.metrics.keys import Key, headline, shown
from streameval.metrics.record import Shown
from streameval.results.binary import BinaryResult
from streameval.results.classes import ClassesResult
from streameval.results.classifier import ClassifierResult
from streameval.results.counts import OperatingPoint
from streameval.results.groups import GroupedResult
from streameval.uncertainty.plan import Declined, Plan, wilson

_MOST_CLASSES = 1000
_MOST_SLICES = 20
_MOST_CONFUSIONS = 20
_FLOORS = (0.5, 0.8, 0.9, 0.95, 0.99)


def interval(result: ClassifierResult, key: Key) -> str:
    try:
        low, high = result.interval(str(key))
    except Declined:
        return ""
    return "" if math.isnan(low) else f"{spell.short(low)} to {spell.short(high)}"


def value(result: ClassifierResult, key: Key) -> str:
    figure = result.figure(str(key))
    low, high = figure.ends
    return figure.text if high > low or key.metric.is_amount else spell.short(figure.value)


def _with_interval(result: ClassifierResult, key: Key) -> str:
    found = interval(result, key)
    return value(result, key) + (f" ({found})" if found else "")


def _lowest(numbers: Array, most: int) -> list[int]:
    """NaN comes last."""
    return list(np.argsort(numbers, kind="stable")[:most].tolist())


def _rest(listed: int, total: int) -> list[list[str]]:
    return [[f"... and {total - listed:,} more"]] if total > listed else []


def _worst_classes(result: ClassesResult[Any, Any]) -> list[Any]:
    data = result.data
    assert F1.of_part
    worst = data.part_classes[_lowest(F1.of_part.values(data.parts), _MOST_CLASSES)]
    return [data.setup.classes[index] for index in worst.tolist()]


def classes(result: ClassesResult[Any, Any]) -> Table:
    """Lowest F1 first."""
    keys, lines = shown(Shown.HEADLINE, result.data.setup.has_scores), []
    for name in _worst_classes(result):
        part = result[name]
        sizes = map(spell.amount, (part.counts.positives, part.counts.flagged))
        lines.append([spell.name(name), *sizes, *(_with_interval(part, key) for key in keys)])
    heading = ["class", "positives", "predicted", *(key.heading for key in keys)]
    return Table(heading, lines + _rest(len(lines), len(result.data.parts)))


def confusions(result: ClassesResult[Any, Any]) -> Table:
    entries, lines = result.data.entries, []
    _, true, predicted, weights = entries.where(entries.rows != entries.columns)
    for index in _lowest(-weights, _MOST_CONFUSIONS):
        names = [result.data.setup.classes[side[index].item()] for side in (true, predicted)]
        count = weights[index].item()
        share = count / result[names[0]].counts.positives
        lines.append([*map(spell.name, names), spell.amount(count), spell.short(share)])
    return Table(["true", "predicted", "rows", "share of the true class"], lines)


def slices(result: GroupedResult[Any], least: int) -> tuple[Key, Table]:
    """The key that ranks them, and those whose value is most surely low."""
    each, keys = result.each, headline(result.each.setup)
    binary = each.setup.kind == "binary"
    ranking = keys[0] if each.setup.exclusive else next(key for key in keys if key.metric is F1)
    found = result.to_columns([str(ranking)])[str(ranking)]
    cases = each.parts.counts.positives + each.parts.counts.fp if binary else each.count
    # A small slice is often bad by chance, so each is ranked by the best that it might be.
    at_best = wilson(found * cases, (1 - found) * cases, Plan(0.95, 0).z)[1]
    large = np.flatnonzero(each.count >= least)
    columns = [*map(Key.parse, ["count", "tp", "fp", "fn"] if binary else ["count"]), *keys]
    names = [result.groups[index] for index in large[_lowest(at_best[large], _MOST_SLICES)]]
    parts = [(spell.name(name), result[name]) for name in names]
    lines = [[name, *(_with_interval(part, key) for key in columns)] for name, part in parts]
    heading = ["slice", *(key.heading for key in columns)]
    return ranking, Table(heading, lines + _rest(len(lines), len(large)))


def _points(
    named: Sequence[tuple[str, OperatingPoint | None]], kind: str, hidden: int = 0
) -> Table:
    lines = []
    for name, point in named:
        if point is None:
            lines.append([name, "none", *[""] * 6])
        else:
            counts = map(spell.amount, (point.tp, point.fp, point.fn))
            rates = (_with_interval(point, Key(metric)) for metric in (PRECISION, RECALL))
            lines.append([name, repr(point.threshold), *counts, *rates, value(point, Key(F1))])
    heading = [kind, "threshold", "found", "false positives", "missed", "precision", "recall", "F1"]
    return Table(heading, lines + _rest(0, hidden))


def operating_points(result: BinaryResult) -> Table:
    named = [("best F1", result.best_fbeta())]
    named += [(f"recall at least {r}", result.precision_at_recall(r)) for r in _FLOORS]
    named += [(f"precision at least {p}", result.recall_at_precision(p)) for p in _FLOORS]
    return _points(named, "goal")


def best_points(result: ClassesResult[Any, Any]) -> Table:
    """Of each class against the rest, in the order of the table of classes."""
    named = [(spell.name(name), result[name].best_fbeta()) for name in _worst_classes(result)]
    return _points(named, "class", len(result) - len(named))
