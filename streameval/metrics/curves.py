"""Whole curves of one part, with a point per distinct score or cell."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.families import areas as ranking
from streameval.metrics.families.rates import ratio
from streameval.metrics.parts import Panel


@dataclass(frozen=True, eq=False)
class PrCurve:
    """Thresholds descend. Each point is real: no end points are invented."""

    thresholds: Array
    precision: Array
    recall: Array
    interpolated_precision: Array


@dataclass(frozen=True, eq=False)
class RocCurve:
    """Thresholds descend. Each point is real: no end points are invented."""

    thresholds: Array
    fpr: Array
    tpr: Array


def pr_curve(panel: Panel) -> PrCurve:
    steps = panel.ranked.cells().all_cuts()
    precision, recall = ranking.precisions(steps), ranking.recalls(steps, panel.missed)
    # Points of equal recall share the best precision, which is that of the highest threshold.
    best = ranking.envelope(steps.segments, precision)[::-1]
    first_of_recall = np.maximum.accumulate(np.arange(len(best)) * (steps.gained[::-1] > 0))
    thresholds = steps.thresholds[::-1].astype(np.float64)
    return PrCurve(thresholds, precision[::-1], recall[::-1], best[first_of_recall])


def corners(panel: Panel) -> tuple[Array, Array]:
    """The tp and fp where a curve can turn: before and after each positive score. O(positives)."""
    steps, totals = panel.steps, panel.counts
    tp, fp = np.empty((2, 2 * len(steps.tp) + 1))
    tp[:-1:2], tp[1::2] = (steps.tp - steps.gained)[::-1], steps.tp[::-1]
    fp[:-1:2], fp[1::2] = (steps.fp - panel.ranked.tied(steps))[::-1], steps.fp[::-1]
    tp[-1], fp[-1] = steps.tp.max(initial=0), totals.negatives[0]
    first = int(not tp[0] + fp[0])  # nothing fires there, so it is no point
    return tp[first:], fp[first:]


def outline(x: Array, y: Array, strips: int) -> Array:
    """The indices that draw the same line: each strip's first, last, lowest and highest point.

    `x` ascends from 0 to 1.
    """
    if len(x) <= 4 * strips:
        return np.arange(len(x))
    edges = np.unique([0, *x.searchsorted(np.arange(strips) / strips), len(x)]).tolist()
    return np.unique(
        [(a, b - 1, a + y[a:b].argmin(), a + y[a:b].argmax()) for a, b in pairwise(edges)]
    )


def roc_curve(panel: Panel) -> RocCurve:
    steps = panel.ranked.cells().all_cuts()
    fpr, tpr = ratio(steps.fp, steps.fp[:1]), ranking.recalls(steps, panel.missed)
    return RocCurve(steps.thresholds[::-1].astype(np.float64), fpr[::-1], tpr[::-1])
