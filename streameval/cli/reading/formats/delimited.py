"""CSV and TSV. Arrow parses the rows, and gives every field as text."""

import csv
import io
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streameval.cli.reading.formats import streams
from streameval.cli.reading.formats.header import Layout, find_layout, records
from streameval.cli.reading.formats.source import Batch, Batches, Source
from streameval.errors import InputError
from streameval.inputs.arrays import Array, first

_LINE_FEED = ord("\n")
_UNIT_SEPARATOR = "\x1f"
_MOST_BAD_ROWS = 1000
_OPEN_QUOTE = "a quote is not closed. If quotes are plain text, pass --no-quotes"
_MORE_FIELDS = (
    "has more fields than the header's {}. Every column needs a name in the header, "
    "and a field that holds the delimiter needs quotes"
)


def read(source: Source, text: streams.Text) -> Batches:
    delimiter = (source.options.delimiter or ",").replace("\\t", "\t")
    if len(delimiter.encode()) > 1:  # Arrow takes one byte
        text.replacing, delimiter = (delimiter, _UNIT_SEPARATOR), _UNIT_SEPARATOR
    if source.options.delimiter:
        source.options = replace(source.options, delimiter=delimiter)
    head = text.piece()
    lines = head.lstrip("\n").split("\n", 1000)
    text.skipped += len(head) - len(head.lstrip("\n"))
    layout = find_layout(source, [f"{line}\n" for line in lines[:-1]], text.skipped)
    names, numbered = layout.names, layout.numbered
    if _has_row_names(layout, lines[layout.start]):
        source.remarks.add(
            "the header is one name short, so the first column was read as row names"
        )
        layout = layout._replace(names=(names := ["", *names]))
    if numbered and names == ["1"] and source.wanted.whole:
        names = [source.wanted.whole]
    positions = source.select(names, layout.advice)
    feed = _Feed(text, "\n".join(lines[layout.start :]), len(names))
    rows = _Rows(feed, layout, source.options.no_quotes, text.skipped + layout.start + 1)
    with closing(rows.filled(list(positions.values()))) as batches:
        for batch, numbers in batches:
            yield Batch(
                {n: batch[at] for n, at in positions.items()}, len(batch), numbers, numbered
            )
    source.remarks.add(
        "read {lines} as the rest of a field in quotes. If each line is a row, pass --no-quotes",
        rows.joined_lines,
    )
    empty = rows.empty_rows - feed.blank_lines
    source.remarks.add("skipped {rows} in which every field is empty", empty)


def _has_row_names(layout: Layout, first_line: str) -> bool:
    """R's write.table gives each row a distinct name, and gives that column none."""
    rows, width = layout.rows, len(layout.names) + 1
    # Decimal commas would give each row a field more too.
    is_clear = layout.delimiter != "," or first_line.startswith('"')
    is_named = len({row[0] for row in rows if len(row) == width}) == len(rows)
    return is_clear and is_named and any(row[-1].strip() for row in rows)


class _Feed(io.RawIOBase):
    """The text as the file that Arrow reads, on a thread of its own.

    It ends in a blank line. If that line is no row by itself, an open quote has swallowed it.
    """

    def __init__(self, text: streams.Text, start: str, width: int) -> None:
        self.blank_lines, self.has_quotes = 0, False
        size = streams.CHARACTERS_PER_COLUMN * width
        self._pieces = chain([start] if start else [], iter(lambda: text.piece(size), ""), "\n")

    def readable(self) -> bool:
        return True

    def read(self, _: int = -1, /) -> bytes:
        piece = b"" if self.closed else next(self._pieces, "").encode()
        ends = np.frombuffer(piece, np.uint8) == _LINE_FEED
        self.blank_lines += int(ends[:1].sum() + np.count_nonzero(ends[1:] & ends[:-1]))
        self.has_quotes |= b'"' in piece
        return piece


class _OddRow(NamedTuple):
    """A row with another number of fields than Arrow expects."""

    number: int  # among the rows, from 0
    fields: list[str]
    fault: str | None


class _Rows:
    """Arrow's batches, and the line on which each row starts."""

    def __init__(self, feed: _Feed, layout: Layout, no_quotes: bool, line: int) -> None:
        self._feed, self._delimiter, self._no_quotes = feed, layout.delimiter, no_quotes
        self._named = self._width = len(layout.names)
        for fields in layout.rows[:1]:  # some programs end each row with a delimiter
            self._width = (
                self._named if any(fields[self._named :]) else max(self._named, len(fields))
            )
        self._line, self._number = line, 0
        self._odd: deque[_OddRow] = deque()
        self._bad_rows = self.joined_lines = self.empty_rows = 0
        self._spaces = 0

    def filled(self, wanted: list[int]) -> Generator[tuple[pa.RecordBatch, Array], None, None]:
        """The rows that are not empty. With one column, an empty row before others is kept."""
        held, ends_empty, last_line = np.empty(0, np.int64), True, 0
        for batch in self._parsed():
            batch, lines = self._completed(batch)
            empty = _all_empty(batch, [*wanted, *range(self._width)])
            ends_empty, last_line = bool(empty[-1]), int(lines[-1])
            if self._width > 1:
                self.empty_rows += int(np.count_nonzero(empty))
                yield (batch.filter(~empty), lines[~empty]) if empty.any() else (batch, lines)
                continue
            end = 0 if empty.all() else len(empty) - first(~empty[::-1])
            if end:
                yield pa.record_batch([pa.repeat("", len(held))], ["0"]), held
                yield batch[:end], lines[:end]
            held = lines[end:] if end else np.append(held, lines)
        self.empty_rows -= self._spaces
        if not ends_empty:
            raise InputError(f"line {last_line}: {_OPEN_QUOTE}")

    def _parsed(self) -> Iterator[pa.RecordBatch]:
        schema = pa.schema((str(at), pa.string()) for at in range(self._width))
        # Without threads, Arrow numbers the odd rows. The feed decides the size of a block.
        reading = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=1 << 30, column_names=schema.names
        )
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self._delimiter,
            quote_char=False if self._no_quotes else '"',
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=self._set_aside,
        )
        converting = pyarrow.csv.ConvertOptions(column_types=schema, check_utf8=False)
        try:
            with self._feed:
                yield from filter(
                    len, pyarrow.csv.open_csv(self._feed, reading, parsing, converting)
                )
        except pa.ArrowInvalid as error:
            if bad := next((row for row in self._odd if row.fault), None):
                raise InputError(
                    f"line {self._line + bad.number - self._number}{bad.fault}"
                ) from None
            # All that is left for Arrow to refuse is a row that spans several blocks.
            raise InputError(f"line {self._line} or soon after: {_OPEN_QUOTE}") from error
        if self._odd:
            yield pa.RecordBatch.from_pylist([], schema)

    def _set_aside(self, row: Any) -> str:
        """Spaces alone, empty fields at the end and a space before a quote do a row no harm."""
        fields, fault = [""] * self._width, None
        if row.text.strip():
            with suppress(csv.Error):
                fields = []
                fields = next(records([row.text], self._delimiter, self._no_quotes))
            if not fields or row.text.endswith("\n"):
                fault = f": {_OPEN_QUOTE}"
            elif len(fields) < self._named:
                fault = f" has fewer fields than the header's {self._named}"
            elif any(fields[self._named :]):
                fault = " " + _MORE_FIELDS.format(self._named)
        else:
            self._spaces += 1
        self._odd.append(
            _OddRow(row.number - 1, (fields + [""] * self._width)[: self._width], fault)
        )
        # A bad row waits for its batch, which tells its line, unless there is no end of them.
        self._bad_rows += fault is not None
        return "skip" if self._bad_rows < _MOST_BAD_ROWS else "error"

    def _completed(self, batch: pa.RecordBatch) -> tuple[pa.RecordBatch, Array]:
        """The batch with its odd rows back in their places, and the line of each row."""
        odd: list[_OddRow] = []
        while self._odd and self._odd[0].number <= self._number + len(batch) + len(odd):
            odd.append(self._odd.popleft())
        places = [row.number - self._number for row in odd]
        if odd:
            columns = zip(
                batch.columns, zip(*(row.fields for row in odd), strict=True), strict=True
            )
            joined = [pa.concat_arrays([own, pa.array(more)]) for own, more in columns]
            before = np.subtract(places, range(len(odd)))
            order = np.insert(np.arange(len(batch)), before, len(batch) + np.arange(len(odd)))
            batch = pa.record_batch(joined, schema=batch.schema).take(order)
        lines = np.arange(self._line, self._line + len(batch) + 1)
        if self._feed.has_quotes and not self._no_quotes:
            lines[1:] += _line_feeds(batch).cumsum()
        for place, row in zip(places, odd, strict=True):
            if row.fault:
                raise InputError(f"line {lines[place]}{row.fault}")
        if not (unnamed := _all_empty(batch, range(self._named, self._width))).all():
            raise InputError(f"line {lines[first(~unnamed)]} {_MORE_FIELDS.format(self._named)}")
        self.joined_lines += int(lines[-1]) - self._line - len(batch)
        self._line, self._number = int(lines[-1]), self._number + len(batch)
        return batch, lines[:-1]


def _all_empty(batch: pa.RecordBatch, columns: Iterable[int]) -> Array:
    """Flag the rows in which all these columns are empty."""
    empty = np.ones(len(batch), bool)
    for at in columns:
        empty &= pc.binary_length(batch[at]).to_numpy() == 0
        if not empty.any():
            break
    return empty


def _line_feeds(batch: pa.RecordBatch) -> Array:
    """How many each row has within its fields."""
    counts = np.zeros(len(batch), np.int64)
    for column in batch.columns:
        if (np.frombuffer(column.buffers()[2] or b"", np.uint8) == _LINE_FEED).any():
            counts += pc.count_substring(column, "\n").to_numpy()
    return counts
