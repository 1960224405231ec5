"""Which accumulator the flags of `eval` ask for, and how a table's rows reach it."""

import copy
import re
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from streameval.accumulators.binary import Binary
from streameval.accumulators.confusion import Confusion
from streameval.accumulators.grouped import Grouped
from streameval.accumulators.multiclass import Multiclass
from streameval.accumulators.multilabel import Multilabel
from streameval.accumulators.task import Task
from streameval.accumulators.window import Window
from streameval.cli.labels import LabelReader, as_names, group_column, whole_numbers
from streameval.cli.refusals import in_chunk, in_file, require_filled
from streameval.cli.tables import Chunk, Dialect, read_table
from streameval.cli.times import time_column
from streameval.errors import InputError, warn
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label
from streameval.inputs.times import EARLIEST, LATEST, duration_text, read_duration


@dataclass(frozen=True)
class Request:
    labels: Sequence[str]
    scores: Sequence[str]
    pred: str | None
    weight: str | None
    by: Sequence[str]
    classes: Sequence[str] | None
    positive: str | None
    thresholds: Sequence[float]
    from_logits: bool | None
    max_bytes: int | None
    max_groups: int
    time: str | None
    step: str | None
    time_format: str | None
    dialect: Dialect


def read_size(text: str) -> int:
    """Bytes, from a text such as 4096, 64KiB or 1.5MB."""
    found = re.fullmatch(r"([0-9]{1,20}(?:\.[0-9]+)?) ?(?:([kmg])(i)?)?b?", text.strip().lower())
    if not found:
        raise InputError(f"--max-bytes must be a size such as 1MiB or 500kB, not {describe(text)}")
    power = " kmg".index(found[2] or " ")
    return int(float(found[1]) * (1024 if found[3] else 1000) ** power)


def _refuse_unused(task: str, **flags: object) -> None:
    for name, value in flags.items():
        if value is not None and value != []:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {task}")


def _class_names(request: Request, columns: Sequence[str]) -> list[Label]:
    if request.classes is not None and len(request.classes) != len(columns):
        raise InputError(
            f"--classes has {len(request.classes)} names for {len(columns)} score columns"
        )
    return as_names(request.classes or columns)


def _choose_task(request: Request) -> tuple[Task, LabelReader]:
    labels, scores, decimal = request.labels, request.scores, request.dialect.decimal
    thresholds = list(request.thresholds) or [0.0 if request.from_logits else 0.5]
    budget = request.max_bytes
    for flag, columns in ("--label", labels), ("--score", scores), ("--by", request.by):
        if len(set(columns)) < len(columns):
            raise InputError(f"{flag} names the same column twice")
    if len(labels) > 1:
        _refuse_unused("several --label columns", pred=request.pred, positive=request.positive)
        if len(labels) != len(scores):
            raise InputError(
                f"{len(labels)} --label columns need as many --score columns, not {len(scores)}"
            )
        each = thresholds if len(thresholds) > 1 else thresholds[0]
        multilabel = Multilabel(_class_names(request, labels), threshold=each, max_bytes=budget)
        return multilabel, LabelReader([0, 1], decimal=decimal, two_valued=True)
    if request.pred is not None:
        _refuse_unused(
            "--pred",
            score=scores,
            positive=request.positive,
            threshold=request.thresholds,
            from_logits=request.from_logits,
            max_bytes=budget,
        )
        names = as_names(request.classes or ())
        return Confusion(names or None), LabelReader(names, decimal=decimal)
    if len(scores) > 1:
        _refuse_unused(
            "several --score columns", positive=request.positive, threshold=request.thresholds
        )
        names = _class_names(request, scores)
        multiclass = Multiclass(names, from_logits=request.from_logits, max_bytes=budget)
        return multiclass, LabelReader(names, decimal=decimal, by_position=True)
    _refuse_unused("one --score column; see --positive", classes=request.classes)
    if len(thresholds) > 1:
        raise InputError("one --score column takes one --threshold")
    (positive,) = as_names(["1" if request.positive is None else request.positive.strip()])
    binary = Binary(positive=positive, threshold=thresholds[0], max_bytes=budget)
    return binary, LabelReader([positive], decimal=decimal, two_valued=True)


class Evaluation:
    """Reads files into one accumulator."""

    def __init__(self, request: Request) -> None:
        self._request = request
        task, self._reader = _choose_task(request)
        self._total: Any = Grouped(task, max_groups=request.max_groups) if request.by else task
        if request.step is not None:
            # A span that holds every time there is, so that the whole file is kept.
            step = read_duration("--step", request.step)
            span = duration_text((LATEST // step - EARLIEST // step + 1) * step)
            self._total = Window(self._total, span=span, step=request.step, max_future=None)
        self._columns = {
            "y_true": request.labels,
            "y_score": request.scores,
            "y_pred": [] if request.pred is None else [request.pred],
            "sample_weight": [] if request.weight is None else [request.weight],
            "group": request.by,
            "time": [] if request.time is None else [request.time],
        }
        self.empty_rows = 0

    def read(self, name: str, on_rows: Callable[[int], None]) -> None:
        columns = self._columns
        texts = dict.fromkeys(
            [*columns["y_true"], *columns["y_pred"], *columns["group"], *columns["time"]]
        )
        numbers = dict.fromkeys([*columns["y_score"], *columns["sample_weight"]])
        table = read_table(name, list(texts), list(numbers), self._request.dialect)
        with in_file(name), closing(table) as chunks:
            for chunk in chunks:
                self._add(chunk)
                on_rows(chunk.size)

    @property
    def is_undecided(self) -> bool:
        """Whether rows yet to come will decide how labels are read."""
        return self._reader.is_undecided

    def blank(self) -> "Evaluation":
        """One with no rows, that reads labels as this one does."""
        twin = Evaluation(self._request)
        twin._reader = copy.deepcopy(self._reader)
        return twin

    def absorb(self, other: "Evaluation") -> None:
        self._total += other._total
        self.empty_rows += other.empty_rows
        self._reader.positions_read |= other._reader.positions_read

    def finish(self) -> Any:
        total = self._total
        if self._reader.positions_read:
            warn(
                "integer labels were read as positions from 0, so 0 is column "
                f"{describe(self._request.scores[0])}. If that is wrong, pass --classes"
            )
        # Only now is it known whether every group is an integer.
        grouped = total._grouped if isinstance(total, Window) else total
        if isinstance(grouped, Grouped) and (numbers := whole_numbers(grouped._groups.names)):
            total._rename_groups(numbers)
        return total

    def _add(self, chunk: Chunk) -> None:
        columns, reader = self._columns, self._reader
        label_columns = [*columns["y_true"], *columns["y_pred"]]
        reader.decide_kind([text for name in label_columns for text in chunk.texts[name][0]])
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
            require_filled(chunk, name)
        if columns["group"]:
            given["group"] = group_column([(name, *chunk.texts[name]) for name in columns["group"]])
        for name in columns["time"]:
            given["time"] = time_column(*chunk.texts[name], self._request.time_format)
        empty = int(np.count_nonzero(chunk.empty))
        with in_chunk(chunk, columns, self._request.time_format):
            self._total.update(**given, mask=~chunk.empty if empty else None)
        self.empty_rows += empty


def _side_by_side(columns: list[Array]) -> Array:
    return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)
