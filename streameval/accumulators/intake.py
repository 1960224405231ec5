"""What rows pass through on their way in: a task, and the labels and groups that it has met."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from streameval.accumulators import stage
from streameval.accumulators.stage import Batch
from streameval.accumulators.task import LEAST_BYTES_PER_CLASS, Task
from streameval.errors import InputError, Problem, StreamevalError
from streameval.inputs import ceilings
from streameval.inputs.arrays import Array
from streameval.inputs.ceilings import Ceiling
from streameval.inputs.labels import Label, Vocabulary, in_sorted_order, key_objection
from streameval.inputs.numbers import select_rows
from streameval.inputs.rows import MAX_TOTAL_WEIGHT, Rows
from streameval.inputs.settings import read_label
from streameval.inputs.shapes import Columns
from streameval.metrics.datasets import Setup, table_of
from streameval.metrics.lazy import lazy
from streameval.metrics.steps import Step
from streameval.results.classifier import ClassifierResult
from streameval.results.groups import grouped_result
from streameval.results.tasks import result_of, task_result
from streameval.state.bounded.cells import Cells
from streameval.state.counts import Extra, count_distinct
from streameval.state.exact.tally import Tally
from streameval.state.saving import encoding
from streameval.state.saving.encoding import Arrays, Header
from streameval.state.state import State

# Gives a state the ids that its labels and groups have in another intake.
Translation: TypeAlias = Callable[[State], State]
# A time per row or for the whole batch, and the function that gives the steps of such times.
Times: TypeAlias = tuple[Array, Callable[[Rows, Array], Array]]

# Below this total weight, no number of unweighted rows that fits in memory can overflow.
NEAR_OVERFLOW = MAX_TOTAL_WEIGHT // 2
EVENT_ITEM_BYTES = 32  # a Python float and its place in a list
_NO_GROUPS = Vocabulary(range(0))
_OVERFLOW = f"the total weight would pass {MAX_TOTAL_WEIGHT:,} and overflow the int64 counts"


def add_weight(total: float, more: float, error: type[StreamevalError] = InputError) -> float:
    """The sum, unless the counts could not hold it."""
    if total + more > MAX_TOTAL_WEIGHT:
        raise error(Problem("overflow", _OVERFLOW))
    return total + more


def weight_of(state: State) -> int | float:
    """The total weight of a state's rows."""
    return table_of(state).total_weight()


@dataclass(eq=False)
class Intake:
    """Immutable: meeting a new label or group gives a new intake."""

    task: Task
    labels: Vocabulary
    groups: Vocabulary = _NO_GROUPS
    max_groups: int | None = None  # None if the rows have no groups
    near_overflow: bool = False
    # These follow from the fields above, and are kept because every update needs them.
    plain_labels: int = field(init=False)
    event_truths: dict[Any, float] = field(init=False)
    most_event_items: int = field(init=False)

    def __post_init__(self) -> None:
        self.plain_labels = self.task.plain_labels(self.labels)
        self.event_truths = self.task.event_truths(self.labels)
        room = min(stage.STAGE_BYTES, self.task.max_bytes or stage.STAGE_BYTES)
        self.most_event_items = 0 if self.near_overflow else room // 2 // EVENT_ITEM_BYTES

    def emptied(self, max_groups: int | None) -> "Intake":
        """The same task, before it has met any rows."""
        task = self.task
        labels = self.labels if task.classes else Vocabulary(task.first_labels())
        return Intake(task, labels, Vocabulary() if max_groups else _NO_GROUPS, max_groups)

    def check(
        self,
        columns: Columns,
        sample_weight: object,
        mask: object,
        group: object = None,
        times: Times | None = None,
    ) -> tuple["Intake", Batch]:
        """The intake that has met this batch, and the rows that count. Nothing is changed."""
        truth, values, rows = columns
        plain = sample_weight is mask is times is None and not self.max_groups
        if plain and self.are_ready(truth, values):
            return self, Batch(truth, values)

        labels, groups = self.labels, self.groups
        moments = rows.align("time", times[0]) if times else None
        names = rows.entries("group", group) if self.max_groups else None
        hidden = rows.spread(names) if isinstance(names, np.ma.MaskedArray) else None
        arrays = truth, values, moments, hidden
        weights = select_rows(rows, arrays, mask, sample_weight, self.task.ignore)
        batch = Batch(rows.take(truth), rows.take(values), weights)
        if not self.are_ready(batch.truth, batch.output):
            labels, batch.truth, batch.output = self.task.read(
                labels, rows, batch.truth, batch.output
            )
        if names is not None:
            firsts, names, repeats = rows.once_each(names)
            groups, ids = groups.encode(firsts, "group", names, self.group_objection)
            batch.groups = ids if repeats is None else ids.repeat(repeats)
        if times and moments is not None and len(batch.truth):
            batch.steps = times[1](rows, rows.take(moments))
        known = labels is self.labels and groups is self.groups
        return self if known else replace(self, labels=labels, groups=groups), batch

    def counted(self, columns: Columns) -> "tuple[Intake, State] | None":
        """For many pairs of whole labels: count them first, and check each distinct pair once.

        None if that cannot be done, or if a pair is refused: `check` then finds its row.
        """
        pairs = columns[:2]
        are_whole = all(type(c) is np.ndarray and np.can_cast(c.dtype, np.int64) for c in pairs)
        if self.max_groups or not are_whole or not (distinct := count_distinct(pairs)):
            return None
        (truth, predicted), repeats = distinct
        try:
            intake, batch = self.check((truth, predicted, Rows(truth.shape)), repeats, None)
        except InputError:
            return None
        # The repeats are no weights of the user's, so `state_of` would not do.
        return intake, State(1, None, Tally(*self.task.fold(batch)[0]))

    def ceilings_of(self, truth: Array, output: Array) -> tuple[Ceiling, Ceiling] | None:
        """Under these, columns of such dtypes can be kept as they are. None if they never can."""
        plain = self.plain_labels
        if not (plain and (of_truth := ceilings.of_labels(truth, plain))):
            return None
        are_labels = self.task.PREDICTS_LABELS
        of_output = ceilings.of_labels(output, plain) if are_labels else ceilings.of_scores(output)
        return None if of_output is None else (of_truth, of_output)

    def are_ready(self, truth: Array, output: Array) -> bool:
        """Whether both columns can be kept as they are, which one pass over each tells."""
        both = self.ceilings_of(truth, output)
        return both is not None and both[0].holds(truth) and both[1].holds(output)

    def group_objection(self, name: Label, known: Sequence[Label]) -> Problem | None:
        """Why a new group may not join those that are known."""
        if len(known) < (self.max_groups or 0):
            return key_objection(name, known)
        fault = f"would be one group more than max_groups={self.max_groups:,} allows"
        advice = "Is the key a row id? If not, raise max_groups"
        return Problem("too_many_groups", fault, advice, "max_groups", separator=". ")

    def stage_bytes(self, state: State, budgets: int = 1) -> int:
        """The memory that rows may take while they wait to be folded into this state."""
        # A fold costs time per part and per cell, so the stage grows with both.
        groups, least = max(1, len(self.groups)), stage.STAGE_BYTES
        cells = state.scores.size if isinstance(state.scores, Cells) else 0
        limit = max(least, min(8 * least, 16384 * groups * state.width), 16 * cells)
        if not state.max_bytes:
            return limit
        # The stage and the cells together must stay within twice the budget.
        budget = budgets * groups * state.max_bytes
        spare = 2 * budget - state.scores.nbytes - state.width * LEAST_BYTES_PER_CLASS
        return min(limit, budget, spare)

    @property
    def found_labels(self) -> Sequence[Label]:
        """The labels that came with the rows, in the order of their ids."""
        return () if self.task.classes else self.labels.names[len(self.task.first_labels()) :]

    @property
    def nbytes(self) -> int:
        """About the bytes of the labels and groups that came with the rows."""
        return self.groups.nbytes + (0 if self.task.classes else self.labels.nbytes)

    def _admit(self, labels: Sequence[Label], groups: Sequence[Label]) -> "Intake":
        return replace(
            self,
            groups=self.groups.admit(groups, self.group_objection, "cannot merge: group"),
            labels=self.labels.admit(labels, self.task.objection, "cannot merge: label"),
        )

    def merged(self, other: "Intake") -> tuple["Intake", Translation]:
        """The intake with the labels and groups of both, and with the task of their sum.

        This intake's ids stay as they are. The translation is for the other intake's states.
        """
        labels, groups = other.found_labels, other.groups.names
        total = self._admit(labels, groups)
        if (task := self.task.merged(other.task)) is not self.task:
            total = replace(total, task=task)
        return total, total._translation(labels, groups)

    def renamed(
        self, labels: Mapping[Label, Label], groups: Mapping[Label, Label]
    ) -> tuple["Intake", Translation]:
        """The intake with new names for found labels and groups. Namesakes are pooled."""
        new_labels = [labels.get(name, name) for name in self.found_labels]
        new_groups = [groups.get(name, name) for name in self.groups.names]
        distinct = list(dict.fromkeys(new_labels)), list(dict.fromkeys(new_groups))
        renamed = self.emptied(self.max_groups)._admit(*distinct)
        return renamed, renamed._translation(new_labels, new_groups)

    def _translation(self, labels: Sequence[Label], groups: Sequence[Label]) -> Translation:
        """For states whose ids are positions in these lists of known names."""
        label_ids, group_ids = self.labels.ids_of(labels), self.groups.ids_of(groups)

        def translate(state: State) -> State:
            state = state.reclassed(label_ids) if self.task.PREDICTS_LABELS else state
            return state.regrouped(group_ids) if groups else state

        return translate

    @lazy
    def setup(self) -> Setup:
        """What a result must know of the task and the labels."""
        return self.task.setup(self.labels)

    def result_of_step(self, batch: Batch) -> ClassifierResult:
        """The result of these checked rows alone, which have no groups."""
        task = self.task
        if batch.weights is None and len(batch.truth):
            own = Batch(batch.truth.copy(), batch.output.copy())
            if outcomes := task.outcomes(own):
                return result_of(Step(self.setup, outcomes, partial(task.state_of_step, own)))
        return self.result(task.state_of_step(batch))

    def result(self, state: State) -> ClassifierResult:
        """The task's own result or, if the rows have groups, a grouped one."""
        setup = self.setup
        if self.max_groups:
            return grouped_result(state, setup, self.groups.names)
        return task_result(state, setup)

    def oldest_format(self, states: Sequence[State]) -> int:
        """Format 1 has no place for the rows of a confusion matrix that got no prediction."""
        tables = (state.table() for state in states if self.setup.exclusive)
        return 2 if any(len(table.extra(Extra.MISSED).rows) for table in tables) else 1

    def content_of(self, state: State) -> tuple[Header, Arrays]:
        """The canonical encoding of a state. The groups must be in sorted order already."""
        labels, places = in_sorted_order(self.found_labels)
        arrays = encoding.to_arrays(state.reclassed(places) if self.task.PREDICTS_LABELS else state)
        groups = {"groups": list(self.groups.names)} if self.max_groups else {}
        return {"labels": labels, **groups}, arrays

    def restored(self, content: Header) -> "Intake":
        """With the labels and groups of a saved state."""
        labels = [read_label("a label", name) for name in content["labels"]]
        groups = [read_label("a group", g) for g in content["groups"]] if self.max_groups else []
        encoding.require(groups == sorted(set(groups)), "groups")
        restored = self._admit(labels, groups)
        encoding.require(labels == sorted(set(restored.found_labels)), "labels")
        return restored

    def state_from(self, arrays: Arrays, groups: int | None) -> State:
        """The state that `content_of` encoded. `groups` is None for rows that have none."""
        shape = self.task.table_shape(self.labels)
        return encoding.from_arrays(arrays, self.task.empty_state(), groups, shape)
