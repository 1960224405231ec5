"""One true class per row, and a score for each class."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from streameval.accumulators.stage import Batch
from streameval.accumulators.task import Checked, Keys, Task
from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label
from streameval.inputs.numbers import any_out_of_range, is_out_of_range, read_scores, softmax
from streameval.inputs.settings import read_classes, read_count, read_list
from streameval.inputs.shapes import check_column_order, labels_and_matrix
from streameval.metrics.classes import MulticlassResult
from streameval.state.counts import Extra, count_entries, count_extra
from streameval.state.exact.ranking import Ranking
from streameval.state.exact.run import Run
from streameval.state.state import State, rank_batch


class Multiclass(Task, saved_as="Multiclass"):
    """Predicts the argmax, and ranks each class against the rest.

    `classes` is a count or a list of names, in the order of the score columns. With
    `from_logits=True`, each row's softmax is ranked. `top_k` lists the k for `top_k_accuracy`.
    With `max_bytes`, all classes share that budget and results carry certain bounds.
    Rows whose true label is `ignore` are skipped.
    """

    def __init__(
        self,
        classes: int | Sequence[Label] | Array,
        *,
        from_logits: bool | None = None,
        top_k: int | Sequence[int] = (),
        max_bytes: int | None = None,
        ignore: Label | None = None,
    ) -> None:
        self._names = read_classes(classes, 2)
        if from_logits is not None and not isinstance(from_logits, bool | np.bool_):
            raise InputError(
                f"from_logits must be True, False or None, not {describe(from_logits)}"
            )
        self._from_logits = None if from_logits is None else bool(from_logits)
        ks = {read_count("each top_k", k, 1, len(self._names)) for k in read_list("top_k", top_k)}
        self._top_k = tuple(sorted(ks))
        super().__init__(len(self._names), self._names, ignore, max_bytes)

    def update(
        self, y_true: Any, y_score: Any, *, sample_weight: Any = None, mask: Any = None
    ) -> None:
        """Add labels of shape (...) and scores of shape (..., classes). Amortised O(scores).

        A weight of k counts as k copies of the row, and a False in `mask` skips it.
        """
        self._update(y_true, y_score, sample_weight, mask)

    def compute(self) -> MulticlassResult:
        """An immutable snapshot of the metrics, each computed when it is first read."""
        return cast(MulticlassResult, self._snapshot())

    def _check(
        self, y_true: Any, output: Any, sample_weight: Any, mask: Any, keys: Keys
    ) -> Checked:
        shaped, scores = labels_and_matrix(y_true, output, len(self._names))
        check_column_order("y_score", output, self._names)
        truth = shaped.reshape(-1)
        rows, weights = self._select(shaped.shape, truth, scores, sample_weight, mask, keys)
        truth = self._labels.encode(rows, "y_true", rows.take(truth), {}, self._objection)
        return Batch(truth, read_scores(rows, rows.take(scores)), weights), rows, {}

    def _fold(self, batch: Batch) -> tuple[list[Run], Ranking]:
        truth, scores, weights, groups = batch
        counts = [count_entries(groups, truth, scores.argmax(axis=1), weights)]
        positives = np.arange(len(truth)) * scores.shape[1] + truth
        if self._top_k:
            own = scores.take(positives)[:, None]
            earlier = np.arange(scores.shape[1]) < truth[:, None]
            ahead = np.count_nonzero((scores > own) | ((scores == own) & earlier), axis=1)[:, None]
            counts += [count_extra(Extra.TOP_K, groups, ahead < k, weights, k) for k in self._top_k]
        if self._from_logits:
            scores = softmax(scores)
        elif self._from_logits is None and any_out_of_range(scores):
            outside = np.asarray(is_out_of_range(scores).any(axis=1))[:, None]
            counts.append(count_extra(Extra.OUT_OF_RANGE, groups, outside, weights))
        return counts, rank_batch(groups, scores, positives, weights)

    def _reader(self) -> Callable[[State], MulticlassResult]:
        return partial(MulticlassResult, names=self._names, top_k=self._top_k)

    def _table_shape(self) -> tuple[int, int]:
        return len(self._names), len(self._names)

    def _settings(self) -> dict[str, Any]:
        return {
            "classes": self._class_setting(),
            "from_logits": self._from_logits,
            "top_k": list(self._top_k),
            "max_bytes": self._state.max_bytes,
            "ignore": self._ignore,
        }
