"""The mergeable aggregates of rows: outcome counts and weights, peak scores, and score cells."""

from collections.abc import Iterable

import numpy as np

from streameval.core import narrowest, stable_order
from streameval.inputs.arrays import Array
from streameval.monitor.settings import Settings
from streameval.monitor.storage.records import (
    NO_SCORE,
    OUTCOME,
    PEAK,
    STRETCH,
    UNLABELLED,
    WEIGHED,
    joined,
)
from streameval.monitor.storage.summaries.bins import Bins, distinct_pairs
from streameval.state.bounded.cells import Cells, join_cells
from streameval.state.exact.run import EMPTY_RUN, sort_rows

_MOST_UNJOINED = 1 << 20
_ROUNDING = 1e-13


def entries_of(rows: Array, step: int) -> tuple[Array, Array, Array]:
    """The distinct pairs of step and origin, ascending, and the index of each row's pair."""
    return distinct_pairs(rows["time"] // step, rows["origin"])


def _highest(places: Array, scores: Array, size: int) -> Array:
    highest = np.full(size, -np.inf)
    np.maximum.at(highest, places, scores)
    return highest


def _slots(rows: Array, places: Array, label: str, settings: Settings) -> Array:
    """Each row's index in the flattened counts of all entries."""
    reaches = rows["score"] >= settings.threshold
    return np.asarray(
        12 * places + (4 * (rows[label] + 1) + 2 * rows["fired"].view("i1") + reaches)
    )


def outcomes_of(rows: Array, settings: Settings, bins: Bins | None = None) -> Array:
    outcomes, places = (bins or Bins(settings.step)).entries(rows, OUTCOME)
    unfired = np.where(rows["fired"], -np.inf, rows["score"])
    outcomes["threshold"] = settings.threshold
    outcomes["highest_unfired"] = _highest(places, unfired, len(outcomes))
    counts = np.bincount(_slots(rows, places, "label", settings), minlength=12 * len(outcomes))
    outcomes["counts"] = counts.reshape(-1, 3, 2, 2)
    return outcomes


def weights_of(rows: Array, settings: Settings, bins: Bins | None = None) -> Array:
    """A `WEIGHED` record for each entry of `outcomes_of`."""
    weighed, places = (bins or Bins(settings.step)).entries(rows, WEIGHED)
    sums = np.bincount(_slots(rows, places, "label", settings), rows["weight"], 12 * len(weighed))
    weighed["counts"] = sums.reshape(-1, 3, 2, 2)
    return weighed


def relabelled_outcomes(
    outcomes: Array, changes: Array, settings: Settings, bins: Bins | None = None
) -> Array:
    """The result of `outcomes_of` or `weights_of`, after these `RELABELLED` changes to its rows."""
    places = (bins or Bins(settings.step)).places(outcomes, changes)
    outcomes, counts = joined([outcomes], outcomes.dtype), outcomes["counts"].flatten()
    amounts = changes["weight"] if outcomes.dtype == WEIGHED else np.ones(len(changes), np.int32)
    np.add.at(counts, _slots(changes, places, "label", settings), amounts)
    _take_away(counts, _slots(changes, places, "old_label", settings), amounts)
    outcomes["counts"] = counts.reshape(-1, 3, 2, 2)
    return outcomes


def _take_away(sums: Array, places: Array, amounts: Array) -> None:
    """What rounding leaves of weights that have all gone is set to 0."""
    before = sums[places]
    np.subtract.at(sums, places, amounts)
    sums[places[sums[places] <= _ROUNDING * before]] = 0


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


def cells_of(
    rows: Array,
    parts: Array | None,
    max_bytes: int | None,
    settings: Settings,
    weighted: bool = False,
) -> Cells:
    """The cells that `Grouped(Binary(max_bytes=...))` would keep of the labelled rows."""
    labels, scores = _counted_labels(rows, "label", settings), rows["score"].copy()
    if weighted:
        labels[rows["weight"] == 0] = UNLABELLED
    positives, negatives = (
        sort_rows(
            None if parts is None else parts[own],
            narrowest(scores[own]),
            rows["weight"][own] if weighted else None,
        )
        for own in (np.flatnonzero(labels == label) for label in (1, 0))
    )
    budget = None if max_bytes is None else (max_bytes, 1)
    return _plain(join_cells([], budget, (positives, negatives), adaptive=True))


def _plain(cells: Cells) -> Cells:
    """Without what the library keeps of the rounding of fractional weights."""
    if "c" not in (cells.positives.dtype.kind, cells.negatives.dtype.kind):
        return cells
    positives, negatives = (side.astype(np.float64) for side in cells.weights())
    return cells._replace(positives=positives, negatives=negatives)


def scores_of(rows: Array, parts: Array | None, max_bytes: int | None) -> Cells:
    """The cells of all rows that have a score, whatever their labels, as negatives."""
    own = np.flatnonzero(rows["score"] != NO_SCORE)
    run = sort_rows(None if parts is None else parts[own], narrowest(rows["score"][own]), None)
    return join_cells(
        [], None if max_bytes is None else (max_bytes, 1), (EMPTY_RUN, run), adaptive=True
    )


def relabelled_cells(
    cells: Cells,
    changes: Array,
    parts: Array,
    max_bytes: int | None,
    settings: Settings,
    weighted: bool = False,
) -> Cells:
    """The result of `cells_of`, after these `RELABELLED` changes to its rows, in their order.

    A row's first label adds it to the cells. Any later one moves it to the other side of its cell.
    """
    old, new = (_counted_labels(changes, field, settings) for field in ("old_label", "label"))
    if (first := old == UNLABELLED).any():
        added = cells_of(changes[first], parts[first], None, settings, weighted)
        cells = sum_of_cells([cells, added], max_bytes)
    amounts = changes["weight"] if weighted else np.ones(len(changes), np.int64)
    moves = np.flatnonzero(~first & (old != new) & (amounts > 0))
    if not len(moves):
        return cells
    # NumPy orders complex numbers by their real part and then by the imaginary, as pairs.
    pairs, places = np.unique(parts[moves] + 1j * changes["score"][moves], return_inverse=True)
    gained = np.bincount(places, ((new - old) * amounts)[moves]).astype(amounts.dtype)
    starts = cells.segments.column() + 1j * cells.low.astype(np.float64)
    positives, negatives = (
        side.astype(amounts.dtype) for side in (cells.positives, cells.negatives)
    )
    # The rows of a score lie in a cell of that score alone, or in a wider cell, or in both. They
    # are alike, so any of them can move: those of the first cell as far as they go, then the rest.
    is_one_score = cells.low == cells.high
    for flags in (is_one_score, ~is_one_score):
        if len(own := np.flatnonzero(flags)):
            at = own[(starts[own].searchsorted(pairs, "right") - 1).clip(min=0)]
            moved = gained
            if flags is is_one_score:
                moved = gained.clip(-positives[at], negatives[at]) * (starts[at] == pairs)
            for side, gain in ((positives, moved), (negatives, -moved)):
                np.add.at(side, at, gain.clip(min=0))
            for side, loss in ((positives, -moved), (negatives, moved)):
                _take_away(side, at, loss.clip(min=0))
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
    return _plain(join_cells(held, budget))
