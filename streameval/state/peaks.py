"""The highest score per source and step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streameval.core import narrowest, stable_order
from streameval.inputs.arrays import Array
from streameval.state.saving.encoding import (
    Arrays,
    read_integers,
    read_scores,
    read_segments,
    require,
    section,
)
from streameval.state.segments import Segments, changes


class Peaks(NamedTuple):
    """Immutable. The parts are sources, and the steps ascend within each."""

    segments: Segments
    steps: Array
    scores: Array

    @classmethod
    def of_rows(cls, pieces: Sequence[tuple[Array, Array, Array]]) -> "Peaks":
        """From pieces of (sources, steps, scores) in any order."""
        sources, steps, scores = (np.concatenate(column) for column in zip(*pieces, strict=True))
        if not len(steps):
            return NO_PEAKS
        order = stable_order(steps)
        order = order[stable_order(sources[order])]
        segments = Segments.of_column(sources[order])
        steps = steps[order]
        firsts = np.flatnonzero(changes(steps, segments))
        highest = np.maximum.reduceat(scores[order], firsts) + 0  # -0.0 becomes 0.0
        return cls(segments.keep(firsts), steps[firsts], narrowest(highest))

    @classmethod
    def from_arrays(cls, arrays: Arrays, sources: int) -> "Peaks":
        steps, scores = read_integers(arrays["peaks.steps"]), read_scores(arrays["peaks.scores"])
        require(len(steps) == len(scores) and not np.isnan(scores).any(), "peaks")
        return cls(read_segments(arrays, "peaks", steps, steps, sources), steps, scores)

    def to_arrays(self) -> Arrays:
        return section("peaks", self.segments, steps=self.steps, scores=narrowest(self.scores))

    @property
    def nbytes(self) -> int:
        return self.segments.nbytes + self.steps.nbytes + self.scores.nbytes

    def rows(self, new_sources: Array | None = None) -> tuple[Array, Array, Array]:
        sources = self.segments.column()
        return sources if new_sources is None else new_sources[sources], self.steps, self.scores

    def compacted(self) -> "Peaks":
        """With the sources that have peaks numbered from 0, in their order."""
        parts = np.arange(len(self.segments.parts))
        return self._replace(segments=self.segments._replace(parts=parts))

    def since(self, step: int) -> "Peaks":
        kept = np.flatnonzero(self.steps >= step)
        return Peaks(self.segments.keep(kept), self.steps[kept], self.scores[kept])


NO_PEAKS = Peaks(Segments.single(0), np.empty(0, np.int64), np.empty(0, np.float32))
