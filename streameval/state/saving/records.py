"""The records of units as flat arrays, which depend on their content alone."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from streameval.core import narrowest
from streameval.inputs.arrays import Array
from streameval.inputs.rows import MAX_TOTAL_WEIGHT
from streameval.state.saving.encoding import Arrays, compact, read_integers, read_scores, require
from streameval.state.units.records import FIELDS, LABEL, Layout, Ragged, Units, starts_of


def _name(table: str, column: str) -> str:
    return ".".join(filter(None, ["units", table, column]))


def _stored(column: Array) -> Array:
    flat = column.ravel()
    if flat.dtype.kind == "f":
        return narrowest(flat)
    return compact(flat.view(np.int64) if flat.dtype == np.uint64 else flat)


def to_arrays(units: Units) -> dict[str, Array]:
    """Of units in their canonical order."""
    columns = {"groups": units.groups, "copies": units.copies, **units.fields}
    if units.ids is not None and units.ids.dtype == object:
        texts = [text.encode(errors="surrogatepass") for text in units.ids.tolist()]
        columns["id_sizes"] = np.array(list(map(len, texts)), np.int64)
        columns["id_bytes"] = np.frombuffer(b"".join(texts), np.uint8)
    elif units.ids is not None:
        columns["ids"] = units.ids
    for name, table in units.tables.items():
        own = {"sizes": table.sizes, **table.columns}
        columns |= {f"{name}.{column}": values for column, values in own.items()}
    return {_name(FIELDS, name): _stored(column) for name, column in columns.items()}


def from_arrays(arrays: Arrays, layout: Layout, groups: int, labels: int) -> Units:
    """Raises ValueError or KeyError unless the arrays could have come from `to_arrays`."""
    owners = read_integers(arrays["units.groups"])
    size = len(owners)
    copies = _column(arrays, "units.copies", np.int64, size)
    require(((owners >= 0) & (owners < groups)).all(), "groups")
    require((copies > 0).all() and copies.sum(dtype=np.float64) < MAX_TOTAL_WEIGHT, "copies")

    def columns(table: str, length: int) -> dict[str, Array]:
        dtypes = layout.get(table, {}).items()
        return {name: _column(arrays, _name(table, name), dtype, length) for name, dtype in dtypes}

    tables = {}
    for name in filter(None, layout):
        starts = _starts(arrays, _name(name, "sizes"), size)
        tables[name] = table = Ragged(starts, columns(name, starts[-1]))
        if LABEL in table.columns:
            require(((table[LABEL] >= 0) & (table[LABEL] < labels)).all(), "labels")
            require((np.diff(table.owners() * labels + table[LABEL]) >= 0).all(), "order of labels")
    return Units(columns(FIELDS, size), tables, owners, copies, _ids(arrays, size))


def _column(arrays: Arrays, name: str, dtype: DTypeLike, length: int) -> Array:
    stored, own = arrays[name], np.dtype(dtype)
    require(len(stored) == length * math.prod(own.shape), name)
    if own.base.kind == "f":
        require(not np.isnan(read_scores(stored)).any(), name)
        return stored.reshape(length, *own.shape)
    column = stored.astype(own.base) if stored.dtype.kind in "iu" else None
    require(column is not None and (column.astype(np.int64) == stored).all(), name)
    return np.reshape(np.asarray(column), (length, *own.shape))


def _starts(arrays: Arrays, name: str, size: int) -> Array:
    sizes = _column(arrays, name, np.int32, size)
    require((sizes >= 0).all(), name)
    return starts_of(sizes)


def _ids(arrays: Arrays, size: int) -> Array | None:
    if "units.id_sizes" not in arrays:
        return _column(arrays, "units.ids", np.int64, size) if "units.ids" in arrays else None
    starts = _starts(arrays, "units.id_sizes", size)
    data = _column(arrays, "units.id_bytes", np.uint8, starts[-1]).tobytes()
    texts = [data[a:b].decode(errors="surrogatepass") for a, b in pairwise(starts.tolist())]
    return np.array(texts, object)
