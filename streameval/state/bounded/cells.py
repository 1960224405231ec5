"""The bounded score structure: sorted cells, which grow wider until they fit a budget."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streameval import core
from streameval.inputs.arrays import Array
from streameval.state.cuts import Cuts
from streameval.state.exact.run import EMPTY_RUN, Run, Split
from streameval.state.segments import Segments

CELL_BYTES = 32
TOP_LEVEL = 64  # of the grid


class Cells(NamedTuple):
    """Immutable cells, ascending within each part.

    `levels` has one entry per part present. Adaptive cells have a level each, which follows from
    their ends, so their `levels` are not read.
    """

    segments: Segments
    levels: Array
    low: Array
    high: Array
    positives: Array
    negatives: Array
    is_adaptive: bool = False

    @property
    def size(self) -> int:
        return len(self.low)

    @property
    def nbytes(self) -> int:
        return self.segments.nbytes + sum(
            column.nbytes for column in self[2:] if isinstance(column, np.ndarray)
        )

    def cells(self) -> "Cells":
        return self

    def all_cuts(self) -> Cuts:
        """A cut per cell."""
        tp, fp = (core.sum_to_end(self.segments, side) for side in (self.positives, self.negatives))
        return Cuts(self.segments, self.low, self.positives.real, tp, fp)

    def cuts(self) -> Cuts:
        """A cut per cell that holds positives."""
        kept = np.flatnonzero(self.positives)
        _, *columns = self.all_cuts()
        return Cuts(self.segments.keep(kept), *(np.take(column, kept) for column in columns))

    def above_cuts(self) -> tuple[Array, Array]:
        """The positives and negatives in the cells above each cut, with no subtraction."""
        every = self.all_cuts()
        tp, fp = (np.roll(column, -1) for column in (every.tp, every.fp))
        tops = self.segments.starts[1:] - 1
        tp[tops] = fp[tops] = 0
        return tp[self.positives != 0], fp[self.positives != 0]

    def tied(self, cuts: Cuts) -> Array:
        """The negatives that share each cut's cell."""
        return np.asarray(self.negatives.real[self.positives != 0])

    def split_at(self, threshold: float) -> tuple[Split, Split]:
        """Of one part: the positives, then the negatives, of the cells below and from there up."""
        positives, negatives = (
            Run(self.segments, self.low, side).split_at(threshold)
            for side in (self.positives, self.negatives)
        )
        return positives, negatives

    def window(self, low: int, high: int) -> "Cells":
        segments, span = self.segments.window(low, high)
        levels = self.levels[slice(*self.segments.parts.searchsorted((low, high)))]
        return Cells(
            segments,
            levels,
            self.low[span],
            self.high[span],
            self.positives[span],
            self.negatives[span],
            self.is_adaptive,
        )

    def only(self, wanted: Array) -> "Cells":
        """Those of the flagged parts."""
        flags = wanted[self.segments.parts]
        kept = np.flatnonzero(flags.repeat(self.segments.sizes))
        columns = (self.low, self.high, self.positives, self.negatives)
        low, high, positives, negatives = (column[kept] for column in columns)
        segments, levels = self.segments.keep(kept), self.levels[flags]
        return Cells(segments, levels, low, high, positives, negatives, self.is_adaptive)

    def renumbered(self, new_parts: Callable[[Array], Array]) -> "Cells":
        segments = self.segments._replace(parts=new_parts(self.segments.parts))
        return join_cells([self._replace(segments=segments)])

    def pooled(self, width: int, *, as_floats: bool) -> "Cells":
        cells = self
        if as_floats:
            cells = self._replace(positives=self.positives + 0.0, negatives=self.negatives + 0.0)
        return cells.renumbered(lambda parts: parts // width)


def join_cells(
    pieces: Sequence[Cells],
    budget: tuple[int, int] | None = None,
    sides: tuple[Run, Run] = (EMPTY_RUN, EMPTY_RUN),
    *,
    adaptive: bool = False,
) -> Cells:
    """The pieces' cells and the sorted positives and negatives of `sides`, as one set of cells.

    Each part gets the lowest level that is not below any it has in the pieces. With a `budget` of
    (bytes, parts per group), the parts of a group share the lowest such level at which their cells
    fit those bytes. If any piece is adaptive, that rule applies instead.
    """
    adaptive = adaptive or any(piece.is_adaptive for piece in pieces)
    max_bytes, width = budget or (0, 1)
    segments, *columns = core.join_cells(pieces, *sides, max_bytes // CELL_BYTES, width, adaptive)
    levels, low, high, positives, negatives = columns
    return Cells(Segments(*segments), levels, low, high, positives, negatives, adaptive)
