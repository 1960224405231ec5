"""Changes to one stream. Each is committed to the database before it is applied in memory."""

import logging
import sqlite3
import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from http import HTTPStatus
from typing import Any

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import EARLIEST, LATEST, as_datetime, duration_text
from streameval.monitor import limits
from streameval.monitor.ingest import ageing, payloads
from streameval.monitor.ingest.arrivals import Arrivals
from streameval.monitor.ingest.incidents import Span, changed_by, with_truth
from streameval.monitor.ingest.joining import Correct, LabelJoin
from streameval.monitor.ingest.progress import Progress, fresh_stamps
from streameval.monitor.ingest.rejections import Rejections
from streameval.monitor.local_time import dividing_step
from streameval.monitor.settings import Settings
from streameval.monitor.storage.origins import OriginField, Origins
from streameval.monitor.storage.records import (
    DETAILS,
    ROW,
    Packed,
    are_right,
    columns_of,
    joined,
    no_details,
    widened,
)
from streameval.monitor.storage.summaries import by_tag, kinds
from streameval.monitor.storage.summaries.bins import Bins
from streameval.monitor.storage.summaries.cache import Cache
from streameval.monitor.storage.summaries.kinds import SummaryKind
from streameval.monitor.storage.summaries.pages import PageReader, Pages
from streameval.monitor.storage.summaries.rollups import Rollups
from streameval.monitor.storage.tables import StreamTables

# The writer summarises at most one page for so many items, which costs far less than storing them.
_ITEMS_FOR_A_PAGE = 8192
# With more groups than this, the cells of a page are nearly as many as its rows.
_MOST_PREPARED_GROUPS = 16


class Stream:
    def __init__(
        self, tables: StreamTables, settings: Settings, progress: Progress, cache: Cache
    ) -> None:
        self.tables, self.settings, self.progress = tables, settings, progress
        self.name, self.origins = tables.name, Origins(tables.origins())
        self.tags = tables.tags()
        # Each change replaces the whole mapping, since snapshots share it.
        self.incidents: Mapping[str, Span] = {e[0]: Span(*e[1:]) for e in tables.incidents()}
        self.pages, self.rollups = Pages.stored(tables.chunks), Rollups(tables, cache)
        self.writes = 0  # since the monitor started, counting those that failed
        self.memo: dict[str, Any] = {}  # what one read keeps for the next, shared by the snapshots
        # By origin. It is not saved, so after a restart a stuck timestamp counts once more.
        self._last_stamps: dict[int, int] = {}
        self._items_since_a_page = 0

    def snapshot(self, reader: sqlite3.Connection) -> "Stream":
        """A copy to read from, which no later change reaches. `reader` must be pinned."""
        taken = copy(self)
        taken.tables = self.tables.through(reader)
        taken.rollups = replace(self.rollups, tables=taken.tables)
        return taken

    def reader(self, tagged: Mapping[str, int] | None = None) -> PageReader:
        tables, cache = self.tables, self.rollups.cache
        return PageReader(tables.number, tables.chunks, self._with_truth, cache, tagged or {})

    def _with_truth(self, rows: Array) -> Array:
        return with_truth(rows, self.settings.truth, self.incidents.values(), self.origins)

    def paired(
        self, a: Collection[int], b: Collection[int], start: int, details: Collection[str] = ()
    ) -> tuple[Array, Array]:
        """The kept rows of two sets of origins that share their ids, aligned, from a time on."""
        sides: tuple[list[Array], list[Array]] = [], []
        for page in self.pages.overlapping(start, LATEST + 1):
            rows = self.reader().rows(page, start, details=details)
            for side, origins in zip(sides, (a, b), strict=True):
                side.append(rows.take(np.flatnonzero(np.isin(rows["origin"], list(origins)))))
        layout = np.dtype([*ROW.descr, *((name, DETAILS[name]) for name in sorted(details))])
        of_a, of_b = (joined(side, layout) for side in sides)
        _, in_a, in_b = np.intersect1d(of_a["id_number"], of_b["id_number"], True, True)
        return of_a.take(in_a), of_b.take(in_b)

    def save(self, progress: Progress) -> None:
        """Write the settings and this progress. Call it within a transaction."""
        self.writes += 1
        self.tables.put_stream(self.settings.as_json, progress.stored())

    def add_predictions(
        self, batch: Sequence[payloads.Prediction], rejections: Rejections | None = None
    ) -> dict[str, int]:
        return self.add_arrivals(Arrivals(batch, self.settings, rejections or Rejections()))

    def add_arrivals(self, arrivals: Arrivals) -> dict[str, int]:
        return {"accepted": len(self._add(arrivals, self.progress.cutoff, is_history=False).new)}

    def add_history(self, arrivals: Arrivals) -> dict[str, int]:
        """Add rows from files. Their order means nothing, and their labels may be corrections."""
        join = self._add(arrivals, keeps_from(arrivals.settings, self.progress), is_history=True)
        return {"accepted": len(join.new), "labels": join.joined}

    def _add(self, arrivals: Arrivals, cutoff: int | None, *, is_history: bool) -> LabelJoin:
        self.settings = arrivals.settings  # the first rows may decide the signal
        for index in arrivals.before(cutoff):
            what = f"time {as_datetime(int(arrivals.times[index])).isoformat()}"
            arrivals.reject(index, self._past_retention(what, cutoff or 0))
        join = self._join(arrivals.ids, "once" if is_history else False)
        join.add_arrivals(arrivals)
        self._commit(join, is_history=is_history)
        return join

    def add_labels(
        self,
        batch: Sequence[payloads.Label],
        rejections: Rejections | None = None,
        correct: Correct = False,
    ) -> dict[str, int]:
        join = self._join([str(item["id"]) for item in batch], correct)
        join.add_labels(batch, rejections or Rejections())
        self._commit(join, is_history=False)
        waiting = join.labels - join.joined - join.withdrawn
        return {"accepted": join.labels, "waiting": waiting, "expired": join.expired}

    def _join(self, ids: Sequence[str], correct: Correct) -> LabelJoin:
        known = self.progress, self.origins, self.tags
        return LabelJoin(self.tables, self.settings, *known, ids, correct)

    def _past_retention(self, what: str, cutoff: int) -> limits.HttpRefusal:
        return limits.HttpRefusal(
            HTTPStatus.CONFLICT,
            f"{what} is past the retention of {duration_text(self.settings.retention)}: nothing "
            f"before {as_datetime(cutoff).isoformat()} is kept. To keep it, raise the setting "
            "retention",
        )

    def _commit(self, join: LabelJoin, *, is_history: bool) -> None:
        packed = Packed(join.new, join.described.details)
        origins = self.origins.including(join.origins.added)
        new = packed.array
        stamps, last_stamps = fresh_stamps(new, self._last_stamps)
        progress = replace(
            self.progress.counting(new["fired"], origins.are_shadows(new)),
            weighted=self.progress.weighted + join.described.weighted,
            labels=self.progress.labels + join.joined,
            waiting_labels=self.progress.waiting_labels + join.more_waiting,
            unmatched_labels=self.progress.unmatched_labels + join.expired,
        ).with_undecided(join.undecided)
        progress = progress.with_history(stamps) if is_history else progress.advanced(stamps)
        with self.tables.transaction():
            relabelled, old_labels = join.write(packed, progress.clock)
            if join.ends:  # an end can move back, when an alert that was still firing is resolved
                starts = [row.time for row, _ in join.ends]
                oldest = min(starts if progress.oldest is None else [progress.oldest, *starts])
                progress = replace(progress, oldest=oldest, newest=self.tables.last_firing_end())
            self.save(progress)

        self.progress, self.origins, self._last_stamps = progress, origins, last_stamps
        self.tags = join.described.tags
        changes = self._as_changes(relabelled, old_labels)
        self.pages = self.pages.with_changes(relabelled.keys, changes).with_rows(packed.keys, new)
        self.age()
        self._items_since_a_page += len(new) + len(changes)
        if self._items_since_a_page >= _ITEMS_FOR_A_PAGE and self.summarise_a_page():
            self._items_since_a_page = 0

    def _as_changes(self, rows: Packed, old_labels: Array) -> Array:
        """`RELABELLED` records, with the labels that count."""
        details = no_details(len(old_labels)) if rows.details is None else rows.details
        old_details, before = details.copy(), rows.array.copy()
        if rows.has_classes:
            old_details["truth"] = old_labels
        before["label"] = are_right(old_details) if rows.has_classes else old_labels
        old = {"old_label": self._with_truth(before)["label"], "old_truth": old_details["truth"]}
        return widened(self._with_truth(rows.array), columns_of(details) | old)

    def summarise_a_page(self, *, at_once: bool = False) -> bool:
        """Spare a later read this work, if any page needs it. Returns whether one did."""
        if page := self.pages.stalest():
            prepared = self.reader().prepared(page, list(self._usual_kinds()), at_once=at_once)
            self.pages = self.pages.replacing([prepared])
        return page is not None

    def _usual_kinds(self) -> Iterator[SummaryKind[Any]]:
        """The summaries that a long read needs: of all rows, by source, version and tag."""
        settings, progress = self.settings, self.progress
        yield kinds.outcomes_kind(settings)
        if settings.truth != "incidents":
            yield kinds.pooled_kind(settings, self.origins)
        if (length := dividing_step(settings.step, settings.zone)) != settings.step:
            yield kinds.outcomes_kind(replace(settings, step=length))
        if self.incidents or settings.truth == "incidents":
            yield kinds.stretches_kind(settings)
        all_count = settings.truth == "incidents" or settings.unlabelled == "negative"
        labelled = progress.predictions if all_count else progress.labels
        max_bytes = settings.max_bytes if labelled > settings.exact_rows else None
        live: list[OriginField] = ["role"] if self.origins.shadows else []
        for grouping in (
            self.origins.by(*live),
            self.origins.by("source", *live),
            self.origins.by("version"),
        ):
            if len(grouping.names) <= _MOST_PREPARED_GROUPS:
                yield kinds.cells_kind(settings, grouping, max_bytes)
        yield kinds.scores_kind(self.origins.by(*live), settings.max_bytes)
        if progress.weighted:
            yield kinds.weights_kind(settings)
            yield kinds.cells_kind(settings, self.origins.by(*live), max_bytes, weighted=True)
        if settings.classes:
            yield kinds.confusions_kind(Bins(None))
        for tag in self.tags.by_name.values():
            budget = max_bytes and by_tag.shared_budget(tag, settings)
            kind = by_tag.by_value_kind(settings, by_tag.bins_of(tag, self.origins), budget)
            yield kind.of_origins(~self.origins.is_shadow, (True,)) if live else kind

    def set_incident(self, name: str, new: Span | None) -> bool:
        """File or amend an incident, or withdraw it if `new` is None. Returns if it changed."""
        old, cutoff = self.incidents.get(name), self.progress.cutoff
        if new and not old:
            limits.require_within(
                len(self.incidents) + 1, limits.INCIDENTS, "incidents in a stream"
            )
        if new and cutoff is not None and new.last < cutoff:
            raise self._past_retention("the incident", cutoff)
        changed = changed_by(old, new) if self.settings.truth == "incidents" else []
        step = self.settings.step
        with self.tables.transaction():
            self.tables.drop_incidents([name])
            if new:
                self.tables.put_incident(name, *new)
            for first, last, source, _ in changed:
                origins = self.origins.of_source(source)
                self.tables.outdate(range(first // step, last // step + 1), origins)
            self.save(self.progress)

        self.incidents = {**self.incidents, name: new} if new else _without(self.incidents, [name])
        for span in changed:
            self.pages = self.pages.renewing(span.first, span.last + 1)
        return new != old

    def take_new_settings(self, before: Settings) -> None:
        """Store the settings, at the start. A first threshold decides the undecided rows."""
        settings, progress = self.settings, self.progress
        with self.tables.transaction():
            if progress.undecided and settings.threshold_is_set and not before.threshold_is_set:
                progress = self._decided()
            self.save(progress)
        self.progress = progress

    def _decided(self) -> Progress:
        progress, pairs, threshold = self.progress, self.origins.pairs, self.settings.threshold
        origins = [number for number in pairs if pairs[number].version in progress.undecided]
        fired = progress.fired
        for page in self.pages.by_number.values():
            changed = self.tables.chunks.fire_anew(page.chunks, origins, threshold)
            live = changed["fired"][~self.origins.are_shadows(changed)]
            fired += 2 * int(np.count_nonzero(live)) - len(live)
        # Only an older release folded such rows. Their counts stay those of the default threshold.
        folded = self.tables.origins_without_traces() if threshold != Settings.threshold else []
        undecided = {
            version: min(progress.undecided[version], (progress.folded_to or 0) - 1)
            for version in {pairs[number].version for number in folded} & {*progress.undecided}
        }
        return replace(progress, fired=fired, undecided=undecided)

    def age(self) -> None:
        """Fold and drop what has grown old. If that fails, the next batch retries."""
        due = self.progress.due(self.settings)
        kept_from = due.kept_from(self.settings)
        if kept_from is not None and (due != self.progress or self.pages.first < kept_from):
            try:
                self._age(due, kept_from)
            except sqlite3.OperationalError as error:
                logging.getLogger(__name__).warning("could not remove old rows: %s", error)

    def _age(self, due: Progress, kept_from: int) -> None:
        assert due.cutoff is not None and due.clock is not None
        old, tags = self.pages.overlapping(EARLIEST, kept_from), self.tags
        tables, cutoff, clock = self.tables, due.cutoff, due.clock
        past = [name for name, span in self.incidents.items() if span.last < cutoff]
        with tables.transaction():
            due, oldest_folded = ageing.remove_old_rows(
                tables, self.reader(), old, self.settings, self.origins, due
            )
            tables.drop_steps(cutoff // self.settings.step)
            tables.drop_incidents(past)
            unused = tables.origins_without_rows_since(cutoff // self.settings.step)
            tables.drop_origins(unused)
            if tags.has_unused(kept_from):
                tables.drop_tags(kept_from)
                tags = tables.tags()
            unmatched = tables.expire_waiting(cutoff, clock)
            due = replace(
                due,
                waiting_labels=due.waiting_labels - unmatched,
                unmatched_labels=due.unmatched_labels + unmatched,
            )
            self.save(due)
            remaining = self.pages.reloading(old, tables.chunks)

        was_read_to, self.progress, self.pages = self.progress.watermark, due, remaining
        self.tags = tags
        if past:
            self.incidents = _without(self.incidents, past)
        self.forget_origins(unused)
        if unused or (oldest_folded is not None and oldest_folded < (was_read_to or LATEST)):
            self.rollups = replace(self.rollups, edition=object())

    def forget_origins(self, numbers: Collection[int]) -> None:
        if numbers:  # this renumbers the groups of origins, so cached cells are out of date
            self.origins = self.origins.without(numbers)
            self.pages = self.pages.renewing(EARLIEST, LATEST + 1)


def keeps_from(settings: Settings, progress: Progress) -> int:
    """The time of the oldest row that the retention would keep if live rows came now."""
    at_present = replace(progress, clock=max(progress.clock or 0, time.time_ns() // 1000))
    return at_present.due(settings).cutoff or 0


def _without(incidents: Mapping[str, Span], names: Iterable[str]) -> dict[str, Span]:
    kept = dict(incidents)
    for name in names:
        kept.pop(name, None)
    return kept
