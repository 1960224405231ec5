"""True labels against predicted labels."""

from collections.abc import Sequence

import numpy as np

from streameval.accumulators.settings import Setting
from streameval.accumulators.stage import Batch
from streameval.accumulators.store import TaskStore
from streameval.accumulators.task import Columns, Task
from streameval.accumulators.tasks import base
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label, Vocabulary
from streameval.inputs.rows import Rows
from streameval.inputs.settings import read_classes
from streameval.inputs.shapes import vectors
from streameval.metrics.datasets import Setup
from streameval.results.classes import ConfusionResult
from streameval.state.counts import count_entries
from streameval.state.exact.ranking import Ranking
from streameval.state.exact.run import Run


class ConfusionTask(Task[ConfusionResult]):
    """Both columns are kept as the ids of their labels. There are no scores."""

    PREDICTS_LABELS = True

    @property
    def width(self) -> int:
        return 1

    def no_rows(self) -> Batch:
        return Batch(np.empty(0, np.int64), np.empty(0, np.int64))

    def columns(self, y_true: object, output: object) -> Columns:
        return vectors(y_true, output, "y_pred")

    def read(
        self, labels: Vocabulary, rows: Rows, truth: Array, output: Array
    ) -> tuple[Vocabulary, Array, Array]:
        labels, truth = labels.encode(rows, "y_true", truth, self.objection)
        labels, output = labels.encode(rows, "y_pred", output, self.objection)
        return labels, truth, output

    def fold(self, batch: Batch) -> tuple[list[Run], Ranking]:
        return [count_entries(batch.groups, batch.truth, batch.output, batch.weights)], Ranking()

    def setup(self, labels: Vocabulary) -> Setup:
        classes, found = self.classes or tuple(labels.names), self.classes is None
        return Setup("confusion", classes, has_scores=False, found=found, ignore=self.ignore)


class Confusion(base.TaskAccumulator[ConfusionResult], saved_as="Confusion"):
    """A confusion matrix that keeps only the entries it has seen.

    `classes` is a count or a list of names; without it, they are found in the data.
    Rows whose true label is `ignore` are skipped.

    >>> total = Confusion()
    >>> total.update(["cat", "dog", "dog"], ["cat", "cat", "dog"])
    >>> total.compute()["dog"].recall
    0.5
    """

    classes = Setting[Sequence[Label] | None](f"{base.CLASSES} None if they are found in the data.")
    ignore = Setting[Label | None](base.IGNORE)

    def __init__(
        self, classes: int | Sequence[Label] | Array | None = None, *, ignore: Label | None = None
    ) -> None:
        names = None if classes is None else read_classes(classes, 1)
        super().__init__(ConfusionTask(classes=names, ignore=base.read_ignore(ignore)))

    def update(
        self, y_true: object, y_pred: object, *, sample_weight: object = None, mask: object = None
    ) -> None:
        """Add true and predicted labels, both of shape (n,), or one event. Amortised O(n).

        A weight of k counts as k copies of the row, and a False in `mask` skips it.
        """
        self._change(TaskStore.updated, y_true, y_pred, sample_weight, mask)
