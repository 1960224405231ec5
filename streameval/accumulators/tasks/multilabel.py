"""Any number of true labels per row, and a score for each label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from streameval.accumulators.settings import Setting
from streameval.accumulators.stage import Batch
from streameval.accumulators.store import TaskStore
from streameval.accumulators.task import Columns
from streameval.accumulators.tasks import base
from streameval.accumulators.tasks.thresholded import ThresholdedTask
from streameval.errors import Problem
from streameval.inputs.arrays import Array, first
from streameval.inputs.labels import Label, Vocabulary
from streameval.inputs.numbers import read_scores
from streameval.inputs.rows import Rows, is_among
from streameval.inputs.settings import bad_setting, read_classes, read_list, read_number
from streameval.inputs.shapes import check_column_order, matrices
from streameval.metrics.datasets import Setup
from streameval.results.classes import MultilabelResult
from streameval.state.counts import Extra, count_extra
from streameval.state.exact.ranking import Ranking
from streameval.state.exact.run import Run

_SKIPPED = -1


@dataclass(frozen=True, kw_only=True)
class MultilabelTask(ThresholdedTask[MultilabelResult]):
    """The truth is kept as 1, 0, or -1 where it is ignored."""

    classes: Sequence[Label]

    def no_rows(self) -> Batch:
        return Batch(np.empty((0, self.width), np.int8), np.empty((0, self.width), np.float32))

    def columns(self, y_true: object, output: object) -> Columns:
        truth, scores = matrices(y_true, output, len(self.classes))
        check_column_order("y_true", y_true, self.classes)
        check_column_order("y_score", output, self.classes)
        return truth, scores, truth.shape[:1]

    def read(
        self, labels: Vocabulary, rows: Rows, truth: Array, output: Array
    ) -> tuple[Vocabulary, Array, Array]:
        marks = is_among(truth, (1,)).view(np.int8)
        if self.ignore is not None:
            skipped = is_among(truth, (self.ignore,))
            marks[skipped] = _SKIPPED
            output = output.astype(object) if output.dtype.kind in "UT" else output
            output = np.where(skipped, 0, output)
        valid = marks.astype(bool) | is_among(truth, (0,))
        if not valid.all():
            rows.refuse("y_true", truth, first(~valid), Problem("bad_truth", "is neither 0 nor 1"))
        return labels, marks, read_scores(rows, output)

    def fold(self, batch: Batch) -> tuple[list[Run], Ranking]:
        skipped, known = batch.truth == _SKIPPED, replace(batch, truth=batch.truth == 1)
        counts, scores = self.fold_columns(known, skipped if skipped.any() else None)
        every_row = np.ones((len(skipped), 1), bool)
        return [*counts, count_extra(Extra.ROWS, batch.groups, every_row, batch.weights)], scores

    def setup(self, labels: Vocabulary) -> Setup:
        return Setup("multilabel", self.classes, self.thresholds)

    def plain_labels(self, labels: Vocabulary) -> int:
        return 2


class Multilabel(base.TaskAccumulator[MultilabelResult], saved_as="Multilabel"):
    """A binary problem for each label.

    `classes` is a count or a list of names, in the order of the columns. `threshold` is one for
    all labels or one for each; for logits, pass 0. With `max_bytes`, all labels share that budget
    and results carry certain bounds. Where the truth is `ignore`, that label skips the row.

    >>> total = Multilabel(["spam", "urgent"])
    >>> total.update([[1, 1], [0, 1]], [[0.9, 0.8], [0.2, 0.3]])
    >>> total.compute()["urgent"].recall
    0.5
    """

    classes = Setting[Sequence[Label]](base.CLASSES)
    threshold = Setting[float | tuple[float, ...]]("One for all labels, or a tuple if they differ.")
    max_bytes = Setting[int | None](base.MAX_BYTES)
    ignore = Setting[Label | None]("The truth that makes a label skip the row, or None.")

    def __init__(
        self,
        classes: int | Sequence[Label] | Array,
        *,
        threshold: float | Sequence[float] | Array = 0.5,
        max_bytes: int | None = None,
        ignore: Label | None = None,
    ) -> None:
        names = read_classes(classes, 1)
        each = tuple(read_number("threshold", one) for one in read_list("threshold", threshold))
        if len(each) != len(names) and np.ndim(threshold):
            fault = f"threshold has {len(each)} values, but there are {len(names)} labels"
            raise bad_setting("threshold", fault)
        task = MultilabelTask(
            classes=names,
            threshold=each[0] if len(set(each)) == 1 else each,
            ignore=base.read_ignore(ignore),
            max_bytes=base.read_budget(max_bytes, len(names)),
        )
        if task.ignore in (0, 1):
            raise bad_setting("ignore", f"ignore cannot be {task.ignore}, which is a truth value")
        super().__init__(task)

    def update(
        self, y_true: object, y_score: object, *, sample_weight: object = None, mask: object = None
    ) -> None:
        """Add truths of 0 or 1 and scores, both of shape (n, labels). Amortised O(scores).

        A weight of k counts as k copies of the row, and a False in `mask` skips it.
        """
        self._change(TaskStore.updated, y_true, y_score, sample_weight, mask)
