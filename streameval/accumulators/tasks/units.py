"""What the tasks share whose rows are whole queries, sentences or images."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, cast

import numpy as np

from streameval import core
from streameval.accumulators.call import Call
from streameval.accumulators.intake import Intake
from streameval.accumulators.store import Store
from streameval.accumulators.task import Result, Task
from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.core import Refusal
from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Vocabulary
from streameval.inputs.rows import MAX_TOTAL_WEIGHT, Rows
from streameval.metrics.lazy import lazy
from streameval.state.saving import records
from streameval.state.saving.encoding import Arrays
from streameval.state.units.multiset import UnitState
from streameval.state.units.records import Layout, Units


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class UnitTask(Task[Result]):
    """It prepares each unit of a call into a record. Its stage stays closed and empty."""

    KIND = core.Kind.SCORES
    LABEL_REFUSALS = ()
    FITS_TABLE = False
    IS_RAGGED = True

    @property
    def width(self) -> int:
        return 1

    @property
    @abstractmethod
    def layout(self) -> Layout:
        """The columns of its records."""

    @abstractmethod
    def prepare(self, labels: Vocabulary, y_true: Any) -> tuple[Units, Vocabulary]:
        """A record for each unit, in order, and the labels with any new ones. It changes nothing.

        It also takes those of the other arguments of `update` that were given, by keyword. A unit
        whose `copies` is 0 is skipped.
        """

    def check(self, units: Units, labels: Vocabulary) -> None:
        """Raises ValueError if records that were loaded could not have come from `prepare`."""

    def columns(
        self, y_true: object, output: object, class_axis: object, flatten: bool
    ) -> NoReturn:
        raise InputError("add_missed is for classifiers: this task's update counts what was missed")

    def columns_of_truth(self, y_true: object) -> NoReturn:
        self.columns(y_true, None, None, False)

    @lazy
    def _empty(self) -> UnitState:
        return UnitState(self.layout, self.setup(Vocabulary(self.first_labels())).unit)

    def empty_state(self) -> UnitState:
        return self._empty

    def relabelled(self, state: UnitState, new_ids: Array) -> UnitState:
        return state.relabelled(new_ids)

    def arrays_of(self, state: UnitState) -> Arrays:
        return records.to_arrays(state.units)

    def state_from(self, arrays: Arrays, groups: int | None, labels: Vocabulary) -> UnitState:
        units = records.from_arrays(arrays, self.layout, groups or int(groups is None), len(labels))
        self.check(units, labels)
        return self._empty.holding(units)

    def feed(self, total: Any, y_true: object, group: object, time: Any, **arguments: Any) -> None:
        given = self.given_arguments(arguments)
        total._change(partial(_with_units, y_true=y_true, group=group, time=time, given=given))


def _with_units(
    store: Store, *, y_true: object, group: object, time: Array | None, given: dict[str, Any]
) -> Store:
    intake = store.intake
    task = cast(UnitTask[Any], intake.task)
    units, labels = task.prepare(intake.labels, y_true, **given)
    if labels is not intake.labels:
        store = store.but(intake=replace(intake, labels=labels))
    if group is None and time is None:
        steps = {0: units if units.copies.all() else units.take(np.flatnonzero(units.copies))}
    else:
        store, steps = _placed(store, units, group, time)
    empty = task.empty_state()
    return store.with_states({step: empty.holding(own) for step, own in steps.items() if len(own)})


def _placed(
    store: Store, units: Units, group: object, time: Array | None
) -> tuple[Store, dict[int, Units]]:
    """The units of each step, with their groups. A stage checks those, on a row for each unit."""
    numbers = np.arange(len(units), dtype=np.float64)
    call = Call((numbers, numbers, Rows(numbers.shape)), None, units.copies > 0, group, time)
    store = store.with_room_for_groups(call.group_entries)
    intake: Intake = store.intake
    while True:
        stage = core.Stage().opened(intake.rules, core.UNLIMITED, MAX_TOTAL_WEIGHT)
        if not (refusal := stage.add_arrays(*intake.numbers(call))):
            break
        intake = intake.admitted(call, Refusal(refusal), stage.positions)
    steps = {}
    if len(stage):
        for step, rows in [(0, stage.rows)] if time is None else stage.rows.by_step():
            own, groups = units.take(rows.output().astype(np.int64)), rows.groups()
            steps[step] = own if groups is None else replace(own, groups=groups.astype(np.int64))
    return store.but(intake=intake), steps


class UnitAccumulator(TaskAccumulator[Result]):
    """An accumulator of a `UnitTask`."""

    def _add(self, y_true: object, **arguments: object) -> None:
        self._store.intake.task.feed(self, y_true, None, None, **arguments)

    def __call__(self, *arguments: Any, **keywords: Any) -> Result:
        """`update`, and return the result of this batch alone."""
        batch: Any = self._with(self._store.emptied())
        batch.update(*arguments, **keywords)
        self._change(lambda store: store.merged(batch._store))
        return cast(Result, batch.compute())
