"""A stream's incidents as arrays, so that a read runs no Python code for each of them."""

from itertools import chain, count
from typing import Any

import numpy as np

from streameval.core import stable_order
from streameval.inputs.arrays import Array
from streameval.inputs.times import LATEST
from streameval.monitor.ingest.incidents import Span
from streameval.monitor.ingest.stream import Stream

ALL_SOURCES = -1


class IncidentTable:
    """The incidents in order of source and start. Times are in microseconds."""

    def __init__(self, stream: Stream) -> None:
        self._spans, self._origins = stream.incidents, stream.origins
        fields: list[Any] = list(chain.from_iterable(self._spans.values()))
        firsts, lasts, named = (fields[place :: len(Span._fields)] for place in range(3))
        with_rows = [name for (name,) in stream.origins.by("source").names]
        # The sources of the origins, in the order of their grouping, and then those without rows.
        self.source_names = with_rows + sorted({*named} - {"", *with_rows})
        numbers = dict(zip(self.source_names, count())) | {"": ALL_SOURCES}
        sources = np.fromiter(map(numbers.__getitem__, named), np.int64)
        starts = np.fromiter(firsts, np.int64)
        order = starts.argsort()
        self._order = order = order[stable_order(sources[order] - ALL_SOURCES)]
        self.sources, self.firsts = sources[order], starts[order]
        self.lasts = np.fromiter(lasts, np.int64)[order]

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

    def named(self, which: Array) -> list[tuple[str, Span]]:
        """The id and span of each of these incidents."""
        every = list(self._spans.items())
        return [every[place] for place in self._order[which].tolist()]

    def oldest_first(self, flags: Array) -> Array:
        """The indices of the flagged incidents. Those of one start are in the order of filing."""
        which = np.flatnonzero(flags)
        return np.asarray(which[np.lexsort((self._order[which], self.firsts[which]))])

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
