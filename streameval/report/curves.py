"""Precision-recall and ROC curves."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from streameval.formatting import spell as text
from streameval.inputs.arrays import Array
from streameval.metrics.curves import PrCurve, RocCurve, corners, outline
from streameval.metrics.families import areas as ranking
from streameval.metrics.families.rates import ratio, share
from streameval.metrics.parts import Panel
from streameval.report import style
from streameval.results.averages import Average
from streameval.results.binary import BinaryResult
from streameval.results.comparison import Comparison
from streameval.results.counts import CountsResult
from streameval.state.segments import changes

# Finer than the pixels of any plot.
STRIPS = 2000
_MOST_PARTS = 200


def _axes(ax: Axes, title: str = "Precision and recall") -> None:
    style.unit_square(ax, title, "recall", "precision")


def _area(result: Any, key: str) -> str:
    return f"{text.heading(key)} {text.estimate(*result._certain(key))}"


def _steps(ax: Axes, recall: Array, best: Array, **keywords: Any) -> Any:
    """Each precision holds from the recall before up to its own."""
    x, y = np.append(0, recall), np.append(best[:1], best)
    return ax.plot(x, y, drawstyle="steps-pre", linewidth=2, **keywords)[0]


def _raw_and_interpolated(ax: Axes, recall: Array, precision: Array) -> Any:
    kept = outline(recall, precision, STRIPS)
    recall, precision = recall[kept], precision[kept]
    best, gains = np.maximum.accumulate(precision[::-1])[::-1], changes(recall)
    line = _steps(ax, recall[gains], best[gains])
    ax.plot(recall, precision, color=line.get_color(), alpha=0.35, linewidth=1)
    return line


def _chance(ax: Axes, level: float) -> tuple[Artist, str]:
    line = ax.axhline(level, color=style.FAINT, linestyle="--", linewidth=1)
    return line, f"chance {text.rate(level)}"


def pr_curve(ax: Axes, curve: PrCurve) -> None:
    _axes(ax)
    if np.isnan(curve.recall[:1]).all():
        style.remark(ax, "There are no positives.")
        return
    entries = [(_raw_and_interpolated(ax, curve.recall, curve.precision), "interpolated")]
    if curve.recall[-1] == 1:
        entries.append(_chance(ax, curve.precision[-1]))
    style.legend(ax, entries)


def _pr_of_panel(ax: Axes, panel: Panel) -> Any:
    tp, fp = corners(panel)
    return _raw_and_interpolated(ax, ratio(tp, panel.counts.positives), share(tp, fp))


def pr_result(ax: Axes, result: BinaryResult, point: CountsResult | None = None) -> None:
    """The mark is at `point`, or else at the result's own threshold."""
    _axes(ax)
    panel, counts = result._ranked_panel(), result._counts
    if not counts.positives:
        style.remark(ax, "There are no positives.")
        return
    line = _pr_of_panel(ax, panel)
    entries = [(line, f"interpolated curve (plain {_area(result, 'average_precision')})")]
    own = None if panel.thresholds is None else panel.thresholds.item()
    marked, threshold = point or result, getattr(point, "threshold", own)
    if not np.isnan(marked.precision):
        paint = {"color": line.get_color(), "markeredgecolor": "black", "zorder": 3}
        (dot,) = ax.plot(marked.recall, marked.precision, "o", clip_on=False, **paint)
        named = threshold is not None and not np.isnan(threshold)
        entries.append((dot, f"threshold {threshold:.6g}" if named else "as predicted"))
    style.legend(ax, [*entries, _chance(ax, counts.positives / counts.total)])


def pr_parts(ax: Axes, average: Average) -> None:
    """Each part's interpolated curve, and their average."""
    _axes(ax, f"Interpolated precision by {'class' if average._of_classes else 'group'}")
    panel = average._panel
    shown = np.flatnonzero(panel.counts.positives)
    if not len(shown):
        style.remark(ax, "There are no positives.")
        return
    levels = ranking.read_levels(101 if len(panel) > _MOST_PARTS else 1001)
    table, entries = panel.interpolated_precision(levels), []
    if len(shown) <= style.MOST_NAMED:
        for part in shown.tolist():
            line = _steps(ax, levels, table[part], alpha=0.8)
            line.set_linewidth(1.2)
            area = text.estimate(*panel.average_precision[part])
            entries.append((line, f"{text.name(average._names[part])}, AP {area}"))
    else:
        some = shown[np.unique(np.linspace(0, len(shown) - 1, _MOST_PARTS).astype(int))]
        lines = [np.column_stack([levels, table[part]]) for part in some]
        alpha = max(0.06, 2 / len(some))
        ax.add_collection(LineCollection(lines, color="C0", alpha=alpha, linewidth=1))
        kind = "classes" if average._of_classes else "groups"
        which = f"{len(some)} of " * (len(some) < len(shown)) + f"{len(shown):,} {kind}"
        entries.append((ax.plot([], color="C0", alpha=0.4, linewidth=1)[0], which))
    line = _steps(ax, levels, average._combine(table), color="black")
    style.legend(ax, [*entries, (line, f"average, {_area(average, 'average_precision')}")])


def comparison(ax: Axes, compared: Comparison) -> None:
    """Both interpolated curves. The gap between them has the colour of the higher one."""
    _axes(ax, "Interpolated precision")
    if compared._curves is None:
        style.remark(ax, "There are no curves to compare.")
        return
    levels, a, b = compared._curves
    kept = np.union1d(outline(levels, a, STRIPS), outline(levels, b, STRIPS))
    x, entries = np.append(0, levels[kept]), []
    for name, own, other in ("a", a[kept], b[kept]), ("b", b[kept], a[kept]):
        line = _steps(ax, levels[kept], own)
        top, bottom = (np.append(y[:1], y) for y in (own, np.minimum(own, other)))
        ax.fill_between(x, top, bottom, step="pre", color=line.get_color(), alpha=0.2, linewidth=0)
        area = _area(compared._curve(getattr(compared, name)), "average_precision")
        entries.append((line, f"{name}, {area}"))
    style.legend(ax, entries)


def _roc(ax: Axes, fpr: Array, tpr: Array, name: str) -> None:
    style.unit_square(ax, "ROC", "false positive rate", "true positive rate")
    if not len(fpr) or np.isnan(fpr[0] + tpr[0]):
        style.remark(ax, "It takes both positives and negatives.")
        return
    kept = outline(fpr, tpr, STRIPS)
    (line,) = ax.plot(np.append(0, fpr[kept]), np.append(0, tpr[kept]), linewidth=2)
    (chance,) = ax.plot([0, 1], [0, 1], color=style.FAINT, linestyle="--", linewidth=1)
    style.legend(ax, [(line, name), (chance, "chance")], loc="lower right")


def roc_curve(ax: Axes, curve: RocCurve) -> None:
    _roc(ax, curve.fpr, curve.tpr, "ROC")


def roc_result(ax: Axes, result: BinaryResult) -> None:
    (tp, fp), counts = corners(result._panel), result._counts
    _roc(ax, ratio(fp, counts.negatives), ratio(tp, counts.positives), _area(result, "roc_auc"))
