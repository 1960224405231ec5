"""The result of `Alarms`: incidents caught against false alarms, at every threshold."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from itertools import compress

import numpy as np

from streameval.errors import InputError
from streameval.formatting import spell
from streameval.formatting.description import MOST_LINES, Description, Figure, Note, Table
from streameval.inputs.arrays import Array, describe
from streameval.inputs.settings import read_number
from streameval.inputs.times import duration_text
from streameval.metrics.alarms import Judgement, worth_choosing
from streameval.metrics.counts import TOLERANCE
from streameval.metrics.curves import Curve
from streameval.metrics.incidents import Incident
from streameval.results.base import Result

_REASONS = {"incident_recall": "there are no incidents", "time_to_detect": "no incident was caught"}
_SPELLINGS: dict[str, Callable[[float], str]] = {"threshold": repr, "time_to_detect": spell.seconds}
_MOST_SILENT_SHOWN = 10


class _Attributes(Result):
    """A result whose keys are the names of its attributes."""

    def figure(self, key: str) -> Figure:
        """The value under a key, with its title, and the reason if it is undefined."""
        if key not in self.default_keys:
            raise InputError(
                f"unknown key {describe(key)}; some are {', '.join(self.default_keys)}"
            )
        value = getattr(self, key)
        reason = _REASONS.get(key, "there are no rows") if math.isnan(value) else None
        spelling = _SPELLINGS.get(key, spell.amount if isinstance(value, int) else spell.rate)
        return Figure(key, key.replace("_", " "), value, reason=reason, spelling=spelling)


@dataclass(frozen=True, eq=False)
class AlarmPoint(_Attributes):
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

    def describe(self, keys: Sequence[str] = ()) -> Description:
        """All that it tells a reader."""
        lines = [["threshold", "never fire", ""]] * (self.threshold is None)
        lines += [[figure.title, figure.text, figure.remark] for figure in self._figures(keys)()]
        return Description("", self._figures(), [Table((), lines, align="<><")])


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


class AlarmsResult(_Attributes):
    """An immutable snapshot of the scores, judged by one list of incidents."""

    judgement: Judgement
    """The arrays behind its figures."""

    def __init__(self, judgement: Judgement) -> None:
        vars(self).update(judgement=judgement)

    @property
    def incidents(self) -> tuple[Incident, ...]:
        """Those that it was judged by."""
        return self.judgement.judged

    @property
    def silent(self) -> tuple[Incident, ...]:
        """The incidents during which their source sent nothing. They count as missed."""
        return tuple(compress(self.incidents, self.judgement.of_judged.silent()))

    @property
    def observed_steps(self) -> int:
        """The steps that have a score, over all sources."""
        return len(self.judgement.peaks.steps)

    @property
    def observed_days(self) -> float:
        """The length of the rearm periods that have a score, over all sources."""
        return self.judgement.observed_days

    @property
    def incident_count(self) -> int:
        """The number of `incidents`."""
        return len(self.incidents)

    @property
    def silent_count(self) -> int:
        """The number of `silent` incidents."""
        return len(self.silent)

    def _at(self, thresholds: Array) -> AlarmCurve:
        return AlarmCurve(thresholds, **self.judgement.at(thresholds))

    def at_threshold(self, t: float) -> AlarmPoint:
        """The point at which every step with a score of at least `t` fires."""
        return self._at(np.array([read_number("the threshold", t)]))[0]

    def curve(self) -> AlarmCurve:
        """A point for each distinct score of a step, highest first."""
        return self._at(self.judgement.thresholds())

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
        curve = self._at(np.append(np.nan, self.judgement.thresholds()))
        if min_incident_recall is not None:
            floor = read_number("min_incident_recall", min_incident_recall, 0, 1)
            fewest = curve.false_alarms[curve.incident_recall >= floor - TOLERANCE]
            allowed = np.flatnonzero(curve.false_alarms <= (fewest[0] if len(fewest) else -1))
        else:
            budget = read_number("max_false_alarms_per_day", max_false_alarms_per_day, 0)
            allowed = np.flatnonzero(curve.false_alarms_per_day <= budget + TOLERANCE)
        if not len(allowed):
            return None
        # Catches and false alarms only rise along the curve.
        last = int(allowed[-1])
        return curve[int(curve.caught.searchsorted(curve.caught[last])) if self.incidents else last]

    def trade_off(self) -> list[AlarmPoint]:
        """The points worth choosing: any other has more false alarms, or catches fewer."""
        curve = self._at(np.unique(self.judgement.incident_peaks)[::-1])
        return [curve[at] for at in worth_choosing(curve.caught, curve.false_alarms).tolist()]

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        return ["observed_steps", "observed_days", "incident_count", "silent_count"]

    def _summary(self) -> str:
        sources, step = self.judgement.sources, duration_text(self.judgement.step)
        origin = f" from {spell.counted(len(sources), 'source')}" if sources else ""
        steps = spell.counted(self.observed_steps, "step")
        return f"{spell.counted(self.incident_count, 'incident')}; {steps} of {step}{origin}"

    def describe(self, keys: Sequence[str] = (), threshold: float | None = None) -> Description:
        """All that it tells a reader: the figures at a threshold, or else the trade-off."""
        self.to_dict(keys)
        summary = (
            f"{self._summary()}\n{self.observed_days:,.1f} days have data. A false alarm is a "
            f"period of {duration_text(self.judgement.rearm)} that fires outside all incidents."
        )
        if threshold is None:
            return Description(summary, self._figures(), [self._trade_off_table(), self._silence()])
        point = self.at_threshold(threshold).describe()
        figures = [*point.figures(), *self._figures()()]
        return Description(summary, figures.copy, [*point.blocks, self._silence()])

    def _trade_off_table(self) -> Table | Note:
        points = self.trade_off()
        facts = {"trade_off": [point.to_dict() for point in points]}.copy
        if not points:
            return Note("No threshold catches an incident.", facts)
        spread = np.linspace(0, len(points) - 1, min(len(points), MOST_LINES)).astype(int)
        rows = [list(points[at].describe().figures()) for at in np.unique(spread).tolist()]
        heading = [figure.title.replace("false alarms per", "per") for figure in rows[0]]
        return Table(heading, [[figure.text for figure in row] for row in rows], facts=facts)

    def _silence(self) -> Note:
        lines = [
            f"  {spell.moment(i.start)} to {spell.moment(i.end) if i.end else 'open'}"
            + ("" if i.source is None else f", source {spell.name(i.source)}")
            for i in self.silent[:_MOST_SILENT_SHOWN]
        ]
        count = spell.counted(self.silent_count, "incident")
        head = f"Missed because the source sent nothing: {count}"
        facts = {"silent": [dict(vars(incident)) for incident in self.silent]}
        return Note("\n".join([head, *lines] if lines else []), facts.copy)

    def __repr__(self) -> str:
        return f"<AlarmsResult: {self._summary()}>"
