"""The metrics of a period, or of each source or version in it: as fired, and at any threshold."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.numbers import is_out_of_range
from streameval.metrics.counts import Counts
from streameval.metrics.datasets import Datasets
from streameval.metrics.keys import Key
from streameval.metrics.parts import Parts
from streameval.metrics.sweep import Sweep
from streameval.monitor.queries import keyed
from streameval.monitor.queries.changes.alarm_rate import alarm_rate_at
from streameval.monitor.queries.classes.totals import ClassTotals
from streameval.monitor.queries.figures import (
    Column,
    Columns,
    Figures,
    by_part,
    merged,
    unknown,
    with_ends,
    without,
)
from streameval.monitor.queries.incidents.alarms import INCIDENT_KEYS, PartAlarms
from streameval.monitor.queries.labels import sampling
from streameval.monitor.queries.labels.delay import Periods
from streameval.monitor.queries.labels.doubts import (
    Claim,
    Doubt,
    against,
    reason_of,
    where,
    why_not,
    withheld,
)
from streameval.monitor.queries.period import Period
from streameval.monitor.queries.totals import Totals
from streameval.monitor.storage.origins import Field
from streameval.monitor.storage.summaries.bins import distinct_pairs
from streameval.results.binary import BinaryResult
from streameval.state.bounded.cells import Cells

_NEVER_JUDGED = "rows above this threshold did not fire, and too few of those are judged"
_OF_FIRED = ("tp", "fp", "precision")
_OF_ALARMS = (*INCIDENT_KEYS, "pending_incidents")
# Under these doubts, labels speak only for the rows that fired.
_OF_REST = against(Claim.RATES) & ~against(Claim.PRECISION)
_NONE_NAMED = unknown(["missed_incidents"], reason_of(Doubt.UNDECIDED))


class Breakdown:
    """A part for each of the stream's sources or versions, or with no `by`, one for all rows."""

    def __init__(self, period: Period, by: Field | None) -> None:
        size = len(period.stream.origins.by(*filter(None, [by])).names)
        size = len(period.incidents.source_names) if by == "source" else size
        self._take(Periods.of(period, shadows=by == "version"), by, size)

    def _take(self, periods: Periods, by: Field | None, size: int) -> None:
        self.periods, self.period, self.labelled = periods, periods.whole, periods.labelled
        self._by, self._fields, self.size = by, (by,) if by else (), size
        self._stream, self._settings = self.period.stream, self.period.stream.settings
        self._grouping = self._stream.origins.by(*self._fields)
        self.part_alarms = PartAlarms(self.period, by, size)

    @cached_property
    def names(self) -> list[str]:
        if self._by == "source":
            return self.period.incidents.source_names
        return [name for (name,) in self._grouping.names] if self._by else [""]

    def _parts_of(self, period: Period) -> Array:
        """The part of each entry of the period's outcomes."""
        return np.asarray(self._grouping.of_origin[period.outcome_origins])

    def parts_of_entries(self, entries: Array) -> Array:
        """The same, for entries of any aggregate."""
        return np.asarray(self._grouping.of_origin[entries["origin"]])

    @cached_property
    def totals(self) -> Totals:
        return Totals.of(self.periods, self._parts_of, self.size)

    @cached_property
    def of_classes(self) -> ClassTotals:
        """What a stream of classes has in place of the figures below."""
        return ClassTotals(self.periods, self.parts_of_entries, self.size)

    @cached_property
    def rows(self) -> Array:
        """A measure of each part's size: its rows in the period, and those with labels due."""
        each = self.periods.with_figures
        return np.asarray(sum(np.bincount(self._parts_of(p), p.rows, self.size) for p in each))

    def totals_of(self, chosen: Array) -> Totals:
        """The totals of some parts, without the cost of adding up the others."""
        places = np.full(self.size, -1)
        places[chosen] = np.arange(len(chosen))
        return Totals.of(self.periods, lambda period: places[self._parts_of(period)], len(chosen))

    @cached_property
    def _stored_cells(self) -> Cells:
        return self.labelled.cells(*self._fields)

    @cached_property
    def cells(self) -> Cells:
        cells = self._stored_cells
        if self.period.weighted:
            cells = self.labelled.cells(*self._fields, weighted=True)
        if self._settings.unlabelled == "sampled":
            return sampling.scaled_cells(cells, self.totals.counts, self.totals.amounts)
        return cells

    @cached_property
    def doubts(self) -> Array:
        """Those of the totals, and those that show only in the scores."""
        cells, totals = self._stored_cells, self.totals
        kept = cells.segments.reduce(np.add, cells.positives + cells.negatives, self.size)
        labelled = totals.labelled(self._settings).sum(axis=(1, 2, 3))
        doubts = totals.doubts | where(kept != labelled, Doubt.SCORES_NOT_KEPT)
        if self._settings.unlabelled == "sampled":
            are_mixed = sampling.are_mixed(cells, totals.counts, self._highest_unfired)
            doubts |= where(are_mixed, Doubt.SCORES_MIXED)
        return np.asarray(doubts)

    @cached_property
    def listed(self) -> list[int]:
        """The parts that have rows, incidents of their own or observed time, sorted by name."""
        flags, period = self.rows > 0, self.period
        if self._by == "source":
            named = period.incidents.sources[period.judged]
            flags[named[named >= 0]] = True
            if self._settings.signal == "firings":
                flags[self._grouping.of_origin[period.origins]] = True
        return sorted(np.flatnonzero(flags).tolist(), key=self.names.__getitem__)

    def _extreme(self, pick: np.ufunc, values: Array, start: float) -> Array:
        """For each part, the least or greatest of `start` and a value of its labelled outcomes."""
        found = np.full(self.size, start)
        pick.at(found, self._parts_of(self.labelled), np.ascontiguousarray(values))
        return found

    @cached_property
    def _highest_unfired(self) -> Array:
        return self._extreme(np.maximum, self.labelled.outcomes["highest_unfired"], -np.inf)

    @cached_property
    def counted_at(self) -> Array:
        """For each part, the threshold at which all its labelled rows were counted, or NaN."""
        outcomes, first = self.labelled.outcomes, int(self._settings.unlabelled != "negative")
        has_labels = outcomes["counts"][:, first:].any(axis=(1, 2, 3))
        used = np.where(has_labels, outcomes["threshold"], np.nan)
        least, most = (self._extreme(pick, used, np.nan) for pick in (np.fmin, np.fmax))
        return np.where(least == most, least, np.nan)

    @cached_property
    def _lowest_known(self) -> Array:
        """For each part, the lowest threshold at which all rows that fire can have a label."""
        if not (is_limited := (self.totals.doubts & _OF_REST) != 0).any():
            return np.full(self.size, -np.inf)
        outcomes, cells = self.labelled.outcomes, self.cells
        used = self._extreme(np.minimum, outcomes["threshold"], self._settings.threshold)
        judged = cells.segments.reduce(np.minimum, cells.low, self.size, np.inf)
        lowest = np.maximum(np.minimum(used, judged), np.nextafter(self._highest_unfired, np.inf))
        return np.where(is_limited, lowest, -np.inf)

    @cached_property
    def _with_rows(self) -> tuple[Array, Array]:
        """Each part and origin that have rows together."""
        each = self.periods.with_figures
        parts = np.concatenate([self._parts_of(period) for period in each])
        return distinct_pairs(parts, np.concatenate([p.outcome_origins for p in each]))[:2]

    @cached_property
    def is_shadow(self) -> Array:
        """Flag the parts that have rows, all of them shadows."""
        if not self._stream.origins.shadows:
            return np.zeros(self.size, bool)
        parts, origins = self._with_rows
        has_live = np.bincount(parts[~self.period.is_shadow[origins]], minlength=self.size) > 0
        return np.asarray(~has_live & (self.rows > 0))

    @cached_property
    def part_versions(self) -> list[list[str | None]]:
        """For each part, the versions whose rows it pools."""
        pairs = self._stream.origins.pairs
        found: list[set[str]] = [set() for _ in range(self.size)]
        for part, origin in zip(*(own.tolist() for own in self._with_rows), strict=True):
            found[part].add(pairs[origin].version)
        return [[version or None for version in sorted(versions)] for versions in found]

    def _outdated(self) -> Array:
        flagged = np.flatnonzero(self.period.outdated)
        rows = self.period.outcomes["counts"][flagged].sum(axis=(1, 2, 3))
        parts = self._parts_of(self.period)[flagged] if len(flagged) else flagged
        return np.bincount(parts, rows, self.size).astype(np.int64)

    @cached_property
    def _scored(self) -> Parts:
        return self.totals.marked(keyed.scored(self.totals.as_fired(self._settings), self.cells))

    def of_keys(self, keys: Sequence[Key]) -> Columns:
        """The library's metrics. Those that follow from counts are as the alarms fired."""
        of_scores = [key for key in keys if keyed.reads_scores(key)]
        of_counts = [key for key in keys if key not in of_scores]
        found = self.totals.of_keys(of_counts, self._settings) if of_counts else {}
        return found | keyed.columns(self._scored, of_scores, self.doubts)

    def unless_undecided(self, columns: Columns) -> Columns:
        """For figures of the alarms as they fired that need no labels."""
        return withheld(columns, Claim.RATES, self.totals.doubts & Doubt.UNDECIDED)

    @cached_property
    def as_fired(self) -> Columns:
        """The counts, rates and incident figures as the alarms fired, and AP and AUC."""
        return self.totals.columns(self._settings) | self.beyond_totals()

    def beyond_totals(self) -> Columns:
        """The figures of `as_fired` that do not follow from the totals."""
        return {
            **self.of_keys(keyed.SCORE_KEYS),
            "exact": Column(self._scored.exact),
            **self.unless_undecided(self.part_alarms.at(None)),
            **self.part_alarms.coverage(),
            "outdated": Column(self._outdated()),
        }

    def _counts_at(self, threshold: float) -> tuple[Counts, Array]:
        """The counts, and where they were taken if the threshold lies in a cell. Else NaN."""
        cells, own = self.cells, self.totals.at_own_thresholds(self._settings)
        low, high = cells.low.astype(np.float64), cells.high.astype(np.float64)
        fires, is_own = high >= threshold, self.counted_at == threshold
        tp, fp = (
            np.where(is_own, kept, cells.segments.reduce(np.add, side * fires, self.size))
            for kept, side in ((own.tp, cells.positives), (own.fp, cells.negatives))
        )
        split = np.where(fires & (low < threshold), low, np.nan)
        taken_at = np.where(
            is_own, np.nan, cells.segments.reduce(np.fmin, split, self.size, np.nan)
        )
        # The counts of a scaled sample are rounded, so a difference may fall just below 0.
        fn, tn = np.maximum([own.positives - tp, own.negatives - fp], 0)
        return Counts(tp, fp, fn, tn), taken_at

    @cached_property
    def _unsuited(self) -> Array:
        """The doubt of the parts whose scores the stream's threshold cannot be meant for."""
        if self._settings.threshold_is_set:
            return np.zeros(self.size, np.int64)
        cells = self._stored_cells
        outside = is_out_of_range(cells.low) | is_out_of_range(cells.high)
        has_outside = cells.segments.reduce(np.logical_or, outside, self.size, False)
        return np.asarray(
            self.totals.doubts & Doubt.UNDECIDED | where(has_outside, Doubt.UNDECIDED)
        )

    def what_ifs(self, asked: float | None, keys: Sequence[Key] = ()) -> list[Figures]:
        """For each part, the figures had this threshold applied, or by default the stream's.

        At infinity, no row fires.
        """
        threshold = self._settings.threshold if asked is None else asked
        unsuited = self._unsuited if asked is None else np.zeros(self.size, np.int64)
        counts, taken_at = self._counts_at(threshold)
        of_counts = [*keyed.COUNT_KEYS, *(key for key in keys if not keyed.reads_scores(key))]
        doubts = self.totals.doubts & ~int(Doubt.UNDECIDED) | unsuited
        columns = self.totals.of_counts(counts, of_counts, self._settings, doubts)
        # Counts at another threshold come from the scores, and so share the doubts about those.
        of_scores = (self.doubts & ~self.totals.doubts) * (self.counted_at != threshold)
        columns = withheld(columns, Claim.SCORES, of_scores) | {"count": columns["count"]}
        columns |= withheld(self.part_alarms.at(threshold), Claim.RATES, unsuited)
        fired = alarm_rate_at(
            threshold, self.period, self._fields, self._parts_of(self.period), self.size
        )
        unknown_rest = self.totals.doubts & (Doubt.FIRINGS | Doubt.ALL_FIRED)
        columns |= withheld(fired, Claim.RATES, unsuited | unknown_rest)
        if self._settings.signal == "firings":
            columns = without(columns, ["count", *_OF_FIRED, *_OF_ALARMS], reason_of(Doubt.FIRINGS))
        unjudged = unknown(with_ends(_OF_FIRED, columns), _NEVER_JUDGED)
        each = zip(by_part(columns), taken_at.tolist(), self._lowest_known.tolist(), strict=True)
        return [
            merged(
                {"threshold": threshold, "exact": math.isnan(at)},
                figures,
                unjudged if (threshold if math.isnan(at) else at) < lowest else {},
                {} if math.isnan(at) else {"rows_counted_at": at},
            )
            for figures, at, lowest in each
        ]


class WholePeriod(Breakdown):
    """All the rows of a period, as a single part."""

    def __init__(self, period: Period) -> None:
        super().__init__(period, None)

    @cached_property
    def figures(self) -> Figures:
        return by_part(self.as_fired)[0]

    def why_not(self, claim: Claim) -> str | None:
        """The reason, if the labels cannot support such figures at a threshold that is chosen."""
        doubts = int(self.doubts[0]) & ~int(Doubt.UNDECIDED)
        return why_not(claim, doubts) or why_not(Claim.SCORES, doubts & ~int(self.totals.doubts[0]))

    @property
    def is_undecided(self) -> bool:
        """Whether it is unknown which rows fired."""
        return bool(self.totals.doubts[0] & Doubt.UNDECIDED)

    def missed(self) -> Figures:
        """`missed_incidents`, as the alarms fired."""
        return _NONE_NAMED if self.is_undecided else self.part_alarms.missed(None)

    def missed_at(self, asked: float | None) -> Figures:
        """`missed_incidents` at this threshold, or by default at the stream's."""
        if asked is None and self._unsuited[0]:
            return _NONE_NAMED
        return self.part_alarms.missed(self._settings.threshold if asked is None else asked)

    @cached_property
    def result(self) -> BinaryResult:
        """The scores and counts. The counts name a threshold only if all steps used that one."""
        thresholds = None if math.isnan(self.counted_at[0]) else self.counted_at
        counts = self.totals.at_own_thresholds(self._settings)
        parts = self.totals.marked(Parts.of_counts(counts, self.cells, thresholds))
        return BinaryResult(Datasets.of_parts(parts))

    @cached_property
    def sweep(self) -> Sweep:
        return Sweep(self.part_alarms.judge_from(-math.inf))

    @property
    def lowest_known(self) -> float:
        return float(self._lowest_known[0])

    @property
    def days_of_false_positives(self) -> float:
        """The days in which a row could be one, times the share of such rows that have a label.

        Labels count under an open incident too.
        """
        alarms = PartAlarms(self.labelled, None, 1) if self.periods.recent else self.part_alarms
        if (period := self.labelled).tags:  # a value is observed while others have the rows, too
            alarms = PartAlarms(
                Period(self._stream, period.start, period.end, period.fields), None, 1
            )
        _, days, open_days = alarms.judge.observation
        if self._settings.truth == "incidents":
            return float(days[0])
        counts = self.totals.counts[0, :, int(self.lowest_known > -math.inf) :]
        coverage = counts[1:].sum() / max(1, counts.sum())
        return float(days[0] + open_days[0]) * float(
            coverage if self._settings.unlabelled == "unknown" else 1
        )

    @property
    def versions(self) -> list[str | None]:
        return self.part_versions[0]

    def what_if(self, threshold: float) -> Figures:
        return self.what_ifs(threshold)[0]

    def incidents(self) -> list[Figures]:
        """Each judged incident with its outcome and delay as the alarms fired, oldest first."""
        return [] if self.is_undecided else self.part_alarms.outcomes()
