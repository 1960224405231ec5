"""Opens the items of a merge. Decoding a state has a fixed cost, which small ones share."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from streameval.accumulators.base import Accumulator, decoded
from streameval.errors import StateError, warn
from streameval.state.saving.encoding import Arrays, Header, can_be_stacked

Item = Accumulator | bytes | bytearray | memoryview | str | os.PathLike[str]

_STACK_BYTES = 1 << 23
_SMALL_BYTES = 1 << 19
_STACKED_KINDS = "Binary", "Confusion", "Multiclass", "Multilabel", "Grouped"


class Opened(NamedTuple):
    """One item, or the sum of a stack of them. `where` names the first."""

    where: str
    shard: Accumulator | StateError
    unnamed: int = 0  # the items that have no shard name
    is_stack: bool = False


class _Saved(NamedTuple):
    where: str
    header: Header
    arrays: Arrays
    nbytes: int

    def opened(self) -> Opened:
        try:
            shard = decoded(self.header, self.arrays)
        except StateError as error:
            return Opened(self.where, StateError(f"{self.where}: {error}"))
        return Opened(self.where, shard, int(not shard.shards))


@dataclass
class _Stack:
    """Saved states that differ only in their rows and their shard's name."""

    states: list[_Saved] = field(default_factory=list)
    nbytes: int = 0

    def has_room_for(self, saved: _Saved) -> bool:
        first, nameless = (self.states or [saved])[0], {"shards": None}
        return self.nbytes < _STACK_BYTES and saved.header | nameless == first.header | nameless

    def add(self, saved: _Saved) -> None:
        self.states.append(saved)
        self.nbytes += saved.nbytes

    def emptied(self) -> list[Opened]:
        """Take the states out: as their sum or, if any is damaged, one by one to tell which."""
        states, self.states, self.nbytes = self.states, [], 0
        if len(states) > 1:
            names = [saved.header["shards"] for saved in states]
            header = states[0].header | {
                "shards": {name: own[name] for own in names for name in own}
            }
            with suppress(StateError):
                total = decoded(header, *(saved.arrays for saved in states))
                return [Opened(states[0].where, total, names.count({}), is_stack=True)]
        return [saved.opened() for saved in states]


def opened(items: Iterable[Item]) -> Iterator[Opened]:
    """The items in their order. A shard whose name came before is never part of a stack."""
    stack, seen, unnamed_paths = _Stack(), set[str](), set[Path]()
    for position, item in enumerate(items):
        path = item if isinstance(item, str | os.PathLike) else None
        where = f"item {position}" if path is None else os.fspath(path)
        found = _unpacked(item, where)
        if isinstance(found, _Saved) and _can_stack(found, seen):
            if not stack.has_room_for(found):
                yield from stack.emptied()
            stack.add(found)
            names = found.header["shards"]
        else:
            yield from stack.emptied()
            yield (one := found.opened() if isinstance(found, _Saved) else found)
            if isinstance(one.shard, StateError):
                continue
            names = one.shard.shards
        seen.update(names)
        if path is not None and not names:
            if (resolved := Path(path).resolve()) in unnamed_paths:
                warn(f"{where} is given twice and has no shard name, so its rows count twice")
            unnamed_paths.add(resolved)
    yield from stack.emptied()


def _unpacked(item: Item, where: str) -> _Saved | Opened:
    from streameval.state.saving import archive

    if isinstance(item, Accumulator):
        shard = item.copy()
        return Opened(where, shard, int(not shard.shards))
    try:
        data = archive.read(item) if isinstance(item, str | os.PathLike) else item
        header, arrays = archive.unpack(data)
    except StateError as error:
        return Opened(where, StateError(f"{where}: {error}"))
    return _Saved(where, header, arrays, sum([array.nbytes for array in arrays.values()]))


def _can_stack(saved: _Saved, seen: set[str]) -> bool:
    names = saved.header.get("shards")
    return (
        isinstance(names, dict)
        and len(names) <= 1
        and seen.isdisjoint(names)
        and saved.nbytes < _SMALL_BYTES
        and saved.header.get("class") in _STACKED_KINDS
        and can_be_stacked(saved.arrays)
    )
