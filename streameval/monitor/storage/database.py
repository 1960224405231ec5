"""The SQLite database: its schema, and every statement that reads or changes a table."""

import json
import logging
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Any, Literal

from streameval.errors import InputError, StateError
from streameval.monitor.storage.disk_space import Reserve, in_pieces, pragma
from streameval.monitor.storage.records import Row
from streameval.monitor.storage.snapshot import pinned

SCHEMA_VERSION = 1

_APPLICATION_ID = int.from_bytes(b"sevm")
# A prediction's key has its stream's number above these bits, so a stream is one range of keys.
_KEY_BITS = 48
_MOST_PARAMETERS = 900

_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {SCHEMA_VERSION};
CREATE TABLE streams (number INTEGER PRIMARY KEY, name TEXT UNIQUE, settings TEXT, progress TEXT);
CREATE TABLE origins (
    stream INTEGER, number INTEGER, source TEXT, version TEXT, last_step INTEGER,
    PRIMARY KEY (stream, number)
);
CREATE TABLE predictions (
    key INTEGER PRIMARY KEY, stream INTEGER, id TEXT, revision INTEGER, record BLOB,
    UNIQUE (stream, id)
);
CREATE TABLE waiting (
    stream INTEGER, id TEXT, label INTEGER, revision INTEGER, since INTEGER,
    PRIMARY KEY (stream, id)
) WITHOUT ROWID;
CREATE INDEX waiting_since ON waiting (stream, since);
CREATE TABLE batches (stream INTEGER, digest BLOB, newest INTEGER, PRIMARY KEY (stream, digest));
CREATE TABLE incidents (
    stream INTEGER, id TEXT, first INTEGER, last INTEGER, source TEXT, PRIMARY KEY (stream, id)
);
CREATE TABLE steps (
    stream INTEGER, step INTEGER, origin INTEGER, level INTEGER,
    outcome BLOB, peaks BLOB, cells BLOB, UNIQUE (stream, step, origin)
);
CREATE TABLE outdated (
    stream INTEGER, step INTEGER, origin INTEGER, PRIMARY KEY (stream, step, origin)
) WITHOUT ROWID;
COMMIT;
"""
# The tables that hold a stream's data, with the columns that identify an entry.
_TABLE_KEYS = {
    **dict.fromkeys(("predictions", "steps", "batches", "incidents", "origins"), "rowid"),
    "waiting": "stream, id",
    "outdated": "stream, step, origin",
}
# Each random id changes another page of the index, so small pages mean fewer bytes to write.
# auto_vacuum lets a deletion shrink the file. Setting it again would be a write at each start.
NEW_FILE = "PRAGMA page_size = 1024; PRAGMA auto_vacuum = INCREMENTAL;"
TUNING = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA cache_size = -65536;
PRAGMA wal_autocheckpoint = 32768;
PRAGMA journal_size_limit = 67108864;
"""


class Database:
    """An open database file. Only one process, and one thread at a time, may use it."""

    def __init__(self, path: Path) -> None:
        with ExitStack() as opened:
            try:
                _hold_lock(opened.enter_context(_connect(f"{path.resolve()}.lock", 0)), path)
                self._db = opened.enter_context(_connect(str(path.resolve()), 5))
                self._prepare(path)
                reader = opened.enter_context(_connect(str(path.resolve()), 5))
            except sqlite3.Error as error:
                raise StateError(f"{path}: {error}") from error
            self._reserve = Reserve(self._db, path.resolve())
            self.pinned = partial(pinned, self._db, reader, path.resolve())
            opened.callback(self._empty_log)
            self.close = opened.pop_all().close

    def _prepare(self, path: Path) -> None:
        application, version, changes = (
            pragma(self._db, name) for name in ("application_id", "user_version", "schema_version")
        )
        if changes and application != _APPLICATION_ID:
            raise StateError(f"{path} is the database of another program")
        if version > SCHEMA_VERSION:
            raise StateError(
                f"{path} has schema {version}, which is newer than this release reads "
                f"({SCHEMA_VERSION}): upgrade streameval"
            )
        self._db.executescript(TUNING if changes else NEW_FILE + TUNING + _SCHEMA)

    def streams(self) -> list[tuple["StreamTables", dict[str, Any], dict[str, Any]]]:
        """Each stream's tables, settings and progress."""
        return [
            (self.stream(number, name), json.loads(settings), json.loads(progress))
            for number, name, settings, progress in self._db.execute("SELECT * FROM streams")
        ]

    def stream(self, number: int, name: str) -> "StreamTables":
        return StreamTables(self._db, self._reserve, number, name)

    def unlist(self, name: str) -> None:
        """Delete a stream in one small write, even on a full disk. `purge` removes its data."""
        self._reserve.release()
        self._db.execute("DELETE FROM streams WHERE name = ?", (name,))

    def purge(self, numbers: Iterable[int]) -> None:
        """Remove any data under these stream numbers, which no listed stream may have."""
        for number, table in product(numbers, _TABLE_KEYS):
            in_pieces(self._db, partial(self._delete_entries, table, number))

    def _delete_entries(self, table: str, number: int, count: int) -> int:
        key = _TABLE_KEYS[table]
        chosen = f"SELECT {key} FROM {table} WHERE stream = ? LIMIT ?"
        sql = f"DELETE FROM {table} WHERE ({key}) IN ({chosen})"
        return self._db.execute(sql, (number, count)).rowcount

    def shrink(self) -> None:
        """Return the unused pages and the write-ahead log to the file system."""
        in_pieces(self._db, self._return_pages)
        pragma(self._db, "wal_checkpoint(TRUNCATE)")
        with suppress(sqlite3.OperationalError):  # the next write tries again
            self._reserve.fill()

    def _return_pages(self, count: int) -> int:
        before = pragma(self._db, "page_count")
        self._db.executescript(f"PRAGMA incremental_vacuum({count})")
        return before - pragma(self._db, "page_count")

    def _empty_log(self) -> None:
        """Closing a connection does this too, but not while another program has the file open."""
        with suppress(sqlite3.OperationalError):
            self._reserve.release()
            if not pragma(self._db, "wal_checkpoint(TRUNCATE)"):
                return
        logging.getLogger(__name__).warning("the latest writes remain in the file ending in -wal")


def _connect(path: str, timeout: float) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(path, timeout, isolation_level=None, check_same_thread=False))


def _hold_lock(lock: sqlite3.Connection, path: Path) -> None:
    """Lock a separate file, so backups can read the database. The lock ends with the process."""
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise InputError(f"{path} is in use by another monitor") from None
        raise


class StreamTables:
    """Reads and writes one stream's entries in each table."""

    def __init__(self, db: sqlite3.Connection, reserve: Reserve, number: int, name: str) -> None:
        self._db, self._reserve, self.number, self.name = db, reserve, number, name
        self.first_key = number << _KEY_BITS

    def through(self, reader: sqlite3.Connection) -> "StreamTables":
        """The same tables, as another connection sees them."""
        return StreamTables(reader, self._reserve, self.number, self.name)

    def _run(self, sql: str, *values: Any) -> sqlite3.Cursor:
        """Run a statement whose first parameter is the stream's number."""
        return self._db.execute(sql, (self.number, *values))

    def _run_each(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._db.executemany(sql, ((self.number, *row) for row in rows))

    def _by_id(self, columns: str, table: str, ids: Sequence[str]) -> Iterator[Any]:
        for start in range(0, len(ids), _MOST_PARAMETERS):
            some = ids[start : start + _MOST_PARAMETERS]
            marks = ",".join("?" * len(some))
            sql = f"SELECT id, {columns} FROM {table} WHERE stream = ? AND id IN ({marks})"
            yield from self._run(sql, *some).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """On leaving the block, all its writes are on disk, or it raises and none of them is."""
        self._db.execute("BEGIN IMMEDIATE")
        try:
            yield
            self._reserve.fill()
            self._db.commit()
        finally:
            self._db.rollback()

    def put_stream(self, settings: Mapping[str, Any], progress: Mapping[str, Any]) -> None:
        texts = json.dumps(settings), json.dumps(progress)
        self._run("INSERT OR REPLACE INTO streams VALUES (?, ?, ?, ?)", self.name, *texts)

    def origins(self) -> dict[int, tuple[str, str]]:
        found = self._run("SELECT number, source, version FROM origins WHERE stream = ?")
        return {number: (source, version) for number, source, version in found}

    def add_origins(self, origins: Mapping[int, tuple[str, str]]) -> None:
        rows = ((number, *names) for number, names in origins.items())
        self._run_each("INSERT INTO origins VALUES (?, ?, ?, ?, NULL)", rows)

    def origins_last_folded_before(self, step: int) -> set[int]:
        found = self._run("SELECT number FROM origins WHERE stream = ? AND last_step < ?", step)
        return {number for (number,) in found}

    def drop_origins(self, numbers: Iterable[int]) -> None:
        self._run_each("DELETE FROM origins WHERE stream = ? AND number = ?", zip(numbers))

    def records(self) -> Iterator[bytes]:
        """The packed rows of all live predictions, in the order of their keys."""
        keys = self.first_key, self.first_key + (1 << _KEY_BITS)
        sql = "SELECT record FROM predictions WHERE key >= ? AND key < ? ORDER BY key"
        return chain.from_iterable(self._db.execute(sql, keys))

    def predictions(self, ids: Sequence[str]) -> dict[str, Row]:
        found = self._by_id("record, revision", "predictions", ids)
        return {name: Row.unpacked(record, revision) for name, record, revision in found}

    def add_predictions(self, rows: Mapping[str, Row]) -> None:
        self._db.executemany(
            "INSERT INTO predictions VALUES (?, ?, ?, ?, ?)",
            [(r.key, self.number, name, r.revision, r.packed()) for name, r in rows.items()],
        )

    def relabel(self, rows: Iterable[Row]) -> None:
        self._db.executemany(
            "UPDATE predictions SET revision = ?, record = ? WHERE key = ?",
            [(row.revision, row.packed(), row.key) for row in rows],
        )

    def drop_predictions(self, keys: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM predictions WHERE key = ?", zip(keys))

    def waiting(self, ids: Sequence[str]) -> dict[str, tuple[int, int]]:
        """The label and revision that wait for each of these ids, if there is one."""
        found = self._by_id("label, revision", "waiting", ids)
        return {name: (label, revision) for name, label, revision in found}

    def put_waiting(self, labels: Mapping[str, tuple[int, int]], since: int | None) -> None:
        rows = ((name, *label, since) for name, label in labels.items())
        self._run_each("INSERT OR REPLACE INTO waiting VALUES (?, ?, ?, ?, ?)", rows)

    def drop_waiting(self, ids: Iterable[str]) -> None:
        self._run_each("DELETE FROM waiting WHERE stream = ? AND id = ?", zip(ids))

    def expire_waiting(self, before: int, clock: int) -> int:
        """Drop and count old labels. Any that came before the stream had a clock start waiting."""
        self._run("UPDATE waiting SET since = ?2 WHERE stream = ?1 AND since IS NULL", clock)
        return self._run("DELETE FROM waiting WHERE stream = ? AND since < ?", before).rowcount

    def has_batch(self, digest: bytes) -> bool:
        sql = "SELECT 1 FROM batches WHERE stream = ? AND digest = ?"
        return bool(self._run(sql, digest).fetchall())

    def add_batch(self, digest: bytes, newest: int) -> None:
        self._run("INSERT OR IGNORE INTO batches VALUES (?, ?, ?)", digest, newest)

    def drop_batches(self, before: int) -> None:
        self._run("DELETE FROM batches WHERE stream = ? AND newest < ?", before)

    def incidents(self) -> list[tuple[str, int, int, str]]:
        sql = "SELECT id, first, last, source FROM incidents WHERE stream = ?"
        return self._run(sql).fetchall()

    def put_incident(self, name: str, first: int, last: int, source: str) -> None:
        sql = "INSERT OR REPLACE INTO incidents VALUES (?, ?, ?, ?, ?)"
        self._run(sql, name, first, last, source)

    def drop_incidents(self, names: Iterable[str]) -> None:
        self._run_each("DELETE FROM incidents WHERE stream = ? AND id = ?", zip(names))

    def add_steps(self, steps: Sequence[tuple[int, int, int, bytes, bytes, bytes]]) -> None:
        """Add entries of (step, origin, level, outcome, peaks, cells), in ascending order."""
        self._run_each("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?)", steps)
        last_steps = {origin: step for step, origin, *_ in steps}
        sql = "UPDATE origins SET last_step = ?3 WHERE stream = ?1 AND number = ?2"
        self._run_each(sql, last_steps.items())

    def next_step(self, first: int) -> int | None:
        sql = "SELECT min(step) FROM steps WHERE stream = ? AND step >= ?"
        step: int | None = self._run(sql, first).fetchall()[0][0]
        return step

    def steps(
        self, column: Literal["outcome", "peaks", "cells"], steps: range
    ) -> Iterator[list[tuple[int, int, bytes]]]:
        """The (origin, level, `column`) of each entry in these steps, in chunks."""
        sql = f"SELECT origin, level, {column} FROM steps WHERE stream = ? AND step BETWEEN ? AND ?"
        found = self._run(sql, steps.start, steps.stop - 1)
        while some := found.fetchmany(512):
            yield some

    def drop_steps(self, before: int) -> None:
        for table in ("steps", "outdated"):
            self._run(f"DELETE FROM {table} WHERE stream = ? AND step < ?", before)

    def outdate(self, steps: range, origins: Iterable[int]) -> None:
        self._run_each(
            "INSERT OR IGNORE INTO outdated SELECT stream, step, origin FROM steps "
            "WHERE stream = ? AND step BETWEEN ? AND ? AND origin = ?",
            ((steps.start, steps.stop - 1, origin) for origin in origins),
        )

    def outdated(self, steps: range) -> list[tuple[int, int]]:
        sql = "SELECT step, origin FROM outdated WHERE stream = ? AND step BETWEEN ? AND ?"
        return self._run(sql, steps.start, steps.stop - 1).fetchall()
