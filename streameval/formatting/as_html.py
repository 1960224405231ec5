"""A description as HTML, for a notebook or a page. All text is escaped here."""

from collections.abc import Iterable, Sequence
from html import escape
from itertools import zip_longest

from streameval.formatting.as_text import width
from streameval.formatting.description import Description, Note, TextTable

# In characters: the room that a column of text gets before it wraps, the padding of a column, and
# what a phone's screen holds.
_TEXT_ROOM = 20
_PADDING = 2
_NARROW = 48
_TALL = 60  # lines


def render(description: Description) -> str:
    return "\n".join(map(block, [Note(description.summary), *description.blocks]))


def block(one: TextTable | Note) -> str:
    if isinstance(one, Note):
        return paragraphs(one.text.splitlines())
    return _table(one) if one.lines else ""


def paragraphs(lines: Iterable[str]) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def _table(table: TextTable) -> str:
    """Its classes, `--characters` and `data-` attributes let a style sheet fit it to a page."""
    count = max(map(len, [table.heading, *table.lines]))
    aligns = table.align.ljust(count, table.align[-1])
    characters = _characters(table, aligns)
    stacks = characters > _NARROW and bool(table.heading) and not table.is_matrix
    labels = [f' data-label="{escape(words)}"' for words in table.heading] if stacks else []

    def entries(line: Sequence[str], tag: str) -> str:
        if len(line) == 1:
            return f'<{tag} class="text long" colspan="{count}">{escape(line[0])}</{tag}>'
        return "".join(
            _entry(text, tag, align == "<", label if tag == "td" else "")
            for text, align, label in zip_longest(line, aligns, labels, fillvalue="")
        )

    rows = []
    for at, (line, bar) in enumerate(zip_longest(table.lines, table.bars)):
        meter = "" if bar is None else f'<td><meter value="{bar:.4f}"></meter></td>'
        mark = _classes(marked=at in table.marked)
        rows += [f"<tr{mark}>{entries(line, 'td')}{meter}</tr>\n"] if line else []
    is_tall = len(rows) > _TALL
    kinds = _classes(tabular=True, stacks=stacks, tall=is_tall)
    lines = f' data-lines="{len(rows):,}"' if is_tall else ""
    caption = f"<caption>{escape(table.title)}</caption>" if table.title else ""
    head = f"<thead><tr>{entries(table.heading, 'th')}</tr></thead>\n" if table.heading else ""
    return (
        f'<div{kinds} style="--characters: {characters}"{lines}>'
        f"<table>{caption}{head}<tbody>{''.join(rows)}</tbody></table></div>"
    )


def _entry(text: str, tag: str, is_text: bool, label: str) -> str:
    is_long = (is_text or tag == "th") and _longest_word(text) > _TEXT_ROOM
    first, _, second = map(escape, text.partition("\n"))
    small = f" <small>{second}</small>" if second else ""
    return f"<{tag}{_classes(text=is_text, long=is_long)}{label}>{first}{small}</{tag}>"


def _classes(**applies: bool) -> str:
    names = " ".join(name for name in applies if applies[name])
    return f' class="{names}"' if names else ""


def _longest_word(text: str) -> int:
    return max(map(width, text.split(" ")))


def _characters(table: TextTable, aligns: str) -> int:
    """The width in which no number breaks, and no column of text is squeezed."""
    total = 0
    columns = zip(*(line for line in table.lines if len(line) > 1), strict=True)
    for column, align, heading in zip_longest(columns, aligns, table.heading, fillvalue=""):
        pairs = (entry.partition("\n")[::2] for entry in column)
        widest = max((max(width(first), _longest_word(small)) for first, small in pairs), default=0)
        widest = min(widest, _TEXT_ROOM) if align == "<" else widest
        total += max(widest, min(_longest_word(heading), _TEXT_ROOM)) + _PADDING
    return total
