"""What the commands print."""

import json
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import chain
from typing import Any

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from streameval.accumulators.alarms import Alarms
from streameval.accumulators.base import Accumulator
from streameval.accumulators.wrappers.window import Window, trailing_series
from streameval.errors import StreamevalWarning
from streameval.formatting import spell as text
from streameval.formatting.as_json import strict
from streameval.inputs.labels import listing
from streameval.metrics.parts import AREAS
from streameval.results.alarms import AlarmsResult
from streameval.results.attributes import RankingReadouts
from streameval.results.classes import ConfusionResult
from streameval.results.groups import PRINTED_KEYS, GroupedResult, pooled
from streameval.results.named import Named, cell

_MOST_JSON_MATRIX = 1000
_BINARY_KEYS = ("count", "tp", "fp", "fn", "tn", "precision", "recall", "f1", "average_precision")

_warnings: dict[str, str] = {}


def tell(message: str) -> None:
    """One line on standard error."""
    print(f"streameval: {text.printable(message)}", file=sys.stderr)


@contextmanager
def collecting_warnings() -> Iterator[None]:
    """Keep streameval's warnings for the end and the report, and drop other libraries'."""

    def keep(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
        if category is StreamevalWarning:
            # Warnings that begin alike are of one kind, repeated for several metrics.
            _warnings.setdefault(str(message)[:40], f"warning: {message}")

    _warnings.clear()
    with warnings.catch_warnings():
        warnings.simplefilter("always", StreamevalWarning)
        warnings.showwarning = keep
        yield


def warnings_so_far() -> list[str]:
    return list(_warnings.values())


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


def report(accumulator: Accumulator, result: Any, as_json: bool, trailing: int) -> None:
    """For a `Window`, each step's row covers the `trailing` steps that end with it."""
    if isinstance(accumulator, Alarms):
        report_alarms(result, None, as_json)
        return
    shards = sorted(accumulator.shards)
    series = trailing_series(accumulator, trailing) if isinstance(accumulator, Window) else None
    if as_json:
        document = _document(result) | {"shards": shards}
        if series is not None:
            document["series"] = [
                {"start": start.isoformat()} | _document(one) for start, one in series
            ]
        print_json(document)
        return
    table = str(result) if series is None else _series_table(series, result, trailing)
    print(text.page(table, f"Shards: {listing(shards, 20)}" if shards else ""))


def _series_table(series: Iterator[tuple[datetime, Any]], total: Any, trailing: int) -> str:
    grouped = isinstance(total, GroupedResult)
    known = pooled(total)._keys()
    keys = [key for key in (_BINARY_KEYS if "tp" in known else PRINTED_KEYS) if key in known]
    lines = [["step (UTC)", *["group"] * grouped, *map(text.heading, keys)]]
    for start, result in chain(
        ((text.moment(s), one) for s, one in series), [("whole span", total)]
    ):
        if result is total:
            lines.append([])
        parts = (
            [([text.name(name)], result[name]) for name in result] if grouped else [([], result)]
        )
        lines += [[start, *name, *(cell(part, key) for key in keys)] for name, part in parts]
    note = f"Each row covers the {trailing:,} steps that end with its own." if trailing > 1 else ""
    return text.page(note, text.table(lines))


def report_alarms(result: AlarmsResult, threshold: float | None, as_json: bool) -> None:
    """The figures at a threshold, or the trade-off if there is none."""
    point = None if threshold is None else result.at_threshold(threshold)
    if not as_json:
        print(result if point is None else result._page(str(point)))
        return
    document: dict[str, Any] = dict(result.to_dict())
    document["silent"] = [
        {"start": i.start.isoformat(), "end": i.end and i.end.isoformat(), "source": i.source}
        for i in result.silent
    ]
    if point is None:
        print_json(document | {"trade_off": [one.to_dict() for one in result._trade_off()]})
    else:
        print_json(point.to_dict() | {"undefined": point.undefined} | document)


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(strict(document), indent=2, allow_nan=False))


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
