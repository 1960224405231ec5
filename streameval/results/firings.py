"""The result of `evaluate_firings`: which sources are noisy, and what all of them missed."""

from collections.abc import Sequence

from streameval.formatting import spell
from streameval.formatting.description import Description, Note, Table
from streameval.inputs.labels import listing
from streameval.metrics.firings import FiringLog
from streameval.metrics.incidents import Incident, Source
from streameval.metrics.lazy import lazy
from streameval.results import incidents as telling
from streameval.results.incidents import AlarmFigures, Outcome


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

    def describe(self, keys: Sequence[str] = ()) -> Description:
        """All that it tells a reader."""
        lines = telling.figure_lines(self._figures(keys)(), has_sources=False)
        return Description("", self._figures(), [Table((), lines, align="<><")])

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

    def __init__(self, log: FiringLog, *, is_inferred: bool = False) -> None:
        """`is_inferred` says that the observed time was not given, but taken from the data."""
        amounts = {"observed_days": log.observed_days, "incident_count": len(log.judged)}
        super().__init__(log.total() | amounts)
        vars(self).update(log=log, _is_inferred=is_inferred)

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
        return telling.outcomes(self.incidents, self.log.catches, self.log.step)

    def outcomes(self) -> tuple[Outcome, ...]:
        """For each of `incidents`, whether it was caught, by what, and when."""
        return self._outcomes

    def missed_incidents(self) -> tuple[Incident, ...]:
        """The incidents that no source caught."""
        return tuple(outcome.incident for outcome in self._outcomes if not outcome.caught)

    def by_source(self) -> dict[Source, SourceFigures]:
        """The figures of each source that fired, or that an incident names."""
        return {source: SourceFigures(own) for source, own in self.log.by_source().items()}

    def _summary(self) -> str:
        sources, firings = self.log.sources, spell.counted(self.firings, "firing")
        origin = f" from {spell.counted(len(sources), 'source')}" if sources else ""
        return f"{spell.counted(self.incident_count, 'incident')}; {firings}{origin}"

    def describe(self, keys: Sequence[str] = ()) -> Description:
        """All that it tells a reader."""
        log, figures = self.log, list(self._figures(keys)())
        in_summary = ("firings", "observed_days", "incident_count")
        shown = [figure for figure in figures if figure.key not in in_summary]
        left_out = spell.counted(log.left_out, "firing") if log.left_out else ""
        blocks: list[Table | Note] = [
            Table((), telling.figure_lines(shown, bool(log.sources)), align="<><"),
            telling.source_table(self.by_source()),
            telling.outcome_table(self._outcomes),
            telling.unobserved_note(self.unobserved),
            telling.observed_note(log.observed, left_out),
            Note("\n".join(self.cautions())),
            telling.method_note(log.step, log.rearm, log.tolerance, bool(log.sources)),
        ]
        return Description(self._summary(), figures.copy, blocks)

    def cautions(self) -> list[str]:
        """Sentences on what the log leaves unknown."""
        log, found = self.log, []
        if vars(self)["_is_inferred"]:
            found.append(
                "That time spans the firings and incidents. If the alarm ran for longer, give the "
                "observed time (observed=, or --from and --to on the command line)."
            )
        if log.endless:
            found.append(
                f"Without an end, and so taken to last one step: "
                f"{spell.counted(log.endless, 'firing')}."
            )
        if unseen := sorted(map(str, log.catches.incidents.named.keys() - set(log.sources))):
            found.append(f"Named by an incident, but never fired: {listing(unseen)}.")
        return found

    def __repr__(self) -> str:
        return f"<FiringsResult: {self._summary()}>"
