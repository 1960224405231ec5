"""What the public classes of the four tasks share."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeAlias, cast

from streameval.accumulators.base import Accumulator
from streameval.accumulators.intake import Intake
from streameval.accumulators.store import TaskStore
from streameval.accumulators.task import LEAST_BYTES_PER_CLASS, Result, Task
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label, Vocabulary
from streameval.inputs.settings import bad_setting, read_count, read_flag, read_label
from streameval.results.classifier import ClassifierResult

Classes: TypeAlias = int | Sequence[Label] | Mapping[Any, Label] | Array
DeclaredClasses: TypeAlias = Sequence[Label] | dict[int, Label]

CLASSES = "The declared classes: a range for 0, 1, 2, ..., a dict for a mapping, or a tuple."
MAX_BYTES = "The budget for scores, or None if all are kept. A merge may lower it."
ADAPTIVE = "Whether the budget is spent where the rows are. A merge may turn it on."
IGNORE = "The true label whose rows are skipped, or None."

_stage = TaskStore.append


class TaskAccumulator(Accumulator, Generic[Result]):
    """An accumulator that applies one task to all its rows."""

    def __init__(self, task: Task[Result]) -> None:
        if task.class_labels and isinstance(task.ignore, str):
            fault = f"ignore is {describe(task.ignore)}, but the labels are the keys of classes"
            raise bad_setting("ignore", fault, "pass the key")
        super().__init__(TaskStore.empty(Intake(task, Vocabulary(task.first_labels()))))

    def _setting(self, name: str) -> object:
        task = self._log[0].intake.task
        if name == "classes" and task.class_labels:
            return dict(zip(task.class_labels, task.classes, strict=True))
        return getattr(task, name)

    def __call__(
        self,
        y_true: object,
        y_score: object = None,
        *,
        y_pred: object = None,
        sample_weight: object = None,
        mask: object = None,
        class_axis: int | None = None,
        flatten: bool = False,
    ) -> Result:
        """`update`, and return the result of this batch alone.

        >>> import streameval as se
        >>> total = se.Binary()
        >>> total([1, 0], [0.9, 0.2]).accuracy, total([1, 0], [0.4, 0.2]).accuracy
        (1.0, 0.5)
        >>> total.compute().accuracy
        0.75
        """
        task = self._log[0].intake.task
        columns = task.columns_of_call(y_true, y_score, y_pred, class_axis, flatten)
        steps: list[ClassifierResult] = []
        self._change(TaskStore.updated, columns, sample_weight, mask, None, steps)
        return cast(Result, steps[0])

    def _append(self, truth: Array, output: Array) -> bool:
        """Whether the stage took these rows as they are. If not, nothing has changed."""
        log = self._log
        # On one line for the reason that `_change` gives.
        with self._lock.get(): return _stage(log[0], log, truth, output)  # fmt: skip # noqa: E701

    def compute(self) -> Result:
        """An immutable snapshot of the metrics, each computed when it is first read."""
        store = self._change(TaskStore.settled)
        return cast(Result, store.intake.result(store.state))


def read_ignore(ignore: object) -> Label | None:
    """Check the setting `ignore`."""
    return None if ignore is None else read_label("ignore", ignore)


def read_budget(max_bytes: object, width: int) -> int | None:
    """Check the setting `max_bytes`, for a task with `width` parts."""
    least = LEAST_BYTES_PER_CLASS * width
    return None if max_bytes is None else read_count("max_bytes", max_bytes, least)


def read_adaptive(adaptive: object, max_bytes: object) -> bool:
    """Check the setting `adaptive`."""
    if read_flag("adaptive", adaptive) and max_bytes is None:
        fault = "adaptive=True says how to spend max_bytes, which is not set"
        raise bad_setting("adaptive", fault, "set max_bytes, or leave adaptive out to stay exact")
    return bool(adaptive)
