"""The fixed grid that decides which scores share a cell. It is part of the saved format.

At level 0 each distinct score has its own cell. At level L >= 1, scores share a cell when their
keys agree after a shift right by L - 1 bits. At level 64 only the sign is left.
A node is the range of scores that share a cell at some level.
"""

import numpy as np

from streameval.inputs.arrays import Array

TOP_LEVEL = 64
NEVER = TOP_LEVEL + 1


def _half_bits(magnitudes: Array) -> Array:
    # The fine spacing in [0.5, 1) would need 65 bits, so keys drop the lowest bit. That is why
    # level 0 compares scores and not keys.
    return magnitudes.view(np.int64) >> 1


_HALF, _SMALLEST_GAP, _ONE = _half_bits(np.array([0.5, 2.0**-54, 1.0])).tolist()
_KEY_OF_ONE = 2 * _HALF - _SMALLEST_GAP


def keys(scores: Array) -> Array:
    """Integers in the order of the scores: log-spaced near 0, just below 1, and toward infinity."""
    wide = scores.astype(np.float64)
    wide += 0  # -0.0 becomes 0.0
    upper, negative = np.flatnonzero(wide >= 0.5), np.flatnonzero(wide < 0)
    high, low = wide[upper], wide[negative]
    found = wide.view(np.int64)
    found >>= 1
    found[upper] = np.where(
        high < 1,
        2 * _HALF - _half_bits(1 - high),  # 1 - p is exact here
        _half_bits(high) + (_KEY_OF_ONE - _ONE),
    )
    found[negative] = ~_half_bits(-low)
    return found


def joining_levels(scores: Array) -> Array:
    """For ascending scores, the lowest level at which each shares a cell with the one before."""
    found = keys(scores)
    levels = np.full(len(scores), NEVER, np.int8)
    levels[1:] = (_differing_bits(found[1:], found[:-1]) + 1) * (scores[1:] != scores[:-1])
    return levels


def node_ends(low_keys: Array, high_keys: Array) -> tuple[Array, Array]:
    """The first and last key of the smallest node that holds both keys, which have one sign."""
    shared = -1 << _differing_bits(low_keys, high_keys).astype(np.int64)
    return low_keys & shared, low_keys | ~shared


def _differing_bits(some_keys: Array, other_keys: Array) -> Array:
    """The shift after which two keys agree."""
    differing = (some_keys ^ other_keys).view(np.uint64)
    # With the bit below the top one cleared, rounding to float cannot carry into the exponent.
    return np.asarray(np.frexp((differing & ~(differing >> 1)).astype(np.float64))[1])
