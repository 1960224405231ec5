"""Parquet, Arrow and NumPy's arrays."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa

from streameval.cli.reading import arrow
from streameval.cli.reading.columns import Header
from streameval.cli.reading.formats.source import (
    BY_NUMBER,
    FileBatch,
    FileBatches,
    Source,
    numbers_as_names,
)
from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe

Loaded = TypeVar("Loaded")

_BATCH_VALUES = 1 << 18
_BATCH_LISTS = 4096


def parquet(source: Source, path: str) -> FileBatches:
    import pyarrow.parquet as pq

    with pa.OSFile(path) as opened:
        file = pq.ParquetFile(opened, buffer_size=1 << 20, pre_buffer=False)

        def batches(types: dict[str, pa.DataType]) -> Iterable[pa.RecordBatch]:
            has_lists = any(map(pa.types.is_nested, types.values()))
            size = _BATCH_LISTS if has_lists else _rows_at_once(len(types))
            found: Iterable[pa.RecordBatch] = file.iter_batches(size, None, list(types), False)
            return found

        yield from _of_records(source, file.schema_arrow, batches)


def _of_records(
    source: Source, schema: pa.Schema, read: Callable[..., Iterable[pa.RecordBatch]]
) -> FileBatches:
    """`read` takes the type of each wanted column, by its name."""
    empty = list(_flattened(schema.names, [pa.nulls(0, kind) for kind in schema.types]))
    # pandas keeps an index of evenly spaced integers in the metadata alone.
    indexes = (schema.pandas_metadata or {}).get("index_columns", ())
    ranges = {str(one["name"]): one for one in indexes if isinstance(one, dict) and one["name"]}
    positions = source.select(names := [*(name for name, _ in empty), *ranges])
    types = {names[at]: empty[at][1].type for at in positions.values() if at < len(empty)}
    # Of the columns with one name, which each is.
    header = Header(names)
    earlier = {at: header.positions(names[at]).index(at) for at in positions.values()}
    row = 0
    for batch in read(types):
        rows, row = np.arange(row, row + len(batch)) if ranges else None, row + len(batch)
        found = defaultdict(list)
        for name, column in _flattened(batch.schema.names, batch.columns):
            found[name].append(column)
        for name, one in ranges.items():
            found[name].append(arrow.from_numpy(one["start"] + one["step"] * rows))
        columns = {name: found[names[at]][earlier[at]] for name, at in positions.items()}
        yield FileBatch(columns, len(batch))


def _flattened(names: Iterable[str], columns: Iterable[pa.Array]) -> Iterator[tuple[str, pa.Array]]:
    """Each column, and each field of a struct under a name such as doc.gold."""
    for name, column in zip(names, columns, strict=True):
        yield name, column
        if pa.types.is_struct(column.type):
            yield from _flattened([f"{name}.{one.name}" for one in column.type], column.flatten())


def _rows_at_once(width: int) -> int:
    return max(256, _BATCH_VALUES // max(1, width))


def feather(source: Source, path: str) -> FileBatches:
    """Arrow's file format, which is Feather, and its stream format."""
    with pa.OSFile(path) as file:
        batches: Iterable[pa.RecordBatch]
        if file.read_at(6, 0) == b"ARROW1":
            reader = pa.ipc.open_file(file)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        else:
            file.seek(0)
            batches = reader = pa.ipc.open_stream(file)
        yield from _of_records(source, reader.schema, lambda _: map(_validated, batches))


def _validated(batch: pa.RecordBatch) -> pa.RecordBatch:
    batch.validate(full=True)  # the reader itself trusts the offsets in the file
    return batch


def numpy(source: Source, path: str) -> FileBatches:
    """The columns are an .npz file's arrays, a record array's fields, or a matrix's own."""
    source.wanted = replace(source.wanted, with_ids=False)  # an unwanted array may be anything
    loaded = _never_unpickling(lambda: np.load(path, mmap_mode="r", allow_pickle=False))
    if isinstance(loaded, np.ndarray) and not loaded.dtype.names:
        yield from _of_one_array(source, loaded)
        return
    names = list(loaded.dtype.names if isinstance(loaded, np.ndarray) else loaded)
    if names == ["arr_0"]:  # NumPy's name for an array that was saved without one
        yield from _of_one_array(source, _never_unpickling(lambda: loaded["arr_0"]))
        return
    positions = source.select(names)
    yield from _of_arrays(
        _never_unpickling(lambda: {name: loaded[names[at]] for name, at in positions.items()})
    )


def _never_unpickling(load: Callable[[], Loaded]) -> Loaded:
    try:
        return load()
    except ValueError as error:
        raise InputError(
            "the array is damaged, or holds Python objects, which are never unpickled: "
            "save it with a dtype of numbers or str"
        ) from error


def _of_one_array(source: Source, array: Array) -> FileBatches:
    if array.ndim not in (1, 2):
        raise InputError(
            f"the array has shape {array.shape}, and a table has one axis or two: reshape the "
            "scores to (rows, classes), and their labels to (rows,)"
        )
    columns = list(array.T) if array.ndim == 2 else [array]
    names = numbers_as_names(len(columns))
    if source.wanted.whole:
        columns.append(array)
        names.append(source.wanted.whole)
    selected = {name: columns[at] for name, at in source.select(names, BY_NUMBER).items()}
    return (batch._replace(numbered=True) for batch in _of_arrays(selected))


def _of_arrays(arrays: Mapping[str, Array]) -> FileBatches:
    (first, like), *_ = arrays.items()
    for name, array in arrays.items():
        if array.ndim not in (1, 2) or array.dtype.kind not in "biufUSM":
            raise InputError(f"{describe(name)} is no column: it is {array.dtype}, {array.shape}")
        if len(array) != len(like):
            raise InputError(
                f"{describe(name)} has {len(array):,} rows, and {describe(first)} has {len(like):,}"
            )
    step = _rows_at_once(sum(array[:1].size for array in arrays.values()))
    for start in range(0, len(like), step):
        columns = {name: _as_arrow(array[start : start + step]) for name, array in arrays.items()}
        yield FileBatch(columns, min(step, len(like) - start))


def _as_arrow(array: Array) -> pa.Array:
    native = {"f": "float64", "M": "datetime64[us]"}.get(array.dtype.kind)
    flat = np.array(array, native or array.dtype.newbyteorder("=")).reshape(-1)
    if array.dtype.kind == "U":
        values = arrow.from_texts(flat.tolist())
    else:
        values = arrow.from_numpy(flat) if array.dtype.kind in "biuf" else pa.array(flat)
    if len(values) == len(array):
        return values
    return pa.ListArray.from_arrays(
        arrow.from_numpy(np.arange(len(array) + 1, dtype=np.int32) * array.shape[1]), values
    )
