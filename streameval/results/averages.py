"""Macro and weighted averages over the parts of a panel."""

import math
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from streameval.formatting import spell as text
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label
from streameval.metrics.families.rates import RATES, weighted_mean, zero_filled
from streameval.metrics.parts import AREAS, Panel
from streameval.results.attributes import RankingReadouts, defined_parts
from streameval.results.base import Result
from streameval.results.counts import read_beta
from streameval.uncertainty import bootstrap
from streameval.uncertainty.intervals import Plan
from streameval.uncertainty.resamplers import ByGroups, Resampler


class CountsAverage(Result):
    """The mean of each part's value, over the parts in which it is defined.

    Over classes, an undefined precision, recall or F counts 0 instead.
    """

    _panel: Panel
    _names: Sequence[Label]
    _weights: Array
    _by_positives: bool
    _of_classes: bool
    _make_resampler: Callable[[Plan], Resampler]

    def __init__(
        self,
        panel: Panel,
        names: Sequence[Label],
        included: Array | None,
        of_classes: bool,
        make_resampler: Callable[[Plan], Resampler],
    ) -> None:
        """With no `included` flags, each part is weighted by its positives."""
        weights = (panel.counts.positives if included is None else included).astype(np.float64)
        vars(self).update(_panel=panel, _names=names, _weights=weights, _of_classes=of_classes)
        vars(self).update(_by_positives=included is None, _make_resampler=make_resampler)

    def _combine(self, per_part: Array) -> Array:
        return weighted_mean(per_part, self._weights)

    def _filled(self, name: str, per_part: Array) -> Array:
        return zero_filled(name, per_part) if self._of_classes else per_part

    def _per_part(self, name: str) -> Array:
        """NaN in the parts that are left out."""
        return self._filled(name, self._panel.values(name))

    def _rate(self, name: str) -> float:
        self._panel.warn_of_counts()
        return float(self._combine(self._per_part(name)))

    @property
    def accuracy(self) -> float:
        return self._rate("accuracy")

    @property
    def precision(self) -> float:
        return self._rate("precision")

    @property
    def recall(self) -> float:
        return self._rate("recall")

    @property
    def f1(self) -> float:
        return self._rate("f1")

    def fbeta(self, beta: float) -> float:
        return float(self._combine(self._filled("f1", self._panel.fbeta(read_beta(beta)))))

    @property
    def specificity(self) -> float:
        return self._rate("specificity")

    @property
    def balanced_accuracy(self) -> float:
        return self._rate("balanced_accuracy")

    @property
    def mcc(self) -> float:
        return self._rate("mcc")

    @property
    def left_out(self) -> dict[str, list[Label]]:
        """For each metric that is undefined in some parts, the names of those parts."""
        missing = {key: np.flatnonzero(self._leaves_out(key)).tolist() for key in self._keys()}
        return {
            key: [self._names[i] for i in parts] for key, parts in missing.items() if len(parts)
        }

    def _leaves_out(self, key: str) -> Array:
        return np.asarray(np.isnan(self._per_part(key)) & (self._weights > 0))

    def _keys(self) -> Iterable[str]:
        return tuple(RATES)

    def _is_undefined(self, key: str) -> bool:
        return math.isnan(self._combine(self._per_part(key)))

    def _reason(self, key: str) -> str:
        if not self._panel.counts.total.any():
            return "there are no rows"
        if not self._weights.any():
            return "there are no positives to weigh by"
        return f"it is undefined for every {'class' if self._of_classes else 'group'}"

    def _resampler(self, plan: Plan) -> Resampler:
        return self._make_resampler(plan)

    def _errors(self, key: str, resampler: Resampler) -> Array:
        if key not in self._keys():
            return super()._errors(key, resampler)
        if self._of_classes:
            return bootstrap.of_average(key, self._by_positives, resampler)
        assert isinstance(resampler, ByGroups)
        return bootstrap.errors(resampler.means(self._per_part(key), self._weights), resampler)

    def _tables(self) -> list[str]:
        reasons = self.undefined
        return [text.metrics([[text.title(k), self._rate(k), reasons.get(k, "")] for k in RATES])]

    def __str__(self) -> str:
        return text.page(*self._tables(), text.left_out(self.left_out))

    def __repr__(self) -> str:
        kind = "classes" if self._of_classes else "groups"
        return f"<{type(self).__name__} over {np.count_nonzero(self._weights):,} {kind}>"


class Average(CountsAverage, RankingReadouts):
    """The same, with the ranking metrics. The mean of `average_precision` is MAP."""

    def _keys(self) -> Iterable[str]:
        return (*RATES, *AREAS)

    def _leaves_out(self, key: str) -> Array:
        if key not in AREAS:
            return super()._leaves_out(key)
        return ~defined_parts(self._panel, key)

    def _is_undefined(self, key: str) -> bool:
        return self._area_is_undefined(key) if key in AREAS else super()._is_undefined(key)

    def _tables(self) -> list[str]:
        return [*super()._tables(), *self._ranking_tables()]
