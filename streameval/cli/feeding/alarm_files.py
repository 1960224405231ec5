"""The files of the `alarms` command."""

import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import numpy as np

from streameval.accumulators.alarms import Alarms
from streameval.cli import output
from streameval.cli.options import FileOptions
from streameval.cli.reading.chunks import column_names, read_chunks
from streameval.cli.reading.columns import Columns, Wanted
from streameval.cli.reading.fields import Fields
from streameval.cli.reading.paths import is_pipe
from streameval.cli.reading.refusals import located
from streameval.cli.reading.remarks import Remarks
from streameval.cli.reading.skipping import Skipped
from streameval.inputs.arrays import Array
from streameval.metrics.incidents import Incident

_NO_TIMES = np.empty(0, "datetime64[us]")
_LIKE_END = re.compile(
    r"(?i)(\b|_)(end|to\b)|close|finish|resol|stop|until|recover|restor|fixed|clear|duration"
)
_OTHER_NAMES = "Name the columns with --incident-start and --incident-end"


def read_rows(
    files: Sequence[str],
    columns: Columns,
    options: FileOptions,
    time_format: str | None,
    skipped: Skipped,
) -> Generator[Fields, None, None]:
    """Scores or, if `columns` names no score, firings. Those end at a column end, if any."""
    required = [name for names in columns.values() for name in names]
    wanted = Wanted(required, [] if columns["y_score"] or columns["end"] else ["end"])
    with (
        output.progress("rows") as advance,
        closing(read_chunks(files, wanted, options, skipped.remarks)) as chunks,
    ):
        for chunk in chunks:
            yield Fields(chunk, skipped.keep(chunk), time_format)
            advance(chunk.size)


def add_scores(alarms: Alarms, rows: Iterable[Fields], columns: Columns) -> int:
    """Returns how many rows there were."""
    (time,), (score,), count = columns["time"], columns["y_score"], 0
    for fields in rows:
        chunk, sources = fields.chunk, _sources(fields, columns)
        times = chunk.times(time, fields.time_format)
        with located(chunk, columns, fields.time_format):
            alarms.update(chunk.numbers(score), time=times, source=sources, mask=fields.usable)
        count += chunk.size
    return count


def read_firings(rows: Iterable[Fields], columns: Columns) -> tuple[Array, Array, Array | None]:
    """The start, end and source of each firing. A missing end is NaT."""
    (start_column,), (end_column,) = columns["time"], columns["end"] or ["end"]
    starts, ends, sources = [_NO_TIMES], [_NO_TIMES], [np.empty(0, object)]
    for fields in rows:
        if (names := _sources(fields, columns)) is not None:
            sources.append(names[fields.usable])
        start, end = fields.times(start_column, required=True), fields.ends(end_column)
        fields.refuse(end_column, end < start, "other", "ends the firing before it starts")
        starts.append(start[fields.usable])
        ends.append(end[fields.usable])
    named = np.concatenate(sources) if columns["source"] else None
    return np.concatenate(starts), np.concatenate(ends), named


def _sources(fields: Fields, columns: Columns) -> Array | None:
    return fields.names(columns["source"][0], required=True) if columns["source"] else None


def read_incidents(
    file: str,
    options: FileOptions,
    source: str | None,
    time_format: str | None,
    start: str,
    end: str | None,
) -> Iterator[Incident]:
    """Without a column of ends, each incident is an instant."""
    options, optional = options.for_another_table(), ["source", source or "source", "title", "end"]
    advice = dict.fromkeys([start, "end"], _OTHER_NAMES)
    wanted = Wanted([start], optional, advice=advice, takes_flags=False)
    if end or is_pipe(file) or any(map(_LIKE_END.search, column_names(file, wanted, options))):
        wanted = replace(wanted, required=[start, end or "end"])
    with closing(read_chunks([file], wanted, options, Remarks())) as chunks:
        for chunk in chunks:
            fields = Fields(chunk, np.ones(chunk.size, bool), time_format)
            own_end = end or ("end" if "end" in chunk.columns else start)
            found = fields.incidents(source, start, own_end)
            is_early = found["end"] < found["start"]
            fields.refuse(own_end, is_early, "other", "ends the incident before it starts")
            if source is None:
                named = found["source"].astype(bool)
                fields.refuse("source", named, "other", "names a source, so pass --source")
            for *times, name, title in zip(*(one.tolist() for one in found.values()), strict=True):
                yield Incident(times[0], times[1], name, title=title)
