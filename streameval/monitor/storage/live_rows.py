"""The rows that labels can still reach, in memory."""

import operator
from collections.abc import Callable, Hashable, Iterator
from itertools import groupby
from typing import Any, TypeVar

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.storage.records import ROW, joined

Summary = TypeVar("Summary")

PAGE_ROWS = 1 << 16


class Page:
    """Rows that arrived together, and their summaries until they change.

    First labels are set aside for a while, since what they add is cheaper than a new summary.
    """

    def __init__(self, rows: Array) -> None:
        self._rows = rows
        self._summaries: dict[Hashable, Any] = {}
        self.late = rows[:0]
        self.first_key = int(rows["key"][0])
        self.first, self.last = int(rows["time"].min()), int(rows["time"].max())

    def __len__(self) -> int:
        return len(self._rows)

    def summary(self, kind: Hashable, make: Callable[[Array], Summary]) -> Summary:
        """Of the rows without their `late` labels."""
        if kind not in self._summaries:
            self._summaries[kind] = make(self._rows)
        summary: Summary = self._summaries[kind]
        return summary

    def sum_of(
        self, kind: Hashable, pieces: list[Summary], add: Callable[[list[Summary]], Summary]
    ) -> Summary:
        """Of its own summary and those of the next pages. It is kept while none of them changes."""
        kept = self._summaries.get(("sum", kind))
        if not (kept and len(kept[0]) == len(pieces) and all(map(operator.is_, kept[0], pieces))):
            kept = self._summaries["sum", kind] = pieces, add(pieces)
        total: Summary = kept[1]
        return total

    def forget_summaries(self) -> None:
        self._summaries = {}

    def rows(self) -> Array:
        if len(self.late):
            late, self.late = self.late, self.late[:0]
            self.relabel(late)
        return self._rows

    def add_labels(self, rows: Array) -> None:
        self.late = joined([self.late, rows], ROW)
        if len(self.late) > PAGE_ROWS // 32:
            self.rows()

    def relabel(self, rows: Array) -> None:
        own = self.rows()
        own["label"][own["key"].searchsorted(rows["key"])] = rows["label"]
        self.forget_summaries()

    def between(self, start: int, end: int) -> Array:
        rows = self.rows()
        return rows.take(np.flatnonzero((rows["time"] >= start) & (rows["time"] < end)))


def in_bundles(
    pages: list[Page],
    kind: Hashable,
    make: Callable[[Array], Summary],
    add: Callable[[list[Summary]], Summary],
) -> Iterator[Summary]:
    """The summaries of the pages, with neighbours added up, so that a read has few to add."""
    for _, neighbours in groupby(pages, lambda page: page.first_key // (8 * PAGE_ROWS)):
        bundle = list(neighbours)
        pieces = [page.summary(kind, make) for page in bundle]
        yield bundle[0].sum_of(kind, pieces, add) if pieces[1:] else pieces[0]


class LiveRows:
    """Pages in the order of arrival, which is seldom far from the order of time."""

    def __init__(self) -> None:
        self.pages: list[Page] = []

    def append(self, rows: Array) -> None:
        if len(rows) and self.pages and len(self.pages[-1]) < PAGE_ROWS:
            rows = joined([self.pages.pop().rows(), rows], ROW)
        self.pages += [Page(rows[at : at + PAGE_ROWS]) for at in range(0, len(rows), PAGE_ROWS)]

    def by_page(self, rows: Array) -> Iterator[tuple[Page, Array]]:
        """Changed copies of stored rows, with the page that holds them."""
        places = np.searchsorted([page.first_key for page in self.pages], rows["key"], "right") - 1
        for place in np.unique(places).tolist():
            yield self.pages[place], rows.take(np.flatnonzero(places == place))

    def overlapping(self, start: int, end: int) -> list[Page]:
        return [page for page in self.pages if page.first < end and page.last >= start]

    def between(self, start: int, end: int) -> Array:
        return joined([page.between(start, end) for page in self.overlapping(start, end)], ROW)

    def split(self, start: int, end: int) -> tuple[list[Page], Array]:
        """The pages that lie within these times, and the rows within them of the others."""
        whole, cut = [], []
        for page in self.overlapping(start, end):
            if start <= page.first and page.last < end:
                whole.append(page)
            else:
                cut.append(page.between(start, end))
        return whole, joined(cut, ROW)

    def drop_before(self, time: int) -> None:
        self.pages = [
            page if page.first >= time else Page(page.between(time, page.last + 1))
            for page in self.pages
            if page.last >= time
        ]
