"""Finding the wanted columns among the names that a file has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.labels import listing

# The names of the columns behind each argument of `update`, such as y_true.
Columns: TypeAlias = dict[str, Sequence[str]]


class MissingColumnError(InputError):
    """The file has no column of a wanted name."""


@dataclass(frozen=True)
class Wanted:
    """The columns to read, spelled as the user gave them."""

    texts: Sequence[str]
    numbers: Sequence[str]
    optional: Sequence[str] = ()  # text columns that read as empty if the file lacks them
    distinct: Sequence[tuple[str, str]] = ()  # (flag, name) pairs that must not share a column
    takes_flags: bool = True  # whether --skip and --delimiter apply to this file

    @property
    def required(self) -> list[str]:
        return [name for name in (*self.texts, *self.numbers) if name not in self.optional]

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        """The position in `header` of each wanted name that is there."""
        present = [name for name in self.optional if matches(name, header)]
        positions = {name: _position(name, header) for name in (*self.required, *present)}
        flags: dict[int, str] = {}
        for flag, name in dict.fromkeys(self.distinct):
            position = positions[name]
            if position in flags:
                raise InputError(_named_twice(flags[position], flag, header[position]))
            flags[position] = flag
        return positions


def matches(name: str, header: Sequence[str]) -> list[int]:
    """The positions of the exact name or, failing that, of the name in any case and padding."""
    folded = name.strip().casefold()
    return [at for at, found in enumerate(header) if found == name] or [
        at for at, found in enumerate(header) if found.strip().casefold() == folded
    ]


def _position(name: str, header: Sequence[str]) -> int:
    positions = matches(name, header)
    if not positions:
        raise MissingColumnError(
            f"no column is named {describe(name)}; there are {listing(header, 30)}"
        )
    spellings = list(dict.fromkeys(header[at] for at in positions))
    if len(spellings) > 1:
        raise InputError(f"{describe(name)} could be {listing(spellings)}: spell one exactly")
    if len(positions) > 1:
        raise InputError(f"{len(positions)} columns are named {describe(name)}")
    return positions[0]


def _named_twice(flag: str, other_flag: str, column: str) -> str:
    if flag == other_flag:
        return f"{flag} names the column {describe(column)} twice"
    return (
        f"{flag} and {other_flag} are both the column {describe(column)}, so the truth would be "
        "compared with itself. Each file needs a column for each: files are stacked, not joined"
    )
