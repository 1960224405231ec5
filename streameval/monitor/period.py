"""All that is known of a stream between two times, from its live rows and its folded steps."""

from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import EARLIEST, LATEST
from streameval.monitor import summaries
from streameval.monitor.incidents import Span
from streameval.monitor.live import in_bundles
from streameval.monitor.origins import Field, Grouping
from streameval.monitor.records import OUTCOME, PEAK, ROW, joined
from streameval.monitor.stream import Stream
from streameval.state.cells import Cells
from streameval.state.segments import order_by_part


class Part(NamedTuple):
    """The summaries of a period, or of one source or version within it."""

    only: Mapping[Field, str]
    outcomes: Array
    cells: Cells
    incidents: list[Span]
    peaks: Array
    # If the period cuts an incident, the peaks over all of its incidents.
    longer_peaks: Array | None


class Period:
    """From `start` up to `end`. Among folded steps, both move outward to a whole step."""

    def __init__(
        self,
        stream: Stream,
        start: int | None = None,
        end: int | None = None,
        only: Mapping[Field, str] | None = None,
    ) -> None:
        step, progress = stream.settings.step, stream.progress
        mark, floor = (EARLIEST if t is None else t for t in (progress.mark, progress.floor))
        if end is None:
            end = LATEST if progress.newest is None else progress.newest + 1
        self.passes_retention = start is not None and start < floor and progress.floor is not None
        start = floor if start is None else max(start, floor)
        self.start = start if start >= mark else start // step * step
        self.end = max(self.start, end if end >= mark else -(-end // step) * step)
        self.stream, self.only = stream, only or {}
        self._folded = range(self.start // step, min(self.end, mark) // step)
        self._pages, self._loose = stream.live.split(self.start, self.end)
        self._late = joined([page.late for page in self._pages], ROW)
        self._origins = stream.origins.matching(self.only)

    @classmethod
    def newest(cls, stream: Stream, length: int, only: Mapping[Field, str] | None = None) -> Self:
        newest = stream.progress.newest
        return cls(stream, None if newest is None else newest + 1 - length, None, only)

    def _own(self, records: Array) -> Array:
        return records[np.isin(records["origin"], self._origins)] if self.only else records

    @cached_property
    def outcomes(self) -> Array:
        """A step and origin may have several entries, which add up."""
        make = partial(summaries.outcomes_of, settings=self.stream.settings)
        pieces = [
            *self.stream.folded.records("outcome", self._folded),
            *(page.summary("outcomes", make) for page in self._pages),
            make(self._loose),
            summaries.outcomes_of_late_labels(self._late, self.stream.settings),
        ]
        return self._own(joined(pieces, OUTCOME))

    @cached_property
    def peaks(self) -> Array:
        make = partial(summaries.peaks_of, settings=self.stream.settings)
        pieces = [
            *self.stream.folded.records("peaks", self._folded),
            *(page.summary("peaks", make) for page in self._pages),
            make(self._loose),
        ]
        return self._own(joined(pieces, PEAK))

    @cached_property
    def outdated(self) -> set[tuple[int, int]]:
        """The steps and origins that were folded before an incident of theirs changed."""
        return set(self.stream.store.outdated(self._folded))

    @cached_property
    def max_bytes(self) -> int | None:
        settings = self.stream.settings
        labelled = self.outcomes["counts"][:, 1:].sum()
        return settings.max_bytes if labelled > settings.exact_rows else None

    def cells(self, *by: Field) -> Cells:
        """A part for each group of `origins.by(*by)`."""
        origins, max_bytes = self.stream.origins, self.max_bytes
        fine = origins.by(*by, *self.only)
        wanted, groups = np.zeros(len(fine.names), bool), np.zeros(len(fine.names), np.int64)
        wanted[fine.of_origin[self._origins]] = True
        groups[fine.of_origin[self._origins]] = origins.by(*by).of_origin[self._origins]

        def make(rows: Array) -> Cells:
            parts = fine.of_origin[rows["origin"]] if fine.fields else None
            return summaries.cells_of(rows, parts, max_bytes)

        def narrowed(cells: Cells) -> Cells:
            cells = cells.only(wanted)
            return cells._replace(
                segments=cells.segments._replace(parts=groups[cells.segments.parts])
            )

        add = partial(summaries.sum_of_cells, max_bytes=max_bytes)
        pieces = chain(
            self.stream.folded.cells(self._folded, fine, max_bytes),
            in_bundles(self._pages, (fine.fields, max_bytes), make, add),
            [make(joined([self._loose, self._late], ROW))],
        )
        return add(map(narrowed, pieces) if self.only else pieces)

    @property
    def has_incidents(self) -> bool:
        """Without any, every alarm of a stream that is judged by labels would look false."""
        return self.stream.settings.truth == "incidents" or bool(self.stream.incidents)

    @cached_property
    def whole(self) -> Part:
        tolerance = self.stream.settings.tolerance
        spans = _of_source(list(self.stream.incidents.values()), self.only)
        spans = [span for span in spans if span.overlaps(self.start, self.end - 1 + tolerance)]
        longer = None
        if spans:
            start, end = min(s.first for s in spans) - tolerance, max(s.last for s in spans) + 1
            # Whole alarm steps, since an incident is caught by any that it overlaps.
            step = self.stream.settings.alarm_step
            start, end = start // step * step, -(-end // step) * step
            newest = self.stream.progress.newest or 0
            if start < self.start or min(end, newest + 1) > self.end:
                longer = Period(self.stream, start, end, self.only).peaks
        peaks = self.peaks if self.has_incidents else np.empty(0, PEAK)
        return Part(self.only, self.outcomes, self.cells(), spans, peaks, longer)

    def parts(self, by: Field) -> Iterator[Part]:
        """Those that have rows, in the order of their names."""
        whole, grouping, cells = self.whole, self.stream.origins.by(by), self.cells(by)
        outcomes, peaks = (split(records, grouping) for records in (whole.outcomes, whole.peaks))
        longer = None if whole.longer_peaks is None else split(whole.longer_peaks, grouping)
        for group, (name,) in sorted(enumerate(grouping.names), key=lambda named: named[1]):
            if len(outcomes[group]):
                only = {**self.only, by: name}
                yield Part(
                    only,
                    outcomes[group],
                    cells.window(group, group + 1),
                    _of_source(whole.incidents, only),
                    peaks[group],
                    None if longer is None else longer[group],
                )


def split(records: Array, grouping: Grouping) -> list[Array]:
    groups = grouping.of_origin[records["origin"]]
    ends = np.bincount(groups, minlength=len(grouping.names)).cumsum()
    return np.split(records.take(order_by_part(groups)), ends[:-1])


def _of_source(spans: list[Span], only: Mapping[Field, str]) -> list[Span]:
    return [s for s in spans if "source" not in only or s.source in ("", only["source"])]
