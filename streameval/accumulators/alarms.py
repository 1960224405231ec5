"""A detector's scores over time, to be judged by incidents."""

from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, Self

import numpy as np

from streameval.accumulators import task
from streameval.accumulators.base import Accumulator
from streameval.accumulators.stage import BATCH_OVERHEAD
from streameval.errors import InputError, MergeError, Problem
from streameval.inputs.arrays import Array, describe, to_array
from streameval.inputs.labels import Label, Vocabulary, in_sorted_order, key_objection
from streameval.inputs.numbers import read_scores
from streameval.inputs.rows import Rows
from streameval.inputs.settings import read_label
from streameval.inputs.shapes import vector
from streameval.inputs.times import duration_text, read_duration, read_time, read_times, time_array
from streameval.metrics import text
from streameval.metrics.alarms import AlarmsResult
from streameval.metrics.incidents import Incident
from streameval.state.peaks import NO_PEAKS, Peaks
from streameval.state.saving.encoding import Arrays, Header, require

_UNNAMED = "can match nothing, since the rows have no source"
_MIXED = "either all rows have a source or none has"


class Alarms(Accumulator, saved_as="Alarms"):
    """Keeps the highest score per source and `step`. It needs no labels: the truth is a list of
    incidents given to `compute`, so they can be filed late or amended.
    """

    _sources: Vocabulary  # empty if the rows have no source
    _peaks: Peaks
    _stage: list[tuple[Array, Array, Array]]

    def __init__(self, *, step: timedelta | str = "1m") -> None:
        super().__init__()
        self._step = read_duration("step", step)
        self._clear()

    def update(self, y_score: Any, *, time: Any, source: Any = None, mask: Any = None) -> None:
        """Add scores of shape (n,) in any order of time, or one event. Amortised O(n log n).

        `time`, `source` and `mask` each have a value per row, or one for the whole batch.
        """
        scores = vector("y_score", to_array("y_score", y_score), "y_score")
        rows = Rows(scores.shape, "y_score")
        times = rows.align("time", time_array("time", time))
        names, flags = (
            None if v is None else rows.align(n, v) for n, v in (("source", source), ("mask", mask))
        )
        rows.skip_masked((scores, times, names, flags))
        if flags is not None:
            rows.apply_mask(flags)
        scores = read_scores(rows, rows.take(scores))
        steps = read_times(rows, "time", rows.take(times)) // self._step
        if not len(scores):
            return
        with self._lock:
            if self._conflicts(named=names is not None):
                raise InputError(f"source: {_MIXED}")
            new: dict[Label, int] = {}
            ids = np.zeros(len(scores), np.int32)
            if names is not None:
                ids = self._sources.encode(rows, "source", rows.take(names), new, self._objection)
            self._sources.extend(new)
            self._add((ids, steps, scores))

    def compute(
        self,
        incidents: Iterable[Incident] = (),
        *,
        rearm: timedelta | str = "1h",
        tolerance: timedelta | str = "0s",
    ) -> AlarmsResult:
        """Judge the scores by these incidents.

        An alarm up to `tolerance` before an incident catches it. All that fires outside incidents
        within one period of `rearm` is one false alarm.
        """
        listed = tuple(incidents) if isinstance(incidents, Iterable) else (incidents,)
        for incident in listed:
            if not isinstance(incident, Incident):
                raise InputError(f"incidents must be streameval.Incident, not {describe(incident)}")
        period, early = read_duration("rearm", rearm), read_duration("tolerance", tolerance, 0)
        if period < self._step:
            raise InputError(f"rearm must be at least the step, {duration_text(self._step)}")
        with self._lock:
            peaks = self._settled()
            for source in {incident.source for incident in listed} if len(peaks.steps) else ():
                if source is not None and (
                    problem := self._objection(source, ()) if self._sources else _UNNAMED
                ):
                    raise InputError(f"an incident's source {describe(source)} {problem}")
            return AlarmsResult(
                peaks, tuple(self._sources.names), listed, self._step, period, early
            )

    def drop_before(self, time: Any) -> None:
        """Forget the steps that end by `time`. Incidents of that time then count as missed."""
        step = read_time("time", time) // self._step
        with self._lock:
            self._peaks = peaks = self._settled().since(step)
            if self._sources:
                self._sources = Vocabulary(
                    [self._sources.names[i] for i in peaks.segments.parts.tolist()]
                )
                self._peaks = peaks.compacted()

    def _conflicts(self, *, named: bool) -> bool:
        return bool(self._stage or len(self._peaks.steps)) and named != bool(self._sources)

    def _objection(self, name: Label, new: Sequence[Label]) -> Problem | None:
        return key_objection(name, self._sources.names or new)

    def _add(self, rows: tuple[Array, Array, Array]) -> None:
        self._stage.append(rows)
        self._staged += BATCH_OVERHEAD + sum(column.nbytes for column in rows)
        if self._staged >= max(task.STAGE_BYTES, self._peaks.nbytes):
            self._settled()

    def _settled(self) -> Peaks:
        with self._lock:
            if self._stage:
                self._peaks = Peaks.of_rows([self._peaks.rows(), *self._stage])
                self._stage, self._staged = [], 0
            return self._peaks

    @property
    def nbytes(self) -> int:
        """The bytes of data kept."""
        with self._lock:
            return self._settled().nbytes + self._sources.nbytes

    def _settings(self) -> dict[str, Any]:
        return {"step": duration_text(self._step)}

    def _clear(self) -> None:
        self._sources, self._peaks = Vocabulary(), NO_PEAKS
        self._stage, self._staged = [], 0

    def _detach(self) -> None:
        self._sources, self._stage = self._sources.copy(), list(self._stage)

    def _absorb(self, other: Self) -> None:
        peaks, names = other._settled(), other._sources.names
        if not len(peaks.steps):
            return
        if self._conflicts(named=bool(names)):
            raise MergeError(f"cannot merge: {_MIXED}")
        self._sources.extend(self._sources.admit(names, self._objection, "source"))
        self._add(peaks.rows(self._sources.ids_of(names) if names else None))

    def _content(self) -> tuple[Header, Arrays]:
        names, places = in_sorted_order(self._sources.names)
        peaks = Peaks.of_rows([self._settled().rows(places if names else None)])
        return {"sources": names}, peaks.to_arrays()

    def _restore(self, content: Header, arrays: Arrays) -> None:
        names = [read_label("a source", name) for name in content["sources"]]
        self._sources.extend(self._sources.admit(names, self._objection, "source"))
        self._peaks = Peaks.from_arrays(arrays, max(1, len(names)))
        require(
            names == sorted(set(names)) and len(self._peaks.segments.parts) >= len(names), "sources"
        )

    def _summary(self) -> str:
        with self._lock:
            sources = f" from {text.counted(len(self._sources), 'source')}" if self._sources else ""
            return text.counted(len(self._settled().steps), "step") + sources
