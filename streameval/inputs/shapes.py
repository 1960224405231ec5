"""The shapes that each task takes, and hints for those that it does not."""

from typing import Any, TypeAlias

import numpy as np

from streameval.errors import InputError, Problem
from streameval.inputs.arrays import Array, to_array
from streameval.inputs.rows import Rows
from streameval.inputs.settings import read_count

Shape: TypeAlias = tuple[int, ...]
# The truth and the output with one entry per row, and where the rows stood in the batch.
Columns: TypeAlias = tuple[Array, Array, Rows]


class AmbiguousAxis(InputError):
    """The shapes alone do not say where the classes lie."""


def one_output(y_score: object, y_pred: object) -> object:
    """Whichever of the two arguments was given."""
    if (y_score is None) == (y_pred is None):
        raise InputError("pass y_score or, for Confusion, y_pred")
    return y_pred if y_score is None else y_score


def vectors(y_true: object, output: object, argument: str, flatten: bool) -> Columns:
    """One value per row in each. A scalar or a single column is a vector too."""
    truth, values = to_array("y_true", y_true), to_array(argument, output)
    shape = truth.shape
    if len(shape) == 1 and values.shape == shape:
        return truth, values, Rows(shape, argument)
    if flatten:
        if values.shape != shape:
            raise InputError(
                f"flatten needs two arrays of one shape, but y_true has {shape} "
                f"and {argument} has {values.shape}"
            )
        return truth.reshape(-1), values.reshape(-1), Rows(shape or (1,), argument)
    remedy = "flatten=True" if values.shape == shape else None
    truth, values = (
        vector(*one, argument, remedy) for one in [("y_true", truth), (argument, values)]
    )
    if len(truth) != len(values):
        raise InputError(f"y_true has length {len(truth)}, but {argument} has {len(values)}")
    return truth, values, Rows(truth.shape, argument)


def vector(argument: str, array: Array, output: str, to_flatten: str | None = None) -> Array:
    """`to_flatten` is how the caller can make every value a row, if not by `ravel`."""
    if array.ndim <= 1 or array.shape[1:] == (1,):
        return array.reshape(-1)
    if array.ndim > 2 and to_flatten:
        raise InputError(
            f"{argument} has shape {array.shape}, but must have one value per row: pass "
            f"{to_flatten} if every value is a row"
        )
    per_class = f"{argument}[:, 1]" if output == "y_score" else f"{argument}.argmax(-1)"
    raise InputError(
        f"{argument} has shape {array.shape}, but must have one value per row: pass {per_class} "
        f"if it has a column per class, or {to_flatten or f'{argument}.ravel()'} "
        "if every value is a row"
    )


def labels_and_matrix(y_true: object, y_score: object, width: int, class_axis: Any) -> Columns:
    """Labels of any shape, and scores with one more axis, for the `width` classes."""
    truth, scores = to_array("y_true", y_true), to_array("y_score", y_score)
    shape = truth.shape
    if class_axis is None and len(shape) == 1 and scores.shape == (shape[0], width):
        return truth, scores, Rows(shape)
    rows = labelled_rows(truth, scores.shape, width, class_axis)
    return truth.reshape(-1), _as_matrix(scores, rows, width), rows


def labelled_rows(truth: Array, scores: Shape, width: int, class_axis: Any) -> Rows:
    """The rows of scores of this shape, after a check that the truth has a label for each."""
    rows, shape = _scored_rows("y_score", scores, width, class_axis), truth.shape
    fits_axis_1 = class_axis is None and scores[2:] and shape == (scores[0], *scores[2:])
    if not (rows.are_shaped(shape) or (shape == () and rows.shape == (1,))):
        hint = _one_hot_hint(truth, class_axis) if shape == scores else ""
        hint = "; pass class_axis=1 if the classes lie there" if fits_axis_1 else hint
        raise InputError(
            f"y_true has shape {shape}, but y_score of shape {scores} needs {rows.shape}: one "
            f"label for each row{hint}"
        )
    if fits_axis_1 and truth.size:
        fault = f"y_score has shape {scores}, so its classes could lie on axis 1 or on the last"
        advice = "pass class_axis=1 or class_axis=-1 to say which"
        raise AmbiguousAxis(Problem("bad_shape", fault, advice, "class_axis", (1, -1)))
    return rows


def _one_hot_hint(truth: Array, class_axis: Any) -> str:
    """Where two axes have the length of the classes, the truth shows on which it is one-hot."""
    if class_axis is None and truth.shape[2:] and truth.shape[1] == truth.shape[-1]:
        axes = [axis for axis in (1, -1) if is_one_hot(truth, axis)] or [1, -1]
        calls = " or ".join(f"y_true.argmax({axis}) with class_axis={axis}" for axis in axes)
        return f"; pass {calls} if it is one-hot"
    return f"; pass y_true.argmax({-1 if class_axis is None else class_axis}) if it is one-hot"


def is_one_hot(truth: Array, axis: int) -> bool:
    """Whether it has one 1 along that axis, and otherwise 0s."""
    return are_flags(truth) and bool((truth.sum(axis) == 1).all())


def are_flags(values: Array) -> bool:
    """Whether all are 0 or 1."""
    return values.dtype.kind in "biuf" and bool(((values == 0) | (values == 1)).all())


def matrices(y_true: object, y_score: object, width: int, class_axis: Any) -> Columns:
    """Two arrays of shape (n, width), or of any one shape if the axis of the classes is given."""
    truth, scores = to_array("y_true", y_true), to_array("y_score", y_score)
    rows = _scored_rows("y_true", truth.shape, width, class_axis)
    if rows.shape != _scored_rows("y_score", scores.shape, width, class_axis).shape:
        raise InputError(f"y_true has shape {truth.shape}, but y_score has {scores.shape}")
    if class_axis is None and len(rows.shape) != 1:
        raise InputError(
            f"y_true and y_score have shape {truth.shape}, but must be (n, {width}): "
            "pass class_axis=-1 if the other axes are all rows"
        )
    return _as_matrix(truth, rows, width), _as_matrix(scores, rows, width), rows


def read_class_axis(class_axis: Any, shape: Shape) -> int:
    """The axis of the classes, counted from 0. It is the last by default."""
    if not shape:
        raise InputError("y_score is a single value, but must have a value for each class")
    given = -1 if class_axis is None else class_axis
    return read_count("class_axis", given, -len(shape), len(shape) - 1) % len(shape)


def _scored_rows(argument: str, shape: Shape, width: int, class_axis: Any) -> Rows:
    if shape in ((0,), (width,)) or (width == 1 and len(shape) <= 1):
        return Rows((int(np.prod(shape)) // width,))
    axis = None if class_axis is None else read_class_axis(class_axis, shape)
    at = len(shape) - 1 if axis is None else axis
    if shape[at : at + 1] != (width,):
        named = "its last axis" if axis is None else f"axis {axis}"
        fitting = [other for other in range(1, len(shape)) if shape[other] == width]
        raise InputError(
            f"{argument} has shape {shape}, but {named} "
            f"must have a value for each of the {width} classes"
            + (f"; pass class_axis={fitting[0]} if they lie there" if fitting else "")
        )
    return Rows(shape[:at] + shape[at + 1 :], class_axis=axis)


def _as_matrix(array: Array, rows: Rows, width: int) -> Array:
    moved = array if rows.class_axis is None else np.moveaxis(array, rows.class_axis, -1)
    return moved.reshape(-1, width)
