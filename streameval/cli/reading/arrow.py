"""Conversions to and from Arrow's arrays that do not import pandas.

If pandas is installed, `pa.array`, `to_numpy`, and any Arrow function that is given a Python or
NumPy value import it. That would add about half to the time of a command on a small file.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from streameval.inputs.arrays import Array

NO_TEXT = pa.nulls(1, pa.string())[0]


def to_numpy(column: pa.Array, dtype: DTypeLike, null: object = 0) -> Array:
    """Numbers, flags or times, with `null` in place of each null. The result may be read-only."""
    if dtype is bool:
        return to_numpy(column, np.uint8, null).view(bool)
    column = column.cast(pa.from_numpy_dtype(dtype), safe=False)
    values = np.frombuffer(column.buffers()[1] or b"", dtype, column.offset + len(column))
    if not column.null_count:
        return values[column.offset :]
    return np.where(
        to_numpy(column.is_null(), bool), np.array(null, dtype), values[column.offset :]
    )


def from_numpy(values: Array) -> pa.Array:
    """Numbers or flags, on one axis."""
    if values.dtype == bool:
        return from_numpy(values.view(np.uint8)).cast(pa.bool_())
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def from_texts(texts: Sequence[str]) -> pa.Array:
    """The text is copied, since Arrow's threads cannot free Python's memory while Python exits."""
    encoded, data = list(map(str.encode, texts)), pa.BufferOutputStream()
    data.write(b"".join(encoded))
    ends = from_numpy(np.cumsum([0, *map(len, encoded)])).cast(pa.int32())
    return pa.StringArray.from_buffers(len(texts), ends.buffers()[1], data.getvalue())


def scalar(value: str | int) -> pa.Scalar:
    return (from_texts([value]) if isinstance(value, str) else from_numpy(np.array([value])))[0]
