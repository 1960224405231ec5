"""Changes to one stream. Each is committed to the database before it is applied in memory."""

import hashlib
import logging
import sqlite3
import time
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import asdict, replace
from http import HTTPStatus
from itertools import islice
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.times import EARLIEST, LATEST, as_datetime, duration_text
from streameval.monitor import limits
from streameval.monitor.ingest import payloads
from streameval.monitor.ingest.incidents import Span, changed_by, inside
from streameval.monitor.ingest.joining import Join
from streameval.monitor.ingest.payloads import as_text
from streameval.monitor.ingest.progress import Progress, fresh_stamps
from streameval.monitor.settings import Settings
from streameval.monitor.storage.database import StreamTables
from streameval.monitor.storage.folded_steps import Cache, FoldedSteps, fold_rows
from streameval.monitor.storage.live_rows import PAGE_ROWS, LiveRows
from streameval.monitor.storage.origins import Origins
from streameval.monitor.storage.records import ROW, UNLABELLED, Row, joined


class Stream:
    def __init__(
        self, tables: StreamTables, settings: Settings, progress: Progress, cache: Cache
    ) -> None:
        self.tables, self.settings, self.progress = tables, settings, progress
        self.name, self.origins = tables.name, Origins(tables.origins())
        self.incidents = {name: Span(*span) for name, *span in tables.incidents()}  # type: ignore[arg-type]
        self.folded = FoldedSteps(tables, cache)
        self.live = LiveRows()
        self.memo: dict[str, Any] = {}  # what one read keeps for the next, shared by the snapshots
        # By origin. It is not saved, so after a restart a stuck timestamp counts once more.
        self._last_stamps: dict[int, int] = {}
        records = tables.records()
        while len(rows := joined(islice(records, PAGE_ROWS), ROW)):
            self.live.append(self._judged(rows))

    def snapshot(self, reader: sqlite3.Connection) -> "Stream":
        """A copy to read from, which no later change reaches. `reader` must be pinned."""
        taken = copy(self)
        taken.tables, taken.live = self.tables.through(reader), self.live.snapshot()
        taken.folded, taken.incidents = self.folded.through(taken.tables), dict(self.incidents)
        return taken

    def save(self, progress: Progress) -> None:
        """Write the settings and this progress. Call it within a transaction."""
        self.tables.put_stream(self.settings.written(), asdict(progress))

    def add_predictions(self, batch: Sequence[payloads.Prediction]) -> dict[str, int]:
        times = payloads.times_of(batch)
        self._refuse_future(times)
        mark = self.progress.mark
        if mark is not None and len(late := np.flatnonzero(times < mark)):
            if self.tables.has_batch(_digest(batch)):
                return {"accepted": 0}
            raise self._too_late(int(late[0]), int(times[late[0]]), mark)

        ids = [as_text(item["id"]) for item in batch]
        pairs = [(as_text(item.get("source")), as_text(item.get("version"))) for item in batch]
        origins, threshold = self.origins.including(pairs), self.settings.threshold
        join = Join(self.tables, ids, self.progress.waiting_labels > 0)
        key = self.tables.first_key + self.progress.predictions
        for item, name, stamp, pair in zip(batch, ids, times.tolist(), pairs, strict=True):
            score, fired = item["score"], item.get("fired")
            did_fire = score >= threshold if fired is None else bool(fired)
            row = Row(key, stamp, score, origins.numbers[pair], did_fire)
            key += join.add_prediction(name, row, fired is not None)
            if (label := item.get("label")) is not None:
                join.add_label(name, int(label), 0)
        self._commit(join, origins, batch)
        return {"accepted": len(join.new)}

    def add_labels(self, batch: Sequence[payloads.Label]) -> dict[str, int]:
        ids = [as_text(item["id"]) for item in batch]
        join = Join(self.tables, ids, self.progress.waiting_labels > 0)
        for item, name in zip(batch, ids, strict=True):
            join.add_label(name, int(item["label"]), item.get("revision") or 0)
        self._commit(join, self.origins, ())
        return {"accepted": join.labels, "waiting": join.labels - join.joined}

    def _refuse_future(self, times: Array) -> None:
        limit = self.settings.max_future
        if len(early := np.flatnonzero(times > time.time_ns() // 1000 + limit)):
            raise InputError(
                f"item {early[0]}: time {as_datetime(int(times[early[0]])).isoformat()} is more "
                f"than max_future, {duration_text(limit)}, ahead of the server's clock"
            )

    def _too_late(self, position: int, stamp: int, mark: int) -> limits.Refusal:
        return limits.Refusal(
            HTTPStatus.CONFLICT,
            f"item {position}: time {as_datetime(stamp).isoformat()} is past the label horizon of "
            f"{duration_text(self.settings.horizon)}. Rows before the mark, "
            f"{as_datetime(mark).isoformat()}, are folded, so it cannot be told from a retry. "
            "Send history oldest first across all sources, if need be to a new stream",
        )

    def _commit(self, join: Join, origins: Origins, batch: Sequence[payloads.Prediction]) -> None:
        if join.labels and self.settings.truth == "incidents":
            reason = f"stream {describe(self.name)} takes its truth from incidents, not labels"
            raise limits.Refusal(HTTPStatus.CONFLICT, reason)
        new, before = _as_array(join.new.values()), self.progress
        stamps, last_stamps = fresh_stamps(new, self._last_stamps)
        progress = replace(
            before,
            predictions=before.predictions + len(new),
            fired=before.fired + int(np.count_nonzero(new["fired"])),
            labels=before.labels + join.joined,
            waiting_labels=before.waiting_labels + join.more_waiting,
        ).advanced(stamps)
        with self.tables.transaction():
            join.write(progress.clock)
            if origins is not self.origins:
                self.tables.add_origins(origins.without(self.origins.pairs).pairs)
            # Folded rows lose their ids, so a retry of this batch must be known by its digest.
            mark = progress.due(self.settings).mark
            if mark is not None and (new["time"] < mark).any():
                self.tables.add_batch(_digest(batch), int(new["time"].max()))
            self.save(progress)

        self.progress, self.origins, self._last_stamps = progress, origins, last_stamps
        for page, rows in self.live.by_page(self._judged(_as_array(join.labelled.values()))):
            page.add_labels(rows)
        for page, rows in self.live.by_page(self._judged(_as_array(join.revised.values()))):
            page.relabel(rows)
        self.live.append(self._judged(new))
        self.fold()

    def _judged(self, rows: Array) -> Array:
        """Set the rows' labels, in place, to those that count under the `truth` setting."""
        if self.settings.truth == "incidents":
            rows["label"] = inside(rows, self.incidents.values(), self.origins)
        elif self.settings.truth == "verdicts":
            rows["label"][~rows["fired"]] = UNLABELLED
        return rows

    def set_incident(self, name: str, new: Span | None) -> None:
        """File or amend an incident, or withdraw it if `new` is None."""
        old, floor = self.incidents.get(name), self.progress.floor
        if new and not old:
            limits.require_within(
                len(self.incidents) + 1, limits.INCIDENTS, "incidents in a stream"
            )
        if new and floor is not None and new.last < floor:
            raise limits.Refusal(
                HTTPStatus.CONFLICT,
                f"the incident is past the retention: nothing before "
                f"{as_datetime(floor).isoformat()} is kept",
            )
        changed = changed_by(old, new) if self.settings.truth == "incidents" else []
        step = self.settings.step
        with self.tables.transaction():
            self.tables.drop_incidents([name])
            if new:
                self.tables.put_incident(name, *new)
            for first, last, source in changed:
                origins = self.origins.of_source(source)
                self.tables.outdate(range(first // step, last // step + 1), origins)
            self.save(self.progress)

        self.incidents.pop(name, None)
        if new:
            self.incidents[name] = new
        for span in changed:
            self._judge_again(span)

    def _judge_again(self, span: Span) -> None:
        for page in self.live.overlapping(span.first, span.last + 1):
            rows = page.between(span.first, span.last + 1)
            rows = rows[np.isin(rows["origin"], self.origins.of_source(span.source))]
            before = rows["label"].copy()
            if (self._judged(rows)["label"] != before).any():
                page.relabel(rows)

    def fold(self) -> None:
        """Fold the rows before the mark. On failure they stay live, and the next batch retries."""
        due = self.progress.due(self.settings)
        if due != self.progress:
            try:
                self._fold(due)
            except sqlite3.OperationalError as error:
                logging.getLogger(__name__).warning("could not fold old rows: %s", error)

    def _fold(self, due: Progress) -> None:
        assert due.mark is not None and due.floor is not None and due.clock is not None
        mark, first_step = due.mark, due.floor // self.settings.step
        rows = self.live.between(EARLIEST, mark)
        unlabelled = rows["label"] == UNLABELLED
        expired = unlabelled & rows["fired"] if self.settings.truth == "verdicts" else unlabelled
        past = [name for name, span in self.incidents.items() if span.last < due.floor]
        with self.tables.transaction():
            self.tables.drop_predictions(rows["key"].tolist())
            self.tables.add_steps(fold_rows(rows, self.settings) if len(rows) else [])
            self.tables.drop_steps(first_step)
            self.tables.drop_batches(mark)
            self.tables.drop_incidents(past)
            unused = self.tables.origins_last_folded_before(first_step)
            for page in self.live.pages if unused else ():
                unused -= set(np.unique(page.between(mark, LATEST + 1)["origin"]).tolist())
            self.tables.drop_origins(unused)
            unmatched = self.tables.expire_waiting(due.floor, due.clock)
            due = replace(
                due,
                expired=due.expired + int(np.count_nonzero(expired)),
                waiting_labels=due.waiting_labels - unmatched,
                unmatched_labels=due.unmatched_labels + unmatched,
            )
            self.save(due)

        self.progress = due
        self.live.drop_before(mark)
        self.folded.forget(first_step)
        for name in past:
            del self.incidents[name]
        if unused:  # this renumbers the groups of origins, so cached aggregates are out of date
            self.origins = self.origins.without(unused)
            self.folded.forget()
            for page in self.live.pages:
                page.forget_aggregates()


def _as_array(rows: Iterable[Row]) -> Array:
    return joined([row.packed() for row in rows], ROW)


def _digest(batch: Sequence[payloads.Prediction]) -> bytes:
    return hashlib.sha256(payloads.PREDICTIONS.dump_json(list(batch))).digest()
