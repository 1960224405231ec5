"""A template's metrics over a sliding window of event time."""

import time as clock
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any, Self

import numpy as np

from streameval.accumulators.stage import Batch
from streameval.accumulators.task import Task
from streameval.accumulators.tasks.confusion import Confusion
from streameval.accumulators.wrappers.grouped import Grouped
from streameval.accumulators.wrappers.nested import TASKS, Nested, empty_copy, one_output
from streameval.errors import InputError, Problem, warn
from streameval.inputs.arrays import Array, first, to_array
from streameval.inputs.labels import Label, Vocabulary, only_present
from streameval.inputs.rows import Rows
from streameval.inputs.settings import bad_setting, read_amount, read_count
from streameval.inputs.times import (
    EARLIEST,
    LATEST,
    SECOND,
    as_datetime,
    duration_text,
    read_duration,
    read_time,
    read_times,
    time_array,
)
from streameval.metrics import text
from streameval.metrics.tables import table_of
from streameval.state.saving.encoding import Arrays, Header, require
from streameval.state.segments import changes
from streameval.state.state import State
from streameval.state.timeline import Timeline


class Window(Nested, saved_as="Window"):
    """Keeps a state for each of the newest `span / step` steps that have rows.

    The template is an empty `Confusion`, `Binary`, `Multiclass`, `Multilabel` or `Grouped`, and its
    `max_bytes` is per step. Cuts align to the Unix epoch, so windows of different hosts merge.
    A row more than `max_future` past the clock is refused; None allows any.
    """

    # The template checks batches and numbers the labels and groups of all steps. It holds no rows.
    _template: Task | Grouped
    _timeline: Timeline
    _stage: dict[int, list[Batch]]
    _live_groups: int  # how many there were when the expired ones were last forgotten
    _expired: float
    _last_expired: int | None

    def __init__(
        self,
        template: Task | Grouped,
        *,
        span: timedelta | str,
        step: timedelta | str,
        max_future: timedelta | str | None = "10m",
    ) -> None:
        super().__init__()
        self._template = empty_copy(template, Task | Grouped, f"a Grouped, {TASKS}")
        self._step = read_duration("step", step)
        self._length, rest = divmod(read_duration("span", span), self._step)
        if rest:
            raise bad_setting(
                "span", f"span must be a whole number of steps of {duration_text(self._step)}"
            )
        self._max_future = (
            None if max_future is None else read_duration("max_future", max_future, 0)
        )
        self._clear()

    def update(
        self,
        y_true: Any,
        y_score: Any = None,
        *,
        time: Any,
        y_pred: Any = None,
        group: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
    ) -> None:
        """The template's `update`, with a `time` for each row or one for the whole batch."""
        output, keys = one_output(y_score, y_pred), {"time": time_array("time", time)}
        if (group is None) != (self._grouped is None):
            raise InputError("pass group if, and only if, the template is Grouped")
        with self._lock:
            if self._grouped:
                keys["group"] = to_array("group", group)
                self._make_room_for_groups(keys["group"].size)
            task = self._task
            groups: dict[Label, int] = {}
            batch, rows, labels = task._check(y_true, output, sample_weight, mask, keys)
            if self._grouped:
                batch = self._grouped._with_groups(batch, rows, keys["group"], groups)
            if not len(batch.truth):
                return
            steps = self._read_steps(rows, rows.take(rows.align("time", keys["time"])))
            task._add_weight(batch.weight)
            task._labels.extend(labels)
            if self._grouped:
                self._grouped._add_groups(groups)
            for step, piece in _by_step(batch, steps):
                self._stage[step].append(piece)
                self._staged += piece.footprint
            if self._staged >= task._stage_limit:
                self._flush()

    def compute(self, now: Any = None) -> Any:
        """The template's result over the span that ends with the step of `now`.

        By default that is the step of the newest event.
        """
        last = None if now is None else read_time("now", now) // self._step
        with self._lock:
            steps = self._settled().steps
            if last is None:
                last = steps.peekitem(-1)[0] if steps else 0
            wanted = range(last - self._length + 1, last + 1)
            if self._last_expired is not None and self._last_expired >= wanted.start:
                since = text.moment(as_datetime((self._last_expired + 1) * self._step))
                warn(f"rows before {since} have expired, so this result may lack some")
            return self._reader()(self._timeline.total(wanted))

    def series(self) -> list[tuple[datetime, Any]]:
        """The start and the result of each kept step, oldest first."""
        return list(self._trailing(1))

    def _trailing(self, length: int) -> Iterator[tuple[datetime, Any]]:
        """For each kept step: its start, and the result of the `length` steps that end with it."""
        with self._lock:
            timeline, read = self._settled().copy(), self._reader()
        for step in timeline.steps:
            state = timeline.total(range(step - length + 1, step + 1))
            yield as_datetime(step * self._step), read(state)

    @property
    def expired(self) -> int | float:
        """The weight of the rows that are no longer kept, or came too late to be."""
        with self._lock:
            self._flush()
            return self._expired

    @property
    def _grouped(self) -> Grouped | None:
        return self._template if isinstance(self._template, Grouped) else None

    @property
    def _task(self) -> Task:
        return self._template._template if isinstance(self._template, Grouped) else self._template

    def _reader(self) -> Callable[[State], Any]:
        return self._template._reader()

    def _read_steps(self, rows: Rows, taken: Array) -> Array | int:
        """Each row's step, or the one step of all rows."""
        if taken.dtype.kind in "iufM":
            # Most batches lie within one step, and then their ends say all.
            try:
                low, high = read_times(
                    Rows((2,)), "time", taken[[taken.argmin(), taken.argmax()]]
                ).tolist()
            except InputError:
                pass  # named below, at its own position
            else:
                if low // self._step == high // self._step and high <= self._latest_time():
                    return int(low // self._step)
        times = read_times(rows, "time", taken)
        if (early := times > self._latest_time()).any():
            problem = f"is more than max_future={self._settings()['max_future']} past the clock"
            rows.refuse(
                "time", taken, first(early), Problem("future_time", problem, setting="max_future")
            )
        return times // self._step

    def _latest_time(self) -> int:
        return LATEST if self._max_future is None else int(clock.time() * SECOND) + self._max_future

    def _flush(self) -> None:
        # Newest first, so that rows which would expire at once are only weighed.
        for step in sorted(self._stage, reverse=True):
            batch = Batch.joined(self._stage[step])
            if self._timeline.keeps(step):
                self._add(step, self._task._state_of(batch))
            else:
                self._expire(step, batch.weight)
            del self._stage[step]
        self._staged = 0
        self._task._retune()

    def _add(self, step: int, state: State) -> None:
        for oldest, dropped in self._timeline.add(step, state):
            self._expire(oldest, table_of(dropped).total_weight())

    def _expire(self, step: int, weight: float) -> None:
        self._expired += weight
        self._last_expired = step if self._last_expired is None else max(step, self._last_expired)
        self._may_forget_groups = True

    def _settled(self) -> Timeline:
        with self._lock:
            self._flush()
            return self._timeline

    def _make_room_for_groups(self, coming: int) -> None:
        assert self._grouped
        known = len(self._grouped._groups)
        if known + coming > self._grouped._max_groups or known > 2 * self._live_groups + 1024:
            self._flush()
            if self._may_forget_groups:
                self._renumber_groups()
            self._live_groups = len(self._grouped._groups)

    def _renumber_groups(self) -> None:
        """Forget the groups whose rows have all expired, and number the rest in sorted order."""
        assert self._grouped
        timeline, known = self._settled(), self._grouped._groups.names
        live = np.unique(
            np.concatenate([np.empty(0, np.int64), *(s.groups() for s in timeline.steps.values())])
        )
        names, new_ids = only_present(known, live)
        self._grouped._groups, self._may_forget_groups = Vocabulary(names), False
        self._rebuild(timeline.empty, lambda state: state.regrouped(new_ids))

    def _rebuild(self, empty: State, change: Callable[[State], State]) -> None:
        steps, self._timeline = self._timeline.steps, Timeline(empty, self._length)
        for step, state in steps.items():
            self._timeline.add(step, change(state))

    def _rename_groups(self, names: Sequence[Label]) -> None:
        assert self._grouped
        timeline = self._settled()
        self._grouped._rename_groups(names)
        new_ids = self._grouped._groups.ids_of(names)
        self._rebuild(timeline.empty, lambda state: state.regrouped(new_ids))

    def _rename_labels(self, new: Mapping[Label, Label]) -> None:
        assert isinstance(self._template, Confusion | Grouped)
        timeline, new_ids = self._settled(), self._template._rename_labels(new)
        self._rebuild(timeline.empty, lambda state: state.reclassed(new_ids))

    @property
    def nbytes(self) -> int:
        """The bytes of data kept, less the cached sums of steps."""
        with self._lock:
            return self._template.nbytes + sum(s.nbytes for s in self._settled().steps.values())

    def _settings(self) -> dict[str, Any]:
        return self._template_setting() | {
            "span": duration_text(self._length * self._step),
            "step": duration_text(self._step),
            "max_future": None if self._max_future is None else duration_text(self._max_future),
        }

    def _clear(self) -> None:
        self._template.reset()
        self._timeline = Timeline(self._task._state.emptied(), self._length)
        self._stage, self._staged = defaultdict(list), 0
        self._expired, self._last_expired = 0, None
        self._live_groups, self._may_forget_groups = 0, False

    def copy(self) -> Self:
        """An independent copy. The steps' states are immutable, so they are shared."""
        with self._lock:
            self._flush()
            return super().copy()

    def _detach(self) -> None:
        self._template, self._timeline = self._template.copy(), self._timeline.copy()
        self._stage = defaultdict(list)

    def _absorb(self, other: Self) -> None:
        self._flush()
        if self._grouped and other._grouped:
            if other._may_forget_groups:
                other._renumber_groups()
            self._make_room_for_groups(len(other._grouped._groups))
        # This refuses what must be refused, and takes over labels, groups, weight and budget.
        self._template._absorb(other._template)  # type: ignore[arg-type]
        if (empty := self._task._state.emptied()).max_bytes != self._timeline.empty.max_bytes:
            self._rebuild(empty, lambda state: state)

        new_ids = None
        if self._grouped and other._grouped:
            new_ids = self._grouped._groups.ids_of(other._grouped._groups.names)
        for step, state in other._timeline.steps.items():
            state = self._task._under_own_ids(other._task._labels.names, state)
            self._add(step, state if new_ids is None else state.regrouped(new_ids))
        if other._last_expired is not None:
            self._expire(other._last_expired, other._expired)

    def _content(self) -> tuple[Header, Arrays]:
        """All steps as one state, in which group g of the i-th step is i * groups + g."""
        names: Sequence[Label] = ()
        if self._grouped:
            self._renumber_groups()
            names = self._grouped._groups.names
        timeline, size = self._settled(), max(1, len(names))
        same = np.arange(size)
        states = [s.regrouped(same, i * size) for i, s in enumerate(timeline.steps.values())]
        content, arrays = self._task._content_of(timeline.empty.joined(states))
        expired = int(self._expired) if self._expired == int(self._expired) else self._expired
        own = {
            "steps": list(timeline.steps),
            "expired": expired,
            "last_expired": self._last_expired,
        }
        return content | own | ({"groups": list(names)} if self._grouped else {}), arrays

    def _restore(self, content: Header, arrays: Arrays) -> None:
        size = max(1, self._grouped._restore_groups(content)) if self._grouped else 1
        steps = [self._read_step(step) for step in content["steps"]]
        require(steps == sorted(set(steps)) and len(steps) <= self._length, "steps")
        whole = self._task._read_saved(content, arrays, len(steps) * size)
        for index, step in enumerate(steps):
            self._timeline.add(step, whole.group(index * size, size))
        read_amount("expired", content["expired"])
        if content["last_expired"] is not None:
            self._expire(self._read_step(content["last_expired"]), content["expired"])
        self._task._add_weight(table_of(whole).total_weight() + self._expired)

    def _read_step(self, step: Any) -> int:
        return read_count("a step", step, EARLIEST // self._step, LATEST // self._step)

    def _summary(self) -> str:
        with self._lock:
            states = self._settled().steps.values()
            rows = text.rows(sum(table_of(state).total_weight() for state in states))
            steps = text.counted(len(states), "step")
            return f"{rows} in {steps}, {text.amount(self._expired)} expired"


def _by_step(batch: Batch, steps: Array | int) -> Iterator[tuple[int, Batch]]:
    if isinstance(steps, int):
        yield steps, batch
        return
    if (steps[1:] < steps[:-1]).any():
        order = steps.argsort()
        batch, steps = batch.take(order), steps[order]
    for begin, end in pairwise([*np.flatnonzero(changes(steps)).tolist(), len(steps)]):
        yield int(steps[begin]), batch.take(slice(begin, end))
