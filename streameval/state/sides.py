"""The positives or the negatives of a state, in one form whether its scores are exact or cells."""

from typing import NamedTuple

import numpy as np

from streameval import core
from streameval.inputs.arrays import Array
from streameval.state.bounded.cells import Cells
from streameval.state.exact.ranking import ExactScores
from streameval.state.segments import Segments, changes


class Side(NamedTuple):
    """Distinct scores, or cells from `low` to `high`, which ascend by `low` within each part."""

    positive: bool
    segments: Segments
    low: Array
    high: Array
    weights: Array

    @classmethod
    def of(cls, scores: ExactScores | Cells, positive: bool) -> "Side":
        if isinstance(scores, ExactScores):
            run = (scores.positives if positive else scores.negatives).merged().distinct()
            return cls(positive, run.segments, run.values, run.values, run.amounts().real)
        weights = scores.weights()[not positive]
        kept = np.flatnonzero(weights)
        low, high = scores.low[kept], scores.high[kept]
        return cls(positive, scores.segments.keep(kept), low, high, weights[kept])

    def stretches(self, kinds: Array) -> tuple[Array, Array]:
        """Where each stretch of neighbouring entries of one part and kind starts, and its part."""
        firsts = np.flatnonzero(changes(kinds, self.segments))
        return firsts, self.segments.parts[self.segments.starts.searchsorted(firsts, "right") - 1]

    def weights_by(self, kinds: Array) -> tuple[Array, Array, Array]:
        """The part, the kind and the weight of each such stretch."""
        firsts, parts = self.stretches(kinds)
        stretches = Segments(parts, np.append(firsts, len(kinds)))
        return parts, kinds[firsts], core.sum_to_end(stretches, self.weights)[firsts]
