"""Labels and groups: one spelling for each, and a small integer to stand for it."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import count, repeat
from typing import Any, NoReturn, TypeAlias

import numpy as np

from streameval.errors import MergeError, Problem, StreamevalError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.ceilings import are_below
from streameval.inputs.rows import Rows

Label: TypeAlias = int | float | str
# Given a new label and those known so far, says why the label may not join, or None if it may.
Objection: TypeAlias = Callable[[Label, Sequence[Label]], Problem | None]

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
    """Numbers labels in the order that they came. Immutable, so an id never changes its meaning.

    A longer vocabulary shares the containers of the one that it grew from, so growing costs only
    the new labels. Each vocabulary ignores the ids at or past its own size.
    """

    __slots__ = ("_ids", "_names", "_right_to_append", "_size", "_table")

    def __init__(self, names: Sequence[Label] = ()) -> None:
        self._names: Sequence[Label] = names if isinstance(names, range) else list(names)
        self._ids: dict[Label, int] = {}
        self._table = np.empty(0, np.int32)  # the ids of small whole labels, -1 where unknown
        self._size, self._right_to_append = len(names), [True]
        if names and not isinstance(names, range):
            self._index(0)

    def __len__(self) -> int:
        return self._size

    @property
    def names(self) -> Sequence[Label]:
        """The labels, in the order of their ids."""
        return self._names[: self._size]

    @property
    def nbytes(self) -> int:
        """About the bytes that the labels would take in an array."""
        return sum(len(name) if isinstance(name, str) else 8 for name in self.names)

    def id_of(self, label: Label | None) -> int | None:
        """None for a label that is not known."""
        if isinstance(self._names, range):
            return label if isinstance(label, int) and 0 <= label < self._size else None
        found = self._size if label is None else self._ids.get(label, self._size)
        return found if found < self._size else None

    def ids_of(self, labels: Sequence[Label]) -> Array:
        """The id of each of these labels, which must all be known."""
        return np.fromiter(map(self._ids.__getitem__, labels), np.int64, len(labels))

    def admit(
        self,
        labels: Iterable[Label],
        objection: Objection,
        subject: str,
        error: type[StreamevalError] = MergeError,
    ) -> "Vocabulary":
        """The vocabulary that also has these distinct labels. `subject` begins an error."""

        def refuse(label: Label | None, problem: Problem) -> NoReturn:
            raise error(problem.about(f"{subject} {describe(label)}"))

        return self._extended(labels, objection, refuse)

    def encode(
        self, rows: Rows, argument: str, values: Array, objection: Objection
    ) -> tuple["Vocabulary", Array]:
        """The vocabulary that has all these values, and the id of each value."""
        if values.dtype.kind in "bf":
            values = _as_integers(values)
        ids = self._look_up(values)
        if are_below(ids, self._size):
            return self, ids

        # Python looks at each distinct unknown value once, in the order of first appearance.
        unknown = np.flatnonzero((ids < 0) | (ids >= self._size))
        keys = values[unknown].tolist()
        if values.dtype.kind not in "iuU":
            keys = [key if type(key) is str else as_label(key) for key in keys]

        def refuse(label: Label | None, problem: Problem) -> NoReturn:
            rows.refuse(argument, values, int(unknown[keys.index(label)]), problem)

        distinct = dict.fromkeys(keys)
        extended = self._extended(distinct, objection, refuse)
        found = {label: extended.id_of(label) for label in distinct}
        ids = ids.copy()
        ids[unknown] = np.fromiter(map(found.__getitem__, keys), ids.dtype, len(keys))
        return extended, ids

    def _look_up(self, values: Array) -> Array:
        """The id of each value. An id outside the vocabulary marks a value for a closer look."""
        if values.dtype.kind in "iu":
            indices = values.astype(np.int64, copy=False)
            if isinstance(self._names, range):
                return indices
            if are_below(indices, len(self._table)):
                return self._table.take(indices)
        try:
            ids = map(self._ids.get, values.tolist(), repeat(-1))
            return np.fromiter(ids, np.int32, len(values))
        except TypeError:  # an unhashable value, which is no label
            return np.full(len(values), -1, np.int32)

    def _extended(
        self,
        labels: Iterable[Label | None],
        objection: Objection,
        refuse: Callable[[Label | None, Problem], NoReturn],
    ) -> "Vocabulary":
        new = [label for label in labels if self.id_of(label) is None]
        if not new:
            return self
        # Only the first to grow from this vocabulary may append to the shared containers, and
        # any other copies them. `pop` is atomic, so two threads cannot both be the first.
        try:
            self._right_to_append.pop()
        except IndexError:
            own = Vocabulary(self.names)
            return Vocabulary._extended(own, new, objection, refuse)
        for label in new:
            if label is None:
                refuse(label, _NO_LABEL)
            if problem := objection(label, self._names):
                refuse(label, problem)
            assert isinstance(self._names, list)  # a range is declared, so all others are refused
            self._names.append(label)
        extended = Vocabulary()
        extended._names, extended._ids, extended._table = self._names, self._ids, self._table
        extended._size = len(self._names)
        extended._index(self._size)
        return extended

    def _index(self, start: int) -> None:
        """Enter the names from id `start` on into the dict and the table."""
        labels = self._names[start:]
        self._ids.update(zip(labels, count(start), strict=False))
        limit = min(_TABLE_LIMIT, 1024 + 16 * self._size)
        small = [label for label in labels if isinstance(label, int) and 0 <= label < limit]
        if small and max(small) >= len(self._table):
            self._table = np.full(2 * max(small) + 2, -1, np.int32)
            labels = self._names
        limit = len(self._table)
        small = [label for label in labels if isinstance(label, int) and 0 <= label < limit]
        self._table[small] = self.ids_of(small)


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
