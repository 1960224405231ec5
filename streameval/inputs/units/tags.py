"""What a tag such as B-PER says of its token, in each tagging scheme."""

import zlib
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from streameval.core import Role, Scheme
from streameval.errors import Problem
from streameval.inputs.arrays import describe
from streameval.inputs.settings import bad_setting

# The rules of each scheme, and the prefixes that it has. BILOU is IOBES with other letters.
SCHEMES = {
    None: (Scheme.LENIENT, "BIES"),
    "IOB1": (Scheme.IOB1, "BI"),
    "IOB2": (Scheme.IOB2, "BI"),
    "IOE1": (Scheme.IOE1, "IE"),
    "IOE2": (Scheme.IOE2, "IE"),
    "IOBES": (Scheme.IOBES, "BIES"),
    "BILOU": (Scheme.IOBES, "BILU"),
}
_ROLES = {
    "B": Role.BEGIN,
    "I": Role.INSIDE,
    "E": Role.END,
    "L": Role.END,
    "S": Role.SINGLE,
    "U": Role.SINGLE,
}
_NO_TYPE = "_"  # seqeval's name for the type of a bare B or I


class Tag(NamedTuple):
    role: Role
    type: str | None  # None outside any span
    digest: int  # saved states hold hashes of these, so it must not change


def read_scheme(scheme: object) -> str | None:
    """Check the setting `scheme`. It may also be one of seqeval's classes."""
    name = scheme.__name__ if isinstance(scheme, type) else scheme
    if name is None:
        return None
    if isinstance(name, str) and name.upper() in SCHEMES:
        return name.upper()
    names = ", ".join(filter(None, SCHEMES))
    raise bad_setting("scheme", f"scheme must be one of {names}, not {describe(scheme)}")


def outside_tag(text: str) -> Tag:
    """A tag that is in no span, whatever its text."""
    return Tag(Role.OUTSIDE, None, zlib.crc32(text.encode(errors="surrogatepass")) + 1)


@lru_cache(4096)
def read_tag(text: str, scheme: str | None) -> Tag | Problem:
    """O, or a prefix of the scheme with a hyphen and a type."""
    if text == "O":
        return outside_tag(text)
    prefix, _, kind = text.partition("-")
    prefixes = SCHEMES[scheme][1]
    if prefix in _ROLES and prefix in prefixes:
        return Tag(_ROLES[prefix], kind or _NO_TYPE, outside_tag(text).digest)
    if prefix in "LU" and prefix in _ROLES and scheme is None:
        # Read leniently, as conlleval and seqeval do, neighbouring spans of one type would be lost.
        advice = 'pass scheme="BILOU" (--scheme BILOU)'
        return Problem("unknown_class", "is a tag of BILOU", advice, "scheme")
    starts = ", ".join(f"{letter}-" for letter in prefixes[:-1]) + f" or {prefixes[-1]}-"
    fault = f"is no tag{f' of {scheme}' if scheme else ''}, which is O or starts with {starts}"
    return Problem("unknown_class", fault, setting="scheme" if prefix in _ROLES else "tags")


def are_tags(names: Collection[object]) -> bool:
    """Whether these names of classes are O and tags that have a type, perhaps among others."""
    parts = (name.partition("-") for name in names if isinstance(name, str))
    return "O" in names and any(prefix in _ROLES and kind for prefix, _, kind in parts)
