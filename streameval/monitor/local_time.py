"""Times on the clocks of a time zone, and its days, weeks and months.

A wall time is what those clocks show, counted in microseconds like a time in UTC.
"""

import math
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from typing import Any, NamedTuple, Self
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.times import (
    DAY,
    EARLIEST,
    LATEST,
    as_datetime,
    duration_text,
    lacks_offset,
    read_duration,
    read_time,
)

WEEK, _HOUR, _TICK = 7 * DAY, DAY // 24, timedelta(microseconds=1)
_FIRST_MONDAY = 4 * DAY


@cache
def _zone_names() -> set[str]:
    # These two are files beside the zones, and no browser knows them.
    return available_timezones() - {"localtime", "Factory"}


def read_zone(name: str, value: Any) -> tzinfo:
    if value == "UTC":
        return UTC
    if not (isinstance(value, str) and value in _zone_names()):
        raise InputError(
            f'{name} must name a time zone, such as "Asia/Kolkata" or "UTC", not {describe(value)}'
        )
    return ZoneInfo(value)


def _within_years(time: int) -> int:
    """So that no offset takes the time out of the years that `datetime` holds."""
    return min(max(time, EARLIEST + DAY), LATEST - DAY)


def as_local(time: int, zone: tzinfo) -> datetime:
    return as_datetime(time).astimezone(zone if time == _within_years(time) else UTC)


def to_wall(time: int, zone: tzinfo) -> int:
    return time + (as_local(_within_years(time), zone).utcoffset() or timedelta()) // _TICK


def from_wall(wall: int, zone: tzinfo) -> int:
    """A wall time that comes twice is the first. One that is skipped lies after the skip."""
    shown = as_datetime(_within_years(wall)).replace(tzinfo=zone)
    return wall - (shown.utcoffset() or timedelta()) // _TICK


def localised(time: int, zone: tzinfo) -> int:
    """The time that was read as if in UTC, but is of this zone. The end of all time stays so."""
    return time if time == LATEST else min(max(from_wall(time, zone), EARLIEST), LATEST)


def read_local_time(name: str, value: Any, zone: tzinfo) -> int:
    """Like `read_time`, but a date or time without an offset is one of this zone."""
    time = read_time(name, value)
    return localised(time, zone) if lacks_offset(value) else time


def dividing_step(step: int, zone: tzinfo) -> int:
    """The longest part of this step at whose ends the zone's days begin, in winter and summer."""
    year = datetime.now(UTC).year
    offsets = (datetime(year, month, 1, tzinfo=zone).utcoffset() for month in (1, 7))
    return math.gcd(step, *(offset // _TICK for offset in offsets if offset))


class CalendarStep(NamedTuple):
    """The time that a point of a series covers: so many months, or else a length of wall time."""

    length: int  # a day, if it is of months
    months: int = 0
    in_weeks: bool = False  # which begin on Monday. Other lengths count from 1 January 1970

    @classmethod
    def read(cls, name: str, text: str) -> Self:
        count = text.strip().removesuffix("mo")
        if count != text.strip() and count.isdecimal() and len(count) <= 4 and int(count):
            return cls(DAY, months=int(count))
        try:
            length = read_duration(name, text)
        except InputError as error:
            raise InputError(f'{error}. A calendar month is "1mo"') from None
        return cls(length, in_weeks=text.strip().endswith("w") and not length % WEEK)

    def __str__(self) -> str:
        if self.months:
            return f"{self.months}mo"
        return f"{self.length // WEEK}w" if self.in_weeks else duration_text(self.length)

    def _zone(self, zone: tzinfo) -> tzinfo:
        """Short steps stay of equal length, through the hour that comes twice in autumn too."""
        return zone if self.length > _HOUR else UTC

    def number(self, time: int, zone: tzinfo) -> int:
        """That of the step in which this time lies."""
        wall = to_wall(time, self._zone(zone))
        if self.months:
            month = np.datetime64(wall, "us").astype("datetime64[M]").astype(np.int64)
            return int(month) // self.months
        return (wall - (_FIRST_MONDAY if self.in_weeks else 0)) // self.length

    def starts(self, numbers: range, zone: tzinfo) -> Array:
        each = np.arange(numbers.start, numbers.stop)
        if self.months:
            months = (each * self.months).astype("datetime64[M]")
            walls = months.astype("datetime64[us]").astype(np.int64)
        else:
            walls = each * self.length + (_FIRST_MONDAY if self.in_weeks else 0)
        if self._zone(zone) is UTC:
            return walls
        return np.array([from_wall(wall, zone) for wall in walls.tolist()], np.int64)
