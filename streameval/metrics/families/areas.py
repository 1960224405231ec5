"""Ranking metrics of every part at once. `missed` has an entry per part."""

from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array, to_array
from streameval.inputs.settings import read_count, read_list, read_number
from streameval.metrics.families.rates import ratio
from streameval.state.cuts import Cuts
from streameval.state.segments import Segments, search

# A floor or a level is met to within this, so that 3 of 10 meets 0.1 + 0.2.
TOLERANCE = 1e-12

_MOST_LEVELS = 1_000_001


def mean_over_positives(steps: Cuts, missed: Array, totals: Array) -> Array:
    """From each step's total over its positives, the mean over all positives. Missed ones add 0."""
    segments, parts = steps.segments, len(missed)
    positives = segments.reduce(np.add, steps.gained, parts) + missed
    return np.asarray(ratio(segments.reduce(np.add, totals, parts), positives).clip(0, 1))


def all_positives(steps: Cuts, missed: Array) -> Array:
    found = np.zeros(len(missed), steps.tp.dtype)
    found[steps.segments.parts] = steps.tp[steps.segments.starts[:-1]]
    return np.asarray(found + missed)


def precisions(steps: Cuts) -> Array:
    found = np.add(steps.tp, steps.fp, dtype=np.float64)
    return np.divide(steps.tp, found, out=found)


def recalls(steps: Cuts, missed: Array) -> Array:
    return ratio(
        steps.tp, steps.segments.spread(all_positives(steps, missed)[steps.segments.parts])
    )


def average_precision(steps: Cuts, missed: Array) -> Array:
    totals = precisions(steps)
    totals *= steps.gained
    return mean_over_positives(steps, missed, totals)


def roc_auc(steps: Cuts, missed: Array, negatives: Array, won_back: Array) -> Array:
    """`won_back` is how many of the negatives within each step count as ranked below it."""
    each = steps.segments.spread(negatives[steps.segments.parts])
    area = mean_over_positives(
        steps, missed, steps.gained * ratio(each - steps.fp + won_back, each)
    )
    return np.where(negatives > 0, area, np.nan)


def envelope(segments: Segments, values: Array) -> Array:
    """For each step, the best value at its recall or greater."""
    if len(segments.parts) <= 1:
        return np.maximum.accumulate(values)
    # Complex numbers compare by their real part first, so each part starts afresh.
    return np.maximum.accumulate(segments.column() + 1j * values).imag


def read_levels(levels: Any) -> Array:
    """Recall levels, from a count of evenly spaced ones or from a list."""
    if to_array("levels", levels).ndim == 0:
        count = read_count("levels, if not a list of recalls,", levels, 2, _MOST_LEVELS)
        return np.arange(count) / (count - 1)
    listed = [read_number("each level", level, 0, 1) for level in read_list("levels", levels)]
    if not listed:
        raise InputError("levels is empty")
    return np.array(listed)


def interpolated_precision(steps: Cuts, missed: Array, levels: Array) -> Array:
    """A row per part and a column per level."""
    segments = steps.segments
    table = np.zeros((len(missed), len(levels)))
    table[all_positives(steps, missed) == 0] = np.nan
    if not len(steps.tp):
        return table
    # Recall falls along a part's steps, so its negative can be searched.
    order = np.argsort(-levels)
    bars = np.tile(TOLERANCE - levels[order], len(segments.parts))
    bar_segments = Segments(segments.parts, np.arange(len(segments.starts)) * len(levels))
    beyond, _ = search(segments, -recalls(steps, missed), bar_segments, bars, strict=True)
    beyond = beyond.reshape(-1, len(levels))
    best = envelope(segments, precisions(steps))[beyond - 1]
    table[segments.parts[:, None], order] = np.where(beyond > segments.starts[:-1, None], best, 0)
    return table


def interpolated_average_precision(steps: Cuts, missed: Array, levels: Array | None) -> Array:
    if levels is not None:
        return np.asarray(interpolated_precision(steps, missed, levels).mean(axis=1))
    best = envelope(steps.segments, precisions(steps))
    return mean_over_positives(steps, missed, steps.gained * best)


def share_within_rank(tp: Array, fp: Array, positives: Array, negatives: Array, k: float) -> Array:
    """The share of each step's own rows that is among the top k."""
    own = positives + negatives
    return np.asarray(ratio(k - ((tp - positives) + (fp - negatives)), own).clip(0, 1))


def at_rank(steps: Cuts, missed: Array, tied: Array, k: float) -> tuple[Array, Array]:
    """Precision and recall of the top k."""
    found = steps.gained * share_within_rank(steps.tp, steps.fp, steps.gained, tied, k)
    precision = steps.segments.reduce(np.add, found, len(missed)) / k
    return precision.clip(0, 1), mean_over_positives(steps, missed, found)
