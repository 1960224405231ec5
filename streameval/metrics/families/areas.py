"""The areas under the precision-recall and ROC curves, and their certain bounds on cells."""

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics import curves
from streameval.metrics.counts import ratio, share
from streameval.metrics.curves import mean_over_positives, precisions
from streameval.metrics.parts import Parts
from streameval.metrics.record import NEGATIVES, POSITIVES, Draws, Formula, Metric, Shown, positives

# Far above the rounding error of a mean of terms that are each right to a few bits.
_PADDING = 1e-12
_TABULATED = 1024


def padded(exact: Array, low: Array, high: Array, most: float = 1) -> Array:
    """Rows of lower and upper bounds, pushed outward for rounding where they are not `exact`."""
    padding = np.where(exact, 0, _PADDING)
    return np.stack([low - padding, high + padding]).clip(0, most)


def _average_precision(parts: Parts) -> Array:
    totals = precisions(parts.cuts)
    totals *= parts.cuts.gained
    return mean_over_positives(parts, totals)


def _average_precision_bounds(parts: Parts) -> Array:
    found = parts.placings.cuts.gained.astype(np.float64)
    return padded(parts.exact, *precision_bounds(parts, found, found))


def precision_bounds(parts: Parts, fewest: Array, most: Array) -> tuple[Array, Array]:
    """The least and the most of AP, if between so many of each cell's positives count.

    At best, a wide cell's positives tie above its negatives. At worst, they trail them one by one.
    Of the rows of the cells that overlap it, the positives help at best, and the negatives at worst
    stand in the way.
    """
    cuts, _, is_wide, above, overlapping = parts.placings
    best = most * share(cuts.tp + overlapping[0], np.where(is_wide, above[1], cuts.fp))
    fp = cuts.fp + overlapping[1]
    trailing = _trailing_precisions(parts.placed, above[0] + fp.astype(np.float64), fp, fewest)
    worst = np.where(is_wide, trailing, fewest * share(cuts.tp, fp))
    return mean_over_positives(parts.placed, worst), mean_over_positives(parts.placed, best)


def _trailing_precisions(parts: Parts, rows_above: Array, fp: Array, found: Array) -> Array:
    """Per cut, the summed precision of `found` positives that follow `fp` negatives."""
    # A positive of rank r has precision 1 - fp / r. Fractional weights can be split without end,
    # which turns the sum over ranks into an integral.
    with np.errstate(all="ignore"):
        integral = np.where(
            rows_above > 1e-150 * found,
            np.log1p(found / rows_above),
            np.log(found) - np.log(rows_above),
        )
        sums = np.where(parts.at_cuts(parts.fractional), integral, harmonic(rows_above, found))
        return np.where((fp > 0) & (found > 0), found - fp * sums, found)


def harmonic(start: Array, terms: Array) -> Array:
    """1 / (start + 1) + ... + 1 / (start + terms): from a table, then by the digamma series."""
    table = np.concatenate([[0], (1 / np.arange(1, _TABULATED + 1)).cumsum()])
    near_start = np.minimum(start, _TABULATED)
    near_terms = np.minimum(terms, _TABULATED - near_start)
    near = table[(near_start + near_terms).astype(np.intp)] - table[near_start.astype(np.intp)]
    x, far_terms = np.maximum(start, _TABULATED) + 0.5, terms - near_terms
    y = x + far_terms
    series = (y**-2 - x**-2) / 24 - 7 * (y**-4 - x**-4) / 960
    return np.asarray(near + np.log1p(far_terms / x) + series)


def _roc_auc(parts: Parts, ties_won: Array | float = 0.5, more_lost: Array | int = 0) -> Array:
    """`ties_won` is the share of each cut's own negatives that counts as ranked below it."""
    cuts, negatives = parts.cuts, parts.at_cuts(parts.counts.negatives)
    beaten = ratio(negatives - cuts.fp - more_lost + parts.tied * ties_won, negatives)
    area = mean_over_positives(parts, cuts.gained * beaten)
    return np.where(parts.counts.negatives > 0, area, np.nan)


def _roc_auc_bounds(parts: Parts) -> Array:
    """The pairs whose order is unknown are all lost, or all won."""
    is_wide, overlapping = parts.placings.is_wide, parts.placings.overlapping
    low = _roc_auc(parts.placed, np.where(is_wide, 0, 0.5), overlapping[1])
    high = _roc_auc(parts.placed, np.where(is_wide, 1, 0.5))
    return padded(parts.exact, low, high)


def _chance_average_precision(parts: Parts) -> Array:
    precision, recall = curves.chance_line(parts)
    return np.where(recall == 0, 0, precision * recall)


AVERAGE_PRECISION = Metric(
    name="average_precision",
    heading="AP",
    meaning="How well the scores put positives first. Go down the rows from the highest score, "
    "note at each positive what share of the rows so far are positive, and average those shares.",
    of_part=Formula(
        _average_precision,
        Draws.RANKING,
        (POSITIVES,),
        reads_scores=True,
        bounds=_average_precision_bounds,
    ),
    chance=_chance_average_precision,
    cases=positives,
    shown=Shown.HEADLINE,
)

METRICS = (
    AVERAGE_PRECISION,
    Metric(
        name="roc_auc",
        title="ROC AUC",
        meaning="The chance that a positive outranks a negative. Ties count half.",
        needs_true_negatives=True,
        of_part=Formula(
            _roc_auc,
            Draws.RANKING,
            (POSITIVES, NEGATIVES),
            reads_scores=True,
            reads_ties=True,
            bounds=_roc_auc_bounds,
        ),
        misplaced=0.5,
        depends_on_share=False,
        widest=1,
        shown=Shown.AVERAGED,
    ),
    Metric(
        name="interpolated_average_precision",
        heading="interpolated AP",
        meaning="The mean, over all recall, of the best precision at that recall or greater.",
        of_part=Formula(
            curves.interpolated_average_precision,
            "taking the best precision biases it upward: ask for that of average_precision",
            (POSITIVES,),
            reads_scores=True,
        ),
        cases=positives,
    ),
)
