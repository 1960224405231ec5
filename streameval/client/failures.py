"""Counts what went wrong, and logs it without flooding the log."""

import logging
import math
import threading
import time
from collections import Counter
from typing import Literal, TypeAlias, get_args

from streameval.formatting import spell
from streameval.inputs.arrays import describe

# In the order of their lines, so that the last line of a closing client says where its rows went.
Failure: TypeAlias = Literal["cannot send", "cannot spool", "rejected", "dropped", "unsent"]

_KINDS: tuple[Failure, ...] = get_args(Failure)
_SECONDS_BETWEEN_LINES = 30
_LONGEST_REASON = 500
_log = logging.getLogger("streameval.client")


class FailureLog:
    def __init__(self, stream: str) -> None:
        self.rows = Counter[Failure]()
        self._stream = stream
        self._lock = threading.RLock()  # a signal handler may call the client too
        self._unlogged: dict[Failure, str] = {}
        self._logged_at: dict[Failure, float] = {}

    def add(self, kind: Failure, reason: str, rows: int = 0) -> None:
        """Never logs, since a log's handler may be slow."""
        with self._lock:
            self.rows[kind] += rows
            self._unlogged[kind] = reason

    def log(self, *, at_once: bool = False) -> None:
        """Write a line for each kind that has news and has not had a line lately."""
        now = time.monotonic()
        for kind in filter(self._unlogged.__contains__, _KINDS):
            if at_once or now > self._logged_at.get(kind, -math.inf) + _SECONDS_BETWEEN_LINES:
                with self._lock:
                    reason, rows = self._unlogged.pop(kind, None), self.rows[kind]
                if reason is not None:
                    self._logged_at[kind] = now
                    what = f"{spell.rows(rows)} {kind} so far, most recently" if rows else kind
                    reason = spell.printable(reason[:_LONGEST_REASON])
                    _log.warning("stream %s: %s: %s", describe(self._stream), what, reason)
