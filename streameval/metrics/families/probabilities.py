"""Metrics that take the scores for probabilities. They are read from the sorted scores.

Each sum runs over the distinct scores in ascending order, so no order of the rows can change it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeAlias

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.numbers import is_out_of_range
from streameval.metrics.counts import midpoints, ratio
from streameval.metrics.curves import Curve
from streameval.metrics.datasets import Datasets
from streameval.metrics.families.areas import padded
from streameval.metrics.parts import Parts
from streameval.metrics.record import Draws, Formula, Metric, Need, otherwise
from streameval.state.sides import Side

BINS = 15

_EPSILON = float(np.finfo(np.float64).eps)
_LARGEST_LOGIT = math.log((1 - _EPSILON) / _EPSILON)
_NO_PROBABILITIES = (
    "some scores lie outside [0, 1], so they are not probabilities. If they are logits, pass "
    "from_logits=True (--from-logits, also to the commands that read a saved state)"
)

_LIMITS = (
    Need(lambda parts: parts.missed == 0, "some positives never got a score"),
    otherwise(_NO_PROBABILITIES),
)

# From scores, whether their rows are positive, and whether they are logits, to each one's loss.
Loss: TypeAlias = Callable[[Array, bool, bool], Array]


def _side(parts: Parts, positive: bool) -> Side:
    return Side.of(parts.scores, positive)


def _are_probabilities(parts: Parts, *sides: Side) -> Array:
    """Per part, whether every row has a score that is a probability or a declared logit."""
    usable = np.asarray(parts.missed == 0)
    for _, segments, low, high, _ in () if parts.logits else sides:
        lowest, highest = low[segments.starts[:-1]], high[segments.starts[1:] - 1]
        usable[segments.parts] &= ~(is_out_of_range(lowest) | is_out_of_range(highest))
    return usable


def _probability(scores: Array, logits: bool) -> Array:
    if not logits:
        return np.asarray(scores.clip(0, 1), np.float64)
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-scores, dtype=np.float64)))


def _log_loss(scores: Array, positive: bool, logits: bool) -> Array:
    losses = scores.astype(np.float64)
    if logits:
        losses.clip(-_LARGEST_LOGIT, _LARGEST_LOGIT, out=losses)
        return np.asarray(np.log1p(np.exp(-losses if positive else losses)))
    losses.clip(_EPSILON, 1 - _EPSILON, out=losses)
    losses = np.log(losses, out=losses) if positive else np.log1p(-losses, out=losses)
    return np.negative(losses, out=losses)


def _squared_error(scores: Array, positive: bool, logits: bool) -> Array:
    errors = _probability(scores, logits)
    errors -= positive
    return np.square(errors, out=errors)


def _summed_loss(parts: Parts, loss: Loss, *sides: Side) -> Array:
    """Per part or, on cells, the least and the most that it can be."""

    def summed(side: Side, scores: Array) -> Array:
        losses = loss(scores, side.positive, parts.logits)
        losses *= side.weights
        return side.segments.reduce(np.add, losses, len(parts))

    if not parts.cells:
        return np.asarray(sum(summed(side, side.low) for side in sides))
    each = (np.sort([summed(side, side.low), summed(side, side.high)], axis=0) for side in sides)
    return np.asarray(sum(each))


def _bounded(found: Array, exact: Array, usable: Array) -> Array:
    found = found if found.ndim == 1 else padded(exact, found[0], found[1], math.inf)
    return np.where(usable, found, np.nan)


def _mean_loss(parts: Parts, loss: Loss) -> Array:
    sides = _side(parts, True), _side(parts, False)
    means = ratio(_summed_loss(parts, loss, *sides), parts.counts.total)
    return _bounded(means, parts.exact, _are_probabilities(parts, *sides))


def _mean_loss_of_rows(data: Datasets, loss: Loss, true_class_only: bool) -> Array:
    parts = data.parts
    sides = [_side(parts, True)]
    # Sorting the other classes' scores is the costly part, and `update` may have checked them.
    if not (true_class_only and data.setup.range_is_checked):
        sides.append(_side(parts, False))
    means = ratio(data.sums(_summed_loss(parts, loss, *sides[: 2 - true_class_only])), data.count)
    usable = _are_probabilities(parts, *sides) & ~parts.out_of_range
    return _bounded(means, data.sums(~parts.exact) == 0, data.sums(~usable) == 0)


def _row_losses(parts: Parts, loss: Loss, kinds: tuple[bool, ...]) -> tuple[Array, Array]:
    sides = [_side(parts, positive) for positive in kinds]
    losses = [loss(side.low, side.positive, parts.logits) for side in sides]
    return np.concatenate(losses), np.concatenate([side.weights for side in sides])


def _bin_of(probabilities: Array, bins: int) -> Array:
    """Bins are closed on the left, and the last on both sides."""
    return (np.arange(1, bins) / bins).searchsorted(probabilities, "right")


def _by_bin(parts: Parts, side: Side, bin_of: Array, bins: int, *columns: Array) -> list[Array]:
    """The sums of each column, with a row per part and a column per bin."""
    firsts, owners = side.stretches(bin_of)
    tables = [np.zeros((len(parts), bins), column.dtype) for column in columns]
    for table, column in zip(tables, columns, strict=True) if len(firsts) else ():
        table[owners, bin_of[firsts]] = np.add.reduceat(column, firsts)
    return tables


def _surplus_bounds(parts: Parts, side: Side, bins: int) -> Array:
    """Per part and bin, the least and the most that this side adds to labels minus scores."""
    low = _probability(side.low, parts.logits)
    first = _bin_of(low, bins)
    if not parts.cells:
        return np.stack(2 * _by_bin(parts, side, first, bins, (side.positive - low) * side.weights))
    high = _probability(side.high, parts.logits)
    last, ends = _bin_of(high, bins), (side.positive - np.stack([high, low])) * side.weights
    bounds = np.stack(_by_bin(parts, side, first, bins, *(ends * (first == last))))
    # A cell that spans several bins may have all its rows in any one of them, or none.
    spanning, end = np.flatnonzero(first != last), int(side.positive)
    owners, steps = side.segments.column()[spanning], np.zeros((len(parts), bins + 1))
    np.add.at(steps, (owners, first[spanning]), ends[end, spanning])
    np.subtract.at(steps, (owners, last[spanning] + 1), ends[end, spanning])
    bounds[end] += steps.cumsum(axis=1)[:, :-1]
    return bounds


def _calibration_error(parts: Parts, bins: int = BINS) -> Array:
    sides = _side(parts, True), _side(parts, False)
    least, most = _surplus_bounds(parts, sides[0], bins) + _surplus_bounds(parts, sides[1], bins)
    gaps = np.stack([np.maximum(least, -most).clip(min=0), np.maximum(most, -least)])
    errors = ratio(gaps.sum(axis=-1), parts.counts.total)
    usable = _are_probabilities(parts, *sides)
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
    error, sums = midpoints(_calibration_error(part, bins)).item(), []
    for side in _side(part, True), _side(part, False):
        middle = (_probability(side.low, part.logits) + _probability(side.high, part.logits)) / 2
        columns = side.weights, middle * side.weights
        sums.append([t[0] for t in _by_bin(part, side, _bin_of(middle, bins), bins, *columns)])
    (positives, of_positives), (negatives, of_negatives) = sums
    count = (positives + negatives).astype(part.counts.tp.dtype)
    kept = (count > 0) & (not math.isnan(error))
    shares = (ratio(sums, count)[kept] for sums in (of_positives + of_negatives, positives))
    return CalibrationCurve(next(shares), next(shares), count[kept], error, bool(part.exact[0]))


def _formulas(loss: Loss, true_class_only: bool) -> dict[str, Formula]:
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


_LOG_LOSS, _BRIER = _formulas(_log_loss, True), _formulas(_squared_error, False)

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
        whole_kinds=("multiclass",),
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
        whole_kinds=("multiclass",),
        range=(0, 2),
        better="lower",
        cases=lambda counts: counts.total,
    ),
    CALIBRATION_ERROR,
)
