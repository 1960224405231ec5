"""One request to the monitor, and what its answer means for the rows."""

import codecs
import json
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import urllib3

from streameval.client.rows import Route, require_in_path
from streameval.errors import InputError
from streameval.inputs.arrays import describe

# The first connection would import this codec in the sender's thread. A child forked during that
# import would inherit its lock, and could never connect.
codecs.lookup("idna")

_TIMEOUT = urllib3.Timeout(connect=5, read=30)
_BAD_CONTENT = HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY
_BAD_TOKEN = HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN


class Unavailable(Exception):
    """The rows are not at fault, and may or may not have arrived. Send them again later."""


class Unauthorised(Unavailable):
    """The token is not accepted."""


class Refused(Exception):
    """Nothing was stored, because of the number of rows or because of one of them."""


class Address:
    """Where a stream is, and the headers that a request to it needs."""

    def __init__(self, url: str, stream: str, token: str | None) -> None:
        self.base = urllib3.util.Url()
        with suppress(ValueError, TypeError):
            self.base = urllib3.util.parse_url(url)
        # Neither message repeats its argument, which may hold a secret.
        base = self.base
        if base.scheme not in ("http", "https") or not base.host or base.auth or base.query:
            raise InputError("url must be like http://host:8321, with no password and no query")
        self.headers = {"Content-Type": "application/json"}
        if token := (token or "").strip():
            if not (token.isascii() and token.isprintable()):
                raise InputError("the token must be printable ASCII")
            self.headers["Authorization"] = f"Bearer {token}"
        require_in_path("a stream's name", stream)
        self.stream = str(stream)
        if "/" in self.stream:
            raise InputError(f"a stream's name cannot contain a slash, as {describe(stream)} does")
        self.path = f"{(base.path or '').rstrip('/')}/v1/streams/{quote(self.stream)}"


class Connection:
    """For one thread. It goes straight to the address, whatever proxy the environment names."""

    def __init__(self, address: Address) -> None:
        self._address = address
        self._pool = urllib3.connection_from_url(address.base.url, timeout=_TIMEOUT, retries=False)

    def send(self, route: Route, lines: Sequence[bytes]) -> list[str]:
        """Store these rows, or one incident. Returns a sentence for each row that was rejected."""
        if route == "incidents":
            (fields,) = map(json.loads, lines)
            path = f"incidents/{quote(str(fields.pop('id', '')), safe='')}"
            self.request("PUT", path, json.dumps(fields).encode(), expected_key="start")
            return []
        body = b"[%b]" % b",".join(lines)
        answer = self.request("POST", f"{route}?on_error=skip", body, expected_key="accepted")
        return [f"id {describe(row['id'])}: {row['reason']}" for row in answer.get("rejected", ())]

    def request(self, method: str, path: str, body: bytes, expected_key: str) -> dict[str, Any]:
        """`expected_key` tells the monitor's answer from a proxy's login page, also a 200."""
        target, headers = f"{self._address.path}/{path}", self._address.headers
        try:
            response = self._pool.urlopen(method, target, body, headers, redirect=False)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise Unavailable(str(error)) from None
        status, answer = response.status, {}
        with suppress(ValueError, TypeError):
            answer = dict(json.loads(response.data))
        if status == HTTPStatus.OK and expected_key in answer:
            return answer
        reason = f"status {status}: {answer.get('detail', 'the answer is not from a monitor')}"
        if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or (
            status in _BAD_CONTENT and "detail" in answer
        ):
            raise Refused(reason)
        raise Unauthorised(reason) if status in _BAD_TOKEN else Unavailable(reason)

    def close(self) -> None:
        self._pool.close()
