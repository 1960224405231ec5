"""The rows that a stream keeps, on disk: in chunks for reading, and in an index by their ids.

A chunk is an array of `ROW`, in the order of arrival, so that a read gets millions of rows a second
without visiting each. A row's key is its place. The index leads from an id to the keys of its rows.
"""

import sqlite3
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import compress
from operator import itemgetter

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.storage import ids
from streameval.monitor.storage.details import COLUMNS, ChunkDetails, fields_of
from streameval.monitor.storage.records import (
    CHUNK_ROWS,
    ROW,
    ROW_STRUCT,
    UNLABELLED,
    WHOLE_ROW,
    Packed,
    Row,
    columns_of,
    joined,
    no_details,
    widened,
)
from streameval.monitor.storage.statements import run_on_rows
from streameval.state.segments import Segments

# The time of a place that has no row, or no longer has one. It lies before every period.
_VACANT = np.iinfo(np.int64).min
_EMPTY_CHUNK = np.array([(_VACANT, 0, 0, 0, False, False, UNLABELLED)] * CHUNK_ROWS, ROW).tobytes()

# An insert into this view changes one byte of a chunk, the last of a row, and SQLite then writes
# only the page that holds it. Unlike an UPDATE, one INSERT can take many changes to one chunk.
LABELS_VIEW = f"""
CREATE TEMP VIEW new_labels (stream, key, label) AS SELECT NULL, NULL, NULL;
CREATE TEMP TRIGGER set_label INSTEAD OF INSERT ON new_labels BEGIN
    UPDATE chunks SET records = CAST(
        substr(records, 1, (new.key % {CHUNK_ROWS} + 1) * {ROW.itemsize} - 1)
        || CASE WHEN new.label < 0 THEN x'ff' ELSE char(new.label) END
        || substr(records, (new.key % {CHUNK_ROWS} + 1) * {ROW.itemsize} + 1)
    AS BLOB)
    WHERE stream = new.stream AND number = new.key / {CHUNK_ROWS};
END;
"""
# All that is found comes back as one row of two texts.
_FIND = f"""
WITH wanted (place, id) AS (VALUES {{rows}})
SELECT
    group_concat(place || ' ' || key || ' ' || revision, ' '),
    group_concat(hex(substr(records, key % {CHUNK_ROWS} * {ROW.itemsize} + 1, {ROW.itemsize})), '')
FROM wanted CROSS JOIN row_ids CROSS JOIN chunks
WHERE row_ids.stream = {{stream}} AND row_ids.id = wanted.id
    AND chunks.stream = {{stream}} AND number = key / {CHUNK_ROWS}
"""


class Chunks:
    """Reads and writes one stream's kept rows. Methods that take `numbers` work on those chunks.

    All ids are packed.
    """

    def __init__(self, db: sqlite3.Connection, stream: int) -> None:
        self._db, self._stream = db, stream
        self.details = ChunkDetails(db, stream)

    def _run_on_rows(self, sql: str, *columns: Sequence[object]) -> list[tuple[str, str]]:
        sql = sql.replace("{stream}", str(self._stream))
        return run_on_rows(self._db, sql, zip(*columns, strict=True))

    def find(self, packed: Sequence[bytearray]) -> Iterator[tuple[int, Row]]:
        """The rows of these ids, each with the place of its id."""
        for numbers, records in self._run_on_rows(_FIND, range(len(packed)), packed):
            if numbers:
                each, rows = map(int, numbers.split()), bytes.fromhex(records)
                for place, key, revision, fields in zip(
                    each, each, each, ROW_STRUCT.iter_unpack(rows), strict=True
                ):
                    row = Row(key, *fields)
                    if row.label != UNLABELLED or revision:  # a withdrawal has a revision too
                        row.revision = revision
                    yield place, row

    def ids_of(self, keys: Sequence[int]) -> list[bytes]:
        """Those of rows that are there."""
        numbers = zip({key // CHUNK_ROWS for key in keys})
        sql = "SELECT number, ids FROM chunk_ids WHERE stream = {} AND number IN (VALUES {{rows}})"
        blobs = dict(run_on_rows(self._db, sql.format(self._stream), numbers))
        starts = {number: ids.starts_in(blob, CHUNK_ROWS) for number, blob in blobs.items()}
        places = (divmod(key, CHUNK_ROWS) for key in keys)
        return [blobs[number][starts[number][at] : starts[number][at + 1]] for number, at in places]

    def add(self, packed: Sequence[bytearray], rows: Packed) -> None:
        """Add rows whose keys ascend."""
        self._run_on_rows(
            "INSERT OR FAIL INTO row_ids SELECT {stream}, * FROM (VALUES {rows})",
            *(packed, rows.keys.tolist(), rows.revisions),
        )
        runs = Segments.of_column(rows.keys // CHUNK_ROWS)
        for number, start, end in zip(
            runs.parts.tolist(), runs.starts[:-1].tolist(), runs.starts[1:].tolist(), strict=True
        ):
            records, own_ids = self._load(number)
            places = rows.keys[start:end] % CHUNK_ROWS
            records[places] = rows.array[start:end]
            for place, name in zip(places.tolist(), packed[start:end], strict=True):
                own_ids[place] = name
            self._save(number, records, own_ids)
            if rows.details is not None:
                details = self.details.of_chunk(number)
                details[places] = rows.details[start:end]
                self.details.save(number, details)

    def relabel(self, packed: Sequence[bytearray], rows: Packed) -> None:
        """Store the labels and revisions of rows that are there."""
        keys, labels = rows.keys.tolist(), rows.array["label"].tolist()
        self._run_on_rows(
            "INSERT OR FAIL INTO new_labels SELECT {stream}, * FROM (VALUES {rows})", keys, labels
        )
        if rows.details is not None and rows.has_classes:
            self.details.set_truths(rows.keys, rows.details["truth"])
        # Most labels have the revision 0, with which their rows entered the index.
        revised = [list(compress(own, rows.revisions)) for own in (packed, keys, rows.revisions)]
        self._run_on_rows(
            "INSERT OR REPLACE INTO row_ids SELECT {stream}, * FROM (VALUES {rows})", *revised
        )

    def _load(self, number: int) -> tuple[Array, list[bytearray]]:
        found = self._db.execute(
            "SELECT records, ids FROM chunks JOIN chunk_ids USING (stream, number) "
            "WHERE stream = ? AND number = ?",
            (self._stream, number),
        )
        for records, blob in found.fetchall():
            return joined([records], ROW), ids.from_blob(blob, CHUNK_ROWS)
        return joined([_EMPTY_CHUNK], ROW), [bytearray()] * CHUNK_ROWS

    def _save(self, number: int, records: Array, own_ids: Sequence[bytearray]) -> None:
        place, times = (self._stream, number), records["time"][records["time"] != _VACANT]
        if not len(times):
            for table in ("chunks", "chunk_ids"):
                self._db.execute(f"DELETE FROM {table} WHERE stream = ? AND number = ?", place)
            return
        self._db.execute(
            "INSERT INTO chunks (stream, number, first, last, records) VALUES (?1, ?2, ?3, ?4, ?5) "
            "ON CONFLICT (stream, number) DO UPDATE SET first = ?3, last = ?4, records = ?5",
            (*place, int(times.min()), int(times.max()), records.tobytes()),
        )
        self._db.execute(
            "INSERT INTO chunk_ids (stream, number, ids) VALUES (?1, ?2, ?3) "
            "ON CONFLICT (stream, number) DO UPDATE SET ids = ?3",
            (*place, ids.to_blob(own_ids)),
        )

    def _select(self, columns: str, numbers: range, start: int, end: int) -> sqlite3.Cursor:
        """SQLite leaves out the join if none of the columns needs it."""
        return self._db.execute(
            f"SELECT {columns} FROM chunks LEFT JOIN chunk_details USING (stream, number) "
            "WHERE stream = ? AND number BETWEEN ? AND ? AND last >= ? AND first < ? "
            "ORDER BY number",
            (self._stream, numbers.start, numbers.stop - 1, start, end),
        )

    def between(
        self,
        numbers: range,
        start: int,
        end: int,
        details: Collection[str] = (),
        tagged: Mapping[str, int] | None = None,
    ) -> Array:
        """The rows from `start` up to `end`, with these further fields of `WHOLE_ROW`.

        `tagged` has fields of tags, with the value that a row must have in each.
        """
        needed = {*details, *(tagged or ())}
        columns = [column for column, names in COLUMNS.items() if needed & {*names}]
        selected = ", ".join(["number", "records", *columns])
        found = self._select(selected, numbers, start, end).fetchall()
        rows, fields = joined(map(itemgetter(1), found), ROW), dict[str, Array]()
        for at, column in enumerate(columns, 2):
            fields.update(fields_of(column, [blobs[at] for blobs in found], CHUNK_ROWS))
        if "key" in details:
            firsts = np.array([number for number, *_ in found], np.int64) * CHUNK_ROWS
            fields["key"] = np.add.outer(firsts, np.arange(CHUNK_ROWS)).ravel()
        within = (rows["time"] >= start) & (rows["time"] < end)
        for name, value in (tagged or {}).items():
            within &= fields[name] == value
        fields = {name: fields[name] for name in details}
        if not within.all():
            kept = np.flatnonzero(within)
            rows, fields = rows.take(kept), {name: own[kept] for name, own in fields.items()}
        return widened(rows, fields) if fields else rows

    def spans(self, size: int, numbers: range) -> list[tuple[int, int, int]]:
        """The number, first time and last time of each group of `size` chunks that has rows."""
        return self._db.execute(
            "SELECT number / ?, min(first), max(last) FROM chunks "
            "WHERE stream = ? AND number BETWEEN ? AND ? GROUP BY 1",
            (size, self._stream, numbers.start, numbers.stop - 1),
        ).fetchall()

    def remove(
        self, numbers: range, start: int, end: int, chosen: Callable[[Array], Array] | None = None
    ) -> tuple[Array, list[int], list[bytearray]]:
        """Remove the rows from `start` up to `end`, or those of them that `chosen` flags among all
        the places of a chunk. Returns them with their details, their keys and their packed ids."""
        removed, names = [], []
        keys: list[int] = []
        for (number,) in self._select("number", numbers, start, end).fetchall():
            (records, own_ids), details = self._load(number), self.details.of_chunk(number)
            own_keys = np.arange(CHUNK_ROWS) + number * CHUNK_ROWS
            rows = widened(records, columns_of(details) | {"key": own_keys})
            goes = (records["time"] >= start) & (records["time"] < end)
            if not (goes := goes & chosen(rows) if chosen else goes).any():
                continue
            removed.append(rows.take(np.flatnonzero(goes)))
            keys += own_keys[goes].tolist()
            for place in np.flatnonzero(goes).tolist():
                names.append(own_ids[place])
                own_ids[place] = bytearray()
            records[goes], details[goes] = joined([_EMPTY_CHUNK], ROW)[0], no_details(1)[0]
            self._save(number, records, own_ids)
            self.details.save(number, details)
        self._run_on_rows(
            "WITH gone (id, key) AS (VALUES {rows}) DELETE FROM row_ids WHERE stream = {stream} "
            "AND id IN (SELECT id FROM gone) AND +key IN (SELECT key FROM gone)",
            *(names, keys),
        )
        return joined(removed, WHOLE_ROW), keys, names

    def fire_anew(self, numbers: range, origins: Sequence[int], threshold: float) -> Array:
        """Replace the guesses of these origins. Returns the rows that this changes."""
        changed = []
        for number, blob in self._select("number, records", numbers, _VACANT, 2**62).fetchall():
            records = joined([blob], ROW)
            guessed = records["is_guess"] & np.isin(records["origin"], origins)
            flips = guessed & (records["fired"] != (records["score"] >= threshold))
            records["fired"] ^= flips
            records["is_guess"] ^= guessed
            changed.append(records[flips])
            sql = "UPDATE chunks SET records = ? WHERE stream = ? AND number = ?"
            self._db.execute(sql, (records.tobytes(), self._stream, number))
        return joined(changed, ROW)
