"""The metrics of a period, or of each source or version in it: as fired, and at any threshold."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import Counts
from streameval.metrics.datasets import Datasets
from streameval.metrics.keys import Key
from streameval.metrics.parts import Parts
from streameval.metrics.sweep import Sweep
from streameval.monitor.queries import keyed
from streameval.monitor.queries.alarms import INCIDENT_KEYS, PartAlarms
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
from streameval.monitor.queries.keyed import KNOWN_FROM_FIRED, ONLY_FIRINGS
from streameval.monitor.queries.period import Period
from streameval.monitor.queries.totals import Totals
from streameval.monitor.storage.origins import Field
from streameval.results.binary import BinaryResult
from streameval.state.bounded.cells import Cells

_NEVER_JUDGED = "rows above this threshold did not fire, and were never judged"


class Breakdown:
    """A part for each of the stream's sources or versions, or with no `by`, one for all rows."""

    def __init__(self, period: Period, by: Field | None) -> None:
        self.period = period.with_shadows() if by == "version" else period
        self._by, self._fields = by, (by,) if by else ()
        self._stream, self._settings = period.stream, period.stream.settings
        self._grouping = period.stream.origins.by(*self._fields)
        self.size = len(period.incidents.source_names if by == "source" else self._grouping.names)
        self.part_alarms = PartAlarms(self.period, by, self.size)

    @cached_property
    def names(self) -> list[str]:
        if self._by == "source":
            return self.period.incidents.source_names
        return [name for (name,) in self._grouping.names] if self._by else [""]

    @cached_property
    def _parts(self) -> Array:
        """The part of each entry of the period's outcomes."""
        return np.asarray(self._grouping.of_origin[self.period.outcome_origins])

    @cached_property
    def totals(self) -> Totals:
        return Totals.of(self.period.outcomes, self._parts, self.size, self._stream)

    @cached_property
    def rows(self) -> Array:
        return np.bincount(self._parts, self.period.rows, self.size).astype(np.int64)

    def totals_of(self, chosen: Array) -> Totals:
        """The totals of some parts, without the cost of adding up the others."""
        places = np.full(self.size, -1)
        places[chosen] = np.arange(len(chosen))
        kept = np.flatnonzero(places[self._parts] >= 0)
        outcomes = self.period.outcomes.take(kept)
        return Totals.of(outcomes, places[self._parts[kept]], len(chosen), self._stream)

    @cached_property
    def cells(self) -> Cells:
        return self.period.cells(*self._fields)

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
        """For each part, the least or greatest of `start` and its values, one for each outcome."""
        found = np.full(self.size, start)
        pick.at(found, self._parts, np.ascontiguousarray(values))
        return found

    @cached_property
    def counted_at(self) -> Array:
        """For each part, the threshold at which all its labelled rows were counted, or NaN."""
        outcomes = self.period.outcomes
        used = np.where(
            outcomes["counts"][:, 1:].any(axis=(1, 2, 3)), outcomes["threshold"], np.nan
        )
        least, most = (self._extreme(pick, used, np.nan) for pick in (np.fmin, np.fmax))
        return np.where(least == most, least, np.nan)

    @cached_property
    def _lowest_known(self) -> Array:
        """For each part, the lowest threshold at which all rows that fire can have a label."""
        if self._settings.truth != "verdicts":
            return np.full(self.size, -np.inf)
        outcomes, cells = self.period.outcomes, self.cells
        unfired = self._extreme(np.maximum, outcomes["highest_unfired"], -np.inf)
        used = self._extreme(np.minimum, outcomes["threshold"], self._settings.threshold)
        judged = cells.segments.reduce(np.minimum, cells.low, self.size, np.inf)
        return np.asarray(np.maximum(np.minimum(used, judged), np.nextafter(unfired, np.inf)))

    @cached_property
    def is_shadow(self) -> Array:
        """Flag the parts that have rows, all of them shadows."""
        if not self._stream.origins.shadows:
            return np.zeros(self.size, bool)
        is_live = ~self.period.is_shadow[self.period.outcome_origins]
        return np.asarray((np.bincount(self._parts, is_live, self.size) == 0) & (self.rows > 0))

    @cached_property
    def part_versions(self) -> list[list[str | None]]:
        """For each part, the versions whose rows it pools."""
        pairs, of_origin = self._stream.origins.pairs, self._grouping.of_origin.tolist()
        found: list[set[str]] = [set() for _ in range(self.size)]
        for origin in np.flatnonzero(np.bincount(self.period.outcome_origins)).tolist():
            found[of_origin[origin]].add(pairs[origin].version)
        return [[version or None for version in sorted(versions)] for versions in found]

    def _outdated(self) -> Array:
        flagged = np.flatnonzero(self.period.outdated)
        rows = self.period.outcomes["counts"][flagged].sum(axis=(1, 2, 3))
        return np.bincount(self._parts[flagged], rows, self.size).astype(np.int64)

    @cached_property
    def _scored(self) -> Parts:
        return keyed.scored(self.totals.as_fired, self.cells)

    def of_keys(self, keys: Iterable[Key]) -> Columns:
        """The library's metrics. Those that follow from counts are as the alarms fired."""
        return keyed.columns(self._scored, keys, self._settings)

    @cached_property
    def as_fired(self) -> Columns:
        """The counts, rates and incident figures as the alarms fired, and AP and AUC."""
        return self.totals.columns(self._settings) | self.beyond_totals()

    def beyond_totals(self) -> Columns:
        """The figures of `as_fired` that do not follow from the totals."""
        return {
            **self.of_keys(keyed.SCORE_KEYS),
            "exact": Column(self._scored.exact),
            **self.part_alarms.at(None),
            **self.part_alarms.coverage(),
            "outdated": Column(self._outdated()),
        }

    def _counts_at(self, threshold: float) -> tuple[Counts, Array]:
        """The counts, and where they were taken if the threshold lies in a cell. Else NaN."""
        cells, own = self.cells, self.totals.at_own_thresholds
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
        return Counts(tp, fp, own.positives - tp, own.negatives - fp), taken_at

    def what_ifs(self, threshold: float, keys: Sequence[Key] = ()) -> list[Figures]:
        """For each part, the figures had this threshold applied. At infinity, no row fires."""
        counts, taken_at = self._counts_at(threshold)
        of_counts = [*keyed.COUNT_KEYS, *(key for key in keys if not keyed.reads_scores(key))]
        columns = keyed.columns(Parts.of_counts(counts), of_counts, self._settings)
        columns |= self.part_alarms.at(threshold)
        if self._settings.signal == "firings":
            keys_unknown = [*KNOWN_FROM_FIRED, *INCIDENT_KEYS, "pending_incidents"]
            columns = without(columns, keys_unknown, ONLY_FIRINGS)
        unjudged = unknown(with_ends(KNOWN_FROM_FIRED[1:], columns), _NEVER_JUDGED)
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

    @cached_property
    def missed(self) -> Figures:
        """`missed_incidents`, as the alarms fired."""
        return self.part_alarms.missed(None)

    @cached_property
    def result(self) -> BinaryResult:
        """The scores and counts. The counts name a threshold only if all steps used that one."""
        thresholds = None if math.isnan(self.counted_at[0]) else self.counted_at
        parts = Parts.of_counts(self.totals.at_own_thresholds, self.cells, thresholds)
        return BinaryResult(Datasets.of_parts(parts))

    @cached_property
    def sweep(self) -> Sweep:
        return Sweep(self.part_alarms.judge)

    @property
    def lowest_known(self) -> float:
        return float(self._lowest_known[0])

    @property
    def days_of_false_positives(self) -> float:
        """The days in which a row could be one. Labels count under an open incident too."""
        _, days, open_days = self.part_alarms.judge.observation
        return float(days[0] if self._settings.truth == "incidents" else days[0] + open_days[0])

    @property
    def versions(self) -> list[str | None]:
        return self.part_versions[0]

    def what_if(self, threshold: float) -> Figures:
        return self.what_ifs(threshold)[0]

    def incidents(self) -> list[Figures]:
        """Each judged incident with its outcome and delay as the alarms fired, oldest first."""
        return self.part_alarms.outcomes()
