"""Any number of true labels per row, and a score for each label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streameval import core
from streameval.accumulators.call import Call
from streameval.accumulators.rescaling import rescaled
from streameval.accumulators.settings import Setting
from streameval.accumulators.task import Ignore
from streameval.accumulators.tasks import base
from streameval.accumulators.tasks.thresholded import (
    FROM_LOGITS,
    ThresholdedTask,
    Thresholds,
    read_threshold,
)
from streameval.inputs.arrays import Array, column_names, to_array
from streameval.inputs.column_order import order_of_columns, with_columns
from streameval.inputs.labels import Label, Vocabulary
from streameval.inputs.settings import bad_setting, read_flag, read_named_classes
from streameval.inputs.shapes import Columns, matrices
from streameval.metrics.datasets import Setup
from streameval.results.classes import MultilabelResult
from streameval.state.counts import MOST_PER_ROW


@dataclass(frozen=True, kw_only=True)
class MultilabelTask(ThresholdedTask[MultilabelResult]):
    """The truth is kept as 1, 0, or -1 where it is ignored."""

    KIND = core.Kind.MULTILABEL
    RESULT = MultilabelResult
    LABEL_REFUSALS = ()

    classes: Sequence[Label]
    per_row: bool

    def columns(self, y_true: object, output: object, class_axis: object, flatten: bool) -> Columns:
        of_truth, of_scores = column_names(y_true), column_names(output)
        if of_truth and class_axis in (None, 1, -1):
            order = order_of_columns(of_truth, self.classes)
            y_true = with_columns("y_true", y_true, order)
            labels = [of_truth[at] for at in order or range(len(of_truth))]
            output = with_columns(
                "y_score", output, order_of_columns(of_scores, labels, self.classes)
            )
        else:
            output = self.in_class_order(output, class_axis)
        return matrices(y_true, output, len(self.classes), class_axis)

    def columns_of_truth(self, y_true: object) -> Columns:
        return self.columns(y_true, np.zeros(to_array("y_true", y_true).shape), None, False)

    def reducer_settings(self) -> dict[str, Any]:
        return super().reducer_settings() | {"per_row": self.per_row}

    def setup(self, labels: Vocabulary) -> Setup:
        return Setup(
            "Multilabel",
            self.classes,
            self.thresholds,
            noun="label",
            logits=self.from_logits,
            per_row=self.per_row,
            assumes_threshold=self.assumes_threshold,
        )


class Multilabel(base.TaskAccumulator[MultilabelResult], saved_as="Multilabel"):
    """A binary problem for each label.

    `classes` is a count, a list of names or a mapping to names, in the order of the columns.
    `threshold` is one for all labels or one for each: 0.5 by default, or 0 with `from_logits=True`.
    `per_row=True` gives the metrics that judge a row's labels together. With `max_bytes`, all
    labels share that budget and results carry certain bounds. With `adaptive=False` they are wider,
    and do not depend on the rows' order. Where the truth is `ignore`, that label skips the row.

    >>> total = Multilabel(["spam", "urgent"])
    >>> total.update([[1, 1], [0, 1]], [[0.9, 0.8], [0.2, 0.3]])
    >>> total.compute()["urgent"].recall
    0.5
    """

    classes = Setting[Sequence[Label]](
        "The names of the columns: a range for 0, 1, 2, ..., or a tuple."
    )
    threshold = Setting[float | tuple[float, ...]]("One for all labels, or a tuple if they differ.")
    from_logits = Setting[bool](FROM_LOGITS, is_always_saved=False)
    per_row = Setting[bool](
        "Whether rows are counted by the outcomes of their labels.", is_always_saved=False
    )
    max_bytes = Setting[int | None](base.MAX_BYTES)
    adaptive = Setting[bool](base.ADAPTIVE, is_always_saved=False)
    ignore = Setting[Ignore]("The truth that makes a label skip the row, several, or None.")

    def __init__(
        self,
        classes: base.Classes,
        *,
        threshold: float | Sequence[float] | Array | None = None,
        from_logits: bool = False,
        per_row: bool = False,
        max_bytes: int | str | None = None,
        adaptive: bool | None = None,
        ignore: base.Labels = None,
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
        for label in {0, 1}.intersection(task.ignored):
            raise bad_setting("ignore", f"ignore cannot be {label}, which is a truth value")
        super().__init__(task.with_threshold_given(threshold is not None))

    @base.stage_first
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
        columns = self._store.intake.task.columns(y_true, y_score, class_axis, False)
        self._update(Call(columns, sample_weight, mask))

    def with_threshold(self, t: Thresholds) -> Self:
        """A new accumulator, equal to one made with this threshold and fed the same rows."""
        return rescaled(self, t)
