"""The binary layouts of rows and their aggregates, in memory and in the database."""

import struct
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streameval.inputs.arrays import Array

UNLABELLED = -1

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
RELABELLED = np.dtype([*ROW.descr, ("old_label", "i1")])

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
OUTCOME = np.dtype([*STORED_OUTCOME.descr, ("is_folded", "?")], align=True)
# The highest score of one alarm step and origin, and whether any of its rows fired.
PEAK = np.dtype([("step", "<i8"), ("origin", "<i4"), ("score", "<f8"), ("fired", "?")])
# Alarm steps of one origin, from `step` up to and including `last`. See `stretches_of`.
STRETCH = np.dtype([*PEAK.descr, ("last", "<i8")])
CELL = np.dtype([("low", "<f8"), ("high", "<f8"), ("positives", "<i8"), ("negatives", "<i8")])
# A firing, from its start up to and including its end.
FIRING = np.dtype([("origin", "<i4"), ("first", "<i8"), ("last", "<i8")])
# What is left of a folded row: enough to know it if it comes again, or if its label comes late.
TRACE = np.dtype([("id_hash", "<u8"), ("origin", "<i2"), ("label", "i1")])


@dataclass(slots=True)
class Row:
    """One `ROW`, with its key and the revision of its label. Keys count a stream's rows from 0."""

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
    """Some rows as arrays."""

    def __init__(self, rows: Collection[Row]) -> None:
        pack = ROW_STRUCT.pack
        records = [
            pack(r.time, r.score, r.id_number & 0xFFFFFFFF, r.origin, r.fired, r.is_guess, r.label)
            for r in rows
        ]
        self.array = joined(records, ROW)
        self.keys = np.array([row.key for row in rows], np.int64)
        self.revisions = [max(row.revision, 0) for row in rows]


def joined(pieces: Iterable[Any], layout: np.dtype[Any]) -> Array:
    """Join bytes or arrays into a writable array. `np.concatenate` would copy field by field."""
    return np.frombuffer(bytearray().join(pieces), layout)
