"""Skipping rows that cannot be used. Every skipped row is counted and reported."""

import re
from collections import Counter
from typing import Self

import numpy as np

from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.columns import Columns
from streameval.cli.reading.labels import LabelReader
from streameval.errors import InputError
from streameval.formatting import spell
from streameval.inputs.arrays import Array, describe, first
from streameval.inputs.labels import Label

OTHER_DECIMAL_MARK = r"[-+]?[0-9]*[,.][0-9eE+-]+"
_MOST_NAMED = 5


class Skipped:
    """Skips rows that are wholly empty and, with `drop_missing`, rows with an unusable field."""

    def __init__(self, drop_missing: bool, columns: Columns) -> None:
        self._drop_missing, self._columns = drop_missing, columns
        self._rows: Counter[str] = Counter()
        self._unexpected: Counter[Label] = Counter()
        self._first: str | None = None

    def keep(self, file: str, chunk: Chunk, reader: LabelReader | None = None) -> Array:
        """Flag the rows that count."""
        kept = ~chunk.empty
        self._rows["empty"] += int(np.count_nonzero(chunk.empty))
        self._rows["joined lines"] += chunk.joined_lines
        if not self._drop_missing:
            return kept
        unusable = {name: _no_number(numbers) for name, numbers in chunk.numbers.items()}
        for name in self._names("group", "source", "time"):
            texts, indices = chunk.texts[name]
            needed = r"\d" if name in self._names("time") else r"\S"
            lacking = [not re.search(needed, field) for field in texts]
            unusable[name] = np.array(lacking, bool)[indices]
        for name in self._names("y_true", "y_pred"):
            assert reader
            texts, indices = chunk.texts[name]
            usable = ~np.any([chunk.empty, *unusable.values()], axis=0)
            counts = np.bincount(indices[usable], minlength=len(texts)).tolist()
            found, belongs = reader.sort_out(texts, counts)
            unusable[name] = ~np.array(belongs, bool)[indices]
            for label, count, fits in zip(found, counts, belongs, strict=True):
                if label is not None and count and not fits:
                    self._unexpected[label] += count
                elif fits and reader.is_guessed(label):
                    self._rows["of the guessed label"] += count
        dropped = kept & np.any(list(unusable.values()), axis=0)
        if self._first is None and dropped.any():
            row = first(dropped)
            self._first = (
                f"{file}, {chunk.place(row, next(n for n in unusable if unusable[n][row]))}"
            )
        kept &= ~dropped
        self._rows.update(dropped=int(np.count_nonzero(dropped)), kept=int(np.count_nonzero(kept)))
        return kept

    def _names(self, *arguments: str) -> list[str]:
        return [name for argument in arguments for name in self._columns.get(argument, ())]

    def absorb(self, other: Self) -> None:
        self._rows += other._rows
        self._unexpected += other._unexpected
        self._first = self._first or other._first

    def check(self) -> None:
        """Refuse if the dropped rows suggest that the file was misread."""
        if self._rows["dropped"] and not self._rows["kept"]:
            raise InputError("--drop-missing would skip every row: run without it to see why")
        for label, count in self._unexpected.most_common(1):
            if 0 < self._rows["of the guessed label"] <= count:
                raise InputError(
                    "--drop-missing cannot tell which label is the negative one: "
                    f"{describe(label)} is as common as the one that came first"
                )

    def messages(self) -> list[str]:
        found = []
        if joined := self._rows["joined lines"]:
            found.append(
                f"read {spell.counted(joined, 'line')} as the rest of a field in quotes. "
                "If each line is a row, pass --no-quotes"
            )
        if empty := self._rows["empty"]:
            found.append(f"skipped {spell.rows(empty)} in which every field is empty")
        if dropped := self._rows["dropped"]:
            named = [f"{describe(s)} ({n:,})" for s, n in self._unexpected.most_common(_MOST_NAMED)]
            found.append(
                f"skipped {spell.rows(dropped)} with a missing or unexpected value; the first is "
                f"{self._first}" + (f". Unexpected labels: {', '.join(named)}" if named else "")
            )
        return found


def would_drop(chunk: Chunk, row: int, columns: Columns, reader: LabelReader | None) -> bool:
    """Whether --drop-missing would get past this row. Found by trying it on the chunk."""
    trial = Skipped(True, columns)
    dropped = not trial.keep("", chunk, reader)[row]
    try:
        trial.check()
    except InputError:
        return dropped and chunk.first_row > 1  # the rows of earlier chunks would remain
    return dropped


def _no_number(numbers: Array) -> Array:
    """Flag missing numbers. A list or a number with the other decimal mark stays an error."""
    if numbers.dtype != object:
        return np.asarray(np.isnan(numbers).reshape(len(numbers), -1).any(axis=1))
    return np.array(
        [
            not re.fullmatch(rf"{OTHER_DECIMAL_MARK}|\[.*\]", field)
            if isinstance(field, str)
            else field != field
            for field in numbers.tolist()
        ],
        bool,
    )
