"""A second connection, through which a read sees the database as it was when the read began."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from streameval.monitor.storage.disk_space import pragma


@contextmanager
def pinned(
    writer: sqlite3.Connection, reader: sqlite3.Connection, path: Path
) -> Iterator[sqlite3.Connection]:
    """Within the block, `reader` sees no later commit. Enter it between two writes."""
    # SQLite reuses the write-ahead log only after a checkpoint that no reader has held back. If
    # each read followed the last at once, the log would grow for ever without this checkpoint.
    if Path(f"{path}-wal").stat().st_size > pragma(writer, "journal_size_limit"):
        with suppress(sqlite3.OperationalError):  # reads must go on when the disk is full
            pragma(writer, "wal_checkpoint(PASSIVE)")
    reader.execute("BEGIN")
    try:
        pragma(reader, "schema_version")  # the first read of a transaction fixes what it sees
        yield reader
    finally:
        reader.rollback()
