"""`GET series`, against `GET metrics` for each point and for the whole period."""

from itertools import pairwise

import pytest
import showcase
from serving import DAY, HOUR, START, in_thread, row

# An incident counts in one point only, but in every period that it overlaps.
OF_INCIDENTS = "caught", "missed", "incident_recall", "incident_recall_low", "incident_recall_high"
END = START + 20 * DAY + 5 * HOUR


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with in_thread(
        tmp_path_factory.mktemp("db") / "m.db", streams=showcase.SETTINGS, horizon="7d"
    ) as api:
        showcase.payments(api, END, rows=600)
        for fill in (showcase.turbines, showcase.rules, showcase.reviews):
            fill(api, END)
        yield api


@pytest.mark.parametrize(
    ("stream", "query"),
    [
        ("payments", {}),  # the first week is rolled up
        ("payments", {"window": "50h", "source": "web"}),
        ("payments", {"version": "v3"}),
        ("reviews", {}),
        ("turbines", {"window": "3d"}),
        ("rules", {}),
    ],
)
def test_each_point_has_the_metrics_of_its_time_and_the_points_add_up(api, stream, query):
    api = api.on(stream)
    points, whole = api.get("series", step="2d", **query)["points"], api.metrics(**query)
    assert len(points) > 1 and points[-1]["to"] == whole["to"]
    assert all(first["to"] == second["from"] for first, second in pairwise(points))
    for key in ("predictions", "fired", "tp", "pending", "caught", "missed", "false_alarms"):
        values = [point[key] for point in points]
        assert values == [None] * len(points) if whole[key] is None else sum(values) == whole[key]

    only = {field: query[field] for field in query.keys() - {"window"}}
    for point in points:
        alone = api.metrics(from_=point["from"], to=point["to"], **only)
        reasons = point.pop("undefined")
        assert reasons.keys() == {key for key, value in point.items() if value is None}
        for key in point.keys() - {"open", *OF_INCIDENTS}:
            assert point[key] == pytest.approx(alone[key]), key


def test_an_incident_counts_where_it_starts(monitor):
    api = monitor(truth="incidents")
    api.predict(*(row(hour, hour * HOUR, 0.9 if hour == 2 else 0.1) for hour in range(4)))
    for name, (start, end) in {"long": (1.5, 3), "late": (9, 10)}.items():
        api.ok(
            "PUT", f"incidents/{name}", {"start": START + start * HOUR, "end": START + end * HOUR}
        )
    points = api.get("series")["points"]
    assert [(point["caught"], point["missed"]) for point in points] == [
        (0, 0),
        (1, 0),
        (0, 0),
        (0, 1),
    ]


def test_it_tells_when_each_version_ran(api):
    found = api.on("payments").get("series", window="7d")["versions"]
    assert [(run["version"], run["shadow"], run["from"][:13]) for run in found] == [
        ("v1", False, "2024-01-14T05"),
        ("v2", False, "2024-01-16T17"),
        ("v3", True, "2024-01-19T05"),
    ]


def test_a_source_that_stopped_has_empty_points_up_to_the_newest_row(api):
    points = api.on("turbines").get("series", step="1d", source="stopped")["points"]
    assert [point["predictions"] > 0 for point in points] == [True] * 3 + [False] * 4
    assert points[-1]["alarm_rate"] is None


@pytest.mark.parametrize(
    ("own", "hours", "step"), [("1h", 20, "1h"), ("1h", 160, "6h"), ("5h", 400, "15h")]
)
def test_the_default_step_is_round_and_a_multiple_of_the_streams(monitor, own, hours, step):
    api = monitor(step=own)
    api.predict(row(1, 0, 0.5), row(2, hours * HOUR, 0.5))
    assert api.get("series")["step"] == step


def test_few_incidents_get_few_points_and_the_open_ones_are_counted(api):
    found = api.on("turbines").get("series")
    assert found["step"] == "12h"
    assert [point["open"] for point in found["points"]] == [0] * 12 + [1]


def test_a_bad_step_is_refused(monitor):
    api = monitor()
    api.predict(row(1, 0, 0.5), row(2, 500 * DAY, 0.5))
    refusals = {
        "90m": "multiple of the stream's step, 1h",
        "1h": "limit of 10,000",
        "0h": "positive",
    }
    for step, reason in refusals.items():
        status, answer = api.send("GET", "series", step=step)
        assert status == 422 and reason in answer["detail"]
    assert len(api.get("series", step="100000d")["points"]) == 1
