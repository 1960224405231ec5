"""What the accumulators with a template have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar, cast

from streameval.accumulators.base import Accumulator
from streameval.accumulators.intake import Intake
from streameval.accumulators.store import Store
from streameval.accumulators.tasks.store import TaskStore
from streameval.inputs.arrays import describe
from streameval.inputs.labels import Label
from streameval.inputs.settings import bad_setting

Template = TypeVar("Template", bound=Accumulator)

CLASSIFIERS = "Confusion, Binary, Multiclass or Multilabel"
TASKS = "Confusion, Binary, Multiclass, Multilabel, Mean, Ranking or Spans"
TEMPLATE = "An empty accumulator with the template's settings."


def empty_copy(template: Template, kinds: type | tuple[type, ...], description: str) -> Template:
    """A private copy of a template, which must hold no rows: nothing says where they would go."""
    if not isinstance(template, kinds):
        fault = f"the template must be {description}, not {describe(template)}"
        raise bad_setting("template", fault)
    empty = template.copy()
    empty.reset()
    if empty != template:
        raise bad_setting("template", "the template holds rows", "pass an empty one")
    return empty


def wrappable(template: Template, kinds: type | tuple[type, ...], description: str) -> Template:
    """`empty_copy`, for a wrapper that gives each row a group or a time."""
    empty = empty_copy(template, kinds, description)
    if not intake_of(empty).task.WRAPS:
        fault = f"{empty._KIND} cannot be a template"
        raise bad_setting("template", fault, "keep one for each group or period, and merge those")
    return empty


def with_settings(template: Template, **changes: object) -> Template:
    """An empty accumulator of a template's task, with these fields of the task changed."""
    intake = intake_of(template)
    task = replace(intake.task, **changes)  # type: ignore[arg-type]
    return template._with(TaskStore.empty(replace(intake, task=task)))


def intake_of(accumulator: Accumulator) -> Intake:
    """The present intake of an accumulator."""
    intake: Intake = accumulator._store.intake
    return intake


def flat_output(y_score: object, y_pred: object, class_axis: object, flatten: bool) -> object:
    """The output as a stage can take it. None, which it refuses, if the task must read the call."""
    if class_axis is not None or flatten:
        return None
    return y_score if y_pred is None else y_pred if y_score is None else None


class Nested(Accumulator):
    """An accumulator whose own store applies the task of a template."""

    def __init__(self, template: Accumulator, store: Store) -> None:
        super().__init__(store)
        self._template = template

    def _setting(self, name: str) -> object:
        if name != "template":
            return getattr(self._store, name)
        # The task comes from the store, since a merge may have lowered its budget.
        intake = intake_of(self).wrapped(intake_of(self._template).max_groups)
        return self._template._with(TaskStore.empty(intake))


def innermost(accumulator: Accumulator) -> Accumulator:
    """An accumulator of the task inside any wrappers, from which its settings can be read."""
    while isinstance(accumulator, Nested):
        accumulator = cast(Accumulator, accumulator._setting("template"))
    return accumulator


def group_names(accumulator: Accumulator) -> Sequence[Label]:
    """The groups that a task, `Grouped` or `Window` has met."""
    return intake_of(accumulator).groups.names


def rename(
    accumulator: Accumulator,
    *,
    labels: Mapping[Label, Label] | None = None,
    groups: Mapping[Label, Label] | None = None,
) -> None:
    """Rename groups, or the classes that `Confusion` found. Those that share a name are pooled."""
    accumulator._change(
        lambda store: store.translated(*store.intake.renamed(labels or {}, groups or {}))
    )


def declare_background(accumulator: Accumulator, label: Label | None) -> None:
    """For classes that were renamed. The setting changes no count, so it may come last."""

    def declared(store: Store) -> Store:
        task = replace(store.intake.task, background=label)
        return store.but(intake=replace(store.intake, task=task))

    accumulator._change(declared)
