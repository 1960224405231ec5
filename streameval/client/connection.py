"""One request to the monitor, and what its answer means for the rows."""

import codecs
import json
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, unquote, urljoin

import urllib3

from streameval.client.rows import Route, require_in_path
from streameval.errors import InputError
from streameval.inputs.arrays import describe

# The first connection would import this codec in the sender's thread. A child forked during that
# import would inherit its lock, and could never connect.
codecs.lookup("idna")

_BAD_CONTENT = HTTPStatus.CONFLICT, HTTPStatus.UNPROCESSABLE_ENTITY
_BAD_TOKEN = HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN
# These say nothing of a request's content, however often they come.
_NOT_FOR_CONTENT = HTTPStatus.UNAUTHORIZED, HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS
_LASTING = 3  # a status that comes this often in a row is no passing fault
_LONGEST_RETRY_AFTER = 300.0  # seconds, so that one mistaken header cannot stop a sender for a day
_THIS_MACHINE = "localhost", "127.0.0.1", "[::1]"


class Unavailable(Exception):
    """The rows are not at fault, and may or may not have arrived. Send them again later."""

    def __init__(self, reason: str, retry_after: float = 0.0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after  # the seconds for which the server asked to be left alone


class Misconfigured(Unavailable):
    """Waiting is unlikely to help: someone has to change the URL or the token."""


class Unauthorised(Misconfigured):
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
        prefix = (base.path or "").rstrip("/")
        self.path = f"{prefix}/v1/streams/{quote(self.stream)}"
        # What tells this monitor from others, however its URL is spelled.
        host = "localhost" if base.host in _THIS_MACHINE else base.host
        port = "" if base.port in (None, 80, 443) else f":{base.port}"
        self.monitor = f"{host}{port}{prefix}"
        self.proxy = _proxy_for(base)


def _proxy_for(base: urllib3.util.Url) -> urllib3.util.Url | None:
    """Only HTTPS goes through a proxy, which could read the token and the rows of plain HTTP."""
    # `getproxies` also asks macOS for its settings, which can crash a forked process.
    named = urllib.request.getproxies_environment().get("https")
    if base.scheme != "https" or not named:
        return None
    if urllib.request.proxy_bypass_environment(base.netloc):  # type: ignore[attr-defined]
        return None
    with suppress(ValueError):
        proxy = urllib3.util.parse_url(named if "://" in named else f"http://{named}")
        if proxy.scheme in ("http", "https") and proxy.host:
            return proxy
    raise InputError("HTTPS_PROXY must be like http://host:3128, or NO_PROXY must name the monitor")


class Connection:
    """For one thread. It follows no redirect, which could take the token and the rows anywhere."""

    def __init__(self, address: Address, read_timeout: float = 30) -> None:
        self._address = address
        manager = urllib3.PoolManager()
        if proxy := address.proxy:
            login = urllib3.make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth))
            manager = urllib3.ProxyManager(proxy._replace(auth=None).url, proxy_headers=login)
        options = {"timeout": urllib3.Timeout(connect=5, read=read_timeout), "retries": False}
        self._pool = manager.connection_from_url(address.base.url, options)
        self._status = self._repeats = 0  # the latest status, and how often it came in a row
        self._content_statuses: set[int] = set()  # those that a request's content has caused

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
        response = self._exchange(method, path, body)
        self._repeats = self._repeats + 1 if response.status == self._status else 1
        self._status = response.status
        if self._may_be_for_content(response) and self._takes_empty_batch():
            # Either the content is at fault, or an outage has just ended.
            response = self._exchange(method, path, body)
            if response.status == self._status:
                self._content_statuses.add(response.status)
                raise Refused(f"status {response.status}, though other requests are taken")
        status, answer = response.status, _answer(response)
        if status == HTTPStatus.OK and expected_key in answer:
            return answer
        if target := response.get_redirect_location():
            # A login page's parameters may hold a secret.
            target = urljoin(self._address.base.url, target).partition("?")[0]
            reason = f"status {status}: it redirects to {target}, so use the monitor's own URL"
            raise Misconfigured(reason) if self._repeats >= _LASTING else Unavailable(reason)
        reason = f"status {status}: {answer.get('detail', 'the answer is not from a monitor')}"
        if _is_refusal(response):
            raise Refused(reason)
        raise (Unauthorised if status in _BAD_TOKEN else Unavailable)(
            reason, _retry_after(response)
        )

    def ask(self, method: str, path: str, body: bytes, expected_key: str) -> dict[str, Any]:
        """For a caller that waits for the answer, and decides for itself whether to try again."""
        try:
            response = self._exchange(method, path, body)
        except Unavailable as error:
            raise ConnectionError(f"the monitor did not answer: {error}") from None
        status, answer = response.status, _answer(response)
        if status == HTTPStatus.OK and expected_key in answer:
            return answer
        reason = f"status {status}: {answer.get('detail', 'the answer is not from a monitor')}"
        raise (InputError if status // 100 == 4 and "detail" in answer else ConnectionError)(reason)

    def _exchange(self, method: str, path: str, body: bytes) -> urllib3.BaseHTTPResponse:
        target, headers = f"{self._address.path}/{path}", self._address.headers
        try:
            return self._pool.urlopen(method, target, body, headers, redirect=False)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise Unavailable(str(error)) from None

    def _may_be_for_content(self, response: urllib3.BaseHTTPResponse) -> bool:
        """A firewall may answer 400 to one row for ever, and a wrong port does so to all rows."""
        status = response.status
        if status // 100 != 4 or status in _NOT_FOR_CONTENT or _is_refusal(response):
            return False
        return self._repeats >= _LASTING or status in self._content_statuses

    def _takes_empty_batch(self) -> bool:
        return "accepted" in _answer(self._exchange("POST", "labels", b"[]"))

    def close(self) -> None:
        self._pool.close()


def _answer(response: urllib3.BaseHTTPResponse) -> dict[str, Any]:
    """Empty unless the body is a JSON object."""
    with suppress(ValueError, TypeError):
        return dict(json.loads(response.data))
    return {}


def _is_refusal(response: urllib3.BaseHTTPResponse) -> bool:
    if response.status in _BAD_CONTENT:
        return "detail" in _answer(response)
    return response.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE


def _retry_after(response: urllib3.BaseHTTPResponse) -> float:
    with suppress(urllib3.exceptions.InvalidHeader, ValueError, OverflowError):
        return min(urllib3.Retry().get_retry_after(response) or 0.0, _LONGEST_RETRY_AFTER)
    return 0.0
