"""The section on what an alarm catches, and at what cost."""

from streameval.formatting import spell
from streameval.report import figures
from streameval.report.blocks import WIDE, Pictures, Section, Subject
from streameval.report.plots import drawings_of
from streameval.results.alarms import AlarmPoint, AlarmsResult
from streameval.results.base import Result
from streameval.results.firings import FiringsResult


def section(subject: Subject, result: Result) -> Section:
    named, findings = list(subject.description.figures()), []
    if isinstance(result, AlarmsResult):
        # With no threshold, the two ends of the trade-off stand for it.
        threshold = subject.threshold
        every = result.trade_off() if threshold is None else [result.at_threshold(threshold)]
        points = list(dict.fromkeys([*every[:1], *every[-1:]]))
        named = [*(figure for one in points for figure in one.describe().figures()), *named]
        findings = [_catch(f"A threshold of {point.threshold!r}", point) for point in points]
        findings = findings or ["No threshold catches an incident."]
        if result.incidents and len(curve := result.curve()):
            findings.append(_catch("Always firing", curve[-1]))
    elif isinstance(result, FiringsResult):
        findings = [_catch("The alarm", result)]
    picture = Pictures(drawings_of(result, subject.threshold), WIDE)
    blocks = subject.description, picture, figures.glossary(named)
    return Section("What does it catch, and at what cost?", blocks, findings)


def _catch(what: str, point: AlarmPoint | FiringsResult) -> str:
    incidents = spell.counted(point.caught + point.missed, "incident")
    return (
        f"{what} catches {point.caught:,} of {incidents}, with "
        f"{spell.counted(point.false_alarms, 'false alarm')}: "
        f"{spell.short(point.false_alarms_per_day)} per day, per source."
    )
