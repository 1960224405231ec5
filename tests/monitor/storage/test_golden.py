"""A database of each schema version opens whole. The `fill` functions show what it holds."""

import multiprocessing
import os
import shutil
import signal
import sqlite3
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from serving import DAY, HOUR, START, in_thread, row

import streameval as se
from streameval.errors import StateError
from streameval.monitor.storage import migration, schema
from streameval.monitor.storage.database import Database

GOLDEN = Path(__file__).parents[2] / "golden"
SETTINGS = {
    "horizon": "2d",
    "retention": "20000d",
    "step": "12h",
    "alarm_step": "1h",
    "max_bytes": 256,
    "exact_rows": 0,
    "streams": {
        "incidents": {"truth": "incidents"},
        "verdicts": {"truth": "verdicts"},
        "classes": {"classes": ["ant", "bee", "émeu"]},
    },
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
    for one in shadows[:60]:  # the folded rows of older schemas cannot pass their labels on
        one["id"] = f"shadow {one['id']}"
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
    return sum(answer["accepted"] for answer in answers)


def fill_since_schema_3(api):
    """Each spelling of a UUID, undecided rows, and weights, tags and classes, kept and folded.

    Returns how many rows were new.
    """
    ids = [uuid.UUID(int=0xABC00 + n) for n in range(6)]
    ids = [spell(one) for one in ids for spell in (str, lambda u: u.hex, lambda u: str(u).upper())]
    rows = [row(name, n // 9 * 5 * DAY + n, n / 18, source="u") for n, name in enumerate(ids)]
    logits = [row(n, n, n / 4 - 1, label=int(n >= 4)) for n in range(9)]
    details = [
        one | {"weight": one["id"] / 4, "tags": {"shop": "é" * (one["id"] % 3), "n": one["id"] % 2}}
        for one in ROWS[::4]
    ]
    names = SETTINGS["streams"]["classes"]["classes"]
    sent = {
        "rows": rows,
        "logits": logits,
        "details": [one | {"label": one["id"] % 5 < 2} for one in details],
        "classes": [
            one | {"predicted": names[n % 3], "label": names[n % 5 % 3]}
            for n, one in enumerate(details)
        ],
    }
    return sum(api.on(name).predict(*own)["accepted"] for name, own in sent.items())


def without_cells(found):
    """Older rollups have their cells on the grid, and so have other bounds."""
    if isinstance(found, list):
        return list(map(without_cells, found))
    if not isinstance(found, dict):
        return found
    of_cells = "average_precision", "roc_auc", "exact", "notes", "undefined"
    return {key: without_cells(v) for key, v in found.items() if not key.startswith(of_cells)}


def answers(api):
    found = [api.get("/v1/streams")]
    for stream in (api.on(status["stream"]) for status in found[0]):
        found += [
            stream.metrics(by="source"),
            stream.metrics(by="version"),
            stream.get("incidents"),
        ]
        if stream.stream in ("details", "classes"):
            found += [stream.metrics(weighted="true"), stream.metrics(by="tag.shop")]
    return without_cells(found)


@pytest.mark.sampled(3, first=1)
@pytest.mark.parametrize("version", range(1, schema.VERSION + 1))
def test_it_answers_as_a_new_one_does_and_goes_on(tmp_path, version):
    shutil.copy(GOLDEN / f"monitor-{version}.db", tmp_path / "old.db")
    # The old file's streams keep their other settings. Only the streams that it lacks need any.
    common = {key: value for key, value in SETTINGS.items() if key != "streams"}
    lacking = dict.fromkeys(("firings", "logits", "details"), common)
    lacking["classes"] = common | SETTINGS["streams"]["classes"]
    kept = {key: SETTINGS[key] for key in ("horizon", "retention")}
    with (
        in_thread(tmp_path / "old.db", streams=lacking, **kept) as old,
        in_thread(tmp_path / "new.db", **SETTINGS) as new,
    ):
        old, new = old.on("rows"), new.on("rows")
        fill(new)
        found = old.metrics(from_=START, to=START + 5 * DAY)
        unlabelled = found["pending"] + found["expired"] - 9 * (version > 2)
        assert (found["count"], found["fired"], unlabelled) == (205, 121, 35)
        exact, judged = se.Binary(), [one for one in ROWS if one["id"] % 7]
        exact.update([one["id"] % 5 < 2 for one in judged], [one["score"] for one in judged])
        for key in ("average_precision", "roc_auc"):
            low, high = found[f"{key}_bounds"]
            assert low <= getattr(exact.compute(), key) <= high < low + 0.5
        for since, more, count in [(2, fill_since_schema_2, 131), (3, fill_since_schema_3, 147)]:
            if version < since:
                assert answers(old) == answers(new)
            assert [more(api) for api in (old, new)] == [count * (version < since), count]
        assert answers(old) == answers(new)
        pairs = [api.get("compare", a="v1", b="v2") for api in (old, new)]
        assert pairs[0] == pairs[1] and pairs[0]["count"] > 30
        for api in (old, new):
            assert api.predict(*ROWS[150:])["accepted"] == api.label((239, 1, 0))["accepted"] == 0
            assert api.label((238, 1), (237, 0, 2))["accepted"] == 2
            api.predict(row(240, 5 * DAY, 0.7))
            api.advance(6 * DAY)
        assert answers(old) == answers(new)


def test_an_older_stream_stops_folding_unless_the_file_sets_its_horizon(tmp_path):
    with in_thread(shutil.copy(GOLDEN / "monitor-2.db", tmp_path / "old.db")) as api:
        api = api.on("rows")
        before = api.metrics()
        api.advance(300 * DAY)
        assert api.label((238, 1))["waiting"] == 0
        assert [api.metrics()[key] - before[key] for key in ("count", "expired")] == [1, 0]


def test_older_logits_that_fired_by_the_default_threshold_are_decided_by_the_first(tmp_path):
    path = shutil.copy(GOLDEN / "monitor-2.db", tmp_path / "old.db")
    with closing(sqlite3.connect(path)) as db, db:
        select = "SELECT key, record FROM predictions WHERE stream = 0 AND id = '239'"
        ((key, record),) = db.execute(select)
        _, time, _, origin, _, label = migration._OLD_ROW.unpack(record)
        record = migration._OLD_ROW.pack(key, time, -2.0, origin, False, label)
        db.execute("UPDATE predictions SET record = ? WHERE key = ?", (record, key))
    with in_thread(path) as api:
        assert api.on("rows").metrics(version="v1")["recall"] is None
        as_before = api.on("rows").metrics(version="v0")["recall"]
    with in_thread(path, threshold=0) as api:
        found = api.on("rows").metrics(version="v1")
        assert (found["fired"], found["predictions"], found["recall"]) == (89, 90, 1)
        assert api.on("rows").metrics(version="v0")["recall"] == as_before < 1


def _die_while_migrating(path):
    move_rows = migration._move_rows

    def move_and_die(db, *arguments):
        db.execute("PRAGMA cache_size = 1")  # so that the unfinished work reaches the log
        move_rows(db, *arguments)
        os.kill(os.getpid(), signal.SIGKILL)

    migration._move_rows = move_and_die
    Database(path)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("version", range(1, schema.VERSION))
def test_a_migration_that_is_killed_starts_again(tmp_path, version):
    dumps = []
    for name in ("killed.db", "spared.db"):
        path = shutil.copy(GOLDEN / f"monitor-{version}.db", tmp_path / name)
        if name == "killed.db":
            child = multiprocessing.get_context("fork").Process(
                None, _die_while_migrating, args=[path]
            )
            child.start()
            child.join()
            assert child.exitcode == -signal.SIGKILL and Path(f"{path}-wal").stat().st_size
        Database(path).close()
        with closing(sqlite3.connect(path)) as db:
            dumps.append(list(db.iterdump()))
    assert dumps[0] == dumps[1]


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
