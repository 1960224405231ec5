"""A ranking as a histogram of its scores, which is small enough to resample.

The K bins start at ascending edges, each the score of a positive. A histogram is 3K + 2 counts:
the positives in each bin, the negatives in each bin above its edge, the negatives exactly on each
edge, the negatives below the lowest edge, and the missed positives.
"""

from collections.abc import Sequence

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import Counts
from streameval.metrics.parts import Parts
from streameval.state.cuts import Cuts
from streameval.state.segments import Segments

_BINS = 400  # shared among the classes
_FEWEST_BINS = 48


def edges(part: Parts, classes: int, point: int = -1) -> Array:
    """The indices of the cuts at which bins start.

    Bins hold equal shares of the positives. They are finer among the highest scores, where
    precision changes fastest, and around the cut of an operating `point`, which draws may move.
    """
    tp = part.cuts.tp[::-1]
    most = max(_FEWEST_BINS, _BINS // classes)
    if len(tp) <= most:
        return np.arange(len(tp))
    even = tp.searchsorted(np.linspace(0, tp[-1], most)).clip(max=len(tp) - 1)
    top = np.geomspace(1, len(tp), most // 4).round().astype(np.int64) - 1
    kept = len(tp) - 1 - np.union1d(even, top)[::-1]
    if point < 0:
        return kept
    return np.union1d(kept, (point + np.append(-top, top)).clip(0, len(tp) - 1))


def of_part(part: Parts, kept: Array, with_ties: bool) -> Array:
    """With bins at the `kept` cuts. Without `with_ties`, negatives on an edge count as above it."""
    tp, fp = (np.append(column[kept], 0) for column in (part.cuts.tp, part.cuts.fp))
    tied = part.tied[kept] if with_ties else np.zeros(len(kept), np.int64)
    below = part.counts.negatives - fp[0]
    return np.concatenate([-np.diff(tp), -np.diff(fp) - tied, tied, below, part.missed])


def of_bundles(
    scores: Array, positives: Sequence[Array], negatives: Sequence[Array], missed: Array
) -> Array:
    """A histogram per bundle of groups, with edges at `scores`.

    `positives` and `negatives` are three columns each: their bundles, scores and weights.
    """
    count, width = len(scores), 3 * len(scores) + 2
    histograms = np.zeros(len(missed) * width)
    for (bundles, own, weights), is_negative in (positives, False), (negatives, True):
        columns = bins = scores.searchsorted(own, "right") - 1
        if is_negative:
            on_edge = np.append(scores, np.float64("nan"))[bins] == own
            columns = np.where(bins < 0, 3 * count, bins + count * (1 + on_edge))
        histograms += np.bincount(bundles * width + columns, weights, len(histograms))
    histograms[width - 1 :: width] = missed
    return histograms.reshape(-1, width)


def split(histograms: Array) -> tuple[Array, Array, Array, Array, Array]:
    """Views of the five kinds of count, in their order, each with a row per histogram."""
    positives, above_edge, on_edge = np.split(histograms[:, :-2], 3, axis=1)
    return positives, above_edge, on_edge, histograms[:, -2], histograms[:, -1]


def as_parts(histograms: Array) -> Parts:
    """A part per histogram, which the formula of any ranking metric can read."""
    positives, above_edge, on_edge, below, missed = split(histograms)
    negatives, kept = above_edge + on_edge, positives > 0
    tp, fp = (column[:, ::-1].cumsum(axis=1)[:, ::-1] for column in (positives, negatives))
    parts = Parts.of_counts(Counts(positives.sum(axis=1), negatives.sum(axis=1), missed, below))
    segments = Segments.of_sizes(np.arange(len(histograms)), kept.sum(axis=1))
    parts.cuts = Cuts(segments, np.empty(0), positives[kept], tp[kept], fp[kept])
    parts.tied, parts.missed = on_edge[kept], missed
    return parts
