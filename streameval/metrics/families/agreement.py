"""Cohen's kappa: how far truth and prediction agree beyond chance."""

from functools import partial

import numpy as np

from streameval.core import sum_to_end
from streameval.errors import Unsupported
from streameval.inputs.arrays import Array
from streameval.metrics.counts import Counts, ratio, sum_at
from streameval.metrics.datasets import Datasets
from streameval.metrics.families.rates import of_counts, scaled
from streameval.metrics.record import Draws, Formula, Metric, Need, otherwise
from streameval.state.segments import Segments

_ONE_CLASS = (otherwise("the truth and the predictions are all one and the same class"),)


def _of_two_classes(counts: Counts) -> Array:
    tp, fp, fn, tn = scaled(counts, counts.total)
    return ratio(2 * (tp * tn - fp * fn), (tp + fp) * (fp + tn) + (tp + fn) * (fn + tn))


def _of_all_classes(data: Datasets) -> Array:
    tp, fp, fn, tn = scaled(data.parts.counts, data.parts.counts.total)
    return ratio(data.sums(tp * tn - fp * fn), data.sums((tp + fn) * (fn + tn)))


def _have_order(data: Datasets) -> bool:
    """Names that were found in the rows are sorted by their letters, which is no scale."""
    classes = data.setup.classes
    return not (data.setup.found and len(classes) > 2 and isinstance(classes[0], str))


_NO_ORDER = Unsupported(
    "the class names have no order. Declare them in order, with classes (--classes)"
)
_ORDERED = (
    Need(_have_order, _NO_ORDER),
    Need(
        lambda data: data.sums(data.parts.missed) == 0, Unsupported("some rows have no prediction")
    ),
    *_ONE_CLASS,
)


def _weighted(data: Datasets, power: int) -> Array:
    """A mistake costs the distance between the two classes, raised to `power`."""
    if not _have_order(data):
        return np.full(data.size, np.nan)
    owners, counts = data.part_datasets, data.parts.counts
    # As in scikit-learn, numbers that were not declared are spaced evenly in their order.
    positions = np.arange(len(owners)) - owners.searchsorted(owners)
    positions = (positions if data.setup.found else data.part_classes).astype(np.float64)
    datasets, true, predicted, weights = data.entries
    distances = positions[data.places(datasets, true)] - positions[data.places(datasets, predicted)]
    observed = ratio(sum_at(datasets, np.abs(distances) ** power * weights, data.size), data.count)

    # By chance, truth and prediction are drawn independently from these shares of the classes.
    shares = [ratio(side, data.count[owners]) for side in (counts.positives, counts.flagged)]
    if power == 2:
        means = [data.sums(positions * side) for side in shares]
        spreads = (
            data.sums((positions - mean[owners]) ** 2 * side)
            for mean, side in zip(means, shares, strict=True)
        )
        expected = sum(spreads, (means[0] - means[1]) ** 2)
    else:  # each gap between neighbouring classes counts if the two draws lie on either side of it
        segments = Segments.of_column(owners)
        gaps = np.diff(positions, prepend=0)
        gaps[segments.starts[:-1]] = 0
        a, b = (sum_to_end(segments, side) for side in shares)
        expected = data.sums(gaps * (a * (1 - b) + b * (1 - a)))
    kappa = (1 - ratio(observed, expected)).clip(-1, 1)
    return np.where(data.sums(data.parts.missed) > 0, np.nan, kappa)


def _kappa(name: str, meaning: str, of_whole: Formula) -> Metric:
    of_part = of_counts(_of_two_classes, limits=_ONE_CLASS)
    return Metric(
        name=name,
        meaning=meaning,
        of_part=of_part,
        of_whole=of_whole,
        range=(-1, 1),
        needs_true_negatives=True,
        guessed=lambda data: np.zeros(data.size),
    )


METRICS = (
    _kappa(
        "kappa",
        "Cohen's kappa: agreement between truth and prediction, 0 by chance and 1 if perfect.",
        Formula(_of_all_classes, Draws.COUNTS, limits=_ONE_CLASS),
    ),
    _kappa(
        "linear_kappa",
        "Kappa in which a mistake costs the distance between the two classes, in their order.",
        Formula(partial(_weighted, power=1), Draws.MATRIX, limits=_ORDERED),
    ),
    _kappa(
        "quadratic_kappa",
        "Kappa in which a mistake costs the square of that distance.",
        Formula(partial(_weighted, power=2), Draws.MATRIX, limits=_ORDERED),
    ),
)
