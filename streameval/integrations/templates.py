"""What the integrations share: an empty accumulator, and the arguments of its `update`."""

from collections.abc import Iterable
from typing import Any, TypeVar

from streameval.accumulators.base import Accumulator
from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.wrappers.nested import empty_copy, innermost
from streameval.errors import InputError

Acc = TypeVar("Acc", bound=Accumulator)

ARGUMENTS = ("y_true", "y_score", "y_pred", "sample_weight", "mask", "group", "time")


def read_template(template: Acc) -> Acc:
    """An empty copy. Rows in a template would be counted once per rank or partition."""
    empty: Acc = empty_copy(template, Accumulator, "an accumulator")
    return empty


def given_arguments(template: Accumulator, **arguments: Any) -> dict[str, Any]:
    """Those that are not None, once `update` has accepted their names."""
    given = {name: value for name, value in arguments.items() if value is not None}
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


def positive_column(template: Accumulator) -> int | None:
    """For a binary task with the labels 0 and 1: which of a model's two outputs is the positive."""
    task = innermost(template)
    return int(task.positive) if isinstance(task, Binary) and task.positive in (0, 1) else None
