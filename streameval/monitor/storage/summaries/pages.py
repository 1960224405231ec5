"""The kept rows in pages: runs of rows that arrived together, and are summarised together.

Memory holds no rows, only each page's range of times and its cached summaries. A read adds up the
summaries of the pages that lie within its period, and reads the rows of those that its ends cut.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic, Self, TypeVar

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import LATEST
from streameval.monitor.settings import Settings
from streameval.monitor.storage.chunks import CHUNK_ROWS, Chunks
from streameval.monitor.storage.origins import Grouping
from streameval.monitor.storage.records import ROW, joined
from streameval.monitor.storage.summaries import aggregates
from streameval.monitor.storage.summaries.cache import Cache, Cached
from streameval.state.bounded.cells import Cells

Summary = TypeVar("Summary")

PAGE_CHUNKS = 1024
# With this many late labels a page is worth summarising again. The second limit bounds memory.
_MANY_LATE, _MOST_LATE = 2048, 32_768


@dataclass(frozen=True)
class Kind(Generic[Summary]):
    """One way to summarise rows."""

    name: Hashable
    of_rows: Callable[[Array], Summary]
    # What to add for rows that got their first label since. None if the summary must be remade.
    of_late_labels: Callable[[Array], Summary] | None


def outcomes_kind(settings: Settings) -> Kind[Array]:
    makers = aggregates.outcomes_of, aggregates.outcomes_of_late_labels
    return Kind("outcome", *(partial(make, settings=settings) for make in makers))


def peaks_kind(settings: Settings) -> Kind[Array]:
    make = partial(aggregates.peaks_of, settings=settings)
    return Kind("peaks", make, lambda rows: make(rows[:0]))


def cells_kind(settings: Settings, grouping: Grouping, max_bytes: int | None) -> Kind[Cells]:
    def make(rows: Array) -> Cells:
        parts = grouping.of_origin[rows["origin"]] if grouping.fields else None
        return aggregates.cells_of(rows, parts, max_bytes, settings)

    # A row that was summarised as a negative cannot be taken out of its cell again.
    late = None if settings.unlabelled == "negative" else make
    return Kind((grouping.fields, max_bytes), make, late)


@dataclass(frozen=True)
class Page:
    """A change to its rows makes a new edition, which no cached summary fits.

    A row's first label only joins `late`, since adding to a summary is cheaper than remaking it.
    """

    number: int
    first: int
    last: int
    edition: object = field(default_factory=object)
    late: Array = field(default_factory=lambda: np.empty(0, ROW))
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
        """After these rows were added, or had their labels corrected."""
        changed = []
        for number, own in _by_page(keys, rows):
            first, last = int(own["time"].min()), int(own["time"].max())
            if page := self.by_number.get(number):
                first, last = min(first, page.first), max(last, page.last)
            changed.append(Page(number, first, last))
        return self.replacing(changed)

    def with_first_labels(self, keys: Array, rows: Array) -> "Pages":
        changed = []
        for number, own in _by_page(keys, rows):
            page = self.by_number[number]
            late = joined([page.late, own], ROW)
            changed.append(page.renewed() if len(late) > _MOST_LATE else replace(page, late=late))
        return self.replacing(changed)

    def stalest(self) -> Page | None:
        """The full page that reads would gain most from having summarised, if there is one."""
        full = sorted(self.by_number.values(), key=lambda page: -page.number)[1:]
        stale = [page for page in full if not page.is_prepared or len(page.late) > _MANY_LATE]
        return max(stale, key=lambda p: len(p.late) if p.is_prepared else _MOST_LATE, default=None)


@dataclass(frozen=True)
class PageReader:
    """Reads one stream's pages. `with_truth` gives rows the labels that count."""

    stream: int
    chunks: Chunks
    with_truth: Callable[[Array], Array]
    cache: Cache

    def rows(self, page: Page, start: int, end: int) -> Array:
        return self.with_truth(self.chunks.between(page.chunks, start, end))

    def summaries(
        self, pages: Iterable[Page], kind: Kind[Summary], start: int, end: int
    ) -> Iterator[Summary]:
        """Pieces that add up to the summary of these pages' rows from `start` up to `end`."""
        late: list[Array] = []
        for page in pages:
            if page.first < start or end <= page.last:
                yield kind.of_rows(self.rows(page, start, end))
                continue
            key = self.stream, page.number, kind.name
            cached = self.cache.get(key, page.edition)
            if cached is None or not (kind.of_late_labels or cached.late_labels == len(page.late)):
                summary = kind.of_rows(self.rows(page, start, end))
                cached = self.cache.put(key, Cached(summary, page.edition, len(page.late)))
            late.append(page.late[cached.late_labels :])
            yield cached.summary
        if kind.of_late_labels and any(map(len, late)):
            yield kind.of_late_labels(joined(late, ROW))

    def prepared(self, page: Page, kinds: Iterable[Kind[Array] | Kind[Cells]]) -> Page:
        """A new edition of the page, whose summaries of these kinds are cached."""
        page = replace(page.renewed(), is_prepared=True)
        rows = self.rows(page, page.first, page.last + 1)
        for kind in kinds:
            key = self.stream, page.number, kind.name
            self.cache.put(key, Cached(kind.of_rows(rows), page.edition))
        return page
