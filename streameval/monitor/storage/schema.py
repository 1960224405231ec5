"""The database's tables, as the steps that lead from each version of the schema to the next.

A new file takes every step, so it is the same as an old file that was migrated.
"""

APPLICATION_ID = int.from_bytes(b"sevm")

_FIRST = f"""
PRAGMA application_id = {APPLICATION_ID};
CREATE TABLE streams (number INTEGER PRIMARY KEY, name TEXT UNIQUE, settings TEXT, progress TEXT);
CREATE TABLE origins (
    stream INTEGER, number INTEGER, source TEXT, version TEXT, last_step INTEGER,
    PRIMARY KEY (stream, number)
);
CREATE TABLE predictions (
    key INTEGER PRIMARY KEY, stream INTEGER, id TEXT, revision INTEGER, record BLOB,
    UNIQUE (stream, id)
);
CREATE TABLE waiting (
    stream INTEGER, id TEXT, label INTEGER, revision INTEGER, since INTEGER,
    PRIMARY KEY (stream, id)
) WITHOUT ROWID;
CREATE INDEX waiting_since ON waiting (stream, since);
CREATE TABLE batches (stream INTEGER, digest BLOB, newest INTEGER, PRIMARY KEY (stream, digest));
CREATE TABLE incidents (
    stream INTEGER, id TEXT, first INTEGER, last INTEGER, source TEXT, PRIMARY KEY (stream, id)
);
CREATE TABLE steps (
    stream INTEGER, step INTEGER, origin INTEGER, level INTEGER,
    outcome BLOB, peaks BLOB, cells BLOB, UNIQUE (stream, step, origin)
);
CREATE TABLE outdated (
    stream INTEGER, step INTEGER, origin INTEGER, PRIMARY KEY (stream, step, origin)
) WITHOUT ROWID;
"""
# `steps` is copied to lose its UNIQUE constraint, since a step and origin may have several entries.
_SECOND = """
ALTER TABLE origins ADD COLUMN role TEXT DEFAULT 'live';
ALTER TABLE incidents ADD COLUMN title TEXT DEFAULT '';
ALTER TABLE batches ADD COLUMN rejected TEXT DEFAULT '[]';
CREATE TABLE shadows (
    key INTEGER PRIMARY KEY, stream INTEGER, id TEXT, origin INTEGER, revision INTEGER, record BLOB,
    UNIQUE (stream, id, origin)
);
CREATE TABLE firings (
    key INTEGER PRIMARY KEY, stream INTEGER, origin INTEGER, first INTEGER,
    is_final INTEGER, last INTEGER
);
CREATE INDEX firings_last ON firings (stream, last);
ALTER TABLE steps RENAME TO old_steps;
CREATE TABLE steps (
    stream INTEGER, step INTEGER, origin INTEGER, extent BLOB, first_id TEXT, last_id TEXT,
    level INTEGER, outcome BLOB, peaks BLOB, cells BLOB
);
INSERT INTO steps
    SELECT stream, step, origin, NULL, NULL, NULL, level, outcome, peaks, cells FROM old_steps;
DROP TABLE old_steps;
CREATE INDEX steps_in_order ON steps (stream, step, origin);
"""
# `migration.py` moves the rows of `predictions` and `shadows` into chunks, and drops those tables.
# Older cells lie on the grid, but are valid as adaptive cells too, and so need no `level`.
#
# A step's `weights` and `weighed_cells` are NULL if each of its rows weighs 1, and its `confusions`
# unless it has classes. Its `scores` are those of all its rows, and NULL if an older release
# folded it.
_THIRD = """
CREATE TABLE chunks (
    stream INTEGER, number INTEGER, first INTEGER, last INTEGER, records BLOB,
    UNIQUE (stream, number)
);
CREATE TABLE chunk_details (
    stream INTEGER, number INTEGER, weights BLOB, classes BLOB, tags BLOB, UNIQUE (stream, number)
);
CREATE TABLE chunk_ids (stream INTEGER, number INTEGER, ids BLOB, UNIQUE (stream, number));
CREATE TABLE row_ids (
    stream INTEGER, id BLOB, key INTEGER, revision INTEGER, PRIMARY KEY (stream, id, key)
) WITHOUT ROWID;
CREATE TABLE tags (
    stream INTEGER, slot INTEGER, number INTEGER, name TEXT, used_to INTEGER,
    PRIMARY KEY (stream, slot, number)
);
CREATE TABLE traces (stream INTEGER, step INTEGER, records BLOB);
CREATE INDEX traces_in_order ON traces (stream, step);
ALTER TABLE steps RENAME TO old_steps;
CREATE TABLE steps (
    stream INTEGER, step INTEGER, origin INTEGER, has_traces INTEGER,
    outcome BLOB, peaks BLOB, cells BLOB,
    weights BLOB, weighed_cells BLOB, confusions BLOB, scores BLOB
);
INSERT INTO steps (stream, step, origin, has_traces, outcome, peaks, cells)
    SELECT stream, step, origin, 0, outcome, peaks, cells FROM old_steps;
DROP TABLE old_steps;
CREATE INDEX steps_in_order ON steps (stream, step, origin);
DROP TABLE batches;
"""
STEPS = _FIRST, _SECOND, _THIRD
VERSION = len(STEPS)

# The tables that hold a stream's data, with the columns that identify an entry.
TABLE_KEYS = {
    **dict.fromkeys(("chunks", "chunk_ids", "chunk_details", "tags", "firings"), "rowid"),
    **dict.fromkeys(("steps", "traces", "incidents", "origins"), "rowid"),
    "row_ids": "stream, id, key",
    "waiting": "stream, id",
    "outdated": "stream, step, origin",
}
