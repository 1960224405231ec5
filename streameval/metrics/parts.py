"""Many binary problems side by side: what a formula for one class or one group reads."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal, Self, TypeAlias, get_args

import numpy as np

from streameval.errors import Unsupported
from streameval.inputs.arrays import Array
from streameval.metrics.counts import Counts
from streameval.metrics.lazy import lazy
from streameval.state.bounded.cells import Cells, Placings
from streameval.state.cuts import Cuts
from streameval.state.exact.ranking import ExactScores

Scores: TypeAlias = ExactScores | Cells
# What a figure rests on: the predicted classes, the order of the scores, their sizes, or a count
# of true negatives.
Basis: TypeAlias = Literal["predictions", "ranking", "probabilities", "true negatives"]
# Each basis that the rows do not support, with the reason: see `support`.
Findings: TypeAlias = Mapping[Basis, Unsupported]

BASES: tuple[Basis, ...] = get_args(Basis)


@dataclass(eq=False)
class Parts:
    """Each array has an entry per part. Scores are not touched until a ranking metric is read."""

    counts: Counts
    missed: Array
    weighted: Array  # has seen a weight other than 0 and 1
    fractional: Array
    unsupported: Findings
    load_scores: Callable[[], Scores] | None = None
    thresholds: Array | None = None  # None if the counts come from an argmax or from labels
    logits: bool = False  # the scores were declared to be logits
    # The values of the metrics that are costly to compute, by name and parameter.
    memo: dict[Hashable, Array] = field(default_factory=dict, init=False)

    @classmethod
    def of_counts(
        cls, counts: Counts, scores: Scores | None = None, thresholds: Array | None = None
    ) -> Self:
        """Of unweighted rows. The counts are arrays, or the four numbers of one part."""
        counts = Counts(*map(np.atleast_1d, counts))
        none = np.zeros(len(counts.tp), np.int64)
        no = none.astype(bool)
        load_scores = None if scores is None else partial(given, scores)
        return cls(counts, none, no, no, {}, load_scores, thresholds)

    def __len__(self) -> int:
        return len(self.missed)

    def every(self, first: int, stride: int) -> "Parts":
        """Part `first`, and each `stride`-th part after it."""
        at = slice(first, None, stride)
        return Parts(
            self.counts.take(at),
            self.missed[at],
            self.weighted[at],
            self.fractional[at],
            self.unsupported,
            self.load_scores and partial(self._scores_of_every, first, stride),
            None if self.thresholds is None else self.thresholds[at],
            self.logits,
        )

    def _scores_of_every(self, first: int, stride: int) -> Scores:
        return selected(self.scores, len(self) // stride, stride, range(first, first + 1))

    @lazy
    def scores(self) -> Scores:
        assert self.load_scores
        return self.load_scores()

    @lazy
    def cells(self) -> Cells | None:
        """The scores, if `max_bytes` keeps them as cells."""
        return self.scores if self.load_scores and isinstance(self.scores, Cells) else None

    @lazy
    def cuts(self) -> Cuts:
        """A cut at each distinct score of a positive."""
        return self.scores.cuts()

    @lazy
    def tied(self) -> Array:
        """The negatives that share each cut's score."""
        return self.scores.tied(self.cuts)

    @lazy
    def placings(self) -> Placings:
        assert self.cells
        return self.cells.placings()

    @lazy
    def placed(self) -> "Parts":
        """For bounds: the same parts with the cuts of the `placings`, which are no true points."""
        twin = replace(self)
        twin.cuts, twin.tied = self.placings.cuts, self.placings.negatives
        return twin

    @property
    def exact(self) -> Array:
        """Whether none of a part's cells holds two distinct scores."""
        if (cells := self.cells) is None:
            return np.ones(len(self), bool)
        return cells.segments.reduce(np.logical_and, cells.low == cells.high, len(self), True)

    def at_cuts(self, per_part: Array) -> Array:
        """A value per part, in a shape that broadcasts against the cuts."""
        segments = self.cuts.segments
        return segments.spread(per_part[segments.parts])


def given(scores: Scores) -> Scores:
    """For `load_scores`, where they are at hand. Unlike a lambda, it can be pickled."""
    return scores


def selected(scores: Scores, datasets: int, width: int, wanted: range) -> Scores:
    """Of the `width` parts of each dataset, only the `wanted` ones."""
    if datasets == 1:
        return scores.window(wanted.start, wanted.stop)
    kept = datasets * len(wanted)

    def wanted_first(parts: Array) -> Array:
        dataset, place = parts // width, parts % width - wanted.start
        is_wanted = (place >= 0) & (place < len(wanted))
        return np.where(is_wanted, dataset * len(wanted) + place, kept + parts)

    return scores.renumbered(wanted_first).window(0, kept)
