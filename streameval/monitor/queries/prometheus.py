"""All streams in the text format of Prometheus.

A scrape can have millions of lines. They are kept as columns and written a piece at a time, which
is many times quicker than making an object for each, as the `prometheus_client` package does.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
from prometheus_client.utils import floatToGoString

from streameval.inputs.arrays import Array
from streameval.inputs.times import SECOND
from streameval.integrations.prometheus import explained
from streameval.monitor import limits
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries import rates
from streameval.monitor.queries.evaluation import Breakdown
from streameval.monitor.queries.figures import Column, Columns
from streameval.monitor.queries.period import Period
from streameval.monitor.settings import window_text
from streameval.monitor.storage.origins import Field

_COUNTERS = ("predictions", "fired", "labels", "expired", "unmatched_labels")
# Counters have these names too, and a gauge may not share a counter's name.
_RENAMED = {key: f"window_{key}" for key in ("predictions", "fired", "expired")}
_PER_PART = (
    *("count", "f1", "alarm_rate", "label_coverage"),
    *(key + end for key in ("precision", "recall") for end in ("", "_low", "_high")),
)
_LINES_AT_ONCE = 10_000


class _Samples(NamedTuple):
    """Lines of one metric. Each has its `own` label, and all have the `shared` ones."""

    own: Sequence[str]
    shared: str
    values: Array


class Scrape:
    """The values are read when it is made, so its text can be written once the snapshot is shut."""

    def __init__(self, streams: Mapping[str, Stream], refusals: Mapping[int, int]) -> None:
        self._families: dict[tuple[str, str, str], list[_Samples]] = {}
        for stream in streams.values():
            self._add_stream(stream)
        if refusals:
            statuses = [_label("status", str(status)) for status in refusals]
            counts = {"refused_requests": Column(np.array(list(refusals.values())))}
            self._add(counts, "", statuses, kind="counter")

    def _add(
        self,
        columns: Columns,
        shared: str,
        own: Sequence[str] = ("",),
        prefix: str = "",
        kind: str = "gauge",
    ) -> None:
        for key, (values, _) in columns.items():
            if values.ndim == 1:
                family = self._families.setdefault((kind, prefix, key), [])
                family.append(_Samples(own, shared, values))

    def _add_stream(self, stream: Stream) -> None:
        settings, progress, named = stream.settings, stream.progress, _label("stream", stream.name)
        totals = {key: getattr(progress, key) for key in _COUNTERS}
        standing = {
            "threshold": settings.threshold,
            "waiting_labels": progress.waiting_labels,
            "newest_event_timestamp_seconds": (
                np.nan if progress.newest is None else progress.newest / SECOND
            ),
            "only_firings": settings.signal == "firings",
        }
        for kind, values in (("counter", totals), ("gauge", standing)):
            self._add({k: Column(np.array([v])) for k, v in values.items()}, named, kind=kind)
        for length in settings.windows:
            period = Period.newest(stream, length)
            labels = f"{named},{_label('window', window_text(length))}"
            whole = Breakdown(period, None).as_fired
            self._add({_RENAMED.get(key, key): column for key, column in whole.items()}, labels)
            self._add_parts(period, "source", settings.gauge_sources, labels)
            self._add_parts(period, "version", limits.GAUGE_VERSIONS, labels)

    def _add_parts(self, period: Period, by: Field, most: int, labels: str) -> None:
        """The gauges of the sources or versions that have the most rows."""
        parts = Breakdown(period, by)
        if not most or parts.names in ([], [""]):
            return
        rows, names = parts.rows.copy(), parts.names
        if "" in names:
            rows[names.index("")] = 0
        chosen = np.sort((-rows).argsort(kind="stable")[: min(most, np.count_nonzero(rows))])
        found = rates.of_totals(parts.totals_of(chosen), period.stream.settings)
        columns = {key: found[key] for key in _PER_PART}
        if by == "version":
            columns["shadow"] = Column(parts.is_shadow[chosen])
        self._add(columns, labels, [f"{_label(by, names[n])}," for n in chosen.tolist()], f"{by}_")

    def text(self) -> Iterator[bytes]:
        lines: list[str] = []
        size = 0
        for (kind, prefix, key), family in self._families.items():
            name, _, meaning = explained(key, prefix)
            name += "_total" * (kind == "counter")
            lines.append(f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n")
            values = iter(_spelled(np.concatenate([samples.values for samples in family])))
            for own, shared, _ in family:
                pieces = zip(repeat(f"{name}{{"), own, repeat(f"{shared}}} "), values)
                lines.append("".join(chain.from_iterable(pieces)))
                size += len(own)
                if size >= _LINES_AT_ONCE:
                    yield "".join(lines).encode()
                    lines, size = [], 0
        yield "".join(lines).encode()


def _spelled(values: Array) -> Iterable[str]:
    """The end of each value's line. A value that repeats is spelled once."""
    distinct, places = np.unique(values.astype(np.float64), return_inverse=True)
    texts = [f"{floatToGoString(value)}\n" for value in distinct.tolist()]  # type: ignore[no-untyped-call]
    return map(texts.__getitem__, places.tolist())


def _label(name: str, value: str) -> str:
    escaped = value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
    return f'{name}="{escaped}"'
