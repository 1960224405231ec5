"""A template's metrics over a sliding window of event time."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, Generic, Protocol, Self, cast

import numpy as np

from streameval import phrases
from streameval.accumulators.intake import Clock
from streameval.accumulators.rescaling import rescaled
from streameval.accumulators.settings import Setting
from streameval.accumulators.task import Result
from streameval.accumulators.tasks.base import TaskAccumulator, stage_first
from streameval.accumulators.tasks.thresholded import Thresholds
from streameval.accumulators.wrappers import nested
from streameval.accumulators.wrappers.grouped import Grouped
from streameval.accumulators.wrappers.window_store import WindowStore
from streameval.errors import InputError, Unsupported
from streameval.inputs.settings import bad_setting
from streameval.inputs.times import as_datetime, duration_text, read_duration, read_time, time_array
from streameval.results.groups import GroupedResult, grouped_result


class _Template(Protocol[Result]):
    def compute(self) -> Result: ...


class Window(nested.Nested, Generic[Result], saved_as="Window"):
    """Keeps a state for each of the newest `span / step` steps that have rows.

    The template is an empty `Grouped`, or an empty accumulator of any task but `Detection`. Its
    `max_bytes` is per step. Steps align to the Unix epoch, so windows of different hosts merge.
    A row more than `max_future` past the clock is refused; None allows any.

    >>> import streameval as se
    >>> total = Window(se.Binary(), span="2m", step="1m")
    >>> total.update([1, 1, 1], [0.1, 0.9, 0.2], time=[0, 60, 120])
    >>> total.compute().recall, total.expired
    (0.5, 1)
    """

    template = Setting[TaskAccumulator | Grouped](nested.TEMPLATE)
    span = Setting[timedelta]("The length of time that a result covers.")
    step = Setting[timedelta]("The length of time by which the window moves.")
    max_future = Setting[timedelta | None]("How far past the clock a row may be, or None.")

    def __init__(
        self,
        template: _Template[Result],
        *,
        span: timedelta | str,
        step: timedelta | str,
        max_future: timedelta | str | None = "10m",
    ) -> None:
        kinds, names = (TaskAccumulator, Grouped), f"a Grouped, {nested.TASKS}"
        empty = nested.wrappable(cast(TaskAccumulator, template), kinds, names)
        unit, whole = read_duration("step", step), read_duration("span", span)
        if whole % unit:
            fault = f"span must be a whole number of steps of {duration_text(unit)}"
            raise bad_setting("span", fault)
        ahead = None if max_future is None else read_duration("max_future", max_future, 0)
        intake = nested.intake_of(empty)
        intake = intake.wrapped(intake.max_groups, Clock(unit, ahead))
        super().__init__(empty, WindowStore.empty(intake, whole // unit))

    def _setting(self, name: str) -> object:
        if name == "template":
            return super()._setting(name)
        store = self._store
        clock = store.intake.clock
        length = store.timeline.capacity * clock.step if name == "span" else getattr(clock, name)
        return None if length is None else timedelta(microseconds=length)

    @stage_first
    def update(
        self,
        y_true: object,
        y_score: object = None,
        *,
        time: object,
        y_pred: object = None,
        group: object = None,
        sample_weight: object = None,
        mask: object = None,
        class_axis: int | None = None,
        flatten: bool = False,
        **others: object,
    ) -> None:
        """The template's `update`, with a `time` for each row, each image or the whole batch."""
        if y_pred is not None and not others:
            output = nested.flat_output(y_score, y_pred, class_axis, flatten)
            if not self._stage.add(y_true, output, sample_weight, mask, group, time):
                return
        self._check_group(group)
        self._store.intake.task.feed(
            self,
            y_true,
            group,
            time_array("time", time),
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
        *,
        y_true: object,
        time: object,
        group: object = None,
        sample_weight: object = None,
        mask: object = None,
    ) -> None:
        """The template's `add_missed`, with a `time` for each row or for all."""
        self._check_group(group)
        self._add_missed(y_true, sample_weight, mask, group, time_array("time", time))

    def _check_group(self, group: object) -> None:
        if (group is None) != (nested.intake_of(self).max_groups is None):
            raise InputError("pass group if, and only if, the template is Grouped")

    def compute(self, now: object = None) -> Result:
        """The template's result over the span that ends with the step of `now`.

        By default that is the step of the newest event.
        """
        store: WindowStore = self._change(WindowStore.settled)
        step = store.intake.clock.step
        last = store.timeline.newest if now is None else read_time("now", now) // step
        wanted = range(last - store.timeline.capacity + 1, last + 1)
        reason = None
        if store.last_expired is not None and store.last_expired >= wanted.start:
            since = phrases.moment(as_datetime((store.last_expired + 1) * step))
            reason = Unsupported(
                f"rows before {since} have expired, and the span reaches back to them. Pass a "
                "later now or none, or read the kept steps with series()"
            )
        return cast(Result, store.intake.result(store.timeline.total(wanted), reason))

    def with_threshold(self, t: Thresholds) -> Self:
        """A new accumulator, equal to one whose template had this threshold."""
        return rescaled(self, t)

    def series(self) -> list[tuple[datetime, Result]]:
        """The start and the result of each kept step, oldest first."""
        return list(trailing_series(self, 1))

    @property
    def expired(self) -> int | float:
        """The weight of the rows that are no longer kept, or came too late to be."""
        return self._change(WindowStore.settled).expired


def trailing_series(window: Window[Result], length: int) -> Iterator[tuple[datetime, Result]]:
    """For each kept step: its start, and the result of the `length` steps that end with it."""
    store: WindowStore = window._change(WindowStore.settled)
    for step, state in store.timeline.trailing(length):
        yield as_datetime(step * store.intake.clock.step), cast(Result, store.intake.result(state))


def by_step(window: Window[Any]) -> GroupedResult[Any]:
    """The result in which each kept step is one group, whatever groups its rows have."""
    store: WindowStore = window._change(WindowStore.settled)
    intake, kept = store.intake, list(store.timeline.items())
    together = np.zeros(max(1, len(intake.groups.names)), np.int64)
    states = [state.regrouped(together, at) for at, (_, state) in enumerate(kept)]
    whole, numbers = store.timeline.empty.joined(states), [step for step, _ in kept]
    return grouped_result(whole, intake.setup, numbers, intake.task.RESULT)
