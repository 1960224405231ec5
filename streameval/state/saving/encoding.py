"""A state as a fixed set of flat arrays, which depend on its content alone."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from streameval.core import narrowest
from streameval.inputs.arrays import Array
from streameval.state.bounded.cells import TOP_LEVEL, Cells, join_cells
from streameval.state.counts import MOST_PER_ROW, Extra, Outcome, Table, encode
from streameval.state.exact.ranking import Ranking
from streameval.state.exact.run import Run, merge_runs
from streameval.state.exact.tally import Tally
from streameval.state.segments import Segments
from streameval.state.state import State

Header: TypeAlias = dict[str, Any]
Arrays: TypeAlias = Mapping[str, Array]

_UNSIGNED = (np.uint8, np.uint16, np.uint32, np.int64)
_SIGNED = (np.int8, np.int16, np.int32, np.int64)
# Shorter runs load as unsorted blocks, so that adding many small shards needs no merge sort.
_SMALL_RUN = 1 << 16


def to_arrays(state: State) -> dict[str, Array]:
    counts = state.counts.merged().distinct()
    table = Table.of_run(counts)
    arrays = section(
        "counts",
        counts.segments,
        rows=compact(table.rows),
        columns=compact(table.columns),
        weights=compact(table.weights),
    )
    if state.max_bytes:
        cells = state.scores.cells()
        levels = {} if state.adaptive else {"levels": compact(cells.levels)}
        return arrays | section(
            "cells",
            cells.segments,
            **levels,
            low=narrowest(cells.low),
            high=narrowest(cells.high),
            positives=compact(cells.positives.real),
            negatives=compact(cells.negatives.real),
        )
    assert isinstance(state.scores, Ranking)
    for name, side in ("positives", state.scores.positives), ("negatives", state.scores.negatives):
        if side:
            run = side.merged().distinct()
            weights = run.amounts().real
            weights = compact(weights[:0] if (weights == 1).all() else weights)
            arrays |= section(name, run.segments, scores=narrowest(run.values), weights=weights)
    return arrays


def section(name: str, segments: Segments, **columns: Array) -> dict[str, Array]:
    columns |= {"parts": compact(segments.parts), "sizes": compact(segments.sizes)}
    return {f"{name}.{column}": array for column, array in columns.items()}


def compact(numbers: Array) -> Array:
    """The smallest integer dtype that holds the numbers, if one does."""
    low, high = numbers.min(initial=0).item(), numbers.max(initial=0).item()
    if numbers.dtype.kind == "f" and (high > 2**53 or (numbers != np.floor(numbers)).any()):
        return numbers
    dtypes = _SIGNED if low < 0 else _UNSIGNED
    return numbers.astype(
        next(d for d in dtypes if np.iinfo(d).min <= low <= high <= np.iinfo(d).max)
    )


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"bad {what}")


def _all(flags: Array) -> bool:
    """Like `flags.all()`, in a third of its time on the short arrays of a small shard."""
    return flags.item(flags.argmin()) is True if flags.size else True


def from_arrays(
    arrays: Arrays, empty: State, groups: int | None, table_shape: tuple[int, int]
) -> State:
    """Raises ValueError or KeyError unless the arrays could have come from `to_arrays`.

    `groups` is None for a state that is not grouped.
    """
    group_count = 1 if groups is None else groups
    rows, columns = read_integers(arrays["counts.rows"]), read_integers(arrays["counts.columns"])
    lowest_row, is_own = int(Extra.PER_ROW) - empty.width, rows >= 0
    require(len(rows) == len(columns) and _all(columns >= 0), "counts")
    require(_all((rows >= lowest_row) & (rows < table_shape[0])), "count rows")
    require(_all(columns[is_own] < table_shape[1]), "count columns")
    if not _all(is_own):
        extras = rows[~is_own], columns[~is_own]
        require(_are_extras(*extras, empty.width, table_shape[0]), "extra counts")
    counts = _run(arrays, "counts", encode(rows, columns), group_count)

    parts = group_count * empty.width
    scores: Ranking | Cells
    if empty.max_bytes:
        scores = _cells(arrays, parts, (empty.max_bytes, empty.width), empty.adaptive)
    else:
        scores = Ranking(_side(arrays, "positives", parts), _side(arrays, "negatives", parts))
    return replace(empty, counts=Tally(counts), scores=scores)


def _are_extras(rows: Array, columns: Array, width: int, classes: int) -> bool:
    """Whether each column is one that its row can have."""
    fits_labels = Extra.PER_ROW - rows + sum(np.divmod(columns, MOST_PER_ROW + 1)) <= width
    last_columns = {Extra.OUT_OF_RANGE: width - 1, Extra.TOP_K: width, Extra.CONFIDENCE: Outcome.TP}
    last_columns[Extra.MISSED] = classes - 1
    last = sum((rows == int(extra)) * int(column) for extra, column in last_columns.items())
    return bool(np.where(rows <= Extra.PER_ROW, fits_labels, columns <= last).all())


def read_integers(array: Array) -> Array:
    require(array.dtype.kind in "iu", "integers")
    return array.astype(np.int64)


def read_scores(array: Array) -> Array:
    require(array.dtype.kind == "f" and _all(array == array), "scores")
    return array


def _weights(array: Array, size: int) -> Array:
    are_amounts = array.dtype.kind == "u" or _all((array >= 0) & (array < np.inf))
    require(len(array) == size and are_amounts, "weights")
    return array.astype(np.float64 if array.dtype.kind == "f" else np.int64)


def read_segments(arrays: Arrays, name: str, low: Array, high: Array, limit: int) -> Segments:
    parts, sizes = read_integers(arrays[f"{name}.parts"]), read_integers(arrays[f"{name}.sizes"])
    require(len(parts) == len(sizes) and len(low) == len(high), "sizes")
    ascending = low[1:] > high[:-1]
    if len(parts) == 1:
        require(sizes.item() == len(low) > 0, "sizes")
        segments = Segments(parts, np.array([0, len(low)]))
    else:
        require(_all((sizes > 0) & (sizes <= len(low))) and sizes.sum() == len(low), "sizes")
        require(_all(parts[1:] > parts[:-1]), "parts")
        segments = Segments.of_sizes(parts, sizes)
        ascending[segments.starts[1:-1] - 1] = True
    require(not len(parts) or (parts[0] >= 0 and parts[-1] < limit), "parts")
    require(_all(ascending), "order")
    return segments


def _run(arrays: Arrays, name: str, values: Array, limit: int) -> Run:
    segments, stored = read_segments(arrays, name, values, values, limit), arrays[f"{name}.weights"]
    require(np.count_nonzero(stored) == len(stored), "weights")
    return Run(segments, values, _weights(stored, len(values)) if len(stored) else None)


def _side(arrays: Arrays, name: str, parts: int) -> Tally:
    if f"{name}.scores" not in arrays:
        return Tally()
    run = _run(arrays, name, read_scores(arrays[f"{name}.scores"]), parts)
    run = run if run.weights is None else merge_runs([run])  # which takes the smaller form
    return Tally.of_block(run) if run.weights is None and run.size < _SMALL_RUN else Tally(run)


def _cells(arrays: Arrays, parts: int, budget: tuple[int, int], adaptive: bool) -> Cells:
    low, high = read_scores(arrays["cells.low"]), read_scores(arrays["cells.high"])
    segments = read_segments(arrays, "cells", low, high, parts)
    require(adaptive != ("cells.levels" in arrays), "levels")
    levels = np.zeros_like(segments.parts) if adaptive else read_integers(arrays["cells.levels"])
    require(len(levels) == len(segments.parts) and (low <= high).all(), "cells")
    require(((levels >= 0) & (levels <= TOP_LEVEL)).all(), "levels")
    positives, negatives = (
        _weights(arrays[f"cells.{side}"], len(low)) for side in ("positives", "negatives")
    )
    # No node holds both signs, and no cell is empty.
    require((((low < 0) == (high < 0)) & ((positives > 0) | (negatives > 0))).all(), "cells")
    low, high = (end.astype(np.result_type(low, high)) for end in (low, high))
    cells = Cells(segments, levels.astype(np.int8), low, high, positives, negatives, adaptive)
    require(join_cells([cells], budget).size == cells.size, "cells")
    return cells
