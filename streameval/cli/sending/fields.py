"""From a chunk of a table to the fields of predictions, firings, labels or incidents."""

import json
import re
from collections.abc import Callable, Sequence
from datetime import tzinfo
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streameval.cli.reading import arrow, cells
from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.columns import Wanted
from streameval.cli.reading.fields import Fields
from streameval.cli.reading.labels import meaning
from streameval.cli.sending.options import ColumnOptions
from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.column_order import caseless
from streameval.inputs.labels import Label, listing
from streameval.inputs.times import as_datetime
from streameval.monitor.limits import NAME_LENGTH, TAGS, WEIGHT, require_within

Kind: TypeAlias = Literal["predictions", "firings", "labels", "incidents"]

_VERDICTS: dict[Label, int] = {0: 0, 1: 1}
_NO_VERDICT = "is not 0, 1, true or false"
_ABSENT = np.iinfo(np.int64).min  # which is also NaT
_NO_LABELS = "Name the column with --label. If the file lists only positives, pass --all-positive"
_NO_COLUMN = (
    "Name the columns with --id, --time and --score. If no two rows share a time, its column can "
    "be the id: --id time. For alarms that have no score, pass --firings"
)


class FieldReader:
    """Reads one kind of row. A bad field is an error or, with `drop`, leaves its row out.

    A class is read as its place in `classes`.
    """

    def __init__(
        self,
        kind: Kind,
        options: ColumnOptions,
        drop: bool,
        labelled: bool,
        classes: Sequence[str],
        zone: tzinfo,
    ) -> None:
        if classes and options.all_positive:
            raise InputError("a stream of classes has no positives: leave out --all-positive")
        self._classes = {name: number for number, name in enumerate(classes)}
        require_within(len({*(options.tag or ())}), TAGS, "tags")
        self._kind, self._options, self._drop, self._labelled = kind, options, drop, labelled
        self._ids = ["id"] if kind == "incidents" else options.id or ["id"]
        self._label, self._source = options.label or "label", options.source or "source"
        self._zone = zone
        self._labels_met: dict[Label, str] = {}

    @property
    def wanted(self) -> Wanted:
        options = self._options
        if self._kind == "labels":
            if options.withdraw:
                return Wanted(self._ids, ["revision"])
            if options.all_positive and not options.label:
                return Wanted(self._ids, [self._label, "revision"])
            return Wanted([*self._ids, self._label], ["revision"], advice={"label": _NO_LABELS})
        if self._kind == "incidents":
            return Wanted(["start"], ["id", "end", "title", "source", self._source])
        named = [options.time, options.source, options.version, *(options.id or ())]
        named += [options.weight, *(options.tag or ())]
        optional = ["id", "time", "source", "version", self._label, "fired", "shadow"]
        if self._kind == "firings":
            named, optional = [*named, options.start, options.end], [*optional, "start", "end"]
        elif self._classes:
            named += [*self._ids, options.time or "time", options.predicted]
            optional.append("score")
            named.append(None if options.score == "score" else options.score)
        else:
            named += [*self._ids, options.time or "time", options.score]
        required = list(dict.fromkeys(name for name in named if name))
        advice = dict.fromkeys(("id", "time", "score"), _NO_COLUMN)
        advice["predicted"] = "This is a stream of classes: name their column with --predicted"
        return Wanted(required, [name for name in optional if name not in required], advice=advice)

    def read(self, chunk: Chunk) -> pa.Table:
        """The fields of the usable rows, and their places. Times are in microseconds."""
        usable = np.ones(chunk.size, bool)
        fields = Fields(
            chunk, usable, self._options.time_format, self._drop, NAME_LENGTH, self._zone
        )
        if self._kind == "labels":
            withdraws = self._options.withdraw
            labels = np.full(chunk.size, _ABSENT) if withdraws else self._given_labels(fields)
            revisions = _parsed(fields, "revision", _revision, "other", "is not a whole number")
            found = {"label": labels, "revision": revisions}
        elif self._kind == "incidents":
            found = fields.incidents(self._source)
        else:
            found = self._predictions(fields)
        found = {"id": self._id(fields, found), **found}
        found |= zip(("file", "row", "line"), chunk.places, strict=True)
        table = pa.table({name: _as_arrow(column) for name, column in found.items()})
        return table.filter(arrow.from_numpy(fields.usable))

    def _given_labels(self, fields: Fields) -> Array:
        labels = self._labels(fields)
        if self._options.all_positive:
            labels = np.where(fields.chunk.is_missing(self._label), 1, labels)
        fields.refuse(self._label, labels == _ABSENT, "missing_label", "is missing")
        return labels

    def _predictions(self, fields: Fields) -> dict[str, Array]:
        options, chunk, is_firing = self._options, fields.chunk, self._kind == "firings"
        usual = "start" if is_firing and "start" in chunk.columns else "time"
        time = (is_firing and options.start) or options.time or usual
        if time not in chunk.columns:
            raise InputError(f"{chunk.places.of(0)}: no column is named 'start': pass --start")
        found = {
            "time": fields.times(time, required=True),
            "source": fields.names(self._source),
            "version": fields.names(options.version or "version", as_keys=False),
            "fired": self._unless_named(fields, "fired"),
            "shadow": self._unless_named(fields, "shadow").clip(min=0),
            "label": self._labels(fields) if self._labelled else np.full(chunk.size, _ABSENT),
        }
        if options.as_version:
            found["version"] = np.full(chunk.size, options.as_version, object)
        if options.shadow:
            found["shadow"] = np.ones(chunk.size, np.int64)
        if options.weight:
            found["weight"] = _weights(fields, options.weight)
        if options.tag:
            found["tags"] = _tags(fields, options.tag)
        if is_firing:
            return found | {"end": fields.ends(options.end or "end")}
        if self._classes:
            del found["fired"]
            found["predicted"] = self._class_numbers(fields, options.predicted)
            is_missing = found["predicted"] == _ABSENT
            fields.refuse(options.predicted, is_missing, "missing_name", "is missing")
        scores = _numbers(chunk, options.score, "score")
        may_lack = chunk.is_missing(options.score) if self._classes else False
        fields.refuse(
            options.score,
            ~(np.isfinite(scores) | may_lack),
            "missing_number",
            "is not a finite number",
        )
        return found | {"score": scores}

    def _class_numbers(self, fields: Fields, name: str) -> Array:
        known = self._classes
        fault = f"is none of the stream's classes, which are {listing(list(known))}"
        return _parsed(
            fields,
            name,
            lambda text: known.get(text, known.get(cells.as_key(text))),
            "other",
            fault,
        )

    def _id(self, fields: Fields, found: dict[str, Array]) -> Array:
        if self._ids[0] in fields.chunk.columns:
            parts = zip(*(fields.names(name, required=True) for name in self._ids), strict=True)
            return np.array(["/".join(filter(None, one)) for one in parts], object)
        # The start and the source, so that a later export can add or change the end.
        starts = found["start" if "start" in found else "time"].view(np.int64).tolist()
        pairs = zip(starts, found["source"], strict=True)
        ids = [f"{as_datetime(at).isoformat()} {source or ''}".rstrip() for at, source in pairs]
        return np.array(ids, object)

    def _unless_named(self, fields: Fields, name: str) -> Array:
        """A column of 0 and 1, unless a flag gives it another role, as `--start fired` does."""
        flags = self._options
        named = [flags.time, flags.start, flags.end, flags.score, flags.label, flags.source]
        if name in {caseless(one) for one in (*named, flags.version, *self._ids) if one}:
            return np.full(fields.chunk.size, _ABSENT)
        return _parsed(fields, name, _verdict, "other", _NO_VERDICT)

    def _labels(self, fields: Fields) -> Array:
        name, positive, chunk = self._label, self._options.positive, fields.chunk
        if self._classes:
            return self._class_numbers(fields, name)
        if positive is None:
            return _parsed(fields, name, _verdict, "not_a_label", _NO_VERDICT)
        for text in dict.fromkeys(chunk.texts(name).each_row()[~chunk.is_missing(name)]):
            self._labels_met.setdefault(meaning(text), text)
        others = [text for key, text in self._labels_met.items() if key != meaning(positive)]
        if others[1:]:
            raise InputError(
                f"the column {describe(name)} has {listing(others)} beside --positive "
                f"{describe(positive)}, but a stream has only two labels"
            )
        known = {key: int(key == meaning(positive)) for key in self._labels_met}
        return _parsed(fields, name, lambda text: known.get(meaning(text)), "other", "")


def _parsed(
    fields: Fields, name: str, parse: Callable[[str], int | None], code: str, fault: str
) -> Array:
    """Whole numbers from 0 up, and `_ABSENT` where the field is missing."""
    texts = fields.chunk.texts(name)
    found = [_ABSENT if number is None else number for number in map(parse, texts.values)]
    numbers = texts.each_row(found, np.int64)
    fields.refuse(name, (numbers == _ABSENT) & ~fields.chunk.is_missing(name), code, fault)
    return numbers


def _numbers(chunk: Chunk, name: str, what: str) -> Array:
    numbers = chunk.numbers(name).astype(np.float64)
    if numbers.ndim > 1:
        raise InputError(f"{chunk.place(0, name)}: it holds a list, and a stream takes one {what}")
    return numbers


def _weights(fields: Fields, name: str) -> Array:
    weights = _numbers(fields.chunk, name, "weight")
    fault = f"is not a weight from 0 to {WEIGHT:g}"
    fields.refuse(name, ~((weights >= 0) & (weights <= WEIGHT)), "missing_number", fault)
    return weights


def _tags(fields: Fields, columns: Sequence[str]) -> Array:
    """Each row's tags as JSON. A column may be named as in the monitor's CSV, tag.country."""
    names = [column.removeprefix("tag.") for column in columns]
    rows = list(zip(*(fields.names(column) for column in columns), strict=True))
    texts = {row: json.dumps(dict(zip(names, row, strict=True))) for row in set(rows)}
    return np.array([texts[row] for row in rows], object)


def _verdict(text: str) -> int | None:
    return _VERDICTS.get(meaning(text))


def _revision(text: str) -> int | None:
    key = cells.as_key(text)
    return int(key) if re.fullmatch("[0-9]{1,18}", key) else None


def _as_arrow(column: Array) -> pa.Array:
    """With a null for each None, NaN, NaT and `_ABSENT`."""
    if column.dtype == object:
        return cells.null_if_empty(arrow.from_texts([text or "" for text in column.tolist()]))
    is_float = column.dtype.kind == "f"
    numbers = arrow.from_numpy(column if is_float else column.view(np.int64))
    present = ~np.isnan(column) if is_float else column.view(np.int64) != _ABSENT
    return pc.if_else(arrow.from_numpy(present), numbers, pa.nulls(len(column), numbers.type))
