"""The monitor judges all parts at once. Each part's figures are the library's for its own rows."""

import math
import random
from itertools import product

import pytest
from serving import DAY, HOUR, START, row

import streameval as se
from streameval.metrics import lanes
from streameval.monitor.queries.incidents.alarms import INCIDENT_KEYS

TIMING = {"rearm": "25m", "tolerance": "7m"}


def assert_same(found, expected, keys=INCIDENT_KEYS):
    for key in keys:
        value = getattr(expected, key)
        assert found[key] == (None if math.isnan(value) else pytest.approx(value)), key
        assert (key in found["undefined"]) == math.isnan(value)


def filed(api, chance):
    """Incidents that overlap, are open, lie outside the rows, or name a source without rows."""
    incidents = {}
    for name in map(str, range(14)):
        start = START + chance.randrange(-HOUR, 13 * HOUR)
        end = start + chance.choice([0, 200, 900, HOUR]) if name != "0" else None
        source = chance.choice([None, None, "a", "b", "c", "absent"]) if end else "c"
        api.ok("PUT", f"incidents/{name}", {"start": start, "end": end, "source": source})
        incidents[name] = se.Incident(start, end, source)
    return incidents


def concerning(incidents, source):
    return [incident for incident in incidents.values() if incident.source in (None, source)]


def judged(rows, incidents):
    alarms = se.Alarms()
    scores, times, sources = ([r[key] for r in rows] for key in ("score", "time", "source"))
    alarms.update(scores, time=times, source=sources)
    return alarms.compute(incidents, **TIMING)


@pytest.fixture
def api(monitor, monkeypatch):
    monkeypatch.setattr(lanes, "_PAIRS_AT_ONCE", 4)
    streams = {f"firings{seed}": {"signal": "firings"} for seed in range(4)}
    return monitor(truth="incidents", streams=streams, **TIMING)


@pytest.mark.filterwarnings("ignore::streameval.StreamevalWarning")
def test_scores_by_source_and_by_version(api):
    for seed in range(4):
        chance, api = random.Random(seed), api.on(f"scores{seed}")
        rows = [
            row(n, chance.randrange(12 * HOUR), chance.random() ** 2, source=chance.choice("abc"))
            | {"version": chance.choice("12")}
            for n in range(chance.choice([40, 600]))
        ]
        # The library's time ends with its rows, so each part has rows after all the incidents.
        ends = product("abc", "12", (0, 16 * HOUR))
        rows += [row(f"{s}{v}{at}", at, 0.0, source=s, version=v) for s, v, at in ends]
        api.predict(*rows)
        incidents = filed(api, chance)
        found, whole = api.metrics(by="source", threshold=0.8), judged(rows, incidents.values())
        for figures, threshold in ((found, 0.5), (found["what_if"], 0.8)):
            assert_same(figures, whole.at_threshold(threshold))
            missed = [one.incident for one in whole.outcomes(threshold) if not one.caught]
            named = [(incidents[one["id"]], one["silent"]) for one in figures["missed_incidents"]]
            missed.sort(key=lambda incident: incident.start)
            assert named == [(incident, incident in whole.silent) for incident in missed]
        assert {incidents[one["id"]] for one in found["unobserved"]} == set(whole.unobserved)
        for part in found["parts"]:
            assert_same(part, whole.by_source(0.5)[part["source"]])
            if not (own := [r for r in rows if r["source"] == part["source"]]):
                assert part["silent_incidents"] == part["missed"]
                continue
            expected = judged(own, concerning(incidents, part["source"]))
            assert_same(part, expected.at_threshold(0.5))
            assert_same(part["what_if"], expected.at_threshold(0.8))
            assert part["silent_incidents"] == expected.silent_count
            assert part["observed_days"] == pytest.approx(expected.observed_days)
        for part in api.metrics(by="version")["parts"]:
            own = [r for r in rows if r["version"] == part["version"]]
            silent = judged(own, incidents.values()).silent
            ran = [incident for incident in incidents.values() if incident not in silent]
            assert_same(part, judged(own, ran).at_threshold(0.5))


@pytest.mark.filterwarnings("ignore::streameval.StreamevalWarning")
def test_firings_by_source(api):
    for seed in range(4):
        chance, api = random.Random(seed), api.on(f"firings{seed}")
        starts = [START + 60 * chance.randrange(720) for _ in range(29)] + [START + 16 * HOUR]
        ends = [start + chance.choice([1, 60, 700, HOUR]) for start in starts]
        ends[0] = ends[0] if seed else None
        sources = [*"abc"] * 10
        each = enumerate(zip(starts, ends, sources, strict=True))
        api.predict(*({"id": n, "start": a, "end": b, "source": s} for n, (a, b, s) in each))
        incidents = filed(api, chance)
        for observed in (
            None,
            (START + 2 * HOUR + 7, START + 9 * HOUR),
            (START - DAY, START + DAY),
        ):
            found = api.metrics(
                by="source", **dict(zip(("from", "to"), observed or (), strict=False))
            )
            expected = se.evaluate_firings(
                starts,
                ends,
                source=sources,
                incidents=incidents.values(),
                observed=observed,
                **TIMING,
            )
            assert_same(found, expected, [*INCIDENT_KEYS, "observed_days", "open_days"])
            assert len(found["missed_incidents"]) == expected.missed
            assert [part["source"] for part in found["parts"]] == sorted(expected.by_source())
            for part in found["parts"]:
                assert_same(part, expected.by_source()[part["source"]])


def test_a_log_of_firings_is_judged_by_the_calendar_and_claims_no_more(monitor):
    api = monitor(truth="incidents", streams={"s": {"signal": "firings"}})
    fired = [10 * DAY, 20 * DAY, 30 * DAY + 300]
    api.predict(*({"id": at, "start": START + at, "version": "1"} for at in fired))
    api.on("scored").predict(*(row(at, at, 1) for at in fired))
    for day in (30, 40):
        start = START + day * DAY
        api.ok("PUT", f"incidents/{day}", {"start": start, "end": start + HOUR, "title": "Leak"})
    found = api.metrics(from_=START, to=START + 50 * DAY)
    assert (found["false_alarms_per_day"], found["incident_recall"]) == (2 / 50, 0.5)
    assert [(one["id"], one["title"]) for one in found["missed_incidents"]] == [("40", "Leak")]
    for key in (
        "recall",
        "recall_high",
        "alarm_rate",
        "roc_auc",
        "time_in_alarm",
        "silent_incidents",
    ):
        assert found[key] is None and found["undefined"][key]
    assert found["what_if"]["caught"] is found["what_if"]["missed_incidents"] is None
    assert len(found["notes"]) == 1 and "counts as observed" in found["notes"][0]
    assert api.metrics(window="1000d")["observed_days"] == pytest.approx(30 + 1 / 24)
    assert api.metrics(version="1")["incident_recall"] is None
    assert not api.get("threshold", min_incident_recall=0.5)["met"]
    assert api.send("GET", "state")[0] == 409
    scored = api.on("scored")
    for found in (
        scored.metrics(),
        scored.metrics(window="24h"),
        scored.get("series")["points"][0],
    ):
        assert found["false_alarms"] and found["false_alarms_per_day_high"] is None
        assert 'signal = "firings"' in found["undefined"]["false_alarms_per_day"]
    found = scored.get("threshold", max_false_alarms_per_day=1)
    assert not found["met"] and 'signal = "firings"' in found["undefined"]["threshold"]


def test_a_stream_of_firings_can_be_read_before_its_first(monitor):
    api = monitor(signal="firings")
    api.label((1, 1))
    assert api.metrics(window="24h", by="source")["parts"] == [] and api.get("/metrics")
    api.ok("PUT", "incidents/1", {"start": START})
    assert (api.metrics()["missed"], api.metrics()["unobserved_incidents"]) == (0, 1)
    found = api.metrics(from_=START - DAY)
    assert (found["missed"], found["false_alarms_per_day"]) == (1, 0)


def test_the_threshold_names_what_it_would_miss(monitor):
    api = monitor(truth="incidents")
    api.predict(*(row(n, n * HOUR, score) for n, score in enumerate([0.9, 0.7, 0.6])))
    for hour in (0, 2):
        api.ok("PUT", f"incidents/{hour}", dict.fromkeys(("start", "end"), START + hour * HOUR))
    found = api.get("threshold", max_false_alarms_per_day=0)
    assert (found["threshold"], [one["id"] for one in found["missed_incidents"]]) == (0.9, ["2"])
