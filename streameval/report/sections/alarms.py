"""The section on what an alarm catches, and at what cost."""

from collections.abc import Sequence

from streameval.formatting import spell
from streameval.formatting.description import TextTable, figures_of
from streameval.report.blocks import WIDE, Pictures, Section, Subject
from streameval.report.plots import drawings_of
from streameval.results.alarms import AlarmPoint, AlarmsResult
from streameval.results.base import Result
from streameval.results.firings import FiringsResult

_MEANINGS = {
    "threshold": "A step fires if its highest score is at least this.",
    "firings": "The firings within the observed time.",
    "caught": "The incidents for which an alarm came.",
    "caught_alone": "The incidents that this source caught and no other did.",
    "missed": "The incidents for which no alarm came, without the pending ones.",
    "incident_recall": "The share of the incidents that were caught.",
    "time_to_detect": "The median time from the start of a caught incident to its first alarm.",
    "false_alarms": "The rearm periods in which a source fired outside all incidents.",
    "false_alarms_per_day": "False alarms per source and observed day.",
    "time_in_alarm": "The share of the observed time for which a source was firing.",
}


def section(subject: Subject, result: Result) -> Section:
    if isinstance(result, AlarmsResult):
        findings = _of_scores(result, subject.threshold)
    else:
        assert isinstance(result, FiringsResult)
        findings = _of_firings(result)
    # The trade-off's table has the figures of a point, though the description does not list them.
    points = result.trade_off()[:1] if isinstance(result, AlarmsResult) else []
    figures = [one for point in points for one in figures_of(point)()]
    figures += subject.description.figures()
    glossary = {one.title: _MEANINGS[one.key] for one in figures if one.key in _MEANINGS}
    picture = Pictures(drawings_of(result, subject.threshold), WIDE)
    blocks = subject.description, picture, TextTable((), list(glossary.items()), align="<")
    return Section("What does it catch, and at what cost?", blocks, findings)


def _of_scores(result: AlarmsResult, threshold: float | None) -> list[str]:
    worth, sources = result.trade_off(), len(result.scope.sources)
    # With no threshold, the two ends of the trade-off stand for it.
    every = worth if threshold is None else [result.at_threshold(threshold)]
    points = list(dict.fromkeys([*every[:1], *every[-1:]]))
    findings = [_catch(f"A threshold of {p.threshold!r}", p, sources) for p in points]
    if threshold is not None and (better := _better_than(points[0], worth)):
        what = f"A threshold of {better.threshold!r} does better on this data: it"
        findings.append(_catch(what, better, sources))
    findings = findings or ["No threshold catches an incident."]
    if result.incidents and len(curve := result.curve()):
        findings.append(_catch("An alarm that is always on", curve[-1], sources))
    return findings


def _better_than(point: AlarmPoint, others: Sequence[AlarmPoint]) -> AlarmPoint | None:
    """The best of those that catch more or raise fewer false alarms, and are worse in neither."""

    def merit(one: AlarmPoint) -> tuple[int, int]:
        return one.caught, -one.false_alarms

    affordable = (one for one in others if one.false_alarms <= point.false_alarms)
    best = max(affordable, key=merit, default=point)
    return best if merit(best) > merit(point) else None


def _of_firings(result: FiringsResult) -> list[str]:
    sources = result.by_source()
    findings = [_catch("The alarm", result, len(result.scope.sources))]
    if len(sources) > 1 and result.false_alarms:
        name, own = max(sources.items(), key=lambda pair: pair[1].false_alarms)
        lost = spell.counted(own.caught_alone, "incident") if own.caught_alone else "nothing"
        findings.append(
            f"The noisiest source is {spell.names([str(name)])}, with {own.false_alarms:,} of "
            f"them. It catches {lost} that the others miss."
        )
    return findings


def _catch(what: str, point: AlarmPoint | FiringsResult, sources: int) -> str:
    incidents = spell.counted(point.caught + point.missed, "incident")
    each = f" for each of {sources:,} sources, on average" if sources > 1 else ""
    rate = point.figure("false_alarms_per_day")
    per_day = "" if rate.reason else f": {spell.short(rate.value)} per day{each}"
    return (
        f"{what} catches {point.caught:,} of {incidents}, with "
        f"{spell.counted(point.false_alarms, 'false alarm')}{per_day}."
    )
