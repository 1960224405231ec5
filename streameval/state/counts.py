"""Sparse counts: for each group, a weight per (row, column) of a table.

Rows from 0 up are the task's own: true classes against predicted ones, or labels against
`Outcome`s. The rows below 0 are `Extra`s.
"""

import math
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.exact.run import Run, sort_rows
from streameval.state.segments import Segments
from streameval.state.threads import can_share, in_halves

# The labels whose outcomes in one row can be counted.
MOST_PER_ROW = 2**16 - 1
# So many rows, and their codes, stay in the cache while they are counted.
_CHUNK = 1 << 15


class Outcome(IntEnum):
    """2 * truth + prediction."""

    TN = 0
    FP = 1
    FN = 2
    TP = 3


class Extra(IntEnum):
    MISSED = -1  # per class or label: positives that never got a score or a prediction
    WEIGHTED = -2  # the number of rows whose weight was not 1
    FRACTIONAL = -3  # the number of rows whose weight was not whole
    OUT_OF_RANGE = -4  # per label: rows with a score that cannot be a probability
    TOP_K = -5  # per k: rows whose true class is among the k highest
    ROWS = -6  # the number of rows, for tables that count each row once per label
    CONFIDENCE = -7  # per outcome: whether the prediction is right, against a top score of 0.5
    PER_ROW = -8  # rows by their labels' outcomes: row PER_ROW - tp, column fp << 16 | fn


class Table(NamedTuple):
    """The entries that are not zero, sorted by group, row and column."""

    groups: Array
    rows: Array
    columns: Array
    weights: Array

    @classmethod
    def of_run(cls, run: Run) -> "Table":
        run = run.distinct()
        codes = run.values.astype(np.int64, copy=False)
        return cls(run.segments.column(), codes >> 32, codes & 0xFFFFFFFF, run.amounts().real)

    def where(self, wanted: Array) -> "Table":
        is_whole = wanted.dtype == bool and wanted.all()
        return self if is_whole else Table(*(column[wanted] for column in self))

    def own(self) -> "Table":
        return self.where(self.rows >= 0)

    def with_missed(self) -> "Table":
        """The task's own entries, and those of the missed positives, whose column is a class."""
        return self.where(self.rows >= Extra.MISSED)

    def classes(self, width: int = 0) -> Array:
        """Of a confusion table: group * width + class, for each class that a group holds."""
        groups, rows, columns, _ = self.with_missed()
        return np.union1d((groups * width + rows)[rows >= 0], groups * width + columns)

    def extra(self, extra: Extra) -> "Table":
        return self.where(self.rows == int(extra))

    def per_row(self) -> tuple["Table", tuple[Array, Array, Array]]:
        """The entries that count rows by their labels, and the tp, fp and fn of each entry."""
        own = self.where(self.rows <= Extra.PER_ROW)
        return own, (Extra.PER_ROW - own.rows, *np.divmod(own.columns, MOST_PER_ROW + 1))

    def each_row_once(self) -> "Table":
        """The entries that add up to the rows and the missed positives."""
        rows = self.extra(Extra.ROWS)
        return rows if len(rows.weights) else self.with_missed()

    def total_weight(self) -> int | float:
        total: int | float = self.each_row_once().weights.sum().item()
        return total


def encode(rows: Array | int, columns: Array | int) -> Array:
    return np.asarray((np.asarray(rows, np.int64) << 32) | columns)


def count_distinct(columns: Sequence[Array]) -> tuple[list[Array], Array] | None:
    """The distinct rows of columns of integers, sorted, and how often each is there.

    None if a table of all the rows in their range would be much larger than the columns.
    """
    size = len(columns[0])

    def ranges(half: range) -> list[tuple[int, int]]:
        pieces = [column[half.start : half.stop] for column in columns]
        return [(int(p.item(p.argmin())), int(p.item(p.argmax()))) for p in pieces]

    halves = in_halves(ranges, range(size), size) if can_share(size) else [ranges(range(size))]
    ends = list(zip(*halves, strict=True))
    lows = [min(0, *(low for low, _ in own)) for own in ends]
    shape = [max(high for _, high in own) + 1 - low for own, low in zip(ends, lows, strict=True)]
    if (slots := math.prod(shape)) > 4096 + 4 * size:
        return None
    step, first_slot = max(_CHUNK, 4 * slots), 0
    for low, length in zip(lows, shape, strict=True):
        first_slot = first_slot * length + low

    def count(starts: range) -> Array:
        counts = np.zeros(slots, np.int64)
        for start in starts:
            codes, *rest = (column[start : start + step] for column in columns)
            for column, length in zip(rest, shape[1:], strict=True):
                codes = np.multiply(codes, length, dtype=np.int64)
                codes += column
            counts += np.bincount(codes - first_slot if first_slot else codes, minlength=slots)
        return counts

    starts = range(0, size, step)
    dense = np.add(*in_halves(count, starts, size)) if starts[1:] else count(starts)
    places = dense.reshape(shape).nonzero()
    values = [place + low for place, low in zip(places, lows, strict=True)]
    return values, dense.reshape(shape)[places]


def count_entries(groups: Array | None, rows: Array, columns: Array, weights: Array | None) -> Run:
    """The counts of a batch that has a table entry per row."""
    keys = (rows, columns) if groups is None else (groups, rows, columns)
    if weights is None and len(rows) and (distinct := count_distinct(keys)):
        (*owners, rows, columns), counts = distinct
        segments = Segments.of_column(owners[0]) if owners else Segments.single(len(rows))
        return Run(segments, encode(rows, columns), counts)
    return sort_rows(groups, encode(rows, columns), weights)


def outcomes_of(truth: Array, fired: Array) -> Array:
    """A row for each `Outcome`: its count in each column of a batch of shape (rows, labels)."""
    size, width = truth.shape
    axis = None if width == 1 else 0
    tp = np.count_nonzero(truth & fired, axis)
    true, predicted = np.count_nonzero(truth, axis), np.count_nonzero(fired, axis)
    return np.array([size - true - predicted + tp, predicted - tp, true - tp, tp]).reshape(4, width)


def count_outcomes(
    groups: Array | None, truth: Array, fired: Array, weights: Array | None, kept: Array | None
) -> Run:
    """The counts of a batch of shape (rows, labels). Only the `kept` places count."""
    if groups is None and weights is None and kept is None:
        dense = outcomes_of(truth, fired).ravel("F")
        places = dense.nonzero()[0]
        codes = places if len(dense) == len(Outcome) else encode(*np.divmod(places, len(Outcome)))
        return Run(Segments.single(len(places)), codes.astype(np.int64, copy=False), dense[places])
    rows, labels = np.nonzero(np.ones_like(truth) if kept is None else kept)
    outcomes = 2 * truth.view(np.uint8) + fired
    outcomes = outcomes.reshape(-1) if kept is None else outcomes[kept]
    return count_entries(pick(groups, rows), labels, outcomes, pick(weights, rows))


def count_extra(
    extra: Extra, groups: Array | None, flags: Array, weights: Array | None, first_column: int = 0
) -> Run:
    """Count the flagged places of a batch of shape (rows, columns)."""
    rows, columns = np.nonzero(flags)
    run = count_entries(pick(groups, rows), np.zeros_like(rows), columns, pick(weights, rows))
    return run._replace(values=encode(extra, run.values.astype(np.int64) + first_column))


def count_per_row(groups: Array | None, truth: Array, fired: Array, weights: Array | None) -> Run:
    """Count the rows of a batch of shape (rows, labels) by their tp, fp and fn."""
    tp, true, flagged = (np.count_nonzero(flags, 1) for flags in (truth & fired, truth, fired))
    columns = (flagged - tp) * (MOST_PER_ROW + 1) + (true - tp)
    return sort_rows(groups, encode(Extra.PER_ROW - tp, columns), weights)


def pick(column: Array | None, rows: Array) -> Array | None:
    """Index a column that a batch may lack."""
    return None if column is None else column[rows]
