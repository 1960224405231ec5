"""The sections on which of two models is better."""

import math
from collections.abc import Iterator

from streameval.formatting import spell
from streameval.formatting.comparison import numbers, other_resampling, overview
from streameval.formatting.description import TextTable
from streameval.formatting.worse import blocks_of_changes, changes_in_words
from streameval.metrics.keys import Key
from streameval.report import figures
from streameval.report.blocks import WIDE, Pictures, Section, Subject
from streameval.report.plots import drawings_of
from streameval.results.comparison import Comparison, Difference


def sections(subject: Subject, compared: Comparison) -> Iterator[Section]:
    each, b = compared.verdicts(subject.metrics), compared.names["b"]
    lines = [[d.title, _baselines(compared, d.key), figures.meaning_of(d.key)] for d in each]
    explained = figures.without_empty(
        TextTable(["figure", "baseline", "meaning"], lines, align="<")
    )
    printed = overview(compared, subject.metrics)._replace(summary=subject.description.summary)
    findings = [_verdict(compared, one) for one in each]
    if compared.can_resample_rows and not compared.is_judged_by_rows:
        findings.append(other_resampling(compared, subject.metrics).text)
    yield Section("Which is better?", [printed], findings)
    for changes in compared.changes:
        blocks = blocks_of_changes(changes, compared)
        title = f"In which {spell.plural(changes.noun)} is {b} worse?"
        yield Section(title, blocks, [" ".join(changes_in_words(changes, compared.names))])
    if compared.curves is not None:
        yield Section("How do the curves compare?", [Pictures(drawings_of(compared))])
    elif compared.a.data.setup.has_own_formulas:
        yield Section("How do they look side by side?", [Pictures(drawings_of(compared), WIDE)])
    yield Section("What do the figures mean?", [explained])


def _baselines(compared: Comparison, key: Key) -> str:
    """Guessing at random imitates a model's own answers, so each side may have its own."""
    of_a, of_b = (
        figures.baseline_in_words(figures.baseline_of(*one[:2])) for one in compared.estimates(key)
    )
    if of_a == of_b:
        return of_a
    sides = zip((of_a, of_b), compared.names.values(), strict=True)
    return " ".join(f"{words} in place of {name}." for words, name in sides if words)


def _verdict(compared: Comparison, one: Difference) -> str:
    (a, b), (of_a, of_b, _, interval) = compared.names.values(), numbers(one)
    if one.delta.reason:
        return f"{figures.capitalised(one.title)} cannot be compared: {one.delta.reason}."
    both = f"{b} gets {of_b}, and {a} {of_a}"
    where = "Over all rows, in" if compared.is_judged_by_rows and compared.over_rows(one) else "In"
    if math.isnan(one.low):
        return f"{where} {one.title}, {both}. The difference has no interval."
    how_sure = f"The {100 * compared.level:g}% interval of the difference is {interval}."
    if not one.key.metric.better:
        return f"{where} {one.title}, {both}. {how_sure}"
    better = f"{compared.names[one.better]} is" if one.better else "neither is surely"
    return f"{where} {one.title}, {better} better: {both}. {how_sure}"
