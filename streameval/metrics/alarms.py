"""The one judge of alarms by incidents, for scores and firings, in the library and the monitor."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from streameval.core import stable_order
from streameval.inputs.arrays import Array
from streameval.inputs.times import DAY, LATEST, SECOND
from streameval.metrics.counts import ratio
from streameval.metrics.incidents import ALL_SOURCES, IncidentTable, Observed, Timing
from streameval.metrics.lanes import Activity, Catches, Lanes, Runs, Stretches
from streameval.metrics.lazy import lazy
from streameval.state.segments import Segments, changes

# Why a figure is undefined.
NO_INCIDENT_TO_CATCH = "there are no incidents"
NONE_CAUGHT = "no incident was caught"
NO_ROWS = "there are no rows"
ENDLESS = "a firing has no end, so its length is unknown"
LIKE_A_LOG = "every row fires and some periods have no rows, as in a log of firings: "
_NONE_JUDGED = "each incident is still pending, or lies outside the observed time"
_OTHER_SOURCES = (
    "no incident names a source that has rows: check the names, or leave the incidents' source out"
)
_ALL_OPEN = "all the observed time lies under an open incident: give it an end"

_ANY_SCORE = -np.inf  # the threshold at which every active step fires
_MOST_KNOWN_RUNS = 8


class Caught(NamedTuple):
    """With a value for each part or, of a single part, for each of many thresholds."""

    incidents: Array
    recent: Array  # how many of those are `Judge.recent`
    median_delays: Array  # in steps


class Observation(NamedTuple):
    """How long each part was observed, summed over its sources."""

    steps: Array
    days: Array  # without the `open_days`, in which no alarm can be false
    open_days: Array


@dataclass(eq=False, kw_only=True)
class Judge:
    """Judges all parts at once. A part is one of the `groups` or, with `by_source`, a source.

    A threshold of None stands for the alarms as they fired.
    """

    table: IncidentTable
    timing: Timing
    # Only `counted` can raise false alarms, and only `catching` can catch an incident. That also
    # has what came before or after `counted`, since an incident is judged over its full length.
    counted: Activity
    catching: Activity
    judged: Array  # flags the incidents that count as caught, missed or pending
    excusing: Array  # flags the incidents during which an alarm is not false
    span: Observed  # the time that is judged
    present: int  # from this time on, nothing is known
    # If given, these sources of each part were observed for all of the span, active or not.
    # Otherwise only the rearm periods with activity were.
    observed_sources: Sequence[int] | Array | None = None
    advice_for_logs: str = "use evaluate_firings or observed= (--firings, or --from and --to)"
    groups: int = 1
    by_source: bool = False
    misses_when_silent: bool = True  # if not, a part is judged only by incidents that it was in
    # Finding runs costs most, so they are kept, and a judge shares them with its `by_source` twin.
    known_runs: dict[tuple[str, float | None], Runs] = field(default_factory=dict)

    @lazy
    def lanes(self) -> Lanes:
        extents = [self.catching.extent()]
        if self.counted is not self.catching:
            extents.append(self.counted.extent())
        ends = [end for extent in extents if extent for end in (extent.start, extent.stop)]
        steps = range(min(ends, default=0), max(ends, default=0))
        return Lanes(self.table, self.timing, steps, self.groups, self.by_source)

    @lazy
    def recent(self) -> Array:
        """Flag the incidents that go on, and are in their first `rearm`.

        Until such an incident is caught it is pending, and not missed.
        """
        firsts, lasts = self.table.firsts, self.table.lasts
        is_young = firsts + self.timing.rearm > self.present
        return np.asarray(self.judged & is_young & (lasts >= self.present))

    def _known(self, name: str, threshold: float | None, find: Callable[[], Runs]) -> Runs:
        if (runs := self.known_runs.get((name, threshold))) is None:
            if len(self.known_runs) >= _MOST_KNOWN_RUNS:
                self.known_runs.clear()
            runs = self.known_runs[name, threshold] = find()
        return runs

    def runs(self, activity: Activity, threshold: float | None = _ANY_SCORE) -> Runs:
        """The positions at which `counted` or `catching` fires. By default, all that are active."""

        def find() -> Runs:
            return self.lanes.runs(
                activity if threshold == _ANY_SCORE else activity.firing(threshold)
            )

        return self._known("counted" if activity is self.counted else "catching", threshold, find)

    def unexcused(self, threshold: float | None = _ANY_SCORE) -> Runs:
        """The runs of `counted` outside the incidents."""
        find = partial(self.lanes.outside, self.runs(self.counted, threshold), self.excusing)
        return self._known("unexcused", threshold, find)

    def _catches(self, threshold: float | None, incidents: Array) -> Iterator[Catches]:
        def runs_on(pooled: bool) -> Runs:
            runs = self.runs(self.catching, threshold)
            return self.lanes.pooled(runs) if pooled else runs

        return self.lanes.catches(runs_on, incidents)

    def catches(self, threshold: float | None) -> Iterator[Catches]:
        return self._catches(threshold, self.judged)

    def delays(self, threshold: float | None) -> Array:
        """Of a single part: the seconds that it took to catch each incident, or NaN."""
        seconds = np.full(len(self.judged), np.nan)
        for catches in self.catches(threshold):
            seconds[catches.incidents] = catches.delays * self.timing.step / SECOND
        return seconds

    def caught_alone(self, threshold: float | None) -> Array:
        """How many incidents each part caught that no other did."""
        catchers, last_catcher = np.zeros((2, len(self.judged)), np.int64)
        for catches in self.catches(threshold):
            catchers += np.bincount(catches.incidents, minlength=len(catchers))
            last_catcher[catches.incidents] = catches.parts
        return np.bincount(last_catcher[catchers == 1], minlength=self.lanes.size)

    def _active_in(self, incidents: Array) -> tuple[Array, Array]:
        """How many of the flagged incidents each part was active in, and flags for those of any."""
        counts, flags = np.zeros(self.lanes.size, np.int64), np.zeros(len(incidents), bool)
        for catches in self._catches(_ANY_SCORE, incidents):
            counts += np.bincount(catches.parts, minlength=len(counts))
            flags[catches.incidents] = True
        return counts, flags

    @lazy
    def heard(self) -> tuple[Array, Array]:
        """How many incidents each part was active in, and flags for those of any part."""
        return self._active_in(self.judged)

    def _concerning(self, incidents: Array) -> Array:
        """How many of the flagged incidents concern each part."""
        sources = self.table.sources[incidents]
        if not self.by_source:
            return np.full(self.groups, len(sources))
        counts = np.bincount(sources - ALL_SOURCES, minlength=self.lanes.size + 1)
        return np.asarray(counts[0] + counts[1:])

    @lazy
    def incident_counts(self) -> Array:
        """How many incidents each part can catch."""
        return self._concerning(self.judged) if self.misses_when_silent else self.heard[0]

    @lazy
    def _due_counts(self) -> Array:
        """How many incidents each part can miss."""
        count = self._concerning if self.misses_when_silent else self._active_counts
        return np.asarray(self.incident_counts - count(self.recent))

    def _active_counts(self, incidents: Array) -> Array:
        return self._active_in(incidents)[0]

    def silent_counts(self) -> Array:
        """How many incidents each part missed by sending nothing."""
        return np.asarray(self._due_counts - self.heard[0] + self._active_counts(self.recent))

    @lazy
    def active_periods(self) -> Stretches:
        """The rearm periods in which a source was active."""
        return self.lanes.steps(self.runs(self.counted)).periods(self.timing)

    @lazy
    def observed_periods(self) -> Stretches:
        """The rearm periods in which a source was active outside the open incidents."""
        if not (still_open := self.excusing & self.table.is_open).any():
            return self.active_periods
        outside = self.lanes.outside(self.runs(self.counted), still_open)
        return self.lanes.steps(outside).periods(self.timing)

    @lazy
    def _lengths_before_open(self) -> Array:
        """For each source that is observed throughout, the span before its first open incident."""
        table, (start, end) = self.table, self.span
        still_open = np.flatnonzero(self.excusing & table.is_open)
        opened = np.full(len(table.source_names) + 1, LATEST)  # the last entry is `ALL_SOURCES`
        times = table.firsts[still_open] - self.timing.tolerance
        np.minimum.at(opened, table.sources[still_open], times)
        lengths = np.minimum(opened, opened[ALL_SOURCES]).clip(start, end) - start
        assert self.observed_sources is not None
        return np.asarray(lengths[:-1] if self.by_source else lengths[self.observed_sources])

    def days_between(self, edges: Array) -> Array:
        """Of a single part: the observed days from each of these times up to the next."""
        if self.observed_sources is None:
            periods = self.periods_between(self.observed_periods, edges)
            return np.asarray(periods * self.timing.rearm / DAY)
        lengths, sources = np.unique(self._lengths_before_open, return_counts=True)
        reached = np.minimum.outer((edges - self.span[0]).clip(min=0), lengths)
        return np.asarray(np.diff(reached, axis=0) / DAY @ sources)

    def periods_between(self, periods: Stretches, edges: Array) -> Array:
        """How many start from each of these times up to the next."""
        starts = np.sort(periods.each() * self.timing.rearm)
        return np.asarray(np.diff(starts.clip(edges[0]).searchsorted(edges)))

    @lazy
    def observation(self) -> Observation:
        lanes, rearm = self.lanes, float(self.timing.rearm)
        if self.observed_sources is None:
            steps = lanes.totals(lanes.steps(self.runs(self.counted)))
            periods, outside = map(lanes.totals, (self.active_periods, self.observed_periods))
            return Observation(steps, outside * rearm / DAY, (periods - outside) * rearm / DAY)
        before = self._lengths_before_open
        steps = np.full(len(before), len(self.timing.steps_of(self.span)))
        each = np.array([steps, before, self.span[1] - self.span[0] - before], np.float64)
        if not self.by_source:
            each = each.sum(axis=1, keepdims=True).repeat(lanes.size, axis=1)
        return Observation(each[0], each[1] / DAY, each[2] / DAY)

    @lazy
    def _has_gaps(self) -> Array:
        """Flag the parts with a source for which some rearm periods of the span do not count."""
        if self.observed_sources is not None:
            return np.zeros(self.lanes.size, bool)
        periods, timing = self.active_periods, self.timing
        steps = timing.steps_of(self.span)
        first, last = (step * timing.step // timing.rearm for step in (steps.start, steps.stop - 1))
        lanes = periods.lanes[changes(periods.lanes)]
        whole = Stretches(lanes, np.full(len(lanes), first), np.full(len(lanes), last))
        return np.asarray(self.lanes.totals(periods) < self.lanes.totals(whole))

    def is_like_a_log(self, steps_in_alarm: Array) -> Array:
        """Where every row fires and there are gaps, the rows may be the firings alone.

        The gaps would then be quiet time, which any rate per time has to count.
        """
        all_fire = steps_in_alarm == self.observation.steps
        return np.asarray(all_fire & self._has_gaps if all_fire.any() else all_fire)

    @lazy
    def _is_misnamed(self) -> bool:
        """Whether the incidents and the rows seem to name their sources in different ways."""
        is_active = len(self.counted.firsts) > 0
        return is_active and not self.by_source and self.table.names_no_active_source

    @lazy
    def reasons(self) -> list[Mapping[str, str]]:
        """For each part and key: why the figure is undefined, wherever it is."""
        no_recall = _OTHER_SOURCES if self._is_misnamed else _NONE_JUDGED
        unknown = LIKE_A_LOG + self.advice_for_logs if self.observed_sources is None else ENDLESS

        @cache
        def of_part(has_incidents: bool, has_steps: bool, has_days: bool) -> dict[str, str]:
            no_time = _ALL_OPEN if has_steps else NO_ROWS
            return {
                "incident_recall": no_recall if has_incidents else NO_INCIDENT_TO_CATCH,
                "time_to_detect": NONE_CAUGHT,
                "false_alarms_per_day": unknown if has_days else no_time,
                "time_in_alarm": unknown if has_steps else NO_ROWS,
            }

        amounts = self._concerning(np.ones(len(self.judged), bool)), *self.observation[:2]
        return list(map(of_part, *((amount > 0).tolist() for amount in amounts)))

    def noise(self, threshold: float | None) -> tuple[Stretches, Stretches]:
        """The steps in alarm, and the rearm periods that are false alarms."""
        steps, outside = self.runs(self.counted, threshold), self.unexcused(threshold)
        return self.lanes.steps(steps), self.lanes.steps(outside).periods(self.timing)

    def caught(self, found: Iterable[Catches]) -> Caught:
        counts, recent = np.zeros((2, self.lanes.size), np.int64)
        medians = np.full(self.lanes.size, np.nan)
        for catches in found:
            segments, by_delay = Segments.of_column(catches.parts), stable_order(catches.delays)
            delays = catches.delays[by_delay[stable_order(catches.parts[by_delay])]]
            counts[segments.parts] = segments.sizes
            medians[segments.parts] = median(delays, segments.starts[:-1], segments.sizes)
            recent += np.bincount(catches.parts[self.recent[catches.incidents]], None, len(recent))
        return Caught(counts, recent, medians)

    def at(self, threshold: float | None) -> dict[str, Array]:
        """The figures of each part, by their keys."""
        in_alarm, false_alarms = map(self.lanes.totals, self.noise(threshold))
        return self.figures(self.caught(self.catches(threshold)), false_alarms, in_alarm)

    def figures(
        self, caught: Caught, false_alarms: Array, steps_in_alarm: Array
    ) -> dict[str, Array]:
        """From a value for each part or, of a single part, for each of many thresholds."""
        due, (steps, days, _) = self._due_counts, self.observation
        if len(due) == 1:
            steps, days = steps[0], days[0]
        decided = due + caught.recent
        recall = ratio(caught.incidents, np.nan if self._is_misnamed else decided)
        rate, in_alarm = ratio(false_alarms, days), ratio(steps_in_alarm, steps)
        unknown = np.flatnonzero(self.is_like_a_log(steps_in_alarm))
        in_alarm[unknown] = rate[unknown[false_alarms[unknown] > 0]] = np.nan
        return {
            "caught": caught.incidents,
            "missed": decided - caught.incidents,
            "incident_recall": recall,
            "time_to_detect": caught.median_delays * self.timing.step / SECOND,
            "false_alarms": false_alarms,
            "false_alarms_per_day": rate,
            "time_in_alarm": in_alarm,
        }


def median(ascending: Any, start: Any, count: Any) -> Any:
    """Of `count` sorted delays from `start` on. With arrays of both, of many such slices."""
    return (ascending[start + count // 2] + ascending[start + (count - 1) // 2]) / 2


def last_moments(starts: Array, ends: Array) -> Array:
    """A firing lasts up to its end, so one that ends on the hour does not reach the next hour."""
    return np.asarray(np.maximum(starts, ends - 1))


def of_firings(
    firings: Activity, timing: Timing, observed: Observed
) -> tuple[Activity, Activity, Array]:
    """For firings whose `firsts` and `lasts` are still their starts and ends in microseconds.

    Returns their steps within the observed time, the steps in which they can catch an incident,
    and flags for the firings that overlap that time.
    """
    assert firings.lasts is not None
    lasts, steps = last_moments(firings.firsts, firings.lasts), timing.steps_of(observed)
    seen = (firings.firsts < observed[1]) & (lasts >= observed[0])
    # A firing that has been on for longer than `rearm` tells nobody of a new incident.
    fresh = np.minimum(lasts, firings.firsts + timing.rearm) // timing.step
    firsts, lasts = firings.firsts // timing.step, lasts // timing.step
    clipped = firings._replace(
        firsts=firsts.clip(min=steps.start), lasts=lasts.clip(max=steps.stop - 1)
    )
    return clipped.where(seen), firings._replace(firsts=firsts, lasts=fresh), seen
