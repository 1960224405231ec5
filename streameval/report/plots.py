"""Which picture stands for what."""

from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from streameval.accumulators.base import Accumulator
from streameval.accumulators.wrappers.window import Window
from streameval.errors import InputError
from streameval.formatting.series import Series
from streameval.inputs.arrays import describe
from streameval.metrics.curves import PrCurve, RocCurve
from streameval.metrics.families.probabilities import CalibrationCurve
from streameval.report import bars, curves, matrices, timelines
from streameval.results.alarms import AlarmCurve, AlarmsResult
from streameval.results.averages import Average
from streameval.results.binary import BinaryResult
from streameval.results.classes import MatrixResult, MulticlassResult, MultilabelResult
from streameval.results.comparison import Comparison
from streameval.results.counts import CountsResult
from streameval.results.firings import FiringsResult
from streameval.results.groups import GroupedBinaryResult, GroupedResult, pooled
from streameval.results.units.base import UnitsResult
from streameval.results.units.detection import DetectionResult
from streameval.results.units.ranking import RankingResult

Drawing: TypeAlias = Callable[[Axes], None]

_SIZE = 5.6, 5.0
_LARGE = 8.0, 7.2
_MOST_IN_SMALL_MATRIX = 7

# The first kind that fits is taken.
_DRAW: dict[Any, Callable[[Axes, Any], None]] = {
    BinaryResult: curves.pr_result,
    PrCurve: curves.pr_curve,
    RocCurve: curves.roc_curve,
    CalibrationCurve: curves.reliability,
    Average: curves.pr_parts,
    MultilabelResult | GroupedBinaryResult: lambda ax, result: curves.pr_parts(ax, result.macro),
    MatrixResult: matrices.of_result,
    CountsResult: matrices.of_counts,
    Comparison: curves.comparison,
    AlarmsResult: lambda ax, result: timelines.trade_off(ax, result.curve()),
    AlarmCurve: timelines.trade_off,
    FiringsResult: timelines.noise,
}


def plot(thing: Any, ax: Axes | None = None) -> Axes:
    """Draw a result, curve, confusion matrix, comparison, series or alarm trade-off.

    An accumulator stands for its result, and a `Window` for its series. With no `ax`, it goes on a
    new pyplot figure.

    >>> import streameval as se
    >>> acc = se.Binary()
    >>> acc.update([1, 0, 1], [0.9, 0.8, 0.3])
    >>> plot(acc, Figure().subplots()).get_title()
    'Precision and recall'
    """
    draw = drawing_of(thing)
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(figsize=size_of(thing), layout="constrained")[1]
    draw(ax)
    return ax


def drawing_of(thing: Any) -> Drawing:
    if isinstance(thing, Accumulator):
        return drawing_of(thing.series() if isinstance(thing, Window) else thing.compute())
    if isinstance(thing, Series):
        return partial(timelines.series, steps=thing.steps, course=thing.course)
    if own := _of_units(thing):
        return own
    for kind, draw in _DRAW.items():
        if isinstance(thing, kind):
            return lambda ax: draw(ax, thing)
    if isinstance(thing, GroupedResult):
        return drawing_of(thing.pooled)
    if isinstance(thing, np.ndarray) and thing.ndim == 2 and len(thing) == len(thing.T):
        return partial(matrices.of_array, matrix=thing)
    if isinstance(thing, list) and all(
        isinstance(step, tuple) and isinstance(step[0], datetime) for step in thing
    ):
        return partial(timelines.series, steps=thing)
    raise InputError(
        f"cannot plot {describe(thing)}: pass a result, a curve, a confusion matrix, a comparison "
        "or a Window's series"
    )


def _of_units(thing: Any) -> Drawing | None:
    """None unless it is of a task that has its own formulas, or a comparison of two such."""
    sides = {"": thing}
    if isinstance(thing, Comparison):
        sides = {thing.names["a"]: thing.a, thing.names["b"]: thing.b}
        if thing.has_buckets:
            sides = {name: pooled(side) for name, side in sides.items()}
    first = next(iter(sides.values()))
    if not (isinstance(first, UnitsResult | GroupedResult) and first.data.setup.has_own_formulas):
        return None
    if all(isinstance(side, RankingResult) for side in sides.values()):
        return partial(curves.of_queries, sides=sides)
    return partial(bars.of_parts, sides=sides)


def size_of(thing: Any) -> tuple[float, float]:
    """In inches. A matrix of many classes needs room for their names."""
    whole = pooled(thing)
    is_large = isinstance(whole, MatrixResult) and len(whole.data.parts) > _MOST_IN_SMALL_MATRIX
    return _LARGE if is_large else _SIZE


def drawings_of(thing: Any, threshold: float | None = None) -> list[Drawing]:
    """All the pictures that --plot has of it. That of alarms marks the `threshold`."""
    if isinstance(thing, AlarmsResult) and threshold is not None:
        point = thing.at_threshold(threshold)
        return [partial(timelines.trade_off, curve=thing.curve(), chosen=point)]
    whole = pooled(thing)
    if isinstance(whole, MulticlassResult) and "ranking" not in whole.data.parts.unsupported:
        return [drawing_of(whole.macro), drawing_of(whole)]
    if isinstance(thing, DetectionResult):
        return [partial(curves.of_boxes, result=thing), drawing_of(thing)]
    if isinstance(thing, GroupedBinaryResult):
        return [drawing_of(whole), drawing_of(thing)]
    return [drawing_of(thing)]


def figure_of(drawings: list[Drawing], size: tuple[float, float]) -> Figure:
    """Side by side, with no need of a screen."""
    figure = Figure((size[0] * len(drawings), size[1]), dpi=150)
    figure.set_layout_engine("constrained", w_pad=0.12, h_pad=0.12)
    for draw, ax in zip(drawings, figure.subplots(1, len(drawings), squeeze=False)[0], strict=True):
        draw(ax)
    return figure
