"""Figures by key, each with the reason if it is undefined: of one part, or of many in columns."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import share
from streameval.uncertainty.plan import Plan, wilson

Figures = dict[str, Any]
# Why a value is NaN: one reason for all parts, or a function of the part's index.
Reason = str | Callable[[int], str | None]

PLAN = Plan(0.95, 0)  # that of the library's keys which end in `_low` or `_high`
Z = PLAN.z


class Column(NamedTuple):
    """One figure of each part."""

    values: Array
    why: Reason = ""

    def reason(self, part: int) -> str | None:
        return self.why if isinstance(self.why, str) else self.why(part)


Columns = dict[str, Column]


def merged(*pieces: Figures) -> Figures:
    """Merge figures. Later values win, and all reasons are gathered under `undefined`."""
    found: Figures = {}
    reasons: dict[str, str] = {}
    for piece in pieces:
        found |= piece
        reasons |= found.pop("undefined", {})
    return found | {"undefined": reasons}


def unknown(keys: Iterable[str], reason: str) -> Figures:
    reasons = dict.fromkeys(keys, reason)
    return dict.fromkeys(reasons, math.nan) | {"undefined": reasons}


def with_ends(keys: Iterable[str], among: Iterable[str]) -> list[str]:
    """Those of `among` that are one of these keys, an end of its interval, or its bounds."""
    wanted = {key + suffix for key in keys for suffix in ("", "_low", "_high", "_bounds")}
    return [key for key in among if key in wanted]


def without(columns: Columns, keys: Iterable[str], reason: str) -> Columns:
    """The columns, with these keys and their ends undefined."""
    return columns | {
        key: Column(np.full(columns[key].values.shape, np.nan), reason)
        for key in with_ends(keys, columns)
    }


def with_interval(key: str, values: Array, ends: Iterable[Array], why: Reason) -> Columns:
    low, high = (np.where(np.isnan(values), np.nan, end) for end in ends)
    return {
        key: Column(values, why),
        f"{key}_low": Column(low, why),
        f"{key}_high": Column(high, why),
    }


def proportion(key: str, successes: Array, failures: Array, why: Reason) -> Columns:
    """A share, with Wilson's interval."""
    return with_interval(key, share(successes, failures), wilson(successes, failures, Z), why)


def by_part(columns: Columns) -> list[Figures]:
    """The figures of each part."""
    lists = [column.values.tolist() for column in columns.values()]
    found: list[Figures] = [
        dict(zip(columns, values, strict=True), undefined={}) for values in zip(*lists, strict=True)
    ]
    for key, column in columns.items():
        if column.values.ndim == 1:
            for part in np.flatnonzero(column.values != column.values).tolist():
                found[part]["undefined"][key] = column.reason(part)
    return found
