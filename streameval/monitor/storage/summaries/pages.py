"""The kept rows in pages: runs of rows that arrived together, and are summarised together.

Memory holds no rows, only each page's range of times and its cached summaries. A read adds up the
summaries of the pages that lie within its period, and reads the rows of those that its ends cut.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, cast

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import EARLIEST, LATEST
from streameval.monitor.storage.chunks import Chunks
from streameval.monitor.storage.records import CHUNK_ROWS, RELABELLED, UNLABELLED, joined
from streameval.monitor.storage.summaries.cache import Cache, Cached
from streameval.monitor.storage.summaries.kinds import Summary, SummaryKind

PAGE_CHUNKS = 1024
# With this many changes, the writer applies them to a page's summaries. The other bounds memory.
_MANY_CHANGES, _MOST_CHANGES = 2048, 32_768
# A write waits while a page is summarised, so the writer makes only so many summaries at once.
_KINDS_AT_ONCE = 5
# Finding the rows of a tag's value means reading all rows, so a read keeps so many of them.
_MOST_HELD_BYTES = 32 << 20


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
    kinds_prepared: int = 0  # how far it has come, until then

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
            # A score cannot be taken out of cells, so a withdrawn label needs a new edition.
            if ((own["label"] == UNLABELLED) & (own["old_label"] != UNLABELLED)).any():
                changed.append(page.renewed())
                continue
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
    count. It sees only the rows that have the values in `tagged`, which is by the tags' fields."""

    def __init__(
        self,
        stream: int,
        chunks: Chunks,
        with_truth: Callable[[Array], Array],
        cache: Cache,
        tagged: Mapping[str, int],
    ) -> None:
        self._stream, self.chunks, self.with_truth, self._cache = stream, chunks, with_truth, cache
        self._tagged = tagged
        # A period usually cuts two pages, whose rows it needs for each kind of summary.
        self._latest: dict[tuple[int, int, int], Array] = {}
        self._held: dict[tuple[int, int, int], Array] = {}
        self._details: set[str] = set()  # those that any summary has needed so far

    def expect(self, details: Iterable[str]) -> None:
        """Spare reading the rows again for each kind of summary that needs another field."""
        self._details.update(details)

    def rows(
        self, page: Page, start: int = EARLIEST, end: int = LATEST + 1, details: Iterable[str] = ()
    ) -> Array:
        """With these further fields of `WHOLE_ROW`."""
        rows = self.chunks.between(page.chunks, start, end, sorted(details), self._tagged)
        return self.with_truth(rows)

    def _afresh(
        self, page: Page, kind: SummaryKind[Summary], start: int = EARLIEST, end: int = LATEST + 1
    ) -> Summary:
        key = page.number, start, end
        rows = self._latest.get(key, self._held.get(key))
        if rows is None or not {*kind.details} <= {*(rows.dtype.names or ())}:
            self.expect(kind.details)
            rows = self.rows(page, start, end, self._details)
            self._held.pop(key, None)
            self._latest.pop(key, None)
            held = sum(some.nbytes for some in self._held.values())
            if self._tagged and held + rows.nbytes <= _MOST_HELD_BYTES:
                self._held[key] = rows
            else:
                self._latest = dict([*self._latest.items()][-1:]) | {key: rows}
        return kind.of_rows(rows)

    def summary(self, page: Page, kind: SummaryKind[Summary], start: int, end: int) -> Summary:
        """That of the page's rows from `start` up to `end`."""
        if page.first < start or end <= page.last:
            return self._afresh(page, kind, start, end)
        return self._of_whole(page, kind)

    def _of_whole(self, page: Page, kind: SummaryKind[Summary]) -> Summary:
        key = self._stream, page.number, kind.name, *sorted(self._tagged.items())
        cached = self._cache.get(key, page.edition)
        missed = page.change_count - cached.change_count if cached and kind.relabelled else 0
        if missed < 0:  # the writer has cached labels that came after this snapshot
            return self._afresh(page, kind)
        summary: Summary
        if cached is None or missed > len(page.changes):
            summary = self._afresh(page, kind)
        elif missed and kind.relabelled:
            changes = page.changes[-missed:]
            for name, value in self._tagged.items():
                changes = changes.take(np.flatnonzero(changes[name] == value))
            summary = kind.relabelled(cached.summary, changes) if len(changes) else cached.summary
        else:
            return cast(Summary, cached.summary)
        self._cache.put(key, Cached(summary, page.edition, page.change_count))
        return summary

    def prepared(
        self, page: Page, kinds: Sequence[SummaryKind[Any]], *, at_once: bool = False
    ) -> Page:
        """The page, once its summaries of these kinds, or the next few, are cached and current."""
        done = len(kinds) if page.is_prepared or at_once else page.kinds_prepared + _KINDS_AT_ONCE
        self.expect(name for kind in kinds[page.kinds_prepared : done] for name in kind.details)
        for kind in kinds[:done]:
            self._of_whole(page, kind)
        if done < len(kinds):
            return replace(page, kinds_prepared=done)
        # A few changes stay, for the summaries of other kinds that reads have cached lately.
        changes = page.changes[-_MANY_CHANGES // 2 :].copy()
        return replace(page, changes=changes, is_prepared=True, kinds_prepared=0)
