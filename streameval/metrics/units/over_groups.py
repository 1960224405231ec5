"""The mean over groups of any figure that each group has, whatever the task."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from streameval.errors import Unsupported
from streameval.inputs.arrays import Array
from streameval.metrics import values
from streameval.metrics.counts import midpoints, ratio
from streameval.metrics.datasets import Datasets
from streameval.metrics.keys import Key
from streameval.metrics.lazy import lazy
from streameval.metrics.record import Draws, Formula, Metric, Need, otherwise
from streameval.metrics.units.base import Bundles, Sample, UnitSetup
from streameval.metrics.values import Estimate

_NO_INTERVAL = "it describes these rows, and estimates nothing"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _OverGroupsSetup(UnitSetup):
    unit = "group"

    formula: Formula

    def own_formula(self, key: Key) -> Formula:
        return self.formula


class _GroupValues(Sample):
    """One dataset, whose units are the groups, each with its value of one key."""

    def __init__(self, each: Datasets, key: Key) -> None:
        own = values.formula_of(each.setup, key)
        self._each, self._key = each, key
        # To leave out a group for such a reason as a diverged loss would flatter the model.
        self._spoilers = [
            limit
            for limit in own.limits
            if each.setup.has_own_formulas and isinstance(limit.reason, Unsupported)
        ]
        limits = [Need(partial(_spares, limit), limit.reason) for limit in self._spoilers]
        limits.append(otherwise(values.unsupported(each, key) or "it is undefined for every group"))
        interval = _NO_INTERVAL if key.metric.is_amount else Draws.UNITS
        formula = Formula(_GroupValues.mean_of_groups, interval, limits=tuple(limits))
        super().__init__(_OverGroupsSetup("Grouped", (), formula=formula), 1)
        self.owners, self.copies = np.zeros(each.size, np.int64), np.ones(each.size, np.int64)

    @lazy
    def found(self) -> Array:
        """NaN for the groups that are left out."""
        return midpoints(values.read(self._each, self._key))

    def is_spoiled_by(self, limit: Need) -> bool:
        return bool((np.isnan(self.found) & np.logical_not(limit.holds(self._each))).any())

    def mean_of_groups(self, *_: float) -> Array:
        if any(map(self.is_spoiled_by, self._spoilers)):
            return np.full(1, np.nan)
        defined = self.found[~np.isnan(self.found)]
        return ratio(defined.sum(keepdims=True), len(defined))

    @lazy
    def count(self) -> Array:
        return np.array([len(self.copies)])

    @property
    def pairing(self) -> Array:
        return np.arange(len(self.copies))

    def resampled(self, key: Key, bundles: Bundles) -> Array:
        is_defined = ~np.isnan(self.found)
        totals = bundles.totals(np.where(is_defined, self.found, 0))
        return ratio(totals, bundles.totals(is_defined))

    def cases(self, key: Key) -> float:
        return float(np.count_nonzero(~np.isnan(self.found)))

    def metric_of(self, key: Key) -> Metric:
        each = self._each
        return each.metric_of(self._key) if isinstance(each, Sample) else key.metric


def _spares(limit: Need, data: _GroupValues) -> bool:
    return not data.is_spoiled_by(limit)


def mean_over_groups(each: Datasets, key: Key) -> Estimate:
    """Over the groups in which the key is defined. `each` has a dataset for each group."""
    return Estimate(_GroupValues(each, key.but(end=None)), Key(key.metric, key.parameter))
