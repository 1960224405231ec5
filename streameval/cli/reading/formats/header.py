"""Where the header of a delimited text is, and which character separates its fields."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from streameval.cli.reading.cells import NUMBER
from streameval.cli.reading.columns import fold
from streameval.cli.reading.formats.source import Source, numbers_as_names
from streameval.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

_DELIMITERS = ",;\t|"
_RARE_DELIMITERS = " :"  # prose has these too, so they are suggested and never assumed
_MOST_TITLE_LINES = 100
_SAMPLE_ROWS = 20


class Layout(NamedTuple):
    """How a text is laid out. `start` is the index of the line after the header."""

    names: list[str]
    delimiter: str
    start: int
    rows: list[list[str]]  # the first few
    advice: str = ""  # in case a wanted name is missing
    numbered: bool = False  # whether there is no header, so that the names are numbers


def records(lines: Iterable[str], delimiter: str, no_quotes: bool) -> "Reader":
    """For the few lines that are read apart from the rest."""
    quoting: Any = csv.QUOTE_NONE if no_quotes else csv.QUOTE_MINIMAL
    padded = delimiter != " "
    return csv.reader(lines, delimiter=delimiter, quoting=quoting, skipinitialspace=padded)


def find_layout(source: Source, lines: Sequence[str], skipped: int) -> Layout:
    """The header is the first line or else the one line near the top that has the wanted names.

    The delimiter is the one that yields those names.
    """
    options, needed = source.options, set(map(fold, source.needed))
    filled = (at for at, line in enumerate(lines) if line.strip(" \t\n,;"))
    if not (top := list(islice(filled, _MOST_TITLE_LINES))):
        raise InputError("the file is empty: it needs at least a header")
    usual = sorted(_DELIMITERS, key=options.decimal.__eq__)
    delimiters = usual if options.delimiter is None else [options.delimiter]
    if options.delimiter and not source.wanted.takes_flags:
        delimiters += usual

    def named_at(at: int, delimiters: Iterable[str]) -> Layout | None:
        layouts = (_layout(source, lines, at, delimiter) for delimiter in delimiters)
        fitting = [one for one in layouts if needed <= set(map(fold, one.names))]
        return max(fitting, key=lambda one: len(one.names), default=None)

    may_have_names = not source.wanted.takes_flags and not any(map(str.isdigit, needed))
    if (may_have_names or not options.no_header) and (layout := named_at(top[0], delimiters)):
        return layout
    first = _likeliest(source, lines, top[0], delimiters)
    if options.no_header:
        names = numbers_as_names(len(first.names))
        advice = _headerless_advice(source, first, lines[top[0]])
        return Layout(names, first.delimiter, top[0], [first.names], advice, numbered=True)
    # A cheap test first, since splitting a line of many thousand names takes time.
    near = [at for at in top if all(name in fold(lines[at]) for name in islice(needed, 3))]
    later = [(at, found) for at in near if (found := named_at(at, delimiters))]
    # A column named 1 or true could be matched by a row of values.
    if len(later) == 1 and not all(re.fullmatch(NUMBER, name) for name in needed):
        source.remarks.add("skipped {lines} above the header", later[0][0])
        return later[0][1]
    if re.match(r"(?is)(%[^\n]*\n|\s)*@relation", "".join(lines[: top[-1] + 1])):
        raise InputError("this is Weka's ARFF format, which is not read: save the table as CSV")
    if not source.wanted.takes_flags:
        return first
    if objects := [skipped + at for at in near if lines[at].startswith('{"')]:
        return first._replace(
            advice=f"JSON starts on line {objects[0] + 1}: pass --skip {objects[0]}"
        )
    if later and not _is_row(first):
        whole = [at for at, one in later if {len(r) for r in one.rows} <= {len(one.names)}]
        line = skipped + (whole or [later[-1][0]])[0] + 1
        return first._replace(advice=f"Line {line} has the names: pass --skip {line - 1}")
    for at in near:
        found = named_at(at, _DELIMITERS + _RARE_DELIMITERS)
        if found and at not in dict(later) and {len(r) for r in found.rows} == {len(found.names)}:
            advice = f"Line {skipped + at + 1} has the names: pass --delimiter {found.delimiter!r}"
            return first._replace(advice=advice)
    if re.fullmatch(r"\S+\s+Q0(\s+\S+){4}", lines[top[0]].strip()):
        return first._replace(advice="If this is a TREC run, pass its judgments with --qrels")
    if _is_row(first) or _is_spaced_row(lines[top[0]]):
        advice = _headerless_advice(source, first, lines[top[0]])
        is_enough = source.wanted.whole and len(first.names) == len(lines[top[0]].split()) == 1
        told = "If that line is a row, pass --no-header"
        return first._replace(advice=told if is_enough else f"{told}. {advice}")
    return first


def by_number(source: Source) -> str:
    """Advice for a table whose columns have no names."""
    whole = source.wanted.whole
    example = f"--{whole} 1 --{whole} 2" if whole else "--label 1 --score 2"
    return f"The columns are named by their numbers, as in {example}"


def _headerless_advice(source: Source, layout: Layout, line: str) -> str:
    if len(layout.names) == 1 and _is_spaced_row(line):
        return f"If spaces separate the fields, pass --delimiter ' '. {by_number(source)}"
    return by_number(source)


def _is_spaced_row(line: str) -> bool:
    """Whether the line is numbers with a space between them, as NumPy's savetxt writes."""
    fields = line.rstrip().split(" ")
    return bool(fields[1:]) and all(re.fullmatch(NUMBER, field) for field in fields)


def _layout(source: Source, lines: Sequence[str], at: int, delimiter: str) -> Layout:
    """If the header is at that line."""

    def from_header() -> Iterator[str]:
        # NumPy's savetxt writes the header as a comment.
        is_meant = any(name.startswith("#") for name in source.needed)
        yield lines[at] if is_meant else re.sub(r"^# ?(?=\S)", "", lines[at])
        yield from islice(lines, at + 1, None)

    reader = records(from_header(), delimiter, source.options.no_quotes)
    layout = Layout([], delimiter, at + 1, [])
    with suppress(csv.Error):  # a field of many thousand characters
        layout = Layout(next(reader, []), delimiter, at + reader.line_num, [])
        layout.rows.extend(islice(filter(any, reader), _SAMPLE_ROWS))
    return layout


def _likeliest(source: Source, lines: Sequence[str], at: int, delimiters: list[str]) -> Layout:
    """With no names to go by: the delimiter that splits the first lines alike, and most finely."""

    def merit(layout: Layout) -> tuple[bool, int]:
        width = len(layout.names) if layout.delimiter != source.options.decimal else 0
        return width > 1 and all(len(row) == width for row in layout.rows), width

    return max((_layout(source, lines, at, delimiter) for delimiter in delimiters), key=merit)


def _is_row(layout: Layout) -> bool:
    """Whether the supposed header has numbers just where the row below has them."""
    header, *below = (
        [bool(re.fullmatch(NUMBER, field.strip().replace(",", "."))) for field in fields]
        for fields in (layout.names, *layout.rows[:1])
    )
    return any(header) and below in ([], [header])
