"""The figures of an alarm at every threshold at once, and the search for the best threshold."""

import math

import numpy as np
from sortedcontainers import SortedList

from streameval.inputs.arrays import Array
from streameval.metrics.alarms import Judge, median
from streameval.metrics.counts import TOLERANCE
from streameval.metrics.lanes import Runs
from streameval.metrics.lazy import lazy
from streameval.state.segments import changes


class Sweep:
    """For a judge of one part that has scores. A threshold of NaN never fires."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge

    @lazy
    def _peaks(self) -> dict[bool, tuple[Array, Array]]:
        """The positions and their scores on each axis that has incidents."""
        judge = self._judge
        axes = judge.lanes.by_axis(judge.judged)
        return {pooled: judge.lanes.peaks(judge.whole, pooled) for _, pooled in axes}

    @lazy
    def _records(self) -> dict[int, tuple[Array, Array]]:
        """By the index of an incident that has scores: each that tops all before, and its delay."""
        judge, lanes, found = self._judge, self._judge.lanes, {}
        for which, pooled in lanes.by_axis(judge.judged):
            positions, scores = self._peaks[pooled]
            lows = positions.searchsorted(lanes.opens[which]).tolist()
            highs = positions.searchsorted(lanes.closes[which], "right").tolist()
            for index, low, high in zip(which.tolist(), lows, highs, strict=True):
                if low < high:
                    records = low + np.flatnonzero(changes(np.maximum.accumulate(scores[low:high])))
                    found[index] = scores[records], lanes.delays(positions[records], index)
        return found

    @lazy
    def highest_scores(self) -> dict[int, float]:
        """By the index of an incident that has scores: the highest threshold that catches it."""
        return {index: float(scores[-1]) for index, (scores, _) in self._records.items()}

    @lazy
    def _incident_peaks(self) -> Array:
        return np.sort(np.array(list(self.highest_scores.values()), np.float64))

    @lazy
    def _other_peaks(self) -> tuple[Array, Array]:
        """Sorted: the highest scores of the rearm periods outside incidents, and of the steps."""
        judge, lanes = self._judge, self._judge.lanes
        positions, scores = lanes.peaks(judge.counted)
        outside = lanes.outside(Runs.covering(positions, positions), judge.excusing)
        steps = lanes.steps(Runs(positions, positions))
        periods = steps.firsts * judge.timing.step // judge.timing.rearm
        # Each run outside incidents is a slice of the positions.
        edges = np.zeros(len(positions) + 1, np.int8)
        edges[positions.searchsorted(outside.firsts)] = 1
        edges[positions.searchsorted(outside.lasts, "right")] -= 1
        is_outside = edges[:-1].cumsum(dtype=np.int8).view(bool)
        firsts = np.flatnonzero(changes(periods) | changes(steps.lanes))
        peaks = np.fmax.reduceat(np.where(is_outside, scores, np.nan), firsts)
        return np.sort(peaks[~np.isnan(peaks)]), np.sort(scores)

    @lazy
    def _delays(self) -> tuple[Array, Array]:
        """The scores at which a delay changes, and the median once 0, 1, 2, ... of them fire."""
        events = [
            (score, incident, delay)
            for incident, (scores, delays) in self._records.items()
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
            medians.append(median(delays, 0, len(delays)))
        return np.array([score for score, _, _ in reversed(events)]), np.array(medians)

    def thresholds(self) -> Array:
        """Each distinct score of a step, highest first."""
        return np.union1d(self._incident_peaks, self._other_peaks[1])[::-1]

    def _caught(self, thresholds: Array) -> tuple[Array, Array]:
        """At each threshold, how many incidents are caught, and their median delay in steps."""
        if len(thresholds) != 1:
            changed_at, medians = self._delays
            caught = _reaching(self._incident_peaks, thresholds)
            return caught, medians[_reaching(changed_at, thresholds)]

        # One threshold needs no history of each incident's delay, which can be incidents x steps.
        def firing(pooled: bool) -> Runs:
            positions, scores = self._peaks[pooled]
            positions = positions.take(np.flatnonzero(scores >= thresholds[0]))
            return Runs(positions, positions)

        return self._judge.caught(self._judge.lanes.catches(firing, self._judge.judged))

    def at(self, thresholds: Array) -> dict[str, Array]:
        """The `thresholds`, and the figures at each."""
        false_alarms, in_alarm = (_reaching(scores, thresholds) for scores in self._other_peaks)
        figures = self._judge.figures(*self._caught(thresholds), false_alarms, in_alarm)
        return {"thresholds": thresholds, **figures}

    def trade_off(self) -> dict[str, Array]:
        """At the thresholds worth choosing."""
        found = self.at(np.unique(self._incident_peaks)[::-1])
        best = worth_choosing(found["caught"], found["false_alarms"])
        return {key: column[best] for key, column in found.items()}

    def best(self, least_recall: float | None, budget: float | None) -> float | None:
        """The threshold for a floor of incident recall, or else for a budget of false alarms a day.

        None if no threshold meets the goal. `AlarmsResult.threshold_for` says how ties are broken.
        """
        curve = self.at(np.append(np.nan, self.thresholds()))
        caught, false_alarms = curve["caught"], curve["false_alarms"]
        if least_recall is not None:
            fewest = false_alarms[curve["incident_recall"] >= least_recall - TOLERANCE]
            allowed = np.flatnonzero(false_alarms <= (fewest[0] if len(fewest) else -1))
        else:
            assert budget is not None
            allowed = np.flatnonzero(curve["false_alarms_per_day"] <= budget + TOLERANCE)
        if not len(allowed):
            return None
        # Catches and false alarms only rise along the curve.
        last, has_incidents = allowed[-1], self._judge.incident_counts[0] > 0
        return float(
            curve["thresholds"][caught.searchsorted(caught[last]) if has_incidents else last]
        )


def _reaching(ascending: Array, thresholds: Array) -> Array:
    """How many scores reach each threshold. NaN sorts above all scores, so it never fires."""
    return np.asarray(len(ascending) - ascending.searchsorted(thresholds))


def worth_choosing(caught: Array, false_alarms: Array) -> Array:
    """Along descending thresholds, the best points: any other has more false alarms, or catches
    fewer incidents.
    """
    gains = np.flatnonzero(np.diff(caught, prepend=0))
    return gains[np.flatnonzero(np.diff(false_alarms[gains], append=-1))]
