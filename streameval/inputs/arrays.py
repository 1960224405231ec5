"""Any array-like to a NumPy array, with no value changed on the way."""

import sys
from datetime import date
from typing import Any, TypeAlias

import numpy as np

from streameval import core
from streameval.errors import InputError

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]

# float64 holds every integer up to this one exactly.
EXACT_INTEGERS = 2**53
_PLAIN = frozenset(map(np.dtype, "?bBhHiIlLqQefd"))


def to_array(argument: str, value: Any, more_kinds: str = "") -> Array:
    """Return `value` as an array, which may share its memory. Masked arrays keep their mask."""
    if type(value) is np.ndarray and value.dtype in _PLAIN:
        return value
    try:
        array = _convert(value)
    except MemoryError:
        raise
    except Exception as error:  # each library has errors of its own
        raise InputError(f"{argument} cannot be read as an array: {error}") from error
    if array.dtype.kind not in "biufOUT" + more_kinds:
        raise InputError(
            f"{argument} has dtype {array.dtype}: scores and weights are real numbers, "
            "and labels are numbers or strings"
        )
    return array


def is_plain(array: Array) -> bool:
    """Whether it holds numbers that the core reads as they are."""
    return array.dtype in _PLAIN


def is_core_integer(value: object) -> bool:
    """Whether it is an integer that the core can hold."""
    return isinstance(value, int) and -(2**63) < value < 2**63


def _convert(value: Any) -> Array:
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        core.read_tensors_of(torch.Tensor)  # so that the next ones need no conversion
        dtype = value.dtype
        if dtype.itemsize < 4 and dtype.is_floating_point:
            value = value.detach().float()
        array: Array = value.numpy(force=True)
        return array
    if isinstance(value, list | tuple):
        return _from_sequence(value)

    array = value if isinstance(value, np.ma.MaskedArray) else np.asarray(value)
    if (
        array is not value
        and array.dtype == object
        and not array.ndim
        and hasattr(value, "__iter__")
    ):
        raise TypeError(f"a {type(value).__name__} is not a sequence; pass a list")
    if array.dtype == object and array.size and isinstance(array.flat[0], list | np.ndarray):
        return _from_sequence(array.tolist())  # a column of lists
    to_list = getattr(value, "to_pylist", None) or getattr(value, "to_list", None)
    if to_list and array.ndim == 1 and array.dtype.kind == "f" and _may_be_rounded(array):
        return _from_sequence(to_list())  # NumPy turns integers with a null into floats
    if (
        array.ndim == 2
        and array.dtype.kind == "f"
        and column_names(value)
        and _may_be_rounded(array)
    ):
        columns = [_convert(value[name]).astype(object) for name in column_names(value)]
        # NumPy turns a table's integer columns into floats if any other column has floats.
        return np.stack(columns, axis=1)
    if array.dtype.type.__module__.startswith("ml_dtypes"):  # JAX's bfloat16 and smaller
        return array.astype(np.float32)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())


def _from_sequence(items: list[Any] | tuple[Any, ...]) -> Array:
    if items and isinstance(items[0], np.ma.MaskedArray) and items[0].ndim:
        return np.ma.array(items)
    if items and hasattr(items[0], "detach"):
        items = [_convert(item) for item in items]
    array = np.asarray(items)
    # To find one dtype, NumPy turns numbers into text and rounds large integers.
    if array.dtype.kind == "U" or (array.dtype.kind == "f" and _may_be_rounded(array)):
        return np.asarray(items, dtype=object)
    return array


def _may_be_rounded(array: Array) -> bool:
    return array.itemsize >= 8 and bool(
        (np.isfinite(array) & (np.abs(array) >= EXACT_INTEGERS)).any()
    )


def column_names(table: object) -> list[Any]:
    """The column names of a pandas, polars or Arrow table. Empty for anything else."""
    return getattr(table, "column_names", None) or list(getattr(table, "columns", ()))


def first(flags: Array) -> int:
    """The flat position of the first true flag."""
    return int(flags.argmax())


def describe(value: object) -> str:
    """A value as an error message shows it: short, and with control characters escaped."""
    if isinstance(value, date | np.datetime64):
        return str(value)
    text = repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:57] + "..."
