"""A time without a zone gets the reading that lies near the clock, or is rejected."""

import json
import time
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from streameval.client import Client
from streameval.client.rows import encode
from streameval.errors import InputError
from streameval.inputs.times import SECOND, read_time

SPELLINGS = [lambda moment: moment, datetime.isoformat, str, np.datetime64]


@pytest.fixture
def zone(monkeypatch):
    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield set_zone
    monkeypatch.undo()
    time.tzset()


def sent(**times):
    """Each time as the monitor reads it, in seconds before now."""
    fields = json.loads(encode("predictions", times))
    return [time.time() - read_time(name, fields[name]) / SECOND for name in times]


@pytest.mark.parametrize("name", ["EST5", "CET-1", "IST-5:30", "UTC0"])
def test_now_is_now_in_every_zone(zone, name):
    zone(name)
    for now in (datetime.now(), datetime.now(UTC).replace(tzinfo=None)):
        for spelled in SPELLINGS:
            assert sent(time=spelled(now)) == pytest.approx([0], abs=60)
            start = spelled(now - timedelta(hours=3))
            assert sent(start=start, end=spelled(now)) == pytest.approx([3 * 3600, 0], abs=60)


def test_a_timestamp_of_pandas(zone):
    pandas = pytest.importorskip("pandas")
    zone("EST5")
    assert sent(time=pandas.Timestamp.now()) == pytest.approx([0], abs=60)


def test_what_the_clock_cannot_settle_is_rejected_with_the_way_on(zone, nobody, caplog):
    zone("CET-1")
    for spelled in SPELLINGS:
        with pytest.raises(InputError, match="has no time zone"):
            sent(time=spelled(datetime(2024, 1, 1, 9)))
    with Client(nobody, "s") as client:
        client.incident("either", datetime.now() - timedelta(hours=1), datetime.now())
    assert client.rejected == 1 and ".astimezone()" in caplog.text


def test_times_with_one_reading_are_left_alone(zone):
    times = [date(2024, 1, 1), "2024-01-01", np.datetime64("2024-01-01"), "2024-01-01T01:00+01:00"]
    times += [datetime(2024, 1, 1, tzinfo=UTC), np.int64(1_704_067_200)]
    for name, more in [("EST5", []), ("UTC0", [datetime(2024, 1, 1)])]:
        zone(name)
        for one in times + more:
            assert sent(time=one) == pytest.approx([time.time() - 1_704_067_200], abs=60)
