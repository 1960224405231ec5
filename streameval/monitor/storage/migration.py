"""Brings a file up to the present schema in one transaction, so that a kill leaves it as it was."""

import json
import sqlite3
import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from streameval.inputs.numbers import is_out_of_range
from streameval.inputs.times import read_duration
from streameval.monitor.settings import Settings
from streameval.monitor.storage import schema
from streameval.monitor.storage.ids import packed
from streameval.monitor.storage.origins import Origin
from streameval.monitor.storage.records import PEAK, STORED_OUTCOME, Packed, Row
from streameval.monitor.storage.tables import StreamTables

# A row of schemas 1 and 2: its key, time, score, origin, whether it fired, and its label.
_OLD_ROW = struct.Struct("<qqdi?b")
_ROWS_AT_ONCE = 1 << 16
# The last column is the key of a row that all rows of the id agree on.
_OLD_ROWS = """
SELECT key, id, revision, record, key FROM predictions WHERE key BETWEEN ?1 AND ?2
UNION ALL
SELECT key, id, revision, record, coalesce(
    (SELECT key FROM predictions WHERE stream = own.stream AND id = own.id),
    (SELECT min(key) FROM shadows WHERE stream = own.stream AND id = own.id)
) FROM shadows own WHERE key BETWEEN ?1 AND ?2
ORDER BY 1
"""


def migrate(db: sqlite3.Connection, version: int) -> None:
    """A new file has the version 0."""
    try:
        db.executescript(f"BEGIN IMMEDIATE; {''.join(schema.STEPS[version:])}")
        for number, name, settings, progress in db.execute("SELECT * FROM streams").fetchall():
            tables = StreamTables(db, number, name)
            _move_rows(db, tables, json.loads(settings), json.loads(progress))
        for table in ("predictions", "shadows"):
            db.execute(f"DROP TABLE {table}")
        db.execute(f"PRAGMA user_version = {schema.VERSION}")
        db.commit()
    finally:
        db.rollback()


def _move_rows(
    db: sqlite3.Connection, tables: StreamTables, settings: dict[str, Any], progress: dict[str, Any]
) -> None:
    step, origins = read_duration("step", settings["step"]), tables.origins()
    undecided: dict[str, int] = {}
    # The default threshold was stored as if somebody had chosen it.
    if settings["threshold"] == Settings.threshold:
        del settings["threshold"]
        undecided = _undecided(db, tables, origins, step)
    for ids, rows in _old_rows(db, tables):
        for row in rows:
            row.is_guess = origins[row.origin].version in undecided
        tables.add_rows(packed(ids), Packed(rows), step)
    last_step = tables.last_step()
    progress["folded_to"] = None if last_step is None else (last_step + 1) * step
    tables.put_stream(json.dumps(settings), progress | {"undecided": undecided})


def _old_rows(
    db: sqlite3.Connection, tables: StreamTables
) -> Iterator[tuple[list[str], list[Row]]]:
    found = db.execute(_OLD_ROWS, (tables.keys.start, tables.keys.stop - 1))
    while some := found.fetchmany(_ROWS_AT_ONCE):
        rows = []
        for key, _, revision, record, id_number in some:
            _, time, score, origin, fired, label = _OLD_ROW.unpack(record)
            key -= tables.keys.start
            rows.append(Row(key, time, score, id_number, origin, fired, False, label, revision))
        yield [entry[1] for entry in some], rows


def _undecided(
    db: sqlite3.Connection, tables: StreamTables, origins: dict[int, Origin], step: int
) -> dict[str, int]:
    """As `Progress.undecided`. Whether a sender said `fired` was not stored, so a version counts
    as never having said it if all its rows fired as they would by the default threshold."""
    newest: dict[str, int] = {}
    decided = set()

    def note(origin: int, time: int, is_outside: bool, differs: bool) -> None:
        version = origins[origin].version
        if is_outside:
            newest[version] = max(time, newest.get(version, time))
        if differs:
            decided.add(version)

    for _, rows in _old_rows(db, tables):
        outside = is_out_of_range(np.array([row.score for row in rows])).tolist()
        for row, flag in zip(rows, outside, strict=True):
            note(row.origin, row.time, flag, row.fired != (row.score >= Settings.threshold))
    steps = "SELECT step, origin, outcome, peaks FROM steps WHERE stream = ?"
    for number, origin, outcome, peaks in db.execute(steps, [tables.number]):
        (_, below), (above, _) = np.frombuffer(outcome, STORED_OUTCOME)["counts"][0].sum(axis=0)
        is_outside = is_out_of_range(np.frombuffer(peaks, PEAK)["score"]).any()
        note(origin, (number + 1) * step - 1, bool(is_outside), bool(below or above))
    return {version: time for version, time in newest.items() if version not in decided}
