"""The wanted columns of some tables, a chunk of rows at a time."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from streameval.cli.options import FileOptions
from streameval.cli.reading import arrow, cells, formats, paths, where
from streameval.cli.reading.cells import Texts
from streameval.cli.reading.columns import Wanted
from streameval.cli.reading.formats.source import Source
from streameval.cli.reading.labels import meaning
from streameval.cli.reading.remarks import Remarks
from streameval.cli.reading.times import time_column
from streameval.errors import InputError, RowError
from streameval.formatting import spell
from streameval.inputs.arrays import Array, describe
from streameval.inputs.times import lacks_offset

# A chunk has a cost of its own, so those of small files are put together up to this many rows.
_FEW_ROWS, _FEW_BYTES = 1 << 16, 1 << 20


class Places(NamedTuple):
    """Where each row is: its file, its number there from 1, and its line or else 0."""

    files: Array
    rows: Array
    lines: Array

    def take(self, rows: Array | slice) -> "Places":
        return Places(*(column[rows] for column in self))

    def of(self, row: int) -> str:
        line = f" (line {self.lines[row]})" if self.lines[row] else ""
        return f"{paths.shown(self.files[row])}: row {self.rows[row]}{line}"


@dataclass(frozen=True)
class Chunk:
    """Some rows. Each column is under the name that was wanted, and is converted when asked for."""

    columns: dict[str, pa.Array]
    places: Places
    decimal: str = "."
    numbered: bool = False  # whether the columns have numbers in place of names
    # For the columns that were joined from another table: their names and places in that table.
    joined: dict[str, tuple[str, Places]] = field(default_factory=dict)
    _texts: dict[str, Texts] = field(default_factory=dict, init=False)
    _numbers: dict[str, Array] = field(default_factory=dict, init=False)

    @property
    def size(self) -> int:
        return len(self.places.rows)

    def texts(self, name: str) -> Texts:
        """An optional column that the file lacks is empty."""
        if name not in self._texts:
            self._texts[name] = cells.texts(self._column(name))
        return self._texts[name]

    def text(self, name: str, row: int) -> str:
        return cells.texts(self._column(name)[row : row + 1]).values[0]

    def numbers(self, name: str) -> Array:
        """Floats, with NaN for what is no number. A column of lists gives a matrix."""
        if name not in self._numbers:
            try:
                self._numbers[name] = cells.numbers(self._column(name), self.decimal)
            except RowError as error:
                raise InputError(f"{self.place(error.position[0], name)}: {error.fault}") from None
        return self._numbers[name]

    def with_answers(self, name: str) -> Array:
        """`numbers`, in which from now on words such as true and no are 1 and 0."""
        numbers = self.numbers(name)
        if numbers.ndim == 1 and (lacking := numbers != numbers).any():
            texts = self.texts(name)
            answers = [one if isinstance(one := meaning(t), int) else np.nan for t in texts.values]
            self._numbers[name] = np.where(lacking, texts.each_row(answers, float), numbers)
        return self._numbers[name]

    def times(self, name: str, pattern: str | None) -> Array:
        """What the library takes as times. It refuses those that could not be read."""
        column = self._column(name)
        if pa.types.is_timestamp(column.type):
            return arrow.to_numpy(column, np.dtype("datetime64[us]"), "NaT")
        return time_column(self.texts(name), pattern, self.places.rows[0] == 1)

    def are_wall_times(self, name: str, pattern: str | None) -> Array:
        """Flag the times that name no offset. Epoch times need none, unlike a spreadsheet's."""
        kind = self._column(name).type
        if pa.types.is_timestamp(kind) or pattern == "excel":
            return np.full(self.size, getattr(kind, "tz", None) is None)
        return np.fromiter(map(lacks_offset, self.times(name, pattern).tolist()), bool)

    def is_missing(self, name: str) -> Array:
        """Flag the fields that are empty, or NA in any spelling."""
        texts = self.texts(name)
        return texts.each_row(list(map(cells.is_missing, texts.values)), bool)

    def place(self, row: int, name: str) -> str:
        """The file, row, line and column, for a message."""
        name, places = self.joined.get(name, (name, self.places))
        return f"{places.of(row)}, column {describe(name)}"

    def take(self, kept: Array | slice) -> "Chunk":
        """The rows that are flagged, or a range of rows."""
        if not isinstance(kept, slice) and kept.all():
            return self
        return replace(
            self,
            columns={
                name: column[kept]
                if isinstance(kept, slice)
                else column.filter(arrow.from_numpy(kept))
                for name, column in self.columns.items()
            },
            places=self.places.take(kept),
            joined={key: (name, own.take(kept)) for key, (name, own) in self.joined.items()},
        )

    def _column(self, name: str) -> pa.Array:
        return self.columns[name] if name in self.columns else pa.nulls(self.size, pa.string())


def read_chunks(
    files: Sequence[str], wanted: Wanted, options: FileOptions, remarks: Remarks
) -> Generator[Chunk, None, None]:
    """The rows of these files that --where lets through, in order. No chunk is empty.

    An `InputError` names the file. Close the generator if it is not read to its end.
    """
    condition = where.Condition(options.where) if options.where else None
    with closing(read_unfiltered(files, wanted, options, remarks)) as chunks:
        for chunk in chunks:
            if condition:
                met = condition.flags(chunk.columns, chunk.size, chunk.decimal)
                remarks.add(where.LEFT_OUT, int(np.count_nonzero(~met)))
                chunk = chunk.take(met)
            if chunk.size:
                yield chunk


def read_unfiltered(
    files: Sequence[str], wanted: Wanted, options: FileOptions, remarks: Remarks
) -> Generator[Chunk, None, None]:
    """All the rows, with the columns that --where uses beside the wanted ones."""
    with closing(_of_files(Source(name, wanted, options, remarks) for name in files)) as chunks:
        gathered = _gathered(chunks)
        # A thread that waits on a pipe could not be interrupted.
        yield from gathered if any(map(paths.is_pipe, files)) else _one_ahead(gathered)


def column_names(file: str, wanted: Wanted, options: FileOptions) -> Sequence[str]:
    """All that a file has. The wanted ones show where its header is."""
    with closing(
        formats.read_batches(source := Source(file, wanted, options, Remarks()))
    ) as batches:
        next(batches, None)
    return source.names


def side_by_side(*sides: Iterable[Chunk]) -> Iterator[tuple[Chunk, Chunk]]:
    """The chunks of two sides, cut so that each pair has one size."""
    left, right = map(iter, sides)
    a, b, paired = next(left, None), next(right, None), 0
    while a and b:
        size = min(a.size, b.size)
        yield a.take(slice(size)), b.take(slice(size))
        paired += size
        a = a.take(slice(size, None)) if a.size > size else next(left, None)
        b = b.take(slice(size, None)) if b.size > size else next(right, None)
    if a or b:
        rests = chain([a], left), chain([b], right)
        own, true = (spell.rows(paired + sum(one.size for one in rest if one)) for rest in rests)
        raise InputError(
            f"the predictions have {own} and the truth has {true}, so they cannot be paired row "
            "by row. If both have a column of ids, name it with --on"
        )


def _one_ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """Arrow releases the GIL, so a thread can parse the next chunk while this one is counted."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, chunks, None)
        while chunk := coming.result():
            coming = thread.submit(next, chunks, None)
            yield chunk


def _of_files(sources: Iterable[Source]) -> Generator[Chunk, None, None]:
    for source in sources:
        row, file, decimal = 1, np.array(source.name, object), source.options.decimal
        with closing(formats.read_batches(source)) as batches:
            for columns, size, lines, numbered in batches:
                lines = np.zeros(size, np.int64) if lines is None else lines
                places = Places(np.broadcast_to(file, size), np.arange(row, row + size), lines)
                row += size
                if size:
                    columns = {name: cells.plain(column) for name, column in columns.items()}
                    decimal = decimal or cells.decimal_mark(columns.values())
                    yield Chunk(columns, places, decimal, numbered)


def _gathered(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    waiting: list[Chunk] = []
    rows = nbytes = 0
    kinds = None
    for chunk in chunks:
        before, kinds = kinds, (chunk.decimal, {n: c.type for n, c in chunk.columns.items()})
        if waiting and kinds != before:
            yield _concatenated(waiting)
            waiting, rows, nbytes = [], 0, 0
        waiting.append(chunk)
        rows += chunk.size
        nbytes += sum(column.get_total_buffer_size() for column in chunk.columns.values())
        if rows >= _FEW_ROWS or nbytes >= _FEW_BYTES:
            yield _concatenated(waiting)
            waiting, rows, nbytes = [], 0, 0
    if waiting:
        yield _concatenated(waiting)


def _concatenated(chunks: list[Chunk]) -> Chunk:
    if len(chunks) == 1:
        return chunks[0]
    columns = {n: pa.concat_arrays([c.columns[n] for c in chunks]) for n in chunks[0].columns}
    places = zip(*(chunk.places for chunk in chunks), strict=True)
    return replace(chunks[0], columns=columns, places=Places(*map(np.concatenate, places)))
