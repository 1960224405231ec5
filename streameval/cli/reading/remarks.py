"""What the user is told of how the files were read."""

from collections import Counter
from typing import Self, SupportsInt

from streameval.formatting import spell


class Remarks:
    """Each sentence is told once. In it, {rows} and {lines} stand for the sum of its counts."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self.encodings: set[str] = set()  # those that were guessed

    def add(self, sentence: str, count: SupportsInt = 1) -> None:
        if int(count) > 0:
            self._counts[sentence] += int(count)

    def absorb(self, other: Self) -> None:
        self._counts += other._counts
        self.encodings |= other.encodings

    def sentences(self) -> list[str]:
        return [
            sentence.replace("{rows}", spell.rows(n)).replace("{lines}", spell.counted(n, "line"))
            for sentence, n in self._counts.items()
        ]
