"""The definitions of the metrics, by brute force in exact fractions. None stands for 0/0."""

import math
import statistics
from fractions import Fraction
from typing import NamedTuple


def ratio(top, bottom):
    return Fraction(top) / bottom if bottom else None


def mean(values, weights=None):
    pairs = [
        (v, w) for v, w in zip(values, weights or [1] * len(values), strict=True) if v is not None
    ]
    return ratio(sum(v * w for v, w in pairs), sum(w for _, w in pairs))


def close(actual, expected, tolerance=1e-12):
    if expected is None:
        return math.isnan(actual)
    return math.isclose(actual, expected, rel_tol=tolerance, abs_tol=tolerance)


class Point(NamedTuple):
    threshold: float | None
    tp: Fraction
    fp: Fraction
    fn: Fraction
    tn: Fraction

    def rates(self):
        _, tp, fp, fn, tn = self
        recall, specificity = ratio(tp, tp + fn), ratio(tn, tn + fp)
        spread = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
        return {
            "count": tp + fp + fn + tn,
            "tp": tp,
            "fp": fp,
            "fn": fn,
            "tn": tn,
            "accuracy": ratio(tp + tn, tp + fp + fn + tn),
            "precision": ratio(tp, tp + fp),
            "recall": recall,
            "f1": ratio(2 * tp, 2 * tp + fp + fn),
            "specificity": specificity,
            "balanced_accuracy": None
            if None in (recall, specificity)
            else (recall + specificity) / 2,
            "mcc": ratio(tp * tn - fp * fn, Fraction(math.sqrt(spread))),
        }

    @property
    def precision(self):
        return ratio(self.tp, self.tp + self.fp)

    @property
    def recall(self):
        return ratio(self.tp, self.tp + self.fn)


class Problem:
    """One binary problem. Rows are (is positive, is predicted positive, score, weight)."""

    def __init__(self, rows, missed=0):
        self.rows = [(y, fired, s, Fraction(w)) for y, fired, s, w in rows if w]
        self.missed = missed
        self.positives = sum(w for y, _, _, w in self.rows if y) + missed
        self.negatives = sum(w for y, _, _, w in self.rows if not y)
        self._points = {}

    def _point(self, threshold, fired):
        tp, fp = (sum(w for y, _, _, w in fired if y == side) for side in (True, False))
        return Point(threshold, tp, fp, self.positives - tp, self.negatives - fp)

    def decided(self):
        return self._point(None, [row for row in self.rows if row[1]])

    def at(self, threshold):
        if threshold not in self._points:
            fired = [row for row in self.rows if threshold is not None and row[2] >= threshold]
            self._points[threshold] = self._point(threshold, fired)
        return self._points[threshold]

    def curve(self):
        return [self.at(t) for t in sorted({s for _, _, s, _ in self.rows}, reverse=True)]

    def average_precision(self):
        return ratio(sum(w * self.at(s).precision for y, _, s, w in self.rows if y), self.positives)

    def roc_auc(self):
        won = sum(
            w * v * Fraction((s > t) + (s >= t), 2)
            for y, _, s, w in self.rows
            for z, _, t, v in self.rows
            if y and not z
        )
        return ratio(won, self.positives * self.negatives)

    def interpolated(self, levels):
        if not self.positives:
            return [None] * len(levels)
        curve = [(point.precision, point.recall + Fraction(1, 10**12)) for point in self.curve()]
        return [max((p for p, reach in curve if reach >= level), default=0) for level in levels]

    def interpolated_average_precision(self):
        found = [(w, self.at(s).recall) for y, _, s, w in self.rows if y]
        best = self.interpolated([recall for _, recall in found])
        return ratio(sum(w * p for (w, _), p in zip(found, best, strict=True)), self.positives)

    def found_in_top(self, k):
        before = self.at(None)
        for point in self.curve():
            size, room = point.tp + point.fp - before.tp - before.fp, k - before.tp - before.fp
            if room <= size:
                return before.tp + (point.tp - before.tp) * room / size
            before = point
        return before.tp


def overlaps(source, begin, incident, step, tolerance):
    """Whether a source's step, which starts at `begin`, meets the incident or its tolerance."""
    start, end, where = incident
    is_in_time = begin + step > start - tolerance and (end is None or begin <= end)
    return where in (None, source) and is_in_time


def reaching(incidents, start, end, tolerance=0):
    return [i for i in incidents if i[0] - tolerance < end and (i[1] is None or i[1] >= start)]


def is_recent(incident, present, rearm):
    start, end, _ = incident
    return present - start < rearm and (end is None or end >= present)


def span_of(rows, step):
    begins = [time // step * step for _, time, _ in rows]
    return min(begins, default=0), max(begins, default=-step) + step


def incident_figures(judged, first_alarm, present, step, rearm):
    """`first_alarm` gives the start of the first step that catches an incident, or None."""
    alarms = [(incident, first_alarm(incident)) for incident in judged]
    delays = [at - i[0] // step * step for i, at in alarms if at is not None]
    missed = sum(at is None and not is_recent(i, present, rearm) for i, at in alarms)
    return {
        "caught": len(delays),
        "missed": missed,
        "incident_recall": ratio(len(delays), len(delays) + missed),
        "time_to_detect": statistics.median(delays) if delays else None,
    }


def are_misnamed(incidents, sources):
    return bool(sources) and all(i[2] is not None and i[2] not in sources for i in incidents)


def judge_alarms(rows, incidents, threshold, step, rearm, tolerance, span=None):
    """Rows are (source, time, score) and incidents (start, end, source), all in seconds.

    For one source of several, `span` is that of all their rows.
    """
    start, end = span or span_of(rows, step)
    observed = {(source, time // step * step) for source, time, _ in rows}
    firing = {(source, time // step * step) for source, time, score in rows if score >= threshold}

    def first_alarm(incident):
        hits = (at for source, at in firing if overlaps(source, at, incident, step, tolerance))
        return min(hits, default=None)

    def periods(steps, but_under=()):
        return {
            (source, at // rearm)
            for source, at in steps
            if not any(overlaps(source, at, incident, step, tolerance) for incident in but_under)
        }

    judged = reaching(incidents, start, end, tolerance) if start < end else []
    found = incident_figures(judged, first_alarm, end, step, rearm)
    sources = {source for source, _ in observed}
    if span is None and are_misnamed(incidents, sources):
        found["incident_recall"] = None
    false = len(periods(firing, incidents))
    days = Fraction(len(periods(observed, [i for i in incidents if i[1] is None])) * rearm, 86_400)
    every_period = range(start // rearm, (end - step) // rearm + 1)
    is_log = firing == observed and len(periods(observed)) < len(sources) * len(every_period)
    return found | {
        "false_alarms": false,
        "false_alarms_per_day": None if is_log and false else ratio(false, days),
        "time_in_alarm": None if is_log else ratio(len(firing), len(observed)),
    }
