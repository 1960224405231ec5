"""A task that the library has never heard of works wherever the built-in ones do."""

from dataclasses import dataclass

import numpy as np
import pytest

import streameval as se
from streameval import core
from streameval.accumulators.base import Accumulator
from streameval.accumulators.call import Call
from streameval.accumulators.settings import Setting
from streameval.accumulators.task import Task
from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.inputs.shapes import labels_and_matrix
from streameval.metrics.datasets import Setup
from streameval.results.classes import MulticlassResult

RANDOM = np.random.default_rng(0)
TRUTH, DISTANCES = RANDOM.integers(3, size=200), RANDOM.random((200, 3))
KEYS = ["accuracy", "kappa", "macro_f1", "micro_roc_auc", "recall/1", "macro_f1_low"]


@dataclass(frozen=True, kw_only=True)
class NearestTask(Task):
    """Predicts the centre at the least distance."""

    KIND = core.Kind.MULTICLASS
    RESULT = MulticlassResult

    def columns(self, y_true, output, class_axis, flatten):
        return labels_and_matrix(y_true, 1 - np.asarray(output), self.width, class_axis)

    def setup(self, labels):
        return Setup("Nearest", self.classes, noun="centre", exclusive=True)


@pytest.fixture
def nearest(monkeypatch):
    """The class is registered for saving only during the test."""
    monkeypatch.setattr(Accumulator, "_KINDS", Accumulator._KINDS.copy())

    class Nearest(TaskAccumulator, saved_as="Nearest"):
        centres = Setting[int]("The number of centres.")

        def __init__(self, *, centres):
            super().__init__(NearestTask(classes=range(centres)))

        def _setting(self, name):
            return self._store.intake.task.width

        def update(self, y_true, distances):
            self._update(Call(self._store.intake.task.columns(y_true, distances, None, False)))

    total = Nearest(centres=3)
    total.update(TRUTH, DISTANCES)
    return total


def test_it_has_the_figures_and_intervals_that_its_facts_give(nearest):
    assert nearest.compute().to_dict(KEYS) == se.evaluate(TRUTH, 1 - DISTANCES).to_dict(KEYS)
    with pytest.raises(se.InputError, match="it needs an average or a centre"):
        nearest.compute().to_dict(["f1"])


def test_it_prints_merges_and_saves(nearest):
    assert str((nearest + nearest).compute()).startswith("400 rows, 3 centres\n\ntrue \\ predicted")
    assert se.from_bytes(nearest.to_bytes()) == nearest


def test_it_compares_only_with_its_like(nearest):
    assert se.compare(nearest, nearest).delta_accuracy == 0
    with pytest.raises(se.InputError, match="a nearest result with a multiclass one"):
        se.compare(nearest, se.Multiclass(3))
