"""Works out what a batch changes: drops retries, and matches labels to predictions."""

from collections.abc import Sequence
from http import HTTPStatus
from itertools import compress
from typing import Literal

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.numbers import is_out_of_range
from streameval.inputs.times import duration_text
from streameval.monitor.ingest.arrivals import Arrivals, End
from streameval.monitor.ingest.describing import Described, RowDetails, reject_extra_tags
from streameval.monitor.ingest.folded import FoldedRows
from streameval.monitor.ingest.payloads import HIGHEST_REVISION, Label, Prediction, as_text
from streameval.monitor.ingest.progress import Progress
from streameval.monitor.ingest.rejections import Rejections
from streameval.monitor.limits import HttpRefusal
from streameval.monitor.settings import Settings
from streameval.monitor.storage.ids import packed
from streameval.monitor.storage.origins import LIVE, SHADOW, GrowingOrigins, Origin, Origins
from streameval.monitor.storage.records import NO_CLASS, UNLABELLED, Packed, Row, no_details
from streameval.monitor.storage.tables import StreamTables
from streameval.monitor.storage.tags import Tags

# Whether a label that has no revision, and differs from the known one, gets the next revision.
# With "once" it does not replace a correction, which may be newer than the file that it is from.
Correct = bool | Literal["once"]


class LabelJoin:
    """Takes a batch's items one by one, and changes nothing until `write`.

    An item that is refused leaves no trace. The rows of one id, which are a live prediction and
    its shadows, always have the same label.
    """

    def __init__(
        self,
        tables: StreamTables,
        settings: Settings,
        progress: Progress,
        origins: Origins,
        tags: Tags,
        ids: Sequence[str],
        correct: Correct = False,
    ) -> None:
        self._tables, self._settings, self._ids, self._correct = tables, settings, ids, correct
        self.origins = GrowingOrigins(origins)
        self._rows: dict[str, Row] = {}
        self._shadows: dict[str, list[Row]] = {}
        names = list(dict.fromkeys(ids))
        self._packed = dict(zip(names, packed(names), strict=True))
        found = list(tables.chunks.find(list(self._packed.values())))
        # The details of the stored rows, if the stream has any, and by key their places in that.
        self._details, self._places = no_details(0), {}
        if settings.classes or progress.weighted or tags.by_name:
            self._places = {row.key: at for at, (_, row) in enumerate(found)}
            self._details = tables.chunks.details.of_keys(list(self._places))
        if settings.classes:
            for (_, row), truth in zip(found, self._details["truth"].tolist(), strict=True):
                row.label = truth
        self.described = Described(None, 0, tags, [])
        self._new_items: list[Prediction] = []
        for place, row in found:
            name = names[place]
            if row.origin in origins.shadows:
                self._shadows.setdefault(name, []).append(row)
            else:
                self._rows[name] = row
        self._folded, self._folded_to = (
            FoldedRows(tables, origins, settings.step),
            progress.folded_to,
        )
        self._waiting = tables.waiting(ids) if progress.waiting_labels else {}
        self._waited = len(self._waiting)
        self._takes_labels = settings.truth != "incidents"
        self._first_key = progress.predictions + progress.shadows
        self._to_wait: dict[str, tuple[int, int]] = {}
        self._new_ids: list[bytearray] = []
        self._matched: list[str] = []  # the ids whose waiting label met its row, or was withdrawn
        self.new: list[Row] = []
        self.undecided: list[tuple[str, int]] = []  # see `Progress.undecided`
        self.ends: list[tuple[Row, End]] = []
        # By key: the stored rows whose labels change, each with its id and its stored label.
        self._changed: dict[int, tuple[Row, str, int]] = {}
        # How many of `add_labels`' labels were no retries, how many labels met their rows, and
        # how many came after their rows were folded.
        self.labels = self.joined = self.expired = 0
        self.withdrawn = 0  # how many of those labels took back another, and so do not wait

    @property
    def more_waiting(self) -> int:
        return len(self._waiting) - self._waited

    def add_arrivals(self, arrivals: Arrivals) -> None:
        """Add the items of a batch, or reject them."""
        reject_extra_tags(arrivals, self.described.tags)
        items, ids, times = arrivals.items, arrivals.ids, arrivals.times.tolist()
        threshold, key, rows, new = self._settings.threshold, self._first_key, self._rows, {}
        is_unset = not self._settings.threshold_is_set
        numbers: dict[tuple[object, ...], int] = {}  # of live origins, by the items' own fields
        met = {
            *self._shadows,
            *self._waiting,
        }  # the ids that may be known, though `rows` lacks them
        if self._folded_to is not None and (
            old := arrivals.before(self._folded_to + self._settings.step)
        ):
            met.update(names := [ids[index] for index in old])
            self._folded.look_for_rows(names, arrivals.times[old])
        for index in arrivals.remaining(range(len(ids))):
            item, name = items[index], ids[index]
            score, fired, label = item["score"], item.get("fired"), item.get("label")
            spelled = item.get("source"), item.get("version"), item.get("shadow")
            origin = numbers.get(spelled, -1)
            if fired is None:
                row = Row(key, times[index], score, key, origin, score >= threshold, is_unset)
            else:
                row = Row(key, times[index], score, key, origin, bool(fired), False)
            # Most rows are live, new and of a known origin. Nothing more can be wrong with those.
            is_plain = origin >= 0 and name not in met and (label is None or self._takes_labels)
            if is_plain and rows.setdefault(name, row) is row:
                new[index] = row
                self._new_items.append(item)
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
            met.add(name)
            if label is not None:
                self._add_label(index, item, int(label), arrivals.rejections, with_row=True)
            if stored is None:
                continue
            if not (item.get("shadow") or arrivals.ends):
                numbers[spelled] = stored.origin
            if stored is row:
                new[index] = row
                self._new_items.append(item)
                key += 1
            if arrivals.ends:
                self.ends.append((stored, arrivals.ends[index]))
        self.new, self._new_ids = list(new.values()), [self._packed[ids[index]] for index in new]
        new_times = arrivals.times[list(new)]
        self.described = Described.of(self._new_items, new_times, self.described.tags)
        if is_unset:
            outside = is_out_of_range(np.array([row.score for row in self.new]))
            self.undecided = [
                (as_text(items[index].get("version")), times[index])
                for index in compress(new, outside.tolist())
                if new[index].is_guess
            ]

    def _add_prediction(self, name: str, row: Row, item: Prediction) -> Row | None:
        """Returns `row`, or the stored row of which it is a retry, or None if that is folded."""
        role = SHADOW if item.get("shadow") else LIVE
        origin = Origin(as_text(item.get("source")), as_text(item.get("version")), role)
        row.origin = self.origins.numbers.get(origin, -1)
        if role is SHADOW and not origin.version:
            raise InputError("a shadow needs a version, which tells it from the live prediction")
        if item.get("label") is not None:
            self._require_labels_taken()
        if (known := self._of_version(name, origin)) is not None:
            _require_same(name, known, row, item, self._description(known))
            return known
        for folded, _ in self._folded.traces.get(name, ()):
            if folded.version == origin.version or folded.role == role == LIVE:
                return None
        self._folded.require_traced(row.time, origin)
        if row.origin < 0:
            row.origin = self.origins.add(*origin)
        self._add_row(name, row, role)
        return row

    def _description(self, row: Row) -> RowDetails:
        if row.key >= self._first_key:
            return RowDetails.of_item(self._new_items[row.key - self._first_key])
        if row.key in self._places:
            return RowDetails.stored(self._details[self._places[row.key]], self.described.tags)
        return RowDetails(1, NO_CLASS, {})

    def _of_version(self, name: str, origin: Origin) -> Row | None:
        """The row that this one repeats or contradicts. An id has each version at most once."""
        for row in self._rows_of(name):
            if self.origins.version_of(row.origin) == origin.version:
                return row
        return self._rows.get(name) if origin.role is LIVE else None

    def _rows_of(self, name: str) -> list[Row]:
        live = [self._rows[name]] if name in self._rows else []
        return live + self._shadows[name] if name in self._shadows else live

    def _add_row(self, name: str, row: Row, role: str) -> None:
        if others := self._rows_of(name):
            row.id_number = others[0].id_number
            row.label, row.revision = others[0].label, others[0].revision
        elif name in self._waiting:
            row.label, row.revision = self._waiting.pop(name)
            self._matched.append(name)
            self.joined += 1
        elif (traces := self._folded.traces.get(name)) and traces[0].label != UNLABELLED:
            row.label, row.revision = traces[0].label, 0
        if role is SHADOW:
            self._shadows.setdefault(name, []).append(row)
        else:
            self._rows[name] = row

    def add_labels(self, batch: Sequence[Label], rejections: Rejections) -> None:
        """Add each label, unless it is a retry or a higher revision is already known."""
        rows, shadows = self._rows, self._shadows
        if self._folded_to is not None and (unknown := {*self._ids}.difference(rows, shadows)):
            self._folded.look_for_labels(list(unknown))
        for index, (item, name) in enumerate(zip(batch, self._ids, strict=True)):
            row, given = rows.get(name), item["label"]
            label = UNLABELLED if given is None else int(given)
            is_first = given is not None and self._takes_labels and name not in shadows
            if row and row.revision < 0 and is_first:
                # The usual case, with nothing to check.
                row.label, row.revision = label, item.get("revision") or 0
                self._changed[row.key] = row, name, UNLABELLED
                self.joined += 1
                self.labels += 1
            else:
                self.labels += self._add_label(index, item, label, rejections, with_row=False)

    def _add_label(
        self, index: int, item: Label | Prediction, label: int, bad: Rejections, *, with_row: bool
    ) -> bool:
        """Returns whether the label changed anything."""
        name = self._ids[index]
        rows, traces = self._rows_of(name), self._folded.traces.get(name)
        if traces and not rows:
            if all(trace.label != label for trace in traces):
                self.expired += 1
                bad.report(index, item["id"], self._why_expired(name), label_only=with_row)
            return False
        try:
            revision = self._revision(name, rows, label, item.get("revision"))
        except InputError as error:
            if with_row and bad.skip:
                bad.report(index, item["id"], str(error), label_only=True)
            else:
                bad.add(index, item["id"], error)
            return False
        if revision is not None:
            self._set_label(name, rows, label, revision)
        return revision is not None

    def _why_expired(self, name: str) -> str:
        return (
            f"the label can never join: prediction {describe(name)} has passed the horizon, and is "
            f"folded. Raise the setting horizon, {duration_text(self._settings.horizon)}, for the "
            "labels of later rows"
        )

    def _require_labels_taken(self) -> None:
        if not self._takes_labels:
            stream = describe(self._tables.name)
            reason = f"stream {stream} takes its truth from incidents, not labels"
            raise HttpRefusal(HTTPStatus.CONFLICT, reason)

    def _revision(self, name: str, rows: list[Row], label: int, given: int | None) -> int | None:
        """The revision at which to store a label, or None if the label changes nothing."""
        self._require_labels_taken()
        if rows:
            known_label, known = rows[0].label, rows[0].revision
        else:
            known_label, known = self._waiting.get(name, (UNLABELLED, -1))
        revision, withdraws = given or 0, label == UNLABELLED
        if withdraws and not revision and known_label == UNLABELLED:
            return None
        if withdraws and given is None and not (known or self._correct):
            return -1  # a sender that uses no revisions can then label the row afresh
        if given is None and (self._correct or withdraws) and label != known_label:
            if self._correct == "once" and known > 0:
                raise HttpRefusal(
                    HTTPStatus.CONFLICT,
                    f"{describe(name)} was corrected, and has {self._spelled(known_label)} "
                    f"at revision {known}, which may be newer than this one: to replace it, give a "
                    "higher revision",
                )
            revision = min(known + 1, HIGHEST_REVISION)
        if revision == known and label != known_label:
            raise HttpRefusal(
                HTTPStatus.CONFLICT,
                f"{describe(name)} has {self._spelled(known_label)} at "
                f"revision {revision}: to correct it, post a label with a higher revision",
            )
        return revision if revision > known else None

    def _spelled(self, label: int) -> str:
        if label == UNLABELLED:
            return "its label withdrawn"
        classes = self._settings.classes
        return f"the label {describe(classes[label] if classes else label)}"

    def _set_label(self, name: str, rows: list[Row], label: int, revision: int) -> None:
        for row in rows:
            if row.key < self._first_key:
                self._changed.setdefault(row.key, (row, name, row.label))
            row.label, row.revision = label, revision
        if rows and label != UNLABELLED:
            self.joined += 1
        elif rows:
            self.withdrawn += 1
        elif revision < 0:
            del self._waiting[name]
            self._to_wait.pop(name, None)
            self._matched.append(name)
            self.withdrawn += 1
        else:  # a withdrawal with a revision waits too, since the label may come after it
            self._waiting[name] = self._to_wait[name] = label, revision

    def write(self, new: Packed, clock: int | None) -> tuple[Packed, Array]:
        """Call it within a transaction. `new` is this join's new rows, packed by the caller.

        Returns the stored rows whose labels changed, and the labels or classes that they had.
        """
        tables, changed = self._tables, self._changed.values()
        tables.add_origins(self.origins.added)
        if self.new:
            tables.add_rows(self._new_ids, new, self._settings.step)
        tables.put_tags(self.described.entries)
        details = self._details[[self._places[k] for k in self._changed]] if self._places else None
        relabelled = Packed([row for row, _, _ in changed], details)
        tables.chunks.relabel([self._packed[name] for _, name, _ in changed], relabelled)
        tables.put_firings((row.key, row.origin, row.time, *end) for row, end in self.ends)
        tables.drop_waiting(self._matched)
        tables.put_waiting(self._to_wait, clock)
        return relabelled, np.array([label for _, _, label in changed], np.int16)


def _require_same(name: str, known: Row, row: Row, item: Prediction, described: RowDetails) -> None:
    differences = {
        "time": known.time != row.time,
        "score": known.score != row.score,
        "source, version or value of shadow": known.origin != row.origin,
        # A default value of `fired` may differ because the threshold has changed.
        "value of fired": item.get("fired") is not None and known.fired != row.fired,
        **described.differences(item),
    }
    for what, differs in differences.items():
        if differs:
            reason = f"prediction {describe(name)} came before with another {what}"
            raise HttpRefusal(HTTPStatus.CONFLICT, reason)
