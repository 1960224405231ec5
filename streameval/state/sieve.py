"""Count the unsorted scores above each of a few cuts, sorting almost none of them.

A fine grid is laid over the cuts. A score in a slot with no cut is only counted, since the slot
says which cuts it passes. The few scores that share a slot with a cut are sorted and compared.
Any grid that keeps the order gives the right counts; a poor one is only slower.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.run import Run, sort_rows
from streameval.state.threads import in_halves

_CHUNK = 1 << 16
_SLOTS_PER_CUT = 16
_MOST_SLOTS = 1 << 22  # float32 must be able to name each


class _Grid(NamedTuple):
    """Per part: slot = score * scale + shift, kept within [first, last]."""

    scale: Array
    shift: Array
    first: Array
    last: Array
    # The bits of a positive float grow like its logarithm, which suits probabilities.
    by_bits: bool

    def slots(self, scores: Array) -> Array:
        with np.errstate(all="ignore"):
            if self.by_bits:
                places = _bits(scores).astype(scores.dtype)
                places *= self.scale
            else:
                places = scores * self.scale
            places += self.shift
        np.fmax(places, self.first, out=places)  # holes too
        np.minimum(places, self.last, out=places)
        return places.astype(np.intp).reshape(-1)

    def of_parts(self, parts: Array) -> "_Grid":
        return _Grid(
            self.scale[parts], self.shift[parts], self.first[parts], self.last[parts], self.by_bits
        )


def _bits(scores: Array) -> Array:
    return scores.view(np.int32 if scores.itemsize == 4 else np.int64)


def _lay_grid(cuts: Run, width: int, slots: int) -> _Grid | None:
    by_bits = bool(cuts.values.min() > 0)
    places = (_bits(cuts.values) if by_bits else cuts.values).astype(np.float64)
    low = cuts.segments.reduce(np.minimum, places, width)
    high = cuts.segments.reduce(np.maximum, places, width)
    first = np.arange(width) * slots
    with np.errstate(all="ignore"):
        scale = (slots - 4) / np.maximum(high - low, np.abs(high) * 1e-12)
        scale[high == low] = 1e-3 if by_bits else slots
        terms = np.array(
            [scale, first + 2 - low * scale, first, first + slots - 1], cuts.values.dtype
        )
    if not np.isfinite(terms).all() or not terms[0].all():
        return None
    return _Grid(terms[0], terms[1], terms[2], terms[3], by_bits)


def sieve(blocks: Sequence[Array], cuts: Run, *, strict: bool) -> Array | None:
    """`Run.weight_above` for blocks, or None where sorting them would be quicker."""
    width, size = blocks[0].shape[1], sum(block.size for block in blocks)
    slots = min(max(256, _SLOTS_PER_CUT * cuts.size // width), _MOST_SLOTS // width)
    if slots < max(256, 4 * cuts.size // width) or size < 4 * slots * width:
        return None
    if any(block.dtype != cuts.values.dtype for block in blocks):
        return None
    grid = _lay_grid(cuts, width, slots)
    if grid is None:
        return None

    cut_slots = grid.of_parts(cuts.segments.column()).slots(cuts.values)
    has_cut = np.zeros(width * slots, bool)
    has_cut[cut_slots] = True
    step = max(1, _CHUNK // width)
    chunks = [block[at : at + step] for block in blocks for at in range(0, len(block), step)]
    if has_cut.take(grid.slots(chunks[len(chunks) // 2])).mean() > 1 / 3:
        return None

    def sift(indices: range) -> tuple[Array, Array]:
        counts = np.zeros(len(has_cut), np.int32 if size < 2**31 else np.int64)
        one = counts.dtype.type(1)
        parts, scores = [cut_slots[:0]], [cuts.values[:0]]
        for index in indices:
            chunk_slots = grid.slots(chunks[index])
            np.add.at(counts, chunk_slots, one)
            close = np.flatnonzero(has_cut.take(chunk_slots, mode="wrap"))
            scores.append(chunks[index].take(close))
            if width > 1:
                parts.append(close % width)
        values, columns = np.concatenate(scores), np.concatenate(parts)
        present = values == values
        run = sort_rows(columns[present] if width > 1 else None, values[present], None)
        return counts, run.weight_above(cuts, strict=strict)

    (counts, close_above), (more_counts, more_above) = in_halves(sift, range(len(chunks)), size)
    counts += more_counts
    counts[cut_slots] = 0
    running = counts.cumsum(dtype=counts.dtype)
    clear_above = running[(cut_slots // slots + 1) * slots - 1] - running[cut_slots]
    return np.asarray(clear_above + close_above + more_above)
