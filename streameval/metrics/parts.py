"""Many binary problems side by side. Every result is a view of a panel."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from streameval.errors import warn
from streameval.inputs.arrays import Array
from streameval.inputs.rows import MAX_TOTAL_WEIGHT
from streameval.metrics.families import area_bounds as bounds
from streameval.metrics.families import areas as ranking
from streameval.metrics.families.rates import RATES, Counts, fbeta
from streameval.state.bounded.cells import Cells
from streameval.state.cuts import Cuts
from streameval.state.exact.ranking import Ranking

AREAS = ("average_precision", "roc_auc")
# Bounds further apart than this make a read of average precision warn.
WIDE_INTERVAL = 0.01

_STRAY = "some scores lie outside [0, 1], "
_STRAY_COUNTS = (
    _STRAY + "but the threshold is 0.5. If they are logits, pass threshold=0 (--from-logits)"
)
_STRAY_RANKING = (
    _STRAY + "and were ranked as given. If they are logits, pass from_logits=True "
    "(--from-logits); if not, from_logits=False (--no-from-logits)"
)


@dataclass(frozen=True, eq=False)
class Panel:
    """Each array has an entry per part. Nothing is sorted until a ranking metric is read."""

    counts: Counts
    missed: Array
    weighted: Array  # has seen a weight other than 0 and 1
    fractional: Array
    stray: Array  # has undeclared scores that cannot be probabilities
    scores: Ranking | Cells | None = None
    thresholds: Array | None = None  # None if the counts come from an argmax or from labels
    # The scores are those of a larger panel, and are cut down only when they are read.
    only_part: int | None = None
    pool: bool = False

    @classmethod
    def of_counts(cls, counts: Counts, weighted: bool = False) -> "Panel":
        """With no scores. The counts are arrays, or the numbers of one part."""
        counts = Counts(*map(np.atleast_1d, counts))
        size, fractional = len(counts.tp), counts.tp.dtype.kind == "f"
        flags = (np.full(size, flag) for flag in (weighted, fractional, False))
        return cls(counts, np.zeros(size, np.int64), *flags)  # type: ignore[arg-type]

    def __len__(self) -> int:
        return len(self.missed)

    def part(self, index: int) -> "Panel":
        at = slice(index, index + 1)
        counts = self.counts.take(at)
        if not self.fractional[index] and counts.tp.dtype.kind == "f":
            counts = Counts(*(column.astype(np.int64) for column in counts))
        thresholds = None if self.thresholds is None else self.thresholds[at]
        return Panel(
            counts,
            self.missed[at],
            self.weighted[at],
            self.fractional[at],
            self.stray[at],
            self.scores,
            thresholds,
            index,
        )

    def pooled(self) -> "Panel":
        """All parts as one."""
        fits = self.counts.total.sum(dtype=np.float64) < MAX_TOTAL_WEIGHT or len(self) <= 1
        dtype = None if fits else np.float64
        thresholds = self.thresholds
        if thresholds is not None:
            shared = len(thresholds) and (thresholds == thresholds[0]).all()
            thresholds = thresholds[:1] if shared else np.array([np.nan])
        return replace(
            self,
            counts=Counts(*(column.sum(dtype=dtype, keepdims=True) for column in self.counts)),
            missed=self.missed.sum(keepdims=True),
            weighted=np.array([self.weighted.any()]),
            fractional=np.array([self.fractional.any()]),
            stray=np.array([self.stray.any()]),
            thresholds=thresholds,
            pool=True,
        )

    def warn_of_counts(self) -> None:
        if self.thresholds is not None and self.stray.any():
            warn(_STRAY_COUNTS)

    def warn_of_ranking(self) -> None:
        if self.thresholds is None and self.stray.any():
            warn(_STRAY_RANKING)

    @cached_property
    def ranked(self) -> Ranking | Cells:
        assert self.scores is not None
        if self.only_part is not None:
            return self.scores.window(self.only_part, self.only_part + 1)
        if self.pool:
            too_heavy = self.counts.tp.dtype.kind == "f" and not self.fractional.any()
            return self.scores.pooled(as_floats=too_heavy)
        return self.scores

    @cached_property
    def steps(self) -> Cuts:
        return self.ranked.cuts()

    @cached_property
    def exact(self) -> Array:
        """Per part: no cell holds two distinct scores."""
        if not isinstance(self.scores, Cells):
            return np.ones(len(self), bool)
        cells = self.ranked.cells()
        return cells.segments.reduce(np.logical_and, cells.low == cells.high, len(self), True)

    @cached_property
    def average_precision(self) -> Array:
        """Rows of (low, high)."""
        if isinstance(self.ranked, Cells):
            both = bounds.average_precision_range(
                self.ranked, self.steps, self.missed, self.fractional
            )
            return bounds.padded(*both, self.exact)
        return ranking.average_precision(self.steps, self.missed)[:, None].repeat(2, axis=1)

    @cached_property
    def roc_auc(self) -> Array:
        """Rows of (low, high)."""
        given = self.steps, self.missed, self.counts.negatives
        if isinstance(self.ranked, Cells):
            return bounds.padded(*bounds.roc_auc_range(self.ranked, *given), self.exact)
        return ranking.roc_auc(*given, self.ranked.tied(self.steps) / 2)[:, None].repeat(2, axis=1)

    def bounds(self, area: str) -> Array:
        self.warn_of_ranking()
        found: Array = getattr(self, area)
        return found

    def values(self, name: str) -> Array:
        """A named metric for each part, with no warning."""
        if name in RATES:
            return RATES[name](self.counts)
        return midpoints(getattr(self, name))

    def fbeta(self, beta: float) -> Array:
        self.warn_of_counts()
        return fbeta(self.counts, beta)

    def interpolated_precision(self, levels: Any) -> Array:
        self.warn_of_ranking()
        return ranking.interpolated_precision(self.steps, self.missed, ranking.read_levels(levels))

    def interpolated_average_precision(self, levels: Any) -> Array:
        self.warn_of_ranking()
        recalls = None if levels is None else ranking.read_levels(levels)
        return ranking.interpolated_average_precision(self.steps, self.missed, recalls)

    def at_rank(self, k: int) -> tuple[Array, Array, bool]:
        """Precision and recall per part, and whether the rank cut through no wide cell."""
        self.warn_of_ranking()
        precision, recall = ranking.at_rank(
            self.steps, self.missed, self.ranked.tied(self.steps), k
        )
        precision[self.counts.total == 0] = np.nan
        if not isinstance(self.ranked, Cells):
            return precision, recall, True
        cells, every = self.ranked, self.ranked.all_cuts()
        taken = ranking.share_within_rank(every.tp, every.fp, every.gained, cells.negatives.real, k)
        return precision, recall, not ((taken > 0) & (taken < 1) & (cells.low != cells.high)).any()


def midpoints(ranges: Array) -> Array:
    return np.asarray((ranges[..., 0] + ranges[..., 1]) / 2)


def warn_if_wide(low: float, high: float) -> None:
    if high - low > WIDE_INTERVAL:
        warn(
            f"average precision is only known to lie between {low:.4f} and {high:.4f}, "
            "and this is the midpoint. Raise max_bytes (--max-bytes) to narrow it"
        )
