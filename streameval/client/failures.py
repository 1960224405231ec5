"""Counts what went wrong, and logs it without flooding the log."""

import logging
import math
import os
import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import Literal, TypeAlias, get_args

from streameval.formatting import spell
from streameval.inputs.arrays import describe

# In the order of their lines, so that the last line of a closing client says where its rows went.
Failure: TypeAlias = Literal[
    "cannot send", "cannot spool", "not for this monitor", "rejected", "dropped", "unsent"
]

_KINDS: tuple[Failure, ...] = get_args(Failure)
_SECONDS_BETWEEN_LINES = 30
_LONGEST_REASON = 500
_log = logging.getLogger("streameval.client")


class FailureLog:
    """It takes no lock, which a thread might hold while a signal's handler waits for another."""

    def __init__(self, stream: str) -> None:
        # At SIGTERM, the interrupted thread may hold a lock of `logging`, and nothing would empty
        # a log handler's buffer. Lines then go straight to standard error.
        self.bypasses_logging = False
        self._stream = stream
        self._rows = defaultdict[tuple[Failure, int], int](int)  # each thread has its own counts
        self._unlogged: dict[Failure, str] = {}
        self._logged_at: dict[Failure, float] = {}

    def add(self, kind: Failure, reason: str, rows: int = 0) -> None:
        """Never logs, since a log's handler may be slow."""
        self._rows[kind, threading.get_ident()] += rows
        self._unlogged[kind] = reason

    def rows(self, kind: Failure) -> int:
        return sum(rows for (own, _), rows in self._rows.copy().items() if own == kind)

    def log(self, *, at_once: bool = False) -> None:
        """Write a line for each kind that has news and has not had a line lately."""
        now = time.monotonic()
        for kind in filter(self._unlogged.__contains__, _KINDS):
            is_due = at_once or now > self._logged_at.get(kind, -math.inf) + _SECONDS_BETWEEN_LINES
            if is_due and (reason := self._unlogged.pop(kind, None)) is not None:
                self._logged_at[kind], rows = now, self.rows(kind)
                what = f"{spell.rows(rows)} {kind} so far, most recently" if rows else kind
                reason = spell.printable(reason[:_LONGEST_REASON])
                self._write(f"stream {describe(self._stream)}: {what}: {reason}")

    def _write(self, line: str) -> None:
        if self.bypasses_logging:
            with suppress(OSError):
                os.write(2, f"{_log.name}: {line}\n".encode())
        else:
            _log.warning("%s", line)
