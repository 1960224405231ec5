"""A detector's scores judged by incidents: catches against false alarms, at any threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sortedcontainers import SortedList

from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label
from streameval.inputs.times import DAY, SECOND
from streameval.metrics.counts import ratio
from streameval.metrics.incidents import Coverage, Incident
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

    @property
    def judged(self) -> tuple[Incident, ...]:
        """The incidents that count as caught or missed."""
        return (self.catches or self).incidents

    @lazy
    def _coverage(self) -> Coverage:
        return Coverage(self.peaks, self.sources, self.incidents, self.step, self.tolerance)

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

    @property
    def observed_days(self) -> float:
        return len(self._period_firsts) * self.rearm / DAY

    @lazy
    def incident_peaks(self) -> Array:
        """The highest score of each incident that has one, ascending."""
        return np.sort(np.array([found[-1] for found, _ in self.records if len(found)], np.float64))

    @lazy
    def _other_peaks(self) -> tuple[Array, Array]:
        """The highest scores of the rearm periods outside incidents, and of the steps."""
        scores = self.peaks.scores.astype(np.float64)
        outside = np.where(self._coverage.outside(), scores, np.nan)
        periods = np.fmax.reduceat(outside, self._period_firsts)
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
        median = np.median(delays) * self.step / SECOND if delays else math.nan
        return np.array([len(delays)]), np.array([median])

    def at(self, thresholds: Array) -> dict[str, Array]:
        """The figures at each threshold."""
        caught, time_to_detect = self._caught(thresholds)
        false_alarms, firing = (_firing(scores, thresholds) for scores in self._other_peaks)
        return {
            "caught": caught,
            "missed": len(self.judged) - caught,
            "incident_recall": ratio(caught, len(self.judged)),
            "time_to_detect": time_to_detect,
            "false_alarms": false_alarms,
            "false_alarms_per_day": ratio(false_alarms, self.observed_days),
            "time_in_alarm": ratio(firing, len(self.peaks.steps)),
        }


def _firing(ascending: Array, thresholds: Array) -> Array:
    """How many scores reach each threshold. NaN sorts above all scores, so it never fires."""
    return np.asarray(len(ascending) - ascending.searchsorted(thresholds))


def worth_choosing(caught: Array, false_alarms: Array) -> Array:
    """Along descending thresholds, the best points: any other has more false alarms, or catches
    fewer incidents.
    """
    gains = np.flatnonzero(np.diff(caught, prepend=0))
    return gains[np.flatnonzero(np.diff(false_alarms[gains], append=-1))]
