"""The incident figures of each part of a period: the library's judge, given a stream's records."""

from collections.abc import Callable
from functools import cached_property
from operator import attrgetter

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.alarms import NO_INCIDENT_TO_CATCH, NO_ROWS, Judge, of_firings
from streameval.metrics.counts import ratio
from streameval.metrics.incidents import ALL_SOURCES, Timing
from streameval.metrics.lanes import Activity
from streameval.monitor.queries.figures import (
    Column,
    Columns,
    Figures,
    Reason,
    Z,
    proportion,
    unknown,
    with_interval,
    without,
)
from streameval.monitor.queries.labels.doubts import Doubt, reason_of
from streameval.monitor.queries.period import Period
from streameval.monitor.storage.origins import Field
from streameval.monitor.storage.records import STRETCH

INCIDENT_KEYS = (
    *("caught", "missed", "incident_recall", "time_to_detect"),
    *("false_alarms", "false_alarms_per_day", "time_in_alarm"),
)

_SILENCE = "a source that sends only its firings cannot be told from one that has stopped"
_NO_TIME = f"{NO_ROWS}, or all lie under an open incident"
_VERSION_UNSEEN = "firings do not tell when a version was running"


def _timing(period: Period) -> Timing:
    settings = period.stream.settings
    return Timing(settings.alarm_step, settings.rearm, settings.tolerance)


def judge_of(
    period: Period,
    counted: Activity,
    catching: Activity,
    groups: int | None = None,
    *,
    by_source: bool = False,
) -> Judge:
    """The library's judge for a period. `groups` is the number of versions that it judges apart."""
    start, end, sources = period.start, period.end, None
    if period.stream.settings.signal == "scores":
        start = max(start, period.watched_from)
        end = min(end, (period.stream.progress.newest or 0) + 1)
    else:
        sources = np.unique(period.stream.origins.by("source").of_origin[period.origins])
        if by_source or groups is not None or not len(sources):
            sources = np.array([ALL_SOURCES])
    return Judge(
        table=period.incidents,
        timing=_timing(period),
        counted=counted,
        catching=catching,
        judged=period.judged,
        excusing=period.nearby,
        span=(start, end),
        present=period.present,
        observed_sources=sources,
        advice_for_logs='send such a log to a stream with signal = "firings"',
        groups=1 if groups is None else groups,
        by_source=by_source,
        # A version cannot miss what happened while another ran.
        misses_when_silent=groups is None and "version" not in period.only,
    )


class PartAlarms:
    """Of `size` parts: the groups of `origins.by(by)`, and then any sources that have no rows.

    A threshold of None stands for the alarms as they fired.
    """

    def __init__(
        self, period: Period, by: Field | None, size: int, *, any_threshold: bool = False
    ) -> None:
        self._period, self._by, self._size = period, by, size
        self._any_threshold = any_threshold
        settings, self._table = period.stream.settings, period.incidents
        self._has_scores = settings.signal == "scores"
        self._is_of_versions = by == "version" or "version" in period.only
        self.knows_misses = self._has_scores or not self._is_of_versions

    @cached_property
    def _reads_stretches(self) -> bool:
        """Many rows have too many peaks to be judged quickly, so most of those are left out."""
        many = self._period.rows.sum() > self._period.stream.settings.exact_rows
        return bool(many and self._has_scores and not self._any_threshold)

    @cached_property
    def _of_all_peaks(self) -> "PartAlarms":
        return PartAlarms(self._period, self._by, self._size, any_threshold=True)

    def judge_from(self, threshold: float | None) -> Judge:
        """A judge for thresholds from this one up. `judge` may know none below the stream's."""
        is_lower = threshold is not None and threshold < self._period.stream.settings.threshold
        return self._of_all_peaks.judge if is_lower and self._reads_stretches else self.judge

    def _activity(self, records: Array) -> Activity:
        """Of peaks, stretches or firings. The times of firings still have to become steps."""
        origins, numbers = self._period.stream.origins, records["origin"].astype(np.intp)
        sources = origins.by("source").of_origin[numbers]
        versions = origins.by("version").of_origin[numbers] if self._by == "version" else None
        if not self._has_scores:
            return Activity(sources, records["first"], records["last"], versions)
        steps, lasts = records["step"].copy(), records["last"] if records.dtype == STRETCH else None
        return Activity(sources, steps, lasts, versions, records["score"], records["fired"])

    @cached_property
    def _evidence(self) -> tuple[Activity, Activity, Array]:
        """The period's activity, that around its incidents, and its parts with endless firings."""
        period, around = self._period, self._period.around_incidents
        if self._has_scores:
            records = attrgetter("stretches" if self._reads_stretches else "peaks")
            counted = self._activity(records(period))
            catching = counted if around is period else self._activity(records(around))
            return counted, catching, np.empty(0, np.int64)
        firings, span = around.firings, (period.start, period.end)
        counted, catching, seen = of_firings(self._activity(firings), _timing(period), span)
        endless = firings["origin"][seen & (firings["first"] == firings["last"])]
        return (
            counted,
            catching,
            period.stream.origins.by(*filter(None, [self._by])).of_origin[endless],
        )

    @cached_property
    def judge(self) -> Judge:
        counted, catching, _ = self._evidence
        groups = self._size if self._by == "version" else None
        return judge_of(self._period, counted, catching, groups, by_source=self._by == "source")

    def why(self, key: str) -> Callable[[int], str]:
        """The judge's reason for each part in which this figure is undefined."""
        return lambda part: self.judge.reasons[part][key]

    def at(self, threshold: float | None) -> Columns:
        """The incident figures, with the intervals of the rates."""
        if not self._period.has_incidents:  # then the peaks need not be read
            nothing = np.zeros(self._size)
            columns = self._columns(dict.fromkeys(INCIDENT_KEYS, nothing), nothing, nothing)
            return without(columns, list(columns), self._period.why_no_incidents)
        judge = self.judge_from(threshold)
        columns = self._columns(judge.at(threshold), judge.incident_counts, judge.observation.days)
        columns["time_in_alarm"].values[self._evidence[2]] = np.nan
        if not self.knows_misses:
            keys = "missed", "pending_incidents", "incident_recall"
            rates = "false_alarms_per_day", "time_in_alarm"
            return without(columns, keys + rates, _VERSION_UNSEEN)
        return columns

    def _columns(self, figures: dict[str, Array], incidents: Array, days: Array) -> Columns:
        """The judge's figures, with their reasons and intervals."""
        caught, missed, recall = (figures[key] for key in ("caught", "missed", "incident_recall"))
        why = self.why("incident_recall")
        days = np.where(np.isnan(figures["false_alarms_per_day"]), np.nan, days)
        return {
            "caught": Column(caught),
            "missed": Column(missed),
            "pending_incidents": Column(incidents - caught - missed),
            **incident_recall(np.where(np.isnan(recall), np.nan, caught), missed, why),
            "time_to_detect": Column(figures["time_to_detect"], self.why("time_to_detect")),
            **_false_alarms(figures["false_alarms"], days, self.why("false_alarms_per_day")),
            "time_in_alarm": Column(figures["time_in_alarm"], self.why("time_in_alarm")),
        }

    def coverage(self) -> Columns:
        """How long each part was observed, and how many incidents it missed by sending nothing."""
        if not self._period.has_incidents:
            no_days = Column(np.full(self._size, np.nan), self._period.why_no_incidents)
            none = Column(np.zeros(self._size, np.int64))
            return {"observed_days": no_days, "open_days": no_days, "silent_incidents": none}
        columns = {
            "observed_days": Column(self.judge.observation.days),
            "open_days": Column(self.judge.observation.open_days),
            "silent_incidents": Column(self.judge.silent_counts()),
        }
        if self._has_scores:
            return columns
        if self._is_of_versions:
            columns = without(columns, ["observed_days", "open_days"], _VERSION_UNSEEN)
        return without(columns, ["silent_incidents"], _SILENCE)

    def false_alarms_between(self, edges: Array) -> Columns:
        """Of a single part, as fired: the false alarms from each of these times up to the next."""
        if not self._period.has_incidents:  # then the peaks need not be read
            nothing = np.zeros(len(edges) - 1)
            columns = _false_alarms(nothing, nothing, "") | {"observed_days": Column(nothing)}
            return without(columns, list(columns), self._period.why_no_incidents)
        judge = self.judge
        in_alarm, false = judge.noise(None)
        counts, days = judge.periods_between(false, edges), judge.days_between(edges)
        if judge.is_like_a_log(judge.lanes.totals(in_alarm))[0]:
            why = judge.reasons[0]["time_in_alarm"]
            columns = _false_alarms(counts, np.where(counts > 0, np.nan, days), why)
        else:
            columns = _false_alarms(counts, days, _NO_TIME)
        columns["observed_days"] = Column(days)
        if not self.knows_misses:
            return without(columns, ["false_alarms_per_day", "observed_days"], _VERSION_UNSEEN)
        return columns

    def _in_order(self) -> Array:
        """Of a single part: the incidents that it can catch, by index, oldest first."""
        return self._table.oldest_first(
            self.judge.heard[1] if self._is_of_versions else self._period.judged
        )

    def missed(self, threshold: float | None) -> Figures:
        """Of a single part: `missed_incidents`, which names each of them, oldest first."""
        if not self._has_scores and (threshold is not None or self._is_of_versions):
            reason = _VERSION_UNSEEN if threshold is None else reason_of(Doubt.FIRINGS)
            return unknown(["missed_incidents"], reason)
        if not self._period.judged.any():
            return {"missed_incidents": []}
        which = self._in_order()
        which = which[
            np.isnan(self.judge_from(threshold).delays(threshold)[which])
            & ~self.judge.recent[which]
        ]
        silent = (~self.judge.heard[1][which]).tolist() if self._has_scores else [None] * len(which)
        named = zip(self._table.written(which), silent, strict=True)
        return {"missed_incidents": [incident | {"silent": flag} for incident, flag in named]}

    def outcomes(self) -> list[Figures]:
        """Of a single part: what became of each incident as the alarms fired, oldest first."""
        if not self._period.judged.any():
            return []
        which, delays = self._in_order(), self.judge.delays(None)
        uncaught = np.where(self.judge.heard[1] | (not self._has_scores), "missed", "no data")
        uncaught = np.where(self.judge.recent, "pending", uncaught)
        outcomes = np.where(np.isnan(delays), uncaught, "caught")[which].tolist()
        each = zip(self._table.named(which), outcomes, delays[which].tolist(), strict=True)
        return [
            {"id": name, "title": None, **span.written(), "outcome": outcome, "delay": delay}
            for (name, span), outcome, delay in each
        ]


def incident_recall(caught: Array, missed: Array, why: Reason = NO_INCIDENT_TO_CATCH) -> Columns:
    return proportion("incident_recall", caught, missed, why)


def _false_alarms(counts: Array, days: Array, why: Reason) -> Columns:
    # The score interval of a Poisson count, which is to a rate what Wilson's is to a share.
    centre, margin = counts + Z * Z / 2, Z * np.sqrt(counts + Z * Z / 4)
    low, high = ratio((centre - margin) * (counts > 0), days), ratio(centre + margin, days)
    rate = with_interval("false_alarms_per_day", ratio(counts, days), (low, high), why)
    return {"false_alarms": Column(counts), **rate}
