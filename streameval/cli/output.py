"""What the commands print."""

import json
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from streameval.accumulators.base import Accumulator
from streameval.inputs.labels import listing
from streameval.metrics import text
from streameval.metrics.classes import ConfusionResult
from streameval.metrics.panel import AREAS
from streameval.metrics.parts import Named
from streameval.metrics.ranked import RankingReadouts

_MOST_JSON_MATRIX = 1000


def tell(message: str) -> None:
    """One line on standard error."""
    print(f"streameval: {text.printable(message)}", file=sys.stderr)


@contextmanager
def progress(unit: str) -> Iterator[Callable[[int], None]]:
    """A running count on standard error, if that is a terminal. It is erased at the end."""
    columns = SpinnerColumn(), TextColumn(f"{{task.completed:,}} {unit} read"), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(
        *columns, console=console, transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda count: bar.advance(task, count)


def report(accumulator: Accumulator, as_json: bool) -> None:
    result, shards = accumulator.compute(), sorted(accumulator.shards)
    if as_json:
        print(
            json.dumps(_strict(_document(result) | {"shards": shards}), indent=2, allow_nan=False)
        )
    else:
        print(text.page(str(result), f"Shards: {listing(shards, 20)}" if shards else ""))


def _document(result: Any) -> dict[str, Any]:
    document: dict[str, Any] = result.to_dict()
    for key in [key for key in document if key.endswith(AREAS)]:
        document[f"{key}_bounds"] = list(result.to_dict([f"{key}_bounds"]).values())
    document["undefined"] = result.undefined
    average = getattr(result, "macro", None)
    if isinstance(ranked := average or result, RankingReadouts):
        document["exact"] = ranked.exact
        prefix = "macro_" if average else ""
        document[f"{prefix}interpolated_precision"] = ranked.interpolated_precision(11)
    if average:
        document["left_out"] = average.left_out
    if isinstance(result, ConfusionResult) and len(result) <= _MOST_JSON_MATRIX:
        document |= {"classes": result.classes, "matrix": result.matrix}
    if isinstance(result, Named):
        columns = {key: column.tolist() for key, column in result.to_columns().items()}
        document["parts"] = [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
    return document


def _strict(value: Any) -> Any:
    """With null for NaN, and strings for the infinities."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [
            _strict(item) for item in (value.tolist() if isinstance(value, np.ndarray) else value)
        ]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
