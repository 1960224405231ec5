"""The rule of `adaptive=True`: cells are disjoint nodes of the grid, each at its own level.

A cell's node is the smallest that holds its scores. Two nodes are either nested or apart, so
joining never makes a cell wider than the widest one that came in.

The functions take cells that ascend within each part, and return the boundaries to keep.
Boundary i is the one just below cell i.
"""

from itertools import pairwise

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.bounded import grid
from streameval.state.segments import Segments, changes, search, sort_within
from streameval.state.sums import sum_to_end

# One part in this many of the budget keeps the grid's boundaries, whatever rows have come.
_GRID_SHARE = 4
# A fit frees one part in this many of the budget, so that the next few joins need none.
_SPARE_SHARE = 8
# Until more positives have come, this many are expected for each negative.
_LEAST_ODDS = 0.01


def outermost(segments: Segments, low: Array, high: Array) -> Array:
    """The boundaries that remain once each cell has absorbed all that lies inside its node."""
    kept = changes(low, segments)
    wide = np.flatnonzero(low != high)
    if len(wide):
        keys = grid.keys(low)
        first, last = grid.node_ends(keys[wide], grid.keys(high[wide]))
        # Most nodes reach neither neighbour, and need no search.
        reaching = (first <= keys[wide - 1]) | (keys.take(wide + 1, mode="clip") <= last)
        nodes, first, last = segments.keep(wide[reaching]), first[reaching], last[reaching]
        # Sorting the two ends apart pairs them anew, which covers the same scores.
        sort_within(nodes, first, presorted=True)
        sort_within(nodes, last, presorted=True)
        begin, _ = search(segments, keys, nodes, first, strict=False)
        end, _ = search(segments, keys, nodes, last, strict=True)
        kept &= ~_inside(begin, end, len(low))
    return np.flatnonzero(kept)


def fitting(
    segments: Segments, low: Array, positives: Array, negatives: Array, spans: Array, capacity: int
) -> Array:
    """The boundaries that remain once the cheapest have gone, so that each span fits `capacity`.

    `spans` has the range of cells of each group that has too many.
    """
    joining = grid.joining_levels(low)
    joining[segments.starts[:-1]] = grid.NEVER
    begin, end = _nodes(joining)
    costs = _costs(segments, positives.real, negatives.real, begin, end)
    removed = np.zeros(len(low), bool)
    for first, last in spans.tolist():
        own, levels = costs[first:last], joining[first:last]
        own[levels > np.sort(levels, kind="stable")[-1 - capacity // _GRID_SHARE]] = np.inf
        excess = len(own) - capacity + capacity // _SPARE_SHARE
        # Equal costs go together, so the numbering of the parts does not matter.
        removed[first:last] = own <= np.partition(own, excess - 1)[excess - 1]
    # Rounding may make a node cheaper than a boundary within it, which must go too.
    cheap = np.flatnonzero(removed)
    return np.flatnonzero(~_inside(begin[cheap], end[cheap], len(low)))


def _inside(begin: Array, end: Array, size: int) -> Array:
    """Flag the boundaries that lie inside any of these ranges of cells."""
    depth = np.bincount(begin + 1, minlength=size + 1) - np.bincount(end, minlength=size + 1)
    return np.asarray(depth[:-1].cumsum() > 0)


def _nodes(joining: Array) -> tuple[Array, Array]:
    """For each boundary, the range of cells in the smallest node that spans it."""
    size = len(joining)
    begin, end = np.arange(size), np.arange(1, size + 1)
    # Going up the levels, each node found so far is noted at its two ends.
    begin_by_end, end_by_begin = np.arange(-1, size), end.copy()
    order = joining.argsort(kind="stable")
    for a, b in pairwise(np.flatnonzero(changes(joining[order])).tolist()):
        boundaries = order[a:b]
        begin[boundaries] = lefts = begin_by_end[boundaries]
        end[boundaries] = rights = end_by_begin[boundaries]
        begin_by_end[rights], end_by_begin[lefts] = lefts, rights
    return begin, end


def _costs(
    segments: Segments, positives: Array, negatives: Array, begin: Array, end: Array
) -> Array:
    """About how much each of these ranges, as one cell, would widen the bounds of AP.

    It takes only operations that round alike on every processor, since it decides saved bytes.
    """

    def weights(side: Array) -> tuple[Array, Array, Array]:
        """In each range, in it or above it, and in its whole part."""
        from_here = sum_to_end(segments, side).astype(np.float64)
        reached, above = from_here.take(begin), (from_here - side).take(end - 1)
        return reached - above, reached, segments.spread(from_here[segments.starts[:-1]])

    (p, tp, all_p), (n, fp, all_n) = weights(positives), weights(negatives)
    rank = tp + fp
    with np.errstate(under="ignore"):
        # The relative error of the rank of a row in the cell, and so of its precision.
        blur = (p + n) / rank
        # The cell's share of the positives. Those still to come may fall where the negatives do,
        # or anywhere on a log scale of ranks.
        share = p / np.where(all_p > 0, all_p, 1) + (n / np.where(all_n > 0, all_n, 1) + blur) / 4
        # Precision is low far down the ranking. The root leaves ROC AUC enough cells there.
        most_precision = np.minimum(np.maximum(all_p, _LEAST_ODDS * all_n), rank) / rank
        return np.asarray(share * blur * np.sqrt(most_precision))
