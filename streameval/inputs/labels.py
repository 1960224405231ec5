"""Labels and groups: one spelling for each, and a small integer to stand for it."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import count, repeat
from typing import Any, TypeAlias

import numpy as np

from streameval.errors import MergeError, Problem
from streameval.inputs.arrays import Array, describe
from streameval.inputs.rows import Rows

Label: TypeAlias = int | float | str
# Given a new label and the new ones before it, says why it may not join, or None if it may.
Objection: TypeAlias = Callable[[Label, Sequence[Label]], Problem | None]

_UNSIGNED = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
_TABLE_LIMIT = 1 << 21
_NO_LABEL = Problem("missing_label", "is missing (NaN) or not a label")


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


def mixed_kinds(label: Label, other: Label) -> Problem | None:
    """The objection to a number beside strings, or a string beside numbers."""
    if isinstance(label, str) == isinstance(other, str):
        return None
    fault = f"cannot stand beside {describe(other)}"
    return Problem("mixed_kinds", fault, "use numbers or strings, not both")


def key_objection(name: Label, known: Sequence[Label]) -> Problem | None:
    """Groups and sources are integers, or they are strings."""
    if isinstance(name, float):
        return Problem("bad_key", "is neither an integer nor a string")
    return mixed_kinds(name, known[0]) if known else None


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

    def extend(self, labels: Collection[Label]) -> None:
        if not labels:
            return
        assert isinstance(self._names, list)
        self._ids.update(zip(labels, count(len(self._names)), strict=False))
        self._names.extend(labels)
        limit = min(_TABLE_LIMIT, 1024 + 16 * len(self._names))
        small = [label for label in labels if isinstance(label, int) and 0 <= label < limit]
        if small and max(small) >= len(self._table):
            self._table = np.full(2 * max(small) + 2, -1, np.int32)
            labels = self._names
        limit = len(self._table)
        small = [label for label in labels if isinstance(label, int) and 0 <= label < limit]
        self._table[small] = [self._ids[label] for label in small]

    def admit(self, labels: Iterable[Label], objection: Objection, kind: str) -> list[Label]:
        """Those of another state's labels that are new here. Changes nothing."""
        new: list[Label] = []
        for label in labels:
            if self.id_of(label) is None:
                if problem := objection(label, new):
                    raise MergeError(problem.about(f"cannot merge: {kind} {describe(label)}"))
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
            if all_below(ids, len(self._names)):
                return ids
        ids = self._look_up(values)
        if ids.min(initial=0) >= 0:
            return ids

        # Python looks at each distinct unknown value once, in the order that they first stand.
        unknown = np.flatnonzero(ids < 0)
        keys = values[unknown].tolist()
        if values.dtype.kind not in "iuU":
            keys = [key if type(key) is str else as_label(key) for key in keys]
        found = dict.fromkeys(keys, -1)
        fresh = list(new)
        for label in found:
            known = new.get(label, self.id_of(label))
            if known is None:
                if problem := _NO_LABEL if label is None else objection(label, fresh):
                    rows.refuse(argument, values, int(unknown[keys.index(label)]), problem)
                known = new[label] = len(self._names) + len(fresh)
                fresh.append(label)
            found[label] = known
        ids[unknown] = np.fromiter(map(found.__getitem__, keys), ids.dtype, len(keys))
        return ids

    def _look_up(self, values: Array) -> Array:
        """The id of each value, or -1 where that takes a closer look."""
        if values.dtype.kind in "iu":
            indices = values.astype(np.int64, copy=False)
            if all_below(indices, len(self._table)):
                return self._table.take(indices)
        try:
            ids = map(self._ids.get, values.tolist(), repeat(-1))
            return np.fromiter(ids, np.int32, len(values))
        except TypeError:  # unhashable, so no label
            return np.full(len(values), -1, np.int32)


def all_below(integers: Array, limit: int) -> bool:
    """Whether all are from 0 up to `limit`, in one pass. Signed ones must reach `limit`."""
    unsigned = integers.view(_UNSIGNED[integers.itemsize])  # negative ones turn huge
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


def only_present(names: Sequence[Label], present: Array) -> tuple[list[Label], Array]:
    """The names whose ids are `present`, sorted, and an array from old ids to their places."""
    kept, places = in_sorted_order([names[index] for index in present.tolist()])
    new_ids = np.arange(len(names))
    new_ids[present] = places
    return kept, new_ids
