"""Times, names and incidents, as both `alarms` and `send` read them."""

from dataclasses import dataclass
from datetime import UTC, tzinfo

import numpy as np

from streameval.cli.reading import cells
from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.refusals import refusal
from streameval.cli.reading.times import read_field
from streameval.inputs.arrays import Array, first
from streameval.inputs.times import LATEST, microseconds, time_problem, to_end_of_day
from streameval.monitor.local_time import localised


@dataclass
class Fields:
    """A bad field in a `usable` row is refused or, with `drop`, makes its row unusable."""

    chunk: Chunk
    usable: Array
    time_format: str | None = None
    drop: bool = False
    longest_name: float = np.inf
    zone: tzinfo = UTC  # of the times that name no offset

    def refuse(self, name: str, bad: Array, code: str, fault: str) -> None:
        if self.drop:
            self.usable = self.usable & ~bad
        elif (bad := bad & self.usable).any():
            raise refusal(self.chunk, first(bad), name, code, fault, self.time_format)

    def times(self, name: str, required: bool = False) -> Array:
        """As datetime64[us], with NaT where the field is missing."""
        given = self.chunk.times(name, self.time_format)
        return self._in_zone(name, self._times(name, given, required))

    def ends(self, name: str) -> Array:
        """Like `times`, but a bare date is the last moment of its day."""
        given = self.chunk.times(name, self.time_format)
        if given.dtype.kind != "M":
            # Read as missing, a formula that failed would leave its incident open for ever.
            texts = self.chunk.texts(name)
            errors = texts.each_row([text.startswith("#") for text in texts.values], bool)
            fault = "is a spreadsheet's error, and no time. If there is no end yet, leave it empty"
            self.refuse(name, errors, "other", fault)
        times = self._times(name, given, required=False)
        ends = to_end_of_day(given, times.view(np.int64))
        # Databases write 9999-12-31 for what has not ended.
        ends = np.where(ends == LATEST, np.datetime64("NaT"), ends.view(times.dtype))
        return self._in_zone(name, ends)

    def _in_zone(self, name: str, times: Array) -> Array:
        if self.zone is not UTC:
            own = self.chunk.are_wall_times(name, self.time_format) & ~np.isnat(times)
            numbers = times.view(np.int64)
            numbers[own] = [localised(time, self.zone) for time in numbers[own].tolist()]
        return times

    def _times(self, name: str, given: Array, required: bool) -> Array:
        # `is_missing` would spell out each timestamp of a Parquet file, which is slow.
        missing = np.isnat(given) if given.dtype.kind == "M" else self.chunk.is_missing(name)
        self.refuse(name, missing & required, "missing_time", "is missing")
        times = np.full(len(given), "NaT", "datetime64[us]")
        times[~missing] = microseconds(given[~missing]).view(times.dtype)
        if (bad := np.isnat(times) & ~missing & self.usable).any():
            problem = time_problem(given[bad][:1])
            self.refuse(name, bad, problem.code, problem.fault)
        return times

    def names(self, name: str, required: bool = False, as_keys: bool = True) -> Array:
        """Text, with None where the field is empty. As a key, 7.0 is 7."""
        texts, longest = self.chunk.texts(name), self.longest_name
        lengths = texts.each_row(list(map(len, texts.values)), np.int64)
        self.refuse(name, lengths > longest, "too_long", f"has over {longest} characters")
        self.refuse(name, (lengths == 0) & required, "missing_name", "is missing")
        names = map(cells.as_key, texts.values) if as_keys else texts.values
        return texts.each_row([name or None for name in names])

    def incidents(
        self, source: str | None, start: str = "start", end: str = "end"
    ) -> dict[str, Array]:
        """The start, end, source and title of each row. `source` is the column of --source."""
        # --time-format describes the predictions, so it applies here only if the first start fits.
        if read_field(self.chunk.text(start, 0), self.time_format) is None:
            self.time_format = None
        sources, titles = self.names("source"), self.chunk.texts("title")
        return {
            "start": self.times(start, required=True),
            "end": self.ends(end),
            "source": np.where(sources.astype(bool), sources, self.names(source or "source")),
            "title": titles.each_row([title or None for title in titles.values]),
        }
