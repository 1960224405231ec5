"""The result of `Alarms`: incidents caught against false alarms, at every threshold."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from sortedcontainers import SortedList

from streameval.errors import InputError
from streameval.formatting import spell as text
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label
from streameval.inputs.settings import read_number
from streameval.inputs.times import DAY, SECOND, duration_text
from streameval.metrics.families.areas import TOLERANCE
from streameval.metrics.families.rates import ratio
from streameval.metrics.incidents import Coverage, Incident
from streameval.results.base import Result
from streameval.state.peaks import Peaks
from streameval.state.segments import changes

_REASONS = {"incident_recall": "there are no incidents", "time_to_detect": "no incident was caught"}
_MOST_SILENT_SHOWN = 10


@dataclass(frozen=True, eq=False)
class AlarmPoint(Result):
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

    def _keys(self) -> Iterable[str]:
        return [field.name for field in fields(self) if getattr(self, field.name) is not None]

    def _reason(self, key: str) -> str:
        return _REASONS.get(key, "there are no rows")

    def _cells(self) -> dict[str, str]:
        return {
            "threshold": "never fire" if self.threshold is None else repr(self.threshold),
            "caught": text.amount(self.caught),
            "missed": text.amount(self.missed),
            "incident recall": text.rate(self.incident_recall),
            "time to detect": text.seconds(self.time_to_detect),
            "false alarms": text.amount(self.false_alarms),
            "per day": text.rate(self.false_alarms_per_day),
            "time in alarm": text.rate(self.time_in_alarm),
        }

    def __str__(self) -> str:
        return text.table(
            [
                [title.replace("per", "false alarms per"), cell]
                for title, cell in self._cells().items()
            ]
        )


@dataclass(frozen=True, eq=False)
class AlarmCurve:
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

    def _worth_choosing(self) -> Array:
        """The indices of the best points: any other has more false alarms, or catches fewer."""
        gains = np.flatnonzero(np.diff(self.caught, prepend=0))
        return gains[np.flatnonzero(np.diff(self.false_alarms[gains], append=-1))]


class AlarmsResult(Result):
    """An immutable snapshot of the scores, judged by one list of incidents."""

    incidents: tuple[Incident, ...]
    _peaks: Peaks
    _sources: Sequence[Label]
    _step: int
    _rearm: int
    _tolerance: int

    def __init__(
        self,
        peaks: Peaks,
        sources: Sequence[Label],
        incidents: tuple[Incident, ...],
        step: int,
        rearm: int,
        tolerance: int,
    ) -> None:
        vars(self).update(incidents=incidents, _peaks=peaks, _sources=sources)
        vars(self).update(_step=step, _rearm=rearm, _tolerance=tolerance)

    @cached_property
    def _coverage(self) -> Coverage:
        return Coverage(self._peaks, self._sources, self.incidents, self._step, self._tolerance)

    @cached_property
    def _records(self) -> list[tuple[Array, Array]]:
        return self._coverage.records()

    def _judge_incidents_as(self, other: "AlarmsResult") -> None:
        """Take catches and misses from another result, and keep its own false alarms."""
        vars(self).update(
            _coverage=self._coverage, _records=other._records, incidents=other.incidents
        )

    @cached_property
    def _period_firsts(self) -> Array:
        periods = self._peaks.steps * self._step // self._rearm
        return np.flatnonzero(changes(periods, self._peaks.segments))

    @cached_property
    def _sorted_scores(self) -> tuple[Array, Array, Array]:
        """The highest scores of: the incidents, the periods outside incidents, and the steps."""
        scores = self._peaks.scores.astype(np.float64)
        periods = np.fmax.reduceat(
            np.where(self._coverage.outside(), scores, np.nan), self._period_firsts
        )
        incidents = np.array([found[-1] for found, _ in self._records if len(found)], np.float64)
        return np.sort(incidents), np.sort(periods[~np.isnan(periods)]), np.sort(scores)

    @cached_property
    def _delays(self) -> tuple[Array, Array]:
        """The scores at which a delay changes, and the median once 0, 1, 2, ... of them fire."""
        events = [
            (score, incident, delay)
            for incident, (scores, delays) in enumerate(self._records)
            for score, delay in zip(scores.tolist(), delays.tolist(), strict=True)
        ]
        events.sort(reverse=True)
        current: dict[int, int] = {}
        delays: SortedList[int] = SortedList()
        medians = [math.nan]
        for _, incident, delay in events:
            if incident in current:
                delays.remove(current[incident])
            current[incident] = delay
            delays.add(delay)
            middle = delays[len(delays) // 2] + delays[(len(delays) - 1) // 2]
            medians.append(middle * self._step / (2 * SECOND))
        return np.array([score for score, _, _ in reversed(events)]), np.array(medians)

    @property
    def observed_steps(self) -> int:
        """The steps that have a score, over all sources."""
        return len(self._peaks.steps)

    @property
    def observed_days(self) -> float:
        """The length of the rearm periods that have a score, over all sources."""
        return len(self._period_firsts) * self._rearm / DAY

    @property
    def silent(self) -> tuple[Incident, ...]:
        """The incidents during which their source sent nothing. They count as missed."""
        pairs = zip(self.incidents, self._records, strict=True)
        return tuple(incident for incident, (scores, _) in pairs if not len(scores))

    def _at(self, thresholds: Array) -> AlarmCurve:
        """A threshold of NaN sorts above all scores, so it never fires."""
        caught, false_alarms, firing, changes_passed = (
            len(scores) - scores.searchsorted(thresholds)
            for scores in (*self._sorted_scores, self._delays[0])
        )
        return AlarmCurve(
            thresholds,
            caught,
            len(self.incidents) - caught,
            ratio(caught, len(self.incidents)),
            self._delays[1][changes_passed],
            false_alarms,
            ratio(false_alarms, self.observed_days),
            ratio(firing, self.observed_steps),
        )

    def _thresholds(self) -> Array:
        return np.union1d(self._sorted_scores[0], self._sorted_scores[-1])[::-1]

    def at_threshold(self, t: float) -> AlarmPoint:
        """The point at which every step with a score of at least `t` fires."""
        return self._at(np.array([read_number("the threshold", t)]))[0]

    def curve(self) -> AlarmCurve:
        """A point for each distinct score of a step, highest first."""
        return self._at(self._thresholds())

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
        curve = self._at(np.append(np.nan, self._thresholds()))
        if min_incident_recall is not None:
            floor = read_number("min_incident_recall", min_incident_recall, 0, 1)
            met = np.flatnonzero(curve.incident_recall >= floor - TOLERANCE)
            allowed = (
                np.flatnonzero(curve.false_alarms <= curve.false_alarms[met[0]])
                if len(met)
                else met
            )
        else:
            budget = read_number("max_false_alarms_per_day", max_false_alarms_per_day, 0)
            allowed = np.flatnonzero(curve.false_alarms_per_day <= budget + TOLERANCE)
        if not len(allowed):
            return None
        # Catches and false alarms only rise along the curve.
        last = int(allowed[-1])
        return curve[int(curve.caught.searchsorted(curve.caught[last])) if self.incidents else last]

    def _trade_off(self) -> list[AlarmPoint]:
        curve = self._at(np.unique(self._sorted_scores[0])[::-1])
        return [curve[index] for index in curve._worth_choosing().tolist()]

    def _keys(self) -> Iterable[str]:
        return ("observed_steps", "observed_days", "incident_count", "silent_count")

    def _value(self, key: str) -> Any:
        counted = {"incident_count": "incidents", "silent_count": "silent"}
        return len(getattr(self, counted[key])) if key in counted else super()._value(key)

    def _head(self) -> str:
        sources = f" from {text.counted(len(self._sources), 'source')}" if self._sources else ""
        steps = f"{text.counted(self.observed_steps, 'step')} of {duration_text(self._step)}"
        return f"{text.counted(len(self.incidents), 'incident')}; {steps}{sources}"

    def _page(self, body: str) -> str:
        rules = (
            f"{self.observed_days:,.1f} days have data. A false alarm is a period of "
            f"{duration_text(self._rearm)} that fires outside all incidents."
        )
        silent = [
            f"  {text.moment(i.start)} to {text.moment(i.end) if i.end else 'open'}"
            + ("" if i.source is None else f", source {text.name(i.source)}")
            for i in self.silent[:_MOST_SILENT_SHOWN]
        ]
        if silent:
            count = text.counted(len(self.silent), "incident")
            silent.insert(0, f"Missed because the source sent nothing: {count}")
        return text.page(f"{self._head()}\n{rules}", body, "\n".join(silent))

    def _trade_off_lines(self) -> list[list[str]]:
        points = self._trade_off()
        shown = np.unique(
            np.linspace(0, len(points) - 1, min(len(points), text.MOST_PARTS)).astype(int)
        )
        lines = [points[index]._cells() for index in shown.tolist()]
        if not lines:
            return [["No threshold catches an incident."]]
        return [list(lines[0]), *(list(line.values()) for line in lines)]

    def _grids(self) -> list[list[list[str]]]:
        return [*super()._grids(), self._trade_off_lines()]

    def __str__(self) -> str:
        return self._page(text.table(self._trade_off_lines()))

    def __repr__(self) -> str:
        return f"<AlarmsResult: {self._head()}>"
