"""A metric's errors under resampling: its value in each draw, minus its value in the sample."""

import math

import numpy as np

from streameval.errors import warn
from streameval.inputs.arrays import Array
from streameval.metrics import values
from streameval.metrics.counts import midpoints
from streameval.metrics.datasets import Datasets
from streameval.metrics.keys import Key
from streameval.metrics.record import Draws, positives
from streameval.uncertainty import ladders
from streameval.uncertainty.plan import FEW_CASES, SHARED_ROWS, Declined, NeedsGroups
from streameval.uncertainty.resamplers import ByGroups, Resampler


def errors(data: Datasets, key: Key, resampler: Resampler) -> Array:
    """`data` is the resampler's own or, for an average over groups, has those as its parts."""
    if data.setup.kind == "groups":
        assert key.average and isinstance(resampler, ByGroups)
        per_group = midpoints(values.to_average(data, key))
        return _from_first(resampler.means(per_group, data.weights(key.average)), resampler)
    draws = values.formula_of(data.setup, key).interval
    if isinstance(draws, str):
        raise Declined(draws)
    if key.average in ("macro", "weighted"):
        return _bias_corrected(_of_average(key, draws, resampler))
    joint = resampler.joint_counts if draws is Draws.COUNTS else resampler.joint_scores
    if key.average and not joint:
        raise NeedsGroups(SHARED_ROWS)
    if draws is Draws.RANKING:
        return _of_ranking(key, resampler)
    if draws is Draws.ROW_VALUES:
        return _from_first(resampler.row_means(key, None), resampler)
    found = _from_first(_of_counts(key, resampler), resampler)
    return found if values.is_of_parts(data.setup, key) else _bias_corrected(found)


def _from_first(draws: Array, resampler: Resampler) -> Array:
    return np.asarray((draws[1:] - draws[0]) * resampler.widening)


def _bias_corrected(found: Array) -> Array:
    """The bootstrap bias correction: the mean error estimates the sample's own bias.

    It is subtracted twice: once from the draws, and once from the sample. That matters over many
    small classes, whose biases do not average out as their noise does.
    """
    return found if np.isnan(found).all() else found - 2 * np.nanmean(found)


def _of_counts(key: Key, resampler: Resampler) -> Array:
    needs_matrix = values.formula_of(resampler.data.setup, key).interval is Draws.MATRIX
    drawn = resampler.matrices() if needs_matrix else resampler.counts()
    return np.concatenate([values.values(draws, key) for draws in drawn])


def _of_ladders(drawn: Array, key: Key) -> Array:
    parts = ladders.as_parts(drawn)
    found = values.of_parts(parts, key)
    if not (key.metric.of_part and key.metric.of_part.point):
        return found
    # A draw that has positives, but no threshold that meets the goal, is as bad as can be.
    return np.where(np.isnan(found) & (parts.counts.positives > 0), 0, found)


def _of_ranking(key: Key, resampler: Resampler) -> Array:
    drawn, plan = resampler.ladders(key, None), resampler.plan
    found = _of_ladders(drawn, key)
    # With few negatives near the top, AP is biased upward. See `_bias_corrected`.
    bias = np.nanmean(found) - found[0]
    if not plan.for_difference and drawn.shape[1] > 2:
        # A sample can look too good because it lacks a rare mistake, which no draw then has.
        some = slice(1, 1 + round(plan.draws * (1 - plan.level)))
        spoiled = ladders.with_mistakes(drawn[some], resampler.row_weights, resampler.random)
        found[some] = _of_ladders(spoiled, key)
    return np.asarray(_from_first(found, resampler) - 2 * bias)


def _of_average(key: Key, draws: Draws, resampler: Resampler) -> Array:
    assert key.average
    data, sizes = resampler.data, resampler.data.parts.counts.positives
    few = sizes.any() and not data.parts.weighted.any() and np.median(sizes[sizes > 0]) < FEW_CASES
    if few and key.metric.cases is positives and not values.formula_of(data.setup, key).share:
        warn(
            "most classes have few positives, so their average may be off by more than its interval"
        )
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
                _of_ladders(resampler.ladders(key, part), key)
                if draws is Draws.RANKING
                else resampler.row_means(key, part)
                for part in range(len(data.parts))
            ]
        )
    widening = 1.0
    if not resampler.joint_scores:
        # The state does not say how the classes' errors go together.
        found = np.where(np.isnan(found), found[:1], found)
        if data.setup.exclusive:
            # A row is one class's positive and its rival's negative. With two classes the errors
            # are then equal, and their mean is this much wider than if they were independent.
            widening = math.sqrt(2)
        else:  # labels may be copies of each other, whose errors rise and fall as one
            found[1:] = np.sort(found[1:], axis=0)[resampler.random.permutation(len(found) - 1)]
    means = _from_first(data.mean(found, resampler.weights(key.average))[:, 0], resampler)
    return np.asarray(means + (widening - 1) * (means - means.mean()))
