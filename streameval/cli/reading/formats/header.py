"""Where the header of a delimited text is, and which character separates its fields."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from streameval.cli.reading.cells import FRACTION, NUMBER, is_missing
from streameval.cli.reading.formats.source import Source, numbers_as_names
from streameval.errors import InputError
from streameval.inputs.column_order import caseless

if TYPE_CHECKING:
    from _csv import Reader

FENCE = "```"  # around text that was pasted
SPACES = "\x1e"  # as a delimiter, it stands for any number of spaces
_DELIMITERS = ",;\t|" + SPACES
_MOST_TITLE_LINES = 100
_SAMPLE_ROWS = 20


class Layout(NamedTuple):
    """How a text is laid out. `start` is the index of the line after the header."""

    names: list[str]
    delimiter: str
    start: int
    rows: list[list[str]]  # the first few
    numbered: bool = False  # whether there is no header, so that the names are numbers


def records(lines: Iterable[str], delimiter: str, no_quotes: bool) -> "Reader":
    """For the few lines that are read apart from the rest."""
    quoting: Any = csv.QUOTE_NONE if no_quotes else csv.QUOTE_MINIMAL
    padded = delimiter != " "
    if delimiter == SPACES:
        lines, delimiter = (line.strip() + "\n" for line in lines), " "
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=padded)


def find_layout(source: Source, lines: Sequence[str], skipped: int) -> Layout:
    """The header is the first line or else the one line near the top that has the wanted names.

    The delimiter is the one that yields those names. If no line has them, the layout is that of
    the first, whose names the refusal will list.
    """
    options, needed = source.options, set(map(caseless, source.needed))
    filled = (at for at, line in enumerate(lines) if line.strip(" \t\n,;") and line[:3] != FENCE)
    if (top := next(filled, None)) is None:
        raise InputError("the file is empty: it needs at least a header")
    usual = sorted(_DELIMITERS, key=lambda one: one == options.decimal)
    delimiters = usual if options.delimiter is None else [options.delimiter]
    if options.delimiter and not source.wanted.takes_flags:
        delimiters += usual

    def named_at(at: int, delimiters: Iterable[str]) -> Layout | None:
        first, *others = delimiters
        present = [one for one in others if one.replace(SPACES, " ") in lines[at]]
        layouts = (_layout(source, lines, at, delimiter) for delimiter in [first, *present])
        fitting = [one for one in layouts if needed <= set(map(caseless, one.names))]
        # The words of a title are no header, so rows must bear spaces out.
        fitting = [one for one in fitting if one.delimiter != SPACES or _is_even(one)]
        return max(fitting, key=lambda one: len(one.names), default=None)

    may_have_names = not source.wanted.takes_flags and not any(map(str.isdigit, needed))
    if (may_have_names or not options.no_header) and (layout := named_at(top, delimiters)):
        return layout
    first = _likeliest(source, lines, top, delimiters)
    if options.no_header:
        names = numbers_as_names(len(first.names))
        return Layout(names, first.delimiter, top, [first.names], numbered=True)
    # A cheap test first, since splitting a line of many thousand names takes time.
    below = [top, *islice(filled, _MOST_TITLE_LINES - 1)]
    near = [at for at in below if all(name in caseless(lines[at]) for name in islice(needed, 3))]
    later = [(at, found) for at in near if (found := named_at(at, delimiters))]
    # A column named 1 or true could be matched by a row of values.
    if len(later) == 1 and not all(re.fullmatch(NUMBER, name) for name in needed):
        source.remarks.add("skipped {lines} above the header", later[0][0])
        return later[0][1]
    return first


def _is_even(layout: Layout) -> bool:
    """Whether each row has a field for each name and, if R wrote it, one for its own name."""
    return {len(row) - len(layout.names) for row in layout.rows} in ({0}, {1})


def _layout(source: Source, lines: Sequence[str], at: int, delimiter: str) -> Layout:
    """If the header is at that line."""

    def from_header() -> Iterator[str]:
        # NumPy's savetxt writes the header as a comment.
        is_meant = any(name.startswith("#") for name in source.wanted.required)
        yield lines[at] if is_meant else re.sub(r"^# ?(?=\S)", "", lines[at])
        yield from islice(lines, at + 1, None)

    reader = records(from_header(), delimiter, source.options.no_quotes)
    layout = Layout([], delimiter, at + 1, [])
    with suppress(csv.Error):  # a field of many thousand characters
        layout = Layout(next(reader, []), delimiter, at + reader.line_num, [])
        layout.rows.extend(
            islice((r for r in reader if any(r) and r[0][:3] != FENCE), _SAMPLE_ROWS)
        )
    return layout


def _likeliest(source: Source, lines: Sequence[str], at: int, delimiters: list[str]) -> Layout:
    """With no names to go by: the delimiter that splits the first lines alike, and most finely."""

    def merit(layout: Layout) -> tuple[bool, int]:
        width = len(layout.names) if layout.delimiter != source.options.decimal else 0
        if layout.delimiter == SPACES and not all(re.fullmatch(NUMBER, n) for n in layout.names):
            width = 0
        return width > 1 and all(len(row) == width for row in layout.rows), width

    return max((_layout(source, lines, at, delimiter) for delimiter in delimiters), key=merit)


def has_units(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row only has such as -, % or (kg), and has one above some fractions."""
    found = False
    for unit, *below in zip(*rows, strict=False):
        if not re.fullmatch(r"\s*(-*|\(.*\)|\[[^'\"0-9]*\])\s*", unit):
            # A bare word is a unit only above numbers, where it could be no value.
            could_be_value = re.search("[0-9]", unit) or is_missing(unit)
            if could_be_value or not all(re.search("[0-9]", t) or is_missing(t) for t in below):
                return False
        found |= bool(unit.strip()) and any(re.fullmatch(FRACTION, text) for text in below)
    return found
