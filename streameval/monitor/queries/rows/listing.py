"""The rows of a period in order of time, some at a time."""

import re
from typing import NamedTuple, Self

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import listing
from streameval.inputs.times import EARLIEST, LATEST, as_datetime
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries import notes
from streameval.monitor.queries.labels.delay import Periods
from streameval.monitor.queries.period import Period
from streameval.monitor.queries.rows import outcomes
from streameval.monitor.storage.records import ROW, joined
from streameval.monitor.storage.summaries.kinds import outcomes_kind
from streameval.monitor.storage.summaries.pages import Page

_KEYED_ROW = np.dtype([*ROW.descr, ("key", "<i8")])
_KEYED_FIELDS = list(_KEYED_ROW.names or ())


class Cursor(NamedTuple):
    """A row's place in the order, which holds no id, and stays valid while rows come and go."""

    time: int
    key: int

    @classmethod
    def read(cls, text: str) -> Self:
        if not (found := re.fullmatch("(-?[0-9]{1,18})_([0-9]{1,18})", text)):
            raise InputError("after must be the value of next in the last answer")
        return cls(int(found[1]), int(found[2]))

    def __str__(self) -> str:
        return f"{self.time}_{self.key}"


class RowListing:
    """A selection of rows. Its times are fixed, so a window does not move during a long export."""

    def __init__(
        self,
        period: Period,
        outcome: outcomes.Outcome | None,
        classes: dict[str, str],
        newest_first: bool,
    ) -> None:
        """`classes` has the class that a row must have as its "label", or as "predicted"."""
        settings, (whole, labelled, recent) = period.stream.settings, Periods.of(period)
        self._only, self._sign = period.only, -1 if newest_first else 1
        self._outcome = None if outcome is None else outcomes.number_of(outcome, settings)
        self._classes = {
            "truth" if field == "label" else field: _class_number(period.stream, field, name)
            for field, name in classes.items()
        }
        # Under a label delay, these are the times of the rows that `metrics` counts.
        periods = [whole] if outcome is None else [labelled]
        if recent and outcome == "pending":
            periods.append(recent)
        self._spans = [(one.start, one.end) for one in periods]
        self.notes = [*notes.unknown_names(period), *_of_folding(periods[0])]
        if recent and outcome not in (None, "pending"):
            due = as_datetime(max(labelled.end, EARLIEST)).isoformat()
            self.notes.append(f"Rows from {due} on are left out, as their labels are not yet due.")

    def read(self, stream: Stream, after: Cursor | None, limit: int) -> tuple[Array, Cursor | None]:
        """The next rows with their keys, and the place of the last if there are more.

        Pages are read in order of their times, until no further one can have a row in reach.
        """
        period, sign = Period(stream, only=self._only), self._sign
        start, end = min(own for own, _ in self._spans), max(own for _, own in self._spans)
        if after and sign > 0:
            start = max(start, after.time)
        elif after:
            end = min(end, after.time + 1)

        def nearest(page: Page) -> int:
            return min(sign * page.first, sign * page.last)

        pages = [] if period.tagged is None else stream.pages.overlapping(start, end)
        is_selected = np.zeros(len(period.is_shadow), bool)
        is_selected[period.origins] = True
        best, reach = joined([], _KEYED_ROW), LATEST - EARLIEST
        for page in sorted(pages, key=nearest):
            if nearest(page) > reach:
                break
            details = "key", *self._classes
            pieces = [
                stream.tables.chunks.between(numbers, start, end, details, period.tagged)
                for numbers in self._chunks_to_read(page, is_selected, stream)
            ]
            if not pieces:
                continue
            rows = stream.reader().with_truth(joined(pieces, pieces[0].dtype))
            flags = is_selected[rows["origin"]] & self._matching(rows, stream)
            if after:
                flags &= (rows["time"] != after.time) | (sign * rows["key"] > sign * after.key)
            own = np.flatnonzero(flags)
            own = own[np.lexsort((sign * rows["key"][own], sign * rows["time"][own]))[: limit + 1]]
            best = joined([best, rows[own][_KEYED_FIELDS].astype(_KEYED_ROW)], _KEYED_ROW)
            best = best[np.lexsort((sign * best["key"], sign * best["time"]))[: limit + 1]]
            if len(best) > limit:
                reach = sign * int(best["time"][-1])
        rows = best[:limit]
        last = Cursor(int(rows["time"][-1]), int(rows["key"][-1])) if len(best) > limit else None
        return rows, last

    def _chunks_to_read(self, page: Page, is_selected: Array, stream: Stream) -> list[range]:
        """Misses may be a few among millions. The page's cached counts tell in which steps."""
        settings = stream.settings
        entries = stream.reader().summary(page, outcomes_kind(settings), EARLIEST, LATEST + 1)
        has_any = outcomes.may_have(entries["counts"], self._outcome, settings)
        steps = np.unique(entries["step"][has_any & is_selected[entries["origin"]]])
        numbers, firsts, lasts = np.array(stream.tables.chunks.spans(1, page.chunks)).T
        before = steps.searchsorted(firsts // settings.step)
        numbers = numbers[before < steps.searchsorted(lasts // settings.step, "right")]
        runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
        return [range(run[0], run[-1] + 1) for run in runs if len(run)]

    def _matching(self, rows: Array, stream: Stream) -> Array:
        times, flags = rows["time"], np.zeros(len(rows), bool)
        for start, end in self._spans:
            flags |= (times >= start) & (times < end)
        for field, number in self._classes.items():
            flags &= rows[field] == number
        if self._outcome is not None:
            flags &= outcomes.numbers(rows, stream) == self._outcome
        return flags


def _class_number(stream: Stream, field: str, name: str) -> int:
    classes = stream.settings.classes
    if not classes:
        raise InputError(f"{field}= is for a stream of classes: select by outcome")
    if name not in classes:
        raise InputError(f"{field} must be one of {listing(classes)}, not {describe(name)}")
    return classes.index(name)


def _of_folding(period: Period) -> list[str]:
    if not period.has_rollups:
        return []
    end = as_datetime(period.stream.progress.folded_to or 0).isoformat()
    return [f"Rows before {end} are folded. They count in the figures, but cannot be listed."]
