"""Blocks: unweighted scores not yet sorted, as arrays of shape (rows, parts).

Sorting is put off because the commonest read, average precision, can do without it (see `sieve`).
"""

import math
from collections.abc import Sequence

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.exact.run import Run, sort_segments
from streameval.state.segments import Segments, changes

# Marks a place that holds no score. Its sign bit is set, so its bits rank below all scores > 0.
HOLE = math.copysign(math.nan, -1)

_FULL_BLOCK = 1 << 15
_TILE_ROWS = 128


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
    width = blocks[0].shape[1]
    if width == 1:
        columns = np.concatenate(blocks).T
    else:
        dtype = np.result_type(*{block.dtype for block in blocks})
        columns = np.empty((width, sum(map(len, blocks))), dtype)
        filled = 0
        for block in blocks:
            for start in range(0, len(block), max(_TILE_ROWS, _FULL_BLOCK // width)):
                tile = block[start : start + max(_TILE_ROWS, _FULL_BLOCK // width)]
                columns[:, filled : filled + len(tile)] = tile.T
                filled += len(tile)
    if not math.isnan(columns.item(columns.argmax())):
        segments = Segments(np.arange(width), np.arange(width + 1) * columns.shape[1])
        return sort_segments(segments, columns.reshape(-1), None)
    present = columns == columns
    sizes = np.array([np.count_nonzero(column) for column in present])
    values = columns[present]
    del columns, present
    return sort_segments(Segments.of_sizes(np.arange(width), sizes), values, None)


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
