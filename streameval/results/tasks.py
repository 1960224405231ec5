"""The result of a task's state."""

from dataclasses import replace

from streameval.inputs.labels import only_present
from streameval.metrics.datasets import Datasets, Setup
from streameval.results.binary import BinaryResult
from streameval.results.classes import ConfusionResult, MulticlassResult, MultilabelResult
from streameval.results.classifier import ClassifierResult
from streameval.state.state import State

_RESULTS = {
    "binary": BinaryResult,
    "confusion": ConfusionResult,
    "multiclass": MulticlassResult,
    "multilabel": MultilabelResult,
}


def with_own_classes(state: State, setup: Setup) -> tuple[State, Setup]:
    """Classes that were found become those that the state holds, sorted."""
    if not setup.found:
        return state, setup
    names, new_ids = only_present(setup.classes, state.table().classes())
    return state.reclassed(new_ids), replace(setup, classes=names)


def task_result(state: State, setup: Setup) -> ClassifierResult:
    """Of a state that has one group."""
    return result_of(Datasets.of_state(*with_own_classes(state, setup)))


def result_of(data: Datasets) -> ClassifierResult:
    """Of one dataset."""
    result: ClassifierResult = _RESULTS[data.setup.kind](data)
    return result
