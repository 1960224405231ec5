"""What only the dashboard reads: who has gone silent, and the curve."""

import time

import pytest
from serving import DAY, HOUR, START, row


@pytest.mark.parametrize(
    ("pause", "age", "silent"),
    [(1, 1, False), (1, 3, True), (6, 11, False), (6, 13, True), (24, 24, False), (24, 26, True)],
)
def test_a_stream_is_silent_after_twice_its_usual_pause_or_a_day(monitor, pause, age, silent):
    api, newest = monitor(), int(time.time()) - START - age * HOUR
    api.predict(*(row(n, newest - n * pause * HOUR, 0.5) for n in range(5)))
    assert api.get("/dashboard/s")["silent"] is silent


def test_a_source_is_silent_by_its_own_pace(monitor):
    api = monitor()
    hours = {"busy": range(100), "daily": range(0, 100, 24), "stopped": range(90), "late": [99]}
    api.predict(*(row(f"{s}{h}", h * HOUR, 0.5, source=s) for s in hours for h in hours[s]))

    def silent(**query):
        sources = api.get("/dashboard/s", **query)["sources"]
        assert [source["source"] for source in sources] == sorted(hours)
        return [source["source"] for source in sources if source["silent"]]

    assert silent() == silent(window="5h") == ["stopped"]
    assert silent(to=START + DAY * 3) == []


@pytest.mark.parametrize("truth", ["rows", "incidents"])
def test_each_point_of_the_curve_has_the_figures_of_its_threshold(monitor, truth):
    api = monitor(truth=truth)
    labels = [{"label": n % 3 == 0} if truth == "rows" else {} for n in range(9)]
    api.predict(*(row(n, n * HOUR, n / 10, **label) for n, label in enumerate(labels)))
    for n in (0, 3, 6):
        api.ok("PUT", f"incidents/{n}", dict.fromkeys(["start", "end"], START + n * HOUR))
    curve = api.get("/dashboard/s")["curve"]
    assert len(curve["thresholds"]) >= 3
    for place, threshold in enumerate(curve["thresholds"]):
        found = api.metrics(threshold=threshold)["what_if"]
        assert all(curve[key][place] == found[key] for key in (curve["x"], curve["y"]))


def test_an_incident_of_all_sources_is_pending_for_those_that_have_not_fired(monitor):
    api, now = monitor(truth="incidents"), int(time.time()) - START
    api.predict(
        row(1, now, 0.9, source="loud", version="v1"),
        row(1, now, 0.1, source="loud", version="v2", shadow=True),
        row(2, now, 0.1, source="quiet", version="v1"),
    )
    api.ok("PUT", "incidents/open", {"start": START + now})
    for by in ("source", "version"):
        parts = api.metrics(by=by)["parts"]
        assert [(p["caught"], p["missed"], p["pending_incidents"]) for p in parts] == [
            (1, 0, 0),
            (0, 0, 1),
        ]
    (incident,) = api.get("/dashboard/s", source="quiet")["incidents"]
    assert incident["outcome"] == "pending"
