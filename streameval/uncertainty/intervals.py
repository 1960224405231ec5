"""Confidence intervals, of one value and of the difference between two."""

import math

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics import values
from streameval.metrics.counts import TOLERANCE
from streameval.metrics.datasets import Datasets
from streameval.metrics.families.rates import ACCURACY
from streameval.metrics.keys import Key
from streameval.metrics.values import Estimate
from streameval.uncertainty import bootstrap, corrections
from streameval.uncertainty.plan import Interval, Plan, wilson
from streameval.uncertainty.resamplers import ByGroups, ByRows, Resampler


def _classes(estimate: Estimate) -> int:
    """The number of classes over which the value is a sum."""
    data, key, _ = estimate
    is_binary = key.part is not None or key.confidence or key.average == "micro"
    return 1 if is_binary or data.setup.parts_are_groups else len(data.parts)


def _drawn(estimate: Estimate, plan: Plan) -> tuple[Datasets, Key, Resampler]:
    """The dataset and the key to resample, and their resampler."""
    data, key, groups = estimate
    data, key = values.restated(data, key)
    # One class against the rest needs no draws of the other classes' rows.
    if key.confidence or (key.part is not None and not groups):
        data, key = values.narrowed(data, key)
    if not groups:
        return data, key, ByRows(data, plan)
    whole, each = (values.restated(own, estimate.key)[0] for own in groups())
    if estimate.key.confidence:
        whole, each = whole.confidence, each.confidence
    return data, key, ByGroups(whole, each, plan)


def closed_form(data: Datasets, key: Key, z: float) -> tuple[Array, Array] | None:
    """Wilson's interval in each dataset, for a share of rows or a rising function of one."""
    formula = values.formula_of(data.setup, key)
    if formula.rises_with:
        share, function = formula.rises_with
    elif formula.share:
        share, function = formula.share, np.asarray
    else:
        return None
    source = data.parts if data.setup.is_binary else data
    low, high = wilson(*share(source, *key.arguments), z)
    return function(low), function(high)


def of_value(estimate: Estimate, bounds: Interval, plan: Plan) -> Interval:
    """`bounds` are the value's certain ones, which are equal unless it comes from cells."""
    plan = plan._replace(classes=_classes(estimate))
    (data, key, resampler), groups = _drawn(estimate, plan), estimate.groups
    pools_all = key.average == "micro" and data.setup.exclusive and not data.setup.unpooled
    if pools_all and key.metric.micro_is_accuracy:
        key = key if groups or data.parts.missed.any() else Key(ACCURACY)
    if not groups and not key.average and (ends := closed_form(data, key, plan.z)):
        return ends[0].item(), ends[1].item()
    low, high = _around(bounds, bootstrap.errors(data, key, resampler), plan)
    if math.isnan(low):
        return low, high
    varies = high - low > TOLERANCE
    cases = resampler.cases(key, varies)
    low, high = corrections.for_few_cases((low, high), bounds, key.metric, cases, varies, plan)
    least, most = key.metric.range
    return max(low, float(least)), min(high, float(most))


def of_difference(a: Estimate, b: Estimate, bounds: Interval, paired: bool, plan: Plan) -> Interval:
    """Of b minus a. If they are `paired`, both get the same draws."""
    plan = plan._replace(for_difference=True, classes=min(_classes(a), _classes(b)))
    errors, cases = [], []
    for side, seed in (a, plan.seed), (b, plan.seed + (not paired)):
        data, key, resampler = _drawn(side, plan._replace(seed=seed))
        errors.append(bootstrap.errors(data, key, resampler))
        cases.append(resampler.cases(key, varies=True))
    interval, metric = _around(bounds, errors[1] - errors[0], plan), a.key.metric
    low, high = corrections.difference_for_few_cases(interval, bounds, metric, min(cases), plan)
    widest = float(metric.range[1] - metric.range[0])
    return max(low, -widest), min(high, widest)


def _around(bounds: Interval, errors: Array, plan: Plan) -> Interval:
    """The percentiles of the errors, outward from the certain bounds of the value."""
    errors = errors[~np.isnan(errors)]
    if len(errors) < (2 if plan.is_normal else 1):
        return math.nan, math.nan
    if plan.is_normal:
        reach = plan.z * corrections.for_few_units(len(errors), plan) * errors.std()
        below, above = (errors.mean() + np.array([-reach, reach])).tolist()
    else:
        below, above = np.quantile(errors, [(1 - plan.level) / 2, (1 + plan.level) / 2]).tolist()
    return bounds[0] + min(below, 0), bounds[1] + max(above, 0)
