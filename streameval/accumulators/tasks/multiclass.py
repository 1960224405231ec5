"""One true class per row, and a score for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from streameval import core
from streameval.accumulators.call import Call
from streameval.accumulators.settings import Setting
from streameval.accumulators.task import Ignore, Task
from streameval.accumulators.tasks import base
from streameval.inputs.labels import Label, Vocabulary
from streameval.inputs.numbers import are_probabilities
from streameval.inputs.settings import (
    bad_setting,
    read_count,
    read_flag,
    read_list,
    read_named_classes,
)
from streameval.inputs.shapes import Columns, labels_and_matrix
from streameval.metrics.datasets import Setup
from streameval.results.classes import MulticlassResult
from streameval.state.counts import MOST_TOP_K
from streameval.state.exact.ranking import ExactScores

# One row of logits may sum to 1 by chance, but not each of the first few.
_FEWEST_TO_REFUSE = 4


@dataclass(frozen=True, kw_only=True)
class MulticlassTask(Task[MulticlassResult]):
    """The truth is kept as the number of the true class's column."""

    KIND = core.Kind.MULTICLASS
    RESULT = MulticlassResult

    classes: Sequence[Label]
    from_logits: bool | None
    top_k: tuple[int, ...]
    confidence: bool

    @property
    def width(self) -> int:
        """With `confidence`, a last part ranks each row's top score."""
        return len(self.classes) + self.confidence

    @property
    def scores_per_row(self) -> int:
        return len(self.classes)

    def columns(self, y_true: object, output: object, class_axis: object, flatten: bool) -> Columns:
        scores = self.in_class_order(output, class_axis)
        return labels_and_matrix(y_true, scores, len(self.classes), class_axis)

    def doubts_after(self, batch: core.Batch, doubts: int) -> int | None:
        """Counts the rows of declared logits that are probabilities, until one is not.

        The state keeps only their softmax, which is also that of an untrained model's logits.
        """
        if not self.from_logits:
            return None
        # The first row spares nearly all logits a copy of their batch.
        for rows in batch.slice(0, min(1, len(batch))), batch:
            scores = rows.output().reshape(-1, len(self.classes))
            if not are_probabilities(scores):
                return None
        # A row of only 0s and 1s is as likely to be made-up logits.
        doubts += int(((scores > 0) & (scores < 1)).any(axis=1).sum())
        if doubts >= _FEWEST_TO_REFUSE:
            fault = "from_logits is True, but each row of y_score lies within [0, 1] and sums to 1"
            raise bad_setting("from_logits", fault, "leave it out, since these are probabilities")
        return doubts

    def reducer_settings(self) -> dict[str, Any]:
        return {
            "checks_range": [self.from_logits is None],
            "top_k": self.top_k,
            "takes_softmax": bool(self.from_logits),
            "confidence": self.confidence,
        }

    def rankings_of(self, batches: Sequence[core.Batch]) -> list[ExactScores]:
        if not self.from_logits:
            return super().rankings_of(batches)
        # The counts need no softmax, and many loops read nothing else.
        kept = [batch.compacted() for batch in batches]
        return [ExactScores.deferred(partial(self._ranked, batch), batch.nbytes) for batch in kept]

    def _ranked(self, batch: core.Batch) -> ExactScores:
        return super().rankings_of([batch])[0]

    def setup(self, labels: Vocabulary) -> Setup:
        return Setup(
            "Multiclass",
            self.classes,
            exclusive=True,
            ignore=self.classes_called(*self.ignored),
            background=self.classes_called(self.background),
            top_k=self.top_k,
            confidence=self.confidence,
            range_is_checked=self.from_logits is not False,
            unsupported=None if self.from_logits is None else {},  # a declared scale is obeyed
        )


class Multiclass(base.TaskAccumulator[MulticlassResult], saved_as="Multiclass"):
    """Predicts the argmax, and ranks each class against the rest.

    `classes` is a count, a list of names in the order of the score columns, or a mapping from
    integer labels to names, whose sorted keys give that order.
    With `from_logits=True`, each row's softmax is ranked. `top_k` lists the k for `top_k_accuracy`.
    `confidence=True` also judges the top score as the chance that the prediction is right.
    With `max_bytes`, all classes share that budget and results carry certain bounds.
    With `adaptive=False` they are wider, and do not depend on the rows' order.
    Rows whose true label is `ignore`, or in that list, are skipped.
    The rows of the class `background` count, but averages leave that class out.

    >>> total = Multiclass(3, top_k=2)
    >>> total.update([0, 2], [[0.7, 0.2, 0.1], [0.1, 0.5, 0.4]])
    >>> total.compute().accuracy, total.compute().top_k_accuracy(2)
    (0.5, 1.0)
    """

    classes = Setting[base.DeclaredClasses](base.CLASSES)
    from_logits = Setting[bool | None]("Whether the scores are logits. None if it was not said.")
    top_k = Setting[tuple[int, ...]]("The k for which `top_k_accuracy` is counted, ascending.")
    confidence = Setting[bool]("Whether each row's top score is kept.", is_always_saved=False)
    max_bytes = Setting[int | None](base.MAX_BYTES)
    adaptive = Setting[bool](base.ADAPTIVE, is_always_saved=False)
    ignore = Setting[Ignore](base.IGNORE)
    background = Setting[Label | None](base.BACKGROUND, is_always_saved=False)

    def __init__(
        self,
        classes: base.Classes,
        *,
        from_logits: bool | None = None,
        top_k: int | Sequence[int] = (),
        confidence: bool = False,
        max_bytes: int | str | None = None,
        adaptive: bool | None = None,
        ignore: base.Labels = None,
        background: Label | None = None,
    ) -> None:
        names, labels = read_named_classes(classes, 2)
        ks = {read_count("each top_k", k, 1, len(names)) for k in read_list("top_k", top_k)}
        if len(ks) > MOST_TOP_K:
            raise bad_setting("top_k", f"top_k may have {MOST_TOP_K:,} values, not {len(ks):,}")
        task = MulticlassTask(
            classes=names,
            class_labels=labels,
            from_logits=None if from_logits is None else read_flag("from_logits", from_logits),
            confidence=read_flag("confidence", confidence),
            top_k=tuple(sorted(ks)),
            ignore=base.read_ignore(ignore),
            background=base.read_background(background, names, labels),
            max_bytes=base.read_budget(max_bytes, len(names) + bool(confidence)),
            adaptive=base.read_adaptive(adaptive, max_bytes),
        )
        super().__init__(task)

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
        """Add labels of shape (...) and scores of shape (..., classes). Amortised O(scores).

        `class_axis` says where the classes lie, if they are not last.
        A weight of k counts as k copies of the row, and a False in `mask` skips it.
        """
        columns = self._columns(y_true, y_score, None, class_axis, False)
        self._update(Call(columns, sample_weight, mask))
