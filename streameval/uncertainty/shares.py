"""Figures as shares of independent cases, and the one test of whether two shares differ.

A share is an array of its successes and its failures, which is the first axis. That lets thousands
of slices, classes or stretches of time be tested at once, where a bootstrap of each would be slow.
"""

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics import values
from streameval.metrics.counts import Counts, midpoints, ratio
from streameval.metrics.datasets import Datasets
from streameval.metrics.families.rates import ACCURACY
from streameval.metrics.keys import Key, overall
from streameval.metrics.parts import Parts
from streameval.metrics.units.base import Sample
from streameval.state.sides import Side
from streameval.uncertainty.plan import FEW_CASES, normal_quantile

# The chance of any false finding in one table.
RISK = 0.05


def excess(own: Array, other: Array) -> Array:
    """By how many standard errors one share is above the other, from their likelihood ratio.

    Yates's correction moves half a case against the finding, which brings the test close to
    Fisher's exact one. Shares that are unknown give 0.
    """
    with np.errstate(all="ignore"):
        sign = np.sign(own[0] * other[1] - own[1] * other[0])
        half = np.array([-sign, sign]) / 2
        table = np.array([own + half, other - half])
        expected = table.sum(axis=0) * table.sum(axis=1, keepdims=True) / table.sum(axis=(0, 1))
        deviance = 2 * np.where(table > 0, table * np.log(table / expected), 0).sum(axis=(0, 1))
        remains = np.sign(table[0, 0] - expected[0, 0]) == sign
        return np.where(remains, sign * np.sqrt(deviance.clip(min=0)), 0)


def least_excess(tests: int) -> float:
    """That which any of so many one-sided tests reaches by chance with at most `RISK`."""
    return normal_quantile(1 - RISK / max(1, tests))


def has_enough(share: Array) -> Array:
    return np.asarray(share.sum(axis=0) >= FEW_CASES - 1e-9)


def is_of_all_classes(data: Datasets, key: Key) -> bool:
    """Whether the key has a share for each dataset. Otherwise it has one for each part."""
    return bool(key.average) or (key.metric is ACCURACY and data.setup.exclusive)


def weights_of(data: Datasets, key: Key) -> tuple[Array, Array]:
    """A share in weights, and the sums of the squares of the weights behind it."""
    if isinstance(data, Sample):
        share = _of_units(data, key)
        return share, share
    formula = key.metric.of_part
    assert formula
    if values.unsupported(data, overall(data.setup, key.metric)):
        nothing = np.zeros((2, data.size if is_of_all_classes(data, key) else len(data.parts)))
        return nothing, nothing
    squares = _squared_weights(data) if data.parts.weighted.any() else data.parts.counts
    sides = formula.rises_with[0] if formula.rises_with else formula.share
    if key.average or not sides:
        share = _of_value(data, key, squares)
        return share, share

    def of(counts: Counts) -> Array:
        if is_of_all_classes(data, key):
            return data.sums(np.array([counts.tp, counts.fn], np.float64))
        return np.array(sides(Parts.of_counts(counts)), np.float64)

    return of(data.parts.counts), of(squares)


def cases_of(data: Datasets, key: Key) -> Array:
    """A share in cases. They are NaN if the rows have weights and no scores."""
    return as_cases(*weights_of(data, key))


def as_cases(weights: Array, squares: Array) -> Array:
    """Weights as the numbers of unweighted rows that would tell as much: Kish's effective size."""
    # Where successes weigh more than failures, a slice that has none by chance would seem large.
    lightest_success = np.fmin.reduce(ratio(squares[0], weights[0]), axis=0, initial=np.nan)
    unit = np.fmax(ratio(squares.sum(axis=0), weights.sum(axis=0)), lightest_success)
    return ratio(weights, unit)


def _of_value(data: Datasets, key: Key, squares: Counts) -> Array:
    """A figure from 0 to 1 that counts no rows, such as AP, as a share of its positives.

    ROC AUC varies at most as a share of its rarer side does. An average varies most if its classes
    rise and fall together, so that is assumed.
    """
    counts = Counts(*(column + 0.0 for column in data.parts.counts))
    cases = ratio(counts.positives**2, squares.positives)
    if not key.metric.depends_on_share:
        cases = np.minimum(cases, ratio(counts.negatives**2, squares.negatives))
    if key.average:
        cases = data.mean(cases**-0.5, data.weights(key.average)) ** -2
        value = midpoints(values.values(data, key))
    else:
        value = midpoints(values.of_parts(data.parts, key))
    return np.nan_to_num([value * cases, (1 - value) * cases])


def is_a_share(data: Datasets, key: Key) -> bool:
    """Whether a figure can be tested here. A mean of losses, which has no upper limit, cannot."""
    if not isinstance(data, Sample):
        return True
    return data.metric_of(key).range == (0, 1) and not data.is_weighted


def _of_units(data: Sample, key: Key) -> Array:
    """A figure over queries or sentences varies at most as a share of so many does."""
    cases = data.count + 0.0
    if len(data.parts):  # a sentence that has no span tells nothing
        cases = np.minimum(cases, data.sums(data.parts.counts.positives))
    value = values.values(data, key)
    return np.nan_to_num([value * cases, (1 - value) * cases])


def row_weight(data: Datasets) -> float:
    """The weight that tells as much as one plain row. With no scores to tell it from, it is 1."""
    if not (data.parts.weighted.any() and data.setup.has_scores):
        return 1
    return float(np.sum(_squared_weights(data)) / np.sum(data.parts.counts.total + 0.0))


def _squared_weights(data: Datasets) -> Counts:
    """For each count, the sum of its rows' squared weights, or NaN if no scores are kept.

    A state keeps only the weight at each score. Rows that share a score, or a cell, thus count as
    one heavy row, which errs toward too few to tell.
    """
    parts, counts = data.parts, data.parts.counts
    if not data.setup.has_scores:
        return Counts(*np.full((4, len(parts)), np.nan))

    def summed(side: Side, kept: Array | bool = True) -> Array:
        return side.segments.reduce(np.add, np.square(side.weights + 0.0) * kept, len(parts))

    def split(side: Side, thresholds: Array) -> tuple[Array, Array]:
        flagged = side.low >= thresholds[side.segments.column()]
        return summed(side, flagged), summed(side, ~flagged)

    positives = Side.of(parts.scores, True)
    if parts.thresholds is not None:
        tp, fn = split(positives, parts.thresholds)
        fp, tn = split(Side.of(parts.scores, False), parts.thresholds)
        return Counts(tp, fp, fn + np.square(parts.missed + 0.0), tn)
    # Each row is a positive of one class, and its score there does not say whether it was right.
    squares = summed(positives)
    of_own = np.nan_to_num(ratio(squares, counts.positives))
    of_any = np.nan_to_num(ratio(data.sums(squares), data.count))[data.part_datasets]
    return Counts(counts.tp * of_own, counts.fp * of_any, counts.fn * of_own, counts.tn * of_any)
