"""The metrics of one part of a period: as the alarms fired, and at any other threshold."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics import values
from streameval.metrics.alarms import Judgement
from streameval.metrics.counts import Counts
from streameval.metrics.datasets import Datasets
from streameval.metrics.keys import shown
from streameval.metrics.parts import Parts
from streameval.metrics.record import Shown
from streameval.monitor.ingest.incidents import Span
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries.period import Part, Period
from streameval.results.alarms import AlarmPoint, AlarmsResult
from streameval.results.binary import BinaryResult
from streameval.state.peaks import Peaks

Figures = dict[str, Any]

ONLY_FIRED = "only alarms that fired are judged, so what was missed is unknown"
NO_INCIDENTS = "no incidents are filed for this stream"
INCIDENT_KEYS = [field.name for field in fields(AlarmPoint) if field.name != "threshold"]

_ROW_KEYS = {str(key): key for key in shown(Shown.STANDARD, has_scores=False)}
_KNOWN_FROM_VERDICTS = ("count", "tp", "fp", "precision")
_NEVER_JUDGED = "rows above this threshold did not fire, and were never judged"


def merged(*pieces: Figures) -> Figures:
    """Merge figures. Later values win, and all reasons are gathered under `undefined`."""
    found = {key: value for piece in pieces for key, value in piece.items() if key != "undefined"}
    return found | {"undefined": {k: v for p in pieces for k, v in p.get("undefined", {}).items()}}


def unknown(keys: Sequence[str], reason: str) -> Figures:
    return dict.fromkeys(keys, math.nan) | {"undefined": dict.fromkeys(keys, reason)}


def _share(name: str, part: int, whole: int, reason: str) -> Figures:
    return {name: part / whole} if whole else unknown([name], reason)


def _confusion(by_label_and_decision: Array) -> Counts:
    (tn, fp), (fn, tp) = by_label_and_decision[1:].tolist()
    return Counts(tp, fp, fn, tn)


def _row_figures(confusions: Sequence[Counts], stream: Stream) -> Iterator[Figures]:
    """The counts and rates of each confusion matrix. Each formula runs once, on all of them."""
    parts = Parts.of_counts(Counts(*np.array(confusions, np.int64).reshape(-1, 4).T))
    known = _KNOWN_FROM_VERDICTS if stream.settings.truth == "verdicts" else _ROW_KEYS
    unknowable = unknown([name for name in _ROW_KEYS if name not in known], ONLY_FIRED)
    columns = [values.of_parts(parts, key).tolist() for key in _ROW_KEYS.values()]
    # The reason for a NaN depends only on which of the four counts are zero.
    reasons: dict[tuple[bool, ...], dict[str, str | None]] = {}
    for confusion, *numbers in zip(confusions, *columns, strict=True):
        figures = dict(zip(_ROW_KEYS, numbers, strict=True))
        if (pattern := tuple(map(bool, confusion))) not in reasons:
            alone = Datasets.of_parts(Parts.of_counts(confusion))
            undefined = (name for name, number in figures.items() if math.isnan(number))
            reasons[pattern] = {n: values.why_undefined(alone, _ROW_KEYS[n]) for n in undefined}
        yield merged(figures, {"undefined": reasons[pattern]}, unknowable)


def as_fired(each: Sequence[Array], stream: Stream) -> list[Figures]:
    """For each array of outcomes, the counts and rates of the alarms as they fired."""
    totals = [_totals(outcomes, stream) for outcomes in each]
    rates = _row_figures([confusion for confusion, _ in totals], stream)
    return [merged(own, traffic) for own, (_, traffic) in zip(rates, totals, strict=True)]


def _totals(outcomes: Array, stream: Stream) -> tuple[Counts, Figures]:
    """The confusion matrix of the labelled rows, and how many rows came, fired and lack a label."""
    counts = outcomes["counts"].sum(axis=3)
    every, mark = counts.sum(axis=0), stream.progress.mark
    past = (
        counts[outcomes["step"] * stream.settings.step < mark] if mark is not None else counts[:0]
    )
    # With verdicts, a row that did not fire needs no label.
    awaited = slice(1 if stream.settings.truth == "verdicts" else 0, None)
    unlabelled, expired = int(every[0, awaited].sum()), int(past[:, 0, awaited].sum())
    rows, fired, confusion = int(every.sum()), int(every[:, 1].sum()), _confusion(every)
    return confusion, merged(
        {"predictions": rows, "fired": fired},
        _share("alarm_rate", fired, rows, "there are no rows"),
        {"pending": unlabelled - expired, "expired": expired},
        _share(
            "label_coverage", confusion.total, confusion.total + unlabelled, "no row needs a label"
        ),
    )


class Evaluation:
    def __init__(self, period: Period, part: Part) -> None:
        self.period, self.part, self._stream = period, part, period.stream

    @cached_property
    def result(self) -> BinaryResult:
        """The scores and counts. The counts name a threshold only if all steps used that one."""
        outcomes = self.part.outcomes
        counts = _confusion(outcomes["counts"].sum(axis=(0, 2)))
        used = np.unique(outcomes["threshold"][outcomes["counts"][:, 1:].any(axis=(1, 2, 3))])
        thresholds = used if len(used) == 1 else None
        return BinaryResult(Datasets.of_parts(Parts.of_counts(counts, self.part.cells, thresholds)))

    @cached_property
    def lowest_known(self) -> float:
        """The lowest threshold for which every row that would fire can have a label."""
        settings, part = self._stream.settings, self.part
        if settings.truth != "verdicts":
            return -math.inf
        unfired = part.outcomes["highest_unfired"].max(initial=-np.inf)
        used = part.cells.low.min(
            initial=part.outcomes["threshold"].min(initial=settings.threshold)
        )
        return max(float(used), math.nextafter(unfired, math.inf))

    def _alarms(self, peaks: Array, column: str, spans: list[Span]) -> Judgement:
        settings, sources = self._stream.settings, self._stream.origins.by("source")
        scores = peaks[column].astype(np.float64)
        found = Peaks.of_rows([(sources.of_origin[peaks["origin"]], peaks["step"], scores)])
        names = [sources.names[part][0] for part in found.segments.parts.tolist()]
        incidents = tuple(span.incident() for span in spans)
        return Judgement(
            found.compacted(),
            names,
            incidents,
            settings.alarm_step,
            settings.rearm,
            settings.tolerance,
        )

    def _judged_alarms(self, column: str) -> AlarmsResult:
        part = self.part
        own = self._alarms(part.peaks, column, part.nearby)
        if (
            part.longer_peaks is None
            and part.incidents == part.nearby
            and "version" not in part.only
        ):
            return AlarmsResult(own)
        around = part.peaks if part.longer_peaks is None else part.longer_peaks
        judge = self._alarms(around, column, part.incidents)
        if "version" in part.only:  # a version cannot miss what happened while another ran
            silent = set(AlarmsResult(judge).silent)
            ran = [span for span in part.incidents if span.incident() not in silent]
            judge = self._alarms(around, column, ran)
        return AlarmsResult(replace(own, catches=judge))

    @cached_property
    def alarms(self) -> AlarmsResult:
        return self._judged_alarms("score")

    @cached_property
    def fired_alarms(self) -> AlarmsResult:
        """The alarms as they fired: the score is 1 where a row fired, and 0 elsewhere."""
        return self._judged_alarms("fired")

    @cached_property
    def observed_days(self) -> float:
        return self._alarms(self.period.peaks, "score", []).observed_days

    def incident_figures(
        self, which: Literal["alarms", "fired_alarms"], threshold: float
    ) -> Figures:
        if not self.period.has_incidents:
            return unknown(INCIDENT_KEYS, NO_INCIDENTS)
        point = getattr(self, which).at_threshold(threshold)
        figures = point.to_dict(INCIDENT_KEYS)
        undefined = [key for key, value in figures.items() if math.isnan(value)]
        return merged(figures, {"undefined": {key: point.figure(key).reason for key in undefined}})

    def areas(self) -> Figures:
        result, keys = self.result, self.result.area_keys
        if self._stream.settings.truth == "verdicts":
            bounds = {f"{key}_bounds": [math.nan] * 2 for key in keys}
            return merged(unknown(keys, ONLY_FIRED), bounds, {"exact": result.exact})
        # Reading the bounds gives no warning if they are wide. The notes say so instead.
        bounds = {key: list(result.to_dict(f"{key}_bounds").values()) for key in keys}
        undefined = [key for key in keys if math.isnan(bounds[key][0])]
        return merged(
            {key: sum(ends) / 2 for key, ends in bounds.items()},
            {f"{key}_bounds": ends for key, ends in bounds.items()},
            {"undefined": {key: result.figure(key).reason for key in undefined}},
            {"exact": result.exact},
        )

    def what_if(self, threshold: float) -> Figures:
        """The figures had this threshold applied to all rows. At infinity, no row fires."""
        return what_ifs([(self, threshold)], self._stream)[0]

    @cached_property
    def versions(self) -> list[str | None]:
        pairs = self._stream.origins.pairs
        present = {pairs[n][1] for n in np.unique(self.part.outcomes["origin"]).tolist()}
        return [version or None for version in sorted(present)]

    @cached_property
    def silent_incidents(self) -> int:
        return len(self.fired_alarms.silent) if self.part.incidents else 0

    @cached_property
    def outdated(self) -> int:
        outcomes, outdated = self.part.outcomes, self.period.outdated
        if not outdated:
            return 0
        flags = [entry in outdated for entry in outcomes[["step", "origin"]].tolist()]
        return int(outcomes["counts"][np.array(flags, bool)].sum())


def what_ifs(cases: Sequence[tuple[Evaluation, float]], stream: Stream) -> list[Figures]:
    """`Evaluation.what_if` for each pair of an evaluation and a threshold."""
    points = [evaluation.result.at_threshold(threshold) for evaluation, threshold in cases]
    rates = _row_figures([point.counts for point in points], stream)
    found = []
    for (evaluation, threshold), point, own in zip(cases, points, rates, strict=True):
        assert point.threshold is not None
        judged = point.threshold >= evaluation.lowest_known
        found.append(
            merged(
                {"threshold": threshold, "exact": point.exact},
                own,
                {} if judged else unknown(_KNOWN_FROM_VERDICTS[1:], _NEVER_JUDGED),
                {} if point.exact else {"rows_counted_at": point.threshold},
                evaluation.incident_figures("alarms", threshold),
            )
        )
    return found


def all_as_fired(evaluations: Sequence[Evaluation], stream: Stream) -> list[Figures]:
    """For each evaluation: `as_fired`, AP and AUC, and the incident figures as fired."""
    rates = as_fired([evaluation.part.outcomes for evaluation in evaluations], stream)
    return [
        merged(
            own,
            evaluation.areas(),
            evaluation.incident_figures("fired_alarms", 1),
            {"silent_incidents": evaluation.silent_incidents, "outdated": evaluation.outdated},
        )
        for evaluation, own in zip(evaluations, rates, strict=True)
    ]
