"""All streams as Prometheus metrics."""

from collections.abc import Iterator, Mapping
from itertools import chain

from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from streameval.inputs.times import SECOND
from streameval.integrations.prometheus import Sample, families
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries.evaluation import Evaluation, all_as_fired, as_fired
from streameval.monitor.queries.period import Period
from streameval.monitor.settings import window_text

_PER_SOURCE = ("count", "precision", "recall", "f1", "alarm_rate", "label_coverage")
# Counters have these names too, and a gauge may not share a counter's name.
_RENAMED = {key: f"window_{key}" for key in ("predictions", "fired", "expired")}


class StreamsCollector(Collector):
    def __init__(self, streams: Mapping[str, Stream], refusals: Mapping[int, int]) -> None:
        self._streams, self._refusals = streams, refusals

    def collect(self) -> Iterator[Metric]:
        streams = self._streams.values()
        refused = [({"status": str(s)}, {"refused_requests": n}) for s, n in self._refusals.items()]
        yield from families("counter", chain(map(_totals, streams), refused))
        yield from families("gauge", map(_standing, streams))
        windows: list[Sample] = []
        sources: list[Sample] = []
        for name, stream in self._streams.items():
            for length in stream.settings.windows:
                labels = {"stream": name, "window": window_text(length)}
                period = Period.newest(stream, length)
                windows.append((labels, _gauges(period)))
                sources += [(labels | own, values) for own, values in _by_source(period)]
        yield from families("gauge", windows)
        yield from families("gauge", sources, "source_")


def _totals(stream: Stream) -> Sample:
    keys = ("predictions", "fired", "labels", "expired", "unmatched_labels")
    return {"stream": stream.name}, {key: getattr(stream.progress, key) for key in keys}


def _standing(stream: Stream) -> Sample:
    newest = stream.progress.newest
    return {"stream": stream.name}, {
        "threshold": stream.settings.threshold,
        "waiting_labels": stream.progress.waiting_labels,
        "newest_event_timestamp_seconds": float("nan") if newest is None else newest / SECOND,
    }


def _gauges(period: Period) -> dict[str, float]:
    (figures,) = all_as_fired([Evaluation(period, period.whole)], period.stream)
    return {_RENAMED.get(k, k): v for k, v in figures.items() if isinstance(v, int | float)}


def _by_source(period: Period) -> Iterator[tuple[dict[str, str], dict[str, float]]]:
    sources = period.stream.origins.by("source").split(period.outcomes)
    each = as_fired(list(sources.values()), period.stream)
    for (name,), figures in zip(sources, each, strict=True):
        if name:
            yield {"source": name}, {key: figures[key] for key in _PER_SOURCE}
