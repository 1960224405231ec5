"""What the dashboard draws."""

import math

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import SECOND, as_datetime, duration_text
from streameval.metrics import curves, rates
from streameval.metrics.rates import Counts, ratio
from streameval.monitor.queries import responses
from streameval.monitor.queries.evaluation import Evaluation, Figures, as_fired
from streameval.monitor.queries.period import Period

_MOST_BUCKETS = 32
_BUCKET_STEPS = (1, 2, 3, 6, 12, 24, 48, 168)
_MOST_LINES = 8
_MOST_INCIDENTS = 20
_STOPS = 100


def data(period: Period) -> Figures:
    evaluation = Evaluation(period, period.whole)
    names = period.stream.origins.by
    return {
        "metrics": responses.summary(evaluation),
        "parts": [
            dict(part.only)
            | as_fired(part.outcomes, period.stream)
            | Evaluation(period, part).areas()
            for part in period.parts("source")
        ],
        "settings": period.stream.settings.written(),
        "sources": sorted(name for (name,) in names("source").names if name),
        "versions": sorted(name for (name,) in names("version").names if name),
        "series": _series(period),
        "curve": _curve(evaluation),
        "stops": _stops(evaluation),
        "incidents": _incidents(evaluation),
    }


def _series(period: Period) -> Figures | None:
    """Rates as fired, per bucket of steps: for all rows, and for the sources that fire most."""
    outcomes, settings = period.outcomes, period.stream.settings
    if not len(outcomes):
        return None
    steps = outcomes["step"]
    least = math.ceil((steps.max() - steps.min() + 1) / _MOST_BUCKETS)
    width = next((size for size in _BUCKET_STEPS if size >= least), least)
    first = steps.min() // width
    buckets, sources = steps // width - first, period.stream.origins.by("source")
    counts = np.zeros((len(sources.names), buckets.max() + 1, 3, 2), np.int64)
    np.add.at(
        counts, (sources.of_origin[outcomes["origin"]], buckets), outcomes["counts"].sum(axis=3)
    )
    present = np.flatnonzero(counts.any(axis=(1, 2, 3)))
    busiest = present[np.argsort(-counts[present, ..., 1].sum(axis=(1, 2)), kind="stable")]
    shown = sorted(busiest[:_MOST_LINES].tolist(), key=sources.names.__getitem__)
    verdicts = settings.truth == "verdicts"
    lines = [{"source": sources.names[s][0]} | _rates(counts[s], verdicts) for s in shown]
    return {
        "bucket": duration_text(width * settings.step),
        "starts": [
            as_datetime(int(first + n) * width * settings.step) for n in range(counts.shape[1])
        ],
        "all": _rates(counts.sum(axis=0), verdicts),
        "lines": lines if len(present) > 1 else [],
        "sources": len(present),
    }


def _rates(counts: Array, verdicts: bool) -> Figures:
    (quiet, unjudged), (tn, fp), (fn, tp) = counts.transpose(1, 2, 0)
    confusion = Counts(tp, fp, fn, tn)
    return {
        "precision": rates.precision(confusion),
        "recall": np.full(len(tp), np.nan) if verdicts else rates.recall(confusion),
        "alarm_rate": ratio(unjudged + fp + tp, counts.sum(axis=(1, 2))),
        "label_coverage": rates.share(confusion.total, unjudged if verdicts else unjudged + quiet),
    }


def _curve(evaluation: Evaluation) -> Figures | None:
    if (
        evaluation.period.stream.settings.truth == "verdicts"
        or not evaluation.panel.counts.positives[0]
    ):
        return None
    curve = curves.pr_curve(evaluation.panel)
    kept = curves.outline(curve.recall, curve.precision, 300)
    return {
        key: getattr(curve, key)[kept] for key in ("recall", "precision", "interpolated_precision")
    }


def _spread(count: int) -> Array:
    """Places in a list that runs from the highest score, closer together near the top."""
    if not count:
        return np.empty(0, np.int64)
    places = np.append(np.geomspace(1, count, _STOPS), np.linspace(1, count, _STOPS // 2))
    return np.unique(places.round().astype(np.int64)) - 1


def _stops(evaluation: Evaluation) -> list[Figures]:
    """The thresholds of the control, ascending, with what each would have done."""
    period, cells = evaluation.period, evaluation.part.cells
    own = period.stream.settings.threshold
    found = [cells.low[::-1], evaluation.panel.steps.thresholds[::-1]]
    if period.has_incidents:
        found.append(np.array([point.threshold for point in evaluation.alarms._trade_off()]))
    chosen = np.unique(np.concatenate([[own], *(each[_spread(len(each))] for each in found)]))
    chosen = chosen[(chosen >= evaluation.lowest_known) | (chosen == own)]
    return [evaluation.what_if(threshold) for threshold in chosen.tolist()]


def _incidents(evaluation: Evaluation) -> list[Figures]:
    if not evaluation.period.has_incidents:
        return []
    result = evaluation.fired_alarms
    # What fired has a score of 1, so an incident's last record is its first alarm.
    records = dict(zip(result.incidents, result._records, strict=True))
    listed: list[Figures] = []
    spans = sorted(evaluation.period.stream.incidents.items(), key=lambda named: named[1])
    for name, span in reversed(spans):
        if len(listed) < _MOST_INCIDENTS and (record := records.get(span.incident())):
            scores, delays = record
            outcome = "caught" if scores.any() else "missed" if len(scores) else "no data"
            delay = int(delays[-1]) * result._step / SECOND if scores.any() else None
            listed.append({"id": name, "outcome": outcome, "delay": delay} | span.written())
    return listed
