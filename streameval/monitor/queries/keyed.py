"""The library's metrics by key, as columns. Values, reasons and intervals are the catalogue's."""

from collections.abc import Callable, Container, Iterable, Sequence
from functools import cache, partial

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.metrics import values
from streameval.metrics.counts import WIDEST_BOUNDS, Counts, midpoints
from streameval.metrics.datasets import BINARY, Datasets, Setup
from streameval.metrics.keys import Key, shown
from streameval.metrics.parts import Parts
from streameval.metrics.record import Shown
from streameval.monitor import limits
from streameval.monitor.queries.figures import PLAN, Column, Columns, Z, with_interval
from streameval.monitor.queries.labels.doubts import Claim, withheld
from streameval.state.bounded.cells import Cells
from streameval.state.exact.ranking import ExactScores
from streameval.uncertainty import intervals
from streameval.uncertainty.plan import WEIGHTED, Declined

COUNT_KEYS = shown(Shown.STANDARD, has_scores=False)
SCORE_KEYS = tuple(key for key in shown(Shown.STANDARD) if key not in COUNT_KEYS)

_NO_PROBABILITIES = (
    "some scores lie outside [0, 1], so they are not probabilities. If they are logits, send "
    "their sigmoid"
)
_TOO_WIDE = (
    f"the value is only known to lie between bounds over {WIDEST_BOUNDS} apart: raise the stream's "
    "max_bytes. Rows that are already folded keep their bounds"
)
_SCALED = "a sample that is scaled up has intervals only for its rates as fired"
_TOO_MANY = (
    f"this interval needs a bootstrap, which is done for at most {limits.RESAMPLED_PARTS} parts "
    "or points: ask for fewer"
)


def read_keys(names: Sequence[str], answered: Container[str], setup: Setup = BINARY) -> list[Key]:
    """The keys that a request adds to those that are `answered` anyway."""
    keys = [Key.parse(name) for name in names if name not in answered]
    for key in keys:
        values.formula_of(setup, key)  # it refuses what the task cannot answer
    return keys


def reads_scores(key: Key) -> bool:
    return Claim.of(key) is Claim.SCORES


def require_no_scores(keys: Iterable[Key]) -> None:
    for key in filter(reads_scores, keys):
        raise InputError(
            f"{describe(str(key))} needs scores, and a series has only counts: "
            "ask metrics for it, with from and to"
        )


def scored(counts: Counts, cells: Cells) -> Parts:
    """If each cell holds one score, they are read as exact scores, which need no bounds."""
    is_exact = np.array_equal(cells.low, cells.high)
    return Parts.of_counts(counts, ExactScores.of_cells(cells) if is_exact else cells)


def columns(parts: Parts, keys: Iterable[Key], doubts: Array) -> Columns:
    """Each key's metric, with its bounds and with any interval that needs no bootstrap."""
    data, found = Datasets.of_parts(parts), Columns()
    for key in keys:
        found |= withheld(_columns(data, key), Claim.of(key), doubts)
    return found


def _columns(data: Datasets, asked: Key) -> Columns:
    key = asked.but(end=None, bounds=False)
    name, computed = str(key), values.values(data, key)
    reasons = cache(partial(values.reasons_of_parts, data.parts, key))
    column = Column(midpoints(computed), lambda part: _in_own_terms(reasons()[part]))
    bounds = computed[:2] if computed.ndim == 2 else np.array([computed, computed])
    found = {name: column}
    if values.formula_of(data.setup, key).bounds:
        found[f"{name}_bounds"] = Column(bounds.T)
    if asked.bounds and asked.end:
        return found | {str(asked): Column(bounds[int(asked.end == "high")], column.why)}

    def alone(part: int) -> Datasets:
        return Datasets.of_parts(data.parts.every(part, data.size))

    return found | interval(data, asked, column, bounds, alone, data.is_weighted)


def interval(
    data: Datasets,
    asked: Key,
    column: Column,
    bounds: Array,
    alone: Callable[[int], Datasets],
    is_weighted: bool,
) -> Columns:
    """The column with its interval, if that needs no bootstrap or is asked for. Otherwise nothing.

    `alone` gives one of the datasets.
    """
    key = asked.but(end=None, bounds=False)
    # An average has no closed form, although each of its terms may have one.
    ends = None if key.average else intervals.closed_form(*values.narrowed(data, key), Z)
    if not (ends or asked.end):
        return {}
    if data.parts.counts.tp.dtype.kind == "f":
        why = WEIGHTED if is_weighted else _SCALED
        return with_interval(
            str(key),
            column.values,
            np.full(bounds.shape, np.nan),
            lambda part: column.reason(part) if np.isnan(column.values[part]) else why,
        )
    if ends:
        return with_interval(str(key), column.values, ends, column.why)
    return _resampled(alone, key, column, bounds)


def _in_own_terms(reason: str | None) -> str | None:
    """The library's advice for logits and for wide bounds cannot be followed in the monitor."""
    if reason and "max_bytes" in reason:
        return _TOO_WIDE
    return _NO_PROBABILITIES if reason and "from_logits" in reason else reason


def _resampled(
    alone: Callable[[int], Datasets], key: Key, column: Column, bounds: Array
) -> Columns:
    """The ends of the library's bootstrap interval, which is drawn for one part at a time."""
    ends, declined = np.full(bounds.shape, np.nan), {}
    defined = np.flatnonzero(~np.isnan(column.values)).tolist()
    for part in defined:
        try:
            if len(defined) > limits.RESAMPLED_PARTS:
                raise Declined(_TOO_MANY)
            low, high = bounds[:, part].tolist()
            ends[:, part] = intervals.of_value(values.Estimate(alone(part), key), (low, high), PLAN)
        except Declined as refusal:
            declined[part] = refusal.reason
    return with_interval(
        str(key), column.values, ends, lambda part: declined.get(part) or column.reason(part)
    )
