"""Copies the write-ahead log into the database on another thread, so that no write waits for it.

SQLite starts the log again only once all of it is copied, which another thread never achieves
while writes go on. So that thread copies the most, and the writer the little that is left.
"""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

# SQLite cuts the file to this size when the log starts again, so a larger one is due for copying.
LOG_BYTES = 16 << 20
_LITTLE_BYTES = 4 << 20
# If the disk cannot keep up, the writer waits from here on, so that the log stops growing.
_MOST_BYTES = 128 << 20
_MOST_ROUNDS = 5


class Checkpoints:
    def __init__(self, writer: sqlite3.Connection, own: sqlite3.Connection, db_path: Path) -> None:
        self._writer, self._own, self._log = writer, own, Path(f"{db_path}-wal")
        writer.executescript(
            f"PRAGMA wal_autocheckpoint = 0; PRAGMA journal_size_limit = {LOG_BYTES}"
        )
        self._thread = ThreadPoolExecutor(1, "streameval-checkpoints")
        self.close = self._thread.shutdown
        self._copying = threading.Lock()
        self._copied = 0  # the size of the log when all of it was last copied

    def _size(self) -> int:
        return self._log.stat().st_size

    def _copy(self, db: sqlite3.Connection) -> bool:
        """Returns whether all of it is copied. An open snapshot or a full disk stops that."""
        size = self._size()
        with suppress(sqlite3.OperationalError):
            ((busy, frames, copied),) = db.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
            if not busy and copied == frames:
                self._copied = size
                return True
        return False

    def catch_up(self) -> None:
        """Copy until little is left. Any thread but the writer's may call this."""
        with self._copying:
            for _ in range(_MOST_ROUNDS):
                size = self._size()
                if size <= max(LOG_BYTES, self._copied + _LITTLE_BYTES) or not self._copy(
                    self._own
                ):
                    return

    def between_writes(self) -> None:
        """Call it on the writer's thread."""
        size = self._size()
        if size <= LOG_BYTES:
            self._copied = 0
        elif self._copying.acquire(blocking=size > _MOST_BYTES):
            try:
                if size <= self._copied + _LITTLE_BYTES or size > _MOST_BYTES:
                    self._copy(self._writer)
                else:
                    self._thread.submit(self.catch_up)
            finally:
                self._copying.release()

    def wait(self) -> None:
        """Wait for the other thread, since SQLite runs only one checkpoint at a time."""
        self._thread.submit(lambda: None).result()
