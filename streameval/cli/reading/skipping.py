"""Skipping rows that cannot be used. Every skipped row is counted and reported."""

import re
from collections import Counter
from typing import Any, Self

import numpy as np

from streameval.cli.reading import cells
from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.columns import Columns
from streameval.cli.reading.labels import LabelReader, counted
from streameval.cli.reading.remarks import Remarks
from streameval.errors import InputError
from streameval.formatting import spell
from streameval.inputs.arrays import Array, describe, first
from streameval.inputs.labels import Label

_MOST_NAMED = 5


class Skipped:
    """With `drop_missing`, skips the rows that have an unusable field.

    Where only the positive label is known, the commonest other one is the `negative`. It is
    guessed from the first rows, and `better_negative` says if all the rows bear the guess out.
    """

    def __init__(self, drop_missing: bool, columns: Columns, negative: Label | None = None) -> None:
        self._drop_missing, self._columns, self.negative = drop_missing, columns, negative
        self.remarks = Remarks()
        self._rows: Counter[str] = Counter()
        self._unexpected: Counter[Label] = Counter()
        self._negatives: Counter[Label] = Counter()
        self._first: str | None = None

    def keep(
        self, chunk: Chunk, reader: LabelReader | None = None, missed: Array | None = None
    ) -> Array:
        """Flag the rows that count. Those flagged as `missed` need no prediction."""
        if not self._drop_missing:
            return np.ones(chunk.size, bool)
        predicted = np.ones(chunk.size, bool) if missed is None else ~missed
        unusable = {name: no_number(chunk, name) & predicted for name in self._names("y_score")}
        unusable |= {name: no_number(chunk, name) for name in self._names("sample_weight")}
        for name in self._names("group", "source", "time"):
            texts, needed = chunk.texts(name), r"\d" if name in self._names("time") else r"\S"
            unusable[name] = texts.each_row([not re.search(needed, t) for t in texts.values], bool)
        for name in self._names("y_true", "y_pred"):
            assert reader
            usable = ~np.any([np.zeros(chunk.size, bool), *unusable.values()], axis=0)
            unusable[name] = self._is_unexpected(chunk.texts(name), reader, usable)
            if name in self._names("y_pred"):
                unusable[name] &= predicted
        dropped = np.any(list(unusable.values()), axis=0)
        if self._first is None and dropped.any():
            row = first(dropped)
            self._first = chunk.place(row, next(name for name in unusable if unusable[name][row]))
        count = int(np.count_nonzero(dropped))
        self._rows.update(dropped=count, kept=chunk.size - count)
        return np.asarray(~dropped)

    def _is_unexpected(self, texts: cells.Texts, reader: LabelReader, usable: Array) -> Array:
        found = [(reader.label(text), count) for text, count in counted(texts, usable)]
        for label, count in found:
            if label is not None and reader.could_be_negative(label):
                self._negatives[label] += count
        if self.negative is None:
            self.negative = next((label for label, _ in self._negatives.most_common(1)), None)

        def belongs(label: Label | None) -> bool:
            is_list = isinstance(label, str) and cells.items(label) is not None
            return is_list or reader.is_expected(label) or label == self.negative is not None

        for label, count in found:
            if label is not None and not belongs(label):
                self._unexpected[label] += count
        return texts.each_row([not belongs(reader.label(text)) for text in texts.values], bool)

    def _names(self, *arguments: str) -> list[str]:
        return [name for argument in arguments for name in self._columns.get(argument, ())]

    def absorb(self, other: Self) -> None:
        self.remarks.absorb(other.remarks)
        self._rows += other._rows
        self._unexpected += other._unexpected
        self._negatives += other._negatives
        self._first = self._first or other._first

    def lacks_negative(self, reader: LabelReader) -> bool:
        """Whether rows yet to come will decide which label is the negative one."""
        return self._drop_missing and reader.lacks_negative and self.negative is None

    @property
    def better_negative(self) -> Label | None:
        """A label that is commoner than the one that was taken as the negative."""
        for label, count in self._negatives.most_common(1):
            if self.negative is not None and count > self._negatives[self.negative]:
                return label
        return None

    def check(self) -> None:
        """Refuse if the encodings or the dropped rows suggest that the files were misread."""
        if len(guesses := sorted(self.remarks.encodings)) > 1:  # one label could become two
            raise InputError(f"the files look like {' and '.join(guesses)}: pass --encoding")
        if self._rows["dropped"] and not self._rows["kept"]:
            raise InputError("--drop-missing would skip every row: run without it to see why")
        for label, count in self._negatives.most_common(2):
            if self.negative not in (label, None) and count >= self._negatives[self.negative]:
                raise InputError(
                    f"--drop-missing cannot tell whether {describe(self.negative)} or "
                    f"{describe(label)} is the negative label: skip the other with --ignore"
                )

    def no_rows(self) -> InputError:
        return InputError(f"no rows to judge: {'; '.join(self.messages()) or 'the table has none'}")

    def messages(self) -> list[str]:
        found = self.remarks.sentences()
        if dropped := self._rows["dropped"]:
            # Numbers are quoted too, since that tells a report to leave them out.
            commonest = self._unexpected.most_common(_MOST_NAMED)
            named = [f"{describe(str(label))} ({n:,})" for label, n in commonest]
            found.append(
                f"skipped {spell.rows(dropped)} with a missing or unexpected value; the first is "
                f"{self._first}" + (f". Unexpected labels: {', '.join(named)}" if named else "")
            )
        return found


def no_number(chunk: Chunk, name: str) -> Array:
    """Flag missing numbers. A number with the other decimal mark stays an error, as does a
    number among lists, or a list that could not be read."""
    numbers = chunk.numbers(name)
    lacking: Any = np.asarray(numbers != numbers).reshape(chunk.size, -1).any(axis=1)
    if lacking.any():
        texts = chunk.take(lacking).texts(name)
        value = rf"(?s){cells.FRACTION}|{cells.NUMBER}|\{{.*|.*\.\.\..*\]"
        lacking[lacking] = texts.each_row([not re.fullmatch(value, t) for t in texts.values], bool)
    return np.asarray(lacking)
