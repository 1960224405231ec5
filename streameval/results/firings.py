"""The result of `evaluate_firings`: which sources are noisy, and what all of them missed."""

from streameval.metrics.firings import FiringLog
from streameval.metrics.incidents import Incident, Source
from streameval.metrics.lazy import lazy
from streameval.results.incidents import AlarmFigures, Outcome, Scope, outcomes


class FiringFigures(AlarmFigures):
    """The figures of an alarm that logs only its firings, so that there is no threshold."""

    _why_no_rate = "a firing has no end, so its length is unknown"

    firings: int
    caught: int
    missed: int
    incident_recall: float
    time_to_detect: float  # seconds; negative if the alarm came within the tolerance before
    false_alarms: int
    false_alarms_per_day: float
    time_in_alarm: float

    def __init__(self, figures: dict[str, float]) -> None:
        vars(self).update(figures, _keys=list(figures))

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

    log: FiringLog
    """The arrays behind its figures."""
    observed_days: float
    incident_count: int
    is_inferred: bool
    """Whether the observed time was not given, but taken from the data."""

    def __init__(self, log: FiringLog, *, is_inferred: bool = False) -> None:
        amounts = {"observed_days": log.observed_days, "incident_count": len(log.judged)}
        super().__init__(log.total() | amounts)
        vars(self).update(log=log, is_inferred=is_inferred)

    @property
    def incidents(self) -> tuple[Incident, ...]:
        """Those that it was judged by."""
        return self.log.judged

    @property
    def unobserved(self) -> tuple[Incident, ...]:
        """The incidents that lie wholly outside `observed`. They are neither caught nor missed."""
        return self.log.unobserved

    @lazy
    def _outcomes(self) -> tuple[Outcome, ...]:
        return outcomes(self.incidents, self.log.catches, self.log.step)

    def outcomes(self) -> tuple[Outcome, ...]:
        """For each of `incidents`, whether it was caught, by what, and when."""
        return self._outcomes

    def missed_incidents(self) -> tuple[Incident, ...]:
        """The incidents that no source caught."""
        return tuple(outcome.incident for outcome in self._outcomes if not outcome.caught)

    def by_source(self) -> dict[Source, SourceFigures]:
        """The figures of each source that fired, or that an incident names."""
        return {source: SourceFigures(own) for source, own in self.log.by_source().items()}

    @property
    def scope(self) -> Scope:
        """What was judged, and with which settings."""
        log, observed = self.log, self.log.observed
        return Scope(
            log.step, log.rearm, log.tolerance, log.sources, observed, log.left_out, observed
        )

    @property
    def endless(self) -> int:
        """The number of firings that have no end."""
        return self.log.endless

    @property
    def never_fired(self) -> list[str]:
        """The sources that an incident names, and that have no firing."""
        return sorted(map(str, self.log.catches.incidents.named.keys() - set(self.log.sources)))

    def __repr__(self) -> str:
        from streameval.formatting.alarms import summary

        return f"<FiringsResult: {summary(self)}>"
