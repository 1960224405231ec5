"""A second thread for large NumPy calls, which release the GIL. It never outlives the call."""

import threading
from collections.abc import Callable
from typing import TypeVar

First = TypeVar("First")
Second = TypeVar("Second")

# Below this many values, starting a thread costs more than it saves.
WORTH_A_THREAD = 1 << 19

_spare_thread = threading.Lock()


def both(
    first: Callable[[], First], second: Callable[[], Second], size: int
) -> tuple[First, Second]:
    """Run two jobs over `size` values: at once if that pays and the spare thread is free."""
    if size < WORTH_A_THREAD or not _spare_thread.acquire(blocking=False):
        return first(), second()
    results: list[Second] = []
    errors: list[BaseException] = []

    def run_second() -> None:
        try:
            results.append(second())
        except BaseException as error:
            errors.append(error)

    try:
        thread = threading.Thread(target=run_second, name="streameval")
        try:
            thread.start()
        except RuntimeError:  # as in an atexit hook
            return first(), second()
        try:
            own = first()
        finally:
            thread.join()
    finally:
        _spare_thread.release()
    if errors:
        raise errors[0]
    return own, results[0]


def in_halves(job: Callable[[range], First], indices: range, size: int) -> tuple[First, First]:
    """Run `job` on each half of `indices`."""
    middle = len(indices) // 2
    return both(lambda: job(indices[:middle]), lambda: job(indices[middle:]), size)
