"""History may come in any order and at any age. No row is doubled, and none is lost in silence."""

import random
import shutil
from pathlib import Path

import pytest
from serving import DAY, HOUR, START, in_thread, row
from sizes import sized

import streameval as se

NOW = 100 * DAY


def load(api, rows, **query):
    """The numbers of rows that were stored, ignored and rejected."""
    answer = api.ok("POST", "history", rows, **query)
    api.reasons = " ".join({found["reason"] for found in answer["rejected"]})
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
    with in_thread(tmp_path_factory.mktemp("backfill") / "monitor.db") as client:
        yield client


@pytest.fixture
def api(shared):
    shared.advance(NOW)
    yield shared
    shared.ok("DELETE", "/v1/streams/s")


@pytest.mark.parametrize("seed", range(sized(1, 5)))
def test_overlapping_batches_store_each_row_once_or_say_why_not(monitor, seed):
    chance = random.Random(seed)
    api = monitor(horizon="6h", step="3h")
    times = sorted(chance.choices(range(0, 2 * DAY, 600), k=200))
    rows = [
        row(n, at, chance.random(), label=chance.randrange(2), source=chance.choice("ab"))
        for n, at in enumerate(times)
    ]
    stored = {}
    for _ in range(25):
        first = chance.randrange(len(rows))
        batch = rows[first : first + chance.choice([3, 30, 100])][:: chance.choice([1, 1, -1, 2])]
        answer = api.ok("POST", "history", batch)
        rejected = {found["id"] for found in answer["rejected"]}
        new = {one["id"]: one for one in batch if one["id"] not in rejected | stored.keys()}
        assert answer["accepted"] == len(new)
        stored |= new
        assert api.get("state") == state_of(stored.values())
    status = monitor().get("/v1/streams")[0]
    assert status["predictions"] == status["labels"] == len(stored) > 100


def test_files_that_are_cut_within_a_step_or_by_source_join_up(api):
    rows = history(24)
    for part in (rows[8:10], rows[15:], rows[:3]):
        assert load(api, part) == (len(part), 0, 0)
    assert load(api, rows) == (10, 14, 0)
    assert load(api, rows) == (0, 24, 0)
    assert api.get("state") == state_of(rows)
    for source in "ab":
        assert load(
            api.on("t"), [row(f"{source}{n}", n * DAY, 1, source=source) for n in range(40)]
        )
    assert api.on("t").metrics()["predictions"] == 80


@pytest.mark.parametrize(
    "change",
    [
        lambda one: one | {"score": one["score"] + 1e-9},
        lambda one: one | {"time": one["time"] // 1},
        lambda one: one | {"source": None},
        lambda one: one | {"version": "v1"},
    ],
)
@pytest.mark.parametrize("gap", [600, HOUR])
def test_the_same_rows_in_another_guise_are_refused(api, change, gap):
    rows = [one | {"time": one["time"] + 0.25} for one in history(gap=gap, source="a")]
    load(api, rows)
    assert load(api, list(map(change, rows))) == (0, 0, 12) and "cannot be told" in api.reasons
    assert api.get("state") == state_of(rows)
    assert len(api.registry.streams["s"].origins.pairs) == 2


def test_rows_that_came_live_are_known_after_they_are_rolled_up(shared):
    api, rows = shared.on("live"), history()
    api.predict(*rows[3:])
    api.advance(NOW)
    assert load(api, rows) == (3, 9, 0)
    assert load(api, [row("t8640000", 5 * DAY, 0, source="clock")]) == (0, 0, 1)  # a live id
    assert api.get("state") == state_of(rows)


def test_rolled_up_rows_take_labels_only_if_none_can_be_lost(monitor):
    api, rows = monitor(), history(6)
    api.advance(NOW)
    assert load(api, unlabelled(rows)) == (6, 0, 0) and api.metrics()["count"] == 0
    assert api.label(*((one["id"], one["label"]) for one in rows[:3]))["waiting"] == 3
    assert load(api, unlabelled(rows)) == (0, 6, 0)
    assert api.get("state") == state_of(rows[:3])
    assert api.get("/v1/streams")[0]["waiting_labels"] == 0
    assert load(api, unlabelled(rows[:2]) + rows[2:]) == (0, 2, 4) and "all the rows" in api.reasons
    rows[0]["label"] = 1
    for sent, known in [(rows[:3] + unlabelled(rows[3:]), 3), (rows, 6), (unlabelled(rows), 6)]:
        assert load(api, sent) == (0, 6, 0) and api.get("state") == state_of(rows[:known])
    api, rows[0]["label"] = monitor(threshold=0.1), 0
    assert load(api, rows) == (0, 0, 6) and "column fired" in api.reasons
    assert load(api, [one | {"fired": one["score"] >= 0.5} for one in rows]) == (0, 6, 0)
    assert se.from_bytes(api.get("state", threshold=0.5)) == se.from_bytes(state_of(rows))


@pytest.mark.parametrize("seed", range(sized(2, 6)))
def test_late_labels_join_a_partly_labelled_step_and_none_is_ever_lost(monitor, seed):
    chance, is_pooled = random.Random(seed), seed % 2
    api = monitor(max_bytes=256) if is_pooled else monitor()
    api.advance(NOW)
    rows, known = history(30, gap=60), set()
    for size in range(2, 31, 4):
        more = known | set(chance.sample(range(30), 2))
        for chosen in (set(chance.sample(range(30), size)), more):
            sent = [one if n in chosen else one | {"label": None} for n, one in enumerate(rows)]
            is_taken = not load(api, sent)[2]
            assert is_taken <= (chosen >= known) and (is_pooled or is_taken == (chosen >= known))
            known = chosen if is_taken else known
            found = api.metrics()
            assert (found["count"], found["tp"] + found["fn"]) == (
                len(known),
                sum(n % 2 for n in known),
            )


def test_rows_of_one_timestamp_can_span_requests(api):
    rows = [row(f"{n:02}", 0, 0.5, label=1) for n in range(30)]
    for expected in [(10, 0, 0), (0, 10, 0)]:
        for first in (10, 0, 20):
            assert load(api, rows[first : first + 10], split="true") == expected
    assert load(api, rows[5:12], split="true") == (0, 0, 7)
    assert load(api, [row("other", 0, 0.5)]) == (0, 0, 1)
    assert api.metrics()["count"] == 30


def test_a_shadow_can_be_scored_on_the_past(api):
    load(api, history(version="v1"))
    shadows = [one | {"score": 0.9} for one in history(version="v2", shadow=True)]
    assert load(api, shadows) == (12, 0, 0) and load(api, shadows) == (0, 12, 0)
    assert (api.metrics(version="v2")["tp"], api.registry.streams["s"].progress.labels) == (6, 12)


def test_sending_again_brings_rolled_up_rows_up_to_date_with_the_incidents(monitor):
    api, rows = monitor(truth="incidents"), unlabelled(history())
    api.advance(NOW)
    load(api, rows)
    api.ok("PUT", "incidents/1", {"start": START, "end": START + 1200})
    for expected in [(6, None, None), (0, 1, 2)]:
        found = api.metrics()
        assert (found["outdated"], found["tp"], found["fn"]) == expected
        assert load(api, rows) == (0, 12, 0)


def test_rows_past_the_retention_are_reported_even_in_the_first_batch(monitor):
    api = monitor(retention="10d")
    for expected in [(26, 0, 14), (0, 26, 14)]:
        assert load(api, history(40, DAY)) == expected and "past the retention" in api.reasons
    assert api.metrics()["count"] == 26


def test_a_step_of_schema_1_takes_no_more_rows(monitor, tmp_path):
    shutil.copy(Path(__file__).parents[2] / "golden" / "monitor-1.db", tmp_path / "monitor.db")
    api = monitor().on("rows")
    rows = [row(f"new {at}", at, 0.5, source="a", version="v0") for at in (1, -1)]
    assert load(api, rows) == (1, 0, 1) and api.metrics()["predictions"] == 241
