"""A row as one line of JSON. The monitor validates the fields; this only makes them sendable."""

import json
import math
from collections.abc import Mapping
from decimal import Decimal
from json.encoder import encode_basestring_ascii
from typing import Any, Literal, TypeAlias
from uuid import UUID

from streameval.client.zones import with_zones
from streameval.errors import InputError
from streameval.inputs.arrays import describe

Route: TypeAlias = Literal["predictions", "labels", "incidents"]

_LONGEST_LINE = 64 << 10  # more than any row that the monitor takes
_LONGEST_NAME = 200
_PLAIN = {float, int, type(None)}
_TIMES = ("time", "start", "end")


def as_json(value: Any) -> str:
    if hasattr(value, "item"):  # a scalar of NumPy, or an array or tensor of one element
        value = value.item()
    # For a number or text, starting the JSON encoder would cost more than all the rest of a call.
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return repr(value)
    if isinstance(value, str):
        return encode_basestring_ascii(value)
    if isinstance(value, int | float):
        return json.dumps(value)
    if isinstance(value, UUID | Decimal):
        return as_json(str(value) if isinstance(value, UUID) else float(value))
    raise InputError(f"{describe(value)} is neither a number nor text")


def _flag_as_json(value: Any) -> str:
    return as_json(int(value) if value in (0, 1) else value)


def _tags_as_json(tags: Any) -> str:
    if not isinstance(tags, Mapping):
        raise InputError(f'tags must be a dict such as {{"country": "DE"}}, not {describe(tags)}')
    entries = []
    for name, given in tags.items():
        value = given.item() if hasattr(given, "item") else given
        # A column of a table that has gaps holds NaN for them, and its integers as floats.
        if isinstance(value, float) and (value.is_integer() or math.isnan(value)):
            value = None if math.isnan(value) else int(value)
        if value is not None:
            entries.append(f"{encode_basestring_ascii(str(name))}:{as_json(value)}")
    return f"{{{','.join(entries)}}}"


_ENCODERS = dict.fromkeys(("label", "fired", "shadow"), _flag_as_json) | {"tags": _tags_as_json}


def encode(route: Route, fields: dict[str, object]) -> bytes:
    """Fields that are None are left out. A NaN is sent, so that the monitor says what is wrong."""
    for name in _TIMES:
        if type(fields.get(name)) not in _PLAIN:
            times = {name: fields[name] for name in _TIMES if type(fields.get(name)) not in _PLAIN}
            fields = fields | with_zones(times)
            break
    entries = [
        f'"{name}":{_ENCODERS.get(name, as_json)(value)}'
        for name, value in fields.items()
        if value is not None
    ]
    if route == "labels" and fields["label"] is None:
        entries.append('"label":null')  # which withdraws it
    line = f"{{{','.join(entries)}}}".encode()
    if len(line) > _LONGEST_LINE:
        raise InputError(f"it takes {len(line):,} bytes, and the limit is {_LONGEST_LINE:,}")
    if route == "incidents":
        require_in_path("an incident's id", json.loads(line).get("id"))
    return line


def require_in_path(what: str, name: object) -> None:
    """Refuse a name that would lead a request to another route, where it would fail for ever."""
    text = str(name) if type(name) is int else name
    if not (isinstance(text, str) and 0 < len(text) <= _LONGEST_NAME and text.isprintable()):
        raise InputError(
            f"{what} must be 1 to {_LONGEST_NAME} printable characters, not {describe(name)}"
        )
    if {".", ".."} & set(text.split("/")):
        raise InputError(f"{what} cannot be {describe(name)}, since a URL would drop the dots")
