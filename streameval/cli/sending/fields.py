"""From a chunk of a table to the fields of predictions, firings, labels or incidents."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa

from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.columns import Wanted, fold
from streameval.cli.reading.labels import meaning, whole_numbers
from streameval.cli.reading.times import read_field, unit_advice, why_not_a_time
from streameval.cli.sending.options import ColumnOptions
from streameval.errors import InputError, RowError
from streameval.inputs.arrays import Array, describe, first
from streameval.inputs.labels import Label, listing
from streameval.inputs.rows import Rows
from streameval.inputs.times import as_datetime, read_times
from streameval.monitor.limits import NAME_LENGTH

Kind: TypeAlias = Literal["predictions", "firings", "labels", "incidents"]

_VERDICTS: dict[Label, int] = {0: 0, 1: 1}
_NO_COLUMN = (
    "Name the columns with --id, --time and --score. If no two rows share a time, its column can "
    "be the id: --id time. For alarms that have no score, pass --firings"
)


class FieldReader:
    """Reads one kind of row. A bad field is an error or, with `drop`, leaves its row out.

    Nothing is sent before all is read. Past the horizon, a row that is mended later could no longer
    be added among the others.
    """

    def __init__(self, kind: Kind, options: ColumnOptions, drop: bool, labelled: bool) -> None:
        self._kind, self._options, self._drop, self._labelled = kind, options, drop, labelled
        self._ids = ["id"] if kind == "incidents" else options.id or ["id"]
        self._label, self._source = options.label or "label", options.source or "source"
        self._labels_met: dict[Label, str] = {}
        self._usable = np.ones(0, bool)

    @property
    def wanted(self) -> Wanted:
        options = self._options
        if self._kind == "labels":
            return Wanted([*self._ids, self._label], ["revision"])
        if self._kind == "incidents":
            return Wanted(["start"], ["id", "end", "title", *{"source", self._source}])
        named = [options.time, options.source, options.version, *(options.id or ())]
        optional = ["id", "time", "source", "version", self._label, "fired", "shadow"]
        if self._kind == "firings":
            named, optional = [*named, options.start, options.end], [*optional, "start", "end"]
        else:
            named += [*self._ids, options.time or "time", options.score]
        required = list(dict.fromkeys(name for name in named if name))
        advice = dict.fromkeys(("id", "time", "score"), _NO_COLUMN)
        return Wanted(required, [name for name in optional if name not in required], advice=advice)

    def read(self, chunk: Chunk) -> pa.Table:
        """The fields of the usable rows, and their places. Times are in microseconds."""
        self._usable = np.ones(chunk.size, bool)
        if self._kind == "labels":
            fields = self._labels(chunk)
        else:
            fields = self._incidents(chunk) if self._kind == "incidents" else self._rows(chunk)
        files, rows, lines = chunk.places
        places = {"file": pa.array(files.tolist(), pa.string()), "row": rows, "line": lines}
        return pa.table(fields | places).filter(self._usable)

    def _labels(self, chunk: Chunk) -> dict[str, pa.Array]:
        self._refuse(chunk, self._label, chunk.is_missing(self._label), lambda _: "is missing")
        revisions = self._parsed(chunk, "revision", _revision, "is not a whole number")
        return {"id": self._id(chunk), "label": self._labels_of(chunk), "revision": revisions}

    def _incidents(self, chunk: Chunk) -> dict[str, pa.Array]:
        # --time-format describes the predictions, so it applies here only if it fits.
        if read_field(chunk.text("start", 0), self._options.time_format) is None:
            self._options = replace(self._options, time_format=None)
        starts = self._times(chunk, "start", required=True)
        sources = self._names(chunk, "source" if "source" in chunk.columns else self._source)
        return {
            "id": self._id(chunk) if "id" in chunk.columns else _derived_ids(starts, sources),
            "start": starts,
            "end": self._times(chunk, "end"),
            "source": sources,
            "title": _or_null(chunk.texts("title").each_row()),
        }

    def _rows(self, chunk: Chunk) -> dict[str, pa.Array]:
        options, is_firing = self._options, self._kind == "firings"
        usual = "start" if is_firing and "start" in chunk.columns else "time"
        time = (is_firing and options.start) or options.time or usual
        if time not in chunk.columns:
            raise InputError(f"{chunk.places.of(0)}: no column is named 'start': pass --start")
        times, sources = self._times(chunk, time, required=True), self._names(chunk, self._source)
        has_ids = self._ids[0] in chunk.columns
        fields = {
            "id": self._id(chunk) if has_ids else _derived_ids(times, sources),
            "time": times,
            "source": sources,
            "version": self._names(chunk, options.version or "version", tidy=str),
            "fired": self._unless_named(chunk, "fired"),
            "shadow": self._unless_named(chunk, "shadow").fill_null(0),
            "label": self._labels_of(chunk) if self._labelled else pa.nulls(chunk.size, pa.int64()),
        }
        if options.as_version:
            fields["version"] = pa.repeat(options.as_version, chunk.size)
        if options.shadow:
            fields["shadow"] = pa.repeat(1, chunk.size)
        if is_firing:
            return fields | {"end": self._times(chunk, options.end or "end")}
        return fields | {"score": self._scores(chunk, options.score)}

    def _refuse(self, chunk: Chunk, name: str, bad: Array, why: Callable[[str], str]) -> None:
        if self._drop:
            self._usable &= ~bad
        elif bad.any():
            text = chunk.text(name, first(bad))
            problem = f"{describe(text)} {why(text)}" if text else "the field is empty"
            advice = "" if bad.all() else ". If such rows should not count, pass --drop-missing"
            raise InputError(
                f"{chunk.place(first(bad), name)}: {problem}. Nothing was sent{advice}"
            )

    def _id(self, chunk: Chunk) -> pa.Array:
        parts = []
        for name in self._ids:
            parts.append(self._names(chunk, name).to_pylist())
            self._refuse(chunk, name, np.equal(parts[-1], None), str)  # type: ignore[call-overload]
        return pa.array(["/".join(filter(None, one)) for one in zip(*parts, strict=True)])

    def _names(self, chunk: Chunk, name: str, tidy: Callable[[str], str] | None = None) -> pa.Array:
        texts = chunk.texts(name)
        too_long = texts.each_row([len(text) > NAME_LENGTH for text in texts.values], bool)
        self._refuse(chunk, name, too_long, lambda _: f"has over {NAME_LENGTH} characters")
        return _or_null(texts.each_row(list(map(tidy or _without_point, texts.values))))

    def _parsed(
        self, chunk: Chunk, name: str, parse: Callable[[str], int | None], fault: str
    ) -> pa.Array:
        """Whole numbers, with a null where the field is missing."""
        texts, missing = chunk.texts(name), chunk.is_missing(name)
        numbers = pa.array(list(map(parse, texts.values)), pa.int64()).take(texts.indices)
        unread = numbers.is_null().to_numpy(zero_copy_only=False)
        self._refuse(chunk, name, unread & ~missing, lambda _: fault)
        return numbers

    def _verdicts(self, chunk: Chunk, name: str, advice: str = "") -> pa.Array:
        fault = f"is not 0, 1, true or false{advice}"
        return self._parsed(chunk, name, lambda text: _VERDICTS.get(meaning(text)), fault)

    def _unless_named(self, chunk: Chunk, name: str) -> pa.Array:
        """A column of 0 and 1, unless a flag gives it another role, as `--start fired` does."""
        flags = self._options
        named = [flags.time, flags.start, flags.end, flags.score, flags.label, flags.source]
        if name in {fold(one) for one in (*named, flags.version, *self._ids) if one}:
            return pa.nulls(chunk.size, pa.int64())
        return self._verdicts(chunk, name)

    def _labels_of(self, chunk: Chunk) -> pa.Array:
        name, positive = self._label, self._options.positive
        if positive is None:
            return self._verdicts(chunk, name, ". To name the positive label, pass --positive")
        for text in dict.fromkeys(chunk.texts(name).each_row()[~chunk.is_missing(name)]):
            self._labels_met.setdefault(meaning(text), text)
        others = [text for key, text in self._labels_met.items() if key != meaning(positive)]
        if others[1:]:
            raise InputError(
                f"the column {describe(name)} has {listing(others)} beside --positive "
                f"{describe(positive)}, but a stream has only two labels"
            )
        known = {key: int(key == meaning(positive)) for key in self._labels_met}
        return self._parsed(chunk, name, lambda text: known.get(meaning(text)), "")

    def _scores(self, chunk: Chunk, name: str) -> pa.Array:
        scores = chunk.numbers(name).astype(np.float64)
        if scores.ndim > 1:
            raise InputError(
                f"{chunk.place(0, name)}: it holds a list, and a stream takes one score"
            )
        self._refuse(chunk, name, ~np.isfinite(scores), _why_not_a_score)
        return pa.array(scores)

    def _times(self, chunk: Chunk, name: str, required: bool = False) -> pa.Array:
        pattern = self._options.time_format
        given, times = chunk.times(name, pattern), np.zeros(chunk.size, np.int64)
        # `is_missing` would spell out each timestamp of a Parquet file, which is slow.
        missing = np.isnat(given) if given.dtype.kind == "M" else chunk.is_missing(name)
        self._refuse(chunk, name, missing & required, lambda _: "is missing")
        bad, rows = np.zeros(chunk.size, bool), np.flatnonzero(~missing)
        try:
            times[rows] = read_times(Rows(rows.shape), name, given[rows])
        except RowError:
            for row in rows.tolist():
                try:
                    times[row] = read_times(Rows((1,)), name, given[row : row + 1])[0]
                except RowError:
                    bad[row] = True
        self._refuse(chunk, name, bad, lambda text: _why_not_a_time(text, pattern))
        return pa.array(times, mask=missing | bad)


def _why_not_a_time(text: str, pattern: str | None) -> str:
    advice = "" if pattern else unit_advice(text)
    return f"is out of range. {advice}" if advice else why_not_a_time(text, pattern)


def _why_not_a_score(text: str) -> str:
    comma = re.fullmatch(r"-?[0-9]*,[0-9]+", text)
    return "is not a finite number" + (
        ". If that is its decimal mark, pass --decimal ," * bool(comma)
    )


def _without_point(text: str) -> str:
    """7.0 names 7: pandas writes integers so if their column has an empty field."""
    return text[:-2] if text.endswith(".0") and whole_numbers([text]) else text


def _revision(text: str) -> int | None:
    return int(text.removesuffix(".0")) if re.fullmatch(r"[0-9]{1,18}(\.0)?", text) else None


def _or_null(texts: Array | Sequence[str]) -> pa.Array:
    return pa.array([text or None for text in texts], pa.string())


def _derived_ids(starts: pa.Array, sources: pa.Array) -> pa.Array:
    """The start and the source, so that a later export can add or change the end."""
    pairs = zip(starts.fill_null(0).to_pylist(), sources.to_pylist(), strict=True)
    return _or_null(
        [f"{as_datetime(at).isoformat()} {source or ''}".rstrip() for at, source in pairs]
    )
