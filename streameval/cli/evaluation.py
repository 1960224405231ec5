"""How the rows of tables reach an accumulator."""

import copy
from collections.abc import Callable
from contextlib import closing
from typing import Any, Self, cast

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.tasks.confusion import Confusion
from streameval.accumulators.tasks.multiclass import Multiclass
from streameval.accumulators.wrappers.grouped import Grouped
from streameval.accumulators.wrappers.nested import group_names, rename
from streameval.accumulators.wrappers.window import Window
from streameval.cli import found_classes
from streameval.cli.reading.chunks import Chunk, read_table
from streameval.cli.reading.columns import Wanted
from streameval.cli.reading.labels import group_column, whole_numbers
from streameval.cli.reading.refusals import in_chunk, in_file, require_filled
from streameval.cli.reading.skipping import Skipped
from streameval.cli.reading.times import time_column
from streameval.cli.request import Request, choose_task
from streameval.errors import InputError, warn
from streameval.inputs.arrays import Array, describe
from streameval.inputs.times import EARLIEST, LATEST, duration_text, read_duration


class Evaluation:
    """Reads files into one accumulator."""

    def __init__(self, request: Request) -> None:
        self._request, self._columns = request, request.columns
        self.skipped = Skipped(request.file_options.drop_missing, self._columns)
        self._last_rows: list[found_classes.LastRow] = []
        # Whether a lone score column holds numbers or lists shows only in its first field.
        self._shape_is_open = len(self._columns["y_score"]) == 1
        self._start(None)

    def _start(self, list_length: int | None) -> None:
        request, self._list_length = self._request, list_length
        self._task, self._reader = choose_task(request, list_length)
        self._total: Any = self._task.copy()
        if request.by:
            self._total = Grouped(self._task, max_groups=request.max_groups)
        if request.step is not None:
            # A span that holds every time there is, so that the whole file is kept.
            step = read_duration("--step", request.step)
            span = duration_text((LATEST // step - EARLIEST // step + 1) * step)
            self._total = Window(self._total, span=span, step=request.step, max_future=None)

    def read(self, name: str, on_rows: Callable[[int], None]) -> None:
        columns, last = self._columns, None
        texts = dict.fromkeys(c for a in ("y_true", "y_pred", "group", "time") for c in columns[a])
        numbers = dict.fromkeys([*columns["y_score"], *columns["sample_weight"]])
        flags = {"--label": "y_true", "--score": "y_score", "--pred": "y_pred"}
        distinct = [(flag, c) for flag, argument in flags.items() for c in columns[argument]]
        wanted = Wanted(list(texts), list(numbers), distinct=distinct)
        table = read_table(name, wanted, self._request.file_options)
        with in_file(name), closing(table) as chunks:
            for chunk in chunks:
                last = self._add(name, chunk) or last
                on_rows(chunk.size)
        self._last_rows += [last] if last else []

    @property
    def is_undecided(self) -> bool:
        """Whether rows yet to come will decide how fields are read."""
        return self._shape_is_open or self._reader.is_undecided(
            self._request.file_options.drop_missing
        )

    def blank(self) -> "Evaluation":
        """An evaluation with no rows, which reads fields as this one does."""
        twin = Evaluation(self._request)
        twin._start(self._list_length)
        twin._reader, twin._shape_is_open = copy.deepcopy(self._reader), False
        return twin

    def absorb(self, other: Self) -> None:
        self._total += other._total
        self.skipped.absorb(other.skipped)
        self._last_rows += other._last_rows
        self._reader.positions_read |= other._reader.positions_read

    def finish(self) -> Accumulator:
        """The accumulator, after the checks and renamings that need every row."""
        return self._finished(self._total)

    def _finished(self, total: Any) -> Accumulator:
        if self._reader.positions_read and not self._list_length:
            warn(
                "integer labels were read as positions from 0, so 0 is column "
                f"{describe(self._columns['y_score'][0])}. If that is wrong, pass --classes"
            )
        if isinstance(self._task, Confusion) and not self._request.task.classes:
            found_classes.join_spellings(total)
            found_classes.warn_of_totals(total, self._last_rows)
        # Only now is it known whether every group is an integer.
        names = group_names(total)
        if numbers := whole_numbers(names):
            rename(total, groups=dict(zip(names, numbers, strict=True)))
        return cast(Accumulator, total)

    def _add(self, file: str, chunk: Chunk) -> found_classes.LastRow | None:
        self._settle_shape(chunk)
        columns, reader = self._columns, self._reader
        label_columns = [*columns["y_true"], *columns["y_pred"]]
        reader.decide_kind([chunk.texts[name] for name in label_columns])
        kept = self.skipped.keep(file, chunk, reader)
        if not kept.any():
            return None
        values = {name: reader.column(*chunk.texts[name]) for name in label_columns}
        given = {
            argument: _side_by_side([source[name] for name in columns[argument]])
            for argument, source in [
                ("y_true", values),
                ("y_pred", values),
                ("y_score", chunk.numbers),
                ("sample_weight", chunk.numbers),
            ]
            if columns[argument]
        }
        for name in columns["group"]:
            require_filled(chunk, name, kept)
        if columns["group"]:
            given["group"] = group_column([(name, *chunk.texts[name]) for name in columns["group"]])
        for name in columns["time"]:
            given["time"] = time_column(*chunk.texts[name], self._request.time_format)
        self._update(chunk, given, None if kept.all() else kept)
        if not columns["y_pred"]:
            return None
        row = int(np.flatnonzero(kept)[-1])
        place = f"{file}: {chunk.place(row, label_columns[0])}"
        return found_classes.LastRow(place, given["y_true"][row], given["y_pred"][row])

    def _update(self, chunk: Chunk, given: dict[str, Array], mask: Array | None) -> None:
        with in_chunk(chunk, self._columns, self._request.time_format, self._reader):
            self._total.update(**given, mask=mask)

    def _settle_shape(self, chunk: Chunk) -> None:
        for name, numbers in chunk.numbers.items():
            if numbers.ndim > 1 and list(self._columns["y_score"]) != [name]:
                raise InputError(
                    f"column {describe(name)} holds lists, so it must be the only --score. "
                    "To compare two such columns, eval each with --save, and compare the states"
                )
        if len(self._columns["y_score"]) != 1:
            return
        (name,) = self._columns["y_score"]
        scores = chunk.numbers[name]
        if scores.ndim == 1 and (scores != scores).all():
            return
        length = scores.shape[1] if scores.ndim > 1 else None
        if self._shape_is_open and length:
            self._start(length)
        self._shape_is_open = False
        if length is None and isinstance(self._task, Multiclass):
            raise InputError(
                f"column {describe(name)} has one score in a row, so --classes does not apply. "
                "Name the positive label with --positive instead"
            )
        if length != self._list_length:
            raise InputError(
                f"{chunk.place(0, name)}: from here the rows have {length} scores, "
                f"and before they had {self._list_length or 1}"
            )


def _side_by_side(columns: list[Array]) -> Array:
    return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)
