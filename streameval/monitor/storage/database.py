"""The SQLite database, and every statement that reads or changes a table."""

import json
import logging
import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import chain, compress, product, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any, Literal

import numpy as np

from streameval.errors import InputError, StateError
from streameval.inputs.arrays import Array
from streameval.monitor.storage import schema
from streameval.monitor.storage.disk_space import Reserve, in_pieces, pragma
from streameval.monitor.storage.origins import Origin
from streameval.monitor.storage.records import FIRING, ROW, Packed, Row, joined
from streameval.monitor.storage.snapshot import pinned

# A prediction's key has its stream's number above these bits, so a stream is one range of keys.
_KEY_BITS = 48
_MOST_PARAMETERS = 900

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
        if changes and application != schema.APPLICATION_ID:
            raise StateError(f"{path} is the database of another program")
        if version > schema.VERSION:
            raise StateError(
                f"{path} has schema {version}, which is newer than this release reads "
                f"({schema.VERSION}): upgrade streameval"
            )
        if changes and version < schema.VERSION:
            logging.getLogger(__name__).info(
                "migrating %s from schema %d to %d, which older releases cannot read",
                *(path, version, schema.VERSION),
            )
        self._db.executescript(
            (TUNING if changes else NEW_FILE + TUNING) + schema.migration(version)
        )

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
        for number, table in product(numbers, schema.TABLE_KEYS):
            in_pieces(self._db, partial(self._delete_entries, table, number))

    def _delete_entries(self, table: str, number: int, count: int) -> int:
        key = schema.TABLE_KEYS[table]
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
    return closing(
        sqlite3.connect(path, timeout=timeout, isolation_level=None, check_same_thread=False)
    )


def _listed(numbers: Iterable[int]) -> str:
    """Numbers as SQL, since there may be more of them than a statement can have parameters."""
    return ",".join(f"{number:d}" for number in numbers)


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
        if values := [(self.number, *row) for row in rows]:
            self._db.executemany(sql, values)

    def _by_id(self, columns: str, table: str, ids: Sequence[str]) -> Iterator[Any]:
        for start in range(0, len(ids), _MOST_PARAMETERS):
            some = ids[start : start + _MOST_PARAMETERS]
            placeholders = ",".join("?" * len(some))
            sql = f"SELECT id, {columns} FROM {table} WHERE stream = ? AND id IN ({placeholders})"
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

    def put_stream(self, settings_json: str, progress: Mapping[str, Any]) -> None:
        texts = settings_json, json.dumps(progress)
        self._run("INSERT OR REPLACE INTO streams VALUES (?, ?, ?, ?)", self.name, *texts)

    def origins(self) -> dict[int, Origin]:
        found = self._run("SELECT number, source, version, role FROM origins WHERE stream = ?")
        return {number: Origin(*names) for number, *names in found}

    def add_origins(self, origins: Mapping[int, Origin]) -> None:
        rows = ((number, *names) for number, names in origins.items())
        self._run_each("INSERT INTO origins VALUES (?, ?, ?, ?, NULL, ?)", rows)

    def origins_last_rolled_up_before(self, step: int) -> set[int]:
        found = self._run("SELECT number FROM origins WHERE stream = ? AND last_step < ?", step)
        return {number for (number,) in found}

    def drop_origins(self, numbers: Iterable[int]) -> None:
        self._run_each("DELETE FROM origins WHERE stream = ? AND number = ?", zip(numbers))

    def records(self) -> Iterator[bytes]:
        """The packed rows of all predictions that are not rolled up, in the order of their keys."""
        keys = self.first_key, self.first_key + (1 << _KEY_BITS)
        select = "SELECT record, key FROM {} WHERE key >= ?1 AND key < ?2".format
        sql = f"{select('predictions')} UNION ALL {select('shadows')} ORDER BY key"
        return map(itemgetter(0), self._db.execute(sql, keys))

    def predictions(self, ids: Sequence[str]) -> dict[str, Row]:
        found = self._by_id("record, revision", "predictions", ids)
        return {name: Row.unpacked(record, revision) for name, record, revision in found}

    def add_rows(self, ids: Sequence[str], rows: Packed, are_shadows: Array) -> None:
        entries = list(zip(rows.keys, repeat(self.number), ids, rows.revisions, rows.records))
        if are_shadows.any():
            origins = rows.array["origin"].tolist()
            shadows = ((*entry, origin) for entry, origin in zip(entries, origins, strict=True))
            sql = "INSERT INTO shadows VALUES (?1, ?2, ?3, ?6, ?4, ?5)"
            self._db.executemany(sql, compress(shadows, are_shadows))
            entries = list(compress(entries, ~are_shadows))
        self._db.executemany("INSERT INTO predictions VALUES (?, ?, ?, ?, ?)", entries)

    def shadows(self, ids: Sequence[str]) -> dict[str, list[Row]]:
        found: dict[str, list[Row]] = {}
        for name, record, revision in self._by_id("record, revision", "shadows", list(set(ids))):
            found.setdefault(name, []).append(Row.unpacked(record, revision))
        return found

    def paired(self, first: Collection[int], second: Collection[int]) -> tuple[Array, Array]:
        """The rows of two sets of origins that share their ids, aligned. Rollups have no ids."""
        wanted = _listed([*first, *second])
        joins = "SELECT a.record, b.record FROM shadows a CROSS JOIN {} b USING (stream, id) "
        select = (joins + f"WHERE a.stream = ?1 AND a.origin IN ({wanted})").format
        found = self._run(
            f"{select('predictions')} UNION ALL {select('shadows')} AND a.key < b.key"
        )
        pairs = joined(chain.from_iterable(found), ROW).reshape(-1, 2)
        pairs = np.concatenate([pairs, pairs[:, ::-1]])
        origins = pairs["origin"]
        pairs = pairs[np.isin(origins[:, 0], list(first)) & np.isin(origins[:, 1], list(second))]
        return pairs[:, 0].copy(), pairs[:, 1].copy()

    def relabel(self, rows: Packed, any_shadows: bool) -> None:
        # Keys are unique across both tables, so each row is found in only one.
        changes = list(zip(rows.revisions, rows.records, rows.keys, strict=True))
        for table in ("predictions", "shadows") if any_shadows else ("predictions",):
            sql = f"UPDATE {table} SET revision = ?, record = ? WHERE key = ?"
            self._db.executemany(sql, changes)

    def drop_rows(self, table: Literal["predictions", "shadows", "firings"], keys: Array) -> None:
        self._db.executemany(f"DELETE FROM {table} WHERE key = ?", zip(keys.tolist()))

    def put_firings(self, firings: Iterable[tuple[int, int, int, bool, int]]) -> None:
        """Add entries of (key, origin, first, is_final, last). A final or later end wins."""
        self._run_each(
            "INSERT INTO firings VALUES (?2, ?1, ?3, ?4, ?5, ?6) ON CONFLICT (key) "
            "DO UPDATE SET is_final = ?5, last = ?6 WHERE (?5, ?6) > (is_final, last)",
            firings,
        )

    def firings(self, start: int, end: int) -> Array:
        """The `FIRING` of each firing that overlaps the time from `start` up to `end`."""
        sql = "SELECT origin, first, last FROM firings WHERE stream = ? AND last >= ? AND first < ?"
        return np.fromiter(self._run(sql, start, end), FIRING)

    def last_firing_end(self) -> int:
        return int(self._run("SELECT max(last) FROM firings WHERE stream = ?").fetchall()[0][0])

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

    def rejected_of_batch(self, digest: bytes) -> list[tuple[int, int, str]] | None:
        """The index, status and reason of each item that a known batch had rejected."""
        found = self._run("SELECT rejected FROM batches WHERE stream = ? AND digest = ?", digest)
        return next((json.loads(text) for (text,) in found.fetchall()), None)

    def add_batch(self, digest: bytes, newest: int, rejected: list[tuple[int, int, str]]) -> None:
        sql = "INSERT OR REPLACE INTO batches VALUES (?, ?, ?, ?)"
        self._run(sql, digest, newest, json.dumps(rejected))

    def drop_batches(self, before: int) -> None:
        self._run("DELETE FROM batches WHERE stream = ? AND newest < ?", before)

    def incidents(self) -> list[tuple[str, int, int, str, str]]:
        sql = "SELECT id, first, last, source, title FROM incidents WHERE stream = ?"
        return self._run(sql).fetchall()

    def put_incident(self, name: str, first: int, last: int, source: str, title: str) -> None:
        sql = "INSERT OR REPLACE INTO incidents VALUES (?, ?, ?, ?, ?, ?)"
        self._run(sql, name, first, last, source, title)

    def drop_incidents(self, names: Iterable[str]) -> None:
        self._run_each("DELETE FROM incidents WHERE stream = ? AND id = ?", zip(names))

    def add_steps(
        self,
        entries: Sequence[tuple[int, int, int, bytes, bytes, bytes]],
        extents: Array,
        ids: tuple[str, str] | None = None,
    ) -> None:
        """Add entries of (step, origin, level, outcome, peaks, cells), in ascending order.

        `ids` is the range of their rows' ids, if other rows may share their times.
        """
        rows = (
            (step, origin, extent.tobytes(), *(ids or (None, None)), *aggregates)
            for (step, origin, *aggregates), extent in zip(entries, extents, strict=True)
        )
        self._run_each("INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
        self._run_each(
            "UPDATE origins SET last_step = max(?3, coalesce(last_step, ?3)) "
            "WHERE stream = ?1 AND number = ?2",
            {origin: step for step, origin, *_ in entries}.items(),
        )

    def extents(
        self, step: int, origins: Sequence[int], ids: tuple[str, str] | None
    ) -> list[tuple[int, int, bytes | None]]:
        """The rowid, origin and extent of each entry that may have rows in this range of ids."""
        return self._run(
            "SELECT rowid, origin, extent FROM steps WHERE stream = ? AND step = ? "
            f"AND origin IN ({_listed(origins)}) AND coalesce(last_id >= ? AND first_id <= ?, 1)",
            step,
            *(ids or (None, None)),
        ).fetchall()

    def cells_of_entry(self, rowid: int) -> bytes:
        sql = "SELECT cells FROM steps WHERE stream = ? AND rowid = ?"
        return bytes(self._run(sql, rowid).fetchall()[0][0])

    def drop_entries(self, rowids: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM steps WHERE rowid = ?", zip(rowids))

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

    def drop_outdated(self, entries: Iterable[tuple[int, int]]) -> None:
        self._run_each("DELETE FROM outdated WHERE stream = ? AND step = ? AND origin = ?", entries)

    def outdated(self, steps: range) -> list[tuple[int, int]]:
        sql = "SELECT step, origin FROM outdated WHERE stream = ? AND step BETWEEN ? AND ?"
        return self._run(sql, steps.start, steps.stop - 1).fetchall()
