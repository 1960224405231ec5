"""From the sparse table of a state to the counts of each part."""

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.families.rates import Counts
from streameval.metrics.parts import Panel
from streameval.state.counts import Extra, Outcome, Table
from streameval.state.state import State


def table_of(state: State) -> Table:
    """With float64 weights once a weight was fractional, and int64 ones until then."""
    table = state.table()
    dtype = np.float64 if (table.rows == int(Extra.FRACTIONAL)).any() else np.int64
    return table._replace(weights=table.weights.astype(dtype, copy=False))


def sum_at(places: Array, weights: Array, size: int) -> Array:
    sums = np.zeros(size, weights.dtype)
    np.add.at(sums, places, weights)
    return sums


def label_panel(state: State, table: Table, groups: int, thresholds: Array) -> Panel:
    """A part per group and label, for tasks that apply a threshold."""
    width, own = state.width, table.own()
    notes = set(table.rows[table.rows < 0].tolist())
    outcomes = np.zeros((len(Outcome), groups * width), table.weights.dtype)
    outcomes[own.columns, own.groups * width + own.rows] = own.weights

    def noted(note: Extra) -> Array:
        if note not in notes:
            return np.zeros(groups * width, table.weights.dtype)
        entries = table.extra(note)
        return sum_at(entries.groups * width + entries.columns, entries.weights, groups * width)

    tn, fp, fn, tp = outcomes
    missed = noted(Extra.MISSED)
    return Panel(
        Counts(tp, fp, fn + missed, tn),
        missed,
        (noted(Extra.WEIGHTED)[::width] > 0).repeat(width),
        (noted(Extra.FRACTIONAL)[::width] > 0).repeat(width),
        noted(Extra.OUT_OF_RANGE) > 0,
        state.scores,
        np.tile(thresholds, groups),
    )


def class_counts(true: Array, predicted: Array, weights: Array, size: int) -> Counts:
    """Each of `size` classes against the rest."""
    wrong = true != predicted
    tp = sum_at(true[~wrong], weights[~wrong], size)
    fn, fp = (sum_at(side[wrong], weights[wrong], size) for side in (true, predicted))
    total = weights.sum()
    tn = total - tp - fn - fp
    # For the one or two classes that nearly every row touches, that subtraction loses all digits.
    for index in np.flatnonzero(tn < total / 4):
        tn[index] = weights[(true != index) & (predicted != index)].sum()
    return Counts(tp, fp, fn, tn)
