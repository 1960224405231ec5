"""The result of `Alarms`: incidents caught against false alarms, at every threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from itertools import compress

import numpy as np

from streameval.errors import InputError
from streameval.formatting import spell
from streameval.formatting.description import MOST_LINES, Description, Note, Table
from streameval.inputs.arrays import Array
from streameval.inputs.settings import read_number
from streameval.inputs.times import duration_text
from streameval.metrics.alarms import Judgement, worth_choosing
from streameval.metrics.counts import TOLERANCE
from streameval.metrics.curves import Curve
from streameval.metrics.incidents import Incident, Source, split_by
from streameval.results import incidents as telling
from streameval.results.incidents import AlarmFigures, Outcome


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

    def describe(self, keys: Sequence[str] = ()) -> Description:
        """All that it tells a reader."""
        lines = [["threshold", "never fire", ""]] * (self.threshold is None)
        lines += telling.figure_lines(self._figures(keys)(), has_sources=False)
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


class AlarmsResult(AlarmFigures):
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
        if self.judgement.observed:  # to send nothing is then to not fire
            return ()
        return tuple(compress(self.incidents, self.judgement.of_judged.silent()))

    @property
    def unobserved(self) -> tuple[Incident, ...]:
        """The incidents that lie wholly outside `observed`. They are neither caught nor missed."""
        observed = self.judgement.observed
        return split_by(observed, self.judgement.incidents)[1] if observed else ()

    @property
    def observed_steps(self) -> int:
        """The steps that have a score, or else those of `observed`, over all sources."""
        return self.judgement.observed_steps

    @property
    def observed_days(self) -> float:
        """The length of the rearm periods that have a score, or of `observed`, over all sources."""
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

    def outcomes(self, t: float) -> tuple[Outcome, ...]:
        """For each of `incidents`, whether the threshold `t` catches it, by what, and when."""
        catches = self.judgement.caught_at(read_number("the threshold", t))
        return telling.outcomes(self.incidents, catches, self.judgement.step)

    def missed_incidents(self, t: float) -> tuple[Incident, ...]:
        """The incidents that the threshold `t` does not catch."""
        return tuple(outcome.incident for outcome in self.outcomes(t) if not outcome.caught)

    def by_source(self, t: float) -> dict[Source, AlarmPoint]:
        """Each source's point, by its own scores and the incidents that concern it."""
        threshold = read_number("the threshold", t)
        return {
            source: AlarmPoint(threshold, **{key: value.item() for key, value in own.items()})
            for source, own in self.judgement.by_source(threshold).items()
        }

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
        judgement, figures = self.judgement, list(self._figures()())
        has_sources = bool(judgement.sources)
        blocks: list[Table | Note]
        if threshold is None:
            blocks = [self._trade_off_table(), self._peak_table()]
        else:
            figures[:0] = point = list(self.at_threshold(threshold).describe().figures())
            blocks = [Table((), telling.figure_lines(point, has_sources), align="<><")]
            if has_sources:
                blocks.append(telling.source_table(self.by_source(threshold), MOST_LINES))
            blocks.append(telling.outcome_table(self.outcomes(threshold)))
        blocks += [
            self._silence(),
            telling.unobserved_note(self.unobserved),
            self._time_note(threshold),
            telling.method_note(judgement.step, judgement.rearm, judgement.tolerance, has_sources),
        ]
        return Description(self._summary(), figures.copy, blocks)

    def _trade_off_table(self) -> Table | Note:
        points = self.trade_off()
        facts = {"trade_off": [point.to_dict() for point in points]}.copy
        if not points:
            return Note("No threshold catches an incident.", facts)
        spread = np.linspace(0, len(points) - 1, min(len(points), MOST_LINES)).astype(int)
        rows = [list(points[at].describe().figures()) for at in np.unique(spread).tolist()]
        heading = telling.headings(rows[0], bool(self.judgement.sources))
        lines = [[figure.text for figure in row] for row in rows]
        some = f" ({len(rows)} of {len(points):,})" * (len(rows) < len(points))
        return Table(heading, lines, f"Thresholds worth choosing{some}", facts=facts)

    def _peak_table(self) -> Table:
        """With no threshold given, an incident's highest score says which thresholds miss it."""
        records = self.judgement.records
        peaks = [float(scores[-1]) if len(scores) else None for scores, _ in records]
        pairs = list(zip(self.incidents, peaks, strict=True))
        facts = {
            "incidents": [vars(incident) | {"highest_score": peak} for incident, peak in pairs],
            "missed_incidents": [dict(vars(incident)) for incident, peak in pairs if peak is None],
        }
        pairs.sort(key=lambda pair: -math.inf if pair[1] is None else pair[1])
        heading, lines = telling.incident_columns([incident for incident, _ in pairs])
        for line, (_, peak) in zip(lines, pairs, strict=True):
            line.append("every threshold" if peak is None else f"thresholds above {peak!r}")
        title = "Incidents, hardest first"
        return Table([*heading, "missed by"], lines, title, "<", facts=facts.copy)

    def _silence(self) -> Note:
        head = "Missed because the source sent nothing"
        return telling.incident_note(head, "silent", self.silent)

    def _time_note(self, threshold: float | None) -> Note:
        judgement, scores = self.judgement, self.judgement.peaks.scores
        if judgement.observed:
            left_out = len((judgement.catches or judgement).peaks.steps) - len(scores)
            what = spell.counted(left_out, "step") + " with a score" if left_out else ""
            return telling.observed_note(judgement.observed, what)
        summed = ", summed over the sources" * (len(judgement.sources) > 1)
        text = f"{self.observed_days:,.1f} days have data{summed}. Other time does not count."
        if len(scores) > 1 and scores.min().item() >= (
            scores.max().item() if threshold is None else threshold
        ):
            text += (
                "\nEvery row fires. If only firings were logged, the rates per day are too high: "
                "give the observed time (observed=, or --firings on the command line)."
            )
        return Note(text)

    def __repr__(self) -> str:
        return f"<AlarmsResult: {self._summary()}>"
