"""Confusion matrices."""

import math
import unicodedata
from collections.abc import Sequence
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

_MOST_NUMBERED = 10
_MOST_NAMED = 30
_MOST_SQUARES = 125
_LONGEST_NAME = 20
_SMALLEST_FONT = 6


def of_result(ax: Axes, result: MatrixResult[Any, Any]) -> None:
    """Only the classes that were seen."""
    data = result.data
    owners, true, predicted, weights = data.entries
    _draw(ax, result.seen, data.places(owners, true), data.places(owners, predicted), weights)


def of_counts(ax: Axes, result: CountsResult) -> None:
    if reason := result.data.parts.unsupported.get("predictions"):
        raise InputError(f"there is no confusion matrix, since {reason}")
    counts = np.array([[result.tp, result.fn], [result.fp, result.tn]])
    of_array(ax, counts, result.data.setup.classes)


def of_array(ax: Axes, matrix: Array, names: Sequence[Label] | None = None) -> None:
    true, predicted = matrix.nonzero()
    _draw(ax, names or range(len(matrix)), true, predicted, matrix[true, predicted])


def _draw(ax: Axes, names: Sequence[Label], true: Array, predicted: Array, weights: Array) -> None:
    """The colour is the share of the true class's rows, so that small classes show too."""
    ax.set(title="Confusion matrix", xlabel="predicted", ylabel="true")
    if not len(weights):
        style.remark(ax, "There are no rows.")
        return
    size = len(names)
    block = -(-size // _MOST_SQUARES)
    shares = ratio(weights, sum_at(true, weights, size)[true])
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
    if size > _MOST_NUMBERED:
        words = "share of the true class" + (f", highest in {block} x {block}" if block > 1 else "")
        ax.figure.colorbar(picture, ax=ax, label=words, shrink=0.8)
    else:
        counts = np.zeros((size, size), weights.dtype)
        counts[true, predicted] = weights
        for row, column in np.ndindex(size, size):
            colour = "white" if image[row, column] > 0.4 else "black"
            paint: Any = {"color": colour, "fontsize": min(12, 4 + 30 / size), "va": "center"}
            ax.text(column, row, spell.amount(counts[row, column].item()), ha="center", **paint)
    _name_the_classes(ax, names)


def is_numbered(names: Sequence[Label]) -> bool:
    """Whether the picture calls the classes by their positions, for want of room for the names."""
    return len(names) > _MOST_NAMED or any(len(spell.name(name)) > _LONGEST_NAME for name in names)


def _closed(name: str) -> str:
    """A left-to-right mark keeps the number that follows out of a name in Arabic or Hebrew."""
    is_right_to_left = any(unicodedata.bidirectional(c) in ("R", "AL") for c in name)
    return f"{name}\u200e" if is_right_to_left else name


def _name_the_classes(ax: Axes, names: Sequence[Label]) -> None:
    """All of them, or as many as can be read, at even steps."""
    # In points. The labels and the colour bar will take the rest of the axes' present room.
    side = 0.72 * min(ax.bbox.size) * 72 / ax.figure.dpi
    fitting = side / len(names)
    ticks = range(0, len(names), math.ceil(_SMALLEST_FONT / fitting))
    rows = columns = spell.short_names([names[at] for at in ticks], _LONGEST_NAME)
    if is_numbered(names):
        columns = list(map(spell.position, ticks))
        rows = [f"{_closed(name)} {place}" for name, place in zip(rows, columns, strict=True)]
    font: Any = {"parse_math": False, "fontsize": min(10, fitting * ticks.step)}
    is_crowded = 0.65 * font["fontsize"] * max(map(width, columns)) > fitting * ticks.step
    ax.set_xticks(ticks, columns, rotation=90 if is_crowded else 0, **font)
    ax.set_yticks(ticks, rows, **font)
