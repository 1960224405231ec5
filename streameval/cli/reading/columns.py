"""Finding the wanted columns among the names that a file has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.column_order import caseless
from streameval.inputs.labels import listing

# The names of the columns behind each argument of `update`, such as y_true.
Columns: TypeAlias = dict[str, Sequence[str]]


class Header:
    """The names of a file's columns."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._positions: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._positions.setdefault(caseless(name), []).append(position)

    def __contains__(self, name: str) -> bool:
        return caseless(name) in self._positions

    def positions(self, name: str) -> list[int]:
        """Those of the exact name or, failing that, of the name in any case and padding."""
        alike = self._positions[caseless(name)]
        positions = [at for at in alike if self.names[at] == name] or alike
        spellings = list(dict.fromkeys(self.names[at] for at in positions))
        if len(spellings) > 1:
            raise InputError(f"{describe(name)} could be {listing(spellings)}: spell one exactly")
        return positions


@dataclass(frozen=True)
class Wanted:
    """The columns to read, spelled as the user gave them."""

    required: Sequence[str]
    optional: Sequence[str] = ()  # these read as empty if the file lacks them
    distinct: Sequence[tuple[str, str]] = ()  # (flag, name) pairs that must not share a column
    whole: str | None = None  # the name under which an array without names is read whole
    advice: Mapping[str, str] = field(default_factory=dict)  # for a name that is missing
    takes_flags: bool = True  # False for a second file, which --skip and the like do not describe
    with_ids: bool = False  # whether to read the columns that may hold ids too
    fixed_header: Sequence[str] = ()  # for a text of fields between white space, such as a TREC run

    def locate(self, header: Header, advice: str = "") -> dict[str, list[int]]:
        """The positions of each wanted name that is there. `advice` is for any missing name."""
        if missing := [name for name in self.required if name not in header]:
            present = listing(header.names, 30)
            fault = f"no column is named {describe(missing[0])}; there are {present}"
            raise InputError(". ".join(filter(None, [fault, self.advice.get(missing[0]), advice])))
        names = [*self.required, *(name for name in self.optional if name in header)]
        positions = {name: header.positions(name) for name in names}
        flags: dict[int, str] = {}
        for flag, name in self.distinct:
            position = positions[name][0]
            if position in flags:
                raise InputError(_named_twice(flags[position], flag, header.names[position]))
            flags[position] = flag
        return positions


def _named_twice(flag: str, other_flag: str, column: str) -> str:
    if flag == other_flag:
        return f"{flag} names the column {describe(column)} twice"
    return (
        f"{flag} and {other_flag} are both the column {describe(column)}, so the truth would be "
        "compared with itself. Files are stacked, not joined: if the truth is in another file, "
        "pass that file with --truth"
    )
