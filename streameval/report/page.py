"""One HTML page that needs no other file, and has no script."""

import base64
import io
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from importlib.resources import files

import matplotlib

from streameval.formatting import as_html, spell
from streameval.formatting.as_html import escape
from streameval.formatting.description import Description, Table
from streameval.metrics import values
from streameval.metrics.families import probabilities
from streameval.metrics.families.rates import ACCURACY
from streameval.metrics.keys import Key, headline, shown
from streameval.metrics.record import Shown
from streameval.report import curves, listings, matrices
from streameval.report.plots import Drawing, drawing_of, drawings_of, figure_of
from streameval.results.base import Result
from streameval.results.binary import BinaryResult
from streameval.results.classes import ClassesResult
from streameval.results.classifier import ClassifierResult
from streameval.results.groups import GroupedResult, pooled
from streameval.uncertainty.resamplers import FEW_GROUPS

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def body(
    result: Result,
    description: Description,
    series: Sequence[tuple[datetime, ClassifierResult]] | None = None,
    least_slice: int = 1,
    metrics: Sequence[str] = (),
) -> str:
    """All that the `description` tells, with pictures and, for a classifier, intervals."""
    drawings, told = drawings_of(result), as_html.render(description)
    if not isinstance(result, ClassifierResult):
        return f"{_box(told)}\n{_pictures(drawings)}"
    if isinstance(whole := pooled(result), BinaryResult):
        drawings[1:1] = [
            partial(curves.roc_result, result=whole),
            partial(matrices.of_counts, result=whole),
        ]
    asked = [Key.parse(text).but(pooled=False) for text in metrics]
    for key in {
        key.confidence: key for key in asked if key.metric in probabilities.METRICS
    }.values():
        judged = getattr(whole, "confidence", None) if key.confidence else whole
        if isinstance(judged, BinaryResult) and (curve := judged.calibration_curve()).count.size:
            drawings.append(drawing_of(curve))
    if series is not None:
        drawings.append(drawing_of(series))
    summary = f"<p>{escape(description.summary)}</p>"
    first = [
        summary,
        *_headline(result, asked),
        _pictures(drawings),
        *_listings(result, least_slice),
    ]
    return "\n".join([*first, "<h2>All figures</h2>", _box(told)])


def page(title: str, content: str, notes: Sequence[str]) -> str:
    sheet = files("streameval.report").joinpath("page.css").read_text("utf-8")
    title = escape(spell.printable(title))
    listed = "".join(
        f'<p class="note{" met" * note.startswith("met:")}">{escape(spell.printable(note))}</p>\n'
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


def _section(title: str, table: Table, remark: str = "") -> str:
    if not table.lines:
        return ""
    return (
        f"<h2>{escape(title)}</h2>{_remark(remark) if remark else ''}{_box(as_html.block(table))}"
    )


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


def _headline(result: ClassifierResult, asked: Sequence[Key]) -> Iterator[str]:
    whole, setup = pooled(result), result.data.setup
    weighted = result.data.parts.weighted.any()
    by_groups = weighted and isinstance(result, GroupedResult) and len(result) >= FEW_GROUPS
    keys = [*shown(Shown.AVERAGED), Key(ACCURACY)] if setup.kind == "binary" else headline(setup)
    more = [k for k in asked if not (k.end or k.bounds) and values.can_answer(setup, k)]
    # On `Grouped`, a part is a group and no class of the whole.
    more = [key for key in more if key.part is None or result is whole]
    tiles = []
    for key in dict.fromkeys([*keys, *more]):
        source = (result, key.but(pooled=True)) if by_groups else (whole, key)
        below = whole.undefined.get(str(key)) or listings.interval(*source)
        texts = map(escape, (key.title, listings.value(whole, key), below))
        tiles.append("<div>{}<strong>{}</strong><span>{}</span></div>".format(*texts))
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
            + wide * (setup.kind == "multilabel")
        )


def _listings(result: ClassifierResult, least_slice: int) -> Iterator[str]:
    if isinstance(result, GroupedResult):
        key, table = listings.slices(result, least_slice)
        only = f" Only slices of at least {result.size_in_words(least_slice)} are shown."
        yield _section(
            "Worst slices",
            table,
            "A small slice is often bad by chance, so they are ranked by how high their "
            f"{key.title} could still be.{only * (least_slice > 1)}",
        )
    whole, setup = pooled(result), result.data.setup
    chosen = "A threshold chosen on these rows does somewhat worse on new ones."
    if isinstance(whole, BinaryResult) and whole.counts.positives:
        yield _section("Operating points", listings.operating_points(whole), chosen)
    if isinstance(whole, ClassesResult):
        yield _section("Classes, lowest F1 first", listings.classes(whole))
        if setup.exclusive:
            yield _section("Commonest confusions", listings.confusions(whole))
        if setup.has_scores:
            yield _section("Operating points of best F1", listings.best_points(whole), chosen)
