"""Which slices or classes are surely worse than the whole, allowing for how many were looked at.

Each has a few shares of rows, such as its recall. Each share is tested against the same share in
all the others together, and the risk of a false finding is split evenly among all the tests.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label
from streameval.metrics.counts import ratio, share
from streameval.metrics.datasets import Datasets, Setup
from streameval.metrics.families.rates import ACCURACY, PRECISION, RECALL
from streameval.metrics.keys import Key, headline
from streameval.uncertainty import shares
from streameval.uncertainty.plan import normal_quantile

# The chance of finding that two samples of one population differ, which costs them their verdict.
_RISK_OF_SHARES = 0.001


class Shortfalls(NamedTuple):
    """The arrays have a row per slice or class."""

    tests: Sequence[Key]
    worse: Array  # flags, with a column for each of the tests
    tested: Array  # whether it has enough cases for any test
    order: Array  # those that are surely worse, then the others, and last those too few to tell

    def failed(self, at: int) -> list[Key]:
        return [self.tests[test] for test in np.flatnonzero(self.worse[at]).tolist()]


def free_of_share(setup: Setup) -> list[Key]:
    """Figures of a binary problem that stay as they are when positives become rarer."""
    names = ["recall", "specificity", "roc_auc"] if setup.has_scores else ["recall", "specificity"]
    return list(map(Key.parse, names))


def can_judge_slices(each: Datasets) -> bool:
    """Not those of a plain mean, since nothing says whether higher is better."""
    return not each.setup.has_own_formulas or headline(each.setup)[0].metric.better == "higher"


def of_slices(each: Datasets, looked_at: Array) -> Shortfalls:
    """`each` has a dataset per slice. Those that are not `looked_at` only count in the whole.

    No test depends on a slice's share of positives, or on its mix of classes.
    """
    setup = each.setup
    if setup.has_own_formulas:
        keys = headline(setup)[:1]
        return _shortfalls(keys, [_against_rest(each, keys[0], (each.size, 1))], looked_at)
    if setup.exclusive:
        return _shortfalls([Key(ACCURACY)], [_on_own_mix(each)], looked_at)
    # A row has all the labels, so pooling them would count it as several independent cases.
    labels = [None] if setup.is_binary else list(map(str, setup.classes))
    keys = free_of_share(setup)
    found = [_against_rest(each, key, (each.size, len(labels))) for key in keys]
    return _shortfalls([key.but(part=name) for key in keys for name in labels], found, looked_at)


def of_classes(data: Datasets) -> Shortfalls:
    """A row for each part of one dataset."""
    keys, size = [Key(PRECISION), Key(RECALL)], len(data.parts)
    found = [_against_rest(data, key, (size, 1)) for key in keys]
    return _shortfalls(keys, found, np.broadcast_to(data.counted_classes, size))


def class_of_other_share(a: Datasets, b: Datasets) -> tuple[Label | None, float, float] | None:
    """The first class whose share of the rows differs beyond chance, and that share in a and b.

    The class is None for a binary problem.
    """
    sides = _positives_and_negatives(a), _positives_and_negatives(b)
    names = list(sides[0] | sides[1])
    if not (names and a.count.any() and b.count.any()):
        return None
    own, other = (
        np.transpose([side.get(name, (0, data.count.item())) for name in names])
        / shares.row_weight(data)
        for side, data in zip(sides, (a, b), strict=True)
    )
    z = normal_quantile(1 - _RISK_OF_SHARES / (2 * len(names)))
    for at in np.flatnonzero(np.abs(shares.excess(own, other)) >= z)[:1].tolist():
        return names[at], share(*own[:, at]).item(), share(*other[:, at]).item()
    return None


def _positives_and_negatives(data: Datasets) -> dict[Label | None, tuple[float, float]]:
    counts, classes = data.parts.counts, data.part_classes.tolist()
    names = [None] if data.setup.is_binary else [data.setup.classes[at] for at in classes]
    sizes = zip(counts.positives.tolist(), counts.negatives.tolist(), strict=True)
    return dict(zip(names, sizes, strict=True))


class _Contrast(NamedTuple):
    """Shares with a row per slice or class, and a column per test."""

    weights: Array
    own: Array  # the same in cases
    rest: Array  # in cases too


def _against_rest(data: Datasets, key: Key, shape: tuple[int, int]) -> _Contrast:
    weights, squares = (one.reshape(2, *shape) for one in shares.weights_of(data, key))
    rest, squares_of_rest = (
        (one.sum(axis=1, keepdims=True) - one).clip(min=0) for one in (weights, squares)
    )
    per_weight = ratio(rest.sum(axis=0), squares_of_rest.sum(axis=0))
    # Where the cases are unknown, the rest keeps its share, by which the losses are ranked.
    rest = rest * np.nan_to_num(per_weight, nan=1)
    return _Contrast(weights, shares.as_cases(weights, squares), rest)


def _on_own_mix(each: Datasets) -> _Contrast:
    """Each slice's accuracy, and that which the rest would have on its mix of true classes.

    A class that no other slice has is left out.
    """
    counts, classes = each.parts.counts, np.unique(each.part_classes, return_inverse=True)[1]
    own = np.array([counts.tp, counts.fn], np.float64)
    others = (np.array([np.bincount(classes, side)[classes] for side in own]) - own).clip(min=0)
    own *= others.sum(axis=0) > 0
    rows, others_rows = own.sum(axis=0), others.sum(axis=0)
    expected = each.sums(np.nan_to_num(rows * ratio(others, others_rows)))
    # The number of the rest's rows that would give their weighted accuracy its variance.
    size = ratio(each.sums(rows), each.sums(np.nan_to_num(ratio(rows**2, others_rows))))
    plain, weights = _against_rest(each, Key(ACCURACY), (each.size, 1)), each.sums(own)[..., None]
    per_weight = ratio(plain.own.sum(axis=0), plain.weights.sum(axis=0))
    rest = (expected * size / shares.row_weight(each))[..., None]
    return _Contrast(weights, weights * per_weight, rest)


def _shortfalls(tests: Sequence[Key], found: Sequence[_Contrast], looked_at: Array) -> Shortfalls:
    weights, own, rest = (np.concatenate(field, axis=2) for field in zip(*found, strict=True))
    tested, excess = shares.has_enough(own) & looked_at[:, None], shares.excess(own, rest)
    worse = tested & (excess <= -shares.least_excess(tested.sum()))
    is_worse, is_tested = (np.asarray(flags.any(axis=1)) for flags in (worse, tested))
    # The doubtful go by how close they come to failing, and the others by the successes they lose.
    lost = np.nan_to_num(share(*rest) * weights.sum(axis=0) - weights[0]).max(1, initial=-np.inf)
    within = np.where(is_tested & ~is_worse, excess.min(1, initial=np.inf, where=tested), -lost)
    return Shortfalls(tests, worse, is_tested, np.lexsort((-lost, within, ~is_tested, ~is_worse)))
