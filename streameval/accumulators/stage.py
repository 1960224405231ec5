"""Checked rows, and the preallocated arrays in which they wait to be folded into a state."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.numbers import total_weight
from streameval.state.threads import copy_into

# Rows are folded once they take this much memory, which a core's cache can still hold.
STAGE_BYTES = 1 << 21
_GROWTH = 4


@dataclass(slots=True)
class Batch:
    """Checked rows. Their arrays may be the caller's own, so whoever keeps them makes a copy."""

    truth: Array
    output: Array
    weights: Array | None = None
    groups: Array | None = None
    steps: Array | None = None

    @classmethod
    def joined(cls, batches: Sequence["Batch"], capacity: int | None = None) -> "Batch":
        """A copy of all their rows, at the start of arrays of `capacity` rows."""
        size = sum([len(batch.truth) for batch in batches])
        joined, start = _allocate(batches, size if capacity is None else capacity), 0
        for batch in batches:
            if len(batch.truth):
                start = joined.write(start, batch)
        return joined

    @property
    def columns(self) -> tuple[Array | None, ...]:
        """The arrays, in the order of the fields."""
        return self.truth, self.output, self.weights, self.groups, self.steps

    @property
    def weight(self) -> int | float:
        """The total weight of the rows."""
        return len(self.truth) if self.weights is None else total_weight(self.weights)

    @property
    def nbytes(self) -> int:
        """The bytes of the arrays."""
        return sum(column.nbytes for column in self.columns if column is not None)

    def take(self, rows: Array | slice) -> "Batch":
        """Some of the rows. A slice shares memory."""
        rest = [None if c is None else c[rows] for c in (self.weights, self.groups, self.steps)]
        return Batch(self.truth[rows], self.output[rows], *rest)

    def write(self, start: int, batch: "Batch") -> int:
        """Overwrite the rows from `start` on with those of a batch, and return where they end."""
        end = start + len(batch.truth)
        self.truth[start:end] = batch.truth
        copy_into(self.output[start:end], batch.output)
        if self.weights is not None:
            self.weights[start:end] = 1 if batch.weights is None else batch.weights
        if self.groups is not None:
            self.groups[start:end] = batch.groups
        if self.steps is not None:
            self.steps[start:end] = batch.steps
        return end


def _allocate(batches: Sequence[Batch], size: int) -> Batch:
    """Arrays that can hold the rows of any of the batches. The first sets the truth's dtype."""
    dtypes: list[np.dtype[np.generic] | None] = [None] * 4
    for batch in batches:
        for index, column in enumerate((batch.output, batch.weights, batch.groups, batch.steps)):
            if column is not None and (known := dtypes[index]) is not column.dtype:
                dtype = column.dtype
                dtypes[index] = dtype if known is None else np.promote_types(known, dtype)
    truth, output = batches[0].truth, batches[0].output
    return Batch(
        np.empty((size, *truth.shape[1:]), truth.dtype),
        np.empty((size, *output.shape[1:]), dtypes[0]),
        *[None if dtype is None else np.empty(size, dtype) for dtype in dtypes[1:]],
    )


@dataclass(slots=True)
class Stage:
    """The first `length` rows of `buffers`.

    New rows are written past that length, and count once the length is assigned. A stage with
    spare room must therefore belong to one accumulator only.
    """

    buffers: Batch
    length: int = 0

    @property
    def rows(self) -> Batch:
        """The staged rows, as a view of the buffers."""
        return self.buffers.take(slice(self.length))

    def append(self, batch: Batch) -> bool:
        """Take these rows in place, if they fit the buffers."""
        buffers, start, output = self.buffers, self.length, batch.output
        if (
            start + len(output) > len(buffers.output)
            or output.itemsize > buffers.output.itemsize
            or (batch.weights is not None and not _holds(buffers.weights, batch.weights))
            or (batch.steps is not None and not _holds(buffers.steps, batch.steps))
        ):
            return False
        self.length = buffers.write(start, batch)
        return True

    def with_rows(self, batch: Batch) -> "Stage | None":
        """Another stage in the same buffers that also has these rows, if they fit."""
        longer = Stage(self.buffers, self.length)
        return longer if longer.append(batch) else None

    def grown(self, batch: Batch, most_bytes: int) -> "Stage | None":
        """A stage in new buffers that also has these rows, or None if it is time to fold."""
        needed, capacity = self.length + len(batch.truth), len(self.buffers.truth)
        columns = _allocate([self.buffers, batch], 0).columns
        row_bytes = sum(c.itemsize * math.prod(c.shape[1:]) for c in columns if c is not None)
        most = most_bytes // row_bytes
        # Neither a large batch nor a little more room is worth another copy of the rows.
        if needed > most or 2 * len(batch.truth) > most or most // 2 < capacity < needed:
            return None
        capacity = most if 2 * _GROWTH * needed > most else _GROWTH * needed
        return Stage(Batch.joined([self.rows, batch], capacity), needed)

    def cleared(self, no_rows: Batch, most_bytes: int) -> "Stage":
        """An empty stage. It reuses the buffers, unless they have weights or are too large."""
        reusable = self.buffers.weights is None and self.buffers.nbytes <= most_bytes
        return Stage(self.buffers if reusable else no_rows)


def _holds(buffer: Array | None, column: Array) -> bool:
    return buffer is not None and (
        buffer.dtype == column.dtype or np.can_cast(column.dtype, buffer.dtype)
    )
