"""Operating points of one part, and the search for the best one."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streameval.formatting import spell as text
from streameval.inputs.arrays import Array
from streameval.metrics.families import areas as ranking
from streameval.metrics.families import rates
from streameval.metrics.families.rates import Counts
from streameval.metrics.parts import Panel
from streameval.results.counts import CountsResult, only_counts, why_no_interval
from streameval.state.bounded.cells import Cells

# Values this close, relatively, differ by rounding alone.
_SAME = 1e-15
_SAME_IF_FRACTIONAL = 1e-12


class OperatingPoint(CountsResult):
    """The counts and rates when every score at or above `threshold` is called positive.

    A threshold of None never fires. `exact` is False if the threshold that was asked for fell
    inside a cell; `threshold` is then that cell's lowest score, for which the counts are true.
    """

    threshold: float | None
    exact: bool

    def __init__(
        self, panel: Panel, counts: Counts, threshold: float | None, exact: bool = True
    ) -> None:
        super().__init__(counts, why_no_interval(panel))
        vars(self).update(threshold=threshold, exact=exact)

    def _fields(self) -> tuple[object, ...]:
        return self.threshold, self.exact, self._counts

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OperatingPoint) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(self._fields())

    def _keys(self) -> Iterable[str]:
        return (*(() if self.threshold is None else ("threshold",)), *super()._keys())

    def __str__(self) -> str:
        where = "never firing" if self.threshold is None else f"threshold {self.threshold!r}"
        note = "" if self.exact else " (the nearest below the one asked for that the cells allow)"
        return text.page(f"{text.rows(self.count)}, {where}{note}", *self._tables())

    def __repr__(self) -> str:
        head = f"threshold={self.threshold!r}, " + ("" if self.exact else "exact=False, ")
        return super().__repr__().replace("(", f"({head}", 1)


@dataclass(frozen=True)
class RankPoint:
    """The top k rows. `exact` is False if the rank fell inside a cell."""

    precision: float
    recall: float
    exact: bool


class Sweep:
    """The thresholds of a one-part panel that can be best, highest first.

    They are the scores of positives, since any other threshold only adds false positives to one
    of those. If no positive has a score, the highest score stands in.
    """

    def __init__(self, panel: Panel) -> None:
        self._panel = panel

    @cached_property
    def _candidates(self) -> tuple[Array, Counts]:
        steps, top = self._panel.steps, slice(None, None, -1)
        if not len(steps.tp):
            steps, top = self._panel.ranked.cells().all_cuts(), slice(-1, None)
        return steps.thresholds[top], self._counts(steps.tp[top], steps.fp[top])

    def _counts(self, tp: Array, fp: Array) -> Counts:
        totals = self._panel.counts
        return Counts(tp, fp, totals.positives - tp, totals.negatives - fp)

    def _point(self, threshold: float, exact: bool = True) -> OperatingPoint:
        """Each count is a sum of its own: a difference would lose a light one among heavy ones."""
        panel, kind = self._panel, self._panel.counts.tp.dtype.type
        (fn, tp), (tn, fp) = panel.ranked.split_at(threshold)
        counts = (tp, fp, fn + panel.missed.item(), tn)
        return OperatingPoint(
            self._panel, Counts(*(kind(count).item() for count in counts)), threshold, exact
        )

    def _candidate(self, index: int) -> OperatingPoint:
        thresholds, counts = self._candidates
        threshold = float(thresholds[index])
        if self._panel.counts.tp.dtype.kind == "f":
            return self._point(threshold)
        return OperatingPoint(
            self._panel, Counts(*(int(column[index]) for column in counts)), threshold
        )

    def _best(self, values: Array, allowed: Array) -> Array:
        """The indices of the highest allowed values."""
        best = values.max(where=allowed, initial=-np.inf)
        same = _SAME_IF_FRACTIONAL if self._panel.fractional[0] else _SAME
        return np.flatnonzero(allowed & (values >= best - same * abs(best)))

    def precision_at_recall(self, floor: float) -> OperatingPoint | None:
        counts = self._candidates[1]
        best = self._best(
            rates.precision(counts), rates.recall(counts) >= floor - ranking.TOLERANCE
        )
        return self._candidate(best[-1]) if len(best) else None

    def recall_at_precision(self, floor: float) -> OperatingPoint | None:
        counts = self._candidates[1]
        met = (rates.precision(counts) >= floor - ranking.TOLERANCE) & (counts.positives > 0)
        return self._candidate(np.flatnonzero(met)[-1]) if met.any() else None

    def best_fbeta(self, beta: float) -> OperatingPoint | None:
        values = rates.fbeta(self._candidates[1], beta)
        best = self._best(values, ~np.isnan(values))
        return self._candidate(best[0]) if len(best) else None

    def lowest_cost(self, fp_cost: float, fn_cost: float) -> OperatingPoint:
        counts, positives = self._candidates[1], self._panel.counts.positives
        costs = np.append(fn_cost * positives, fp_cost * counts.fp + fn_cost * counts.fn)
        index = self._best(-costs, np.ones(len(costs), bool))[0]
        if index:
            return self._candidate(index - 1)
        return self._never()

    def recall_within(self, most_fp: float) -> OperatingPoint:
        counts = self._candidates[1]
        met = np.flatnonzero((counts.fp <= most_fp) & (counts.tp > 0))
        return self._candidate(met[-1]) if len(met) else self._never()

    def _never(self) -> OperatingPoint:
        totals = only_counts(self._panel)
        nothing = type(totals.tp)()
        return OperatingPoint(
            self._panel, Counts(nothing, nothing, totals.positives, totals.negatives), None
        )

    def at_threshold(self, threshold: float) -> OperatingPoint:
        panel = self._panel
        if panel.thresholds is not None and panel.thresholds[0] == threshold:
            return OperatingPoint(self._panel, only_counts(panel), threshold)
        if isinstance(cells := panel.ranked, Cells):
            low, high = cells.low.astype(np.float64), cells.high.astype(np.float64)
            if len(around := low[(low < threshold) & (threshold <= high)]):
                return self._point(float(around[0]), exact=False)
        return self._point(threshold)
