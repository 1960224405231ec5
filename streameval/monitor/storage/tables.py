"""The statements that read or change one stream's entries in the tables."""

import json
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.storage.chunks import Chunks
from streameval.monitor.storage.origins import Origin
from streameval.monitor.storage.records import FIRING, TRACE, Packed
from streameval.monitor.storage.statements import listed, run_on_rows
from streameval.monitor.storage.tags import Entry, Tags

# In a table of all streams, a row's key has its stream's number above these bits.
_KEY_BITS = 48


class StreamTables:
    """`before_commit` may raise to undo a transaction. `after_commit` must not raise."""

    def __init__(
        self,
        db: sqlite3.Connection,
        number: int,
        name: str,
        before_commit: Callable[[], None] = lambda: None,
        after_commit: Callable[[], None] = lambda: None,
    ) -> None:
        self._db, self.number, self.name = db, number, name
        self._before_commit, self._after_commit = before_commit, after_commit
        self.keys = range(number << _KEY_BITS, (number + 1) << _KEY_BITS)
        self.chunks = Chunks(db, number)

    def through(self, reader: sqlite3.Connection) -> "StreamTables":
        """The same tables, as another connection sees them."""
        return StreamTables(reader, self.number, self.name)

    def _run(self, sql: str, *values: Any) -> sqlite3.Cursor:
        """Run a statement whose first parameter is the stream's number."""
        return self._db.execute(sql, (self.number, *values))

    def _run_each(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        if values := [(self.number, *row) for row in rows]:
            self._db.executemany(sql, values)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """On leaving the block, all its writes are on disk, or it raises and none of them is."""
        self._db.execute("BEGIN IMMEDIATE")
        try:
            yield
            self._before_commit()
            self._db.commit()
        finally:
            self._db.rollback()
        self._after_commit()

    def put_stream(self, settings_json: str, progress: Mapping[str, Any]) -> None:
        texts = settings_json, json.dumps(progress)
        self._run("INSERT OR REPLACE INTO streams VALUES (?, ?, ?, ?)", self.name, *texts)

    def origins(self) -> dict[int, Origin]:
        found = self._run("SELECT number, source, version, role FROM origins WHERE stream = ?")
        return {number: Origin(*names) for number, *names in found}

    def add_origins(self, origins: Mapping[int, Origin]) -> None:
        rows = ((number, *names) for number, names in origins.items())
        self._run_each("INSERT INTO origins VALUES (?, ?, ?, ?, NULL, ?)", rows)

    def origins_without_rows_since(self, step: int) -> set[int]:
        found = self._run("SELECT number FROM origins WHERE stream = ? AND last_step < ?", step)
        return {number for (number,) in found}

    def drop_origins(self, numbers: Iterable[int]) -> None:
        self._run_each("DELETE FROM origins WHERE stream = ? AND number = ?", zip(numbers))

    def tags(self) -> Tags:
        sql = "SELECT slot, number, name, used_to FROM tags WHERE stream = ? ORDER BY slot, number"
        return Tags.stored(self._run(sql).fetchall())

    def put_tags(self, entries: Iterable[Entry]) -> None:
        rows = ((self.number, *entry) for entry in entries)
        run_on_rows(self._db, "INSERT OR REPLACE INTO tags VALUES {rows}", rows)

    def drop_tags(self, unused_from: int) -> None:
        self._run("DELETE FROM tags WHERE stream = ? AND used_to < ?", unused_from)

    def drop_tag_values(self, slot: int, kept: Iterable[int]) -> None:
        sql = f"DELETE FROM tags WHERE stream = ? AND slot = ? AND number NOT IN ({listed(kept)})"
        self._run(sql, slot)

    def add_rows(self, ids: Sequence[bytearray], rows: Packed, step: int) -> None:
        self.chunks.add(ids, rows)
        in_order = rows.array[rows.array["time"].argsort()]
        steps = zip(in_order["origin"].tolist(), (in_order["time"] // step).tolist(), strict=True)
        run_on_rows(
            self._db,
            "INSERT INTO origins (stream, number, last_step) VALUES {rows} "
            "ON CONFLICT (stream, number) DO UPDATE SET last_step = excluded.last_step "
            "WHERE last_step IS NULL OR last_step < excluded.last_step",
            ((self.number, *last) for last in dict(steps).items()),
        )

    def put_firings(self, firings: Iterable[tuple[int, int, int, bool, int]]) -> None:
        """Add entries of (key, origin, first, is_final, last). A final or later end wins."""
        self._run_each(
            "INSERT INTO firings VALUES (?2, ?1, ?3, ?4, ?5, ?6) ON CONFLICT (key) "
            "DO UPDATE SET is_final = ?5, last = ?6 WHERE (?5, ?6) > (is_final, last)",
            ((self.keys[key], *rest) for key, *rest in firings),
        )

    def drop_firings(self, keys: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM firings WHERE key = ?", ([self.keys[k]] for k in keys))

    def firings(self, start: int, end: int) -> Array:
        """The `FIRING` of each firing that overlaps the time from `start` up to `end`."""
        sql = "SELECT origin, first, last FROM firings WHERE stream = ? AND last >= ? AND first < ?"
        return np.fromiter(self._run(sql, start, end), FIRING)

    def final_ends(self, keys: Iterable[int]) -> dict[int, int]:
        """By key, for those of these firings that have been given an end."""
        sql = "SELECT key, last FROM firings WHERE is_final AND key IN (VALUES {rows})"
        found = run_on_rows(self._db, sql, ([self.keys[key]] for key in keys))
        return {key - self.keys.start: last for key, last in found}

    def last_firing_end(self) -> int:
        return int(self._run("SELECT max(last) FROM firings WHERE stream = ?").fetchall()[0][0])

    def waiting(self, ids: Sequence[str]) -> dict[str, tuple[int, int]]:
        """The label and revision that wait for each of these ids, if there is one."""
        sql = "SELECT id, label, revision FROM waiting WHERE " + self._has_id
        found = run_on_rows(self._db, sql, zip(ids))
        return {name: (label, revision) for name, label, revision in found}

    def put_waiting(self, labels: Mapping[str, tuple[int, int]], since: int | None) -> None:
        rows = ((self.number, name, *label, since) for name, label in labels.items())
        run_on_rows(self._db, "INSERT OR REPLACE INTO waiting VALUES {rows}", rows)

    def drop_waiting(self, ids: Iterable[str]) -> None:
        run_on_rows(self._db, "DELETE FROM waiting WHERE " + self._has_id, zip(ids))

    @property
    def _has_id(self) -> str:
        return f"stream = {self.number} AND id IN (VALUES {{rows}})"

    def expire_waiting(self, before: int, clock: int) -> int:
        """Drop and count old labels. Any that came before the stream had a clock start waiting."""
        self._run("UPDATE waiting SET since = ?2 WHERE stream = ?1 AND since IS NULL", clock)
        return self._run("DELETE FROM waiting WHERE stream = ? AND since < ?", before).rowcount

    def incidents(self) -> list[tuple[str, int, int, str, str]]:
        sql = "SELECT id, first, last, source, title FROM incidents WHERE stream = ?"
        return self._run(sql).fetchall()

    def put_incident(self, name: str, first: int, last: int, source: str, title: str) -> None:
        sql = "INSERT OR REPLACE INTO incidents VALUES (?, ?, ?, ?, ?, ?)"
        self._run(sql, name, first, last, source, title)

    def drop_incidents(self, names: Iterable[str]) -> None:
        self._run_each("DELETE FROM incidents WHERE stream = ? AND id = ?", zip(names))

    def add_steps(self, entries: Iterable[Sequence[int | bytes | None]]) -> None:
        """Add entries that have each column of `steps` but `stream` and `has_traces`."""
        self._run_each("INSERT INTO steps VALUES (?, ?, ?, 1, ?, ?, ?, ?, ?, ?, ?)", entries)

    def add_traces(self, entries: Iterable[tuple[int, bytes]]) -> None:
        self._run_each("INSERT INTO traces VALUES (?, ?, ?)", entries)

    def traces(self, steps: Collection[int] | None) -> Iterator[bytes]:
        """The `TRACE` records of these steps, or of all. The newest come first."""
        chosen = "" if steps is None else f"AND step IN ({listed(steps)})"
        found = self._run(
            f"SELECT records FROM traces WHERE stream = ? {chosen} ORDER BY step DESC"
        )
        try:
            yield from (records for (records,) in found)
        finally:
            found.close()  # an unfinished statement would hold back each checkpoint

    def trace_entries(self, steps: range) -> Iterable[tuple[int, bytes]]:
        """The number and the `TRACE` records of each entry of these steps."""
        sql = "SELECT rowid, records FROM traces WHERE stream = ? AND step BETWEEN ? AND ?"
        return self._run(sql, steps.start, steps.stop - 1)

    def drop_traces(self, entry: int, flags: Array) -> None:
        ((blob,),) = self._run("SELECT records FROM traces WHERE stream = ? AND rowid = ?", entry)
        kept = np.frombuffer(blob, TRACE)[~flags].tobytes()
        self._run("UPDATE traces SET records = ?3 WHERE stream = ?1 AND rowid = ?2", entry, kept)

    def folded_origins(self) -> set[int]:
        found = self._run("SELECT DISTINCT origin FROM steps WHERE stream = ?")
        return {origin for (origin,) in found}

    def steps_without_traces(self, steps: Collection[int]) -> list[tuple[int, int]]:
        """The step and origin of each entry of these steps that an older release has folded."""
        sql = "SELECT step, origin FROM steps WHERE stream = ? AND NOT has_traces"
        return self._run(f"{sql} AND step IN ({listed(steps)})").fetchall()

    def origins_without_traces(self) -> list[int]:
        found = self._run("SELECT DISTINCT origin FROM steps WHERE stream = ? AND NOT has_traces")
        return [origin for (origin,) in found]

    def last_step(self) -> int | None:
        step: int | None = self._run("SELECT max(step) FROM steps WHERE stream = ?").fetchall()[0][
            0
        ]
        return step

    def next_step(self, first: int) -> int | None:
        sql = "SELECT min(step) FROM steps WHERE stream = ? AND step >= ?"
        step: int | None = self._run(sql, first).fetchall()[0][0]
        return step

    def steps(self, columns: str, steps: range) -> Iterator[list[tuple[Any, ...]]]:
        """The origin and these columns of each entry in these steps, some at a time."""
        sql = f"SELECT origin, {columns} FROM steps WHERE stream = ? AND step BETWEEN ? AND ?"
        found = self._run(sql, steps.start, steps.stop - 1)
        while some := found.fetchmany(512):
            yield some

    def drop_steps(self, before: int) -> None:
        for table in ("steps", "traces", "outdated"):
            self._run(f"DELETE FROM {table} WHERE stream = ? AND step < ?", before)

    def drop_steps_of(self, steps: range, origins: Iterable[int]) -> None:
        chosen = f"step BETWEEN ? AND ? AND origin IN ({listed(origins)})"
        for table in ("steps", "outdated"):
            sql = f"DELETE FROM {table} WHERE stream = ? AND {chosen}"
            self._run(sql, steps.start, steps.stop - 1)

    def outdate(self, steps: range, origins: Iterable[int]) -> None:
        self._run_each(
            "INSERT OR IGNORE INTO outdated SELECT stream, step, origin FROM steps "
            "WHERE stream = ? AND step BETWEEN ? AND ? AND origin = ?",
            ((steps.start, steps.stop - 1, origin) for origin in origins),
        )

    def outdated(self, steps: range) -> list[tuple[int, int]]:
        sql = "SELECT step, origin FROM outdated WHERE stream = ? AND step BETWEEN ? AND ?"
        return self._run(sql, steps.start, steps.stop - 1).fetchall()
