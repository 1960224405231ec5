"""Parquet, Arrow, NumPy's arrays and workbooks."""

import csv
import io
import zipfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from datetime import date, datetime, time
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from streameval.cli.reading import arrow
from streameval.cli.reading.formats import delimited
from streameval.cli.reading.formats.source import (
    BY_NUMBER,
    FileBatch,
    FileBatches,
    Source,
    numbers_as_names,
)
from streameval.cli.reading.formats.streams import Text
from streameval.errors import InputError
from streameval.extras import needs
from streameval.inputs.arrays import Array, describe

Loaded = TypeVar("Loaded")

_BATCH_VALUES = 1 << 18
_BATCH_LISTS = 4096


def parquet(source: Source, path: str) -> FileBatches:
    import pyarrow.parquet as pq

    with pa.OSFile(path) as opened:
        file = pq.ParquetFile(opened, buffer_size=1 << 20, pre_buffer=False)
        schema = file.schema_arrow
        fields = {name: schema.field(at) for name, at in source.select(schema.names).items()}
        has_lists = any(pa.types.is_nested(field.type) for field in fields.values())
        size = _BATCH_LISTS if has_lists else _rows_at_once(len(fields))
        names = list(dict.fromkeys(field.name for field in fields.values()))
        for batch in file.iter_batches(size, columns=names, use_threads=False):
            yield FileBatch({name: batch[field.name] for name, field in fields.items()}, len(batch))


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
        positions = source.select(reader.schema.names)
        for batch in batches:
            batch.validate(full=True)  # the reader itself trusts the offsets in the file
            yield FileBatch({name: batch[at] for name, at in positions.items()}, len(batch))


def archive(source: Source, path: str) -> FileBatches:
    try:
        with zipfile.ZipFile(path) as file:
            members = file.namelist()
        if all(member.endswith(".npy") for member in members):
            yield from numpy(source, path)
        elif "[Content_Types].xml" in members or "content.xml" in members:
            yield from workbook(source, path)
        elif "header.json" in members:
            raise InputError("this is a saved state, not a table: `streameval show` prints it")
        else:
            raise InputError("this is a zip file, not a table: unpack it")
    except zipfile.BadZipFile as error:
        raise InputError(f"the zip file is damaged or truncated ({error})") from error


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


def workbook(source: Source, path: str) -> FileBatches:
    """The first sheet, read as the text that saving it as CSV would give, at full precision."""
    with needs("xlsx"):
        from python_calamine import CalamineError, CalamineWorkbook

    try:
        with Path(path).open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        rows = book.get_sheet_by_index(0).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise InputError(f"the workbook is damaged, or is none ({error})") from error
    sheet, *other_sheets = book.sheet_names
    if other_sheets:
        source.remarks.add(f"read only the first sheet, {describe(sheet)}")

    # A time at midnight comes as a date, which as an `end` would stand for its whole day.
    with_times = [datetime in map(type, column) for column in zip(*rows, strict=True)]

    def spelled(cell: object, has_times: bool) -> object:
        if has_times and type(cell) is date:
            return datetime.combine(cell, time.min)
        if not isinstance(cell, float):
            return cell
        return repr(cell).removesuffix(".0").replace(".", source.options.decimal)

    text = io.StringIO(newline=None)
    lines = (map(spelled, row, with_times) for row in rows)
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(lines)
    text.seek(0)
    source.options = replace(source.options, delimiter="\t", no_quotes=False)
    try:
        yield from delimited.read(source, Text(text, source.options.skip))
    except InputError as error:
        raise InputError(f"in the first sheet, {describe(sheet)}: {error}") from error
