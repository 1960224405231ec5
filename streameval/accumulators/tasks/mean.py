"""The mean of any values, such as losses or a judge's scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn, cast

import numpy as np

from streameval import core
from streameval.accumulators.call import Call
from streameval.accumulators.task import Task
from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.accumulators.tasks.store import TaskStore
from streameval.errors import InputError
from streameval.inputs.arrays import Array, to_array
from streameval.inputs.labels import Vocabulary
from streameval.inputs.rows import Rows
from streameval.inputs.shapes import Columns
from streameval.metrics.units.mean import MeanSetup
from streameval.results.units.mean import MeanResult
from streameval.state.saving import moments
from streameval.state.saving.encoding import Arrays
from streameval.state.units.moments import Moments


@dataclass(frozen=True, kw_only=True, eq=False)
class MeanTask(Task[MeanResult]):
    """A row is one value, which the stage holds where other tasks have a score."""

    KIND = core.Kind.SCORES
    RESULT = MeanResult
    LABEL_REFUSALS = ()
    ARGUMENTS = ("values", "sample_weight", "mask")

    def columns(self, y_true: object, *_: object) -> Columns:
        given = to_array("values", y_true)
        values = given.reshape(-1)
        if values.dtype.kind == "f":
            # The stage refuses NaN, and the state does not tell it from an infinity.
            values = values.copy()
            numbers = np.ma.getdata(values)
            numbers[np.isnan(numbers)] = np.inf
        return values, values, Rows(given.shape or (1,), "values")

    def columns_of_truth(self, y_true: object) -> NoReturn:
        raise InputError("add_missed is for classifiers: pass a value, such as 0, to update")

    def feed(self, total: Any, y_true: object, group: object, time: Any, **arguments: Any) -> None:
        self.given_arguments(arguments)
        per_row = arguments["sample_weight"], arguments["mask"], group, time
        if total._stage.add(None, y_true, *per_row):
            total._update(Call(self.columns(y_true), *per_row))

    def setup(self, labels: Vocabulary) -> MeanSetup:
        return MeanSetup("Mean", ())

    def empty_state(self) -> Moments:
        return Moments.empty()

    def states_of(self, batches: Sequence[core.Batch]) -> list[Moments]:
        return [Moments.of_rows(rows.output(), rows.weights(), rows.groups()) for rows in batches]

    def arrays_of(self, state: Moments) -> dict[str, Array]:
        return moments.to_arrays(state)

    def state_from(self, arrays: Arrays, groups: int | None, labels: Vocabulary) -> Moments:
        return moments.from_arrays(arrays, 1 if groups is None else groups)


class Mean(TaskAccumulator[MeanResult], saved_as="Mean"):
    """The mean, sum, spread and extremes of values. Sums are exact, so no split changes them.

    A NaN or an infinity makes the figures undefined, and is not refused. In `Grouped`, `macro_mean`
    is the mean of the groups' means, and `macro_pass_at_5` is pass@k.

    >>> total = Mean()
    >>> total.update(2.0, sample_weight=3)
    >>> total.update([6.0])
    >>> total.compute().mean
    3.0
    """

    def __init__(self) -> None:
        super().__init__(MeanTask())

    def update(self, values: object, *, sample_weight: object = None, mask: object = None) -> None:
        """Add one value, or an array of any shape in which every element is one. Amortised O(n).

        A weight of k counts as k copies of the value, and a False in `mask` skips it.
        """
        if self._stage.add(None, values, sample_weight, mask):
            self._update(Call(self._store.intake.task.columns(values), sample_weight, mask))

    def __call__(  # type: ignore[override]
        self, values: object, *, sample_weight: object = None, mask: object = None
    ) -> MeanResult:
        """`update`, and return the result of this batch alone."""
        intake = self._store.intake
        batches: list[core.Batch] = []
        call = Call(intake.task.columns(values), sample_weight, mask)
        self._change(TaskStore.updated, call, batches)
        return cast(MeanResult, intake.result(intake.task.state_of(batches[0])))
