"""Raw rows: those after the watermark, which can still get labels. They are kept in memory."""

import operator
from collections.abc import Callable, Hashable, Iterator
from copy import copy
from itertools import groupby
from typing import Any, TypeVar, cast

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.storage.records import ROW, joined

Aggregate = TypeVar("Aggregate")

PAGE_ROWS = 1 << 16


class Page:
    """Rows that arrived together, with their aggregates cached until the rows change.

    A row's first label waits in `late`, since correcting an aggregate is cheaper than remaking it.
    """

    def __init__(self, rows: Array) -> None:
        self._rows = rows
        self._aggregates: dict[Hashable, Any] = {}
        self._is_shared = False
        self.late = rows[:0]
        self.first_key = int(rows["key"][0])
        self.first, self.last = int(rows["time"].min()), int(rows["time"].max())

    def __len__(self) -> int:
        return len(self._rows)

    def snapshot(self) -> "Page":
        """A copy that shares the rows and their aggregates, until either page is relabelled."""
        self._is_shared = True
        return copy(self)

    def aggregate(self, kind: Hashable, make: Callable[[Array], Aggregate]) -> Aggregate:
        """The cached result of `make(rows)`. It leaves out the labels in `late`."""
        if kind not in self._aggregates:
            self._aggregates[kind] = make(self._rows)
        return cast(Aggregate, self._aggregates[kind])

    def sum_of(
        self, kind: Hashable, pieces: list[Aggregate], add: Callable[[list[Aggregate]], Aggregate]
    ) -> Aggregate:
        """The sum of this page's aggregate and its neighbours', cached until any piece changes."""
        kept = self._aggregates.get(("sum", kind))
        if not (kept and len(kept[0]) == len(pieces) and all(map(operator.is_, kept[0], pieces))):
            kept = self._aggregates["sum", kind] = pieces, add(pieces)
        return cast(Aggregate, kept[1])

    def forget_aggregates(self) -> None:
        self._aggregates = {}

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
        if self._is_shared:
            own = self._rows = joined([own], ROW)
            self._is_shared = False
        _copy_labels(rows, own)
        self.forget_aggregates()

    def between(self, start: int, end: int) -> Array:
        """A copy of the rows within these times, with all their labels."""
        rows, late = (_between(rows, start, end) for rows in (self._rows, self.late))
        _copy_labels(late, rows)
        return rows


def _between(rows: Array, start: int, end: int) -> Array:
    return rows.take(np.flatnonzero((rows["time"] >= start) & (rows["time"] < end)))


def _copy_labels(changed: Array, rows: Array) -> None:
    if len(changed):
        rows["label"][rows["key"].searchsorted(changed["key"])] = changed["label"]


def in_bundles(
    pages: list[Page],
    kind: Hashable,
    make: Callable[[Array], Aggregate],
    add: Callable[[list[Aggregate]], Aggregate],
) -> Iterator[Aggregate]:
    """The pages' aggregates, summed over groups of neighbours so that a read has few to add."""
    for _, neighbours in groupby(pages, lambda page: page.first_key // (8 * PAGE_ROWS)):
        bundle = list(neighbours)
        pieces = [page.aggregate(kind, make) for page in bundle]
        yield bundle[0].sum_of(kind, pieces, add) if pieces[1:] else pieces[0]


class RawRows:
    """Pages of rows in order of arrival, which is usually close to the order of their times."""

    def __init__(self) -> None:
        self.pages: list[Page] = []

    def snapshot(self) -> "RawRows":
        taken = RawRows()
        taken.pages = [page.snapshot() for page in self.pages]
        return taken

    def append(self, rows: Array) -> None:
        if len(rows) and self.pages and len(self.pages[-1]) < PAGE_ROWS:
            rows = joined([self.pages.pop().rows(), rows], ROW)
        self.pages += [Page(rows[at : at + PAGE_ROWS]) for at in range(0, len(rows), PAGE_ROWS)]

    def by_page(self, rows: Array) -> Iterator[tuple[Page, Array]]:
        """Split changed copies of stored rows by the page that holds the originals."""
        places = np.searchsorted([page.first_key for page in self.pages], rows["key"], "right") - 1
        for place in np.unique(places).tolist():
            yield self.pages[place], rows.take(np.flatnonzero(places == place))

    def overlapping(self, start: int, end: int) -> list[Page]:
        return [page for page in self.pages if page.first < end and page.last >= start]

    def between(self, start: int, end: int) -> Array:
        return joined([page.between(start, end) for page in self.overlapping(start, end)], ROW)

    def split(self, start: int, end: int) -> tuple[list[Page], Array]:
        """The pages wholly within these times, and the other pages' rows within these times."""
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
