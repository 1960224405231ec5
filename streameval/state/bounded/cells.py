"""The bounded score structure: sorted cells, which grow wider until they fit a budget."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.bounded import adaptive, grid
from streameval.state.cuts import Cuts
from streameval.state.exact.run import Run, Split, cast_cuts
from streameval.state.segments import Segments, changes, gather, order_within, search
from streameval.state.sums import sum_stretches, sum_to_end

CELL_BYTES = 32
_SLOTS_PER_SCORE = 2
_SAMPLE_STRIDE = 8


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

    @classmethod
    def of_runs(cls, positives: Run, negatives: Run) -> "Cells":
        """A cell per distinct score."""
        return join_cells([cls.of_side(positives, True), cls.of_side(negatives, False)])

    @classmethod
    def of_side(cls, run: Run, positive: bool) -> "Cells":
        run = run.distinct()
        levels = np.zeros(len(run.segments.parts), np.int8)
        return cls(run.segments, levels, run.values, run.values, *_sides(run.amounts(), positive))

    @classmethod
    def of_block(cls, block: Array, level: int, positive: bool) -> "Cells | None":
        """The cells of one part's unsorted scores, if they lie close enough to need no sort."""
        scores = block.reshape(-1)
        scores = scores[scores == scores] + 0  # without holes or -0.0
        slots = grid.keys(scores)
        slots >>= level - 1
        first = int(slots.min())
        span = int(slots.max()) - first + 1
        if span > _SLOTS_PER_SCORE * len(scores):
            return None
        slots -= first
        low, high = (np.full(span, start, scores.dtype) for start in (np.inf, -np.inf))
        np.minimum.at(low, slots, scores)
        np.maximum.at(high, slots, scores)
        counts = np.bincount(slots)
        filled = np.flatnonzero(counts > 0)
        sides = _sides(counts[filled], positive)
        return cls(
            Segments.single(len(filled)),
            np.array([level], np.int8),
            low[filled],
            high[filled],
            *sides,
        )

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
        tp, fp = (sum_to_end(self.segments, side) for side in (self.positives, self.negatives))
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


def _sides(weights: Array, positive: bool) -> tuple[Array, Array]:
    nothing = np.zeros(len(weights), np.int64)
    return (weights, nothing) if positive else (nothing, weights)


def join_cells(pieces: Sequence[Cells], budget: tuple[int, int] | None = None) -> Cells:
    """All the pieces' cells, at the lowest level that is not below theirs.

    With a `budget` of (bytes, parts per group), the parts of a group share the lowest such level
    at which their cells fit those bytes. If any piece is adaptive, that rule applies instead.
    """
    segments, (low, high, positives, negatives) = gather(
        [piece.segments for piece in pieces],
        [piece.low for piece in pieces],
        [piece.high for piece in pieces],
        [piece.positives for piece in pieces],
        [piece.negatives for piece in pieces],
    )
    levels = np.zeros(len(segments.parts), np.int8)
    for piece in pieces:
        np.maximum.at(levels, segments.parts.searchsorted(piece.segments.parts), piece.levels)
    is_adaptive = any(piece.is_adaptive for piece in pieces)
    if not len(low):
        return Cells(segments, levels, low, high, positives, negatives, is_adaptive)

    order = order_within(segments, low, presorted=True)
    low, high, positives, negatives = (c.take(order) for c in (low, high, positives, negatives))
    cells = Cells(segments, levels, low, high, positives, negatives, is_adaptive)
    if is_adaptive:
        cells = _pooled(cells, adaptive.outermost(segments, low, high))
        return _fitted(cells, *budget) if budget else cells
    if levels.any() or (budget and len(low) * CELL_BYTES > budget[0]):
        joining = grid.joining_levels(low)
        joining[segments.starts[:-1]] = grid.NEVER
        if budget:
            levels = _fitting_levels(segments, levels, joining, *budget)
        firsts = np.flatnonzero(joining > segments.spread(levels))
    else:
        firsts = np.flatnonzero(changes(low, segments))
    return _pooled(cells._replace(levels=levels), firsts)


def join_negatives(
    cells: Cells, others: Sequence[Cells], run: Run, budget: tuple[int, int]
) -> Cells:
    """Join adaptive cells, other pieces and a run of negatives, which is usually most of the work.

    A score between the ends of a cell only has to be counted. If that leaves far more scores than
    can get a cell, a sample of them goes first, and makes cells for the rest to be counted into.
    """
    if run.weights is None and run.size >= cells.size:
        cells, run = _counted_into(cells, run)
        max_bytes, width = budget
        if run.size * CELL_BYTES * width > 2 * max_bytes * max(width, len(run.segments.parts)):
            sampled = np.zeros(run.size, bool)
            sampled[::_SAMPLE_STRIDE] = True
            cells, others = join_negatives(cells, others, _flagged(run, sampled), budget), []
            cells, run = _counted_into(cells, _flagged(run, ~sampled))
    return join_cells([cells, *others, Cells.of_side(run, False)], budget)


def _counted_into(cells: Cells, run: Run) -> tuple[Cells, Run]:
    """The cells with the unweighted negatives between their ends, and the rest of the run."""

    def places(ends: Array, strict: bool) -> Array:
        cuts = cast_cuts(ends, run.values.dtype, strict)
        return search(run.segments, run.values, cells.segments, cuts, strict=strict)[0]

    edges = np.stack([places(cells.low, False), places(cells.high, True)], axis=1).reshape(-1)
    sizes = np.diff(edges, prepend=0, append=run.size)  # of a gap, a cell, a gap, ...
    in_gaps = (np.arange(len(sizes)) % 2 == 0).repeat(sizes)
    return cells._replace(negatives=cells.negatives + sizes[1::2]), _flagged(run, in_gaps)


def _flagged(run: Run, flags: Array) -> Run:
    kept = np.flatnonzero(flags)
    return Run(run.segments.keep(kept), run.values.take(kept))


def _pooled(cells: Cells, firsts: Array) -> Cells:
    """Each stretch from one of `firsts` up to the next, as one cell."""
    if len(firsts) == cells.size:
        return cells
    return cells._replace(
        segments=cells.segments.keep(firsts),
        low=cells.low.take(firsts),
        high=_highest(cells.high, firsts),
        positives=sum_stretches(cells.positives, firsts),
        negatives=sum_stretches(cells.negatives, firsts),
    )


def _fitted(cells: Cells, max_bytes: int, width: int) -> Cells:
    segments, capacity = cells.segments, max_bytes // CELL_BYTES
    starts = segments.starts[Segments.of_column(segments.parts // width).starts]
    overfull = np.flatnonzero(np.diff(starts) > capacity)
    if not len(overfull):
        return cells
    spans = np.stack([starts[overfull], starts[overfull + 1]], axis=1)
    sides = cells.positives, cells.negatives
    return _pooled(cells, adaptive.fitting(segments, cells.low, *sides, spans, capacity))


def _highest(values: Array, firsts: Array) -> Array:
    """`np.maximum.reduceat`, which is slow on stretches of one or two."""
    stretches = np.zeros(len(values), np.intp)
    stretches[firsts[1:]] = 1
    highest = values.take(firsts)
    np.maximum.at(highest, stretches.cumsum(), values)
    return highest


def _fitting_levels(
    segments: Segments, levels: Array, joining: Array, max_bytes: int, width: int
) -> Array:
    groups = Segments.of_column(segments.parts // width)
    shared = np.maximum.reduceat(levels, groups.starts[:-1])
    starts = segments.starts[groups.starts]
    capacity = max_bytes // CELL_BYTES
    for group in np.flatnonzero(np.diff(starts) > capacity):
        own = joining[starts[group] : starts[group + 1]]
        while np.count_nonzero(own > shared[group]) > capacity:
            shared[group] += 1
    return shared.repeat(groups.sizes)
