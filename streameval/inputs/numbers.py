"""Scores and weights, checked."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.errors import Problem
from streameval.inputs.arrays import EXACT_INTEGERS, Array, first
from streameval.inputs.ceilings import are_probabilities, are_scores
from streameval.inputs.rows import MAX_TOTAL_WEIGHT, Rows, is_among, whole_rows

_LOWEST, _HIGHEST = -0.001, 1.001
_NOT_A_NUMBER = Problem("missing_number", "is missing or not a number (NaN)")
_TOO_PRECISE = Problem("too_precise", "cannot be held exactly by float64")
_TOO_HEAVY = Problem("overflow", "would overflow the int64 counts")
_NO_WEIGHT = Problem("bad_weight", "is negative or not finite")


def read_scores(rows: Rows, taken: Array) -> Array:
    """The scores as float32 or float64, with every value as it was given. May share memory."""
    scores = _to_float(rows, "y_score", taken)
    if scores.size and not are_scores(scores):
        rows.refuse("y_score", taken, first(np.isnan(scores)), _NOT_A_NUMBER)
    return scores


def _to_float(rows: Rows, argument: str, taken: Array) -> Array:
    kind, size = taken.dtype.kind, taken.itemsize
    if kind == "f" and size <= 8:
        return taken.astype(np.float64 if size == 8 else np.float32, copy=False)
    if kind in "biu" and (not taken.size or _largest(taken) <= EXACT_INTEGERS):
        return taken.astype(np.float64)
    numbers = np.empty(taken.shape)
    for index, value in enumerate(taken.flat):
        number = one_float(value)
        if number is None:
            rows.refuse(argument, taken, index, _TOO_PRECISE)
        numbers.flat[index] = number
        if math.isnan(number):
            rows.refuse(argument, taken, index, _NOT_A_NUMBER)
    return numbers


def _largest(integers: Array) -> int:
    return max(int(integers.max()), -int(integers.min()))


def one_float(value: Any) -> float | None:
    """NaN for what is no number, and None for a number that float64 would round."""
    if isinstance(value, np.integer):
        value = int(value)
    try:
        number = math.nan if isinstance(value, str | bytes) else float(value)
    except (TypeError, ValueError):
        return math.nan
    except OverflowError:
        return None
    rounded = isinstance(value, int | np.floating) and number != value and not math.isnan(number)
    return None if rounded else number


def select_rows(
    rows: Rows,
    columns: Sequence[Array | None],
    mask: object,
    sample_weight: object = None,
    ignore: object = None,
) -> Array | None:
    """Skip the rows that are masked, ignored or weigh nothing, and return the others' weights.

    `columns` are the batch's other arrays, which may be masked arrays. The first is the truth.
    """
    weights = None if sample_weight is None else rows.align("sample_weight", sample_weight)
    flags = None if mask is None else rows.align("mask", mask)
    rows.skip_masked((*columns, weights, flags))
    if flags is not None:
        rows.apply_mask(flags)
    if ignore is not None:
        assert columns[0] is not None
        rows.skip(whole_rows(is_among(rows.take(np.ma.getdata(columns[0])), (ignore,))))
    return None if weights is None else _read_weights(rows, weights)


def _read_weights(rows: Rows, given: Array) -> Array | None:
    """Drop the rows that weigh nothing, and return the others' weights in their simplest form."""
    taken = rows.take(given)
    if taken.dtype.kind in "biu" or all(type(value) is int for value in taken.flat):
        weights = taken
    else:
        weights = _to_float(rows, "sample_weight", taken).astype(np.float64, copy=False)
    limit = 2.0**63 if weights.dtype.kind in "fb" else MAX_TOTAL_WEIGHT + 1
    valid = (weights >= 0) & (weights < limit)
    if not valid.all():
        index = first(~valid)
        too_large = 0 < weights[index] < math.inf
        rows.refuse("sample_weight", taken, index, _TOO_HEAVY if too_large else _NO_WEIGHT)

    weightless = weights == 0
    rows.skip(weightless)
    return simplest_weights(weights[~weightless])


def simplest_weights(weights: Array) -> Array | None:
    """None if all are 1, int64 if all are whole, and float64 otherwise."""
    if (weights == 1).all():
        return None
    whole = weights.astype(np.int64)
    return np.asarray(whole if (whole == weights).all() else weights)


def total_weight(weights: Array) -> int | float:
    """The sum, as a Python number that cannot wrap."""
    if weights.dtype.kind == "f":
        return float(weights.sum())
    return (int((weights >> 32).sum()) << 32) + int((weights & 0xFFFFFFFF).sum(dtype=np.uint64))


def softmax(logits: Array) -> Array:
    """The float64 softmax of each row. Infinite maxima share their row evenly."""
    shifted = logits.astype(np.float64)
    top = shifted.max(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        shifted -= top
        if np.isinf(top).any():
            shifted[logits == top] = 0
        np.exp(shifted, out=shifted)
        shifted /= shifted.sum(axis=1, keepdims=True)
    return shifted


def is_out_of_range(scores: Array) -> Array:
    """Flag the scores that cannot be probabilities, even with some rounding."""
    return np.asarray((scores < np.float64(_LOWEST)) | (scores > np.float64(_HIGHEST)))


def any_out_of_range(scores: Array) -> bool:
    if are_probabilities(scores):
        return False
    return bool(scores.item(scores.argmin()) < _LOWEST or scores.item(scores.argmax()) > _HIGHEST)
