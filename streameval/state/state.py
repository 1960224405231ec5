"""All that an accumulator knows of its rows, for one group or many."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.bounded.cells import Cells, join_cells, join_negatives
from streameval.state.counts import Extra, Table, encode, pick
from streameval.state.exact.blocks import HOLE
from streameval.state.exact.ranking import Ranking
from streameval.state.exact.run import narrowest, sort_rows
from streameval.state.exact.tally import EMPTY, Tally

# Negatives stay in the batch's array if at most this share of it is positives or skipped places.
_MOST_HOLES = 0.11


@dataclass(frozen=True, slots=True)
class State:
    """Immutable. Each group has `width` parts, whose scores are cells if there is a budget."""

    width: int
    max_bytes: int | None = None
    counts: Tally = EMPTY
    scores: Ranking | Cells = field(default_factory=Ranking)
    adaptive: bool = False

    def __add__(self, other: "State") -> "State":
        return self.joined([other])

    def joined(self, others: Sequence["State"]) -> "State":
        """The rows of all, under the smallest budget, and adaptive if any of the states is."""
        counts = self.counts + Tally.of_all([other.counts for other in others])
        budget = min(
            (state.max_bytes for state in (self, *others) if state.max_bytes), default=None
        )
        if budget is None:
            rankings = [
                state.scores for state in (self, *others) if isinstance(state.scores, Ranking)
            ]
            return State(self.width, None, counts, _sum_of(rankings))
        if any(state.adaptive for state in (self, *others)):
            every = [state.scores for state in (self, *others)]
            cells = _join_adaptively(every, (budget, self.width))
            return State(self.width, budget, counts, cells, adaptive=True)
        level = self._only_level()
        pieces = [piece for state in (self, *others) for piece in _as_cells(state.scores, level)]
        return State(self.width, budget, counts, join_cells(pieces, (budget, self.width)))

    def viewed(self, others: Sequence["State"]) -> "State":
        """`joined`, for states that are kept anyway. Exact scores are joined once they are read."""
        if self.max_bytes:
            return self.joined(others)
        rankings = [state.scores for state in (self, *others) if isinstance(state.scores, Ranking)]
        counts = self.counts + Tally.of_all([other.counts for other in others])
        return State(self.width, None, counts, Ranking.deferred(partial(_sum_of, rankings), 0))

    def _only_level(self) -> int:
        """The level of part 0, if there is no other part."""
        cells = self.scores
        single = (
            self.width == 1 and isinstance(cells, Cells) and cells.segments.parts.tolist() == [0]
        )
        return int(cells.cells().levels[0]) if single else 0

    @property
    def nbytes(self) -> int:
        return self.counts.nbytes + self.scores.nbytes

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
        if isinstance(self.scores, Ranking):
            self.scores.positives.merged()
            self.scores.negatives.merged()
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


def _sum_of(rankings: Sequence[Ranking]) -> Ranking:
    if len(rest := rankings[1:]) > 1:
        sides = [one.positives for one in rest], [one.negatives for one in rest]
        rest = [Ranking(*map(Tally.of_all, sides))]
    return sum(rest, rankings[0])


def _as_cells(scores: Ranking | Cells, level: int) -> list[Cells]:
    """Pieces for `join_cells`. A `level` above 0 is one that part 0 has reached already."""
    if isinstance(scores, Cells):
        return [scores]
    pieces = []
    for side, positive in (scores.positives, True), (scores.negatives, False):
        runs, blocks = side.pieces
        direct = (
            level and len(blocks) == 1 and not runs and Cells.of_block(blocks[0], level, positive)
        )
        pieces.append(direct or Cells.of_side(side.merged(), positive))
    return pieces


def _join_adaptively(every: Sequence[Ranking | Cells], budget: tuple[int, int]) -> Cells:
    exact = sum((scores for scores in every if isinstance(scores, Ranking)), Ranking())
    first, *others = (
        *(scores for scores in every if isinstance(scores, Cells)),
        Cells.of_side(exact.positives.merged(), True),
    )
    return join_negatives(
        first._replace(is_adaptive=True), others, exact.negatives.merged(), budget
    )


def rank_batch(
    groups: Array | None,
    scores: Array,
    positive: Array,
    weights: Array | None,
    skipped: Array | None = None,
) -> Ranking:
    """The ranking of scores of shape (rows, width). It may keep and change that array.

    `positive` and `skipped` have a flag for each score.
    """
    scores = narrowest(scores)
    flat, width = scores.reshape(-1), scores.shape[1]
    plain = groups is None and weights is None

    def tally_of(places: Array) -> Tally:
        if plain and width == 1:
            return Tally.of_block(flat.take(places, mode="clip")[:, None])  # the quickest mode
        rows, parts = np.divmod(places, width)
        if groups is not None:
            parts += groups[rows].astype(np.int64) * width
        one_part = groups is None and width == 1
        return Tally(sort_rows(None if one_part else parts, flat[places], pick(weights, rows)))

    others = positive if skipped is None else positive | skipped
    if not plain or np.count_nonzero(others) > _MOST_HOLES * scores.size:
        return Ranking(tally_of(_places(positive)), tally_of(_places(~others)))
    positive_side = tally_of(places := _places(positive))
    flat[places if skipped is None else _places(others)] = HOLE
    return Ranking(positive_side, Tally.of_block(scores))


def _places(flags: Array) -> Array:
    return flags.reshape(-1).nonzero()[0]
