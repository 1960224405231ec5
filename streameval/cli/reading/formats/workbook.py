"""A workbook's sheet, read as the text that saving it as CSV would give, at full precision."""

import csv
import io
import re
import zipfile
from dataclasses import replace
from datetime import date, datetime, time
from pathlib import Path
from typing import Any

from streameval.cli.reading.formats import delimited
from streameval.cli.reading.formats.source import FileBatches, Source
from streameval.cli.reading.formats.streams import Text
from streameval.errors import InputError
from streameval.extras import needs
from streameval.inputs.arrays import describe
from streameval.inputs.labels import listing


def read(source: Source, path: str, tells_merges: bool = True) -> FileBatches:
    """calamine cannot tell which cells are merged in OpenDocument's format."""
    which, rows = _sheet(source, path, tells_merges)
    # A time at midnight comes as a date, which as an `end` would stand for its whole day.
    with_times = [datetime in map(type, column) for column in zip(*rows, strict=True)]

    def spelled(cell: object, has_times: bool) -> object:
        if has_times and type(cell) is date:
            return datetime.combine(cell, time.min)
        if not isinstance(cell, float):
            return cell
        return repr(cell).removesuffix(".0").replace(".", source.options.decimal or ".")

    text = io.StringIO(newline=None)
    lines = (map(spelled, row, with_times) for row in rows)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(lines)
    text.seek(0)
    source.options = replace(source.options, delimiter="\t", no_quotes=False)
    try:
        yield from delimited.read(source, Text(text, source.options.skip))
    except InputError as error:
        raise InputError(f"in {which}: {error}") from error


def _sheet(source: Source, path: str, tells_merges: bool) -> tuple[str, list[list[Any]]]:
    """Which it is, in words, and its rows, in which each of some merged cells has their value."""
    with needs("xlsx"):
        from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        book = CalamineWorkbook.from_filelike(_with_errors_as_text(path))
        shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        name = source.options.sheet
        # A second workbook, such as that of the truth, need not name its only sheet alike.
        is_optional = len(shown) == 1 and not source.wanted.takes_flags
        if name is None or (is_optional and name not in book.sheet_names):
            name = next(iter(shown), None)
        if name is None or name not in book.sheet_names:
            raise InputError(f"--sheet must be one of {listing(book.sheet_names, 30)}")
        sheet = book.get_sheet_by_name(name, load_merged_cells=tells_merges)
        rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"the workbook is damaged, or is none ({error})") from error
    which = f"the sheet {describe(name)}"
    if shown[1:] and source.options.sheet is None:
        which = f"the first sheet, {describe(name)} (--sheet names another)"
        source.remarks.add(f"read {which}")
    for (top, left), (bottom, right) in sheet.merged_cell_ranges if tells_merges else ():
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = rows[top][left : left + 1] * len(row[left : right + 1])
    return which, rows


def _with_errors_as_text(path: str) -> io.BytesIO:
    """The workbook with cells such as #N/A marked as text, since calamine gives them as empty."""
    if not zipfile.is_zipfile(path):
        return io.BytesIO(Path(path).read_bytes())
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(copy := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb' t="e"(?=[^<>]*>)', b' t="str"', old.read(name)))
    return io.BytesIO(copy.getvalue())
