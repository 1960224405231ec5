"""Units, such as queries, sentences or images, each reduced to a small record of any length."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from streameval import core
from streameval.inputs.arrays import Array
from streameval.state.segments import changes

# The dtype of each column of each table. A dtype with a shape gives an entry several values, and
# float64 lets float32 through.
Layout: TypeAlias = Mapping[str, Mapping[str, DTypeLike]]

FIELDS = ""  # in a layout, the table that has exactly one entry per unit
LABEL = "label"  # a column that holds the ids of labels, which ascend within each unit
TRUTH = "truth"  # a field that hashes a unit's truth, by which units without ids are paired

_ZERO = np.zeros(1, np.int64)


def starts_of(sizes: Array) -> Array:
    return np.concatenate([_ZERO, sizes.cumsum(dtype=np.int64)])


@dataclass(frozen=True, eq=False, repr=False)
class Ragged:
    """Unit i owns the entries `starts[i]:starts[i + 1]` of each column, and may own none."""

    starts: Array
    columns: Mapping[str, Array]

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    @property
    def sizes(self) -> Array:
        return self.starts[1:] - self.starts[:-1]

    def owners(self) -> Array:
        """The unit of each entry."""
        return np.arange(len(self.starts) - 1).repeat(self.sizes)

    def take(self, indices: Array) -> "Ragged":
        """The entries of these units."""
        taken = {
            name: core.take_records(_for_core(self.starts, column), indices)
            .view(column.dtype)
            .reshape(-1, *column.shape[1:])
            for name, column in self.columns.items()
        }
        return Ragged(starts_of(self.sizes[indices]), taken)

    def relabelled(self, new_ids: Array) -> "Ragged":
        if LABEL not in self.columns:
            return self
        labels = new_ids.astype(self[LABEL].dtype).take(self[LABEL])
        places = (np.arange(len(self.starts) - 1) * (new_ids.max(initial=0) + 1)).repeat(self.sizes)
        places += labels
        order, columns = core.stable_order(places), {**self.columns, LABEL: labels}
        # On a column of two axes, `take` is several times as quick as indexing.
        return Ragged(self.starts, {name: own.take(order, 0) for name, own in columns.items()})


def _for_core(starts: Array | None, column: Array) -> tuple[Array | None, Array, int]:
    width, items = math.prod(column.shape[1:]), column.ravel()
    if column.dtype.kind == "f":
        return starts, items, width
    return starts, items.view(np.int8), width * column.itemsize


def _concatenated(each: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([columns[name] for columns in each]) for name in each[0]}


class Digests(NamedTuple):
    """Two hashes of each record. Records are taken to be equal if both are."""

    first: Array
    second: Array


@dataclass(frozen=True, eq=False, repr=False)
class Units:
    """Each record stands for `copies` units of its group. `ids` are int64, or objects for text."""

    fields: Mapping[str, Array]
    tables: Mapping[str, Ragged]
    groups: Array
    copies: Array
    ids: Array | None = None

    @classmethod
    def of(
        cls,
        size: int,
        fields: Mapping[str, Array],
        tables: Mapping[str, Ragged],
        ids: Array | None = None,
    ) -> Self:
        """A record for each unit, all in one group."""
        return cls(fields, tables, np.zeros(size, np.int64), np.ones(size, np.int64), ids)

    @classmethod
    def empty(cls, layout: Layout) -> Self:
        columns = {
            table: {name: np.empty(0, dtype) for name, dtype in dtypes.items()}
            for table, dtypes in layout.items()
        }
        fields = columns.pop(FIELDS, {})
        return cls.of(0, fields, {table: Ragged(_ZERO, own) for table, own in columns.items()})

    @staticmethod
    def joined(each: Sequence["Units"]) -> "Units":
        """One after another. There must be some, and all or none must have ids."""
        if len(each) == 1:
            return each[0]
        tables = {
            name: Ragged(
                starts_of(np.concatenate([one.tables[name].sizes for one in each])),
                _concatenated([one.tables[name].columns for one in each]),
            )
            for name in each[0].tables
        }
        ids = [one.ids for one in each if one.ids is not None]
        return Units(
            _concatenated([one.fields for one in each]),
            tables,
            np.concatenate([one.groups for one in each]),
            np.concatenate([one.copies for one in each]),
            np.concatenate(ids) if ids else None,
        )

    def __len__(self) -> int:
        return len(self.groups)

    def _columns(self) -> list[tuple[Array | None, Array]]:
        """Those of the records with their starts, in an order that only their names decide."""
        columns: list[tuple[Array | None, Array]]
        columns = [(None, self.fields[name]) for name in sorted(self.fields)]
        for _, table in sorted(self.tables.items()):
            columns += [(table.starts, table[name]) for name in sorted(table.columns)]
        return columns

    @property
    def nbytes(self) -> int:
        arrays = [self.groups, self.copies, *(column for _, column in self._columns())]
        arrays += [table.starts for table in self.tables.values()]
        return sum(array.nbytes for array in arrays) + (0 if self.ids is None else self.ids.nbytes)

    def digests(self) -> Digests:
        columns = tuple([_for_core(*column) for column in self._columns()])
        return Digests(*core.digests(len(self), columns))

    def take(self, indices: Array) -> "Units":
        """The records at these indices."""
        if len(indices) == len(self) and np.array_equal(indices, np.arange(len(self))):
            return self
        return Units(
            {name: field[indices] for name, field in self.fields.items()},
            {name: table.take(indices) for name, table in self.tables.items()},
            self.groups[indices],
            self.copies[indices],
            None if self.ids is None else self.ids[indices],
        )

    def canonical(self) -> "Units":
        """In order of group, id and digest, and with equal records as one."""
        if not len(self):
            return self
        keys: list[Array] = [*self.digests()]
        order = core.stable_order(keys[0])
        if self.ids is not None:
            order = order[self.ids[order].argsort(kind="stable")]
            keys.append(self.ids)
        if self.groups.any():
            order = order[core.stable_order(self.groups[order])]
            keys.append(self.groups)
        firsts = np.flatnonzero(np.any([changes(key[order]) for key in keys], axis=0))
        return replace(self.take(order[firsts]), copies=np.add.reduceat(self.copies[order], firsts))

    def relabelled(self, new_ids: Array) -> "Units":
        """Label c becomes `new_ids[c]`."""
        tables = {name: table.relabelled(new_ids) for name, table in self.tables.items()}
        return replace(self, tables=tables)

    def labels(self) -> Array:
        """The ids of those that occur, ascending."""
        each = [table[LABEL] for table in self.tables.values() if LABEL in table.columns]
        return np.flatnonzero(np.bincount(np.concatenate([_ZERO[:0], *each])))
