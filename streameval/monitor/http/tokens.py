"""The secret tokens, and what each of them allows."""

import secrets
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import Request

from streameval.errors import InputError
from streameval.monitor.limits import HttpRefusal

FULL, READ, WRITE = "STREAMEVAL_TOKEN", "STREAMEVAL_READ_TOKEN", "STREAMEVAL_WRITE_TOKEN"


class Tokens:
    """The tokens that an environment sets. Once any is set, every route with data needs one."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._names: dict[str, str] = {}
        for name in (FULL, READ, WRITE):
            token = environment.get(name, "").strip()
            if not (token.isascii() and token.isprintable()):
                raise InputError(f"{name} must be printable ASCII")
            if token in self._names:
                raise InputError(f"{self._names[token]} and {name} must be different secrets")
            if token:
                self._names[token] = name

    def __bool__(self) -> bool:
        return bool(self._names)

    def check(self, request: Request) -> None:
        if not self:
            return
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        matches = [
            name
            for token, name in self._names.items()
            if secrets.compare_digest(given.encode(), token.encode())
        ]
        if scheme.lower() != "bearer" or not matches:
            raise HttpRefusal(
                HTTPStatus.UNAUTHORIZED, "send the header Authorization: Bearer <token>"
            )
        action, allowed = _action(request)
        if matches[0] not in allowed:
            reason = f"{matches[0]} may not {action}: use {' or '.join(allowed)}"
            raise HttpRefusal(HTTPStatus.FORBIDDEN, reason)

    def hidden(self, text: str) -> str:
        """The text without any token that a client has put into it."""
        for token in sorted(self._names, key=len, reverse=True):
            text = text.replace(token, "<token>")
        return text


def _action(request: Request) -> tuple[str, tuple[str, ...]]:
    """What a request does, and the tokens that allow it."""
    if request.method == "GET":
        return "read", (READ, FULL)
    # Withdrawing an incident is a correction by its sender, like amending one.
    if request.method == "DELETE" and "id" not in request.path_params:
        return "delete a stream", (FULL,)
    if request.scope["route"].path.endswith("/erase"):
        return "erase rows", (FULL,)
    return "send", (WRITE, FULL)
