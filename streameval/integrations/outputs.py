"""A model's output, turned into the columns that an accumulator's `update` takes."""

from typing import Any

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.tasks.confusion import Confusion
from streameval.accumulators.tasks.multilabel import Multilabel
from streameval.accumulators.wrappers.nested import innermost
from streameval.errors import InputError
from streameval.inputs.arrays import Array, to_array
from streameval.inputs.numbers import SUM_TOLERANCE, is_out_of_range
from streameval.integrations.templates import task_of


def add_output(
    total: Any,
    labels: Array,
    output: Any,
    *,
    sample_weight: Any = None,
    mask: Array | None = None,
    padding: int | None = None,
) -> None:
    """Update a task with a batch of any shape, in which each token or pixel is a row.

    Classes lie on the last axis of the `output`. One without that axis holds a score per row for
    `Binary`, and a predicted label for `Confusion`. Rows labelled `padding` are skipped. For a task
    whose rows are queries or sentences, the first axis has those.
    """
    if task_of(total).IS_RAGGED:
        _add_units(total, labels, output, sample_weight, mask, padding)
        return
    if isinstance(total, Binary):  # a sigmoid, whose last axis has length 1
        labels, output = _without_unit_axis(labels), _without_unit_axis(output)
    elif labels.shape == (*output.shape[:-1], 1) and labels.shape != output.shape:
        labels = labels[..., 0]
    if padding is not None:
        labelled = labels != padding
        labelled = labelled.any(axis=-1) if isinstance(total, Multilabel) else labelled
        mask = labelled if mask is None else labelled & mask
    rows = {"sample_weight": sample_weight, "mask": mask}
    if isinstance(total, Binary) or (isinstance(total, Confusion) and labels.shape == output.shape):
        total.update(labels, output, flatten=labels.ndim > 1, **rows)
    else:
        total.update(labels, y_score=output, class_axis=-1 if output.ndim > 2 else None, **rows)


def _add_units(
    total: Any, labels: Array, output: Any, weights: Any, mask: Array | None, padding: int | None
) -> None:
    if not task_of(total).KEEPS_ARGMAX:  # a score per candidate
        output = _without_unit_axis(output) if output.ndim > 2 else output
    labels = labels[..., 0] if labels.ndim > 2 and labels.shape[-1] == 1 else labels
    flags = [] if mask is None else [mask]
    if weights is not None:
        flags.append(_as_flags(to_array("sample_weight", weights)))
    if padding is not None:
        flags.append(labels != padding)
        if labels.ndim < output.ndim == 2:  # the labels are positions, and the scores are padded
            flags.append(output != padding)
    if any(
        own.shape[0] != output.shape[0] or own.shape[1:] not in ((), (1,), output.shape[1:2])
        for own in flags
    ):
        raise InputError(
            f"the labels have shape {labels.shape}, which does not suit {tuple(output.shape)}"
        )
    kept = np.ones(output.shape[:2], bool)
    for own in flags:
        kept = kept & (own if own.ndim > 1 else own[:, None])
    total.update(labels, y_score=output, mask=kept)


def _as_flags(weights: Array) -> Array:
    if not np.isin(weights, (0, 1)).all():
        raise InputError("sentences and queries take no weights but 0 and 1, which mark padding")
    return np.asarray(weights == 1)


def _without_unit_axis(array: Any) -> Any:
    return array[..., 0] if array.ndim > 1 and array.shape[-1] == 1 else array


def positive_column(template: Accumulator) -> int | None:
    """For a binary task with the labels 0 and 1: which of a model's two outputs is the positive."""
    task = innermost(template)
    return int(task.positive) if isinstance(task, Binary) and task.positive in (0, 1) else None


def are_distributions(scores: Array) -> bool:
    """Whether the last axis holds probabilities that sum to 1, even at half precision."""
    if scores.ndim < 2 or not scores.size or scores.shape[-1] < 2 or is_out_of_range(scores).any():
        return False
    return bool((abs(scores.sum(axis=-1, dtype=np.float64) - 1) <= SUM_TOLERANCE).all())


def score_of_class(pairs: Array, column: int, are_logits: bool) -> Array:
    """One class's score, from the scores of two classes on the last axis."""
    if are_logits:  # the log-odds, since one logit alone would rank the rows differently
        return pairs[..., column].astype(np.float64) - pairs[..., 1 - column]
    return pairs[..., column]


def scores_of_both(scores: Array, are_logits: bool) -> Array:
    """A column for each of two classes, from a model that may score only the second."""
    if scores.ndim == 2:
        return scores
    second = scores.astype(np.float64)
    if are_logits:
        return np.column_stack([np.zeros_like(second), second])
    if is_out_of_range(second).any():
        raise InputError(
            "the scores lie outside [0, 1], so the first class's score is unknown. If they are "
            "logits, pass from_logits=True. To average over queries, give the data its query groups"
        )
    return np.column_stack([1 - second, second])
