"""One HTML page that needs no other file, and has no script."""

import base64
import io
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from importlib.resources import files
from typing import Any

import matplotlib

from streameval.formatting import as_html as markup
from streameval.formatting import spell as text
from streameval.formatting.as_html import escape
from streameval.report import curves, matrices, tables
from streameval.report.plots import Drawing, drawing_of, drawings_of, figure_of
from streameval.results.alarms import AlarmsResult
from streameval.results.binary import BinaryResult
from streameval.results.classes import ConfusionResult, MultilabelResult
from streameval.results.comparison import Comparison
from streameval.results.groups import GroupedResult, pooled
from streameval.uncertainty.resamplers import FEW_GROUPS

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def body(
    result: Any, series: list[tuple[datetime, Any]] | None = None, least_slice: int = 1
) -> str:
    if isinstance(result, Comparison | AlarmsResult):
        grids = (_box(markup.table(grid)) for grid in result._grids())
        return "\n".join([*grids, _pictures(drawings_of(result))])
    whole = pooled(result)
    drawings = drawings_of(result)
    if isinstance(whole, BinaryResult):
        drawings[1:1] = [
            partial(curves.roc_result, result=whole),
            partial(matrices.of_counts, result=whole),
        ]
    if series is not None:
        drawings.append(drawing_of(series))
    return "\n".join([*_headline(result), _pictures(drawings), *_tables(result, least_slice)])


def page(title: str, content: str, notes: Sequence[str]) -> str:
    sheet = files("streameval.report").joinpath("page.css").read_text("utf-8")
    title = escape(text.printable(title))
    listed = "".join(
        f'<p class="note{" met" * note.startswith("met:")}">{escape(text.printable(note))}</p>\n'
        for note in notes
    )
    return (
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        f"<title>{title}</title>\n<style>\n{sheet}</style>\n</head>\n"
        f"<body>\n<h1>{title}</h1>\n{listed}{content}\n</body>\n</html>\n"
    )


def _box(content: str) -> str:
    return f'<div class="box">{content}</div>'


def _remark(words: str) -> str:
    return f'<p class="faint">{escape(words)}</p>'


def _section(title: str, lines: tables.Lines, remark: str = "") -> str:
    if len(lines) < 2:
        return ""
    return f"<h2>{escape(title)}</h2>{_remark(remark) if remark else ''}{_box(markup.table(lines))}"


def _pictures(drawings: list[Drawing]) -> str:
    images = []
    for draw in drawings:
        figure, buffer = figure_of([draw]), io.BytesIO()
        # The browser's fonts have the letters that Matplotlib's lack.
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "streameval"}):
            figure.savefig(buffer, format="svg", metadata={"Date": None})
        source = f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"
        images.append(f'<img alt="{escape(figure.axes[0].get_title())}" src="{source}">')
    return f'<div class="pictures">{"".join(images)}</div>'


def _headline(result: Any) -> Iterator[str]:
    whole = pooled(result)
    weighted = whole._panel.weighted.any()
    by_groups = weighted and isinstance(result, GroupedResult) and len(result) >= FEW_GROUPS
    groups = f", {text.counted(len(result), 'slice')}" if isinstance(result, GroupedResult) else ""
    yield f"<p>{escape(whole._head() + groups)}</p>"
    reasons, tiles = whole.undefined, []
    for key in tables.headline_keys(whole):
        source = (result, f"pooled_{key}") if by_groups else (whole, key)
        parts = (
            text.title(key),
            tables.value(whole, key),
            reasons.get(key) or tables.interval(*source),
        )
        tiles.append("<div>{}<strong>{}</strong><span>{}</span></div>".format(*map(escape, parts)))
    yield f'<div class="tiles">{"".join(tiles)}</div>'
    if by_groups:
        yield _remark(
            "The rows have weights, so the 95% intervals come from resampling the slices."
        )
    elif weighted:
        yield _remark(
            "The rows have weights, so there are no intervals. To get them, use --by with "
            f"{FEW_GROUPS} or more independent groups, such as a hash of the row id."
        )
    else:
        wide = " Those of averages over labels err on the wide side."
        yield _remark(
            "The ranges are 95% intervals, which take the rows to be independent."
            + wide * isinstance(whole, MultilabelResult)
        )


def _tables(result: Any, least_slice: int) -> Iterator[str]:
    whole = pooled(result)
    if isinstance(result, GroupedResult):
        key, lines = tables.slices(result, least_slice)
        only = f" Only slices of at least {least_slice:,} {result._unit} are shown." * (
            least_slice > 1
        )
        yield _section(
            "Worst slices",
            lines,
            f"A small slice is often bad by chance, so they are ranked by how high their "
            f"{text.title(key)} could still be.{only}",
        )
    chosen = "A threshold chosen on these rows does somewhat worse on new ones."
    if isinstance(whole, BinaryResult):
        if whole._counts.positives:
            yield _section("Operating points", tables.operating_points(whole), chosen)
        return
    yield _section("Classes, lowest F1 first", tables.classes(whole))
    if isinstance(whole, ConfusionResult):
        yield _section("Commonest confusions", tables.confusions(whole))
    if whole._panel.scores is not None:
        yield _section("Operating points of best F1", tables.best_points(whole), chosen)
