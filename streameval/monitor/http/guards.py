"""The checks on a request: its host, proxy, origin, parameters, content type and size."""

import re
from collections import Counter
from http import HTTPStatus

from fastapi import Request

from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.monitor import limits
from streameval.monitor.ingest import payloads
from streameval.monitor.limits import HttpRefusal

LOCAL_NAMES = ("127.0.0.1", "localhost", "::1")
_LOCAL_HOST_HEADER = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?", re.IGNORECASE)
_PROXY_HEADER = re.compile("via|.*(forwarded|real-ip|client-ip|connecting-ip).*|x-envoy-.*")
_CLIENT_HEADERS = {"user-agent", "accept", "accept-encoding"}
_FIELDS = {
    field
    for item in (payloads.Prediction, payloads.Label, payloads.IncidentFields)
    for field in item.__annotations__
}
_DELETES_ALL = "it deletes all that its path names"

# No other page may frame or embed an answer, and the dashboard runs only its own files.
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def check_host(request: Request, has_tokens: bool) -> None:
    """Stops DNS rebinding, where another site points its own name at this machine."""
    # `request.url` would replace a malformed header with the server's own address.
    hosts = request.headers.getlist("host")
    if not has_tokens and not all(map(_LOCAL_HOST_HEADER.fullmatch, hosts)):
        reason = "without STREAMEVAL_TOKEN, the monitor answers only as localhost or 127.0.0.1"
        raise HttpRefusal(HTTPStatus.FORBIDDEN, reason)


def check_proxy(request: Request, has_tokens: bool) -> None:
    """A proxy on this machine would open a monitor without tokens to all who reach the proxy."""
    if not has_tokens and (sign := _sign_of_proxy(request)):
        reason = (
            f"this request seems to come through a proxy, as it has {sign}. Behind a proxy the "
            "monitor needs a token: set STREAMEVAL_TOKEN"
        )
        raise HttpRefusal(HTTPStatus.FORBIDDEN, reason)


def _sign_of_proxy(request: Request) -> str | None:
    names = request.headers.keys()
    if any(map(_PROXY_HEADER.fullmatch, names)):
        return "a forwarding header"
    # A bare proxy_pass adds no such header. But it speaks HTTP/1.0, which clients no longer do.
    if request.scope["http_version"] == "1.0":
        return "the version HTTP/1.0"
    # With HTTP/1.1, nginx still puts these two headers of its own before those of its client.
    is_closing = request.headers.get("connection") == "close"
    if is_closing and names[:2] == ["host", "connection"] and _CLIENT_HEADERS.intersection(names):
        return "the first two headers of nginx"
    return None


async def check_origin(request: Request) -> None:
    """Refuses the requests that a browser makes for a page on another origin."""
    origin = request.headers.get("origin")
    # A proxy may rewrite Host, but it passes on Sec-Fetch-Site, which no script can set.
    if origin is None or request.headers.get("sec-fetch-site") == "same-origin":
        return
    if origin.partition("://")[2] != request.headers.get("host"):
        raise HttpRefusal(HTTPStatus.FORBIDDEN, "a page on another origin may not use the monitor")


async def check_parameters(request: Request) -> None:
    """Refuses what would be ignored although the client expects it to have an effect."""
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if request.method == "DELETE":
            raise InputError(f"DELETE takes no parameter such as {describe(name)}: {_DELETES_ALL}")
        if request.method != "GET" and name.lower() in _FIELDS:
            raise InputError(f"{name}: a field belongs in the body, not in the URL")
        if count > 1:
            raise InputError(f"the parameter {describe(name)} is given {count} times: give it once")
    if request.method == "DELETE" and await _read(request) not in (b"", b"{}", b"[]", b"null"):
        raise InputError(f"DELETE takes no body: {_DELETES_ALL}")


async def read_body(request: Request) -> bytes:
    # A form cannot send this type. A script on another origin needs a CORS preflight, which fails.
    if (
        request.headers.get("content-type", "").partition(";")[0].strip().lower()
        != "application/json"
    ):
        reason = "send JSON, with the header Content-Type: application/json"
        raise HttpRefusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, reason)
    return await _read(request)


async def _read(request: Request) -> bytes:
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body))
    return bytes(body)


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        reason = f"this passes the limit of {limits.BODY_BYTES >> 20} MiB for a body"
        raise HttpRefusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)
