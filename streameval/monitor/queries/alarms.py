"""The incident figures of each part of a period: the library's judge, given a stream's records."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import DAY
from streameval.metrics.alarms import (
    ENDLESS,
    NO_INCIDENT_TO_CATCH,
    NONE_CAUGHT,
    UNOBSERVED,
    Judge,
    of_firings,
)
from streameval.metrics.counts import ratio
from streameval.metrics.incidents import Timing
from streameval.metrics.lanes import Activity, Stretches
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
from streameval.monitor.queries.keyed import ONLY_FIRINGS
from streameval.monitor.queries.period import Period
from streameval.monitor.storage.origins import Field

NO_INCIDENTS = "no incidents are filed for this stream"
INCIDENT_KEYS = (
    *("caught", "missed", "incident_recall", "time_to_detect"),
    *("false_alarms", "false_alarms_per_day", "time_in_alarm"),
)

_SILENCE = "a source that sends only its firings cannot be told from one that has stopped"
_VERSION_UNSEEN = "firings do not tell when a version was running"


class PartAlarms:
    """Of `size` parts: the groups of `origins.by(by)`, and then any sources that have no rows.

    A threshold of None stands for the alarms as they fired.
    """

    def __init__(self, period: Period, by: Field | None, size: int) -> None:
        self._period, self._by, self._size = period, by, size
        settings, self._table = period.stream.settings, period.incidents
        self._timing = Timing(settings.alarm_step, settings.rearm, settings.tolerance)
        self._has_scores = settings.signal == "scores"
        self._is_of_versions = by == "version" or "version" in period.only
        self.knows_misses = self._has_scores or not self._is_of_versions

    def _activity(self, records: Array) -> Activity:
        """Of peaks, or of firings, whose times then still have to be turned into steps."""
        origins, numbers = self._period.stream.origins, records["origin"].astype(np.intp)
        sources = origins.by("source").of_origin[numbers]
        versions = origins.by("version").of_origin[numbers] if self._by == "version" else None
        if not self._has_scores:
            return Activity(sources, records["first"], records["last"], versions)
        steps = records["step"].copy()
        return Activity(sources, steps, None, versions, records["score"], records["fired"])

    @cached_property
    def _evidence(self) -> tuple[Activity, Activity, Array]:
        """The period's activity, that around its incidents, and its parts with endless firings."""
        period, around = self._period, self._period.around_incidents
        if self._has_scores:
            counted = self._activity(period.peaks)
            whole = counted if around is period else self._activity(around.peaks)
            return counted, whole, np.empty(0, np.int64)
        firings, span = around.firings, (period.start, period.end)
        counted, whole, seen = of_firings(self._activity(firings), self._timing, span)
        endless = firings["origin"][seen & (firings["first"] == firings["last"])]
        return (
            counted,
            whole,
            period.stream.origins.by(*filter(None, [self._by])).of_origin[endless],
        )

    @cached_property
    def judge(self) -> Judge:
        period, (counted, whole, _) = self._period, self._evidence
        judge = Judge(
            table=self._table,
            timing=self._timing,
            counted=counted,
            whole=whole,
            judged=period.judged,
            excusing=period.nearby,
            groups=self._size if self._by == "version" else 1,
            by_source=self._by == "source",
            # A version cannot miss what happened while another ran.
            misses_when_silent=not self._is_of_versions,
        )
        if self._has_scores:
            return judge
        sources = np.unique(period.stream.origins.by("source").of_origin[period.origins])
        count = 1 if self._by else max(1, len(sources))
        return replace(judge, observed=(period.start, period.end), observed_sources=count)

    def at(self, threshold: float | None) -> Columns:
        """The incident figures, with the intervals of the rates."""
        if not self._period.has_incidents:  # then the peaks need not be read
            nothing = np.zeros(self._size)
            columns = _columns(dict.fromkeys(INCIDENT_KEYS, nothing), nothing)
            return without(columns, INCIDENT_KEYS, NO_INCIDENTS)
        columns = _columns(self.judge.at(threshold), self.judge.observation[1])
        if len(endless := self._evidence[2]):
            columns["time_in_alarm"].values[endless] = np.nan
            columns["time_in_alarm"] = columns["time_in_alarm"]._replace(why=ENDLESS)
        if not self.knows_misses:
            keys = "missed", "incident_recall", "false_alarms_per_day", "time_in_alarm"
            return without(columns, keys, _VERSION_UNSEEN)
        return columns

    def coverage(self) -> Columns:
        """How long each part was observed, and how many incidents it missed by sending nothing."""
        if not self._period.has_incidents:
            return {
                "observed_days": Column(np.full(self._size, np.nan), NO_INCIDENTS),
                "silent_incidents": Column(np.zeros(self._size, np.int64)),
            }
        columns = {
            "observed_days": Column(self.judge.observation[1]),
            "silent_incidents": Column(self.judge.incident_counts - self.judge.heard[0]),
        }
        if self._has_scores:
            return columns
        if self._is_of_versions:
            columns = without(columns, ["observed_days"], _VERSION_UNSEEN)
        return without(columns, ["silent_incidents"], _SILENCE)

    def false_alarms_between(self, edges: Array) -> Columns:
        """Of a single part, as fired: the false alarms from each of these times up to the next."""
        period, judge, rearm = self._period, self.judge, self._timing.rearm

        def counted(periods: Stretches) -> Array:
            return np.diff(np.sort(periods.each() * rearm).clip(edges[0]).searchsorted(edges))

        false = counted(judge.noise(None)[1])
        if self._has_scores:
            days = counted(judge.active_steps.periods(self._timing)) * rearm / DAY
        else:
            lengths = np.diff(edges.clip(period.start, period.end))
            days = judge.observation[1] * ratio(lengths, period.end - period.start)
        columns = _false_alarms(false, days) | {"observed_days": Column(days, UNOBSERVED)}
        if not period.has_incidents:
            return without(columns, list(columns), NO_INCIDENTS)
        if not self.knows_misses:
            return without(columns, ["false_alarms_per_day", "observed_days"], _VERSION_UNSEEN)
        return columns

    def _in_order(self) -> Array:
        """Of a single part: the incidents that it can catch or miss, by index, oldest first."""
        return self._table.oldest_first(
            self.judge.heard[1] if self._is_of_versions else self._period.judged
        )

    def missed(self, threshold: float | None) -> Figures:
        """Of a single part: `missed_incidents`, which names each of them, oldest first."""
        if not self._has_scores and (threshold is not None or self._is_of_versions):
            reason = _VERSION_UNSEEN if threshold is None else ONLY_FIRINGS
            return unknown(["missed_incidents"], reason)
        if not self._period.judged.any():
            return {"missed_incidents": []}
        which = self._in_order()
        which = which[np.isnan(self.judge.delays(threshold)[which])]
        silent = (~self.judge.heard[1][which]).tolist() if self._has_scores else [None] * len(which)
        named = zip(self._table.written(which), silent, strict=True)
        return {"missed_incidents": [incident | {"silent": flag} for incident, flag in named]}

    def outcomes(self) -> list[Figures]:
        """Of a single part: what became of each incident as the alarms fired, oldest first."""
        if not self._period.judged.any():
            return []
        which, delays = self._in_order(), self.judge.delays(None)
        uncaught = np.where(self.judge.heard[1] | (not self._has_scores), "missed", "no data")
        outcomes = np.where(np.isnan(delays), uncaught, "caught")[which].tolist()
        each = zip(self._table.named(which), outcomes, delays[which].tolist(), strict=True)
        return [
            {"id": name, "title": None, **span.written(), "outcome": outcome, "delay": delay}
            for (name, span), outcome, delay in each
        ]


def _columns(figures: dict[str, Array], days: Array) -> Columns:
    """The judge's figures, with their reasons and intervals."""
    caught, missed = figures["caught"], figures["missed"]
    return {
        "caught": Column(caught),
        "missed": Column(missed),
        **incident_recall(caught, missed),
        "time_to_detect": Column(figures["time_to_detect"], NONE_CAUGHT),
        **_false_alarms(figures["false_alarms"], days),
        "time_in_alarm": Column(figures["time_in_alarm"], UNOBSERVED),
    }


def incident_recall(caught: Array, missed: Array) -> Columns:
    return proportion("incident_recall", caught, missed, NO_INCIDENT_TO_CATCH)


def _false_alarms(counts: Array, days: Array) -> Columns:
    # The score interval of a Poisson count, which is to a rate what Wilson's is to a share.
    centre, margin = counts + Z * Z / 2, Z * np.sqrt(counts + Z * Z / 4)
    low, high = ratio((centre - margin) * (counts > 0), days), ratio(centre + margin, days)
    rate = with_interval("false_alarms_per_day", ratio(counts, days), (low, high), UNOBSERVED)
    return {"false_alarms": Column(counts), **rate}
