"""The bodies of the responses to reads: a stream's status, metrics, threshold and state."""

import math
from collections.abc import Sequence
from datetime import datetime
from http import HTTPStatus
from itertools import islice

from streameval.accumulators.tasks.binary import binary_of_cells
from streameval.formatting import spell
from streameval.inputs.arrays import describe
from streameval.inputs.labels import listing
from streameval.inputs.times import EARLIEST, LATEST, as_datetime, duration_text
from streameval.metrics.counts import TOLERANCE
from streameval.metrics.families.areas import AVERAGE_PRECISION
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.limits import Refusal
from streameval.monitor.queries.evaluation import (
    NO_INCIDENTS,
    ONLY_FIRED,
    Evaluation,
    Figures,
    all_as_fired,
    as_fired,
    merged,
    unknown,
    what_ifs,
)
from streameval.monitor.queries.period import Period
from streameval.monitor.storage.origins import Field
from streameval.results.counts import OperatingPoint

# Parts that are read together share the fixed cost of each formula, but are all in memory at once.
_PARTS_AT_ONCE = 32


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
        "newest": _time(progress.newest),
        "mark": _time(progress.mark),
    }


def heading(period: Period) -> Figures:
    stream = period.stream
    return {
        "stream": stream.name,
        "truth": stream.settings.truth,
        "from": _time(period.start),
        "to": _time(period.end),
    }


def notes(evaluation: Evaluation) -> list[str]:
    """Warnings that a reader needs before trusting the figures."""
    period, found = evaluation.period, []
    settings, progress = period.stream.settings, period.stream.progress
    for field, name in period.only.items():
        if name not in (known := [one for (one,) in period.stream.origins.by(field).names]):
            found.append(f"No row has the {field} {describe(name)}. There are {listing(known)}.")
    if len(versions := evaluation.versions) > 1:
        found.append(
            f"AP, AUC, curves and what-if figures pool {len(versions)} versions, whose scores may "
            f"not be comparable: {listing([version or '' for version in versions])}."
        )
    counts = evaluation.part.outcomes["counts"].sum(axis=(0, 3))
    if (
        settings.truth == "rows"
        and counts[0, 0]
        and counts[1:, 1].any()
        and not counts[1:, 0].any()
    ):
        found.append(
            "Only rows that fired have labels, so recall and AP are flattered. "
            'If that is by design, use a stream with truth = "verdicts".'
        )
    if outdated := evaluation.outdated:
        found.append(
            f"{spell.rows(outdated)} were folded before an incident of their time changed. Row "
            "counts, AP and AUC keep the truth of that moment; the incident figures are current."
        )
    low, high = evaluation.result.average_precision_bounds
    if high - low > AVERAGE_PRECISION.widest and settings.truth != "verdicts":
        found.append(f"AP is only known to lie between {low:.4f} and {high:.4f}: raise max_bytes.")
    if period.passes_retention:
        found.append(f"The period is cut to the retention of {duration_text(settings.retention)}.")
    if silent := evaluation.silent_incidents:
        found.append(
            f"Missed because the source sent nothing: {spell.counted(silent, 'incident')}."
        )
    if period.too_old:
        found.append(
            f"Not judged, as the start is past the retention: "
            f"{spell.counted(len(period.too_old), 'incident')}."
        )
    newest, allowed_gap = progress.newest, min(settings.horizon, period.end - period.start)
    if newest and newest < period.end and progress.widest_gap > allowed_gap:
        found.append(
            f"The newest stamp, {spell.moment(as_datetime(newest))}, is well ahead of the others. "
            "If it is wrong, ask with from and to, not window."
        )
    return found


def _figures(
    evaluations: Sequence[Evaluation], stream: Stream, threshold: float | None
) -> list[Figures]:
    threshold = stream.settings.threshold if threshold is None else threshold
    fired = all_as_fired(evaluations, stream)
    supposed = what_ifs([(evaluation, threshold) for evaluation in evaluations], stream)
    return [
        merged(
            {field: name or None for field, name in evaluation.part.only.items()},
            figures,
            {"versions": evaluation.versions, "what_if": what_if},
        )
        for evaluation, figures, what_if in zip(evaluations, fired, supposed, strict=True)
    ]


def summary(evaluation: Evaluation, threshold: float | None = None) -> Figures:
    (figures,) = _figures([evaluation], evaluation.period.stream, threshold)
    return heading(evaluation.period) | figures | {"notes": notes(evaluation)}


def metrics(period: Period, by: Field | None, threshold: float | None) -> Figures:
    answer = summary(Evaluation(period, period.whole), threshold)
    if by:
        parts = (Evaluation(period, part) for part in period.parts(by))
        answer["parts"] = []
        while some := list(islice(parts, _PARTS_AT_ONCE)):
            answer["parts"] += _figures(some, period.stream, threshold)
    return answer


def _by_rows(
    evaluation: Evaluation, recall: float | None, budget: float | None
) -> OperatingPoint | str:
    """The best operating point for a recall floor or a budget, or the reason there is none."""
    result = evaluation.result
    if recall is not None:
        if evaluation.period.stream.settings.truth == "verdicts":
            return ONLY_FIRED
        point = result.precision_at_recall(recall)
        return point if point and point.tp + point.fn else "no row is labelled positive"
    assert budget is not None
    if not result.count:
        return "no row has a label"
    most_fp = (budget + TOLERANCE) * evaluation.observed_days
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


def threshold(
    period: Period,
    min_recall: float | None,
    min_incident_recall: float | None,
    max_false_alarms_per_day: float | None,
) -> Figures:
    """The best threshold for a goal, and its figures. Exactly one of the three goals is given."""
    evaluation, stream = Evaluation(period, period.whole), period.stream
    by_incidents = min_recall is None and (
        min_incident_recall is not None or stream.settings.truth == "incidents"
    )
    answer = heading(period) | {"basis": "incidents" if by_incidents else "rows"}
    remarks: Figures = {"versions": evaluation.versions, "notes": notes(evaluation)}
    if not by_incidents:
        point = _by_rows(evaluation, min_recall, max_false_alarms_per_day)
    elif not period.has_incidents:
        point = NO_INCIDENTS
    else:
        found = evaluation.alarms.threshold_for(
            min_incident_recall=min_incident_recall,
            max_false_alarms_per_day=max_false_alarms_per_day,
        )
        point = found or evaluation.alarms.at_threshold(-math.inf).undefined.get(  # type: ignore[assignment]
            "incident_recall", "no threshold reaches it"
        )
    if isinstance(point, str):
        return merged(answer, {"met": False}, unknown(["threshold"], point), remarks)

    figures = evaluation.what_if(math.inf if point.threshold is None else point.threshold)
    if not by_incidents:
        (fired,) = as_fired([evaluation.part.outcomes], stream)
        figures["fp_per_day"] = figures["fp"] / evaluation.observed_days
        if unlabelled := fired["pending"] + fired["expired"]:
            remarks["notes"].append(
                f"Without a label, and so not counted, not even as false alarms: "
                f"{spell.rows(unlabelled)}."
            )
    return merged(answer, {"met": True}, figures, {"threshold": point.threshold}, remarks)


def state(period: Period, threshold: float | None) -> bytes:
    """The labelled rows as a saved `Binary`."""
    settings = period.stream.settings
    if settings.truth == "verdicts":
        raise Refusal(HTTPStatus.CONFLICT, f"{ONLY_FIRED}: a state would claim a recall of 1")
    threshold = settings.threshold if threshold is None else threshold
    evaluation = Evaluation(period, period.whole)
    point = evaluation.result.at_threshold(threshold)
    if not point.exact:
        raise Refusal(
            HTTPStatus.CONFLICT,
            f"the counts at {threshold!r} are not known, since it falls among scores that share a "
            f"cell. The nearest below at which they are is threshold={point.threshold!r}",
        )
    cells = evaluation.part.cells
    exact = period.max_bytes is None and not cells.levels.any()
    budget = None if exact else settings.max_bytes
    return binary_of_cells(cells, point.counts, threshold, budget).to_bytes()
