"""What the reader of a format is given, and what it gives."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import pyarrow as pa

from streameval.cli.options import FileOptions
from streameval.cli.reading import paths
from streameval.cli.reading.columns import Header, Wanted
from streameval.cli.reading.remarks import Remarks
from streameval.inputs.arrays import Array

FIRST = "\0first "  # and its name: the key of a first column that nobody asked for by name


class Batch(NamedTuple):
    """Some rows of one file, with each column under the name by which it was asked for."""

    columns: dict[str, pa.Array]
    size: int
    lines: Array | None = None  # where each row starts, in a text file
    numbered: bool = False  # whether the columns have numbers in place of names


Batches: TypeAlias = Iterator[Batch]


@dataclass
class Source:
    """One file, and what is wanted of it."""

    name: str
    wanted: Wanted
    options: FileOptions
    remarks: Remarks
    constants: dict[str, str] = field(default_factory=dict)  # what `select` found in the path

    @property
    def needed(self) -> list[str]:
        """The names that the file itself must have."""
        in_path = Header(list(paths.partitions(self.name)))
        return [name for name in self.wanted.required if name not in in_path]

    def select(self, names: Sequence[str], advice: str = "") -> dict[str, int]:
        """The position among `names` of each column to read, whether wanted or used by --where."""
        header, in_path = Header(names), paths.partitions(self.name)
        if extra := [key for key in in_path if key not in header]:
            header = Header([*names, *extra])
        used = [name for name in names_in(self.options.where or "") if name in header]
        positions = self.wanted.locate(header, advice) | {n: header.position(n) for n in used}
        if self.wanted.with_first and names and 0 not in positions.values():
            positions[f"{FIRST}{names[0].strip()}"] = 0
        self.constants = {
            name: in_path[header.names[at]] for name, at in positions.items() if at >= len(names)
        }
        return {name: at for name, at in positions.items() if at < len(names)}


def names_in(condition: str) -> list[str]:
    """The words of some SQL that could be names of columns."""
    words = re.findall(r"""'[^']*'|"((?:[^"]|"")+)"|([^\W\d]\w*)""", condition)
    return [name for quoted, bare in words if (name := quoted.replace('""', '"') or bare)]


def numbers_as_names(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]
