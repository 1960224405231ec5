"""One true class per row, and a score for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from streameval.accumulators.settings import Setting
from streameval.accumulators.stage import Batch
from streameval.accumulators.store import TaskStore
from streameval.accumulators.task import Task
from streameval.accumulators.tasks import base
from streameval.inputs.arrays import Array, to_array
from streameval.inputs.labels import Label, Vocabulary
from streameval.inputs.numbers import any_out_of_range, is_out_of_range, read_scores, softmax
from streameval.inputs.rows import Rows
from streameval.inputs.settings import read_count, read_flag, read_list, read_named_classes
from streameval.inputs.shapes import Columns, labels_and_matrix
from streameval.metrics.counts import Counts
from streameval.metrics.datasets import Setup
from streameval.metrics.steps import Outcomes
from streameval.results.classes import MulticlassResult
from streameval.state.counts import Extra, Outcome, count_entries, count_extra
from streameval.state.exact.ranking import Ranking
from streameval.state.exact.run import Run
from streameval.state.state import rank_batch
from streameval.state.threads import both


@dataclass(frozen=True, kw_only=True)
class MulticlassTask(Task[MulticlassResult]):
    """The truth is kept as the number of the true class's column."""

    classes: Sequence[Label]
    from_logits: bool | None
    top_k: tuple[int, ...]
    confidence: bool

    @property
    def width(self) -> int:
        """With `confidence`, a last part ranks each row's top score."""
        return len(self.classes) + self.confidence

    def no_rows(self) -> Batch:
        return Batch(np.empty(0, np.int64), np.empty((0, len(self.classes)), np.float32))

    def columns(self, y_true: object, output: object, class_axis: object, flatten: bool) -> Columns:
        columns = labels_and_matrix(y_true, output, len(self.classes), class_axis)
        self.check_column_order(output)
        return columns

    def read(
        self, labels: Vocabulary, rows: Rows, truth: Array, output: Array
    ) -> tuple[Vocabulary, Array, Array]:
        return *labels.encode(rows, "y_true", truth, self.objection), read_scores(rows, output)

    def fold(self, batch: Batch) -> tuple[list[Run], Ranking]:
        truth, scores, weights, groups = batch.truth, batch.output, batch.weights, batch.groups
        predicted, look_like_logits = both(
            lambda: scores.argmax(axis=1), lambda: self._look_like_logits(scores), scores.size
        )
        counts = [count_entries(groups, truth, predicted, weights)]
        if self.top_k:
            own = np.take_along_axis(scores, truth[:, None], axis=1)
            earlier = np.arange(scores.shape[1]) < truth[:, None]
            ahead = np.count_nonzero((scores > own) | ((scores == own) & earlier), axis=1)[:, None]
            counts += [count_extra(Extra.TOP_K, groups, ahead < k, weights, k) for k in self.top_k]
        if self.from_logits and not self.confidence:
            # The counts need no softmax, and many loops read nothing else.
            rank = partial(_rank_softmax, groups, scores, truth, weights)
            return counts, Ranking.deferred(rank, batch.nbytes)
        if self.from_logits:
            scores = softmax(scores)
        elif look_like_logits:
            outside = np.asarray(is_out_of_range(scores).any(axis=1))[:, None]
            counts.append(count_extra(Extra.OUT_OF_RANGE, groups, outside, weights))
        positive = _one_hot(truth, self.width)
        if self.confidence:
            top, right = scores.max(axis=1, keepdims=True), predicted == truth
            outcomes = 2 * right[:, None] + (top >= 0.5) == np.arange(len(Outcome))
            counts.append(count_extra(Extra.CONFIDENCE, groups, outcomes, weights))
            scores = np.hstack([scores, top])
            positive[:, -1] = right
        return counts, rank_batch(groups, scores, positive, weights)

    def _look_like_logits(self, scores: Array) -> bool:
        return self.from_logits is None and any_out_of_range(scores)

    def outcomes(self, batch: Batch) -> Outcomes:
        scores, size = batch.output, len(self.classes)
        outside = np.ones if self._look_like_logits(scores) else np.zeros
        return Outcomes(Counts.of_labels(batch.truth, scores.argmax(1), size), outside(size, bool))

    def setup(self, labels: Vocabulary) -> Setup:
        return Setup(
            "multiclass",
            self.classes,
            ignore=self.ignored_class,
            top_k=self.top_k,
            confidence=self.confidence,
            range_is_checked=self.from_logits is not False,
        )


def _one_hot(truth: Array, width: int) -> Array:
    flags = np.zeros((len(truth), width), bool)
    flags[np.arange(len(truth)), truth] = True
    return flags


def _rank_softmax(
    groups: Array | None, logits: Array, truth: Array, weights: Array | None
) -> Ranking:
    return rank_batch(groups, softmax(logits), _one_hot(truth, logits.shape[1]), weights)


class Multiclass(base.TaskAccumulator[MulticlassResult], saved_as="Multiclass"):
    """Predicts the argmax, and ranks each class against the rest.

    `classes` is a count, a list of names in the order of the score columns, or a mapping from
    integer labels to names, whose sorted keys give that order.
    With `from_logits=True`, each row's softmax is ranked. `top_k` lists the k for `top_k_accuracy`.
    `confidence=True` also judges the top score as the chance that the prediction is right.
    With `max_bytes`, all classes share that budget and results carry certain bounds.
    `adaptive=True` narrows them, but makes them depend on the order of the rows.
    Rows whose true label is `ignore` are skipped.

    >>> total = Multiclass(3, top_k=2)
    >>> total.update([0, 2], [[0.7, 0.2, 0.1], [0.1, 0.5, 0.4]])
    >>> total.compute().accuracy, total.compute().top_k_accuracy(2)
    (0.5, 1.0)
    """

    classes = Setting[base.DeclaredClasses](base.CLASSES)
    from_logits = Setting[bool | None]("Whether the scores are logits. None if it was not said.")
    top_k = Setting[tuple[int, ...]]("The k for which `top_k_accuracy` is counted, ascending.")
    confidence = Setting[bool]("Whether each row's top score is kept.", since=2)
    max_bytes = Setting[int | None](base.MAX_BYTES)
    adaptive = Setting[bool](base.ADAPTIVE, since=2)
    ignore = Setting[Label | None](base.IGNORE)

    def __init__(
        self,
        classes: base.Classes,
        *,
        from_logits: bool | None = None,
        top_k: int | Sequence[int] = (),
        confidence: bool = False,
        max_bytes: int | None = None,
        adaptive: bool = False,
        ignore: Label | None = None,
    ) -> None:
        names, labels = read_named_classes(classes, 2)
        ks = {read_count("each top_k", k, 1, len(names)) for k in read_list("top_k", top_k)}
        task = MulticlassTask(
            classes=names,
            class_labels=labels,
            from_logits=None if from_logits is None else read_flag("from_logits", from_logits),
            confidence=read_flag("confidence", confidence),
            top_k=tuple(sorted(ks)),
            ignore=base.read_ignore(ignore),
            max_bytes=base.read_budget(max_bytes, len(names) + bool(confidence)),
            adaptive=base.read_adaptive(adaptive, max_bytes),
        )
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
        """Add labels of shape (...) and scores of shape (..., classes). Amortised O(scores).

        `class_axis` says where the classes lie, if they are not last.
        A weight of k counts as k copies of the row, and a False in `mask` skips it.
        """
        # A table is not taken as it is, since the order of its columns must be checked.
        if sample_weight is mask is class_axis is None and not hasattr(y_score, "columns"):
            y_true, y_score = to_array("y_true", y_true), to_array("y_score", y_score)
            if self._append(y_true, y_score):
                return
        columns = self._log[0].intake.task.columns(y_true, y_score, class_axis, False)
        self._change(TaskStore.updated, columns, sample_weight, mask)
