"""An immutable multiset of (part, value), sorted."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.segments import (
    Segments,
    changes,
    gather,
    order_by_part,
    order_within,
    search,
    sort_within,
)
from streameval.state.sums import sum_stretches, sum_to_end
from streameval.state.threads import both

# Up to this many sorted stretches, merging them is quicker than sorting them anew.
_FEW_STRETCHES = 3
_CHUNK = 1 << 18

Split: TypeAlias = tuple[float, float]


class Run(NamedTuple):
    """Values that ascend within each part: distinct and weighted, or repeated with no weights."""

    segments: Segments
    values: Array
    weights: Array | None = None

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
        if self.weights is not None:
            return self
        firsts = changes(self.values, self.segments).nonzero()[0]

        def count_repeats() -> Array:
            repeats = np.empty_like(firsts)
            np.subtract(firsts[1:], firsts[:-1], out=repeats[:-1])
            repeats[-1:] = self.size - firsts[-1:]
            return repeats

        values, repeats = both(lambda: self.values[firsts], count_repeats, len(firsts))
        return Run(self.segments.keep(firsts), values, repeats)

    def repeated(self, most_bytes: int) -> "Run":
        """The same multiset with no weights, if that takes no more than `most_bytes`."""
        if self.weights is None or self.weights.dtype.kind != "i" or not self.size:
            return self
        if self.weights.sum(dtype=np.float64) * self.values.itemsize > most_bytes:
            return self
        sizes = np.add.reduceat(self.weights, self.segments.starts[:-1])
        return Run(Segments.of_sizes(self.segments.parts, sizes), self.values.repeat(self.weights))

    def packed(self) -> "Run":
        """Whichever of the two forms is smaller."""
        if self.weights is not None:
            return self.repeated(self.values.nbytes + self.weights.nbytes)
        values, distinct = self.values, 1
        most = values.nbytes // (values.itemsize + 8)
        for start in range(0, self.size, _CHUNK):
            chunk = values[start : start + _CHUNK + 1]
            distinct += int(np.count_nonzero(chunk[1:] != chunk[:-1]))
            if distinct > most:
                return self
        pairs = self.distinct()
        return pairs if pairs.nbytes < self.nbytes else self

    def window(self, low: int, high: int) -> "Run":
        """Parts `low` up to `high`, numbered from 0. Shares memory."""
        segments, span = self.segments.window(low, high)
        return Run(
            segments, self.values[span], None if self.weights is None else self.weights[span]
        )

    def with_parts(self, parts: Array) -> "Run":
        """Give each segment a new part. Unless they ascend, only `merge_runs` may take it."""
        return self._replace(segments=self.segments._replace(parts=parts))

    def split_at(self, threshold: float) -> Split:
        """Of one part: the weight below the threshold, and that at or above it."""
        bar = cast_cuts(np.array([threshold]), self.values.dtype, strict=False)
        at = int(self.values.searchsorted(bar)[0])
        if self.weights is None:
            return at, self.size - at
        return self.weights.real[:at].sum().item(), self.weights.real[at:].sum().item()

    def weight_above(self, cuts: "Run", *, strict: bool) -> Array:
        """For each cut, the weight of its part at or above it (above it, if `strict`)."""
        bars = cast_cuts(cuts.values, self.values.dtype, strict)
        found, ends = search(self.segments, self.values, cuts.segments, bars, strict=strict)
        if self.weights is None or not self.size:
            return np.subtract(ends, found, out=found)
        above = sum_to_end(self.segments, self.weights).take(found, mode="clip")
        return np.where(found < ends, above, 0)


EMPTY_RUN = Run(Segments.single(0), np.empty(0, np.float32))


def cast_cuts(cuts: Array, dtype: np.dtype[np.generic], strict: bool) -> Array:
    """Cuts that split values of `dtype` as the given ones do, so that the values need no cast."""
    if cuts.itemsize <= dtype.itemsize:
        return cuts.astype(dtype, copy=False)
    with np.errstate(over="ignore", under="ignore"):
        cast: Array = cuts.astype(dtype)
        wrong_side = cast > cuts if strict else cast < cuts
        cast[wrong_side] = np.nextafter(cast[wrong_side], -np.inf if strict else np.inf)
    return cast


def narrowest(scores: Array) -> Array:
    """The scores as float32, if that changes none of them."""
    if scores.dtype == np.float64:
        with np.errstate(over="ignore", under="ignore"):
            sample = scores.flat[:16]
            if (sample.astype(np.float32) == sample).all():
                narrow = scores.astype(np.float32)
                return narrow if (narrow == scores).all() else scores
    return scores


def sort_rows(parts: Array | None, values: Array, weights: Array | None) -> Run:
    """The run of rows in any order. With no `parts`, all are of part 0."""
    if parts is None:
        return sort_segments(Segments.single(len(values)), values.copy(), weights)
    order = order_by_part(parts)
    weights = None if weights is None else weights.take(order)
    return sort_segments(Segments.of_column(parts.take(order)), values.take(order), weights)


def sort_segments(
    segments: Segments, values: Array, weights: Array | None, *, presorted: bool = False
) -> Run:
    """The run of rows whose parts are together already. Sorts `values` in place."""
    if values.dtype.kind == "f" and not presorted:
        values += 0  # -0.0 becomes 0.0
    if weights is None:
        sort_within(segments, values, presorted=presorted)
        return Run(segments, values).packed()
    order = order_within(segments, values, presorted=presorted)
    values = values.take(order)
    firsts = np.flatnonzero(changes(values, segments))
    sums = sum_stretches(weights.take(order), firsts)
    return Run(segments.keep(firsts), values.take(firsts), sums).packed()


def _have_same_entries(one: Run, other: Run) -> bool:
    """Whether both have whole weights for the very same values."""
    return (
        one.size == other.size
        and all(run.weights is not None and run.weights.dtype.kind == "i" for run in (one, other))
        and all(
            mine.tobytes() == theirs.tobytes()
            for mine, theirs in zip(
                (*one.segments, one.values), (*other.segments, other.values), strict=True
            )
        )
    )


def merge_runs(runs: Sequence[Run]) -> Run:
    """One run with all that the runs hold. O(size) for a few runs."""
    runs = [run for run in runs if run.size]
    if not runs:
        return EMPTY_RUN
    if len(runs) == 2 and _have_same_entries(*runs):  # common for tables of counts
        return runs[0]._replace(weights=runs[0].amounts() + runs[1].amounts())
    # Expanding a few weights into repeated values is cheaper than giving every value a weight.
    plain_bytes = sum(run.values.nbytes for run in runs if run.weights is None)
    if plain_bytes:
        runs = [run.repeated(run.nbytes + plain_bytes) for run in runs]
    pieces, values = [run.segments for run in runs], [run.values for run in runs]
    weights = None
    if all(run.weights is None for run in runs):
        segments, (joined,) = gather(pieces, values)
    else:
        segments, (joined, weights) = gather(pieces, values, [run.amounts() for run in runs])
    stretches = sum(len(piece.parts) for piece in pieces) / len(segments.parts)
    return sort_segments(segments, joined, weights, presorted=stretches <= _FEW_STRETCHES)
