"""The shapes that each task takes, and hints for those that it does not."""

from collections.abc import Sequence

from streameval.errors import InputError
from streameval.inputs.arrays import Array, column_names, to_array


def vectors(y_true: object, output: object, argument: str) -> tuple[Array, Array, tuple[int]]:
    """Two vectors, and the shape of both. A scalar or a single column is a vector too."""
    truth, values = to_array("y_true", y_true), to_array(argument, output)
    if truth.ndim != 1 or values.ndim != 1:
        truth, values = vector("y_true", truth, argument), vector(argument, values, argument)
    if len(truth) != len(values):
        raise InputError(f"y_true has length {len(truth)}, but {argument} has {len(values)}")
    return truth, values, (len(truth),)


def vector(argument: str, array: Array, output: str) -> Array:
    if array.ndim <= 1 or array.shape[1:] == (1,):
        return array.reshape(-1)
    per_class = f"{argument}[:, 1]" if output == "y_score" else f"{argument}.argmax(-1)"
    raise InputError(
        f"{argument} has shape {array.shape}, but must have one value per row: pass {per_class} "
        f"if it has a column per class, or {argument}.ravel() if every value is a row"
    )


def labels_and_matrix(y_true: object, y_score: object, width: int) -> tuple[Array, Array]:
    """Labels of shape (...), and scores of shape (..., width) with one row per label."""
    truth, scores = to_array("y_true", y_true), _matrix("y_score", y_score, width)
    shape = scores.shape[:-1]
    if truth.shape not in (shape, (*shape, 1)) and not (truth.ndim == 0 and shape == (1,)):
        hint = "; pass y_true.argmax(-1) if it is one-hot" if truth.shape == scores.shape else ""
        raise InputError(
            f"y_true has shape {truth.shape}, but y_score of shape {scores.shape} "
            f"needs {shape}: one label for each row{hint}"
        )
    return truth.reshape(shape), scores.reshape(-1, width)


def matrices(y_true: object, y_score: object, width: int) -> tuple[Array, Array]:
    """Two arrays of shape (n, width)."""
    truth, scores = _matrix("y_true", y_true, width), _matrix("y_score", y_score, width)
    if truth.shape != scores.shape:
        raise InputError(f"y_true has shape {truth.shape}, but y_score has {scores.shape}")
    if truth.ndim != 2:
        raise InputError(
            f"y_true and y_score have shape {truth.shape}, but must be (n, {width}): "
            f"pass .reshape(-1, {width}) if the other axes are all rows"
        )
    return truth, scores


def _matrix(argument: str, value: object, width: int) -> Array:
    array = to_array(argument, value)
    if array.shape in ((0,), (width,)) or (width == 1 and array.ndim <= 1):
        return array.reshape(-1, width)
    if array.shape[-1:] != (width,):
        hint = ""
        if width in array.shape[1:-1]:
            axis = array.shape.index(width, 1)
            hint = (
                f"; pass .movedim({axis}, -1) to put them last, "
                f"or np.moveaxis({argument}, {axis}, -1) for NumPy"
            )
        raise InputError(
            f"{argument} has shape {array.shape}, but its last axis must have "
            f"a value for each of the {width} classes{hint}"
        )
    return array


def check_column_order(argument: str, table: object, classes: Sequence[object]) -> None:
    """Columns are read by position, so refuse a table that names the classes in another order."""
    columns = column_names(table)
    if len(columns) == len(classes) and columns != list(classes) and set(columns) == set(classes):
        raise InputError(
            f"the columns of {argument} are the classes in another order; "
            "select them in the order of `classes`"
        )
