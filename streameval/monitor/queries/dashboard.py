"""The data that the dashboard draws."""

import math

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import as_datetime, duration_text
from streameval.metrics import curves
from streameval.monitor.queries import responses
from streameval.monitor.queries.evaluation import Evaluation
from streameval.monitor.queries.figures import Figures
from streameval.monitor.queries.period import Period
from streameval.monitor.queries.rates import as_fired, why_no_recall

_SERIES_KEYS = ("precision", "recall", "alarm_rate", "label_coverage")
_MOST_BUCKETS = 32
_BUCKET_STEPS = (1, 2, 3, 6, 12, 24, 48, 168)
_MOST_LINES = 8
_MOST_INCIDENTS = 20
_STOPS = 100


def data(period: Period) -> Figures:
    evaluation = Evaluation(period)
    names = period.stream.origins.by
    return {
        "metrics": responses.summary(evaluation),
        "parts": [
            {key: value for key, value in part.items() if key != "what_if"}
            for part in responses.metrics(period, "source", None)["parts"]
        ],
        "settings": period.stream.settings.written(),
        "sources": sorted(name for (name,) in names("source").names if name),
        "versions": sorted(name for (name,) in names("version").names if name),
        "series": _series(period),
        "curve": _curve(evaluation),
        "stops": _stops(evaluation),
        "incidents": evaluation.incidents()[::-1][:_MOST_INCIDENTS],
    }


def _series(period: Period) -> Figures | None:
    """Rates as fired, per bucket of steps: for all rows, and for the sources that fire most."""
    outcomes, settings = period.outcomes, period.stream.settings
    if not len(outcomes):
        return None
    steps = outcomes["step"]
    least = math.ceil((steps.max() - steps.min() + 1) / _MOST_BUCKETS)
    width = next((size for size in _BUCKET_STEPS if size >= least), least)
    buckets = range(int(steps.min()) // width, int(steps.max()) // width + 1)

    def rates(own: Array) -> Figures:
        places = own["step"] // width
        figures = as_fired([own[places == bucket] for bucket in buckets], period.stream)
        return {key: [each[key] for each in figures] for key in _SERIES_KEYS}

    sources = period.stream.origins.by("source").split(outcomes)
    busiest = sorted(sources, key=lambda name: -sources[name]["counts"][:, :, 1].sum())
    shown = sorted(busiest[:_MOST_LINES]) if len(sources) > 1 else []
    return {
        "bucket": duration_text(width * settings.step),
        "starts": [as_datetime(bucket * width * settings.step) for bucket in buckets],
        "all": rates(outcomes),
        "lines": [{"source": name[0]} | rates(sources[name]) for name in shown],
        "sources": len(sources),
    }


def _curve(evaluation: Evaluation) -> Figures | None:
    if why_no_recall(evaluation.period.stream.settings) or not evaluation.result.counts.positives:
        return None
    curve = evaluation.result.pr_curve()
    kept = curves.outline(curve.recall, curve.precision, 300)
    return {
        key: getattr(curve, key)[kept] for key in ("recall", "precision", "interpolated_precision")
    }


def _spread(count: int) -> Array:
    """Sample positions in a list sorted by descending score, more densely near the top."""
    if not count:
        return np.empty(0, np.int64)
    places = np.append(np.geomspace(1, count, _STOPS), np.linspace(1, count, _STOPS // 2))
    return np.unique(places.round().astype(np.int64)) - 1


def _stops(evaluation: Evaluation) -> list[Figures]:
    """The slider's thresholds, ascending, each with its what-if figures."""
    period, cells = evaluation.period, evaluation.cells
    own = period.stream.settings.threshold
    found = [cells.low[::-1], evaluation.result.data.parts.cuts.thresholds[::-1]]
    if period.has_incidents and period.stream.settings.signal == "scores":
        found.append(np.array([point.threshold for point in evaluation.alarms.trade_off()]))
    chosen = np.unique(np.concatenate([[own], *(each[_spread(len(each))] for each in found)]))
    chosen = chosen[(chosen >= evaluation.lowest_known) | (chosen == own)]
    return [evaluation.what_if(threshold) for threshold in chosen.tolist()]
