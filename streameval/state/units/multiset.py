"""A state that is a multiset of records, in which a unit that has an id counts once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from streameval.errors import IdConflict
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label
from streameval.state.base import BaseState
from streameval.state.segments import changes
from streameval.state.units.records import Layout, Units

# The digest of each group and id so far. Dicts are never changed, and only those of similar size
# are joined, so that states can share them and n updates take O(n log n).
_Seen: TypeAlias = tuple[dict[tuple[int, Label], int], ...]

# Beyond so many pieces the latest are combined. Their equal records are then folded into one, if
# the records are many or a sample of them shows that it pays.
_MOST_PIECES = 64
_MANY_RECORDS, _SAMPLED = 1 << 18, 1024


class UnitState(BaseState):
    """The units are kept in the pieces in which they came, and are put in order when read."""

    DROPS_REPEATS = True
    max_bytes, adaptive = None, False

    def __init__(
        self, layout: Layout, noun: str, pieces: Sequence[Units] = (), seen: _Seen | None = None
    ) -> None:
        """`noun` is what a message calls a unit."""
        self._layout, self._noun, self._seen = layout, noun, seen
        self._pieces = tuple(pieces)
        self._canonical: Units | None = None

    def holding(self, *pieces: Units) -> "UnitState":
        """A state of the same task with these units, of which none is dropped as a repeat."""
        return UnitState(self._layout, self._noun, [piece for piece in pieces if len(piece)])

    @property
    def units(self) -> Units:
        """The same for the same units, however they came."""
        if self._canonical is None:
            if not self._pieces:
                return Units.empty(self._layout)
            # Each step frees the memory of the one before it.
            self._pieces = (Units.joined(self._pieces),)
            self._canonical = self._pieces[0].canonical()
            self._pieces = (self._canonical,)
        return self._canonical

    def joined(self, others: Sequence["UnitState"]) -> "UnitState":
        """Raises `IdConflict` if a group has one id with two contents."""
        more = [piece for other in others for piece in other._pieces]
        if not more:
            return self
        pieces, seen = list(self._pieces), None
        self._require_alike_ids([*pieces[:1], *more])
        for piece in more:
            if piece.ids is not None:
                piece, seen = self._without_repeats(piece, seen or self._ids_seen())
            if len(piece):
                pieces.append(piece)
        if len(pieces) > _MOST_PIECES:
            pieces = _with_latest_combined(pieces)
        return UnitState(self._layout, self._noun, pieces, seen)

    def viewed(self, others: Sequence["UnitState"]) -> "UnitState":
        """An id that several of the states have is a unit of each."""
        each = [state._pieces for state in (self, *others)]
        self._require_alike_ids([pieces[0] for pieces in each if pieces])
        return self.holding(*(piece for pieces in each for piece in pieces))

    def _require_alike_ids(self, pieces: Sequence[Units]) -> None:
        kinds = {None if piece.ids is None else piece.ids.dtype for piece in pieces}
        if None in kinds and len(kinds) > 1:
            raise IdConflict(f"give an id to every {self._noun} or to none")
        if len(kinds) > 1:
            raise IdConflict(f"{self._noun} ids must be integers or strings, not both")

    def _ids_seen(self) -> _Seen:
        if self._seen is None:
            self._seen = ({key: digest for own in self._pieces for key, digest in _keyed(own)},)
        return self._seen

    def _without_repeats(self, piece: Units, seen: _Seen) -> tuple[Units, _Seen]:
        keyed = _keyed(piece)
        new = dict(keyed)
        if len(new) < len(keyed) or not all(map(new.keys().isdisjoint, map(dict.keys, seen))):
            new, kept = {}, []
            for index, (key, digest) in enumerate(keyed):
                earlier = next((own[key] for own in (new, *seen) if key in own), None)
                if earlier is None:
                    new[key] = digest
                    kept.append(index)
                elif earlier != digest:
                    raise IdConflict(
                        f"{self._noun} {describe(key[1])} came before with other content: an id "
                        f"must name one {self._noun} across all batches and shards"
                    )
            piece = piece.take(np.array(kept, np.int64))
        *older, last = *seen, new
        while older and len(older[-1]) <= 2 * len(last):
            last = older.pop() | last
        return piece, (*older, last)

    @property
    def nbytes(self) -> int:
        return sum(piece.nbytes for piece in self._pieces)

    def total_weight(self) -> int:
        return sum(int(piece.copies.sum()) for piece in self._pieces)

    def emptied(self) -> "UnitState":
        return self.holding()

    def groups(self) -> Array:
        groups = self.units.groups
        return np.asarray(groups[changes(groups)])

    def group(self, first: int, count: int = 1) -> "UnitState":
        units = self.units
        own = units.take(np.arange(*units.groups.searchsorted((first, first + count))))
        return self.holding(replace(own, groups=own.groups - first))

    def regrouped(self, new_groups: Array, offset: int = 0) -> "UnitState":
        if not offset and np.array_equal(new_groups, np.arange(len(new_groups))):
            return self
        moved = (replace(own, groups=new_groups[own.groups] + offset) for own in self._pieces)
        return self.holding(*moved)

    def relabelled(self, new_ids: Array) -> "UnitState":
        """Label c becomes `new_ids[c]`."""
        if np.array_equal(new_ids, np.arange(len(new_ids))):
            return self
        return self.holding(*(piece.relabelled(new_ids) for piece in self._pieces))


def _keyed(units: Units) -> list[tuple[tuple[int, Label], int]]:
    assert units.ids is not None
    keys = zip(units.groups.tolist(), units.ids.tolist(), strict=True)
    return list(zip(keys, units.digests().first.tolist(), strict=True))


def _with_latest_combined(pieces: list[Units]) -> list[Units]:
    """Up to a piece that is larger than all later ones together, so none is copied often."""
    first = len(pieces) // 2
    size = sum(map(len, pieces[first:]))
    while first and len(pieces[first - 1]) <= size:
        first -= 1
        size += len(pieces[first])
    combined = Units.joined(pieces[first:])
    may_fold = combined.ids is None and (size > _MANY_RECORDS or _has_many_equal(combined))
    return [*pieces[:first], combined.canonical() if may_fold else combined]


def _has_many_equal(units: Units) -> bool:
    """Judged from the latest few. To find that none are equal would cost as much as a read."""
    latest = units.take(np.arange(max(0, len(units) - _SAMPLED), len(units)))
    return len(np.unique(latest.digests().first)) < 0.75 * len(latest)
