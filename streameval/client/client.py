"""The public client."""

import math
import os
import weakref
from collections.abc import Iterator, Mapping
from time import time as now
from typing import Any, Self

from streameval.client import lookups, rows
from streameval.client.connection import Address
from streameval.client.sender import CLOSE_TIMEOUT, BackgroundSender
from streameval.client.spool import Spool, folder_of
from streameval.inputs.arrays import describe
from streameval.inputs.settings import read_count, read_number

_FLUSH_BEFORE_ERASING = 60  # seconds


class Client:
    """Queues rows for one stream of a monitor, and sends them in the background.

    Queueing a row never waits for the network, and never raises for an outage or a bad row. At
    most `max_queue` rows wait in memory. With `spool`, a folder, they wait on disk instead, up to
    `max_spool_bytes`, and outlive the process. Threads and forked children may share a client.

    >>> with Client("http://127.0.0.1:8321", "doors") as client:
    ...     client.prediction("a", object())  # not a score, so it is counted and logged
    >>> client.rejected, client.dropped
    (1, 0)
    """

    def __init__(
        self,
        url: str,
        stream: str,
        *,
        token: str | None = None,
        spool: str | os.PathLike[str] | None = None,
        max_queue: int = 100_000,
        max_spool_bytes: int = 1 << 30,
    ) -> None:
        self._address = Address(url, stream, token)
        self._max_queue = read_count("max_queue", max_queue, 1)
        self._max_spool_bytes = read_count("max_spool_bytes", max_spool_bytes, 1)
        self._folder = None if spool is None else folder_of(spool, self._address.stream)
        self._senders: dict[int, BackgroundSender] = {}
        self._sender.close_at_sigterm()  # now, since rows may come only from other threads
        if self._folder:
            self._sender.start()  # earlier processes may have left rows

    @property
    def _sender(self) -> BackgroundSender:
        """Each process has its own, so a forked child leaves its parent's rows to the parent."""
        if (process := os.getpid()) not in self._senders:
            monitor = self._address.monitor
            spool = Spool(self._folder, monitor, self._max_spool_bytes) if self._folder else None
            sender = BackgroundSender(self._address, spool, self._max_queue)
            sender = self._senders.setdefault(process, sender)  # another thread may be first
            weakref.finalize(self, sender.retire).atexit = False
        return self._senders[process]

    def _queue(self, route: rows.Route, **fields: object) -> None:
        try:
            line = rows.encode(route, fields)
        except Exception as error:  # converting a value runs code of any origin
            name = fields["id"]
            which = f"id {describe(name)}" if isinstance(name, str) else "a row"
            self._sender.reject(f"{route}, {which}: {error}")
        else:
            self._sender.put(route, line)

    def prediction(
        self,
        id: object,
        score: object = None,
        *,
        time: object = None,
        label: object = None,
        source: object = None,
        version: object = None,
        fired: object = None,
        shadow: object = None,
        weight: object = None,
        tags: object = None,
        predicted: object = None,
    ) -> None:
        """Queue a prediction. Its `time` is by default that of this call.

        `tags` is a dict such as `{"country": "DE"}`. A stream of classes needs the `predicted`
        class, and any other stream the `score`.
        """
        self._queue(
            "predictions",
            id=id,
            score=score,
            time=now() if time is None else time,
            label=label,
            source=source,
            version=version,
            fired=fired,
            shadow=shadow,
            weight=weight,
            tags=tags,
            predicted=predicted,
        )

    def firing(
        self,
        id: object,
        start: object = None,
        end: object = None,
        source: object = None,
        *,
        label: object = None,
        version: object = None,
        weight: object = None,
        tags: object = None,
    ) -> None:
        """Queue a firing, for a stream whose signal is firings. It starts by default now."""
        start = now() if start is None else start
        self._queue(
            "predictions",
            id=id,
            start=start,
            end=end,
            source=source,
            label=label,
            version=version,
            weight=weight,
            tags=tags,
        )

    def label(self, id: object, label: object, *, revision: object = None) -> None:
        """Queue the label of this id's prediction: 0, 1 or a class. The highest revision wins.

        A label of None withdraws the one that the prediction has.
        """
        self._queue("labels", id=id, label=label, revision=revision)

    def incident(
        self,
        id: object,
        start: object,
        end: object = None,
        source: object = None,
        *,
        title: str | None = None,
    ) -> None:
        """Queue an incident. A later call with the same id amends it."""
        self._queue("incidents", id=id, start=start, end=end, source=source, title=title)

    def rows(
        self,
        outcome: str | None = None,
        *,
        window: str | None = None,
        start: object = None,
        end: object = None,
        source: object = None,
        version: object = None,
        tags: Mapping[str, object] | None = None,
        label: object = None,
        predicted: object = None,
    ) -> Iterator[dict[str, Any]]:
        """The rows that the monitor keeps, oldest first, such as the misses with "fn".

        Like `row` and `erase`, it waits for the monitor. It raises `InputError` if that refuses,
        and `ConnectionError` if it does not answer.
        """
        names = {"source": source, "version": version, "label": label, "predicted": predicted}
        return lookups.rows(
            self._address, start, end, tags or {}, outcome=outcome, window=window, **names
        )

    def row(self, id: object) -> dict[str, Any]:
        """The row of this id, with its shadows."""
        return lookups.row(self._address, id)

    def erase(
        self,
        ids: object = None,
        *,
        start: object = None,
        end: object = None,
        source: object = None,
        version: object = None,
        dry_run: bool = False,
    ) -> dict[str, Any]:
        """Erase for good the rows of these ids, or those of a period, source and version.

        It first sends what is queued, which would otherwise bring an erased row back.
        """
        if not self.flush(_FLUSH_BEFORE_ERASING):
            raise ConnectionError("nothing was erased, since the queued rows could not be sent")
        return lookups.erase(
            self._address, ids, start, end, dry_run, source=source, version=version
        )

    @property
    def dropped(self) -> int:
        """The rows that this process gave up: for a full queue, at closing, or as damaged."""
        return self._sender.failures.rows("dropped")

    @property
    def rejected(self) -> int:
        """The rows of this process that were bad, as the client or the monitor found."""
        return self._sender.failures.rows("rejected")

    def flush(self, timeout: float | None = None) -> bool:
        """Wait until the monitor has stored or rejected all that is queued or spooled so far.

        Returns False, and keeps the rows, after `timeout` seconds, or if the token is refused or
        the URL redirects.
        """
        seconds = math.inf if timeout is None else read_number("timeout", timeout, 0)
        return self._sender.flush(seconds)

    def close(self, timeout: float = CLOSE_TIMEOUT) -> None:
        """Send what is left, and stop. It gives up after `timeout` seconds without progress.

        Unsent rows then stay in the spool, or count as dropped. A process closes its clients when
        it ends normally, and at SIGTERM unless the program handles that signal.
        """
        self._sender.close(read_number("timeout", timeout, 0))

    def __getstate__(self) -> dict[str, object]:
        """A copy for another process has its own queue, as a forked child does."""
        return vars(self) | {"_senders": {}}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Client of stream {describe(self._address.stream)} at {self._address.base.url}>"
