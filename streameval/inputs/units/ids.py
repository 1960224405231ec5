"""The ids of queries, sentences and images."""

from typing import cast

import numpy as np

from streameval.errors import InputError, Problem, RowError
from streameval.inputs.arrays import Array, describe, is_core_integer, to_array
from streameval.inputs.labels import Label, as_label, mixed_kinds

_NO_ID = Problem("bad_key", "is neither a string nor an integer of 64 bits")


def read_ids(argument: str, value: object, size: int) -> Array:
    """A new array of so many ids: int64, or objects if they are strings."""
    given = to_array(argument, value)
    if given.size != size or given.shape[1:] not in ((), (1,)):
        fault = f"has shape {given.shape}, but must have {size:,} ids"
        raise InputError(Problem("bad_shape", fault).about(argument))
    if given.dtype.kind == "i" and not np.ma.is_masked(given):
        return np.array(given, np.int64).reshape(-1)
    values = given.reshape(-1).tolist()
    ids = [one if type(one) is str else as_label(one) for one in values]
    if all(type(one) is str for one in ids):
        return np.array(ids, object)
    for index, one in enumerate(ids):
        is_id = isinstance(one, str) or is_core_integer(one)
        if problem := mixed_kinds(cast(Label, one), cast(Label, ids[0])) if is_id else _NO_ID:
            raise RowError(argument, (index,), problem, describe(values[index]))
    return np.array(ids, np.int64)
