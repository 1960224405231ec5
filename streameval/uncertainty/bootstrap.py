"""A metric's errors under resampling: its value in each draw, less its value in the sample."""

import math
from collections.abc import Callable

import numpy as np

from streameval.errors import warn
from streameval.inputs.arrays import Array
from streameval.metrics.families import rates
from streameval.metrics.families.rates import RATES, Counts
from streameval.metrics.parts import AREAS
from streameval.uncertainty import ladders
from streameval.uncertainty.intervals import FEW_CASES, SHARED_ROWS, Declined
from streameval.uncertainty.resamplers import Resampler


def errors(draws: Array, resampler: Resampler) -> Array:
    return np.asarray((draws[1:] - draws[0]) * resampler.stretch)


def of_counts(statistic: Callable[[Counts], Array], resampler: Resampler) -> Array:
    return errors(np.concatenate([statistic(counts) for counts in resampler.counts()]), resampler)


def of_all_parts(metric: str, resampler: Resampler) -> Array:
    """Of the only part, or of the micro average."""
    if metric in AREAS:
        return _of_area(metric, resampler)
    if not resampler.joint_counts:
        raise Declined(SHARED_ROWS)
    return of_counts(lambda c: RATES[metric](Counts(*np.sum(c, axis=1))), resampler)


def _of_area(area: str, resampler: Resampler) -> Array:
    drawn = resampler.ladders(0 if len(resampler.panel) == 1 else None, area == "roc_auc")
    found = ladders.areas(drawn, area)
    # With few negatives near the top, AP is too high in the sample, and as much again in a draw.
    bias = np.nanmean(found) - found[0]
    if not resampler.plan.for_difference and drawn.shape[1] > 2:
        # A sample that looks too good lacks a rare mistake, which no draw can then have.
        some = slice(1, 1 + round(resampler.plan.draws * (1 - resampler.plan.level)))
        spoiled = ladders.with_mistakes(drawn[some], resampler.row_weights, resampler.random)
        found[some] = ladders.areas(spoiled, area)
    return np.asarray(errors(found, resampler) - 2 * bias)


def of_average(metric: str, weighted: bool, resampler: Resampler) -> Array:
    """Of a mean over classes."""
    panel = resampler.panel
    exclusive, sizes = panel.thresholds is None, panel.counts.positives
    few = sizes.any() and not panel.weighted.any() and np.median(sizes[sizes > 0]) < FEW_CASES
    if few and metric in ("average_precision", "f1"):
        warn(
            "most classes have few positives, so their average may be off by more than its interval"
        )

    def values(counts: Counts) -> tuple[Array, Array]:
        present = counts.positives + counts.fp > 0 if exclusive else counts.total > 0
        found = rates.zero_filled(metric, RATES[metric](counts))
        return found, counts.positives if weighted else present

    def mean(counts: Counts) -> Array:
        found, weights = values(counts)
        return rates.weighted_mean(found, weights.T)

    if metric not in AREAS and resampler.joint_counts:
        return debiased(of_counts(mean, resampler))
    if metric in AREAS:
        found, positives = _areas(metric, resampler)
        weights = positives if weighted else np.ones_like(found)
    else:
        found, weights = (np.hstack(c) for c in zip(*map(values, resampler.counts()), strict=True))
    stretch = 1.0
    if not resampler.joint_areas:
        # How the parts' errors go together is not stored.
        found, weights = np.where(np.isnan(found), found[:, :1], found), weights[:, :1]
        if exclusive:
            # A row is one class's positive and its rival's negative, as it is with two classes.
            stretch = math.sqrt(2)
        else:  # labels may be copies of each other, whose errors rise and fall as one
            order = resampler.random.permutation(found.shape[1] - 1)
            found[:, 1:] = np.sort(found[:, 1:])[:, order]
    return debiased(_widened(errors(rates.weighted_mean(found, weights.T), resampler), stretch))


def _widened(found: Array, stretch: float) -> Array:
    return np.asarray(found + (stretch - 1) * (found - found.mean()))


def _areas(area: str, resampler: Resampler) -> tuple[Array, Array]:
    """The area and the positives, with a row per part and a column per draw."""
    found, positives = [], []
    for part in range(len(resampler.panel)):
        drawn = resampler.ladders(part, area == "roc_auc")
        found.append(ladders.areas(drawn, area))
        positives.append(ladders.positives(drawn))
    return np.array(found), np.array(positives)


def debiased(found: Array) -> Array:
    """A value that is off in the sample is off as much again in a draw, so both are taken off.

    It matters over many small classes, whose biases do not average out as their noise does.
    """
    return found if np.isnan(found).all() else found - 2 * np.nanmean(found)
