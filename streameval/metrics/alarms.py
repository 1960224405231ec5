"""The one judge of alarms by incidents, for scores and firings, in the library and the monitor."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from streameval.core import stable_order
from streameval.inputs.arrays import Array
from streameval.inputs.times import DAY, SECOND
from streameval.metrics.counts import ratio
from streameval.metrics.incidents import ALL_SOURCES, IncidentTable, Observed, Timing
from streameval.metrics.lanes import Activity, Catches, Lanes, Stretches
from streameval.metrics.lazy import lazy
from streameval.state.segments import Segments

# Why a figure is undefined.
NO_INCIDENT_TO_CATCH = "there are no incidents"
NONE_CAUGHT = "no incident was caught"
UNOBSERVED = "there are no rows"
ENDLESS = "a firing has no end, so its length is unknown"


@dataclass(eq=False, kw_only=True)
class Judge:
    """Judges all parts at once. A part is one of the `groups` or, with `by_source`, a source.

    A threshold of None stands for the alarms as they fired.
    """

    table: IncidentTable
    timing: Timing
    # Only `counted` can raise false alarms. `whole` holds it, and also what came before or after
    # it, since an incident is judged over its full length.
    counted: Activity
    whole: Activity
    judged: Array  # flags the incidents that count as caught or missed
    excusing: Array  # flags the incidents during which an alarm is not false
    # If given, so many sources of each part were observed for all this time, active or not.
    observed: Observed | None = None
    observed_sources: int = 1
    groups: int = 1
    by_source: bool = False
    misses_when_silent: bool = True  # if not, a part is judged only by incidents that it was in

    @lazy
    def lanes(self) -> Lanes:
        return Lanes(self.table, self.timing, self.whole, self.groups, self.by_source)

    def catches(self, threshold: float | None) -> Iterator[Catches]:
        return self.lanes.catches(
            partial(self.lanes.runs, self.whole.firing(threshold)), self.judged
        )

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

    @lazy
    def heard(self) -> tuple[Array, Array]:
        """How many incidents each part was active in, and flags for those of any part."""
        counts, flags = np.zeros(self.lanes.size, np.int64), np.zeros(len(self.judged), bool)
        for catches in self.lanes.catches(partial(self.lanes.runs, self.whole), self.judged):
            counts += np.bincount(catches.parts, minlength=len(counts))
            flags[catches.incidents] = True
        return counts, flags

    @lazy
    def incident_counts(self) -> Array:
        """How many incidents each part can catch or miss."""
        if not self.misses_when_silent:
            return self.heard[0]
        sources = self.table.sources[self.judged]
        if not self.by_source:
            return np.full(self.groups, len(sources))
        counts = np.bincount(sources - ALL_SOURCES, minlength=self.lanes.size + 1)
        return np.asarray(counts[0] + counts[1:])

    @lazy
    def active_steps(self) -> Stretches:
        return self.lanes.steps(self.lanes.runs(self.counted))

    @lazy
    def observation(self) -> tuple[Array, Array]:
        """The observed steps and days of each part, summed over its sources."""
        lanes, timing = self.lanes, self.timing
        if self.observed is None:
            periods = lanes.totals(self.active_steps.periods(timing))
            return lanes.totals(self.active_steps), periods * float(timing.rearm) / DAY
        (start, end), sources = self.observed, 1 if self.by_source else self.observed_sources
        steps = sources * len(timing.steps_of(self.observed))
        return np.full(lanes.size, float(steps)), np.full(lanes.size, sources * (end - start) / DAY)

    def noise(self, threshold: float | None) -> tuple[Stretches, Stretches]:
        """The steps in alarm, and the rearm periods that are false alarms."""
        lanes = self.lanes
        runs = lanes.runs(self.counted.firing(threshold))
        outside = lanes.steps(lanes.outside(runs, self.excusing))
        return lanes.steps(runs), outside.periods(self.timing)

    def caught(self, found: Iterable[Catches]) -> tuple[Array, Array]:
        """How many incidents each part caught, and its median delay in steps."""
        counts, medians = np.zeros(self.lanes.size, np.int64), np.full(self.lanes.size, np.nan)
        for catches in found:
            segments, by_delay = Segments.of_column(catches.parts), stable_order(catches.delays)
            delays = catches.delays[by_delay[stable_order(catches.parts[by_delay])]]
            counts[segments.parts] = segments.sizes
            medians[segments.parts] = median(delays, segments.starts[:-1], segments.sizes)
        return counts, medians

    def at(self, threshold: float | None) -> dict[str, Array]:
        """The figures of each part, by their keys."""
        in_alarm, false_alarms = map(self.lanes.totals, self.noise(threshold))
        return self.figures(*self.caught(self.catches(threshold)), false_alarms, in_alarm)

    def figures(
        self, caught: Array, median_delays: Array, false_alarms: Array, steps_in_alarm: Array
    ) -> dict[str, Array]:
        """From a value for each part or, of a single part, for each of many thresholds."""
        incidents, (steps, days) = self.incident_counts, self.observation
        if len(incidents) == 1:
            incidents, steps, days = incidents[0], steps[0], days[0]
        return {
            "caught": caught,
            "missed": incidents - caught,
            "incident_recall": ratio(caught, incidents),
            "time_to_detect": median_delays * self.timing.step / SECOND,
            "false_alarms": false_alarms,
            "false_alarms_per_day": ratio(false_alarms, days),
            "time_in_alarm": ratio(steps_in_alarm, steps),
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

    Returns their steps within the observed time, all their steps, and flags for the firings that
    overlap that time.
    """
    assert firings.lasts is not None
    lasts, steps = last_moments(firings.firsts, firings.lasts), timing.steps_of(observed)
    seen = (firings.firsts < observed[1]) & (lasts >= observed[0])
    firsts, lasts = firings.firsts // timing.step, lasts // timing.step
    clipped = firings._replace(
        firsts=firsts.clip(min=steps.start), lasts=lasts.clip(max=steps.stop - 1)
    )
    return clipped.where(seen), firings._replace(firsts=firsts, lasts=lasts), seen
