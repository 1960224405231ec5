"""Sparse counts: for each group, a weight per (row, column) of a table.

Rows from 0 up are the task's own: true classes against predicted ones, or labels against
`Quadrant`s. The rows below 0 are `Extra`s.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from streameval import core
from streameval.inputs.arrays import Array

# The labels whose outcomes in one row can be counted.
MOST_PER_ROW = 2**16 - 1
# The values of k that one task counts.
MOST_TOP_K = 2**16


class Quadrant(IntEnum):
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
    TOP_K_BY_CLASS = -(1 << 20)  # `TOP_K` per true class. The i-th k has this row plus i


class Table(NamedTuple):
    """The entries that are not zero, sorted by group, row and column."""

    groups: Array
    rows: Array
    columns: Array
    weights: Array

    @classmethod
    def of_run(cls, run: "core.Run") -> "Table":
        """With float64 weights once a weight was fractional, and int64 ones until then."""
        return tuple.__new__(cls, core.table_of(run))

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
        return core.classes_of(self, width)

    def extra(self, extra: Extra) -> "Table":
        return self.where(self.rows == int(extra))

    def per_row(self) -> tuple["Table", tuple[Array, Array, Array]]:
        """The entries that count rows by their labels, and the tp, fp and fn of each entry."""
        own = self.where(self.rows <= Extra.PER_ROW)
        return own, (Extra.PER_ROW - own.rows, *np.divmod(own.columns, MOST_PER_ROW + 1))

    def each_row_once(self) -> "Table":
        """The entries that add up to the rows and the missed positives."""
        if not len(self.rows) or self.rows.item(self.rows.argmin()) >= 0:
            return self
        rows = self.extra(Extra.ROWS)
        return rows if len(rows.weights) else self.with_missed()

    def total_weight(self) -> int | float:
        total: int | float = np.add.reduce(self.each_row_once().weights).item()
        return total


def encode(rows: Array | int, columns: Array | int) -> Array:
    return np.asarray((np.asarray(rows, np.int64) << 32) | columns)
