"""Labels and groups: one spelling for each, and a small integer to stand for it."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import repeat
from typing import Any, TypeAlias

import numpy as np

from streameval.errors import MergeError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.rows import Rows

Label: TypeAlias = int | float | str
# Given a new label and the new ones before it, says why it may not join, or None if it may.
Objection: TypeAlias = Callable[[Label, Sequence[Label]], str | None]

_TABLE_LIMIT = 1 << 21


def as_label(value: Any) -> Label | None:
    """The one spelling of a label, in which True and 1.0 are 1. None for what is no label."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, int | np.integer | np.bool_):
        return int(value)
    try:
        number = math.nan if isinstance(value, bytes) else float(value)
    except (TypeError, ValueError):
        return None
    if not math.isfinite(number):
        return None
    return int(value) if number.is_integer() else number


def mixed_kinds(label: Label, other: Label) -> str | None:
    """The objection to a number beside strings, or a string beside numbers."""
    if isinstance(label, str) == isinstance(other, str):
        return None
    return f"cannot stand beside {describe(other)}: use numbers or strings, not both"


def listing(names: Sequence[Label], most: int = 6) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(describe(name) for name in names[:most]) + rest


class Vocabulary:
    """Numbers labels in the order they came. It only grows, so an id never changes its meaning.

    `encode` changes nothing, and `extend` follows once the whole batch has been accepted.
    """

    __slots__ = ("_ids", "_names", "_table")

    def __init__(self, names: Sequence[Label] = ()) -> None:
        self._names: list[Label] | range = names if isinstance(names, range) else []
        self._ids: dict[Label, int] = {}
        self._table = np.empty(0, np.int32)  # the ids of small whole labels, -1 where unknown
        if not isinstance(names, range):
            self.extend(names)

    def __len__(self) -> int:
        return len(self._names)

    @property
    def names(self) -> Sequence[Label]:
        return self._names

    @property
    def nbytes(self) -> int:
        return sum(len(name) if isinstance(name, str) else 8 for name in self._ids)

    def id_of(self, label: Label | None) -> int | None:
        if isinstance(self._names, range):
            return label if isinstance(label, int) and 0 <= label < len(self._names) else None
        return None if label is None else self._ids.get(label)

    def extend(self, labels: Iterable[Label]) -> None:
        for label in labels:
            assert isinstance(self._names, list)
            position = len(self._names)
            self._ids[label] = position
            self._names.append(label)
            if isinstance(label, int) and 0 <= label < min(_TABLE_LIMIT, 1024 + 16 * position):
                self._enter_in_table(label, position)

    def _enter_in_table(self, label: int, position: int) -> None:
        if label >= len(self._table):
            self._table = np.pad(self._table, (0, 2 * label + 1), constant_values=-1)
            for name, known in self._ids.items():
                if isinstance(name, int) and 0 <= name < len(self._table):
                    self._table[name] = known
        self._table[label] = position

    def admit(self, labels: Iterable[Label], objection: Objection, kind: str) -> list[Label]:
        """Those of another state's labels that are new here. Changes nothing."""
        new: list[Label] = []
        for label in labels:
            if self.id_of(label) is None:
                if problem := objection(label, new):
                    raise MergeError(f"cannot merge: {kind} {describe(label)} {problem}")
                new.append(label)
        return new

    def ids_of(self, labels: Sequence[Label], new: Sequence[Label] = ()) -> Array:
        """The ids of these labels once it has been extended by `new`."""
        coming = {label: len(self) + place for place, label in enumerate(new)}
        ids = (coming[label] if label in coming else self._ids[label] for label in labels)
        return np.fromiter(ids, np.int64, len(labels))

    def copy(self) -> "Vocabulary":
        twin = Vocabulary()
        twin._names, twin._ids, twin._table = self._names[:], dict(self._ids), self._table.copy()
        return twin

    def encode(
        self, rows: Rows, argument: str, values: Array, new: dict[Label, int], objection: Objection
    ) -> Array:
        """The id of each value. Unknown labels that meet no objection get theirs in `new`."""
        if values.dtype.kind in "bf":
            values = _as_integers(values)
        if values.dtype.kind in "iu" and isinstance(self._names, range):
            ids = values.astype(np.int64)
            if _all_below(ids, len(self._names)):
                return ids
        ids = self._look_up(values)
        if ids.min(initial=0) >= 0:
            return ids

        unknown = np.flatnonzero(ids < 0)
        fresh = list(new)
        found = []
        for index, value in zip(unknown.tolist(), values[unknown].tolist(), strict=True):
            label = value if type(value) in (int, str) else as_label(value)
            if label is None:
                rows.refuse(argument, values, index, "is missing (NaN) or not a label")
            known = new.get(label, self.id_of(label))
            if known is None:
                if problem := objection(label, fresh):
                    rows.refuse(argument, values, index, problem)
                known = new[label] = len(self) + len(new)
                fresh.append(label)
            found.append(known)
        ids[unknown] = found
        return ids

    def _look_up(self, values: Array) -> Array:
        """The id of each value, or -1 where that takes a closer look."""
        if values.dtype.kind in "iu":
            indices = values.astype(np.int64, copy=False)
            if _all_below(indices, len(self._table)):
                return self._table.take(indices)
        try:
            ids = map(self._ids.get, values.tolist(), repeat(-1))
            return np.fromiter(ids, np.int32, len(values))
        except TypeError:  # unhashable, so no label
            return np.full(len(values), -1, np.int32)


def _all_below(integers: Array, limit: int) -> bool:
    unsigned = integers.view(np.uint64)  # negative ones turn huge
    return not len(unsigned) or bool(unsigned.item(unsigned.argmax()) < limit)


def _as_integers(values: Array) -> Array:
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    return whole if (whole == values).all() and whole.max(initial=0) < 2**63 - 1 else values


def in_sorted_order(names: Sequence[Label]) -> tuple[list[Label], Array]:
    """The names sorted, and the place of each among them."""
    order = sorted(range(len(names)), key=names.__getitem__)
    places = np.empty(len(names), np.int64)
    places[order] = np.arange(len(names))
    return [names[index] for index in order], places
