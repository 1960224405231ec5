"""A description as plain text."""

import unicodedata
from collections.abc import Sequence
from itertools import chain, repeat

from streameval.formatting import spell
from streameval.formatting.description import Description, Note, TextTable

_BAR = 30
# A longer name gets a line of its own, above its figures, so that it widens no other line.
_LONGEST_BESIDE = 60


def render(description: Description) -> str:
    blocks = (one.text if isinstance(one, Note) else table(one) for one in description.blocks)
    return "\n\n".join(filter(None, [description.summary, *blocks]))


def table(block: TextTable) -> str:
    if not block.lines:
        return ""
    lines = list(chain([block.heading] if block.heading else [], *map(_wrapped, block.lines)))
    columns = zip(*(line for line in lines if len(line) > 1), strict=True)
    leasts = chain(block.least_widths, repeat(0))
    widths = [max(next(leasts), *map(width, column)) for column in columns]
    aligns = block.align.ljust(len(widths), block.align[-1])
    texts = []
    for line in lines:
        entries = zip(line, widths, aligns, strict=False)
        texts.append("  ".join(_padded(*e) for e in entries) if len(line) > 1 else "".join(line))
    for at, length in enumerate(block.bars, bool(block.heading)):
        texts[at] = f"{texts[at].rstrip()}  {'#' * round(_BAR * length)}"
    body = "\n".join(text.rstrip() for text in texts)
    return f"{block.title}\n{body}" if block.title else body


def _wrapped(line: Sequence[str]) -> list[Sequence[str]]:
    if len(line) > 1 and width(line[0]) > _LONGEST_BESIDE:
        return [line[:1], ["", *line[1:]]]
    return [line]


def _padded(entry: str, room: int, align: str) -> str:
    gap = " " * (room - width(entry))
    return entry + gap if align == "<" else gap + entry


def width(entry: str) -> int:
    """In the columns of a terminal."""
    if entry.isascii():
        return len(entry)
    wide = sum(unicodedata.east_asian_width(c) in "WF" for c in entry)
    return (
        len(entry) + wide - sum(unicodedata.combining(c) > 0 or c in spell.JOINERS for c in entry)
    )
