"""What the flags ask for, and which accumulator that is."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.tasks.confusion import Confusion
from streameval.accumulators.tasks.mean import Mean
from streameval.accumulators.tasks.multiclass import Multiclass
from streameval.accumulators.tasks.multilabel import Multilabel
from streameval.cli.feeding.matching import classes_named, numbered
from streameval.cli.options import FileOptions, TaskOptions, refuse_unused
from streameval.cli.reading import cells
from streameval.cli.reading.columns import Columns
from streameval.cli.reading.joining.truth import in_truth
from streameval.cli.reading.labels import LabelReader, as_names, meaning
from streameval.cli.scale import ScaleOptions
from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.column_order import reordered
from streameval.inputs.labels import Label, listing
from streameval.inputs.settings import read_size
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
    # The keys that will be read, whose settings must be on. As text, so that they can be pickled.
    keys: Sequence[str] = ()
    # What pairs two models' rows: being two score columns of one table, or one table of truth.
    pairing: Literal["columns", "truth"] | None = None
    in_folds: bool = False  # whether the rows of the --by groups are paired too: see `pairing`
    may_be_empty: bool = False  # as a shard may

    @property
    def labels(self) -> Sequence[str]:
        return [] if self.task.mean else self.task.label or ["label"]

    @property
    def columns(self) -> Columns:
        """The names, in a chunk, of the columns behind each argument of `update`."""
        single = {"sample_weight": self.task.weight, "time": self.time}
        return {
            "y_true": list(map(in_truth, self.labels)) if self.task.truth else self.labels,
            "y_score": self.task.mean or self.task.score or ([] if self.task.pred else ["score"]),
            "y_pred": self.task.pred or [],
            "group": self.by or [],
        } | {argument: [] if name is None else [name] for argument, name in single.items()}

    @property
    def models(self) -> list[Sequence[str]]:
        """The score columns of each model in the table."""
        scores = self.columns["y_score"]
        return [[name] for name in scores] if self.pairing == "columns" else [scores]

    @property
    def columns_as_given(self) -> Columns:
        has_columns = not (self.task.spans or self.task.coco)
        return self.columns | {"y_true": self.labels} if has_columns else {}

    @property
    def class_names(self) -> list[str]:
        classes = self.task.classes
        return [] if classes is None else list(map(_trimmed, classes.split(",")))

    @property
    def ignore(self) -> list[Label]:
        return as_names(list(dict.fromkeys(map(_trimmed, self.task.ignore or ()))))

    def background_among(self, classes: Sequence[Label]) -> Label | None:
        """The class that --background names, in any spelling of it."""
        if self.task.background is None:
            return None
        text = _trimmed(self.task.background)
        alike = (name for name in classes if meaning(name) == meaning(text))
        if (name := text if text in classes else next(alike, None)) is None:
            raise InputError(
                f"--background {shlex.quote(text)} is none of the classes "
                f"({listing(classes) or 'there are none'}). If no row has it, pass --classes"
            )
        return name

    @property
    def budget(self) -> int | None:
        size = self.task.max_bytes
        return None if size is None else read_size("--max-bytes", size)

    @property
    def common_settings(self) -> dict[str, Any]:
        """Those of every task that has scores."""
        return {"max_bytes": self.budget, "adaptive": self.task.adaptive, "ignore": self.ignore}

    @property
    def scale(self) -> ScaleOptions:
        sign = -1 if self.task.lower_is_positive else 1
        thresholds = [sign * threshold + 0.0 for threshold in self.threshold or ()]
        return ScaleOptions(thresholds, bool(self.task.from_logits))

    @property
    def needs_per_row(self) -> bool:
        return any("per_row" in Key.parse(key).settings for key in self.keys)

    def check(self) -> None:
        """Refuse the flags that no table could suit."""
        flags, scores = self.task, self.columns["y_score"]
        if flags.mean:
            others = {
                name: one for name, one in vars(flags).items() if name not in ("mean", "weight")
            }
            refuse_unused("--mean", **others, threshold=self.threshold)
            if flags.mean[1:] and self.pairing != "columns":
                raise InputError("--mean takes one column. compare takes two of one table")
        if flags.adaptive and self.budget is None and flags.pred is None:
            raise InputError(
                "--adaptive says how to spend a budget: add one, as in --max-bytes 1MiB"
            )
        if not flags.truth:
            refuse_unused("one table: it needs --truth", on=flags.on, row_by_row=flags.row_by_row)
        if flags.on:
            refuse_unused("--on", row_by_row=flags.row_by_row)
        if flags.scheme is not None:
            raise InputError("--scheme says how tags make spans, so it needs --spans")
        if flags.min_relevance is not None:
            refuse_unused("--min-relevance", positive=flags.positive, pred=flags.pred)
            if flags.min_relevance != flags.min_relevance:
                raise InputError("--min-relevance must be a number")
        if flags.pred is not None:
            if len(flags.pred) != len(self.labels):
                raise InputError("each --label needs one --pred, and each --pred one --label")
            refuse_unused(
                "--pred",
                score=scores,
                positive=flags.positive,
                threshold=self.threshold,
                from_logits=flags.from_logits,
                max_bytes=self.budget,
                adaptive=flags.adaptive,
                one_hot=flags.one_hot,
                lower_is_positive=flags.lower_is_positive,
            )

    def in_order_of_names(self) -> "Request":
        """Columns go with labels and classes by their names, if those spell the same ones."""

        def ordered(columns: list[str] | None, *namings: Sequence[str]) -> list[str] | None:
            return next(filter(None, (reordered(columns or (), one) for one in namings)), columns)

        flags, classes = self.task, self.class_names
        label = ordered(flags.label, classes)
        score, pred = (ordered(own, label or (), classes) for own in (flags.score, flags.pred))
        return replace(self, task=replace(flags, label=label, score=score, pred=pred))


class Shape(NamedTuple):
    """What the first rows show of a table."""

    list_length: int | None = None  # if the one score column holds lists
    labels_are_lists: bool = False
    labels: Sequence[str] = ()
    numbered: bool = False  # whether the columns have numbers in place of names
    decimal: str = "."
    one_hot: bool = False  # whether each row has one of several labels
    sums_to_one: bool = False  # whether each row's scores are probabilities that do
    leaves_unit_range: bool = False  # whether some scores lie outside [0, 1]


def choose_task(request: Request, shape: Shape) -> tuple[TaskAccumulator, LabelReader]:
    """The empty accumulator, and the reader of its labels."""
    flags, scores, ignore = request.task, request.task.pred or request.models[0], request.ignore
    reader = partial(LabelReader, decimal=shape.decimal, ignore=ignore)
    if flags.mean:
        return Mean(), reader([1, 0])
    has_several = len(request.labels) > 1 or shape.labels_are_lists
    if flags.pred and not has_several:
        names = as_names(request.class_names)
        # Classes that are found get their names, and so their background, after the last row.
        background = request.background_among(names) if names else None
        return Confusion(names or None, ignore=ignore, background=background), reader(names)
    if len(scores) == 1 and shape.list_length:
        scores = _positions(shape.list_length)
    elif shape.numbered and list(scores) != _positions(len(scores) + 1)[1:]:
        scores = _positions(len(scores))  # where a column stands says nothing of its class
    if not has_several:
        refuse_unused("one label in a row", one_hot=flags.one_hot)
    if not has_several and len(scores) > 1:
        labels = () if flags.classes else shape.labels
        names = classes_named(_class_names(request, scores), labels)
        by_number = numbered(names, labels, may_be_models=not shape.sums_to_one)
        return _multiclass(request, names), reader(names, numbered=by_number)

    # A flag that is absent stays absent, since the library obeys in silence whatever it is given.
    thresholds: Sequence[Any] = request.scale.threshold or [None]
    settings = request.common_settings | {"from_logits": bool(flags.from_logits)}
    known: list[Label] = [1, 0]
    task: TaskAccumulator
    if has_several:
        refuse_unused("several labels in a row", positive=flags.positive)
        columns = scores if shape.labels_are_lists else request.labels
        if len(columns) != len(scores):
            raise InputError(
                f"{len(columns)} --label columns need as many scores, not {len(scores)}"
            )
        names = _class_names(request, columns)
        if shape.labels_are_lists and not flags.classes:
            listed = [item for text in shape.labels[:1000] for item in cells.items(text) or ()]
            names = classes_named(names, listed)
        if _has_one_class(request, shape):
            return _multiclass(request, names), reader(known, two_valued=True)
        threshold = thresholds if len(thresholds) > 1 else thresholds[0]
        task = Multilabel(names, threshold=threshold, per_row=request.needs_per_row, **settings)
    else:
        if flags.classes is not None:
            raise InputError(
                f"column {describe(request.columns['y_score'][0])} has one score in a row, so "
                "--classes does not apply. Name the positive label with --positive instead"
            )
        if len(thresholds) > 1:
            raise InputError("one --score column takes one --threshold")
        if flags.min_relevance is None:
            known = as_names(["1" if flags.positive is None else _trimmed(flags.positive)])
        # --drop-missing knows the negative label only after the last row, so the check waits.
        is_named = flags.positive is not None or request.file_options.drop_missing
        named: dict[str, Any] = {"positive": known[0]} if is_named else {}
        task = Binary(threshold=thresholds[0], **settings | named)
    refuse_unused("binary or multilabel scores", background=flags.background)
    least = flags.min_relevance
    if least is not None and (flags_ignored := {0, 1}.intersection(ignore)):
        raise InputError(
            f"--min-relevance turns grades into 0 and 1, so --ignore cannot be {min(flags_ignored)}"
        )
    return task, reader(known, two_valued=True, least_grade=least)


def _has_one_class(request: Request, shape: Shape) -> bool:
    """Whether several labels in a row stand for one class, as `streameval.evaluate` judges it."""
    flags = request.task
    if flags.one_hot is not None:
        return flags.one_hot
    if not shape.one_hot or flags.pred or request.threshold or request.needs_per_row:
        return False
    if flags.from_logits or shape.leaves_unit_range:
        raise InputError(
            "each row has one label, so the scores may be the logits of a softmax or of sigmoids. "
            "For multiclass pass --one-hot, and for multilabel --no-one-hot"
        )
    return shape.sums_to_one


def _multiclass(request: Request, classes: list[Label]) -> TaskAccumulator:
    flags = request.task
    refuse_unused(
        "several scores in a row",
        positive=flags.positive,
        threshold=request.threshold,
        min_relevance=flags.min_relevance,
    )
    needed = settings_for(list(map(Key.parse, request.keys)), len(classes))
    needed.pop("per_row", None)  # reading the key will say that it is for multilabel
    needed["background"] = request.background_among(classes)
    return Multiclass(classes, from_logits=flags.from_logits, **request.common_settings, **needed)


def _trimmed(text: str) -> str:
    """As a field's text is."""
    return normalize("NFC", text.strip())


def _positions(count: int) -> list[str]:
    return [str(position) for position in range(count)]


def _class_names(request: Request, columns: Sequence[str]) -> list[Label]:
    names = request.class_names
    if names and len(names) != len(columns):
        raise InputError(f"--classes has {len(names)} names for {len(columns)} scores in a row")
    return as_names(names or columns)
