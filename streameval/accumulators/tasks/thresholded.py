"""What `Binary` and `Multilabel` share: a threshold per column of scores."""

from dataclasses import dataclass

import numpy as np

from streameval.accumulators.stage import Batch
from streameval.accumulators.task import Result, Task
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Vocabulary
from streameval.inputs.numbers import any_out_of_range, is_out_of_range
from streameval.state.counts import Extra, Outcome, count_extra, count_outcomes
from streameval.state.exact.ranking import Ranking
from streameval.state.exact.run import Run, cast_cuts
from streameval.state.state import rank_batch


@dataclass(frozen=True, kw_only=True)
class ThresholdedTask(Task[Result]):
    """`threshold` is a tuple only if the columns' thresholds differ."""

    threshold: float | tuple[float, ...]

    @property
    def thresholds(self) -> Array:
        """The threshold of each column. One that is shared takes no memory per column."""
        return np.broadcast_to(self.threshold, self.width)

    def fold(self, batch: Batch) -> tuple[list[Run], Ranking]:
        return self.fold_columns(batch, None)

    def fold_columns(self, batch: Batch, skipped: Array | None) -> tuple[list[Run], Ranking]:
        """`skipped` flags the places that hold no label. They are false, and have a score of 0."""
        weights, groups, thresholds = batch.weights, batch.groups, np.array(self.threshold, ndmin=1)
        truth, scores = (a.reshape(len(a), -1) for a in (batch.truth, batch.output))
        kept = None if skipped is None else ~skipped
        fired = scores >= cast_cuts(thresholds, scores.dtype, strict=False)
        counts = [count_outcomes(groups, truth, fired, weights, kept)]
        at_default = thresholds == 0.5  # any other threshold shows that the user knows the scale
        if at_default.any() and any_out_of_range(scores):
            outside = is_out_of_range(scores) & at_default
            counts.append(count_extra(Extra.OUT_OF_RANGE, groups, outside, weights))
        places = None if skipped is None else np.flatnonzero(skipped)
        return counts, rank_batch(groups, scores, np.flatnonzero(truth), weights, places)

    def table_shape(self, labels: Vocabulary) -> tuple[int, int]:
        return self.width, len(Outcome)
