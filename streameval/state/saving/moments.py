"""The state of `Mean` as flat arrays, which depend on its content alone."""

import numpy as np

from streameval.core import narrowest
from streameval.inputs.arrays import Array
from streameval.inputs.rows import MAX_TOTAL_WEIGHT
from streameval.state.saving.encoding import Arrays, compact, read_integers, read_scores, require
from streameval.state.units.moments import Dyadics, Moments
from streameval.state.units.records import starts_of

_SUMS = ("weights", "values", "squares")
# No sum of products of three floats has a lower bit, or needs more bytes.
_LEAST_EXPONENT, _MOST_BYTES = -3 * 1074, 700


def to_arrays(state: Moments) -> dict[str, Array]:
    arrays = {"groups": compact(state.numbers), "flags": compact(state.flags)}
    arrays |= {"min": narrowest(state.least), "max": narrowest(state.most)}
    sums = [own.reduced() for own in state.sums]
    arrays["exponents"] = compact(np.array([own.exponent for own in sums]))
    for name, (integers, _) in zip(_SUMS, sums, strict=True):
        each = [
            n.to_bytes(n.bit_length() // 8 + 1, "little", signed=True) for n in integers.tolist()
        ]
        arrays[f"{name}.sizes"] = compact(np.array(list(map(len, each)), np.int64))
        arrays[f"{name}.bytes"] = np.frombuffer(b"".join(each), np.uint8)
    return {f"moments.{name}": array for name, array in arrays.items()}


def from_arrays(arrays: Arrays, groups: int) -> Moments:
    """Raises ValueError or KeyError unless the arrays could have come from `to_arrays`."""
    numbers, flags = (read_integers(arrays[f"moments.{name}"]) for name in ("groups", "flags"))
    least, most = (read_scores(arrays[f"moments.{name}"]).astype(float) for name in ("min", "max"))
    require(len(numbers) == len(flags) == len(least) == len(most), "moments")
    require((np.diff(numbers, prepend=-1, append=groups) > 0).all(), "groups")
    require((np.isfinite(least) & np.isfinite(most) & (least <= most)).all(), "extremes")
    require(((flags >= 0) & (flags < 8)).all(), "flags")
    exponents = read_integers(arrays["moments.exponents"]).tolist()
    sums = [_sums(arrays, *named, len(numbers)) for named in zip(_SUMS, exponents, strict=True)]
    weights = sums[0]
    require((weights.integers > 0).all() and (sums[2].integers >= 0).all(), "sums")
    require(weights.integers.sum() >> -weights.exponent <= MAX_TOTAL_WEIGHT, "weights")
    return Moments(numbers, tuple(sums), least, most, flags.astype(np.int8))


def _sums(arrays: Arrays, name: str, exponent: int, size: int) -> Dyadics:
    sizes, data = read_integers(arrays[f"moments.{name}.sizes"]), arrays[f"moments.{name}.bytes"]
    require(len(sizes) == size and ((sizes > 0) & (sizes <= _MOST_BYTES)).all(), name)
    require(data.dtype == np.uint8 and len(data) == sizes.sum(), name)
    require(_LEAST_EXPONENT <= exponent <= 0, "exponents")
    return Dyadics.of_bytes(data, starts_of(sizes), np.full(size, exponent))
