"""What the public classes of the four tasks share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import update_wrapper
from typing import Any, Generic, TypeAlias, TypeVar, cast

from streameval import core
from streameval.accumulators.base import Accumulator
from streameval.accumulators.call import Call
from streameval.accumulators.intake import Intake
from streameval.accumulators.task import LEAST_BYTES_PER_CLASS, Ignore, Result, Task
from streameval.accumulators.tasks.store import TaskStore
from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe, to_array
from streameval.inputs.labels import Label, Vocabulary, listing
from streameval.inputs.settings import bad_setting, read_count, read_flag, read_label, read_size

Classes: TypeAlias = int | Sequence[Label] | Mapping[Any, Label] | Array
DeclaredClasses: TypeAlias = Sequence[Label] | dict[int, Label]
Labels: TypeAlias = Label | Iterable[Label] | None
Method = TypeVar("Method", bound=Callable[..., None])

CLASSES = "The declared classes: a range for 0, 1, 2, ..., a dict for a mapping, or a tuple."
MAX_BYTES = "The budget for scores, or None if all are kept. A merge may lower it."
ADAPTIVE = "Whether the budget is spent where the rows are. A merge may turn it on."
IGNORE = "The true label whose rows are skipped, a tuple of several, or None."
BACKGROUND = "The label of the class that averages leave out, or None."


def stage_first(update: Method) -> Method:
    """Makes an `update` offer its rows to the stage, so that its body runs only for the others."""
    truth, output = update.__code__.co_varnames[1:3]
    wrapping = (name for name in ("group", "time") if name in update.__code__.co_varnames)
    columns = truth, output, "sample_weight", "mask", *wrapping
    method = core.update_method(update, columns, update.__kwdefaults__ or {})
    return cast(Method, update_wrapper(method, update))


class TaskAccumulator(Accumulator, Generic[Result]):
    """An accumulator that applies one task to all its rows."""

    def __init__(self, task: Task[Result]) -> None:
        if task.class_labels and any(isinstance(label, str) for label in task.ignored):
            fault = f"ignore is {describe(task.ignore)}, but the labels are the keys of classes"
            raise bad_setting("ignore", fault, "pass the key")
        if task.background in task.ignored:
            fault = f"{describe(task.background)} is both the background and ignored"
            advice = "ignore drops its rows, and with them the false positives of other classes"
            raise bad_setting("background", fault, f"{advice}, so keep only background")
        super().__init__(TaskStore.empty(Intake(task, Vocabulary(task.first_labels()))))

    def _setting(self, name: str) -> object:
        task = self._store.intake.task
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
        store, batch = self._store, None
        if y_pred is class_axis is None and not flatten:
            batch = store.stage.add_step(y_true, y_score, sample_weight, mask)
        if batch is None:
            columns = self._columns(y_true, y_score, y_pred, class_axis, flatten)
            batches: list[core.Batch] = []
            store = self._change(TaskStore.updated, Call(columns, sample_weight, mask), batches)
            self._note_class_axis(columns[2])
            batch = batches[0]
        result: Result = store.intake.result_of_batch(batch)
        return result

    def add_missed(
        self,
        n: int | None = None,
        *,
        y_true: object = None,
        sample_weight: object = None,
        mask: object = None,
    ) -> None:
        """Count rows that never got a prediction: those of `y_true` or, in `Binary`, `n` positives.

        Each is a false negative of its class, and no threshold reaches it. Negatives are skipped.

        >>> import streameval as se
        >>> total = se.Confusion()
        >>> total.update(["cat", "dog"], ["cat", "dog"])
        >>> total.add_missed(y_true=["dog"])
        >>> total.compute()["dog"].recall, total.compute().micro.precision
        (0.5, 1.0)
        """
        if n is None:
            self._add_missed(y_true, sample_weight, mask)
        else:
            self._change(TaskStore.with_missed, read_missed(n, self, y_true, sample_weight, mask))

    def compute(self) -> Result:
        """An immutable snapshot of the metrics, each computed when it is first read."""
        store = self._change(TaskStore.settled)
        return cast(Result, store.intake.result(store.state))


def read_missed(n: object, accumulator: Accumulator, *others: object) -> int:
    """Check the `n` of `add_missed`, beside its other arguments."""
    is_binary = accumulator._store.intake.setup.is_binary
    if not is_binary or to_array("n", n).ndim or any(other is not None for other in others):
        raise InputError(
            "n is one count, for Binary, with no weight or mask: pass labels as y_true="
        )
    return read_count("n", n)


def read_ignore(ignore: Any) -> Ignore:
    """Check the setting `ignore`. A list of one label is that label."""
    if ignore is None:
        return None
    is_one = isinstance(ignore, str | bytes) or getattr(ignore, "ndim", None) == 0
    given = [ignore] if is_one or not isinstance(ignore, Iterable) else ignore
    labels = {read_label("ignore", label) for label in given}
    if len(labels) < 2:
        return next(iter(labels), None)
    return tuple(sorted(labels, key=lambda label: (isinstance(label, str), label)))


def read_background(
    background: object, names: Sequence[Label] | None, labels: Sequence[int] | None
) -> Label | None:
    """Check the setting `background`. If the classes are a mapping, it is a key or a name."""
    label = None if background is None else read_label("background", background)
    if label is None or names is None or Vocabulary(labels or names).id_of(label) is not None:
        return label
    if labels and (index := Vocabulary(names).id_of(label)) is not None:
        return labels[index]
    fault = f"background is {describe(label)}, which is not one of the classes ({listing(names)})"
    raise bad_setting("background", fault)


def read_budget(max_bytes: object, width: int) -> int | None:
    """Check the setting `max_bytes`, for a task with `width` parts."""
    least = LEAST_BYTES_PER_CLASS * width
    return None if max_bytes is None else read_size("max_bytes", max_bytes, least)


def read_adaptive(adaptive: object, max_bytes: object) -> bool:
    """Check the setting `adaptive`, which is on by default wherever there is a budget."""
    if adaptive is None:
        return max_bytes is not None
    if read_flag("adaptive", adaptive) and max_bytes is None:
        fault = "adaptive=True says how to spend max_bytes, which is not set"
        raise bad_setting("adaptive", fault, "set max_bytes, or leave adaptive out to stay exact")
    return bool(adaptive)
