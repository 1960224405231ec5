"""A description as HTML, for a notebook or a page. All text is escaped here."""

from collections.abc import Sequence
from itertools import zip_longest

from streameval.formatting.description import Description, Note, Table


def escape(text: str) -> str:
    import html  # its table of entities is a tenth of the import time

    return html.escape(text)


def render(description: Description) -> str:
    return "\n".join(map(block, [Note(description.summary), *description.blocks]))


def block(one: Table | Note) -> str:
    if isinstance(one, Note):
        return "".join(f"<p>{escape(line)}</p>" for line in one.text.splitlines())
    if not one.lines:
        return ""
    width = max(map(len, [one.heading, *one.lines]))

    def row(line: Sequence[str], tag: str, bar: float | None = None) -> str:
        span = f' colspan="{width}"' if len(line) == 1 else ""
        entries = "".join(f"<{tag}{span}>{escape(entry)}</{tag}>" for entry in line)
        meter = "" if bar is None else f'<td><meter value="{bar:.4f}"></meter></td>'
        return f"<tr>{entries}{meter}</tr>"

    caption = f"<caption>{escape(one.title)}</caption>" if one.title else ""
    head = f"<thead>{row(one.heading, 'th')}</thead>\n" if one.heading else ""
    body = "\n".join(row(line, "td", bar) for line, bar in zip_longest(one.lines, one.bars) if line)
    return f"<table>{caption}{head}<tbody>{body}</tbody></table>"
