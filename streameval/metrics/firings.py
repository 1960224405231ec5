"""A log of firings judged by incidents. The cost follows the firings, however long each lasts."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streameval.core import stable_order
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label
from streameval.inputs.times import DAY, EARLIEST
from streameval.metrics.alarms import figures, median_seconds, step_range
from streameval.metrics.incidents import (
    Catches,
    Incident,
    IncidentSteps,
    Observed,
    Source,
    split_by,
)

NO_END = EARLIEST - 1  # stands for the end of a firing that has none

_FAR = 2**62  # beyond every step


class Runs(NamedTuple):
    """A set of steps or periods, as runs that ascend and do not touch. Both ends are included."""

    firsts: Array
    lasts: Array

    @classmethod
    def covering(cls, firsts: Array, lasts: Array) -> "Runs":
        """The union of ranges that may overlap, in any order."""
        firsts, lasts = np.sort(firsts), np.sort(lasts)
        edges = np.ones(len(firsts) + 1, bool)
        edges[1:-1] = firsts[1:] > lasts[:-1] + 1
        return cls(firsts[edges[:-1]], lasts[edges[1:]])

    @property
    def size(self) -> int:
        return int((self.lasts - self.firsts + 1).sum())

    def gaps(self) -> "Runs":
        return Runs(np.append(-_FAR, self.lasts + 1), np.append(self.firsts - 1, _FAR))

    def within(self, other: "Runs") -> "Runs":
        """The intersection."""
        lows = other.lasts.searchsorted(self.firsts)
        counts = other.firsts.searchsorted(self.lasts, "right") - lows
        own = np.arange(len(counts)).repeat(counts)
        theirs = np.arange(len(own)) + (lows - counts.cumsum() + counts)[own]
        return Runs(
            np.maximum(self.firsts[own], other.firsts[theirs]),
            np.minimum(self.lasts[own], other.lasts[theirs]),
        )


class _Noise(NamedTuple):
    """What one source, or all, did within the observed time."""

    firings: int
    false_alarms: int
    steps_in_alarm: float  # NaN if a firing has no end


class FiringLog:
    """Times and durations are in microseconds.

    Firing `i` comes from `sources[ids[i]]`, and lasts from `starts[i]` up to `ends[i]`. `sources`
    is empty, and the ids are 0, if firings have no source. A firing outside the observed time
    counts for nothing, except to catch an incident that reaches into that time.
    """

    def __init__(
        self,
        ids: Array,
        starts: Array,
        ends: Array,
        sources: Sequence[Label],
        incidents: Sequence[Incident],
        step: int,
        rearm: int,
        tolerance: int,
        observed: Observed,
    ) -> None:
        self.sources, self.observed = sources, observed
        self.step, self.rearm, self.tolerance = step, rearm, tolerance
        self.judged, self.unobserved = split_by(observed, incidents)
        lasts = np.maximum(starts, ends - 1)
        seen = (starts < observed[1]) & (lasts >= observed[0])
        endless = seen & (ends == NO_END)
        self.left_out, self.endless = int((~seen).sum()), int(endless.sum())

        self._excusing = IncidentSteps(incidents, step, tolerance)
        self._quiet_for_all = self._quiet(self._excusing.general)
        self._steps = step_range(observed, step)
        window = Runs(np.array([self._steps.start]), np.array([self._steps.stop - 1]))
        self._noise: dict[Source, _Noise] = {}
        fired: list[tuple[Source, Array, Array]] = []
        names: Sequence[Source] = sources or [None]
        edges = np.bincount(ids, minlength=len(names)).cumsum()[:-1]
        for source, own in zip(names, np.split(stable_order(ids), edges), strict=True):
            fired.append((source, *Runs.covering(starts[own] // step, lasts[own] // step)))
            own = own[seen[own]]
            runs = Runs.covering(starts[own] // step, lasts[own] // step).within(window)
            in_alarm = math.nan if endless[own].any() else runs.size
            self._noise[source] = _Noise(len(own), self._false_alarms(source, runs), in_alarm)
        self.catches = Catches(IncidentSteps(self.judged, step, tolerance), fired)

    def _quiet(self, which: Array) -> Runs:
        """The steps outside these incidents and their tolerance."""
        return Runs.covering(self._excusing.firsts[which], self._excusing.lasts[which]).gaps()

    def _false_alarms(self, source: Source, runs: Runs) -> int:
        runs = runs.within(self._quiet_for_all)
        if source in self._excusing.named:
            runs = runs.within(self._quiet(self._excusing.named[source]))
        return Runs.covering(*(steps * self.step // self.rearm for steps in runs)).size

    @property
    def observed_days(self) -> float:
        """Summed over the sources."""
        return len(self._noise) * (self.observed[1] - self.observed[0]) / DAY

    def _figures(self, noise: _Noise, delays: Array, judged: int, sources: int) -> dict[str, float]:
        found = figures(
            len(delays),
            judged,
            median_seconds(delays, self.step),
            noise.false_alarms,
            sources * (self.observed[1] - self.observed[0]) / DAY,
            noise.steps_in_alarm,
            sources * len(self._steps),
        )
        return {"firings": noise.firings} | {key: value.item() for key, value in found.items()}

    def total(self) -> dict[str, float]:
        noise = _Noise(*map(sum, zip(*self._noise.values(), strict=True)))
        return self._figures(noise, self.catches.delays(), len(self.judged), len(self._noise))

    def by_source(self) -> dict[Source, dict[str, float]]:
        """For each source that fired, or that an incident names."""
        incidents, alone, found = self.catches.incidents, self.catches.catchers() == 1, {}
        for source in dict.fromkeys([*self.sources, *incidents.named]):
            caught, delays = self.catches.of_source(source)
            noise = self._noise.get(source, _Noise(0, 0, 0))
            own = self._figures(noise, delays, len(incidents.concerning(source)), 1)
            found[source] = own | {"caught_alone": int(alone[caught].sum())}
        return found
