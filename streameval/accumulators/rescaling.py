"""Another threshold, or a declaration of logits, for rows that were counted already."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.tasks.thresholded import ThresholdedTask, read_threshold
from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.numbers import is_out_of_range
from streameval.inputs.settings import bad_setting
from streameval.metrics.datasets import require_few_classes
from streameval.state.bounded.cells import Cells
from streameval.state.counts import Extra, encode
from streameval.state.exact.run import Run, sort_rows
from streameval.state.exact.tally import Tally
from streameval.state.sides import Side
from streameval.state.state import State

Acc = TypeVar("Acc", bound=Accumulator)


def rescaled(accumulator: Acc, threshold: object = None, from_logits: bool = False) -> Acc:
    """A new accumulator, equal to one that was made with these settings and fed the same rows."""
    if threshold is None and not from_logits:
        raise bad_setting("threshold", "the threshold is None", "to fire never, pass math.inf")
    store: Any = accumulator._settled()
    old = store.intake.task if hasattr(store, "states") else None
    if not isinstance(old, ThresholdedTask):
        kinds = "Binary and Multilabel, alone or in a Grouped or a Window,"
        raise bad_setting("threshold", f"only {kinds} can take another threshold or scale")
    require_few_classes(old.width)
    new = replace(old, from_logits=old.from_logits or from_logits)
    if threshold is not None or old.threshold == 0.5:  # the default for logits replaces 0.5
        new = replace(new, threshold=read_threshold(threshold, old.classes or (), from_logits))
    new = new.with_threshold_given(threshold is not None)
    moved = new.thresholds != old.thresholds
    if moved.any() and getattr(old, "per_row", False):
        fault = "subset_accuracy and its kin (per_row) are counted at one threshold for good"
        raise bad_setting("per_row", fault, "feed the rows again, at the new threshold")
    _refuse_inside_cells(store.states(), new, moved)
    intake = replace(store.intake, task=new)
    return accumulator._with(store.translated(intake, lambda state: _recounted(state, old, new)))


def _recounted(state: State, old: ThresholdedTask[Any], new: ThresholdedTask[Any]) -> State:
    """Each label whose settings have changed is counted again from its scores."""
    moved, width = new.thresholds != old.thresholds, new.width
    suspects_logits = np.broadcast_to(new.suspects_logits, width)
    run = state.counts.merged().distinct()
    rows, columns = np.divmod(run.values.astype(np.int64), 1 << 32)
    stale = (rows >= 0) & moved[rows.clip(min=0)]
    stale |= (rows == Extra.OUT_OF_RANGE) & ~suspects_logits[columns.clip(max=width - 1)]
    kept = np.flatnonzero(~stale)
    runs = [Run(run.segments.keep(kept), run.values[kept], run.amounts()[kept])]
    for side in (Side.of(state.scores, positive) for positive in (True, False) if moved.any()):
        bars = side.segments.spread(new.thresholds[side.segments.parts % width])
        parts, fired, weights = side.weights_by(side.low >= bars)
        groups, labels = np.divmod(parts, width)
        own = moved[labels]
        codes = encode(labels, 2 * side.positive + fired)
        runs.append(sort_rows(groups[own], codes[own], weights[own]))

        parts, outside, weights = side.weights_by(
            is_out_of_range(side.low) | is_out_of_range(side.high)
        )
        groups, labels = np.divmod(parts, width)
        own = outside & (moved & suspects_logits)[labels]
        runs.append(sort_rows(groups[own], encode(Extra.OUT_OF_RANGE, labels[own]), weights[own]))
    return replace(state, counts=Tally(*runs))


def _refuse_inside_cells(states: Sequence[State], task: ThresholdedTask[Any], moved: Array) -> None:
    every = [state.scores for state in states if isinstance(state.scores, Cells)]
    if not every:
        return
    columns = ((cells.segments.column() % task.width, cells.low, cells.high) for cells in every)
    labels, low, high = map(np.concatenate, zip(*columns, strict=True))
    inside = moved[labels] & (low < task.thresholds[labels]) & (task.thresholds[labels] <= high)
    if not inside.any():
        return
    label = labels[inside.argmax()]
    threshold, shared = task.thresholds[label], not isinstance(task.threshold, tuple)
    own = (labels == label) | shared
    # A threshold works at the low end of a cell, if no cell that starts lower reaches it.
    order = low[own].argsort()
    low, reach = low[own][order], np.maximum.accumulate(high[own][order])
    edges = low[np.append(True, low[1:] > reach[:-1])].astype(np.float64)
    edges = np.append(edges, np.nextafter(np.float64(reach[-1]), np.inf))
    below, above = edges[edges.searchsorted(threshold) - 1 :][:2].tolist()
    which = "" if shared or not task.classes else f" of label {describe(task.classes[label])}"
    raise InputError(
        f"the counts at threshold {threshold.item()!r}{which} are not known, since it falls among "
        f"scores that share a cell. The nearest thresholds that work are {below!r} and {above!r}"
    )
