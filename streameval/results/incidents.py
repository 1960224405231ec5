"""What the results of scores and of firings share: figures, a scope and outcomes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar, Literal, NamedTuple

from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.labels import Label
from streameval.inputs.times import SECOND, as_datetime
from streameval.metrics.incidents import Catches, Incident, Observed, Source
from streameval.results.base import Figure, Result

_REASONS = {"incident_recall": "there are no incidents", "time_to_detect": "no incident was caught"}
_UNITS: dict[str, Literal["score", "delay"]] = {"threshold": "score", "time_to_detect": "delay"}


class Scope(NamedTuple):
    """What was judged, and with which settings. Times and lengths are in microseconds."""

    step: int
    rearm: int
    tolerance: int
    sources: Sequence[Source]
    observed: Observed | None  # None if only the time that has scores counts
    left_out: int  # the steps with a score, or the firings, that lie outside `observed`
    span: tuple[int, int] | None  # the start and the end of all that was judged


class AlarmFigures(Result):
    """A result whose keys are the names of its attributes."""

    _why_no_rate: ClassVar[str] = "there are no rows"

    def figure(self, key: str) -> Figure:
        """The value under a key, with its title, and the reason if it is undefined."""
        if key not in self.default_keys:
            raise InputError(
                f"unknown key {describe(key)}; some are {', '.join(self.default_keys)}"
            )
        value = getattr(self, key)
        reason = _REASONS.get(key, self._why_no_rate) if math.isnan(value) else None
        unit = _UNITS.get(key) or ("amount" if isinstance(value, int) else "rate")
        return Figure(key, key.replace("_", " "), value, unit, reason=reason)


@dataclass(frozen=True)
class Outcome:
    """What became of one incident. The times are None if it was missed."""

    incident: Incident
    caught_at: datetime | None  # the start of the first step that fired
    time_to_detect: float | None  # seconds; negative within the tolerance before the incident
    caught_by: tuple[Label, ...]  # the sources that fired, earliest first

    @property
    def caught(self) -> bool:
        """Whether anything fired during the incident, or within the tolerance before it."""
        return self.caught_at is not None

    def to_dict(self) -> dict[str, Any]:
        """The incident's fields and these, as the JSON has them."""
        own = {name: value for name, value in vars(self).items() if name != "incident"}
        return vars(self.incident) | {"caught": self.caught} | own


def outcomes(incidents: Sequence[Incident], catches: Catches, step: int) -> tuple[Outcome, ...]:
    found = []
    starts = catches.incidents.starts.tolist()
    for incident, start, own in zip(incidents, starts, catches.by_incident(), strict=True):
        if own:
            delay, names = own[0][0], tuple(source for _, source in own if source is not None)
            moment = as_datetime((start + delay) * step)
            found.append(Outcome(incident, moment, delay * step / SECOND, names))
        else:
            found.append(Outcome(incident, None, None, ()))
    return tuple(found)
