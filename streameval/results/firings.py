"""The result of `evaluate_firings`: which sources are noisy, and what all of them missed."""

import math
from collections.abc import Mapping

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.incidents import Incident, Source
from streameval.metrics.lazy import lazy
from streameval.results.incidents import AlarmFigures, Assessment, Outcome, Scope, by_part


class FiringFigures(AlarmFigures):
    """The figures of an alarm that logs only its firings, so that there is no threshold."""

    firings: int
    caught: int
    missed: int
    incident_recall: float
    time_to_detect: float  # seconds; negative if the alarm came within the tolerance before
    false_alarms: int
    false_alarms_per_day: float
    time_in_alarm: float

    def __init__(self, figures: dict[str, float], reasons: Mapping[str, str]) -> None:
        vars(self).update(figures, _keys=list(figures), _reasons=reasons)

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        return list(vars(self)["_keys"])

    def __repr__(self) -> str:
        entries = ", ".join(f"{key}={value!r}" for key, value in self.to_dict().items())
        return f"{type(self).__name__}({entries})"


class SourceFigures(FiringFigures):
    """The figures of one source, by the incidents that concern it."""

    caught_alone: int  # the incidents that no other source caught


class FiringsResult(FiringFigures):
    """The figures of all sources together: an incident is caught if any source caught it."""

    observed_days: float
    open_days: float
    """The time under incidents that have no end, which `observed_days` leaves out."""
    incident_count: int
    is_inferred: bool
    """Whether the observed time was not given, but taken from the data."""
    endless: int
    """The number of firings that have no end."""
    _assessment: Assessment
    _endless_sources: Array

    def __init__(self, assessment: Assessment, endless_sources: Array, is_inferred: bool) -> None:
        """`endless_sources` has the source of each observed firing that has no end."""
        judge, endless = assessment.judge, len(endless_sources)
        (figures,) = by_part(judge.at(None))
        if endless:
            figures["time_in_alarm"] = math.nan
        super().__init__(
            {
                "firings": len(judge.counted.firsts),
                **figures,
                "observed_days": float(judge.observation.days[0]),
                "open_days": float(judge.observation.open_days[0]),
                "incident_count": len(assessment.incidents),
            },
            judge.reasons[0],
        )
        vars(self).update(_assessment=assessment, _endless_sources=endless_sources)
        vars(self).update(is_inferred=is_inferred, endless=endless)

    @property
    def incidents(self) -> tuple[Incident, ...]:
        """Those that it was judged by: all but the `unobserved`."""
        return self._assessment.incidents

    @property
    def unobserved(self) -> tuple[Incident, ...]:
        """The incidents wholly outside the observed time. They are neither caught nor missed."""
        return self._assessment.unobserved

    @property
    def pending(self) -> tuple[Incident, ...]:
        """The incidents in their first `rearm` as the observed time ends, and not caught so far."""
        return tuple(outcome.incident for outcome in self._outcomes if outcome.pending)

    @lazy
    def _outcomes(self) -> tuple[Outcome, ...]:
        return self._assessment.outcomes(None)

    def outcomes(self) -> tuple[Outcome, ...]:
        """For each of `incidents`, whether it was caught, by what, and when."""
        return self._outcomes

    def missed_incidents(self) -> tuple[Incident, ...]:
        """The incidents that no source caught, without the `pending` ones."""
        return tuple(outcome.incident for outcome in self._outcomes if outcome.missed)

    def by_source(self) -> dict[Source, SourceFigures]:
        """The figures of each source that fired, or that an incident names."""
        judge = self._assessment.by_source
        firings = np.bincount(judge.counted.sources, minlength=judge.lanes.size)
        columns = {"firings": firings, **judge.at(None), "caught_alone": judge.caught_alone(None)}
        columns["time_in_alarm"][self._endless_sources] = np.nan
        each, sources = by_part(columns), self._assessment.listed_sources
        return {name: SourceFigures(each[at], judge.reasons[at]) for name, at in sources.items()}

    @property
    def scope(self) -> Scope:
        """What was judged, and with which settings."""
        assessment, observed = self._assessment, self._assessment.observed
        timing = assessment.judge.timing
        return Scope(*timing, assessment.sources, observed, assessment.left_out, observed)

    @property
    def never_fired(self) -> list[str]:
        """The sources that an incident names, and that have no firing."""
        assessment = self._assessment
        return sorted(map(str, assessment.listed_sources.keys() - set(assessment.sources)))

    def __repr__(self) -> str:
        from streameval.formatting.alarms import summary

        return f"<FiringsResult: {summary(self)}>"
