"""The figures of a period over time, as the alarms fired."""

import math
from collections.abc import Sequence
from datetime import tzinfo
from itertools import pairwise

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.inputs.times import as_datetime, duration_text, from_datetime, read_duration
from streameval.monitor import limits
from streameval.monitor.local_time import CalendarStep, as_local
from streameval.monitor.queries import keyed, responses
from streameval.monitor.queries.classes.totals import ClassTotals
from streameval.monitor.queries.evaluation import WholePeriod
from streameval.monitor.queries.figures import (
    Column,
    Columns,
    Figures,
    by_part,
    without,
)
from streameval.monitor.queries.incidents.alarms import incident_recall
from streameval.monitor.queries.labels.delay import Periods
from streameval.monitor.queries.labels.doubts import Doubt, reason_of
from streameval.monitor.queries.period import Period
from streameval.monitor.queries.totals import Totals

_MOST_POINTS_BY_DEFAULT, _FEWEST_POINTS_AIMED_AT, _INCIDENTS_PER_POINT = 32, 8, 3
_ROUND_STEPS = [
    read_duration("step", text)
    for text in ("1m", "5m", "15m", "1h", "3h", "6h", "12h", "1d", "2d", "7d", "14d", "28d")
]


def series(
    period: Period, step: CalendarStep | None, zone: tzinfo, names: Sequence[str]
) -> Figures:
    """A point for each `step` on the zone's clocks. By default, a step that suits a chart."""
    if (labelled := Periods.of(period).labelled).start < period.start:
        # The figures that need labels have their points in an earlier window.
        period = period.between(*Period.newest(period.stream, period.end - labelled.start).asked)
    own, (start, end) = period.stream.settings.step, _extent(period)
    step = CalendarStep(_default_step(period, end - start)) if step is None else step
    if step.length % own:
        raise InputError(f"step must be a multiple of the stream's step, {duration_text(own)}")
    # A series with no points is worked out as one empty point, so that bad keys are still refused.
    edges = _edges(period, step, zone, start, end) if start < end else np.array([0, own])
    points = _points(period, edges, zone, names)
    return responses.heading(period) | {
        "step": str(step),
        "timezone": str(zone),
        "points": points if start < end else [],
        "versions": _versions(period.with_shadows()),
    }


def _edges(period: Period, step: CalendarStep, zone: tzinfo, start: int, end: int) -> Array:
    """The start of each point that covers some of this time, and the end of the last."""
    first, last = step.number(start, zone), step.number(end - 1, zone)
    if last - first >= limits.SERIES_POINTS:
        raise InputError(
            f"{last - first + 1:,} points would pass the limit of {limits.SERIES_POINTS:,}: "
            "ask for a longer step or a shorter period"
        )
    # Around a change of the clocks, the numbers may be one off.
    edges = step.starts(range(first - 1, last + 3), zone)
    own, watermark = period.stream.settings.step, period.stream.progress.watermark
    if watermark is not None:
        # A folded step goes whole to the point in which it starts, or the first to the next point.
        edges = np.where(
            edges < watermark,
            np.where(edges // own * own == start, start, -(-edges // own) * own),
            edges,
        )
    edges = np.unique(edges)
    return edges[edges.searchsorted(start, "right") - 1 : edges.searchsorted(end) + 1]


def _extent(period: Period) -> tuple[int, int]:
    """From the period's first row to the stream's newest, so that a silence at the end shows."""
    settings, newest = period.stream.settings, period.stream.progress.newest
    if settings.signal == "firings":
        return period.start, period.end
    if newest is None or not len(period.outcomes):
        return 0, 0
    first = max(period.start, int(period.outcomes["step"].min()) * settings.step)
    return first, min(period.end, newest + 1)


def _default_step(period: Period, length: int) -> int:
    settings, points = period.stream.settings, _MOST_POINTS_BY_DEFAULT
    own, incidents = settings.step, int(np.count_nonzero(period.judged))
    if incidents and (settings.truth == "incidents" or settings.signal == "firings"):
        # With one incident to a point, the incident recall would only jump between 0 and 1.
        points = min(points, max(_FEWEST_POINTS_AIMED_AT, incidents // _INCIDENTS_PER_POINT))
    least = max(1, math.ceil(length / points / own)) * own
    return next((step for step in _ROUND_STEPS if step >= least and not step % own), least)


def _points(period: Period, edges: Array, zone: tzinfo, names: Sequence[str]) -> list[Figures]:
    stream, evaluation = period.stream, WholePeriod(period)
    # A local day may begin within one of the stream's steps, as it does in India.
    length = math.gcd(stream.settings.step, *edges[1:-1].tolist())
    whole, labelled, recent = evaluation.periods
    whole = whole.in_steps_of(length)
    periods = (
        Periods(whole, labelled.in_steps_of(length), recent.in_steps_of(length))
        if recent
        else Periods(whole, whole, None)
    )
    if len(whole.outcomes) and stream.settings.signal == "scores":
        first_row = int(whole.outcomes["step"].min()) * length
        edges = edges[edges[1:-1].searchsorted(first_row, "right") :]

    def points_of(entries: Array) -> Array:
        return np.asarray(edges[1:-1].searchsorted(entries["step"] * length, "right"))

    if stream.settings.classes:
        of_classes = ClassTotals(periods, points_of, len(edges) - 1, by_step=True)
        columns = of_classes.columns()
        columns |= of_classes.of_keys(of_classes.read_keys(names, columns))
    else:
        totals = Totals.of(periods, lambda own: points_of(own.outcomes), len(edges) - 1)
        columns = _as_fired(totals, evaluation, edges, names)
    times = [as_local(time, zone) for time in edges.clip(period.start, period.end).tolist()]
    return [
        {"from": start, "to": end} | figures
        for (start, end), figures in zip(pairwise(times), by_part(columns), strict=True)
    ]


def _as_fired(
    totals: Totals, evaluation: WholePeriod, edges: Array, names: Sequence[str]
) -> Columns:
    settings = evaluation.period.stream.settings
    of_alarms = _catches(evaluation, edges) | evaluation.part_alarms.false_alarms_between(edges)
    if evaluation.is_undecided:
        keys_unknown = of_alarms.keys() - {"observed_days"}
        of_alarms = without(of_alarms, keys_unknown, reason_of(Doubt.UNDECIDED))
    columns = totals.columns(settings) | of_alarms
    keys = keyed.read_keys(names, columns)
    keyed.require_no_scores(keys)
    return columns | totals.of_keys(keys, settings)


def _catches(evaluation: WholePeriod, edges: Array) -> Columns:
    """An incident counts once: where it starts, or else in the nearest point."""
    incidents = evaluation.incidents()
    starts = np.array([from_datetime(incident["start"]) for incident in incidents], np.int64)
    outcomes = np.array([incident["outcome"] for incident in incidents], object)
    is_caught, is_pending = outcomes == "caught", outcomes == "pending"
    is_missed = ~is_caught & ~is_pending
    is_open = np.array([incident["end"] is None for incident in incidents], bool)
    places = edges[1:-1].searchsorted(starts, "right")
    caught, missed, pending, still_open = (
        np.bincount(places[flags], minlength=len(edges) - 1)
        for flags in (is_caught, is_missed, is_pending, is_missed & is_open)
    )
    columns = {
        "caught": Column(caught),
        "missed": Column(missed),
        "pending_incidents": Column(pending),
        "open": Column(still_open),
        **incident_recall(caught, missed),
    }
    # What the whole period cannot tell, no point can.
    for key, reason in by_part(evaluation.part_alarms.at(None))[0]["undefined"].items():
        if key in ("caught", "missed", "pending_incidents", "incident_recall"):
            columns = without(columns, [key, "open"] if key == "missed" else [key], reason)
    return columns


def _versions(period: Period) -> list[Figures]:
    """When each version had rows, to the stream's step, as a shadow or live. Oldest first."""
    step, found = period.stream.settings.step, []
    groups = period.stream.origins.by("version", "role").split(period.outcomes)
    for (version, _), own in groups.items():
        start, end = int(own["step"].min()) * step, (int(own["step"].max()) + 1) * step
        found.append(
            {
                "version": version or None,
                "shadow": bool(period.is_shadow[own["origin"][0]]),
                "from": as_datetime(max(start, period.start)),
                "to": as_datetime(min(end, period.end)),
            }
        )
    return sorted(found, key=lambda run: (run["from"], run["shadow"], run["version"] or ""))
