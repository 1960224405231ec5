"""The result of `Alarms`: incidents caught against false alarms, at every threshold."""

import math
from dataclasses import dataclass, fields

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

    def __eq__(self, other: object) -> bool:
        # By text, so that undefined values are equal too.
        return isinstance(other, AlarmPoint) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        return [field.name for field in fields(self) if getattr(self, field.name) is not None]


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

    def __len__(self) -> int:
        return len(self.thresholds)

    def __getitem__(self, index: int) -> AlarmPoint:
        threshold, *rest = (getattr(self, field.name)[index].item() for field in fields(self))
        return AlarmPoint(None if math.isnan(threshold) else threshold, *rest)


class AlarmsResult(AlarmFigures):
    """An immutable snapshot of the scores, judged by one list of incidents."""

    _assessment: Assessment
    _sweep: Sweep

    def __init__(self, assessment: Assessment) -> None:
        vars(self).update(_assessment=assessment, _sweep=Sweep(assessment.judge))

    @property
    def incidents(self) -> tuple[Incident, ...]:
        """Those that it was judged by."""
        return self._assessment.incidents

    @property
    def silent(self) -> tuple[Incident, ...]:
        """The incidents during which their source sent nothing. They count as missed."""
        judge = self._assessment.judge
        # Within a given observed time, to send nothing is to not fire.
        return () if judge.observed else self._assessment.flagged(~judge.heard[1])

    @property
    def unobserved(self) -> tuple[Incident, ...]:
        """The incidents that lie wholly outside `observed`. They are neither caught nor missed."""
        return self._assessment.unobserved

    @property
    def observed_steps(self) -> int:
        """The steps that have a score, or else those of `observed`, over all sources."""
        return int(self._assessment.judge.observation[0][0])

    @property
    def observed_days(self) -> float:
        """The length of the rearm periods that have a score, or of `observed`, over all sources."""
        return float(self._assessment.judge.observation[1][0])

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
        return AlarmCurve(**self._sweep.at(np.array([threshold])))[0]

    def outcomes(self, t: float) -> tuple[Outcome, ...]:
        """For each of `incidents`, whether the threshold `t` catches it, by what, and when."""
        return self._assessment.outcomes(read_number("the threshold", t))

    def missed_incidents(self, t: float) -> tuple[Incident, ...]:
        """The incidents that the threshold `t` does not catch."""
        return tuple(outcome.incident for outcome in self.outcomes(t) if not outcome.caught)

    def by_source(self, t: float) -> dict[Source, AlarmPoint]:
        """Each source's point, by its own scores and the incidents that concern it."""
        threshold = read_number("the threshold", t)
        each = by_part(self._assessment.by_source.at(threshold))
        sources = self._assessment.listed_sources
        return {source: AlarmPoint(threshold, **each[number]) for source, number in sources.items()}

    def curve(self) -> AlarmCurve:
        """A point for each distinct score of a step, highest first."""
        return AlarmCurve(**self._sweep.at(self._sweep.thresholds()))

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
        curve = AlarmCurve(**self._sweep.trade_off())
        return [curve[index] for index in range(len(curve))]

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        return ["observed_steps", "observed_days", "incident_count", "silent_count"]

    @property
    def scope(self) -> Scope:
        """What was judged, and with which settings."""
        judge, sources = self._assessment.judge, self._assessment.sources
        steps, step = judge.counted.firsts, judge.timing.step
        left_out = len(judge.whole.firsts) - len(steps)
        span = (int(steps.min()) * step, (int(steps.max()) + 1) * step) if len(steps) else None
        return Scope(*judge.timing, sources, judge.observed, left_out, span)

    @property
    def highest_scores(self) -> list[float | None]:
        """For each of `incidents`, the highest threshold that catches it."""
        return list(map(self._sweep.highest_scores.get, self._assessment.judged_entries))

    def always_fires(self, t: float | None) -> bool:
        """Whether there are several steps and all fire: at `t` or, with None, at the top score."""
        scores = self._assessment.judge.counted.scores
        assert scores is not None
        return len(scores) > 1 and scores.min().item() >= (scores.max().item() if t is None else t)

    def __repr__(self) -> str:
        from streameval.formatting.alarms import summary

        return f"<AlarmsResult: {summary(self)}>"
