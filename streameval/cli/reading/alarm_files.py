"""The files of the `alarms` command."""

from collections.abc import Callable, Sequence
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
from streameval.inputs.arrays import describe
from streameval.inputs.times import as_datetime, read_time
from streameval.metrics.incidents import Incident

_SHARED_FORMAT = "That flag applies to the scores too, so if they differ, write this in ISO 8601"


@dataclass(frozen=True)
class AlarmFiles:
    """Reads the scores and the incidents. `time`, `score` and `source` name columns."""

    time: str
    score: str
    source: str | None
    time_format: str | None
    options: FileOptions

    @property
    def columns(self) -> Columns:
        sources = [] if self.source is None else [self.source]
        return {"y_score": [self.score], "time": [self.time], "source": sources}

    def read_scores(
        self, files: Sequence[str], alarms: Alarms, skipped: Skipped, on_rows: Callable[[int], None]
    ) -> None:
        wanted = Wanted([self.time, *self.columns["source"], self.score])
        with closing(read_chunks(files, wanted, self.options, skipped.remarks)) as chunks:
            for chunk in chunks:
                kept, names = skipped.keep(chunk), None
                if self.source is not None:
                    require_filled(chunk, self.source, kept)
                    texts = chunk.texts(self.source)
                    names = texts.each_row([_source_name(text) for text in texts.values])
                times = chunk.times(self.time, self.time_format)
                with in_chunk(chunk, self.columns, self.time_format):
                    alarms.update(chunk.numbers(self.score), time=times, source=names, mask=kept)
                on_rows(chunk.size)

    def read_incidents(self, name: str) -> list[Incident]:
        # These flags describe the files of scores, and seldom suit this one.
        options = replace(self.options, skip=0, delimiter=None, no_header=False, where=None)
        sources = list(dict.fromkeys(["source", self.source or "source"]))
        wanted = Wanted(["start", "end"], sources, takes_flags=False)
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
            return Incident(times[0], times[1] if times[1:] else None, source)
        except InputError as error:
            raise InputError(f"{chunk.place(row, 'end')}: {error}") from error


def _source_name(text: str) -> str:
    """7.0 names the source 7: pandas writes integers so if their column has an empty field."""
    numbers = whole_numbers([text])
    return str(numbers[0]) if numbers else text
