"""Where alarms meet incidents: the steps of all sources, laid end to end on one axis.

Each source gets a stretch of the axis, its lane. One sorted search then serves all sources, so
the cost follows the alarms and the catches, and not the sources times the incidents.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streameval.core import stable_order
from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.metrics.counts import sum_at
from streameval.metrics.incidents import ALL_SOURCES, IncidentTable, Timing
from streameval.state.segments import changes

_FAR = 2**62  # beyond every position on the axis
# To bound the memory, catches are yielded in turns of about this many.
_PAIRS_AT_ONCE = 1 << 18


class Activity(NamedTuple):
    """Ranges of steps, with both ends included, in which a source sent scores or fired."""

    sources: Array
    firsts: Array
    lasts: Array | None = None  # None if each range is one step
    groups: Array | None = None  # such as the versions of a model, if they are judged apart
    scores: Array | None = None  # the highest of each step, as float64
    fired: Array | None = None  # whether the step fired at the time. None if all did

    def extent(self) -> range:
        """The steps from the first active one to the last."""
        lasts = self.firsts if self.lasts is None else self.lasts
        return range(int(self.firsts.min()), int(lasts.max()) + 1) if len(lasts) else range(0)

    def where(self, flags: Array) -> "Activity":
        kept = np.flatnonzero(flags)
        sources, firsts, *rest = self
        optional = (None if column is None else column.take(kept) for column in rest)
        return Activity(sources.take(kept), firsts.take(kept), *optional)

    def firing(self, threshold: float | None) -> "Activity":
        """The ranges that fire at a threshold or, with None or without scores, those that fired."""
        flags = self.fired if threshold is None or self.scores is None else self.scores >= threshold
        return self if flags is None else self._replace(scores=None, fired=None).where(flags)


class Runs(NamedTuple):
    """A set of positions, as runs that ascend and do not overlap. Both ends are included."""

    firsts: Array
    lasts: Array

    @classmethod
    def covering(cls, firsts: Array, lasts: Array) -> "Runs":
        """The union of ranges that may overlap, given their firsts and their lasts, each sorted."""
        edges = np.ones(len(firsts) + 1, bool)
        edges[1:-1] = firsts[1:] > lasts[:-1] + 1
        starts = np.flatnonzero(edges)
        return cls(firsts.take(starts[:-1]), lasts.take(starts[1:] - 1))

    def hold(self, positions: Array) -> Array:
        """Flag those of these ascending positions that lie in a run."""
        edges = np.empty(2 * len(self.firsts) + 2, np.int64)
        edges[0], edges[-1] = 0, len(positions)
        edges[1:-1:2] = positions.searchsorted(self.firsts)
        edges[2:-1:2] = positions.searchsorted(self.lasts, "right")
        lengths = edges[1:] - edges[:-1]
        return np.asarray(np.arange(len(lengths)) % 2 == 1).repeat(lengths)

    def gaps(self) -> "Runs":
        return Runs(np.append(-_FAR, self.lasts + 1), np.append(self.firsts - 1, _FAR))

    def within(self, pattern: "Runs", length: int) -> "Runs":
        """The intersection with a pattern that repeats at this length."""
        offsets = self.firsts // length * length
        firsts, lasts = self.firsts - offsets, self.lasts - offsets
        own, other = _pairs(
            pattern.lasts.searchsorted(firsts), pattern.firsts.searchsorted(lasts, "right")
        )
        return Runs(
            offsets[own] + np.maximum(firsts[own], pattern.firsts[other]),
            offsets[own] + np.minimum(lasts[own], pattern.lasts[other]),
        )


class Stretches(NamedTuple):
    """Ranges of steps or of periods, with both ends included, which ascend within each lane."""

    lanes: Array
    firsts: Array
    lasts: Array

    def periods(self, timing: Timing) -> "Stretches":
        """The rearm periods that these steps touch. Each counts once in a lane."""
        firsts, lasts = (ends * timing.step // timing.rearm for ends in (self.firsts, self.lasts))
        firsts[1:] += (firsts[1:] == lasts[:-1]) & (self.lanes[1:] == self.lanes[:-1])
        return Stretches(self.lanes, firsts, lasts)

    def each(self) -> Array:
        """Every step or period of every stretch."""
        return _pairs(self.firsts, self.lasts + 1)[1]


class Catches(NamedTuple):
    """An entry for each part and each incident during which it was active. The parts ascend."""

    parts: Array
    incidents: Array  # indices into the `IncidentTable`
    delays: Array  # in steps


class Lanes:
    """The axis for a range of steps. Each of its `groups` has a lane for every source.

    A part is what gets figures of its own: a group or, with `by_source`, a source. An incident of
    all sources is looked up on a second, pooled axis, which has one lane for each part.
    """

    def __init__(
        self, table: IncidentTable, timing: Timing, steps: range, groups: int, by_source: bool
    ) -> None:
        self._groups, self._by_source = groups, by_source
        self._sources = max(1, len(table.source_names))
        self.size = len(table.source_names) if by_source else groups
        # A spare step at each end of a lane takes the times beyond it, and keeps lanes apart.
        self._zero, self._length = steps.start - 1, len(steps) + 2
        if groups * self._sources * self._length >= _FAR:
            raise InputError(
                "the sources have too many steps between the first time and the last: "
                "judge a shorter time, or use a longer step"
            )
        self._general = int(table.sources.searchsorted(ALL_SOURCES, "right"))
        self._table, self._step, self._rearm = table, timing.step, timing.rearm
        # The first and the last position that catch each incident, in the first group.
        self.opens, self.closes = (
            table.sources.clip(min=0) * self._length
            + (times // timing.step - self._zero).clip(0, self._length - 1)
            for times in (table.firsts - timing.tolerance, table.lasts)
        )

    def by_axis(self, flags: Array) -> Iterator[tuple[Array, bool]]:
        """The flagged incidents of each axis that has any, and whether it is the pooled one."""
        which = np.flatnonzero(flags)
        general = which.searchsorted(self._general)
        for own, pooled in ((which[:general], True), (which[general:], False)):
            if len(own):
                yield own, pooled

    def _positions(self, activity: Activity, steps: Array) -> Array:
        """Of the activity's `firsts` or `lasts`."""
        lanes = activity.sources
        if activity.groups is not None:
            lanes = lanes + activity.groups * self._sources
        return np.asarray(lanes * self._length - self._zero + steps)

    def runs(self, activity: Activity) -> Runs:
        firsts = lasts = _sorted(self._positions(activity, activity.firsts))
        if activity.lasts is not None:
            lasts = _sorted(self._positions(activity, activity.lasts))
        return Runs.covering(firsts, lasts)

    def pooled(self, runs: Runs) -> Runs:
        """The same steps on the pooled axis."""
        if self._by_source or self._sources == 1:
            return runs
        lanes = runs.firsts // self._length
        shifts = (lanes - lanes // self._sources) * self._length
        return Runs.covering(np.sort(runs.firsts - shifts), np.sort(runs.lasts - shifts))

    def peaks(self, activity: Activity) -> tuple[Array, Array]:
        """The positions that have a score, ascending, and the highest score of each."""
        assert activity.scores is not None
        return _highest(self._positions(activity, activity.firsts), activity.scores)

    def pooled_peaks(self, positions: Array, scores: Array) -> tuple[Array, Array]:
        """Of a single part: the same peaks on the pooled axis."""
        return _highest(positions - positions // self._length * self._length, scores)

    def steps(self, runs: Runs) -> Stretches:
        lanes = runs.firsts // self._length
        shifts = lanes * self._length - self._zero
        return Stretches(lanes, runs.firsts - shifts, runs.lasts - shifts)

    def starts_of(self, periods: Stretches) -> Array:
        """The position at which each of these rearm periods begins within its lane."""
        stretch, each = _pairs(periods.firsts, periods.lasts + 1)
        steps = -(-each * self._rearm // self._step)
        return np.asarray(periods.lanes[stretch] * self._length + (steps - self._zero).clip(min=0))

    def totals(self, stretches: Stretches) -> Array:
        """The summed length of the stretches in each part."""
        parts = stretches.lanes if self._by_source else stretches.lanes // self._sources
        return sum_at(parts, stretches.lasts - stretches.firsts + 1, self.size)

    def delays(self, positions: Array, incidents: Array | int) -> Array:
        """The steps from the start of each incident to each position."""
        starts = self._table.firsts[incidents] // self._step
        return np.asarray(positions % self._length + self._zero - starts)

    def outside(self, runs: Runs, excusing: Array) -> Runs:
        """What is left of the runs outside the flagged incidents and their tolerance."""
        for which, of_all_sources in self.by_axis(excusing):
            covered = Runs.covering(self.opens[which], _sorted(self.closes[which]))
            runs = runs.within(
                covered.gaps(), self._length * (1 if of_all_sources else self._sources)
            )
        return runs

    def catches(self, runs_on: Callable[[bool], Runs], judged: Array) -> Iterator[Catches]:
        """Each part's first step within each flagged incident, for a few whole parts at a time.

        `runs_on(pooled)` gives the active steps on either axis.
        """
        which, found, before = np.flatnonzero(judged), [], 0
        for own, pooled in self.by_axis(judged):
            length = self._length * (1 if pooled else self._sources)
            search = (
                _search_incidents if (self.size if pooled else self._groups) == 1 else _search_runs
            )
            parts, firsts, lows, highs = search(
                runs_on(pooled), self.opens[own], self.closes[own], length
            )
            if self._by_source and not pooled:
                parts = self._table.sources[own[lows]]
            found.append((parts, firsts, lows + before, highs + before))
            before += len(own)
        if not found:
            return
        columns = [np.concatenate(column) for column in zip(*found, strict=True)]
        order = columns[0].argsort(kind="stable")
        parts, firsts, lows, highs = (column[order] for column in columns)

        turns = (sum_at(parts, highs - lows, self.size).cumsum() // _PAIRS_AT_ONCE)[parts]
        edges = [0, *(np.flatnonzero(np.diff(turns)) + 1).tolist(), len(parts)]
        for start, end in pairwise(edges):
            run, place = _pairs(lows[start:end], highs[start:end])
            hit = np.flatnonzero(firsts[start + run] <= self.closes[which[place]])
            run, incidents = start + run[hit], which[place[hit]]
            positions = np.maximum(firsts[run], self.opens[incidents])
            yield Catches(parts[run], incidents, self.delays(positions, incidents))


class _PossibleCatches(NamedTuple):
    """Runs that may be the first of their part within the incidents from `lows` up to `highs`."""

    parts: Array
    firsts: Array
    lows: Array
    highs: Array


def _search_incidents(runs: Runs, opens: Array, closes: Array, length: int) -> _PossibleCatches:
    """Where an incident lies on the axis only once, look up the first run after it opens."""
    firsts = np.append(runs.firsts, length)[runs.lasts.searchsorted(opens)]
    hit = np.flatnonzero(firsts <= closes)
    return _PossibleCatches(np.zeros(len(hit), np.int64), firsts[hit], hit, hit + 1)


def _search_runs(runs: Runs, opens: Array, closes: Array, length: int) -> _PossibleCatches:
    """Where the incidents repeat at this length, once for each part, look up those of each run."""
    parts = runs.firsts // length
    firsts, lasts = (ends - parts * length for ends in runs)
    # A run can be the first within the incidents that opened since its part's previous run,
    # from the first of them that has not closed.
    highs = opens.searchsorted(lasts, "right")
    lows = np.maximum.accumulate(closes).searchsorted(firsts)
    lows[1:] = np.maximum(lows[1:], np.where(parts[1:] == parts[:-1], highs[:-1], 0))
    some = np.flatnonzero(lows < highs)
    return _PossibleCatches(parts[some], firsts[some], lows[some], highs[some])


def _highest(positions: Array, scores: Array) -> tuple[Array, Array]:
    """The distinct positions, ascending, and the highest score of each."""
    if (positions[1:] > positions[:-1]).all():
        return positions, scores
    order = stable_order(positions)
    positions = positions.take(order)
    firsts = np.flatnonzero(changes(positions))
    return positions[firsts], np.maximum.reduceat(scores.take(order), firsts)


def _sorted(values: Array) -> Array:
    """They often are sorted already, which `np.sort` does not notice."""
    return values if (values[1:] >= values[:-1]).all() else np.sort(values)


def _pairs(lows: Array, highs: Array) -> tuple[Array, Array]:
    """Each index, paired with every number from its low up to its high."""
    counts = highs - lows
    own = np.arange(len(counts)).repeat(counts)
    return own, np.arange(len(own)) + (highs - counts.cumsum())[own]
