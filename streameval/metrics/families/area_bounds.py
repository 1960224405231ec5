"""Certain bounds on AP and ROC AUC, from cells whose inner order is unknown."""

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.families import areas as ranking
from streameval.metrics.families.rates import share
from streameval.state.bounded.cells import Cells
from streameval.state.cuts import Cuts

# Far above the rounding error of a mean of terms in [0, 1] that are each right to a few bits.
_PADDING = 1e-12
_TABULATED = 1024


def average_precision_range(
    cells: Cells, steps: Cuts, missed: Array, fractional: Array
) -> tuple[Array, Array]:
    """Best: a cell's positives tie above its negatives. Worst: they trail them one by one."""
    p = steps.gained.astype(np.float64)
    positives_above, negatives_above = cells.above_cuts()
    rows_above = positives_above + steps.fp.astype(np.float64)
    best = p * share(steps.tp, negatives_above)

    # A positive of rank r loses fp / r. Fractional weights can be split without end.
    divisible = steps.segments.spread(fractional[steps.segments.parts])
    with np.errstate(all="ignore"):
        integral = np.where(
            rows_above > 1e-150 * p, np.log1p(p / rows_above), np.log(p) - np.log(rows_above)
        )
        reciprocals = np.where(divisible, integral, _harmonic(rows_above, p))
        worst = np.where(steps.fp > 0, p - steps.fp * reciprocals, p)

    exact = p * ranking.precisions(steps)
    wide = _wide(cells)
    low, high = (np.where(wide, bound, exact) for bound in (worst, best))
    return (
        ranking.mean_over_positives(steps, missed, low),
        ranking.mean_over_positives(steps, missed, high),
    )


def _harmonic(start: Array, terms: Array) -> Array:
    """1 / (start + 1) + ... + 1 / (start + terms): from a table, then by the digamma series."""
    table = np.concatenate([[0], (1 / np.arange(1, _TABULATED + 1)).cumsum()])
    near_start = np.minimum(start, _TABULATED)
    near_terms = np.minimum(terms, _TABULATED - near_start)
    near = table[(near_start + near_terms).astype(np.intp)] - table[near_start.astype(np.intp)]
    x, far_terms = np.maximum(start, _TABULATED) + 0.5, terms - near_terms
    y = x + far_terms
    series = (y**-2 - x**-2) / 24 - 7 * (y**-4 - x**-4) / 960
    return np.asarray(near + np.log1p(far_terms / x) + series)


def roc_auc_range(
    cells: Cells, steps: Cuts, missed: Array, negatives: Array
) -> tuple[Array, Array]:
    """A cell's own pairs are all lost, or all won."""
    tied, wide = cells.tied(steps), _wide(cells)
    low, high = (tied * np.where(wide, won, 0.5) for won in (0.0, 1.0))
    return (
        ranking.roc_auc(steps, missed, negatives, low),
        ranking.roc_auc(steps, missed, negatives, high),
    )


def _wide(cells: Cells) -> Array:
    return np.asarray((cells.low != cells.high)[cells.positives != 0])


def padded(low: Array, high: Array, exact: Array) -> Array:
    """Rows of (low, high), pushed outward for rounding where the part is not exact."""
    padding = np.where(exact, 0, _PADDING)
    return np.stack([low - padding, high + padding], axis=1).clip(0, 1)
