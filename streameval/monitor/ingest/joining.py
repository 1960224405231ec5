"""Works out what a batch changes: drops retries, and matches labels to predictions."""

from collections.abc import Sequence
from http import HTTPStatus

from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.monitor.ingest.arrivals import Arrivals, End
from streameval.monitor.ingest.payloads import HIGHEST_REVISION, as_text
from streameval.monitor.ingest.progress import Progress
from streameval.monitor.limits import Refusal
from streameval.monitor.settings import Settings
from streameval.monitor.storage.database import StreamTables
from streameval.monitor.storage.origins import LIVE, SHADOW, GrowingOrigins, Origins
from streameval.monitor.storage.records import UNLABELLED, Row

_NO_LABEL = UNLABELLED, -1


class Join:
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
        self._first_key = tables.first_key + progress.predictions + progress.shadows
        self._to_wait: dict[str, tuple[int, int]] = {}
        self._live_ids: dict[str, Row] = {}
        self._shadow_ids: list[tuple[str, Row]] = []
        self.matched: list[str] = []  # the ids whose waiting label met its prediction
        self.new: list[Row] = []
        self.ends: list[tuple[Row, End]] = []
        # By key: stored rows that get their first label, and stored rows whose label is revised.
        self.labelled: dict[int, Row] = {}
        self.revised: dict[int, Row] = {}
        # How many labels were not retries, and how many labels met their prediction.
        self.labels = self.joined = 0

    @property
    def more_waiting(self) -> int:
        return len(self._waiting) - self._waited

    def add_arrivals(self, arrivals: Arrivals, indexes: Sequence[int]) -> dict[int, Row]:
        """Add these items of a batch, or reject them. Returns the new rows by their index."""
        items, ids, times = arrivals.items, arrivals.ids, arrivals.times.tolist()
        threshold, origins = self._settings.threshold, self.origins
        new = {}
        for index in arrivals.remaining(indexes):
            item, name = items[index], ids[index]
            score, fired, label = item["score"], item.get("fired"), item.get("label")
            role = SHADOW if item.get("shadow") else LIVE
            origin = as_text(item.get("source")), as_text(item.get("version")), role
            did_fire = score >= threshold if fired is None else bool(fired)
            key = self._first_key + len(self.new)
            row = Row(key, times[index], score, origins.numbers.get(origin, -1), did_fire)
            try:
                if role is SHADOW or name in self._shadows:
                    known = self._of_version(name, origin[1], role)
                else:
                    known = self._rows.get(name)
                if known is not None:
                    _require_same(name, known, row, fired is not None)
                if label is not None:
                    revision = self._revision(name, int(label), item.get("revision"))
                if known is None:
                    if row.origin < 0:
                        row.origin = origins.add(*origin)
                    self._add_row(name, row, role)
                    new[index] = row
            except InputError as error:
                arrivals.reject(index, error)
                continue
            if label is not None and revision is not None:
                self._set_label(name, int(label), revision)
            if arrivals.ends:
                self.ends.append((known or row, arrivals.ends[index]))
        return new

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

    def _add_row(self, name: str, row: Row, role: str) -> None:
        if name in self._waiting:
            row.label, row.revision = self._waiting.pop(name)
            self.matched.append(name)
            self.joined += 1
        elif role is SHADOW or name in self._shadows:
            row.label, row.revision = self._label_of(name)
        if role is SHADOW:
            self._shadows.setdefault(name, []).append(row)
            self._shadow_ids.append((name, row))
        else:
            self._rows[name] = self._live_ids[name] = row
        self.new.append(row)

    def add_label(self, name: str, label: int, revision: int | None) -> None:
        """Add a label, unless it is a retry or a higher revision is already known."""
        if (revision := self._revision(name, label, revision)) is not None:
            self._set_label(name, label, revision)

    def _label_of(self, name: str) -> tuple[int, int]:
        row = self._rows.get(name) or (self._shadows[name][0] if name in self._shadows else None)
        return (row.label, row.revision) if row else self._waiting.get(name, _NO_LABEL)

    def _revision(self, name: str, label: int, given: int | None) -> int | None:
        """The revision at which to store a label, or None if the label changes nothing."""
        if self._settings.truth == "incidents":
            stream = describe(self._tables.name)
            reason = f"stream {stream} takes its truth from incidents, not labels"
            raise Refusal(HTTPStatus.CONFLICT, reason)
        known_label, known = self._label_of(name)
        revision = given or 0
        if given is None and self._correct and label != known_label:
            revision = min(known + 1, HIGHEST_REVISION)
        if revision == known and label != known_label:
            raise Refusal(
                HTTPStatus.CONFLICT,
                f"{describe(name)} has the label {known_label} at revision {revision}: "
                "to correct it, post a label with a higher revision",
            )
        return revision if revision > known else None

    def _set_label(self, name: str, label: int, revision: int) -> None:
        rows = self._rows_of(name)
        for row in rows:
            if row.key < self._first_key and row.key not in self.labelled:
                (self.labelled if row.label == UNLABELLED else self.revised)[row.key] = row
            row.label, row.revision = label, revision
        if rows:
            self.joined += 1
        else:
            self._waiting[name] = self._to_wait[name] = label, revision
        self.labels += 1

    def write(self, clock: int | None) -> None:
        tables, shadows = self._tables, self.origins.known.shadows
        tables.add_origins(self.origins.added)
        tables.add_predictions(self._live_ids)
        tables.add_shadows(self._shadow_ids)
        tables.relabel([*self.labelled.values(), *self.revised.values()], shadows)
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
            raise Refusal(HTTPStatus.CONFLICT, reason)
