"""Rates that follow from the confusion counts."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from streameval import core
from streameval.inputs.arrays import Array
from streameval.metrics.counts import Counts, ratio, share
from streameval.metrics.datasets import Datasets
from streameval.metrics.parts import Parts
from streameval.metrics.record import (
    EXCLUSIVE_SCORED,
    FLAGGED,
    NEGATIVES,
    POSITIVES,
    Draws,
    Formula,
    Guess,
    Metric,
    Need,
    Parameter,
    Shown,
    otherwise,
    positives,
)

_UNFLAGGED = Need(lambda p: p.counts.tn + p.counts.fn > 0, "there are no predicted negatives")
_ANY_POSITIVES = Need(
    lambda p: p.counts.positives + p.counts.fp > 0, "there are no positives, true or predicted"
)


def of_counts(formula: Callable[..., Array], *needs: Need, **rest: Any) -> Formula:
    return Formula(lambda parts, *more: formula(parts.counts, *more), Draws.COUNTS, needs, **rest)


def _proportion(sides: Callable[[Counts], tuple[Any, Any]], *needs: Need) -> Formula:
    """A share of rows, given its successes and failures."""
    return of_counts(lambda c: share(*sides(c)), *needs, share=lambda parts: sides(parts.counts))


def _whole_proportion(sides: Callable[..., tuple[Array, Array]], draws: Draws) -> Formula:
    return Formula(lambda *given: share(*sides(*given)), draws, share=sides)


_PRECISION = _proportion(lambda c: (c.tp, c.fp), FLAGGED)
_RECALL = _proportion(lambda c: (c.tp, c.fn), POSITIVES)
_SPECIFICITY = _proportion(lambda c: (c.tn, c.fp), NEGATIVES)


def fbeta(counts: Counts, beta: float = 1.0) -> Array:
    return np.asarray(core.fbeta(counts.tp, counts.fp, counts.fn, beta))


def _overlap(parts: Parts) -> tuple[Array, Array]:
    """The successes and failures of the IoU."""
    return parts.counts.tp, parts.counts.fp + parts.counts.fn


def scaled(counts: Counts, total: Array) -> Counts:
    """Divided by a power of two near the total, which is exact and keeps products in range."""
    exponent = np.frexp(np.asarray(total, np.float64))[1]
    return Counts(*(np.ldexp(np.asarray(column, np.float64), -exponent) for column in counts))


def _mcc(counts: Counts, add: Callable[[Array], Array] = np.asarray, missed: Any = 0) -> Array:
    """`add` sums each term over the classes. The `missed` rows predict a class of their own."""
    tp, fp, fn, tn = scaled(counts, counts.total)
    terms = tp * tn - fp * fn, (tp + fp) * (tn + fn), (tp + fn) * (tn + fp)
    covariance, predicted, true = map(add, terms)
    if np.any(missed):
        predicted = predicted + add(np.ldexp(missed + 0.0, -np.frexp(counts.total)[1])) * add(
            tp + fp
        )
    return np.asarray(ratio(covariance, np.sqrt(predicted * true)).clip(-1, 1))


def _right_and_wrong(data: Datasets) -> tuple[Array, Array]:
    return data.sums(data.parts.counts.tp), data.sums(data.parts.counts.fn)


def _mean_recall(data: Datasets) -> Array:
    return data.mean(_RECALL.values(data.parts), np.ones(len(data.parts)))


def _within_top(data: Datasets, k: int) -> tuple[Array, Array]:
    if k == 1:
        return _right_and_wrong(data)
    hits = data.top_hits(k)
    return hits, np.maximum(data.count - hits, 0)


BETA = Parameter("beta", 0, 1e100)

ACCURACY = Metric(
    name="accuracy",
    meaning="The share of rows whose prediction is right.",
    needs_true_negatives=True,
    of_part=_proportion(lambda c: (c.tp + c.tn, c.fp + c.fn)),
    of_whole=_whole_proportion(_right_and_wrong, Draws.COUNTS),
    guess=Guess.CONSTANT,
    cases=lambda c: c.total,
    shown=Shown.STANDARD,
)
PRECISION = Metric(
    name="precision",
    meaning="The share of flagged rows that are positive: tp / (tp + fp).",
    of_part=_PRECISION,
    in_averages="zero",
    micro_is_accuracy=True,
    cases=lambda c: c.flagged,
    shown=Shown.HEADLINE,
)
RECALL = Metric(
    name="recall",
    meaning="The share of positives that are flagged: tp / (tp + fn).",
    of_part=_RECALL,
    depends_on_share=False,
    in_averages="zero",
    micro_is_accuracy=True,
    cases=positives,
    shown=Shown.HEADLINE,
)
F1 = Metric(
    name="f1",
    title="F1",
    meaning="The harmonic mean of precision and recall, or Dice: 2 tp / (2 tp + fp + fn).",
    of_part=of_counts(
        fbeta, _ANY_POSITIVES, rises_with=(_overlap, lambda iou: 2 * iou / (1 + iou))
    ),
    guess=Guess.CONSTANT,
    in_averages="zero",
    micro_is_accuracy=True,
    cases=positives,
    shown=Shown.HEADLINE,
)
FBETA = Metric(
    name="f{}",
    title="F{}",
    parameter=BETA,
    meaning="The F score in which recall matters beta times as much as precision.",
    of_part=of_counts(fbeta, _ANY_POSITIVES, limits=(otherwise(FLAGGED.reason),)),
    guess=Guess.CONSTANT,
    in_averages="zero",
    micro_is_accuracy=True,
    cases=positives,
)
TOP_K_ACCURACY = Metric(
    name="top_{}_accuracy",
    parameter=Parameter("k", 1, 2**63 - 1, whole=True),
    meaning="The share of rows whose true class has one of the k highest scores.",
    of_whole=_whole_proportion(_within_top, Draws.ROW_VALUES),
    whole_tasks=EXCLUSIVE_SCORED,
    guess=Guess.CONSTANT,
    guessed=lambda data, k: ratio(np.sort(data.parts.counts.positives)[::-1][:k].sum(), data.count),
    cases=positives,
)

METRICS = (
    ACCURACY,
    PRECISION,
    RECALL,
    F1,
    FBETA,
    Metric(
        name="iou",
        title="IoU",
        meaning="Intersection over union, or the Jaccard index: tp / (tp + fp + fn).",
        of_part=_proportion(lambda c: (c.tp, c.fp + c.fn), _ANY_POSITIVES),
        guess=Guess.CONSTANT,
        in_averages="zero",
        cases=positives,
    ),
    Metric(
        name="specificity",
        meaning="The share of negatives that are not flagged: tn / (tn + fp).",
        needs_true_negatives=True,
        of_part=_SPECIFICITY,
        depends_on_share=False,
        cases=lambda c: c.negatives,
        shown=Shown.STANDARD,
    ),
    Metric(
        name="fpr",
        title="false-positive rate",
        heading="FPR",
        meaning="The share of negatives that are flagged: fp / (fp + tn).",
        needs_true_negatives=True,
        of_part=_proportion(lambda c: (c.fp, c.tn), NEGATIVES),
        depends_on_share=False,
        better="lower",
        cases=lambda c: c.negatives,
    ),
    Metric(
        name="npv",
        title="negative predictive value",
        heading="NPV",
        meaning="The share of rows not flagged that are negative: tn / (tn + fn).",
        needs_true_negatives=True,
        of_part=_proportion(lambda c: (c.tn, c.fn), _UNFLAGGED),
        cases=lambda c: c.tn + c.fn,
    ),
    Metric(
        name="selection_rate",
        meaning="The share of rows that are flagged.",
        needs_true_negatives=True,
        of_part=_proportion(lambda c: (c.flagged, c.tn + c.fn)),
        better=None,
        cases=lambda c: c.total,
    ),
    Metric(
        name="lift",
        meaning="Precision over the share of positives: how many times better than chance it is.",
        needs_true_negatives=True,
        of_part=of_counts(
            lambda c: ratio(share(c.tp, c.fp), share(c.positives, c.negatives)), POSITIVES, FLAGGED
        ),
        range=(0, math.inf),
        cases=lambda c: np.minimum(c.flagged, c.positives),
    ),
    Metric(
        name="balanced_accuracy",
        meaning="The mean recall of the true classes: with two, of recall and specificity.",
        needs_true_negatives=True,
        of_part=Formula(
            lambda parts: (_RECALL.values(parts) + _SPECIFICITY.values(parts)) / 2,
            Draws.COUNTS,
            (POSITIVES, NEGATIVES),
        ),
        of_whole=Formula(_mean_recall, Draws.COUNTS),
        depends_on_share=False,
        shown=Shown.STANDARD,
    ),
    Metric(
        name="mcc",
        title="MCC",
        meaning="The Matthews correlation of truth and prediction: 0 by chance, and 1 if perfect.",
        needs_true_negatives=True,
        of_part=of_counts(
            _mcc,
            *(POSITIVES, NEGATIVES, FLAGGED, _UNFLAGGED),
            limits=(otherwise("the weights are too far apart"),),
        ),
        of_whole=Formula(
            lambda data: _mcc(data.parts.counts, data.sums, data.parts.missed),
            Draws.COUNTS,
            limits=(otherwise("the truth or the predictions are all one class"),),
        ),
        range=(-1, 1),
        shown=Shown.STANDARD,
    ),
    TOP_K_ACCURACY,
)
