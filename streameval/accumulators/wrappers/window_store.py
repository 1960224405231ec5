"""What a `Window` holds: a state per step of time, and rows that wait to be flushed into those."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from streameval import core, phrases
from streameval.accumulators.call import Call
from streameval.accumulators.intake import Intake, Translation, add_weight
from streameval.accumulators.store import Store
from streameval.errors import MergeError
from streameval.inputs.labels import Vocabulary, only_present
from streameval.inputs.numbers import total_weight
from streameval.inputs.settings import read_amount, read_count
from streameval.inputs.times import EARLIEST, LATEST
from streameval.state.base import BaseState
from streameval.state.saving.encoding import Arrays, Header, require
from streameval.state.timeline import Timeline

# A budget is per step. The stage may take the budgets of this many steps.
_STAGE_BUDGETS = 4


@dataclass(eq=False, kw_only=True)
class WindowStore(Store):
    """One intake numbers the labels and groups of all steps."""

    timeline: Timeline
    expired: float = 0
    last_expired: int | None = None
    live_groups: int = 0  # the number of groups when the expired ones were last forgotten
    may_forget_groups: bool = False  # whether any rows have expired since then

    @classmethod
    def empty(cls, intake: Intake, steps: int) -> "WindowStore":
        """A store with no rows, which keeps so many steps."""
        return cls(intake=intake, timeline=Timeline(intake.task.empty_state(), steps))

    def updated(self, call: Call, batches: list[core.Batch] | None = None) -> "WindowStore":
        return Store.updated(self.with_room_for_groups(call.group_entries), call, batches)

    def with_missed_rows(self, every: Call, counted: Call) -> "WindowStore":
        store = self.with_room_for_groups(every.group_entries)
        return Store.with_missed_rows(store, every, counted)

    def stage_bytes(self) -> int:
        budgets = min(self.timeline.capacity, _STAGE_BUDGETS)
        return self.intake.stage_bytes(self.timeline.empty, budgets)

    def with_rows(self, batch: core.Batch) -> "WindowStore":
        each, timeline = batch.by_step(), self.timeline
        # Rows that would expire at once need only be weighed.
        kept = {step: rows for step, rows in each[-timeline.capacity :] if timeline.keeps(step)}
        late = [(step, _weight_of_rows(rows)) for step, rows in each if step not in kept]
        states = self.intake.task.states_of(list(kept.values()))
        return self._with_timeline(timeline, late)._with_states(zip(kept, states, strict=True))

    def with_states(self, states: Mapping[int, BaseState]) -> "WindowStore":
        weight = add_weight(self.weight, sum(state.total_weight() for state in states.values()))
        return self.but(weight=weight)._with_states(states.items())

    def _with_timeline(self, timeline: Timeline, expired: list[tuple[int, float]]) -> "WindowStore":
        """`expired` lists the steps that were dropped on the way, with their weights."""
        if not expired:
            return self.but(timeline=timeline)
        last = max(step for step, _ in expired)
        return self.but(
            timeline=timeline,
            expired=self.expired + sum(weight for _, weight in expired),
            last_expired=last if self.last_expired is None else max(last, self.last_expired),
            may_forget_groups=True,
        )

    def _with_states(self, states: Iterable[tuple[int, BaseState]]) -> "WindowStore":
        timeline = self.timeline.copy()
        expired = [(step, state.total_weight()) for step, state in timeline.add(dict(states))]
        return self._with_timeline(timeline, expired)

    def states(self) -> list[BaseState]:
        """Those of a settled store."""
        return [state for _, state in self.timeline.items()]

    def translated(self, intake: Intake, translate: Translation) -> "WindowStore":
        """The same rows, under the ids and the budget of another intake."""
        store, blank = self.settled(), Timeline(intake.task.empty_state(), self.timeline.capacity)
        states = ((step, translate(state)) for step, state in store.timeline.items())
        return store.but(intake=intake, timeline=blank)._with_states(states)

    def with_room_for_groups(self, coming: int) -> "WindowStore":
        """Forget expired groups if the coming ones might not fit, or if the groups have doubled."""
        known, most = len(self.intake.groups), self.intake.max_groups
        if not most or (known + coming <= most and known <= 2 * self.live_groups + 1024):
            return self
        store = self.settled()
        store = store._with_live_groups() if store.may_forget_groups else store
        return store.but(live_groups=len(store.intake.groups))

    def _with_live_groups(self) -> "WindowStore":
        """Of a settled store: keep only the groups that have rows, numbered in sorted order."""
        if not self.intake.max_groups:
            return self
        each = [state.groups() for _, state in self.timeline.items()]
        live = np.unique(np.concatenate([np.empty(0, np.int64), *each]))
        names, new_ids = only_present(self.intake.groups.names, live)
        intake = replace(self.intake, groups=Vocabulary(names))
        store = self.translated(intake, lambda state: state.regrouped(new_ids))
        return store.but(may_forget_groups=False)

    def emptied(self) -> "WindowStore":
        return self.empty(self.intake.emptied(), self.timeline.capacity)

    def merged(self, other: "WindowStore") -> "WindowStore":
        other = other._with_live_groups() if other.may_forget_groups else other
        store = self.settled().with_room_for_groups(len(other.intake.groups))
        intake, translate = store.intake.merged(other.intake)
        store = store.but(intake=intake, weight=add_weight(store.weight, other.weight, MergeError))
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
        intake = self.intake
        steps = [self._read_saved_step(step) for step in content["steps"]]
        require(steps == sorted(set(steps)) and len(steps) <= self.timeline.capacity, "steps")
        size = max(1, len(intake.groups))
        whole = intake.state_from(arrays, len(steps) * size)
        store = self._with_states((s, whole.group(i * size, size)) for i, s in enumerate(steps))
        read_amount("expired", content["expired"])
        if content["last_expired"] is not None:
            last = self._read_saved_step(content["last_expired"])
            store = store._with_timeline(store.timeline, [(last, content["expired"])])
        return store.but(weight=add_weight(whole.total_weight(), store.expired))

    def _read_saved_step(self, step: object) -> int:
        length = self.intake.clock.step
        return read_count("a step", step, EARLIEST // length, LATEST // length)

    def summary(self) -> str:
        weights = [state.total_weight() for _, state in self.timeline.items()]
        steps = phrases.counted(len(weights), "step")
        rows = phrases.rows(sum(weights), self.intake.setup.unit)
        return f"{rows} in {steps}, {phrases.amount(self.expired)} expired"

    def nbytes(self) -> int:
        return self.intake.nbytes + sum(state.nbytes for _, state in self.timeline.items())


def _weight_of_rows(batch: core.Batch) -> float:
    weights = batch.weights()
    return len(batch) if weights is None else _whole(total_weight(weights))


def _whole(weight: float) -> float:
    """As an int, if the weight is a whole number."""
    return int(weight) if weight == int(weight) else weight
