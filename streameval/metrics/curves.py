"""Precision and recall along the ranking: at the cuts of all parts, and as whole curves of one."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from streameval.core import first_above
from streameval.errors import InputError
from streameval.inputs.arrays import Array, to_array
from streameval.inputs.settings import read_count, read_list, read_number
from streameval.metrics.counts import TOLERANCE, ratio, share
from streameval.metrics.parts import Parts
from streameval.state.cuts import Cuts
from streameval.state.segments import Segments

_MOST_LEVELS = 1_000_001


class Curve:
    """Arrays of one length, as the fields of a dataclass."""

    def to_columns(self) -> dict[str, Array]:
        """A table with a row per point, which pandas and polars take as it is."""
        return {name: one for name, one in vars(self).items() if isinstance(one, np.ndarray)}


@dataclass(frozen=True, eq=False)
class PrCurve(Curve):
    """Thresholds descend. Each point is real: no end points are invented."""

    thresholds: Array
    precision: Array
    recall: Array
    interpolated_precision: Array


@dataclass(frozen=True, eq=False)
class RocCurve(Curve):
    """Thresholds descend. Each point is real: no end points are invented."""

    thresholds: Array
    fpr: Array
    tpr: Array


def precisions(cuts: Cuts) -> Array:
    return share(cuts.tp, cuts.fp)


def recalls(cuts: Cuts, missed: Array) -> Array:
    segments = cuts.segments
    return ratio(cuts.tp, segments.spread(cuts.tp[segments.starts[:-1]] + missed[segments.parts]))


def mean_over_positives(parts: Parts, totals: Array) -> Array:
    """From each cut's total over its positives, the mean over all positives. Missed ones add 0."""
    segments, size = parts.cuts.segments, len(parts)
    total, scored = (segments.reduce(np.add, each, size) for each in (totals, parts.cuts.gained))
    return np.asarray(ratio(total, scored + parts.missed).clip(0, 1))


def chance_line(parts: Parts) -> tuple[Array, Array]:
    """The precision of a random ranking, and the recall at which the scored rows run out."""
    scored = parts.counts.positives - parts.missed
    return share(scored, parts.counts.negatives), ratio(scored, parts.counts.positives)


def _envelope(cuts: Cuts) -> Array:
    """For each cut, the best precision at its recall or greater."""
    if len(cuts.segments.parts) <= 1:
        return np.maximum.accumulate(precisions(cuts))
    # Complex numbers compare by their real part first, so each part starts afresh.
    return np.maximum.accumulate(cuts.segments.column() + 1j * precisions(cuts)).imag


def read_levels(levels: Any) -> Array:
    """Recall levels, from a count of evenly spaced ones or from a list."""
    if to_array("levels", levels).ndim == 0:
        count = read_count("levels, if not a list of recalls,", levels, 2, _MOST_LEVELS)
        return np.arange(count) / (count - 1)
    listed = [read_number("each level", level, 0, 1) for level in read_list("levels", levels)]
    if not listed:
        raise InputError("levels is empty")
    return np.array(listed)


def interpolated_precision(parts: Parts, levels: Array) -> Array:
    """A row per part and a column per level."""
    cuts, segments = parts.cuts, parts.cuts.segments
    table = np.zeros((len(parts), len(levels)))
    table[parts.counts.positives == 0] = np.nan
    if not len(cuts.tp):
        return table
    # Recall falls along a part's cuts, so its negative can be searched.
    order = np.argsort(-levels)
    bars = np.tile(TOLERANCE - levels[order], len(segments.parts))
    bar_segments = Segments(segments.parts, np.arange(len(segments.starts)) * len(levels))
    beyond = first_above((bar_segments, bars, None), (segments, -recalls(cuts, parts.missed), None))
    beyond = beyond.reshape(-1, len(levels))
    best = _envelope(cuts)[beyond - 1]
    table[segments.parts[:, None], order] = np.where(beyond > segments.starts[:-1, None], best, 0)
    return table


def interpolated_average_precision(parts: Parts, levels: Array | None = None) -> Array:
    if levels is not None:
        return np.asarray(interpolated_precision(parts, levels).mean(axis=1))
    return mean_over_positives(parts, parts.cuts.gained * _envelope(parts.cuts))


def pr_curve(part: Parts) -> PrCurve:
    cuts = part.scores.cells().all_cuts()
    # Points of equal recall share the best precision, which is that of the highest threshold.
    first_of_recall = np.maximum.accumulate(np.arange(len(cuts.tp)) * (cuts.gained[::-1] > 0))
    return PrCurve(
        cuts.thresholds[::-1].astype(np.float64),
        precisions(cuts)[::-1],
        recalls(cuts, part.missed)[::-1],
        _envelope(cuts)[::-1][first_of_recall],
    )


def roc_curve(part: Parts) -> RocCurve:
    cuts = part.scores.cells().all_cuts()
    fpr, tpr = ratio(cuts.fp, cuts.fp[:1]), recalls(cuts, part.missed)
    return RocCurve(cuts.thresholds[::-1].astype(np.float64), fpr[::-1], tpr[::-1])


def corners(part: Parts) -> tuple[Array, Array]:
    """The tp and fp where a curve can turn: before and after each positive score. O(positives)."""
    cuts = part.cuts
    tp, fp = np.empty((2, 2 * len(cuts.tp) + 1))
    tp[:-1:2], tp[1::2] = (cuts.tp - cuts.gained)[::-1], cuts.tp[::-1]
    fp[:-1:2], fp[1::2] = (cuts.fp - part.tied)[::-1], cuts.fp[::-1]
    tp[-1], fp[-1] = cuts.tp.max(initial=0), part.counts.negatives[0]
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
