"""Rollups: what is left of folded rows, which is bounded aggregates per step and origin."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, pairwise
from typing import Any, TypeVar

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.settings import Settings
from streameval.monitor.storage.origins import Grouping, Origins
from streameval.monitor.storage.records import (
    CELL,
    CONFUSION,
    OUTCOME,
    PEAK,
    STORED_OUTCOME,
    WEIGHED,
    WEIGHED_CELL,
    joined,
)
from streameval.monitor.storage.summaries import aggregates
from streameval.monitor.storage.summaries.bins import Bins, distinct_pairs
from streameval.monitor.storage.summaries.cache import Cache, Cached
from streameval.monitor.storage.summaries.confusions import confusions_of
from streameval.monitor.storage.tables import StreamTables
from streameval.state.bounded.cells import Cells, join_cells
from streameval.state.segments import Segments

Aggregate = TypeVar("Aggregate", Array, Cells)

BLOCK_STEPS = 32
_STORED_FIELDS = list(STORED_OUTCOME.names or ())


def rollups_of(rows: Array, settings: Settings) -> list[tuple[int | bytes | None, ...]]:
    """Reduce rows, with their details, to entries for `StreamTables.add_steps`. Tags are lost."""
    steps, origins, places = aggregates.entries_of(rows, settings.step)
    outcomes = aggregates.outcomes_of(rows, settings)[_STORED_FIELDS].astype(STORED_OUTCOME)
    every = np.arange(len(steps) + 1)
    cells_of = partial(aggregates.cells_of, rows, places, settings.max_bytes, settings)

    def cut_cells(cells: Cells, layout: np.dtype[Any] = CELL) -> list[bytes]:
        records = np.empty(cells.size, layout)
        for name in CELL.names or ():
            records[name] = getattr(cells, name)
        return _cut(records, cells.segments.starts[cells.segments.parts.searchsorted(every)])

    weights: Sequence[bytes | None] = [None] * len(steps)
    weighed_cells = confusions = weights
    if (rows["weight"] != 1).any():
        weights = _cut(aggregates.weights_of(rows, settings), every)
        weighed_cells = cut_cells(cells_of(weighted=True), WEIGHED_CELL)
    if settings.classes:
        table = confusions_of(rows, Bins(settings.step))
        of_table = distinct_pairs(table["step"], table["origin"])[2]
        confusions = _cut(table, of_table.searchsorted(every))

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
            cut_cells(cells_of()),
            *(weights, weighed_cells, confusions),
            cut_cells(aggregates.scores_of(rows, places, settings.max_bytes)),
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

    def _outcomes(self, block: range) -> Array:
        found = self.tables.steps("outcome", block)
        stored = joined((blob for some in found for _, blob in some), STORED_OUTCOME)
        outcomes = np.ones(len(stored), OUTCOME)  # so that `is_folded` is true
        outcomes[_STORED_FIELDS] = stored
        return outcomes

    def outcomes(self, steps: range) -> Iterator[Array]:
        return self._by_block(steps, "outcome", self._outcomes)

    def pooled_outcomes(self, steps: range, origins: Origins) -> Iterator[Array]:
        """As `pooled_kind` makes them, with only their steps, origins and counts."""

        def read(block: range) -> Array:
            outcomes = self._outcomes(block)
            roles = origins.is_shadow[outcomes["origin"]].astype(np.int64)
            *pairs, places = distinct_pairs(outcomes["step"], roles)
            pooled = np.zeros(len(pairs[0]), OUTCOME)
            pooled["step"], pooled["origin"] = pairs
            np.add.at(pooled["counts"], places, outcomes["counts"])
            return pooled

        return self._by_block(steps, "pooled", read)

    def _peaks(self, block: range) -> Array:
        found = self.tables.steps("peaks", block)
        return joined((blob for some in found for _, blob in some), PEAK)

    def peaks(self, steps: range) -> Iterator[Array]:
        return self._by_block(steps, "peaks", self._peaks)

    def stretches(self, steps: range, settings: Settings) -> Iterator[Array]:
        def read(block: range) -> Array:
            return aggregates.stretches_of(self._peaks(block), settings)

        return self._by_block(steps, "stretches", read)

    def weights(self, steps: range) -> Iterator[Array]:
        """A `WEIGHED` record for each entry of `outcomes`, in the same order."""

        def read(block: range) -> Array:
            found = list(chain.from_iterable(self.tables.steps("outcome, weights", block)))
            stored = joined((outcome for _, outcome, _ in found), STORED_OUTCOME)
            weighed = np.zeros(len(stored), WEIGHED)
            weighed[["step", "origin", "counts"]] = stored[["step", "origin", "counts"]]
            own = [at for at, (*_, weights) in enumerate(found) if weights]
            weighed[own] = joined((found[at][-1] for at in own), WEIGHED)
            return weighed

        return self._by_block(steps, "weights", read)

    def confusions(self, steps: range) -> Iterator[Array]:
        def read(block: range) -> Array:
            found = self.tables.steps("confusions", block)
            return joined((blob for some in found for _, blob in some), CONFUSION)

        return self._by_block(steps, "confusions", read)

    def cells(
        self, steps: range, grouping: Grouping, max_bytes: int | None, weighted: bool = False
    ) -> Iterator[Cells]:
        def pieces(block: range) -> Iterator[Cells]:
            for some in self.tables.steps(
                f"cells, {'weighed_cells' if weighted else 'NULL'}", block
            ):
                counted = [(origin, blob) for origin, blob, weighed in some if weighed is None]
                weighed = [(origin, blob) for origin, _, blob in some if blob is not None]
                yield _cells(counted, grouping, CELL)
                yield _cells(weighed, grouping, WEIGHED_CELL)

        def read(block: range) -> Cells:
            return aggregates.sum_of_cells(pieces(block), max_bytes)

        return self._by_block(steps, (grouping.fields, max_bytes, weighted), read)

    def scores(self, steps: range, grouping: Grouping, max_bytes: int | None) -> Iterator[Cells]:
        """Those of all rows, but for the steps that an older release has folded."""

        def read(block: range) -> Cells:
            found = self.tables.steps("coalesce(scores, x'')", block)
            pieces = (_cells(some, grouping, CELL) for some in found)
            return aggregates.sum_of_cells(pieces, max_bytes)

        return self._by_block(steps, ("scores", grouping.fields, max_bytes), read)


def _cells(entries: Sequence[tuple[Any, ...]], grouping: Grouping, layout: np.dtype[Any]) -> Cells:
    """Stored cells as a piece for `sum_of_cells`, which lets a part occur many times."""
    if not entries:
        return join_cells([], adaptive=True)
    origins, blobs = zip(*entries, strict=True)
    sizes = np.array([len(blob) // CELL.itemsize for blob in blobs])
    segments = Segments.of_sizes(grouping.of_origin[list(origins)], sizes)
    records, levels = joined(blobs, layout), np.zeros(len(segments.parts), np.int8)
    low, high, positives, negatives = (records[name].copy() for name in CELL.names or ())
    return Cells(segments, levels, low, high, positives, negatives, is_adaptive=True)
