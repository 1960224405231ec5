"""A lock that survives a fork."""

import os
import threading

_forks = 0  # between the process that imported this module and the present one


def _count_fork() -> None:
    global _forks
    _forks += 1


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_count_fork)


class ProcessLock:
    """A reentrant lock for each process. In a forked child, nobody would release the parent's."""

    __slots__ = ("_locks",)

    def __init__(self) -> None:
        self._locks: dict[int, threading.RLock] = {}

    def get(self) -> "threading.RLock":
        """The lock of this process."""
        return self._locks.get(_forks) or self._locks.setdefault(_forks, threading.RLock())
