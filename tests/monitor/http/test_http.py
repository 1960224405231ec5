"""Bad requests, limits, guards, and text that must stay text."""

import math

import pytest
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families
from serving import DAY, START, in_thread, row

import streameval as se
from streameval.integrations.prometheus import Collector
from streameval.monitor import limits


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with in_thread(tmp_path_factory.mktemp("monitor") / "monitor.db") as client:
        client.predict(row("a", 0, 0.9, label=1))
        yield client


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"[{", "Invalid JSON"),
        (b'[{"id": "\\ud800", "time": 1, "score": 1}]', "Invalid JSON"),
        (row(1, 0, 0.5), "the body: Input should be a valid array"),
        ([row(1, 0, 0.5), 3], "item 1: Input should be an object"),
        ([{"id": 1, "time": START}], "item 0: score is missing"),
        ([row(1, 0, math.nan)], "score must be a finite number, not nan"),
        ([row(1, 0, "0.5")], "score must be a finite number, not '0.5'"),
        ([row(1, 0, 0.5, label=2)], "label must be 0, 1, true or false, not 2"),
        ([row(1, 0, 0.5, lable=1)], "no field 'lable'"),
        ([row("x" * 201, 0, 0.5)], "1 to 200 characters"),
        ([row(1.5, 0, 0.5)], "id must be an integer, or text"),
        ([{"id": 1, "time": "03/04/2024", "score": 1}], "item 0: time '03/04/2024' is not a time"),
        ([{"id": 1, "time": START * 1000, "score": 1}], "milliseconds"),
    ],
)
def test_bad_predictions(api, body, message):
    status, refusal = api.send("POST", "predictions", body)
    assert status == 422 and message in refusal["detail"]
    assert api.metrics()["predictions"] == 1


@pytest.mark.parametrize(
    ("path", "query", "message"),
    [
        ("metrics", {"windw": "1h"}, "windw: there is no such parameter"),
        ("metrics", {"window": "soon"}, "window must be"),
        ("metrics", {"window": "1h", "to": "5"}, "not both"),
        ("metrics", {"from": "9", "to": "5"}, "later than"),
        ("metrics", {"from": "2024-01-01T00:00 01:00"}, "%2B"),
        ("metrics", {"from": "20240101"}, "could be a date or epoch seconds"),
        ("metrics", {"by": "site"}, "source, version, or a tag"),
        ("metrics", {"threshold": "nan"}, "finite"),
        ("threshold", {}, "pass one of min_recall"),
        ("threshold", {"min_recall": "90"}, "min_recall"),
    ],
)
def test_bad_questions(api, path, query, message):
    status, refusal = api.send("GET", path, **query)
    assert status == 422 and message in refusal["detail"]


def test_labels_may_be_written_as_floats_and_nulls(api):
    floats = api.on("floats")
    floats.predict(row(1, 0, 1, label=1.0, source=None, fired=None), row(2, 0, 1, label=None))
    assert (floats.metrics()["tp"], floats.metrics()["pending"]) == (1, 1)


def test_an_empty_stream_and_an_unknown_one(api):
    empty = api.on("empty")
    empty.predict()
    found = empty.metrics(by="source", window="1h")
    assert (found["count"], found["parts"], found["alarm_rate"]) == (0, [], None)
    assert se.from_bytes(empty.get("state")) == se.Binary()
    assert not empty.get("threshold", max_false_alarms_per_day=1)["met"]
    assert api.get("/dashboard/empty")["curve"] is None and empty.get("series")["points"] == []
    assert api.on("unknown").send("GET", "metrics")[0] == 404


def test_each_limit_is_named(monitor, monkeypatch):
    api = monitor()
    status, refusal = api.send("POST", "labels", [{"id": 1, "label": 1}] * 50_001)
    assert status == 413 and "50,000 items" in refusal["detail"]
    status, refusal = api.send("POST", "labels", b"", {"Content-Length": str(10**10)})
    assert status == 413 and "16 MiB" in refusal["detail"]
    for field in ("source", "version"):
        rows = [row(n, 0, 0.5, **{field: n}) for n in range(1001)]
        assert f"1,000 {field}s" in api.send("POST", "predictions", rows)[1]["detail"]
    rows = [row(n, 0, 0.5, source=n % 101, version=n % 100) for n in range(10_001)]
    assert "10,000 pairs" in api.send("POST", "predictions", rows)[1]["detail"]

    for name in ("STREAMS", "INCIDENTS", "BODY_BYTES"):
        monkeypatch.setattr(limits, name, 30 if name == "BODY_BYTES" else 1)
    api.ok("PUT", "incidents/1", {"start": START})
    assert "1 incidents" in api.send("PUT", "incidents/2", {"start": START})[1]["detail"]
    assert "1 streams" in api.on("second").send("POST", "labels", [])[1]["detail"]
    assert api.send("POST", "labels", iter([b"[", b" " * 30, b"]"]))[0] == 413


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("POST", "labels", {"Origin": "http://localhost:1"}, 403),
        ("POST", "labels", {"Origin": "null"}, 403),
        ("POST", "labels", {"Content-Type": "text/plain"}, 415),
        ("GET", "metrics", {"Origin": "http://localhost:1"}, 403),
        ("GET", "metrics", {"Host": "rebound.invalid"}, 403),
        ("GET", "/metrics", {"Host": "rebound.invalid"}, 403),
        ("POST", "labels", {"Origin": "http://localhost:1", "Sec-Fetch-Site": "same-site"}, 403),
        *(
            ("DELETE", "/v1/streams/s", {"Host": host}, 403)
            for host in ("a{b.example.test", "", "localhost.test", "a@localhost", "localhost:1/a")
        ),
        ("OPTIONS", "labels", {"Origin": "http://localhost:1"}, 405),
    ],
)
def test_other_origins_are_refused(api, method, path, headers, status):
    assert api.send(method, path, [], headers)[0] == status
    assert "Access-Control-Allow-Origin" not in api.headers


def test_answers_are_neither_cached_nor_embedded(api):
    api.metrics()
    assert api.headers["Cache-Control"] == "no-store"
    assert api.headers["Cross-Origin-Resource-Policy"] == "same-origin"


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:80", "127.0.0.1:1", "[::1]:8321"])
def test_local_names_need_no_token(api, host):
    assert api.send("GET", "metrics", headers={"Host": host})[0] == 200


@pytest.mark.parametrize(
    ("method", "path", "body", "message"),
    [
        ("DELETE", "?source=alice", None, "no parameter such as 'source'"),
        ("DELETE", "?dry_run", None, "no parameter"),
        ("DELETE", "", {"source": "alice"}, "no body"),
        ("DELETE", "/incidents/1?source=alice", None, "no parameter"),
        ("POST", "/predictions?version=v2", [row("b", 0, 0.5)], "version: a field belongs"),
        ("POST", "/labels?Revision=2", [{"id": "b", "label": 0}], "belongs in the body"),
        ("PUT", "/incidents/1?source=a", {"start": START}, "belongs in the body"),
        ("GET", "/metrics?source=a&source=b", None, "'source' is given 2 times"),
        ("GET", "/threshold?min_recall=1&min_recall=0", None, "given 2 times"),
    ],
)
def test_a_parameter_is_never_dropped(api, method, path, body, message):
    before = api.get("/v1/streams"), api.get("incidents")
    status, refusal = api.send(method, f"/v1/streams/s{path}", body)
    assert status == 422 and message in refusal["detail"]
    assert (api.get("/v1/streams"), api.get("incidents")) == before


def test_a_write_may_carry_a_parameter_that_names_no_field(api):
    assert api.on("traced").send("POST", "labels", [], trace="7")[0] == 200


def test_a_token_guards_every_route_that_has_data(monitor):
    api = monitor(token="secret")
    paths = api.get("/openapi.json")["paths"] | {"/dashboard/s": ["get"]}
    routes = [(m.upper(), path) for path in paths for m in paths[path] if path != "/healthz"]
    assert len(routes) >= 12
    for method, path in routes:
        path = path.format(name="s", id="1")
        for header in ("", "Bearer wrong", "Basic secret", "Bearer sécret"):
            assert api.send(method, path, [], {"Authorization": header})[0] == 401
    assert api.send("POST", "labels", [], {"Authorization": "Bearer secret"})[0] == 200


def samples(text):
    families = text_string_to_metric_families(text.decode())
    return {(s.name, *sorted(s.labels.items())): s.value for f in families for s in f.samples}


def test_names_stay_text(api):
    name = "x\"'; DROP TABLE streams;--\n\\<b>{é}\0"
    odd = api.on(name)
    odd.predict(row(name, 0, 0.9, source=name), row(name[:-1], 0, 0.9, source=name))
    odd.label((name, 1))
    assert [(p["source"], p["count"]) for p in odd.metrics(by="source")["parts"]] == [(name, 1)]
    labels = ("source", name), ("stream", name), ("window", "24h")
    assert samples(api.get("/metrics"))["streameval_source_precision", *labels] == 1


def test_counters_never_fall_and_undefined_gauges_are_nan(monitor):
    api = monitor(retention="8d")
    api.predict(row("a", 0, 0.9, label=1), row("b", 0, 0.1))
    window = ("stream", "s"), ("window", "24h")
    assert samples(api.get("/metrics"))["streameval_recall", *window] == 1
    api.advance(30 * DAY)
    found = samples(monitor().get("/metrics"))
    totals = [
        found[f"streameval_{key}_total", window[0]] for key in ("predictions", "labels", "expired")
    ]
    assert totals == [18, 1, 1] and math.isnan(found["streameval_recall", *window])


def test_the_collector_follows_an_accumulator():
    registry, total = CollectorRegistry(), se.Binary()
    registry.register(Collector({"model": total}))
    assert math.isnan(registry.get_sample_value("streameval_f1", {"stream": "model"}))
    total.update([1, 0], [0.9, 0.8])
    found = samples(generate_latest(registry))
    assert [found[f"streameval_{key}", ("stream", "model")] for key in ("rows", "precision")] == [
        2,
        0.5,
    ]
    with pytest.raises(se.InputError, match="a dict"):
        Collector(total)


def test_a_filter_is_applied_and_one_that_matches_nothing_says_so(api):
    plant = api.on("plant")
    plant.predict(row("a", 0, 0.9, source="north"))
    for name, fields in {"1": {"source": "north"}, "2": {"source": "south"}, "3": {}}.items():
        plant.ok("PUT", f"incidents/{name}", {"start": START} | fields)
    assert {one["id"] for one in plant.get("incidents", source="south")} == {"2", "3"}
    assert (
        "No row has the source 'nrth'. There are 'north'." in plant.metrics(source="nrth")["notes"]
    )
