"""A detector's scores over time, to be judged by incidents."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

import numpy as np

from streameval import core
from streameval.accumulators import intake as staging
from streameval.accumulators.base import Accumulator
from streameval.accumulators.call import Call
from streameval.accumulators.intake import MOST_GROUPS, Clock, Intake
from streameval.accumulators.settings import Setting
from streameval.accumulators.store import Store
from streameval.accumulators.tasks.binary import BinaryTask
from streameval.errors import InputError, MergeError
from streameval.formatting import spell
from streameval.inputs.arrays import Array, describe, to_array
from streameval.inputs.labels import Label, Vocabulary, in_sorted_order, validate_key
from streameval.inputs.rows import Rows
from streameval.inputs.settings import bad_setting, read_label
from streameval.inputs.shapes import vector
from streameval.inputs.times import (
    as_datetime,
    duration_text,
    read_duration,
    read_time,
    time_array,
)
from streameval.metrics.incidents import Incident, Observed, Timing
from streameval.metrics.lanes import Activity
from streameval.results.alarms import AlarmsResult
from streameval.results.incidents import Assessment
from streameval.state.peaks import NO_PEAKS, Peaks
from streameval.state.saving.encoding import Arrays, Header, require

_UNNAMED = "can match nothing, since the rows have no source"
_MIXED = "either all rows have a source or none has"


class _UnlabelledTask(BinaryTask):
    """A score per row, and no truth."""

    KIND = core.Kind.SCORES


@dataclass(eq=False, kw_only=True)
class AlarmsStore(Store):
    """The groups of the intake are the sources. There are none if the rows have no source."""

    peaks: Peaks = NO_PEAKS
    # Pooling peaks takes time for all of them, so those of merges wait until they are as many.
    merges: tuple[tuple[Array, Array, Array], ...] = ()
    merge_steps: int = 0

    @property
    def step(self) -> int:
        """Its length in microseconds."""
        return self.intake.clock.step

    def updated(self, call: Call, batches: list[core.Batch] | None = None) -> "AlarmsStore":
        return Store.updated(self._expecting(call.group_entries > 0, InputError), call, batches)

    def _expecting(self, named: bool, error: type[InputError | MergeError]) -> "AlarmsStore":
        """Ready for rows that have sources, or for rows that have none."""
        if named == bool(self.intake.max_groups):
            return self
        if len(self.stage) or len(self.peaks.steps) or self.merges:
            raise error(f"{'source' if error is InputError else 'cannot merge'}: {_MIXED}")
        return self._with_sources((), named)

    def _with_sources(self, names: Sequence[Label], named: bool) -> "AlarmsStore":
        most = MOST_GROUPS if named else None
        return self.but(intake=replace(self.intake, groups=Vocabulary(names), max_groups=most))

    def stage_bytes(self) -> int:
        return max(staging.STAGE_BYTES, self.peaks.nbytes)

    def with_rows(self, batch: core.Batch) -> "AlarmsStore":
        sources = batch.groups()
        sources = np.zeros(len(batch), np.int64) if sources is None else sources
        return self._pooled((sources, batch.steps(), batch.output()))

    def _pooled(self, *more: tuple[Array, Array, Array]) -> "AlarmsStore":
        peaks = Peaks.of_rows([self.peaks.rows(), *self.merges, *more])
        return self.but(peaks=peaks, merges=(), merge_steps=0)

    def settled(self) -> "AlarmsStore":
        store = Store.settled(self)
        return store._pooled() if store.merges else store

    def since(self, step: int) -> "AlarmsStore":
        """Without the earlier steps, and without the sources that had no others."""
        store, names = self.settled(), self.intake.groups.names
        peaks = store.peaks.since(step)
        kept = [names[index] for index in peaks.segments.parts.tolist()] if names else []
        return store._with_sources(kept, bool(kept)).but(peaks=peaks.compacted())

    def emptied(self) -> "AlarmsStore":
        return AlarmsStore(intake=self.intake.emptied())

    def merged(self, other: "AlarmsStore") -> "AlarmsStore":
        if not len(other.peaks.steps):
            return self
        names = other.intake.groups.names
        store = self._expecting(bool(names), MergeError)
        sources = store.intake.groups.admit(names, validate_key, "cannot merge: source")
        store = store.but(
            intake=replace(store.intake, groups=sources),
            merges=(*store.merges, other.peaks.rows(sources.ids_of(names) if names else None)),
            merge_steps=store.merge_steps + len(other.peaks.steps),
        )
        return store._pooled() if store.merge_steps >= len(store.peaks.steps) else store

    def content(self) -> tuple[Header, Arrays]:
        names, places = in_sorted_order(self.intake.groups.names)
        peaks = Peaks.of_rows([self.peaks.rows(places if names else None)])
        return {"sources": names}, peaks.to_arrays()

    def with_names(self, content: Header) -> "AlarmsStore":
        names = [read_label("a source", name) for name in content["sources"]]
        require(names == sorted(set(names)), "sources")
        return self._with_sources(
            Vocabulary().admit(names, validate_key, "source").names, bool(names)
        )

    def restored(self, content: Header, arrays: Arrays) -> "AlarmsStore":
        sources = len(self.intake.groups)
        peaks = Peaks.from_arrays(arrays, max(1, sources))
        require(len(peaks.segments.parts) >= sources, "sources")
        return self.but(peaks=peaks)

    def summary(self) -> str:
        count = len(self.intake.groups)
        sources = f" from {spell.counted(count, 'source')}" if count else ""
        return spell.counted(len(self.peaks.steps), "step") + sources

    def nbytes(self) -> int:
        return self.peaks.nbytes + self.intake.groups.nbytes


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
        task, clock = _UnlabelledTask(positive=1, threshold=0), Clock(read_duration("step", step))
        super().__init__(AlarmsStore(intake=Intake(task, Vocabulary(), clock=clock)))

    def _setting(self, name: str) -> timedelta:
        return timedelta(microseconds=self._store.step)

    def update(
        self, y_score: object, *, time: object, source: object = None, mask: object = None
    ) -> None:
        """Add scores of shape (n,) in any order of time, or one event. Amortised O(n log n).

        `time`, `source` and `mask` each have a value per row, or one for the whole batch.
        """
        if self._stage.add(None, y_score, None, mask, source, time):
            scores = vector("y_score", to_array("y_score", y_score), "y_score")
            columns = scores, scores, Rows(scores.shape)
            call = Call(columns, None, mask, source, time_array("time", time), "source")
            if len(scores):
                self._update(call)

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
        observed, and incidents before the first score or after the last are not judged. If
        `observed` gives a start and an end, all that time counts, for every source, and no other.
        """
        store = self._change(AlarmsStore.settled)
        names = tuple(store.intake.groups.names)
        listed = read_incidents(incidents, names if len(store.peaks.steps) else None)
        timing = read_timing(store.step, rearm, tolerance)
        sources, steps, scores = store.peaks.rows()
        counted = whole = Activity(sources, steps, scores=scores.astype(np.float64))
        if span := None if observed is None else read_observed(observed):
            within = timing.steps_of(span)
            counted = whole.where((steps >= within.start) & (steps < within.stop))
        left_out = len(steps) - len(counted.firsts)
        return AlarmsResult(
            Assessment(listed, names, timing, counted, whole, span, span is None, left_out)
        )

    def drop_before(self, time: object) -> None:
        """Forget the steps that end by `time`. Incidents of that time are then unobserved."""
        self._change(AlarmsStore.since, read_time("time", time) // self._store.step)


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
            and (problem := validate_key(source, sources) if sources else _UNNAMED)
        ):
            raise InputError(f"an incident's source {describe(source)} {problem}")
        checked.append(incident)
    return tuple(checked)


def read_timing(step: int, rearm: object, tolerance: object) -> Timing:
    period, early = read_duration("rearm", rearm), read_duration("tolerance", tolerance, 0)
    if period < step:
        raise bad_setting("rearm", f"rearm must be at least the step, {duration_text(step)}")
    return Timing(step, period, early)


def read_observed(observed: object) -> Observed:
    if not isinstance(observed, tuple | list) or len(observed) != 2:
        fault = f"observed must be a pair of times, (start, end), not {describe(observed)}"
        raise bad_setting("observed", fault)
    start, end = (read_time("observed", time) for time in observed)
    if end <= start:
        first, last = (spell.moment(as_datetime(time)) for time in (start, end))
        raise InputError(f"the observed time must end ({last}) after it starts ({first})")
    return start, end
