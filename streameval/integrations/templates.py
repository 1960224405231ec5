"""What the integrations share: empty accumulators, and the arguments of their `update`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeVar

from streameval.accumulators.base import Accumulator
from streameval.accumulators.task import Task
from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.accumulators.wrappers.nested import TASKS, empty_copy, intake_of
from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.settings import bad_setting

Acc = TypeVar("Acc", bound=Accumulator)
Templates: TypeAlias = Accumulator | Mapping[str, Accumulator]
Keys: TypeAlias = Iterable[str] | Mapping[str, Iterable[str] | None] | None

# The arguments of `update` that have an entry per row, in any task or wrapper.
ARGUMENTS = (
    *("y_true", "values", "y_score", "y_pred", "ranked", "query"),
    *("sample_weight", "mask", "group", "time"),
)


def read_template(template: Acc) -> Acc:
    """An empty copy. Rows in a template would be counted once per rank or partition."""
    empty: Acc = empty_copy(template, Accumulator, "an accumulator")
    return empty


def read_task(template: Any) -> TaskAccumulator[Any]:
    """The same, for a framework that gives no group or time, and so cannot feed a wrapper."""
    empty: TaskAccumulator[Any] = empty_copy(template, TaskAccumulator, f"a {TASKS}")
    return empty


def task_of(template: Accumulator) -> Task:
    """That of a template or of the one inside it, which states what its rows are."""
    return intake_of(template).task


def first_argument(template: Accumulator) -> str:
    """The name of the argument that every batch has."""
    return task_of(template).ARGUMENTS[0]


def judges_outputs(template: Accumulator) -> bool:
    """False if its rows are plain values, such as losses, and no truth with an output."""
    return not {"y_score", "y_pred"}.isdisjoint(task_of(template).ARGUMENTS)


def called_with(method: Callable[..., Any], first: str, arguments: Mapping[str, Any]) -> Any:
    """The `first` argument goes by position, since a wrapper has its own name for it."""
    others = dict(arguments)
    return method(others.pop(first), **others)


def add_rows(total: Any, arguments: Mapping[str, Any]) -> None:
    """`update`, with the arguments that `given_arguments` names."""
    called_with(total.update, first_argument(total), arguments)


def given_arguments(template: Accumulator, **columns: Any) -> dict[str, Any]:
    """The columns of a table that are not None. `update` must accept them."""
    if not task_of(template).FITS_TABLE:
        fault = f"the rows of {intake_of(template).setup.name} do not fit a table"
        raise bad_setting("template", fault, "save a state on each worker, and merge those")
    given = {name: value for name, value in columns.items() if value is not None}
    if (first := first_argument(template)) not in given:
        raise InputError(f"the template needs the column {first}=")
    try:
        add_rows(template.copy(), {name: [] for name in given})
    except TypeError as error:
        raise InputError(f"{', '.join(given)} do not suit the template: {error}") from None
    return given


def read_keys(template: Accumulator, keys: Iterable[str] | None) -> list[str] | None:
    """The keys to log. A wrong one fails now, and not after an epoch."""
    listed = None if keys is None else [keys] if isinstance(keys, str) else list(keys)
    template.compute().to_dict(listed)
    return listed


class NamedTemplate(NamedTuple):
    """One template of a callback, and the keys that it logs. A lone template has no name."""

    name: str
    template: Any
    keys: list[str] | None

    def logged_as(self, key: str) -> str:
        return f"{self.name}_{key}" if self.name else key


def read_templates(
    templates: Templates, keys: Keys, read: Callable[[Any], Any] = read_template
) -> list[NamedTemplate]:
    """One template or a dict. Each has its entry of a dict of keys, or those that it can read."""
    named = templates if isinstance(templates, Mapping) else {"": templates}
    if not named or not all(isinstance(name, str) for name in named):
        fault = f"a dict of templates needs names that are text, not {describe(list(named))}"
        raise bad_setting("template", fault)
    empty = {name: read(template) for name, template in named.items()}
    if isinstance(keys, Mapping):
        for name in keys.keys() - empty.keys():
            raise bad_setting("keys", f"keys has the name {describe(name)}, which no template has")
        own = {name: read_keys(template, keys.get(name)) for name, template in empty.items()}
    elif keys is None or len(empty) == 1:
        own = {name: read_keys(template, keys) for name, template in empty.items()}
    else:
        own = _shared_out(empty, [keys] if isinstance(keys, str) else list(keys))
    return [NamedTemplate(name, template, own[name]) for name, template in empty.items()]


def _shared_out(templates: Mapping[str, Accumulator], keys: list[str]) -> dict[str, Any]:
    """A template that can read none of the keys is still logged, by its usual ones."""
    own: dict[str, list[str]] = {name: [] for name in templates}
    for key in keys:
        refusals = []
        for name, template in templates.items():
            try:
                own[name] += read_keys(template, key) or []
            except InputError as error:
                refusals.append(error)
        if len(refusals) == len(templates):
            raise refusals[0]
    return {name: listed or None for name, listed in own.items()}
