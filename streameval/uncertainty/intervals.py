"""Confidence intervals, of one value and of the difference between two."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics import values
from streameval.metrics.counts import TOLERANCE
from streameval.metrics.datasets import Datasets
from streameval.metrics.families.rates import ACCURACY
from streameval.metrics.keys import Key
from streameval.metrics.record import Metric
from streameval.metrics.units.base import Sample
from streameval.metrics.values import Estimate
from streameval.uncertainty import bootstrap, corrections, units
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


def _planned(plan: Plan, *estimates: Estimate) -> Plan:
    data = estimates[0].data
    if isinstance(data, Sample):
        return plan._replace(most_draws=data.most_draws)
    return plan._replace(classes=min(map(_classes, estimates)))


def _metric(estimate: Estimate) -> Metric:
    data, key, _ = estimate
    return data.metric_of(key) if isinstance(data, Sample) else key.metric


def of_value(estimate: Estimate, bounds: Interval, plan: Plan) -> Interval:
    """`bounds` are the value's certain ones, which are equal unless it comes from cells."""
    plan, metric = _planned(plan, estimate), _metric(estimate)
    if isinstance(estimate.data, Sample):
        if not estimate.groups and (ends := units.closed_form(estimate.data, estimate.key, plan)):
            return ends
        errors, cases = units.resample(estimate, plan)
        low, high = _widened(_around(bounds, errors, plan), bounds, metric, lambda _: cases, plan)
        return max(low - estimate.data.hidden_bias(estimate.key), float(metric.range[0])), high
    (data, key, resampler), groups = _drawn(estimate, plan), estimate.groups
    pools_all = key.average == "micro" and data.setup.exclusive and not data.setup.unpooled
    if pools_all and key.metric.micro_is_accuracy:
        key = key if groups or data.parts.missed.any() else Key(ACCURACY)
    if not groups and not key.average and (shares := closed_form(data, key, plan.z)):
        return shares[0].item(), shares[1].item()
    interval = _around(bounds, bootstrap.errors(data, key, resampler), plan)
    return _widened(interval, bounds, key.metric, partial(resampler.cases, key), plan)


def _widened(
    interval: Interval, bounds: Interval, metric: Metric, cases: Callable[[bool], float], plan: Plan
) -> Interval:
    """`cases` is told whether the draws differ."""
    (low, high), (least, most) = interval, metric.range
    if math.isnan(low) or least == -math.inf:  # then there is no extreme to widen it toward
        return interval
    varies = high - low > TOLERANCE
    low, high = corrections.for_few_cases(interval, bounds, metric, cases(varies), varies, plan)
    return max(low, float(least)), min(high, float(most))


def _resampled(estimate: Estimate, plan: Plan) -> tuple[Array, float]:
    if isinstance(estimate.data, Sample):
        return units.resample(estimate, plan)
    data, key, resampler = _drawn(estimate, plan)
    return bootstrap.errors(data, key, resampler), resampler.cases(key, varies=True)


def of_difference(a: Estimate, b: Estimate, bounds: Interval, paired: bool, plan: Plan) -> Interval:
    """Of b minus a. If they are `paired`, both get the same draws."""
    plan = _planned(plan, a, b)._replace(for_difference=True)
    of_a, cases_of_a = _resampled(a, plan)
    of_b, cases_of_b = _resampled(b, plan._replace(seed=plan.seed + (not paired)))
    interval, metric = _around(bounds, of_b - of_a, plan), min(map(_metric, (a, b)), key=_floor)
    if _floor(metric) == -math.inf:
        return interval
    cases = min(cases_of_a, cases_of_b)
    low, high = corrections.difference_for_few_cases(interval, bounds, metric, cases, plan)
    widest = float(metric.range[1] - metric.range[0])
    return max(low, -widest), min(high, widest)


def _floor(metric: Metric) -> float:
    return metric.range[0]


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
