"""The three mergeable aggregates of rows: outcome counts, peak scores, and score cells."""

from collections.abc import Iterable

import numpy as np

from streameval.core import narrowest
from streameval.inputs.arrays import Array
from streameval.monitor.settings import Settings
from streameval.monitor.storage.records import OUTCOME, PEAK
from streameval.state.bounded.cells import Cells, join_cells
from streameval.state.exact.run import sort_rows

_MOST_UNJOINED = 1 << 20


def entries_of(rows: Array, step: int) -> tuple[Array, Array, Array]:
    """The distinct pairs of step and origin, ascending, and the index of each row's pair."""
    steps, origins = rows["time"] // step, rows["origin"]
    if not len(rows):
        return steps, steps, steps
    first, width = int(steps.min()), int(origins.max()) + 1
    codes = (steps - first) * width + origins
    if codes.max() < 8 * len(rows):
        occupied = np.bincount(codes) > 0
        present, places = np.flatnonzero(occupied), (occupied.cumsum() - 1)[codes]
    else:
        present, places = np.unique(codes, return_inverse=True)
    return present // width + first, present % width, places


def _highest(places: Array, scores: Array, size: int) -> Array:
    highest = np.full(size, -np.inf)
    np.maximum.at(highest, places, scores)
    return highest


def outcomes_of(rows: Array, settings: Settings) -> Array:
    steps, origins, places = entries_of(rows, settings.step)
    scores, fired = rows["score"], rows["fired"]
    outcomes = np.zeros(len(steps), OUTCOME)
    outcomes["step"], outcomes["origin"], outcomes["threshold"] = steps, origins, settings.threshold
    outcomes["highest_unfired"] = _highest(places, np.where(fired, -np.inf, scores), len(steps))
    kinds = 4 * (rows["label"] + 1) + 2 * fired.view(np.int8) + (scores >= settings.threshold)
    counts = np.bincount(12 * places + kinds, minlength=12 * len(steps))
    outcomes["counts"] = counts.reshape(-1, 3, 2, 2)
    return outcomes


def outcomes_of_late_labels(rows: Array, settings: Settings) -> Array:
    """The correction to the counts for rows that were counted before their label came."""
    outcomes = outcomes_of(rows, settings)
    outcomes["counts"][:, 0] -= outcomes["counts"].sum(axis=1)
    return outcomes


def peaks_of(rows: Array, settings: Settings) -> Array:
    steps, origins, places = entries_of(rows, settings.alarm_step)
    peaks = np.zeros(len(steps), PEAK)
    peaks["step"], peaks["origin"] = steps, origins
    peaks["score"] = _highest(places, rows["score"].copy(), len(steps))
    peaks["fired"][places[rows["fired"]]] = True
    return peaks


def cells_of(rows: Array, parts: Array | None, max_bytes: int | None, settings: Settings) -> Cells:
    """The cells that `Grouped(Binary(max_bytes=...))` would keep of the labelled rows."""
    labels = rows["label"]
    if settings.unlabelled == "negative":
        awaited = rows["fired"] if settings.truth == "verdicts" else True
        labels = np.where(awaited, labels.clip(min=0), labels)
    scores = rows["score"].copy()
    positives, negatives = (
        sort_rows(None if parts is None else parts[own], narrowest(scores[own]), None)
        for own in (np.flatnonzero(labels == label) for label in (1, 0))
    )
    budget = None if max_bytes is None else (max_bytes, 1)
    return join_cells([], budget, (positives, negatives), adaptive=True)


def sum_of_cells(pieces: Iterable[Cells], max_bytes: int | None) -> Cells:
    """Merge cells, within `max_bytes` for each part. Merging as pieces come bounds the memory."""
    budget = None if max_bytes is None else (max_bytes, 1)
    held = [join_cells([], adaptive=True)]
    size = 0
    for piece in pieces:
        held.append(piece)
        size += piece.size
        if size > max(_MOST_UNJOINED, held[0].size):
            held, size = [join_cells(held, budget)], 0
    return join_cells(held, budget)
