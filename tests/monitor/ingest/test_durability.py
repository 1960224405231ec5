"""Nothing is lost, and nothing counts twice."""

import resource
import shutil
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from serving import DAY, HOUR, START, in_process, row
from soak import soak

from streameval.cli.commands import run
from streameval.monitor.storage import schema

GOLDEN = Path(__file__).parents[2] / "golden" / "monitor-1.db"


def test_a_batch_is_all_or_nothing(monitor):
    api = monitor()
    api.predict(row("a", 0, 0.9, label=1))
    before = api.metrics(), api.get("/v1/streams")
    for bad in [
        row("a", 0, 0.8),
        row("a", 1, 0.9),
        row("a", 0, 0.9, source="x"),
        row("a", 0, 0.9, fired=False),
        row("a", 0, 0.9, label=0),
        row("b", 5, 0.2),
    ]:
        assert api.send("POST", "predictions", [row("b", 5, 0.1, source="new"), bad])[0] == 409
    labels = [{"id": "c", "label": 1}, {"id": "a", "label": 0}]
    assert api.send("POST", "labels", labels)[0] == 409
    assert api.on("other").send("POST", "predictions", [row(1, 0, 0), row(1, 0, 1)])[0] == 409
    assert (api.metrics(), api.get("/v1/streams")) == before
    api = monitor()
    assert (api.metrics(), api.get("/v1/streams")) == before


def test_a_very_late_retry_is_known_even_under_a_longer_horizon(monitor):
    api = monitor(horizon="7d")
    api.predict(row("a", 0, 0.9, label=1))
    api.advance(8 * DAY)
    api = monitor(horizon="30d")
    api.advance(9 * DAY)
    assert api.predict(row("a", 0, 0.9, label=1)) == {"accepted": 0, "ignored": 1}
    assert api.metrics()["count"] == 1


def test_a_batch_longer_than_the_horizon_can_be_retried(monitor):
    batch = [row(n, n * DAY, 0.9, label=1) for n in range(40)]
    monitor(horizon="7d").predict(*batch)
    api = monitor(horizon="7d")
    assert api.predict(*batch) == {"accepted": 0, "ignored": 40}
    assert api.metrics()["count"] == 40 and api.get("/v1/streams")[0]["mark"]


@pytest.mark.parametrize("days", [6, 30, 700])
def test_a_bad_stamp_rolls_nothing_up(monitor, days):
    api = monitor(horizon="7d")
    bad = (4 + days) * DAY
    # Ten scattered ones, and then one on many rows.
    api.predict(*(row(n, n * HOUR + (bad if n % 10 == 5 else 0), 0.9) for n in range(100)))
    api.predict(*(row(f"bad{n}", bad, 0.1) for n in range(50)))
    api = monitor(horizon="7d")
    api.predict(row("next", 100 * HOUR, 0.1), row("other bad", bad + 1, 0.1))
    api.label((0, 1))
    found = api.metrics()
    assert (found["count"], found["expired"]) == (1, 0)
    assert "well ahead of the others" in api.metrics(window="24h")["notes"][0]
    for stamp in (time.time() + DAY, 1000 * time.time()):
        assert api.send("POST", "predictions", [{"id": "x", "time": stamp, "score": 0}])[0] == 422


@pytest.mark.parametrize("horizon", ["4d", "12d"])
def test_all_that_passes_the_retention_is_dropped(monitor, tmp_path, horizon):
    api = monitor(horizon=horizon, retention="12d", step="1d")
    sizes = []
    for day in range(0, 48, 2):
        api.ok("PUT", f"incidents/{day}", {"start": START + day * DAY, "end": START + day * DAY})
        api.label((f"lost{day}", 1))
        fields = {"label": 1, "source": str(day)}
        api.predict(*(row(f"{day}-{n}", day * DAY + n, n / 18, **fields) for n in range(18)))
        parts = api.metrics(by="source")["parts"]
        assert {p["source"]: (p["count"], p["what_if"]["tp"]) for p in parts} == {
            str(kept): (18, 9) for kept in range(max(0, day - 12), day + 1, 2)
        }
        with closing(sqlite3.connect(tmp_path / "monitor.db")) as db:
            count = "SELECT count(*) FROM {}".format
            sizes.append({t: db.execute(count(t)).fetchone()[0] for t in schema.TABLE_KEYS})
    # The rows that are left lie in the second chunk, or began in the first.
    assert sizes[-1] == sizes[10] and sizes[-1]["chunks"] == 1
    assert "retention" in api.metrics(window="90d")["notes"][0]
    assert api.get("/v1/streams")[0]["predictions"] == 24 * 18
    assert api.send("PUT", "incidents/old", {"start": START, "end": START})[0] == 409


def test_a_dropped_stream_leaves_nothing_and_spares_the_others(monitor):
    api = monitor()
    rows = [row(n, n * DAY, 0.9, label=1) for n in range(40)]
    for name in ("s", "kept"):
        api.on(name).predict(*rows)
        kept = api.on(name).metrics()
    assert [api.ok("DELETE", "/v1/streams/s")["existed"] for _ in range(2)] == [True, False]
    api.predict(*(one | {"label": 0} for one in rows))
    for _ in range(2):
        assert (api.metrics()["fp"], api.metrics()["tp"], api.on("kept").metrics()) == (40, 0, kept)
        api = monitor()


def test_kills_under_load_lose_and_double_nothing(tmp_path):
    counts = soak(tmp_path, kills=2, rows_a_day=100)  # bench/kills.py makes 1,000
    assert counts["requests sent again"] and counts["rows from files"]


@pytest.mark.full_size_only
@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_full_disk_gives_a_5xx_and_loses_nothing(tmp_path):
    db = tmp_path / "monitor.db"
    batches = [[row(f"{b}-{n}", b * DAY + n, 0.9, label=1) for n in range(500)] for b in range(40)]
    with in_process(db) as api:
        limits = resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, (1_500_000, limits[1]))
        stored = 0
        while (status := api.send("POST", "predictions", batches[stored])[0]) == 200:
            stored += 1
        assert status >= 500 and api.metrics()["count"] == 500 * stored > 0
        resource.prlimit(api.process.pid, resource.RLIMIT_FSIZE, limits)
        assert all(api.predict(*batch)["accepted"] == 500 for batch in batches[stored:])
    with in_process(db) as api:
        assert api.metrics()["count"] == 20_000


def test_a_full_database_gives_507(monitor):
    api = monitor()
    api.registry._database._db.execute("PRAGMA max_page_count = 1")
    status, refusal = api.send("POST", "predictions", [row(n, n, 0.5) for n in range(500)])
    assert status == 507 and "full" in refusal["detail"] and api.get("/v1/streams") == []


def refusal_to_start(capsys, *flags):
    assert run(["monitor", "--port", "0", *map(str, flags)]) == 2
    return capsys.readouterr().err


def test_a_second_server_is_refused(tmp_path, capsys):
    (tmp_path / "link.db").symlink_to(tmp_path / "monitor.db")
    with in_process(tmp_path / "monitor.db") as api:
        for name in ("monitor.db", "link.db"):
            assert "in use by another monitor" in refusal_to_start(capsys, "--db", tmp_path / name)
        assert api.predict(row(1, 0, 0.5))["accepted"] == 1


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("PRAGMA user_version = 4", "upgrade streameval"),
        ("PRAGMA application_id = 0", "another program"),
        (None, "not a database"),
    ],
)
def test_a_file_that_is_not_ours_is_left_alone(tmp_path, capsys, sql, message):
    path = tmp_path / "other.db"
    path.write_bytes(GOLDEN.read_bytes() if sql else b"label,score\n" * 100)
    if sql:
        with closing(sqlite3.connect(path)) as db:
            db.execute(sql)
    before = path.read_bytes()
    assert message in refusal_to_start(capsys, "--db", path)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("treshold = 1", "no setting 'treshold'"),
        ("horizon = 7", "horizon must be"),
        ("threshold = ", "line 1"),
        (
            "[streams.x]\nretention = '1d'\nhorizon = '2d'",
            "stream 'x': retention must be at least the horizon",
        ),
        ("[streams]\ntruth = 'rows'", "[streams.pumps]"),
        ("[streams.rows]\ntruth = 'verdicts'", 'created with truth = "rows"'),  # it has folded rows
        (
            "label_delay = '90d'\nretention = '40d'",
            "retention must be at least the label_delay, 90d",
        ),
    ],
)
def test_bad_settings_are_named(tmp_path, capsys, text, message):
    shutil.copy(GOLDEN, tmp_path / "m.db")
    (tmp_path / "m.toml").write_text(text + "\n")
    flags = "--db", tmp_path / "m.db", "--config", tmp_path / "m.toml"
    assert message in refusal_to_start(capsys, *flags)


def test_settings_under_a_mistyped_name_are_logged(monitor, caplog):
    monitor().on("fraud").predict(row("a", 0, 0.9))
    monitor(streams={"fruad": {"threshold": 0.97}, "turbines": {}})
    (line,) = (line for line in caplog.messages if "no stream yet" in line)
    assert "'fruad'" in line and "'fraud'" in line


def test_listening_further_needs_a_token(tmp_path, capsys, monkeypatch):
    monkeypatch.delenv("STREAMEVAL_TOKEN", raising=False)
    flags = "--db", tmp_path / "m.db", "--host", "127.0.0.2"
    assert "STREAMEVAL_TOKEN" in refusal_to_start(capsys, *flags)
