"""What the reader of a format is given, and what it gives."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import pyarrow as pa

from streameval.cli.options import FileOptions
from streameval.cli.reading import arrow, paths
from streameval.cli.reading.columns import Header, Wanted
from streameval.cli.reading.remarks import Remarks
from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe

BY_NUMBER = "The columns are named by their numbers, as in --label 1 --score 2"
MAYBE_ID = "\0id "  # put before the name of a column that is read only because it may hold ids
ID = re.compile(r"(?i:(^|[_ .])id)$|[a-z]I[dD]$")
_TWIN = "\0twin "  # put after the name of a column that the file has more than once
# A data frame's index is no id: a frame of predictions is often numbered afresh.
_INDEX = r"|Unnamed: [0-9]+|__index_level_[0-9]+__"


class FileBatch(NamedTuple):
    """Some rows of one file, with each column under the name by which it was asked for."""

    columns: dict[str, pa.Array]
    size: int
    lines: Array | None = None  # where each row starts, in a text file
    numbered: bool = False  # whether the columns have numbers in place of names


FileBatches: TypeAlias = Iterator[FileBatch]


@dataclass
class Source:
    """One file, and what is wanted of it."""

    name: str
    wanted: Wanted
    options: FileOptions
    remarks: Remarks
    names: Sequence[str] = ()  # all that the file has, once `select` has seen them
    _constants: dict[str, str] = field(default_factory=dict)  # the wanted columns in the path

    @property
    def needed(self) -> list[str]:
        """The names that the file itself must have."""
        in_path = Header(list(paths.partitions(self.name)))
        return [name for name in self.wanted.required if name not in in_path]

    def select(self, names: Sequence[str], advice: str = "") -> dict[str, int]:
        """The position among `names` of each column to read, whether wanted or used by --where."""
        self.names, header, in_path = names, Header(names), paths.partitions(self.name)
        if extra := [key for key in in_path if key not in header]:
            header = Header([*names, *extra])
        used = [name for name in names_in(self.options.where or "") if name in header]
        found = self.wanted.locate(header, advice) | {n: header.positions(n) for n in used}
        positions = {name: own[0] for name, own in found.items()}
        positions |= {f"{n}{_TWIN}{at}": at for n, own in found.items() for at in own[1:]}
        if self.wanted.with_ids:
            positions |= _maybe_ids(names, set(positions.values()))
        self._constants = {
            name: in_path[header.names[at]] for name, at in positions.items() if at >= len(names)
        }
        return {name: at for name, at in positions.items() if at < len(names)}

    def completed(self, batch: FileBatch) -> FileBatch:
        """With the columns that the path gives, and with one of those that share a name."""
        for name, value in self._constants.items():
            batch.columns[name] = pa.repeat(arrow.scalar(value), batch.size)
        for twin in [name for name in batch.columns if _TWIN in name]:
            if not batch.columns.pop(twin).equals(batch.columns[name := twin.split(_TWIN)[0]]):
                raise InputError(
                    f"two columns are named {describe(name)}, and they differ. Rename one or, in "
                    "a text file, name the columns by number, with --skip 1 --no-header"
                )
        return batch


def _maybe_ids(names: Sequence[str], used: set[int]) -> dict[str, int]:
    """Of the unused columns: the first that has a name, and any named like id or image_id."""
    named = {name.strip(): at for at, name in enumerate(names) if at not in used}
    others = [name for name in named if not re.fullmatch(_INDEX, name)]
    return {MAYBE_ID + name: named[name] for name in [*others[:1], *filter(ID.search, others)]}


def names_in(condition: str) -> list[str]:
    """The words of some SQL that could be names of columns."""
    words = re.findall(r"""'[^']*'|"((?:[^"]|"")+)"|([^\W\d]\w*)""", condition)
    return [name for quoted, bare in words if (name := quoted.replace('""', '"') or bare)]


def numbers_as_names(count: int) -> list[str]:
    return [str(number) for number in range(1, count + 1)]
