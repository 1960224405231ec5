"""One HTML page that needs no other file, and has no script."""

import base64
import io
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from html import escape
from importlib.resources import files

import matplotlib

from streameval.formatting import as_html, spell
from streameval.formatting.as_text import width
from streameval.formatting.description import Description, Message, Note, TextTable
from streameval.report.blocks import Block, Pictures, Section, Subject, Tile, Tiles
from streameval.report.plots import Drawing, figure_of
from streameval.report.privacy import Censor
from streameval.report.sections import origin, sections

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_PIXELS_PER_INCH = 100
_PAPER = 100  # the characters that a line of A4 holds at 8 points
_WIDEST_TO_SHRINK = 6.5  # inches. On a phone a wider picture scrolls
_TONES = "failed", "notice", "met"


def render(subject: Subject, transcript: Callable[[], Iterable[Message]]) -> str:
    """`transcript` is called last, since working out the page may add warnings to it."""
    censor = Censor(subject)
    subject = censor.subject(subject)
    found = sections(subject)
    body = "\n".join(map(_section, found))

    def is_shown(text: str) -> bool:
        """As a whole entry of a table, or in quotes."""
        return f">{escape(text)}<" in body or escape(f"'{text}'") in body

    told = (censor.message(message, is_shown) for message in transcript())
    messages = sorted(told, key=lambda message: _TONES.index(message.tone))
    findings = as_html.paragraphs(line for one in found for line in one.findings if line)
    sheet = files("streameval.report").joinpath("page.css").read_text("utf-8")
    title = escape(spell.printable(subject.title))
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>{title}</title>\n<style>\n{sheet}</style>\n</head>\n"
        f'<body>\n<h1>{title}</h1>\n<p class="byline">{escape(origin.byline(subject))}</p>\n'
        f"{''.join(map(_message, messages))}"
        f'<div class="findings">{findings}</div>\n{body}\n</body>\n</html>\n'
    )


def _message(message: Message) -> str:
    return f'<p class="message {message.tone}">{escape(spell.printable(message.text))}</p>\n'


def _section(section: Section) -> str:
    blocks = "\n".join(map(_block, section.blocks))
    return f"<section><h2>{escape(section.title)}</h2>\n{blocks}</section>"


def _block(block: Block) -> str:
    if isinstance(block, Description):
        banded = [band for one in block.blocks for band in _in_bands(one)]
        return f'<div class="printed">{as_html.render(block._replace(blocks=banded))}</div>'
    if isinstance(block, Tiles):
        return f'<div class="tiles">{"".join(map(_tile, block.tiles))}</div>'
    if isinstance(block, Pictures):
        images = "".join(_image(draw, block.size) for draw in block.drawings)
        return f'<div class="pictures">{images}</div>'
    return as_html.block(block)


def _in_bands(block: TextTable | Note) -> list[TextTable | Note]:
    """A matrix that paper could hold only in tiny type is cut into bands of columns."""
    if isinstance(block, Note) or not block.is_matrix:
        return [block]
    lines = [block.heading, *block.lines]
    names, *columns = (max(map(width, column)) + 2 for column in zip(*lines, strict=True))
    bands = math.ceil(sum(columns) / (_PAPER - min(names, _PAPER // 4)))
    length = math.ceil(len(columns) / bands) if bands else 1
    cuts = (
        [[line[0], *line[at : at + length]] for line in lines]
        for at in range(1, len(columns) + 1, length)
    )
    return [replace(block, heading=heading, lines=rest) for heading, *rest in cuts]


def _tile(tile: Tile) -> str:
    remarks = as_html.paragraphs(tile.remarks)
    poor = " poor" if tile.is_poor else ""
    return (
        f'<div class="tile{poor}"><h3>{escape(tile.title)}</h3>'
        f"<strong>{escape(tile.value)}</strong>{remarks}<small>{escape(tile.meaning)}</small></div>"
    )


def _image(draw: Drawing, size: tuple[float, float]) -> str:
    figure, buffer = figure_of([draw], size), io.BytesIO()
    # The browser's fonts have the letters that Matplotlib's lack.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "streameval"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    title, pixels = escape(figure.axes[0].get_title()), round(size[0] * _PIXELS_PER_INCH)
    large = ' class="large"' if size[0] > _WIDEST_TO_SHRINK else ""
    return f'<img alt="{title}" width="{pixels}"{large} src="{source}">'
