"""Times and durations as whole microseconds. Times count from the Unix epoch, in UTC."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from numbers import Real
from typing import Any

import numpy as np

from streameval import core
from streameval.errors import InputError, Problem, RowError
from streameval.inputs.arrays import Array, describe, first, to_array
from streameval.inputs.rows import Rows
from streameval.inputs.settings import bad_setting

SECOND = 1_000_000
DAY = 86_400 * SECOND

_UNITS = {
    "w": 7 * DAY,
    "d": DAY,
    "h": 3600 * SECOND,
    "m": 60 * SECOND,
    "s": SECOND,
    "ms": 1000,
    "us": 1,
}
_TERM = r"([0-9]{1,20})(?:\.([0-9]{1,20}))? ?(ms|us|[wdhms]) ?"
_EPOCH, _TICK = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)
# The years 1 to 9999, which `datetime` holds.
EARLIEST, LATEST = (
    (end.replace(tzinfo=UTC) - _EPOCH) // _TICK for end in (datetime.min, datetime.max)
)
_DATE = r"\s*\d{4}-?(\d\d-?\d\d|W\d\d-?\d)"
# `fromisoformat` takes any character between date and time, even a digit or a zone's sign.
_ISO = _DATE + r"([Tt ]\d\d(:?\d\d(:?\d\d([.,]\d+)?)?)?( ?(Z|[+-][\d:]+))?)?\s*"
_NO_TIME = Problem("not_a_time", "is not a time", "use a datetime, ISO 8601 text or epoch seconds")
_MISSING = Problem("missing_time", "is missing")
_NOT_A_TIME = np.iinfo(np.int64).min  # NaT
_OUT_OF_RANGE = Problem(
    "time_out_of_range",
    "is not within the years 1 to 9999",
    "Are these milliseconds? Epoch times are seconds",
    separator=". ",
)


def time_array(argument: str, value: Any) -> Array:
    """`to_array` that also takes datetime64."""
    if getattr(getattr(value, "dtype", None), "tz", None) is not None:
        value = np.asarray(value, "datetime64[us]")  # or pandas makes an object per row
    return to_array(argument, value, "M")


def read_times(rows: Rows, argument: str, taken: Array) -> Array:
    """int64 microseconds."""
    times = microseconds(taken)
    if (are_bad := times == _NOT_A_TIME).any():
        index = first(are_bad)
        rows.refuse(argument, taken, index, time_problem(taken[index : index + 1]))
    return times


def microseconds(values: Array) -> Array:
    """As int64, with NumPy's NaT in place of each value that is refused."""
    if values.dtype.kind == "M":
        # The range is checked in seconds, since microseconds could overflow.
        seconds = values.astype("datetime64[s]").view(np.int64)
        are_bad = (seconds < EARLIEST // SECOND) | (seconds > LATEST // SECOND)
        kept = np.where(are_bad, np.datetime64("NaT"), values) if are_bad.any() else values
        return kept.astype("datetime64[us]").view(np.int64)
    if values.dtype.kind in "iuf":
        times = core.microseconds(values.astype(np.float64, copy=False))
        if values.dtype.kind == "f" and values.itemsize < 8:
            with np.errstate(all="ignore"):
                times[np.spacing(np.abs(values)) > 1] = _NOT_A_TIME
        return times
    each = map(_one_time, values.tolist())
    found = (_NOT_A_TIME if t is None or not EARLIEST <= t <= LATEST else t for t in each)
    return np.fromiter(found, np.int64, len(values))


def time_problem(refused: Array) -> Problem:
    """Of an array that holds the one refused time."""
    if refused.dtype.kind not in "iufM":
        return _NO_TIME if _one_time(refused.tolist()[0]) is None else _OUT_OF_RANGE
    if refused[0] != refused[0]:
        return _MISSING
    if refused.dtype.kind == "f" and microseconds(refused.astype(np.float64))[0] != _NOT_A_TIME:
        fault = f"has lost seconds to {refused.dtype}"
        return Problem("coarse_time", fault, "use int64 or float64")
    return _OUT_OF_RANGE


def _one_time(value: Any) -> int | None:
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.strip()) if re.fullmatch(_ISO, value) else None
        except ValueError:
            return None
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
        return LATEST + 1 if isinstance(value, int) else _one_time(value)
    if isinstance(value, date) and value == value:  # not NaT
        moment = (
            value if isinstance(value, datetime) else datetime(value.year, value.month, value.day)
        )
        return from_datetime(moment)
    if isinstance(value, Real) and not isinstance(value, bool) and value == value:
        seconds = float(max(min(value, 10**12), -(10**12)))  # type: ignore[arg-type]
        return int(core.microseconds(np.array([seconds]))[0])
    return None


def read_time(name: str, value: Any) -> int:
    array = time_array(name, value)
    if array.ndim:
        raise bad_setting(name, f"{name} must be one time, not {describe(value)}")
    try:
        return int(read_times(Rows((1,)), name, array.reshape(1))[0])
    except RowError as error:
        problem = (
            _OUT_OF_RANGE
            if error.code == _OUT_OF_RANGE.code
            else Problem(error.code, error.fault, error.advice)
        )
        raise InputError(problem._replace(setting=name).about(f"{name}: {error.value}")) from None


def read_end(name: str, value: Any) -> int:
    """Like `read_time`, but a bare date is the last moment of its day."""
    time = read_time(name, value)
    if time % DAY:
        return time
    return int(to_end_of_day(time_array(name, value).reshape(1), np.array([time]))[0])


def to_end_of_day(given: Array, times: Array) -> Array:
    """The `times` that were read from `given`, with each bare date moved to its last moment."""
    if given.dtype.kind in "iufM":
        return times + (DAY - 1) if given.dtype == "datetime64[D]" else times
    midnights, ends = np.flatnonzero(times % DAY == 0), times.copy()
    are_dates = np.fromiter(map(_is_bare_date, given[midnights].tolist()), bool)
    ends[midnights[are_dates]] += DAY - 1
    return ends


def _is_bare_date(value: Any) -> bool:
    if isinstance(value, str):
        return bool(re.fullmatch(_DATE, value.rstrip()))
    if isinstance(value, np.datetime64):
        return bool(value.dtype == "datetime64[D]")
    return isinstance(value, date) and not isinstance(value, datetime)


def lacks_offset(value: object) -> bool:
    """Whether it is a date or a time, or the text of one, that names no offset from UTC."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = datetime.fromisoformat(value.strip())
    return isinstance(value, date) and getattr(value, "tzinfo", None) is None


def from_datetime(moment: datetime) -> int:
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH) // _TICK


def as_datetime(time: int) -> datetime:
    return _EPOCH + max(time, EARLIEST) * _TICK


def read_duration(name: str, value: Any, least: int = 1) -> int:
    """From a timedelta, or from text such as 30s, 5m, 1h30m or 7d."""
    if isinstance(value, np.timedelta64) and np.datetime_data(value.dtype)[0] not in (
        "Y",
        "M",
        "generic",
    ):
        value = value.astype("timedelta64[us]").item()
    if isinstance(value, timedelta):
        length = value // _TICK
    elif isinstance(value, str) and re.fullmatch(f"(?:{_TERM})+", value.strip()):
        length = sum(
            int(whole + part) * _UNITS[unit] // 10 ** len(part)
            for whole, part, unit in re.findall(_TERM, value)
        )
    else:
        # Text may come from a URL, a file or a flag, where a timedelta cannot be given.
        kind = "a duration" if isinstance(value, str) else "a timedelta or text"
        raise bad_setting(
            name,
            f'{name} must be {kind} such as "30s", "5m", "24h" or "7d", not {describe(value)}',
        )
    if not least <= length <= 2 * (LATEST - EARLIEST):
        problem = "too long" if length >= least else "not positive" if least else "negative"
        raise bad_setting(name, f"{name} of {describe(value)} is {problem}")
    return length


def duration_text(length: int) -> str:
    """The one spelling that settings use: a whole number of the largest unit, up to days."""
    unit = next(unit for unit, size in _UNITS.items() if length % size == 0 and unit != "w")
    return f"{length // _UNITS[unit]}{unit}" if length else "0s"


def is_missing(time: object) -> bool:
    """Whether it is None, NaN, NaT or pandas' NA, whose comparison gives NA and no boolean."""
    return time is None or str(time == time) in ("False", "<NA>")


def are_missing(times: Array) -> Array:
    if times.dtype != object:
        return np.asarray(times != times)
    return np.fromiter(map(is_missing, times), bool, len(times))
