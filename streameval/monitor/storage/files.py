"""The database's files: that they are ours, private, in use by one monitor, and backed up."""

import os
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from streameval.errors import InputError, StateError
from streameval.monitor.storage import schema
from streameval.monitor.storage.statements import pragma

_PRIVATE = 0o600
_ENDINGS = "", "-wal", "-shm", ".lock", ".reserve"
_OLDEST_SQLITE = 3, 27, 0  # the first with VACUUM INTO


def create_private(path: Path) -> None:
    """Create the file if it is absent. SQLite gives its own side files the database's mode."""
    # A file that exists is not opened, since closing it would end this process's locks on it.
    with suppress(FileExistsError):
        path.touch(_PRIVATE, exist_ok=False)


def make_private(db_path: Path) -> None:
    """For files that an older release made, or that were copied here."""
    for ending in _ENDINGS:
        with suppress(
            FileNotFoundError, PermissionError
        ):  # only its owner may change a file's mode
            Path(f"{db_path}{ending}").chmod(_PRIVATE)


def connect(path: Path, timeout: float) -> closing[sqlite3.Connection]:
    """Open a file that exists."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise StateError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and the monitor needs "
            f"{'.'.join(map(str, _OLDEST_SQLITE))} or later"
        )
    address = f"{path.resolve().as_uri()}?mode=rw"
    return closing(
        sqlite3.connect(address, timeout, isolation_level=None, check_same_thread=False, uri=True)
    )


def hold_lock(lock: sqlite3.Connection, path: Path) -> None:
    """Lock a separate file, so backups can read the database. The lock ends with the process."""
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            raise InputError(f"{path} is in use by another monitor") from None
        raise


def schema_version(db: sqlite3.Connection, path: Path) -> int:
    """That of a monitor's database, or 0 if it is empty."""
    if not pragma(db, "schema_version"):
        return 0
    if pragma(db, "application_id") != schema.APPLICATION_ID:
        raise StateError(f"{path} is the database of another program")
    return pragma(db, "user_version")


def back_up(path: Path, copy: Path) -> list[str]:
    """Copy a database as it is at one moment, even while it is in use. Returns its streams.

    The copy gets its name only once it is whole and on disk.
    """
    if not path.is_file():
        raise InputError(f"there is no database at {path.resolve()}")
    # SQLite would apply the log of an earlier database of that name to the copy.
    for taken in filter(Path.exists, (copy, Path(f"{copy}-wal"))):
        raise InputError(f"{taken} exists already: give the copy another name")
    if not copy.parent.is_dir():
        raise InputError(f"there is no folder {copy.parent}")
    with tempfile.TemporaryDirectory(prefix=f"{copy.name}.unfinished-", dir=copy.parent) as folder:
        create_private(unfinished := Path(folder, copy.name).resolve())
        try:
            with connect(path, 5) as db:
                if not schema_version(db, path):
                    raise StateError(f"{path} is empty, and so is no monitor's database")
                db.execute("VACUUM INTO ?", [str(unfinished)])
            with connect(unfinished, 0) as db:
                names = [name for (name,) in db.execute("SELECT name FROM streams ORDER BY name")]
        except sqlite3.Error as error:
            raise StateError(f"cannot copy {path} to {copy}: {error}") from error
        _sync(unfinished)
        unfinished.rename(copy)
    _sync(copy.parent)
    return names


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
