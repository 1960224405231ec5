"""Sums over the ranks that a tie covers, at a cost that hardly grows with their number.

A weight counts as so many rows, so one row can cover 2**63 - 1 ranks. The first few terms of a sum
are added one by one. Later terms change so slowly that ten points stand for a long block of them.
All arrays have an entry per tie, and counts of rows and ranks are int64.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from streameval.inputs.arrays import Array

_FIRST_TERMS = 64
_POINTS = 10
# From here on, five terms of Stirling's series are exact to the last digit.
_STIRLING_FROM = 16


def _discount(ranks: Array) -> Array:
    return np.asarray(1 / np.log2(ranks + 1))


_DISCOUNTS_UP_TO = np.append(0, _discount(np.arange(1, _FIRST_TERMS + 1)).cumsum())


def sum_of_discounts(ahead: Array | int, ends: Array, k: int) -> Array:
    """The sum of 1 / log2(rank + 1) over the ranks from `ahead + 1` to `ends`, and not past k."""
    up_to = _DISCOUNTS_UP_TO[: min(k, _FIRST_TERMS) + 1]
    sums: Array = up_to.take(ends, mode="clip")
    sums -= up_to.take(ahead, mode="clip")
    if min(k, ends.max(initial=0)) > _FIRST_TERMS:
        sums += _sum_of_later_terms(lambda _, i: _discount(i + 1), ahead, np.minimum(ends, k))
    return sums


def mean_gain_of_first_positive(
    gain: Callable[[Array], Array], ahead: Array, positives: Array, negatives: Array, places: Array
) -> Array:
    """The mean, over all orders of a tie, of the `gain` at the rank of its first positive.

    The gain counts only in the first `places` of the tie, which are at most `negatives + 1`.
    """
    ahead, positives, negatives = (c.astype(np.float64) for c in (ahead, positives, negatives))
    sizes, means = positives + negatives, np.zeros(len(places))

    ties = np.flatnonzero(places > 0)
    chances = positives[ties] / sizes[ties]
    for place in range(1, min(_FIRST_TERMS, places.max(initial=0)) + 1):
        means[ties] += chances * gain(ahead[ties] + place)
        goes_on = np.flatnonzero(places[ties] > place)
        ties = ties[goes_on]
        chances = chances[goes_on] * (negatives[ties] - (place - 1)) / (sizes[ties] - place)

    def term(ties: Array, passed: Array) -> Array:
        # A positive stands at this place, and none of the others stands before it.
        none_before = _chance_of_no_positive(positives[ties] - 1, negatives[ties], passed)
        chances = positives[ties] / sizes[ties] * none_before
        return np.asarray(chances * gain(ahead[ties] + passed + 1))

    return np.asarray(means + _sum_of_later_terms(term, 0, places))


def chance_of_any_positive(positives: Array, negatives: Array, k: int) -> Array:
    """Among the first k rows of a tie, over all its orders. The counts may be whole floats."""
    chances, is_open = (positives > 0) + 0.0, (positives > 0) & (negatives >= k)
    places = np.full(np.count_nonzero(is_open), k)
    tie = np.zeros(len(places)), positives[is_open], negatives[is_open]
    chances[is_open] = mean_gain_of_first_positive(np.ones_like, *tie, places)
    return np.asarray(chances.clip(0, 1))


def _sum_of_later_terms(
    term: Callable[[Array, Array], Array], starts: Array | int, stops: Array
) -> Array:
    """For each tie, the sum of `term(tie, i)` over `range(max(start, _FIRST_TERMS), stop)`.

    The terms are taken in blocks that double in length while they fit, and then halve to use up
    the rest. No block is thus longer than its distance from 0, and over such a block each term of
    this module is as smooth as a polynomial. `term` must also take an i between whole numbers.
    """
    sums, left = np.zeros(len(stops)), stops - np.maximum(starts, _FIRST_TERMS)
    lengths = [1 << bit for bit in range(int(left.max(initial=0)).bit_length())]
    for length in [length for length in lengths if length >= _FIRST_TERMS] + lengths[::-1]:
        if len(ties := np.flatnonzero(left >= length)):
            points, weights = _gauss_rule(length)
            # A matrix product would round a tie's sum differently from one batch to another.
            sums[ties] += sum(weights * term(ties, stops[ties] - left[ties] + points))
            left[ties] -= length
    return sums


@cache
def _gauss_rule(length: int) -> tuple[Array, Array]:
    """Columns of points and weights that give a polynomial's sum over `range(length)`.

    They are exact below the degree `2 * _POINTS`. As in Golub and Welsch's method for integrals,
    they come from the recurrence of orthogonal polynomials, here the discrete ones of Chebyshev.
    """
    degrees = np.arange(1.0, min(length, _POINTS))
    couplings = degrees / 2 * np.sqrt((float(length) ** 2 - degrees**2) / (4 * degrees**2 - 1))
    offsets, vectors = np.linalg.eigh(np.diag(couplings, -1))
    return (offsets + (length - 1) / 2)[:, None], (length * vectors[0] ** 2)[:, None]


def _chance_of_no_positive(positives: Array, negatives: Array, drawn: Array) -> Array:
    """C(negatives, drawn) / C(positives + negatives, drawn), for any real number of draws.

    With z the negatives left plus 1, it is Γ(z + drawn) Γ(z + positives) / Γ(z) Γ(z + both).
    Their logarithms are huge and nearly cancel, so Stirling's formula is cancelled on paper.
    """
    # Past 2**53, rounding can make the draws exceed the negatives.
    z, both = np.maximum(negatives - drawn, 0) + 1, drawn + positives

    def log_step(z: Array) -> Array:
        """By how much the logarithm of the ratio grows from z to z + 1."""
        return np.asarray(np.log1p(drawn * positives / (z * (z + both))))

    logs = np.zeros(z.shape)
    while (is_small := z < _STIRLING_FROM).any():
        logs -= is_small * log_step(z)
        z += is_small
    logs += (z - 0.5) * log_step(z)
    logs -= drawn * np.log1p(positives / (z + drawn))
    logs -= positives * np.log1p(drawn / (z + positives))
    logs += _stirling_rest(z + drawn) + _stirling_rest(z + positives)
    logs -= _stirling_rest(z) + _stirling_rest(z + both)
    return np.asarray(np.exp(logs))


def _stirling_rest(z: Array) -> Array:
    """log Γ(z), less (z - 1/2) log z - z + log(2π) / 2."""
    w = 1 / (z * z)
    return np.asarray((1 / 12 - w * (1 / 360 - w * (1 / 1260 - w * (1 / 1680 - w / 1188)))) / z)
