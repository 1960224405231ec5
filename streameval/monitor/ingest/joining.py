"""Works out what a batch changes: drops retries, and matches labels to predictions."""

from collections.abc import Sequence
from http import HTTPStatus

from streameval.inputs.arrays import describe
from streameval.monitor.limits import Refusal
from streameval.monitor.storage.database import StreamTables
from streameval.monitor.storage.records import UNLABELLED, Row


class Join:
    """Takes a batch's items one by one, and changes nothing until `write`."""

    def __init__(self, tables: StreamTables, ids: Sequence[str], any_waiting: bool) -> None:
        self._tables = tables
        self._rows = tables.predictions(ids)
        self._waiting = tables.waiting(ids) if any_waiting else {}
        self._waited = len(self._waiting)
        self._to_wait: dict[str, tuple[int, int]] = {}
        self._matched: list[str] = []
        self.new: dict[str, Row] = {}
        # Stored rows that get their first label, and stored rows whose label is revised.
        self.labelled: dict[str, Row] = {}
        self.revised: dict[str, Row] = {}
        # How many labels were not retries, and how many labels met their prediction.
        self.labels = self.joined = 0

    @property
    def more_waiting(self) -> int:
        return len(self._waiting) - self._waited

    def add_prediction(self, name: str, row: Row, fired_is_given: bool) -> bool:
        """Returns whether the prediction is new. A retry with other content is refused."""
        known = self._rows.setdefault(name, row)
        if known is row:
            self.new[name] = row
            if name in self._waiting:
                row.label, row.revision = self._waiting.pop(name)
                self._matched.append(name)
                self.joined += 1
            return True
        differences = {
            "time": known.time != row.time,
            "score": known.score != row.score,
            "source or version": known.origin != row.origin,
            # A default value of `fired` may differ because the threshold has changed.
            "value of fired": fired_is_given and known.fired != row.fired,
        }
        for what, differs in differences.items():
            if differs:
                reason = f"prediction {describe(name)} came before with another {what}"
                raise Refusal(HTTPStatus.CONFLICT, reason)
        return False

    def add_label(self, name: str, label: int, revision: int) -> None:
        """Add a label, unless it is a retry or a higher revision is already known."""
        row = self._rows.get(name)
        known = (row.label, row.revision) if row else self._waiting.get(name, (UNLABELLED, -1))
        if revision == known[1] and label != known[0]:
            raise Refusal(
                HTTPStatus.CONFLICT,
                f"{describe(name)} has the label {known[0]} at revision {revision}: "
                "to correct it, post a label with a higher revision",
            )
        if revision <= known[1]:
            return
        if row is None:
            self._waiting[name] = self._to_wait[name] = label, revision
        else:
            if name not in self.new and name not in self.labelled:
                (self.labelled if row.label == UNLABELLED else self.revised)[name] = row
            row.label, row.revision = label, revision
            self.joined += 1
        self.labels += 1

    def write(self, clock: int | None) -> None:
        self._tables.add_predictions(self.new)
        self._tables.relabel([*self.labelled.values(), *self.revised.values()])
        self._tables.put_waiting(self._to_wait, clock)
        self._tables.drop_waiting(self._matched)
