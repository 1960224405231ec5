"""The tables of the HTML report, as lines of text."""

import math
from typing import Any, TypeAlias

import numpy as np

from streameval.formatting import spell as text
from streameval.results.binary import BinaryResult
from streameval.results.classes import ConfusionResult
from streameval.results.groups import GroupedResult
from streameval.results.points import OperatingPoint
from streameval.uncertainty.intervals import Declined, Plan, wilson

Lines: TypeAlias = list[list[str]]

MOST_CLASSES = 1000
MOST_SLICES = 20
_MOST_CONFUSIONS = 20
_FLOORS = (0.5, 0.8, 0.9, 0.95, 0.99)


def interval(result: Any, key: str) -> str:
    try:
        low, high = result.interval(key)
    except Declined:
        return ""
    return "" if math.isnan(low) else f"{text.short(low)} to {text.short(high)}"


def value(result: Any, key: str) -> str:
    low, high = result._certain(key)
    return text.estimate(low, high) if high > low else text.short(low)


def with_interval(result: Any, key: str) -> str:
    found = interval(result, key)
    return value(result, key) + (f" ({found})" if found else "")


def headline_keys(result: Any) -> list[str]:
    wanted = ["precision", "recall", "f1", "average_precision"]
    if isinstance(result, BinaryResult):
        return [*wanted, "roc_auc", "accuracy"]
    return [
        key for key in ("accuracy", *(f"macro_{key}" for key in wanted)) if key in result._keys()
    ]


def _lowest(values: Any, most: int) -> list[int]:
    """NaN comes last."""
    return list(np.argsort(values, kind="stable")[:most].tolist())


def _rest(shown: int, total: int) -> Lines:
    return [[f"... and {total - shown:,} more"]] if total > shown else []


def classes(result: Any) -> Lines:
    """Lowest F1 first."""
    panel, names, keys = result._panel, result._panel_names(), result._metrics()[:4]
    lines = [["class", "positives", "predicted", *map(text.heading, keys)]]
    for index in _lowest(panel.values("f1"), MOST_CLASSES):
        part = result[names[index]]
        sizes = part._counts.positives, part._counts.tp + part._counts.fp
        cells = (with_interval(part, key) for key in keys)
        lines.append([text.name(names[index]), *map(text.amount, sizes), *cells])
    return lines + _rest(len(lines) - 1, len(panel))


def confusions(result: ConfusionResult) -> Lines:
    entries = result._entries
    _, true, predicted, weights = entries.where(entries.rows != entries.columns)
    lines = [["true", "predicted", "rows", "share of the true class"]]
    for index in _lowest(-weights, _MOST_CONFUSIONS):
        names = [result._names[side[index].item()] for side in (true, predicted)]
        count = weights[index].item()
        share = count / result[names[0]]._counts.positives
        lines.append([*map(text.name, names), text.amount(count), text.short(share)])
    return lines


def slices(result: GroupedResult, least: int) -> tuple[str, Lines]:
    """The metric that ranks them, and those whose value is most surely low."""
    keys, columns = headline_keys(result.pooled), result.to_columns()
    key = next(key for key in ("f1", "accuracy", "macro_f1") if key in keys)
    cases = columns["tp"] + columns["fp"] + columns["fn"] if key == "f1" else columns["count"]
    # A small slice is often bad by chance, so each is ranked by the best that it might be.
    at_best = wilson(columns[key] * cases, (1 - columns[key]) * cases, Plan(0.95, 0).z)[1]
    large = np.flatnonzero(columns["count"] >= least)
    counts = ["count", *(["tp", "fp", "fn"] if key == "f1" else [])]
    keys = [key for key in keys if key not in ("roc_auc", "accuracy") or "f1" not in keys]
    lines = [["slice", *map(text.heading, (*counts, *keys))]]
    for index in large[_lowest(at_best[large], MOST_SLICES)].tolist():
        part = result._part(index)
        sizes = map(text.amount, part.to_dict(counts).values())
        cells = (with_interval(part, key) for key in keys)
        lines.append([text.name(result._names[index]), *sizes, *cells])
    return key, lines + _rest(len(lines) - 1, len(large))


def _points(named: list[tuple[str, OperatingPoint | None]], kind: str) -> Lines:
    lines = [[kind, "threshold", "found", "false positives", "missed", "precision", "recall", "F1"]]
    for name, point in named:
        if point is None:
            lines.append([name, "none", *[""] * 6])
        else:
            counts = map(text.amount, (point.tp, point.fp, point.fn))
            rates = (with_interval(point, key) for key in ("precision", "recall"))
            lines.append([name, repr(point.threshold), *counts, *rates, value(point, "f1")])
    return lines


def operating_points(result: BinaryResult) -> Lines:
    named = [("best F1", result.best_fbeta())]
    named += [(f"recall at least {r}", result.precision_at_recall(r)) for r in _FLOORS]
    named += [(f"precision at least {p}", result.recall_at_precision(p)) for p in _FLOORS]
    return _points(named, "goal")


def best_points(result: Any) -> Lines:
    """Of each class against the rest, in the order of the table of classes."""
    names = [result._names[index] for index in _lowest(result._panel.values("f1"), MOST_CLASSES)]
    named = [(text.name(name), result[name].best_fbeta()) for name in names]
    return _points(named, "class") + _rest(len(names), len(result))
