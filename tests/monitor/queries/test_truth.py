"""The three kinds of truth, the horizon, and thresholds that change."""

from types import SimpleNamespace

import pytest
from serving import DAY, HOUR, START, row

import streameval as se
from streameval.monitor.queries import period


def counts(figures):
    return tuple(figures[key] for key in ("tp", "fp", "fn", "tn"))


def test_a_row_with_no_label_is_pending_and_then_expired(monitor):
    api = monitor(horizon="7d")
    api.predict(row("a", 0, 0.9), row("b", 1, 0.8))
    api.label(("a", 1))
    found = api.metrics()
    assert (found["count"], found["pending"], found["expired"], found["fp"]) == (1, 1, 0, 0)
    assert (found["alarm_rate"], found["label_coverage"]) == (1, 0.5)
    assert found["roc_auc"] is None and found["undefined"]["roc_auc"] == "there are no negatives"
    assert set(se.Binary().compute().to_dict()) <= set(found)

    api.advance(7 * DAY)
    assert api.metrics(to=START + DAY)["pending"] == 1
    api.advance(7 * DAY + HOUR)
    assert api.label(("b", 0), ("a", 1))["expired"] == 1
    assert api.get("/v1/streams")[0]["labels"] == 1
    found = api.metrics(to=START + DAY)
    assert (found["count"], found["pending"], found["expired"]) == (1, 0, 1)


def test_a_label_may_come_first_and_counts_at_the_time_of_its_prediction(monitor):
    api = monitor()
    api.label((7, True))
    assert api.get("/v1/streams")[0]["waiting_labels"] == 1
    api.predict(row("7", 0, 0.9), row("later", 2 * DAY, 0.1, label=0))
    assert counts(api.metrics(window="24h")) == (0, 0, 0, 1)
    assert counts(api.metrics(from_="2024-01-01", to="2024-01-02")) == (1, 0, 0, 0)
    assert api.get("/v1/streams")[0]["waiting_labels"] == 0


@pytest.mark.parametrize("prediction_first", [True, False])
def test_a_retry_cannot_undo_a_correction(monitor, prediction_first):
    api = monitor()
    prediction = row("a", 0, 0.9, label=1)
    if prediction_first:
        api.predict(prediction)
    api.label(("a", 0, 2))
    assert api.label(("a", 1, 1), ("a", 1)) == {
        "accepted": 0,
        "waiting": 0,
        "expired": 0,
        "ignored": 2,
    }
    api.predict(prediction)
    assert counts(api.metrics()) == (0, 1, 0, 0)
    status, refusal = api.send("POST", "labels", [{"id": "a", "label": 1, "revision": 2}])
    assert status == 409 and "higher revision" in refusal["detail"]


def test_history_is_not_rewritten_by_a_new_threshold(monitor):
    first = [row("a", 0, 0.6, label=1, version="v1"), row("b", 1, 0.9, label=0, fired=False)]
    monitor().predict(*first)
    api = monitor(threshold=0.7, horizon="7d")
    assert api.predict(*first)["accepted"] == 0
    api.predict(row("c", 2, 0.6, label=1, version="v2"))
    for _ in ("raw", "rolled up"):
        found = api.metrics(by="version", to=START + HOUR)
        assert counts(found) == (1, 0, 1, 1)
        assert (found["what_if"]["threshold"], counts(found["what_if"])) == (0.7, (0, 1, 2, 0))
        assert counts(api.metrics(threshold=0.6, to=START + HOUR)["what_if"]) == (2, 1, 0, 0)
        assert [(p["version"], p["tp"]) for p in found["parts"]] == [
            (None, 0),
            ("v1", 1),
            ("v2", 0),
        ]
        assert "pool 3 versions" in found["notes"][0]
        (note,) = api.metrics(version="v1")["notes"]
        assert "0.7 would decide 1 row otherwise" in note
        api.advance(8 * DAY)
    assert monitor().metrics()["what_if"]["threshold"] == 0.7


def test_verdicts_give_precision_and_no_recall(monitor):
    api = monitor(truth="verdicts", horizon="7d")
    api.predict(*(row(n, n, score) for n, score in enumerate([0.9, 0.8, 0.7, 0.6, 0.2, 0.1])))
    api.label((0, 1), (1, 1), (2, 0), (5, 1))
    for waiting in ("pending", "expired"):
        found = api.metrics(source="")
        assert (found["precision"], found["count"], found[waiting]) == (2 / 3, 3, 1)
        for key in ("recall", "f1", "fn", "tn", "accuracy", "average_precision", "roc_auc"):
            assert found[key] is None and "only alarms that fired" in found["undefined"][key]
        assert api.metrics(threshold=0.8)["what_if"]["precision"] == 1
        lower = api.metrics(threshold=0.3)["what_if"]
        assert lower["precision"] is lower["recall"] is None and lower["undefined"]["precision"]
        assert not api.get("threshold", min_recall=0.5)["met"]
        assert api.get("threshold", max_false_alarms_per_day=0)["threshold"] == 0.8
        assert api.send("GET", "state")[0] == 409
        api.advance(8 * DAY)


def incident(api, name, start, end=None, **fields):
    times = {"start": START + start, "end": end and START + end}
    return api.ok("PUT", f"incidents/{name}", times | fields)


def test_incidents_label_rows_and_can_be_amended(monitor):
    api = monitor(truth="incidents")
    api.predict(*(row(n, 60 * n, 0.9 if n == 150 else 0.1, source="a") for n in range(300)))
    assert (counts(api.metrics()), api.metrics()["false_alarms"]) == ((0, 1, 0, 299), 1)
    incident(api, "x/1", 6000, 11_940, source="a")
    found = api.metrics()
    assert (found["recall"], found["incident_recall"], found["time_to_detect"]) == (0.01, 1, 3000)
    assert (found["false_alarms"], found["pending"]) == (0, 0)
    incident(api, "x/1", 12_000)
    assert (counts(api.metrics()), api.metrics()["missed"]) == ((0, 1, 100, 199), 1)
    incident(api, "x/1", 6000, source="b")
    assert counts(api.metrics()) == (0, 1, 0, 299)
    assert [api.ok("DELETE", "incidents/x/1")["existed"] for _ in range(2)] == [True, False]
    assert api.get("incidents") == [] and api.metrics()["missed"] == 0
    assert api.send("POST", "labels", [{"id": 1, "label": 1}])[0] == 409


def test_incident_figures_follow_past_the_horizon_and_stale_rows_are_owned_up_to(monitor):
    api = monitor(truth="incidents", horizon="7d")
    incident(api, "long", 2 * DAY)
    api.predict(*(row(n, n * HOUR, 0.9 if n in (5, 60) else 0.1) for n in range(20 * 24)))
    found = api.metrics()
    assert (counts(found), found["caught"], found["false_alarms"]) == ((1, 1, 431, 47), 1, 1)
    incident(api, "long", 2 * DAY, 19 * DAY)
    assert (api.metrics()["fn"], api.metrics()["outdated"]) == (408, 0)
    incident(api, "late", 4 * HOUR, 6 * HOUR)
    found = monitor().metrics()
    assert (found["caught"], found["false_alarms"], found["outdated"]) == (2, 0, 3)
    assert "3 rows were folded before" in found["notes"][0]


def test_an_incident_that_the_window_cuts_is_judged_whole(monitor):
    api = monitor(truth="incidents")
    api.predict(*(row(n, n * HOUR, 0.9 if n == 11 else 0.1) for n in range(72)))
    incident(api, "open", 10 * HOUR)
    found = api.metrics(window="24h")
    assert (found["caught"], found["time_to_detect"], found["fired"]) == (1, HOUR, 0)
    assert api.get("threshold", window="24h", min_incident_recall=1)["threshold"] == 0.9


def test_the_first_read_after_labels_counts_them_once(monitor):
    api = monitor()
    api.predict(*(row(n, 100 * n, 0.9) for n in range(4)))
    incident(api, "cut", -2 * DAY, 150)
    api.label((0, 1), (1, 0))
    found = api.metrics(window="24h")
    assert (found["count"], found["pending"]) == (2, 2)
    api.label((2, 1))
    assert se.from_bytes(api.get("state", window="24h")).compute().count == 3


def test_an_incident_is_pending_for_its_first_rearm(monitor, monkeypatch):
    api = monitor(truth="incidents")
    api.predict(row(0, 0, 0.9), row(1, HOUR, 0.1))
    incident(api, "caught", 0, 60)
    incident(api, "open", 2 * HOUR)
    for age, pending in [(HOUR - 1, 1), (HOUR + 1, 0)]:
        now = (START + 2 * HOUR + age) * 10**9
        monkeypatch.setattr(period, "time", SimpleNamespace(time_ns=lambda now=now: now))
        found = api.metrics()
        assert (found["pending_incidents"], found["incident_recall"]) == (
            pending,
            1 / (2 - pending),
        )
        assert found["missed"] == found["silent_incidents"] == 1 - pending
        assert (len(found["missed_incidents"]), found["pending"]) == (1 - pending, 0)
        assert api.get("series")["points"][-1]["pending_incidents"] == pending
        gauge = f'streameval_pending_incidents{{stream="s",window="24h"}} {pending}.0'
        assert gauge.encode() in api.get("/metrics")


def test_incidents_before_the_first_row_are_unobserved(monitor):
    api = monitor(truth="incidents", horizon="7d")
    api.predict(row(0, 600, 0.1), row(1, HOUR, 0.9))
    for name, start in {"long ago": -DAY, "just before": 0, "caught": HOUR}.items():
        incident(api, name, start, start + 60)
    for _ in ("raw", "rolled up"):
        found = api.metrics(to=START + DAY)
        assert (found["incident_recall"], found["unobserved_incidents"]) == (1, 2)
        assert [one["id"] for one in found["unobserved"]] == ["long ago", "just before"]
        api.advance(8 * DAY)


def test_time_under_an_open_incident_is_reported_and_not_observed(monitor):
    api = monitor(truth="incidents")
    api.predict(*(row(n, n * HOUR, n % 2) for n in range(96)))
    incident(api, "forgotten", DAY)
    found = api.metrics()
    assert (found["observed_days"], found["open_days"], found["false_alarms_per_day"]) == (1, 3, 12)
    points = api.get("series", step="1d")["points"]
    assert [point["false_alarms_per_day"] for point in points] == [12, None, None, None]
    found = api.get("threshold", window="24h", max_false_alarms_per_day=1)
    assert not found["met"] and "open incident" in found["undefined"]["threshold"]


def test_a_bare_date_ends_an_incident_or_a_firing_with_its_day(monitor):
    api = monitor(truth="incidents", signal="firings")
    api.predict({"id": 1, "start": "2024-01-01 18:00", "end": "2024-01-01"})
    assert api.metrics()["false_alarms"] == 6
    filed = api.ok("PUT", "incidents/1", {"start": "2024-01-01 18:30", "end": "2024-01-01"})
    assert filed["end"] == "2024-01-01T23:59:59.999999+00:00"


def test_a_source_that_has_died_misses_its_incidents(monitor):
    api = monitor(truth="incidents")
    api.predict(row(1, 0, 0.9, source="a"))
    incident(api, "caught", 0, 60, source="a")
    incident(api, "after the last row", HOUR, 2 * HOUR, source="b")
    incident(api, "planned", 1000 * 365 * DAY)
    found = api.metrics(window="24h", by="source")
    assert (found["incident_recall"], found["silent_incidents"]) == (0.5, 1)
    assert [(p["source"], p["missed"]) for p in found["parts"]] == [("a", 0), ("b", 1)]
    assert "sent nothing" in found["notes"][0]
    assert not api.get("threshold", min_incident_recall=1)["met"]


def test_an_incident_that_cannot_be_judged_here_still_excuses_alarms(monitor):
    api = monitor(truth="incidents", retention="8d", tolerance="30m")
    incident(api, "open", DAY + 600)
    api.predict(*(row(n, n * HOUR - 60, 0.9 * (n == 24)) for n in range(48)))
    found = api.metrics(to=START + DAY)
    assert (found["fired"], found["false_alarms"], found["caught"], found["missed"]) == (1, 0, 0, 0)
    assert api.metrics()["caught"] == 1
    api.advance(10 * DAY)
    found = api.metrics()
    assert found["missed"] == 0 and "past the retention" in found["notes"][0]


def test_a_version_does_not_miss_what_happened_before_it_ran(monitor):
    api = monitor(truth="incidents")
    api.predict(row(1, 0, 0.1, version="old"), row(2, DAY, 0.9, version="new"))
    incident(api, "x", 0, 60)
    parts = api.metrics(by="version")["parts"]
    assert [(p["version"], p["missed"]) for p in parts] == [("new", 0), ("old", 1)]


def test_without_incidents_no_alarm_is_called_false(monitor):
    api = monitor()
    api.predict(row(1, 0, 0.9, label=1))
    assert api.metrics()["false_alarms"] is None
    assert not api.get("threshold", min_incident_recall=1)["met"]


def test_thresholds_for_a_floor_and_for_a_budget(monitor):
    api = monitor()
    labels = [1, 0, 1, 0, 0, 1] + [0] * 18
    api.predict(*(row(n, n * HOUR, (99 - n) / 100, label=y) for n, y in enumerate(labels)))
    found = api.get("threshold", min_recall=0.6)
    assert (found["threshold"], found["basis"], counts(found)) == (0.97, "rows", (2, 1, 1, 20))
    for budget, threshold in [(0, 0.99), (1, 0.97), (2.9, 0.97), (3, 0.94), (99, 0.94)]:
        assert api.get("threshold", max_false_alarms_per_day=budget)["threshold"] == threshold
    api.predict(row("top", 0, 1, label=0), row("open", 0, 1))
    found = api.get("threshold", max_false_alarms_per_day=0)
    assert (found["met"], found["threshold"], found["fn"]) == (True, None, 3)
    assert "1 row" in found["notes"][-1]


def test_the_state_of_many_rollups_fits_the_budget(monitor):
    api, expected = monitor(horizon="1h", max_bytes=256), se.Binary()
    # One busy step needs cells. The others keep a few scores each, which together pass the budget.
    rows = [(n, 0.5 + n / 1e6) for n in range(20)]
    rows += [(hour * HOUR, hour / 50) for hour in range(1, 40)]
    api.predict(*(row(n, at, score, label=n % 2) for n, (at, score) in enumerate(rows)))
    expected.update([n % 2 for n in range(len(rows))], [score for _, score in rows])
    state, exact = se.from_bytes(api.get("state")), expected.compute()
    low, high = state.compute().average_precision_bounds
    assert low <= exact.average_precision <= high and not state.compute().exact
    assert state.max_bytes == 256 and state.compute().counts == exact.counts
