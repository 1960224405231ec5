"""Confusion counts, and the arithmetic that every formula uses. 0/0 is NaN."""

from typing import Any, NamedTuple

import numpy as np

from streameval import core
from streameval.inputs.arrays import Array

# A floor or a level is met to within this, so that 3 of 10 meets 0.1 + 0.2.
TOLERANCE = 1e-12
# A value whose bounds are further apart than this is undefined.
WIDEST_BOUNDS = 0.02


class Counts(NamedTuple):
    """Four numbers, or four arrays of one shape."""

    tp: Any
    fp: Any
    fn: Any
    tn: Any

    @property
    def positives(self) -> Any:
        return self.tp + self.fn

    @property
    def negatives(self) -> Any:
        return self.fp + self.tn

    @property
    def flagged(self) -> Any:
        return self.tp + self.fp

    @property
    def total(self) -> Any:
        return self.positives + self.negatives

    def take(self, indices: Array | slice) -> "Counts":
        return Counts(*(column[indices] for column in self))


def ratio(numerator: Any, denominator: Any) -> Array:
    return np.asarray(core.ratio(numerator, denominator))


def share(part: Any, rest: Any) -> Array:
    return np.asarray(core.share(part, rest))


def sum_at(places: Array, weights: Array, size: int) -> Array:
    """Like `np.bincount`, but whole weights stay exact."""
    sums = np.zeros(size, weights.dtype)
    np.add.at(sums, places, weights)
    return sums


def estimates(values: Array) -> Array:
    """Values are a flat array, or on cells the rows of their lower and upper bounds.

    A third row holds values that are better than the midpoints.
    """
    if values.ndim == 1:
        return values
    return np.asarray(values[2] if len(values) == 3 else (values[0] + values[1]) / 2)


def are_too_wide(values: Array) -> Array:
    """Flag the values whose bounds are too far apart for any one number to stand for them."""
    if values.ndim == 1:
        return np.zeros(len(values), bool)
    return np.asarray(values[1] > values[0] + WIDEST_BOUNDS)


def midpoints(values: Array) -> Array:
    """The `estimates` as users get them: NaN where they `are_too_wide`."""
    if values.ndim == 1:
        return values
    return np.where(are_too_wide(values), np.nan, estimates(values))
