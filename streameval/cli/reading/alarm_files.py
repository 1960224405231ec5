"""The files of the `alarms` command."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from streameval.accumulators.alarms import Alarms
from streameval.cli.reading.chunks import Chunk, read_table
from streameval.cli.reading.columns import Wanted
from streameval.cli.reading.formats import Dialect
from streameval.cli.reading.labels import whole_numbers
from streameval.cli.reading.refusals import explain, in_chunk, in_file, require_filled
from streameval.cli.reading.skipping import Skipped
from streameval.cli.reading.times import read_cell, time_column
from streameval.errors import InputError
from streameval.inputs.times import as_datetime, read_time
from streameval.metrics.incidents import Incident


@dataclass(frozen=True)
class AlarmFiles:
    time: str
    score: str
    source: str | None
    time_format: str | None
    dialect: Dialect

    def read_scores(
        self, name: str, alarms: Alarms, skipped: Skipped, on_rows: Callable[[int], None]
    ) -> None:
        sources = [] if self.source is None else [self.source]
        columns = {"y_score": [self.score], "time": [self.time], "source": sources}
        wanted = Wanted([self.time, *sources], [self.score])
        with (
            in_file(name),
            closing(read_table(name, wanted, self.dialect)) as chunks,
        ):
            for chunk in chunks:
                kept, names = skipped.keep(name, chunk, sources, [self.time]), None
                if self.source is not None:
                    require_filled(chunk, self.source, kept)
                    texts, indices = chunk.texts[self.source]
                    names = np.array([_source_name(text) for text in texts], object)[indices]
                times = time_column(*chunk.texts[self.time], self.time_format)
                with in_chunk(chunk, columns, self.time_format):
                    alarms.update(chunk.numbers[self.score], time=times, source=names, mask=kept)
                on_rows(chunk.size)

    def read_incidents(self, name: str) -> list[Incident]:
        # It is another file, seldom with the same title rows or separator.
        dialect = replace(self.dialect, skip=0, delimiter=None)
        sources = list(dict.fromkeys(["source", self.source or "source"]))
        table = read_table(name, Wanted(["start", "end", *sources], [], sources), dialect)
        with in_file(name), closing(table) as chunks:
            rows = [
                (chunk, row) for chunk in chunks for row in np.flatnonzero(~chunk.empty).tolist()
            ]
            # Its times are in the scores' format if the first is, and otherwise in ISO 8601.
            starts = [
                read_cell(chunk.text("start", row), self.time_format) for chunk, row in rows[:1]
            ]
            reader = replace(self, time_format=None) if starts == [None] else self
            return [reader._incident(chunk, row) for chunk, row in rows]

    def _incident(self, chunk: Chunk, row: int) -> Incident:
        times = []
        for column in ("start", "end") if chunk.text("end", row) else ("start",):
            cell = chunk.text(column, row)
            try:
                times.append(as_datetime(read_time(column, read_cell(cell, self.time_format))))
            except InputError as error:
                problem = explain(str(error).removeprefix(f"{column}: "), cell, self.time_format)
                raise InputError(f"{chunk.place(row, column)}: {problem}") from error
        source = (
            _source_name(chunk.text("source", row) or chunk.text(self.source or "source", row))
            or None
        )
        if source is not None and self.source is None:
            raise InputError(f"{chunk.place(row, 'source')}: it names a source, so pass --source")
        try:
            return Incident(times[0], times[1] if times[1:] else None, source)
        except InputError as error:
            raise InputError(f"{chunk.place(row, 'end')}: {error}") from error


def _source_name(text: str) -> str:
    """A column of integers is written as 7.0 once it has an empty cell."""
    numbers = whole_numbers([text])
    return str(numbers[0]) if numbers else text
