"""All that an accumulator knows of its rows, for one group or many."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.base import BaseState
from streameval.state.bounded.cells import Cells, join_cells
from streameval.state.counts import Extra, Table, encode
from streameval.state.exact.ranking import ExactScores
from streameval.state.exact.run import sort_rows
from streameval.state.exact.tally import EMPTY, Tally


@dataclass(slots=True, eq=False)
class State(BaseState):
    """Each group has `width` parts, whose scores are cells if there is a budget.

    No field is ever assigned. States are not frozen only because frozen ones are slow to make.
    """

    width: int
    max_bytes: int | None = None
    counts: Tally = EMPTY
    scores: ExactScores | Cells = field(default_factory=ExactScores)
    adaptive: bool = False

    def joined(self, others: Sequence["State"]) -> "State":
        """The rows of all, under the smallest budget, and adaptive if any of the states is."""
        states = self, *others
        counts = Tally.of_all([state.counts for state in states])
        rankings = [state.scores for state in states if isinstance(state.scores, ExactScores)]
        exact = ExactScores.of_all(rankings) if rankings else ExactScores()
        budgets = [state.max_bytes for state in states if state.max_bytes]
        if not budgets:
            return State(self.width, None, counts, exact)
        budget, adaptive = min(budgets), any(state.adaptive for state in states)
        pieces = [state.scores for state in states if isinstance(state.scores, Cells)]
        cells = join_cells(pieces, (budget, self.width), exact.sides(), adaptive=adaptive)
        return State(self.width, budget, counts, cells, adaptive)

    def viewed(self, others: Sequence["State"]) -> "State":
        """`joined`, for states that are kept anyway. Exact scores are joined once they are read."""
        if self.max_bytes:
            return self.joined(others)
        rankings = [
            state.scores for state in (self, *others) if isinstance(state.scores, ExactScores)
        ]
        counts = Tally.of_all([state.counts for state in (self, *others)])
        scores = ExactScores.deferred(partial(ExactScores.of_all, rankings), 0)
        return State(self.width, None, counts, scores)

    @property
    def nbytes(self) -> int:
        return self.counts.nbytes + self.scores.nbytes

    def total_weight(self) -> int | float:
        return self.table().total_weight()

    def emptied(self) -> "State":
        return State(self.width, self.max_bytes, adaptive=self.adaptive)

    def with_counts(self, more: Tally) -> "State":
        return replace(self, counts=self.counts + more)

    def table(self) -> Table:
        return Table.of_run(self.counts.merged())

    def groups(self) -> Array:
        """The groups that have rows."""
        return self.counts.merged().segments.parts

    def group(self, first: int, count: int = 1) -> "State":
        """The rows of `count` groups, numbered from 0."""
        scores = self.scores.window(first * self.width, (first + count) * self.width)
        return replace(self, counts=self.counts.window(first, first + count), scores=scores)

    def sorted(self) -> "State":
        """The same state, after sorting each side of an exact ranking into one run."""
        if isinstance(self.scores, ExactScores):
            self.scores.sides()
        return self

    def regrouped(self, new_groups: Array, offset: int = 0) -> "State":
        """Group g becomes `new_groups[g] + offset`. Groups that get one number are pooled."""

        def new(groups: Array) -> Array:
            return np.asarray(new_groups[groups] + offset)

        if np.array_equal(new(self.groups()), self.groups()):
            return self
        width = self.width
        scores = self.scores.renumbered(lambda parts: new(parts // width) * width + parts % width)
        moved = replace(self, counts=self.counts.renumbered(new), scores=scores)
        return self.emptied() + moved if self.max_bytes else moved

    def reclassed(self, new_ids: Array) -> "State":
        """For a confusion table: class c becomes `new_ids[c]`."""
        if np.array_equal(new_ids, np.arange(len(new_ids))):
            return self
        run = self.counts.merged()
        codes = run.values.astype(np.int64)
        own, missed = codes >= 0, codes >> 32 == Extra.MISSED
        codes[missed] = encode(Extra.MISSED, new_ids[codes[missed] & 0xFFFFFFFF])
        codes[own] = encode(new_ids[codes[own] >> 32], new_ids[codes[own] & 0xFFFFFFFF])
        return replace(self, counts=Tally(sort_rows(run.segments.column(), codes, run.weights)))
