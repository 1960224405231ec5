"""Rollups: what is left of folded rows, which is bounded aggregates per step and origin."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TypeVar

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.settings import Settings
from streameval.monitor.storage.origins import Grouping
from streameval.monitor.storage.records import CELL, OUTCOME, PEAK, STORED_OUTCOME, joined
from streameval.monitor.storage.summaries import aggregates
from streameval.monitor.storage.summaries.cache import Cache, Cached
from streameval.monitor.storage.tables import StreamTables
from streameval.state.bounded.cells import Cells
from streameval.state.segments import Segments

Aggregate = TypeVar("Aggregate", Array, Cells)

BLOCK_STEPS = 32
_STORED_FIELDS = list(STORED_OUTCOME.names or ())


def rollups_of(rows: Array, settings: Settings) -> list[tuple[int, int, bytes, bytes, bytes]]:
    """Reduce rows to entries for `StreamTables.add_steps`."""
    steps, origins, places = aggregates.entries_of(rows, settings.step)
    outcomes = aggregates.outcomes_of(rows, settings)[_STORED_FIELDS].astype(STORED_OUTCOME)
    every = np.arange(len(steps) + 1)

    cells = aggregates.cells_of(rows, places, settings.max_bytes, settings)
    cell_records = np.empty(cells.size, CELL)
    for name in CELL.names or ():
        cell_records[name] = getattr(cells, name)
    cell_starts = cells.segments.starts[cells.segments.parts.searchsorted(every)]

    peaks = aggregates.peaks_of(rows, settings)
    peak_steps = peaks["step"] // (settings.step // settings.alarm_step)
    peaks = peaks[np.lexsort((peaks["origin"], peak_steps))]
    peak_starts = np.flatnonzero(
        np.diff(peaks["origin"], prepend=-1) | np.diff(peak_steps, prepend=0)
    )

    return list(
        zip(
            steps.tolist(),
            origins.tolist(),
            _cut(outcomes, every),
            _cut(peaks, np.append(peak_starts, len(peaks))),
            _cut(cell_records, cell_starts),
            strict=True,
        )
    )


def _cut(records: Array, starts: Array) -> list[bytes]:
    return [records[start:end].tobytes() for start, end in pairwise(starts.tolist())]


@dataclass(frozen=True)
class Rollups:
    """Reads steps in aligned blocks, which are cached.

    A new edition is needed only if a step that may be cached gets more rows, or groups are
    renumbered. Blocks are cached by their range, so steps may be added and dropped at the ends.
    """

    tables: StreamTables
    cache: Cache
    edition: object = field(default_factory=object)

    def _by_block(
        self, steps: range, kind: Hashable, read: Callable[[range], Aggregate]
    ) -> Iterator[Aggregate]:
        start = steps.start
        while (step := self.tables.next_step(start)) is not None and step < steps.stop:
            start = (step // BLOCK_STEPS + 1) * BLOCK_STEPS
            block = range(step, min(start, steps.stop))
            key = self.tables.number, block, kind
            cached = self.cache.get(key, self.edition)
            yield (cached or self.cache.put(key, Cached(read(block), self.edition))).summary

    def outcomes(self, steps: range) -> Iterator[Array]:
        def read(block: range) -> Array:
            found = self.tables.steps("outcome", block)
            stored = joined((blob for some in found for _, blob in some), STORED_OUTCOME)
            outcomes = np.ones(len(stored), OUTCOME)  # so that `is_folded` is true
            outcomes[_STORED_FIELDS] = stored
            return outcomes

        return self._by_block(steps, "outcome", read)

    def _peaks(self, block: range) -> Array:
        found = self.tables.steps("peaks", block)
        return joined((blob for some in found for _, blob in some), PEAK)

    def peaks(self, steps: range) -> Iterator[Array]:
        return self._by_block(steps, "peaks", self._peaks)

    def stretches(self, steps: range, settings: Settings) -> Iterator[Array]:
        def read(block: range) -> Array:
            return aggregates.stretches_of(self._peaks(block), settings)

        return self._by_block(steps, "stretches", read)

    def cells(self, steps: range, grouping: Grouping, max_bytes: int | None) -> Iterator[Cells]:
        def read(block: range) -> Cells:
            found = self.tables.steps("cells", block)
            return aggregates.sum_of_cells((_cells(some, grouping) for some in found), max_bytes)

        return self._by_block(steps, (grouping.fields, max_bytes), read)


def _cells(entries: list[tuple[int, bytes]], grouping: Grouping) -> Cells:
    """Stored cells as a piece for `sum_of_cells`, which lets a part occur many times."""
    origins, blobs = zip(*entries, strict=True)
    sizes = np.array([len(blob) // CELL.itemsize for blob in blobs])
    segments = Segments.of_sizes(grouping.of_origin[list(origins)], sizes)
    records, levels = joined(blobs, CELL), np.zeros(len(segments.parts), np.int8)
    low, high, positives, negatives = (records[name].copy() for name in CELL.names or ())
    return Cells(segments, levels, low, high, positives, negatives, is_adaptive=True)
