"""The batches that the monitor has not confirmed yet, in memory or in the spool."""

import json
import os
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import get_args

from streameval.client.failures import FailureLog
from streameval.client.rows import Route
from streameval.client.spool import FOR_ANY_MONITOR, Spool
from streameval.formatting import spell

# Well within the 1 MiB that proxies often allow by default.
_BATCH_BYTES = 256 << 10


@dataclass(eq=False)
class QueuedBatch:
    """It grows until it is full or first sent, and never after that.

    A retry must be the same bytes: once rows are rolled up, the monitor knows only their digest.
    """

    route: Route
    name: str  # of its file; names sort by age
    unsaved: list[bytes] = field(default_factory=list)  # the lines after those in its file
    saved: int = 0  # how many lines this client wrote to its file
    size: int = 0
    has_given_way: bool = False  # to the labels and incidents that were queued behind it
    is_done: bool = False


class Backlog:
    """Oldest first, but for `next_batch`. The caller holds a lock around each method."""

    def __init__(self, spool: Spool | None, failures: FailureLog) -> None:
        self._spool, self._failures = spool, failures
        self.batches = deque[QueuedBatch]()
        self.in_memory = 0  # rows
        self._growing: dict[Route, QueuedBatch] = {}
        self._unsaved: dict[QueuedBatch, None] = {}
        self._last_stamp = 0

    def take_from(self, inbox: list[tuple[Route, bytes]]) -> None:
        """Other threads may append to the `inbox` meanwhile."""
        count = len(rows := inbox[:])
        self.in_memory += count  # first, so that a flush never finds the rows in neither place
        del inbox[:count]
        for route, line in rows:
            batch = self._growing.get(route)
            if batch is None or batch.size + len(line) > _BATCH_BYTES:
                batch = self._growing[route] = self._new(route)
            batch.unsaved.append(line)
            batch.size += len(line) + 1
            self._unsaved[batch] = None

    def _new(self, route: Route) -> QueuedBatch:
        self._last_stamp = max(time.time_ns(), self._last_stamp + 1)
        batch = QueuedBatch(route, f"{self._last_stamp:020}-{os.urandom(4).hex()}.{route}.jsonl")
        self.batches.append(batch)
        return batch

    def save(self) -> None:
        """Move rows from memory to the spool. What does not fit stays, and is tried again."""
        if self._spool:
            try:
                for batch in list(self._unsaved):
                    self._spool.append(batch.name, b"\n".join([*batch.unsaved, b""]))
                    batch.saved += len(batch.unsaved)
                    self._forget(batch)
            except OSError as error:
                self._failures.add("cannot spool", f"{error}. Rows wait in memory")

    def _forget(self, batch: QueuedBatch) -> None:
        self.in_memory -= len(batch.unsaved)
        batch.unsaved = []
        self._unsaved.pop(batch, None)

    def adopt(self) -> None:
        """Take over what ended clients left in the spool."""
        found = [
            QueuedBatch(route, name)
            for name in (self._spool.adopt() if self._spool else ())
            for route in get_args(Route)
            if name.endswith(f".{route}.jsonl")
        ]
        if found:
            self.batches = deque(sorted([*found, *self.batches], key=lambda batch: batch.name))
            for batch in self.batches:
                batch.has_given_way = False

    def tell_of_other_monitors(self) -> None:
        for folder in self._spool.left_for_others()[:1] if self._spool else ():
            reason = (
                f"the rows in {folder} wait for a client with their own URL. If that monitor has "
                f"moved here, put {FOR_ANY_MONITOR} before the name of each such folder"
            )
            self._failures.add("not for this monitor", reason)

    def next_batch(self) -> QueuedBatch:
        """Labels and incidents overtake predictions, which may move the watermark past their rows.

        A label that comes early waits for its prediction. A batch gives way only once, so a steady
        flow of labels cannot hold it back.
        """
        first = self.batches[0]
        if first.route == "predictions" and not first.has_given_way:
            first.has_given_way = True
            self._stop_growing(first)
            self.batches = deque(sorted(self.batches, key=lambda one: one.route == "predictions"))
        return self.batches[0]

    def _stop_growing(self, batch: QueuedBatch) -> None:
        if self._growing.get(batch.route) is batch:
            del self._growing[batch.route]

    def seal(self, batch: QueuedBatch) -> list[bytes]:
        """All its lines. It takes no more."""
        self._stop_growing(batch)
        stored = self._spool.read(batch.name).splitlines() if self._spool else []
        whole = list(_whole(stored))
        if lost := max(batch.saved, len(stored)) - len(whole):
            self._failures.add("dropped", "a file of the spool was cut short or damaged", lost)
        return whole + batch.unsaved

    def remove(self, batch: QueuedBatch) -> None:
        self._forget(batch)
        if self._spool:
            with suppress(OSError):  # a file that stays is sent again, which changes nothing
                self._spool.remove(batch.name)
        self.batches.remove(batch)
        batch.is_done = True

    def close(self) -> None:
        if self.in_memory:
            reason = "the client closed before the monitor confirmed them"
            self._failures.add("dropped", reason, self.in_memory)
        for batch in list(self._unsaved):
            self._forget(batch)
        if self._spool:
            if rows := sum(map(self._count_saved, self.batches)):
                reason = f"rows stay in the spool for the next client: {spell.rows(rows)} in all"
                self._failures.add("unsent", reason)
            self._spool.release()

    def _count_saved(self, batch: QueuedBatch) -> int:
        """Only the file of an adopted batch has to be read."""
        if self._spool and not batch.size:
            with suppress(OSError):
                return self._spool.read(batch.name).count(b"\n")
        return batch.saved


def _whole(lines: Iterable[bytes]) -> Iterable[bytes]:
    for line in lines:
        try:
            if isinstance(json.loads(line.decode()), dict):
                yield line
        except ValueError:
            continue
