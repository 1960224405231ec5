"""The sections on which of two models is better."""

import math
from collections.abc import Iterator

import numpy as np

from streameval.errors import Unsupported
from streameval.formatting import spell
from streameval.formatting.comparison import numbers
from streameval.formatting.description import MOST_LINES, Note, TextTable, more
from streameval.metrics import values
from streameval.metrics.baselines import baseline
from streameval.metrics.counts import TOLERANCE, midpoints
from streameval.metrics.families.areas import AVERAGE_PRECISION
from streameval.metrics.families.rates import F1
from streameval.metrics.keys import Key, overall
from streameval.report import figures
from streameval.report.blocks import Pictures, Section, Subject
from streameval.report.plots import drawings_of
from streameval.results.comparison import Comparison, Difference


def sections(subject: Subject, compared: Comparison) -> Iterator[Section]:
    each = compared.differences(subject.metrics)
    lines = [[d.title, _baselines(compared, d.key), figures.meaning_of(d.key)] for d in each]
    explained = TextTable(["figure", "baseline", "meaning"], lines, align="<")
    blocks = subject.description, Pictures(drawings_of(compared)), explained
    yield Section("Which is better?", blocks, [_verdict(compared, one) for one in each])
    is_supported = not any(isinstance(one.delta.reason, Unsupported) for one in each[:1])
    if compared.has_slices and len(compared.a) and is_supported:
        yield _slices(compared)


def _baselines(compared: Comparison, key: Key) -> str:
    """Guessing at random imitates a model's own answers, so each side may have its own."""
    of_a, of_b = (figures.baseline_in_words(baseline(*one[:2])) for one in compared.estimates(key))
    if of_a == of_b:
        return of_a
    sides = zip((of_a, of_b), compared.names.values(), strict=True)
    return " ".join(f"{words} in place of {name}." for words, name in sides if words)


def _slices(compared: Comparison) -> Section:
    """Both sides' values in each slice, beginning where b loses most in the first figure."""
    (a, b), names, data = compared.names.values(), compared.a.groups, compared.a.each
    has_scores = data.setup.has_scores and compared.b.each.setup.has_scores
    keys = [overall(data.setup, m) for m in ([AVERAGE_PRECISION, F1] if has_scores else [F1])]
    found = [
        [midpoints(values.values(side.each, key)) for side in (compared.a, compared.b)]
        for key in keys
    ]
    gains = found[0][1] - found[0][0]
    order = np.argsort(gains, kind="stable")[:MOST_LINES].tolist()
    heading = ["slice", "weight" if data.parts.weighted.any() else "rows"]
    lines = [[spell.name(names[at]), spell.amount(data.count[at].item())] for at in order]
    for key, (of_a, of_b) in zip(keys, found, strict=True):
        heading += [f"{key.heading} of {a}", f"{key.heading} of {b}", f"{key.heading} change"]
        for line, at in zip(lines, order, strict=True):
            line += [spell.rate(of_a[at]), spell.rate(of_b[at]), spell.signed(of_b[at] - of_a[at])]
    lines += more(len(names) - len(order), elsewhere="")
    note = (
        "These changes are not tested, and in a small slice they are mostly chance. For one "
        "slice's intervals, compare the tables with --where in place of --by."
    )
    if reason := compared.undefined.get("delta_f1"):
        note += f" F1 is undefined, since {reason}."
    elif np.isnan(found).any():
        note += " A figure is n/a where a slice has no positives."
    if not all(side.each.parts.exact.all() for side in (compared.a, compared.b)):
        note += " Each AP is the middle of its bounds."
    lower, counted = int((gains < -TOLERANCE).sum()), spell.counted(len(names), "slice")
    finding = f"{b} has a lower {keys[0].title} than {a} in {lower or 'none'} of the {counted}"
    if lower:
        finding += (
            f", most of all in {spell.names([names[order[0]]])}. That is not tested against chance"
        )
    blocks = TextTable(heading, lines), Note(note)
    return Section(f"Where is {b} worse?", blocks, [f"On these rows, {finding}."])


def _verdict(compared: Comparison, one: Difference) -> str:
    (a, b), (of_a, of_b, _, interval) = compared.names.values(), numbers(one)
    if one.delta.reason:
        return f"{figures.capitalised(one.title)} cannot be compared: {one.delta.reason}."
    both = f"{b} gets {of_b}, and {a} {of_a}"
    if math.isnan(one.low):
        return f"In {one.title}, {both}. The difference has no interval."
    if not one.key.metric.better:
        return f"In {one.title}, {both}."
    better = f"{compared.names[one.better]} is" if one.better else "neither is surely"
    level = f"{100 * compared.level:g}%"
    return (
        f"In {one.title}, {better} better: {both}. The {level} interval of the difference is "
        f"{interval}."
    )
