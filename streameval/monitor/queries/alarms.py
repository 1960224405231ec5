"""The incident figures of each part of a period, from its peak scores or its firings."""

from collections.abc import Iterable
from dataclasses import fields, replace
from functools import cached_property

import numpy as np

from streameval.core import stable_order
from streameval.inputs.arrays import Array
from streameval.inputs.times import DAY, SECOND
from streameval.metrics.alarms import Judgement, step_range
from streameval.metrics.counts import ratio
from streameval.monitor.queries.figures import (
    Column,
    Columns,
    Figures,
    Z,
    proportion,
    unknown,
    with_interval,
    without,
)
from streameval.monitor.queries.incident_table import ALL_SOURCES
from streameval.monitor.queries.keyed import ONLY_FIRINGS
from streameval.monitor.queries.period import Period, last_moments
from streameval.monitor.queries.timeline import Activity, Catches, Stretches, Timeline
from streameval.monitor.storage.origins import Field
from streameval.results.alarms import AlarmPoint, AlarmsResult
from streameval.state.peaks import Peaks
from streameval.state.segments import Segments

NO_INCIDENTS = "no incidents are filed for this stream"
INCIDENT_KEYS = [field.name for field in fields(AlarmPoint) if field.name != "threshold"]

_UNOBSERVED = "there are no rows"
_NO_END = "a firing has no end, so its length is unknown"
_SILENCE = "a source that sends only its firings cannot be told from one that has stopped"
_VERSION_UNSEEN = "firings do not tell when a version was running"


class PartAlarms:
    """Of `size` parts: the groups of `origins.by(by)`, and then any sources that have no rows.

    A threshold of None stands for the alarms as they fired.
    """

    def __init__(self, period: Period, by: Field | None, size: int) -> None:
        self._period, self._by, self._size = period, by, size
        self._settings, self._table = period.stream.settings, period.incidents
        self._has_scores = self._settings.signal == "scores"
        # A version cannot miss what happened while another ran.
        self._is_of_versions = by == "version" or "version" in period.only

    @cached_property
    def _records(self) -> tuple[Array, Array]:
        """The peaks or firings of the period, and those over the full length of its incidents."""
        period = self._period
        if self._has_scores:
            return period.peaks, period.around_incidents.peaks
        around = period.around_incidents.firings
        return around[
            (around["first"] < period.end) & (last_moments(around) >= period.start)
        ], around

    def _activity(self, records: Array) -> Activity:
        origins, step = self._period.stream.origins, self._settings.alarm_step
        numbers = records["origin"].astype(np.intp)
        parts = origins.by(*filter(None, [self._by])).of_origin[numbers]
        sources = origins.by("source").of_origin[numbers]
        if self._has_scores:
            return Activity(parts, sources, records["step"].copy(), None)
        return Activity(parts, sources, records["first"] // step, last_moments(records) // step)

    @cached_property
    def _own(self) -> Activity:
        own = self._activity(self._records[0])
        if own.lasts is None:
            return own
        steps = step_range((self._period.start, self._period.end), self._settings.alarm_step)
        return own._replace(
            firsts=np.maximum(own.firsts, steps.start), lasts=np.minimum(own.lasts, steps.stop - 1)
        )

    @cached_property
    def _around(self) -> Activity:
        own, around = self._records
        return self._own if around is own else self._activity(around)

    @cached_property
    def _timeline(self) -> Timeline:
        around, sources = self._around, len(self._period.stream.origins.by("source").names)
        lasts = around.firsts if around.lasts is None else around.lasts
        ends = (int(around.firsts.min()), int(lasts.max())) if len(lasts) else (0, 0)
        return Timeline(self._table, self._settings, self._size, sources, *ends)

    def _fired(self, activity: Activity, records: Array, threshold: float | None) -> Activity:
        if not self._has_scores:
            return activity
        flags = records["fired"] if threshold is None else records["score"] >= threshold
        return activity.where(flags)

    def _catches(self, threshold: float | None) -> Iterable[Catches]:
        fired = self._fired(self._around, self._records[1], threshold)
        return self._timeline.catches(fired, self._period.judged)

    @cached_property
    def _heard(self) -> tuple[Array, Array]:
        """How many incidents each part sent rows during, and flags for those of any part."""
        counts, flags = np.zeros(self._size, np.int64), np.zeros(len(self._table.firsts), bool)
        if self._period.judged.any():
            for catches in self._timeline.catches(self._around, self._period.judged):
                counts += np.bincount(catches.parts, minlength=self._size)
                flags[catches.incidents] = True
        return counts, flags

    @cached_property
    def _judged(self) -> Array:
        """How many incidents each part can catch or miss."""
        if self._is_of_versions:
            return self._heard[0]
        sources = self._table.sources[self._period.judged]
        if self._by is None:
            return np.array([len(sources)])
        counts = np.bincount(sources - ALL_SOURCES, minlength=self._size + 1)
        return np.asarray(counts[0] + counts[1:])

    @cached_property
    def _observed_steps(self) -> Stretches:
        return self._timeline.steps(self._timeline.runs(self._own))

    def _noise(self, threshold: float | None) -> tuple[Stretches, Stretches]:
        """The steps in alarm, and the rearm periods that are false alarms."""
        timeline = self._timeline
        runs = timeline.runs(self._fired(self._own, self._records[0], threshold))
        outside = timeline.steps(timeline.outside(runs, self._period.nearby))
        return timeline.steps(runs), outside.periods(self._settings)

    @cached_property
    def observed(self) -> tuple[Array, Array]:
        """The observed steps and days of each part, summed over its sources."""
        period, settings = self._period, self._settings
        if self._has_scores:
            steps = self._observed_steps
            periods = steps.periods(settings).sizes(self._size)
            return steps.sizes(self._size), periods * settings.rearm / DAY
        of_origin = period.stream.origins.by("source").of_origin
        sources = 1 if self._by else max(1, len(np.unique(of_origin[period.origins])))
        each = np.full(self._size, float(sources) if period.start < period.end else 0.0)
        steps_each = len(step_range((period.start, period.end), settings.alarm_step))
        return each * steps_each, each * (period.end - period.start) / DAY

    def at(self, threshold: float | None) -> Columns:
        """The incident figures, with the intervals of the rates."""
        caught, medians = np.zeros(self._size, np.int64), np.full(self._size, np.nan)
        in_alarm = false = steps = days = np.zeros(self._size, np.int64)
        if self._period.has_incidents:
            for catches in self._catches(threshold):
                parts, counts, delays = _median_delays(catches)
                caught[parts], medians[parts] = counts, delays * self._settings.alarm_step / SECOND
            in_alarm, false = (found.sizes(self._size) for found in self._noise(threshold))
            steps, days = self.observed
        missed = self._judged - caught
        columns = {
            "caught": Column(caught),
            "missed": Column(missed),
            **proportion("incident_recall", caught, missed, "there are no incidents"),
            "time_to_detect": Column(medians, "no incident was caught"),
            **_false_alarms(false, days),
            "time_in_alarm": Column(ratio(in_alarm, steps), _UNOBSERVED),
        }
        if not self._period.has_incidents:
            return without(columns, INCIDENT_KEYS, NO_INCIDENTS)
        return columns if self._has_scores else self._as_far_as_firings_tell(columns)

    def _as_far_as_firings_tell(self, columns: Columns) -> Columns:
        firings = self._records[0]
        endless = self._own.parts[firings["first"] == firings["last"]]
        in_alarm, why = columns["time_in_alarm"]
        in_alarm[endless] = np.nan
        columns["time_in_alarm"] = Column(in_alarm, _NO_END if len(endless) else why)
        keys = "missed", "incident_recall", "false_alarms_per_day", "time_in_alarm"
        return without(columns, keys, _VERSION_UNSEEN) if self._is_of_versions else columns

    def coverage(self) -> Columns:
        """How long each part was observed, and how many incidents it missed by sending nothing."""
        if not self._period.has_incidents:
            return {
                "observed_days": Column(np.full(self._size, np.nan), NO_INCIDENTS),
                "silent_incidents": Column(np.zeros(self._size, np.int64)),
            }
        columns = {
            "observed_days": Column(self.observed[1]),
            "silent_incidents": Column(self._judged - self._heard[0]),
        }
        if self._has_scores:
            return columns
        columns = without(columns, ["silent_incidents"], _SILENCE)
        return without(columns, ["observed_days"] * self._is_of_versions, _VERSION_UNSEEN)

    def false_alarms_between(self, edges: Array) -> Columns:
        """Of a single part, as fired: the false alarms from each of these times up to the next."""
        period, rearm = self._period, self._settings.rearm

        def counted(periods: Stretches) -> Array:
            return np.diff(np.sort(periods.each() * rearm).clip(edges[0]).searchsorted(edges))

        false = counted(self._noise(None)[1])
        if self._has_scores:
            days = counted(self._observed_steps.periods(self._settings)) * rearm / DAY
        else:
            lengths = np.diff(edges.clip(period.start, period.end))
            days = self.observed[1] * ratio(lengths, period.end - period.start)
        columns = _false_alarms(false, days) | {"observed_days": Column(days, _UNOBSERVED)}
        if not period.has_incidents:
            return without(columns, list(columns), NO_INCIDENTS)
        if self._is_of_versions and not self._has_scores:
            return without(columns, ["false_alarms_per_day", "observed_days"], _VERSION_UNSEEN)
        return columns

    def _in_order(self) -> Array:
        """Of a single part: the incidents that it can catch or miss, by index, oldest first."""
        return self._table.oldest_first(
            self._heard[1] if self._is_of_versions else self._period.judged
        )

    def missed(self, threshold: float | None) -> Figures:
        """Of a single part: `missed_incidents`, which names each of them, oldest first."""
        if not self._has_scores and (threshold is not None or self._is_of_versions):
            reason = _VERSION_UNSEEN if threshold is None else ONLY_FIRINGS
            return unknown(["missed_incidents"], reason)
        if not self._period.judged.any():
            return {"missed_incidents": []}
        which, caught = self._in_order(), np.zeros(len(self._table.firsts), bool)
        for catches in self._catches(threshold):
            caught[catches.incidents] = True
        which = which[~caught[which]]
        silent = (~self._heard[1][which]).tolist() if self._has_scores else [None] * len(which)
        named = zip(self._table.written(which), silent, strict=True)
        return {"missed_incidents": [incident | {"silent": flag} for incident, flag in named]}

    def outcomes(self) -> list[Figures]:
        """Of a single part: what became of each incident as the alarms fired, oldest first."""
        if not self._period.judged.any():
            return []
        which, delays = self._in_order(), np.full(len(self._table.firsts), np.nan)
        for catches in self._catches(None):
            delays[catches.incidents] = catches.delays * self._settings.alarm_step / SECOND
        uncaught = np.where(self._heard[1] | (not self._has_scores), "missed", "no data")
        outcomes = np.where(np.isnan(delays), uncaught, "caught")[which].tolist()
        each = zip(self._table.named(which), outcomes, delays[which].tolist(), strict=True)
        return [
            {"id": name, "title": None, **span.written(), "outcome": outcome, "delay": delay}
            for (name, span), outcome, delay in each
        ]

    def result(self) -> AlarmsResult:
        """Of a single part with scores: the library's result, which can search the thresholds."""
        own = self._judgement(self._own, self._records[0], np.flatnonzero(self._period.nearby))
        judge = self._judgement(self._around, self._records[1], self._in_order())
        return AlarmsResult(replace(own, catches=judge))

    def _judgement(self, activity: Activity, peaks: Array, incidents: Array) -> Judgement:
        found = Peaks.of_rows([(activity.sources, activity.firsts, peaks["score"].copy())])
        return Judgement(
            found.compacted(),
            [self._table.source_names[source] for source in found.segments.parts.tolist()],
            tuple(span.incident() for _, span in self._table.named(incidents)),
            self._settings.alarm_step,
            self._settings.rearm,
            self._settings.tolerance,
        )


def _median_delays(catches: Catches) -> tuple[Array, Array, Array]:
    """The parts that have catches, how many each has, and their median delay."""
    segments, delays = Segments.of_column(catches.parts), catches.delays
    by_delay = stable_order(delays)
    delays = delays[by_delay[stable_order(catches.parts[by_delay])]]
    starts, counts = segments.starts[:-1], segments.sizes
    middles = delays[starts + counts // 2] + delays[starts + (counts - 1) // 2]
    return segments.parts, counts, middles / 2


def _false_alarms(counts: Array, days: Array) -> Columns:
    # The score interval of a Poisson count, which is to a rate what Wilson's is to a share.
    centre, margin = counts + Z * Z / 2, Z * np.sqrt(counts + Z * Z / 4)
    low, high = ratio((centre - margin) * (counts > 0), days), ratio(centre + margin, days)
    rate = with_interval("false_alarms_per_day", ratio(counts, days), (low, high), _UNOBSERVED)
    return {"false_alarms": Column(counts), **rate}
