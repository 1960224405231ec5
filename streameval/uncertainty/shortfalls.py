"""Which slices or classes are surely worse than the whole, allowing for how many were looked at.

Each has a few shares of rows, such as its recall. Each share is tested against the same share in
all the others together, and the risk of a false finding is split evenly among all the tests.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label
from streameval.metrics.counts import Counts, ratio, share
from streameval.metrics.datasets import Datasets
from streameval.metrics.families.rates import ACCURACY, PRECISION, RECALL
from streameval.metrics.keys import Key
from streameval.metrics.parts import Parts
from streameval.state.sides import Side
from streameval.uncertainty.plan import FEW_CASES, normal_quantile

# The chance of any false finding in one table.
RISK = 0.05
# The chance of finding that two samples of one population differ, which costs them their verdict.
_RISK_OF_SHARES = 0.001


class Shortfalls(NamedTuple):
    """The arrays have a row per slice or class."""

    tests: Sequence[Key]
    worse: Array  # flags, with a column for each of the tests
    tested: Array  # whether it has enough cases for any test
    lost: Array  # the most successes by which one of its shares falls short of the whole's


def of_slices(each: Datasets, looked_at: Array) -> Shortfalls:
    """`each` has a dataset per slice. Those that are not `looked_at` only count in the whole."""
    setup = each.setup
    if setup.exclusive:
        return _shortfalls(each, [Key(ACCURACY)], [Key(ACCURACY)], looked_at)
    # A row has all the labels, so pooling them would count it as several independent cases.
    labels = [None] if setup.is_binary else list(map(str, setup.classes))
    keys = [Key(PRECISION), Key(RECALL)]
    return _shortfalls(each, keys, [k.but(part=name) for k in keys for name in labels], looked_at)


def of_classes(data: Datasets) -> Shortfalls:
    """A row for each part of one dataset."""
    keys = [Key(PRECISION), Key(RECALL)]
    return _shortfalls(data, keys, keys, np.broadcast_to(data.counted_classes, len(data.parts)))


def class_of_other_share(a: Datasets, b: Datasets) -> tuple[Label | None, float, float] | None:
    """The first class whose share of the rows differs beyond chance, and that share in a and b.

    The class is None for a binary problem.
    """
    sides = _positives_and_negatives(a), _positives_and_negatives(b)
    names = list(sides[0] | sides[1])
    if not (names and a.count.any() and b.count.any()):
        return None
    own, other = (
        np.transpose([side.get(name, (0, data.count.item())) for name in names]) / _row_weight(data)
        for side, data in zip(sides, (a, b), strict=True)
    )
    z = normal_quantile(1 - _RISK_OF_SHARES / (2 * len(names)))
    own, other = own[..., None], other[..., None]
    for at in np.flatnonzero(_is_below(own, other, z) | _is_below(other, own, z))[:1].tolist():
        return names[at], share(*own[:, at]).item(), share(*other[:, at]).item()
    return None


def _positives_and_negatives(data: Datasets) -> dict[Label | None, tuple[float, float]]:
    counts, classes = data.parts.counts, data.part_classes.tolist()
    names = [None] if data.setup.is_binary else [data.setup.classes[at] for at in classes]
    sizes = zip(counts.positives.tolist(), counts.negatives.tolist(), strict=True)
    return dict(zip(names, sizes, strict=True))


def _row_weight(data: Datasets) -> float:
    """The weight that tells as much as one plain row. With no scores to tell it from, it is 1."""
    if not (data.parts.weighted.any() and data.setup.has_scores):
        return 1
    return float(np.sum(_squared_weights(data)) / np.sum(data.parts.counts.total + 0.0))


def _shortfalls(
    data: Datasets, keys: Sequence[Key], tests: Sequence[Key], looked_at: Array
) -> Shortfalls:
    def sides(counts: Counts) -> Array:
        """The successes and the failures, each with a column per test."""
        found = [_sides_of(data, key, counts) for key in keys]
        shape = 2, len(looked_at), len(tests) // len(keys)
        return np.concatenate([np.reshape(one, shape) for one in found], axis=2, dtype=np.float64)

    own = sides(data.parts.counts)
    rest = (own.sum(axis=1, keepdims=True) - own).clip(min=0)
    lost = np.nan_to_num(share(*own.sum(axis=1)) * own.sum(axis=0) - own[0]).max(1, initial=0)
    if data.parts.weighted.any():
        own, rest = _as_rows(own, rest, sides(_squared_weights(data)))
    tested = (own.sum(axis=0) >= FEW_CASES - 1e-9) & looked_at[:, None]
    z = normal_quantile(1 - RISK / max(1, tested.sum()))
    return Shortfalls(tests, tested & _is_below(own, rest, z), tested.any(axis=1), lost)


def _sides_of(data: Datasets, key: Key, counts: Counts) -> Array:
    """The successes and failures of a share, if the parts of `data` had these counts."""
    if key.metric is ACCURACY:
        return data.sums(np.array([counts.tp, counts.fn]))
    assert key.metric.of_part and key.metric.of_part.share
    return np.array(key.metric.of_part.share(Parts.of_counts(counts)))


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


def _as_rows(own: Array, rest: Array, squares: Array) -> tuple[Array, Array]:
    """Weights as the numbers of unweighted rows that would tell as much: Kish's effective size."""
    # Where successes weigh more than failures, a slice that has none by chance would seem large.
    lightest_success = np.fmin.reduce(ratio(squares[0], own[0]), axis=0, initial=np.nan)
    squares = squares.sum(axis=0)
    unit = np.fmax(ratio(squares, own.sum(axis=0)), lightest_success)
    return ratio(own, unit), rest * ratio(rest.sum(axis=0), squares.sum(axis=0) - squares)


def _is_below(own: Array, rest: Array, z: float) -> Array:
    """A one-sided likelihood-ratio test of two shares.

    Yates's correction moves half a case against the finding, which brings the test close to
    Fisher's exact one.
    """
    half = np.array([0.5, -0.5])[:, None, None]
    table = np.array([own + half, rest - half])
    with np.errstate(all="ignore"):
        expected = table.sum(axis=0) * table.sum(axis=1, keepdims=True) / table.sum(axis=(0, 1))
        deviance = 2 * np.where(table > 0, table * np.log(table / expected), 0).sum(axis=(0, 1))
    return np.asarray((table[0, 0] < expected[0, 0]) & (deviance >= z * z))
