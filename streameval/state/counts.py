"""Sparse counts: for each group, a weight per (row, column) of a table.

Rows from 0 up are the task's own: true classes against predicted ones, or labels against
`Outcome`s. The rows below 0 are `Extra`s.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.exact.run import Run, sort_rows
from streameval.state.segments import Segments

# The labels whose outcomes in one row can be counted.
MOST_PER_ROW = 2**16 - 1


class Outcome(IntEnum):
    """2 * truth + prediction."""

    TN = 0
    FP = 1
    FN = 2
    TP = 3


class Extra(IntEnum):
    MISSED = -1  # positives that never got a score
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
        return Table(*(column[wanted] for column in self))

    def own(self) -> "Table":
        return self.where(self.rows >= 0)

    def extra(self, extra: Extra) -> "Table":
        return self.where(self.rows == int(extra))

    def per_row(self) -> tuple["Table", tuple[Array, Array, Array]]:
        """The entries that count rows by their labels, and the tp, fp and fn of each entry."""
        own = self.where(self.rows <= Extra.PER_ROW)
        return own, (Extra.PER_ROW - own.rows, *np.divmod(own.columns, MOST_PER_ROW + 1))

    def each_row_once(self) -> "Table":
        """The entries that add up to the rows and the missed positives."""
        rows = self.extra(Extra.ROWS)
        return rows if len(rows.weights) else self.where(self.rows >= Extra.MISSED)

    def total_weight(self) -> int | float:
        total: int | float = self.each_row_once().weights.sum().item()
        return total


def encode(rows: Array | int, columns: Array | int) -> Array:
    return np.asarray((np.asarray(rows, np.int64) << 32) | columns)


def count_entries(groups: Array | None, rows: Array, columns: Array, weights: Array | None) -> Run:
    """The counts of a batch that has a table entry per row."""
    if weights is None and len(rows):
        height, width = int(rows.max()) + 1, int(columns.max()) + 1
        slots = rows.astype(np.int64, copy=False) * width + columns
        depth = 1 if groups is None else int(groups.max()) + 1
        if depth * height * width <= 4096 + 4 * len(rows):
            if groups is not None:
                slots += groups * np.int64(height * width)
            dense = np.bincount(slots, minlength=depth * height * width)
            return _from_dense(dense.reshape(depth, height, width))
    return sort_rows(groups, encode(rows, columns), weights)


def count_outcomes(
    groups: Array | None, truth: Array, fired: Array, weights: Array | None, kept: Array | None
) -> Run:
    """The counts of a batch of shape (rows, labels). Only the `kept` places count."""
    size, width = truth.shape
    if groups is None and weights is None and kept is None:
        axis = None if width == 1 else 0
        tp, true, predicted = (np.count_nonzero(a, axis) for a in (truth & fired, truth, fired))
        dense = np.array([size - true - predicted + tp, predicted - tp, true - tp, tp])
        return _from_dense(dense.T.reshape(1, width, 4))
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


def _from_dense(counts: Array) -> Run:
    groups, rows, columns = places = counts.nonzero()
    segments = Segments.single(len(rows)) if len(counts) == 1 else Segments.of_column(groups)
    return Run(segments, encode(rows, columns), counts[places])
