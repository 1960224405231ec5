"""Every correction to the plain percentile bootstrap, each with its reason.

| What a plain bootstrap gets wrong | Correction |
|---|---|
| The metric is biased in a small sample | `without_bias` |
| No draw can hold a mistake that the sample lacks | `with_unseen_mistakes` |
| Classes drawn apart lose the rows that they share | `for_rival_classes`, `for_alike_labels` |
| A few cases may agree in every draw | `for_few_cases`, `difference_for_few_cases` |
| The spread of a few groups is itself uncertain | `for_few_units` |

The last is Student's t. The others are this library's own and carry no proof, so a change to any of
them must be judged by `bench/coverage.py`, on real scores as well as simulated ones.

An "error" here is a metric's value in one draw minus its value in the sample.
"""

import math

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import ratio
from streameval.metrics.record import Metric
from streameval.uncertainty import histograms
from streameval.uncertainty.plan import FEW_CASES, Interval, Plan, wilson

# A made-up negative outranks all but u ** 3 of the positives, for a uniform u, so it is mostly near
# the top, where it costs most. This was tuned on normal scores, so only real ones test it fairly.
_TOWARD_THE_TOP = 3
# The weight of a negative is estimated from the highest bins that hold this many counts together.
_ENOUGH_TO_WEIGH = 20


def without_bias(errors: Array, plain_errors: Array) -> Array:
    """The errors, shifted against the bias that the mean of the `plain_errors` estimates.

    AP reads too high in a sample with few negatives near the top. An average over many small
    classes is biased too, since their biases do not cancel as their noise does. The draws are off
    from the sample by about as much as the sample is from the truth, so the bias comes off twice.
    """
    return errors if np.isnan(plain_errors).all() else errors - 2 * np.nanmean(plain_errors)


def with_unseen_mistakes(
    drawn: Array, bundles: Array | None, plan: Plan, random: "np.random.Generator"
) -> Array:
    """The first few of the `drawn` histograms, each with two mistakes made up.

    A ranking can look too good because the sample happens to lack a rare mistake, and then every
    draw lacks it. So at a level of 95%, one draw in twenty gains a negative among its higher
    positives, and misses a random part of one more positive. If the draws are of groups, `bundles`
    has the histograms that were resampled, which tell what one row weighs.
    """
    changed = drawn[: round(plan.draws * (1 - plan.level))].copy()
    positives, above_edge, _, _, missed = histograms.split(changed)
    positive_weight, negative_weight = (1.0, 1.0) if bundles is None else _row_weights(bundles)
    reached = positives.mean(axis=0)[::-1].cumsum()
    from_top = reached.searchsorted(reached[-1] * random.random(len(changed)) ** _TOWARD_THE_TOP)
    above_edge[np.arange(len(changed)), -1 - from_top] += negative_weight
    missed += positive_weight * random.random(len(changed))
    return changed


def _row_weights(bundles: Array) -> tuple[float, float]:
    """What one positive weighs, and one negative near the top.

    A count of rows that each weigh w has a variance of w times its mean.
    """
    positives, above_edge, on_edge, below, _ = histograms.split(bundles)
    from_top = np.column_stack([below, above_edge + on_edge])[:, ::-1]
    enough = np.count_nonzero(from_top, axis=0).cumsum().searchsorted(_ENOUGH_TO_WEIGH)
    sides = positives.sum(axis=1, keepdims=True), from_top[:, : enough + 1]
    positive, negative = (ratio(s.var(axis=0).sum(), s.mean(axis=0).sum()) for s in sides)
    return float(np.nan_to_num(positive)), float(np.nan_to_num(negative))


def for_rival_classes(errors: Array) -> Array:
    """The errors of an average over exclusive classes that were drawn apart, spread by root 2.

    A row is one class's positive and its rival's negative. Two classes thus have equal errors,
    whose mean spreads root 2 times as far as that of independent ones. With more classes, the
    factor is a little too large.
    """
    return np.asarray(errors + (math.sqrt(2) - 1) * (errors - errors.mean()))


def for_alike_labels(drawn: Array, random: "np.random.Generator") -> Array:
    """The values of labels that were drawn apart, a column each, reordered to rise and fall as one.

    The state does not say how labels go together. They may be copies of each other, which gives
    their average its widest spread, so that is assumed.
    """
    return np.sort(drawn, axis=0)[random.permutation(len(drawn))]


def for_few_cases(
    interval: Interval, bounds: Interval, metric: Metric, cases: float, varies: bool, plan: Plan
) -> Interval:
    """The interval, widened to claim no more than its `cases` can prove.

    Draws only repeat the rows that were seen, so a few rows, or rows that are all alike, can agree
    in every draw. `varies` is false if they did. `bounds` are the certain ones of the value itself.
    """
    (low, high), (least, most) = interval, metric.range
    # The lowest true value that a perfect score leaves possible. The cases that might have gone
    # wrong would still score `misplaced`: a positive at a random rank adds 0.5 to AUC, and not 0.
    proven = metric.misplaced + (1 - metric.misplaced) * _proven_share(cases, plan)
    doubtful = 1 - proven
    if cases < FEW_CASES or not varies:
        # Each end moves as if the doubtful share of the cases lay at that extreme.
        floor, ceiling = 0 if bounds[0] > 0 else least, 1 if bounds[1] < 1 else most
        low = min(low, bounds[0] - doubtful * (bounds[0] - floor))
        if ceiling < math.inf:
            high = max(high, bounds[1] + doubtful * (ceiling - bounds[1]))
    if cases < FEW_CASES and not varies and most == math.inf:
        high = math.inf
    # However many cases there are, no value proves more than a perfect one would, and likewise for
    # the worst value.
    if most < math.inf and (metric.better == "higher" or low == most):
        low = min(low, proven)
    if high == 0 or (most < math.inf and metric.better == "lower"):
        high = max(high, doubtful)
    return low, high


def difference_for_few_cases(
    interval: Interval, bounds: Interval, metric: Metric, cases: float, plan: Plan
) -> Interval:
    """The same for a difference, where each of the two sides may be off by its doubtful share."""
    if cases >= FEW_CASES:
        return interval
    is_limited = metric.range[1] - metric.range[0] < math.inf
    margin = 2 * (1 - _proven_share(max(1, cases), plan)) if is_limited else math.inf
    return min(interval[0], bounds[0] - margin), max(interval[1], bounds[1] + margin)


def _proven_share(cases: float, plan: Plan) -> float:
    """The lower end of Wilson's interval for so many successes and no failure."""
    return float(wilson(cases or 1, 0, plan.z)[0]) if cases < math.inf else 1.0


def for_few_units(units: int, plan: Plan) -> float:
    """The factor by which to widen a spread that was estimated from so many groups, or draws.

    It is Student's t over the normal z, as a series in the degrees of freedom, times Bessel's
    correction of the variance.
    """
    z, freedom = plan.z, units - 1
    series = (
        (z**2 + 1) / 4,
        (5 * z**4 + 16 * z**2 + 3) / 96,
        (3 * z**6 + 19 * z**4 + 17 * z**2 - 15) / 384,
    )
    t_over_z = 1 + sum(term / freedom**power for power, term in enumerate(series, 1))
    return t_over_z * math.sqrt(units / freedom)
