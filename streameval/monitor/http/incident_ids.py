"""An incident's id comes in a path, in which nginx and other proxies merge repeated slashes."""

import re
from collections.abc import Collection

_MERGED_SCHEME = re.compile(r"\b(https?:)/(?!/)")


def _merged(id: str) -> str:
    return re.sub("//+", "/", id)


def restored(id: str, known: Collection[str]) -> str:
    """The id under which to store the incident. URLs that differ only in such slashes are one."""
    if id in known or ":/" not in id:
        return id
    merged, ending = _merged(id), id[id.rstrip("/").rfind("/") + 1 :].rstrip("/")
    same = (other for other in known if ending in other and _merged(other) == merged)
    return next(same, _MERGED_SCHEME.sub(r"\1//", id))
