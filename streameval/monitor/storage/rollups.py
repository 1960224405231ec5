"""Rollups: rows before the watermark, reduced to bounded aggregates per step and origin."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, Literal, TypeVar

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.settings import Settings
from streameval.monitor.storage import aggregates
from streameval.monitor.storage.database import StreamTables
from streameval.monitor.storage.origins import Grouping
from streameval.monitor.storage.records import CELL, joined
from streameval.state.bounded.cells import Cells
from streameval.state.segments import Segments

Aggregate = TypeVar("Aggregate", Array, Cells)

BLOCK_STEPS = 32
_CACHE_BYTES = 128 << 20
_CACHE_ENTRIES = 4096


def rollups_of(rows: Array, settings: Settings) -> list[tuple[int, int, int, bytes, bytes, bytes]]:
    """Reduce the rows of whole steps to entries for `StreamTables.add_steps`."""
    steps, origins, places = aggregates.entries_of(rows, settings.step)
    outcomes, every = aggregates.outcomes_of(rows, settings), np.arange(len(steps) + 1)

    cells = aggregates.cells_of(rows, places, settings.max_bytes, settings)
    cell_records = np.empty(cells.size, CELL)
    for name in CELL.names or ():
        cell_records[name] = getattr(cells, name)
    cell_starts = cells.segments.starts[cells.segments.parts.searchsorted(every)]
    levels = np.zeros(len(steps), np.int64)
    levels[cells.segments.parts] = cells.levels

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
            levels.tolist(),
            _cut(outcomes, every),
            _cut(peaks, np.append(peak_starts, len(peaks))),
            _cut(cell_records, cell_starts),
            strict=True,
        )
    )


def _cut(records: Array, starts: Array) -> list[bytes]:
    return [records[start:end].tobytes() for start, end in pairwise(starts.tolist())]


class Cache:
    """The aggregates of the most recently read blocks of steps, shared by all streams."""

    def __init__(self) -> None:
        self._kept: OrderedDict[Hashable, Any] = OrderedDict()
        self._bytes = 0
        self._is_lent = False
        self._unwanted: list[Callable[[Any], bool]] = []

    def get(self, key: Hashable, make: Callable[[range], Aggregate], block: range) -> Aggregate:
        if key not in self._kept:
            self._kept[key] = make(block)
            self._bytes += self._kept[key].nbytes
        self._kept.move_to_end(key)
        found: Aggregate = self._kept[key]
        while self._bytes > _CACHE_BYTES or len(self._kept) > _CACHE_ENTRIES:
            self._bytes -= self._kept.popitem(last=False)[1].nbytes
        return found

    @contextmanager
    def lent(self) -> Iterator[None]:
        """While a snapshot reads the cache, the writer's calls of `drop` are only noted."""
        self._drop_unwanted()
        self._is_lent = True
        try:
            yield
        finally:
            self._is_lent = False

    def drop(self, unwanted: Callable[[Any], bool]) -> None:
        self._unwanted.append(unwanted)
        if not self._is_lent:
            self._drop_unwanted()

    def _drop_unwanted(self) -> None:
        while self._unwanted:
            for key in list(filter(self._unwanted.pop(), self._kept)):
                self._bytes -= self._kept.pop(key).nbytes


class Rollups:
    """Reads steps in aligned blocks. A rolled-up step never changes, so blocks can be cached."""

    def __init__(self, tables: StreamTables, cache: Cache) -> None:
        self._tables, self._cache = tables, cache

    def through(self, tables: StreamTables) -> "Rollups":
        return Rollups(tables, self._cache)

    def _by_block(
        self, steps: range, kind: Hashable, read: Callable[[range], Aggregate]
    ) -> Iterator[Aggregate]:
        start = steps.start
        while (step := self._tables.next_step(start)) is not None and step < steps.stop:
            start = (step // BLOCK_STEPS + 1) * BLOCK_STEPS
            block = range(step, min(start, steps.stop))
            yield self._cache.get((self._tables.number, block, kind), read, block)

    def records(
        self, column: Literal["outcome", "peaks"], layout: np.dtype[Any], steps: range
    ) -> Iterator[Array]:
        def read(block: range) -> Array:
            found = self._tables.steps(column, block)
            return joined((entry[2] for some in found for entry in some), layout)

        return self._by_block(steps, column, read)

    def cells(self, steps: range, grouping: Grouping, max_bytes: int | None) -> Iterator[Cells]:
        def read(block: range) -> Cells:
            found = self._tables.steps("cells", block)
            return aggregates.sum_of_cells((_cells(some, grouping) for some in found), max_bytes)

        return self._by_block(steps, (grouping.fields, max_bytes), read)

    def forget(self, before: int | None = None) -> None:
        """Drop from the cache the blocks that start before a step, or all of them."""
        own = self._tables.number
        self._cache.drop(lambda key: key[0] == own and (before is None or key[1].start < before))


def _cells(entries: list[tuple[int, int, bytes]], grouping: Grouping) -> Cells:
    """Stored cells as a piece for `sum_of_cells`, which lets a part occur many times."""
    origins, levels, blobs = zip(*entries, strict=True)
    sizes = np.array([len(blob) // CELL.itemsize for blob in blobs])
    segments = Segments.of_sizes(grouping.of_origin[list(origins)], sizes)
    records = joined(blobs, CELL)
    low, high, positives, negatives = (records[name].copy() for name in CELL.names or ())
    return Cells(segments, np.array(levels, np.int8)[sizes > 0], low, high, positives, negatives)
