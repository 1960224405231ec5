"""True labels against predicted labels."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from streameval import core
from streameval.accumulators.call import Call
from streameval.accumulators.settings import Setting
from streameval.accumulators.task import Ignore, Task
from streameval.accumulators.tasks import base
from streameval.core import Refusal
from streameval.errors import InputError, Problem
from streameval.inputs.argmax import NAN_ROW, are_per_class, argmax, in_place
from streameval.inputs.arrays import Array, to_array
from streameval.inputs.labels import Label, Vocabulary
from streameval.inputs.rows import is_among
from streameval.inputs.settings import read_named_classes
from streameval.inputs.shapes import Columns, labelled_rows, read_class_axis, vectors
from streameval.metrics.datasets import Setup
from streameval.metrics.lazy import lazy
from streameval.results.classes import ConfusionResult
from streameval.state.exact.ranking import ExactScores
from streameval.state.state import State


class ConfusionTask(Task[ConfusionResult]):
    """Both columns are kept as the ids of their labels. There are no scores."""

    KIND = core.Kind.CONFUSION
    RESULT = ConfusionResult
    LABEL_REFUSALS = (Refusal.TRUTH, Refusal.OUTPUT)
    FLATTENS = True
    KEEPS_ARGMAX = True

    @property
    def width(self) -> int:
        return 1

    def columns(self, y_true: object, output: object, class_axis: object, flatten: bool) -> Columns:
        """An output that was not named `y_pred` is scores if its shape says so."""
        truth, given = to_array("y_true", y_true), in_place(output)
        if class_axis is None and not are_per_class(given, truth.shape):
            return vectors(truth, given, "y_pred", flatten)
        return self.columns_of_scores(truth, output, class_axis)

    def columns_of_call(
        self, y_true: object, y_score: object, y_pred: object, class_axis: object, flatten: bool
    ) -> Columns:
        if y_pred is None or y_score is not None:
            return super().columns_of_call(y_true, y_score, y_pred, class_axis, flatten)
        if class_axis is not None:
            raise InputError("class_axis is for scores: pass them as y_score")
        if getattr(y_pred, "ndim", 0) == getattr(y_true, "ndim", 0) + 1 > 2:
            raise InputError("y_pred has one more axis than y_true: pass scores as y_score=")
        return vectors(y_true, y_pred, "y_pred", flatten)

    def columns_of_truth(self, y_true: object) -> Columns:
        return vectors(y_true, y_true, "y_pred", False)

    def columns_of_scores(self, y_true: object, y_score: object, class_axis: object) -> Columns:
        """The output is the label of each row's highest score, or NaN if the row holds a NaN."""
        truth = to_array("y_true", y_true)
        best, shape = argmax(self.in_class_order(y_score, class_axis), class_axis)
        width = len(self.classes) if self.classes else shape[read_class_axis(class_axis, shape)]
        if width < 2 and shape != (0,):
            raise InputError(
                f"y_score has shape {shape}, but needs a score or logit for 2 classes or more"
            )
        rows = labelled_rows(truth, shape, max(width, 2), class_axis)
        if not self.classes and truth.size and isinstance(truth.flat[0], str):
            raise InputError(
                "y_true is text: list the labels of the columns of y_score in `classes`"
            )
        if not self.classes and truth.dtype.kind in "iuf":
            true = np.ma.getdata(truth).reshape(-1)
            if (strays := ((true < 0) | (true >= width)) & ~is_among(true, self.ignored)).any():
                fault = f"has no column among the {width} of y_score"
                advice = "if it marks padding, pass ignore; if it is a class, declare classes"
                rows.strays = strays, Problem("unknown_class", fault, advice, "classes")
        best = to_array("y_score", best).reshape(-1)
        labels = self._column_labels
        numbers = np.ma.getdata(best)
        predicted = numbers if labels is None else labels[numbers]
        if numbers.min(initial=0) == NAN_ROW:
            predicted = predicted.astype(np.float64 if labels is None else object)
            predicted[numbers == NAN_ROW] = np.nan
        if np.ma.is_masked(best):
            predicted = np.ma.array(predicted, mask=np.ma.getmask(best))
        return truth.reshape(-1), predicted, rows

    @lazy
    def _column_labels(self) -> Array | None:
        """The label of each column of scores. None if it is the column's number."""
        labels = self.first_labels()
        return to_array("classes", labels) if labels and not isinstance(labels, range) else None

    def rankings_of(self, batches: Sequence[core.Batch]) -> list[ExactScores]:
        return [ExactScores()] * len(batches)

    def relabelled(self, state: State, new_ids: Array) -> State:
        return state.reclassed(new_ids)

    def setup(self, labels: Vocabulary) -> Setup:
        classes, found = self.classes or tuple(labels.names), self.classes is None
        return Setup(
            "Confusion",
            classes,
            exclusive=True,
            sparse=True,
            has_scores=False,
            found=found,
            ignore=self.classes_called(*self.ignored),
            background=self.classes_called(self.background),
        )


class Confusion(base.TaskAccumulator[ConfusionResult], saved_as="Confusion"):
    """A confusion matrix that keeps only the entries it has seen.

    `classes` is a count, a list of names, or a mapping from integer labels to names. Without it,
    they are found in the data. Rows whose true label is `ignore`, or in that list, are skipped.
    The rows of the class `background` count, but averages leave that class out.

    >>> total = Confusion()
    >>> total.update(["cat", "dog", "dog"], ["cat", "cat", "dog"])
    >>> total.compute()["dog"].recall
    0.5
    """

    classes = Setting[base.DeclaredClasses | None](f"{base.CLASSES} None if not declared.")
    ignore = Setting[Ignore](base.IGNORE)
    background = Setting[Label | None](base.BACKGROUND, is_always_saved=False)

    def __init__(
        self,
        classes: base.Classes | None = None,
        *,
        ignore: base.Labels = None,
        background: Label | None = None,
    ) -> None:
        names, labels = (None, None) if classes is None else read_named_classes(classes, 1)
        task = ConfusionTask(
            classes=names,
            class_labels=labels,
            ignore=base.read_ignore(ignore),
            background=base.read_background(background, names, labels),
        )
        super().__init__(task)

    @base.stage_first
    def update(
        self,
        y_true: object,
        y_pred: object = None,
        *,
        y_score: object = None,
        sample_weight: object = None,
        mask: object = None,
        class_axis: int | None = None,
        flatten: bool = False,
    ) -> None:
        """Add true and predicted labels, both of shape (n,), or one event. Amortised O(n).

        With `flatten`, they have any one shape, and every element is a row. `y_score`, in the
        shapes of `Multiclass`, predicts its argmax. That is found on a tensor's own device.
        A weight of k counts as k copies of the row, and a False in `mask` skips it.
        """
        if y_score is None or y_pred is not None:
            columns = self._columns(y_true, y_score, y_pred, class_axis, flatten)
        else:
            read = partial(self._store.intake.task.columns_of_scores, y_true, y_score)
            columns = self._along_classes(read, class_axis)
        self._update(Call(columns, sample_weight, mask))
