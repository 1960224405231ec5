"""Metrics of the top of a ranking: trec_eval's. In a binary problem the gains are 0 and 1.

Each is its mean over all orders of tied rows, except AP, for which a tie is one step.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streameval.errors import Unsupported
from streameval.inputs.arrays import Array
from streameval.metrics.counts import ratio
from streameval.metrics.curves import mean_over_positives, precisions
from streameval.metrics.families.areas import padded, precision_bounds
from streameval.metrics.parts import Parts
from streameval.metrics.record import (
    POSITIVES,
    Formula,
    Metric,
    Need,
    Parameter,
    otherwise,
    positives,
)
from streameval.metrics.tied_ranks import mean_gain_of_first_positive, sum_of_discounts
from streameval.state.cuts import Cuts
from streameval.state.segments import Segments

LAST_RANK = 2**63 - 1
_ONE_LIST = (
    "the top of one list is not a sample. Ranking has the mean over queries, and its interval"
)
_WHOLE_RANKS = (otherwise(Unsupported("fractional weights give the rows no ranks")),)


class _Ties(NamedTuple):
    """At each cut: the rows ranked ahead of it, and its own rows, whose order is open."""

    ahead: Array
    positives: Array
    negatives: Array

    @classmethod
    def at(cls, cuts: Cuts, negatives: Array) -> "_Ties":
        return cls((cuts.tp - cuts.gained) + (cuts.fp - negatives), cuts.gained, negatives)

    def share_within(self, k: Array | float) -> Array:
        """The share of each cut's own rows that is among the top k."""
        return np.asarray(ratio(k - self.ahead, self.positives + self.negatives).clip(0, 1))

    def found(self, k: Array | float) -> Array:
        return np.asarray(self.positives * self.share_within(k))


def is_exact(parts: Parts, k: float) -> bool:
    """Whether rank k falls inside no cell that holds distinct scores."""
    if parts.cells is None:
        return True
    cells = parts.cells.cells()
    taken = _Ties.at(cells.all_cuts(), cells.weights()[1]).share_within(k)
    return not ((taken > 0) & (taken < 1) & (cells.low != cells.high)).any()


def _precision(parts: Parts, ties: _Ties, k: float) -> Array:
    precision = parts.cuts.segments.reduce(np.add, ties.found(k), len(parts)) / k
    return np.where(parts.counts.total > 0, precision.clip(0, 1), np.nan)


def _recall(parts: Parts, ties: _Ties, k: Array | float) -> Array:
    return mean_over_positives(parts, ties.found(k))


def _r_precision(parts: Parts, ties: _Ties) -> Array:
    return _recall(parts, ties, parts.at_cuts(parts.counts.positives))


def _average_precision(parts: Parts, ties: _Ties, k: float) -> Array:
    return mean_over_positives(parts, ties.found(k) * precisions(parts.cuts))


def _whole(counts: Array) -> Array:
    """As int64. One part with fractional weights makes floats of the counts of all parts."""
    if counts.dtype.kind == "i":
        return counts
    return np.asarray(np.ceil(counts).clip(0, np.nextafter(LAST_RANK, 0)).astype(np.int64))


def _where_ranked(parts: Parts, found: Array) -> Array:
    return np.where(parts.fractional | (parts.counts.positives == 0), np.nan, found.clip(0, 1))


def discounted_gain(
    segments: Segments, ahead: Array, ends: Array, mean_gains: Array, k: int, size: int
) -> Array:
    """For each of `size` parts. Each tie covers the ranks after `ahead`, up to its end."""
    gains = sum_of_discounts(ahead, ends, k)
    gains *= mean_gains
    return segments.reduce(np.add, gains, size)


def normalised_gain(gain: Array, ideal: Array) -> Array:
    ndcg = ratio(gain, ideal)
    # The two sums are rounded differently, but a perfect ranking must score exactly 1.
    ndcg[ndcg > 1 - 1e-14] = 1
    return ndcg


def _ndcg(parts: Parts, ties: _Ties, k: int) -> Array:
    sizes = ties.positives + ties.negatives
    ranks = _whole(ties.ahead), _whole(ties.ahead + sizes)
    gain = discounted_gain(parts.cuts.segments, *ranks, ties.positives / sizes, k, len(parts))
    ideal = sum_of_discounts(0, _whole(parts.counts.positives), k)
    return _where_ranked(parts, normalised_gain(gain, ideal))


def _first_positive(
    parts: Parts, ties: _Ties, k: int, gain: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """The mean gain at the rank of each part's first positive, and whether it is sure to come by k.

    Past rank k the gain is 0.
    """
    segments = parts.cuts.segments
    tops = segments.starts[1:] - 1
    ahead, positives, negatives = (_whole(column[tops]) for column in ties)
    # Past 40 mean gaps between the tied positives, the chance that none has come is below 1e-17.
    latest = np.minimum(negatives + 1, _whole(40 * (1 + negatives / positives)))
    places = np.minimum(latest, k - ahead).clip(min=0)
    means, is_sure = np.zeros(len(parts)), np.zeros(len(parts), bool)
    means[segments.parts] = mean_gain_of_first_positive(gain, ahead, positives, negatives, places)
    is_sure[segments.parts] = places == latest
    return means, is_sure


def _hit_rate(parts: Parts, ties: _Ties, k: int) -> Array:
    chance, is_sure = _first_positive(parts, ties, k, np.ones_like)
    return _where_ranked(parts, np.where(is_sure, 1, chance))


def _reciprocal_rank(parts: Parts, ties: _Ties, k: int = LAST_RANK) -> Array:
    return _where_ranked(parts, _first_positive(parts, ties, k, np.reciprocal)[0])


def _extreme_orders(parts: Parts) -> tuple[_Ties, _Ties, _Ties]:
    """A cell's positives at their worst, at their best, and tied with its negatives."""
    cuts, negatives, is_wide, _, overlapping = parts.placings
    ties = _Ties.at(cuts, negatives)
    best = ties._replace(negatives=negatives * ~is_wide)
    return best._replace(ahead=ties.ahead + negatives * is_wide + sum(overlapping)), best, ties


def _with_estimate(parts: Parts, low: Array, high: Array, tied: Array) -> Array:
    """The value on cells is the one that takes each cell for a tie, and not the midpoint."""
    return np.vstack([padded(parts.exact, low, high), tied])


def _average_precision_bounds(parts: Parts, k: float) -> Array:
    worst, best, ties = _extreme_orders(parts)
    ends = precision_bounds(parts, worst.found(k), best.found(k))
    return _with_estimate(parts, *ends, _average_precision(parts.placed, ties, k))


def _metric(
    name: str,
    meaning: str,
    formula: Callable[..., Array],
    needs: tuple[Need, ...] = (POSITIVES,),
    limits: tuple[Need, ...] = (),
    bounds: Callable[..., Array] | None = None,
    **titles: Any,
) -> Metric:
    def values(parts: Parts, *k: float) -> Array:
        return formula(parts, _Ties.at(parts.cuts, parts.tied), *k)

    def of_extremes(parts: Parts, *k: float) -> Array:
        ends = (formula(parts.placed, ties, *k) for ties in _extreme_orders(parts))
        return _with_estimate(parts, *ends)

    return Metric(
        name=name,
        meaning=meaning,
        parameter=Parameter("k", 1, LAST_RANK, whole=True) if "{}" in name else None,
        of_part=Formula(
            values, _ONE_LIST, needs, limits, reads_scores=True, bounds=bounds or of_extremes
        ),
        cases=positives,
        of_top_ranks=True,
        **titles,
    )


METRICS = (
    _metric(
        "reciprocal_rank",
        "One over the rank of the first positive. Its mean over queries is MRR.",
        _reciprocal_rank,
        limits=_WHOLE_RANKS,
    ),
    _metric(
        "r_precision",
        "The precision of the top R rows, where R is the number of positives.",
        _r_precision,
        title="R-precision",
    ),
    _metric(
        "precision_at_{}",
        "The share of the top k ranks that positives fill, even if there are fewer than k rows.",
        _precision,
        needs=(),
        heading="P@{}",
    ),
    _metric(
        "recall_at_{}",
        "The share of positives that are among the top k rows.",
        _recall,
        heading="recall@{}",
    ),
    _metric(
        "hit_rate_at_{}",
        "1 if a positive is among the top k rows, and otherwise 0.",
        _hit_rate,
        limits=_WHOLE_RANKS,
        heading="hit@{}",
    ),
    _metric(
        "average_precision_at_{}",
        "Average precision, in which a positive below rank k counts 0.",
        _average_precision,
        bounds=_average_precision_bounds,
        heading="AP@{}",
    ),
    _metric(
        "ndcg_at_{}",
        "The sum of gain / log2(rank + 1) over the top k, as a share of its best.",
        _ndcg,
        limits=_WHOLE_RANKS,
        title="nDCG at {}",
        heading="nDCG@{}",
    ),
    _metric(
        "reciprocal_rank_at_{}",
        "The reciprocal rank, or 0 if the first positive is below rank k.",
        _reciprocal_rank,
        limits=_WHOLE_RANKS,
        heading="RR@{}",
    ),
    Metric(
        name="ndcg",
        title="nDCG",
        meaning="The sum of gain / log2(rank + 1) over the whole list, as a share of its best.",
        task="Ranking",
    ),
    Metric(
        name="empty_queries",
        meaning="The number of queries with nothing relevant.",
        task="Ranking",
        in_averages=None,
        range=(0, float("inf")),
        better=None,
        unit="amount",
    ),
)
