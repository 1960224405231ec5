"""Metrics that take the scores for probabilities.

The core sums over the scores exactly, so no order of the rows can change a value.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from streameval import core
from streameval.core import Measure
from streameval.errors import Unsupported
from streameval.inputs.arrays import Array
from streameval.inputs.numbers import is_out_of_range
from streameval.metrics.counts import estimates, midpoints, ratio
from streameval.metrics.curves import Curve
from streameval.metrics.datasets import Datasets
from streameval.metrics.families.areas import padded
from streameval.metrics.parts import Parts
from streameval.metrics.record import EXCLUSIVE_SCORED, Draws, Formula, Metric, Need, otherwise
from streameval.metrics.support import NO_PROBABILITIES
from streameval.state.exact.ranking import ExactScores
from streameval.state.exact.run import Run
from streameval.state.sides import Side

BINS = 15

_UNSCORED = Unsupported("some positives never got a score")
_LIMITS = (Need(lambda parts: parts.missed == 0, _UNSCORED), otherwise(NO_PROBABILITIES))


class _Sums(NamedTuple):
    """Of one side of each part. The first two have a row per part and a column per bin."""

    terms: Array
    weights: Array
    are_probabilities: Array  # whether every score is a probability or a declared logit


def _summed(
    parts: Parts, runs: Sequence[Run], measure: Measure, positive: bool, bins: int = 1
) -> _Sums:
    size, logits = len(parts), parts.logits
    terms, weights, lowest, highest = core.sum_terms(runs, size, measure, positive, logits, bins)
    outside = (lowest <= highest) & (is_out_of_range(lowest) | is_out_of_range(highest))
    return _Sums(terms.reshape(size, bins), weights.reshape(size, bins), ~outside | logits)


def _ends(parts: Parts, positive: bool) -> list[Sequence[Run]]:
    """The scores of one side or, on cells, their rows at the low ends and then at the high ends."""
    if isinstance(parts.scores, ExactScores):
        return [(parts.scores.positives if positive else parts.scores.negatives).pieces]
    _, segments, low, high, weights = Side.of(parts.scores, positive)
    return [[Run(segments, end, weights)] for end in (low, high)]


def _summed_loss(parts: Parts, loss: Measure, positive: bool) -> tuple[Array, Array]:
    """Per part, the loss of one side, and whether its scores allow one.

    On cells, the loss has rows for the least and the most that it can be.
    """
    each = [_summed(parts, runs, loss, positive) for runs in _ends(parts, positive)]
    losses = np.sort([sums.terms[:, 0] for sums in each], axis=0)
    usable = np.all([sums.are_probabilities for sums in each], axis=0) & (parts.missed == 0)
    return losses if parts.cells else losses[0], usable


def _bounded(found: Array, exact: Array, usable: Array) -> Array:
    found = found if found.ndim == 1 else padded(exact, found[0], found[1], math.inf)
    return np.where(usable, found, np.nan)


def _mean_loss(parts: Parts, loss: Measure) -> Array:
    losses, usable = zip(*(_summed_loss(parts, loss, side) for side in (True, False)), strict=True)
    return _bounded(ratio(sum(losses), parts.counts.total), parts.exact, np.all(usable, axis=0))


def _mean_loss_of_rows(data: Datasets, loss: Measure, true_class_only: bool) -> Array:
    parts = data.parts
    losses, usable = _summed_loss(parts, loss, True)
    # The other classes' scores are the costly part, and `update` may have checked them.
    if not (true_class_only and data.setup.range_is_checked):
        others, are_usable = _summed_loss(parts, loss, False)
        losses, usable = losses if true_class_only else losses + others, usable & are_usable
    means = ratio(data.sums(losses), data.count)
    return _bounded(means, data.sums(~parts.exact) == 0, data.sums(~usable) == 0)


def _row_losses(parts: Parts, loss: Measure, kinds: tuple[bool, ...]) -> tuple[Array, Array]:
    sides = [Side.of(parts.scores, positive) for positive in kinds]
    losses = [core.terms_of(side.low, loss, side.positive, parts.logits) for side in sides]
    return np.concatenate(losses), np.concatenate([side.weights for side in sides])


def _probabilities(parts: Parts, scores: Array) -> Array:
    return core.terms_of(scores, Measure.PROBABILITY, True, parts.logits)


def _surplus_bounds(parts: Parts, positive: bool, bins: int) -> tuple[Array, Array]:
    """Per part and bin, the least and the most that one side adds to labels minus scores.

    With them comes whether each part's scores allow it.
    """
    ends, steps = _ends(parts, positive), np.zeros((len(parts), bins + 1))
    if parts.cells:
        (low,), (high,) = ends
        first, last = (core.bins_of(end.values, parts.logits, bins) for end in (low, high))
        ends = [[end._replace(weights=end.amounts() * (first == last))] for end in (low, high)]
        # A cell that spans several bins may have all its rows in any one of them, or none.
        spanning, farthest = np.flatnonzero(first != last), low if positive else high
        owners, scores = low.segments.column()[spanning], farthest.values[spanning]
        surplus = (positive - _probabilities(parts, scores)) * low.amounts()[spanning]
        np.add.at(steps, (owners, first[spanning]), surplus)
        np.subtract.at(steps, (owners, last[spanning] + 1), surplus)
    each = [_summed(parts, runs, Measure.PROBABILITY, positive, bins) for runs in ends]
    bounds = np.stack([positive * sums.weights - sums.terms for sums in (each[-1], each[0])])
    bounds[int(positive)] += steps.cumsum(axis=1)[:, :-1]
    return bounds, np.all([sums.are_probabilities for sums in each], axis=0)


def _calibration_error(parts: Parts, bins: int = BINS) -> Array:
    bounds, allow = zip(
        *(_surplus_bounds(parts, side, bins) for side in (True, False)), strict=True
    )
    least, most = bounds[0] + bounds[1]
    gaps = np.stack([np.maximum(least, -most).clip(min=0), np.maximum(most, -least)])
    errors = ratio(gaps.sum(axis=-1), parts.counts.total)
    usable = np.all(allow, axis=0) & (parts.missed == 0)
    return np.asarray(
        _bounded(errors if parts.cells else errors[0], parts.exact, usable).clip(0, 1)
    )


@dataclass(frozen=True, eq=False)
class CalibrationCurve(Curve):
    """An entry per occupied bin, ascending, and the calibration `error` over these bins.

    Unless it is `exact`, each cell's rows count at its middle, and `error` is the midpoint of
    certain bounds. If the scores are not probabilities, it is empty and `error` is NaN.
    """

    mean_score: Array
    positive_share: Array
    count: Array
    error: float
    exact: bool


def calibration_curve(part: Parts, bins: int) -> CalibrationCurve:
    found, sums = _calibration_error(part, bins), []
    is_drawn = "probabilities" not in part.unsupported and not np.isnan(estimates(found)).item()
    error = midpoints(found).item() if is_drawn else math.nan
    for positive in True, False:
        runs, logits = _ends(part, positive)[0], part.logits
        if part.cells:
            _, segments, low, high, weights = Side.of(part.scores, positive)
            middles = (_probabilities(part, low) + _probabilities(part, high)) / 2
            runs, logits = [Run(segments, middles, weights)], False
        sums.append(core.sum_terms(runs, 1, Measure.PROBABILITY, positive, logits, bins)[:2])
    (of_positives, positives), (of_negatives, negatives) = sums
    count = (positives + negatives).astype(part.counts.tp.dtype)
    kept = (count > 0) & is_drawn
    shares = (ratio(sums, count)[kept] for sums in (of_positives + of_negatives, positives))
    return CalibrationCurve(next(shares), next(shares), count[kept], error, bool(part.exact[0]))


def _formulas(loss: Measure, true_class_only: bool) -> dict[str, Formula]:
    of_part = partial(_mean_loss, loss=loss)
    of_whole = partial(_mean_loss_of_rows, loss=loss, true_class_only=true_class_only)
    make = partial(Formula, interval=Draws.ROW_VALUES, reads_scores=True)
    return {
        "of_part": make(
            of_part,
            limits=_LIMITS,
            bounds=of_part,
            rows=partial(_row_losses, loss=loss, kinds=(True, False)),
        ),
        "of_whole": make(
            of_whole,
            limits=_LIMITS[1:],
            bounds=of_whole,
            # A row's losses over all classes belong together, and the state keeps them apart.
            rows=(lambda data: _row_losses(data.parts, loss, (True,))) if true_class_only else None,
        ),
    }


_LOG_LOSS, _BRIER = _formulas(Measure.LOG_LOSS, True), _formulas(Measure.SQUARED_ERROR, False)

CALIBRATION_ERROR = Metric(
    name="calibration_error",
    meaning=(
        f"The gap between the mean score and the share of positives in each of {BINS} bins of "
        "equal width, averaged over the rows: the ECE."
    ),
    of_part=Formula(
        _calibration_error,
        "noise alone makes it positive in any sample, by more than a bootstrap can correct",
        limits=_LIMITS,
        reads_scores=True,
        bounds=_calibration_error,
    ),
    better="lower",
    guess=None,  # one score for every row is perfectly calibrated, and of no use
)

METRICS = (
    Metric(
        name="log_loss",
        meaning="The mean of minus the natural log of the probability given to the truth.",
        of_part=_LOG_LOSS["of_part"],
        of_whole=_LOG_LOSS["of_whole"],
        whole_tasks=EXCLUSIVE_SCORED,
        range=(0, math.inf),
        better="lower",
        cases=lambda counts: counts.total,
    ),
    Metric(
        name="brier",
        title="Brier score",
        heading="Brier",
        meaning="The mean squared gap between probability and truth, summed over the classes.",
        of_part=_BRIER["of_part"],
        of_whole=_BRIER["of_whole"],
        whole_tasks=EXCLUSIVE_SCORED,
        range=(0, 2),
        better="lower",
        cases=lambda counts: counts.total,
    ),
    CALIBRATION_ERROR,
)
