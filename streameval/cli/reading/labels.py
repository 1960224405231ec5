"""From the text in a field to the label that it means."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label, as_label

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "<na>"}
_TRUTHS = {"true": 1, "false": 0}
_ANSWERS = {"yes": 1, "no": 0}


def as_number(text: str) -> Label | None:
    """The number that a text spells, TRUE and FALSE included."""
    if re.fullmatch(r"[+-]?[0-9]{1,400}", text):
        return int(text)
    if re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?", text):
        return as_label(float(text))
    return _TRUTHS.get(text.casefold())


def meaning(label: Label) -> Label:
    """A key that is equal for labels such as Cat and cat, or 1, 1.0, TRUE and yes."""
    text = str(label).casefold()
    number = as_number(text)
    return _ANSWERS.get(text, text) if number is None else number


def as_names(texts: Sequence[str]) -> list[Label]:
    """The texts as numbers if they all spell different numbers, and otherwise unchanged."""
    numbers = [number for text in texts if (number := as_number(text)) is not None]
    return numbers if len(set(numbers)) == len(texts) else list(texts)


class LabelReader:
    """Reads fields as the `known` labels, or as other labels of that kind: numbers or text.

    If no label is known, the first fields decide the kind. With `two_valued`, yes and no
    are 1 and 0, and letter case never tells two labels apart. With `by_position`, an integer that
    names no class is a class's position.
    """

    def __init__(
        self,
        known: Sequence[Label],
        *,
        decimal: str,
        two_valued: bool = False,
        by_position: bool = False,
    ) -> None:
        self._known, self._decimal = list(known), decimal
        self._two_valued, self._by_position = two_valued, by_position
        self._numeric = not isinstance(known[0], str) if known else None
        self.positions_read = False
        self._exact = set(known)
        self._negative: Label | None = None
        self._spellings: dict[str, list[Label]] = {}
        for label in known:
            self._spellings.setdefault(str(label).casefold(), []).append(label)

    def is_undecided(self, sorting_out: bool) -> bool:
        """Whether later rows may yet decide the labels' kind, or the negative label."""
        if sorting_out and self._lacks_negative:
            return True
        unspelled = self._two_valued and not self._numeric and len(self._spellings) < 2
        return self._numeric is None or unspelled

    def decide_kind(self, columns: Sequence[tuple[list[str], Array]]) -> None:
        """Choose numbers or text. Only complete rows count, as a totals row often lacks a label."""
        if self._numeric is not None:
            return
        whole = np.all(
            [
                np.array([t.casefold() not in _MISSING for t in texts], bool)[at]
                for texts, at in columns
            ],
            axis=0,
        )
        if present := [texts[i] for texts, at in columns for i in np.unique(at[whole]).tolist()]:
            self._numeric = all(self._number(text) is not None for text in present)

    @property
    def _lacks_negative(self) -> bool:
        return self._two_valued and len(self._known) < 2 and self._negative is None

    def sort_out(
        self, texts: Sequence[str], counts: Sequence[int]
    ) -> tuple[list[Label | None], list[bool]]:
        """The label of each text, and whether that label is expected.

        If only the positive label is known, the commonest other label in the first rows is
        taken as the negative one.
        """
        labels = [self._label(text) for text in texts]
        fits = [
            label in self._exact or isinstance(label, int if self._numeric else str)
            for label in labels
        ]
        if self._lacks_negative:
            others: Counter[Label | None] = Counter()
            for label, count in compress(zip(labels, counts, strict=True), fits):
                others[label] += count * (label not in self._exact)
            self._negative = next((label for label, n in others.most_common(1) if n), None)
        if self._known:
            fits = [label in self._exact or self.is_guessed(label) for label in labels]
        return labels, fits

    def is_guessed(self, label: Label | None) -> bool:
        return label is not None and label == self._negative

    def column(self, texts: Sequence[str], indices: Array) -> Array:
        labels = [self._label(text) for text in texts]
        plain = all(type(label) is int and abs(label) < 2**63 for label in labels)
        return np.array(labels, np.int64 if plain else object)[indices]

    def _number(self, text: str) -> Label | None:
        return as_number(text.replace(self._decimal, "."))

    def _label(self, text: str) -> Label | None:
        folded = text.casefold()
        if text in self._exact:
            return text
        if len(spellings := self._spellings.get(folded, [])) == 1:
            return spellings[0]
        if folded in _MISSING:
            return None
        number = self._number(text)
        if self._numeric:
            answer = (
                _ANSWERS.get(folded, text) if self._two_valued or self._exact == {0, 1} else text
            )
            return answer if number is None else number
        if self._by_position and isinstance(number, int) and 0 <= number < len(self._known):
            self.positions_read = True
            return self._known[number]
        if self._two_valued:
            self._spellings[folded] = [text]
        return text


def group_column(columns: Sequence[tuple[str, list[str], Array]]) -> Array:
    """Group names from (column name, texts, indices). Several columns give "a=x, b=y"."""
    if len(columns) == 1:
        _, texts, indices = columns[0]
        return np.array(texts, object)[indices]
    named = [
        np.array([f"{name}={_unambiguous(text)}" for text in texts], object)[indices]
        for name, texts, indices in columns
    ]
    return np.array(list(map(", ".join, zip(*named, strict=True))), object)


def _unambiguous(text: str) -> str:
    return repr(text) if re.search("[,='\"]", text) else text


def whole_numbers(names: Sequence[Label]) -> list[Label] | None:
    """The integers that the names spell, if all do so plainly: 7.0 is 7, but 007 is not."""
    plain = all(re.fullmatch(r"(0|-?[1-9][0-9]{0,30})(\.0)?", str(name)) for name in names)
    return [int(str(name).removesuffix(".0")) for name in names] if plain else None
