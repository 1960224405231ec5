"""What results of scores and of firings both tell: figures, sources and each incident's outcome."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, ClassVar

from streameval.errors import InputError
from streameval.formatting import spell
from streameval.formatting.description import Figure, Note, Table
from streameval.inputs.arrays import describe
from streameval.inputs.labels import Label
from streameval.inputs.times import DAY, SECOND, as_datetime, duration_text
from streameval.metrics.incidents import Catches, Incident, Observed, Source
from streameval.results.base import Result

_REASONS = {"incident_recall": "there are no incidents", "time_to_detect": "no incident was caught"}
_MOST_CATCHERS_SHOWN = 3


def _delay(seconds: float) -> str:
    return f"{spell.seconds(-seconds)} early" if seconds < 0 else spell.seconds(seconds)


_SPELLINGS: dict[str, Callable[[float], str]] = {"threshold": repr, "time_to_detect": _delay}
_MEANINGS = {
    "threshold": "A step fires if its highest score is at least this.",
    "firings": "The firings within the observed time.",
    "caught": "The incidents during which an alarm fired.",
    "caught_alone": "The incidents that this source caught and no other did.",
    "missed": "The incidents during which no alarm fired.",
    "incident_recall": "The share of the incidents that were caught.",
    "time_to_detect": "The median time from the start of a caught incident to its first alarm.",
    "false_alarms": "The rearm periods in which a source fired outside all incidents.",
    "false_alarms_per_day": "False alarms per source and observed day.",
    "time_in_alarm": "The share of the observed time for which a source was firing.",
    "observed_steps": "The observed steps, summed over the sources.",
    "observed_days": "The observed days, summed over the sources.",
    "incident_count": "The incidents that were judged.",
    "silent_count": "The incidents during which their source sent nothing.",
}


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
        spelling = _SPELLINGS.get(key, spell.amount if isinstance(value, int) else spell.rate)
        title = key.replace("_", " ")
        return Figure(key, title, value, reason=reason, spelling=spelling, meaning=_MEANINGS[key])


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


def figure_lines(figures: Iterable[Figure], has_sources: bool) -> list[list[str]]:
    remarks = {
        "time_to_detect": "the median over the caught incidents",
        "false_alarms_per_day": "per source and day" * has_sources,
    }
    return [[one.title, one.text, one.reason or remarks.get(one.key, "")] for one in figures]


def headings(figures: Iterable[Figure], has_sources: bool) -> list[str]:
    """For a table in which the false alarms stand just before their rate."""
    rate = "per source and day" if has_sources else "per day"
    return [rate if one.key == "false_alarms_per_day" else one.title for one in figures]


def source_table(by_source: Mapping[Source, AlarmFigures], most: int | None = None) -> Table:
    """A line for each source, or for the `most` that are noisiest. The JSON has all."""
    ranked = sorted(
        by_source.items(), key=lambda pair: (-pair[1].figure("false_alarms").value, str(pair[0]))
    )
    rows = [
        (source, [own.figure(key) for key in own.default_keys if key != "threshold"])
        for source, own in ranked[:most]
    ]
    lines = [[spell.name(str(source)), *(one.text for one in row)] for source, row in rows]
    if hidden := len(ranked) - len(rows):
        lines.append([f"... and {hidden:,} more (by_source() and --json have all)"])

    def facts() -> dict[str, Any]:
        entries = [
            {"source": source, **own.to_dict(), "undefined": dict(own.undefined)}
            for source, own in ranked
        ]
        return {"sources": entries}

    heading = ["source", *headings(rows[0][1] if rows else (), has_sources=False)]
    return Table(heading, lines, "Sources, noisiest first", facts=facts)


def _span(incident: Incident) -> tuple[str, str]:
    return spell.moment(incident.start), spell.moment(incident.end) if incident.end else "open"


def incident_columns(incidents: Sequence[Incident]) -> tuple[list[str], list[list[str]]]:
    """A heading and a line for each incident, without the columns that none of them fills."""
    heading, lines = ["start", "end"], [list(_span(incident)) for incident in incidents]
    for column, absent in (("source", "any"), ("title", "")):
        values = [getattr(incident, column) for incident in incidents]
        if any(value is not None for value in values):
            heading.append(column)
            for line, value in zip(lines, values, strict=True):
                line.append(absent if value is None else spell.name(value))
    return heading, lines


def outcome_table(each: Sequence[Outcome]) -> Table:
    ranked = sorted(each, key=lambda outcome: (outcome.caught, outcome.incident.start))
    heading, lines = incident_columns([outcome.incident for outcome in ranked])
    named = any(outcome.caught_by for outcome in each)
    for line, outcome in zip(lines, ranked, strict=True):
        if outcome.caught_at is None or outcome.time_to_detect is None:
            line += ["missed" if outcome.incident.end else "missed so far", ""]
        else:
            line += [spell.moment(outcome.caught_at), _delay(outcome.time_to_detect)]
        if named:
            names = ", ".join(map(spell.name, outcome.caught_by[:_MOST_CATCHERS_SHOWN]))
            others = len(outcome.caught_by) - _MOST_CATCHERS_SHOWN
            line.append(f"{names} and {others:,} more" if others > 0 else names)

    def facts() -> dict[str, Any]:
        return {
            "incidents": [outcome.to_dict() for outcome in each],
            "missed_incidents": [dict(vars(one.incident)) for one in each if not one.caught],
        }

    heading += ["caught at", "time to detect", *["caught by"] * named]
    return Table(heading, lines, "Incidents, missed ones first", "<", facts=facts)


def incident_note(head: str, key: str, incidents: Sequence[Incident]) -> Note:
    """Names each of these incidents, and gives them to the JSON under `key`."""
    lines = [f"{head}: {spell.counted(len(incidents), 'incident')}"] * bool(incidents)
    for incident in incidents:
        source = "" if incident.source is None else f", source {spell.name(incident.source)}"
        title = f" ({spell.name(incident.title)})" if incident.title else ""
        lines.append(f"  {' to '.join(_span(incident))}{source}{title}")
    return Note("\n".join(lines), lambda: {key: [dict(vars(one)) for one in incidents]})


def unobserved_note(incidents: Sequence[Incident]) -> Note:
    return incident_note("Outside the observed time, so not judged", "unobserved", incidents)


def observed_note(observed: Observed, left_out: str) -> Note:
    start, end = map(as_datetime, observed)
    text = (
        f"All of the {(observed[1] - observed[0]) / DAY:,.1f} days from {spell.moment(start)} to "
        f"{spell.moment(end)} UTC count as observed."
    )
    text += f" Outside that time, and not counted: {left_out}." * bool(left_out)
    return Note(text, {"observed": {"from": start, "to": end}}.copy)


def method_note(step: int, rearm: int, tolerance: int, has_sources: bool) -> Note:
    lengths = {"step": step, "rearm": rearm, "tolerance": tolerance}
    texts = {name: duration_text(length) for name, length in lengths.items()}
    early = f"or up to {texts['tolerance']} before it" if tolerance else "and not before it"
    text = (
        f"Times are UTC, in steps of {texts['step']}. An alarm catches an incident if it fires "
        f"during it, {early} (tolerance {texts['tolerance']}).\n"
        f"A false alarm is a period of {texts['rearm']} (rearm) in which "
        f"{'a source' if has_sources else 'the alarm'} fires outside all incidents."
    )
    return Note(text, texts.copy)
