"""A detector's scores over time, to be judged by incidents."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta

import numpy as np

from streameval.accumulators import stage as staging
from streameval.accumulators.base import NO_SHARDS, Accumulator, Store
from streameval.accumulators.settings import Setting
from streameval.accumulators.stage import Batch, Stage
from streameval.errors import InputError, MergeError
from streameval.formatting import spell
from streameval.inputs.arrays import Array, describe, to_array
from streameval.inputs.labels import Label, Vocabulary, in_sorted_order, key_objection
from streameval.inputs.numbers import read_scores, select_rows
from streameval.inputs.rows import Rows
from streameval.inputs.settings import bad_setting, read_label
from streameval.inputs.shapes import vector
from streameval.inputs.times import (
    as_datetime,
    duration_text,
    read_duration,
    read_time,
    read_times,
    time_array,
)
from streameval.metrics.alarms import Judgement
from streameval.metrics.incidents import Incident, Observed
from streameval.results.alarms import AlarmsResult
from streameval.state.peaks import NO_PEAKS, Peaks
from streameval.state.saving.encoding import Arrays, Header, require

_UNNAMED = "can match nothing, since the rows have no source"
_MIXED = "either all rows have a source or none has"
_NO_ROWS = Batch(np.empty(0, np.int32), np.empty(0, np.float32), steps=np.empty(0, np.int64))


@dataclass(slots=True, eq=False)
class AlarmsStore(Store):
    """There are no labels, so the `truth` column of the stage holds the id of each row's source."""

    step: int
    sources: Vocabulary = field(default_factory=Vocabulary)  # empty if the rows have no source
    stage: Stage = field(default_factory=lambda: Stage(_NO_ROWS))
    peaks: Peaks = NO_PEAKS

    def updated(
        self, rows: Rows, names: Array | None, steps: Array, scores: Array
    ) -> "AlarmsStore":
        """With these checked rows, whose sources have these names or none."""
        if self._conflicts(named=names is not None):
            raise InputError(f"source: {_MIXED}")
        sources, ids = self.sources, np.zeros(len(scores), np.int32)
        if names is not None:
            sources, ids = sources.encode(rows, "source", rows.take(names), key_objection)
        return self._added(sources, ids, steps, scores)

    def _conflicts(self, *, named: bool) -> bool:
        return bool(self.stage.length or len(self.peaks.steps)) and named != bool(self.sources)

    def _added(self, sources: Vocabulary, ids: Array, steps: Array, scores: Array) -> "AlarmsStore":
        batch, room = Batch(ids, scores, steps=steps), max(staging.STAGE_BYTES, self.peaks.nbytes)
        if stage := self.stage.with_rows(batch) or self.stage.grown(batch, room):
            return AlarmsStore(self.shards, self.step, sources, stage, self.peaks)
        return self._folded(sources, (ids, steps, scores))

    def _folded(self, sources: Vocabulary, *more: tuple[Array, Array, Array]) -> "AlarmsStore":
        rows = self.stage.rows
        assert rows.steps is not None
        peaks = Peaks.of_rows([self.peaks.rows(), (rows.truth, rows.steps, rows.output), *more])
        return AlarmsStore(self.shards, self.step, sources, peaks=peaks)

    def since(self, step: int) -> "AlarmsStore":
        """Without the earlier steps, and without the sources that had no others."""
        store, names = self.settled(), self.sources.names
        peaks = store.peaks.since(step)
        sources = Vocabulary([names[i] for i in peaks.segments.parts.tolist()] if names else ())
        return replace(store, sources=sources, peaks=peaks.compacted())

    def settled(self) -> "AlarmsStore":
        return self._folded(self.sources) if self.stage.length else self

    def emptied(self) -> "AlarmsStore":
        return AlarmsStore(NO_SHARDS, self.step)

    def merged(self, other: "AlarmsStore") -> "AlarmsStore":
        if not len(other.peaks.steps):
            return self
        names = other.sources.names
        if self._conflicts(named=bool(names)):
            raise MergeError(f"cannot merge: {_MIXED}")
        sources = self.sources.admit(names, key_objection, "cannot merge: source")
        return self._added(sources, *other.peaks.rows(sources.ids_of(names) if names else None))

    def content(self) -> tuple[Header, Arrays]:
        names, places = in_sorted_order(self.sources.names)
        peaks = Peaks.of_rows([self.peaks.rows(places if names else None)])
        return {"sources": names}, peaks.to_arrays()

    def restored(self, content: Header, arrays: Arrays) -> "AlarmsStore":
        names = [read_label("a source", name) for name in content["sources"]]
        peaks = Peaks.from_arrays(arrays, max(1, len(names)))
        require(names == sorted(set(names)) and len(peaks.segments.parts) >= len(names), "sources")
        return replace(
            self, sources=self.sources.admit(names, key_objection, "source"), peaks=peaks
        )

    def summary(self) -> str:
        sources = f" from {spell.counted(len(self.sources), 'source')}" if self.sources else ""
        return spell.counted(len(self.peaks.steps), "step") + sources

    def nbytes(self) -> int:
        return self.peaks.nbytes + self.sources.nbytes


class Alarms(Accumulator, saved_as="Alarms"):
    """Keeps the highest score per source and `step`.

    It needs no labels. The truth is a list of incidents given to `compute`, so incidents can be
    filed late or amended.

    >>> total = Alarms(step="1m")
    >>> total.update([0.1, 0.9, 0.2], time=[0, 60, 120])
    >>> total.compute([Incident(60, 90)]).at_threshold(0.5).caught
    1
    """

    step = Setting[timedelta]("The length of time for which only the highest score is kept.")

    def __init__(self, *, step: timedelta | str = "1m") -> None:
        super().__init__(AlarmsStore(NO_SHARDS, read_duration("step", step)))

    def _setting(self, name: str) -> timedelta:
        return timedelta(microseconds=self._log[0].step)

    def update(
        self, y_score: object, *, time: object, source: object = None, mask: object = None
    ) -> None:
        """Add scores of shape (n,) in any order of time, or one event. Amortised O(n log n).

        `time`, `source` and `mask` each have a value per row, or one for the whole batch.
        """
        scores = vector("y_score", to_array("y_score", y_score), "y_score")
        rows = Rows(scores.shape)
        times = rows.align("time", time_array("time", time))
        names = None if source is None else rows.align("source", source)
        select_rows(rows, [scores, times] if names is None else [scores, times, names], mask)
        scores = read_scores(rows, rows.take(scores))
        steps = read_times(rows, "time", rows.take(times)) // self._log[0].step
        if len(scores):
            self._change(AlarmsStore.updated, rows, names, steps, scores)

    def compute(
        self,
        incidents: Iterable[Incident] = (),
        *,
        rearm: timedelta | str = "1h",
        tolerance: timedelta | str = "0s",
        observed: tuple[object, object] | None = None,
    ) -> AlarmsResult:
        """Judge the scores by these incidents.

        An alarm up to `tolerance` before an incident catches it. All that fires outside incidents
        within one period of `rearm` is one false alarm. Only time that has scores counts as
        observed, unless `observed` gives a start and an end. Then all that time counts, for every
        source, and no other time does.
        """
        store = self._change(AlarmsStore.settled)
        names = tuple(store.sources.names)
        listed = read_incidents(incidents, names if len(store.peaks.steps) else None)
        judgement = Judgement(
            store.peaks, names, listed, store.step, *read_timing(store.step, rearm, tolerance)
        )
        return AlarmsResult(
            judgement if observed is None else judgement.during(read_observed(observed))
        )

    def drop_before(self, time: object) -> None:
        """Forget the steps that end by `time`. Incidents of that time then count as missed."""
        self._change(AlarmsStore.since, read_time("time", time) // self._log[0].step)


def read_incidents(incidents: object, sources: Sequence[Label] | None) -> tuple[Incident, ...]:
    """Check that each incident's source is of the kind of `sources`, which is None if no rows."""
    listed = tuple(incidents) if isinstance(incidents, Iterable) else (incidents,)
    checked = []
    for incident in listed:
        if not isinstance(incident, Incident):
            raise InputError(f"incidents must be streameval.Incident, not {describe(incident)}")
        source = incident.source
        if (
            source is not None
            and sources is not None
            and (problem := key_objection(source, sources) if sources else _UNNAMED)
        ):
            raise InputError(f"an incident's source {describe(source)} {problem}")
        checked.append(incident)
    return tuple(checked)


def read_timing(step: int, rearm: object, tolerance: object) -> tuple[int, int]:
    period, early = read_duration("rearm", rearm), read_duration("tolerance", tolerance, 0)
    if period < step:
        raise bad_setting("rearm", f"rearm must be at least the step, {duration_text(step)}")
    return period, early


def read_observed(observed: object) -> Observed:
    if not isinstance(observed, tuple | list) or len(observed) != 2:
        fault = f"observed must be a pair of times, (start, end), not {describe(observed)}"
        raise bad_setting("observed", fault)
    start, end = (read_time("observed", time) for time in observed)
    if end <= start:
        first, last = (spell.moment(as_datetime(time)) for time in (start, end))
        raise InputError(f"the observed time must end ({last}) after it starts ({first})")
    return start, end
