"""Erasing rows: the figures follow, and the ids leave every file and the log."""

import logging
import random
import sqlite3
import subprocess
import sys
from contextlib import closing
from uuid import UUID

import pytest
from serving import DAY, HOUR, START, in_thread, row

from streameval.monitor.storage import ids

FIGURES = "tp", "fp", "fn", "tn", "predictions", "pending", "average_precision", "to"


def erase(api, **body):
    return api.ok("POST", "erase", {key.rstrip("_"): value for key, value in body.items()})


def figures(api, **query):
    found = api.metrics(**query)
    return {key: found[key] for key in FIGURES}


def stored_bytes(folder):
    """Another process reads them, since closing a file would end this one's locks on it."""
    files = sorted(folder.glob("monitor.db*"))
    return subprocess.run(["cat", *files], capture_output=True, check=True).stdout


def mixed_rows(count, seed=0):
    draw = random.Random(seed)
    return [
        row(
            str(UUID(int=draw.getrandbits(128))) if n % 2 else f"customer-{n:05}-{'x' * (n % 50)}.",
            60 * n,
            draw.random(),
            label=draw.choice([0, 1, None]),
            source=draw.choice("ab"),
            version="v1",
        )
        for n in range(count)
    ]


def test_no_form_of_an_erased_id_is_left_in_any_file_or_the_log(monitor, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    api, rows = monitor(), mixed_rows(1500)
    waiting = [f"waits-{n:03}" for n in range(60)] + [str(UUID(int=7 << 100))]
    api.label(*((name, 1) for name in waiting), *((one["id"], 1, 1) for one in rows[:300]))
    for start in range(0, len(rows), 300):
        api.predict(*rows[start : start + 300])
    api.predict(*(one | {"version": "v2", "shadow": True} for one in rows[:90]))
    api.predict(row("tagged", 0, 0.5, source="own-source", tags={"customer": "ada-lovelace"}))
    gone = [one["id"] for one in rows[::3]] + waiting + ["tagged"]
    forms = [*map(str.encode, gone), *(bytes(one[1:]) for one in ids.packed(gone))]
    before = stored_bytes(tmp_path)
    assert UUID(rows[3]["id"]).bytes in before and b"waits-007" in before

    assert erase(api, ids=gone) == {
        "erased": 500 + 30 + 1,
        "waiting_labels": 61,
        "still_counted": 0,
        "dry_run": False,
    }
    assert api.send("GET", f"rows/{gone[0]}")[0] == 404
    for body in ({"ids": [gone[0], 0.5]}, {gone[0]: True}, {"ids": gone[0]}, {"from": gone[0]}):
        assert api.send("POST", "erase", body)[0] == 422
    left = stored_bytes(tmp_path) + caplog.text.encode()
    assert [form for form in (*forms, b"ada-lovelace", b"own-source") if form in left] == []
    assert rows[2]["id"].encode() in left and "erased 531 rows" in caplog.text
    assert api.metrics()["waiting_labels"] == 0


def test_copies_that_sqlite_leaves_in_the_free_room_of_its_pages_go_too(monitor, tmp_path):
    api = monitor()
    api.predict(row("secret-id", 0, 0.9), row("other", 1, 0.1))
    with closing(sqlite3.connect(tmp_path / "monitor.db", isolation_level=None)) as db:
        db.executescript(
            "PRAGMA secure_delete = OFF; INSERT INTO waiting VALUES (9, 'secret-id', 1, 0, 0);"
            "INSERT INTO waiting VALUES (9, 'z', 1, 0, 0); DELETE FROM waiting WHERE id != 'z'"
        )
    erase(api, ids=["secret-id"])
    assert b"secret-id" not in stored_bytes(tmp_path)


@pytest.mark.parametrize(
    ("asked", "goes"),
    [
        ({"source": "a"}, lambda one: one["source"] == "a"),
        ({"from_": START + 2 * HOUR}, lambda one: one["time"] >= START + 2 * HOUR),
        (
            {"from_": START + 90, "to": "2024-01-01T03:00Z", "source": "b", "version": "v1"},
            lambda one: START + 90 <= one["time"] < START + 3 * HOUR and one["source"] == "b",
        ),
        ({"version": "v9"}, lambda one: False),
    ],
)
def test_the_figures_are_those_of_a_stream_that_never_had_the_rows(monitor, asked, goes):
    api, rows = monitor(), mixed_rows(400)
    api.predict(*rows)
    api.on("twin").predict(*(one for one in rows if not goes(one)))
    before, count = figures(api), sum(map(goes, rows))
    assert erase(api, **asked, dry_run=True)["erased"] == count
    assert figures(api) == before

    assert [erase(api, **asked)["erased"] for _ in "12"] == [count, 0]
    for query in ({}, {"window": "1h"}, {"source": "b"}):
        assert figures(api, **query) == figures(api.on("twin"), **query)
    expected = figures(api)
    assert figures(monitor()) == expected


def test_a_retracted_batch_can_be_sent_again_and_leaves_no_doubt_or_source(monitor):
    api = monitor()
    api.predict(row("a", 0, 0.9, label=1), row("b", 1, 0.1, label=1))
    logits = [row(f"l{n}", 300 * DAY + n, 5.0, label=1, source="oops") for n in range(20)]
    api.predict(*logits)
    assert api.metrics()["recall"] is None
    erase(api, source="oops")
    assert api.metrics(window="24h")["recall"] == 0.5
    assert api.get("/dashboard/s")["names"]["source"] == []
    assert api.predict(*(one | {"score": 0.9} for one in logits))["accepted"] == 20
    assert erase(api, from_=START)["erased"] == 22
    assert api.metrics()["predictions"] == 0
    assert api.predict(row("a", -200 * DAY, 0.3))["accepted"] == 1


def test_an_erased_firing_is_no_false_alarm(monitor):
    api = monitor(signal="firings", truth="incidents")
    api.predict(
        *({"id": n, "start": START + n * DAY, "end": START + n * DAY + 9} for n in range(3))
    )
    erase(api, ids=[2])
    assert api.metrics()["false_alarms"] == 2
    erase(api, ids=[0, 1])
    assert api.metrics()["fired"] == 0


def test_folded_rows_go_by_whole_steps_and_by_id_lose_only_their_trace(monitor, tmp_path):
    api = monitor(horizon="1d")
    api.predict(*(row(f"r{n}", n * 1800, 0.9, label=1, source="ab"[n % 2]) for n in range(6)))
    api.advance(3 * DAY)
    trace = ids.hashes(ids.packed(["r0"])).tobytes()
    assert trace in stored_bytes(tmp_path)
    found = erase(api, ids=["r0"])
    assert (found["erased"], found["still_counted"], api.metrics()["tp"]) == (0, 1, 6)
    assert trace not in stored_bytes(tmp_path)

    status, refusal = api.send("POST", "erase", {"from": START + HOUR + 60, "source": "a"})
    assert status == 409 and "2024-01-01T01:00:00+00:00" in refusal["detail"]
    assert erase(api, from_=START + HOUR, source="a")["erased"] == 2
    assert (api.metrics(source="a")["tp"], api.metrics(source="b")["tp"]) == (1, 3)
    again = [row(f"r{n}", n * 1800, 0.9, label=1, source="ab"[n % 2]) for n in (2, 3)]
    assert api.predict(*again)["accepted"] == 1


@pytest.mark.parametrize(
    ("body", "query", "reason"),
    [
        ({}, {}, "give ids, or any of"),
        ({"dry_run": False}, {}, "give ids, or any of"),
        ({"ids": ["a"], "source": "x"}, {}, "but not both"),
        ({"from": None}, {}, "from must be"),
        ({"from": 20240301}, {}, "from"),
        ({"source": None, "from": START}, {}, "source must be"),
        ({"ids": ["a"], "dryrun": True}, {}, "there is no field"),
        ({"ids": ["a"], "dry_run": "yes"}, {}, "dry_run must be"),
        ({"from": START}, {"to": START + 1}, "no such parameter"),
        ({"from": START, "to": START}, {}, "to must be later"),
    ],
)
def test_an_unclear_request_erases_nothing(shared, body, query, reason):
    status, refusal = shared.send("POST", "erase", body, bearer("full"), **query)
    assert status == 422 and reason in refusal["detail"]
    assert shared.send("GET", "rows/a", None, bearer("read"))[0] == 200


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    path = tmp_path_factory.mktemp("db") / "m.db"
    with in_thread(path, "full", read_token="read", write_token="write") as api:
        api.send("POST", "predictions", [row("a", 0, 0.9)], bearer("write"))
        yield api


def test_only_the_full_token_erases_and_the_write_token_reads_no_ids(shared):
    def attempt(token):
        return shared.send("POST", "erase", {"ids": ["a"]}, bearer(token), dry_run="true")

    assert [attempt(token)[0] for token in ("read", "write", "other")] == [403, 403, 401]
    assert attempt("full")[1]["erased"] == attempt("full")[1]["erased"] == 1
    assert shared.send("GET", "rows", None, bearer("write"))[0] == 403
    assert shared.on("absent").send("POST", "erase", {"ids": ["a"]}, bearer("full"))[0] == 404


KILLED = """
import os, pathlib, sys
from streameval.monitor.ingest.erasure import Erasure
from streameval.monitor.ingest.registry import Registry
from streameval.monitor.settings import Config
from streameval.monitor.storage.database import Database
from streameval.monitor.storage.tables import StreamTables
setattr({}, {!r}, lambda *_: os._exit(9))
registry = Registry(pathlib.Path(sys.argv[1]), Config())
registry.erase(Erasure.of_ids(registry.stream("s"), ["secret-1", "secret-2"]))
"""


@pytest.mark.parametrize(
    ("moment", "left"), [(("StreamTables", "put_stream"), 3), (("Database", "rewrite"), 1)]
)
def test_after_a_kill_nothing_is_erased_or_the_next_start_finishes(tmp_path, moment, left):
    path = tmp_path / "monitor.db"
    with in_thread(path) as api:
        api.predict(*(row(name, 0, 0.9) for name in ("secret-1", "secret-2", "other")))
    assert subprocess.run([sys.executable, "-c", KILLED.format(*moment), path]).returncode == 9
    assert b"secret-" in stored_bytes(tmp_path)
    with in_thread(path) as api:
        assert len(api.get("rows")["rows"]) == api.metrics()["predictions"] == left
        assert (b"secret-" in stored_bytes(tmp_path)) == (left == 3)
