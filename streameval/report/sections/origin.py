"""Where a report's rows came from, and how their scores became predictions."""

from datetime import UTC, datetime

import numpy as np

import streameval
from streameval.formatting import spell
from streameval.formatting.description import TextTable
from streameval.inputs.times import LATEST, as_datetime, duration_text, from_datetime
from streameval.report.blocks import Section, Subject
from streameval.results.alarms import AlarmsResult
from streameval.results.classifier import ClassifierResult
from streameval.results.comparison import Comparison
from streameval.results.firings import FiringsResult

_MOST_NAMED = 1000
_MOST_IN_BYLINE = 3
_LONGEST_COMMAND = 3000
_ROLES = {
    "y_true": "label",
    "y_score": "score",
    "y_pred": "prediction",
    "sample_weight": "weight",
    "group": "slice",
    "source": "source",
    "time": "time",
    "end": "end",
}


def byline(subject: Subject) -> str:
    """What tells two reports of one file apart, for the top of the page."""
    facts = _rows(subject, _MOST_IN_BYLINE)
    return " \u00b7 ".join(f"{what} {words}" for what, words in facts.items() if words)


def section(subject: Subject) -> Section:
    facts = {"files": spell.names(subject.files, _MOST_NAMED), **_rows(subject, _MOST_NAMED)}
    result = subject.result
    if isinstance(result, ClassifierResult):
        facts |= _decision(result, subject.scale)
    if subject.choice:  # the threshold at which the rows were read plays no part
        facts |= {"threshold": "", "goal": subject.choice.goal}
    if isinstance(result, Comparison):
        a, b = (_decision(side, subject.scale) for side in (result.a, result.b))
        differing = "{a} in {names[a]}, and {b} in {names[b]}"
        for what in a:
            both = differing.format(a=a[what], b=b[what], names=result.names)
            facts[what] = a[what] if a[what] == b[what] else both
    facts["command"] = spell.printable(spell.cut(subject.command, _LONGEST_COMMAND))
    facts["written"] = f"{datetime.now(UTC):%Y-%m-%d}, by streameval {streameval.__version__}"
    lines = [line for line in facts.items() if line[1]]
    return Section("What was evaluated?", [TextTable((), lines, align="<")])


def _rows(subject: Subject, most: int) -> dict[str, str]:
    facts = {}
    for argument, role in _ROLES.items():
        columns = subject.columns.get(argument, ())
        facts[f"{role} columns" if len(columns) > 1 else f"{role} column"] = spell.names(
            columns, most
        )
    facts["shards"] = spell.names(subject.shards, most)
    span = None
    if isinstance(subject.result, AlarmsResult | FiringsResult):
        span = subject.result.scope.span
    elif subject.series and (steps := subject.series.steps):
        span = from_datetime(steps[0][0]), from_datetime(steps[-1][0]) + subject.series.step
    if span:
        start, end = (spell.moment(as_datetime(min(time, LATEST))) for time in span)
        facts["dates"] = f"{start} to {end} UTC"
    if subject.series:
        step, trailing = subject.series.step, subject.series.trailing
        facts |= {"step": duration_text(step), "span": duration_text(step * trailing)}
    return facts


def _decision(result: ClassifierResult, scale: str) -> dict[str, str]:
    setup = result.data.setup
    facts = {"size": spell.rows(result.data.count.item(), setup.unit)}
    if setup.thresholds is None:
        return facts | {
            "prediction": f"the class of the highest {scale}" if setup.has_scores else ""
        }
    first, *others = np.unique(setup.thresholds).tolist()
    threshold = "one for each label" if others else f"a {scale} of {first!r} or more"
    if "predictions" in result.data.parts.unsupported:
        threshold = "none was given"
    return facts | {
        "positive label": spell.names(setup.classes[:1]) if setup.is_binary else "",
        "threshold": threshold,
    }
