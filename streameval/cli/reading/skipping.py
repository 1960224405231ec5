"""The rows that are skipped. All are counted, and told of."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.labels import LabelReader
from streameval.cli.reading.refusals import OTHER_DECIMAL_MARK
from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe, first
from streameval.inputs.labels import Label
from streameval.metrics import text

_MOST_NAMED = 5


class Skipped:
    """Rows in which every cell is empty and, with `drop_missing`, those with an unusable cell."""

    def __init__(self, drop_missing: bool) -> None:
        self._drop_missing = drop_missing
        self._rows: Counter[str] = Counter()
        self._strays: Counter[Label] = Counter()
        self._first: str | None = None

    def keep(
        self,
        file: str,
        chunk: Chunk,
        keys: Sequence[str],
        times: Sequence[str],
        labels: Sequence[str] = (),
        reader: LabelReader | None = None,
    ) -> Array:
        """Flag the rows that count."""
        kept = ~chunk.empty
        self._rows["empty"] += int(np.count_nonzero(chunk.empty))
        self._rows["joined lines"] += chunk.joined_lines
        if not self._drop_missing:
            return kept
        unusable = {name: _no_number(numbers) for name, numbers in chunk.numbers.items()}
        for name in (*keys, *times):
            texts, indices = chunk.texts[name]
            lacking = [not re.search(r"\d" if name in times else r"\S", cell) for cell in texts]
            unusable[name] = np.array(lacking, bool)[indices]
        for name in labels:
            assert reader
            texts, indices = chunk.texts[name]
            usable = ~np.any([chunk.empty, *unusable.values()], axis=0)
            counts = np.bincount(indices[usable], minlength=len(texts)).tolist()
            found, belongs = reader.sort_out(texts, counts)
            unusable[name] = ~np.array(belongs, bool)[indices]
            for label, count, fits in zip(found, counts, belongs, strict=True):
                if label is not None and count and not fits:
                    self._strays[label] += count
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

    def absorb(self, other: "Skipped") -> None:
        self._rows += other._rows
        self._strays += other._strays
        self._first = self._first or other._first

    def check(self) -> None:
        if self._rows["dropped"] and not self._rows["kept"]:
            raise InputError("--drop-missing would skip every row: run without it to see why")
        for label, count in self._strays.most_common(1):
            if 0 < self._rows["of the guessed label"] <= count:
                raise InputError(
                    "--drop-missing cannot tell which label is the negative one: "
                    f"{describe(label)} is as common as the one that came first"
                )

    def messages(self) -> list[str]:
        found = []
        if joined := self._rows["joined lines"]:
            found.append(
                f"read {text.counted(joined, 'line')} as the rest of a cell in quotes. "
                "If each line is a row, pass --no-quotes"
            )
        if empty := self._rows["empty"]:
            found.append(f"skipped {text.rows(empty)} in which every cell is empty")
        if dropped := self._rows["dropped"]:
            strays = [f"{describe(s)} ({n:,})" for s, n in self._strays.most_common(_MOST_NAMED)]
            found.append(
                f"skipped {text.rows(dropped)} with a missing or stray value; the first is "
                f"{self._first}" + (f". Stray labels: {', '.join(strays)}" if strays else "")
            )
        return found


def _no_number(numbers: Array) -> Array:
    """A list, or a number with the other decimal mark, is not missing: it stays an error."""
    if numbers.dtype != object:
        return np.asarray(np.isnan(numbers).reshape(len(numbers), -1).any(axis=1))
    return np.array(
        [
            not re.fullmatch(rf"{OTHER_DECIMAL_MARK}|\[.*\]", cell)
            if isinstance(cell, str)
            else cell != cell
            for cell in numbers.tolist()
        ],
        bool,
    )
