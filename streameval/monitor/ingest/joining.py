"""Works out what a batch changes: drops retries, and matches labels to predictions."""

from collections.abc import Iterable, Sequence
from http import HTTPStatus
from itertools import compress

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.numbers import is_out_of_range
from streameval.monitor.ingest.arrivals import Arrivals, End
from streameval.monitor.ingest.payloads import HIGHEST_REVISION, Prediction, as_text
from streameval.monitor.ingest.progress import Progress
from streameval.monitor.limits import HttpRefusal
from streameval.monitor.settings import Settings
from streameval.monitor.storage.database import StreamTables
from streameval.monitor.storage.origins import LIVE, SHADOW, GrowingOrigins, Origins
from streameval.monitor.storage.records import UNLABELLED, Packed, Row


class LabelJoin:
    """Takes a batch's items one by one, and changes nothing until `write`.

    An item that is refused leaves no trace. The rows of one id, which are a live prediction and
    its shadows, always have the same label. With `correct`, a label that has no revision and
    differs from the known one gets the next revision.
    """

    def __init__(
        self,
        tables: StreamTables,
        settings: Settings,
        progress: Progress,
        origins: Origins,
        ids: Sequence[str],
        correct: bool = False,
    ) -> None:
        self._tables, self._settings, self._correct = tables, settings, correct
        self.origins = GrowingOrigins(origins)
        self._rows = tables.predictions(ids)
        self._shadows = tables.shadows(ids) if origins.shadows else {}
        self._waiting = tables.waiting(ids) if progress.waiting_labels else {}
        self._waited = len(self._waiting)
        self._takes_labels = settings.truth != "incidents"
        self._first_key = tables.first_key + progress.predictions + progress.shadows
        self._to_wait: dict[str, tuple[int, int]] = {}
        self._new_ids: list[str] = []
        self.matched: list[str] = []  # the ids whose waiting label met its prediction
        self.new: list[Row] = []
        self.undecided: list[tuple[str, int]] = []  # see `Progress.undecided`
        self.ends: list[tuple[Row, End]] = []
        # By key: stored rows that get their first label, and stored rows whose label is revised.
        self.labelled: dict[int, Row] = {}
        self.revised: dict[int, Row] = {}
        # How many of `add_label`'s labels were no retries, and how many labels met their rows.
        self.labels = self.joined = 0

    @property
    def more_waiting(self) -> int:
        return len(self._waiting) - self._waited

    def add_arrivals(self, arrivals: Arrivals, indexes: Sequence[int]) -> dict[int, Row]:
        """Add these items of a batch, or reject them. Returns the new rows by their index."""
        items, ids, times = arrivals.items, arrivals.ids, arrivals.times.tolist()
        threshold, key, rows, new = self._settings.threshold, self._first_key, self._rows, {}
        numbers: dict[tuple[object, ...], int] = {}  # of live origins, by the items' own fields
        met = {*self._shadows, *self._waiting}  # the known ids that `rows` may lack
        for index in arrivals.remaining(indexes):
            item, name = items[index], ids[index]
            score, fired, label = item["score"], item.get("fired"), item.get("label")
            spelled = item.get("source"), item.get("version"), item.get("shadow")
            did_fire = score >= threshold if fired is None else bool(fired)
            row = Row(key, times[index], score, numbers.get(spelled, -1), did_fire)
            # Most rows are live, new and of a known origin. Nothing more can be wrong with those.
            is_plain = row.origin >= 0 and name not in met and (label is None or self._takes_labels)
            if is_plain and rows.setdefault(name, row) is row:
                new[index] = row
                key += 1
                if label is not None:
                    row.label, row.revision = int(label), item.get("revision") or 0
                    self.joined += 1
                continue
            try:
                stored = self._add_prediction(name, row, item)
            except InputError as error:
                arrivals.reject(index, error)
                continue
            if not (item.get("shadow") or arrivals.ends):
                numbers[spelled] = stored.origin
            met.add(name)
            if stored is row:
                new[index] = row
                key += 1
            if arrivals.ends:
                self.ends.append((stored, arrivals.ends[index]))
        self.new, self._new_ids = list(new.values()), [ids[index] for index in new]
        if not self._settings.threshold_is_set:
            outside = is_out_of_range(np.array([row.score for row in self.new]))
            self.undecided = [
                (as_text(items[index].get("version")), times[index])
                for index in compress(new, outside.tolist())
                if items[index].get("fired") is None
            ]
        return new

    def _add_prediction(self, name: str, row: Row, item: Prediction) -> Row:
        """Returns `row`, or the stored row of which it is a retry."""
        role, label = SHADOW if item.get("shadow") else LIVE, item.get("label")
        origin = as_text(item.get("source")), as_text(item.get("version")), role
        row.origin = self.origins.numbers.get(origin, -1)
        if (known := self._of_version(name, origin[1], role)) is not None:
            _require_same(name, known, row, item.get("fired") is not None)
        rows = self._rows_of(name)
        revision = (
            None if label is None else self._revision(name, rows, label, item.get("revision"))
        )
        if known is None:
            if row.origin < 0:
                row.origin = self.origins.add(*origin)
            self._add_row(name, row, role, rows)
        if label is not None and revision is not None:
            self._set_label(name, self._rows_of(name), int(label), revision)
        return known or row

    def _of_version(self, name: str, version: str, role: str) -> Row | None:
        """The row that this one repeats or contradicts. An id has each version at most once."""
        if role is SHADOW and not version:
            raise InputError("a shadow needs a version, which tells it from the live prediction")
        for row in self._rows_of(name):
            if self.origins.version_of(row.origin) == version:
                return row
        return self._rows.get(name) if role is LIVE else None

    def _rows_of(self, name: str) -> list[Row]:
        live = [self._rows[name]] if name in self._rows else []
        return live + self._shadows[name] if name in self._shadows else live

    def _add_row(self, name: str, row: Row, role: str, others: list[Row]) -> None:
        if others:
            row.label, row.revision = others[0].label, others[0].revision
        elif name in self._waiting:
            row.label, row.revision = self._waiting.pop(name)
            self.matched.append(name)
            self.joined += 1
        if role is SHADOW:
            self._shadows.setdefault(name, []).append(row)
        else:
            self._rows[name] = row

    def add_label(self, name: str, label: int, revision: int | None) -> None:
        """Add a label, unless it is a retry or a higher revision is already known."""
        row = self._rows.get(name)
        if row and row.label == UNLABELLED and self._takes_labels and not self._shadows:
            row.label, row.revision = label, revision or 0  # the usual case, with nothing to check
            self.labelled[row.key] = row
            self.joined += 1
            self.labels += 1
            return
        rows = self._rows_of(name)
        if (revision := self._revision(name, rows, label, revision)) is not None:
            self._set_label(name, rows, label, revision)
            self.labels += 1

    def _revision(self, name: str, rows: list[Row], label: int, given: int | None) -> int | None:
        """The revision at which to store a label, or None if the label changes nothing."""
        if not self._takes_labels:
            stream = describe(self._tables.name)
            reason = f"stream {stream} takes its truth from incidents, not labels"
            raise HttpRefusal(HTTPStatus.CONFLICT, reason)
        if rows:
            known_label, known = rows[0].label, rows[0].revision
        else:
            known_label, known = self._waiting.get(name, (UNLABELLED, -1))
        revision = given or 0
        if given is None and self._correct and label != known_label:
            revision = min(known + 1, HIGHEST_REVISION)
        if revision == known and label != known_label:
            raise HttpRefusal(
                HTTPStatus.CONFLICT,
                f"{describe(name)} has the label {known_label} at revision {revision}: "
                "to correct it, post a label with a higher revision",
            )
        return revision if revision > known else None

    def _set_label(self, name: str, rows: list[Row], label: int, revision: int) -> None:
        for row in rows:
            if row.key < self._first_key and row.key not in self.labelled:
                (self.labelled if row.label == UNLABELLED else self.revised)[row.key] = row
            row.label, row.revision = label, revision
        if rows:
            self.joined += 1
        else:
            self._waiting[name] = self._to_wait[name] = label, revision

    def write(
        self, new: Packed, are_shadows: Array, changed: Iterable[Packed], clock: int | None
    ) -> None:
        """`new` and `changed` are this join's rows, which the caller has packed."""
        tables = self._tables
        tables.add_origins(self.origins.added)
        tables.add_rows(self._new_ids, new, are_shadows)
        for rows in changed:
            tables.relabel(rows, bool(self._shadows))
        tables.put_firings((row.key, row.origin, row.time, *end) for row, end in self.ends)
        tables.put_waiting(self._to_wait, clock)
        tables.drop_waiting(self.matched)


def _require_same(name: str, known: Row, row: Row, fired_is_given: bool) -> None:
    differences = {
        "time": known.time != row.time,
        "score": known.score != row.score,
        "source, version or value of shadow": known.origin != row.origin,
        # A default value of `fired` may differ because the threshold has changed.
        "value of fired": fired_is_given and known.fired != row.fired,
    }
    for what, differs in differences.items():
        if differs:
            reason = f"prediction {describe(name)} came before with another {what}"
            raise HttpRefusal(HTTPStatus.CONFLICT, reason)
