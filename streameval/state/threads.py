"""A second thread for large NumPy calls, which release the GIL, and a lock that survives a fork."""

import os
import threading
from collections.abc import Callable
from functools import partial
from typing import TypeVar

import numpy as np

from streameval.inputs.arrays import Array

First = TypeVar("First")
Second = TypeVar("Second")

# Below this many values, starting a thread costs more than it saves.
WORTH_A_THREAD = 1 << 18
CHUNK = 1 << 15

_spare_thread: threading.Thread | None = None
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


def can_share(size: int) -> bool:
    """Whether a job over `size` values is worth a second thread, and the spare thread is free."""
    # Unlike a lock, this test cannot be left stuck by an interrupt or a fork.
    return size >= WORTH_A_THREAD and not (_spare_thread and _spare_thread.is_alive())


def both(
    first: Callable[[], First], second: Callable[[], Second], size: int
) -> tuple[First, Second]:
    """Run two jobs over `size` values: at once if that pays and the spare thread is free."""
    global _spare_thread
    if not can_share(size):
        return first(), second()
    results: list[Second] = []
    errors: list[BaseException] = []

    def run_second() -> None:
        try:
            results.append(second())
        except BaseException as error:
            errors.append(error)

    thread = _spare_thread = threading.Thread(target=run_second, name="streameval")
    try:
        thread.start()
    except RuntimeError:  # no thread can start in an atexit hook
        return first(), second()
    try:
        own = first()
    finally:
        thread.join()
    if errors:
        raise errors[0]
    return own, results[0]


def in_halves(job: Callable[[range], First], indices: range, size: int) -> tuple[First, First]:
    """Run `job` on each half of `indices`."""
    middle = len(indices) // 2
    return both(lambda: job(indices[:middle]), lambda: job(indices[middle:]), size)


def in_chunks(job: Callable[[slice], object], size: int) -> None:
    """Run `job` on each chunk of `size` values, so that its several passes stay in the cache."""

    def run(starts: range) -> None:
        for start in starts:
            job(slice(start, start + CHUNK))

    # The threads take alternate chunks, since one end of sorted values often costs more.
    starts = range(0, size, CHUNK)
    both(partial(run, starts[::2]), partial(run, starts[1::2]), size)


def copy_into(target: Array, source: Array) -> None:
    """Copy rows. Writing to new memory is slow enough that two threads halve its time."""
    if can_share(source.size):
        half = len(source) // 2
        both(
            partial(np.copyto, target[:half], source[:half], "unsafe"),
            partial(np.copyto, target[half:], source[half:], "unsafe"),
            source.size,
        )
    else:
        target[...] = source
