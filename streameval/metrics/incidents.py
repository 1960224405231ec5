"""Incidents, and which steps lie within each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label, Vocabulary
from streameval.inputs.settings import read_label
from streameval.inputs.times import LATEST, as_datetime, from_datetime, read_time
from streameval.state.peaks import Peaks


@dataclass(frozen=True, init=False)
class Incident:
    """Something that should have raised an alarm, from `start` up to and including `end`.

    With no `end` it is still open. With no `source` it concerns every source.

    >>> Incident("2024-03-01T12:00", source="pump").start.isoformat()
    '2024-03-01T12:00:00+00:00'
    """

    start: datetime
    end: datetime | None
    source: Label | None

    def __init__(self, start: Any, end: Any = None, source: Label | None = None) -> None:
        vars(self).update(
            start=as_datetime(read_time("start", start)),
            end=None if end is None else as_datetime(read_time("end", end)),
            source=None if source is None else read_label("source", source),
        )
        if self.end is not None and self.end < self.start:
            raise InputError(f"the incident ends ({self.end}) before it starts ({self.start})")


class Coverage:
    """Incidents laid over the observed steps."""

    def __init__(
        self,
        peaks: Peaks,
        sources: Sequence[Label],
        incidents: Sequence[Incident],
        step: int,
        tolerance: int,
    ) -> None:
        self._peaks, self._sources, self._incidents = peaks, Vocabulary(sources), incidents
        starts = np.array([from_datetime(i.start) for i in incidents], np.int64)
        ends = np.array([from_datetime(i.end) if i.end else LATEST for i in incidents], np.int64)
        self._starts, self._firsts, self._lasts = (
            starts // step,
            (starts - tolerance) // step,
            ends // step,
        )
        self._general = np.array([incident.source is None for incident in incidents], bool)
        # An incident of no one source is caught by whichever source is highest.
        merge = self._general.any() and len(peaks.segments.parts) > 1
        self._any_source = (
            Peaks.of_rows([peaks.rows(np.zeros(len(sources), np.int64))]) if merge else peaks
        )

    def _spans(self, which: Array | slice = slice(None)) -> Iterator[tuple[Peaks, slice]]:
        for index in np.arange(len(self._incidents))[which].tolist():
            incident, first, last = self._incidents[index], self._firsts[index], self._lasts[index]
            if incident.source is None:
                peaks, own = self._any_source, slice(0, len(self._any_source.steps))
            elif (source := self._sources.id_of(incident.source)) is None:
                peaks, own = self._peaks, slice(0, 0)
            else:
                peaks, own = self._peaks, slice(*self._peaks.segments.starts[source : source + 2])
            yield peaks, slice(*(own.start + peaks.steps[own].searchsorted((first, last + 1))))

    def records(self) -> list[tuple[Array, Array]]:
        """Per incident: each score above all before it, and its delay in steps. Empty if silent."""
        found = []
        for (peaks, span), start in zip(self._spans(), self._starts, strict=True):
            scores = peaks.scores[span]
            is_record = np.ones(len(scores), bool)
            is_record[1:] = scores[1:] > np.maximum.accumulate(scores)[:-1]
            found.append((scores[is_record], peaks.steps[span][is_record] - start))
        return found

    def silent(self) -> list[bool]:
        """Per incident, whether its source sent nothing."""
        return [span.start >= span.stop for _, span in self._spans()]

    def delays(self, threshold: float) -> list[int]:
        """In steps, of each incident that is caught. O(steps), however long the incidents are."""
        of_each, of_any = (
            np.flatnonzero(peaks.scores.astype(np.float64) >= threshold)
            for peaks in (self._peaks, self._any_source)
        )
        found = []
        for (peaks, span), start in zip(self._spans(), self._starts, strict=True):
            firing = of_each if peaks is self._peaks else of_any
            first, end = firing.searchsorted((span.start, span.stop))
            if first < end:
                found.append(int(peaks.steps[firing[first]] - start))
        return found

    def outside(self) -> Array:
        """Flag the steps that touch no incident of their source, nor the tolerance before one."""
        steps, general = self._peaks.steps, self._general
        begun = np.sort(self._firsts[general]).searchsorted(steps, "right")
        outside = begun == np.sort(self._lasts[general]).searchsorted(steps, "left")
        for _, span in self._spans(np.flatnonzero(~general)):
            outside[span] = False
        return np.asarray(outside)
