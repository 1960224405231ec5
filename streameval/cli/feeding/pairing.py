"""Two models that were judged on the same rows.

Without --by, the rows are dealt into buckets at random, the same for both models.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.wrappers.nested import group_names, rename
from streameval.cli.feeding.evaluation import Evaluation
from streameval.cli.feeding.request import Request, Shape
from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.refusals import in_chunk
from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label

BUCKETS = 200


class TwoColumns(Evaluation):
    """Each model is a score column of one table."""

    _has_buckets = True

    def __init__(self, request: Request, negative: Label | None = None) -> None:
        scores, flags = request.task.score or (), request.task
        if len(scores) != 2 or len(request.labels) > 1 or flags.classes:
            raise InputError(
                "compare takes two files or states, or one file with one --label and two --score"
            )
        if flags.count_missed:
            raise InputError("--count-missed needs each model in a file of its own")
        super().__init__(request, negative)
        self.request = replace(request, task=replace(flags, score=[scores[0]]))
        self._start(Shape())
        self._random = np.random.default_rng(0)
        self._totals = [self._empty() for _ in scores]

    def _update(self, chunk: Chunk, given: dict[str, Any], mask: Array | None) -> None:
        if "group" not in given:
            # Skipped rows draw no bucket, so they do not change the other rows' buckets.
            dealt = np.arange(chunk.size) if mask is None else np.flatnonzero(mask)
            given["group"] = np.zeros(chunk.size, np.int64)
            given["group"][dealt] = self._random.random(len(dealt)) * BUCKETS
        for total, name in zip(self._totals, self._columns["y_score"], strict=True):
            with in_chunk(chunk, self._columns | {"y_score": [name]}, None, self._reader):
                total.update(**given | {"y_score": chunk.numbers(name)}, mask=mask)

    def finish_both(self) -> list[Accumulator]:
        """The accumulator of each score column."""
        return [self._finished(total) for total in self._totals]


class SharedTruth(Evaluation):
    """One of two models that are joined to one table of truth, whose rows decide the buckets."""

    _has_buckets = True

    def _arguments(self, chunk: Chunk, kept: Array, scored: Array) -> dict[str, Any]:
        _, places = chunk.joined[self._columns["y_true"][0]]
        return {"group": _buckets(places.rows)} | super()._arguments(chunk, kept, scored)


def _buckets(rows: Array) -> Array:
    """By a hash, since a fixed stride could fall in step with how the rows are sorted."""
    mixed = rows.astype(np.uint64)
    for _ in range(3):
        mixed *= np.uint64(0x9E3779B97F4A7C15)
        mixed ^= mixed >> np.uint64(32)
    return (mixed % np.uint64(BUCKETS)).astype(np.int64)


def share_buckets(sides: Sequence[Accumulator]) -> None:
    """Pool the buckets that only one side has rows in with one that both have."""
    a, b = (set(group_names(side)) for side in sides)
    if a != b and a & b:
        for side in sides:
            rename(side, groups=dict.fromkeys(a ^ b, sorted(a & b)[0]))
