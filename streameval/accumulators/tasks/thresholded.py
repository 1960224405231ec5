"""What `Binary` and `Multilabel` share: a threshold per column of scores."""

from typing import Any, Self

import numpy as np

from streameval.accumulators.stage import Batch
from streameval.accumulators.task import Task
from streameval.inputs.arrays import Array
from streameval.inputs.numbers import any_out_of_range, is_out_of_range
from streameval.state.counts import Extra, Outcome, count_extra, count_outcomes
from streameval.state.exact.ranking import Ranking
from streameval.state.exact.run import Run, cast_cuts
from streameval.state.state import rank_batch


class Thresholded(Task):
    _thresholds: Array

    def _fold_columns(
        self, batch: Batch, skipped: Array | None = None
    ) -> tuple[list[Run], Ranking]:
        """`skipped` flags the places that hold no label. They are neither true nor out of range."""
        _, _, weights, groups = batch
        truth, scores = (a.reshape(len(a), -1) for a in (batch.truth, batch.output))
        kept = None if skipped is None else ~skipped
        fired = scores >= cast_cuts(self._thresholds, scores.dtype, strict=False)
        counts = [count_outcomes(groups, truth, fired, weights, kept)]
        undeclared = self._thresholds == 0.5
        if undeclared.any() and any_out_of_range(scores):
            counts.append(
                count_extra(
                    Extra.OUT_OF_RANGE, groups, is_out_of_range(scores) & undeclared, weights
                )
            )
        places = None if skipped is None else np.flatnonzero(skipped)
        return counts, rank_batch(groups, scores, np.flatnonzero(truth), weights, places)

    def _table_shape(self) -> tuple[int, int]:
        return self._state.width, len(Outcome)

    def _threshold_setting(self) -> float | str | list[float | str]:
        # JSON has no infinities.
        each = [t if np.isfinite(t) else str(t) for t in self._thresholds.tolist()]
        return each[0] if len(set(each)) == 1 else each

    @classmethod
    def _from_settings(cls, settings: dict[str, Any]) -> Self:
        threshold = np.asarray(settings["threshold"], object).astype(np.float64)
        return super()._from_settings(settings | {"threshold": threshold})
