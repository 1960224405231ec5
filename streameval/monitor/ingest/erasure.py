"""Erasing rows: by their ids, or by their period, source and version."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from http import HTTPStatus
from itertools import pairwise
from typing import Self

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.numbers import is_out_of_range
from streameval.inputs.times import EARLIEST, LATEST, as_datetime
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.limits import HttpRefusal
from streameval.monitor.storage import ids
from streameval.monitor.storage.origins import Field
from streameval.monitor.storage.records import CHUNK_ROWS, TRACE, joined
from streameval.monitor.storage.summaries.pages import Pages
from streameval.monitor.storage.tags import UNTAGGED
from streameval.state.segments import Segments

_EVERY_STEP = range(EARLIEST, LATEST)


@dataclass
class Erasure:
    """What one request would remove from a stream. Nothing changes before `apply`."""

    stream: Stream
    keys: Array  # of the rows that are kept, ascending
    waiting: Sequence[str] = ()  # the ids of labels that have no row
    steps: range = range(0)  # in these, the folded rows of `origins` go whole
    origins: Sequence[int] = ()
    folded: int = 0  # how many rows those are
    traces: dict[int, Array] = field(default_factory=dict)  # by entry, flags for those that go

    @classmethod
    def of_ids(cls, stream: Stream, given: Iterable[str]) -> Self:
        """With their shadows, and with the labels that wait for any of them."""
        names = list(dict.fromkeys(given))
        tables, packed = stream.tables, ids.packed(names)
        keys = np.array(sorted(row.key for _, row in tables.chunks.find(packed)), np.int64)
        hashes = ids.hashes(packed)
        traces = _flagged_traces(stream, _EVERY_STEP, lambda own: np.isin(own["id_hash"], hashes))
        return cls(stream, keys, list(tables.waiting(names)), traces=traces)

    @classmethod
    def of_period(cls, stream: Stream, start: int, end: int, only: Mapping[Field, str]) -> Self:
        """Shadows too, and folded rows, of which no step may be cut."""
        keys, origins = [np.empty(0, np.int64)], stream.origins.matching(only)
        for page in stream.pages.overlapping(start, end):
            rows = stream.tables.chunks.between(page.chunks, start, end, ["key"])
            keys.append(rows["key"][np.isin(rows["origin"], origins)])
        step, folded = stream.settings.step, 0
        steps = range(start // step, -(-end // step))
        for outcomes in stream.rollups.outcomes(steps):
            outcomes = outcomes[np.isin(outcomes["origin"], origins)]
            starts = outcomes["step"] * step
            for cut in starts[(starts < start) | (starts + step > end)].tolist():
                raise _cuts_a_step(cut, cut + step)
            folded += int(outcomes["counts"].sum())
        traces = _flagged_traces(stream, steps, lambda own: np.isin(own["origin"], origins))
        return cls(stream, np.sort(np.concatenate(keys)), (), steps, origins, folded, traces)

    def counts(self) -> dict[str, int]:
        """A folded row that is erased by its id loses its trace, and stays in its step's sums."""
        traced = sum(int(flags.sum()) for flags in self.traces.values())
        return {
            "erased": len(self.keys) + self.folded,
            "waiting_labels": len(self.waiting),
            "still_counted": 0 if self.steps else traced,
        }

    def apply(self) -> None:
        """Remove it all in one transaction, which also notes that the file must be rewritten."""
        stream, tables = self.stream, self.stream.tables
        chunks = Segments.of_column(self.keys // CHUNK_ROWS)
        numbers = chunks.parts.tolist()
        touched = [
            p for p in stream.pages.by_number.values() if not {*p.chunks}.isdisjoint(numbers)
        ]
        with tables.transaction():
            for number, (start, end) in zip(numbers, pairwise(chunks.starts), strict=True):
                self._remove_kept_rows(number, self.keys[start:end])
            tables.drop_waiting(self.waiting)
            tables.drop_steps_of(self.steps, self.origins)
            for entry, flags in self.traces.items():
                tables.drop_traces(entry, flags)
            pages = stream.pages.reloading(touched, tables.chunks)
            left = _Remainder(stream, pages)
            unused = stream.origins.pairs.keys() - left.origins
            tables.drop_origins(unused)
            for tag, values in left.tag_values:
                tables.drop_tag_values(tag.slot, [UNTAGGED, *values] if values - {UNTAGGED} else [])
            progress = replace(
                left.progress.spanning(*_extent(stream, pages)).due(stream.settings),
                erased=stream.progress.erased + self.counts()["erased"],
                waiting_labels=stream.progress.waiting_labels - len(self.waiting),
                awaits_rewrite=True,
            )
            stream.save(progress)
            tags = tables.tags()

        stream.progress, stream.pages, stream.tags = progress, pages, tags
        stream.rollups = replace(stream.rollups, edition=object())
        stream.forget_origins(unused)

    def _remove_kept_rows(self, chunk: int, keys: Array) -> None:
        tables, every_time = self.stream.tables, (EARLIEST, LATEST + 1)
        tables.chunks.remove(
            range(chunk, chunk + 1), *every_time, lambda rows: np.isin(rows["key"], keys)
        )
        if self.stream.settings.signal == "firings":
            tables.drop_firings(keys.tolist())


def _flagged_traces(
    stream: Stream, steps: range, flag: Callable[[Array], Array]
) -> dict[int, Array]:
    entries = stream.tables.trace_entries(steps)
    flagged = ((entry, flag(joined([blob], TRACE))) for entry, blob in entries)
    return {entry: flags for entry, flags in flagged if flags.any()}


def _cuts_a_step(start: int, end: int) -> HttpRefusal:
    first, last = (as_datetime(time).isoformat() for time in (start, end))
    return HttpRefusal(
        HTTPStatus.CONFLICT,
        f"the rows from {first} to {last} are folded, and can only be erased together: "
        "move from or to to one of those times",
    )


class _Remainder:
    """What the rows that are left still use.

    The erased rows may have brought a source or a tag's value that names a customer, or the only
    scores that are logits.
    """

    def __init__(self, stream: Stream, pages: Pages) -> None:
        before, pairs = stream.progress, stream.origins.pairs
        self.origins = stream.tables.folded_origins()
        self.tag_values = [(tag, set[int]()) for tag in stream.tags.by_name.values()]
        # Whether a folded row was undecided can no longer be seen.
        versions = {pairs[origin].version for origin in self.origins}
        undecided = {name: at for name, at in before.undecided.items() if name in versions}
        self.progress = replace(before, undecided=undecided)
        fields = [tag.field for tag, _ in self.tag_values]
        for page in pages.by_number.values():
            rows = stream.tables.chunks.between(page.chunks, EARLIEST, LATEST + 1, fields)
            self.origins.update(_distinct(rows["origin"]))
            for tag, values in self.tag_values:
                values.update(_distinct(rows[tag.field]))
            if before.undecided:
                own = rows[rows["is_guess"] & is_out_of_range(rows["score"])]
                names = (pairs[origin].version for origin in own["origin"].tolist())
                each = zip(names, own["time"].tolist(), strict=True)
                self.progress = self.progress.with_undecided(each)


def _distinct(numbers: Array) -> list[int]:
    return list(np.flatnonzero(np.bincount(numbers)).tolist())


def _extent(stream: Stream, pages: Pages) -> tuple[int | None, int | None]:
    """The values of `Progress.oldest` and `Progress.newest`."""
    if stream.settings.signal == "firings":
        return (pages.first, stream.tables.last_firing_end()) if pages.by_number else (None, None)
    ends = [page.last for page in pages.by_number.values()]
    if (step := stream.tables.last_step()) is not None:
        ends.append(min((step + 1) * stream.settings.step - 1, stream.progress.newest or LATEST))
    return None, max(ends, default=None)
