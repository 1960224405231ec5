"""From the text in a field to the label that it means."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from streameval.cli.reading.cells import INTEGER, NUMBER, PLAIN_INTEGER, Texts, is_missing, unlisted
from streameval.inputs.arrays import Array
from streameval.inputs.column_order import caseless
from streameval.inputs.labels import Label, as_label
from streameval.inputs.rows import is_among

_TRUTHS = {"true": 1, "false": 0}
_ANSWERS = {"yes": 1, "no": 0}


def as_number(text: str) -> int | float | None:
    """The number that a text spells, TRUE and FALSE included."""
    if re.fullmatch(INTEGER, text):
        return int(text)
    if re.fullmatch(NUMBER, text):
        number = as_label(float(text))
        return None if isinstance(number, str) else number
    return _TRUTHS.get(text.casefold())


def meaning(label: Label) -> Label:
    """A key that is equal for labels such as Cat and cat, or 1, 1.0, TRUE and yes."""
    text = caseless(str(label))
    number = as_number(text)
    return _ANSWERS.get(text, text) if number is None else number


def as_names(texts: Sequence[str]) -> list[Label]:
    """The texts as numbers if they all spell different numbers, and otherwise unchanged."""
    numbers: list[Label] = [number for text in texts if (number := as_number(text)) is not None]
    return numbers if len(set(numbers)) == len(texts) else list(texts)


def whole_numbers(names: Sequence[str]) -> list[Label] | None:
    """The integers that the names spell, if all do so plainly."""
    found = [re.fullmatch(PLAIN_INTEGER, name) for name in names]
    return [int(one[1]) for one in found if one] if all(found) else None


class LabelReader:
    """Reads a field by its own text alone, so the order of the rows cannot matter.

    `known` are the declared labels. `numbered` gives the class for which an integer stands, if it
    names none. With `two_valued`, yes and no are 1 and 0, and letter case never tells two labels
    apart. With a `least_grade`, a number is 1 from there up, and 0 below.
    """

    def __init__(
        self,
        known: Sequence[Label],
        *,
        decimal: str,
        ignore: Sequence[Label],
        numbered: Mapping[int, Label] | None = None,
        two_valued: bool = False,
        least_grade: float | None = None,
    ) -> None:
        self.known, self.ignore, self.numbered = list(known), ignore, numbered or {}
        self.spellings: Counter[str] = Counter()  # of the text labels that were not declared
        self._decimal, self._two_valued, self._least_grade = decimal, two_valued, least_grade
        self._numeric = bool(known) and not isinstance(known[0], str)
        self._exact = set(known)
        self._alike: dict[str, list[Label]] = {}
        for label in known:
            self._alike.setdefault(caseless(str(label)), []).append(label)

    @property
    def lacks_negative(self) -> bool:
        """Whether one more label than those known is expected."""
        return self._two_valued and len(self.known) == 1

    def column(self, texts: Texts, kept: Array) -> Array:
        """Each row's label, or None. Only the rows that are `kept` will count."""
        labels = list(map(self.label, texts.values))
        if self.lacks_negative and not self._numeric:
            self.spellings.update(dict(counted(texts, kept)))
        return as_column(labels, texts)

    def is_expected(self, label: Label | None) -> bool:
        return label is not None and (
            not self.known or label in self._exact or label in self.ignore
        )

    def could_be_negative(self, label: Label | None) -> bool:
        if self._least_grade is not None:
            return label == 0
        is_of_kind = isinstance(label, int if self._numeric else str)
        return self.lacks_negative and is_of_kind and not self.is_expected(label)

    def is_ignored(self, labels: Array) -> Array:
        """Flag the rows that `ignore` leaves out as a whole."""
        if not self.ignore or labels.ndim > 1:
            return np.zeros(len(labels), bool)
        return is_among(labels, tuple(self.ignore))

    def number(self, text: str) -> int | float | None:
        return as_number(text.replace(self._decimal, "."))

    def label(self, text: str) -> Label | None:
        loose, number = caseless(text), self.number(text)
        for ignored in self.ignore:
            if ignored in (text, number):
                return ignored
        if self._least_grade is not None and number is not None:
            return int(number >= self._least_grade)
        if text in self._exact:
            return text
        if len(alike := self._alike.get(loose, [])) == 1:
            return alike[0]
        if is_missing(loose):
            return None
        if (item := unlisted(text)) != text:
            return self.label(item)
        if self._numeric and number is not None:
            return number
        if self._numeric and (self._two_valued or self._exact == {0, 1}):
            return _ANSWERS.get(loose, text)
        if isinstance(number, int) and number in self.numbered:
            return self.numbered[number]
        return loose if self._two_valued else text


def counted(texts: Texts, kept: Array) -> list[tuple[str, int]]:
    """Each text that the kept rows have, and how many of them have it."""
    counts: Counter[str] = Counter()
    for text, count in zip(texts.values, np.bincount(texts.indices[kept]).tolist(), strict=False):
        counts[text] += count
    return list((+counts).items())


def as_column(labels: Sequence[Label | None], texts: Texts) -> Array:
    """Each row's label, given that of each text."""
    plain = all(type(label) is int and abs(label) < 2**63 for label in labels)
    return texts.each_row(labels, np.int64 if plain else object)
