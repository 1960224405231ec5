"""Merging many shards, with checks for repeated, missing and unexpected ones."""

import math
import os
import re
from collections.abc import Collection, Iterable, Iterator
from operator import methodcaller
from typing import Any, Literal, NamedTuple, TypeVar, cast, overload

from streameval.accumulators.base import Accumulator, Loader
from streameval.errors import InputError, MergeError, StateError
from streameval.inputs.arrays import describe
from streameval.inputs.labels import listing
from streameval.inputs.settings import read_count

Item = Accumulator | bytes | bytearray | memoryview | str | os.PathLike[str]
Same = TypeVar("Same", bound=Accumulator)
Expected = int | Iterable[str] | None
OnDuplicate = Literal["error", "first"]

_MOST_NAMED = 20
# Of the states that an iterator gives in memory, so many bytes are kept for a second pass.
_MOST_KEPT_BYTES = 1 << 23
_STATE_OVERHEAD = 4096


class Missing(NamedTuple):
    """The expected shards that did not come."""

    number: int
    names: list[str]  # as far as they can be known
    message: str


@overload
def merge(
    items: Iterable[Same], *, expect: Expected = ..., on_duplicate: OnDuplicate = ...
) -> Same: ...
@overload
def merge(
    items: Iterable[Item], *, expect: Expected = ..., on_duplicate: OnDuplicate = ...
) -> Any: ...
def merge(
    items: Iterable[Item], *, expect: Expected = None, on_duplicate: OnDuplicate = "error"
) -> Any:
    """Merge accumulators, saved bytes or paths into a new accumulator, a few MB at a time.

    A named shard that repeats with the same content is a retry, and is skipped. One that differs
    is an error, or is skipped if `on_duplicate` is "first". Unnamed states add, but a path counts
    once. A merged state and its own shards may come in any order.
    `expect` is the number of shards, or their names.

    >>> import streameval as se
    >>> shard = se.Binary()
    >>> shard.update([1, 0], [0.9, 0.2])
    >>> merge([shard.to_bytes(shard=name) for name in ("a", "b", "a")], expect=2)
    <Binary(): 4 rows, from shards 'a', 'b'>
    """
    return merge_shards(items, expect, on_duplicate)[0]


def merge_shards(
    items: Iterable[Item],
    expect: Expected,
    on_duplicate: OnDuplicate = "error",
    *,
    allow_missing: bool = False,
) -> tuple[Accumulator, Missing | None]:
    """What `merge` returns, and what is missing from it, if `allow_missing` lets anything be."""
    if on_duplicate not in ("error", "first"):
        raise InputError(f'on_duplicate must be "error" or "first", not {describe(on_duplicate)}')
    if isinstance(items, Accumulator | bytes | bytearray | memoryview | str | os.PathLike):
        raise InputError("items must be a list of states, not a single one")
    expected = _read_expect(expect)

    summed, unnamed, damaged = _Sum(on_duplicate), 0, []
    # A sum cannot give up a shard, so if a merged state comes after its own shards, all are added
    # again with the merged states first. `earlier` is None once they are too large to keep.
    earlier: list[_Listed] | None = []
    is_out_of_order, room = False, math.inf if isinstance(items, Collection) else _MOST_KEPT_BYTES
    for source, shard in _opened(_sources(items)):
        if isinstance(shard, StateError):
            damaged.append(str(shard))
        if damaged or isinstance(shard, StateError):
            continue  # go on reading, so that the error names every damaged state
        names = shard.shards
        unnamed += not names
        if earlier is not None:
            is_out_of_order = is_out_of_order or summed.has_part_of(shard)
            if not source.is_path and room < math.inf:
                room -= shard.nbytes + _STATE_OVERHEAD
                source = source._replace(item=shard)  # the iterator may change its own
            earlier.append(source._replace(shards=len(names)))
        if not is_out_of_order:
            summed.add(source.where, shard)
            earlier = None if room < 0 else earlier
    if earlier and is_out_of_order and not damaged:
        summed = _Sum(on_duplicate)
        for source, shard in _opened(sorted(earlier, key=lambda one: -one.shards)):
            if isinstance(shard, StateError):
                raise shard
            summed.add(source.where, shard)

    total = summed.total
    if damaged:
        rest = f"; and {len(damaged) - _MOST_NAMED} more" if damaged[_MOST_NAMED:] else ""
        raise StateError("; ".join(damaged[:_MOST_NAMED]) + rest)
    missing = _missing(total.shards if total else frozenset(), unnamed, expected)
    if missing and not (allow_missing and total):
        raise MergeError(missing.message)
    if total is None:
        raise MergeError("there are no states to merge")
    return total, missing


class _Listed(NamedTuple):
    where: str  # what a message calls it
    item: Item
    is_path: bool
    shards: int = 0  # how many names its state has, once it has been opened


def _sources(items: Iterable[Item]) -> Iterator[_Listed]:
    for position, item in enumerate(items):
        is_path = isinstance(item, str | os.PathLike)
        yield _Listed(os.fspath(cast(str, item)) if is_path else f"item {position}", item, is_path)


def _opened(sources: Iterable[_Listed]) -> Iterator[tuple[_Listed, Accumulator | StateError]]:
    """Each with its accumulator. A file with no shard name comes only once, however it is spelt."""
    loader, unnamed_files = Loader(), set()
    for source in sources:
        where, item, is_path, _ = source
        try:
            if isinstance(item, Accumulator):
                shard = item.copy()
            else:
                shard = loader.load(where) if is_path else loader.from_bytes(item)
        except StateError as error:
            yield source, error if is_path else StateError(f"{where}: {error}")
            continue
        if is_path and not shard.shards:
            if (file := os.path.realpath(where)) in unnamed_files:
                continue
            unnamed_files.add(file)
        yield source, shard


class _Sum:
    """A running total, in which a named shard counts once."""

    def __init__(self, on_duplicate: OnDuplicate) -> None:
        self.total: Accumulator | None = None
        self._on_duplicate = on_duplicate
        # The names and the fingerprint of each state so far that held several shards.
        self._bundles: set[tuple[frozenset[str], str]] = set()

    def has_part_of(self, shard: Accumulator) -> bool:
        """Whether this is a merged state that cannot be skipped, though some of its shards came."""
        if self.total is None or len(names := shard.shards) < 2:
            return False
        seen = self.total._store.shards
        return any(name in seen for name in names) and not self._is_skipped(shard, self.total)

    def add(self, where: str, shard: Accumulator) -> None:
        names = shard.shards
        try:
            if self.total is None:
                self.total = shard.copy()
            elif names and self._is_skipped(shard, self.total):
                # A retry may spell out a default that the first try left unsaid.
                given = self.total._store.intake.task.given | shard._store.intake.task.given
                self.total._change(methodcaller("with_given", given))
                return
            else:
                self.total += shard
        except MergeError as error:
            holds_all = self.total is not None and frozenset() < self.total.shards < names
            advice = ". It holds every shard named before it, so put it first" if holds_all else ""
            raise MergeError(f"{where}: {error}{advice}") from error
        if len(names) > 1:
            self._bundles.add((names, shard._fingerprint()))

    def _is_skipped(self, shard: Accumulator, total: Accumulator) -> bool:
        names, seen = shard.shards, total._store.shards
        if not all(name in seen for name in names):
            return False  # if only some names were seen, the merge raises an error
        if self._on_duplicate == "first":
            return True
        # Compare the present content, since a shard may have been updated after it was loaded.
        content = shard._fingerprint()
        if (names, content) in self._bundles or any(seen[name] == content for name in names):
            return True
        if len(names) > 1:
            return False
        raise MergeError(
            f"shard {listing(list(names))} came before with different content. Leave one of the "
            'two out, or in Python pass on_duplicate="first"'
        )


def _read_expect(expect: Expected) -> int | set[str] | None:
    if expect is None:
        return None
    if isinstance(expect, Iterable):
        return {expect} if isinstance(expect, str) else set(expect)
    return read_count("expect", expect)


def gaps_in_numbering(names: frozenset[str], expected: int | None = None) -> list[str]:
    """For names such as run7/0, run7/1, ...: those that the numbering lacks.

    Without the number of shards that are `expected`, only the gaps between the names show.
    """
    parts = [re.fullmatch(r"(.*?)([0-9]{1,9})([^0-9]*)", name) for name in names]
    patterns = {part and (part[1], part[3]) for part in parts}
    if len(patterns) != 1 or not (pattern := patterns.pop()):
        return []
    digits = [part[2] for part in parts if part]
    numbers, width = set(map(int, digits)), min(map(len, digits))
    # Numbers of which most are absent, such as dates, are not taken for a numbering.
    if not max(numbers) <= (2 * len(numbers) if expected is None else expected) <= 1_000_000:
        return []
    if expected is None:
        run = range(min(numbers), max(numbers))
    else:
        # The numbering may start at 0 or 1. If the names do not show which, list both ends.
        run = range(int(expected in numbers), expected + (0 not in numbers))
    return [f"{pattern[0]}{n:0{width}}{pattern[1]}" for n in run if n not in numbers]


def _missing(
    names: frozenset[str], unnamed: int, expected: int | set[str] | None
) -> Missing | None:
    """Raises an error if any shard is unexpected."""
    if isinstance(expected, int) and (found := len(names) + unnamed) != expected:
        counts = f"expected {expected} shards but got {found}"
        seen = f"; found {listing(sorted(names), _MOST_NAMED)}" if names else ""
        if found > expected:
            raise MergeError(f"{counts}: {found - expected} unexpected{seen}")
        if gaps := gaps_in_numbering(names, expected):
            seen = f"; the numbering lacks {listing(gaps, _MOST_NAMED)}"
            if len(gaps) > expected - found:
                seen += " (it may start at 0 or 1)"
        return Missing(expected - found, gaps, f"{counts}: {expected - found} missing{seen}")
    if isinstance(expected, set) and expected != names:
        kinds = {"missing": sorted(expected - names), "unexpected": sorted(names - expected)}
        message = "; ".join(
            f"{kind} shards: {listing(gap, _MOST_NAMED)}" for kind, gap in kinds.items() if gap
        )
        if kinds["unexpected"]:
            raise MergeError(message)
        return Missing(len(kinds["missing"]), kinds["missing"], message)
    return None
