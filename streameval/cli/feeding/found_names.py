"""Groups, and classes that were not declared.

Whether 7 is a number, and whether Cat is cat, depends on all the other rows. So rows are counted
under a code for their text, and the codes get their names once, after the last row.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from streameval.cli.reading import cells
from streameval.cli.reading.cells import Texts
from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.columns import Columns
from streameval.cli.reading.labels import LabelReader, as_column, counted, meaning, whole_numbers
from streameval.errors import Problem, RowError, warn
from streameval.inputs.arrays import Array, describe, first
from streameval.inputs.column_order import caseless, plain_form
from streameval.inputs.labels import Label, listing

BLANK = "(blank)"
_FEW_ROWS = 10
_UNSEEN = re.compile(r"\x1b\[[0-9;]*m|[\s\x00-\x1f\u200b\ufeff]")  # the first is a colour code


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
        _warn_of_near_misses("groups", chosen.values())
        return {code: chosen[plain_form(text)] for code, text in texts.items()}


def _warn_of_near_misses(noun: str, names: Iterable[str]) -> None:
    """They stay apart, since ids can differ by as little."""
    seen: dict[str, str] = {}
    for name in sorted(names):
        bare = _UNSEEN.sub("", name).casefold().rstrip(".,;:") or name
        if (alike := seen.setdefault(bare, name)) != name:
            warn(
                f"the {noun} {describe(alike)} and {describe(name)} were kept apart, though they "
                "differ only in letter case, spacing or a last punctuation mark"
            )
            return


def _unambiguous(text: str) -> str:
    return repr(text) if re.search("[,='\"]", text) else text or BLANK


class FoundClasses(Codes):
    """For --pred without --classes."""

    def __init__(self, reader: LabelReader) -> None:
        super().__init__(reader.ignore)
        self._reader = reader
        self._rows: dict[str, Counter[str]] = {"y_true": Counter(), "y_pred": Counter()}
        self._has_words = False
        self._last_rows: dict[str, tuple[str, str, str]] = {}  # per file: its place, and two labels

    def columns(self, chunk: Chunk, names: Columns, kept: Array, scored: Array) -> dict[str, Array]:
        """The codes of the labels. Truth counts where `kept`, and predictions where `scored`."""
        (true,), (predicted,), reader = names["y_true"], names["y_pred"], self._reader
        texts = {"y_true": chunk.texts(true), "y_pred": chunk.texts(predicted)}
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
        at = np.flatnonzero(scored)
        files = chunk.places.files[at]
        for row in at[np.append(files[1:] != files[:-1], True)[: len(at)]].tolist():
            labels = chunk.text(true, row), chunk.text(predicted, row)
            self._last_rows[chunk.places.files[row]] = (chunk.place(row, true), *labels)
        return coded

    def _of(self, text: str) -> Label | None:
        label = self._reader.label(text)
        return label if label is None or label in self._reader.ignore else self.code(text)

    def absorb(self, other: Self) -> dict[Label, Label]:
        """Note the other's rows too, and `adopt` its codes."""
        for argument, rows in other._rows.items():
            self._rows[argument] += rows
        self._has_words |= other._has_words
        self._last_rows |= other._last_rows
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
        if joined := [text for text in texts if self._has_words and names[text] != text]:
            warn(
                f"labels that differ only in spelling were read as one, as {describe(joined[0])} "
                f"and {describe(names[joined[0]])}. If they are different classes, list all with "
                "--classes"
            )
        self._warn_of_strays(names)
        renamed = {self.of_text[text]: name for text, name in names.items()}
        if self._has_words:  # an ignored label may have been predicted
            renamed |= {label: str(label) for label in self._reader.ignore}
        return renamed

    def _warn_of_strays(self, names: dict[str, Label]) -> None:
        true, predicted = ([names[text] for text in sorted(rows)] for rows in self._rows.values())
        if true and predicted and not set(true) & set(predicted):
            warn(
                f"truth and prediction share no label: the one has {listing(true, 3)}, "
                f"and the other {listing(predicted, 3)}"
            )
        _warn_of_near_misses("classes", set(map(str, names.values())))
        if lists := [text for text in names if cells.items(text) is not None]:
            warn(
                f"each different list, such as {describe(lists[0])}, was read as one class. "
                "For multilabel, name a list of scores, or of 0s and 1s, with --score"
            )
        uses: Counter[Label | None] = Counter()
        for text, count in (self._rows["y_true"] + self._rows["y_pred"]).items():
            uses[names[text]] += count
        for place, *labels in self._last_rows.values() if uses.total() >= 2 * _FEW_ROWS else ():
            own = [names.get(label) for label in labels]
            if all(uses[name] == own.count(name) for name in own):
                warn(
                    f"{place}: the last row alone has the labels {describe(own[0])} and "
                    f"{describe(own[1])}. If it holds totals, pass --classes and --drop-missing"
                )


def commonest_spellings(spellings: Counter[str]) -> dict[Label, Label]:
    """For each text in the form that `caseless` gives, how it is most often written."""
    return {caseless(text): text for text in sorted(spellings, key=lambda t: (spellings[t], t))}
