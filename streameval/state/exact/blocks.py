"""Blocks: unweighted scores not yet sorted, as arrays of shape (rows, parts).

Sorting is put off until a ranking metric is read, since one large sort beats many merges.
"""

import math
from collections.abc import Sequence

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.exact.run import Run
from streameval.state.segments import Segments, changes
from streameval.state.threads import both, can_share, in_halves

# Marks a place that holds no score. Sorting moves it to the end.
HOLE = math.nan

_FULL_BLOCK = 1 << 15
_TILE_ROWS = 256


def join_blocks(blocks: tuple[Array, ...], more: tuple[Array, ...]) -> tuple[Array, ...]:
    """All the blocks, with small ones at the seam joined so that their number stays low."""
    while blocks and more:
        last, following = blocks[-1], more[0]
        small = last.size <= 2 * following.size < _FULL_BLOCK // 4
        if not small or last.dtype != following.dtype:
            break
        blocks, more = blocks[:-1], (np.concatenate([last, following]), *more[1:])
    return blocks + more


def sort_blocks(blocks: Sequence[Array]) -> Run:
    """The run of all their scores. Many parts are sorted on two threads."""
    width = blocks[0].shape[1]
    if width == 1:
        values = _sorted_scores(np.concatenate(blocks).reshape(-1))
        return Run(Segments.single(len(values)), values).packed()
    rows, middle = sum(map(len, blocks)), width // 2
    columns = np.empty((width, rows), np.result_type(*{block.dtype for block in blocks}))
    values, sizes = columns.reshape(-1), np.empty(width, np.int64)

    def sort(parts: range) -> None:
        own, filled = columns[parts.start : parts.stop], 0
        step = max(_TILE_ROWS, _FULL_BLOCK // width)  # transposing a tile stays in the cache
        for block in blocks:
            for start in range(0, len(block), step):
                tile = block[start : start + step, parts.start : parts.stop]
                own[:, filled : filled + len(tile)] = tile.T
                filled += len(tile)
        # Each half moves its scores over the holes toward the middle, so that the halves meet.
        is_left, edge = parts.start < middle, middle * rows
        for part in reversed(parts) if is_left else parts:
            scores = _sorted_scores(columns[part])
            sizes[part] = size = len(scores)
            start = edge - size if is_left else edge
            values[start : start + size] = scores
            edge = start if is_left else start + size

    in_halves(sort, range(width), columns.size)
    first = middle * rows - sizes[:middle].sum()
    segments = Segments.of_sizes(np.arange(width), sizes)
    return Run(segments, values[first : first + sizes.sum()]).packed()


def _sorted_scores(column: Array) -> Array:
    """Sort in place, and return the view without the holes."""
    column.sort()
    cast = column.dtype.type  # searching for a Python float would convert the whole column
    if column[0] <= 0:
        column[column.searchsorted(cast(0)) : column.searchsorted(cast(0), "right")] = 0  # not -0.0
    return column if column[-1] == column[-1] else column[: column.searchsorted(cast(HOLE))]


def sort_halves(blocks: Sequence[Array]) -> Sequence[Run]:
    """Two runs where that lets two threads share the scores of one part, and otherwise one."""
    size, middle = sum(block.size for block in blocks), len(blocks) // 2
    if blocks[0].shape[1] > 1 or not middle or not can_share(size):
        return [sort_blocks(blocks)]
    return both(lambda: sort_blocks(blocks[:middle]), lambda: sort_blocks(blocks[middle:]), size)


def repeat_often(blocks: Sequence[Array], rows: int) -> bool:
    """Guess whether scores repeat so often that (score, count) pairs would be smaller.

    If n rows hold each score r times, about 32(r - 1) scores show twice among 8 sqrt(n) of them.
    The guess decides only when to sort, never a result.
    """
    random = np.random.default_rng(rows)
    stride = max(1, math.isqrt(rows) // 8)
    picks = np.arange(0, rows - stride + 1, stride)
    picks += random.integers(stride, size=len(picks))
    column = random.integers(blocks[0].shape[1])
    starts = np.cumsum([0, *map(len, blocks)])
    edges = picks.searchsorted(starts)
    sample = np.concatenate(
        [
            block[picks[edges[index] : edges[index + 1]] - starts[index], column]
            for index, block in enumerate(blocks)
        ]
    )
    sample.sort()
    repeats = sample[1:][sample[1:] == sample[:-1]]
    return bool(np.count_nonzero(changes(repeats)) > 64 or len(repeats) > len(sample) / 2)
