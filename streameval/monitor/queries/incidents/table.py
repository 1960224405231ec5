"""A stream's incidents as arrays, so that a read runs no Python code for each of them."""

from itertools import chain
from typing import Any

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import LATEST
from streameval.metrics.incidents import ALL_SOURCES, IncidentTable
from streameval.monitor.ingest.incidents import Span
from streameval.monitor.ingest.stream import Stream


class StreamIncidents(IncidentTable):
    """The sources are numbered as the stream's origins group them."""

    def __init__(self, stream: Stream) -> None:
        self._spans, self._origins = stream.incidents, stream.origins
        fields: list[Any] = list(chain.from_iterable(self._spans.values()))
        firsts, lasts, named = (fields[place :: len(Span._fields)] for place in range(3))
        with_rows = [name for (name,) in stream.origins.by("source").names]
        super().__init__(firsts, lasts, named, with_rows, every_source="")

    @classmethod
    def of(cls, stream: Stream) -> "StreamIncidents":
        """The table of a snapshot. It is kept until an incident or an origin changes."""
        kept: StreamIncidents | None = stream.memo.get("incidents")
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

    def named(self, which: Array) -> list[tuple[str, Span]]:
        """The id and span of each of these incidents."""
        every = list(self._spans.items())
        return [every[place] for place in self.places[which].tolist()]

    def oldest_first(self, flags: Array) -> Array:
        """The indices of the flagged incidents. Those of one start are in the order of filing."""
        which = np.flatnonzero(flags)
        return np.asarray(which[np.lexsort((self.places[which], self.firsts[which]))])

    def written(self, which: Array) -> list[dict[str, Any]]:
        """These incidents as an answer names them."""
        each = zip(
            self.named(which), _iso(self.firsts[which]), _iso(self.lasts[which]), strict=True
        )
        return [
            {
                "id": name,
                "title": span.title or None,
                "start": start,
                "end": None if span.last == LATEST else end,
                "source": span.source or None,
            }
            for (name, span), start, end in each
        ]


def _iso(times: Array) -> list[str]:
    """What `datetime.isoformat` gives, several times as fast."""
    texts = np.datetime_as_string(times.astype("datetime64[us]")).tolist()
    return [text.removesuffix(".000000") + "+00:00" for text in texts]
