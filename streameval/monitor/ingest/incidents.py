"""A stream's incidents, and the labels that they give to rows."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import tzinfo
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.inputs.times import LATEST, as_datetime, from_datetime, lacks_offset
from streameval.metrics.incidents import Incident
from streameval.monitor import limits
from streameval.monitor.ingest.payloads import IncidentFields, as_text
from streameval.monitor.local_time import localised, read_local_time
from streameval.monitor.settings import Truth
from streameval.monitor.storage.origins import Origins
from streameval.monitor.storage.records import UNLABELLED


class Span(NamedTuple):
    """An incident in microseconds, with both ends included. An open one ends at `LATEST`."""

    first: int
    last: int
    source: str
    title: str = ""

    @classmethod
    def read(cls, fields: IncidentFields, zone: tzinfo) -> Self:
        incident = Incident(fields["start"], fields.get("end"))
        first = read_local_time("start", fields["start"], zone)
        last = LATEST if incident.end is None else from_datetime(incident.end)
        last = localised(last, zone) if lacks_offset(fields.get("end")) else last
        if last < first:
            raise InputError("the incident ends before it starts")
        return cls(first, last, as_text(fields.get("source")), as_text(fields.get("title")))

    def overlaps(self, first: int, last: int) -> bool:
        return self.first <= last and first <= self.last

    def incident(self) -> Incident:
        return _incident(self)

    def written(self) -> dict[str, Any]:
        return vars(self.incident()) | {"title": self.title or None}


@lru_cache(limits.INCIDENTS)
def _incident(span: Span) -> Incident:
    end = None if span.last == LATEST else as_datetime(span.last)
    return Incident(as_datetime(span.first), end, span.source or None, title=span.title or None)


def changed_by(old: Span | None, new: Span | None) -> list[Span]:
    """The spans in which rows may get another label when `new` replaces `old`."""
    if not (old and new and old.source == new.source and old.overlaps(new.first, new.last)):
        return [span for span in (old, new) if span]
    firsts, lasts = sorted((old.first, new.first)), sorted((old.last, new.last))
    ends = Span(firsts[0], firsts[1] - 1, old.source), Span(lasts[0] + 1, lasts[1], old.source)
    return [span for span in ends if span.first <= span.last]


def with_truth(rows: Array, truth: Truth, spans: Iterable[Span], origins: Origins) -> Array:
    """Set the rows' labels, in place, to those that count under the `truth` setting."""
    if truth == "incidents":
        rows["label"] = inside(rows, spans, origins)
    elif truth == "verdicts":
        rows["label"][~rows["fired"]] = UNLABELLED
    return rows


def inside(rows: Array, spans: Iterable[Span], origins: Origins) -> Array:
    """Flag the rows within an incident of their own source, or within one for all sources."""
    times, flags = rows["time"], np.zeros(len(rows), bool)
    if not len(rows):
        return flags
    first, last = int(times.min()), int(times.max())
    by_source = defaultdict(list)
    for span in spans:
        if span.overlaps(first, last):
            by_source[span.source].append(span[:2])
    if not by_source:
        return flags
    sources = origins.by("source")
    for (source,), at in zip(sources.names, sources.places(rows["origin"]), strict=True):
        if source and len(at) and source in by_source:
            flags[at] = _within(times[at], by_source[source])
    return flags | _within(times, by_source[""]) if "" in by_source else flags


def _within(times: Array, ends: list[tuple[int, int]]) -> Array:
    firsts, lasts = np.sort(np.array(ends), axis=0).T
    return np.asarray(firsts.searchsorted(times, "right") > lasts.searchsorted(times, "left"))
