"""All streams in the text format of Prometheus.

A scrape can have millions of lines. They are kept as columns and written a piece at a time, which
is many times quicker than making an object for each, as the `prometheus_client` package does.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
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
from streameval.monitor.queries.incidents.table import StreamIncidents
from streameval.monitor.queries.labels.delay import Periods, labelled_to
from streameval.monitor.queries.labels.doubts import Doubt
from streameval.monitor.queries.period import Period, now
from streameval.monitor.queries.tags.breakdown import counts_by_tag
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
# Among the library's keys, `weighted_` is an average over classes.
_BY_WEIGHT, _OF_WEIGHTS = "by_weight_", ("tp", "fp", "fn", "tn", "precision", "recall", "f1")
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
    """Of one window: all its rows, or some of its sources, versions or values of a tag."""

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
        room = limits.GAUGE_TAGS
        for _, stream in sorted(streams.items()):
            settings, tags = stream.settings, len(stream.tags.by_name)
            gauged = min(tags, room)
            room -= gauged
            if tags:
                left_out = {"tags_without_gauges": Column(np.array([tags - gauged]))}
                self._add(left_out, [_label("stream", stream.name)])
            self._add_progress(stream)
            self._add(*_remembered_silences(stream), "source_")
            for readings in _remembered_readings(stream, gauged):
                kind = readings.prefix, settings.truth, settings.unlabelled
                if readings.totals is not None:
                    _, labels, totals = alike.setdefault(kind, (settings, [], []))
                    labels += readings.labels
                    totals.append(readings.totals)
                self._add(readings.others, readings.labels, readings.prefix)
        for (prefix, *_), (settings, labels, totals) in alike.items():
            found = Totals.joined(totals).columns(settings)
            keys = _OF_WEIGHTS if prefix == _BY_WEIGHT else _PER_PART if prefix else found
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


def _remembered_readings(stream: Stream, tags: int) -> list[_Readings]:
    """Windows end at the newest event, so only a write alters them, or an incident that time
    moves on: its tolerance begins, it starts, it ends, or its first `rearm` is over. The windows of
    firings also move on with each `rearm`."""
    table, settings = StreamIncidents.of(stream), stream.settings
    moments = [table.firsts + delay for delay in (-settings.tolerance, 0, settings.rearm)]
    passed = np.count_nonzero(np.array([*moments, table.lasts]) < now())
    state = stream.writes, tags, passed, settings.signal == "firings" and now() // settings.rearm
    known, readings = stream.memo.get("readings", (None, []))
    if known != state:
        # All windows end at one time, and so share the sequential test.
        drops = Drops(Periods.of(Period.newest(stream, 1)).labelled)
        windows = stream.settings.windows
        readings = [one for length in windows for one in _readings(stream, length, drops, tags)]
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


def _readings(stream: Stream, length: int, drops: Drops, tags: int) -> Iterator[_Readings]:
    """`tags` is how many of the stream's tags get gauges."""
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
            yield _of_parts(f"{by}_", each, parts, chosen, others)
    if stream.progress.weighted:
        weighted = copy(period)  # which shares what has been read
        weighted.weighted = True
        yield _of_parts(_BY_WEIGHT, [labels], Breakdown(weighted, None), np.arange(1), {})
    yield from _of_tags(period, labels, tags)


def _of_tags(period: Period, labels: str, tags: int) -> Iterator[_Readings]:
    """Folded rows have no tags, and a gauge must cover all of its window."""
    if not tags or any(own.has_rollups for own in Periods.of(period).with_figures):
        return
    for name, parts in islice(counts_by_tag(period), tags):
        own, found = f"{_label('tag', name)},{labels}", parts.shortfalls
        is_worse = np.where(found.tested, found.worse.any(axis=1), np.nan)
        total = np.nansum(is_worse, keepdims=True) if found.tested.any() else np.array([np.nan])
        yield _Readings("tag_", [own], None, {"worse_values": Column(total)})
        most = limits.GAUGE_TAG_VALUES
        chosen = np.union1d(parts.worse[:most], _busiest(parts, most))
        each = [f"{_label('value', parts.names[part])},{own}" for part in chosen.tolist()]
        yield _of_parts("tag_", each, parts, chosen, {"surely_worse": Column(is_worse[chosen])})


def _of_parts(
    prefix: str, labels: list[str], parts: Breakdown, chosen: Array, others: Columns
) -> _Readings:
    if not parts.period.stream.settings.classes:
        return _Readings(prefix, labels, parts.totals_of(chosen), others)
    found = _of_classes(parts, chosen)
    if prefix == _BY_WEIGHT:
        found = {str(key): found[str(key)] for key in _PER_PART_OF_CLASSES}
    return _Readings(prefix, labels, None, others | found)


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
