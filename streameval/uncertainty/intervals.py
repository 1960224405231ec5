"""Confidence intervals, of one value and of the difference between two."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics import values
from streameval.metrics.counts import TOLERANCE
from streameval.metrics.datasets import Datasets
from streameval.metrics.families.rates import ACCURACY
from streameval.metrics.keys import Key
from streameval.uncertainty import bootstrap
from streameval.uncertainty.plan import FEW_CASES, Interval, Plan, wilson
from streameval.uncertainty.resamplers import ByRows, Resampler

# It takes a plan, and whether it is to draw the confidence of the groups' predictions.
ByGroupsOf: TypeAlias = Callable[[Plan, bool], Resampler]


class Estimate(NamedTuple):
    """A key in one dataset. With `by_groups`, groups are resampled in place of rows."""

    data: Datasets
    key: Key
    by_groups: ByGroupsOf | None = None

    @property
    def classes(self) -> int:
        """The number of classes over which the value is a sum."""
        is_binary = self.key.part is not None or self.key.confidence or self.key.average == "micro"
        return 1 if is_binary or self.data.setup.kind == "groups" else len(self.data.parts)

    def drawn(self, plan: Plan) -> tuple[Datasets, Key, Resampler]:
        """The resampler, and the dataset and key as it knows them."""
        data, key = self.data, self.key
        # One class against the rest needs no draws of the other classes' rows.
        if key.confidence or (key.part is not None and not self.by_groups):
            data, key = values.narrowed(data, key)
        groups = self.by_groups
        return data, key, groups(plan, self.key.confidence) if groups else ByRows(data, plan)


def closed_form(data: Datasets, key: Key, z: float) -> tuple[Array, Array] | None:
    """Wilson's interval in each dataset, for a share of rows or a rising function of one."""
    formula = values.formula_of(data.setup, key)
    if formula.rises_with:
        share, function = formula.rises_with
    elif formula.share:
        share, function = formula.share, np.asarray
    else:
        return None
    source = data.parts if data.setup.kind == "binary" else data
    low, high = wilson(*share(source, *key.arguments), z)
    return function(low), function(high)


def of_value(estimate: Estimate, bounds: Interval, plan: Plan) -> Interval:
    """`bounds` are the value's certain ones, which are equal unless it comes from cells."""
    plan = plan._replace(classes=estimate.classes)
    (data, key, resampler), groups = estimate.drawn(plan), estimate.by_groups
    if key.average == "micro" and key.metric.micro_is_accuracy and data.setup.exclusive:
        key = key if groups or data.parts.missed.any() else Key(ACCURACY)
    if not groups and not key.average and (ends := closed_form(data, key, plan.z)):
        return ends[0].item(), ends[1].item()
    low, high = _around(bounds, bootstrap.errors(data, key, resampler), plan)
    if math.isnan(low):
        return low, high
    varies = high - low > TOLERANCE
    cases = resampler.cases(key, varies)
    surest = key.metric.misplaced + (1 - key.metric.misplaced) * plan.surest(cases)
    if cases < FEW_CASES or not varies:
        least, most = _if_some_cases_differed(key, bounds, 1 - surest)
        low, high = min(low, least), max(high, most)
    if cases < FEW_CASES and not varies and key.metric.range[1] == math.inf:
        high = math.inf
    return _allow_for_few_cases(key, low, high, surest)


def _if_some_cases_differed(key: Key, bounds: Interval, share: float) -> Interval:
    """The value's ends if that share of the cases were at either extreme.

    Draws only repeat the rows that were seen, so a few rows, or rows that are all alike, can agree
    in every draw.
    """
    (least, most), (low, high) = key.metric.range, bounds
    floor, ceiling = 0 if low > 0 else least, 1 if high < 1 else most
    return low - share * (low - floor), high + share * (
        ceiling - high
    ) if ceiling < math.inf else high


def _allow_for_few_cases(key: Key, low: float, high: float, surest: float) -> Interval:
    """A perfect score on n cases proves no more than n successes do, and likewise the worst."""
    metric, (least, most) = key.metric, key.metric.range
    if most < math.inf and (metric.better == "higher" or low == most):
        low = min(low, surest)
    if high == 0 or (most < math.inf and metric.better == "lower"):
        high = max(high, 1 - surest)
    return max(low, float(least)), min(high, float(most))


def of_difference(a: Estimate, b: Estimate, bounds: Interval, paired: bool, plan: Plan) -> Interval:
    """Of b minus a. If they are `paired`, both get the same draws."""
    plan = plan._replace(for_difference=True, classes=min(a.classes, b.classes))
    errors, cases = [], []
    for side, seed in (a, plan.seed), (b, plan.seed + (not paired)):
        data, key, resampler = side.drawn(plan._replace(seed=seed))
        errors.append(bootstrap.errors(data, key, resampler))
        cases.append(resampler.cases(key, varies=True))
    low, high = _around(bounds, errors[1] - errors[0], plan)
    widest = float(a.key.metric.range[1] - a.key.metric.range[0])
    if min(cases) < FEW_CASES:  # so few may well agree in every draw
        margin = 2 * (1 - plan.surest(max(1, min(cases)))) if widest < math.inf else widest
        low, high = min(low, bounds[0] - margin), max(high, bounds[1] + margin)
    return max(low, -widest), min(high, widest)


def _around(bounds: Interval, errors: Array, plan: Plan) -> Interval:
    """The percentiles of the errors, outward from the certain bounds of the value."""
    errors = errors[~np.isnan(errors)]
    if len(errors) < 1 + plan.is_normal:
        return math.nan, math.nan
    if plan.is_normal:
        reach = plan.z * plan.widening(len(errors)) * errors.std()
        below, above = (errors.mean() + np.array([-reach, reach])).tolist()
    else:
        below, above = np.quantile(errors, [(1 - plan.level) / 2, (1 + plan.level) / 2]).tolist()
    return bounds[0] + min(below, 0), bounds[1] + max(above, 0)
