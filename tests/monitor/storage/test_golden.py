"""A database of each schema version opens whole. The `fill` functions show what it holds."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from serving import DAY, HOUR, START, in_thread, row

from streameval.errors import StateError
from streameval.monitor.storage import schema
from streameval.monitor.storage.database import Database

GOLDEN = Path(__file__).parents[2] / "golden"
SETTINGS = {
    "horizon": "2d",
    "step": "12h",
    "alarm_step": "1h",
    "max_bytes": 256,
    "exact_rows": 0,
    "streams": {"incidents": {"truth": "incidents"}, "verdicts": {"truth": "verdicts"}},
}
STREAMS = ("rows", "incidents", "verdicts")
ROWS = [
    row(n, n * 1800, n * 37 % 101 / 100, source="aab"[n % 3], version=f"v{n // 150}")
    for n in range(240)
]


def fill(api):
    for name in STREAMS:
        stream = api.on(name)
        stream.ok("PUT", "incidents/open", {"start": START + 4 * DAY, "source": "a"})
        if name != "incidents":
            stream.label(*((n, int(n % 5 < 2), n % 2) for n in range(241) if n % 7))
        stream.predict(*ROWS)
        stream.ok("PUT", "incidents/late", {"start": START, "end": START + 3 * HOUR})


def fill_since_schema_2(api):
    """Shadows, history, titles and firings. Returns how many rows were new."""
    shadows = [one | {"score": 1 - one["score"], "version": "v2", "shadow": 1} for one in ROWS[::2]]
    older = [row(f"old {n}", -DAY + n // 4, n / 9, label=n % 2) for n in range(8)]
    firings = [{"id": n, "start": START + n * DAY, "end": START + n * DAY + HOUR} for n in range(3)]
    rows, alerts = api.on("rows"), api.on("firings")
    answers = [
        rows.ok("POST", "history", shadows),
        rows.ok("POST", "history", older[:2], split="true"),
        rows.ok("POST", "history", older[2:4], split="true"),
        rows.ok("POST", "history", older[4:]),
        alerts.ok("POST", "history", firings, firings="true"),
    ]
    alerts.ok("PUT", "incidents/1", {"start": START + 1, "end": START + 2, "title": "Émeu"})
    assert not any(answer["rejected"] for answer in answers)
    return sum(answer["accepted"] for answer in answers)


def answers(api):
    found = [api.get("/v1/streams"), api.get("state")]
    for stream in (api.on(status["stream"]) for status in found[0]):
        found += [
            stream.metrics(by="source"),
            stream.metrics(by="version"),
            stream.get("incidents"),
        ]
    return found


@pytest.mark.parametrize("version", range(1, schema.VERSION + 1))
def test_it_answers_as_a_new_one_does_and_goes_on(tmp_path, version):
    shutil.copy(GOLDEN / f"monitor-{version}.db", tmp_path / "old.db")
    # The old file's streams keep their stored settings. Only a stream that it lacks needs any.
    firings = {key: value for key, value in SETTINGS.items() if key != "streams"}
    with (
        in_thread(tmp_path / "old.db", streams={"firings": firings}) as old,
        in_thread(tmp_path / "new.db", **SETTINGS) as new,
    ):
        old, new = old.on("rows"), new.on("rows")
        fill(new)
        found = old.metrics(from_=START)
        unlabelled = found["pending"] + found["expired"]
        assert (found["count"], found["fired"], unlabelled) == (205, 121, 35)
        if version == 1:
            assert answers(old) == answers(new)
        assert [fill_since_schema_2(api) for api in (old, new)] == [131 * (version == 1), 131]
        assert answers(old) == answers(new)
        for api in (old, new):
            assert api.predict(*ROWS)["accepted"] == api.label((239, 1, 0))["accepted"] == 0
            api.predict(row(240, 5 * DAY, 0.7))
            api.advance(6 * DAY)
        assert answers(old) == answers(new)


def test_a_migration_is_logged_once(tmp_path, caplog):
    path = shutil.copy(GOLDEN / "monitor-1.db", tmp_path / "old.db")
    with caplog.at_level("INFO"):
        for each in (path, path, tmp_path / "new.db"):
            Database(each).close()
    assert len(caplog.messages) == 1 and f"from schema 1 to {schema.VERSION}" in caplog.text


def test_a_migration_that_fails_leaves_the_file_as_it_was(tmp_path):
    path = shutil.copy(GOLDEN / "monitor-1.db", tmp_path / "old.db")
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE steps_in_order (clashes_with_the_last_statement)")
        before = list(db.iterdump())
    with pytest.raises(StateError, match="steps_in_order"):
        Database(path)
    with closing(sqlite3.connect(path)) as db:
        assert list(db.iterdump()) == before
        assert db.execute("PRAGMA user_version").fetchall() == [(1,)]
