"""Judges the alarms of all parts at once, with the rules of `Alarms`, at one threshold.

Each source of each part gets a lane of its own on one axis of steps. One sorted search then
does for all sources what `Alarms` does for each, so the cost follows the steps and the catches,
and not the sources times the incidents.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.metrics.counts import sum_at
from streameval.metrics.firings import Runs
from streameval.monitor.queries.incident_table import ALL_SOURCES, IncidentTable
from streameval.monitor.settings import Settings

# Parts are judged in turns of about this many pairs of a run and an incident, to bound the memory.
_PAIRS_AT_ONCE = 1 << 18


class Activity(NamedTuple):
    """Ranges of alarm steps, with both ends included, in which a source sent rows or fired."""

    parts: Array
    sources: Array
    firsts: Array
    lasts: Array

    def where(self, flags: Array) -> "Activity":
        kept = np.flatnonzero(flags)
        return Activity(*(column.take(kept) for column in self))


class Stretches(NamedTuple):
    """Ranges of steps or of periods, with both ends included, which ascend within each lane."""

    lanes: Array
    parts: Array
    firsts: Array
    lasts: Array

    def periods(self, settings: Settings) -> "Stretches":
        """The rearm periods that these steps touch. Each counts once in a lane."""
        firsts, lasts = (ends * settings.alarm_step // settings.rearm for ends in self[2:])
        firsts[1:] += (firsts[1:] == lasts[:-1]) & (self.lanes[1:] == self.lanes[:-1])
        return self._replace(firsts=firsts, lasts=lasts)

    def sizes(self, size: int) -> Array:
        """The total length in each of `size` parts."""
        return sum_at(self.parts, self.lasts - self.firsts + 1, size)

    def each(self) -> Array:
        """Every step or period of every stretch."""
        return _pairs(self.firsts, self.lasts + 1)[1]


class Catches(NamedTuple):
    """An entry for each part that was active during an incident."""

    parts: Array
    incidents: Array  # indices into the `IncidentTable`
    delays: Array  # in steps


class Timeline:
    """The axis for `size` parts and `sources` sources, which holds the steps `first` to `last`.

    A part's first lane is for the incidents of all sources. Each lane has a spare step at each
    end, which takes the times beyond it, and keeps the runs of different lanes apart.
    """

    def __init__(
        self,
        table: IncidentTable,
        settings: Settings,
        size: int,
        sources: int,
        first: int,
        last: int,
    ) -> None:
        self._table, self._settings, self._size, self._sources = table, settings, size, sources
        self._zero, self._lane = first - 1, last - first + 3
        self._part = (sources + 1) * self._lane
        if size * self._part >= 2**62:
            raise InputError("the period has too many alarm steps: shorten it with from and to")

    def runs(self, activity: Activity) -> Runs:
        lanes = activity.parts * self._part + (activity.sources + 1) * self._lane - self._zero
        return Runs.covering(lanes + activity.firsts, lanes + activity.lasts)

    def _incidents(self, chosen: Array) -> tuple[Array, Array, Array]:
        """The chosen incidents that have a lane: their indices, and ends in the first part."""
        table, step = self._table, self._settings.alarm_step
        which = np.flatnonzero(chosen & (table.sources < self._sources))
        lanes = (table.sources[which] + 1) * self._lane
        ends = table.firsts[which] - self._settings.tolerance, table.lasts[which]
        firsts, lasts = (lanes + (end // step - self._zero).clip(0, self._lane - 1) for end in ends)
        return which, firsts, lasts

    def steps(self, runs: Runs) -> Stretches:
        lanes = runs.firsts // self._lane
        shifts = lanes * self._lane - self._zero
        return Stretches(
            lanes, lanes // (self._sources + 1), runs.firsts - shifts, runs.lasts - shifts
        )

    def outside(self, runs: Runs, excusing: Array) -> Runs:
        """What is left of the runs outside these incidents and their tolerance."""
        _, firsts, lasts = self._incidents(excusing)
        general = firsts.searchsorted(self._lane)
        for kind, length in ((slice(general), self._lane), (slice(general, None), self._part)):
            if len(firsts[kind]):
                runs = _within(runs, Runs.covering(firsts[kind], lasts[kind]).gaps(), length)
        return runs

    def catches(self, activity: Activity, judged: Array) -> Iterator[Catches]:
        """Each part's first step within each judged incident, for a few whole parts at a time."""
        which, opens, closes = self._incidents(judged)
        if len(which) and opens[0] < self._lane:
            of_any = activity._replace(sources=np.full(len(activity.parts), ALL_SOURCES))
            activity = Activity(*map(np.concatenate, zip(activity, of_any, strict=True)))
        runs = self.runs(activity)
        parts = runs.firsts // self._part
        firsts, lasts = (ends - parts * self._part for ends in runs)
        # A run can be the first within the incidents that opened since its part's previous run,
        # from the first of them that has not closed.
        highs = opens.searchsorted(lasts, "right")
        lows = np.maximum.accumulate(closes).searchsorted(firsts)
        lows[1:] = np.maximum(lows[1:], highs[:-1] * (parts[1:] == parts[:-1]))
        some = np.flatnonzero(lows < highs)
        parts, firsts, lows, highs = (column[some] for column in (parts, firsts, lows, highs))

        turns = (sum_at(parts, highs - lows, self._size).cumsum() // _PAIRS_AT_ONCE)[parts]
        edges = [0, *(np.flatnonzero(np.diff(turns)) + 1).tolist(), len(parts)]
        for start, end in pairwise(edges):
            run, incident = _pairs(lows[start:end], highs[start:end])
            hit = np.flatnonzero(firsts[start:end][run] <= closes[incident])
            run, incident = start + run[hit], incident[hit]
            steps = np.maximum(firsts[run], opens[incident]) % self._lane + self._zero
            starts = self._table.firsts[which[incident]] // self._settings.alarm_step
            yield Catches(parts[run], which[incident], steps - starts)


def _pairs(lows: Array, highs: Array) -> tuple[Array, Array]:
    """Each index, paired with every number from its low up to its high."""
    counts = highs - lows
    own = np.arange(len(counts)).repeat(counts)
    return own, np.arange(len(own)) + (highs - counts.cumsum())[own]


def _within(runs: Runs, pattern: Runs, length: int) -> Runs:
    """The intersection of the runs with a pattern that repeats at this length."""
    offsets = runs.firsts // length * length
    firsts, lasts = runs.firsts - offsets, runs.lasts - offsets
    own, other = _pairs(
        pattern.lasts.searchsorted(firsts), pattern.firsts.searchsorted(lasts, "right")
    )
    return Runs(
        offsets[own] + np.maximum(firsts[own], pattern.firsts[other]),
        offsets[own] + np.minimum(lasts[own], pattern.lasts[other]),
    )
