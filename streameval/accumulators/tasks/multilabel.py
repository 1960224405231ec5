"""Any number of true labels per row, and a score for each label."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from streameval.accumulators.stage import Batch
from streameval.accumulators.task import Checked, Keys
from streameval.accumulators.tasks.thresholded import Thresholded
from streameval.errors import Problem
from streameval.inputs.arrays import Array, first
from streameval.inputs.labels import Label
from streameval.inputs.numbers import read_scores
from streameval.inputs.rows import is_among
from streameval.inputs.settings import bad_setting, read_classes, read_list, read_number
from streameval.inputs.shapes import check_column_order, matrices
from streameval.metrics.classes import MultilabelResult
from streameval.state.counts import Extra, count_extra
from streameval.state.exact.ranking import Ranking
from streameval.state.exact.run import Run
from streameval.state.state import State

_SKIPPED = -1


class Multilabel(Thresholded, saved_as="Multilabel"):
    """A binary problem for each label.

    `classes` is a count or a list of names, in the order of the columns. `threshold` is one for
    all labels or one for each; for logits, pass 0. With `max_bytes`, all labels share that budget
    and results carry certain bounds. Where the truth is `ignore`, that label skips the row.
    """

    def __init__(
        self,
        classes: int | Sequence[Label] | Array,
        *,
        threshold: float | Sequence[float] | Array = 0.5,
        max_bytes: int | None = None,
        ignore: Label | None = None,
    ) -> None:
        self._names = read_classes(classes, 1)
        each = [read_number("threshold", value) for value in read_list("threshold", threshold)]
        if len(each) != len(self._names) and np.ndim(threshold):
            raise bad_setting(
                "threshold",
                f"threshold has {len(each)} values, but there are {len(self._names)} labels",
            )
        self._thresholds = np.broadcast_to(np.array(each), len(self._names))
        super().__init__(len(self._names), self._names, ignore, max_bytes)
        if self._ignore in (0, 1):
            raise bad_setting("ignore", f"ignore cannot be {self._ignore}, which is a truth value")

    def update(
        self, y_true: Any, y_score: Any, *, sample_weight: Any = None, mask: Any = None
    ) -> None:
        """Add truths of 0 or 1 and scores, both of shape (n, labels). Amortised O(scores).

        A weight of k counts as k copies of the row, and a False in `mask` skips it.
        """
        self._update(y_true, y_score, sample_weight, mask)

    def compute(self) -> MultilabelResult:
        """An immutable snapshot of the metrics, each computed when it is first read."""
        return cast(MultilabelResult, self._snapshot())

    def _check(
        self, y_true: Any, output: Any, sample_weight: Any, mask: Any, keys: Keys
    ) -> Checked:
        truth, scores = matrices(y_true, output, len(self._names))
        check_column_order("y_true", y_true, self._names)
        check_column_order("y_score", output, self._names)
        rows, weights = self._select(truth.shape[:1], truth, scores, sample_weight, mask, keys)
        truth, scores = rows.take(truth), rows.take(scores)
        marks = is_among(truth, (1,)).view(np.int8)
        if self._ignore is not None:
            skipped = is_among(truth, (self._ignore,))
            marks[skipped] = _SKIPPED
            scores = scores.astype(object) if scores.dtype.kind in "UT" else scores
            scores = np.where(skipped, 0, scores)
        valid = marks.astype(bool) | is_among(truth, (0,))
        if not valid.all():
            rows.refuse("y_true", truth, first(~valid), Problem("bad_truth", "is neither 0 nor 1"))
        return Batch(np.ascontiguousarray(marks), read_scores(rows, scores), weights), rows, {}

    def _fold(self, batch: Batch) -> tuple[list[Run], Ranking]:
        skipped = batch.truth == _SKIPPED
        counts, scores = self._fold_columns(
            batch._replace(truth=batch.truth == 1), skipped if skipped.any() else None
        )
        every_row = np.ones((len(skipped), 1), bool)
        return [*counts, count_extra(Extra.ROWS, batch.groups, every_row, batch.weights)], scores

    def _reader(self) -> Callable[[State], MultilabelResult]:
        return partial(MultilabelResult, names=self._names, thresholds=self._thresholds)

    def _settings(self) -> dict[str, Any]:
        return {
            "classes": self._class_setting(),
            "threshold": self._threshold_setting(),
            "max_bytes": self._state.max_bytes,
            "ignore": self._ignore,
        }
