"""Rows as CSV in which no text of a user can act as a spreadsheet's formula."""

import csv
import io
import re
from collections.abc import Iterable
from datetime import datetime

# Where a cell may begin with the sign of a formula. In many countries a spreadsheet splits a line
# at semicolons, and then takes no notice of the quotes around a field that follows a comma.
_BEFORE_FORMULA = re.compile(
    r"""(?:^|(?<=[;\t\r\n]))(?=[\s"]{0,200}[-+=@\uff0d\uff0b\uff1d\uff20])"""
)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return _BEFORE_FORMULA.sub("'", value)
    if isinstance(value, datetime):
        return value.isoformat()
    return int(value) if isinstance(value, bool) else value


def as_csv(lines: Iterable[Iterable[object]]) -> bytes:
    """An apostrophe goes before text that looks like a formula. None is an empty field."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, line) for line in lines)
    return text.getvalue().encode()
