"""Many parts in one flat array, so that the cost follows the rows and not the parts.

A part is one binary problem: a class of a group, numbered `group * classes + class`.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple, Self

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.threads import CHUNK, in_chunks, in_halves

# From this mean length on, a Python loop over segments beats the vectorised way.
_LONG = 24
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

    @property
    def are_long(self) -> bool:
        return len(self.parts) == 1 or bool(self.starts[-1] >= _LONG * len(self.parts))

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


def order_by_part(parts: Array) -> Array:
    """A stable argsort, 16 bits at a time: NumPy has a radix sort only for those."""
    order = parts.astype(np.uint16).argsort(kind="stable")
    for shift in range(16, int(parts.max(initial=0)).bit_length(), 16):
        order = order[(parts[order] >> shift).astype(np.uint16).argsort(kind="stable")]
    return order


def gather(pieces: Sequence[Segments], *columns: Sequence[Array]) -> tuple[Segments, list[Array]]:
    """Join pieces so that each part's entries are together. A piece's parts may be in any order."""
    parts = np.concatenate([piece.parts for piece in pieces])
    if not len(parts) or (parts == parts[0]).all():
        joined = [np.concatenate(column) for column in columns]
        return Segments(parts[:1], Segments.single(len(joined[0])).starts), joined

    sizes = np.concatenate([piece.sizes for piece in pieces])
    order = parts.argsort(kind="stable")
    starts = np.concatenate([_PART_ZERO, sizes[order].cumsum()])
    firsts = np.flatnonzero(changes(parts[order]))
    segments = Segments(parts[order[firsts]], np.append(starts[firsts], starts[-1]))
    if (parts[1:] >= parts[:-1]).all():
        return segments, [np.concatenate(column) for column in columns]
    targets = np.empty_like(sizes)
    targets[order] = starts[:-1]
    joined = [np.empty(starts[-1], np.result_type(*{a.dtype for a in c})) for c in columns]
    for number, piece in enumerate(pieces):
        own, targets = targets[: len(piece.parts)], targets[len(piece.parts) :]
        _scatter(piece, own, [column[number] for column in columns], joined)
    return segments, joined


def _scatter(piece: Segments, targets: Array, sources: list[Array], joined: list[Array]) -> None:
    if piece.starts[-1] >= 256 * len(targets):
        starts = piece.starts.tolist()
        for target, begin, end in zip(targets.tolist(), starts, starts[1:], strict=False):
            for source, column in zip(sources, joined, strict=True):
                column[target : target + end - begin] = source[begin:end]
    else:
        places = np.arange(piece.starts[-1]) + piece.spread(targets - piece.starts[:-1])
        for source, column in zip(sources, joined, strict=True):
            column[places] = source


def sort_within(segments: Segments, values: Array, *, presorted: bool) -> None:
    """Sort each segment in place. `presorted` says that each is a few sorted stretches."""
    if not segments.are_long:
        values[:] = values[order_within(segments, values, presorted=presorted)]
        return
    starts = segments.starts.tolist()
    # Timsort only has to merge the stretches, but the vectorised sort wins on short segments.
    kind: Literal["stable"] | None = (
        "stable" if presorted and len(values) > 512 * len(segments.parts) else None
    )

    def sort(indices: range) -> None:
        for index in indices:
            values[starts[index] : starts[index + 1]].sort(kind=kind)

    threaded = 1 < len(segments.parts) < len(values) // 4096
    in_halves(sort, range(len(segments.parts)), len(values) if threaded else 0)


def order_within(segments: Segments, values: Array, *, presorted: bool) -> Array:
    """The indices that sort each segment."""
    kind: Literal["stable"] | None = "stable" if presorted else None
    if len(segments.parts) <= 1:
        return values.argsort(kind=kind)
    if not segments.are_long:
        order = values.argsort()
        return order[order_by_part(np.arange(len(segments.parts)).repeat(segments.sizes)[order])]
    starts = segments.starts.tolist()
    orders = [values[a:b].argsort(kind=kind) for a, b in pairwise(starts)]
    return np.concatenate(orders) + segments.spread(segments.starts[:-1])


def search(
    segments: Segments, values: Array, cut_segments: Segments, cuts: Array, *, strict: bool
) -> tuple[Array, Array]:
    """For each cut, the range of its part's values that are at or above it (above, if `strict`).

    Both sides are sorted within their segments, and have one dtype.
    """
    side: Literal["left", "right"] = "right" if strict else "left"
    if (
        len(segments.parts) == len(cut_segments.parts) == 1
        and segments.parts[0] == cut_segments.parts[0]
    ):
        return _search_part(values, cuts, side), segments.starts[1:]
    lows = segments.starts[segments.parts.searchsorted(cut_segments.parts, "left")]
    highs = segments.starts[segments.parts.searchsorted(cut_segments.parts, "right")]
    ends = cut_segments.spread(highs)
    if not cut_segments.are_long:
        return _bisect(values, cuts, cut_segments.spread(lows), ends, strict), ends

    spans = zip(lows.tolist(), highs.tolist(), pairwise(cut_segments.starts.tolist()), strict=True)
    found = [_search_part(values[low:high], cuts[a:b], side) for low, high, (a, b) in spans]
    return np.concatenate([lows[:0], *found]) + cut_segments.spread(lows), ends


def _search_part(values: Array, cuts: Array, side: Literal["left", "right"]) -> Array:
    if len(cuts) <= CHUNK:
        return values.searchsorted(cuts, side)
    found = np.empty(len(cuts), np.int64)

    def search_chunk(chunk: slice) -> None:
        # A chunk of cuts searches only the stretch that it spans, which stays in the cache.
        low, high = values.searchsorted(cuts[chunk][[0, -1]], side)
        np.add(values[low:high].searchsorted(cuts[chunk], side), low, out=found[chunk])

    in_chunks(search_chunk, len(cuts))
    return found


def _bisect(values: Array, cuts: Array, lows: Array, highs: Array, strict: bool) -> Array:
    """A binary search for all cuts at once, each within its own range."""
    precedes = np.less_equal if strict else np.less
    found = lows.copy()
    for bit in reversed(range(int((highs - lows).max(initial=0)).bit_length())):
        probes = found + ((1 << bit) - 1)
        passed = precedes(values.take(probes, mode="clip"), cuts) & (probes < highs)
        found += passed * (1 << bit)
    return found
