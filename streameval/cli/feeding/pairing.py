"""Two models that were judged on the same rows.

A paired comparison resamples groups. Without --by, each row is put in one of some random buckets,
the same for both models, and those serve as the groups.

With --by the buckets are called folds, and cut across the groups. A `Window` keeps them apart: a
row's fold is its time, in seconds.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.wrappers.nested import group_names, rename
from streameval.accumulators.wrappers.window import Window, by_step, trailing_series
from streameval.cli.feeding.request import Request
from streameval.cli.reading.chunks import Chunk
from streameval.inputs.arrays import Array
from streameval.results.comparison import Folds

BUCKETS = 200
FOLDS = 50
# Not a usual seed. Rows that were simulated or sampled from the same one would fall into buckets
# by their labels, and the intervals would be far too wide.
_SEED = 0x9E3779B97F4A7C15


def buckets_for(request: Request) -> Callable[[Chunk, Array], Array] | None:
    """What gives each row's bucket, from a chunk and flags for its rows that count."""
    if request.by and not request.in_folds:
        return None
    count = FOLDS if request.in_folds else BUCKETS
    if request.pairing == "truth":
        return partial(_by_row_of_truth, request.columns["y_true"][0], count)
    # Two files with their rows in the same order get the same draws. In another order the folds
    # pair nothing, and are still sound.
    is_drawn = request.pairing or request.in_folds
    return partial(_drawn, np.random.default_rng(_SEED), count) if is_drawn else None


def _drawn(random: "np.random.Generator", count: int, chunk: Chunk, kept: Array) -> Array:
    """Skipped rows draw no bucket, so they do not change the other rows' buckets."""
    buckets = np.zeros(chunk.size, np.int64)
    buckets[kept] = random.random(np.count_nonzero(kept)) * count
    return buckets


def _by_row_of_truth(label: str, count: int, chunk: Chunk, _: Array) -> Array:
    """By a hash, since a fixed stride could fall in step with how the rows are sorted."""
    mixed = chunk.joined[label][1].rows.astype(np.uint64)
    for _round in range(3):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return (mixed % np.uint64(count)).astype(np.int64)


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
