"""Confusion matrices."""

import math
import unicodedata
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from streameval.errors import InputError
from streameval.formatting import spell
from streameval.formatting.as_text import width
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label
from streameval.metrics.counts import ratio, sum_at
from streameval.report import style
from streameval.results.classes import MatrixResult
from streameval.results.counts import CountsResult

_MOST_NAMED = 30
_MOST_CONFUSED = 20
_MOST_SQUARES = 125
_LONGEST_NAME = 20
_SMALLEST_FONT, _LARGEST_FONT = 8, 10  # in points
_LETTER = 0.66  # the width of a digit, as a share of the font's size


def of_result(ax: Axes, result: MatrixResult[Any, Any]) -> None:
    """Only the classes that were seen."""
    data = result.data
    owners, true, predicted, weights = data.entries
    _draw(ax, result.seen, data.places(owners, true), data.places(owners, predicted), weights)


def of_confusions(ax: Axes, result: MatrixResult[Any, Any]) -> None:
    """Of more classes than can be named, only those in the commonest confusions."""
    data, names = result.data, result.seen
    owners, true, predicted, weights = data.entries
    true, predicted = data.places(owners, true), data.places(owners, predicted)
    wrong = np.flatnonzero(true != predicted)
    if len(names) <= _MOST_NAMED or not len(wrong):
        of_result(ax, result)
        return
    commonest = wrong[np.argsort(-weights[wrong], kind="stable")]
    in_pairs = np.column_stack([true[commonest], predicted[commonest]]).ravel()
    chosen = in_pairs[np.sort(np.unique(in_pairs, return_index=True)[1])[:_MOST_CONFUSED]]
    places = np.full(len(names), -1)
    places[chosen] = np.arange(len(chosen))
    kept = (places[true] >= 0) & (places[predicted] >= 0)
    entries = places[true[kept]], places[predicted[kept]], weights[kept]
    totals = sum_at(true, weights, len(names))[chosen]
    _draw(ax, [names[at] for at in chosen.tolist()], *entries, totals, chosen)
    ax.set_title(f"Confusion matrix: the {len(chosen)} most confused of {len(names):,} classes")


def of_counts(ax: Axes, result: CountsResult) -> None:
    if reason := result.data.parts.unsupported.get("predictions"):
        raise InputError(f"there is no confusion matrix, since {reason}")
    counts = np.array([[result.tp, result.fn], [result.fp, result.tn]])
    of_array(ax, counts, result.data.setup.classes)


def of_array(ax: Axes, matrix: Array, names: Sequence[Label] | None = None) -> None:
    true, predicted = matrix.nonzero()
    _draw(ax, names or range(len(matrix)), true, predicted, matrix[true, predicted])


def _draw(
    ax: Axes,
    names: Sequence[Label],
    true: Array,
    predicted: Array,
    weights: Array,
    totals: Array | None = None,
    positions: Array | None = None,
) -> None:
    """The colour is the share of the true class's rows, so that small classes show too.

    If these are only some classes, `totals` are their rows, and `positions` their places among all.
    """
    ax.set(title="Confusion matrix", xlabel="predicted", ylabel="true")
    if not len(weights):
        style.remark(ax, "There are no rows.")
        return
    size = len(names)
    block = -(-size // _MOST_SQUARES)
    shares = ratio(weights, (sum_at(true, weights, size) if totals is None else totals)[true])
    image = np.zeros((-(-size // block),) * 2)
    np.maximum.at(image, (true // block, predicted // block), shares)
    edge = len(image) * block - 0.5
    picture = ax.imshow(
        image,
        cmap="Blues",
        norm=PowerNorm(0.5, 0, 1),
        extent=(-0.5, edge, edge, -0.5),
        interpolation="nearest",
    )
    square = _name_the_classes(ax, names, np.arange(size) if positions is None else positions)
    texts = _numbers(weights, square) if size <= _MOST_NAMED else None
    if texts is None:
        words = "share of the true class" + (f", highest in {block} x {block}" if block > 1 else "")
        ax.figure.colorbar(picture, ax=ax, label=words, shrink=0.8)
        return
    font = min(_LARGEST_FONT + 1, square / _LETTER / max(map(len, texts)))
    for row, column, text in zip(true.tolist(), predicted.tolist(), texts, strict=True):
        colour = "white" if image[row, column] > 0.4 else "black"
        ax.text(column, row, text, color=colour, fontsize=font, ha="center", va="center")


def _numbers(weights: Array, square: float) -> list[str] | None:
    """In full, or else rounded, if they can be read in squares of so many points."""
    for spelled in spell.amount, partial(_rounded, digits=3), partial(_rounded, digits=2):
        texts = [spelled(weight) for weight in weights.tolist()]
        if max(map(len, texts)) * _LETTER * _SMALLEST_FONT <= square:
            return texts
    return None


def _rounded(weight: float, digits: int) -> str:
    """As in 85.1k or 1.23M."""
    rounded = float(f"{weight:.{digits}g}")
    for power, prefix in (12, "T"), (9, "B"), (6, "M"), (3, "k"):
        if rounded >= 10**power:
            return f"{rounded / 10**power:g}{prefix}"
    return f"{weight:.{3 if weight >= 100 else digits}g}"


def has_long_names(names: Sequence[Label]) -> bool:
    """Whether the picture calls the classes by their positions, for want of room for the names."""
    return any(len(spell.name(name)) > _LONGEST_NAME for name in names)


def _closed(name: str) -> str:
    """A left-to-right mark keeps the number that follows out of a name in Arabic or Hebrew."""
    is_right_to_left = any(unicodedata.bidirectional(c) in ("R", "AL") for c in name)
    return f"{name}\u200e" if is_right_to_left else name


def _name_the_classes(ax: Axes, names: Sequence[Label], positions: Array) -> float:
    """All of them, or as many as can be read, at even steps. Returns a square's side in points."""
    room = min(ax.bbox.size) * 72 / ax.figure.dpi
    # The labels and the colour bar will take the rest of the axes' present room.
    step = math.ceil(_SMALLEST_FONT * len(names) / (0.72 * room))
    ticks, size = range(0, len(names), step), min(_LARGEST_FONT, 0.72 * room / len(names) * step)
    rows = columns = spell.short_names([names[at] for at in ticks], _LONGEST_NAME)
    if len(names) > _MOST_NAMED or has_long_names(names):
        columns = [spell.position(positions[at]) for at in ticks]
        rows = [f"{_closed(name)} {place}" for name, place in zip(rows, columns, strict=True)]
    left, under = (0.6 * size * max(map(width, texts)) for texts in (rows, columns))
    side = min(room, ax.bbox.width * 72 / ax.figure.dpi + 2 * _LARGEST_FONT - left)
    is_crowded = under + size / 2 > side / len(ticks)
    font: Any = {"parse_math": False, "fontsize": size}
    ax.set_xticks(ticks, columns, rotation=90 if is_crowded else 0, **font)
    ax.set_yticks(ticks, rows, **font)
    side = min(side, room + _LARGEST_FONT - under) if is_crowded else side
    return float(0.95 * side / len(names))
