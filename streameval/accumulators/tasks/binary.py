"""Two classes, ranked by one score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from streameval import core
from streameval.accumulators.call import Call
from streameval.accumulators.rescaling import rescaled
from streameval.accumulators.settings import Setting
from streameval.accumulators.task import Ignore
from streameval.accumulators.tasks import base
from streameval.accumulators.tasks.thresholded import FROM_LOGITS, ThresholdedTask, read_threshold
from streameval.errors import InputError, Problem
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label, Vocabulary, as_label, mixed_kinds
from streameval.inputs.rows import is_among
from streameval.inputs.settings import bad_setting, read_flag, read_label
from streameval.inputs.shapes import Columns, vectors
from streameval.metrics.datasets import Setup
from streameval.results.binary import BinaryResult


class _Default(int):
    """Tells a default from the same number when it is passed."""


_ONE = _Default(1)


@dataclass(frozen=True, kw_only=True)
class BinaryTask(ThresholdedTask[BinaryResult]):
    """The positive label has id 0, and the one other label that the data may hold has id 1."""

    KIND = core.Kind.BINARY
    RESULT = BinaryResult
    FLATTENS = True

    positive: Label

    def columns(self, y_true: object, output: object, class_axis: object, flatten: bool) -> Columns:
        if class_axis is not None:
            raise InputError("Binary has one score per row, so it takes no class_axis")
        return vectors(y_true, output, "y_score", flatten)

    def cannot_be_missed(self, truth: Array) -> Array:
        return ~is_among(truth, (self.positive,))

    def setup(self, labels: Vocabulary) -> Setup:
        names = (*labels.names, f"not {self.positive}")[:2]
        return Setup(
            "Binary",
            names,
            np.array([self.threshold]),
            is_binary=True,
            logits=self.from_logits,
            assumes_threshold=self.assumes_threshold,
        )

    def first_labels(self) -> Sequence[Label]:
        return [self.positive]

    def validate_label(
        self, label: Label, known: Sequence[Label], others: Sequence[object] = ()
    ) -> Problem | None:
        positive, *negatives = known
        if mixed_kinds(label, positive) and not negatives:
            seen = dict.fromkeys([label, *map(as_label, others)])
            alike = [name for name in seen if name is not None and not mixed_kinds(name, label)]
            choices = " or ".join(f"positive={describe(name)}" for name in alike[:2])
            fault = f"is not of the kind of the positive label, {describe(positive)}"
            advice = f"say which label is positive, as in {choices}"
            return Problem("positive_kind", fault, advice, "positive", tuple(alike[:2]))
        if isinstance(label, float) and not isinstance(positive, float):
            fault = "is not whole, so it looks like a score and not a label"
            return Problem("fractional_label", fault, "the labels come first, and then the scores")
        if negatives:
            both = f"the positive {describe(positive)} and {describe(negatives[0])}"
            advice = "set `positive` or `ignore`, or use Multiclass"
            return Problem("third_label", f"is a third label, beside {both}", advice, "positive")
        is_assumed = positive == 1 and "positive" not in self.given
        # If the batch has two new labels, the second is refused as a third.
        if is_assumed and label not in (0, -1) and set(map(as_label, others)) == {label}:
            fault = "may be the positive label, which is taken to be 1 only beside 0 or -1"
            advice = f"pass positive=1 or positive={label}, or ignore={label} if it marks padding"
            return Problem("positive_kind", fault, advice, "positive", (1, label))
        return None


class Binary(base.TaskAccumulator[BinaryResult], saved_as="Binary"):
    """Counts at `threshold`, and the scores for every ranking metric.

    `positive` is one label and the data may hold one other: 0 or -1, unless `positive` is given.
    `threshold` is 0.5 by default, or 0 with `from_logits=True`. Other scores outside [0, 1] have no
    counts until it is given. With `max_bytes`, the state stays within that budget and results carry
    certain bounds. With `adaptive=False` they are wider, and do not depend on the rows' order.
    Rows whose true label is `ignore` are skipped.

    >>> total = Binary()
    >>> total.update([1, 0, 1, 0], [0.9, 0.8, 0.4, 0.1])
    >>> total.compute().roc_auc
    0.75
    """

    positive = Setting[Label]("The label of the positive class.")
    threshold = Setting[float]("Scores at or above it are predicted positive.")
    from_logits = Setting[bool](FROM_LOGITS, is_always_saved=False)
    max_bytes = Setting[int | None](base.MAX_BYTES)
    adaptive = Setting[bool](base.ADAPTIVE, is_always_saved=False)
    ignore = Setting[Ignore](base.IGNORE)

    def __init__(
        self,
        *,
        positive: Label = _ONE,
        threshold: float | None = None,
        from_logits: bool = False,
        max_bytes: int | str | None = None,
        adaptive: bool | None = None,
        ignore: base.Labels = None,
    ) -> None:
        label = read_label("positive", positive)
        task = BinaryTask(
            positive=label,
            given=frozenset(["positive"] if label == 1 and positive is not _ONE else []),
            threshold=read_threshold(threshold, (), from_logits),
            from_logits=read_flag("from_logits", from_logits),
            ignore=base.read_ignore(ignore),
            max_bytes=base.read_budget(max_bytes, 1),
            adaptive=base.read_adaptive(adaptive, max_bytes),
        )
        if task.positive in task.ignored:
            raise bad_setting("ignore", f"ignore and positive are both {describe(task.positive)}")
        super().__init__(task.with_threshold_given(threshold is not None))

    @base.stage_first
    def update(
        self,
        y_true: object,
        y_score: object,
        *,
        sample_weight: object = None,
        mask: object = None,
        flatten: bool = False,
    ) -> None:
        """Add labels and scores, both of shape (n,), or one event. Amortised O(n).

        With `flatten`, they have any one shape, and every element is a row.
        A weight of k counts as k copies of the row, and a False in `mask` skips it.
        """
        self._update(Call(vectors(y_true, y_score, "y_score", flatten), sample_weight, mask))

    def with_threshold(self, t: float) -> Self:
        """A new accumulator, equal to one made with this threshold and fed the same rows."""
        return rescaled(self, t)
