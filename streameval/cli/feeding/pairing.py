"""Two models that were judged on the same rows.

A paired comparison resamples groups. Without --by, each row is put in one of some random buckets,
the same for both models, and those serve as the groups.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.wrappers.nested import group_names, rename
from streameval.cli.feeding.request import Request
from streameval.cli.reading.chunks import Chunk
from streameval.inputs.arrays import Array

BUCKETS = 200


def buckets_for(request: Request) -> Callable[[Chunk, Array], Array] | None:
    """What gives each row's bucket, from a chunk and flags for its rows that are scored."""
    if request.pairing == "columns":
        return partial(_drawn, np.random.default_rng(0))
    return partial(_by_row_of_truth, request.columns["y_true"][0]) if request.pairing else None


def _drawn(random: "np.random.Generator", chunk: Chunk, scored: Array) -> Array:
    """Skipped rows draw no bucket, so they do not change the other rows' buckets."""
    buckets = np.zeros(chunk.size, np.int64)
    buckets[scored] = random.random(np.count_nonzero(scored)) * BUCKETS
    return buckets


def _by_row_of_truth(label: str, chunk: Chunk, _: Array) -> Array:
    """By a hash, since a fixed stride could fall in step with how the rows are sorted."""
    mixed = chunk.joined[label][1].rows.astype(np.uint64)
    for _round in range(3):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return (mixed % np.uint64(BUCKETS)).astype(np.int64)


def share_buckets(sides: Sequence[Accumulator]) -> None:
    """Pool the buckets that only one side has rows in with one that both have."""
    a, b = (set(group_names(side)) for side in sides)
    if a != b and a & b:
        for side in sides:
            rename(side, groups=dict.fromkeys(a ^ b, sorted(a & b)[0]))
