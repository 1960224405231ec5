"""Scales up the two samples of `unlabelled = "sampled"`: of the rows that fired, and of the rest.

`counts` has the axes of `OUTCOME`'s counts, after that of the parts.
"""

import numpy as np

from streameval import core
from streameval.inputs.arrays import Array
from streameval.metrics import values
from streameval.metrics.counts import Counts, ratio
from streameval.metrics.keys import Key
from streameval.metrics.parts import Parts
from streameval.monitor.queries.figures import Z
from streameval.state.bounded.cells import Cells
from streameval.uncertainty.plan import wilson


def weights(counts: Array) -> Array:
    """For each part, how many rows a label stands for: of a row that did not fire, and that did."""
    return np.nan_to_num(ratio(counts.sum(axis=(1, 3)), counts[:, 1:].sum(axis=(1, 3))), posinf=0)


def interval(counts: Array, key: Key) -> tuple[Array, Array]:
    """Of a rate as fired, which follows from the share of positives in each sample.

    Each share is moved to the ends of its Wilson interval, and the two effects on the rate add in
    squares. That is the method of variance estimates recovery (MOVER). It stays wide when a small
    sample holds no miss, where a bootstrap would be sure of a recall of 1.
    """
    _, negatives, positives = counts.sum(axis=3).transpose(1, 0, 2)
    rows = counts.sum(axis=(1, 3)) * (positives + negatives > 0)

    def rate(shares: Array) -> Array:
        (fn, tp), (tn, fp) = (np.nan_to_num(side * rows).T for side in (shares, 1 - shares))
        return values.of_parts(Parts.of_counts(Counts(tp, fp, fn, tn)), key)

    shares, ends = ratio(positives, positives + negatives), wilson(positives, negatives, Z)
    value = rate(shares)
    moved = [[rate(np.where(own, end, shares)) for end in ends] for own in np.eye(2, dtype=bool)]
    effects: Array = np.nan_to_num(np.array(moved) - value)
    below, above = (np.hypot(*(side * effects).max(axis=1).clip(min=0)) for side in (-1, 1))
    least, most = key.metric.range
    return np.maximum(value - below, least), np.minimum(value + above, most)


def scaled_cells(cells: Cells, counts: Array, amounts: Array) -> Cells:
    """Cells do not say which rows fired, so those are taken to be the highest: see `are_mixed`.

    `amounts` are the counts in the unit of the cells, which is rows or weight.
    """
    parts = cells.segments.column()
    of_rest, of_fired = weights(counts)[parts].T

    def scaled(side: Array, fired: Array) -> Array:
        above = core.sum_to_end(cells.segments, side) - side
        own = np.clip(fired[parts] - above, 0, side)
        return np.asarray(of_fired * own + of_rest * (side - own))

    _, fp, tp = amounts[:, :, 1].sum(axis=2).T
    return cells._replace(
        positives=scaled(cells.positives, tp), negatives=scaled(cells.negatives, fp)
    )


def are_mixed(cells: Cells, counts: Array, highest_unfired: Array) -> Array:
    """Flag the parts in which a labelled row fired with a score that another row let pass."""
    rows = cells.positives + cells.negatives
    is_above = cells.high.astype(np.float64) > highest_unfired[cells.segments.column()]
    above = cells.segments.reduce(np.add, rows * is_above, len(counts))
    return np.asarray(above < counts[:, 1:, 1].sum(axis=(1, 2)))
