"""Many parts in one flat array, so that the cost follows the rows and not the parts.

A part is one binary problem: a class of a group, numbered `group * classes + class`.
"""

from typing import NamedTuple, Self

import numpy as np

from streameval.inputs.arrays import Array

_PART_ZERO = np.zeros(1, np.int64)


class Segments(NamedTuple):
    """Part `parts[i]` owns entries `starts[i]:starts[i + 1]`. Parts ascend, and none is empty."""

    parts: Array
    starts: Array

    @classmethod
    def single(cls, size: int) -> Self:
        return cls(_PART_ZERO, np.array([0, size])) if size else cls(_PART_ZERO[:0], _PART_ZERO)

    @classmethod
    def of_sizes(cls, parts: Array, sizes: Array) -> Self:
        filled = sizes > 0
        return cls(parts[filled], np.concatenate([_PART_ZERO, sizes[filled].cumsum()]))

    @classmethod
    def of_column(cls, sorted_parts: Array) -> Self:
        firsts = np.flatnonzero(changes(sorted_parts))
        return cls(sorted_parts[firsts].astype(np.int64), np.append(firsts, len(sorted_parts)))

    @property
    def sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    @property
    def nbytes(self) -> int:
        return self.parts.nbytes + self.starts.nbytes if len(self.parts) > 1 else 0

    def column(self) -> Array:
        """The part of each entry."""
        return self.parts.repeat(self.sizes)

    def spread(self, per_segment: Array) -> Array:
        """A value per segment, in a shape that broadcasts against the entries."""
        return per_segment if len(self.parts) == 1 else per_segment.repeat(self.sizes)

    def keep(self, indices: Array) -> "Segments":
        """The segments of the entries at these ascending indices."""
        if len(self.parts) == 1 and len(indices):
            return Segments(self.parts, np.array([0, len(indices)]))
        return Segments.of_sizes(self.parts, np.diff(indices.searchsorted(self.starts)))

    def window(self, low: int, high: int) -> tuple["Segments", slice]:
        """Parts `low` up to `high`, numbered from 0, and where their entries lie."""
        begin, end = self.parts.searchsorted((low, high))
        starts = self.starts[begin : end + 1]
        return Segments(self.parts[begin:end] - low, starts - starts[0]), slice(*starts[[0, -1]])

    def reduce(self, function: np.ufunc, values: Array, size: int, empty: float = 0) -> Array:
        """One value for each of `size` parts. A part's value never depends on its neighbours."""
        reduced = np.full(size, empty, values.dtype)
        if len(values):
            reduced[self.parts] = function.reduceat(values, self.starts[:-1])
        return reduced


def changes(values: Array, segments: Segments | None = None) -> Array:
    """Flag each value that differs from the one before it, or starts a segment."""
    flags = np.empty(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=flags[1:])
    flags[slice(1) if segments is None else segments.starts[:-1]] = True
    return flags
