"""Rows as the fields that their sender gave them, with their outcomes."""

from collections.abc import Sequence
from datetime import tzinfo
from http import HTTPStatus

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.ingest.folded import FoldedRows
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.limits import HttpRefusal
from streameval.monitor.local_time import as_local
from streameval.monitor.queries.figures import Figures
from streameval.monitor.queries.period import TAG_PREFIX
from streameval.monitor.queries.rows import outcomes
from streameval.monitor.storage import ids
from streameval.monitor.storage.origins import SHADOW
from streameval.monitor.storage.records import NO_SCORE, UNLABELLED, Packed


def _own_fields(stream: Stream) -> tuple[str, ...]:
    if stream.settings.classes:
        return "predicted", "score"
    return ("end",) if stream.settings.signal == "firings" else ("score", "fired")


def _fields(stream: Stream) -> list[str]:
    rest = "label", "outcome", "source", "version", "shadow", "weight"
    return ["id", "time", *_own_fields(stream), *rest]


def written(rows: Array, keys: Array, stream: Stream, zone: tzinfo) -> list[Figures]:
    """The rows must have the labels that count."""
    tables, settings, wanted = stream.tables, stream.settings, keys.tolist()
    details, outcome_names = tables.chunks.details.of_keys(wanted), outcomes.names(settings)
    origins = [stream.origins.pairs[number] for number in rows["origin"].tolist()]
    columns: dict[str, Sequence[object]] = {
        "id": ids.unpacked(tables.chunks.ids_of(wanted)),
        "time": [as_local(time, zone) for time in rows["time"].tolist()],
        "score": _none_where(rows["score"] == NO_SCORE, rows["score"]),
        "fired": _none_where(outcomes.are_undecided(rows, stream), rows["fired"]),
        "label": _none_where(rows["label"] == UNLABELLED, rows["label"]),
        "outcome": [outcome_names[number] for number in outcomes.numbers(rows, stream).tolist()],
        "source": [origin.source or None for origin in origins],
        "version": [origin.version or None for origin in origins],
        "shadow": [origin.role == SHADOW for origin in origins],
        "weight": details["weight"].tolist(),
        "tags": [stream.tags.of_row(own) for own in details],
    }
    if settings.classes:
        classes = np.array([*settings.classes, None], object)  # the last is that of `NO_CLASS`
        columns["predicted"] = classes[details["predicted"]].tolist()
        columns["label"] = classes[details["truth"]].tolist()
    if settings.signal == "firings":
        ends = tables.final_ends(wanted)
        columns["end"] = [as_local(ends[key], zone) if key in ends else None for key in wanted]
    fields = [*_fields(stream), "tags"]
    lines = zip(*(columns[field] for field in fields), strict=True)
    return [dict(zip(fields, line, strict=True)) for line in lines]


def _none_where(flags: Array, values: Array) -> list[object]:
    return list(np.where(flags, None, values.astype(object)))  # type: ignore[call-overload]


def column_names(stream: Stream) -> list[str]:
    """Those of a table of the stream's rows, in which each tag has a column."""
    return [*_fields(stream), *(TAG_PREFIX + name for name in sorted(stream.tags.by_name))]


def as_line(row: Figures, columns: Sequence[str]) -> list[object]:
    tags = row["tags"]
    return [row[name] if name in row else tags.get(name[len(TAG_PREFIX) :]) for name in columns]


def of_id(stream: Stream, name: str) -> Figures:
    """The live row of this id, or else its first shadow, with the others under `shadows`."""
    found = [row for _, row in stream.tables.chunks.find(ids.packed([name]))]
    if not found:
        raise HttpRefusal(HTTPStatus.NOT_FOUND, _why_absent(stream, name))
    found.sort(key=lambda row: (row.origin in stream.origins.shadows, row.key))
    packed = Packed(found)
    rows = stream.reader().with_truth(packed.array)
    first, *others = written(rows, packed.keys, stream, stream.settings.zone)
    revision = found[0].revision
    return first | {"revision": None if revision < 0 else revision, "shadows": others}


def _why_absent(stream: Stream, name: str) -> str:
    """It does not repeat the id, since the log has each refusal."""
    if stream.tables.waiting([name]):
        return "no row has this id, but a label waits for one"
    folded = FoldedRows(stream.tables, stream.origins, stream.settings.step)
    folded.look_for_labels([name])
    if folded.traces:
        return "the row of this id has passed the horizon, and is folded into the sums of its step"
    return "no row that is kept has this id"
