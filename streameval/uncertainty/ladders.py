"""A ranking pooled into a few hundred counts, which is small enough to resample.

A ladder has K rungs, each the score of a positive, ascending. Its 3K + 2 counts are: the positives
from each rung up to the next, the negatives between the two, the negatives on the rung, the
negatives below all rungs, and the missed positives.
"""

from collections.abc import Sequence

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.families import areas as ranking
from streameval.metrics.families.rates import ratio
from streameval.metrics.parts import Panel
from streameval.state.cuts import Cuts
from streameval.state.segments import Segments

_RUNGS = 400
_FEWEST_RUNGS = 48
_ENOUGH_TO_WEIGH = 20


def rungs(panel: Panel, of_parts: int) -> Array:
    """The steps to keep: equal shares of the positives, and more at the top, where AP turns."""
    tp = panel.steps.tp[::-1]
    most = max(_FEWEST_RUNGS, _RUNGS // of_parts)
    if len(tp) <= most:
        return np.arange(len(tp))
    even = tp.searchsorted(np.linspace(0, tp[-1], most)).clip(max=len(tp) - 1)
    top = np.geomspace(1, len(tp), most // 4).round().astype(np.int64) - 1
    return len(tp) - 1 - np.union1d(even, top)[::-1]


def of_panel(panel: Panel, kept: Array, with_ties: bool) -> Array:
    steps = panel.steps
    tp, fp = (np.append(column[kept], 0) for column in (steps.tp, steps.fp))
    tied = panel.ranked.tied(steps)[kept] if with_ties else np.zeros(len(kept), np.int64)
    below = panel.counts.negatives - fp[0]
    return np.concatenate([-np.diff(tp), -np.diff(fp) - tied, tied, below, panel.missed])


def of_samples(
    cuts: Array, positives: Sequence[Array], negatives: Sequence[Array], missed: Array
) -> Array:
    """A ladder per sample. Each side is the entries' samples, scores and weights."""
    count, width = len(cuts), 3 * len(cuts) + 2
    ladders = np.zeros(len(missed) * width)
    for (samples, scores, weights), is_negative in (positives, False), (negatives, True):
        columns = rung = cuts.searchsorted(scores, "right") - 1
        if is_negative:
            on_rung = np.append(cuts, np.nan)[rung] == scores
            columns = np.where(rung < 0, 3 * count, rung + count * (1 + on_rung))
        ladders += np.bincount(samples * width + columns, weights, len(ladders))
    ladders[width - 1 :: width] = missed
    return ladders.reshape(-1, width)


def positives(ladders: Array) -> Array:
    return np.asarray(ladders[:, : ladders.shape[1] // 3].sum(axis=1) + ladders[:, -1])


def row_weights(ladders: Array) -> tuple[float, float]:
    """What one positive, and one negative near the top, weighs in these samples' ladders.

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


def areas(ladders: Array, area: str) -> Array:
    """The average precision or ROC AUC of each."""
    gained, between, tied = np.split(ladders[:, :-2], 3, axis=1)
    tp, fp = (column[:, ::-1].cumsum(axis=1)[:, ::-1] for column in (gained, between + tied))
    kept, missed = gained > 0, ladders[:, -1]
    segments = Segments.of_sizes(np.arange(len(ladders)), kept.sum(axis=1))
    steps = Cuts(segments, np.empty(0), gained[kept], tp[kept], fp[kept])
    if area == "average_precision":
        return ranking.average_precision(steps, missed)
    negatives = (between + tied).sum(axis=1) + ladders[:, -2]
    return ranking.roc_auc(steps, missed, negatives, tied[kept] / 2)
