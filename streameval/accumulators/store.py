"""The store of a task, with or without groups: rows are staged, and folded into a state in bulk."""

from dataclasses import dataclass, field, replace

import numpy as np

from streameval.accumulators.base import NO_SHARDS, Store
from streameval.accumulators.intake import (
    EVENT_ITEM_BYTES,
    NEAR_OVERFLOW,
    Intake,
    Translation,
    add_weight,
    weight_of,
)
from streameval.accumulators.stage import Batch, Stage
from streameval.errors import InputError, MergeError
from streameval.formatting import spell
from streameval.inputs.arrays import Array
from streameval.inputs.ceilings import Ceiling
from streameval.inputs.labels import Label, Vocabulary, in_sorted_order
from streameval.inputs.shapes import Columns
from streameval.results.classifier import ClassifierResult
from streameval.state.counts import Extra, encode
from streameval.state.exact.run import sort_rows
from streameval.state.exact.tally import Tally
from streameval.state.saving.encoding import Arrays, Header, stacked
from streameval.state.state import State

# What the Python objects of a state take, beside its arrays.
_STATE_OVERHEAD = 512
# From this many pairs of labels on, counting them before they are checked pays.
MANY_PAIRS = 1 << 15


@dataclass(slots=True, eq=False)
class TaskStore(Store):
    """The rows are those of `state`, `merges` and `stage` together."""

    intake: Intake
    base_weight: float  # their weight, less 1 for each staged row: `append` leaves it right
    stage: Stage
    state: State
    # Joining a few cells costs as much as joining many, so merged states wait for one another.
    merges: tuple[State, ...] = ()
    merge_bytes: int = 0
    # A cache: the form of the last batch, and `_ceilings_of` that form.
    _last: tuple[object, tuple[Ceiling, Ceiling] | None] = field(default=((), None), init=False)

    def __post_init__(self) -> None:
        # Events in the log are not checked for overflow, so near it they must come as batches.
        if self.base_weight > NEAR_OVERFLOW:
            self.intake = replace(self.intake, near_overflow=True)

    @property
    def weight(self) -> float:
        """The total weight of the rows."""
        return self.base_weight + self.stage.length

    @classmethod
    def empty(cls, intake: Intake) -> "TaskStore":
        """A store with no rows."""
        return cls(NO_SHARDS, intake, 0, Stage(intake.task.no_rows()), intake.task.empty_state())

    def updated(
        self,
        columns: Columns,
        weight: object,
        mask: object,
        group: object = None,
        steps: list[ClassifierResult] | None = None,
    ) -> "TaskStore":
        """With the rows that `update` was given. Their own result is put into `steps`."""
        known = self.intake
        are_many = len(columns[0]) >= MANY_PAIRS and known.task.PREDICTS_LABELS
        if are_many and weight is mask is None and (counted := known.counted(columns)):
            intake, state = counted
            if steps is not None:
                steps.append(intake.result(state))
            return self.with_state(intake, state, weight_of(state))
        intake, batch = known.check(columns, weight, mask, group)
        if steps is not None:
            steps.append(intake.result_of_step(batch))
        return self._added(intake, batch) if len(batch.truth) else self

    def append(self, log: list[object], truth: Array, output: Array) -> bool:
        """Stage rows in place, if they can be kept as they are and there is room.

        Most batches take this path. It keeps no object, and assigning the length commits the rows.
        `log` is the accumulator's, whose single events must be staged first.
        """
        form = truth.shape, output.shape, truth.dtype, output.dtype, type(truth), type(output)
        last_form, ceilings = self._last
        if form != last_form:
            ceilings = self._ceilings_of(truth, output)
            self._last = form, ceilings
        if ceilings is None or len(log) > 1:
            return False
        stage = self.stage
        buffers, start = stage.buffers, stage.length
        end = start + len(truth)
        if end <= len(buffers.truth) and ceilings[0].holds(truth) and ceilings[1].holds(output):
            buffers.truth[start:end] = truth
            buffers.output[start:end] = output
            stage.length = end
            log[0] = self  # a signal handler that read the accumulator has replaced the store
            return True
        return False

    def _ceilings_of(self, truth: Array, output: Array) -> tuple[Ceiling, Ceiling] | None:
        """Those of the intake, if the stage can take columns of such shapes and dtypes."""
        buffers, rows = self.stage.buffers, truth.shape[:1]
        fits = (
            truth.shape == (*rows, *buffers.truth.shape[1:]) != ()
            and output.shape == (*rows, *buffers.output.shape[1:])
            and output.itemsize <= buffers.output.itemsize
            and buffers.weights is None
            and self.base_weight < NEAR_OVERFLOW
        )
        return self.intake.ceilings_of(truth, output) if fits else None

    def with_state(self, intake: Intake, state: State, weight: float) -> "TaskStore":
        """With the rows of a state, which have this weight."""
        base_weight = add_weight(self.weight, weight) - self.stage.length
        return replace(self, intake=intake, base_weight=base_weight, state=self.state + state)

    def with_events(self, batch: Batch) -> "TaskStore":
        # Under a budget, the stage leaves room for the next events in the log.
        items = self.intake.most_event_items if self.state.max_bytes else 0
        return self._added(self.intake, batch, items * EVENT_ITEM_BYTES)

    def _added(self, intake: Intake, batch: Batch, reserved: int = 0) -> "TaskStore":
        more = len(batch.truth) if batch.weights is None else batch.weight
        weight, state = add_weight(self.weight, more), self.state
        stage = self.stage.with_rows(batch) or self.stage.grown(
            batch, intake.stage_bytes(state) - self.merge_bytes - reserved
        )
        if stage:
            return TaskStore(
                self.shards,
                intake,
                weight - stage.length,
                stage,
                state,
                self.merges,
                self.merge_bytes,
            )
        state = state.joined([*self.merges, intake.task.state_of([self.stage.rows, batch])])
        stage = self.stage.cleared(intake.task.no_rows(), intake.stage_bytes(state) - reserved)
        return TaskStore(self.shards, intake, weight, stage, state)

    def with_missed(self, n: int, group: Label | None = None) -> "TaskStore":
        """With `n` more positives that never got a score."""
        intake, group_id = self.intake, None
        if group is not None:
            groups = intake.groups.admit([group], intake.group_objection, "group", InputError)
            intake, group_id = replace(intake, groups=groups), groups.id_of(group)
        if not n:
            return self
        entry = encode(Extra.MISSED, np.zeros(1, np.int64))
        counts = Tally(sort_rows(np.array([group_id or 0]), entry, np.array([n])))
        base_weight = add_weight(self.weight, n) - self.stage.length
        return replace(
            self, intake=intake, base_weight=base_weight, state=self.state.with_counts(counts)
        )

    def settled(self) -> "TaskStore":
        if not self.merges and not len(self.stage.buffers.truth):
            return self
        task = self.intake.task
        staged = [task.state_of([self.stage.rows])] if self.stage.length else []
        state = self.state.joined([*self.merges, *staged])
        return TaskStore(self.shards, self.intake, self.weight, Stage(task.no_rows()), state)

    def with_sorted_groups(self) -> "TaskStore":
        """Settled, and with the groups numbered in the order of their names."""
        names, places = in_sorted_order(self.intake.groups.names)
        if np.array_equal(places, np.arange(len(names))):
            return self.settled()
        intake = replace(self.intake, groups=Vocabulary(names))
        return self.translated(intake, lambda state: state.regrouped(places))

    def states(self) -> list[State]:
        """Those of a settled store."""
        return [self.state]

    def translated(self, intake: Intake, translate: Translation) -> "TaskStore":
        """The same rows, under the ids of another intake."""
        store = self.settled()
        return replace(store, intake=intake, state=translate(store.state))

    def emptied(self) -> "TaskStore":
        return self.empty(self.intake.emptied(self.intake.max_groups))

    def merged(self, other: "TaskStore") -> "TaskStore":
        intake, translate = self.intake.merged(other.intake)
        weight, state = add_weight(self.weight, other.weight, MergeError), translate(other.state)
        can_wait = state.max_bytes and state.max_bytes == self.state.max_bytes
        can_wait = can_wait and state.adaptive == self.state.adaptive
        size = self.merge_bytes + state.nbytes + _STATE_OVERHEAD if can_wait else 0
        base_weight, merges = weight - self.stage.length, (*self.merges, state)
        total = TaskStore(self.shards, intake, base_weight, self.stage, self.state, merges, size)
        if can_wait and size + self.stage.buffers.nbytes < intake.stage_bytes(self.state):
            return total
        return total.settled()

    def content(self) -> tuple[Header, Arrays]:
        store = self.with_sorted_groups()
        return store.intake.content_of(store.state)

    def restored(self, content: Header, arrays: Arrays) -> "TaskStore":
        intake = self.intake.restored(content)
        state = intake.state_from(arrays, len(intake.groups) if intake.max_groups else None)
        return replace(self, intake=intake, base_weight=weight_of(state), state=state)

    def restored_sum(self, content: Header, *each: Arrays) -> "TaskStore":
        intake = self.intake.restored(content)
        groups = len(intake.groups) if intake.max_groups else 1
        stack = intake.state_from(stacked(each, groups, self.state.width), len(each) * groups)
        state = stack.regrouped(np.tile(np.arange(groups), len(each)))
        return replace(self, intake=intake, base_weight=weight_of(state), state=state)

    def oldest_format(self) -> int:
        return self.intake.oldest_format(self.states())

    def summary(self) -> str:
        groups = f" in {spell.counted(len(self.intake.groups), 'group')}"
        return spell.rows(weight_of(self.state)) + (groups if self.intake.max_groups else "")

    def nbytes(self) -> int:
        return self.state.nbytes + self.intake.nbytes
