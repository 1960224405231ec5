"""With `on_error=skip`, a bad item costs only itself."""

import json
import math
import time

from serving import DAY, START, row

from streameval.monitor import limits


def skipping(api, path, items):
    return api.ok("POST", path, items, on_error="skip")


def test_each_kind_of_bad_prediction_is_listed_and_leaves_no_trace(monitor, monkeypatch):
    api, now = monitor(), 10 * DAY
    api.predict(row("known", now, 0.5, source="a"))
    api.advance(now)
    monkeypatch.setattr(limits, "SOURCES", 3)
    bad = [
        (3, None, "should be an object"),
        (row("nan", now, math.nan), "nan", "score must be a finite number, not nan"),
        (row(7, now, 10**400), 7, "score must be a finite number"),
        (row("x" * 201, now, 0.5), None, "1 to 200 characters"),
        (row("\ud800", now, 0.5), None, "id must be"),
        (row("field", now, 0.5, **{"\ud800": 1}), "field", ""),
        (row("typo", now, 0.5, lable=1), "typo", "no field 'lable'"),
        (row("text", now, 0.5) | {"time": "soon"}, "text", "'soon' is not a time"),
        (row("ms", START * 999, 0.5), "ms", "milliseconds"),
        (row("future", time.time(), 0.5), "future", "max_future"),
        (row("ancient", -400 * DAY, 0.5), "ancient", "past the retention"),
        (row("known", now, 0.6, source="b"), "known", "another score"),
        (row("shadow", now, 0.5, shadow=True), "shadow", "needs a version"),
        (row("good 0", now, 0.1, source="c"), "good 0", "another score"),
        (row("limit", now, 0.5, source="d"), "limit", "3 sources"),
    ]
    batch = []
    for n, (item, _, _) in enumerate(bad):
        batch += [row(f"good {n}", now, 0.9, label=1.0, source="c"), item]
    for accepted in (len(bad), 0):
        answer = skipping(api, "predictions", batch)
        assert (answer["accepted"], answer["ignored"]) == (accepted, len(bad) - accepted)
        for n, (found, (_, id, reason)) in enumerate(zip(answer["rejected"], bad, strict=True)):
            assert (found["position"], found["id"]) == (2 * n + 1, id)
            assert reason in found["reason"]
    found = monitor().metrics(by="source")
    assert (found["tp"], found["count"]) == (len(bad), len(bad))
    assert [part["source"] for part in found["parts"]] == ["a", "c", "clock"]


def test_bad_labels_are_listed(monitor):
    api = monitor(streams={"other": {"truth": "incidents"}})
    api.predict(row("a", 0, 0.9, label=1), row("b", 0, 0.9))
    labels = [{"id": id, "label": y} for id, y in zip("aaxbc", (0, 1, 2, 0, 1), strict=True)]
    answer = skipping(api, "labels", labels)
    assert [(found["position"], found["id"]) for found in answer.pop("rejected")] == [
        (0, "a"),
        (2, "x"),
    ]
    assert answer == {"accepted": 2, "waiting": 1, "expired": 0, "ignored": 1}
    assert (api.metrics()["tp"], api.metrics()["fp"]) == (1, 1)
    answer = skipping(api.on("other"), "predictions", [row(1, 0, 0.5, label=1), row(2, 0, 0.5)])
    assert answer["accepted"] == 1 and "from incidents" in answer["rejected"][0]["reason"]
    assert skipping(api, "labels", [])["rejected"] == []


def test_a_prediction_is_stored_although_its_label_is_not(monitor):
    api = monitor()
    api.label(("waits", 1))
    assert api.send("POST", "predictions", [row("waits", 0, 0.9, label=0)])[0] == 409
    answer = skipping(api, "predictions", [3, row("waits", 0, 0.9, label=0)])
    _, found = answer["rejected"]
    assert (found["position"], found["label_only"]) == (1, True)
    assert "has the label 1" in found["reason"]
    assert (answer["accepted"], answer["ignored"], api.metrics()["tp"]) == (1, 0, 1)


def test_a_fault_of_the_whole_request_still_refuses_it(monitor):
    api = monitor()
    for body, mode, status in [
        (b"[{", "skip", 422),
        (b"[" * 100_000, "skip", 422),
        (b"{}", "skip", 422),
        (json.dumps([3] * 50_001).encode(), "skip", 413),
        (b"[]", "ignore", 422),
    ]:
        assert api.send("POST", "labels", body, on_error=mode)[0] == status
    assert api.get("/v1/streams") == []


def test_a_correction_needs_no_revision(monitor):
    api = monitor()
    api.predict(row("a", 0, 0.9, label=1))
    for label, accepted in [(1, 0), (0, 1), (0, 0), (1, 1), (0, 1)]:
        answer = api.ok("POST", "labels", [{"id": "a", "label": label}], correct="true")
        assert (answer["accepted"], api.metrics()["tp"]) == (accepted, label)
    assert api.label(("a", 1))["ignored"] == 1  # a late retry of the first label
