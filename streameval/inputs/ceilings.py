"""One quick pass that tells whether labels or scores need a closer look."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from streameval.inputs.arrays import Array

_SCORE_BITS: dict[np.dtype[Any], str] = {np.dtype("f4"): "u4", np.dtype("f8"): "u8"}


@dataclass(frozen=True, slots=True)
class Ceiling:
    """The most that an array of one dtype may hold, when it is read as `view`."""

    most: float
    view: np.dtype[Any] | None = None

    def holds(self, values: Array) -> bool:
        """For a plain array that is not empty."""
        seen = values if self.view is None else values.view(self.view)
        # argmax stops at the first NaN, and is the quickest pass that NumPy has.
        top: float = seen.item(seen.argmax())
        return top <= self.most


_NO_NAN = Ceiling(math.inf)
# Read as unsigned, floats from 0 up keep their order, and negative ones are the largest.
_UP_TO_ONE = {
    dtype: Ceiling(np.ones(1, dtype).view(bits).item(), np.dtype(bits))
    for dtype, bits in _SCORE_BITS.items()
}


def of_labels(values: Array, limit: int) -> Ceiling | None:
    """That of integers from 0 up to `limit`. None if the array cannot be such labels."""
    return _of_integers(values.dtype, limit) if _is_plain(values) else None


def of_scores(values: Array) -> Ceiling | None:
    """That of float32 or float64 with no NaN. None if the array cannot be such scores."""
    return _NO_NAN if values.dtype in _SCORE_BITS and _is_plain(values) else None


def are_below(values: Array, limit: int) -> bool:
    """Whether this is a plain array of integers from 0 up to `limit`, and not empty."""
    ceiling = of_labels(values, limit)
    return ceiling is not None and ceiling.holds(values)


def are_scores(values: Array) -> bool:
    """Whether this is a plain float32 or float64 array with no NaN, and not empty."""
    return of_scores(values) is not None and _NO_NAN.holds(values)


def are_probabilities(scores: Array) -> bool:
    """Whether checked scores, of which there are some, all lie from 0.0 to 1. -0.0 does not."""
    return _UP_TO_ONE[scores.dtype].holds(scores)


def _is_plain(values: Array) -> bool:
    return type(values) is np.ndarray and values.size > 0


@lru_cache(256)
def _of_integers(dtype: np.dtype[Any], limit: int) -> Ceiling | None:
    if not (dtype.isnative and np.can_cast(dtype, np.int64)):
        return None
    largest = 1 if dtype.kind == "b" else np.iinfo(dtype).max
    # Read as unsigned, negative values turn into the largest ones.
    return Ceiling(min(limit - 1, largest), np.dtype(f"u{dtype.itemsize}"))
