"""Incidents, one by one and as a table of arrays."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from streameval.core import stable_order
from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label
from streameval.inputs.settings import read_label
from streameval.inputs.times import LATEST, as_datetime, is_missing, read_end, read_time

# The name of a source. If the rows have no source, all come from one whose name is None.
Source: TypeAlias = Label | None
# In microseconds, from the first time up to but not including the second.
Observed: TypeAlias = tuple[int, int]

ALL_SOURCES = -1


@dataclass(frozen=True, init=False)
class Incident:
    """Something that should have raised an alarm, from `start` up to and including `end`.

    With no `end` it is still open, and with a bare date it lasts to the end of that day. With no
    `source` it concerns every source. The `title` names it in tables.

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
            end=None if is_missing(end) else as_datetime(read_end("end", end)),
            source=None if source is None else read_label("source", source),
        )
        if self.end is not None and self.end < self.start:
            raise InputError(f"the incident ends ({self.end}) before it starts ({self.start})")
        if title is not None:
            if not isinstance(title, str):
                raise InputError(f"title must be text, not {describe(title)}")
            vars(self).update(title=str(title))


class Timing(NamedTuple):
    """The lengths by which alarms are judged, in microseconds."""

    step: int
    rearm: int
    tolerance: int

    def steps_of(self, observed: Observed) -> range:
        """The steps that overlap the observed time."""
        start, end = observed
        return range(start // self.step, -(-end // self.step)) if start < end else range(0)


class IncidentTable:
    """Incidents as arrays, in order of source and then of start. Times are in microseconds.

    The sources are numbered as in `source_names`: first the `active` ones, and then those that
    only incidents name. An incident whose source is `every_source` gets `ALL_SOURCES`.
    """

    def __init__(
        self,
        firsts: Iterable[int],
        lasts: Iterable[int],
        sources: Sequence[Any],
        active: Sequence[Any],
        every_source: object = None,
    ) -> None:
        named = dict.fromkeys(sources)
        named.pop(every_source, None)
        self.source_names = list(dict.fromkeys(active) | named)
        self._active = len(active)
        numbers = dict(zip(self.source_names, count())) | {every_source: ALL_SOURCES}
        owners = np.fromiter(map(numbers.__getitem__, sources), np.int64)
        starts = np.fromiter(firsts, np.int64)
        order = starts.argsort()
        # For each entry of the table, the place at which its incident was given.
        self.places = order = order[stable_order(owners[order] - ALL_SOURCES)]
        self.sources, self.firsts = owners[order], starts[order]
        self.lasts = np.fromiter(lasts, np.int64)[order]  # included, and `LATEST` while open

    @property
    def is_open(self) -> Array:
        return np.asarray(self.lasts == LATEST)

    @property
    def names_no_active_source(self) -> bool:
        """Whether each incident names a source, and none of those is among the active ones."""
        return bool(len(self.sources) and self.sources[0] >= self._active)

    def overlapping(self, span: Observed, tolerance: int = 0) -> Array:
        """Flag the incidents that reach into this time, or whose `tolerance` does."""
        return np.asarray((self.firsts - tolerance < span[1]) & (self.lasts >= span[0]))
