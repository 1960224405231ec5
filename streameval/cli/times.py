"""From the text in a cell to a time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import numpy as np

from streameval.inputs.arrays import Array

_YEAR_FIRST = re.compile(r"^([0-9]{4})[/.]([0-9]{2})[/.]")
_EPOCH_SECONDS = re.compile(r"-?[0-9]{1,30}([.,][0-9]*)?([eE][+]?[0-9]{1,2})?")
_RUN_TOGETHER = re.compile(r"(19|20)[0-9]{2}(0[1-9]|1[0-2])[0-3][0-9]([0-9]{4}|[0-9]{6})?")


def time_column(texts: Sequence[str], indices: Array, pattern: str | None) -> Array:
    """Datetimes, epoch seconds, and text for the library to read as ISO 8601 or to refuse."""
    return np.array([read_cell(text, pattern) for text in texts], object)[indices]


def read_cell(text: str, pattern: str | None) -> datetime | float | str:
    if pattern:
        with suppress(ValueError):
            return datetime.strptime(text, pattern)
    elif _RUN_TOGETHER.fullmatch(text):
        return f"{text}?"  # a date or epoch seconds: neither may be guessed
    elif _EPOCH_SECONDS.fullmatch(text):
        return float(text.replace(",", "."))
    return _YEAR_FIRST.sub(r"\1-\2-", text)


def why_not_a_time(text: str, pattern: str | None) -> str:
    if pattern:
        return f"does not match --time-format {pattern}"
    if found := re.match(r"[0-9]{1,2}([/.-])[0-9]{1,2}\1([0-9]{4}|[0-9]{2})", text):
        year, hours = (
            "%Y" if len(found[2]) == 4 else "%y",
            ("", " %H:%M", " %H:%M:%S")[min(2, text.count(":"))],
        )
        day_first, month_first = (
            found[1].join([*two, year]) + hours for two in (("%d", "%m"), ("%m", "%d"))
        )
        return (
            "has a day and a month that could be swapped: "
            f"pass --time-format '{day_first}' or '{month_first}'"
        )
    if _RUN_TOGETHER.fullmatch(text):
        return "could be a date or epoch seconds: pass --time-format, such as '%Y%m%d'"
    return "is neither ISO 8601 nor epoch seconds: pass --time-format"
