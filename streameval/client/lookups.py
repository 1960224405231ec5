"""The calls that wait for the monitor's answer: reading rows, and erasing them."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from typing import Any
from urllib.parse import quote, urlencode

from streameval.client.connection import Address, Connection
from streameval.client.rows import as_json, require_in_path
from streameval.client.zones import with_zones

_PAGE_ROWS = 10_000
_ERASING_SECONDS = 3600  # the monitor rewrites its whole file


def _plain(value: object) -> Any:
    return json.loads(as_json(value))


def _selection(start: object, end: object, **names: object) -> dict[str, Any]:
    """The fields that are given, by the monitor's names for them."""
    times = {"from": start, "to": end}
    for name, time in times.items():
        if not isinstance(time, int | float | None):
            times[name] = with_zones({name: time})[name]
    return {name: _plain(value) for name, value in (times | names).items() if value is not None}


def rows(
    address: Address, start: object, end: object, tags: Mapping[str, object], **filters: object
) -> Iterator[dict[str, Any]]:
    tagged = {f"tag.{name}": value for name, value in tags.items()}
    query = _selection(start, end, **filters, **tagged) | {"limit": _PAGE_ROWS}
    with closing(Connection(address)) as connection:
        while True:
            page = connection.ask("GET", f"rows?{urlencode(query)}", b"", "rows")
            yield from page["rows"]
            if page["next"] is None:
                return
            query["after"] = page["next"]


def row(address: Address, id: object) -> dict[str, Any]:
    require_in_path("the id", name := _plain(id))
    with closing(Connection(address)) as connection:
        return connection.ask("GET", f"rows/{quote(str(name), safe='')}", b"", "id")


def erase(
    address: Address, ids: object, start: object, end: object, dry_run: bool, **names: object
) -> dict[str, Any]:
    body = _selection(start, end, **names) | {"dry_run": bool(dry_run)}
    if ids is not None:
        is_one = isinstance(ids, str | bytes) or not isinstance(ids, Iterable)
        body["ids"] = list(map(_plain, [ids] if is_one else ids))  # type: ignore[call-overload]
    with closing(Connection(address, _ERASING_SECONDS)) as connection:
        return connection.ask("POST", "erase", json.dumps(body).encode(), "erased")
