"""What a `Window` holds: a state per step of time, and rows that wait to be folded into those."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streameval.accumulators.base import NO_SHARDS, Store
from streameval.accumulators.intake import NEAR_OVERFLOW, Intake, Translation, add_weight, weight_of
from streameval.accumulators.stage import Batch, Stage
from streameval.errors import InputError, MergeError, Problem
from streameval.formatting import spell
from streameval.inputs.arrays import Array, first, to_array
from streameval.inputs.labels import Vocabulary, only_present
from streameval.inputs.rows import Rows
from streameval.inputs.settings import read_amount, read_count
from streameval.inputs.shapes import Columns
from streameval.inputs.times import EARLIEST, LATEST, SECOND, duration_text, read_times, time_array
from streameval.state.saving.encoding import Arrays, Header, require
from streameval.state.segments import changes
from streameval.state.state import State
from streameval.state.timeline import Timeline

# A budget is per step. The stage may take the budgets of this many steps.
_STAGE_BUDGETS = 4


class Clock(NamedTuple):
    """The settings of a window, in microseconds."""

    span: int
    step: int
    max_future: int | None

    @property
    def steps(self) -> int:
        """The number of steps in the span."""
        return self.span // self.step

    def read_steps(self, rows: Rows, taken: Array) -> Array:
        """Check the times of a batch, and return the step of each row."""
        ahead = self.max_future
        latest = LATEST if ahead is None else int(time.time() * SECOND) + ahead
        # Most batches lie within one step, which their earliest and latest times show.
        if (ends := self._ends(taken)) and ends[1] <= latest:
            low, high = ends[0] // self.step, ends[1] // self.step
            if low == high:
                return _repeated(low, len(taken))
            if self._counts_seconds(taken) and low >= 0 and high < 2**31:
                seconds = self.step // SECOND
                if high == low + 1:
                    return np.int32(low) + (taken >= high * seconds).astype(np.int32)
                return (taken.astype(np.int64) // seconds).astype(np.int32)
        times = read_times(rows, "time", taken)
        if ahead is not None and (early := times > latest).any():
            fault = f"is more than max_future={duration_text(ahead)} past the clock"
            problem = Problem("future_time", fault, setting="max_future")
            rows.refuse("time", taken, first(early), problem)
        steps = times // self.step
        return steps.astype(np.int32) if np.abs(steps).max() < 2**31 else steps

    def _counts_seconds(self, times: Array) -> bool:
        """Whether whole seconds are precise enough, which are far quicker to find."""
        return times.dtype.kind != "M" and times.itemsize == 8 and not self.step % SECOND

    def _ends(self, times: Array) -> tuple[int, int] | None:
        """Two times that enclose all these times. None if any of them needs a closer look."""
        if times.dtype.kind not in "iufM":
            return None
        ends = times.argmin(), times.argmax()
        if self._counts_seconds(times):
            low, high = map(times.item, ends)
            valid = EARLIEST // SECOND <= low <= high <= LATEST // SECOND
            return (
                (math.floor(low) * SECOND, (math.floor(high) + 1) * SECOND - 1) if valid else None
            )
        try:
            low, high = read_times(Rows((2,)), "time", times[list(ends)]).tolist()
        except InputError:
            return None
        return low, high

    def read_saved_step(self, step: object) -> int:
        """Check a step of a saved state."""
        return read_count("a step", step, EARLIEST // self.step, LATEST // self.step)


@dataclass(slots=True, eq=False)
class WindowStore(Store):
    """One intake numbers the labels and groups of all steps."""

    intake: Intake
    clock: Clock
    stage: Stage
    timeline: Timeline
    base_weight: float = 0  # as in `TaskStore`, and with the expired rows
    expired: float = 0
    last_expired: int | None = None
    live_groups: int = 0  # the number of groups when the expired ones were last forgotten
    may_forget_groups: bool = False  # whether any rows have expired since then

    @classmethod
    def empty(cls, intake: Intake, clock: Clock) -> "WindowStore":
        """A store with no rows, for the task and the limit on groups of this intake."""
        stage, timeline = (
            Stage(intake.task.no_rows()),
            Timeline(intake.task.empty_state(), clock.steps),
        )
        return cls(NO_SHARDS, intake.emptied(intake.max_groups), clock, stage, timeline)

    @property
    def weight(self) -> float:
        """The total weight of all rows that ever came."""
        return self.base_weight + self.stage.length

    def updated(
        self,
        columns: Columns,
        sample_weight: object,
        mask: object,
        group: object,
        time: object,
    ) -> "WindowStore":
        """With the rows that `update` was given."""
        store, times = self, (time_array("time", time), self.clock.read_steps)
        if group is not None:
            group = to_array("group", group)
            store = self._with_room_for_groups(group.size)
        intake, batch = store.intake.check(columns, sample_weight, mask, group, times)
        is_plain = intake is store.intake and batch.weights is None
        if not len(batch.truth) or (
            is_plain and store.base_weight < NEAR_OVERFLOW and store.stage.append(batch)
        ):
            return store
        weight = add_weight(store.weight, batch.weight)
        stage = store.stage.with_rows(batch)
        if not stage:
            room = intake.stage_bytes(store.timeline.empty, min(self.clock.steps, _STAGE_BUDGETS))
            stage = store.stage.grown(batch, room)
            if not stage:
                stage = store.stage.cleared(intake.task.no_rows(), room)
                store = store._folded([store.stage.rows, batch])
        return replace(store, intake=intake, stage=stage, base_weight=weight - stage.length)

    def _folded(self, batches: list[Batch]) -> "WindowStore":
        """With these rows in the timeline, and with the stage as it was."""
        pieces = defaultdict(list)
        for batch in batches:
            for step, piece in _by_step(batch):
                pieces[step].append(piece)
        timeline, expired = self.timeline.copy(), []
        # Newest first, so that rows which would expire at once need only be weighed.
        for step in sorted(pieces, reverse=True):
            if timeline.keeps(step):
                expired += _add(timeline, step, self.intake.task.state_of(pieces[step]))
            else:
                expired += [(step, _whole(piece.weight)) for piece in pieces[step]]
        return self._with_timeline(timeline, expired)

    def _with_timeline(self, timeline: Timeline, expired: list[tuple[int, float]]) -> "WindowStore":
        """`expired` lists the steps that were dropped on the way, with their weights."""
        if not expired:
            return replace(self, timeline=timeline)
        last = max(step for step, _ in expired)
        return replace(
            self,
            timeline=timeline,
            expired=self.expired + sum(weight for _, weight in expired),
            last_expired=last if self.last_expired is None else max(last, self.last_expired),
            may_forget_groups=True,
        )

    def _with_states(self, states: Iterable[tuple[int, State]]) -> "WindowStore":
        timeline = self.timeline.copy()
        expired = [gone for step, state in states for gone in _add(timeline, step, state)]
        return self._with_timeline(timeline, expired)

    def settled(self) -> "WindowStore":
        if not len(self.stage.buffers.truth):
            return self
        stage = Stage(self.intake.task.no_rows())
        return replace(self._folded([self.stage.rows]), stage=stage, base_weight=self.weight)

    def states(self) -> list[State]:
        """Those of a settled store."""
        return [state for _, state in self.timeline.items()]

    def translated(self, intake: Intake, translate: Translation) -> "WindowStore":
        """The same rows, under the ids and the budget of another intake."""
        store, blank = self.settled(), Timeline(intake.task.empty_state(), self.clock.steps)
        states = ((step, translate(state)) for step, state in store.timeline.items())
        return replace(store, intake=intake, timeline=blank)._with_states(states)

    def _with_room_for_groups(self, coming: int) -> "WindowStore":
        """Forget expired groups if the coming ones might not fit, or if the groups have doubled."""
        known, most = len(self.intake.groups), self.intake.max_groups
        if not most or (known + coming <= most and known <= 2 * self.live_groups + 1024):
            return self
        store = self.settled()
        store = store._with_live_groups() if store.may_forget_groups else store
        return replace(store, live_groups=len(store.intake.groups))

    def _with_live_groups(self) -> "WindowStore":
        """Of a settled store: keep only the groups that have rows, numbered in sorted order."""
        if not self.intake.max_groups:
            return self
        each = [state.groups() for _, state in self.timeline.items()]
        live = np.unique(np.concatenate([np.empty(0, np.int64), *each]))
        names, new_ids = only_present(self.intake.groups.names, live)
        intake = replace(self.intake, groups=Vocabulary(names))
        store = self.translated(intake, lambda state: state.regrouped(new_ids))
        return replace(store, may_forget_groups=False)

    def emptied(self) -> "WindowStore":
        return self.empty(self.intake, self.clock)

    def merged(self, other: "WindowStore") -> "WindowStore":
        other = other._with_live_groups() if other.may_forget_groups else other
        store = self.settled()._with_room_for_groups(len(other.intake.groups))
        intake, translate = store.intake.merged(other.intake)
        store = replace(
            store, intake=intake, base_weight=add_weight(self.weight, other.weight, MergeError)
        )
        if intake.task is not self.intake.task:  # the budget or its rule has changed
            store = store.translated(intake, lambda state: state)
        store = store._with_states((step, translate(one)) for step, one in other.timeline.items())
        expired = [] if other.last_expired is None else [(other.last_expired, other.expired)]
        return store._with_timeline(store.timeline, expired)

    def content(self) -> tuple[Header, Arrays]:
        """All steps as one state, in which group g of the i-th step is i * groups + g."""
        store = self._with_live_groups()
        steps, size = dict(store.timeline.items()), max(1, len(store.intake.groups))
        same = np.arange(size)
        states = [state.regrouped(same, i * size) for i, state in enumerate(steps.values())]
        content, arrays = store.intake.content_of(store.timeline.empty.joined(states))
        expiry = {"expired": _whole(self.expired), "last_expired": self.last_expired}
        return {**content, "steps": list(steps), **expiry}, arrays

    def restored(self, content: Header, arrays: Arrays) -> "WindowStore":
        intake = self.intake.restored(content)
        steps = [self.clock.read_saved_step(step) for step in content["steps"]]
        require(steps == sorted(set(steps)) and len(steps) <= self.clock.steps, "steps")
        size = max(1, len(intake.groups))
        whole = intake.state_from(arrays, len(steps) * size)
        store = self._with_states((s, whole.group(i * size, size)) for i, s in enumerate(steps))
        read_amount("expired", content["expired"])
        if content["last_expired"] is not None:
            last = self.clock.read_saved_step(content["last_expired"])
            store = store._with_timeline(store.timeline, [(last, content["expired"])])
        return replace(
            store, intake=intake, base_weight=add_weight(weight_of(whole), store.expired)
        )

    def oldest_format(self) -> int:
        return self.intake.oldest_format(self.states())

    def summary(self) -> str:
        weights = [weight_of(state) for _, state in self.timeline.items()]
        steps = spell.counted(len(weights), "step")
        return f"{spell.rows(sum(weights))} in {steps}, {spell.amount(self.expired)} expired"

    def nbytes(self) -> int:
        return self.intake.nbytes + sum(state.nbytes for _, state in self.timeline.items())


def _repeated(step: int, size: int) -> Array:
    """In the smallest dtype that is commonly enough, since the stage holds a step per row."""
    return np.full(size, step, np.int32 if abs(step) < 2**31 else np.int64)


def _whole(weight: float) -> float:
    """As an int, if the weight is a whole number."""
    return int(weight) if weight == int(weight) else weight


def _add(timeline: Timeline, step: int, state: State) -> list[tuple[int, float]]:
    """Returns the step that this pushes out of the timeline, if any, with its weight."""
    return [(oldest, weight_of(dropped)) for oldest, dropped in timeline.add(step, state)]


def _by_step(batch: Batch) -> Iterator[tuple[int, Batch]]:
    steps, batch = batch.steps, replace(batch, steps=None)
    if steps is None:  # an empty stage
        return
    firsts = changes(steps).nonzero()[0]
    if (np.diff(steps[firsts]) < 0).any():
        order = steps.argsort()
        batch, steps = batch.take(order), steps[order]
        firsts = changes(steps).nonzero()[0]
    spans = pairwise([*firsts.tolist(), len(steps)])
    for step, (begin, end) in zip(steps[firsts].tolist(), spans, strict=True):
        yield step, batch.take(slice(begin, end))
