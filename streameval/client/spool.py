"""Unsent batches on disk: a file of JSON lines each, in a folder that one client has locked.

The lock ends with its process. A folder that can be locked has therefore lost its client, and the
client that locks it takes over its files.
"""

import errno
import hashlib
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from streameval.errors import InputError

if sys.platform != "win32":
    import fcntl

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


def folder_of(spool: str | os.PathLike[str], stream: str) -> Path:
    """Make the stream's folder, so that a bad path fails at once. A full disk is no bad path."""
    if sys.platform == "win32":
        raise InputError("a spool needs the file locks of Linux or macOS")
    folder = Path(spool).resolve() / hashlib.sha256(stream.encode()).hexdigest()[:16]
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
    return folder


class Spool:
    """Any method may raise `OSError`."""

    def __init__(self, shared: Path, max_bytes: int) -> None:
        self._shared, self._max_bytes = shared, max_bytes
        self._held: tuple[Path, int] | None = None
        self._sizes: dict[str, int] = {}
        self._bytes = 0

    @property
    def has_rows(self) -> bool:
        return self._bytes > 0

    def _own(self) -> Path:
        """Made when first needed, and again if someone has deleted it."""
        if self._held is None or not self._held[0].exists():
            self.release()
            self._shared.mkdir(parents=True, exist_ok=True)
            folder = Path(tempfile.mkdtemp(prefix="client-", dir=self._shared))
            self._held = folder, _lock(folder)
        return self._held[0]

    def _grew(self, name: str, size: int) -> None:
        self._sizes[name] = self._sizes.get(name, 0) + size
        self._bytes += size

    def append(self, name: str, data: bytes) -> None:
        """All of it, or none. Only a crash leaves a line cut short."""
        if self._bytes + len(data) > self._max_bytes:
            raise OSError(f"the spool has reached max_spool_bytes, {self._max_bytes:,}")
        with (self._own() / name).open("ab", buffering=0) as file:
            size, written = file.tell(), 0
            try:
                while written < len(data):
                    written += file.write(data[written:])
                os.fsync(file.fileno())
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

    def adopt(self) -> list[str]:
        """Take over the files of clients that have ended. Returns their names."""
        names = []
        for folder in self._shared.glob("client-*"):
            # Most often the folder is locked. Whatever else fails is tried again next time.
            with suppress(OSError):
                descriptor = _lock(folder)
                try:
                    for path in sorted(folder.glob("*.jsonl")):
                        size = path.stat().st_size
                        path.rename(self._own() / path.name)
                        self._grew(path.name, size)
                        names.append(path.name)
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
