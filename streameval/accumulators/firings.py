"""`evaluate_firings`, for an alarm system that logs only when it fires."""

from collections.abc import Iterable
from datetime import timedelta

import numpy as np

from streameval.accumulators.alarms import read_incidents, read_observed, read_timing
from streameval.errors import InputError, Problem
from streameval.inputs.arrays import Array, first
from streameval.inputs.labels import Vocabulary, validate_key
from streameval.inputs.rows import Rows
from streameval.inputs.times import (
    EARLIEST,
    LATEST,
    are_missing,
    read_duration,
    read_times,
    time_array,
    to_end_of_day,
)
from streameval.metrics.alarms import last_moments, of_firings
from streameval.metrics.incidents import Incident, Observed
from streameval.metrics.lanes import Activity
from streameval.results.firings import FiringsResult
from streameval.results.incidents import Assessment

_NO_END = EARLIEST - 1  # stands for the end of a firing that has none


def evaluate_firings(
    start: object,
    end: object = None,
    *,
    source: object = None,
    incidents: Iterable[Incident] = (),
    observed: tuple[object, object] | None = None,
    step: timedelta | str = "1m",
    rearm: timedelta | str = "1h",
    tolerance: timedelta | str = "0s",
) -> FiringsResult:
    """Judge a log of firings by incidents. O(n log n) in the firings, however long they last.

    A firing lasts from its `start` up to its `end`, which may be missing. `source` names the rule
    that fired. `observed` is the start and end of the time for which the alarm was running, by
    default that which the firings span. A firing catches an incident only if it began at most
    `rearm` before the incident's tolerance. The rest is as for `Alarms`.

    >>> incidents = [Incident("2024-03-01 10:00", "2024-03-01 11:00")]
    >>> result = evaluate_firings(["2024-03-01 10:05", "2024-03-04 02:00"], incidents=incidents,
    ...                           observed=("2024-03-01", "2024-03-11"))
    >>> result.caught, result.time_to_detect, result.false_alarms_per_day
    (1, 300.0, 0.1)
    """
    timing = read_timing(read_duration("step", step), rearm, tolerance)
    ids, starts, ends, sources = _read_firings(start, end, source)
    names = tuple(sources.names)
    listed = read_incidents(incidents, names if len(starts) else None)
    if not (len(starts) or listed) and observed is None:
        raise InputError("there are no firings and no incidents, so the observed time is unknown")
    is_inferred = observed is None
    span = _spanned(starts, ends, timing.rearm) if is_inferred else read_observed(observed)
    firings = Activity(ids.astype(np.int64), starts, ends)
    counted, catching, seen = of_firings(firings, timing, span or (0, 0))
    left_out = len(starts) - len(counted.firsts)
    assessment = Assessment(listed, names, timing, counted, catching, span, is_inferred, left_out)
    return FiringsResult(assessment, ids[seen & (ends == _NO_END)], is_inferred)


def _read_firings(
    start: object, end: object, source: object
) -> tuple[Array, Array, Array, Vocabulary]:
    """The id of each firing's source, its start and its end, and the names behind the ids."""
    given = time_array("start", start)
    if given.ndim > 1:
        raise InputError(f"start must have shape (n,), not {given.shape}")
    rows, sources = Rows((given.size,)), Vocabulary()
    starts = read_times(rows, "start", rows.take(given.reshape(-1)))
    ids, ends = np.zeros(len(starts), np.int32), np.full(len(starts), _NO_END)
    if source is not None and len(starts):
        names = rows.take(rows.align("source", source))
        sources, ids = sources.encode(rows, "source", names, validate_key)
    if end is not None and len(starts):
        given = time_array("end", end)
        if given.shape not in ((), rows.shape):
            raise InputError(f"end has shape {given.shape}, but start has shape {rows.shape}")
        given = rows.take(rows.spread(given.reshape(-1)))
        missing = are_missing(given)
        rows.skip(missing)
        taken = rows.take(given)
        ends[~missing] = to_end_of_day(taken, read_times(rows, "end", taken))
        if (early := (ends < starts)[~missing]).any():
            rows.refuse("end", taken, first(early), Problem("other", "is before its start"))
    return ids, starts, ends, sources


def _spanned(starts: Array, ends: Array, rearm: int) -> Observed | None:
    """The whole rearm periods from the first firing to the last."""
    if not len(starts):
        return None
    first, last = int(starts.min()), int(last_moments(starts, ends).max())
    return first // rearm * rearm, min((last // rearm + 1) * rearm, LATEST)
