"""What only some rows have: a weight, tags and classes. They lie beside the chunks of the rows.

Each column holds a matrix with a line for each place of the chunk. It is NULL if no row uses it,
and a chunk that uses none has no entry, so a stream pays only for what it sends.
"""

import sqlite3
from collections.abc import Iterator, Sequence

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.storage.records import CHUNK_ROWS, DETAILS, TAG_FIELDS, no_details
from streameval.monitor.storage.statements import run_on_rows

COLUMNS = {"weights": ("weight",), "classes": ("predicted", "truth"), "tags": TAG_FIELDS}
_NONE = no_details(1)[0]

# Like `chunks.LABELS_VIEW`. The true class is the last two of a row's four bytes.
TRUTHS_VIEW = f"""
CREATE TEMP VIEW new_truths (stream, key, truth) AS SELECT NULL, NULL, NULL;
CREATE TEMP TRIGGER set_truth INSTEAD OF INSERT ON new_truths BEGIN
    UPDATE chunk_details SET classes = CAST(
        substr(classes, 1, new.key % {CHUNK_ROWS} * 4 + 2)
        || new.truth
        || substr(classes, new.key % {CHUNK_ROWS} * 4 + 5)
    AS BLOB)
    WHERE stream = new.stream AND number = new.key / {CHUNK_ROWS};
END;
"""
_LINE = (
    "group_concat('-' || hex("
    "substr({0}, key % {1} * length({0}) / {1} + 1, length({0}) / {1})), ' ')"
).format
# All that is found comes back as one row of texts.
_OF_KEYS = f"""
WITH wanted (place, key) AS (VALUES {{rows}})
SELECT group_concat(place, ' '), {", ".join(_LINE(column, CHUNK_ROWS) for column in COLUMNS)}
FROM wanted CROSS JOIN chunk_details WHERE stream = {{stream}} AND number = key / {CHUNK_ROWS}
"""


def fields_of(
    column: str, blobs: Sequence[bytes | None], lines: int
) -> Iterator[tuple[str, Array]]:
    """Each field of a column, from blobs that have so many lines each."""
    names = COLUMNS[column]
    item, absent = DETAILS[names[0]], _NONE[names[0]]
    widths = np.array([len(blob or b"") for blob in blobs], np.int64) // (lines * item.itemsize)
    values, widest = np.frombuffer(b"".join(filter(None, blobs)), item), widths.max(initial=0)
    if (widths < widest).any():
        padded = np.full((len(blobs) * lines, widest), absent, item)
        padded[np.arange(widest) < widths.repeat(lines)[:, None]] = values
        values = padded
    matrix = values.reshape(len(blobs) * lines, widest)
    for at, name in enumerate(names):
        yield name, matrix[:, at] if at < widest else np.broadcast_to(absent, len(matrix))


def _blob(column: str, details: Array) -> bytes | None:
    names = COLUMNS[column]
    used = [at for at, name in enumerate(names) if (details[name] != _NONE[name]).any()]
    if not used:
        return None
    kept = names[: used[-1] + 1] if column == "tags" else names
    return np.column_stack([details[name] for name in kept]).tobytes()


class ChunkDetails:
    """Reads and writes the `DETAILS` of one stream's kept rows."""

    def __init__(self, db: sqlite3.Connection, stream: int) -> None:
        self._db, self._stream = db, stream

    def of_chunk(self, number: int) -> Array:
        """Those of all its places."""
        details = no_details(CHUNK_ROWS)
        sql = f"SELECT {', '.join(COLUMNS)} FROM chunk_details WHERE stream = ? AND number = ?"
        for blobs in self._db.execute(sql, (self._stream, number)).fetchall():
            for column, blob in zip(COLUMNS, blobs, strict=True):
                for name, values in fields_of(column, [blob], CHUNK_ROWS) if blob else ():
                    details[name] = values
        return details

    def of_keys(self, keys: Sequence[int]) -> Array:
        details, sql = no_details(len(keys)), _OF_KEYS.replace("{stream}", str(self._stream))
        for places, *texts in run_on_rows(self._db, sql, enumerate(keys)):
            if places:
                at = np.array(places.split(), np.intp)
                for column, text in zip(COLUMNS, texts, strict=True):
                    # Each line starts with a dash, so that an empty one is not lost.
                    lines = [bytes.fromhex(line[1:]) for line in text.split()]
                    for name, values in fields_of(column, lines, 1):
                        details[name][at] = values
        return details

    def save(self, number: int, details: Array) -> None:
        place, blobs = (self._stream, number), [_blob(column, details) for column in COLUMNS]
        if any(blobs):
            self._db.execute(
                "INSERT INTO chunk_details VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT "
                "(stream, number) DO UPDATE SET weights = ?3, classes = ?4, tags = ?5",
                (*place, *blobs),
            )
        else:
            self._db.execute("DELETE FROM chunk_details WHERE stream = ? AND number = ?", place)

    def set_truths(self, keys: Array, truths: Array) -> None:
        """Store the true classes of rows that are there."""
        sql = f"INSERT OR FAIL INTO new_truths SELECT {self._stream}, * FROM (VALUES {{rows}})"
        as_bytes = truths.astype("<i2").view("V2").tolist()
        run_on_rows(self._db, sql, zip(keys.tolist(), as_bytes, strict=True))
