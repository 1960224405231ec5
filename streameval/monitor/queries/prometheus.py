"""All streams in the text format of Prometheus.

A scrape can have millions of lines. They are kept as columns and written a piece at a time, which
is many times quicker than making an object for each, as the `prometheus_client` package does.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice, repeat
from typing import NamedTuple

import numpy as np
from prometheus_client.utils import floatToGoString

from streameval.inputs.arrays import Array
from streameval.inputs.times import DAY, SECOND
from streameval.integrations.prometheus import explained
from streameval.metrics.keys import Key
from streameval.monitor import limits
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries.changes.drift import Drift
from streameval.monitor.queries.changes.dropped import Drops
from streameval.monitor.queries.changes.silence import LOOKBACK, silent_sources
from streameval.monitor.queries.evaluation import Breakdown
from streameval.monitor.queries.figures import Column, Columns, with_ends
from streameval.monitor.queries.incident_table import StreamIncidents
from streameval.monitor.queries.labels.delay import Periods, labelled_to
from streameval.monitor.queries.labels.doubts import Doubt
from streameval.monitor.queries.period import Period, now
from streameval.monitor.queries.totals import Totals
from streameval.monitor.settings import Settings, window_text
from streameval.monitor.storage.origins import Field

_COUNTERS = ("predictions", "fired", "labels", "expired", "unmatched_labels", "erased")
# Counters have these names too, and a gauge may not share a counter's name.
_RENAMED = {key: f"window_{key}" for key in ("predictions", "fired", "expired")}
_PER_PART = (
    *("count", "f1", "alarm_rate", "label_coverage"),
    *(key + end for key in ("precision", "recall") for end in ("", "_low", "_high")),
)
_PER_PART_OF_CLASSES = [Key.parse(key) for key in ("accuracy", "macro_f1")]
_PIECES_AT_ONCE = 30_000
# No rule on recall can fire while it is NaN, so these doubts have a gauge for a rule of their own.
_SETTLED_BY_A_SETTING = (
    Doubt.UNDECIDED
    | Doubt.ONLY_POSITIVES
    | Doubt.UNEVEN
    | Doubt.LATE_MISSES
    | Doubt.LOST_LABELS
    | Doubt.ONLY_CORRECTIONS
    | Doubt.UNEVEN_CLASSES
)


class _Samples(NamedTuple):
    """Some lines of one metric."""

    labels: Sequence[str]
    values: Array


class _Readings(NamedTuple):
    """Of one window: all its rows, or some of its sources or versions."""

    prefix: str
    labels: list[str]
    totals: Totals | None  # a stream of classes has none
    others: Columns  # the gauges that do not follow from the totals


class Scrape:
    """The values are read when it is made, so its text can be written once the snapshot is shut."""

    def __init__(self, streams: Mapping[str, Stream], refusals: Mapping[int, int]) -> None:
        self._families: dict[tuple[str, str, str], list[_Samples]] = {}
        # Each formula has a fixed cost, so it runs once for all streams that count rows alike.
        alike: dict[tuple[str, str, str], tuple[Settings, list[str], list[Totals]]] = {}
        for stream in streams.values():
            settings = stream.settings
            self._add_progress(stream)
            self._add(*_remembered_silences(stream), "source_")
            for readings in _remembered_readings(stream):
                kind = readings.prefix, settings.truth, settings.unlabelled
                if readings.totals is not None:
                    _, labels, totals = alike.setdefault(kind, (settings, [], []))
                    labels += readings.labels
                    totals.append(readings.totals)
                self._add(readings.others, readings.labels, readings.prefix)
        for (prefix, *_), (settings, labels, totals) in alike.items():
            found = Totals.joined(totals).columns(settings)
            keys = _PER_PART if prefix else found
            columns = {_RENAMED.get(key, key): found[key] for key in keys}
            self._add(columns, labels, prefix)
        if refusals:
            statuses = [_label("status", str(status)) for status in refusals]
            counts = {"refused_requests": Column(np.array(list(refusals.values())))}
            self._add(counts, statuses, kind="counter")

    def _add(
        self, columns: Columns, labels: Sequence[str], prefix: str = "", kind: str = "gauge"
    ) -> None:
        for key, (values, _) in columns.items():
            if values.ndim == 1:
                self._families.setdefault((kind, prefix, key), []).append(_Samples(labels, values))

    def _add_progress(self, stream: Stream) -> None:
        settings, progress, labels = stream.settings, stream.progress, _label("stream", stream.name)
        totals = {key: getattr(progress, key) for key in _COUNTERS}
        due = labelled_to(stream) if settings.label_delay else progress.newest
        standing = {
            "threshold": settings.threshold,
            "waiting_labels": progress.waiting_labels,
            "newest_event_timestamp_seconds": (
                np.nan if progress.newest is None else progress.newest / SECOND
            ),
            "labelled_to_timestamp_seconds": np.nan if due is None else due / SECOND,
            "only_firings": settings.signal == "firings",
            "labels_sampled": settings.unlabelled == "sampled",
        }
        if settings.classes:
            del totals["fired"], standing["threshold"]
        for kind, values in (("counter", totals), ("gauge", standing)):
            self._add({k: Column(np.array([v])) for k, v in values.items()}, [labels], kind=kind)

    def text(self) -> Iterator[bytes]:
        for (kind, prefix, key), family in self._families.items():
            name, _, meaning = explained(key, prefix)
            if kind == "counter":
                name += "_total"
            labels = chain.from_iterable(samples.labels for samples in family)
            values = _spelled(np.concatenate([samples.values for samples in family]))
            pieces = chain(
                [f"# HELP {name} {meaning}\n# TYPE {name} {kind}\n"],
                chain.from_iterable(zip(repeat(f"{name}{{"), labels, values)),
            )
            while some := "".join(islice(pieces, _PIECES_AT_ONCE)):
                yield some.encode()


def _remembered_readings(stream: Stream) -> list[_Readings]:
    """Windows end at the newest event, so only a write alters them, or an incident that time
    moves on: its tolerance begins, it starts, it ends, or its first `rearm` is over. The windows of
    firings also move on with each `rearm`."""
    table, settings = StreamIncidents.of(stream), stream.settings
    moments = [table.firsts + delay for delay in (-settings.tolerance, 0, settings.rearm)]
    passed = np.count_nonzero(np.array([*moments, table.lasts]) < now())
    state = stream.writes, passed, settings.signal == "firings" and now() // settings.rearm
    known, readings = stream.memo.get("readings", (None, []))
    if known != state:
        # All windows end at one time, and so share the sequential test.
        drops = Drops(Periods.of(Period.newest(stream, 1)).labelled)
        windows = stream.settings.windows
        readings = [one for length in windows for one in _readings(stream, length, drops)]
        stream.memo["readings"] = state, readings
    return list(readings)


def _remembered_silences(stream: Stream) -> tuple[Columns, list[str]]:
    """`silent` of the sources that have gauges, and their labels. Firings are never silent."""
    settings, names = stream.settings, stream.origins.by("source").names
    if len(names) < 2 or not settings.gauge_sources or settings.signal == "firings":
        return {}, []
    if stream.memo.get("silences", (None,))[0] != stream.writes:
        sources, flags = silent_sources(stream, settings.gauge_sources)
        own = f"{_label('stream', stream.name)},{_label('window', window_text(LOOKBACK))}"
        labels = [f"{_label('source', names[source][0])},{own}" for source in sources.tolist()]
        stream.memo["silences"] = stream.writes, {"silent": Column(flags)}, labels
    _, columns, labels = stream.memo["silences"]
    return columns, labels


def _readings(stream: Stream, length: int, drops: Drops) -> Iterator[_Readings]:
    period = Period.newest(stream, length)
    labels = f"{_label('stream', stream.name)},{_label('window', window_text(length))}"
    whole = Breakdown(period, None)
    if stream.settings.classes:
        doubts, each_class = whole.of_classes.doubts, whole.of_classes.class_columns()
        others = {_RENAMED.get(key, key): own for key, own in whole.of_classes.columns().items()}
        each = [f"{_label('class', name)},{labels}" for name in stream.settings.classes]
        yield _Readings("class_", each, None, each_class)
    else:
        doubts, others = whole.totals.doubts, whole.beyond_totals()
        for time in ("observed", "open"):
            others[f"{time}_seconds"] = Column(others.pop(f"{time}_days").values * (DAY / SECOND))
        others["unobserved_incidents"] = Column(period.unobserved.sum(keepdims=True))
    can_have_recall = (doubts & (Doubt.FIRINGS | Doubt.VERDICTS)) == 0
    others["needs_setting"] = Column(can_have_recall & ((doubts & _SETTLED_BY_A_SETTING) != 0))
    changes = drops.figures(int(doubts[0])) | Drift(period).verdict()
    keys = [form.format(rate) for form in ("{}_dropped", "reference_{}") for rate in drops.rates]
    others |= {
        key: Column(np.array([changes[key]], float))
        for key in (*keys, "scores_shifted", "score_psi")
    }
    yield _Readings("", [labels], None if stream.settings.classes else whole.totals, others)
    most: dict[Field, int] = {
        "source": stream.settings.gauge_sources,
        "version": limits.GAUGE_VERSIONS,
    }
    for by in most:
        parts = Breakdown(period, by)
        if most[by] and any(parts.names):
            chosen = _busiest(parts, most[by])
            each = [f"{_label(by, parts.names[part])},{labels}" for part in chosen.tolist()]
            others = {"shadow": Column(parts.is_shadow[chosen])} if by == "version" else {}
            if stream.settings.classes:
                yield _Readings(f"{by}_", each, None, others | _of_classes(parts, chosen))
            else:
                yield _Readings(f"{by}_", each, parts.totals_of(chosen), others)


def _of_classes(parts: Breakdown, chosen: Array) -> Columns:
    found = parts.of_classes.columns(_PER_PART_OF_CLASSES)
    keys = *with_ends(map(str, _PER_PART_OF_CLASSES), found), "count", "label_coverage"
    return {key: Column(found[key].values[chosen]) for key in keys}


def _busiest(parts: Breakdown, most: int) -> Array:
    """The named parts with the most rows. Of equals, those that the stream met first."""
    rows = parts.rows.copy()
    if "" in parts.names:
        rows[parts.names.index("")] = 0
    return np.sort((-rows).argsort(kind="stable")[: min(most, int(np.count_nonzero(rows)))])


def _spelled(values: Array) -> Iterable[str]:
    """The end of each value's line. A value that repeats is spelled once."""
    distinct, places = np.unique(values.astype(np.float64), return_inverse=True)
    texts = [f"}} {floatToGoString(value)}\n" for value in distinct.tolist()]  # type: ignore[no-untyped-call]
    return map(texts.__getitem__, places.tolist())


@lru_cache(limits.STREAMS * limits.SOURCES)
def _label(name: str, value: str) -> str:
    escaped = value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")
    return f'{name}="{escaped}"'
