"""Metrics over time, and the trade-off and the noise of an alarm."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from streameval.formatting import spell
from streameval.formatting.alarms import noisiest_first
from streameval.formatting.description import evenly
from streameval.metrics.keys import headline
from streameval.metrics.sweep import worth_choosing
from streameval.report import style
from streameval.results.alarms import AlarmCurve, AlarmPoint
from streameval.results.firings import FiringFigures, FiringsResult
from streameval.results.groups import GroupedResult, pooled

_MOST_MARKED = 60
_MOST_BARS = 15


def series(ax: Axes, steps: Sequence[tuple[datetime, Any]]) -> None:
    is_pooled = bool(steps) and isinstance(steps[0][1], GroupedResult)
    title = "Over time, all slices together" if is_pooled else "Over time"
    style.label(ax, title, "start of the step (UTC)", "")
    ax.set_ylim(-0.01, 1.03)
    if not steps:
        style.remark(ax, "There are no rows.")
        return
    results = [pooled(result) for _, result in steps]
    keys = headline(results[0].data.setup)
    values = np.array([list(result.to_dict(map(str, keys)).values()) for result in results])
    starts = np.array([start.replace(tzinfo=None) for start, _ in steps], "datetime64[us]")
    # A step with no rows leaves a gap, and no line through it.
    lengths = np.diff(starts)
    gaps = np.flatnonzero(lengths > np.sort(lengths)[:1]) + 1
    starts, values = np.insert(starts, gaps, starts[gaps]), np.insert(values, gaps, np.nan, axis=0)
    lines = ax.plot(starts, values, marker="o", markersize=4 if len(steps) <= _MOST_MARKED else 1.5)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))  # type: ignore[no-untyped-call]
    if len(steps) == 1:  # Matplotlib would pad a single date by years
        ax.set_xticks(starts, [spell.moment(steps[0][0])])
    style.legend(ax, [(line, key.heading) for line, key in zip(lines, keys, strict=True)])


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
    style.legend(ax, entries, loc="lower right")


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
