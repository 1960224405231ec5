"""Count the unsorted scores above each of a few cuts, sorting almost none of them.

A fine grid is laid over the cuts. A score in a slot with no cut is only counted, since the slot
says which cuts it passes. The few scores that share a slot with a cut are sorted and compared.
Any grid that keeps the order gives the right counts; a poor one is only slower.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.exact.run import Run, sort_rows
from streameval.state.threads import in_halves

_CHUNK = 1 << 18
_SLOTS_PER_CUT = 8
_FEWEST_SLOTS = 1024
_MOST_SLOTS = 1 << 25
_CLOSE = 0  # the gap number that marks a slot with a cut in it


class _Grid(NamedTuple):
    """Per part: slot = (clip(bits, lowest, highest) >> shift) + offset.

    The bits of a positive float grow like its logarithm, which suits probabilities. Other scores
    are first moved by a `bias` into one power of two, where the bits grow evenly.
    """

    lowest: Array
    highest: Array
    shift: Array
    offset: Array
    bias: Array | None

    def slots(self, scores: Array) -> Array:
        bits = _bits(scores, self.bias).clip(self.lowest, self.highest)
        bits >>= self.shift
        bits += self.offset
        return bits.reshape(-1)

    def of_parts(self, parts: Array) -> "_Grid":
        lowest, highest, shift, offset = (column[parts] for column in self[:4])
        return _Grid(
            lowest, highest, shift, offset, None if self.bias is None else self.bias[parts]
        )


def _bits(scores: Array, bias: Array | None) -> Array:
    if bias is not None:
        with np.errstate(over="ignore"):
            scores = np.fmax(scores + bias, 0)  # adding may lose a hole's sign bit
    return scores.view(np.int32 if scores.itemsize == 4 else np.int64)


def _lay_grid(cuts: Run, width: int, slots: int) -> tuple[_Grid, Array] | None:
    """A grid of at most about `slots` per part, and where each part's slots end."""
    low = cuts.segments.reduce(np.minimum, cuts.values, width, 1)
    high = cuts.segments.reduce(np.maximum, cuts.values, width, 1)
    with np.errstate(all="ignore"):
        bias = None if low.min() > 0 else (high - low) - low + (high == low)
    if bias is not None and not np.isfinite(bias).all():
        return None
    lowest, highest = _bits(low, bias), _bits(high, bias)
    shift = np.frexp((highest - lowest) // slots)[1].astype(lowest.dtype)
    first, last = lowest >> shift, highest >> shift
    if first.min() < 1 or shift.max() >= np.finfo(low.dtype).nmant:  # the slots would overflow
        return None
    # One more slot at each end holds the scores below or above all cuts.
    first, last = first - 1, last + 1
    ends = (last - first + 1).cumsum()
    offset = (ends - 1 - last).astype(lowest.dtype)
    return _Grid(first << shift, last << shift, shift, offset, bias), ends


def sieve(blocks: Sequence[Array], cuts: Run, *, strict: bool) -> Array | None:
    """`Run.weight_above` for blocks, or None where sorting them would be quicker."""
    width, size = blocks[0].shape[1], sum(block.size for block in blocks)
    slots = max(_FEWEST_SLOTS, _SLOTS_PER_CUT * cuts.size // width)
    slots = min(slots, _MOST_SLOTS // width)
    if slots * width > size // 2 or slots < max(_FEWEST_SLOTS, 4 * cuts.size // width):
        return None
    laid = all(block.dtype == cuts.values.dtype for block in blocks) and _lay_grid(
        cuts, width, slots
    )
    if not laid:
        return None
    grid, ends = laid

    # The slots between two cuts form a gap. Gaps are numbered upward, and none spans two parts.
    parts = cuts.segments.column()
    cut_slots = grid.of_parts(parts).slots(cuts.values)
    gaps = np.zeros(ends[-1], np.uint16 if cuts.size + width < 2**16 else np.uint32)
    gaps[cut_slots] = gaps[ends[:-1]] = gaps[0] = 1
    gaps.cumsum(out=gaps)
    first_gaps, last_gaps = gaps[cut_slots].astype(np.intp), gaps[ends - 1][parts]
    gap_count = int(gaps[-1]) + 1
    gaps[cut_slots] = _CLOSE

    chunks = _chunks(blocks, max(_CHUNK, 2 * gap_count) // width + 1)
    sample = grid.slots(chunks[len(chunks) // 2][0]).reshape(-1, width)[: _CHUNK // 8 // width + 1]
    if (gaps.take(sample) == _CLOSE).mean() > 1 / 3:
        return None
    # With a good model and few positives, most scores are below every cut and need no counting.
    bottoms = (grid.lowest >> grid.shift) + grid.offset
    mostly_low = (sample == bottoms).mean() > 0.5

    def sift(indices: range) -> Array:
        counts = np.zeros(gap_count, np.int64)
        columns, scores = [parts[:0]], [cuts.values[:0]]
        for index in indices:
            chunk = np.concatenate(chunks[index]) if chunks[index][1:] else chunks[index][0]
            chunk_slots, live = grid.slots(chunk), None
            if mostly_low:
                live = np.flatnonzero(chunk_slots.reshape(chunk.shape) != bottoms)
                chunk_slots = chunk_slots.take(live, mode="wrap")
            found = gaps.take(chunk_slots, mode="wrap")
            counts += np.bincount(found, minlength=gap_count)
            close = np.flatnonzero(found == _CLOSE)
            close = close if live is None else live[close]
            scores.append(chunk.take(close))
            if width > 1:
                columns.append(close % width)
        run = sort_rows(
            np.concatenate(columns) if width > 1 else None, np.concatenate(scores), None
        )
        running = counts.cumsum()
        above: Array = running[last_gaps] - running[first_gaps - 1]
        return np.asarray(above + run.weight_above(cuts, strict=strict))

    return np.asarray(np.add(*in_halves(sift, range(len(chunks)), size)))


def _chunks(blocks: Sequence[Array], rows: int) -> list[list[Array]]:
    """The blocks, cut up or put together to make about `rows` each."""
    chunks: list[list[Array]] = []
    filled = rows
    for block in blocks:
        for piece in (block[at : at + rows] for at in range(0, len(block), rows)):
            if 2 * filled >= rows:
                chunks.append([])
                filled = 0
            chunks[-1].append(piece)
            filled += len(piece)
    return chunks
