"""The three mergeable aggregates of rows: outcome counts, peak scores, and score cells."""

from collections.abc import Iterable

import numpy as np

from streameval.core import narrowest, stable_order
from streameval.inputs.arrays import Array
from streameval.monitor.settings import Settings
from streameval.monitor.storage.records import OUTCOME, PEAK, STRETCH, UNLABELLED, joined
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


def relabelled_outcomes(outcomes: Array, changes: Array, settings: Settings) -> Array:
    """The result of `outcomes_of`, after these `RELABELLED` changes to its rows."""
    width = int(outcomes["origin"].max()) + 1
    places = (outcomes["step"] * width + outcomes["origin"]).searchsorted(
        changes["time"] // settings.step * width + changes["origin"]
    )
    outcomes = joined([outcomes], OUTCOME)
    decisions = changes["fired"].astype(np.intp), (changes["score"] >= settings.threshold) + 0
    for field, change in (("old_label", -1), ("label", 1)):
        np.add.at(outcomes["counts"], (places, changes[field] + 1, *decisions), change)
    return outcomes


def peaks_of(rows: Array, settings: Settings) -> Array:
    steps, origins, places = entries_of(rows, settings.alarm_step)
    peaks = np.zeros(len(steps), PEAK)
    peaks["step"], peaks["origin"] = steps, origins
    peaks["score"] = _highest(places, rows["score"].copy(), len(steps))
    peaks["fired"][places[rows["fired"]]] = True
    return peaks


def stretches_of(peaks: Array, settings: Settings) -> Array:
    """All that incidents need of the peaks at the stream's threshold or above, which is far less.

    That is the peaks that fired or reach the threshold, and the unbroken runs of steps with rows,
    which get a score that reaches none. The steps of each origin must ascend for runs to be long.
    """
    order = stable_order(peaks["origin"].astype(np.int64))
    origins, steps = peaks["origin"][order], peaks["step"][order]
    edges = np.ones(len(peaks) + 1, bool)
    edges[1:-1] = (origins[1:] != origins[:-1]) | (steps[1:] != steps[:-1] + 1)
    starts = np.flatnonzero(edges)
    runs = np.zeros(len(starts) - 1, STRETCH)
    runs["origin"], runs["score"] = origins[starts[:-1]], -np.inf
    runs["step"], runs["last"] = steps[starts[:-1]], steps[starts[1:] - 1]
    high = peaks.take(np.flatnonzero(peaks["fired"] | (peaks["score"] >= settings.threshold)))
    alarms = np.empty(len(high), STRETCH)
    alarms[list(PEAK.names or ())], alarms["last"] = high, high["step"]
    return joined([runs, alarms], STRETCH)


def _counted_labels(rows: Array, field: str, settings: Settings) -> Array:
    labels = rows[field].copy()
    if settings.unlabelled == "negative":
        awaited = rows["fired"] if settings.truth == "verdicts" else True
        labels[(labels == UNLABELLED) & awaited] = 0
    return labels


def cells_of(rows: Array, parts: Array | None, max_bytes: int | None, settings: Settings) -> Cells:
    """The cells that `Grouped(Binary(max_bytes=...))` would keep of the labelled rows."""
    labels, scores = _counted_labels(rows, "label", settings), rows["score"].copy()
    positives, negatives = (
        sort_rows(None if parts is None else parts[own], narrowest(scores[own]), None)
        for own in (np.flatnonzero(labels == label) for label in (1, 0))
    )
    budget = None if max_bytes is None else (max_bytes, 1)
    return join_cells([], budget, (positives, negatives), adaptive=True)


def relabelled_cells(
    cells: Cells, changes: Array, parts: Array, max_bytes: int | None, settings: Settings
) -> Cells:
    """The result of `cells_of`, after these `RELABELLED` changes to its rows, in their order.

    A row's first label adds it to the cells. Any later one moves it to the other side of its cell.
    """
    old, new = (_counted_labels(changes, field, settings) for field in ("old_label", "label"))
    if (first := old == UNLABELLED).any():
        added = cells_of(changes[first], parts[first], None, settings)
        cells = sum_of_cells([cells, added], max_bytes)
    moves = np.flatnonzero(~first & (old != new))
    if not len(moves):
        return cells
    # NumPy orders complex numbers by their real part and then by the imaginary, as pairs.
    pairs, places = np.unique(parts[moves] + 1j * changes["score"][moves], return_inverse=True)
    gained = np.bincount(places, (new - old)[moves]).astype(np.int64)
    starts = cells.segments.column() + 1j * cells.low.astype(np.float64)
    positives, negatives = (side.astype(np.int64) for side in (cells.positives, cells.negatives))
    # The rows of a score lie in a cell of that score alone, or in a wider cell, or in both. They
    # are alike, so any of them can move: those of the first cell as far as they go, then the rest.
    is_one_score = cells.low == cells.high
    for flags in (is_one_score, ~is_one_score):
        if len(own := np.flatnonzero(flags)):
            at = own[(starts[own].searchsorted(pairs, "right") - 1).clip(min=0)]
            moved = gained
            if flags is is_one_score:
                moved = gained.clip(-positives[at], negatives[at]) * (starts[at] == pairs)
            np.add.at(positives, at, moved)
            np.subtract.at(negatives, at, moved)
            gained = gained - moved
    return cells._replace(positives=positives, negatives=negatives)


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
