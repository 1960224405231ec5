"""Two models that were judged on the same rows.

A paired comparison resamples groups. Without --by, each row is put in one of some random buckets,
the same for both models, and those serve as the groups.

With --by the buckets are called folds, and cut across the groups. A `Window` keeps them apart: a
row's fold is its time, in seconds.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.wrappers.nested import group_names, rename
from streameval.accumulators.wrappers.window import Window, by_step, trailing_series
from streameval.inputs.arrays import Array
from streameval.results.comparison import Folds

BUCKETS = 200
FOLDS = 50


def buckets_of(numbers: Array, count: int) -> Array:
    """By a hash of each row's number, since a fixed stride could fall in step with their order."""
    mixed = numbers.astype(np.uint64)
    for _round in range(3):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return (mixed % np.uint64(count)).view(np.int64)


def share_buckets(sides: Sequence[Accumulator]) -> None:
    """Pool the buckets that only one side has rows in with one that both have."""
    a, b = (set(group_names(side)) for side in sides)
    if a != b and a & b:
        for side in sides:
            rename(side, groups=dict.fromkeys(a ^ b, sorted(a & b)[0]))


def folds_of(a: Accumulator, b: Accumulator) -> Folds | None:
    """None unless both sides were read in folds, and have rows in the same ones."""
    if not (isinstance(a, Window) and isinstance(b, Window)):
        return None

    def each() -> Iterator[tuple[Any, Any]]:
        pairs = zip(trailing_series(a, 1), trailing_series(b, 1), strict=True)
        return ((own, other) for (_, own), (_, other) in pairs)

    folds = Folds(by_step(a), by_step(b), each)
    return folds if folds.a.groups == folds.b.groups else None
