"""The sections on which of two models is better."""

import math

from streameval.formatting.description import Table
from streameval.report import figures
from streameval.report.blocks import Pictures, Section, Subject
from streameval.report.plots import drawings_of
from streameval.results.comparison import Comparison, Difference


def section(subject: Subject, compared: Comparison) -> Section:
    each, lines = compared.differences(subject.metrics), []
    for one in each:
        baseline = figures.baseline_in_words(compared.baseline(one.key))
        lines.append([one.title, baseline, figures.meaning_of(one.key)])
    explained = Table(["figure", "baseline", "meaning"], lines, align="<")
    blocks = subject.description, Pictures(drawings_of(compared)), explained
    return Section("Which is better?", blocks, [_verdict(compared, one) for one in each])


def _verdict(compared: Comparison, one: Difference) -> str:
    (a, b), (of_a, of_b, _, interval) = compared.names.values(), one.numbers
    if one.delta.reason:
        return f"{figures.capitalised(one.title)} cannot be compared: {one.delta.reason}."
    both = f"{b} gets {of_b}, and {a} {of_a}"
    if math.isnan(one.low) or not one.key.metric.better:
        return f"In {one.title}, {both}." + " The difference has no interval." * math.isnan(one.low)
    better = f"{compared.names[one.better]} is" if one.better else "neither is surely"
    level = f"{100 * compared.level:g}%"
    return (
        f"In {one.title}, {better} better: {both}. The {level} interval of the difference is "
        f"{interval}."
    )
