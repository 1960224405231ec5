"""A rollup keeps no ids. Its extent, a range of times with fingerprints, identifies its rows."""

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.storage.records import EXTENT, UNLABELLED


def extents_of(rows: Array, places: Array, size: int) -> Array:
    """The `EXTENT` of each of `size` groups of rows. `places` has the group of each row."""
    extents, times = np.empty(size, EXTENT), rows["time"].copy()
    firsts, lasts = np.full(size, np.iinfo(np.int64).max), np.full(size, np.iinfo(np.int64).min)
    np.minimum.at(firsts, places, times)
    np.maximum.at(lasts, places, times)
    extents["first"], extents["last"] = firsts, lasts
    labelled = rows["label"] != UNLABELLED
    extents["labels"] = np.bincount(places[labelled], minlength=size)
    # Adding 0.0 turns -0.0 into 0.0.
    hashes = _mixed(_mixed(times.view(np.uint64)) ^ (rows["score"] + 0.0).view(np.uint64))
    subsets = {"fired": rows["fired"], "labelled": labelled, "positive": rows["label"] == 1}
    for name, flags in {"rows": True, **subsets}.items():
        sums = np.zeros(size, np.uint64)
        np.add.at(sums, places, hashes * flags)
        extents[name] = sums
    return extents


def _mixed(bits: Array) -> Array:
    """The SplitMix64 hash. Its values are stored, so it must never change."""
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))
