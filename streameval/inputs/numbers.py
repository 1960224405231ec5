"""Scores, weights and flags as numbers that the core reads, and why it refuses one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval import core
from streameval.errors import Problem
from streameval.inputs.arrays import Array, is_core_integer, is_plain
from streameval.inputs.rows import is_among

_NOT_A_NUMBER = Problem("missing_number", "is missing or not a number (NaN)")
_TEXT = Problem("missing_number", "is a string, not a number")
_TOO_PRECISE = Problem("too_precise", "cannot be held exactly by float64")
_TOO_HEAVY = Problem("overflow", "would overflow the int64 counts")
_NO_WEIGHT = Problem("bad_weight", "is negative or not finite")
# Enough for bfloat16, and for a few probabilities that were rounded to two decimals.
SUM_TOLERANCE = 0.02


def as_numbers(values: Array) -> Array:
    """With NaN in place of each value that is no number, or that float64 would round."""
    if is_plain(values):
        return values
    if all(map(is_core_integer, values.flat)):
        return values.astype(np.int64)
    return np.array([*map(one_float, values.flat)], np.float64).reshape(values.shape)


def as_flags(truth: Array, ignore: Sequence[object]) -> Array | core.Ids:
    """A truth of 0 or 1 for each label, in which those of `ignore` may stand too."""
    if is_plain(truth) and all(map(is_core_integer, ignore)):
        return truth
    flags = np.full(truth.shape, 2, np.int8)
    for flag, value in (0, 0), (1, 1), *((core.IGNORED, label) for label in ignore):
        flags[is_among(truth, (value,))] = flag
    return core.Ids(flags)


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


def score_problem(refused: Array) -> Problem:
    """Of an array that holds the one refused score."""
    if isinstance(refused[0], str):
        return _TEXT
    return _TOO_PRECISE if one_float(refused[0]) is None else _NOT_A_NUMBER


def weight_problem(refused: Array) -> Problem:
    """Of an array that holds the one refused weight."""
    weight = refused[0]
    number = int(weight) if isinstance(weight, int | np.integer) else one_float(weight)
    if number is None or (number != number and refused.dtype.kind != "f"):
        return score_problem(refused)
    if 0 < number < 2**63:  # an integer among floats
        return _TOO_PRECISE
    return _TOO_HEAVY if 0 < number < math.inf else _NO_WEIGHT


def total_weight(weights: Array) -> int | float:
    """The sum, as a Python number that cannot wrap."""
    if weights.dtype.kind == "f":
        return float(weights.sum())
    return (int((weights >> 32).sum()) << 32) + int((weights & 0xFFFFFFFF).sum(dtype=np.uint64))


def are_probabilities(scores: Array) -> bool:
    """Whether each row lies within [0, 1] and sums to 1. Rows of zeros, as in padding, pass too."""
    if is_out_of_range(scores).any():
        return False
    sums = scores.sum(axis=-1, dtype=np.float64)
    return bool(((np.abs(sums - 1) <= SUM_TOLERANCE) | (sums == 0)).all())


def is_out_of_range(scores: Array) -> Array:
    """Flag the scores that cannot be probabilities, even with some rounding."""
    lowest, highest = map(np.float64, core.PROBABILITY_RANGE)
    return np.asarray((scores < lowest) | (scores > highest))
