"""The store of a task, with or without groups: one state."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from streameval import core, phrases
from streameval.accumulators.intake import Intake, Translation, add_weight
from streameval.accumulators.store import Store
from streameval.errors import InputError, MergeError
from streameval.inputs.labels import Label, Vocabulary, in_sorted_order
from streameval.state.base import BaseState
from streameval.state.counts import Extra, encode
from streameval.state.exact.run import sort_rows
from streameval.state.exact.tally import Tally
from streameval.state.saving.encoding import Arrays, Header
from streameval.state.state import State

# What the Python objects of a state take, beside its arrays.
_STATE_OVERHEAD = 512


@dataclass(eq=False, kw_only=True)
class TaskStore(Store):
    """The rows are those of `state`, `merges` and the stage together."""

    state: BaseState
    # Joining many small states costs little more than joining two, so they wait for one another.
    merges: tuple[BaseState, ...] = ()
    merge_bytes: int = 0

    @classmethod
    def empty(cls, intake: Intake) -> "TaskStore":
        """A store with no rows."""
        return cls(intake=intake, state=intake.task.empty_state())

    def stage_bytes(self) -> int:
        return self.intake.stage_bytes(self.state) - self.merge_bytes

    def with_rows(self, batch: core.Batch) -> "TaskStore":
        return self._joined(self.intake.task.states_of([batch]))

    def with_states(self, states: Mapping[int, BaseState]) -> "TaskStore":
        more = list(states.values())
        weight = self._weight_with(sum([state.total_weight() for state in more]), InputError)
        return self.but(state=self.state.joined(more), weight=weight)

    def _joined(self, more: list[BaseState]) -> "TaskStore":
        state = self.state.joined([*self.merges, *more])
        return self.but(state=state, merges=(), merge_bytes=0)

    def settled(self) -> "TaskStore":
        store = Store.settled(self)
        return store._joined([]) if store.merges else store

    def _weight_with(self, more: float, error: type[InputError | MergeError]) -> float:
        add_weight(self.weight + self.stage.weight, more, error)
        return self.weight + more

    def with_missed(self, n: int, group: Label | None = None) -> "TaskStore":
        """With `n` more positives that never got a score."""
        intake, group_id = self.intake, None
        if group is not None:
            groups = intake.groups.admit([group], intake.validate_group, "group", InputError)
            intake, group_id = replace(intake, groups=groups), groups.id_of(group)
        if not n:
            return self
        weight = self._weight_with(n, InputError)
        entry = encode(Extra.MISSED, np.zeros(1, np.int64))
        counts = Tally(sort_rows(np.array([group_id or 0]), entry, np.array([n])))
        state = cast(State, self.state).with_counts(counts)
        return self.but(intake=intake, weight=weight, state=state)

    def with_sorted_groups(self) -> "TaskStore":
        """Settled, and with the groups numbered in the order of their names."""
        names, places = in_sorted_order(self.intake.groups.names)
        if np.array_equal(places, np.arange(len(names))):
            return self.settled()
        intake = replace(self.intake, groups=Vocabulary(names))
        return self.translated(intake, lambda state: state.regrouped(places))

    def states(self) -> list[BaseState]:
        """Those of a settled store."""
        return [self.state]

    def translated(self, intake: Intake, translate: Translation) -> "TaskStore":
        """The same rows, under the ids of another intake."""
        store = self.settled()
        return store.but(intake=intake, state=translate(store.state))

    def emptied(self) -> "TaskStore":
        return self.empty(self.intake.emptied())

    def merged(self, other: "TaskStore") -> "TaskStore":
        intake, translate = self.intake.merged(other.intake)
        state = translate(other.state)
        total = self.but(
            intake=intake,
            weight=self._weight_with(other.weight, MergeError),
            merges=(*self.merges, state),
            merge_bytes=self.merge_bytes + state.nbytes + _STATE_OVERHEAD,
        )
        # Another budget takes effect at once, since the room on the stage follows from it.
        can_wait = intake.task is self.intake.task and total.stage_bytes() > self.stage.nbytes
        return total if can_wait and not state.DROPS_REPEATS else total.settled()

    def content(self) -> tuple[Header, Arrays]:
        store = self.with_sorted_groups()
        return store.intake.content_of(store.state)

    def restored(self, content: Header, arrays: Arrays) -> "TaskStore":
        intake = self.intake
        state = intake.state_from(arrays, len(intake.groups) if intake.max_groups else None)
        return TaskStore(intake=intake, weight=state.total_weight(), state=state)

    def summary(self) -> str:
        groups = f" in {phrases.counted(len(self.intake.groups), 'group')}"
        rows = phrases.rows(self.state.total_weight(), self.intake.setup.unit)
        return rows + (groups if self.intake.max_groups else "")

    def nbytes(self) -> int:
        return self.state.nbytes + self.intake.nbytes
