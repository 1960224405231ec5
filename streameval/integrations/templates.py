"""What the integrations share: an empty accumulator, and the arguments of its `update`."""

from collections.abc import Iterable
from typing import Any, TypeVar

from streameval.accumulators.base import Accumulator
from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.accumulators.wrappers.nested import TASKS, empty_copy
from streameval.errors import InputError

Acc = TypeVar("Acc", bound=Accumulator)

ARGUMENTS = ("y_true", "y_score", "y_pred", "sample_weight", "mask", "group", "time")


def read_template(template: Acc) -> Acc:
    """An empty copy. Rows in a template would be counted once per rank or partition."""
    empty: Acc = empty_copy(template, Accumulator, "an accumulator")
    return empty


def read_task(template: TaskAccumulator[Any]) -> TaskAccumulator[Any]:
    """The same, for a framework that gives no group or time, and so cannot feed a wrapper."""
    empty: TaskAccumulator[Any] = empty_copy(template, TaskAccumulator, f"a {TASKS}")
    return empty


def given_arguments(template: Accumulator, *values: Any) -> dict[str, Any]:
    """The `values`, named in the order of `ARGUMENTS`, if not None. `update` must accept them."""
    named = zip(ARGUMENTS, values, strict=True)
    given = {name: value for name, value in named if value is not None}
    try:
        template.copy().update(**{name: [] for name in given})  # type: ignore[attr-defined]
    except TypeError as error:
        raise InputError(f"{', '.join(given)} do not suit the template: {error}") from None
    return given


def read_keys(template: Accumulator, keys: Iterable[str] | None) -> list[str] | None:
    """The keys to log. A wrong one fails now, and not after an epoch."""
    listed = None if keys is None else [keys] if isinstance(keys, str) else list(keys)
    template.compute().to_dict(listed)
    return listed
