"""The result of a task's state."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from streameval.inputs.labels import only_present
from streameval.metrics.datasets import Datasets, Setup
from streameval.results.classifier import ClassifierResult
from streameval.state.state import State

MakeResult: TypeAlias = Callable[[Datasets], ClassifierResult]


def with_own_classes(state: State, setup: Setup) -> tuple[State, Setup]:
    """Classes that were found become those that the state holds, sorted."""
    if not setup.found:
        return state, setup
    names, new_ids = only_present(setup.classes, state.table().classes())
    return state.reclassed(new_ids), replace(setup, classes=names)


def task_result(state: State, setup: Setup, make: MakeResult) -> ClassifierResult:
    """Of a state that has one group."""
    return make(Datasets.of_state(*with_own_classes(state, setup)))
