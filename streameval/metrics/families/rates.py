"""Rates from confusion counts. Each takes arrays or scalars, and gives NaN for 0/0."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from streameval.inputs.arrays import Array


class Counts(NamedTuple):
    tp: Any
    fp: Any
    fn: Any
    tn: Any

    @property
    def positives(self) -> Any:
        return self.tp + self.fn

    @property
    def negatives(self) -> Any:
        return self.fp + self.tn

    @property
    def total(self) -> Any:
        return self.positives + self.negatives

    def take(self, indices: Any) -> "Counts":
        return Counts(*(column[indices] for column in self))


def ratio(numerator: Any, denominator: Any) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(np.divide(numerator, denominator, dtype=np.float64))


def share(part: Any, rest: Any) -> Array:
    return ratio(part, np.add(part, rest, dtype=np.float64))


def accuracy(counts: Counts) -> Array:
    return share(counts.tp + counts.tn, counts.fp + counts.fn)


def precision(counts: Counts) -> Array:
    return share(counts.tp, counts.fp)


def recall(counts: Counts) -> Array:
    return share(counts.tp, counts.fn)


def specificity(counts: Counts) -> Array:
    return share(counts.tn, counts.fp)


def fbeta(counts: Counts, beta: float = 1.0) -> Array:
    square = beta * beta
    return share((1 + square) * counts.tp, square * counts.fn + counts.fp)


def balanced_accuracy(counts: Counts) -> Array:
    return np.asarray((recall(counts) + specificity(counts)) / 2)


def _scaled(counts: Counts, total: Any) -> Counts:
    """Divided by a power of two, which is exact and keeps products in range."""
    exponent = np.frexp(np.asarray(total, np.float64))[1]
    return Counts(*(np.ldexp(np.asarray(column, np.float64), -exponent) for column in counts))


def _correlation_terms(counts: Counts) -> tuple[Array, Array, Array]:
    tp, fp, fn, tn = counts
    return tp * tn - fp * fn, (tp + fp) * (tn + fn), (tp + fn) * (tn + fp)


def _correlation(covariance: Array, predicted: Array, true: Array) -> Array:
    return np.asarray(ratio(covariance, np.sqrt(predicted * true)).clip(-1, 1))


def mcc(counts: Counts) -> Array:
    return _correlation(*_correlation_terms(_scaled(counts, counts.total)))


def multiclass_mcc(per_class: Counts) -> Array:
    terms = _correlation_terms(_scaled(per_class, per_class.positives.sum(axis=0)))
    return _correlation(*(term.sum(axis=0) for term in terms))


def multiclass_accuracy(per_class: Counts) -> Array:
    return share(per_class.tp.sum(axis=0), per_class.fn.sum(axis=0))


def multiclass_balanced_accuracy(per_class: Counts) -> Array:
    return weighted_mean(recall(per_class), 1)


def weighted_mean(per_part: Array, weights: Any) -> Array:
    """Over the first axis, leaving out NaN. The last axis of `weights` is that of the parts."""
    columns = np.ascontiguousarray(per_part.T)
    weights = np.where(np.isnan(columns), 0, weights)
    return ratio((np.nan_to_num(columns) * weights).sum(axis=-1), weights.sum(axis=-1))


def zero_filled(name: str, per_class: Array) -> Array:
    """In an average over classes, scikit-learn counts an undefined one of these as 0."""
    return np.nan_to_num(per_class) if name in ("precision", "recall", "f1") else per_class


MULTICLASS_RATES: dict[str, Callable[[Counts], Array]] = {
    "accuracy": multiclass_accuracy,
    "balanced_accuracy": multiclass_balanced_accuracy,
    "mcc": multiclass_mcc,
}

RATES: dict[str, Callable[[Counts], Array]] = {
    "accuracy": accuracy,
    "precision": precision,
    "recall": recall,
    "f1": fbeta,
    "specificity": specificity,
    "balanced_accuracy": balanced_accuracy,
    "mcc": mcc,
}

_NEEDS = {
    "precision": ("predicted positives",),
    "f1": ("positives, true or predicted",),
    "specificity": ("negatives",),
    "balanced_accuracy": ("positives", "negatives"),
    "roc_auc": ("positives", "negatives"),
    "mcc": ("positives", "negatives", "predicted positives", "predicted negatives"),
}


def why_undefined(name: str, counts: Counts) -> str:
    """The reason that the metric is NaN at these counts."""
    if not counts.total:
        return "there are no rows"
    amounts = {
        "positives": counts.positives,
        "negatives": counts.negatives,
        "predicted positives": counts.tp + counts.fp,
        "predicted negatives": counts.tn + counts.fn,
    }
    lacking = [need for need in _NEEDS.get(name, ("positives",)) if not amounts.get(need)]
    return f"there are no {lacking[0]}" if lacking else "the weights are too far apart"
