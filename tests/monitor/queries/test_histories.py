"""Whatever the order, retries and restarts, the answers are those of the library on the rows."""

import math
import random
import subprocess
import sys
from pathlib import Path

import nab
import pytest
from serving import DAY, HOUR, START, row
from sizes import sized

import streameval as se
from streameval.monitor.ingest import stream
from streameval.monitor.storage.summaries import cache, pages


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(pages, "PAGE_CHUNKS", 1)
    monkeypatch.setattr(pages, "_MANY_CHANGES", 20)
    monkeypatch.setattr(pages, "_MOST_CHANGES", 60)
    monkeypatch.setattr(stream, "_ITEMS_FOR_A_PAGE", 200)
    monkeypatch.setattr(cache, "_MOST_ENTRIES", 40)


def assert_same(found, expected):
    for key, value in expected.items():
        assert found[key] == (None if math.isnan(value) else pytest.approx(value, abs=1e-12)), key


def assert_as_exact(found, total, max_bytes):
    """Adaptive cells depend on the order of their rows, but their bounds hold the exact value."""
    expected = total.with_threshold(0.5).compute().to_dict()
    for key in ("average_precision", "roc_auc") if max_bytes else ():
        (low, high), exact = found[f"{key}_bounds"], expected.pop(key)
        assert math.isnan(exact) or low - 1e-12 <= exact <= high + 1e-12
    assert_same(found, expected)


def offline(rows, labels):
    total, alarms = se.Binary(threshold=0.5), se.Alarms()
    judged = [r for r in rows if r["id"] in labels]
    total.update([labels[r["id"]] for r in judged], [r["score"] for r in judged])
    scores, times, sources = ([r[key] for r in rows] for key in ("score", "time", "source"))
    alarms.update(scores, time=times, source=sources)
    return total, alarms


def check(api, rows, labels, max_bytes, incidents, chance):
    start = START + chance.randrange(0, int(rows[-1]["time"] - START), 600)
    only = chance.choice(
        [{}, {}, {"source": "a"}, {"version": "1"}, {"source": "b", "version": "0"}]
    )
    query = chance.choice([{}, {"from_": start}, {"to": start + 600}, {"window": "30h"}]) | only
    by = chance.choice(["source", "version"])
    found = api.metrics(by=by, **query)
    first, end = (se.Incident(found[key] or 0).start.timestamp() for key in ("from", "to"))
    rows = [r for r in rows if first <= r["time"] < end and only.items() <= r.items()]

    total, alarms = offline(rows, labels)
    state = api.get("state", **query)
    assert se.from_bytes(state).compute().counts == total.compute().counts
    assert max_bytes or state == total.to_bytes()
    assert_as_exact(found, total, max_bytes)
    assert found["pending"] + found["expired"] == len(rows) - found["count"]
    if not query:
        expected = alarms.compute(incidents).at_threshold(0.5).to_dict()
        assert_same(found["what_if"], expected)
        assert_same(found, {k: v for k, v in expected.items() if k != "threshold"})
    assert [p[by] for p in found["parts"] if p["predictions"]] == sorted({r[by] for r in rows})
    for part in found["parts"]:
        own = [r for r in rows if r[by] == part[by]]
        assert_as_exact(part, offline(own, labels)[0], max_bytes)


@pytest.mark.filterwarnings("ignore::streameval.StreamevalWarning")
@pytest.mark.parametrize(
    ("max_bytes", "horizon"),
    [(None, "2d"), (512, "400d"), *sized([], [(None, "400d"), (512, "2d")])],
)
def test_a_random_history(monitor, max_bytes, horizon):
    chance = random.Random(max_bytes or 1)
    settings = {"max_bytes": max_bytes, "exact_rows": 0} if max_bytes else {}
    api = monitor(horizon=horizon, step="3h", threshold=0.5, **settings)
    api.ok("PUT", "incidents/1", {"start": START + HOUR, "end": START + 9 * HOUR, "source": "a"})
    incidents = [se.Incident(START + HOUR, START + 9 * HOUR, "a")]
    rows, labels, revisions = [], {}, {}
    turns = sized(18, 36)
    for turn in range(turns):
        batch = [
            row(
                len(rows) + n,
                turn * 4 * HOUR + chance.randrange(10 * HOUR),
                chance.choice([chance.random(), chance.randrange(-1, 5) / 4]),
                source=chance.choice("abc"),
                version=str(turn // (turns // 2 + 2)),
            )
            for n in range(chance.randrange(1, 120))
        ]
        oldest = START + turn * 4 * HOUR - DAY if horizon == "2d" else 0
        reachable = [r["id"] for r in rows + batch if r["time"] > oldest]
        sent = []
        for name in chance.choices(reachable, k=chance.choice([3, 3, 150])):
            labels[name], revisions[name] = chance.randrange(2), revisions.get(name, -1) + 1
            sent.append((name, labels[name], revisions[name]))
        chance.shuffle(sent)
        for send, items in chance.sample([(api.predict, batch), (api.label, sent)] * 2, 4):
            send(*items)
        rows += batch
        if turn % 15 == 14:
            api = monitor(horizon=horizon)
        check(api, rows, labels, max_bytes, incidents, chance)
    found = api.metrics()
    assert (found["expired"] > 0, found["exact"]) == (horizon == "2d", max_bytes is None)


@pytest.mark.sampled(2)
@pytest.mark.parametrize(
    ("name", "threshold", "published"), sized(nab.PUBLISHED[1:3], nab.PUBLISHED)
)
def test_the_replay_gives_the_published_counts(
    monitor, monkeypatch, data, name, threshold, published
):
    monkeypatch.setattr(pages, "PAGE_CHUNKS", 16)
    api = monitor(threshold=threshold)
    path, warm_up = nab.path(data, name), nab.warm_up(name)
    example = Path(__file__).parents[3] / "examples" / "replay.py"
    flags = ["--time", "timestamp", "--score", "anomaly_score", "--warm-up", str(warm_up)]
    subprocess.run(
        [sys.executable, example, path, "--url", api.url, "--stream", "s", *flags], check=True
    )
    found = api.metrics()
    assert tuple(found[key] for key in ("tp", "tn", "fp", "fn")) == published
    assert found["pending"] == found["expired"] == 0
