"""The result of `Alarms`: incidents caught against false alarms, at every threshold."""

import math
from collections.abc import Mapping
from dataclasses import InitVar, dataclass, fields

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.inputs.settings import read_number
from streameval.metrics.curves import Curve
from streameval.metrics.incidents import Incident, Source
from streameval.metrics.sweep import Sweep
from streameval.results.incidents import AlarmFigures, Assessment, Outcome, Scope, by_part


@dataclass(frozen=True, eq=False)
class AlarmPoint(AlarmFigures):
    """What happens if every step whose highest score reaches `threshold` fires. None never does."""

    threshold: float | None
    caught: int
    missed: int
    incident_recall: float
    time_to_detect: float  # seconds; negative if the alarm came within the tolerance before
    false_alarms: int
    false_alarms_per_day: float
    time_in_alarm: float
    reasons: InitVar[Mapping[str, str]]

    def __post_init__(self, reasons: Mapping[str, str]) -> None:
        vars(self).update(_reasons=reasons)

    def __eq__(self, other: object) -> bool:
        # By text, so that undefined values are equal too.
        return isinstance(other, AlarmPoint) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        return [key for key in _POINT_KEYS if getattr(self, key) is not None]


_POINT_KEYS = [field.name for field in fields(AlarmPoint)]


@dataclass(frozen=True, eq=False)
class AlarmCurve(Curve):
    """The fields of a point as arrays, for descending thresholds. `curve[i]` is a point."""

    thresholds: Array
    caught: Array
    missed: Array
    incident_recall: Array
    time_to_detect: Array
    false_alarms: Array
    false_alarms_per_day: Array
    time_in_alarm: Array
    reasons: InitVar[Mapping[str, str]]

    def __post_init__(self, reasons: Mapping[str, str]) -> None:
        vars(self).update(_reasons=reasons)

    def __len__(self) -> int:
        return len(self.thresholds)

    def __getitem__(self, index: int) -> AlarmPoint:
        threshold, *rest = (getattr(self, field.name)[index].item() for field in fields(self))
        rest.append(vars(self)["_reasons"])
        return AlarmPoint(None if math.isnan(threshold) else threshold, *rest)


class AlarmsResult(AlarmFigures):
    """An immutable snapshot of the scores, judged by one list of incidents."""

    _assessment: Assessment
    _sweep: Sweep

    def __init__(self, assessment: Assessment) -> None:
        vars(self).update(_assessment=assessment, _sweep=Sweep(assessment.judge))

    @property
    def incidents(self) -> tuple[Incident, ...]:
        """Those that it was judged by: all but the `unobserved`."""
        return self._assessment.incidents

    @property
    def silent(self) -> tuple[Incident, ...]:
        """The incidents during which their source sent nothing. They count as missed."""
        judge = self._assessment.judge
        if self._assessment.observed:  # then to send nothing is to not fire
            return ()
        return self._assessment.flagged(judge.judged & ~judge.recent & ~judge.heard[1])

    @property
    def unobserved(self) -> tuple[Incident, ...]:
        """The incidents before the first row, after the last, or outside `observed`.

        They are neither caught nor missed.
        """
        return self._assessment.unobserved

    @property
    def pending(self) -> tuple[Incident, ...]:
        """The incidents that go on as the rows end, and are in their first `rearm`.

        A threshold may catch one, but none misses it.
        """
        return self._assessment.flagged(self._assessment.judge.recent)

    @property
    def observed_steps(self) -> int:
        """The steps that have a score, or else those of `observed`, over all sources."""
        return int(self._assessment.judge.observation.steps[0])

    @property
    def observed_days(self) -> float:
        """The length of the rearm periods that have a score, or of `observed`, over all sources.

        It leaves out the `open_days`.
        """
        return float(self._assessment.judge.observation.days[0])

    @property
    def open_days(self) -> float:
        """The time under incidents that have no end, in which no alarm can be false."""
        return float(self._assessment.judge.observation.open_days[0])

    @property
    def incident_count(self) -> int:
        """The number of `incidents`."""
        return len(self.incidents)

    @property
    def silent_count(self) -> int:
        """The number of `silent` incidents."""
        return len(self.silent)

    def at_threshold(self, t: float) -> AlarmPoint:
        """The point at which every step with a score of at least `t` fires."""
        return self._point(read_number("the threshold", t))

    def _point(self, threshold: float) -> AlarmPoint:
        return self._curve(self._sweep.at(np.array([threshold])))[0]

    def _curve(self, columns: dict[str, Array]) -> AlarmCurve:
        return AlarmCurve(**columns, reasons=self._assessment.judge.reasons[0])

    def outcomes(self, t: float) -> tuple[Outcome, ...]:
        """For each of `incidents`, whether the threshold `t` catches it, by what, and when."""
        return self._assessment.outcomes(read_number("the threshold", t))

    def missed_incidents(self, t: float) -> tuple[Incident, ...]:
        """The incidents that the threshold `t` misses."""
        return tuple(outcome.incident for outcome in self.outcomes(t) if outcome.missed)

    def by_source(self, t: float) -> dict[Source, AlarmPoint]:
        """Each source's point, by its own scores and the incidents that concern it."""
        threshold = read_number("the threshold", t)
        judge = self._assessment.by_source
        each, reasons = by_part(judge.at(threshold)), judge.reasons
        return {
            source: AlarmPoint(threshold, **each[number], reasons=reasons[number])
            for source, number in self._assessment.listed_sources.items()
        }

    def curve(self) -> AlarmCurve:
        """A point for each distinct score of a step, highest first."""
        return self._curve(self._sweep.at(self._sweep.thresholds()))

    def threshold_for(
        self,
        *,
        min_incident_recall: float | None = None,
        max_false_alarms_per_day: float | None = None,
    ) -> AlarmPoint | None:
        """The fewest false alarms that reach a recall, or the most catches within a budget.

        Ties go to the point that is better on the other, then to the higher threshold, and never
        firing is the highest. With no incidents, a budget gives the lowest threshold within it.
        """
        if (min_incident_recall is None) == (max_false_alarms_per_day is None):
            raise InputError("pass either min_incident_recall or max_false_alarms_per_day")
        if min_incident_recall is not None:
            floor = read_number("min_incident_recall", min_incident_recall, 0, 1)
            best = self._sweep.best(floor, None)
        else:
            budget = read_number("max_false_alarms_per_day", max_false_alarms_per_day, 0)
            best = self._sweep.best(None, budget)
        return None if best is None else self._point(best)

    def trade_off(self) -> list[AlarmPoint]:
        """The points worth choosing: any other has more false alarms, or catches fewer."""
        curve = self._curve(self._sweep.trade_off())
        return [curve[index] for index in range(len(curve))]

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        return ["observed_steps", "observed_days", "open_days", "incident_count", "silent_count"]

    @property
    def scope(self) -> Scope:
        """What was judged, and with which settings."""
        assessment, judge = self._assessment, self._assessment.judge
        steps, step = judge.counted.extent(), judge.timing.step
        span = (steps.start * step, steps.stop * step) if steps else None
        observed, left_out = assessment.observed, assessment.left_out
        return Scope(*judge.timing, assessment.sources, observed, left_out, span)

    @property
    def highest_scores(self) -> list[float | None]:
        """For each of `incidents`, the highest threshold that catches it."""
        return list(map(self._sweep.highest_scores.get, self._assessment.judged_entries))

    def __repr__(self) -> str:
        from streameval.formatting.alarms import summary

        return f"<AlarmsResult: {summary(self)}>"
