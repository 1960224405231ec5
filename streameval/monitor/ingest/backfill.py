"""Decides which rows from before the watermark can be rolled up without being counted twice.

Rolled-up rows have no ids. Each entry has only its extent: a range of times, and fingerprints.
A row outside every range is new. The rows inside a range are the entry's own if their fingerprint
is the entry's. Any other row cannot be told from one that is already counted, and is refused.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import SECOND
from streameval.monitor.storage.database import StreamTables
from streameval.monitor.storage.extents import extents_of
from streameval.monitor.storage.origins import Origins
from streameval.monitor.storage.records import CELL, EXTENT, UNLABELLED

_ALREADY_ROLLED_UP = (
    "other rows of this time, source and version are rolled up and have lost their ids, so this "
    "row cannot be told from them. If it came before, send all the rows of its step: an export "
    "must begin and end with a whole step. If it is new, send all the files in one command to a "
    "new stream"
)
_LABELS_FIXED = (
    "the row is stored, but its label is not. Past the horizon, the labels of a step are replaced "
    "together, and a row that came without one may have one that would be lost. Send labels for "
    "all the rows of the step, or for the same rows as before"
)
_FIRED_FIXED = (
    "the row is stored, but its label cannot change past the horizon, since other rows of its step "
    "fired than would now. If the threshold has changed, send the column fired"
)


class _Entry(NamedTuple):
    rowid: int
    origin: int
    first: int
    last: int
    extent: np.void | None  # None for an entry of schema 1


class _Piece(NamedTuple):
    """The rows of one step and origin that lie within one entry, or between two."""

    step: int
    origin: int
    within: int | None  # the entry's rowid
    entries_before: int


class Backfill:
    """What becomes of each of `rows`, which all lie before the watermark. It changes nothing.

    `ids` is the range of the rows' ids if the rows are only a share of their steps. An entry that
    was stored with another range of ids then holds other rows, even at the same times.
    """

    def __init__(
        self,
        tables: StreamTables,
        origins: Origins,
        step: int,
        rows: Array,
        ids: tuple[str, str] | None,
    ) -> None:
        self._tables, self._origins, self._step, self._ids = tables, origins, step, ids
        self._rows = rows
        self._of_source = defaultdict(list)
        for number, origin in origins.pairs.items():
            self._of_source[origin.source].append(number)
        self._alike = cache(self._find_alike)
        self._entries = cache(self._find_entries)

        self.refused: dict[int, str] = {}  # by the row's position
        self.new = np.zeros(len(rows), bool)
        self.relabelled = np.zeros(len(rows), bool)
        self.more_labels = 0  # at least 1 for each entry whose labels change
        self.replaced: list[int] = []  # the rowids of the entries that the relabelled rows replace
        self.whole: list[tuple[int, int]] = []  # each step and origin of which all rows are here

        self._pieces = self._split()
        self._matched = self._match()
        for (step_number, origin_number), pieces in _by_step_and_origin(self._pieces).items():
            self._place(step_number, origin_number, pieces)

    def rounds(self) -> Iterator[Array]:
        """The rows to roll up, in sets that each make at most one entry for a step and origin."""
        rounds: dict[int, list[int]] = defaultdict(list)
        wanted = self.new | self.relabelled
        for pieces in _by_step_and_origin(self._pieces).values():
            for turn, piece in enumerate(pieces):
                rounds[turn] += self._pieces[piece]
        for positions in map(np.array, rounds.values()):
            yield self._rows[positions[wanted[positions]]]

    def _find_alike(self, number: int) -> list[int]:
        """The origins under which the same row may have come, as a file may lack either field."""
        source, version, role = self._origins.pairs[number]
        known = self._origins.pairs
        candidates = self._of_source[source] + self._of_source[""] if source else known
        return [
            other
            for other in candidates
            if known[other].role == role and (not version or known[other].version in ("", version))
        ]

    def _find_entries(self, step: int, origin: int) -> list[_Entry]:
        entries = []
        for rowid, own, packed in self._tables.extents(step, self._alike(origin), self._ids):
            if packed is None:
                ends = step * self._step, (step + 1) * self._step - 1
                entries.append(_Entry(rowid, own, *ends, None))
            else:
                extent = np.frombuffer(packed, EXTENT)[0]
                entries.append(
                    _Entry(rowid, own, int(extent["first"]), int(extent["last"]), extent)
                )
        return entries

    def _split(self) -> dict[_Piece, list[int]]:
        """The positions of the rows of each piece."""
        pieces = defaultdict(list)
        for position, (time, origin) in enumerate(self._rows[["time", "origin"]].tolist()):
            step = time // self._step
            own = [entry for entry in self._entries(step, origin) if entry.origin == origin]
            within = next((entry.rowid for entry in own if entry.first <= time <= entry.last), None)
            before = sum(entry.last < time for entry in own) if within is None else 0
            pieces[_Piece(step, origin, within, before)].append(position)
        return pieces

    def _match(self) -> set[int | None]:
        """Find the entries whose rows are all here, and take their new labels where possible."""
        places = np.zeros(len(self._rows), np.int64)
        for place, positions in enumerate(self._pieces.values()):
            places[positions] = place
        matched: set[int | None] = set()
        extents = extents_of(self._rows, places, len(self._pieces))
        for (piece, positions), sent in zip(self._pieces.items(), extents, strict=True):
            for entry in self._entries(piece.step, piece.origin):
                stored = entry.extent
                if (
                    entry.rowid == piece.within
                    and stored is not None
                    and stored["rows"] == sent["rows"]
                ):
                    matched.add(entry.rowid)
                    self._compare_labels(entry, stored, sent, positions)
        return matched

    def _compare_labels(
        self, entry: _Entry, stored: np.void, sent: np.void, positions: list[int]
    ) -> None:
        same_rows_labelled = stored["labelled"] == sent["labelled"]
        if not sent["labels"] or (same_rows_labelled and stored["positive"] == sent["positive"]):
            return
        # Rolling up the rows again must lose no stored label, and must not change which rows fired.
        loses_none = same_rows_labelled or not self._may_lose_a_label(entry, positions)
        if loses_none and stored["fired"] == sent["fired"]:
            self.relabelled[positions] = True
            self.replaced.append(entry.rowid)
            if entry.origin not in self._origins.shadows:
                self.more_labels += max(1, int(sent["labels"] - stored["labels"]))
            return
        labelled = (at for at in positions if self._rows["label"][at] != UNLABELLED)
        self.refused |= dict.fromkeys(labelled, _FIRED_FIXED if loses_none else _LABELS_FIXED)

    def _may_lose_a_label(self, entry: _Entry, positions: list[int]) -> bool:
        """Whether a row that came without a label may have one in the entry.

        The entry's cells cover the scores of all its labelled rows, so a row outside them has none.
        """
        rows = self._rows[positions]
        scores = np.sort(rows["score"][rows["label"] == UNLABELLED])
        cells = np.frombuffer(self._tables.cells_of_entry(entry.rowid), CELL)
        firsts, ends = (
            scores.searchsorted(cells["low"]),
            scores.searchsorted(cells["high"], "right"),
        )
        return bool((firsts < ends).any())

    def _place(self, step: int, origin: int, pieces: list[_Piece]) -> None:
        """Take or refuse the rest of the rows of a step and origin.

        All are taken or none. If some may be rows that are already counted, the others may be too,
        sent again with slightly different timestamps.
        """
        rest = [at for p in pieces if p.within not in self._matched for at in self._pieces[p]]
        unknown = [e for e in self._entries(step, origin) if e.rowid not in self._matched]
        if not unknown and not any(at in self.refused for p in pieces for at in self._pieces[p]):
            self.whole.append((step, origin))
        times = np.sort(self._rows["time"][rest]) if unknown else None
        if times is not None and any(self._overlaps(entry, times) for entry in unknown):
            self.refused |= dict.fromkeys(rest, _ALREADY_ROLLED_UP)
        else:
            self.new[rest] = True

    def _overlaps(self, entry: _Entry, times: Array) -> bool:
        """Whether any of these sorted times lies in the entry's range, or might before rounding."""
        ends = np.array([entry.first, entry.last])
        margin = 0 if self._ids else max(_resolution(times), _resolution(ends)) - 1
        first, end = times.searchsorted([entry.first - margin, entry.last + margin + 1])
        return bool(first < end)


def _resolution(times: Array) -> int:
    return next(unit for unit in (SECOND, 1000, 1) if not (times % unit).any())


def _by_step_and_origin(pieces: dict[_Piece, list[int]]) -> dict[tuple[int, int], list[_Piece]]:
    grouped = defaultdict(list)
    for piece in pieces:
        grouped[piece.step, piece.origin].append(piece)
    return grouped
