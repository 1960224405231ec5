"""Incidents, which steps lie within each, and what caught each."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, TypeAlias

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label
from streameval.inputs.settings import read_label
from streameval.inputs.times import LATEST, as_datetime, from_datetime, read_time
from streameval.state.peaks import Peaks

# The name of a source. If the rows have no source, all come from one whose name is None.
Source: TypeAlias = Label | None
# In microseconds, from the first time up to but not including the second.
Observed: TypeAlias = tuple[int, int]

_NOTHING = np.empty(0, np.int64)


@dataclass(frozen=True, init=False)
class Incident:
    """Something that should have raised an alarm, from `start` up to and including `end`.

    With no `end` it is still open. With no `source` it concerns every source. The `title` names
    it in tables.

    >>> Incident("2024-03-01T12:00", source="pump").start.isoformat()
    '2024-03-01T12:00:00+00:00'
    """

    start: datetime
    end: datetime | None
    source: Label | None
    title: str | None = None  # an instance holds a title only if it was given one

    def __init__(
        self, start: Any, end: Any = None, source: Label | None = None, *, title: str | None = None
    ) -> None:
        vars(self).update(
            start=as_datetime(read_time("start", start)),
            end=None if end is None else as_datetime(read_time("end", end)),
            source=None if source is None else read_label("source", source),
        )
        if self.end is not None and self.end < self.start:
            raise InputError(f"the incident ends ({self.end}) before it starts ({self.start})")
        if title is not None:
            if not isinstance(title, str):
                raise InputError(f"title must be text, not {describe(title)}")
            vars(self).update(title=str(title))


def _ends(incident: Incident) -> tuple[int, int]:
    return from_datetime(incident.start), from_datetime(incident.end) if incident.end else LATEST


def split_by(
    observed: Observed, incidents: Iterable[Incident]
) -> tuple[tuple[Incident, ...], tuple[Incident, ...]]:
    """The incidents that overlap the observed time, and the others."""
    within: list[Incident] = []
    others: list[Incident] = []
    for incident in incidents:
        first, last = _ends(incident)
        (within if first < observed[1] and observed[0] <= last else others).append(incident)
    return tuple(within), tuple(others)


class IncidentSteps:
    """Per incident: the step of its start, and the first and last steps that can catch it."""

    def __init__(self, incidents: Sequence[Incident], step: int, tolerance: int) -> None:
        starts, ends = np.array(list(map(_ends, incidents)), np.int64).reshape(-1, 2).T
        self.starts, self.lasts = starts // step, ends // step
        self.firsts = (starts - tolerance) // step
        indices = defaultdict(list)
        for index, incident in enumerate(incidents):
            indices[incident.source].append(index)
        # The indices of the incidents that name no source, and of those that name each source.
        self.general = np.array(indices.pop(None, []), np.int64)
        self.named = {source: np.array(own) for source, own in indices.items()}

    def concerning(self, source: Source) -> Array:
        return np.append(self.general, self.named.get(source, _NOTHING))


class Catches:
    """Which sources caught which incidents, and after how many steps."""

    def __init__(
        self, incidents: IncidentSteps, fired: Iterable[tuple[Source, Array, Array]]
    ) -> None:
        """`fired` has each source's runs of firing steps: their firsts and lasts, ascending."""
        self.incidents = incidents
        self._found: dict[Source, tuple[Array, Array]] = {}
        for source, firsts, lasts in fired:
            if len(firsts) and len(own := incidents.concerning(source)):
                opens, closes = incidents.firsts[own], incidents.lasts[own]
                run = lasts.searchsorted(opens)
                steps = np.maximum(firsts.take(run, mode="clip"), opens)
                hit = (run < len(lasts)) & (steps <= closes)
                self._found[source] = own[hit], (steps - incidents.starts[own])[hit]

    def of_source(self, source: Source) -> tuple[Array, Array]:
        """The indices of the incidents that this source caught, and its delays."""
        return self._found.get(source, (_NOTHING, _NOTHING))

    def catchers(self) -> Array:
        """How many sources caught each incident."""
        counts = np.zeros(len(self.incidents.starts), np.int64)
        for caught, _ in self._found.values():
            counts[caught] += 1
        return counts

    def delays(self) -> Array:
        """The shortest delay of each incident that is caught."""
        shortest = np.full(len(self.incidents.starts), np.iinfo(np.int64).max)
        for caught, delays in self._found.values():
            shortest[caught] = np.minimum(shortest[caught], delays)
        return np.asarray(shortest[self.catchers() > 0])

    def by_incident(self) -> list[list[tuple[int, Source]]]:
        """Per incident, the delay and name of each source that caught it, earliest first."""
        found: list[list[tuple[int, Source]]] = [[] for _ in self.incidents.starts]
        for source, (caught, delays) in self._found.items():
            for index, delay in zip(caught.tolist(), delays.tolist(), strict=True):
                found[index].append((delay, source))
        return [sorted(own) for own in found]


class Coverage:
    """Incidents laid over the steps that have a score."""

    def __init__(self, peaks: Peaks, places: dict[Source, slice], incidents: IncidentSteps) -> None:
        """`places` says where each source's steps lie in `peaks`."""
        self._peaks, self.incidents = peaks, incidents
        # An incident of no one source is caught by whichever source is highest.
        any_source = peaks
        if len(incidents.general) and len(places) > 1:
            one_source = np.zeros(len(peaks.steps), np.int64)
            any_source = Peaks.of_rows([(one_source, peaks.steps, peaks.scores)])
        # Each incident's steps are entries `lows[i]:highs[i]` of the peaks that go with it.
        self._lows, self._highs = np.zeros((2, len(incidents.starts)), np.int64)
        self._locate(incidents.general, any_source, slice(0, len(any_source.steps)))
        for source, own in incidents.named.items():
            self._locate(own, peaks, places.get(source, slice(0, 0)))
        self._named = np.concatenate([_NOTHING, *incidents.named.values()])
        self._kinds = (any_source, incidents.general), (peaks, self._named)

    def _locate(self, which: Array, peaks: Peaks, place: slice) -> None:
        steps = peaks.steps[place]
        self._lows[which] = place.start + steps.searchsorted(self.incidents.firsts[which])
        self._highs[which] = place.start + steps.searchsorted(self.incidents.lasts[which], "right")

    def records(self) -> list[tuple[Array, Array]]:
        """Per incident: each score above all before it, and its delay in steps. Empty if silent."""
        found = {}
        for peaks, which in self._kinds:
            for index in which.tolist():
                span = slice(self._lows[index], self._highs[index])
                scores = peaks.scores[span]
                is_record = np.ones(len(scores), bool)
                is_record[1:] = scores[1:] > np.maximum.accumulate(scores)[:-1]
                delays = peaks.steps[span][is_record] - self.incidents.starts[index]
                found[index] = scores[is_record], delays
        return [found[index] for index in range(len(found))]

    def silent(self) -> Array:
        """Per incident, whether its source sent nothing."""
        return np.asarray(self._lows >= self._highs)

    def delays(self, threshold: float) -> Array:
        """In steps, of each incident that is caught. O(steps), however long the incidents are."""
        found = []
        for peaks, which in self._kinds:
            firing = np.flatnonzero(peaks.scores.astype(np.float64) >= threshold)
            first = firing.searchsorted(self._lows[which])
            hit = first < firing.searchsorted(self._highs[which])
            found.append(peaks.steps[firing[first[hit]]] - self.incidents.starts[which[hit]])
        return np.concatenate(found)

    def outside(self) -> Array:
        """Flag the steps that touch no incident of their source, nor the tolerance before one."""
        steps, incidents = self._peaks.steps, self.incidents
        begun = np.sort(incidents.firsts[incidents.general]).searchsorted(steps, "right")
        outside = begun == np.sort(incidents.lasts[incidents.general]).searchsorted(steps, "left")
        for index in self._named.tolist():
            outside[self._lows[index] : self._highs[index]] = False
        return np.asarray(outside)
