"""Results that are four counts and the rates that follow from them."""

import math
from collections.abc import Iterable
from typing import cast

from streameval.formatting import spell as text
from streameval.inputs.arrays import Array
from streameval.inputs.settings import read_number
from streameval.metrics.families import rates
from streameval.metrics.families.rates import RATES, Counts
from streameval.metrics.parts import AREAS, Panel
from streameval.results.base import Number, Result
from streameval.uncertainty import bootstrap
from streameval.uncertainty.intervals import (
    PROPORTIONS,
    SHARED_ROWS,
    WEIGHTED,
    Declined,
    Plan,
)
from streameval.uncertainty.resamplers import ByRows, Resampler

COUNT_KEYS = ("count", "tp", "fp", "fn", "tn")


def read_beta(beta: float) -> float:
    return read_number("beta", beta, 0, 1e100)


def only_counts(panel: Panel) -> Counts:
    """The counts of a panel of one part, as builtin numbers."""
    return Counts(*(column.item() for column in panel.counts))


def why_no_interval(panel: Panel) -> str | None:
    return WEIGHTED if panel.weighted.any() else SHARED_ROWS if panel.pool else None


class CountsResult(Result):
    """One class against the rest."""

    _counts: Counts
    _why_no_interval: str | None

    def __init__(self, counts: Counts, why_no_interval: str | None = None) -> None:
        vars(self).update(_counts=counts, _why_no_interval=why_no_interval)

    def _read(self) -> Counts:
        return self._counts

    @property
    def count(self) -> Number:
        """The weight of all rows, which is their number if they had no weights."""
        return cast(Number, self._counts.total)

    @property
    def tp(self) -> Number:
        return cast(Number, self._read().tp)

    @property
    def fp(self) -> Number:
        return cast(Number, self._read().fp)

    @property
    def fn(self) -> Number:
        return cast(Number, self._read().fn)

    @property
    def tn(self) -> Number:
        return cast(Number, self._read().tn)

    @property
    def accuracy(self) -> float:
        return float(rates.accuracy(self._read()))

    @property
    def precision(self) -> float:
        return float(rates.precision(self._read()))

    @property
    def recall(self) -> float:
        return float(rates.recall(self._read()))

    @property
    def f1(self) -> float:
        return self.fbeta(1)

    def fbeta(self, beta: float) -> float:
        """The F score in which recall matters `beta` times as much as precision."""
        return float(rates.fbeta(self._read(), read_beta(beta)))

    @property
    def specificity(self) -> float:
        return float(rates.specificity(self._read()))

    @property
    def balanced_accuracy(self) -> float:
        return float(rates.balanced_accuracy(self._read()))

    @property
    def mcc(self) -> float:
        return float(rates.mcc(self._read()))

    def _keys(self) -> Iterable[str]:
        return (*COUNT_KEYS, *RATES)

    def _is_undefined(self, key: str) -> bool:
        return key in RATES and math.isnan(RATES[key](self._counts))

    def _reason(self, key: str) -> str:
        return rates.why_undefined(key, self._counts)

    def _resampled_panel(self) -> Panel:
        return Panel.of_counts(self._counts)

    def _resampler(self, plan: Plan) -> Resampler:
        if self._why_no_interval:
            raise Declined(self._why_no_interval)
        return ByRows(self._resampled_panel(), None, plan)

    def _proportion(self, key: str) -> tuple[float, float] | None:
        return PROPORTIONS[key](self._counts) if key in PROPORTIONS else None

    def _errors(self, key: str, resampler: Resampler) -> Array:
        if key not in (*RATES, *AREAS):
            return super()._errors(key, resampler)
        return bootstrap.of_all_parts(key, resampler)

    def _tables(self, positive: str = "positive", negative: str = "negative") -> list[str]:
        tp, fp, fn, tn = self._read()
        reasons = {key: self._reason(key) for key in RATES if self._is_undefined(key)}
        lines = [[text.title(key), RATES[key](self._counts), reasons.get(key, "")] for key in RATES]
        matrix = text.matrix_lines([positive, negative], [[tp, fn], [fp, tn]])
        return [text.table(matrix), text.metrics(lines)]

    def __str__(self) -> str:
        return text.page(text.rows(self.count), *self._tables())

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value}" for name, value in self._counts._asdict().items())
        return f"{type(self).__name__}({fields})"
