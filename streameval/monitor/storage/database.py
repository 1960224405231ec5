"""The SQLite database: opening it, snapshots of it, and deleting streams."""

import json
import logging
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from streameval.errors import StateError
from streameval.monitor.storage import files, schema
from streameval.monitor.storage.checkpoints import Checkpoints
from streameval.monitor.storage.chunks import LABELS_VIEW
from streameval.monitor.storage.details import TRUTHS_VIEW
from streameval.monitor.storage.disk_space import Reserve, in_pieces
from streameval.monitor.storage.migration import migrate
from streameval.monitor.storage.statements import pragma
from streameval.monitor.storage.tables import StreamTables

# Each random id changes another page of the index, so small pages mean fewer bytes to write.
# auto_vacuum lets a deletion shrink the file. Setting it again would be a write at each start.
_NEW_FILE = "PRAGMA page_size = 1024; PRAGMA auto_vacuum = INCREMENTAL;"
_DURABLE = "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
# secure_delete overwrites what is deleted, such as the ids of rows that pass the retention.
_TUNING = "PRAGMA secure_delete = ON; PRAGMA cache_size = -49152;"


class Database:
    """An open database file. Only one process, and one thread at a time, may use it."""

    def __init__(self, path: Path) -> None:
        self._path, lock = path.resolve(), Path(f"{path.resolve()}.lock")
        with ExitStack() as opened:
            try:
                for file in (lock, self._path):
                    files.create_private(file)
                files.hold_lock(opened.enter_context(files.connect(lock, 0)), path)
                self._db = opened.enter_context(files.connect(path, 5))
                self._reserve = Reserve(self._db, self._path)
                self._prepare(path)
                self._reader, copier = (opened.enter_context(files.connect(path, 5)) for _ in "ab")
                copier.executescript(_DURABLE)
                self.checkpoints = Checkpoints(self._db, copier, self._path)
            except sqlite3.Error as error:
                raise StateError(f"{path}: {error}") from error
            except OSError as error:
                raise StateError(f"{path}: {error.strerror}") from error
            opened.callback(self._empty_log)
            opened.callback(self.checkpoints.close)
            self.close = opened.pop_all().close

    def _prepare(self, path: Path) -> None:
        version = files.schema_version(self._db, path)
        if version > schema.VERSION:
            raise StateError(
                f"{path} has schema {version}, which is newer than this release reads "
                f"({schema.VERSION}): upgrade streameval"
            )
        files.make_private(self._path)
        if not version:
            self._db.executescript(_NEW_FILE)
        # SQLite answers with the mode that it keeps if it cannot take this one.
        ((mode,),) = self._db.execute("PRAGMA journal_mode = WAL").fetchall()
        if mode != "wal":
            raise StateError(
                f"{path}: SQLite cannot keep a write-ahead log here, without which reads would "
                "hold up writes. Put the database on a local disk"
            )
        self._db.executescript(_DURABLE + _TUNING)
        if not version:
            migrate(self._db, version)
        elif version < schema.VERSION:
            logging.getLogger(__name__).info(
                "migrating %s from schema %d to %d, which older releases cannot read",
                *(path, version, schema.VERSION),
            )
            migrate(self._db, version)
            self.shrink()
        # From here on, what SQLite keeps aside for a statement is small, and may hold ids.
        self._db.executescript(f"PRAGMA temp_store = MEMORY; {LABELS_VIEW} {TRUTHS_VIEW}")

    @contextmanager
    def pinned(self) -> Iterator[sqlite3.Connection]:
        """A second connection, which sees no later commit. Enter the block between two writes."""
        # A snapshot holds back the copying of the log. If each read followed the last at once, the
        # log would grow for ever without this.
        self.checkpoints.between_writes()
        self._reader.execute("BEGIN")
        try:
            pragma(self._reader, "schema_version")  # a transaction's first read fixes what it sees
            yield self._reader
        finally:
            self._reader.rollback()

    def streams(self) -> list[tuple[StreamTables, dict[str, Any], dict[str, Any]]]:
        """Each stream's tables, settings and progress."""
        return [
            (self.stream(number, name), json.loads(settings), json.loads(progress))
            for number, name, settings, progress in self._db.execute("SELECT * FROM streams")
        ]

    def stream(self, number: int, name: str) -> StreamTables:
        return StreamTables(
            self._db, number, name, self._reserve.fill, self.checkpoints.between_writes
        )

    def unlist(self, name: str) -> None:
        """Delete a stream in one small write, even on a full disk. `purge` removes its data."""
        self.checkpoints.wait()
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

    def rewrite(self) -> None:
        """Leave in the file and its log only what the tables hold now. No snapshot may be open.

        `secure_delete` is not enough for that: when SQLite moves entries to another page, copies
        of some stay in the unused room of the page that they left.
        """
        self.checkpoints.wait()
        # The writer's own connection would build the copy in memory.
        with files.connect(self._path, 5) as db:
            try:
                db.executescript(f"{_DURABLE} PRAGMA wal_autocheckpoint = 0; VACUUM")
            finally:  # a copy that has filled the disk must not stay in the log
                is_in_use = pragma(db, "wal_checkpoint(TRUNCATE)")
            if is_in_use:
                busy = sqlite3.OperationalError("another program, such as a backup, is reading it")
                busy.sqlite_errorcode = sqlite3.SQLITE_BUSY
                raise busy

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
