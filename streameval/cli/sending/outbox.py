"""All the rows of one command, on disk: without repeats, with their labels, and in batches."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from streameval.cli.reading import sql
from streameval.inputs.times import SECOND

# The monitor takes no other write during a request, so requests are small. With the longest
# names that it allows, so many rows are still within its limit for a body.
_BATCH_ROWS = 2_000
# If a row's tags and classes can take more bytes than this, requests have fewer rows.
_LONG_FIELDS, _LONG_ROWS = 1_000, 250
_PLACE = "{'file': file, 'row': row, 'line': line}"
_TIMES = ("time", "start", "end")


class Item(NamedTuple):
    fields: dict[str, Any]  # as they are posted
    place: dict[str, Any]  # the file, row and line


Reject: TypeAlias = Callable[[str, Item, str], None]  # the table, the item and the reason


class Outbox:
    """The tables are `predictions` (or firings), `labels` and `incidents`."""

    def __init__(self, folder: Path, classes: Sequence[str] = ()) -> None:
        self._classes = classes  # the tables hold their places
        self._db = sql.connect(str(folder / "outbox.db"), memory_limit="1GB")
        self._db.execute(
            "CREATE TABLE labels (id TEXT, label BIGINT, revision BIGINT, "
            "file TEXT, row BIGINT, line BIGINT, in_labels_file BOOL DEFAULT true)"
        )
        self._fields: dict[str, list[str]] = {}
        self.close = self._db.close

    def add(self, table: str, rows: pa.Table) -> None:
        self._db.register("arrived", rows)
        self._db.execute(f"CREATE TABLE IF NOT EXISTS {table} AS FROM arrived LIMIT 0")
        self._db.execute(f"INSERT INTO {table} BY NAME FROM arrived")
        if table == "predictions":
            self._db.execute(
                "INSERT INTO labels SELECT id, label, NULL, file, row, line, false FROM arrived "
                "WHERE label IS NOT NULL"
            )
        self._fields[table] = [name for name in rows.column_names[:-3] if name != "label"]

    def count(self, table: str) -> int:
        """The rows that were read. A label that comes with several rows counts once."""
        if table == "labels":
            return self._number("SELECT count(DISTINCT id) FROM labels")
        return self._number(f"SELECT count(*) FROM {table}") if table in self._fields else 0

    def settle(self, reject: Reject, revision: int | None) -> None:
        """Keep one row for each id, or none if its rows disagree: no order of the files counts.

        `revision` is that of the labels that have none.
        """
        self._db.execute("UPDATE labels SET revision = ? WHERE revision IS NULL", [revision])
        self._db.execute(
            "CREATE TABLE best_labels AS FROM labels QUALIFY 1 = rank() "
            "OVER (PARTITION BY id ORDER BY in_labels_file DESC, revision DESC NULLS LAST)"
        )
        advice = ". Add a column revision, or send the later file in a later command"
        self._keep_one("best_labels", "labels", "id", ["id", "label", "revision"], reject, advice)
        keys = {"predictions": "id, shadow, if(shadow = 1, version, '')", "incidents": "id"}
        for table in keys.keys() & self._fields.keys():
            self._keep_one(table, table, keys[table], self._fields[table], reject)

    def _keep_one(
        self, source: str, table: str, key: str, fields: list[str], reject: Reject, advice: str = ""
    ) -> None:
        content = "{" + ", ".join(f"'{name}': \"{name}\"" for name in fields) + "}"
        self._db.execute(
            f"CREATE TABLE settled_{table} AS SELECT unnest(min({content})), "
            f"min({_PLACE}) AS place, min({content}) IS DISTINCT FROM max({content}) AS disputed, "
            f"count(*) AS copies FROM {source} GROUP BY {key}"
        )
        disputed = f"SELECT id, copies, place FROM settled_{table} WHERE disputed ORDER BY place"
        for item in self._items(disputed):
            reason = f"rows with the id {item.fields['id']!r} disagree, so none was sent{advice}"
            for _ in range(1 if table == "labels" else item.fields["copies"]):
                reject(table, item, reason)
        self._db.execute(f"DELETE FROM settled_{table} WHERE disputed")

    def incidents(self) -> Iterable[Item]:
        query = "SELECT * EXCLUDE (disputed, copies) FROM settled_incidents ORDER BY start, id"
        return self._items(query) if "incidents" in self._fields else ()

    def predictions(self) -> Iterable[list[Item]]:
        """Batches in order of time. Each row has its label, which a short horizon needs at once."""
        if "predictions" not in self._fields:
            return ()
        return self._batches(
            "SELECT p.* EXCLUDE (disputed, copies), label, revision FROM settled_predictions p "
            "LEFT JOIN settled_labels USING (id) ORDER BY time, id, version"
        )

    def other_labels(self) -> Iterable[list[Item]]:
        """Batches of the labels whose predictions are not in this command."""
        others = "ANTI JOIN predictions USING (id)" if "predictions" in self._fields else ""
        for batch in self._batches(
            f"SELECT id, label, revision, place FROM settled_labels {others}"
        ):
            # One that has no value is a withdrawal.
            yield [Item({"label": None} | item.fields, item.place) for item in batch]

    def _batches(self, query: str) -> Iterator[list[Item]]:
        items = self._items(query)
        longest = max((2 * len(json.dumps(name)) for name in self._classes), default=0)
        if "tags" in self._fields.get("predictions", ()):
            longest += self._number("SELECT max(length(tags)) FROM predictions")
        while batch := list(islice(items, _LONG_ROWS if longest > _LONG_FIELDS else _BATCH_ROWS)):
            yield batch

    def _number(self, query: str) -> int:
        return int(self._db.execute(query).fetchall()[0][0] or 0)

    def _items(self, query: str) -> Iterator[Item]:
        found = self._db.cursor().execute(query)
        names = [name for name, *_ in found.description]
        while rows := found.fetchmany(_BATCH_ROWS):
            for row in rows:
                fields = {k: v for k, v in zip(names, row, strict=True) if v is not None}
                place = fields.pop("place")
                for name in _TIMES:
                    if name in fields:
                        fields[name] /= SECOND
                if "tags" in fields:
                    fields["tags"] = json.loads(fields["tags"])
                for name in fields.keys() & ("label", "predicted") if self._classes else ():
                    fields[name] = self._classes[fields[name]]
                yield Item(fields, place)
