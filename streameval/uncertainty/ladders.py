"""A ranking pooled into a few hundred counts, which is small enough to resample.

A ladder has K rungs, each the score of a positive, ascending. Its 3K + 2 counts are: the positives
from each rung up to the next, the negatives between the two, the negatives on the rung, the
negatives below all rungs, and the missed positives.
"""

from collections.abc import Sequence

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import Counts, ratio
from streameval.metrics.parts import Parts
from streameval.state.cuts import Cuts
from streameval.state.segments import Segments

_RUNGS = 400
_FEWEST_RUNGS = 48
_ENOUGH_TO_WEIGH = 20


def rungs(part: Parts, classes: int, point: int = -1) -> Array:
    """The cuts to keep: equal shares of the positives, and more at the top, where AP turns.

    There are more around the cut of an operating `point` too, as far as draws may move it.
    """
    tp = part.cuts.tp[::-1]
    most = max(_FEWEST_RUNGS, _RUNGS // classes)
    if len(tp) <= most:
        return np.arange(len(tp))
    even = tp.searchsorted(np.linspace(0, tp[-1], most)).clip(max=len(tp) - 1)
    top = np.geomspace(1, len(tp), most // 4).round().astype(np.int64) - 1
    kept = len(tp) - 1 - np.union1d(even, top)[::-1]
    if point < 0:
        return kept
    return np.union1d(kept, (point + np.append(-top, top)).clip(0, len(tp) - 1))


def of_part(part: Parts, kept: Array, with_ties: bool) -> Array:
    """Without `with_ties`, the negatives on a rung count as lying just above it."""
    tp, fp = (np.append(column[kept], 0) for column in (part.cuts.tp, part.cuts.fp))
    tied = part.tied[kept] if with_ties else np.zeros(len(kept), np.int64)
    below = part.counts.negatives - fp[0]
    return np.concatenate([-np.diff(tp), -np.diff(fp) - tied, tied, below, part.missed])


def of_bundles(
    scores: Array, positives: Sequence[Array], negatives: Sequence[Array], missed: Array
) -> Array:
    """A ladder per bundle, with rungs at `scores`. A side is its bundles, scores and weights."""
    count, width = len(scores), 3 * len(scores) + 2
    ladders = np.zeros(len(missed) * width)
    for (bundles, own, weights), is_negative in (positives, False), (negatives, True):
        columns = rung = scores.searchsorted(own, "right") - 1
        if is_negative:
            on_rung = np.append(scores, np.nan)[rung] == own
            columns = np.where(rung < 0, 3 * count, rung + count * (1 + on_rung))
        ladders += np.bincount(bundles * width + columns, weights, len(ladders))
    ladders[width - 1 :: width] = missed
    return ladders.reshape(-1, width)


def row_weights(ladders: Array) -> tuple[float, float]:
    """What one positive, and one negative near the top, weighs in these bundles' ladders.

    That is the variance of a count over its mean, which is 1 for single rows.
    """
    gained, between, tied = np.split(ladders[:, :-2], 3, axis=1)
    from_top = np.hstack([ladders[:, -2:-1], between + tied])[:, ::-1]
    enough = np.count_nonzero(from_top, axis=0).cumsum().searchsorted(_ENOUGH_TO_WEIGH)
    sides = gained.sum(axis=1, keepdims=True), from_top[:, : enough + 1]
    positive, negative = (ratio(s.var(axis=0).sum(), s.mean(axis=0).sum()) for s in sides)
    return float(np.nan_to_num(positive)), float(np.nan_to_num(negative))


def with_mistakes(
    ladders: Array, weights: tuple[float, float], random: "np.random.Generator"
) -> Array:
    """Each with a negative added among its higher positives, and part of a positive missed."""
    count, spoiled = ladders.shape[1] // 3, ladders.copy()
    reached = ladders[:, :count].mean(axis=0)[::-1].cumsum()
    from_top = reached.searchsorted(reached[-1] * random.random(len(ladders)) ** 3)
    spoiled[np.arange(len(ladders)), 2 * count - 1 - from_top] += weights[1]
    spoiled[:, -1] += weights[0] * random.random(len(ladders))
    return spoiled


def as_parts(ladders: Array) -> Parts:
    """A part per ladder, which the formula of any ranking metric can read."""
    gained, between, tied = np.split(ladders[:, :-2], 3, axis=1)
    tp, fp = (column[:, ::-1].cumsum(axis=1)[:, ::-1] for column in (gained, between + tied))
    kept, missed = gained > 0, ladders[:, -1]
    parts = Parts.of_counts(
        Counts(gained.sum(axis=1), (between + tied).sum(axis=1), missed, ladders[:, -2])
    )
    segments = Segments.of_sizes(np.arange(len(ladders)), kept.sum(axis=1))
    parts.cuts = Cuts(segments, np.empty(0), gained[kept], tp[kept], fp[kept])
    parts.tied, parts.missed = tied[kept], missed
    return parts
