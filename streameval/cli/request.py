"""Which accumulator the flags ask for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.tasks.confusion import Confusion
from streameval.accumulators.tasks.multiclass import Multiclass
from streameval.accumulators.tasks.multilabel import Multilabel
from streameval.cli.options import FileOptions, TaskOptions
from streameval.cli.reading.columns import Columns
from streameval.cli.reading.labels import LabelReader, as_names
from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.labels import Label
from streameval.metrics.keys import Key, settings_for


@dataclass(frozen=True)
class Request:
    """What the flags ask for. None is an absent flag."""

    file_options: FileOptions
    task: TaskOptions
    threshold: Sequence[float] | None = None
    by: Sequence[str] | None = None
    max_groups: int = 1_000_000
    time: str | None = None
    step: str | None = None
    time_format: str | None = None
    keys: Sequence[Key] = ()  # those that will be read, whose settings must be on

    @property
    def columns(self) -> Columns:
        """The names of the columns behind each argument of `update`."""
        single = {"y_pred": self.task.pred, "sample_weight": self.task.weight, "time": self.time}
        return {
            "y_true": self.task.label or ["label"],
            "y_score": self.task.score or (["score"] if self.task.pred is None else []),
            "group": self.by or [],
        } | {argument: [] if name is None else [name] for argument, name in single.items()}

    @property
    def class_names(self) -> list[str]:
        classes = self.task.classes
        return [] if classes is None else [name.strip() for name in classes.split(",")]


def _read_size(text: str) -> int:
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
    names = request.class_names
    if names and len(names) != len(columns):
        raise InputError(f"--classes has {len(names)} names for {len(columns)} scores in a row")
    return as_names(names or columns)


def choose_task(
    request: Request, list_length: int | None = None
) -> tuple[TaskAccumulator, LabelReader]:
    """The empty accumulator, and the reader of its labels.

    If the one score column holds lists, `list_length` is their length, once a row has shown it.
    """
    labels, scores = request.columns["y_true"], request.columns["y_score"]
    flags, decimal = request.task, request.file_options.decimal
    thresholds = list(request.threshold or [0.0 if flags.from_logits else 0.5])
    budget = None if flags.max_bytes is None else _read_size(flags.max_bytes)
    adaptive = bool(flags.adaptive)
    if adaptive and budget is None and flags.pred is None:
        raise InputError("--adaptive says how to spend a budget: add one, as in --max-bytes 1MiB")
    for flag, columns in ("--label", labels), ("--score", scores), ("--by", request.by or ()):
        if len(set(columns)) < len(columns):
            raise InputError(f"{flag} names the same column twice")
    if len(labels) > 1:
        _refuse_unused("several --label columns", pred=flags.pred, positive=flags.positive)
        if len(labels) != len(scores):
            raise InputError(
                f"{len(labels)} --label columns need as many --score columns, not {len(scores)}"
            )
        each = thresholds if len(thresholds) > 1 else thresholds[0]
        multilabel = Multilabel(
            _class_names(request, labels),
            threshold=each,
            max_bytes=budget,
            adaptive=adaptive,
            per_row=any("per_row" in key.settings for key in request.keys),
        )
        return multilabel, LabelReader([0, 1], decimal=decimal, two_valued=True)
    if flags.pred is not None:
        _refuse_unused(
            "--pred",
            score=scores,
            positive=flags.positive,
            threshold=request.threshold,
            from_logits=flags.from_logits,
            max_bytes=budget,
            adaptive=flags.adaptive,
        )
        names = as_names(request.class_names)
        return Confusion(names or None), LabelReader(names, decimal=decimal)
    if len(scores) == 1 and (length := list_length or len(request.class_names)):
        scores = [str(position) for position in range(length)]
    if len(scores) > 1:
        _refuse_unused(
            "several scores in a row", positive=flags.positive, threshold=request.threshold
        )
        names = _class_names(request, scores)
        needed = settings_for(request.keys, len(names))
        needed.pop("per_row", None)  # reading the key will say that it is for multilabel
        multiclass = Multiclass(
            names, from_logits=flags.from_logits, max_bytes=budget, adaptive=adaptive, **needed
        )
        return multiclass, LabelReader(names, decimal=decimal, by_position=True)
    _refuse_unused("one --score column, whose label --positive names", classes=flags.classes)
    if len(thresholds) > 1:
        raise InputError("one --score column takes one --threshold")
    (positive,) = as_names(["1" if flags.positive is None else flags.positive.strip()])
    binary = Binary(positive=positive, threshold=thresholds[0], max_bytes=budget, adaptive=adaptive)
    return binary, LabelReader([positive], decimal=decimal, two_valued=True)
