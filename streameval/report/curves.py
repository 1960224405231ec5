"""Precision-recall and ROC curves."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from streameval.formatting import spell
from streameval.formatting.description import evenly, text_of
from streameval.inputs.arrays import Array
from streameval.metrics import curves, values
from streameval.metrics.counts import ratio, share
from streameval.metrics.curves import PrCurve, RocCurve, corners, outline
from streameval.metrics.families.probabilities import CalibrationCurve
from streameval.metrics.keys import Key
from streameval.report import style
from streameval.results.attributes import Rankings
from streameval.results.averages import Average
from streameval.results.binary import BinaryResult
from streameval.results.classifier import ends
from streameval.results.comparison import Comparison
from streameval.results.counts import CountsResult
from streameval.results.pairing import Side
from streameval.results.units.detection import DetectionResult
from streameval.results.units.ranking import RankingResult
from streameval.state.segments import changes

# Finer than the pixels of any plot.
STRIPS = 2000
_MOST_PARTS = 200
_LONGEST_NAME = 36


def _axes(ax: Axes, title: str = "Precision and recall") -> None:
    style.unit_square(ax, title, "recall", "precision")


def _area(result: Rankings, key: str) -> str:
    return f"{Key.parse(key).heading} {text_of(result.figure(key))}"


def _staircase(ax: Axes, recall: Array, best: Array, **keywords: Any) -> Line2D:
    """Each precision holds from the recall before up to its own."""
    x, y = np.append(0, recall), np.append(best[:1], best)
    return ax.plot(x, y, drawstyle="steps-pre", linewidth=2, **keywords)[0]


def _raw_and_interpolated(ax: Axes, recall: Array, precision: Array) -> Line2D:
    kept = outline(recall, precision, STRIPS)
    recall, precision = recall[kept], precision[kept]
    best, gains = np.maximum.accumulate(precision[::-1])[::-1], changes(recall)
    line = _staircase(ax, recall[gains], best[gains])
    ax.plot(recall, precision, color=line.get_color(), alpha=0.35, linewidth=1)
    return line


def _chance(ax: Axes, precision: float, recall: float = 1) -> tuple[Artist, str]:
    """A random ranking keeps one precision, up to the recall at which the scored rows run out."""
    (line,) = ax.plot([0, recall], [precision] * 2, color=style.FAINT, linestyle="--", linewidth=1)
    return line, f"chance {spell.rate(precision * recall if recall else 0)}"


def pr_curve(ax: Axes, curve: PrCurve) -> None:
    _axes(ax)
    if np.isnan(curve.recall[:1]).all():
        style.remark(ax, "There are no positives.")
        return
    entries: list[tuple[Artist, str]] = [
        (_raw_and_interpolated(ax, curve.recall, curve.precision), "interpolated")
    ]
    if curve.recall[-1] == 1:
        entries.append(_chance(ax, curve.precision[-1]))
    style.legend(ax, entries)


def pr_result(ax: Axes, result: BinaryResult, point: CountsResult | None = None) -> None:
    """The mark is at `point`, or else at the result's own threshold."""
    _axes(ax)
    part, counts = result.ranked, result.counts
    if not counts.positives:
        style.remark(ax, "There are no positives.")
        return
    tp, fp = corners(part)
    if not len(tp):
        style.remark(ax, "No row has a score.")
        return
    line = _raw_and_interpolated(ax, ratio(tp, counts.positives), share(tp, fp))
    entries: list[tuple[Artist, str]] = [
        (line, f"interpolated curve (plain {_area(result, 'average_precision')})")
    ]
    own = None if part.thresholds is None else part.thresholds.item()
    marked, threshold = point or result, getattr(point, "threshold", own)
    if not np.isnan(marked.precision):
        paint: Any = {"color": line.get_color(), "markeredgecolor": "black", "zorder": 3}
        (dot,) = ax.plot(marked.recall, marked.precision, "o", clip_on=False, **paint)
        named = threshold is not None and not np.isnan(threshold)
        entries.append((dot, f"threshold {threshold!r}" if named else "as predicted"))
    style.legend(ax, [*entries, _chance(ax, *(end.item() for end in curves.chance_line(part)))])


def pr_parts(ax: Axes, average: Average) -> None:
    """Each part's interpolated curve, and their average."""
    setup, parts = average.data.setup, average.ranked
    _axes(ax, f"Interpolated precision by {setup.noun}")
    shown = np.flatnonzero(parts.counts.positives)
    if not len(shown):
        style.remark(ax, "There are no positives.")
        return
    levels = curves.read_levels(101 if len(parts) > _MOST_PARTS else 1001)
    table, entries = curves.interpolated_precision(parts, levels), []
    if len(shown) <= style.MOST_NAMED:
        low, high = ends(values.of_parts(parts, Key.parse("average_precision")))
        names = spell.short_names([setup.classes[part] for part in shown.tolist()], _LONGEST_NAME)
        for part, name in zip(shown.tolist(), names, strict=True):
            line = _staircase(ax, levels, table[part], alpha=0.8)
            line.set_linewidth(1.2)
            area = spell.estimate(low[part], high[part])
            entries.append((line, f"{name}, AP {area}"))
    else:
        some = shown[evenly(len(shown), _MOST_PARTS)]
        lines = [np.column_stack([levels, table[part]]) for part in some]
        alpha = max(0.06, 2 / len(some))
        ax.add_collection(LineCollection(lines, color="C0", alpha=alpha, linewidth=1))
        which = spell.counted(len(shown), setup.noun)
        which = f"{len(some)} of {which}" if len(some) < len(shown) else which
        entries.append((ax.plot([], color="C0", alpha=0.4, linewidth=1)[0], which))
    line = _staircase(ax, levels, average.combine(table.T), color="black")
    style.legend(ax, [*entries, (line, f"average, {_area(average, 'average_precision')}")])


def of_queries(ax: Axes, sides: Mapping[str, RankingResult]) -> None:
    """For each named result, the mean of its queries' interpolated curves."""
    _axes(ax, "Interpolated precision, mean over the queries")
    levels, entries = curves.read_levels(101), []
    for name, result in sides.items():
        if not (figure := result.figure("average_precision")).reason:
            line = _staircase(ax, levels, result.interpolated_precision(levels))
            entries.append((line, f"{name}, MAP {text_of(figure)}".removeprefix(", ")))
    if not entries:
        style.remark(ax, "There is no curve.")
    style.legend(ax, entries)


def usual_iou(result: DetectionResult) -> float:
    """0.5, or else the lowest at which the boxes were matched."""
    setup = result.data.setup
    return 0.5 if setup.has_level(0.5) else min(setup.iou_thresholds)


def of_boxes(ax: Axes, result: DetectionResult) -> None:
    """The interpolated curve of all boxes, and those of the classes that have the most."""
    level, boxes = usual_iou(result), result.to_columns(["true_boxes"])["true_boxes"]
    _axes(ax, f"Interpolated precision at an IoU of {level:g}")
    if not boxes.any():
        style.remark(ax, "There are no true boxes.")
        return
    commonest = np.argsort(-boxes, kind="stable")[: min(np.count_nonzero(boxes), style.MOST_NAMED)]
    names, levels, entries = [result.classes[at] for at in commonest], curves.read_levels(101), []
    for name, shown in zip(names, spell.short_names(names, _LONGEST_NAME), strict=True):
        line = _staircase(ax, levels, result[name].at_iou(level).interpolated_precision(levels))
        line.set(linewidth=1.2, alpha=0.8)
        entries.append((line, shown))
    line = _staircase(
        ax, levels, result.at_iou(level).interpolated_precision(levels), color="black"
    )
    style.legend(ax, [*entries, (line, "all together")])


def comparison(ax: Axes, compared: Comparison) -> None:
    """Both interpolated curves. The gap between them has the colour of the higher one."""
    _axes(ax, "Interpolated precision")
    if compared.curves is None:
        style.remark(ax, "There are no curves to compare.")
        return
    levels, a, b = compared.curves
    kept = np.union1d(outline(levels, a, STRIPS), outline(levels, b, STRIPS))
    x, entries = np.append(0, levels[kept]), []
    sides: dict[Side, tuple[Array, Array]] = {"a": (a[kept], b[kept]), "b": (b[kept], a[kept])}
    for name, (own, other) in sides.items():
        line = _staircase(ax, levels[kept], own)
        top, bottom = (np.append(y[:1], y) for y in (own, np.minimum(own, other)))
        ax.fill_between(x, top, bottom, step="pre", color=line.get_color(), alpha=0.2, linewidth=0)
        if ranking := compared.ranking_of(name):
            entries.append((line, f"{compared.names[name]}, {_area(ranking, 'average_precision')}"))
    style.legend(ax, entries)


def _roc(ax: Axes, fpr: Array, tpr: Array, name: str) -> None:
    style.unit_square(ax, "ROC", "false positive rate", "true positive rate")
    if not len(fpr) or np.isnan(fpr[0] + tpr[0]):
        style.remark(ax, "It takes both positives and negatives.")
        return
    kept = outline(fpr, tpr, STRIPS)
    (line,) = ax.plot(np.append(0, fpr[kept]), np.append(0, tpr[kept]), linewidth=2)
    (chance,) = ax.plot([0, 1], [0, 1], color=style.FAINT, linestyle="--", linewidth=1)
    style.legend(ax, [(line, name), (chance, "chance")])


def roc_curve(ax: Axes, curve: RocCurve) -> None:
    _roc(ax, curve.fpr, curve.tpr, "ROC")


def roc_result(ax: Axes, result: BinaryResult) -> None:
    (tp, fp), counts = corners(result.ranked), result.counts
    _roc(ax, ratio(fp, counts.negatives), ratio(tp, counts.positives), _area(result, "roc_auc"))


def reliability(ax: Axes, curve: CalibrationCurve) -> None:
    """A dot per bin, whose area shows its rows. Calibrated scores lie on the diagonal."""
    style.unit_square(ax, "Calibration", "mean score", "share of positives")
    if not len(curve.count):
        style.remark(ax, "There are no probabilities.")
        return
    (diagonal,) = ax.plot([0, 1], [0, 1], color=style.FAINT, linestyle="--", linewidth=1)
    (line,) = ax.plot(curve.mean_score, curve.positive_share, linewidth=1.5)
    sizes = 10 + 140 * curve.count / curve.count.max()
    ax.scatter(curve.mean_score, curve.positive_share, sizes, color=line.get_color(), clip_on=False)
    error = f"calibration error {'' if curve.exact else 'about '}{spell.rate(curve.error)}"
    style.legend(ax, [(line, error), (diagonal, "calibrated")])
