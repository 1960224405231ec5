"""The database's files are private, need a fit SQLite, and can be backed up."""

import os
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest
from serving import in_thread, row

from streameval.cli.commands import run
from streameval.errors import StateError
from streameval.monitor.storage.database import Database

GOLDEN = Path(__file__).parents[2] / "golden" / "monitor-2.db"


@pytest.fixture(autouse=True)
def lax_umask():
    before = os.umask(0)
    yield
    os.umask(before)


@pytest.mark.parametrize("existed", [False, True])
def test_only_the_owner_can_read_any_file(tmp_path, existed):
    db = tmp_path / "a #?%20.db"
    if existed:
        Path(shutil.copy(GOLDEN, db)).chmod(0o644)
        for ending in (".lock", ".reserve"):
            Path(f"{db}{ending}").touch(0o644)
    with in_thread(db) as api:
        api.predict(row(1, 0, 0.5))
        api.ok("DELETE", "/v1/streams/s")  # this makes the reserve anew
        api.predict(row(1, 0, 0.5))
        assert run(["backup", str(db), str(tmp_path / "copy.db")]) == 0
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.iterdir()}
    names = [db.name + ending for ending in ("", "-wal", "-shm", ".lock", ".reserve")]
    assert modes == dict.fromkeys([*names, "copy.db"], 0o600)
    with in_thread(tmp_path / "copy.db") as copy:
        assert copy.metrics()["predictions"] == 1


@pytest.mark.parametrize(
    ("db", "copy", "message"),
    [
        ("absent.db", "copy.db", "there is no database at"),
        ("empty.db", "copy.db", "is empty"),
        ("other.db", "copy.db", "another program"),
        ("text.db", "copy.db", "not a database"),
        ("monitor.db", "text.db", "exists already"),
        ("monitor.db", "stale.db", "stale.db-wal exists already"),
        ("monitor.db", "absent/copy.db", "there is no folder"),
    ],
)
def test_a_backup_that_fails_says_why_and_writes_nothing(tmp_path, capsys, db, copy, message):
    shutil.copy(GOLDEN, tmp_path / "monitor.db")
    for name, text in {"empty.db": "", "text.db": "a,b\n" * 100, "stale.db-wal": ""}.items():
        (tmp_path / name).write_text(text)
    with closing(sqlite3.connect(tmp_path / "other.db")) as other:
        other.execute("CREATE TABLE streams (name)")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run(["backup", str(tmp_path / db), str(tmp_path / copy)]) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_old_sqlite_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 26, 0))
    with pytest.raises(StateError, match=r"needs 3\.27\.0 or later"):
        Database(tmp_path / "m.db")


def test_a_place_without_a_write_ahead_log_is_refused(tmp_path, monkeypatch):
    """Without locks SQLite has no shared memory, as on some network file systems."""
    connect = sqlite3.connect

    def without_locks(address, *arguments, **keywords):
        return connect(f"{address}&vfs=unix-none", *arguments, **keywords)

    monkeypatch.setattr(sqlite3, "connect", without_locks)
    with pytest.raises(StateError, match="cannot keep a write-ahead log"):
        Database(tmp_path / "m.db")
