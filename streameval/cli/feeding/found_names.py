"""Groups, and classes that were not declared.

Whether 7 is a number, and whether Cat is cat, depends on all the other rows. So rows are counted
under a code for their text, and the codes get their names once, after the last row.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from streameval.cli.reading import cells
from streameval.cli.reading.cells import Texts
from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.columns import Columns
from streameval.cli.reading.labels import LabelReader, as_column, counted, meaning, whole_numbers
from streameval.errors import InputError, Problem, RowError
from streameval.inputs.arrays import Array, describe, first
from streameval.inputs.column_order import caseless, plain_form
from streameval.inputs.labels import Label, listing

BLANK = "(blank)"
_FEW_ROWS = 10


class Codes:
    """A code for each text, in the order that the texts came. None of them is `reserved`."""

    def __init__(self, reserved: Sequence[Label] = ()) -> None:
        self._reserved: list[Any] = sorted(reserved)
        self.of_text: dict[str, Label] = {}

    def code(self, text: str) -> Label:
        if text not in self.of_text:
            number, reserved = len(self.of_text), self._reserved
            if reserved and isinstance(reserved[0], str):  # labels are all text, or all numbers
                self.of_text[text] = f"{max(reserved, key=len)}{number}"
            else:
                for label in reserved:
                    number += 0 <= label <= number
                self.of_text[text] = number
        return self.of_text[text]

    def adopt(self, other: "Codes") -> dict[Label, Label]:
        """The code here of each of the other's codes."""
        return {code: self.code(text) for text, code in other.of_text.items()}


class FoundGroups(Codes):
    def column(self, columns: dict[str, Texts]) -> Array:
        """The code of each row's group. Several columns give groups such as "a=x, b=y"."""
        (only, *more) = columns.values()
        if not more:
            return only.each_row([self.code(text or BLANK) for text in only.values], np.int64)
        combined = np.zeros(len(only.indices), np.int64)
        for texts in columns.values():
            pairs = combined * len(texts.values) + texts.indices
            _, rows, combined = np.unique(pairs, return_index=True, return_inverse=True)
        named = (
            np.array([f"{name}={_unambiguous(text)}" for text in values], object)[indices[rows]]
            for name, (values, indices) in columns.items()
        )
        codes = [self.code(", ".join(parts)) for parts in zip(*named, strict=True)]
        return np.asarray(np.array(codes, np.int64)[combined])

    def names(self, used: Iterable[Label]) -> dict[Label, Label]:
        """The name of each code in use: an integer, if all of them are written as integers."""
        used = set(used)
        texts = {code: text for text, code in self.of_text.items() if code in used}
        filled = {code: text for code, text in texts.items() if text != BLANK}
        if (numbers := whole_numbers(list(filled.values()))) is not None:
            names = numbers if len(filled) == len(texts) else list(map(str, numbers))
            return {**texts, **dict(zip(filled, names, strict=True))}
        chosen: dict[str, str] = {}
        for text in sorted(texts.values(), key=lambda text: (text != plain_form(text), text)):
            chosen.setdefault(plain_form(text), text)
        return {code: chosen[plain_form(text)] for code, text in texts.items()}


def _unambiguous(text: str) -> str:
    return repr(text) if re.search("[,='\"]", text) else text or BLANK


class FoundClasses(Codes):
    """For --pred without --classes."""

    def __init__(self, reader: LabelReader) -> None:
        super().__init__(reader.ignore)
        self._reader = reader
        self._rows: dict[str, Counter[str]] = {"y_true": Counter(), "y_pred": Counter()}
        self._has_words = False

    def columns(self, chunk: Chunk, names: Columns, kept: Array, scored: Array) -> dict[str, Array]:
        """The codes of the labels. Truth counts where `kept`, and predictions where `scored`."""
        (true,), (predicted,), reader = names["y_true"], names["y_pred"], self._reader
        texts = {"y_true": self._texts(chunk, true), "y_pred": self._texts(chunk, predicted)}
        coded = {key: as_column(list(map(self._of, own.values)), own) for key, own in texts.items()}
        counts = ~reader.is_ignored(coded["y_true"])
        fractional = []
        for argument, rows in ("y_true", kept & counts), ("y_pred", scored & counts):
            for text, count in counted(texts[argument], rows):
                if self._of(text) not in (None, *reader.ignore):
                    self._rows[argument][text] += count
                    number = reader.number(text)
                    self._has_words |= number is None
                    if isinstance(number, float):
                        fractional.append((argument, rows, text))
        # Scores would each become a class, so they are refused without waiting for the last row.
        for argument, rows, text in [] if self._has_words else fractional:
            row = first((texts[argument].each_row() == text) & rows)
            problem = Problem("fractional_class", "is not whole, so it looks like a score")
            raise RowError(argument, (row,), problem)
        return coded

    def _texts(self, chunk: Chunk, name: str) -> Texts:
        return Texts(list(map(cells.unlisted, chunk.texts(name).values)), chunk.texts(name).indices)

    def _of(self, text: str) -> Label | None:
        label = text if text in self.of_text else self._reader.label(text)
        return label if label is None or label in self._reader.ignore else self.code(text)

    def absorb(self, other: Self) -> dict[Label, Label]:
        """Note the other's rows too, and `adopt` its codes."""
        for argument, rows in other._rows.items():
            self._rows[argument] += rows
        self._has_words |= other._has_words
        return self.adopt(other)

    def names(self) -> dict[Label, Label]:
        """The name of each code. Spellings of one label get the commonest in the truth."""
        true, predicted = self._rows["y_true"], self._rows["y_pred"]
        texts = sorted(true + predicted, key=lambda text: (-true[text], text))
        chosen: dict[Label, Label] = {}
        names: dict[str, Label] = {}
        for text in texts:
            number = None if self._has_words else self._reader.number(text)
            names[text] = chosen.setdefault(meaning(text), text) if number is None else number
        if doubt := next(self._doubts(names), None):
            raise InputError(f"{doubt}. If the classes are as they are written, pass --classes")
        renamed = {self.of_text[text]: name for text, name in names.items()}
        if self._has_words:  # an ignored label may have been predicted
            renamed |= {label: str(label) for label in self._reader.ignore}
        return renamed

    def _doubts(self, names: dict[str, Label]) -> Iterator[str]:
        """The signs that the labels may not be the classes that they seem."""
        sides = true, predicted = self._rows["y_true"], self._rows["y_pred"]
        for text in (text for text in names if cells.items(text) is not None):
            yield f"{describe(text)} is a list. Multilabel takes a --label and --pred per label"
        spellings: dict[str, str] = {}
        # A spelling that only one side uses is a slip, but both sides use each class.
        for text in sorted(true.keys() & predicted.keys()) if self._has_words else ():
            if plain_form(other := spellings.setdefault(caseless(text), text)) != plain_form(text):
                yield f"{describe(other)} and {describe(text)} may be one class: write them alike"
        spellings.clear()
        for text in sorted({name for name in names.values() if isinstance(name, str)}):
            bare = "".join(caseless(text).split()).rstrip(".,;:") or text
            if (other := spellings.setdefault(bare, text)) != text:
                yield f"{describe(other)} and {describe(text)} may be one class: write them alike"
        own, others = (dict.fromkeys(names[text] for text in sorted(side)) for side in sides)
        if others and not own.keys() & others and (len(own) > 1 or true.total() >= _FEW_ROWS):
            yield (
                f"truth and prediction share no label: the one has {listing(list(own), 3)}, "
                f"and the other {listing(list(others), 3)}"
            )
        if predicted.total() > _FEW_ROWS and (total := self._sum_among(predicted)):
            yield f"the prediction {total} is the sum of all the others: delete the row of totals"

    def _sum_among(self, rows: Counter[str]) -> float:
        """The number that one row has, if it is the sum of the others' and far above each."""
        numbers = sorted((self._reader.number(text) or 0, count) for text, count in rows.items())
        (top, count), lower = numbers[-1], numbers[:-1]
        is_sum = count == 1 and lower and top == sum(n * k for n, k in lower) > 2 * lower[-1][0]
        return top if is_sum else 0


def commonest_spellings(spellings: Counter[str]) -> dict[Label, Label]:
    """For each text in the form that `caseless` gives, how it is most often written."""
    return {caseless(text): text for text in sorted(spellings, key=lambda t: (spellings[t], t))}
