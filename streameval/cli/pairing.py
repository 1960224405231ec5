"""Two columns of one table, as two models that were judged on the same rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.wrappers.grouped import Grouped
from streameval.cli.evaluation import Evaluation
from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.refusals import in_chunk
from streameval.cli.request import Request
from streameval.errors import InputError
from streameval.inputs.arrays import Array

BUCKETS = 200


class PairedEvaluation(Evaluation):
    """Without --by, rows are dealt into buckets at random, the same for both columns."""

    def __init__(self, request: Request) -> None:
        scores = request.task.score or ()
        if len(scores) != 2 or len(request.columns["y_true"]) > 1 or request.task.classes:
            raise InputError(
                "compare takes two files or states, or one file with one --label and two --score"
            )
        super().__init__(replace(request, task=replace(request.task, score=[scores[0]])))
        self._columns, self._shape_is_open = request.columns, False
        self._random = np.random.default_rng(0)
        self._totals = [Grouped(self._task, max_groups=request.max_groups) for _ in scores]

    def _update(self, chunk: Chunk, given: dict[str, Array], mask: Array | None) -> None:
        if "group" not in given:
            # Skipped rows draw no bucket, so they do not change the other rows' buckets.
            dealt = np.arange(chunk.size) if mask is None else np.flatnonzero(mask)
            given["group"] = np.zeros(chunk.size, np.int64)
            given["group"][dealt] = self._random.random(len(dealt)) * BUCKETS
        for total, name in zip(self._totals, self._columns["y_score"], strict=True):
            with in_chunk(chunk, self._columns | {"y_score": [name]}, None, self._reader):
                arguments: dict[str, Any] = {**given, "y_score": chunk.numbers[name]}
                total.update(**arguments, mask=mask)

    def finish_both(self) -> list[Accumulator]:
        """The accumulator of each score column."""
        return [self._finished(total) for total in self._totals]
