"""The description of what an alarm caught, from its scores or from a log of its firings."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from streameval.formatting import spell
from streameval.formatting.description import (
    MOST_LINES,
    Description,
    Note,
    TextTable,
    evenly,
    figures_of,
    more,
    reasons_note,
    text_of,
)
from streameval.inputs.labels import listing
from streameval.inputs.times import DAY, as_datetime, duration_text
from streameval.metrics.incidents import Incident, Source
from streameval.results.alarms import AlarmPoint, AlarmsResult
from streameval.results.base import Figure, Result
from streameval.results.firings import FiringsResult
from streameval.results.incidents import Outcome, Scope

Own = TypeVar("Own", bound=Result)

_MOST_CATCHERS_SHOWN = 3


def description_of(result: Result, threshold: float | None = None) -> Description:
    """That of scores has the figures at the `threshold`, or else the trade-off."""
    if isinstance(result, AlarmsResult):
        return _of_scores(result, threshold)
    if isinstance(result, FiringsResult):
        return _of_firings(result)
    table = _figure_table(_figures(result), has_sources=False)
    if isinstance(result, AlarmPoint) and result.threshold is None:
        table = replace(table, lines=[["threshold", "never fire", ""], *table.lines])
    return Description("", figures_of(result), [table])


def summary(result: AlarmsResult | FiringsResult) -> str:
    scope = result.scope
    if isinstance(result, AlarmsResult):
        judged = f"{spell.counted(result.observed_steps, 'step')} of {duration_text(scope.step)}"
    else:
        judged = spell.counted(result.firings, "firing")
    origin = f" from {spell.counted(len(scope.sources), 'source')}" if scope.sources else ""
    return f"{spell.counted(result.incident_count, 'incident')}; {judged}{origin}"


def _figures(result: Result, *without: str) -> list[Figure]:
    return [result.figure(key) for key in result.default_keys if key not in without]


def _of_scores(result: AlarmsResult, threshold: float | None) -> Description:
    scope, figures = result.scope, _figures(result)
    blocks: list[TextTable | Note]
    if threshold is None:
        points, pending = result.trade_off(), result.pending
        blocks = [_trade_off_table(points, bool(scope.sources)), _peak_table(result)]
        if points:
            blocks.append(reasons_note(_figures(points[-1])))
    else:
        figures[:0] = point = _figures(result.at_threshold(threshold))
        blocks = [_figure_table(point, bool(scope.sources))]
        if scope.sources:
            blocks.append(_source_table(result.by_source(threshold), MOST_LINES))
        blocks.append(_outcome_table(outcomes := result.outcomes(threshold)))
        pending = tuple(outcome.incident for outcome in outcomes if outcome.pending)
    blocks += [
        _incident_note("Missed because the source sent nothing", "silent", result.silent),
        _pending_note(pending),
        _unobserved_note(result.unobserved),
        _observed_note(scope, "step", " with a score") if scope.observed else _days_note(result),
        _open_note(result),
        _method_note(scope),
    ]
    return Description(summary(result), figures.copy, blocks)


def _of_firings(result: FiringsResult) -> Description:
    scope, cautions = result.scope, []
    if result.is_inferred:
        cautions.append(
            "Only the time that the firings span is judged. To judge a longer time, give it as "
            "observed= (--from and --to on the command line)."
        )
    if result.endless:
        endless = spell.counted(result.endless, "firing")
        cautions.append(f"Without an end, and so taken to last one step: {endless}.")
    if result.never_fired:
        cautions.append(f"Named by an incident, but never fired: {listing(result.never_fired)}.")
    not_in_summary = _figures(result, "firings", "observed_days", "open_days", "incident_count")
    blocks = (
        _figure_table(not_in_summary, bool(scope.sources)),
        _source_table(result.by_source()),
        _outcome_table(result.outcomes()),
        _pending_note(result.pending),
        _unobserved_note(result.unobserved),
        _observed_note(scope, "firing") if scope.observed else Note(""),
        _open_note(result),
        Note("\n".join(cautions)),
        _method_note(scope, of_firings=True),
    )
    return Description(summary(result), figures_of(result), blocks)


def _figure_table(figures: Iterable[Figure], has_sources: bool) -> TextTable:
    remarks = {"time_to_detect": "the median over the caught incidents"}
    if has_sources:
        remarks["false_alarms_per_day"] = "per source and day"
    lines = [[one.title, text_of(one), one.reason or remarks.get(one.key, "")] for one in figures]
    return TextTable((), lines, align="<><")


def _headings(figures: Iterable[Figure], has_sources: bool) -> list[str]:
    """For a table in which the false alarms stand just before their rate."""
    rate = "per source and day" if has_sources else "per day"
    return [rate if one.key == "false_alarms_per_day" else one.title for one in figures]


def _trade_off_table(points: Sequence[AlarmPoint], has_sources: bool) -> TextTable | Note:
    def facts() -> dict[str, Any]:
        return {"trade_off": [point.to_dict() for point in points]}

    if not points:
        return Note("No threshold catches an incident.", facts)
    rows = [_figures(points[at]) for at in evenly(len(points), MOST_LINES)]
    lines = [list(map(text_of, row)) for row in rows]
    some = f" ({len(rows)} of {len(points):,})" if len(rows) < len(points) else ""
    title = f"Thresholds worth choosing{some}"
    return TextTable(_headings(rows[0], has_sources), lines, title, facts=facts)


def noisiest_first(by_source: Mapping[Source, Own]) -> list[tuple[Source, Own]]:
    return sorted(
        by_source.items(), key=lambda pair: (-pair[1].figure("false_alarms").value, str(pair[0]))
    )


def _source_table(by_source: Mapping[Source, Result], most: int | None = None) -> TextTable:
    """A line for each source, or for the `most` that are noisiest. The JSON has all."""
    ranked = noisiest_first(by_source)
    rows = [(source, _figures(own, "threshold")) for source, own in ranked[:most]]
    lines = [[spell.name(str(source)), *map(text_of, row)] for source, row in rows]
    lines += more(len(ranked) - len(rows), "by_source() and --json")

    def facts() -> dict[str, Any]:
        entries = [
            {"source": source, **own.to_dict(), "undefined": dict(own.undefined)}
            for source, own in ranked
        ]
        return {"sources": entries}

    heading = ["source", *_headings(rows[0][1] if rows else (), has_sources=False)]
    return TextTable(heading, lines, "Sources, noisiest first", facts=facts)


def _span(incident: Incident) -> tuple[str, str]:
    return spell.moment(incident.start), spell.moment(incident.end) if incident.end else "open"


def _incident_columns(incidents: Sequence[Incident]) -> tuple[list[str], list[list[str]]]:
    """A heading and a line for each incident, without the columns that none of them fills."""
    heading, lines = ["start", "end"], [list(_span(incident)) for incident in incidents]
    for column, absent in (("source", "any"), ("title", "")):
        values = [getattr(incident, column) for incident in incidents]
        if any(value is not None for value in values):
            heading.append(column)
            for line, value in zip(lines, values, strict=True):
                line.append(absent if value is None else spell.name(value))
    return heading, lines


def _peak_table(result: AlarmsResult) -> TextTable:
    """With no threshold given, an incident's highest score says which thresholds miss it."""
    pairs = list(zip(result.incidents, result.highest_scores, strict=True))
    pending = set(result.pending)

    def facts() -> dict[str, Any]:
        missed = (one for one, peak in pairs if peak is None and one not in pending)
        return {
            "incidents": [vars(incident) | {"highest_score": peak} for incident, peak in pairs],
            "missed_incidents": [dict(vars(incident)) for incident in missed],
        }

    ranked = sorted(pairs, key=lambda pair: -math.inf if pair[1] is None else pair[1])
    heading, lines = _incident_columns([incident for incident, _ in ranked])
    for line, (incident, peak) in zip(lines, ranked, strict=True):
        if pending and incident in pending:
            line.append("none yet")
        else:
            line.append("every threshold" if peak is None else f"thresholds above {peak!r}")
    return TextTable([*heading, "missed by"], lines, "Incidents, hardest first", "<", facts=facts)


def _outcome_table(each: Sequence[Outcome]) -> TextTable:
    ranked = sorted(each, key=lambda outcome: (not outcome.missed, outcome.incident.start))
    heading, lines = _incident_columns([outcome.incident for outcome in ranked])
    named = any(outcome.caught_by for outcome in each)
    for line, outcome in zip(lines, ranked, strict=True):
        if outcome.caught_at is None or outcome.time_to_detect is None:
            missed = "missed" if outcome.incident.end else "missed so far"
            line += ["pending" if outcome.pending else missed, ""]
        else:
            line += [spell.moment(outcome.caught_at), spell.number(outcome.time_to_detect, "delay")]
        if named:
            names = ", ".join(map(spell.name, outcome.caught_by[:_MOST_CATCHERS_SHOWN]))
            others = len(outcome.caught_by) - _MOST_CATCHERS_SHOWN
            line.append(f"{names} and {others:,} more" if others > 0 else names)

    def facts() -> dict[str, Any]:
        return {
            "incidents": [outcome.to_dict() for outcome in each],
            "missed_incidents": [dict(vars(one.incident)) for one in each if one.missed],
        }

    heading += ["caught at", "time to detect", *(["caught by"] if named else [])]
    return TextTable(heading, lines, "Incidents, missed ones first", "<", facts=facts)


def _incident_note(head: str, key: str, incidents: Sequence[Incident]) -> Note:
    """Names each of these incidents, and gives them to the JSON under `key`."""
    lines = [f"{head}: {spell.counted(len(incidents), 'incident')}"] if incidents else []
    for incident in incidents:
        source = "" if incident.source is None else f", source {spell.name(incident.source)}"
        title = f" ({spell.name(incident.title)})" if incident.title else ""
        lines.append(f"  {' to '.join(_span(incident))}{source}{title}")
    return Note("\n".join(lines), lambda: {key: [dict(vars(one)) for one in incidents]})


def _unobserved_note(incidents: Sequence[Incident]) -> Note:
    return _incident_note("Outside the observed time, so not judged", "unobserved", incidents)


def _pending_note(incidents: Sequence[Incident]) -> Note:
    return _incident_note("Pending, as it is too soon to call them missed", "pending", incidents)


def _open_note(result: AlarmsResult | FiringsResult) -> Note:
    if not result.open_days:
        return Note("")
    return Note(
        f"Left out of the observed days: {spell.short(result.open_days)} days under incidents "
        "that have no end, in which no alarm counts as false."
    )


def _observed_note(scope: Scope, noun: str, qualifier: str = "") -> Note:
    assert scope.observed
    (start, end), days = (
        map(as_datetime, scope.observed),
        (scope.observed[1] - scope.observed[0]) / DAY,
    )
    text = (
        f"All of the {days:,.1f} days from {spell.moment(start)} to {spell.moment(end)} UTC count "
        "as observed."
    )
    if scope.left_out:
        left_out = spell.counted(scope.left_out, noun) + qualifier
        text += f" Outside that time, and not counted: {left_out}."
    return Note(text, {"observed": {"from": start, "to": end}}.copy)


def _days_note(result: AlarmsResult) -> Note:
    summed = ", summed over the sources" if len(result.scope.sources) > 1 else ""
    days = result.observed_days + result.open_days
    return Note(f"{days:,.1f} days have data{summed}. Other time does not count.")


def _method_note(scope: Scope, of_firings: bool = False) -> Note:
    step, rearm, tolerance = map(duration_text, (scope.step, scope.rearm, scope.tolerance))
    early = f"or up to {tolerance} before it" if scope.tolerance else "and not before it"
    fresh = f"\nA firing catches nothing once it has lasted {rearm}." if of_firings else ""
    text = (
        f"Times are UTC, in steps of {step}. An alarm catches an incident if it fires during it, "
        f"{early} (tolerance {tolerance}).{fresh}\nA false alarm is a period of {rearm} (rearm) in "
        f"which {'a source' if scope.sources else 'the alarm'} fires outside all incidents."
    )
    return Note(text, {"step": step, "rearm": rearm, "tolerance": tolerance}.copy)
