"""CSV and TSV. Arrow parses a piece at a time, and gives every field as text.

Arrow's streaming reader would call back into Python from threads of its own, which aborts the
process if it ends early, as it does after a bad row.
"""

import csv
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streameval.cli.reading import arrow
from streameval.cli.reading.formats import streams
from streameval.cli.reading.formats.header import Layout, find_layout, records
from streameval.cli.reading.formats.source import BY_NUMBER, FileBatch, FileBatches, Source
from streameval.errors import InputError
from streameval.inputs.arrays import Array, first

_LINE_FEED = ord("\n")
_UNIT_SEPARATOR = "\x1f"
_JOINED = "read {lines} as the rest of a field in quotes. If each line is a row, pass --no-quotes"
_OPEN_QUOTE = "a quote is not closed. If quotes are plain text, pass --no-quotes"
_OTHER_LAYOUT = "If those are not the names, see --skip, --delimiter and --no-header"
_MORE_FIELDS = (
    "line {} has more fields than the header's {}. Every column needs a name in the header, "
    "and a field that holds the delimiter needs quotes"
)


def read(source: Source, text: streams.Text) -> FileBatches:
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
    advice = _OTHER_LAYOUT if source.wanted.takes_flags else ""
    positions = source.select(names, BY_NUMBER if numbered else advice)
    parser = _PieceParser(source, layout, text.skipped + layout.start + 1)
    for batch, numbers in parser.rows(text, "\n".join(lines[layout.start :])):
        yield FileBatch(
            {name: batch[at] for name, at in positions.items()}, len(batch), numbers, numbered
        )


def _has_row_names(layout: Layout, first_line: str) -> bool:
    """R's write.table gives each row a distinct name, and gives that column none."""
    rows, width = layout.rows, len(layout.names) + 1
    # Decimal commas would give each row a field more too.
    is_clear = layout.delimiter != "," or first_line.startswith('"')
    is_named = len({row[0] for row in rows if len(row) == width}) == len(rows)
    return is_clear and is_named and any(row[-1].strip() for row in rows)


class _PieceParser:
    def __init__(self, source: Source, layout: Layout, line: int) -> None:
        self._remarks, self._no_quotes = source.remarks, source.options.no_quotes
        self._delimiter, self._line = layout.delimiter, line
        self._named = self._width = len(layout.names)
        for fields in layout.rows[:1]:
            if not any(fields[self._named :]):  # some programs end each row with a delimiter
                self._width = max(self._named, len(fields))
        self._schema = pa.schema((str(at), pa.string()) for at in range(self._width))

    def rows(self, text: streams.Text, start: str) -> Iterator[tuple[pa.RecordBatch, Array]]:
        """The rows that are not empty, and the line on which each starts.

        In a table of one column, an empty row is a missing value, unless no other row follows.
        """
        size, held = streams.CHARACTERS_PER_COLUMN * self._width, np.empty(0, np.int64)
        piece, rest = start or text.piece(size), ""
        while piece and len(rest) <= streams.LONGEST_LINE:
            piece, line = rest + piece, self._line
            batch, lines, rest = self._parsed(piece)
            empty = _all_empty(batch, range(self._width))
            if self._width == 1:
                if end := 0 if empty.all() else len(empty) - first(~empty[::-1]):
                    yield (
                        pa.record_batch(
                            [pa.repeat(arrow.scalar(""), len(held))], schema=self._schema
                        ),
                        held,
                    )
                    yield batch[:end], lines[:end]
                held = lines[end:] if end else np.append(held, lines)
            elif empty.any():
                written = np.array(piece.split("\n"), object)[lines[empty] - line]
                count = sum(bool(one.strip(" ")) for one in written)
                self._remarks.add("skipped {rows} in which every field is empty", count)
                yield batch.filter(arrow.from_numpy(~empty)), lines[~empty]
            else:
                yield batch, lines
            piece = text.piece(size)
        if rest:
            raise InputError(f"line {self._line}: {_OPEN_QUOTE}")

    def _parsed(self, piece: str) -> tuple[pa.RecordBatch, Array, str]:
        """The whole rows, their lines, and the text of a last row whose quote is still open."""
        odd: dict[int, list[str]] = {}  # the rows with another number of fields

        def set_aside(row: Any) -> str:
            fields = [""] * self._width if row.text.isspace() else []
            with suppress(csv.Error):
                fields = fields or next(records([row.text], self._delimiter, self._no_quotes))
            odd[row.number - 1] = fields
            return "skip"

        # The added blank line is the last row, unless an open quote swallows it.
        data = arrow.from_texts([piece + "\n"]).buffers()[2]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            # Without threads, Arrow numbers the odd rows.
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=len(data) + 1, column_names=self._schema.names
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._delimiter,
                quote_char=False if self._no_quotes else '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=self._schema, check_utf8=False),
        )
        table = self._with_odd_rows(table, odd) if odd else table
        (batch,) = table.combine_chunks().to_batches()
        last = len(batch) - 1
        lines = np.arange(self._line, self._line + len(batch))
        if '"' in piece and not self._no_quotes:
            lines[1:] += _line_feeds(batch)[:-1].cumsum()
        is_open = odd.pop(last, None) is not None or bool(batch[self._width - 1][last].as_py())
        self._check_widths(batch[:last], lines, odd)
        used, self._line = int(lines[last]) - self._line, int(lines[last])
        self._remarks.add(_JOINED, used - last)
        return batch[:last], lines[:last], piece.split("\n", used)[used] if is_open else ""

    def _with_odd_rows(self, table: pa.Table, odd: dict[int, list[str]]) -> pa.Table:
        """Spaces alone, empty fields at the end and a space before a quote do a row no harm."""
        padded = ((fields + [""] * self._width)[: self._width] for fields in odd.values())
        more = pa.table(list(map(arrow.from_texts, zip(*padded, strict=True))), schema=self._schema)
        before = np.subtract(list(odd), range(len(odd)))
        order = np.insert(np.arange(len(table)), before, len(table) + np.arange(len(odd)))
        return pa.concat_tables([table, more]).take(arrow.from_numpy(order))

    def _check_widths(self, batch: pa.RecordBatch, lines: Array, odd: dict[int, list[str]]) -> None:
        named = self._named
        for row, fields in odd.items():
            if len(fields) < named:
                raise InputError(f"line {lines[row]} has fewer fields than the header's {named}")
            if any(fields[named:]):
                raise InputError(_MORE_FIELDS.format(lines[row], named))
        if not (empty := _all_empty(batch, range(named, self._width))).all():
            raise InputError(_MORE_FIELDS.format(lines[first(~empty)], named))


def _all_empty(batch: pa.RecordBatch, columns: Iterable[int]) -> Array:
    """Flag the rows in which all these columns are empty."""
    empty = np.ones(len(batch), bool)
    for at in columns:
        empty &= arrow.to_numpy(pc.binary_length(batch[at]), np.int32) == 0
        if not empty.any():
            break
    return empty


def _line_feeds(batch: pa.RecordBatch) -> Array:
    """How many each row has within its fields."""
    counts = np.zeros(len(batch), np.int64)
    for column in batch.columns:
        if (np.frombuffer(column.buffers()[2] or b"", np.uint8) == _LINE_FEED).any():
            counts += arrow.to_numpy(pc.count_substring(column, "\n"), np.int32)
    return counts
