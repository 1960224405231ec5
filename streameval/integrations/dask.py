"""Dask: evaluate a dataframe or arrays, with a state per partition."""

import difflib
import inspect
from collections.abc import Iterable, Mapping
from typing import Any

from streameval.accumulators.base import Accumulator, from_bytes
from streameval.accumulators.merging import merge
from streameval.accumulators.wrappers.nested import innermost
from streameval.errors import InputError
from streameval.extras import needs
from streameval.inputs.arrays import describe
from streameval.inputs.labels import listing
from streameval.integrations.templates import (
    ARGUMENTS,
    Acc,
    add_rows,
    given_arguments,
    read_template,
)

with needs("dask"):
    import dask.array
    import dask.dataframe
    from dask.delayed import delayed

__all__ = ["evaluate"]

_FAN_IN = 8
# How Dask names the tasks of its "disk" and "p2p" shuffles.
_UNORDERED_SHUFFLES = ("shuffle-partition-", "shuffle-transfer-")


def evaluate(
    frame: Any,
    template: Acc,
    *,
    y_true: Any = None,
    values: Any = None,
    y_score: Any = None,
    y_pred: Any = None,
    ranked: Any = None,
    query: Any = None,
    sample_weight: Any = None,
    mask: Any = None,
    group: Any = None,
    time: Any = None,
    compress: bool = False,
    **compute_options: Any,
) -> Acc:
    """The accumulator that one process would have after all rows.

    For a dataframe, a two-dimensional array or a dict of arrays, the arguments name its columns,
    and a list names one per class. With `frame=None` they are Dask arrays themselves. With
    `compress`, the states travel compressed. Other keywords, such as `retries` and `scheduler`, go
    to Dask's `compute`.
    """
    empty = read_template(template)
    _check_compute_options(empty, compute_options)
    given = given_arguments(
        empty,
        y_true=y_true,
        values=values,
        y_score=y_score,
        y_pred=y_pred,
        ranked=ranked,
        query=query,
        sample_weight=sample_weight,
        mask=mask,
        group=group,
        time=time,
    )
    start = empty.to_bytes()
    if isinstance(frame, dask.dataframe.DataFrame):
        partitions = _select(frame, given).to_delayed()
        states = [delayed(_state_of_frame)(start, part, given, compress) for part in partitions]
    else:
        blocks = _aligned_blocks({name: _array(frame, name, key) for name, key in given.items()})
        states = [delayed(_state_of)(start, block, compress) for block in blocks]
    while len(states) > 1:
        states = [
            delayed(_merged)(states[at : at + _FAN_IN], compress)
            for at in range(0, len(states), _FAN_IN)
        ]
    total: Acc = from_bytes(states[0].compute(**compute_options))
    return total


def _check_compute_options(template: Accumulator, options: Iterable[str]) -> None:
    """Dask ignores a keyword that it does not know, so a misspelt column would go unused."""
    settings = inspect.signature(type(innermost(template))).parameters
    for name in options:
        if name in settings:
            raise InputError(f"{name} is a setting: give it to the template")
        if meant := difflib.get_close_matches(name, ARGUMENTS, 1) if name != "timeout" else []:
            raise InputError(f"there is no argument {describe(name)}; did you mean {meant[0]}?")


# States travel as bytes, which no task can change, so Dask may run any task twice.
def _state_of(start: bytes, arguments: Mapping[str, Any], compress: bool) -> bytes:
    accumulator = from_bytes(start)
    add_rows(accumulator, arguments)
    return bytes(accumulator.to_bytes(compress=compress))


def _state_of_frame(
    start: bytes, partition: Any, columns: Mapping[str, Any], compress: bool
) -> bytes:
    return _state_of(start, {name: partition[key] for name, key in columns.items()}, compress)


def _merged(states: list[bytes], compress: bool) -> bytes:
    return bytes(merge(states).to_bytes(compress=compress))


def _select(frame: Any, columns: Mapping[str, Any]) -> Any:
    """Only the columns needed, so that no others are read."""
    wanted = [
        key for keys in columns.values() for key in (keys if isinstance(keys, list) else [keys])
    ]
    for key in wanted:
        if not isinstance(key, str | int) or key not in frame.columns:
            raise InputError(
                f"no column is named {describe(key)}; there are {listing(list(frame.columns), 30)}"
            )
    return frame[list(dict.fromkeys(wanted))]


def _array(frame: Any, name: str, key: Any) -> Any:
    if isinstance(frame, dask.array.Array):
        return frame[:, key]
    if isinstance(frame, Mapping):
        if isinstance(key, list):
            return dask.array.stack([_array(frame, name, one) for one in key], axis=-1)  # type: ignore[no-untyped-call]
        key = frame.get(key, key)
    elif frame is not None:
        raise InputError(
            f"frame must be a Dask dataframe or array, a dict or None, not {type(frame).__name__}"
        )
    if not isinstance(key, dask.array.Array) or not key.ndim:
        raise InputError(f"{name} must be or name a Dask array of rows, not {describe(key)}")
    return key


def _shuffles(array: Any) -> frozenset[str]:
    """The names of the dataframe shuffles behind an array that leave rows in no fixed order."""
    names = {key[0] if isinstance(key, tuple) else key for key in array.dask}
    return frozenset(name for name in map(str, names) if name.startswith(_UNORDERED_SHUFFLES))


def _aligned_blocks(arrays: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The arrays cut at the same rows, and whole along their other axes."""
    lengths = {name: array.shape[0] for name, array in arrays.items()}
    if not all(isinstance(length, int) for length in lengths.values()):
        raise InputError(
            "the arrays' chunks have unknown lengths: call compute_chunk_sizes() first"
        )
    if len(set(lengths.values())) > 1:
        raise InputError(f"the arrays differ in length: {lengths}")
    if len({shuffles for array in arrays.values() if (shuffles := _shuffles(array))}) > 1:
        raise InputError(
            "each array repeats a dataframe's shuffle, which orders the rows anew, so their rows "
            "would not match. Pass the dataframe itself, or persist it before to_dask_array"
        )
    rows = max((array.chunks[0] for array in arrays.values()), key=len)
    # Optimising an array's graph alone fuses the tasks that it shares with the other arrays into
    # tasks of its own. A shuffle would then run once per array, and their rows would not match.
    blocks = [
        array.rechunk((rows, *[-1] * (array.ndim - 1))).to_delayed(optimize_graph=False).ravel()
        for array in arrays.values()
    ]
    return [dict(zip(arrays, block, strict=True)) for block in zip(*blocks, strict=True)]
