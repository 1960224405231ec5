"""The binary layouts of rows and their aggregates, in memory and in the database."""

import struct
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor import limits

UNLABELLED = NO_CLASS = -1
NO_SCORE = -np.inf  # only a row of a stream of classes may lack its score
CHUNK_ROWS = 256  # part of the stored format

ROW = np.dtype(
    [
        ("time", "<i8"),
        ("score", "<f8"),
        # The rows of one id, a live prediction and its shadows, share this number, and so are
        # paired without their ids. It is the low 32 bits of the key of the first of them.
        ("id_number", "<u4"),
        ("origin", "<i2"),  # a source, a version and a role
        ("fired", "?"),
        ("is_guess", "?"),  # whether `fired` follows from a threshold that nobody set
        ("label", "i1"),
    ]
)
ROW_STRUCT = struct.Struct("<qdIh??b")
# A row of a stream of classes always fired, and its label says whether `predicted` is the `truth`.
# Those two are places in the setting `classes`. Each tag has a field, with the number of its value.
TAG_FIELDS = tuple(f"tag{slot}" for slot in range(limits.TAGS))
DETAILS = np.dtype(
    [("weight", "<f8"), ("predicted", "<i2"), ("truth", "<i2"), *((t, "<u2") for t in TAG_FIELDS)]
)
_NO_DETAILS = np.array([(1, NO_CLASS, NO_CLASS, *[0] * limits.TAGS)], DETAILS).tobytes()
WHOLE_ROW = np.dtype([*ROW.descr, *DETAILS.descr, ("key", "<i8")])
RELABELLED = np.dtype([*ROW.descr, *DETAILS.descr, ("old_label", "i1"), ("old_truth", "<i2")])

# The counts of the rows of one step and origin, as a rollup stores them.
STORED_OUTCOME = np.dtype(
    [
        ("step", "<i8"),
        ("origin", "<i4"),
        ("threshold", "<f8"),
        ("highest_unfired", "<f8"),
        # Axes: the label (none, 0, 1), whether the row fired, whether it reaches the threshold.
        ("counts", "<i4", (3, 2, 2)),
    ]
)
# `value` is that of the tag by which the rows were split, if they were.
OUTCOME = np.dtype([*STORED_OUTCOME.descr, ("is_folded", "?"), ("value", "<u2")], align=True)
# The weights of the rows that an `OUTCOME` counts.
WEIGHED = np.dtype(
    [("step", "<i8"), ("origin", "<i4"), ("value", "<u4"), ("counts", "<f8", (3, 2, 2))]
)
# The rows of one step and origin that have these classes. `truth` is `NO_CLASS` without a label.
CONFUSION = np.dtype(
    [
        *[("step", "<i8"), ("origin", "<i2"), ("value", "<u2")],
        *[("truth", "<i2"), ("predicted", "<i2"), ("rows", "<i8"), ("weight", "<f8")],
    ]
)
# The highest score of one alarm step and origin, and whether any of its rows fired.
PEAK = np.dtype([("step", "<i8"), ("origin", "<i4"), ("score", "<f8"), ("fired", "?")])
# Alarm steps of one origin, from `step` up to and including `last`. See `stretches_of`.
STRETCH = np.dtype([*PEAK.descr, ("last", "<i8")])
CELL = np.dtype([("low", "<f8"), ("high", "<f8"), ("positives", "<i8"), ("negatives", "<i8")])
WEIGHED_CELL = np.dtype([(name, "<f8") for name in CELL.names or ()])
# A firing, from its start up to and including its end.
FIRING = np.dtype([("origin", "<i4"), ("first", "<i8"), ("last", "<i8")])
# What is left of a folded row: enough to know it if it comes again, or if its label comes late.
TRACE = np.dtype([("id_hash", "<u8"), ("origin", "<i2"), ("label", "<i2")])


@dataclass(slots=True)
class Row:
    """One `ROW`, with its key and the revision of its label. Keys count a stream's rows from 0.

    In a stream of classes, `label` is here the true class.
    """

    key: int
    time: int
    score: float
    id_number: int
    origin: int
    fired: bool
    is_guess: bool
    label: int = UNLABELLED
    revision: int = -1


class Packed:
    """Some rows as arrays. `details` is None if they have none."""

    def __init__(self, rows: Collection[Row], details: Array | None = None) -> None:
        pack, labels = ROW_STRUCT.pack, [row.label for row in rows]
        self.details, self.has_classes = details, False
        if details is not None and (details["predicted"] != NO_CLASS).any():
            self.details, self.has_classes = details.copy(), True
            self.details["truth"] = labels
            labels = are_right(self.details).tolist()
        records = [
            pack(r.time, r.score, r.id_number & 0xFFFFFFFF, r.origin, r.fired, r.is_guess, label)
            for r, label in zip(rows, labels, strict=True)
        ]
        self.array = joined(records, ROW)
        self.keys = np.array([row.key for row in rows], np.int64)
        self.revisions = [max(row.revision, 0) for row in rows]


def are_right(details: Array) -> Array:
    """The labels of rows that have these classes."""
    truths = details["truth"]
    return np.where(truths == NO_CLASS, UNLABELLED, truths == details["predicted"])


def no_details(size: int) -> Array:
    return joined([_NO_DETAILS * size], DETAILS)


def widened(rows: Array, columns: Mapping[str, Array]) -> Array:
    """The rows, with these columns as further fields."""
    more = [(name, column.dtype) for name, column in columns.items()]
    # As one field of bytes, the rows are copied at once and not field by field.
    wide = np.empty(len(rows), [("row", f"V{rows.itemsize}"), *more])
    wide["row"] = rows.view(wide.dtype["row"])
    for name, column in columns.items():
        wide[name] = column
    return wide.view([*rows.dtype.descr, *more])


def columns_of(records: Array) -> dict[str, Array]:
    return {name: records[name] for name in records.dtype.names or ()}


def joined(pieces: Iterable[Any], layout: np.dtype[Any]) -> Array:
    """Join bytes or arrays into a writable array. `np.concatenate` would copy field by field."""
    return np.frombuffer(bytearray().join(pieces), layout)
