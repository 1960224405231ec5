"""Labels and groups: one spelling for each, and a small integer to stand for it."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import count, repeat
from typing import Any, NoReturn, TypeAlias

import numpy as np

from streameval import core
from streameval.errors import MergeError, Problem, StreamevalError
from streameval.inputs.arrays import Array, describe, is_core_integer, is_plain
from streameval.inputs.rows import Rows

Label: TypeAlias = int | float | str
# Given a new label and those known so far, says why the label may not join, or None if it may.
Validator: TypeAlias = Callable[[Label, Sequence[Label]], Problem | None]

_NO_LABEL = Problem("missing_label", "is missing, or is not a label (a finite number or a string)")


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
    """The problem with a number beside strings, or a string beside numbers."""
    if isinstance(label, str) == isinstance(other, str):
        return None
    fault = f"cannot stand beside {describe(other)}"
    return Problem("mixed_kinds", fault, "use numbers or strings, not both")


def validate_key(name: Label, known: Sequence[Label]) -> Problem | None:
    """Groups and sources are integers, or they are strings."""
    if known and type(name) is type(known[0]):
        return None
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

    __slots__ = ("_are_integers", "_ids", "_lookup", "_names", "_right_to_append", "_size")

    def __init__(self, names: Sequence[Label] = ()) -> None:
        self._names: Sequence[Label] = names if isinstance(names, range) else list(names)
        self._ids: dict[Label, int] = {}
        self._lookup = None if isinstance(names, range) else core.Lookup()
        self._size, self._right_to_append, self._are_integers = len(names), [True], True
        self._index(0)

    def __len__(self) -> int:
        return self._size

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.names,)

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
        validate: Validator,
        subject: str,
        error: type[StreamevalError] = MergeError,
    ) -> "Vocabulary":
        """The vocabulary that also has these distinct labels. `subject` begins an error."""

        def refuse(label: Label | None, problem: Problem) -> NoReturn:
            raise error(problem.about(f"{subject} {describe(label)}"))

        return self._extended(labels, validate, refuse)

    @property
    def for_core(self) -> "core.Known":
        """What the core needs to look labels up."""
        return self._lookup, self._size, self._ids

    def core_can_look_up(self, values: Array, ignore: Sequence[Label]) -> bool:
        """Whether the core finds the id of each of these values that has one."""
        return self._are_integers and all(map(is_core_integer, ignore)) and is_plain(values)

    def extends(self, earlier: "Vocabulary") -> bool:
        """True only if each of its labels has the same id here."""
        return self._ids is earlier._ids and self._size >= earlier._size  # noqa: SLF001

    def ids_as_spelt(self, values: Sequence[Any]) -> Array:
        """The id of each value that equals a name, and the size for any other."""
        found = map(self._ids.get, values, repeat(self._size))
        return np.fromiter(found, np.int64, len(values))

    def with_values(
        self, values: Array, validate: Validator, refuse: Callable[[int, Problem], NoReturn]
    ) -> "Vocabulary":
        """The vocabulary that also has these values. `refuse` is told the index of a bad one."""
        labels = _as_labels(values)
        return self._extended(
            dict.fromkeys(labels), validate, lambda label, why: refuse(labels.index(label), why)
        )

    def encode(
        self, rows: Rows, argument: str, values: Array, validate: Validator
    ) -> tuple["Vocabulary", Array]:
        """The vocabulary that has all these values, and the id of each value."""
        extended = self.with_values(values, validate, partial(rows.refuse, argument, values))
        return extended, LabelColumn(values).ids(extended)

    def _extended(
        self,
        labels: Iterable[Label | None],
        validate: Validator,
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
            return Vocabulary._extended(own, new, validate, refuse)
        for label in new:
            if label is None:
                refuse(label, _NO_LABEL)
            if problem := validate(label, self._names):
                refuse(label, problem)
            assert isinstance(self._names, list)  # a range is declared, so all others are refused
            self._names.append(label)
        extended = object.__new__(Vocabulary)
        extended._names, extended._ids, extended._lookup = self._names, self._ids, self._lookup
        extended._size, extended._right_to_append = len(self._names), [True]
        extended._are_integers = self._are_integers
        extended._index(self._size)
        return extended

    def _index(self, start: int) -> None:
        """Enter the names from id `start` on into the dict, and the integers into the core's."""
        if self._lookup is not None:
            labels = self._names[start:]
            self._ids.update(zip(labels, count(start), strict=False))
            self._are_integers &= self._lookup.add(labels, start)


class LabelColumn:
    """Values that Python looks up. While a vocabulary only grows, it goes through them once."""

    def __init__(self, values: Array) -> None:
        self._values = values
        self._known: Vocabulary | None = None

    def _read(self, values: list[Any], known: Vocabulary) -> None:
        self._ids = known.ids_as_spelt(values)
        self._others = others = (self._ids >= len(known)).nonzero()[0]
        rest = values if len(others) == len(values) else map(values.__getitem__, others.tolist())
        places: defaultdict[Any, int] = defaultdict(count().__next__)
        self._places = np.fromiter(map(places.__getitem__, rest), np.intp, len(others))
        # A value may be another spelling of a label, and a range has no dict.
        self._labels = [value if type(value) is str else as_label(value) for value in places]

    def ids(self, known: Vocabulary, ignore: Sequence[Label] = ()) -> Array:
        """Or `core.IGNORED`. Each distinct value that is unknown gets an id past the last."""
        if known is self._known:
            return self._ids
        if self._known is None or not known.extends(self._known):
            try:
                self._read(self._values.tolist(), known)
            except TypeError:  # a value that has no hash, or cannot be compared
                self._read(_as_labels(self._values), known)
        self._known = known
        if self._labels:
            past = count(len(known))
            found = [
                core.IGNORED if label in ignore else known.id_of(label) for label in self._labels
            ]
            ids = [next(past) if own is None else own for own in found]
            self._ids[self._others] = np.array(ids)[self._places]
        for ignored in map(known.id_of, ignore):
            if ignored is not None:
                self._ids[self._ids == ignored] = core.IGNORED
        return self._ids


def _as_labels(values: Array) -> list[Label | None]:
    labels: list[Label | None] = values.tolist()
    if values.dtype.kind in "iuU":
        return labels
    return [label if type(label) is str else as_label(label) for label in labels]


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
