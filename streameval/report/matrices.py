"""Confusion matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm

from streameval.formatting import spell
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


def of_result(ax: Axes, result: MatrixResult[Any, Any]) -> None:
    """Only the classes that were seen."""
    data = result.data
    owners, true, predicted, weights = data.entries
    names = [data.setup.classes[index] for index in data.part_classes.tolist()]
    _draw(ax, names, data.places(owners, true), data.places(owners, predicted), weights)


def of_counts(ax: Axes, result: CountsResult) -> None:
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
        words = "share of the true class" + f", highest in {block} x {block}" * (block > 1)
        ax.figure.colorbar(picture, ax=ax, label=words, shrink=0.8)
    else:
        counts = np.zeros((size, size), weights.dtype)
        counts[true, predicted] = weights
        for row, column in np.ndindex(size, size):
            colour = "white" if image[row, column] > 0.4 else "black"
            paint: Any = {"color": colour, "fontsize": min(12, 4 + 30 / size), "va": "center"}
            ax.text(column, row, spell.amount(counts[row, column].item()), ha="center", **paint)
    if size > _MOST_NAMED:
        ax.set(xlabel="predicted (position of the class)", ylabel="true (position of the class)")
        return
    shown = spell.short_names(names, _LONGEST_NAME)
    font: Any = {"parse_math": False, "fontsize": min(10, 200 / size)}
    slanted: Any = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(
        range(size), shown, **font, **(slanted if size * max(map(len, shown)) > 36 else {})
    )
    ax.set_yticks(range(size), shown, **font)
