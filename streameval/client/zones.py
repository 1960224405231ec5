"""A row's times as text. One without a zone may be local, as from `datetime.now()`, or UTC."""

import time
from contextlib import suppress
from datetime import UTC, date, datetime

import numpy as np

from streameval.errors import InputError
from streameval.inputs.times import as_datetime, read_end, read_time

_NEAR_SECONDS = 15 * 60  # well under half of any zone's distance from UTC
_LONGEST_DATE = len("2024-03-01")


def with_zones(times: dict[str, object]) -> dict[str, object]:
    """The times of one row share a reading: the one that puts any of them near the clock."""
    written = {name: _as_text(name, value) for name, value in times.items()}
    readings = {name: both for name, value in times.items() if (both := _readings(name, value))}
    if not readings:
        return dict(written)
    now = time.time()
    near = {
        which
        for both in readings.values()
        for which, moment in enumerate(both)
        if abs(moment.timestamp() - now) <= _NEAR_SECONDS
    }
    if len(near) != 1:
        name = next(iter(readings))
        raise InputError(
            f"{name} {written[name]} has no time zone, and the clock does not tell whether it is "
            "local time or UTC. Give it one, as with .astimezone() or .replace(tzinfo=UTC)"
        )
    (which,) = near
    return {**written, **{name: both[which].isoformat() for name, both in readings.items()}}


def _as_text(name: str, value: object) -> str:
    if isinstance(value, str):
        return value
    read = read_end if name == "end" else read_time
    return (value if isinstance(value, date) else as_datetime(read(name, value))).isoformat()


def _readings(name: str, value: object) -> tuple[datetime, datetime] | None:
    """As local time and as UTC, if those differ. A bare date is always a day in UTC."""
    if isinstance(value, str) and len(value.strip()) > _LONGEST_DATE:
        with suppress(ValueError):  # the monitor says what is wrong with the text
            value = datetime.fromisoformat(value.strip())
    elif isinstance(value, np.datetime64) and value.dtype != "datetime64[D]":
        value = as_datetime(read_time(name, value)).replace(tzinfo=None)
    if not isinstance(value, datetime) or value.tzinfo or value != value:
        return None
    # A Timestamp of pandas overrides the methods that read a local time.
    plain = datetime.combine(value.date(), value.time())
    local, universal = plain.astimezone(), plain.replace(tzinfo=UTC)
    return (local, universal) if local.utcoffset() else None
