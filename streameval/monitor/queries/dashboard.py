"""What the dashboard shows and no public route gives: names, silences, outcomes and a curve."""

import time

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import DAY, SECOND, as_datetime
from streameval.metrics import curves
from streameval.monitor.queries import responses
from streameval.monitor.queries.evaluation import WholePeriod
from streameval.monitor.queries.figures import Figures
from streameval.monitor.queries.labels.doubts import Claim
from streameval.monitor.queries.period import Period
from streameval.monitor.queries.tags.breakdown import counts_by_tag
from streameval.monitor.storage.origins import FIELDS

_CURVE_STRIPS = 300


def details(period: Period) -> Figures:
    stream, evaluation, now = period.stream, WholePeriod(period), time.time_ns() // 1000
    oldest, newest = stream.progress.oldest, stream.progress.newest
    return {
        "now": as_datetime(now),  # the browser's clock may be wrong
        "oldest": None if oldest is None else as_datetime(oldest),
        "newest": None if newest is None else as_datetime(newest),
        "pinned": _pinned(evaluation),
        "silent": _has_stopped(period, now),
        "names": {
            field: sorted(name for (name,) in stream.origins.by(field).names if name)
            for field in FIELDS
        },
        "tags": sorted(stream.tags.by_name),
        "has_weights": stream.progress.weighted > 0,
        "version_count": len(stream.origins.by("version").names),  # no version counts as one
        "sources": _sources(period),
        "incidents": [] if stream.settings.classes else evaluation.incidents(),
        "curve": _curve(evaluation),
    }


def tags(period: Period) -> list[Figures]:
    """For each tag: how many values have rows, how many were tested, and the surely worse."""
    found = []
    for name, parts in counts_by_tag(period.of_kept_rows()):
        listed, tested = parts.listed, int(parts.shortfalls.tested.sum())
        largest = parts.verdict(int(parts.rows.argmax()))
        found.append(
            {
                "tag": name,
                "values": len(listed),
                "tested": tested,
                "worse": [parts.names[part] for part in parts.worse.tolist()],
                "why_untested": None if tested else largest["undefined"]["worse_in"],
            }
        )
    return found


def _pinned(evaluation: WholePeriod) -> Figures:
    """The fixed times that give the period's leading figures again."""
    period = evaluation.period
    heading = responses.heading(period)
    if evaluation.periods.recent and period.window is not None:
        return {"from": heading["labelled_from"], "to": heading["labelled_to"]}
    # Without a `to`, the incidents after the newest row count too.
    starts = period.incidents.firsts[period.judged]
    if len(starts) and starts.max() >= period.end:
        return {"from": heading["from"], "to": as_datetime(int(starts.max()) + SECOND)}
    return {"from": heading["from"], "to": heading["to"]}


def _longest_normal_pause(outcomes: Array, step: int) -> int:
    """Twice the pause that 95% of the pauses between steps with rows stay within."""
    pauses = np.diff(np.unique(outcomes["step"]))
    return 2 * step * (int(np.quantile(pauses, 0.95, method="higher")) if len(pauses) else 1)


def _has_stopped(period: Period, now: int) -> bool:
    """A stream of firings may be silent because all is well."""
    settings, newest = period.stream.settings, period.stream.progress.newest
    if newest is None or settings.signal == "firings":
        return False
    allowed = min(_longest_normal_pause(period.outcomes, settings.step), DAY + settings.step)
    return now - newest > allowed


def _sources(period: Period) -> list[Figures]:
    """Each source, the end of its last step with rows, and whether it stopped before the others."""
    settings, newest = period.stream.settings, period.stream.progress.newest
    # A source that has left a version or a tag, or has had nothing to fire about, is not silent.
    if newest is None or settings.signal == "firings" or {*period.only} - {"source"}:
        return []
    grouping = period.stream.origins.by("source")
    heard, found = grouping.split(period.outcomes), []
    for name in sorted(grouping.names[n] for n in np.unique(grouping.of_origin[period.origins])):
        if name in heard:
            last = (int(heard[name]["step"].max()) + 1) * settings.step
            pause = min(period.end, newest) - last
            silent = pause > _longest_normal_pause(heard[name], settings.step)
            found.append({"source": name[0], "last": as_datetime(last), "silent": silent})
        else:  # in a period of the past, the source may not have begun yet
            found.append({"source": name[0], "last": None, "silent": period.end > newest})
    return found


def _curve(evaluation: WholePeriod) -> Figures | None:
    """The trade-off that suits the stream's truth. `x` and `y` name its axes."""
    settings = evaluation.period.stream.settings
    if settings.signal == "firings" or settings.classes:
        return None
    if settings.truth == "incidents":
        x, y = "false_alarms_per_day", "incident_recall"
        points = evaluation.sweep.trade_off()
        known = ~np.isnan(points[x] + points[y])
        thresholds, xs, ys = (points[key][known] for key in ("thresholds", x, y))
        kept = curves.outline(ys, xs, _CURVE_STRIPS)
    elif not evaluation.why_not(Claim.SCORES) and evaluation.result.counts.positives:
        x, y = "recall", "precision"
        curve = evaluation.result.pr_curve()
        thresholds, xs, ys = curve.thresholds, curve.recall, curve.precision
        kept = curves.outline(xs, ys, _CURVE_STRIPS)
    else:
        return None
    found = {"x": x, "y": y, "thresholds": thresholds[kept], x: xs[kept], y: ys[kept]}
    return found if len(kept) else None
