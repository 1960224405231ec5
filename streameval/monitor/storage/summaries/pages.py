"""The kept rows in pages: runs of rows that arrived together, and are summarised together.

Memory holds no rows, only each page's range of times and its cached summaries. A read adds up the
summaries of the pages that lie within its period, and reads the rows of those that its ends cut.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, Self, TypeVar, cast

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import EARLIEST, LATEST
from streameval.monitor.settings import Settings
from streameval.monitor.storage.chunks import CHUNK_ROWS, Chunks
from streameval.monitor.storage.origins import Grouping
from streameval.monitor.storage.records import RELABELLED, joined
from streameval.monitor.storage.summaries import aggregates
from streameval.monitor.storage.summaries.cache import Cache, Cached
from streameval.state.bounded.cells import Cells

Summary = TypeVar("Summary")

PAGE_CHUNKS = 1024
# With this many changes, the writer applies them to a page's summaries. The other bounds memory.
_MANY_CHANGES, _MOST_CHANGES = 2048, 32_768


@dataclass(frozen=True)
class Kind(Generic[Summary]):
    """One way to summarise rows."""

    name: Hashable
    of_rows: Callable[[Array], Summary]
    # The summary after some `RELABELLED` changes. None if labels do not concern it.
    relabelled: Callable[[Summary, Array], Summary] | None = None


def outcomes_kind(settings: Settings) -> Kind[Array]:
    return Kind(
        "outcome",
        partial(aggregates.outcomes_of, settings=settings),
        partial(aggregates.relabelled_outcomes, settings=settings),
    )


def peaks_kind(settings: Settings) -> Kind[Array]:
    return Kind("peaks", partial(aggregates.peaks_of, settings=settings))


def stretches_kind(settings: Settings) -> Kind[Array]:
    def of_rows(rows: Array) -> Array:
        return aggregates.stretches_of(aggregates.peaks_of(rows, settings), settings)

    return Kind("stretches", of_rows)


def cells_kind(settings: Settings, grouping: Grouping, max_bytes: int | None) -> Kind[Cells]:
    def of_rows(rows: Array) -> Cells:
        parts = grouping.of_origin[rows["origin"]] if len(grouping.names) > 1 else None
        return aggregates.cells_of(rows, parts, max_bytes, settings)

    def relabelled(cells: Cells, changes: Array) -> Cells:
        parts = grouping.of_origin[changes["origin"]]
        return aggregates.relabelled_cells(cells, changes, parts, max_bytes, settings)

    return Kind((grouping.fields, max_bytes), of_rows, relabelled)


@dataclass(frozen=True)
class Page:
    """Adding or removing rows makes a new edition, which no cached summary fits.

    A new label does not: applying it to a summary is far cheaper than remaking that.
    """

    number: int
    first: int
    last: int
    edition: object = field(default_factory=object)
    change_count: int = 0  # how many labels have changed in this edition
    changes: Array = field(default_factory=lambda: np.empty(0, RELABELLED))  # the latest of those
    is_prepared: bool = False  # whether the writer has summarised this edition

    @property
    def chunks(self) -> range:
        return range(self.number * PAGE_CHUNKS, (self.number + 1) * PAGE_CHUNKS)

    def renewed(self) -> "Page":
        return Page(self.number, self.first, self.last)


def _by_page(keys: Array, rows: Array) -> Iterator[tuple[int, Array]]:
    numbers = keys // (PAGE_CHUNKS * CHUNK_ROWS)
    for number in np.unique(numbers).tolist():
        yield number, rows.take(np.flatnonzero(numbers == number))


@dataclass(frozen=True)
class Pages:
    """A stream's pages by their numbers. They are immutable, so that a snapshot shares them."""

    by_number: Mapping[int, Page]

    @classmethod
    def stored(cls, chunks: Chunks) -> Self:
        return cls({span[0]: Page(*span) for span in chunks.spans(PAGE_CHUNKS, range(2**62))})

    @property
    def first(self) -> int:
        """The time of the oldest row."""
        return min((page.first for page in self.by_number.values()), default=LATEST)

    def overlapping(self, start: int, end: int) -> list[Page]:
        return [p for p in self.by_number.values() if p.first < end and p.last >= start]

    def replacing(self, pages: Iterable[Page]) -> "Pages":
        return Pages({**self.by_number, **{page.number: page for page in pages}})

    def renewing(self, start: int, end: int) -> "Pages":
        return self.replacing(page.renewed() for page in self.overlapping(start, end))

    def reloading(self, pages: Iterable[Page], chunks: Chunks) -> "Pages":
        """After rows were removed from these pages."""
        kept = dict(self.by_number)
        for page in pages:
            if spans := chunks.spans(PAGE_CHUNKS, page.chunks):
                kept[page.number] = Page(*spans[0])
            else:
                del kept[page.number]
        return Pages(kept)

    def with_rows(self, keys: Array, rows: Array) -> "Pages":
        changed = []
        for number, own in _by_page(keys, rows):
            first, last = int(own["time"].min()), int(own["time"].max())
            if page := self.by_number.get(number):
                first, last = min(first, page.first), max(last, page.last)
            changed.append(Page(number, first, last))
        return self.replacing(changed)

    def with_changes(self, keys: Array, changes: Array) -> "Pages":
        changed = []
        for number, own in _by_page(keys, changes):
            page = self.by_number[number]
            latest = joined([page.changes, own], RELABELLED)[-_MOST_CHANGES:].copy()
            changed.append(replace(page, change_count=page.change_count + len(own), changes=latest))
        return self.replacing(changed)

    def stalest(self) -> Page | None:
        """The full page that reads would gain most from having summarised, if there is one."""
        full = sorted(self.by_number.values(), key=lambda page: -page.number)[1:]
        stale = [page for page in full if not page.is_prepared or len(page.changes) > _MANY_CHANGES]
        return max(stale, key=lambda page: (not page.is_prepared, len(page.changes)), default=None)


class PageReader:
    """Reads one stream's pages, as they are at one moment. `with_truth` gives rows the labels that
    count."""

    def __init__(
        self, stream: int, chunks: Chunks, with_truth: Callable[[Array], Array], cache: Cache
    ) -> None:
        self._stream, self.chunks, self.with_truth, self._cache = stream, chunks, with_truth, cache
        # A period usually cuts two pages, whose rows it needs for each kind of summary.
        self._latest: dict[tuple[int, int, int], Array] = {}

    def rows(self, page: Page, start: int = EARLIEST, end: int = LATEST + 1) -> Array:
        return self.with_truth(self.chunks.between(page.chunks, start, end))

    def _rows_again(self, page: Page, start: int = EARLIEST, end: int = LATEST + 1) -> Array:
        if (key := (page.number, start, end)) not in self._latest:
            self._latest = dict([*self._latest.items()][-1:]) | {key: self.rows(page, start, end)}
        return self._latest[key]

    def summary(self, page: Page, kind: Kind[Summary], start: int, end: int) -> Summary:
        """That of the page's rows from `start` up to `end`."""
        if page.first < start or end <= page.last:
            return kind.of_rows(self._rows_again(page, start, end))
        return self._of_whole(page, kind)

    def _of_whole(self, page: Page, kind: Kind[Summary]) -> Summary:
        key = self._stream, page.number, kind.name
        cached = self._cache.get(key, page.edition)
        missed = page.change_count - cached.change_count if cached and kind.relabelled else 0
        if missed < 0:  # the writer has cached labels that came after this snapshot
            return kind.of_rows(self._rows_again(page))
        summary: Summary
        if cached is None or missed > len(page.changes):
            summary = kind.of_rows(self._rows_again(page))
        elif missed and kind.relabelled:
            summary = kind.relabelled(cached.summary, page.changes[-missed:])
        else:
            return cast(Summary, cached.summary)
        self._cache.put(key, Cached(summary, page.edition, page.change_count))
        return summary

    def prepared(self, page: Page, kinds: Iterable[Kind[Any]]) -> Page:
        """The page, once its summaries of these kinds are cached and up to date."""
        for kind in kinds:
            self._of_whole(page, kind)
        # A few changes stay, for the summaries of other kinds that reads have cached lately.
        return replace(page, changes=page.changes[-_MANY_CHANGES // 2 :].copy(), is_prepared=True)
