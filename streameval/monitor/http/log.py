"""The monitor's log of refusals and deletions."""

import logging
import re
import time
from collections import Counter
from http import HTTPStatus

from fastapi import Request

from streameval.monitor.http.tokens import Tokens
from streameval.phrases import counted

LOGGER = logging.getLogger("streameval.monitor")

# A client that retries in a loop must not fill the disk, or block the server on a full pipe.
_REFUSALS_A_MINUTE = 100
_LONGEST_TEXT = 500
# A row's id may name a person, and a log is read by more people than the database. These find what
# the reason for refusing an item quotes of it, and what follows a route that takes no incident.
_QUOTED = re.compile(r"""(?<=, not ).*|(?<!\w)['"].*(['"]|\.\.\.)""", re.DOTALL)
_AFTER_ROUTE = re.compile(r"(/v1/streams/[^/]*/(?!incidents/)[^/]*/).+", re.DOTALL)


class Log:
    """Each line names the request by its method, path and sender, and has no row's id."""

    def __init__(self, tokens: Tokens) -> None:
        self.refusals: Counter[int] = Counter()
        self._tokens = tokens
        self._minute_began, self._this_minute = time.monotonic(), 0

    def refused(self, request: Request, status: int, reason: str) -> None:
        self.refusals[status] += 1
        if request.scope["path"].endswith("/erase") and status == HTTPStatus.UNPROCESSABLE_ENTITY:
            reason = "the request is not valid"  # any part of it may be an id in the wrong place
        elif reason.startswith("item "):
            reason = _QUOTED.sub("<value>", reason)
        if time.monotonic() - self._minute_began >= 60:
            self._minute_began, self._this_minute = time.monotonic(), 0
        self._this_minute += 1
        if self._this_minute <= _REFUSALS_A_MINUTE:
            LOGGER.warning("refused %s: %d %s", self._named(request), status, self._safe(reason))
        if self._this_minute == _REFUSALS_A_MINUTE:
            LOGGER.warning("this minute's further refusals are counted in /metrics, not logged")

    def deleted(self, request: Request) -> None:
        LOGGER.info("deleted: %s", self._named(request))

    def erased(self, request: Request, rows: int) -> None:
        LOGGER.info("erased %s: %s", counted(rows, "row"), self._named(request))

    def _named(self, request: Request) -> str:
        sender = (request.client and request.client.host) or "an unknown address"
        path = _AFTER_ROUTE.sub(r"\1<id>", request.scope["path"])
        return f"{request.method} {self._safe(path)} from {self._safe(sender)}"

    def _safe(self, text: str) -> str:
        """One short line, in which control characters are escapes."""
        text = self._tokens.hidden(text)
        shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[:_LONGEST_TEXT])
        return f"{shown}..." if len(text) > _LONGEST_TEXT else shown
