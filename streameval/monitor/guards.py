"""Who may ask, and how much they may send."""

import secrets
from http import HTTPStatus

from fastapi import Request

from streameval.monitor import limits
from streameval.monitor.limits import Refusal

LOCAL_NAMES = ("127.0.0.1", "localhost", "::1")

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


def check_site(request: Request, token: str | None) -> None:
    # Another site's name that resolves to this machine would make its page the same origin.
    if token is None and request.url.hostname not in LOCAL_NAMES:
        reason = "without STREAMEVAL_TOKEN, the monitor answers only as localhost or 127.0.0.1"
        raise Refusal(HTTPStatus.FORBIDDEN, reason)
    origin = request.headers.get("origin")
    if origin is not None and origin.partition("://")[2] != request.headers.get("host"):
        raise Refusal(HTTPStatus.FORBIDDEN, "a page on another origin may not use the monitor")


def check_token(request: Request, token: str | None) -> None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if token is not None and not (
        scheme.lower() == "bearer" and secrets.compare_digest(given.encode(), token.encode())
    ):
        raise Refusal(HTTPStatus.UNAUTHORIZED, "send the header Authorization: Bearer <token>")


async def read_body(request: Request) -> bytes:
    # No form can send this type, and a script on another origin must first ask, in vain.
    if (
        request.headers.get("content-type", "").partition(";")[0].strip().lower()
        != "application/json"
    ):
        reason = "send JSON, with the header Content-Type: application/json"
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, reason)
    _check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        _check_size(len(body))
    return bytes(body)


def _check_size(size: int) -> None:
    if size > limits.BODY_BYTES:
        reason = f"this passes the limit of {limits.BODY_BYTES >> 20} MiB for a body"
        raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)
