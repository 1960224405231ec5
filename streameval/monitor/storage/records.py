"""The binary layouts of rows and their aggregates, in memory and in the database."""

import struct
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streameval.inputs.arrays import Array

UNLABELLED = -1

# An origin is a source, a version and a role. Keys ascend in the order of arrival.
ROW = np.dtype(
    [
        ("key", "<i8"),
        ("time", "<i8"),
        ("score", "<f8"),
        ("origin", "<i4"),
        ("fired", "?"),
        ("label", "i1"),
    ]
)
_ROW = struct.Struct("<qqdi?b")

# The counts of the rows of one step and origin.
OUTCOME = np.dtype(
    [
        ("step", "<i8"),
        ("origin", "<i4"),
        ("threshold", "<f8"),
        ("highest_unfired", "<f8"),
        # Axes: the label (none, 0, 1), whether the row fired, whether it reaches the threshold.
        ("counts", "<i4", (3, 2, 2)),
    ]
)
# The highest score of one alarm step and origin, and whether any of its rows fired.
PEAK = np.dtype([("step", "<i8"), ("origin", "<i4"), ("score", "<f8"), ("fired", "?")])
CELL = np.dtype([("low", "<f8"), ("high", "<f8"), ("positives", "<i8"), ("negatives", "<i8")])
# A firing, from its start up to and including its end.
FIRING = np.dtype([("origin", "<i4"), ("first", "<i8"), ("last", "<i8")])
# The first and last time of the rows of a rollup, and how many have a label. The other four
# are fingerprints of all the rows and of three subsets: sums of a hash of each time and score.
EXTENT = np.dtype(
    [(name, "<i8") for name in ("first", "last", "labels")]
    + [(name, "<u8") for name in ("rows", "fired", "labelled", "positive")]
)


@dataclass(slots=True)
class Row:
    """One `ROW`, and the revision of its label."""

    key: int
    time: int
    score: float
    origin: int
    fired: bool
    label: int = UNLABELLED
    revision: int = -1

    @classmethod
    def unpacked(cls, record: bytes, revision: int) -> "Row":
        key, time, score, origin, fired, label = _ROW.unpack(record)
        return cls(key, time, score, origin, fired, label, revision)


class Packed:
    """Some rows, as an array for memory and as the columns of the database."""

    def __init__(self, rows: Collection[Row]) -> None:
        pack = _ROW.pack
        records = [pack(r.key, r.time, r.score, r.origin, r.fired, r.label) for r in rows]
        # sqlite3 binds a bytearray directly, but for bytes it first searches for an adapter.
        self.records = list(map(bytearray, records))
        self.revisions = [row.revision for row in rows]
        self.array = joined(records, ROW)
        self.keys: list[int] = self.array["key"].tolist()


def joined(pieces: Iterable[Any], layout: np.dtype[Any]) -> Array:
    """Join bytes or arrays into a writable array. `np.concatenate` would copy field by field."""
    return np.frombuffer(bytearray().join(pieces), layout)
