"""The files of the `alarms` command."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from streameval.accumulators.alarms import Alarms
from streameval.cli.options import FileOptions
from streameval.cli.reading.cells import Texts
from streameval.cli.reading.chunks import Chunk, read_chunks
from streameval.cli.reading.columns import Columns, Wanted
from streameval.cli.reading.labels import whole_numbers
from streameval.cli.reading.refusals import in_chunk, require_filled
from streameval.cli.reading.remarks import Remarks
from streameval.cli.reading.skipping import Skipped
from streameval.cli.reading.times import read_field, time_column, why_not_a_time
from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe, first
from streameval.inputs.rows import Rows
from streameval.inputs.times import as_datetime, read_time, read_times
from streameval.metrics.incidents import Incident

_SHARED_FORMAT = "That flag applies to each FILE too, so if they differ, write this in ISO 8601"
_NO_TIMES = np.empty(0, "datetime64[us]")


@dataclass(frozen=True)
class AlarmFiles:
    """Reads the incidents, and the scores or, if `score` is None, the firings.

    `time`, `score`, `source` and `end` name columns. A firing starts at its `time`, and by
    default ends at a column named end, if there is one.
    """

    time: str
    score: str | None
    source: str | None
    time_format: str | None
    options: FileOptions
    end: str | None = None

    @property
    def columns(self) -> Columns:
        names = {"time": self.time, "source": self.source, "y_score": self.score, "end": self.end}
        return {argument: [] if name is None else [name] for argument, name in names.items()}

    def _rows(
        self, files: Sequence[str], skipped: Skipped, on_rows: Callable[[int], None]
    ) -> Generator[tuple[Chunk, Array, Array | None], None, None]:
        """Each chunk, flags for its rows that count, and the name of each row's source."""
        optional = ["end"] if self.score is None and self.end is None else []
        wanted = Wanted([name for names in self.columns.values() for name in names], optional)
        with closing(read_chunks(files, wanted, self.options, skipped.remarks)) as chunks:
            for chunk in chunks:
                kept, names = skipped.keep(chunk), None
                if self.source is not None:
                    require_filled(chunk, self.source, kept)
                    texts = chunk.texts(self.source)
                    names = texts.each_row([_source_name(text) for text in texts.values])
                yield chunk, kept, names
                on_rows(chunk.size)

    def read_scores(
        self, files: Sequence[str], alarms: Alarms, skipped: Skipped, on_rows: Callable[[int], None]
    ) -> None:
        assert self.score is not None
        with closing(self._rows(files, skipped, on_rows)) as chunks:
            for chunk, kept, names in chunks:
                times = chunk.times(self.time, self.time_format)
                with in_chunk(chunk, self.columns, self.time_format):
                    alarms.update(chunk.numbers(self.score), time=times, source=names, mask=kept)

    def read_firings(
        self, files: Sequence[str], skipped: Skipped, on_rows: Callable[[int], None]
    ) -> tuple[Array, Array, Array | None]:
        """The start, end and source of each firing. A missing end is NaT."""
        starts, ends, sources = [_NO_TIMES], [_NO_TIMES], [np.empty(0, object)]
        with closing(self._rows(files, skipped, on_rows)) as chunks:
            for chunk, kept, names in chunks:
                start = self._times(chunk, "time", self.time, kept)
                end = np.full_like(start, "NaT")
                if (column := self.end or "end") in chunk.columns:
                    has_end = kept & ~chunk.is_missing(column)
                    end = self._times(chunk, "end", column, has_end)
                    if (early := end < start).any():
                        place = chunk.place(first(early), column)
                        raise InputError(f"{place}: the firing ends before it starts")
                starts.append(start[kept])
                ends.append(end[kept])
                sources += [] if names is None else [names[kept]]
        named = None if self.source is None else np.concatenate(sources)
        return np.concatenate(starts), np.concatenate(ends), named

    def _times(self, chunk: Chunk, argument: str, column: str, wanted: Array) -> Array:
        """The times in the rows that are `wanted`, and NaT in the others."""
        rows, times = Rows((chunk.size,)), np.full(chunk.size, "NaT", _NO_TIMES.dtype)
        rows.skip(~wanted)
        given = chunk.times(column, self.time_format)
        with in_chunk(chunk, {**self.columns, argument: [column]}, self.time_format):
            times[wanted] = read_times(rows, argument, rows.take(given)).view(times.dtype)
        return times

    def read_incidents(self, name: str) -> list[Incident]:
        # These flags describe each FILE, and seldom suit this one.
        options = replace(self.options, skip=0, delimiter=None, no_header=False, where=None)
        sources = list(dict.fromkeys(["source", self.source or "source"]))
        wanted = Wanted(["start", "end"], [*sources, "title"], takes_flags=False)
        with closing(read_chunks([name], wanted, options, Remarks())) as chunks:
            rows = [(chunk, row) for chunk in chunks for row in range(chunk.size)]
            # --time-format applies to this file only if the first start matches it.
            starts = [
                read_field(chunk.text("start", row), self.time_format) for chunk, row in rows[:1]
            ]
            reader = replace(self, time_format=None) if starts == [None] else self
            return [reader.incident_in(chunk, row) for chunk, row in rows]

    def incident_in(self, chunk: Chunk, row: int) -> Incident:
        times = []
        for column in ("start", "end") if chunk.text("end", row) else ("start",):
            field = chunk.text(column, row)
            (time,) = time_column(Texts([field], np.zeros(1, int)), self.time_format)
            try:
                times.append(as_datetime(read_time(column, time)))
            except InputError as error:
                problem = "is not within the years 1 to 9999, as seconds since 1970"
                if error.code != "time_out_of_range":
                    problem = f"{why_not_a_time(field, self.time_format)}. {_SHARED_FORMAT}"
                place = chunk.place(row, column)
                raise InputError(f"{place}: {describe(field)} {problem}") from error
        source = (
            _source_name(chunk.text("source", row) or chunk.text(self.source or "source", row))
            or None
        )
        if source is not None and self.source is None:
            raise InputError(f"{chunk.place(row, 'source')}: it names a source, so pass --source")
        try:
            title = chunk.text("title", row) or None
            return Incident(times[0], times[1] if times[1:] else None, source, title=title)
        except InputError as error:
            raise InputError(f"{chunk.place(row, 'end')}: {error}") from error


def _source_name(text: str) -> str:
    """7.0 names the source 7: pandas writes integers so if their column has an empty field."""
    numbers = whole_numbers([text])
    return str(numbers[0]) if numbers else text
