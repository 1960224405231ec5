"""Any number of true labels per row, and a score for each label."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from streameval.accumulators.rescaling import rescaled
from streameval.accumulators.settings import Setting
from streameval.accumulators.stage import Batch
from streameval.accumulators.store import TaskStore
from streameval.accumulators.tasks import base
from streameval.accumulators.tasks.thresholded import (
    FROM_LOGITS,
    ThresholdedTask,
    Thresholds,
    read_threshold,
)
from streameval.errors import Problem
from streameval.inputs.arrays import Array, first
from streameval.inputs.labels import Label, Vocabulary
from streameval.inputs.numbers import read_scores
from streameval.inputs.rows import Rows, is_among
from streameval.inputs.settings import bad_setting, read_flag, read_named_classes
from streameval.inputs.shapes import Columns, check_column_order, matrices
from streameval.metrics.datasets import Setup
from streameval.metrics.steps import Outcomes
from streameval.results.classes import MultilabelResult
from streameval.state.counts import MOST_PER_ROW, Extra, count_extra, count_per_row
from streameval.state.exact.ranking import Ranking
from streameval.state.exact.run import Run

_SKIPPED = -1


@dataclass(frozen=True, kw_only=True)
class MultilabelTask(ThresholdedTask[MultilabelResult]):
    """The truth is kept as 1, 0, or -1 where it is ignored."""

    classes: Sequence[Label]
    per_row: bool

    def no_rows(self) -> Batch:
        return Batch(np.empty((0, self.width), np.int8), np.empty((0, self.width), np.float32))

    def columns(self, y_true: object, output: object, class_axis: object, flatten: bool) -> Columns:
        columns = matrices(y_true, output, len(self.classes), class_axis)
        check_column_order("y_true", y_true, self.classes)
        check_column_order("y_score", output, self.classes)
        return columns

    def outcomes(self, batch: Batch) -> Outcomes | None:
        return None if (batch.truth == _SKIPPED).any() else super().outcomes(batch)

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
        groups, weights = batch.groups, batch.weights
        extras = [count_extra(Extra.ROWS, groups, np.ones((len(skipped), 1), bool), weights)]
        if self.per_row:  # before the fold, which overwrites some of the scores
            fired = self.fires(batch.output) & ~skipped
            extras.append(count_per_row(groups, known.truth, fired, weights))
        counts, scores = self.fold_columns(known, skipped if skipped.any() else None)
        return counts + extras, scores

    def setup(self, labels: Vocabulary) -> Setup:
        return Setup(
            "multilabel",
            self.classes,
            self.thresholds,
            logits=self.from_logits,
            per_row=self.per_row,
        )

    def plain_labels(self, labels: Vocabulary) -> int:
        return 2


class Multilabel(base.TaskAccumulator[MultilabelResult], saved_as="Multilabel"):
    """A binary problem for each label.

    `classes` is a count, a list of names or a mapping to names, in the order of the columns.
    `threshold` is one for all labels or one for each: 0.5 by default, or 0 with `from_logits=True`.
    `per_row=True` gives the metrics that judge a row's labels together. With `max_bytes`, all
    labels share that budget and results carry certain bounds. `adaptive=True` narrows them, but
    makes them depend on the order of the rows. Where the truth is `ignore`, that label skips the
    row.

    >>> total = Multilabel(["spam", "urgent"])
    >>> total.update([[1, 1], [0, 1]], [[0.9, 0.8], [0.2, 0.3]])
    >>> total.compute()["urgent"].recall
    0.5
    """

    classes = Setting[Sequence[Label]](
        "The names of the columns: a range for 0, 1, 2, ..., or a tuple."
    )
    threshold = Setting[float | tuple[float, ...]]("One for all labels, or a tuple if they differ.")
    from_logits = Setting[bool](FROM_LOGITS, since=2)
    per_row = Setting[bool]("Whether rows are counted by the outcomes of their labels.", since=2)
    max_bytes = Setting[int | None](base.MAX_BYTES)
    adaptive = Setting[bool](base.ADAPTIVE, since=2)
    ignore = Setting[Label | None]("The truth that makes a label skip the row, or None.")

    def __init__(
        self,
        classes: base.Classes,
        *,
        threshold: float | Sequence[float] | Array | None = None,
        from_logits: bool = False,
        per_row: bool = False,
        max_bytes: int | None = None,
        adaptive: bool = False,
        ignore: Label | None = None,
    ) -> None:
        names, _ = read_named_classes(classes, 1)
        if read_flag("per_row", per_row) and len(names) > MOST_PER_ROW:
            raise bad_setting("per_row", f"per_row takes at most {MOST_PER_ROW:,} labels")
        task = MultilabelTask(
            classes=names,
            threshold=read_threshold(threshold, names, from_logits),
            from_logits=read_flag("from_logits", from_logits),
            per_row=bool(per_row),
            ignore=base.read_ignore(ignore),
            max_bytes=base.read_budget(max_bytes, len(names)),
            adaptive=base.read_adaptive(adaptive, max_bytes),
        )
        if task.ignore in (0, 1):
            raise bad_setting("ignore", f"ignore cannot be {task.ignore}, which is a truth value")
        super().__init__(task)

    def update(
        self,
        y_true: object,
        y_score: object,
        *,
        sample_weight: object = None,
        mask: object = None,
        class_axis: int | None = None,
    ) -> None:
        """Add truths of 0 or 1 and scores, both of shape (n, labels). Amortised O(scores).

        With `class_axis`, the labels lie there and all other axes are rows.
        A weight of k counts as k copies of the row, and a False in `mask` skips it.
        """
        columns = self._log[0].intake.task.columns(y_true, y_score, class_axis, False)
        if not (sample_weight is mask is None and self._append(*columns[:2])):
            self._change(TaskStore.updated, columns, sample_weight, mask)

    def with_threshold(self, t: Thresholds) -> Self:
        """A new accumulator, equal to one made with this threshold and fed the same rows."""
        return rescaled(self, t)
