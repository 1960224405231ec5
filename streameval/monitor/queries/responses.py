"""The bodies of the responses to reads: a stream's status, metrics and threshold."""

import math
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from streameval.errors import InputError
from streameval.formatting import spell
from streameval.inputs.times import EARLIEST, LATEST, as_datetime
from streameval.metrics.counts import TOLERANCE, ratio
from streameval.metrics.keys import Key
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries.changes.dropped import Drops
from streameval.monitor.queries.evaluation import Breakdown, WholePeriod
from streameval.monitor.queries.figures import Figures, by_part, merged, unknown
from streameval.monitor.queries.keyed import read_keys
from streameval.monitor.queries.labels.delay import Periods, labelled_to
from streameval.monitor.queries.labels.doubts import Claim, Doubt, reason_of
from streameval.monitor.queries.notes import notes
from streameval.monitor.queries.period import TAG_PREFIX, Period
from streameval.monitor.queries.tags.breakdown import TagBreakdown
from streameval.monitor.storage.origins import FIELDS
from streameval.results.counts import OperatingPoint


def _time(time: int | None) -> datetime | None:
    return as_datetime(time) if time is not None and EARLIEST < time < LATEST else None


def status(stream: Stream) -> Figures:
    progress = stream.progress
    return {
        "stream": stream.name,
        "settings": stream.settings.written(),
        "predictions": progress.predictions,
        "labels": progress.labels,
        "waiting_labels": progress.waiting_labels,
        "unmatched_labels": progress.unmatched_labels,
        "erased": progress.erased,
        "weighted_predictions": progress.weighted,
        "tags": sorted(stream.tags.by_name),
        "newest": _time(progress.newest),
        "mark": _time(progress.watermark),
    }


def heading(period: Period) -> Figures:
    stream, (_, labelled, recent) = period.stream, Periods.of(period)
    return {
        "stream": stream.name,
        "truth": stream.settings.truth,
        "signal": stream.settings.signal,
        "unlabelled": stream.settings.unlabelled,
        "weighted": period.weighted,
        "from": _time(period.start),
        "to": _time(period.end),
        "labelled_from": _time(labelled.start),
        "labelled_to": _time(labelled_to(stream) if recent else period.end),
    }


def naming(parts: Breakdown, by: str | None, part: int) -> Figures:
    """The source, version and tags that select a part's rows."""
    only = {**parts.period.only, **({by: parts.names[part]} if by else {})}
    role = {"shadow": bool(parts.is_shadow[part])} if "version" in only else {}
    return {field: name or None for field, name in only.items()} | role


def _parts(
    parts: Breakdown, by: str | None, threshold: float | None, keys: Sequence[Key]
) -> list[Figures]:
    fired = by_part(parts.as_fired | parts.of_keys(keys))
    supposed, found = parts.what_ifs(threshold, keys), []
    for part in parts.listed if by else [0]:
        found.append(
            merged(
                naming(parts, by, part),
                fired[part],
                {"versions": parts.part_versions[part], "what_if": supposed[part]},
                parts.verdict(part) if isinstance(parts, TagBreakdown) else {},
            )
        )
    return found


def shadows(period: Period) -> list[str]:
    """The versions that have shadow rows in the period."""
    origins = period.stream.origins
    if not origins.shadows:
        return []
    present = np.unique(period.with_shadows().outcomes["origin"]).tolist()
    return sorted({origins.pairs[number].version for number in origins.shadows & {*present}})


def summary(
    evaluation: WholePeriod, threshold: float | None = None, keys: Sequence[Key] = ()
) -> Figures:
    period = evaluation.period
    unobserved = period.incidents.oldest_first(period.unobserved)
    (figures,) = _parts(evaluation, None, threshold, keys)
    drops, doubts = Drops(evaluation.labelled), int(evaluation.totals.doubts[0])
    return merged(
        heading(period),
        figures,
        drops.figures(doubts),
        evaluation.missed(),
        {
            "unobserved_incidents": len(unobserved),
            "unobserved": period.incidents.written(unobserved),
            "what_if": merged(figures["what_if"], evaluation.missed_at(threshold)),
            "shadows": shadows(period),
            "waiting_labels": period.stream.progress.waiting_labels,
            "notes": [*drops.notes(doubts), *notes(evaluation, keys)],
        },
    )


def broken_down(period: Period, by: str) -> tuple[Period, Breakdown]:
    """The period that the parts cover, and the parts."""
    for field in FIELDS:
        if by == field:
            return period, Breakdown(period, field)
    period = period.of_kept_rows()
    return period, TagBreakdown(period, by.removeprefix(TAG_PREFIX))


def metrics(
    period: Period, by: str | None, threshold: float | None, names: Sequence[str] = ()
) -> Figures:
    """`by` is "source", "version" or a tag such as "tag.country"."""
    parts = None
    if by:
        period, parts = broken_down(period, by)
    evaluation = WholePeriod(period)
    keys = read_keys(names, evaluation.as_fired)
    answer = summary(evaluation, threshold, keys)
    if parts:
        answer["parts"] = _parts(parts, by, threshold, keys)
    if by == "version" and answer["shadows"]:
        answer["notes"].append(
            "Each version is judged on its own rows, which may differ in time and in labels. "
            "To choose between a shadow and the live version, use compare."
        )
    return answer


def _by_rows(
    evaluation: WholePeriod, recall: float | None, budget: float | None
) -> OperatingPoint | str:
    """The best operating point for a recall floor or a budget, or the reason there is none."""
    result = evaluation.result
    if reason := evaluation.why_not(Claim.PRECISION if recall is None else Claim.SCORES):
        return reason
    if recall is not None:
        point = result.precision_at_recall(recall)
        return point if point and point.tp + point.fn else "no row is labelled positive"
    assert budget is not None
    if not result.count:
        return "no row has a label"
    most_fp = (budget + TOLERANCE) * evaluation.days_of_false_positives
    point = (
        result.chosen(lambda candidates: candidates.recall_within(most_fp)) or result.never_firing
    )
    if point.threshold is not None and point.threshold < evaluation.lowest_known:
        thresholds = result.data.parts.cuts.thresholds
        known = thresholds[thresholds >= evaluation.lowest_known]
        return (
            evaluation.result.at_threshold(float(known[0]))
            if len(known)
            else "no threshold was fully judged"
        )
    return point


def _by_incidents(
    evaluation: WholePeriod, recall: float | None, budget: float | None
) -> float | str | None:
    """The best threshold, None if it is best never to fire, or the reason there is none."""
    if not evaluation.period.has_incidents:
        return evaluation.period.why_no_incidents
    try:
        best = evaluation.sweep.best(recall, budget)
    except InputError as unknown_rate:
        return str(unknown_rate)
    if best is not None:
        return None if math.isnan(best) else best
    # Where even the lowest threshold leaves the goal's figure undefined, that is the reason.
    goal = "false_alarms_per_day" if recall is None else "incident_recall"
    lowest = evaluation.part_alarms.at(-math.inf)[goal]
    return str(lowest.reason(0)) if np.isnan(lowest.values[0]) else "no threshold reaches it"


def threshold(
    period: Period,
    min_recall: float | None,
    min_incident_recall: float | None,
    max_false_alarms_per_day: float | None,
) -> Figures:
    """The best threshold for a goal, and its figures. Exactly one of the three goals is given."""
    evaluation, stream = WholePeriod(period), period.stream
    by_incidents = min_recall is None and (
        min_incident_recall is not None or stream.settings.truth == "incidents"
    )
    answer = heading(period) | {"basis": "incidents" if by_incidents else "rows"}
    remarks: Figures = {"versions": evaluation.versions, "notes": notes(evaluation)}
    best: float | str | None
    if stream.settings.signal == "firings":
        best = reason_of(Doubt.FIRINGS)
    elif by_incidents:
        best = _by_incidents(evaluation, min_incident_recall, max_false_alarms_per_day)
    else:
        point = _by_rows(evaluation, min_recall, max_false_alarms_per_day)
        best = point if isinstance(point, str) else point.threshold
    if isinstance(best, str):
        return merged(answer, {"met": False}, unknown(["threshold"], best), remarks)

    chosen = math.inf if best is None else best
    figures = merged(evaluation.what_if(chosen), evaluation.missed_at(chosen))
    if not by_incidents:
        figures["fp_per_day"] = ratio(figures["fp"], evaluation.days_of_false_positives).item()
        missing = int(evaluation.totals.missing(stream.settings)[0])
        if missing and stream.settings.unlabelled == "unknown":
            remarks["notes"].append(
                f"The false positives per day allow for {spell.rows(missing)} without a label, "
                "taken to be like the labelled ones. The counts leave those out."
            )
    return merged(answer, {"met": True}, figures, {"threshold": best}, remarks)
