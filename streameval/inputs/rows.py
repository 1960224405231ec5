"""The rows of one batch: their shape, which of them count, and what they weigh."""

import math
from collections.abc import Iterable
from typing import NoReturn

import numpy as np

from streameval.errors import InputError, Problem, RowError
from streameval.inputs.arrays import Array, describe, first, to_array

MAX_TOTAL_WEIGHT = 2**63 - 1


class Rows:
    """Takes the rows that count from each argument, and knows where they stood in the batch."""

    __slots__ = ("_first", "_kept", "shape")

    def __init__(self, shape: tuple[int, ...], first_argument: str = "y_true") -> None:
        self.shape, self._first = shape, first_argument
        self._kept: Array | None = None

    def __len__(self) -> int:
        return math.prod(self.shape) if self._kept is None else len(self._kept)

    def align(self, argument: str, value: object) -> Array:
        """Read an argument that has one value per row, or one value for all rows."""
        array = to_array(argument, value, "M" if argument == "time" else "")
        if array.ndim == 0:
            return array.repeat(math.prod(self.shape))
        if array.shape not in (self.shape, (*self.shape, 1)):
            fault = f"has shape {array.shape}, but {self._first} has rows of shape {self.shape}"
            raise InputError(Problem("bad_shape", fault).about(argument))
        return array.reshape(-1)

    def take(self, array: Array) -> Array:
        """The rows that count, from an array with one entry per row of the batch."""
        if type(array) is not np.ndarray:
            # A masked value in a row that counts becomes NaN, and is then refused as missing.
            hidden = np.ma.getmaskarray(array)
            array = np.ma.getdata(array)
            if (hidden if self._kept is None else hidden[self._kept]).any():
                array = np.where(hidden, np.nan, array)
        return array if self._kept is None else array[self._kept]

    def skip(self, flags: Array) -> None:
        """Drop the flagged ones among the rows that still count."""
        if flags.any():
            self._kept = np.flatnonzero(~flags) if self._kept is None else self._kept[~flags]

    def skip_masked(self, arrays: Iterable[Array | None]) -> None:
        """Drop the rows that a `np.ma` array hides whole."""
        for array in arrays:
            if array is not None and type(array) is not np.ndarray:
                hidden = np.ma.getmaskarray(array)
                self.skip(self.take(whole_rows(hidden)))

    def apply_mask(self, mask: Array) -> None:
        """Drop the rows where `mask` is False."""
        flags = self.take(mask)
        if flags.dtype != bool:
            valid = is_among(flags, (0, 1))
            if not valid.all():
                self.refuse(
                    "mask", flags, first(~valid), Problem("bad_mask", "is neither True nor False")
                )
        self.skip(~flags.astype(bool))

    def refuse(self, argument: str, taken: Array, index: int, problem: Problem) -> NoReturn:
        """Refuse the value at flat `index` of an array that came from `take`."""
        row, *column = np.unravel_index(index, taken.shape)
        place = np.unravel_index(row if self._kept is None else self._kept[row], self.shape)
        position = tuple(int(axis) for axis in (*place, *column))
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
