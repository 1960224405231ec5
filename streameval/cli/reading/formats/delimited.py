"""CSV and TSV. Arrow parses a piece at a time, and gives every field as text.

Arrow's streaming reader would call back into Python from threads of its own, which aborts the
process if it ends early, as it does after a bad row.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from streameval.cli.reading import arrow
from streameval.cli.reading.formats import streams
from streameval.cli.reading.formats.header import (
    FENCE,
    SPACES,
    Layout,
    find_layout,
    has_units,
    records,
)
from streameval.cli.reading.formats.source import BY_NUMBER, FileBatch, FileBatches, Source
from streameval.errors import InputError
from streameval.inputs.arrays import Array, first

_LINE_FEED = ord("\n")
_UNIT_SEPARATOR = "\x1f"
_JOINED = (
    "quotes join lines that could each be a row. If they are rows, pass --no-quotes. If not, "
    "remove the line breaks within the field"
)
_TOTALS = re.compile(r"(?i)\s*((grand )?totals?|sum|summe|gesamt|合計|合计|итого):?\s*")
_OPEN_QUOTE = "a quote is not closed. If quotes are plain text, pass --no-quotes"
_OTHER_LAYOUT = "If those are not the names, see --skip, --delimiter and --no-header"
_MORE_FIELDS = (
    "line {} has more fields than the header's {}. Every column needs a name in the header, "
    "and a field that holds the delimiter needs quotes"
)


def read(source: Source, text: streams.Text) -> FileBatches:
    given = (source.options.delimiter or "").replace("\\t", "\t")
    # Arrow takes one byte.
    delimiter = _UNIT_SEPARATOR if len(given.encode()) > 1 else given
    source.options = replace(source.options, delimiter=delimiter or None)
    head = text.piece().replace(given, delimiter)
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
    # A header of numbers alone could be a row too.
    has_words = not numbered and re.search(r"[^\W\d]", "".join(names))
    header = lines[layout.start - 1] if has_words else ""
    if not numbered and has_units(layout.rows) and lines[layout.start].strip():
        source.remarks.add("skipped a row of units under the header")
        layout = layout._replace(start=layout.start + 1, rows=layout.rows[1:])

    def pieces() -> Iterator[str]:
        size = streams.CHARACTERS_PER_COLUMN * len(names)
        piece = "\n".join(lines[layout.start :]) or text.piece(size)
        while piece:
            yield piece.replace(given, delimiter)
            piece = text.piece(size)

    parser = _PieceParser(source, layout, text.skipped + layout.start + 1)
    for batch, numbers in parser.rows(pieces(), header):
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
        self._is_spaced, self._line = layout.delimiter == SPACES, line
        self._delimiter = " " if self._is_spaced else layout.delimiter
        self._named = self._width = len(layout.names)
        for fields in layout.rows[:1]:
            if not any(fields[self._named :]):  # some programs end each row with a delimiter
                self._width = max(self._named, len(fields))
        self._schema = pa.schema((str(at), pa.string()) for at in range(self._width))

    def rows(self, pieces: Iterable[str], header: str) -> Iterator[tuple[pa.RecordBatch, Array]]:
        """The rows that are neither empty, the header again nor totals, and the line of each.

        In a table of one column, an empty row is a missing value, unless no other row follows.
        """
        held, rest, header = np.empty(0, np.int64), "", header and self._plain(f"{header}\n")
        for piece, coming in pairwise(chain(pieces, [""])):
            piece, line = self._plain(rest + piece), self._line
            batch, lines, rest = self._parsed(piece)
            if len(rest) > streams.LONGEST_LINE:
                break
            empty = _all_empty(batch, range(self._width))
            # Looking for each of its letters is quick, and rules the header out among numbers.
            may_repeat = header and all(map(piece.__contains__, set(header))) and header in piece
            if empty.any() or may_repeat:
                written = np.array(piece.split("\n"), object)[lines - line]
                again = (written == header[:-1]) & ~empty
                self._remarks.add("skipped {rows} in which the header comes again", again.sum())
                count = sum(one.strip(" `") != "" for one in written[empty])
                self._remarks.add("skipped {rows} in which every field is empty", count)
                skipped = again if self._width == 1 else again | empty
                batch, lines = batch.filter(arrow.from_numpy(~skipped)), lines[~skipped]
            if self._width == 1:
                if end := np.flatnonzero(~_all_empty(batch, [0])).max(initial=-1) + 1:
                    blanks = [pa.repeat(arrow.scalar(""), len(held))]
                    yield pa.record_batch(blanks, schema=self._schema), held
                held = lines[end:] if end else np.append(held, lines)
            elif (end := len(batch)) and not coming.strip() and _ends_in_totals(batch):
                self._remarks.add("skipped {rows} of totals at the end")
                end -= 1
            yield batch[:end], lines[:end]
        if rest:
            raise InputError(f"line {self._line}: {_OPEN_QUOTE}")

    def _plain(self, piece: str) -> str:
        """With single spaces between fields, and with "" where Spark writes \\" in a field."""
        if self._is_spaced:
            piece = re.sub("(?m)^ +| +$| +(?= )", "", piece)
        # One character is far quicker to look for than two.
        if self._no_quotes or "\\" not in piece or '\\"' not in piece:
            return piece

        def whole_rows(text: str) -> int:
            count, reader = 0, csv.reader(io.StringIO(text), delimiter=self._delimiter, strict=True)
            with suppress(csv.Error):
                for row in reader:
                    count += len(row) == self._width
            return count

        doubled = re.sub(r'(\\\\)|\\"', lambda found: found[1] or '""', piece)
        return max(piece, doubled, key=whole_rows)

    def _parsed(self, piece: str) -> tuple[pa.RecordBatch, Array, str]:
        """The whole rows, their lines, and the text of a last row whose quote is still open."""
        odd: dict[int, list[str]] = {}  # the rows with another number of fields

        def set_aside(row: Any) -> str:
            fields = [""] * self._width if row.text.strip() in ("", FENCE) else []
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
        used = int(lines[last]) - self._line
        if used > last and self._width > 1:
            counts = (one.count(self._delimiter) for one in piece.split("\n") if one)
            if all(count == self._width - 1 for count in counts):
                raise InputError(f"line {lines[first(np.diff(lines) > 1)]}: {_JOINED}")
        self._line += used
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


def _ends_in_totals(batch: pa.RecordBatch) -> bool:
    """Whether the last row has a word such as Total, as no other has, and then only sums."""
    fields = [(column, text) for column in batch.columns if (text := column[-1].as_py().strip())]
    if not fields or not _TOTALS.fullmatch(fields[0][1]):
        return False
    (column, word), *others = fields
    sums = [re.fullmatch(r"-?[0-9][0-9.,\s%]*", text) for _, text in others]
    # Labels and probabilities are at most 1, as they are beside the word "total" in a corpus.
    exceeds_one = any(one and not re.fullmatch(r"0.*|1([.,]0*)?", one[0]) for one in sums)
    return all(sums) and exceeds_one and pc.sum(pc.match_substring(column, word)).as_py() == 1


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
