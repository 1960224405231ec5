"""Changes to one stream. Each is committed to the database before it is applied in memory."""

import logging
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from http import HTTPStatus
from itertools import islice
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.inputs.times import EARLIEST, LATEST, as_datetime, duration_text
from streameval.monitor import limits
from streameval.monitor.ingest import payloads
from streameval.monitor.ingest.arrivals import Arrivals
from streameval.monitor.ingest.backfill import Backfill
from streameval.monitor.ingest.incidents import Span, changed_by, with_truth
from streameval.monitor.ingest.joining import LabelJoin
from streameval.monitor.ingest.progress import Progress, fresh_stamps
from streameval.monitor.ingest.rejections import Rejections
from streameval.monitor.settings import Settings
from streameval.monitor.storage.aggregates import entries_of
from streameval.monitor.storage.database import StreamTables
from streameval.monitor.storage.extents import extents_of
from streameval.monitor.storage.origins import Origins
from streameval.monitor.storage.raw_rows import PAGE_ROWS, Page, RawRows
from streameval.monitor.storage.records import ROW, UNLABELLED, Packed, joined
from streameval.monitor.storage.rollups import Cache, Rollups, rollups_of


class Stream:
    def __init__(
        self, tables: StreamTables, settings: Settings, progress: Progress, cache: Cache
    ) -> None:
        self.tables, self.settings, self.progress = tables, settings, progress
        self.name, self.origins = tables.name, Origins(tables.origins())
        # Each change replaces the whole mapping, since snapshots share it.
        self.incidents: Mapping[str, Span] = {e[0]: Span(*e[1:]) for e in tables.incidents()}
        self.rollups = Rollups(tables, cache)
        self.raw = RawRows()
        self.writes = 0  # since the monitor started, counting those that failed
        self.memo: dict[str, Any] = {}  # what one read keeps for the next, shared by the snapshots
        # By origin. It is not saved, so after a restart a stuck timestamp counts once more.
        self._last_stamps: dict[int, int] = {}
        records = tables.records()
        while len(rows := joined(islice(records, PAGE_ROWS), ROW)):
            self.raw.append(self._with_truth(rows))

    def snapshot(self, reader: sqlite3.Connection) -> "Stream":
        """A copy to read from, which no later change reaches. `reader` must be pinned."""
        taken = copy(self)
        taken.tables, taken.raw = self.tables.through(reader), self.raw.snapshot()
        taken.rollups = self.rollups.through(taken.tables)
        return taken

    def save(self, progress: Progress) -> None:
        """Write the settings and this progress. Call it within a transaction."""
        self.writes += 1
        self.tables.put_stream(self.settings.as_json, progress.stored())

    def add_predictions(
        self, batch: Sequence[payloads.Prediction], rejections: Rejections | None = None
    ) -> dict[str, int]:
        return self.add_arrivals(Arrivals(batch, self.settings, rejections or Rejections()))

    def add_arrivals(self, arrivals: Arrivals) -> dict[str, int]:
        self.settings = arrivals.settings  # the first rows may decide the signal
        if late := arrivals.before(self.progress.watermark):
            if (rejected := self.tables.rejected_of_batch(arrivals.digest())) is not None:
                for index, status, reason in rejected:
                    arrivals.reject(index, limits.HttpRefusal(HTTPStatus(status), reason))
                return {"accepted": 0}
            for index in late:
                arrivals.reject(
                    index, self._too_late(int(arrivals.times[index]), self.progress.cutoff)
                )
        join = self._join(arrivals.ids)
        join.add_arrivals(arrivals, range(len(arrivals.ids)))
        self._commit(join, arrivals)
        return {"accepted": len(join.new)}

    def add_history(self, arrivals: Arrivals, split: bool) -> dict[str, int]:
        """Add rows of any age. `split` says that other requests have more rows of these steps."""
        before, self.settings = self.progress, arrivals.settings
        # This batch may move the clock. Rows that it would push past the retention are rejected.
        times = arrivals.times[arrivals.before(LATEST)].tolist()
        cutoff = before.with_history(times).due(self.settings).cutoff
        for index in arrivals.before(cutoff):
            arrivals.reject(index, self._too_late(int(arrivals.times[index]), cutoff))
        if old := arrivals.before(before.watermark):
            self._backfill(arrivals, old, split)
        join = self._join(arrivals.ids, correct=True)
        join.add_arrivals(arrivals, sorted(set(range(len(arrivals.ids))).difference(old)))
        self._commit(join, None, is_history=True)
        after = self.progress
        accepted = after.predictions + after.shadows - before.predictions - before.shadows
        return {"accepted": accepted, "labels": after.labels - before.labels}

    def _backfill(self, arrivals: Arrivals, indexes: list[int], split: bool) -> None:
        """Roll up rows from before the watermark at once, unless they may have come before."""
        ids = [arrivals.ids[index] for index in indexes]
        id_range = (min(ids), max(ids)) if split else None
        # This join is never written. It drops repeats, and finds the labels that wait.
        join = self._join(ids, correct=True)
        found = join.add_arrivals(arrivals, indexes)
        origins, indexes = self.origins.including(join.origins.added), list(found)
        rows = Packed(found.values()).array
        rows = with_truth(rows, self.settings.truth, self.incidents.values(), origins)
        backfill = Backfill(self.tables, origins, self.settings.step, rows, id_range)
        for position, reason in backfill.refused.items():
            arrivals.reject(indexes[position], InputError(reason))

        new = rows[backfill.new]
        used = set(np.unique(new["origin"]).tolist())
        added = {number: origin for number, origin in join.origins.added.items() if number in used}
        met = {arrivals.ids[index] for index in arrivals.remaining(indexes)} & set(join.matched)
        live = new[~origins.are_shadows(new)]
        labels = backfill.more_labels + int(np.count_nonzero(live["label"] != UNLABELLED))
        by_incidents = self.settings.truth == "incidents"
        progress = replace(
            self.progress.counting(new["fired"], origins.are_shadows(new)).with_undecided(
                join.undecided
            ),
            labels=self.progress.labels + (0 if by_incidents else labels),
            expired=self.progress.expired + self._expired(live),
            waiting_labels=self.progress.waiting_labels - len(met),
        )
        with self.tables.transaction():
            self.tables.add_origins(added)
            self.tables.drop_entries(backfill.replaced)
            for some in backfill.rounds():
                self._add_steps(some, id_range)
            self.tables.drop_waiting(met)
            self.tables.drop_outdated(backfill.whole if by_incidents and not split else ())
            self.save(progress)

        self.progress, self.origins = progress, self.origins.including(added)
        if len(new) or backfill.replaced:
            self.rollups.forget()

    def add_labels(
        self,
        batch: Sequence[payloads.Label],
        rejections: Rejections | None = None,
        correct: bool = False,
    ) -> dict[str, int]:
        ids, rejections = [str(item["id"]) for item in batch], rejections or Rejections()
        join = self._join(ids, correct)
        for index, (item, name) in enumerate(zip(batch, ids, strict=True)):
            try:
                join.add_label(name, int(item["label"]), item.get("revision"))
            except InputError as error:
                rejections.add(index, item["id"], error)
        self._commit(join, None)
        return {"accepted": join.labels, "waiting": join.labels - join.joined}

    def _join(self, ids: Sequence[str], correct: bool = False) -> LabelJoin:
        return LabelJoin(self.tables, self.settings, self.progress, self.origins, ids, correct)

    def _too_late(self, stamp: int, cutoff: int | None) -> limits.HttpRefusal:
        if cutoff is not None and stamp < cutoff:
            return _past_retention(f"time {as_datetime(stamp).isoformat()}", cutoff)
        watermark = self.progress.watermark
        assert watermark is not None
        return limits.HttpRefusal(
            HTTPStatus.CONFLICT,
            f"time {as_datetime(stamp).isoformat()} is past the label horizon of "
            f"{duration_text(self.settings.horizon)}. Rows before the watermark, "
            f"{as_datetime(watermark).isoformat()}, have lost their ids, so this row cannot be "
            "told from a retry. Load history with `streameval send`",
        )

    def _commit(self, join: LabelJoin, arrivals: Arrivals | None, is_history: bool = False) -> None:
        packed, origins = Packed(join.new), self.origins.including(join.origins.added)
        new, are_shadows = packed.array, origins.are_shadows(packed.array)
        changes = (Page.add_labels, join.labelled), (Page.relabel, join.revised)
        changed = {apply: Packed(rows.values()) for apply, rows in changes if rows}
        stamps, last_stamps = fresh_stamps(new, self._last_stamps)
        progress = replace(
            self.progress.counting(new["fired"], are_shadows).with_undecided(join.undecided),
            labels=self.progress.labels + join.joined,
            waiting_labels=self.progress.waiting_labels + join.more_waiting,
        )
        progress = progress.with_history(stamps) if is_history else progress.advanced(stamps)
        with self.tables.transaction():
            join.write(packed, are_shadows, changed.values(), progress.clock)
            if join.ends:  # an end can move back, when an alert that was still firing is resolved
                starts = [row.time for row, _ in join.ends]
                oldest = min(starts if progress.oldest is None else [progress.oldest, *starts])
                progress = replace(progress, oldest=oldest, newest=self.tables.last_firing_end())
            # Rolled-up rows lose their ids, so a retry of this batch must be known by its digest.
            watermark = progress.due(self.settings).watermark
            if arrivals and watermark is not None and (new["time"] < watermark).any():
                rejected = [(at, *why) for at, why in arrivals.rejections.of_valid.items()]
                self.tables.add_batch(arrivals.digest(), int(new["time"].max()), rejected)
            self.save(progress)

        self.progress, self.origins, self._last_stamps = progress, origins, last_stamps
        for apply, rows in changed.items():
            for page, own in self.raw.by_page(self._with_truth(rows.array)):
                # A row that was cached as a negative cannot just have its label added.
                (Page.relabel if self.settings.unlabelled == "negative" else apply)(page, own)
        self.raw.append(self._with_truth(new))
        self.roll_up()

    def _with_truth(self, rows: Array) -> Array:
        return with_truth(rows, self.settings.truth, self.incidents.values(), self.origins)

    def set_incident(self, name: str, new: Span | None) -> bool:
        """File or amend an incident, or withdraw it if `new` is None. Returns if it changed."""
        old, cutoff = self.incidents.get(name), self.progress.cutoff
        if new and not old:
            limits.require_within(
                len(self.incidents) + 1, limits.INCIDENTS, "incidents in a stream"
            )
        if new and cutoff is not None and new.last < cutoff:
            raise _past_retention("the incident", cutoff)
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
            self._relabel_within(span)
        return new != old

    def _relabel_within(self, span: Span) -> None:
        for page in self.raw.overlapping(span.first, span.last + 1):
            rows = page.between(span.first, span.last + 1)
            rows = rows[np.isin(rows["origin"], self.origins.of_source(span.source))]
            before = rows["label"].copy()
            if (self._with_truth(rows)["label"] != before).any():
                page.relabel(rows)

    def roll_up(self) -> None:
        """Roll up the rows before the watermark. If that fails, the next batch retries."""
        due = self.progress.due(self.settings)
        if due != self.progress:
            try:
                self._roll_up(due)
            except sqlite3.OperationalError as error:
                logging.getLogger(__name__).warning("could not roll up old rows: %s", error)

    def _roll_up(self, due: Progress) -> None:
        assert due.watermark is not None and due.cutoff is not None and due.clock is not None
        watermark, first_step = due.watermark, due.cutoff // self.settings.step
        rows = self.raw.between(EARLIEST, watermark)
        is_shadow = self.origins.are_shadows(rows)
        past = [name for name, span in self.incidents.items() if span.last < due.cutoff]
        with self.tables.transaction():
            self.tables.drop_rows("predictions", rows["key"][~is_shadow])
            self.tables.drop_rows("shadows", rows["key"][is_shadow])
            if self.settings.signal == "firings":
                self.tables.drop_rows("firings", rows["key"])
            self._add_steps(rows)
            self.tables.drop_steps(first_step)
            self.tables.drop_batches(watermark)
            self.tables.drop_incidents(past)
            unused = self.tables.origins_last_rolled_up_before(first_step)
            for page in self.raw.pages if unused else ():
                unused -= set(np.unique(page.between(watermark, LATEST + 1)["origin"]).tolist())
            self.tables.drop_origins(unused)
            unmatched = self.tables.expire_waiting(due.cutoff, due.clock)
            due = replace(
                due,
                expired=due.expired + self._expired(rows[~is_shadow]),
                waiting_labels=due.waiting_labels - unmatched,
                unmatched_labels=due.unmatched_labels + unmatched,
            )
            self.save(due)

        self.progress = due
        self.raw.drop_before(watermark)
        self.rollups.forget(first_step)
        if past:
            self.incidents = _without(self.incidents, past)
        if unused:  # this renumbers the groups of origins, so cached aggregates are out of date
            self.origins = self.origins.without(unused)
            self.rollups.forget()
            for page in self.raw.pages:
                page.forget_aggregates()

    def _add_steps(self, rows: Array, ids: tuple[str, str] | None = None) -> None:
        if len(rows):
            steps, _, places = entries_of(rows, self.settings.step)
            extents = extents_of(rows, places, len(steps))
            self.tables.add_steps(rollups_of(rows, self.settings), extents, ids)

    def _expired(self, rows: Array) -> int:
        """How many of these rows lack a label that they need."""
        awaited = rows["fired"] if self.settings.truth == "verdicts" else True
        return int(np.count_nonzero((rows["label"] == UNLABELLED) & awaited))


def _without(incidents: Mapping[str, Span], names: Iterable[str]) -> dict[str, Span]:
    kept = dict(incidents)
    for name in names:
        kept.pop(name, None)
    return kept


def _past_retention(what: str, cutoff: int) -> limits.HttpRefusal:
    reason = (
        f"{what} is past the retention: nothing before {as_datetime(cutoff).isoformat()} is kept"
    )
    return limits.HttpRefusal(HTTPStatus.CONFLICT, reason)
