"""What rows pass through on their way in: a task, and the labels and groups that it has met."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from streameval import core
from streameval.accumulators.call import Call
from streameval.accumulators.task import LEAST_BYTES_PER_CLASS, Task
from streameval.core import Refusal
from streameval.errors import InputError, Problem, StreamevalError, Unsupported
from streameval.inputs.arrays import Array, is_core_integer
from streameval.inputs.labels import Label, Vocabulary, in_sorted_order, validate_key
from streameval.inputs.rows import MAX_TOTAL_WEIGHT, OVERFLOW
from streameval.inputs.settings import read_label
from streameval.metrics.datasets import Datasets, Setup
from streameval.metrics.lazy import lazy
from streameval.metrics.parts import Scores, given
from streameval.metrics.support import of_all_figures
from streameval.results.classifier import ClassifierResult, task_result
from streameval.results.groups import grouped_result
from streameval.state.base import BaseState
from streameval.state.bounded.cells import Cells
from streameval.state.counts import Extra, Quadrant, Table, encode
from streameval.state.exact.run import sort_rows
from streameval.state.exact.tally import Tally
from streameval.state.saving import encoding
from streameval.state.saving.encoding import Arrays, Header
from streameval.state.state import State

# Gives a state the ids that its labels and groups have in another intake.
Translation: TypeAlias = Callable[[Any], Any]

# Rows are flushed once they take this much memory, which the cache can still hold. The float32
# scores of so many binary rows fill a huge page of 2 MiB, which is far quicker than small pages.
STAGE_BYTES = 21 << 17
MOST_GROUPS = 2**31 - 1
_NO_GROUPS = Vocabulary(range(0))


class Clock(NamedTuple):
    """How rows with a time are placed, in microseconds. The step is 0 if they have none."""

    step: int = 0
    max_future: int | None = None


def add_weight(total: float, more: float, error: type[StreamevalError] = InputError) -> float:
    """The sum, unless the counts could not hold it."""
    if total + more > MAX_TOTAL_WEIGHT:
        raise error(OVERFLOW)
    return total + more


@dataclass(eq=False)
class Intake:
    """Immutable: meeting a new label or group gives a new intake."""

    task: Task
    labels: Vocabulary
    groups: Vocabulary = _NO_GROUPS
    max_groups: int | None = None  # None if the rows have no groups
    clock: Clock = Clock()  # noqa: RUF009, as it is immutable
    keeps_rows: bool = False  # whether its rows are kept as they are, and not only counted

    def emptied(self) -> "Intake":
        """The same settings, before it has met any rows."""
        return self.wrapped(self.max_groups, self.clock, self.keeps_rows)

    def wrapped(
        self, max_groups: int | None, clock: Clock = clock, keeps_rows: bool = False
    ) -> "Intake":
        """The same task, before it has met any rows, for rows that have such groups and times."""
        task = self.task
        labels = self.labels if task.classes else Vocabulary(task.first_labels())
        groups = Vocabulary() if max_groups else _NO_GROUPS
        return Intake(task, labels, groups, max_groups, clock, keeps_rows)

    @lazy
    def rules(self) -> core.Rules:
        """Those by which a stage checks rows."""
        task = self.task
        return core.Rules(
            task.KIND,
            task.scores_per_row,
            self.labels.for_core,
            self.groups.for_core if self.max_groups else None,
            [one for one in task.ignored if isinstance(one, int) and is_core_integer(one)],
            [own for own in map(self.labels.id_of, task.ignored) if own is not None],
            *self.clock,
            self.keeps_rows,
        )

    def numbers(self, call: Call) -> tuple[object, ...]:
        """The arguments of a call, for a stage that has these `rules`."""
        return call.numbers(self.task.KIND, self.labels, self.groups, self.task.ignored)

    def admitted(self, call: Call, refusal: Refusal, positions: Array) -> "Intake":
        """With the labels or groups that a stage did not know. Any other refusal is an error."""
        if refusal is Refusal.GROUP:
            groups = call.admitted(refusal, positions, self.groups, self.validate_group)
            # Spelt out, since `replace` is slow, and many streams bring a group with each batch.
            return Intake(
                self.task, self.labels, groups, self.max_groups, self.clock, self.keeps_rows
            )
        if refusal not in self.task.LABEL_REFUSALS:
            call.refuse(refusal, positions, self.clock.max_future)
        validate = partial(
            self.task.validate_label, others=call.values_at(refusal, positions[:1000]).tolist()
        )
        return replace(self, labels=call.admitted(refusal, positions, self.labels, validate))

    def validate_group(self, name: Label, known: Sequence[Label]) -> Problem | None:
        """Why a new group may not join those that are known."""
        if len(known) < (self.max_groups or 0):
            return validate_key(name, known)
        fault = f"would be one group more than max_groups={self.max_groups:,} allows"
        advice = "Is the key a row id? If not, raise max_groups"
        return Problem("too_many_groups", fault, advice, "max_groups", separator=". ")

    def stage_bytes(self, state: BaseState, budgets: int = 1) -> int:
        """The memory that rows may take while they wait to be flushed into this state."""
        if not isinstance(state, State):
            return STAGE_BYTES
        # A flush costs time per part and per cell, so the stage grows with both.
        groups, least = max(1, len(self.groups)), STAGE_BYTES
        cells = state.scores.size if isinstance(state.scores, Cells) else 0
        limit = max(least, min(6 * least, 16384 * groups * state.width), 16 * cells)
        if not state.max_bytes:
            return limit
        # The stage and the cells together must stay within twice the budget.
        budget = budgets * groups * state.max_bytes
        spare = 2 * budget - state.scores.nbytes - state.width * LEAST_BYTES_PER_CLASS
        return min(limit, 3 * budget // 2, spare)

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
            groups=self.groups.admit(groups, self.validate_group, "cannot merge: group"),
            labels=self.labels.admit(labels, self.task.validate_label, "cannot merge: label"),
        )

    def merged(self, other: "Intake") -> tuple["Intake", Translation]:
        """The intake with the labels and groups of both, and with the task of their sum.

        This intake's ids stay as they are. The translation is for the other intake's states.
        """
        if other is self:
            return self, lambda state: state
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
        renamed = self.emptied()._admit(*distinct)
        return renamed, renamed._translation(new_labels, new_groups)

    def _translation(self, labels: Sequence[Label], groups: Sequence[Label]) -> Translation:
        """For states whose ids are positions in these lists of known names."""
        label_ids, group_ids = self.labels.ids_of(labels), self.groups.ids_of(groups)

        def translate(state: Any) -> Any:
            state = self.task.relabelled(state, label_ids)
            return state.regrouped(group_ids) if groups else state

        return translate

    def without_predictions(self, state: State) -> State:
        """The state of the same rows, in which each positive is a missed one of its class."""
        if self.setup.per_row or self.setup.confidence:
            raise InputError(
                "the metrics of whole rows and of confidence need a prediction in each row"
            )
        run = state.counts.merged().distinct()
        codes = run.values.astype(np.int64)
        rows, columns = np.divmod(codes, 1 << 32)
        positive = (rows >= 0) & (self.setup.exclusive | (columns >= Quadrant.FN))
        codes[positive] = encode(Extra.MISSED, rows[positive])
        kept = positive | np.isin(rows, [Extra.WEIGHTED, Extra.FRACTIONAL, Extra.ROWS])
        counts = sort_rows(run.segments.column()[kept], codes[kept], run.amounts()[kept])
        return cast(State, self.task.empty_state().with_counts(Tally(counts)))

    @lazy
    def setup(self) -> Setup:
        """What a result must know of the task and the labels."""
        return self.task.setup(self.labels)

    def result_of_batch(self, batch: core.Batch) -> ClassifierResult:
        """The result of these rows alone, which have no groups."""
        task, setup = self.task, self.setup
        if setup.found or not len(batch):
            return self.result(task.state_of(batch))
        scores = _BatchScores(task, batch) if setup.has_scores else None
        table = tuple.__new__(Table, task.reducer.table(batch))
        result: ClassifierResult = task.RESULT(Datasets(setup, 1, table, scores))
        return result

    def result(self, state: BaseState, undefined: Unsupported | None = None) -> ClassifierResult:
        """The task's own result or, if the rows have groups, a grouped one.

        `undefined` is the reason, if the state supports none of its figures.
        """
        setup = self.setup
        if undefined:
            setup = replace(setup, unsupported=of_all_figures(undefined))
        if self.max_groups:
            return grouped_result(state, setup, self.groups.names, self.task.RESULT)
        return task_result(state, setup, self.task.RESULT)

    def content_of(self, state: BaseState) -> tuple[Header, Arrays]:
        """The canonical encoding of a state. The groups must be in sorted order already."""
        labels, places = in_sorted_order(self.found_labels)
        arrays = self.task.arrays_of(self.task.relabelled(state, places))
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

    def state_from(self, arrays: Arrays, groups: int | None) -> BaseState:
        """The state that `content_of` encoded. `groups` is None for rows that have none."""
        return cast(BaseState, self.task.state_from(arrays, groups, self.labels))


@dataclass(slots=True, eq=False)
class _BatchScores:
    """Loads the scores of a batch. Many loops read only counts at each step, and never call it."""

    task: Task
    batch: core.Batch

    def __call__(self) -> Scores:
        return cast(Scores, self.task.state_of(self.batch).scores)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (given, self())
