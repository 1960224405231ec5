"""Rows and labels may come at any age. No row is doubled, and nothing is lost in silence."""

import random
import shutil
import time
import uuid
from pathlib import Path

import pytest
from serving import DAY, HOUR, START, in_thread, row

import streameval as se
from streameval.errors import InputError
from streameval.monitor.ingest import folded

FOR_EVER = "20000d"
GOLDEN = Path(__file__).parents[2] / "golden"


def load(api, rows):
    """The numbers of rows that were stored, ignored and rejected."""
    answer = api.ok("POST", "history", rows)
    api.rejected = answer["rejected"]
    return answer["accepted"], answer["ignored"], len(answer["rejected"])


def state_of(rows):
    total = se.Binary()
    total.update([r["label"] for r in rows], [r["score"] for r in rows])
    return total.to_bytes()


def history(count=12, gap=600, **fields):
    return [row(n, n * gap, n * 37 % 101 / 100, label=n % 2, **fields) for n in range(count)]


def unlabelled(rows):
    return [one | {"label": None} for one in rows]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    path, streams = tmp_path_factory.mktemp("old") / "monitor.db", {"short": {"horizon": "1d"}}
    with in_thread(path, streams=streams, retention=FOR_EVER) as client:
        yield client


@pytest.fixture
def short(shared):
    """A stream with a short horizon, whose clock is far ahead of the rows of `history`."""
    api = shared.on("short")
    api.advance(100 * DAY)
    yield api
    api.ok("DELETE", "/v1/streams/short")


def test_by_default_a_label_joins_and_is_corrected_at_any_age_and_versions_stay_paired(monitor):
    api, rows = monitor(), history(40, 9 * DAY, version="v1")
    shadows = [one | {"version": "v2", "shadow": True, "score": one["label"]} for one in rows]
    api.predict(*unlabelled(rows + shadows))
    api.advance(390 * DAY)
    assert api.metrics(version="v1")["pending"] == 40
    answer = api.label(*((one["id"], 1) for one in rows))
    assert answer == {"accepted": 40, "waiting": 0, "expired": 0, "ignored": 0}
    api.label(*((one["id"], one["label"], 1) for one in rows))
    for _ in ("running", "started again"):
        assert api.get("state", version="v1") == state_of(rows)
        found = api.get("compare", a="v1", b="v2")
        assert (found["count"], found["b_f1"]) == (40, 1)
        api = monitor()


def test_the_horizon_is_the_retention_unless_the_file_sets_it(monitor):
    monitor(horizon="2d", retention="30d").advance(0)
    api = monitor()
    settings = api.get("/v1/streams")[0]["settings"]
    assert (settings["horizon"], settings["retention"]) == ("30d", "30d")
    api.predict(row("a", -20 * DAY, 0.9))
    assert api.label(("a", 1))["accepted"] == api.metrics()["count"] == 1


def test_ids_that_are_spelled_like_one_uuid_stay_apart(shared):
    api, one = shared.on("ids"), uuid.UUID(int=0xABC << 100)
    ids = [str(one), str(one).upper(), one.hex, one.hex.upper(), f"{one}\n", "é" * 200, "a\0b", "a"]
    rows = [row(name, 0, n / 8) for n, name in enumerate(ids)]
    assert [api.predict(*rows)["accepted"] for _ in range(2)] == [8, 0]
    assert api.label(*((name, n % 2) for n, name in enumerate(ids)))["waiting"] == 0
    assert api.get("state") == state_of([r | {"label": n % 2} for n, r in enumerate(rows)])


@pytest.mark.parametrize("horizon", ["6h", FOR_EVER])
def test_overlapping_batches_in_any_order_store_each_row_once(monitor, horizon):
    chance = random.Random(0)
    api = monitor(horizon=horizon, step="3h", retention=FOR_EVER)
    rows = [
        row(n, at, chance.random(), label=chance.randrange(2), source=chance.choice("ab"))
        for n, at in enumerate(sorted(chance.choices(range(0, 2 * DAY, 600), k=600)))
    ]
    stored = {}
    for _ in range(14):
        first = chance.randrange(len(rows))
        batch = rows[first : first + chance.choice([3, 90, 300])][:: chance.choice([1, 1, -1, 2])]
        new = {one["id"]: one for one in batch if one["id"] not in stored}
        answer = api.ok("POST", chance.choice(["history", "predictions"]), batch)
        assert (answer["accepted"], answer["ignored"]) == (len(new), len(batch) - len(new))
        stored |= new
        assert api.get("state") == state_of(stored.values())
    status = monitor().get("/v1/streams")[0]
    assert status["predictions"] == status["labels"] == len(stored) > 300


def test_a_folded_row_is_known_when_its_time_rounds_into_the_next_step(short):
    rows = [one | {"time": one["time"] - 0.25} for one in history(gap=HOUR)]
    assert load(short, rows) == (12, 0, 0) and short.metrics(to=START + DAY)["count"] == 12
    assert load(short, history(gap=HOUR)) == (0, 12, 0)
    assert short.get("state") == state_of(rows)


def test_the_last_folded_row_is_known_when_its_time_rounds_past_the_watermark(short):
    assert load(short, [row("a", 99 * DAY - 0.25, 0.5)]) == (1, 0, 0)
    assert load(short, [row("a", 99 * DAY, 0.5)]) == (0, 1, 0)


def test_a_step_may_come_in_any_shares(short):
    rows = [row(n, 0, n / 30, label=1) for n in range(30)]
    assert [load(short, rows[first::3]) for first in range(3)] == [(10, 0, 0)] * 3
    assert load(short, rows[5:20]) == (0, 15, 0)
    assert short.get("state") == state_of(rows)


def test_a_shadow_can_be_scored_on_the_folded_past_and_takes_its_labels(short):
    load(short, history(version="v1"))
    shadows = [one | {"score": 0.9} for one in unlabelled(history(version="v2", shadow=True))]
    assert load(short, shadows) == (12, 0, 0) and load(short, shadows) == (0, 12, 0)
    assert short.metrics(version="v2")["tp"] == 6


def test_a_label_that_can_never_join_is_reported_and_refuses_no_batch(short, monkeypatch):
    short.predict(row("lacks", 0, 0.9), row("has", 1, 0.9, label=1), row("new", 100 * DAY, 0.9))
    labels = [{"id": name, "label": 1} for name in ("lacks", "has", "new", "early")]
    answer = short.ok("POST", "labels", labels)
    assert answer == {"accepted": 2, "waiting": 1, "expired": 1, "ignored": 1}
    answer = short.ok("POST", "labels", [*labels, {"id": "has", "label": 0}], on_error="skip")
    assert [(found["position"], found["id"]) for found in answer["rejected"]] == [
        (0, "lacks"),
        (4, "has"),
    ]
    assert "setting horizon, 1d" in answer["rejected"][0]["reason"]
    assert load(short, [row("lacks", 0, 0.9, label=1)]) == (0, 1, 1)
    assert short.rejected[0]["label_only"]
    status = next(one for one in short.get("/v1/streams") if one["stream"] == "short")
    assert (status["waiting_labels"], status["unmatched_labels"]) == (1, 4)
    # Beyond the traces that are searched, it cannot be told from a label that comes early.
    monkeypatch.setattr(folded, "SEARCHED_FOR_LABELS", 1)
    short.predict(row("later", DAY, 0.9))
    assert short.label(("lacks", 1), ("later", 1))["waiting"] == 1


def test_an_old_export_does_not_undo_a_correction(shared):
    api, export = shared.on("corrected"), [row("a", 0, 0.9, label=0)]
    assert load(api, export) == (1, 0, 0)
    assert load(api, [export[0] | {"label": 1}]) == (0, 1, 0) and api.metrics()["tp"] == 1
    assert load(api, export) == (0, 1, 1) and "revision 1" in api.rejected[0]["reason"]
    assert api.send("POST", "labels", [{"id": "a", "label": 0}], correct="once")[0] == 409
    assert api.metrics()["tp"] == 1
    assert load(api, [export[0] | {"revision": 2}]) == (0, 1, 0) and api.metrics()["fp"] == 1


def test_history_that_live_rows_would_delete_is_rejected_until_the_retention_is_raised(monitor):
    api, now = monitor(retention="10d"), time.time() - START
    rows = [row(days, now - days * DAY, 0.9, label=1) for days in (1, 9, 11, 500)]
    api.advance(int(now) - 60)
    assert load(api, rows) == (2, 0, 2)
    assert "retention of 10d" in api.rejected[0]["reason"]
    assert load(api.on("new"), rows[2:]) == (0, 0, 2)
    api = monitor(retention="600d")
    assert load(api, rows) == (2, 2, 0) and api.metrics()["count"] == 4


def test_a_step_that_an_older_release_folded_takes_no_row_that_it_may_have(monitor, tmp_path):
    shutil.copy(GOLDEN / "monitor-1.db", tmp_path / "monitor.db")
    api = monitor(retention=FOR_EVER).on("rows")
    rows = [row(f"new {at}", at, 0.5, source="a", version="v0") for at in (1, -0.5, -2)]
    rows += [row("bare", 1, 0.5), row("other", 1, 0.5, source="c")]
    assert load(api, rows) == (2, 0, 3) and "older release" in api.rejected[0]["reason"]
    assert api.label(("new -2", 1), ("other", 0))["waiting"] == 0
    assert api.metrics()["predictions"] == 242


@pytest.mark.parametrize(
    ("shorter", "message", "kept"),
    [
        ({"retention": "40d"}, 'retention = "400d", and "40d" deletes 6 rows', 4),
        ({"horizon": "40d"}, 'horizon = "400d", and "40d" folds 6 rows', 10),
    ],
)
def test_a_shorter_retention_or_horizon_must_be_confirmed(monitor, shorter, message, kept):
    api = monitor()
    api.predict(*history(10, 10 * DAY))
    api.advance(100 * DAY)
    before = api.metrics(), api.get("/v1/streams")
    with pytest.raises(InputError, match=f"{message}.*--drop-old-rows"):
        monitor(**shorter)
    api = monitor()
    assert (api.metrics(), api.get("/v1/streams")) == before
    assert monitor(retention="200d").metrics()["count"] == 10  # this costs no row
    monitor(drop_old_rows=True, **shorter)
    assert monitor(**shorter).metrics()["count"] == kept


def test_a_shorter_retention_counts_the_folded_rows_too(monitor):
    api = monitor(horizon="1d")
    api.predict(*history(10, 10 * DAY))
    api.advance(100 * DAY)
    with pytest.raises(InputError, match="deletes 6 rows"):
        monitor(horizon="1d", retention="40d")


def test_logits_are_not_folded_until_the_first_threshold_decides_them(monitor):
    api = monitor(horizon="1d")
    scores = {"low": -1.0, "near": 0.2, "also": 0.4, "high": 3.0}
    api.predict(*(row(name, 0, score, label=int(score > 0)) for name, score in scores.items()))
    api.predict(row("said", 0, 0.3, label=0, fired=False), row("v2", 0, 0.3, label=0, version=2))
    api.advance(9 * DAY)
    assert api.metrics(to=START + DAY)["recall"] is None
    for threshold in (0, 5):  # the second finds them decided
        api = monitor(horizon="1d", threshold=threshold)
        found = api.metrics(to=START + DAY)
        assert [found[key] for key in ("tp", "fp", "fn", "tn", "recall")] == [3, 0, 0, 3, 1]
        assert api.label(("low", 1, 1))["expired"] == 1
    progress = api.registry.streams["s"].progress
    assert progress.fired == api.metrics()["fired"] and not progress.undecided
