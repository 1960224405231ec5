"""Where a share that is counted step by step changes by more than chance explains.

This is circular binary segmentation: the stretch of steps that differs most from those around it
is cut out if it passes the test, and the pieces are searched in turn.
"""

import math
from itertools import pairwise

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import ratio
from streameval.uncertainty import shares

_MOST_CHANGES = 20
_FEWEST_FOR_SPREAD = 8  # steps
_MEDIAN_OF_NORMAL = 0.6745  # that of its absolute value
_USUAL_JUMP = 3.5  # the most, in standard deviations
_WORTH_OF_JUMP = 0.5  # in degrees of freedom, since neighbouring jumps share a step
_LENGTHS_PER_DOUBLING = 2


def starts_of_periods(cases: Array) -> list[int]:
    """The steps at which the share surely changes, given its successes and failures in each."""
    sums = np.cumsum(np.insert(cases, 0, 0, axis=1), axis=1)
    size = cases.shape[1]
    least = shares.least_excess(2 * len(_stretches(0, size)[0]))
    least *= _spread(cases, least)
    starts: list[int] = []
    pieces = [(0, size)]
    while pieces and len(starts) < _MOST_CHANGES:
        low, high = pieces.pop(0)
        excess, begin, end = _most_unlike(sums, low, high)
        if excess >= least:
            edges = sorted({low, begin, end, high})
            starts += edges[1:-1]
            pieces += pairwise(edges)
    return _without_weak(sums, sorted(starts), least)


def _spread(cases: Array, z: float) -> float:
    """How many times further apart neighbouring steps are than independent rows would put them.

    Rows come in bursts, and days differ. The few large jumps, which may be real, are left out.
    """
    filled = cases[:, shares.has_enough(cases)]
    if filled.shape[1] < _FEWEST_FOR_SPREAD:
        return 1
    sizes, both = filled.sum(axis=0), filled[:, 1:] + filled[:, :-1]
    variances = both.prod(axis=0) / both.sum(axis=0) / (sizes[1:] * sizes[:-1])
    jumps = np.nan_to_num(ratio(np.abs(np.diff(filled[0] / sizes)), np.sqrt(variances)))
    jumps = jumps[jumps <= _USUAL_JUMP * max(1, np.median(jumps) / _MEDIAN_OF_NORMAL)]
    surplus = max(0, float(np.mean(jumps**2)) - 1)
    # The surplus is itself an estimate, so it widens as Student's t does over z.
    widening = 1 + (z * z + 1) / (4 * _WORTH_OF_JUMP * len(jumps))
    return math.sqrt(1 + surplus * widening**2)


def _stretches(low: int, high: int) -> tuple[Array, Array]:
    """The beginnings and ends of some of each length, so that their number follows the steps."""
    size = high - low
    powers = np.arange(_LENGTHS_PER_DOUBLING * size.bit_length()) / _LENGTHS_PER_DOUBLING
    inner = np.arange(low + 1, high)
    begins, ends = [np.full(len(inner), low)], [inner]
    for length in np.unique((2**powers).astype(int)).tolist():
        begins.append(np.arange(low + 1, high - length, max(1, length // 4)))
        ends.append(begins[-1] + length)
    return np.concatenate(begins), np.concatenate(ends)


def _most_unlike(sums: Array, low: int, high: int) -> tuple[float, int, int]:
    """The excess, beginning and end of the stretch that differs most from the rest of a piece."""

    def best(begins: Array, ends: Array) -> tuple[float, int, int]:
        begins, ends = np.broadcast_arrays(begins, ends)
        inside = sums[:, ends] - sums[:, begins]
        outside = (sums[:, [high]] - sums[:, [low]] - inside).clip(min=0)
        has_enough = shares.has_enough(inside) & shares.has_enough(outside)
        excess = np.abs(shares.excess(inside, outside)) * has_enough
        at = excess.argmax()
        return float(excess[at]), int(begins[at]), int(ends[at])

    if high - low < 2:
        return 0, low, high
    excess, begin, end = best(*_stretches(low, high))
    # Only some stretches were tried, so each edge now moves to its best step.
    _, _, end = best(np.array(begin), np.arange(begin + 1, high + 1))
    _, begin, _ = best(np.arange(low, end), np.array(end))
    return excess, begin, end


def _without_weak(sums: Array, starts: list[int], least: float) -> list[int]:
    """A stretch has two edges, of which only one may be real."""
    while len(starts) > 1:
        periods = np.diff(sums[:, [0, *starts, -1]], axis=1)
        jumps = np.abs(shares.excess(periods[:, 1:], periods[:, :-1]))
        if jumps.min() >= least:
            break
        del starts[jumps.argmin()]
    return starts
