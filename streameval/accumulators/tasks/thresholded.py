"""What `Binary` and `Multilabel` share: a threshold per column of scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from streameval.accumulators.stage import Batch
from streameval.accumulators.task import Result, Task
from streameval.inputs.arrays import Array, to_array
from streameval.inputs.labels import Label, Vocabulary, listing
from streameval.inputs.numbers import any_out_of_range, is_out_of_range
from streameval.inputs.settings import bad_setting, read_list, read_number
from streameval.metrics.counts import Counts
from streameval.metrics.lazy import lazy
from streameval.metrics.steps import Outcomes
from streameval.state.counts import Extra, Outcome, count_extra, count_outcomes, outcomes_of
from streameval.state.exact.ranking import Ranking
from streameval.state.exact.run import Run, cast_cuts
from streameval.state.state import rank_batch

FROM_LOGITS = "Whether the scores were declared to be logits. A merge may declare it."


Thresholds: TypeAlias = float | Sequence[float] | Array | Mapping[Any, float]


def read_threshold(
    threshold: Any, labels: Sequence[Label] = (), from_logits: bool = False
) -> float | tuple[float, ...]:
    """Check the setting `threshold`: one number, one for each label, or None for the default.

    A dict is read by the labels' names, and so is a pandas Series whose index is those names.
    """
    if threshold is None:
        return 0.0 if from_logits else 0.5
    width = len(labels) or 1
    if labels and hasattr(threshold, "keys") and set(threshold.keys()) == set(labels):
        threshold = [threshold[label] for label in labels]
    elif isinstance(threshold, Mapping):
        fault = f"the keys of threshold must be the labels, which are {listing(labels) or 'none'}"
        raise bad_setting("threshold", fault)
    each = tuple(read_number("threshold", one) for one in read_list("threshold", threshold))
    if len(each) != width and to_array("threshold", threshold).ndim:
        fault = f"threshold has {len(each)} values, but there are {width} labels"
        raise bad_setting("threshold", fault)
    return each[0] if len(set(each)) == 1 else each


@dataclass(frozen=True, kw_only=True)
class ThresholdedTask(Task[Result]):
    """`threshold` is a tuple only if the columns' thresholds differ."""

    threshold: float | tuple[float, ...]
    from_logits: bool = False

    @lazy
    def suspects_logits(self) -> Array:
        """Where to count scores outside [0, 1]. A threshold other than 0.5 shows a known scale."""
        return np.asarray((np.array(self.threshold, ndmin=1) == 0.5) & (not self.from_logits))

    def merged(self, other: Self) -> Self:
        task = super().merged(other)
        return replace(task, from_logits=True) if other.from_logits > task.from_logits else task

    @property
    def thresholds(self) -> Array:
        """The threshold of each column. One that is shared takes no memory per column."""
        return np.broadcast_to(self.threshold, self.width)

    @lazy
    def _bars(self) -> dict[int, Array]:
        """The thresholds, for scores of 4 bytes and of 8."""
        wide = np.array(self.threshold, ndmin=1)
        return {4: cast_cuts(wide, np.dtype(np.float32), strict=False), 8: wide}

    def fires(self, scores: Array) -> Array:
        """Flag the scores that reach their column's threshold."""
        return scores >= self._bars[scores.itemsize]

    def _outside(self, scores: Array) -> Array | None:
        """Flag the scores that look like undeclared logits. None if it is plain that none does."""
        if np.count_nonzero(self.suspects_logits) and any_out_of_range(scores):
            return np.asarray(is_out_of_range(scores) & self.suspects_logits)
        return None

    def outcomes(self, batch: Batch) -> Outcomes | None:
        size = len(batch.truth)
        truth, scores = batch.truth.reshape(size, -1), batch.output.reshape(size, -1)
        counts = outcomes_of(truth.astype(bool, copy=False), self.fires(scores))
        outside = self._outside(scores)
        return Outcomes(
            Counts(counts[3], counts[1], counts[2], counts[0]),
            np.zeros(scores.shape[1], bool) if outside is None else np.asarray(outside.any(axis=0)),
        )

    def fold(self, batch: Batch) -> tuple[list[Run], Ranking]:
        return self.fold_columns(batch, None)

    def fold_columns(self, batch: Batch, skipped: Array | None) -> tuple[list[Run], Ranking]:
        """`skipped` flags the places that hold no label. They are false, and have a score of 0."""
        weights, groups = batch.weights, batch.groups
        truth, scores = (a.reshape(len(a), -1) for a in (batch.truth, batch.output))
        kept = None if skipped is None else ~skipped
        counts = [count_outcomes(groups, truth, self.fires(scores), weights, kept)]
        if (outside := self._outside(scores)) is not None:
            counts.append(count_extra(Extra.OUT_OF_RANGE, groups, outside, weights))
        return counts, rank_batch(groups, scores, truth, weights, skipped)

    def table_shape(self, labels: Vocabulary) -> tuple[int, int]:
        return self.width, len(Outcome)
