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
    from_datetime,
    read_duration,
    read_times,
    time_array,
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
    default that which the firings and incidents span. The rest is as for `Alarms`.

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
    span = (
        _spanned(starts, ends, listed, timing.rearm)
        if observed is None
        else read_observed(observed)
    )
    counted, whole, seen = of_firings(Activity(ids.astype(np.int64), starts, ends), timing, span)
    assessment = Assessment(listed, names, timing, counted, whole, span)
    return FiringsResult(assessment, ids[seen & (ends == _NO_END)], is_inferred=observed is None)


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
        missing = _missing(given)
        rows.skip(missing)
        ends[~missing] = read_times(rows, "end", taken := rows.take(given))
        if (early := (ends < starts)[~missing]).any():
            rows.refuse("end", taken, first(early), Problem("other", "is before its start"))
    return ids, starts, ends, sources


def _missing(times: Array) -> Array:
    """Flag None, NaN, NaT and pandas' NA."""
    if times.dtype != object:
        return np.asarray(times != times)
    # Comparing NA gives NA, which is no boolean.
    flags = (time is None or str(time == time) != "True" for time in times)
    return np.fromiter(flags, bool, len(times))


def _spanned(starts: Array, ends: Array, incidents: Iterable[Incident], rearm: int) -> Observed:
    """The whole rearm periods from the first firing or incident to the last."""
    begun = np.array([from_datetime(incident.start) for incident in incidents], np.int64)
    times = np.concatenate([starts, last_moments(starts, ends), begun])
    if not len(times):
        raise InputError("there are no firings and no incidents, so the observed time is unknown")
    return int(times.min()) // rearm * rearm, min((int(times.max()) // rearm + 1) * rearm, LATEST)
