"""Predicted classes from scores, found on the device where the scores live."""

import sys
from typing import Any, NamedTuple

import numpy as np

from streameval.inputs.arrays import Array, to_array
from streameval.inputs.numbers import as_numbers
from streameval.inputs.shapes import Shape, read_class_axis

NAN_ROW = -1


class Argmax(NamedTuple):
    """Stands in for scores of this `shape`."""

    best: Any  # an array or a tensor: each row's first highest column, or NAN_ROW
    shape: Shape


def in_place(y_score: object) -> Any:
    """The scores as something with a `shape`. A tensor of floats stays on its device."""
    torch = sys.modules.get("torch")
    if torch and isinstance(y_score, torch.Tensor) and y_score.layout == torch.strided:
        comparable = torch.float16, torch.bfloat16, torch.float32, torch.float64
        if y_score.dtype in comparable:
            return y_score.detach()
    return y_score if isinstance(y_score, Argmax) else to_array("y_score", y_score)


def are_per_class(output: Any, truth: Shape) -> bool:
    """Whether what `in_place` gave has a score per class, and not a label per row."""
    shape = tuple(output.shape)
    more_axes = len(shape) > len(truth) or (len(shape) == len(truth) > 1 and truth[-1] == 1)
    return isinstance(output, Argmax) or (more_axes and shape[-1] > 1)


def argmax(y_score: object, class_axis: Any) -> Argmax:
    """Nothing here waits for a device."""
    scores = in_place(y_score)
    if isinstance(scores, Argmax):
        return scores
    shape = tuple(scores.shape)
    axis = read_class_axis(class_axis, shape)
    if 0 in shape:
        return Argmax(np.empty(0, np.int64), shape)
    if isinstance(scores, np.ndarray):
        return Argmax(_of_array(scores, axis), shape)
    top, columns = scores.max(axis)  # the top is NaN if any score is
    narrow = columns.short() if shape[axis] <= 2**15 else columns  # less to copy to the host
    return Argmax(narrow.masked_fill_(top.isnan(), NAN_ROW), shape)


def _of_array(given: Array, axis: int) -> Array:
    scores = np.ma.getdata(given)
    scores = scores if scores.dtype.kind in "biuf" else as_numbers(scores)
    columns = np.asarray(scores.argmax(axis))
    if not np.ma.is_masked(given) and not np.isnan(scores.max()):
        return columns
    hidden = np.ma.getmaskarray(given)
    columns = np.where((hidden | (scores != scores)).any(axis), NAN_ROW, columns)
    return np.ma.array(columns, mask=hidden.all(axis)) if hidden.any() else columns
