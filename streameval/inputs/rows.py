"""The rows of one batch: their shape, which of them count, and what they weigh."""

import math
from typing import NoReturn

import numpy as np

from streameval.errors import InputError, Problem, RowError
from streameval.inputs.arrays import Array, describe, to_array

MAX_TOTAL_WEIGHT = 2**63 - 1
OVERFLOW = Problem(
    "overflow", f"the total weight would pass {MAX_TOTAL_WEIGHT:,} and overflow the int64 counts"
)


class Rows:
    """Takes the rows that count from each argument, and knows where they stood in the batch."""

    __slots__ = ("_kept", "class_axis", "output", "shape", "strays")

    def __init__(
        self, shape: tuple[int, ...], output: str = "y_score", class_axis: int | None = None
    ) -> None:
        """`output` is the name of the argument that holds the model's output."""
        self.shape, self.output, self.class_axis = shape, output, class_axis
        self._kept: Array | None = None
        # Flags the rows whose true label is refused unless they are skipped, and says why.
        self.strays: tuple[Array, Problem] | None = None

    def __len__(self) -> int:
        return math.prod(self.shape) if self._kept is None else len(self._kept)

    def are_shaped(self, shape: tuple[int, ...]) -> bool:
        """Whether it is their shape, with or without an axis of one in the place of the classes."""
        own, axis = self.shape, self.class_axis
        return shape in (own, (*own, 1)) or (
            axis is not None and shape == (*own[:axis], 1, *own[axis:])
        )

    def entries(self, argument: str, value: object) -> Array:
        """Read an argument with an entry per row, per place on the leading axes, or for all."""
        array = to_array(argument, value, "M" if argument == "time" else "")
        shape = array.shape
        if shape and not self.are_shaped(shape):
            while shape[1:] and shape[-1] == 1:
                shape = shape[:-1]
            if shape != self.shape[: len(shape)] or array.ndim > len(self.shape) + 1:
                fault = f"has shape {array.shape}, but the batch has rows of shape {self.shape}"
                raise InputError(Problem("bad_shape", fault).about(argument))
        return array.reshape(-1)

    def spread(self, entries: Array) -> Array:
        """The entry of each row of the batch."""
        size = math.prod(self.shape)
        return entries if len(entries) == size else entries.repeat(size // len(entries))

    def align(self, argument: str, value: object) -> Array:
        """Read such an argument, with a value for each row."""
        return self.spread(self.entries(argument, value))

    def take(self, array: Array) -> Array:
        """The rows that count, from an array with one entry per row of the batch."""
        if type(array) is not np.ndarray:
            # A masked value in a row that counts becomes NaN, and is then refused as missing.
            hidden = np.ma.getmaskarray(array)
            array = np.ma.getdata(array)
            if (hidden if self._kept is None else hidden[self._kept]).any():
                array = np.where(hidden, np.nan, array)
        return array if self._kept is None else array.take(self._kept, axis=0)

    def skip(self, flags: Array) -> None:
        """Drop the flagged ones among the rows that still count."""
        if flags.any():
            self._kept = np.flatnonzero(~flags) if self._kept is None else self._kept[~flags]

    def refuse(self, argument: str, taken: Array, index: int, problem: Problem) -> NoReturn:
        """Refuse the value at flat `index` of an array that came from `take`."""
        row, *column = np.unravel_index(index, taken.shape)
        place = np.unravel_index(row if self._kept is None else self._kept[row], self.shape)
        at = len(place) if self.class_axis is None else self.class_axis
        position = tuple(map(int, (*place[:at], *column, *place[at:])))
        raise RowError(argument, position, problem, describe(taken.flat[index]))


def whole_rows(flags: Array) -> Array:
    """Flag the rows in which every place is flagged."""
    return np.asarray(flags.all(axis=1)) if flags.ndim == 2 else flags


def is_among(values: Array, wanted: tuple[object, ...]) -> Array:
    """Flag the values that equal a wanted one. Missing values and other kinds equal nothing."""
    if values.dtype == object:
        plain = (str, int, float, np.number, np.bool_)
        flags = (isinstance(value, plain) and value in wanted for value in values.flat)
        return np.fromiter(flags, bool, values.size).reshape(values.shape)
    if values.dtype.kind == "f":
        values = values.astype(np.float64)
    found = np.zeros(values.shape, bool)
    for one in wanted:
        if isinstance(one, str) == (values.dtype.kind in "UT"):
            found |= values == one
    return found
