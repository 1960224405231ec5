"""What the public classes of the four tasks share."""

from typing import Generic, cast

from streameval.accumulators.base import Accumulator
from streameval.accumulators.intake import Intake
from streameval.accumulators.store import TaskStore
from streameval.accumulators.task import LEAST_BYTES_PER_CLASS, Result, Task
from streameval.inputs.labels import Label, Vocabulary
from streameval.inputs.settings import read_count, read_label

CLASSES = "The declared classes: a range if they are 0, 1, 2, ..., and otherwise a tuple."
MAX_BYTES = "The budget for scores, or None if all are kept. A merge may lower it."
IGNORE = "The true label whose rows are skipped, or None."


class TaskAccumulator(Accumulator, Generic[Result]):
    """An accumulator that applies one task to all its rows."""

    def __init__(self, task: Task[Result]) -> None:
        super().__init__(TaskStore.empty(Intake(task, Vocabulary(task.first_labels()))))

    def _setting(self, name: str) -> object:
        return getattr(self._log[0].intake.task, name)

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
