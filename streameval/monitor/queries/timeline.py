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
from streameval.state.segments import changes

# Parts are judged in turns of about this many pairs of a run and an incident, to bound the memory.
_PAIRS_AT_ONCE = 1 << 18
# Parts, incidents, and the start of the part's first run that reaches the incident's opening.
_Candidates = tuple[Array, Array, Array]


class Activity(NamedTuple):
    """Ranges of alarm steps, with both ends included, in which a source sent rows or fired."""

    parts: Array
    sources: Array
    firsts: Array
    lasts: Array | None  # None if each range is one step

    def where(self, flags: Array) -> "Activity":
        kept = np.flatnonzero(flags)
        parts, sources, firsts = (column.take(kept) for column in self[:3])
        return Activity(
            parts, sources, firsts, None if self.lasts is None else self.lasts.take(kept)
        )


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
        # Where each incident opens and closes in the first part. Those of sources that have no
        # lane lie beyond that part, so no run reaches them.
        lanes = (np.minimum(table.sources, sources) - ALL_SOURCES) * self._lane
        self._opens, self._closes = (
            lanes + (times // settings.alarm_step - self._zero).clip(0, self._lane - 1)
            for times in (table.firsts - settings.tolerance, table.lasts)
        )
        self._general, self._in_lanes = table.sources.searchsorted((0, sources)).tolist()

    def runs(self, activity: Activity, *, also_pooled: bool = False) -> Runs:
        """The activity on the axis: in its sources' lanes, and if asked, in its parts' first."""
        first_lanes = activity.parts * self._part - self._zero
        lanes = [first_lanes + (activity.sources - ALL_SOURCES) * self._lane]
        lanes += [first_lanes] * also_pooled
        firsts = np.concatenate([lane + activity.firsts for lane in lanes])
        if activity.lasts is not None:
            return Runs.covering(firsts, np.concatenate([lane + activity.lasts for lane in lanes]))
        firsts.sort()
        steps = firsts.take(np.flatnonzero(changes(firsts)))
        return Runs(steps, steps)

    def steps(self, runs: Runs) -> Stretches:
        lanes = runs.firsts // self._lane
        shifts = lanes * self._lane - self._zero
        return Stretches(
            lanes, lanes // (self._sources + 1), runs.firsts - shifts, runs.lasts - shifts
        )

    def outside(self, runs: Runs, excusing: Array) -> Runs:
        """What is left of the runs outside these incidents and their tolerance."""
        general, named = slice(self._general), slice(self._general, self._in_lanes)
        for kind, length in ((general, self._lane), (named, self._part)):
            if len(which := np.flatnonzero(excusing[kind])):
                opens, closes = self._opens[kind].take(which), self._closes[kind].take(which)
                runs = _within(runs, _union(opens, closes).gaps(), length)
        return runs

    def catches(self, activity: Activity, judged: Array) -> Iterator[Catches]:
        """Each part's first step within each judged incident, for a few whole parts at a time."""
        which = np.flatnonzero(judged[: self._in_lanes])
        if not (len(which) and len(activity.parts)):
            return
        runs = self.runs(activity, also_pooled=int(which[0]) < self._general)
        opens, closes = self._opens.take(which), self._closes.take(which)
        search = self._search_incidents if self._size == 1 else self._search_runs
        for parts, places, firsts in search(runs, opens, closes):
            hit = np.flatnonzero(firsts <= closes[places])
            places, incidents = places[hit], which[places[hit]]
            steps = np.maximum(firsts[hit], opens[places])
            steps -= steps // self._lane * self._lane - self._zero
            starts = self._table.firsts[incidents] // self._settings.alarm_step
            yield Catches(parts[hit], incidents, steps - starts)

    def _search_incidents(self, runs: Runs, opens: Array, closes: Array) -> Iterator[_Candidates]:
        """With one part, it is quickest to look up the first run after each incident opens."""
        firsts = np.append(runs.firsts, self._part)[runs.lasts.searchsorted(opens)]
        yield np.zeros(len(opens), np.int64), np.arange(len(opens)), firsts

    def _search_runs(self, runs: Runs, opens: Array, closes: Array) -> Iterator[_Candidates]:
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
            yield parts[start + run], incident, firsts[start + run]


def _union(firsts: Array, lasts: Array) -> Runs:
    """`Runs.covering` for ranges that are in order of their firsts, and so need no sort."""
    reach = np.maximum.accumulate(lasts)
    breaks = np.flatnonzero(firsts[1:] > reach[:-1] + 1)
    return Runs(firsts.take(np.append(0, breaks + 1)), reach.take(np.append(breaks, -1)))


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
