"""The metrics of `Ranking`: those of one binary problem, taken for each query and averaged."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from streameval.errors import Unsupported
from streameval.inputs.arrays import Array
from streameval.metrics import curves
from streameval.metrics.catalogue import CATALOGUE
from streameval.metrics.counts import Counts, ratio, sum_at
from streameval.metrics.families import ranks
from streameval.metrics.families.detection import MAP
from streameval.metrics.keys import Key
from streameval.metrics.lazy import lazy
from streameval.metrics.parts import Parts
from streameval.metrics.record import Draws, Formula, Need, otherwise
from streameval.metrics.units.base import Bundles, UnitDatasets, UnitSetup
from streameval.state.cuts import Cuts
from streameval.state.segments import Segments
from streameval.state.units.records import FIELDS, Layout, Ragged, Units

# `RankedQueries` in core/units/ranks.hpp explains the columns.
LAYOUT: Layout = {
    FIELDS: {"candidates": np.int32},
    "ties": {"ahead": np.int32, "size": np.int32, "relevant": np.int32, "gain": np.float64},
    "ideal": {"grade": np.float64, "count": np.int32},
}

_RELEVANT_GRADES = Need(
    lambda data: not data.has_only_fractions,
    Unsupported(
        "all the grades lie below 1, so nothing counts as relevant. Pass min_relevance, or if "
        "those are the scores, pass the grades first"
    ),
)


def _segments(table: Ragged) -> Segments:
    return Segments.of_sizes(np.arange(len(table.starts) - 1), table.sizes)


def _running_totals(segments: Segments, counts: Array) -> Array:
    """Each count plus the earlier ones of its segment."""
    totals = counts.cumsum(dtype=np.int64)
    firsts = segments.starts[:-1]
    totals -= (totals[firsts] - counts[firsts]).repeat(segments.sizes)
    return totals


def relevant_per_query(units: Units, min_relevance: float) -> Array:
    """Whether they were retrieved or not."""
    ideal = units.tables["ideal"]
    counts = (ideal["count"] * (ideal["grade"] >= np.float64(min_relevance))).astype(np.int64)
    return _segments(ideal).reduce(np.add, counts, len(units))


class RankingDatasets(UnitDatasets):
    setup: "RankingSetup"
    query_weights: Array | float = 1.0

    @lazy
    def relevant(self) -> Array:
        return relevant_per_query(self.units, self.setup.min_relevance)

    @lazy
    def counted(self) -> Array:
        """How many of the queries of each record are in the means."""
        return self.copies * (self.relevant > 0) if self.setup.empty == "skip" else self.copies

    @lazy
    def count(self) -> Array:
        return sum_at(self.owners, self.counted, self.size)

    @lazy
    def has_only_fractions(self) -> bool:
        grades = self.units.tables["ideal"]["grade"]
        return bool(self.setup.min_relevance == 1 and 0 < grades.max(initial=0) < 1)

    @lazy
    def queries(self) -> Parts:
        """Each record as a binary problem, in which all that was retrieved is flagged."""
        ties = self.units.tables["ties"]
        segments, kept = _segments(ties), slice(None)
        if not ties["relevant"].all():
            kept = np.flatnonzero(ties["relevant"])  # type: ignore[assignment]
            segments = segments.keep(kept)  # type: ignore[arg-type]
        ahead, size, gained = (
            ties[name][kept].astype(np.int64) for name in ("ahead", "size", "relevant")
        )
        found = segments.reduce(np.add, gained, len(self.units))
        tp = (
            found[segments.parts].repeat(segments.sizes)
            - _running_totals(segments, gained)
            + gained
        )
        missed = self.relevant - found
        others = self.units.fields["candidates"] - found
        parts = Parts.of_counts(Counts(found, others, missed, np.zeros_like(found)))
        parts.missed, parts.tied = missed, size - gained
        parts.cuts = Cuts(segments, -ahead, gained, tp, ahead + size - tp)
        return parts

    def _ndcg(self, k: int = ranks.LAST_RANK) -> Array:
        ties, ideal, size = self.units.tables["ties"], self.units.tables["ideal"], len(self.units)
        ahead, mean_gains = ties["ahead"].astype(np.int64), ratio(ties["gain"], ties["size"])
        gain = ranks.discounted_gain(
            _segments(ties), ahead, ahead + ties["size"], mean_gains, k, size
        )
        segments = _segments(ideal)
        ends = _running_totals(segments, ideal["count"])
        best = ranks.discounted_gain(segments, ends - ideal["count"], ends, ideal["grade"], k, size)
        return ranks.normalised_gain(gain, best)

    def of_records(self, name: str, *arguments: float) -> Array:
        """The metric in each record's query. Where it is 0/0, it is 0, as in trec_eval."""
        memo = self.queries.memo
        if (name, arguments) not in memo:
            formula = CATALOGUE[name].of_part
            if name.startswith("ndcg"):
                found = self._ndcg(*map(int, arguments))
            else:
                assert formula
                found = formula.values(self.queries, *arguments)
            memo[name, arguments] = np.where(found == found, found, 0)
        return memo[name, arguments]

    def weighted_by(self, relevant: int, retrieved: int) -> "RankingDatasets":
        """In whose means a query weighs so much for each relevant item and each retrieved one."""
        twin = copy(self)
        twin.query_weights = relevant * self.relevant + retrieved * self.units.fields["candidates"]
        return twin

    def means(self, per_record: Array) -> Array:
        weights = self.counted * self.query_weights
        return ratio(
            *(np.bincount(self.owners, w, self.size) for w in (per_record * weights, weights))
        )

    def interpolated_precision(self, levels: Array) -> Array:
        """Of one dataset: at each level, the mean over the queries."""
        # A few levels at a time, since the table has a row for each query.
        pieces = np.array_split(
            levels, min(len(levels), 1 + len(levels) * len(self.units) // 2**21)
        )
        tables = (curves.interpolated_precision(self.queries, piece) for piece in pieces)
        return np.concatenate(
            [self.means(np.nan_to_num(each)) for table in tables for each in table.T]
        )

    def resampled(self, key: Key, bundles: Bundles) -> Array:
        weights = (self.counted > 0) * self.query_weights
        each = self.of_records(key.metric.name, *key.arguments)
        return ratio(bundles.totals(each * weights), bundles.totals(weights))

    def cases(self, key: Key) -> float:
        return float(self.count.sum())


def _mean(name: str, data: RankingDatasets, *arguments: float) -> Array:
    means = data.means(data.of_records(name, *arguments))
    is_undefined = data.has_only_fractions and not name.startswith("ndcg")
    return np.full(data.size, np.nan) if is_undefined else means


def _mean_formula(name: str) -> Formula:
    mean, of_part = partial(_mean, name), CATALOGUE[name].of_part
    limits = () if name.startswith("ndcg") else (_RELEVANT_GRADES,)
    return Formula(
        mean,
        Draws.UNITS,
        limits=(*limits, otherwise("there is nothing to weigh by")),
        # As in an exact binary result, a key that may have bounds has two equal ones.
        bounds=mean if of_part and of_part.bounds else None,
    )


def _total(per_record: Callable[[RankingDatasets], Array]) -> Formula:
    def total(data: RankingDatasets) -> Array:
        return sum_at(data.owners, per_record(data) * data.copies, data.size)

    return Formula(total, "it describes these queries, and estimates nothing")


_MEANS = (
    *(metric.name for metric in ranks.METRICS if not metric.is_amount),
    *("average_precision", "interpolated_average_precision"),
    *("precision", "recall", "f1", "f{}"),  # of all that was retrieved
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RankingSetup(UnitSetup):
    unit = "query"
    is_mean = True
    DEFINING = ("min_relevance", "empty")
    headline = (
        "average_precision",
        "reciprocal_rank",
        "r_precision",
        "precision_at_10",
        "ndcg_at_10",
    )
    FORMULAS = {name: _mean_formula(name) for name in _MEANS} | {
        "empty_queries": _total(lambda data: data.relevant == 0),
        "tp": _total(lambda data: data.queries.counts.tp),
        "fp": _total(lambda data: data.queries.counts.fp),
        "fn": _total(lambda data: data.queries.counts.fn),
    }

    min_relevance: float
    empty: str

    def own_formula(self, key: Key) -> Formula | str | None:
        if key.metric is MAP:
            return "that is the mAP of boxes. The MAP of queries is average_precision"
        return super().own_formula(key)

    def datasets(self, state: Any, size: int = 1) -> RankingDatasets:
        return RankingDatasets(self, size, state.units)
