"""Gathers a stream's aggregates between two times, from its live rows and its folded steps."""

import time
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import EARLIEST, LATEST
from streameval.monitor.ingest.incidents import Span
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.storage import aggregates
from streameval.monitor.storage.live_rows import in_bundles
from streameval.monitor.storage.origins import Field
from streameval.monitor.storage.records import OUTCOME, PEAK, ROW, joined
from streameval.state.bounded.cells import Cells


class Part(NamedTuple):
    """The aggregates of a period, or of one source or version within the period."""

    only: Mapping[Field, str]
    outcomes: Array
    cells: Cells
    peaks: Array
    incidents: list[Span]
    # Also has incidents that this period cannot judge. An alarm during one is still not false.
    nearby: list[Span]
    # If an incident extends beyond the period, the peaks over the full length of all incidents.
    longer_peaks: Array | None


class Period:
    """The time from `start` up to `end`. Before the mark, each moves outward to a whole step."""

    def __init__(
        self,
        stream: Stream,
        start: int | None = None,
        end: int | None = None,
        only: Mapping[Field, str] | None = None,
    ) -> None:
        step, progress = stream.settings.step, stream.progress
        mark, floor = (EARLIEST if t is None else t for t in (progress.mark, progress.floor))
        self._open_ended = end is None
        if end is None:
            end = LATEST if progress.newest is None else progress.newest + 1
        self.passes_retention = start is not None and start < floor and progress.floor is not None
        start = floor if start is None else max(start, floor)
        self.start = start if start >= mark else start // step * step
        self.end = max(self.start, end if end >= mark else -(-end // step) * step)
        self.stream, self.only = stream, only or {}
        self._folded = range(self.start // step, min(self.end, mark) // step)
        self._pages, self._edge_rows = stream.live.split(self.start, self.end)
        self._origins = stream.origins.matching(self.only)

    @classmethod
    def newest(cls, stream: Stream, length: int, only: Mapping[Field, str] | None = None) -> Self:
        newest = stream.progress.newest
        return cls(stream, None if newest is None else newest + 1 - length, None, only)

    @property
    def _late(self) -> Array:
        """Rows with a label that their page has set aside."""
        return joined([page.late for page in self._pages], ROW)

    def _selected(self, records: Array) -> Array:
        return records[np.isin(records["origin"], self._origins)] if self.only else records

    @cached_property
    def outcomes(self) -> Array:
        """The outcome counts. A step and origin may have several entries, which add up."""
        make = partial(aggregates.outcomes_of, settings=self.stream.settings)
        pieces = chain(
            self.stream.folded.records("outcome", OUTCOME, self._folded),
            (page.aggregate("outcomes", make) for page in self._pages),
            [
                make(self._edge_rows),
                aggregates.outcomes_of_late_labels(self._late, self.stream.settings),
            ],
        )
        return joined(map(self._selected, pieces), OUTCOME)

    @cached_property
    def peaks(self) -> Array:
        make = partial(aggregates.peaks_of, settings=self.stream.settings)
        pieces = chain(
            self.stream.folded.records("peaks", PEAK, self._folded),
            (page.aggregate("peaks", make) for page in self._pages),
            [make(self._edge_rows)],
        )
        return joined(map(self._selected, pieces), PEAK)

    @cached_property
    def outdated(self) -> set[tuple[int, int]]:
        """The steps and origins that were folded before an incident of theirs changed."""
        return set(self.stream.tables.outdated(self._folded))

    @cached_property
    def max_bytes(self) -> int | None:
        settings = self.stream.settings
        labelled = self.outcomes["counts"][:, 1:].sum()
        return settings.max_bytes if labelled > settings.exact_rows else None

    def cells(self, *by: Field) -> Cells:
        """The score cells, with one part for each group of `origins.by(*by)`."""
        origins, max_bytes = self.stream.origins, self.max_bytes
        fine = origins.by(*by, *self.only)
        wanted, groups = np.zeros(len(fine.names), bool), np.zeros(len(fine.names), np.int64)
        wanted[fine.of_origin[self._origins]] = True
        groups[fine.of_origin[self._origins]] = origins.by(*by).of_origin[self._origins]

        def make(rows: Array) -> Cells:
            parts = fine.of_origin[rows["origin"]] if fine.fields else None
            return aggregates.cells_of(rows, parts, max_bytes)

        def narrowed(cells: Cells) -> Cells:
            cells = cells.only(wanted)
            return cells._replace(
                segments=cells.segments._replace(parts=groups[cells.segments.parts])
            )

        add = partial(aggregates.sum_of_cells, max_bytes=max_bytes)
        pieces = chain(
            self.stream.folded.cells(self._folded, fine, max_bytes),
            in_bundles(self._pages, (fine.fields, max_bytes), make, add),
            [make(joined([self._edge_rows, self._late], ROW))],
        )
        return add(map(narrowed, pieces) if self.only else pieces)

    @property
    def has_incidents(self) -> bool:
        """Whether incidents can judge alarms. If none is filed, every alarm would look false."""
        return self.stream.settings.truth == "incidents" or bool(self.stream.incidents)

    @cached_property
    def _nearby(self) -> list[Span]:
        # With no end given, an incident after the last row counts: the detector may have died.
        last = max(self.end - 1, time.time_ns() // 1000) if self._open_ended else self.end - 1
        reach = last + self.stream.settings.tolerance
        spans = _of_source(list(self.stream.incidents.values()), self.only)
        return [span for span in spans if span.overlaps(self.start, reach)]

    @cached_property
    def too_old(self) -> list[Span]:
        """The incidents whose first alarm may lie in a step that is past the retention."""
        floor, tolerance = self.stream.progress.floor, self.stream.settings.tolerance
        return [s for s in self._nearby if floor is not None and s.first - tolerance < floor]

    @cached_property
    def whole(self) -> Part:
        settings, too_old, longer = self.stream.settings, set(self.too_old), None
        spans = [
            span
            for span in self._nearby
            if span not in too_old and (self._open_ended or span.first < self.end)
        ]
        if spans:
            # Whole alarm steps, since an incident is caught by any that it overlaps.
            step = settings.alarm_step
            start = (min(span.first for span in spans) - settings.tolerance) // step * step
            end = (max(span.last for span in spans) // step + 1) * step
            if start < self.start or min(end, (self.stream.progress.newest or 0) + 1) > self.end:
                longer = Period(self.stream, start, end, self.only).peaks
        peaks = self.peaks if self.has_incidents else np.empty(0, PEAK)
        return Part(self.only, self.outcomes, self.cells(), peaks, spans, self._nearby, longer)

    def parts(self, by: Field) -> Iterator[Part]:
        """A part for each source or version that has rows or incidents, sorted by name."""
        whole, grouping, cells = self.whole, self.stream.origins.by(by), self.cells(by)
        outcomes, peaks = grouping.split(whole.outcomes), grouping.split(whole.peaks)
        longer = None if whole.longer_peaks is None else grouping.split(whole.longer_peaks)
        silent = {(span.source,) for span in whole.incidents if span.source and by == "source"}
        groups = {name: group for group, name in enumerate(grouping.names)}
        for name in sorted(outcomes.keys() | silent):
            only, group = {**self.only, by: name[0]}, groups.get(name, len(groups))
            yield Part(
                only,
                outcomes.get(name, whole.outcomes[:0]),
                cells.window(group, group + 1),
                peaks.get(name, whole.peaks[:0]),
                _of_source(whole.incidents, only),
                _of_source(whole.nearby, only),
                None if longer is None else longer.get(name, whole.peaks[:0]),
            )


def _of_source(spans: list[Span], only: Mapping[Field, str]) -> list[Span]:
    return [s for s in spans if "source" not in only or s.source in ("", only["source"])]
