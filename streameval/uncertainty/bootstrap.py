"""A metric's errors under resampling: its value in each draw, minus its value in the sample."""

import numpy as np

from streameval.errors import warn
from streameval.inputs.arrays import Array
from streameval.metrics import values
from streameval.metrics.counts import estimates
from streameval.metrics.datasets import Datasets
from streameval.metrics.keys import Key
from streameval.metrics.record import Draws, positives
from streameval.uncertainty import corrections, histograms
from streameval.uncertainty.plan import FEW_CASES, SHARED_ROWS, Declined, NeedsGroups
from streameval.uncertainty.resamplers import ByGroups, Resampler

# More classes narrow the interval of their average, and leave its bias as it is.
_MOST_SMALL_CLASSES = 30


def errors(data: Datasets, key: Key, resampler: Resampler) -> Array:
    """`data` is the resampler's own or, for an average over groups, has those as its parts."""
    if data.setup.parts_are_groups:
        assert key.average and isinstance(resampler, ByGroups)
        per_group = estimates(values.to_average(data, key))
        return _from_first(resampler.means(per_group, data.weights(key.average)), resampler)
    draws = values.formula_of(data.setup, key).interval
    if isinstance(draws, str):
        raise Declined(draws)
    if key.average in ("macro", "weighted"):
        found = _of_average(key, draws, resampler)
        return corrections.without_bias(found, found)
    joint = resampler.joint_counts if draws is Draws.COUNTS else resampler.joint_scores
    if key.average and not joint:
        raise NeedsGroups(SHARED_ROWS)
    if draws is Draws.RANKING:
        return _of_ranking(key, resampler)
    if draws is Draws.ROW_VALUES:
        return _from_first(resampler.row_means(key, None), resampler)
    found = _from_first(_of_counts(key, resampler), resampler)
    if values.is_of_parts(data.setup, key):
        return found
    return corrections.without_bias(found, found)  # a figure of all classes, such as MCC


def _from_first(draws: Array, resampler: Resampler) -> Array:
    """Each later draw minus the first, which is the sample. The error of binning thus cancels."""
    return np.asarray((draws[1:] - draws[0]) * resampler.widening)


def _of_counts(key: Key, resampler: Resampler) -> Array:
    needs_matrix = values.formula_of(resampler.data.setup, key).interval is Draws.MATRIX
    drawn = resampler.matrices() if needs_matrix else resampler.counts()
    return np.concatenate([values.values(draws, key) for draws in drawn])


def _of_histograms(drawn: Array, key: Key) -> Array:
    parts = histograms.as_parts(drawn)
    found = values.of_parts(parts, key)
    if not (key.metric.of_part and key.metric.of_part.point):
        return found
    # A draw that has positives, but no threshold that meets the goal, is as bad as can be.
    return np.where(np.isnan(found) & (parts.counts.positives > 0), 0, found)


def _of_ranking(key: Key, resampler: Resampler) -> Array:
    (drawn, bundles), plan = resampler.histograms(key, None), resampler.plan
    found = _of_histograms(drawn, key)
    plain_errors = found - found[0]
    # A difference gets no made-up mistakes, and neither does a sample with no positives.
    if not plan.for_difference and histograms.split(drawn)[0].size:
        changed = corrections.with_unseen_mistakes(drawn[1:], bundles, plan, resampler.random)
        found[1 : 1 + len(changed)] = _of_histograms(changed, key)
    return corrections.without_bias(_from_first(found, resampler), plain_errors)


def _of_average(key: Key, draws: Draws, resampler: Resampler) -> Array:
    assert key.average
    data, sizes = resampler.data, resampler.data.parts.counts.positives
    few = sizes.any() and not data.parts.weighted.any() and np.median(sizes[sizes > 0]) < FEW_CASES
    if few and key.metric.cases is positives and not values.formula_of(data.setup, key).share:
        plan = resampler.plan
        if plan.classes > _MOST_SMALL_CLASSES and not plan.for_difference:
            raise Declined(
                f"most classes have under {FEW_CASES} positives, which biases their average by "
                "more than its interval would span. That of macro_recall is sound"
            )
        warn("most classes have few positives, so the interval of their average is rough")
    # `found` gets a row per draw, and a column per class.
    if draws is Draws.COUNTS:
        if resampler.joint_counts:
            return _from_first(_of_counts(key, resampler), resampler)
        found = np.vstack(
            [values.to_average(d, key).reshape(d.size, -1) for d in resampler.counts()]
        )
    else:
        found = np.column_stack(
            [
                _of_histograms(resampler.histograms(key, part)[0], key)
                if draws is Draws.RANKING
                else resampler.row_means(key, part)
                for part in range(len(data.parts))
            ]
        )
    drawn_apart = not resampler.joint_scores
    if drawn_apart:
        found = np.where(np.isnan(found), found[:1], found)
        if not data.setup.exclusive:
            found[1:] = corrections.for_alike_labels(found[1:], resampler.random)
    means = _from_first(data.mean(found, resampler.weights(key.average))[:, 0], resampler)
    return corrections.for_rival_classes(means) if drawn_apart and data.setup.exclusive else means
