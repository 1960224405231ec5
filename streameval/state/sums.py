"""Sums of weights that do not drift.

Whole weights are int64 and exact. A sum of fractional ones is a pair of floats, the rounded sum and
what the rounding lost, held as one complex number so that indexing and joining carry both.
Readers take `.real`, which all three dtypes have.
"""

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.segments import Segments

_SHORT = 64


def sum_stretches(weights: Array, firsts: Array) -> Array:
    """The sum from each of `firsts` up to the next."""
    if len(firsts) == len(weights):
        return weights
    if weights.dtype.kind == "i":
        # Quicker than reduceat on short stretches. Wrapping around does not harm the differences.
        running = weights.cumsum().take(np.append(firsts[1:], len(weights)) - 1)
        return np.asarray(np.diff(running, prepend=0))
    rough = np.add.reduceat(weights.real, firsts)
    # Round each weight to the precision of a power of two above the sum. The rounded weights
    # add up exactly, and the small remainders are summed apart.
    anchors = np.ldexp(1.0, np.frexp(rough)[1]).repeat(np.diff(firsts, append=len(weights)))
    coarse = (weights.real + anchors) - anchors
    high = np.add.reduceat(coarse, firsts)
    low = np.add.reduceat((weights.real - coarse) + weights.imag, firsts)
    sums = np.empty(len(firsts), np.complex128)
    sums.real = high + low
    sums.imag = low - (sums.real - high)
    return sums


def sum_to_end(segments: Segments, weights: Array) -> Array:
    """For each entry, its weight plus that of the later entries of its segment."""
    if weights.dtype.kind == "i":
        # The running sum may wrap around, but the differences are still right.
        sums = np.zeros(len(weights) + 1, np.int64)
        np.cumsum(weights[::-1], out=sums[-2::-1])
        if len(segments.parts) > 1:
            sums[:-1] -= segments.spread(sums[segments.starts[1:]])
        return sums[:-1]

    # Floats are summed per segment, so that a heavy part cannot round a light one away.
    sums = weights.real.copy()
    ends, sizes = segments.starts[1:], segments.sizes
    long = sizes > _SHORT
    for end, size in zip(ends[long].tolist(), sizes[long].tolist(), strict=True):
        backwards = sums[end - size : end][::-1]
        backwards[:] = _running_sum(backwards)
    ends, sizes = ends[~long], sizes[~long]
    for back in range(2, int(sizes.max(initial=0)) + 1):
        entries = ends[sizes >= back] - back
        sums[entries] += sums[entries + 1]
    return sums


def _running_sum(weights: Array) -> Array:
    """`cumsum`, with the exact rounding error of every step added back."""
    sums = weights.cumsum()
    added = sums[1:] - sums[:-1]
    lost = (sums[:-1] - (sums[1:] - added)) + (weights[1:] - added)
    sums[1:] += lost.cumsum()
    return sums
