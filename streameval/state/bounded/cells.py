"""The bounded score structure: sorted cells, which grow wider until they fit a budget."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streameval import core
from streameval.inputs.arrays import Array
from streameval.state.cuts import Cuts
from streameval.state.exact.run import EMPTY_RUN, Run, Split
from streameval.state.segments import Segments, changes

TOP_LEVEL = 64  # of the grid


class Placings(NamedTuple):
    """Of each cell that holds positives: the rows that are surely above it, and those that may be.

    Each pair has the positives, and then the negatives.
    """

    cuts: Cuts  # which count the cell's own rows and those surely above it
    negatives: Array  # its own
    is_wide: Array  # it holds distinct scores, in an order that is unknown
    above: tuple[Array, Array]
    overlapping: tuple[Array, Array]  # the rows of other cells, which may be above it or below


class Cells(NamedTuple):
    """Immutable cells, which ascend by `low` within each part.

    `levels` has one entry per part present. Adaptive cells have a level each, which follows from
    their ends, so their `levels` are not read. Among them, a cell of one score may be nested in
    the wide cell before it, which is its host. Counts may be int32: read them with `weights`.
    """

    segments: Segments
    levels: Array
    low: Array
    high: Array
    positives: Array
    negatives: Array
    is_adaptive: bool = False
    max_bytes: int = 0  # the budget that they were fitted to, if any

    @property
    def size(self) -> int:
        return len(self.low)

    @property
    def nbytes(self) -> int:
        return self.segments.nbytes + sum(
            column.nbytes for column in self[2:] if isinstance(column, np.ndarray)
        )

    def weights(self) -> tuple[Array, Array]:
        """The positives and the negatives of each cell, as int64 or float64."""
        positives, negatives = (
            side.real.astype(np.promote_types(side.real.dtype, np.int64), copy=False)
            for side in (self.positives, self.negatives)
        )
        return positives, negatives

    def _families(self) -> Segments | None:
        """The stretches that each hold a cell and those nested in it. None if none is nested."""
        places = np.arange(self.size)
        starts_part = changes(np.zeros(self.size, bool), self.segments)
        if not (~starts_part[1:] & (self.low[1:] <= self.high[:-1])).any():
            return None
        hosts = np.maximum.accumulate(places * (starts_part | (self.low != self.high)))
        firsts = np.flatnonzero((hosts == places) | (self.low > self.high[hosts]))
        return Segments(np.arange(len(firsts)), np.append(firsts, self.size))

    def cells(self) -> "Cells":
        """With the nested cells pooled into their hosts, so that the counts at each are true."""
        if (families := self._families()) is None:
            return self
        firsts = families.starts[:-1]
        sides = self.positives, self.negatives
        positives, negatives = (core.sum_to_end(families, side)[firsts] for side in sides)
        return self._taken(firsts, self.segments.keep(firsts))._replace(
            positives=positives, negatives=negatives
        )

    def _taken(self, places: Array | slice, segments: Segments) -> "Cells":
        return self._replace(
            segments=segments,
            low=self.low[places],
            high=self.high[places],
            positives=self.positives[places],
            negatives=self.negatives[places],
        )

    def all_cuts(self) -> Cuts:
        """A cut per cell that is not nested."""
        cells = self.cells()
        sides = cells.positives, cells.negatives
        tp, fp = (core.sum_to_end(cells.segments, side) for side in sides)
        return Cuts(cells.segments, cells.low, cells.weights()[0], tp, fp)

    def cuts(self) -> Cuts:
        """Those that gain positives."""
        every = self.all_cuts()
        kept = np.flatnonzero(every.gained)
        return Cuts(every.segments.keep(kept), *(np.take(column, kept) for column in every[1:]))

    def tied(self, cuts: Cuts) -> Array:
        """The negatives that share each cut's cell."""
        positives, negatives = self.cells().weights()
        return np.asarray(negatives[positives != 0])

    def placings(self) -> Placings:
        """Nothing is subtracted, which would lose a light weight among heavy ones."""
        places = np.arange(self.size)
        families = self._families() or Segments(places, np.arange(self.size + 1))
        hosts, lasts = (
            ends.repeat(families.sizes) for ends in (families.starts[:-1], families.starts[1:] - 1)
        )
        is_nested, own = hosts != places, self.weights()
        # A host goes after the cells that it holds, since its rows may be the highest of them.
        order = np.where(is_nested, places, lasts + 0.5).argsort(kind="stable")
        kept = order[own[0][order] != 0]
        highest = np.where(is_nested, places, lasts)[kept]

        def after(segments: Segments, side: Array) -> Array:
            sums = np.roll(core.sum_to_end(segments, side), -1)
            sums[segments.starts[1:] - 1] = 0
            return sums

        above, overlapping = [], []
        for stored, side in zip((self.positives, self.negatives), own, strict=True):
            above.append(after(self.segments, stored)[highest])
            overlapping.append(np.where(is_nested, side[hosts], after(families, stored))[kept])
        gained, negatives = (side[kept] for side in own)
        segments = self.segments.keep(np.flatnonzero(own[0]))
        cuts = Cuts(segments, self.low[kept], gained, above[0] + gained, above[1] + negatives)
        is_wide = (self.low != self.high)[kept]
        return Placings(
            cuts, negatives, is_wide, (above[0], above[1]), (overlapping[0], overlapping[1])
        )

    def split_at(self, threshold: float) -> tuple[Split, Split]:
        """Of one part: the positives, then the negatives, of the cells below and from there up."""
        positives, negatives = (
            Run(self.segments, self.low, side if side.dtype.kind == "c" else own).split_at(
                threshold
            )
            for side, own in zip((self.positives, self.negatives), self.weights(), strict=True)
        )
        return positives, negatives

    def window(self, low: int, high: int) -> "Cells":
        segments, span = self.segments.window(low, high)
        levels = self.levels[slice(*self.segments.parts.searchsorted((low, high)))]
        return self._taken(span, segments)._replace(levels=levels)

    def only(self, wanted: Array) -> "Cells":
        """Those of the flagged parts."""
        flags = wanted[self.segments.parts]
        kept = np.flatnonzero(flags.repeat(self.segments.sizes))
        return self._taken(kept, self.segments.keep(kept))._replace(levels=self.levels[flags])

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
    segments, *columns = core.join_cells(pieces, *sides, max_bytes, width, adaptive)
    levels, low, high, positives, negatives = columns
    max_bytes = max_bytes or max([piece.max_bytes for piece in pieces], default=0)
    return Cells(Segments(*segments), levels, low, high, positives, negatives, adaptive, max_bytes)
