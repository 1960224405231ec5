"""True labels against predicted labels."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from streameval.accumulators.stage import Batch
from streameval.accumulators.task import Checked, Keys, Task
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label, Vocabulary, all_below, in_sorted_order
from streameval.inputs.settings import read_classes
from streameval.inputs.shapes import vectors
from streameval.metrics.classes import ConfusionResult
from streameval.state.counts import count_entries
from streameval.state.exact.ranking import Ranking
from streameval.state.exact.run import Run
from streameval.state.saving.encoding import Arrays, Header
from streameval.state.state import State

_IDS = np.dtype(np.int64)


class Confusion(Task, saved_as="Confusion"):
    """A confusion matrix that keeps only the entries it has seen.

    `classes` is a count or a list of names; without it, they are found in the data.
    Rows whose true label is `ignore` are skipped.
    """

    def __init__(
        self, classes: int | Sequence[Label] | Array | None = None, *, ignore: Label | None = None
    ) -> None:
        super().__init__(1, None if classes is None else read_classes(classes, 1), ignore)
        declared = isinstance(self._classes, range)
        self._labels_are_ids = declared and self._labels.id_of(self._ignore) is None

    def update(
        self, y_true: Any, y_pred: Any, *, sample_weight: Any = None, mask: Any = None
    ) -> None:
        """Add true and predicted labels, both of shape (n,), or one event. Amortised O(n).

        A weight of k counts as k copies of the row, and a False in `mask` skips it.
        """
        if (
            self._labels_are_ids
            and sample_weight is mask is None
            and type(y_true) is type(y_pred) is np.ndarray
            and y_true.dtype is y_pred.dtype is _IDS
            and y_true.ndim == y_pred.ndim == 1
            and (size := len(y_true)) == len(y_pred)
        ):
            # The commonest call, in which one copy and one pass check both columns.
            ids = np.concatenate((y_true, y_pred))
            if all_below(ids, len(self._labels)):
                with self._lock:
                    self._accept(Batch(ids[:size], ids[size:], None), {})
                return
        self._update(y_true, y_pred, sample_weight, mask)

    def compute(self) -> ConfusionResult:
        """An immutable snapshot of the metrics, each computed when it is first read."""
        return cast(ConfusionResult, self._snapshot())

    def _check(
        self, y_true: Any, output: Any, sample_weight: Any, mask: Any, keys: Keys
    ) -> Checked:
        truth, predicted = vectors(y_true, output, "y_pred")
        rows, weights = self._select(truth.shape, truth, predicted, sample_weight, mask, keys)
        new: dict[Label, int] = {}
        truth = self._labels.encode(rows, "y_true", rows.take(truth), new, self._objection)
        predicted = self._labels.encode(rows, "y_pred", rows.take(predicted), new, self._objection)
        return Batch(truth, predicted, weights), rows, new

    def _fold(self, batch: Batch) -> tuple[list[Run], Ranking]:
        return [count_entries(batch.groups, batch.truth, batch.output, batch.weights)], Ranking()

    def _reader(self) -> Callable[[State], ConfusionResult]:
        if self._classes is None:
            return partial(ConfusionResult.of_found_labels, labels=tuple(self._labels.names))
        return partial(ConfusionResult, names=self._classes)

    def _under_own_ids(self, labels: Sequence[Label], state: State) -> State:
        return state if self._classes else state.reclassed(self._labels.ids_of(labels))

    def _rename_labels(self, new: Mapping[Label, Label]) -> Array:
        """For classes that were found. Namesakes are pooled. Returns the new id of each old one."""
        names = [new.get(name, name) for name in self._labels.names]
        state, self._labels = self._settled(), Vocabulary(list(dict.fromkeys(names)))
        new_ids = self._labels.ids_of(names)
        self._state = state.reclassed(new_ids)
        return new_ids

    def _content_of(self, state: State) -> tuple[Header, Arrays]:
        if self._classes is None:
            state = state.reclassed(in_sorted_order(self._labels.names)[1])
        return super()._content_of(state)

    def _table_shape(self) -> tuple[int, int]:
        return len(self._labels), len(self._labels)

    def _settings(self) -> dict[str, Any]:
        return {"classes": self._class_setting(), "ignore": self._ignore}
