"""Intervals, shadows, the comparison of versions, and their gauges."""

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from serving import DAY, HOUR, START, row

import streameval as se
from streameval.inputs.times import LATEST
from streameval.monitor.queries import period, prometheus

# Some scores lie outside [0, 1], which the library warns of. The monitor takes any scores.
pytestmark = pytest.mark.filterwarnings("ignore::streameval.StreamevalWarning:test_deciding")

RATES = ("accuracy", "precision", "recall", "specificity", "f1")


def gauges(api, name, label=None):
    """The values of one gauge over 24 hours, by one of its labels."""
    families = text_string_to_metric_families(api.get("/metrics").decode())
    (family,) = (family for family in families if family.name == f"streameval_{name}")
    return {s.labels.get(label): s.value for s in family.samples if s.labels["window"] == "24h"}


def scored(count, seed=0):
    """Labels, and the scores of a model and of a slightly better one that errs in the same way."""
    chance = np.random.default_rng(seed)
    labels, noise = chance.random(count) < 0.3, chance.normal(0.3, 0.2, count)
    return labels.astype(int), noise + 0.25 * labels, noise + 0.3 * labels


def send(api, labels, live, shadow, seconds=1):
    for version, scores, fields in (("old", live, {}), ("new", shadow, {"shadow": True})):
        each = enumerate(scores.tolist())
        api.predict(
            *(row(n, n * seconds, s, version=version, source=n % 2, **fields) for n, s in each)
        )


def test_rates_have_the_librarys_intervals(monitor):
    api, (labels, scores, _) = monitor(threshold=0.5), scored(200)
    api.predict(*(row(n, n, scores[n], label=int(labels[n])) for n in range(200)))
    found, expected = api.metrics(), se.evaluate(labels, scores, threshold=0.5)
    for figures in (found, found["what_if"], api.metrics(by="source")["parts"][0]):
        for key in RATES:
            assert (figures[f"{key}_low"], figures[f"{key}_high"]) == expected.interval(key)
    assert gauges(api, "recall_high") == {None: found["recall_high"]}
    assert found["label_coverage_low"] < found["label_coverage_high"] == 1
    assert found["incident_recall_low"] is None and found["undefined"]["incident_recall_low"]


def test_the_intervals_of_incident_figures(monitor):
    api = monitor(truth="incidents")
    api.predict(*(row(n, n * HOUR, float(n < 11)) for n in range(48)))
    api.ok("PUT", "incidents/1", {"start": START, "end": START})
    found = api.metrics()
    # The score intervals of 1 success in 1 trial, and of a Poisson count of 10.
    assert (found["incident_recall_low"], found["incident_recall_high"]) == pytest.approx(
        (0.2065, 1), 1e-3
    )
    ends = found["false_alarms_per_day_low"], found["false_alarms_per_day_high"]
    assert ends == pytest.approx((5.432 / 2, 18.409 / 2), 1e-3)


def test_a_shadow_changes_no_headline_figure_and_is_read_by_its_version(monitor):
    api, (labels, live, shadow) = monitor(horizon="1d", threshold=0.5), scored(96)
    alone = api.on("alone")
    for stream in (api, alone):
        stream.label(*enumerate(labels.tolist()))
        stream.ok("PUT", "incidents/1", {"start": START + HOUR, "end": START + 9 * HOUR})
    for n in range(96):
        rows = [
            row(n, n * HOUR, live[n], version="old"),
            row(n, n * HOUR, shadow[n], version="new"),
        ]
        api.predict(rows[0], rows[1] | {"shadow": True})
        alone.predict(rows[0])
    assert api.get("/v1/streams")[1]["mark"] > "2024-01-02"
    for query in ({}, {"by": "source"}, {"window": "24h"}):
        assert api.metrics(**query) == alone.metrics(**query) | {"stream": "s", "shadows": ["new"]}
    assert api.get("state") == alone.get("state")

    expected = se.evaluate(labels, shadow, threshold=0.5).to_dict()
    new, old = api.metrics(by="version")["parts"]
    assert (new["shadow"], old["shadow"], old["recall"]) == (True, False, api.metrics()["recall"])
    for found in (new, api.metrics(version="new")):
        assert {key: found[key] for key in expected} == pytest.approx(expected)
    api.ok("DELETE", "/v1/streams/alone")
    day = {name: api.metrics(window="24h", version=name)["recall"] for name in ("new", "old")}
    assert gauges(api, "version_recall", "version") == day
    assert gauges(api, "version_shadow", "version") == {"new": 1, "old": 0}
    assert gauges(api, "rows") == {None: 24}


def test_compare_is_paired(monitor):
    api, (labels, live, shadow) = monitor(threshold=0.5), scored(1000)
    send(api, labels, live, shadow)
    api.label(*enumerate(labels[:900].tolist()))
    api.predict(row("unpaired", HOUR, 0.1, version="old", label=1))
    found = api.get("compare", a="old", b="new")
    assert (found["paired"], found["predictions"], found["count"]) == (True, 1000, 900)
    assert (found["from"], found["to"][:19]) == ("2024-01-01T00:00:00+00:00", "2024-01-01T00:16:39")
    unpaired = se.compare(
        *(se.evaluate(labels[:900], s[:900], threshold=0.5) for s in (live, shadow))
    )
    for key in ("precision", "recall", "f1", "average_precision", "roc_auc"):
        keys = [f"a_{key}", f"b_{key}", f"delta_{key}"]
        assert {one: found[one] for one in keys} == pytest.approx(unpaired.to_dict(keys))
        assert found[f"delta_{key}_low"] < found[f"delta_{key}"] < found[f"delta_{key}_high"]
    assert unpaired.delta_average_precision_low < 0 < found["delta_average_precision_low"]
    assert found["verdicts"]["average_precision"] == "b is better"
    assert api.get("compare", a="old", b="new", source=1, to=START + 100)["predictions"] == 50
    assert api.get("compare", a="new", b="old")["verdicts"]["recall"] == "a is better"
    assert "use compare" in api.metrics(by="version")["notes"][-1]


def test_compare_says_what_it_cannot_pair(monitor):
    api = monitor(horizon="1d")
    send(api, *scored(10), seconds=HOUR)
    found = api.get("compare", a="old", b="new")
    assert found["delta_f1"] is None and "has a label" in found["undefined"]["delta_f1"]
    api.label((0, 1), (1, 0))
    found = api.get("compare", a="old", b="new")
    assert found["count"] == 2 and not any(found["verdicts"].values())
    assert all(found["undefined"][key] for key, value in found.items() if value is None)
    api.advance(DAY + 5 * HOUR)
    found = api.get("compare", a="old", b="new")
    assert (found["predictions"], found["from"]) == (5, "2024-01-01T05:00:00+00:00")
    assert "cannot be paired" in found["notes"][0]
    api.advance(3 * DAY)
    found = api.get("compare", a="old", b="new")
    assert (found["predictions"], found["from"]) == (0, None) and "by=version" in found["notes"][0]
    for query, status in [({"b": "newer"}, 404), ({"b": "old"}, 422), ({}, 422)]:
        assert api.send("GET", "compare", a="old", **query)[0] == status


@pytest.mark.parametrize(
    ("most", "expected"), [(2, {"b": 3, "c": 2}), (9, {"b": 3, "a": 2, "c": 2})]
)
def test_only_the_busiest_sources_get_gauges(monitor, most, expected):
    api = monitor(gauge_sources=most)
    sources = [*"ccbbbaa", *[None] * 5]
    api.predict(*(row(n, n, 0.9, label=1, source=source) for n, source in enumerate(sources)))
    assert gauges(api, "source_rows", "source") == expected and gauges(api, "rows") == {None: 12}


def test_labels_that_wait_in_numbers_get_a_note(monitor):
    api = monitor()
    api.predict(*(row(n, n, 0.1, label=0) for n in range(100)))
    api.label(*((f"id-{n}", 0) for n in range(9)))
    assert api.metrics()["notes"] == []
    api.label(("id-9", 0))
    assert api.metrics()["notes"][0].startswith("10 labels are waiting")


def test_gauges_follow_each_write_and_the_start_of_a_planned_incident(monitor, monkeypatch):
    api = monitor()
    api.predict(row(1, 0, 0.9, label=1))
    assert gauges(api, "precision") == gauges(api, "precision") == {None: 1}
    api.label((1, 0, 1))
    assert gauges(api, "precision") == {None: 0}
    api.ok("PUT", "incidents/planned", {"start": "2999-01-01"})
    assert gauges(api, "missed") == {None: 0}
    for module in (period, prometheus):
        monkeypatch.setattr(module, "now", lambda: LATEST)
    assert gauges(api, "missed") == {None: 1}
