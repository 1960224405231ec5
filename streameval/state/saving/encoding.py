"""A state as a fixed set of flat arrays, which depend on its content alone."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from streameval import core
from streameval.core import narrowest
from streameval.inputs.arrays import Array
from streameval.state.bounded.cells import TOP_LEVEL, Cells, join_cells
from streameval.state.counts import MOST_PER_ROW, MOST_TOP_K, Extra, Quadrant, Table, encode
from streameval.state.exact.ranking import ExactScores
from streameval.state.exact.run import Run
from streameval.state.exact.tally import EMPTY, Tally
from streameval.state.segments import Segments
from streameval.state.state import State

Header: TypeAlias = dict[str, Any]
Arrays: TypeAlias = Mapping[str, Array]

_UNSIGNED = (np.uint8, np.uint16, np.uint32, np.int64)
_SIGNED = (np.int8, np.int16, np.int32, np.int64)
# Shorter runs load as unsorted blocks, so that adding many small shards needs no merge sort.
_SMALL_RUN = 1 << 16


def identifying(arrays: Arrays) -> Arrays:
    """The arrays that a fingerprint covers, and that equal states share.

    A release that did not count the top k by class stored shards that must match their retries.
    """
    return {name: array for name, array in arrays.items() if not name.startswith("top_k.")}


def _counts_section(name: str, segments: Segments, table: Table) -> dict[str, Array]:
    rows, columns, weights = map(compact, table[1:])
    return section(name, segments, rows=rows, columns=columns, weights=weights)


def _counts_sections(counts: Run) -> dict[str, Array]:
    table = Table.of_run(counts)
    is_by_class = table.rows < Extra.TOP_K_BY_CLASS + MOST_TOP_K
    if not is_by_class.any():
        return _counts_section("counts", counts.segments, table)
    arrays: dict[str, Array] = {}
    for name, flags in ("counts", ~is_by_class), ("top_k", is_by_class):
        segments = counts.segments.keep(np.flatnonzero(flags))
        arrays |= _counts_section(name, segments, table.where(flags))
    return arrays


def to_arrays(state: State) -> dict[str, Array]:
    arrays = _counts_sections(state.counts.merged().distinct())
    if state.max_bytes:
        cells = state.scores if isinstance(state.scores, Cells) else state.scores.cells()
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
    assert isinstance(state.scores, ExactScores)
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


def _extremes(numbers: Array) -> tuple[float, float]:
    """Like `min` and `max`, in a fifth of their time on the short arrays of a small shard."""
    return numbers.item(numbers.argmin()), numbers.item(numbers.argmax())


def from_arrays(
    arrays: Arrays, empty: State, groups: int | None, table_shape: tuple[int, int]
) -> State:
    """Raises ValueError or KeyError unless the arrays could have come from `to_arrays`.

    `groups` is None for a state that is not grouped.
    """
    group_count = 1 if groups is None else groups
    rows, columns = read_integers(arrays["counts.rows"]), read_integers(arrays["counts.columns"])
    require(len(rows) == len(columns), "counts")
    if len(rows):
        (lowest, highest), (least, most) = _extremes(rows), _extremes(columns)
        require(least >= 0, "counts")
        require(Extra.PER_ROW - empty.width <= lowest and highest < table_shape[0], "count rows")
        require(
            most < table_shape[1] or (columns[rows >= 0] < table_shape[1]).all(), "count columns"
        )
        if lowest < 0:
            extras = rows[rows < 0], columns[rows < 0]
            require(_are_extras(*extras, empty.width, table_shape[0]), "extra counts")
    counts = [_run(arrays, "counts", encode(rows, columns), group_count)]
    if "top_k.rows" in arrays:
        counts.append(_top_k_by_class(arrays, group_count, table_shape[0]))

    parts = group_count * empty.width
    scores: ExactScores | Cells
    if empty.max_bytes:
        scores = _cells(arrays, parts, (empty.max_bytes, empty.width), empty.adaptive)
    else:
        scores = ExactScores(_side(arrays, "positives", parts), _side(arrays, "negatives", parts))
    return State(empty.width, empty.max_bytes, Tally(*counts), scores, empty.adaptive)


def _top_k_by_class(arrays: Arrays, groups: int, classes: int) -> Run:
    rows, columns = read_integers(arrays["top_k.rows"]), read_integers(arrays["top_k.columns"])
    places = rows - Extra.TOP_K_BY_CLASS
    require(len(rows) == len(columns) and ((places >= 0) & (places < MOST_TOP_K)).all(), "top k")
    require(((columns >= 0) & (columns < classes)).all(), "top k")
    return _run(arrays, "top_k", encode(rows, columns), groups)


def _are_extras(rows: Array, columns: Array, width: int, classes: int) -> bool:
    """Whether each column is one that its row can have."""
    fits_labels = Extra.PER_ROW - rows + sum(np.divmod(columns, MOST_PER_ROW + 1)) <= width
    last_columns = {
        Extra.OUT_OF_RANGE: width - 1,
        Extra.TOP_K: width,
        Extra.CONFIDENCE: Quadrant.TP,
    }
    last_columns[Extra.MISSED] = classes - 1
    last = sum((rows == int(extra)) * int(column) for extra, column in last_columns.items())
    return bool(np.where(rows <= Extra.PER_ROW, fits_labels, columns <= last).all())


def read_integers(array: Array) -> Array:
    require(array.dtype.kind in "iu", "integers")
    return array.astype(np.int64)


def read_scores(array: Array) -> Array:
    require(array.dtype.kind == "f", "scores")
    return array


def _weights(array: Array, size: int) -> Array:
    are_amounts = array.dtype.kind == "u" or ((array >= 0) & (array < np.inf)).all()
    require(len(array) == size and are_amounts, "weights")
    return array.astype(np.float64 if array.dtype.kind == "f" else np.int64)


def read_segments(arrays: Arrays, name: str, low: Array, high: Array, limit: int) -> Segments:
    found = core.read_segments(arrays[f"{name}.parts"], arrays[f"{name}.sizes"], low, high, limit)
    if found is None:
        raise ValueError(f"bad parts, sizes or order of {name}")
    return Segments(*found)


def _run(arrays: Arrays, name: str, values: Array, limit: int) -> Run:
    segments, stored = read_segments(arrays, name, values, values, limit), arrays[f"{name}.weights"]
    require(np.count_nonzero(stored) == len(stored), "weights")
    return Run(segments, values, _weights(stored, len(values)) if len(stored) else None)


def _side(arrays: Arrays, name: str, parts: int) -> Tally:
    if f"{name}.scores" not in arrays:
        return EMPTY
    run = _run(arrays, name, read_scores(arrays[f"{name}.scores"]), parts)
    run = run if run.weights is None else Run.of(core.packed(run))
    return Tally.of_block(run) if run.weights is None and run.size < _SMALL_RUN else Tally(run)


def _cells(arrays: Arrays, parts: int, budget: tuple[int, int], adaptive: bool) -> Cells:
    low, high = read_scores(arrays["cells.low"]), read_scores(arrays["cells.high"])
    low, high = (end.astype(np.result_type(low, high)) for end in (low, high))
    # Adaptive cells may be nested, so their order is checked by joining them.
    places = np.arange(len(low))
    first, last = (places, places) if adaptive else (low, high)
    segments = read_segments(arrays, "cells", first, last, parts)
    require(len(low) == len(high) and (low <= high).all(), "cells")
    require(((low[1:] >= low[:-1]) | (np.diff(segments.column()) > 0)).all(), "cells")
    require(adaptive != ("cells.levels" in arrays), "levels")
    levels = np.zeros_like(segments.parts) if adaptive else read_integers(arrays["cells.levels"])
    require(len(levels) == len(segments.parts), "cells")
    require(((levels >= 0) & (levels <= TOP_LEVEL)).all(), "levels")
    positives, negatives = (
        _weights(arrays[f"cells.{side}"], len(low)) for side in ("positives", "negatives")
    )
    # No node holds both signs, and no cell is empty.
    require((((low < 0) == (high < 0)) & ((positives > 0) | (negatives > 0))).all(), "cells")
    cells = Cells(segments, levels.astype(np.int8), low, high, positives, negatives, adaptive)
    # The steps of a window are saved together, so one step's float64 hides that another's cells
    # are of the small kind, of which twice as many fit.
    max_bytes, width = budget
    joined = join_cells([cells], (2 * max_bytes if adaptive else max_bytes, width))
    require(np.array_equal(joined.high, high), "cells")
    return (joined if adaptive else cells)._replace(max_bytes=max_bytes)
