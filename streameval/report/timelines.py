"""Metrics over time, and the trade-off and the noise of an alarm."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from streameval.formatting import spell
from streameval.formatting.alarms import noisiest_first
from streameval.formatting.description import evenly
from streameval.inputs.arrays import Array
from streameval.metrics.keys import headline
from streameval.metrics.sweep import worth_choosing
from streameval.report import style
from streameval.results.alarms import AlarmCurve, AlarmPoint
from streameval.results.course import Course
from streameval.results.firings import FiringFigures, FiringsResult
from streameval.results.groups import GroupedResult, pooled

_MOST_MARKED = 60
_MOST_BARS = 15
_MOST_DATES = 5


def series(ax: Axes, steps: Sequence[tuple[datetime, Any]], course: Course | None = None) -> None:
    is_pooled = bool(steps) and isinstance(steps[0][1], GroupedResult)
    title = "Over time, all slices together" if is_pooled else "Over time"
    style.label(ax, title, "start of the step (UTC)", "")
    if not steps:
        style.remark(ax, "There are no rows.")
        return
    results = [pooled(result) for _, result in steps]
    keys = headline(results[0].data.setup)
    values = np.array([list(result.to_dict(map(str, keys)).values()) for result in results])
    if all(key.metric.range == (0, 1) for key in keys):
        ax.set_ylim(-0.01, 1.03)
    starts = np.array([start.replace(tzinfo=None) for start, _ in steps], "datetime64[us]")
    is_incomplete = np.array(course.incomplete if course else [False] * len(steps))
    # A step with no rows leaves a gap, and no line through it.
    lengths = np.diff(starts)
    gaps = np.flatnonzero(lengths > np.sort(lengths)[:1]) + 1
    complete = np.insert(np.where(is_incomplete[:, None], np.nan, values), gaps, np.nan, axis=0)
    size = 4 if len(steps) <= _MOST_MARKED else 1.5
    lines = ax.plot(np.insert(starts, gaps, starts[gaps]), complete, marker="o", markersize=size)
    entries = [(line, key.heading) for line, key in zip(lines, keys, strict=True)]
    if is_incomplete.any():
        hollow: Any = {"marker": "o", "markersize": size, "fillstyle": "none", "linestyle": ""}
        for line, own in zip(lines, values[is_incomplete].T, strict=True):
            ax.plot(starts[is_incomplete], own, color=line.get_color(), alpha=0.6, **hollow)
        entries.append(
            (Line2D([], [], color=style.FAINT, **hollow | {"markersize": 4}), "incomplete")
        )
    if course and course.periods[1:]:
        times: list[Any] = [period.start.replace(tzinfo=None) for period in course.periods[1:]]
        rules = [ax.axvline(time, color="0.3", linestyle=":", linewidth=1) for time in times]
        entries.append((rules[0], f"change in {course.key.heading}"))
    _date_the_axis(ax, starts)
    style.legend(ax, entries)


def _date_the_axis(ax: Axes, starts: Array) -> None:
    """At even numbers of steps. Matplotlib's own ticks collide where one month meets the next."""
    step = np.diff(starts).min() if len(starts) > 1 else np.timedelta64(1, "D")
    stride = max(1, -(-((starts[-1] - starts[0]) // step) // (_MOST_DATES - 1))) * step
    # A stride of whole days, hours or minutes keeps the labels short.
    for unit in np.timedelta64(1, "D"), np.timedelta64(1, "h"), np.timedelta64(1, "m"):
        if stride > unit > step:
            stride = -(-stride // unit) * unit
            break
    ticks = np.arange(starts[0], starts[-1] + np.timedelta64(1, "us"), stride)
    labels = [spell.moment(tick) for tick in ticks.tolist()]
    at_midnight = all(label.endswith(" 00:00") for label in labels)
    labels = [
        text.removesuffix(" 00:00") if at_midnight else text.replace(" ", "\n") for text in labels
    ]
    ax.set_xticks(ticks, labels, fontsize="small")
    if len(starts) == 1:  # Matplotlib would pad a single date by years
        ax.set_xlim(starts[0] - step, starts[0] + step)


def trade_off(ax: Axes, curve: AlarmCurve, chosen: AlarmPoint | None = None) -> None:
    rate = "false alarms per day, per source"
    style.label(ax, "Incidents against false alarms", rate, "incident recall")
    ax.set_ylim(-0.01, 1.08)
    if not len(curve):
        style.remark(ax, "There are no rows.")
        return
    if np.isnan(curve.incident_recall[-1]):
        style.remark(ax, "There are no incidents to judge by.")
        return
    known = np.flatnonzero(~np.isnan(curve.false_alarms_per_day))
    if not len(known):
        style.remark(ax, "The false alarms per day are undefined.")
        return
    best = np.intersect1d(worth_choosing(curve.caught, curve.false_alarms), known)
    x, y = curve.false_alarms_per_day[best], curve.incident_recall[best]
    end = min(curve.false_alarms_per_day[known[-1]], 1.3 * x.max(initial=0)) or 1
    end = max(end, chosen.false_alarms_per_day if chosen else 0)
    (line,) = ax.plot([0, *x, end], [0, *y, y.max(initial=0)], drawstyle="steps-post", linewidth=2)
    (dots,) = ax.plot(x, y, "o", color=line.get_color(), markersize=5, clip_on=False)
    for at in evenly(len(best), style.MOST_NAMED):
        # With all its digits, since a rounded threshold may catch nothing.
        words, place = repr(curve.thresholds[best[at]].item()), (x[at], y[at])
        ax.annotate(words, place, (6, -11), textcoords="offset points", fontsize="small")
    entries = [(dots, "thresholds worth choosing")]
    if chosen:
        place = chosen.false_alarms_per_day, chosen.incident_recall
        (ring,) = ax.plot(*place, "o", color="C3", fillstyle="none", markersize=12, clip_on=False)
        entries.append((ring, f"threshold {chosen.threshold!r}"))
    style.legend(ax, entries)


def noise(ax: Axes, result: FiringsResult) -> None:
    """A bar for each of the noisiest sources, with what that source caught."""
    ranked = noisiest_first(result.by_source())
    shown: Sequence[tuple[object, FiringFigures]] = ranked[:_MOST_BARS] or [("all firings", result)]
    some = f", the noisiest {len(shown)} of {len(ranked):,}" if len(ranked) > len(shown) else ""
    style.label(ax, f"False alarms by source{some}", "false alarms per day", "")
    rates = [own.false_alarms_per_day for _, own in shown]
    ax.barh(range(len(shown)), rates, height=0.3)
    widest = np.fmax.reduce([0, *rates])  # a rate may be undefined
    # Names stand above their bars, where a long one has the whole width.
    for line, (name, own) in enumerate(shown):
        words = f"{spell.name(str(name))}: caught {own.caught:,} of {own.caught + own.missed:,}"
        text = ax.text(0, line - 0.2, f" {words}", va="bottom", fontsize="small", clip_on=True)
        text.set(parse_math=False, in_layout=False)
    ax.set(yticks=[], ylim=(max(len(shown), 4) - 0.5, -0.9), xlim=(0, 1.05 * widest or 1))
