"""An immutable multiset of (part, value), in flat arrays."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from streameval import core
from streameval.inputs.arrays import Array
from streameval.state.segments import Segments

Split: TypeAlias = tuple[float, float]


class Run(NamedTuple):
    """Values that ascend within each part: distinct and weighted, or repeated with no weights.

    A block has the same fields and no weights, but its values and its parts are in any order.

    Whole weights are int64. A sum of fractional ones may be a pair of floats, the rounded sum and
    what the rounding lost, held as one complex number so that indexing carries both. Readers take
    `.real`, which all three dtypes have.
    """

    segments: Segments
    values: Array
    weights: Array | None = None

    @classmethod
    def of(cls, fields: "core.Run") -> "Run":
        """From the plain tuples that the core returns."""
        segments, values, weights = fields
        return tuple.__new__(cls, (tuple.__new__(Segments, segments), values, weights))

    @property
    def size(self) -> int:
        return len(self.values)

    @property
    def nbytes(self) -> int:
        weights = 0 if self.weights is None else self.weights.nbytes
        return self.segments.nbytes + self.values.nbytes + weights

    def amounts(self) -> Array:
        """The weight of each entry."""
        return np.ones(self.size, np.int64) if self.weights is None else self.weights

    def distinct(self) -> "Run":
        """The same multiset with each value once. O(size)."""
        return self if self.weights is not None else Run.of(core.distinct(self))

    def window(self, low: int, high: int) -> "Run":
        """Parts `low` up to `high`, numbered from 0. Shares memory."""
        segments, span = self.segments.window(low, high)
        return Run(
            segments, self.values[span], None if self.weights is None else self.weights[span]
        )

    def with_parts(self, parts: Array) -> "Run":
        """Give each segment a new part. Unless they ascend, only the core may take the run."""
        return Run(Segments(parts, self.segments.starts), self.values, self.weights)

    def split_at(self, threshold: float) -> Split:
        """Of one part: the weight below the threshold, and that at or above it."""
        cut = Run(Segments.single(1), np.array([threshold], np.float64))
        above = core.weight_above(cut, [Run(self.segments, self.values)], (), False).item()
        at = self.size - above
        if self.weights is None:
            return at, above
        return self.weights.real[:at].sum().item(), self.weights.real[at:].sum().item()


EMPTY_RUN = Run(Segments.single(0), np.empty(0, np.float32))


def sort_rows(parts: Array | None, values: Array, weights: Array | None) -> Run:
    """The run of rows in any order. With no `parts`, all are of part 0."""
    return Run.of(core.sort_rows(parts, values, weights))


def merge_runs(runs: Sequence[Run], blocks: Sequence[Run] = ()) -> Run:
    """One run with all that they hold, in whichever of the two forms is smaller. O(size)."""
    return Run.of(core.merge(runs, blocks))
