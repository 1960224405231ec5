"""The exact score structure: positives and negatives, kept apart so that no label is stored."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.bounded.cells import Cells
from streameval.state.cuts import Cuts
from streameval.state.exact.run import Run, Split
from streameval.state.exact.tally import EMPTY, Tally
from streameval.state.segments import search
from streameval.state.sums import sum_to_end
from streameval.state.threads import both


class _Negatives(NamedTuple):
    """The negatives that came since the last read, and those that the last read counted."""

    fresh: Tally
    counted: Tally = EMPTY
    # The distinct positives at that read, with the counted negatives at or above each.
    above: Run | None = None


class Ranking:
    """Like `Tally`, its content never changes, but a read may sort it and cache counts."""

    __slots__ = ("_negatives", "positives")

    def __init__(self, positives: Tally = EMPTY, negatives: Tally = EMPTY) -> None:
        self.positives = positives
        self._negatives = _Negatives(negatives)

    @classmethod
    def of_cells(cls, cells: Cells) -> "Ranking":
        """With all the rows of a cell at its lowest score."""

        def side(weights: Array) -> Tally:
            kept = np.flatnonzero(weights)
            return Tally(Run(cells.segments.keep(kept), cells.low[kept], weights[kept]))

        return cls(side(cells.positives), side(cells.negatives))

    def __add__(self, other: "Ranking") -> "Ranking":
        total = Ranking(self.positives + other.positives)
        mine, theirs = self._negatives, other._negatives
        if mine.above is None and theirs.above is not None:
            mine, theirs = theirs, mine
        total._negatives = mine._replace(fresh=mine.fresh + theirs.counted + theirs.fresh)
        return total

    @property
    def negatives(self) -> Tally:
        fresh, counted, _ = self._negatives
        if fresh and counted:
            # The caller may sort the negatives, and that saves more than the cached counts do.
            self._negatives = _Negatives(counted + fresh)
            return self.negatives
        return fresh or counted

    @property
    def nbytes(self) -> int:
        fresh, counted, above = self._negatives
        return (
            self.positives.nbytes + fresh.nbytes + counted.nbytes + (above.nbytes if above else 0)
        )

    def cuts(self) -> Cuts:
        """A cut per distinct positive score. After the first read, O(positives + new rows)."""
        fresh = self._negatives.fresh
        # With many positives, each side gets a thread. With few, the negatives get both threads.
        size = fresh.nbytes // 4 if fresh.nbytes < 8 * self.positives.nbytes else 0
        (cuts, tp), _ = both(self._distinct_positives, fresh.runs, size)
        fp = self._negatives_above(cuts)
        return Cuts(cuts.segments, cuts.values, cuts.amounts().real, tp, fp)

    def _distinct_positives(self) -> tuple[Run, Array]:
        """Those, and the weight at or above each."""
        cuts = self.positives.merged().distinct()
        return cuts, sum_to_end(cuts.segments, cuts.amounts().real)

    def _negatives_above(self, cuts: Run) -> Array:
        fresh, counted, above = self._negatives
        fp = fresh.weight_above(cuts)
        if above is not None:
            fp = fp + _carry_over(above, cuts, counted)
        # Fractional counts would drift if each read added to the last.
        if fp.dtype.kind == "i":
            kept = fp.astype(np.uint32 if fp.max(initial=0) < 2**32 else np.int64)
            self._negatives = _Negatives(EMPTY, counted + fresh, cuts._replace(weights=kept))
        elif above is not None:
            self._negatives = _Negatives(counted + fresh)
        return fp

    def tied(self, cuts: Cuts) -> Array:
        """The negatives that share each cut's score."""
        scores = Run(cuts.segments, cuts.thresholds)
        return np.asarray(cuts.fp - self.negatives.weight_above(scores, strict=True)).clip(min=0)

    def split_at(self, threshold: float) -> tuple[Split, Split]:
        """Of one part: the positives, then the negatives, below the threshold and from it up."""
        return self.positives.split_at(threshold), self.negatives.split_at(threshold)

    def cells(self) -> Cells:
        """A cell per distinct score. O(rows)."""
        return Cells.of_runs(self.positives.merged(), self.negatives.merged())

    def window(self, low: int, high: int) -> "Ranking":
        return Ranking(self.positives.window(low, high), self.negatives.window(low, high))

    def renumbered(self, new_parts: Callable[[Array], Array]) -> "Ranking":
        return Ranking(self.positives.renumbered(new_parts), self.negatives.renumbered(new_parts))

    def pooled(self, width: int, *, as_floats: bool) -> "Ranking":
        return Ranking(
            *(side.pooled(width, as_floats=as_floats) for side in (self.positives, self.negatives))
        )


def _carry_over(above: Run, cuts: Run, counted: Tally) -> Array:
    """The counted negatives at or above each cut, searching only for the cuts that are new."""
    if above.size == cuts.size:
        return above.amounts()
    old_cuts = above.values.astype(cuts.values.dtype, copy=False)
    old, _ = search(cuts.segments, cuts.values, above.segments, old_cuts, strict=False)
    is_new = np.ones(cuts.size, bool)
    is_new[old] = False
    new = np.flatnonzero(is_new)
    found = counted.weight_above(Run(cuts.segments.keep(new), cuts.values[new]))
    counts = np.empty(cuts.size, found.dtype)
    counts[old], counts[new] = above.amounts(), found
    return counts
