"""The summaries that were used most recently, within one budget of memory for all streams."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any, NamedTuple

_MOST_BYTES = 96 << 20
_MOST_ENTRIES = 4096
# A summary of this size is nearly as long as its rows. Such go first, so that one read of many
# does not push out all the small ones, which save far more work for their bytes.
_LARGE_BYTES = 2 << 20


class Cached(NamedTuple):
    summary: Any
    # The summary holds for as long as what it summarises still has this very object as its edition.
    edition: object
    change_count: int = 0  # of its page, when it was made


class Cache:
    """The writer and the reader share it. Nothing is ever invalidated, only replaced or evicted."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, Cached] = OrderedDict()
        self._large: dict[Hashable, None] = {}  # their keys, oldest first
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable, edition: object) -> Cached | None:
        with self._lock:
            found = self._kept.get(key)
            if found is None or found.edition is not edition:
                return None
            self._kept.move_to_end(key)
            return found

    def put(self, key: Hashable, cached: Cached) -> Cached:
        with self._lock:
            known = self._kept.get(key)
            if (
                known
                and known.edition is cached.edition
                and known.change_count > cached.change_count
            ):
                return cached  # a read of an older snapshot must not undo the writer's work
            if replaced := self._kept.pop(key, None):
                self._bytes -= replaced.summary.nbytes
            self._kept[key] = cached
            self._large.pop(key, None)
            if cached.summary.nbytes >= _LARGE_BYTES:
                self._large[key] = None
            self._bytes += cached.summary.nbytes
            while self._bytes > _MOST_BYTES or len(self._kept) > _MOST_ENTRIES:
                evicted = next(iter(self._large or self._kept))
                self._large.pop(evicted, None)
                self._bytes -= self._kept.pop(evicted).summary.nbytes
        return cached
