"""What the results of scores and of firings share: figures, a scope and outcomes."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, compress, count
from typing import Any, Literal, NamedTuple

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label
from streameval.inputs.times import LATEST, SECOND, as_datetime, from_datetime
from streameval.metrics.alarms import Judge
from streameval.metrics.incidents import Incident, IncidentTable, Observed, Source, Timing
from streameval.metrics.lanes import Activity
from streameval.metrics.lazy import lazy
from streameval.results.base import Figure, Result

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

    _reasons: Mapping[str, str]  # why each figure is undefined, if it is

    def figure(self, key: str) -> Figure:
        """The value under a key, with its title, and the reason if it is undefined."""
        if key not in self.default_keys:
            raise InputError(
                f"unknown key {describe(key)}; some are {', '.join(self.default_keys)}"
            )
        value = getattr(self, key)
        reason = self._reasons[key] if math.isnan(value) else None
        unit = _UNITS.get(key) or ("amount" if isinstance(value, int) else "rate")
        return Figure(key, key.replace("_", " "), value, unit, reason=reason)


@dataclass(frozen=True)
class Outcome:
    """What became of one incident. The times are None unless it was caught."""

    incident: Incident
    caught_at: datetime | None  # the start of the first step that fired
    time_to_detect: float | None  # seconds; negative within the tolerance before the incident
    caught_by: tuple[Label, ...]  # the sources that fired, earliest first
    pending: bool = False  # not caught, and too recent to be called missed

    @property
    def caught(self) -> bool:
        """Whether an alarm came during the incident, or within the tolerance before it."""
        return self.caught_at is not None

    @property
    def missed(self) -> bool:
        """Whether it is neither caught nor pending."""
        return not (self.caught or self.pending)

    def to_dict(self) -> dict[str, Any]:
        """The incident's fields and these, as the JSON has them."""
        own = {name: value for name, value in vars(self).items() if name != "incident"}
        if not self.pending:
            del own["pending"]
        return vars(self.incident) | {"caught": self.caught} | own


class Assessment:
    """The judge of one detector, with the incidents and sources that its numbers stand for.

    If `sources` is empty, the activity has none, and is all that of source 0. All of the
    `observed` time counts. With None, only the periods that have activity count.
    """

    def __init__(
        self,
        incidents: Sequence[Incident],
        sources: Sequence[Label],
        timing: Timing,
        counted: Activity,
        catching: Activity,
        observed: Observed | None,
        is_inferred: bool,
        left_out: int,
    ) -> None:
        table = IncidentTable(
            (from_datetime(incident.start) for incident in incidents),
            (from_datetime(incident.end) if incident.end else LATEST for incident in incidents),
            [incident.source for incident in incidents],
            sources or [None],
        )
        steps = catching.extent()
        rows = steps.start * timing.step, steps.stop * timing.step
        span = observed or rows
        # The last rows may warn of an incident after them, as when a machine stops with its fault.
        judged = table.overlapping(span, timing.tolerance if is_inferred else 0)
        judged &= span[0] < span[1]
        present = max(span[1], rows[1]) if steps else span[1]
        if is_inferred and observed:  # it was rounded up, past the last firing
            present = counted.extent().stop * timing.step
        self.judge = Judge(
            table=table,
            timing=timing,
            counted=counted,
            catching=catching,
            judged=judged,
            excusing=np.ones(len(incidents), bool),
            span=span,
            present=present,
            observed_sources=np.arange(len(sources) or 1) if observed else None,
        )
        self.observed, self.left_out = observed, left_out
        self.sources, self._given = sources, incidents
        self._entries = table.places.argsort()  # of each given incident, its index in the table
        self.judged_entries: list[int] = self._entries[judged[self._entries]].tolist()
        self.incidents, self.unobserved = self.flagged(judged), self.flagged(~judged)

    def flagged(self, flags: Array) -> tuple[Incident, ...]:
        """The incidents of these entries of the table, in the order in which they were given."""
        return tuple(compress(self._given, flags[self._entries].tolist()))

    @lazy
    def by_source(self) -> Judge:
        return replace(self.judge, by_source=True)

    @lazy
    def listed_sources(self) -> dict[Source, int]:
        """The number of each source that was active, or that a judged incident names."""
        numbers = dict(zip(self.judge.table.source_names, count()))
        named = (incident.source for incident in self.incidents if incident.source is not None)
        return {source: numbers[source] for source in chain(self.sources, named)}

    def outcomes(self, threshold: float | None) -> tuple[Outcome, ...]:
        table, step = self.judge.table, self.judge.timing.step
        catchers = defaultdict(list)
        for catches in self.by_source.catches(threshold):
            for source, entry, delay in zip(*(column.tolist() for column in catches), strict=True):
                catchers[entry].append((delay, table.source_names[source]))
        found = []
        for incident, entry in zip(self.incidents, self.judged_entries, strict=True):
            if own := sorted(catchers[entry]):
                delay, names = own[0][0], tuple(source for _, source in own if source is not None)
                moment = as_datetime((int(table.firsts[entry]) // step + delay) * step)
                found.append(Outcome(incident, moment, delay * step / SECOND, names))
            else:
                found.append(Outcome(incident, None, None, (), bool(self.judge.recent[entry])))
        return tuple(found)


def by_part(columns: dict[str, Array]) -> list[dict[str, Any]]:
    """From a column for each key to the figures of each part."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]
