"""Disk space: a reserve for when the disk is full, and deletions that need little room."""

import os
import sqlite3
from collections.abc import Callable
from pathlib import Path

from streameval.monitor.storage.files import create_private
from streameval.monitor.storage.statements import pragma

_WORKING_BYTES = 1 << 20
_LARGEST_PIECE = 1 << 16


class Reserve:
    """A file that holds the disk space that a deletion will need.

    A deletion is written to SQLite's write-ahead log like any other change. A full log can only
    be reused after a checkpoint, which makes the database file grow. So the reserve is as large
    as that growth, plus some room to work in.
    """

    def __init__(self, db: sqlite3.Connection, db_path: Path) -> None:
        self._db, self._db_path, self._path = db, db_path, Path(f"{db_path}.reserve")

    def fill(self) -> None:
        """Call before a commit. It fails as SQLite would if the disk lacks the space."""
        size = pragma(self._db, "page_count") * pragma(self._db, "page_size")
        try:
            wanted = max(0, size - self._db_path.stat().st_size) + _WORKING_BYTES
            create_private(self._path)
            with self._path.open("ab") as file:
                # Zeros would take no space on a file system that compresses.
                file.write(os.urandom(max(0, wanted - file.tell())))
                file.truncate(wanted)
        except OSError as error:
            full = sqlite3.OperationalError(f"the disk is full or failed: {error.strerror}")
            full.sqlite_errorcode = sqlite3.SQLITE_FULL
            raise full from error

    def release(self) -> None:
        """Give the space back, and use it for a checkpoint."""
        self._path.unlink(missing_ok=True)
        pragma(self._db, "wal_checkpoint(PASSIVE)")


def in_pieces(db: sqlite3.Connection, remove: Callable[[int], int]) -> None:
    """Call `remove(size)` until it returns 0, with a smaller size whenever the disk is full.

    The checkpoint after each piece lets the next piece reuse the write-ahead log.
    """
    size = _LARGEST_PIECE
    while True:
        try:
            if not remove(size):
                return
            pragma(db, "wal_checkpoint(PASSIVE)")
        except sqlite3.OperationalError as error:
            no_room = error.sqlite_errorcode in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)
            if size == 1 or not no_room:
                raise
            size //= 4
