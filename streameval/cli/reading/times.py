"""From the text in a field to a time."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from streameval.cli.reading.cells import Texts
from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.times import LATEST

_SHEET_DAYS = 25_569, 73_051  # 1970 and 2100, as a spreadsheet counts
_LAST_SECOND = LATEST / 10**6
_YEAR_FIRST = re.compile(r"^([0-9]{4})[/.]([0-9]{2})[/.]")
_NUMERIC_DATE = re.compile(r"([0-9]{1,2})[./-]([0-9]{1,2})[./-]")
_EPOCH_SECONDS = re.compile(r"-?[0-9]{1,30}([.,][0-9]*)?([eE][+]?[0-9]{1,2})?")
_YEAR, _DAY = "(19|20)[0-9]{2}", "[0-3][0-9]"
# Digits that could be a date as well as epoch seconds.
DATE_OR_NUMBER = f"{_YEAR}(0[1-9]|1[0-2]){_DAY}([0-9]{{2}}){{0,3}}|{_DAY}{_DAY}{_YEAR}|0[0-9]{{5,}}"
_DATE_OR_NUMBER = re.compile(DATE_OR_NUMBER)
_TIME_OF_DAY = re.compile("%[HIMSfXcz]")  # in a strptime format
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    name[:length]: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for length in (3, 4, len(name))
}
_YEAR_LAST = re.compile(
    r"(?i)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?P<one>[0-9]{1,2}|[a-z]{3,9})\.?[ ./-](?P<other>[0-9]{1,2}|[a-z]{3,9})[.,]?[ ./-]"
    r"(?P<year>[0-9]{4})(?:,? (?P<hour>[0-9]{1,2})(?P<rest>:[0-9:.]+) ?(?P<half>[ap]m)?)?"
    r"(?P<zone>.*)"
)
# The values of --time-format that are units, and how many make a second.
EPOCH_UNITS = {"%s": 1, "s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9, "excel": 1}


def check_format(pattern: str | None) -> None:
    if pattern and pattern not in EPOCH_UNITS:
        try:
            datetime.strptime(datetime(2001, 2, 3, tzinfo=UTC).strftime(pattern), pattern)
        except (ValueError, re.error) as error:
            raise InputError(
                f"--time-format {describe(pattern)} is no strptime format: {error}"
            ) from None


def time_column(texts: Texts, pattern: str | None, are_first: bool) -> Array:
    """Each row's time, as `read_field` gives it. `are_first` says that they begin their file."""
    # A day past 12 shows which of two numbers is the month.
    dates = filter(None, map(_NUMERIC_DATE.match, () if pattern else texts.values))
    orders = {int(one[1]) > 12 for one in dates if max(int(one[1]), int(one[2])) > 12}
    day_first = orders.pop() if len(orders) == 1 else None
    times = [read_field(text, pattern, day_first) for text in texts.values]
    numbers = [time for time in times if isinstance(time, float)]
    could_be_days = numbers and are_first and not pattern
    if could_be_days and _SHEET_DAYS[0] <= min(numbers) <= max(numbers) <= _SHEET_DAYS[1]:
        return texts.each_row([None] * len(times))
    return texts.each_row(times, float if len(numbers) == len(times) else object)


def read_field(
    text: str, pattern: str | None, day_first: bool | None = None
) -> date | float | str | None:
    """A date or datetime, epoch seconds, or text that the library reads as ISO 8601 or refuses.

    None if the text does not match the pattern, or could be either a date or a number.
    """
    if pattern and pattern not in EPOCH_UNITS:
        with suppress(ValueError, re.error):
            moment = datetime.strptime(text, pattern)
            return moment if _TIME_OF_DAY.search(pattern) else moment.date()
        return None
    if not pattern and _DATE_OR_NUMBER.fullmatch(text):
        return None
    if _EPOCH_SECONDS.fullmatch(text):
        number = int(text) if text.isdigit() else float(text.replace(",", "."))
        if pattern == "excel":  # its fractions of a day are good to a millisecond
            seconds = round((number - _SHEET_DAYS[0]) * 86_400.0, 3)
            is_day = text.isdigit() and seconds < _LAST_SECOND
            return date(1970, 1, 1) + timedelta(seconds=seconds) if is_day else seconds
        if not pattern and number > _LAST_SECOND:
            # At most one unit puts it between 1973 and 2286.
            pattern = next((u for u, n in EPOCH_UNITS.items() if 1e8 < number / n < 1e10), None)
        return number / EPOCH_UNITS[pattern or "s"]
    if pattern:
        return None
    iso = _YEAR_FIRST.sub(r"\1-\2-", _with_year_first(text, day_first))
    if iso.endswith((" UTC", " GMT")):
        return f"{iso[:-4]}Z" if ":" in iso else iso[:-4]
    return iso


def _with_year_first(text: str, day_first: bool | None) -> str:
    """ISO 8601 for such as 1 Mar 2024, 13.3.2024 or March 1, 2024 2:30 PM, or else the text."""
    if not (found := _YEAR_LAST.fullmatch(text)):
        return text
    pair = [found["one"].lower(), found["other"].lower()]
    day, month = sorted(pair) if day_first is None else pair[:: 1 if day_first else -1]
    number = _MONTH_NUMBERS.get(month) or (day_first is not None and month.isdigit() and int(month))
    if not day.isdigit() or not number:
        return text
    time = ""
    if found["hour"]:
        hour, half = int(found["hour"]), (found["half"] or "").lower()
        time = f" {hour % 12 + 12 * (half == 'pm') if half else hour:02}{found['rest']}"
    zone = f" {found['zone'].strip()}".rstrip()
    return f"{found['year']}-{number:02}-{day:0>2}{time}{zone}"
