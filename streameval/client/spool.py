"""Unsent batches on disk: a file of JSON lines each, in a folder that one client has locked.

The lock ends with its process. A folder that can be locked has therefore lost its client, and the
client that locks it takes over its files, if the folder's name says that they are for its monitor.
"""

import errno
import hashlib
import os
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from streameval.errors import InputError

if sys.platform != "win32":
    import fcntl

# Any client takes a folder with this prefix. The first release named all its folders so.
FOR_ANY_MONITOR = "client-"

_locks: set[int] = set()  # the descriptors of the folders that this process holds


def _lock(folder: Path) -> int:
    _locks.add(descriptor := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        _unlock(descriptor)
        raise
    return descriptor


def _unlock(descriptor: int) -> None:
    _locks.remove(descriptor)
    os.close(descriptor)


def _forget_locks() -> None:
    """A forked child that kept these open would keep its parent's folders locked."""
    for descriptor in list(_locks):
        _unlock(descriptor)


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_locks)


def _sync(folder: Path) -> None:
    """A new name survives a power cut only once its folder is synced."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _make(folder: Path) -> None:
    missing = [one for one in (folder, *folder.parents) if not one.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    for one in missing:
        _sync(one.parent)


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def folder_of(spool: str | os.PathLike[str], stream: str) -> Path:
    """Make the stream's folder, so that a bad path fails at once. A full disk is no bad path."""
    if sys.platform == "win32":
        raise InputError("a spool needs the file locks of Linux or macOS")
    folder = Path(spool).resolve() / _hashed(stream)
    try:
        _make(folder)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
    return folder


class Spool:
    """Any method may raise `OSError`."""

    def __init__(self, shared: Path, monitor: str, max_bytes: int) -> None:
        self._shared, self._max_bytes = shared, max_bytes
        readable = re.sub("[^A-Za-z0-9.]+", "-", monitor)[:80]
        self._prefix = f"to-{readable}-{_hashed(monitor)}-"
        self._held: tuple[Path, int] | None = None
        self._sizes: dict[str, int] = {}
        self._bytes = 0

    def _own(self) -> Path:
        """Made when first needed, and again if someone has deleted it."""
        if self._held is None or not self._held[0].exists():
            self.release()
            _make(self._shared)
            folder = Path(tempfile.mkdtemp(prefix=self._prefix, dir=self._shared))
            self._held = folder, _lock(folder)
            _sync(self._shared)
        return self._held[0]

    def _grew(self, name: str, size: int) -> None:
        self._sizes[name] = self._sizes.get(name, 0) + size
        self._bytes += size

    def append(self, name: str, data: bytes) -> None:
        """All of it, or none. Only a crash leaves a line cut short."""
        if self._bytes + len(data) > self._max_bytes:
            raise OSError(f"the spool has reached max_spool_bytes, {self._max_bytes:,}")
        folder = self._own()
        with (folder / name).open("ab", buffering=0) as file:
            size, written = file.tell(), 0
            try:
                while written < len(data):
                    written += file.write(data[written:])
                os.fsync(file.fileno())
                if not size:
                    _sync(folder)
            except OSError:
                file.truncate(size)
                raise
        self._grew(name, len(data))

    def read(self, name: str) -> bytes:
        if name in self._sizes and self._held:
            with suppress(FileNotFoundError):
                return (self._held[0] / name).read_bytes()
        return b""

    def remove(self, name: str) -> None:
        self._bytes -= self._sizes.pop(name, 0)
        if self._held:
            (self._held[0] / name).unlink(missing_ok=True)

    def _is_for_us(self, folder: Path) -> bool:
        return folder.name.startswith((self._prefix, FOR_ANY_MONITOR))

    def left_for_others(self) -> list[Path]:
        """The folders in which ended clients have left rows for another monitor."""
        found = []
        for folder in sorted(self._shared.glob("to-*")):
            with suppress(OSError):
                if not self._is_for_us(folder) and any(folder.glob("*.jsonl")):
                    _unlock(_lock(folder))
                    found.append(folder)
        return found

    def adopt(self) -> list[str]:
        """Take over the files of clients that have ended. Returns their names."""
        names = []
        for folder in filter(self._is_for_us, self._shared.glob("*")):
            # Most often the folder is locked. Whatever else fails is tried again next time.
            with suppress(OSError):
                descriptor = _lock(folder)
                try:
                    for path in sorted(folder.glob("*.jsonl")):
                        size = path.stat().st_size
                        path.rename(self._own() / path.name)
                        self._grew(path.name, size)
                        names.append(path.name)
                    if names:
                        _sync(self._own())
                    folder.rmdir()
                finally:
                    _unlock(descriptor)
        return names

    def release(self) -> None:
        """Leave the files to the next client."""
        if self._held:
            (folder, descriptor), self._held = self._held, None
            with suppress(OSError):
                folder.rmdir()
            _unlock(descriptor)
