"""The figures of an alarm at every threshold at once, and the search for the best threshold."""

import math

import numpy as np
from sortedcontainers import SortedList

from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.metrics.alarms import Caught, Judge, median
from streameval.metrics.counts import TOLERANCE, ratio
from streameval.metrics.lanes import Runs
from streameval.metrics.lazy import lazy
from streameval.state.segments import changes


class Sweep:
    """For a judge of one part that has scores. A threshold of NaN never fires."""

    def __init__(self, judge: Judge) -> None:
        self._judge = judge

    @lazy
    def _counted(self) -> tuple[Array, Array]:
        """The positions that have a score, and their scores."""
        return self._judge.lanes.peaks(self._judge.counted)

    @lazy
    def _peaks(self) -> dict[bool, tuple[Array, Array]]:
        """On each axis that has incidents: the positions within them, and their scores."""
        judge, lanes, found = self._judge, self._judge.lanes, {}
        is_counted = judge.catching is judge.counted
        positions, scores = self._counted if is_counted else lanes.peaks(judge.catching)
        for which, pooled in lanes.by_axis(judge.judged):
            incidents = np.bincount(which, minlength=len(judge.judged)) > 0
            inside = ~lanes.outside(judge.runs(judge.catching), incidents).hold(positions)
            within = positions[inside], scores[inside]
            found[pooled] = lanes.pooled_peaks(*within) if pooled else within
        return found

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
        return {index: float(scores[-1] + 0) for index, (scores, _) in self._records.items()}

    @lazy
    def _incident_peaks(self) -> Array:
        return np.sort(np.array(list(self.highest_scores.values()), np.float64))

    @lazy
    def _other_peaks(self) -> tuple[Array, Array]:
        """Sorted: the highest scores of the rearm periods outside incidents, and of the steps."""
        judge, (positions, scores) = self._judge, self._counted
        is_outside = judge.unexcused().hold(positions)
        firsts = positions.searchsorted(judge.lanes.starts_of(judge.active_periods))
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
        steps, peaks = self._other_peaks[1], self._incident_peaks
        scores = np.insert(steps, steps.searchsorted(peaks), peaks)
        return np.asarray(scores[changes(scores)][::-1] + 0)  # -0.0 becomes 0.0

    def _caught(self, thresholds: Array) -> Caught:
        if len(thresholds) != 1:
            (changed_at, medians), is_recent = self._delays, self._judge.recent.tolist()
            recent = np.sort([peak for at, peak in self.highest_scores.items() if is_recent[at]])
            return Caught(
                _reaching(self._incident_peaks, thresholds),
                _reaching(recent, thresholds),
                medians[_reaching(changed_at, thresholds)],
            )

        # One threshold needs no history of each incident's delay, which can be incidents x steps.
        def firing(pooled: bool) -> Runs:
            positions, scores = self._peaks[pooled]
            positions = positions.take(np.flatnonzero(scores >= thresholds[0]))
            return Runs(positions, positions)

        return self._judge.caught(self._judge.lanes.catches(firing, self._judge.judged))

    def at(self, thresholds: Array) -> dict[str, Array]:
        """The `thresholds`, which descend, and the figures at each."""
        false_alarms, in_alarm = (_reaching(scores, thresholds) for scores in self._other_peaks)
        figures = self._judge.figures(self._caught(thresholds), false_alarms, in_alarm)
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
        curve = self.at(np.append(np.float64("nan"), self.thresholds()))
        caught, false_alarms = curve["caught"], curve["false_alarms"]
        if least_recall is not None:
            fewest = false_alarms[curve["incident_recall"] >= least_recall - TOLERANCE]
            allowed = np.flatnonzero(false_alarms <= (fewest[0] if len(fewest) else -1))
        else:
            assert budget is not None
            # If the rows are a log of firings, the true rates are lower than these.
            rates = ratio(false_alarms, self._judge.observation.days[0])
            allowed = np.flatnonzero(rates <= budget + TOLERANCE)
            if len(rates) == 2 and len(allowed) == 1 and np.isnan(curve["false_alarms_per_day"][1]):
                reason = self._judge.reasons[0]["false_alarms_per_day"]
                raise InputError(f"the false alarms per day are unknown, since {reason}")
        if not len(allowed):
            return None
        # Catches and false alarms only rise along the curve.
        last, has_incidents = allowed[-1], self._judge.incident_counts[0] > 0
        return float(
            curve["thresholds"][caught.searchsorted(caught[last]) if has_incidents else last]
        )


def _reaching(ascending: Array, thresholds: Array) -> Array:
    """How many scores reach each descending threshold. NaN sorts highest, so it never fires."""
    if len(thresholds) <= len(ascending):
        return np.asarray(len(ascending) - ascending.searchsorted(thresholds))
    # It is quicker to look up the few among the many.
    unreached = len(thresholds) - thresholds[::-1].searchsorted(ascending, "right")[::-1]
    lengths = np.diff(unreached, prepend=0, append=len(thresholds))
    return np.arange(len(lengths)).repeat(lengths)


def worth_choosing(caught: Array, false_alarms: Array) -> Array:
    """Along descending thresholds, the best points: any other has more false alarms, or catches
    fewer incidents.
    """
    gains = np.flatnonzero(np.diff(caught, prepend=0))
    return gains[np.flatnonzero(np.diff(false_alarms[gains], append=-1))]
