"""Single figures for a reader: each with its interval, its baseline and what it means."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from streameval.formatting import spell
from streameval.formatting.description import TextTable
from streameval.metrics import values
from streameval.metrics.baselines import Baseline, baseline
from streameval.metrics.counts import TOLERANCE
from streameval.metrics.datasets import Datasets
from streameval.metrics.families.areas import AVERAGE_PRECISION
from streameval.metrics.keys import Key
from streameval.report.blocks import Tile
from streameval.results.base import Figure
from streameval.results.classifier import ClassifierResult
from streameval.results.units.ranking import RankingResult
from streameval.uncertainty.plan import Declined, Interval

_NO_INTERVAL = math.nan, math.nan


def ends_in_words(low: float, high: float) -> str:
    return "" if math.isnan(low) else f"{spell.short(low)} to {spell.short(high)}"


def interval(result: ClassifierResult, key: Key) -> Interval:
    """NaN if there is none."""
    try:
        return result.interval(str(key))
    except Declined:
        return _NO_INTERVAL


def baseline_of(data: Datasets, key: Key) -> Baseline | None:
    """Nothing can be guessed for a query, a sentence or an image as it can for a row."""
    return None if data.setup.has_own_formulas else baseline(data, key)


def capitalised(words: str) -> str:
    return words[:1].upper() + words[1:]


class Judged(NamedTuple):
    """A figure beside its baseline."""

    key: Key
    figure: Figure
    baseline: Baseline | None
    interval: Interval

    @classmethod
    def of(cls, result: ClassifierResult, key: Key, interval: Interval = _NO_INTERVAL) -> Self:
        # Reading the bounds gives no warning that the value is their midpoint, which is not shown.
        data, own, _ = result.estimate(key)
        has_bounds = values.formula_of(data.setup, own).bounds is not None
        figure = result.figure(str(key.but(bounds=has_bounds)))
        if isinstance(result, RankingResult) and key == Key(AVERAGE_PRECISION):
            figure = figure._replace(title="MAP (mean average precision)")
        has_none = figure.reason or key.groupwise
        return cls(key, figure, None if has_none else baseline_of(data, own), interval)

    @property
    def title(self) -> str:
        return self.figure.title

    @property
    def value(self) -> str:
        return spell.estimate(*self.figure.ends, self.figure.unit, spell.short)

    @property
    def doubt(self) -> str:
        """Empty if it beats the baseline, or has none."""
        if not self.baseline:
            return ""
        sign, floor = 1 if self.key.metric.better == "higher" else -1, self.baseline.value
        if all(sign * (end - floor) <= TOLERANCE for end in self.figure.ends):
            return "no better"
        ends = *self.figure.ends, *self.interval
        return "not surely better" if any(sign * (e - floor) <= TOLERANCE for e in ends) else ""

    def sentence(self) -> str:
        if self.figure.reason:
            return f"Its {self.title} is undefined, since {self.figure.reason}."
        low, high = self.figure.ends
        words = f"Its {self.title} is {'within ' if high > low else ''}{self.value}"
        if not self.baseline:
            return f"{words}."
        model, value = self.baseline.model, spell.short(self.baseline.value)
        if self.doubt:
            return f"{words}, which is {self.doubt} than {model}: that gets {value}."
        return f"{words}, where {model} gets {value}."

    def tile(self) -> Tile:
        (low, high), interval = self.figure.ends, ends_in_words(*self.interval)
        remarks = [
            self.figure.reason and f"Undefined, since {self.figure.reason}",
            high > low and "Certain bounds on these rows",
            interval and f"95% interval {interval}",
            baseline_in_words(self.baseline, self.doubt),
        ]
        said = [words for words in remarks if words]
        return Tile(self.title, self.value, said, meaning_of(self.key), bool(self.doubt))


def baseline_in_words(found: Baseline | None, doubt: str = "") -> str:
    if not found:
        return ""
    value = spell.short(found.value)
    if doubt:
        return f"{capitalised(doubt)} than {found.model}, which gets {value}"
    return f"{capitalised(found.model)} gets {value}"


def meaning_of(key: Key) -> str:
    lower = key.metric.better == "lower" and not key.metric.is_amount
    return key.metric.meaning.replace("`", "") + (" Lower is better." if lower else "")


def explained(each: Sequence[Judged]) -> TextTable:
    """The averages of one metric stand together, and share its sentence."""
    lines = []
    for metric in dict.fromkeys(one.key.metric for one in each):
        for at, one in enumerate(one for one in each if one.key.metric is metric):
            remark = one.figure.reason or baseline_in_words(one.baseline, one.doubt)
            lines.append([one.title, one.value, remark, "" if at else meaning_of(one.key)])
    return without_empty(TextTable(["figure", "value", "baseline", "meaning"], lines, align="<><"))


def without_empty(table: TextTable) -> TextTable:
    """Without the columns in which no line has an entry."""
    kept = [at for at in range(len(table.heading)) if any(line[at] for line in table.lines)]
    heading, *lines = ([line[at] for at in kept] for line in (table.heading, *table.lines))
    return replace(table, heading=heading, lines=lines)
