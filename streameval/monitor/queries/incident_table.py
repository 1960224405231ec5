"""A stream's incidents as arrays, so that a read runs no Python code for each of them."""

from itertools import count
from typing import Any

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.ingest.incidents import Span
from streameval.monitor.ingest.stream import Stream

ALL_SOURCES = -1


class IncidentTable:
    """The incidents in order of source and start. Times are in microseconds."""

    def __init__(self, stream: Stream) -> None:
        self._spans, self._origins = stream.incidents, stream.origins
        spans = self._spans.values()
        with_rows = [name for (name,) in stream.origins.by("source").names]
        named = [span.source for span in spans]
        # The sources of the origins, in the order of their grouping, and then those without rows.
        self.source_names = with_rows + sorted({*named} - {"", *with_rows})
        numbers = dict(zip(self.source_names, count())) | {"": ALL_SOURCES}
        sources = np.fromiter(map(numbers.__getitem__, named), np.int64)
        firsts = np.array([span.first for span in spans], np.int64)
        order = np.lexsort((firsts, sources))
        self.sources, self.firsts = sources[order], firsts[order]
        self.lasts = np.array([span.last for span in spans], np.int64)[order]
        self._ids = np.array(list(self._spans), object)[order]

    @classmethod
    def of(cls, stream: Stream) -> "IncidentTable":
        """The table of a snapshot. It is kept until an incident or an origin changes."""
        kept: IncidentTable | None = stream.memo.get("incidents")
        if kept is None or not kept.describes(stream):
            kept = stream.memo["incidents"] = cls(stream)
        return kept

    def describes(self, stream: Stream) -> bool:
        return self._origins is stream.origins and self._spans is stream.incidents

    def concerning(self, source: str) -> Array:
        """Flag the incidents of this source, and those of all sources."""
        is_named = source in self.source_names
        own = self.source_names.index(source) if is_named else ALL_SOURCES
        return np.isin(self.sources, (own, ALL_SOURCES))

    def spans(self, which: Array) -> list[Span]:
        return [self._spans[name] for name in self._ids[which]]

    def written(self, which: Array) -> list[dict[str, Any]]:
        """These incidents as an answer names them."""
        named = zip(self._ids[which], self.spans(which), strict=True)
        return [{"id": name, "title": None} | span.written() for name, span in named]
