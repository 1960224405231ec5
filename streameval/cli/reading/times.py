"""From the text in a field to a time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from streameval.errors import InputError, warn
from streameval.inputs.arrays import Array, describe

_SHEET_DAYS = 25_569, 73_051  # 1970 to 2100, as a spreadsheet counts
_YEAR_FIRST = re.compile(r"^([0-9]{4})[/.]([0-9]{2})[/.]")
_EPOCH_SECONDS = re.compile(r"-?[0-9]{1,30}([.,][0-9]*)?([eE][+]?[0-9]{1,2})?")
_YEAR, _DAY = "(19|20)[0-9]{2}", "[0-3][0-9]"
_RUN_TOGETHER = re.compile(
    f"{_YEAR}(0[1-9]|1[0-2]){_DAY}([0-9]{{2}}){{0,3}}|{_DAY}{_DAY}{_YEAR}|0[0-9]{{5,}}"
)
EPOCH_FORMAT = "%s"


def check_format(pattern: str | None) -> None:
    if pattern and pattern != EPOCH_FORMAT:
        try:
            datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(pattern), pattern)
        except (ValueError, re.error) as error:
            raise InputError(
                f"--time-format {describe(pattern)} is no strptime format: {error}"
            ) from None


def time_column(texts: Sequence[str], indices: Array, pattern: str | None) -> Array:
    """Each row's time, as `read_field` gives it."""
    times = [read_field(text, pattern) for text in texts]
    numbers = [time for time in times if isinstance(time, float)]
    if numbers and not pattern and _SHEET_DAYS[0] <= min(numbers) <= max(numbers) <= _SHEET_DAYS[1]:
        warn(
            "the times were read as seconds since 1970. If they are a spreadsheet's day numbers, "
            "format the column as dates and save it again"
        )
    return np.array(times, object)[indices]


def read_field(text: str, pattern: str | None) -> datetime | float | str | None:
    """A datetime, epoch seconds, or text that the library reads as ISO 8601 or refuses.

    None if the text does not match the pattern, or could be either a date or a number.
    """
    if pattern and pattern != EPOCH_FORMAT:
        with suppress(ValueError):
            return datetime.strptime(text, pattern)
        return None
    if not pattern and _RUN_TOGETHER.fullmatch(text):
        return None
    if _EPOCH_SECONDS.fullmatch(text):
        return float(text.replace(",", "."))
    return None if pattern else _YEAR_FIRST.sub(r"\1-\2-", text)


def why_not_a_time(text: str, pattern: str | None) -> str:
    if pattern:
        return f"does not match --time-format {pattern}"
    if found := re.match(r"[0-9]{1,2}([/.-])[0-9]{1,2}\1([0-9]{4}|[0-9]{2})", text):
        year, hours = (
            "%Y" if len(found[2]) == 4 else "%y",
            ("", " %H:%M", " %H:%M:%S")[min(2, text.count(":"))],
        )
        orders = [found[1].join([*two, year]) + hours for two in (("%d", "%m"), ("%m", "%d"))]
        if fitting := " or ".join(f"'{order}'" for order in orders if read_field(text, order)):
            return (
                f"has a day and a month, whose order is not guessed: pass --time-format {fitting}"
            )
    if _RUN_TOGETHER.fullmatch(text):
        return "could be a date or epoch seconds: pass --time-format, as in '%Y%m%d' or '%s'"
    return "is neither ISO 8601 nor epoch seconds: pass --time-format"
