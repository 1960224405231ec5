"""Requests to the monitor, sent again while it does not answer."""

import json
import time
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from streameval.client.connection import (
    Address,
    Connection,
    Misconfigured,
    Refused,
    Unauthorised,
    Unavailable,
)
from streameval.errors import InputError

# Seconds between attempts. A monitor that has answered once may be restarting, so it gets longer.
FIRST_PAUSES = (0.2, 0.5, 1.0, 2.0)
LATER_PAUSES = (0.1, 0.2, 0.2, 0.5, 1.0, 1.0, 2.0, *[5.0] * 11)
_RUN_AGAIN = "Run the command again to send the rest"
_CHECK_THE_URL = "Check that the monitor is running, and that this is the URL of its dashboard"


class StreamFacts(NamedTuple):
    """What the monitor tells a sender about a stream, even with a token that may not read."""

    signal: str
    truth: str
    classes: list[str] | None
    horizon: str
    retention: str
    timezone: str
    keeps_from: str  # the earliest time that the retention keeps at present
    mark: str | None
    waiting_labels: int


class Link:
    def __init__(self, url: str, stream: str, token: str | None) -> None:
        self._url, self._connection = url, Connection(Address(url, stream, token))
        self._has_answered = False
        self.close = self._connection.close

    def facts(self, firings: bool) -> StreamFacts:
        """With `firings`, a stream that has no rows yet is described as one of firings."""
        answer = self.post("history", [], firings=firings)
        if not answer.keys() >= set(StreamFacts._fields):
            raise InputError(f"the monitor at {self._url} is of an older release: upgrade it first")
        return StreamFacts(*(answer[name] for name in StreamFacts._fields))

    def post(self, path: str, items: list[dict[str, Any]], **query: bool | str) -> dict[str, Any]:
        try:
            return self._request("POST", f"{path}?{urlencode(query)}", items, "accepted")
        except Refused as refusal:
            raise InputError(f"the monitor refused a request with {refusal}") from None

    def put_incident(self, fields: dict[str, Any]) -> bool | str:
        """Whether the incident changed, or the reason for which it was refused."""
        body = {name: value for name, value in fields.items() if name != "id"}
        try:
            path = f"incidents/{quote(fields['id'], safe='')}"
            return bool(self._request("PUT", path, body, "changed")["changed"])
        except Refused as refusal:
            return str(refusal)

    def _request(self, method: str, path: str, content: object, proof: str) -> dict[str, Any]:
        body = json.dumps(content, separators=(",", ":")).encode()
        for pause in (*(LATER_PAUSES if self._has_answered else FIRST_PAUSES), None):
            try:
                answer = self._connection.request(method, path, body, proof)
            except Unauthorised as error:
                advice = "Put a token that may write in STREAMEVAL_WRITE_TOKEN"
                raise InputError(f"the monitor answered with {error}. {advice}") from None
            except Misconfigured as error:
                raise InputError(f"cannot send to {self._url}: {error}") from None
            except Unavailable as error:
                if pause is None:
                    advice = _RUN_AGAIN if self._has_answered else _CHECK_THE_URL
                    raise InputError(f"cannot send to {self._url}: {error}. {advice}") from None
                time.sleep(max(pause, error.retry_after))
            else:
                break
        self._has_answered = True
        return answer
