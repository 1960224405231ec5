"""A client's background sender: two threads in each process.

Callers only append to a list, so an interrupt or a signal handler cannot leave a lock held. The
collector moves the rows from that list into the backlog and the spool. The poster sends the
backlog. The two are separate so that rows reach the spool while a request hangs.
"""

import json
import math
import random
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.util import Finalize
from queue import Empty, SimpleQueue

from streameval.client import termination
from streameval.client.backlog import Backlog, QueuedBatch
from streameval.client.connection import Address, Connection, Misconfigured, Refused, Unavailable
from streameval.client.failures import FailureLog
from streameval.client.rows import Route
from streameval.client.spool import Spool
from streameval.inputs.arrays import describe

# All in seconds.
CLOSE_TIMEOUT = 5.0  # how long closing waits for the monitor to confirm another batch
_COLLECT_EVERY = 0.1
_ADOPT_EVERY = 5.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 4.0
_POLL_EVERY = 0.005


@dataclass
class _Flush:
    batches: list[QueuedBatch] | None = (
        None  # those to wait for, once the collector has listed them
    )

    @property
    def is_done(self) -> bool:
        return self.batches is not None and all(batch.is_done for batch in self.batches)


class BackgroundSender:
    def __init__(self, address: Address, spool: Spool | None, max_queue: int) -> None:
        self.failures = FailureLog(address.stream)
        self._connection, self._max_queue = Connection(address), max_queue
        self._inbox: list[tuple[Route, bytes]] = []
        self._backlog, self._backlog_lock = Backlog(spool, self.failures), threading.Lock()
        self._flushes = SimpleQueue[_Flush]()
        self._has_batches, self._retry_now = threading.Event(), threading.Event()
        self._stopped = threading.Event()
        self._collector, self._poster = (
            threading.Thread(target=work, name="streameval client", daemon=True)
            for work in (self._collect, self._send)
        )
        self._start_lock = threading.RLock()
        self._at_exit: Finalize | None = None
        self._is_retired = self._is_stopping = self._has_stopped = False
        self._has_unread_spool = spool is not None
        self._confirmed_at = self._misconfigured_at = -math.inf
        self._jitter = random.Random()  # the global generator is the program's, and may be seeded

    def start(self) -> None:
        # A thread may fail to start, as at the interpreter's shutdown. Rows then wait.
        with self._start_lock, suppress(RuntimeError):
            for thread in (self._collector, self._poster):
                if thread.ident is None:
                    thread.start()

    def put(self, route: Route, line: bytes) -> None:
        if len(self._inbox) + self._backlog.in_memory >= self._max_queue:
            self.failures.add("dropped", "the queue is full (max_queue)", 1)
        else:
            self._inbox.append((route, line))
        self._ensure_handled()

    def reject(self, reason: str) -> None:
        self.failures.add("rejected", reason, 1)
        self._ensure_handled()

    def _ensure_handled(self) -> None:
        """Make sure that what a caller has just added is sent, or counted and logged."""
        if self._has_stopped:
            self._drop_inbox()
            self.failures.log()
        elif self._poster.ident is None or self._at_exit is None:
            self.close_at_sigterm()
            self.start()
            # Unlike atexit, this also runs when a worker of multiprocessing ends.
            self._at_exit = self._at_exit or Finalize(None, self.close, exitpriority=0)

    def close_at_sigterm(self) -> None:
        termination.register(self._close_before_dying)

    def _close_before_dying(self, signalled_at: float) -> None:
        """The timeout counts from the signal, so that those of several clients do not add up."""
        self.failures.bypasses_logging = True
        self.close(began=signalled_at)

    def _drop_inbox(self) -> None:
        with suppress(IndexError):
            while self._inbox.pop():
                self.failures.add("dropped", "the client is closed", 1)

    @property
    def _is_idle(self) -> bool:
        has_rows = self._inbox or self._backlog.in_memory or self._backlog.batches
        return not (self._has_unread_spool or has_rows)

    def flush(self, timeout: float, *, closing_since: float | None = None) -> bool:
        """While closing, the timeout starts again whenever the monitor confirms a request."""
        began, asked = time.monotonic(), _Flush()
        if not self._is_stopping:
            self.start()
            self._flushes.put(asked)
        while not asked.is_done:
            since = began if closing_since is None else max(closing_since, self._confirmed_at)
            is_hopeless = self._is_stopping or self._misconfigured_at > began
            if is_hopeless or not self._poster.is_alive() or time.monotonic() - since >= timeout:
                return self._is_idle
            time.sleep(_POLL_EVERY)
        return True

    def retire(self) -> None:
        """Stop once all is sent, without waiting for that."""
        self._is_retired = True
        if self._collector.ident is None:
            termination.unregister(self._close_before_dying)

    def close(self, timeout: float = CLOSE_TIMEOUT, began: float | None = None) -> None:
        try:
            self.flush(timeout, closing_since=began or time.monotonic())
        finally:
            self._is_stopping = True
            self._flushes.put(_Flush())
            if self._collector.ident is None:
                self._stop()
            elif self._collector is not threading.current_thread():
                self._collector.join(CLOSE_TIMEOUT)
            # The collector has done this too, but only the main thread can give the signal back.
            termination.unregister(self._close_before_dying)

    def _collect(self) -> None:
        adopted_at, asked = -math.inf, None
        try:
            with suppress(OSError):
                self._backlog.tell_of_other_monitors()
            while not self._is_stopping:
                with self._backlog_lock:
                    if asked or time.monotonic() > adopted_at + _ADOPT_EVERY:
                        adopted_at = time.monotonic()
                        with suppress(OSError):
                            self._backlog.adopt()
                        self._has_unread_spool = False
                    self._backlog.take_from(self._inbox)
                    self._backlog.save()
                    if self._backlog.batches:
                        self._has_batches.set()
                    if asked:
                        asked.batches = list(self._backlog.batches)
                        self._retry_now.set()
                self.failures.log()
                if self._is_retired and self._is_idle:
                    break
                try:
                    asked = self._flushes.get(timeout=_COLLECT_EVERY)
                except Empty:
                    asked = None
        finally:
            self._stop()

    def _stop(self) -> None:
        with self._backlog_lock:
            self._is_stopping = True
            self._backlog.take_from(self._inbox)
            self._backlog.save()
            self._backlog.close()
            self._has_stopped = True
        self._has_batches.set()
        self._retry_now.set()
        self._stopped.set()
        if self._at_exit:
            self._at_exit.cancel()
        self._drop_inbox()
        self.failures.log(at_once=True)
        termination.unregister(self._close_before_dying)

    def _send(self) -> None:
        pause, batch = _FIRST_PAUSE, None
        requests: list[list[bytes]] = []  # what is left of the batch, with the next request last
        while not self._is_stopping:
            self._has_batches.wait()
            self._retry_now.clear()
            try:
                if batch is None:
                    batch, requests = self._next_batch()
                elif requests:
                    requests[-1:] = self._post(batch.route, requests[-1])
                    pause = _FIRST_PAUSE
                else:
                    with self._backlog_lock:
                        if not self._has_stopped:
                            self._backlog.remove(batch)
                    batch = None
            except Exception as error:  # whatever it is, the rows are kept and the thread lives
                reason = str(error) if isinstance(error, Unavailable) else repr(error)
                self.failures.add("cannot send", f"{reason}. Rows are kept, and sent again")
                if isinstance(error, Misconfigured):
                    self._misconfigured_at = time.monotonic()
                if isinstance(error, Unavailable):
                    self._stopped.wait(error.retry_after)  # which a flush does not cut short
                self._retry_now.wait(pause * self._jitter.uniform(0.5, 1))
                pause = min(2 * pause, _LONGEST_PAUSE)
        self._connection.close()

    def _next_batch(self) -> tuple[QueuedBatch | None, list[list[bytes]]]:
        with self._backlog_lock:
            if self._has_stopped:
                return None, []
            if not self._backlog.batches:
                self._has_batches.clear()
                return None, []
            batch = self._backlog.next_batch()
            lines = self._backlog.seal(batch)
        if batch.route == "incidents":
            return batch, [[line] for line in reversed(lines)]
        return batch, [lines] if lines else []

    def _post(self, route: Route, lines: list[bytes]) -> list[list[bytes]]:
        """Returns the requests to make in its place, the first one last."""
        try:
            rejections = self._connection.send(route, lines)
        except Refused as refusal:
            if half := len(lines) // 2:
                return [lines[half:], lines[:half]]
            rejections = [f"id {describe(json.loads(lines[0]).get('id'))}: {refusal}"]
        self._confirmed_at = time.monotonic()
        if rejections:
            self.failures.add("rejected", f"{route}, {rejections[-1]}", len(rejections))
        return []
