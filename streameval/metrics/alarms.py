"""A detector's scores judged by incidents: catches against false alarms, at any threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
from sortedcontainers import SortedList

from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label
from streameval.inputs.times import DAY, SECOND
from streameval.metrics.counts import ratio
from streameval.metrics.incidents import (
    Catches,
    Coverage,
    Incident,
    IncidentSteps,
    Observed,
    Source,
    split_by,
)
from streameval.metrics.lazy import lazy
from streameval.state.peaks import Peaks
from streameval.state.segments import changes


@dataclass(eq=False)
class Judgement:
    """Durations are in microseconds."""

    peaks: Peaks
    sources: Sequence[Label]
    incidents: tuple[Incident, ...]  # an alarm within any of these is not false
    step: int
    rearm: int
    tolerance: int
    # If given, its incidents and scores decide what was caught and missed.
    catches: "Judgement | None" = None
    # If given, every source was observed for all of this time, whether it sent scores or not.
    observed: Observed | None = None

    def during(self, observed: Observed) -> "Judgement":
        """Over this time alone. An incident that reaches into it is judged over its full length."""
        steps, counted = self.peaks.steps, step_range(observed, self.step)
        kept = np.flatnonzero((steps >= counted.start) & (steps < counted.stop))
        peaks = Peaks(self.peaks.segments.keep(kept), steps[kept], self.peaks.scores[kept])
        whole = replace(self, incidents=split_by(observed, self.incidents)[0])
        return replace(self, peaks=peaks, catches=whole, observed=observed)

    @property
    def judged(self) -> tuple[Incident, ...]:
        """The incidents that count as caught or missed."""
        return (self.catches or self).incidents

    @lazy
    def places(self) -> dict[Source, slice]:
        """Where the steps of each source lie in `peaks`, for the sources that have any."""
        parts, starts = (column.tolist() for column in self.peaks.segments)
        return {
            self.sources[part] if self.sources else None: slice(*ends)
            for part, ends in zip(parts, pairwise(starts), strict=True)
        }

    @lazy
    def _coverage(self) -> Coverage:
        incidents = IncidentSteps(self.incidents, self.step, self.tolerance)
        return Coverage(self.peaks, self.places, incidents)

    @property
    def of_judged(self) -> Coverage:
        """The steps of the incidents that count as caught or missed."""
        return self.catches.of_judged if self.catches else self._coverage

    @lazy
    def records(self) -> list[tuple[Array, Array]]:
        """Per judged incident: each score that tops all before it, and its delay in steps."""
        return self.of_judged.records()

    @lazy
    def _period_firsts(self) -> Array:
        periods = self.peaks.steps * self.step // self.rearm
        return np.flatnonzero(changes(periods, self.peaks.segments))

    def _seen(self, steps: int, periods: int, sources: int) -> tuple[int, float]:
        """The observed steps and days of sources with scores in this many steps and periods."""
        if self.observed is None:
            return steps, periods * self.rearm / DAY
        start, end = self.observed
        return sources * len(step_range(self.observed, self.step)), sources * (end - start) / DAY

    @lazy
    def _seen_in_all(self) -> tuple[int, float]:
        return self._seen(len(self.peaks.steps), len(self._period_firsts), len(self.sources) or 1)

    @property
    def observed_steps(self) -> int:
        return self._seen_in_all[0]

    @property
    def observed_days(self) -> float:
        return self._seen_in_all[1]

    @lazy
    def incident_peaks(self) -> Array:
        """The highest score of each incident that has one, ascending."""
        return np.sort(np.array([found[-1] for found, _ in self.records if len(found)], np.float64))

    @lazy
    def _period_peaks(self) -> Array:
        """The highest score of each rearm period outside incidents, or NaN if it has none."""
        outside = np.where(self._coverage.outside(), self.peaks.scores.astype(np.float64), np.nan)
        return np.fmax.reduceat(outside, self._period_firsts)

    @lazy
    def _other_peaks(self) -> tuple[Array, Array]:
        """The highest scores of the rearm periods outside incidents, and of the steps."""
        periods, scores = self._period_peaks, self.peaks.scores.astype(np.float64)
        return np.sort(periods[~np.isnan(periods)]), np.sort(scores)

    @lazy
    def _delays(self) -> tuple[Array, Array]:
        """The scores at which a delay changes, and the median once 0, 1, 2, ... of them fire."""
        events = [
            (score, incident, delay)
            for incident, (scores, delays) in enumerate(self.records)
            for score, delay in zip(scores.tolist(), delays.tolist(), strict=True)
        ]
        events.sort(reverse=True)
        current: dict[int, int] = {}
        delays: SortedList[int] = SortedList()
        medians = [math.nan]
        for _, incident, delay in events:
            if incident in current:
                delays.remove(current[incident])
            current[incident] = delay
            delays.add(delay)
            middle = delays[len(delays) // 2] + delays[(len(delays) - 1) // 2]
            medians.append(middle * self.step / (2 * SECOND))
        return np.array([score for score, _, _ in reversed(events)]), np.array(medians)

    def thresholds(self) -> Array:
        """Each distinct score of a step, highest first."""
        return np.union1d(self.incident_peaks, self._other_peaks[1])[::-1]

    def _caught(self, thresholds: Array) -> tuple[Array, Array]:
        """At each threshold, the incidents that are caught, and their median delay in seconds."""
        if len(thresholds) != 1:
            changed_at, medians = self._delays
            return _firing(self.incident_peaks, thresholds), medians[
                _firing(changed_at, thresholds)
            ]
        # One threshold needs no history of each incident's delay, which can be incidents x steps.
        delays = self.of_judged.delays(thresholds[0])
        return np.array([len(delays)]), np.array([median_seconds(delays, self.step)])

    def at(self, thresholds: Array) -> dict[str, Array]:
        """The figures at each threshold."""
        caught, time_to_detect = self._caught(thresholds)
        false_alarms, firing = (_firing(scores, thresholds) for scores in self._other_peaks)
        steps, days = self._seen_in_all
        return figures(caught, len(self.judged), time_to_detect, false_alarms, days, firing, steps)

    def caught_at(self, threshold: float) -> Catches:
        judge = self.catches or self
        fires = judge.peaks.scores.astype(np.float64) >= threshold
        fired = ((name, judge.peaks.steps[own][fires[own]]) for name, own in judge.places.items())
        return Catches(self.of_judged.incidents, ((name, steps, steps) for name, steps in fired))

    def by_source(self, threshold: float) -> dict[Source, dict[str, Array]]:
        """The figures at a threshold of each source that has scores, or that an incident names."""
        catches, found = self.caught_at(threshold), {}
        fires = self.peaks.scores.astype(np.float64) >= threshold
        names = [*self.sources, *(self.catches or self).sources, *catches.incidents.named]
        for source in dict.fromkeys(names):
            own, delays = self.places.get(source, slice(0, 0)), catches.of_source(source)[1]
            periods = self._period_peaks[
                slice(*self._period_firsts.searchsorted((own.start, own.stop)))
            ]
            steps, days = self._seen(own.stop - own.start, len(periods), 1)
            found[source] = figures(
                len(delays),
                len(catches.incidents.concerning(source)),
                median_seconds(delays, self.step),
                np.count_nonzero(periods >= threshold),
                days,
                np.count_nonzero(fires[own]),
                steps,
            )
        return found


def figures(
    caught: Any,
    incidents: int,
    time_to_detect: Any,
    false_alarms: Any,
    days: float,
    steps_in_alarm: Any,
    steps: int,
) -> dict[str, Array]:
    """The figures of an alarm by their keys, from numbers or from arrays of them."""
    return {
        "caught": np.asarray(caught),
        "missed": np.asarray(incidents - caught),
        "incident_recall": ratio(caught, incidents),
        "time_to_detect": np.asarray(time_to_detect),
        "false_alarms": np.asarray(false_alarms),
        "false_alarms_per_day": ratio(false_alarms, days),
        "time_in_alarm": ratio(np.asarray(steps_in_alarm, np.float64), float(steps)),
    }


def median_seconds(delays: Array, step: int) -> float:
    """The median of delays that are given in steps."""
    return float(np.median(delays)) * step / SECOND if len(delays) else math.nan


def step_range(observed: Observed, step: int) -> range:
    """The steps that overlap the observed time."""
    return range(observed[0] // step, -(-observed[1] // step))


def _firing(ascending: Array, thresholds: Array) -> Array:
    """How many scores reach each threshold. NaN sorts above all scores, so it never fires."""
    return np.asarray(len(ascending) - ascending.searchsorted(thresholds))


def worth_choosing(caught: Array, false_alarms: Array) -> Array:
    """Along descending thresholds, the best points: any other has more false alarms, or catches
    fewer incidents.
    """
    gains = np.flatnonzero(np.diff(caught, prepend=0))
    return gains[np.flatnonzero(np.diff(false_alarms[gains], append=-1))]
