"""A task's metrics per slice, fold or query."""

from typing import Any, Generic, Self, cast, overload

import numpy as np

from streameval.accumulators.intake import MOST_GROUPS
from streameval.accumulators.rescaling import rescaled
from streameval.accumulators.settings import Setting
from streameval.accumulators.task import Result
from streameval.accumulators.tasks.base import TaskAccumulator, read_missed, stage_first
from streameval.accumulators.tasks.store import TaskStore
from streameval.accumulators.tasks.thresholded import Thresholds
from streameval.accumulators.wrappers import nested
from streameval.inputs.settings import read_count, read_label
from streameval.results.binary import BinaryResult
from streameval.results.groups import GroupedBinaryResult, GroupedResult


class Grouped(nested.Nested, Generic[Result], saved_as="Grouped"):
    """What `template` keeps, for each group. All groups share flat arrays, so cost follows rows.

    The template is an empty accumulator of any task but `Detection`, and is left as it is. Its
    `max_bytes` is per group. Groups are integers or strings, found as they come.

    >>> import streameval as se
    >>> total = Grouped(se.Binary())
    >>> total.update([1, 0, 0, 1], [0.9, 0.1, 0.8, 0.3], group=["a", "a", "b", "b"])
    >>> total.compute().macro.average_precision
    0.75
    """

    template = Setting[TaskAccumulator[Result]](nested.TEMPLATE)
    max_groups = Setting[int]("The number of groups past which new ones are refused.")

    def __init__(self, template: TaskAccumulator[Result], *, max_groups: int = 1_000_000) -> None:
        template = nested.wrappable(template, TaskAccumulator, f"a {nested.TASKS}")
        most = read_count("max_groups", max_groups, 1, MOST_GROUPS)
        super().__init__(template, TaskStore.empty(nested.intake_of(template).wrapped(most)))

    def _setting(self, name: str) -> object:
        return nested.intake_of(self).max_groups if name == "max_groups" else super()._setting(name)

    @stage_first
    def update(
        self,
        y_true: object,
        y_score: object = None,
        *,
        group: object,
        y_pred: object = None,
        sample_weight: object = None,
        mask: object = None,
        class_axis: int | None = None,
        flatten: bool = False,
        **others: object,
    ) -> None:
        """The template's `update`, with a `group` for each row, each image or the whole batch."""
        if y_pred is not None and not others:
            output = nested.flat_output(y_score, y_pred, class_axis, flatten)
            if not self._stage.add(y_true, output, sample_weight, mask, group):
                return
        self._store.intake.task.feed(
            self,
            y_true,
            # A missing group is refused like any other value that is no group.
            np.array(None) if group is None else group,
            None,
            y_score=y_score,
            y_pred=y_pred,
            sample_weight=sample_weight,
            mask=mask,
            class_axis=class_axis,
            flatten=flatten,
            **others,
        )

    def add_missed(
        self,
        n: int | None = None,
        *,
        group: object,
        y_true: object = None,
        sample_weight: object = None,
        mask: object = None,
    ) -> None:
        """The template's `add_missed`, with a `group` for each row or for all."""
        if n is None:
            self._add_missed(
                y_true, sample_weight, mask, np.array(None) if group is None else group
            )
        else:
            count = read_missed(n, self._template, y_true, sample_weight, mask)
            self._change(TaskStore.with_missed, count, read_label("group", group))

    def with_threshold(self, t: Thresholds) -> Self:
        """A new accumulator, equal to one whose template had this threshold."""
        return rescaled(self, t)

    @overload
    def compute(self: "Grouped[BinaryResult]") -> GroupedBinaryResult: ...
    @overload
    def compute(self) -> GroupedResult[Result]: ...
    def compute(self) -> GroupedResult[Any]:
        """An immutable snapshot of the metrics, each computed when it is first read."""
        store = self._change(TaskStore.with_sorted_groups)
        return cast(GroupedResult[Result], store.intake.result(store.state))
