"""Series in local days, weeks and months, against Python's own calendar."""

from collections import Counter
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from serving import DAY, HOUR, START, in_thread, row

from streameval.errors import InputError
from streameval.monitor.settings import Settings

SECONDS = range(55 * DAY + 1200, 310 * DAY, 7100)  # through both changes of the clocks
FIRST_DAY = {
    "1d": lambda day: day,
    "1w": lambda day: day - timedelta(day.weekday()),
    "1mo": lambda day: day.replace(day=1),
}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with in_thread(tmp_path_factory.mktemp("db") / "m.db", timezone="Asia/Kolkata") as api:
        api.predict(*(row(at, at, 0.9, label=at % 3 % 2) for at in SECONDS))
        yield api


@pytest.mark.parametrize("step", FIRST_DAY)
@pytest.mark.parametrize(
    "zone", [None, "UTC", "Asia/Kathmandu", "America/Havana", "Australia/Lord_Howe"]
)
def test_each_row_counts_in_its_local_day_week_and_month(api, zone, step):
    found = api.get("series", step=step, **({"tz": zone} if zone else {}))
    assert (found["step"], found["timezone"]) == (step, zone or "Asia/Kolkata")
    local = ZoneInfo(found["timezone"])
    days = (datetime.fromtimestamp(START + at, local).date() for at in SECONDS)
    assert [
        (FIRST_DAY[step](datetime.fromisoformat(point["from"]).date()), point["predictions"])
        for point in found["points"]
    ] == list(Counter(map(FIRST_DAY[step], days)).items())


def test_a_time_without_an_offset_is_local(api):
    (point,) = api.get(
        "series", step="1d", from_="2024-03-31", to="2024-04-01", tz="Europe/Berlin"
    )["points"]
    assert (point["from"], point["to"]) == (
        "2024-03-31T00:00:00+01:00",
        "2024-04-01T00:00:00+02:00",
    )
    day = api.metrics(from_="2024-03-05", to="2024-03-06T00:00Z")
    assert (day["from"], day["to"]) == ("2024-03-04T18:30:00+00:00", "2024-03-06T00:00:00+00:00")
    (point,) = api.get("series", step="1d", from_="2024-03-05", to="2024-03-06")["points"]
    assert point["tp"] == api.metrics(from_="2024-03-05", to="2024-03-06")["tp"] > 0


def test_an_hour_that_comes_twice_has_two_points(api):
    found = api.get("series", step="1h", from_="2024-10-27", to="2024-10-28", tz="Europe/Berlin")
    assert [point["from"][11:13] for point in found["points"]].count("02") == 2


def test_an_incident_counts_on_the_local_day_of_its_start(monitor):
    api = monitor(truth="incidents", timezone="Asia/Kolkata")
    api.predict(*(row(hour, hour * HOUR, 0.9 if hour == 60 else 0.1) for hour in range(100)))
    api.ok("PUT", "incidents/long", {"start": "2024-01-02T00:10+05:30", "end": "2024-01-04T12:00Z"})
    assert [point["caught"] for point in api.get("series", step="1d")["points"]] == [0, 1, 0, 0, 0]


def test_a_folded_step_goes_whole_to_one_day_and_the_point_says_so(monitor):
    api = monitor(timezone="Asia/Kolkata", horizon="2d")
    api.predict(*(row(n, n * 900, 0.9) for n in range(6 * 96)))
    points = api.get("series", step="1d", from_="2024-01-02")["points"]
    assert [point["from"][8:16] for point in points[1:]] == [
        *("03T00:30", "04T00:30", "05T00:30", "06T00:00", "07T00:00")
    ]
    for point in points:
        assert point["fired"] == api.metrics(from_=point["from"], to=point["to"])["fired"]


def test_a_bad_zone_or_step_is_refused(api):
    for query in ({"tz": "India"}, {"tz": "Asia"}, {"tz": ""}, {"step": "0mo"}, {"step": "1.5mo"}):
        status, answer = api.send("GET", "series", **query)
        assert status == 422 and answer["detail"].startswith(*query)
    assert api.send("GET", "series", step="1M")[1]["detail"].endswith('month is "1mo"')
    assert api.get("series", from_="0001-01-01", to="9999-12-31", step="9999mo")["points"]
    with pytest.raises(InputError, match="timezone must name a time zone"):
        Settings.read({"timezone": "+05:30"})
