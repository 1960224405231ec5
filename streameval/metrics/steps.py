"""The dataset of one batch, for a loop that reads a rate at every step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import Counts
from streameval.metrics.datasets import Datasets, Setup, table_of
from streameval.metrics.lazy import lazy
from streameval.metrics.parts import Parts, Scores
from streameval.state.counts import Table
from streameval.state.state import State


class Outcomes(NamedTuple):
    """Of unweighted rows: the counts of each class, and whether it has scores out of range."""

    counts: Counts
    out_of_range: Array


class _Rows:
    """It stands apart from `Step`, so that no reference cycle keeps a large batch alive."""

    def __init__(self, fold: Callable[[], State]) -> None:
        self._fold = fold

    @lazy
    def state(self) -> State:
        return self._fold()

    def scores(self) -> Scores:
        return self.state.scores


class Step(Datasets):
    """Its parts come straight from the counts. The rows are folded only if more is read."""

    def __init__(self, setup: Setup, outcomes: Outcomes, fold: Callable[[], State]) -> None:
        self.setup, self.size, self._rows = setup, 1, _Rows(fold)
        self._load_scores = self._rows.scores if setup.has_scores else None
        counts, out_of_range = outcomes
        if setup.kind == "confusion":
            self.shared_classes = seen = (counts.positives + counts.fp).nonzero()[0]
            counts, out_of_range = counts.take(seen), out_of_range[seen]
        none, no = np.zeros(len(out_of_range), np.int64), np.zeros(len(out_of_range), bool)
        scores = self._loader(range(setup.width))
        self.parts = Parts(
            counts, none, no, no, out_of_range, scores, setup.thresholds, setup.logits
        )

    @lazy
    def table(self) -> Table:  # type: ignore[override]
        return table_of(self._rows.state)
