"""The flags that several commands share, each declared once.

A group of flags is a dataclass. A command takes a whole group by having a parameter of that type,
so a new shared flag is one new field here.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, NamedTuple

from streameval.cli.reading.paths import expand
from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.settings import read_count


class Flag(NamedTuple):
    """What the help says of a parameter. Its type says how its values are read."""

    section: str  # of the help; empty for an argument without a flag
    metavar: str | None
    text: str = ""
    names: Sequence[str] = ()  # by default, the parameter's
    has_no: bool = False  # whether there is a --no- form too


def column(text: str) -> Flag:
    """A flag that names a column."""
    return Flag("Columns", "COL", text)


def switch(section: str, text: str) -> Flag:
    """A flag that takes no value."""
    return Flag(section, None, text)


def argument(metavar: str) -> Flag:
    """An argument without a flag. The command's docstring explains it."""
    return Flag("", metavar)


AsJson = Annotated[bool, Flag("Output", None, "Print strict JSON.", ["--json"])]
Compress = Annotated[bool, switch("Output", "Compress the saved state, without loss.")]
TimeFormat = Annotated[
    str | None,
    Flag("Time", "FORMAT", "A strptime format, or the unit of numbers: s, ms, us, ns or excel."),
]


@dataclass(frozen=True)
class FileOptions:
    """How to read a table file."""

    delimiter: Annotated[
        str | None, Flag("Files", "C", "The field separator (default: as in the header).")
    ] = None
    decimal: Annotated[
        str | None, Flag("Files", "C", "The decimal mark, . or , (default: as in the first rows).")
    ] = None
    encoding: Annotated[str | None, Flag("Files", "NAME", "The encoding (default: detected).")] = (
        None
    )
    sheet: Annotated[
        str | None, Flag("Files", "NAME", "A workbook's sheet (default: the first visible one).")
    ] = None
    skip: Annotated[int, Flag("Files", "N", "Lines to skip above the header.")] = 0
    no_header: Annotated[
        bool, switch("Files", "The first line is a row. Columns are 1, 2, ...")
    ] = False
    where: Annotated[
        str | None, Flag("Files", "'SQL'", "Read only the rows that meet this condition.")
    ] = None
    no_quotes: Annotated[bool, switch("Files", 'Read " as plain text, and not as a quote.')] = False
    drop_missing: Annotated[
        bool,
        switch(
            "Files",
            "Skip and count rows with an empty, NA or non-numeric field, or an unexpected label.",
        ),
    ] = False

    def __post_init__(self) -> None:
        read_count("--skip", self.skip)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be . or , and not {describe(self.decimal)}")
        if self.delimiter and set(self.delimiter) & set('"\r\n'):
            raise InputError(f"--delimiter cannot be {describe(self.delimiter)}")
        if self.where is not None and not self.where.strip():
            raise InputError("--where needs a condition")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"--encoding {describe(self.encoding)} is unknown") from None

    def for_another_table(self) -> "FileOptions":
        """Without the flags that describe one kind of table, and seldom suit a second."""
        return replace(self, skip=0, delimiter=None, no_header=False, where=None)


@dataclass(frozen=True)
class TaskOptions:
    """The columns, which decide the task, and the task's settings. None is an absent flag."""

    label: Annotated[
        list[str] | None, column("True labels (default: label). Repeat for multilabel.")
    ] = None
    score: Annotated[
        list[str] | None,
        column("Scores, or lists of them (default: score). Repeat for each class, or as 'p_*'."),
    ] = None
    pred: Annotated[
        list[str] | None, column("Predicted labels, for a confusion matrix. Repeat for multilabel.")
    ] = None
    mean: Annotated[
        list[str] | None, column("Values to average, such as losses or grades. It needs no labels.")
    ] = None
    weight: Annotated[str | None, column("Row weights.")] = None
    truth: Annotated[
        str | None, Flag("Truth", "FILE", "Take the --label columns from this table.")
    ] = None
    on: Annotated[
        list[str] | None,
        Flag("Truth", "COL", "Join --truth on this key, or on OWN=TRUTHS. Repeat for more."),
    ] = None
    row_by_row: Annotated[
        bool | None, switch("Truth", "Pair --truth in order, even if the ids differ.")
    ] = None
    qrels: Annotated[
        str | None, Flag("Truth", "FILE", "TREC judgments, for files that are TREC runs.")
    ] = None
    coco: Annotated[
        str | None, Flag("Truth", "FILE", "COCO annotations, for files that are COCO results.")
    ] = None
    iou: Annotated[
        list[float] | None,
        Flag("Truth", "T", "With --coco, an IoU threshold in place of COCO's. Repeat for more."),
    ] = None
    max_detections: Annotated[
        int | None,
        Flag("Truth", "N", "With --coco, the most for one class in one image (default: 100)."),
    ] = None
    count_missed: Annotated[
        bool | None, switch("Truth", "Count truth with no prediction as missed.")
    ] = None
    min_relevance: Annotated[
        float | None, Flag("Truth", "N", "Labels are grades, and those from N up are positive.")
    ] = None
    ignore: Annotated[
        list[str] | None,
        Flag("Truth", "V", "Skip the rows whose true label is V, such as -100. Repeat for more."),
    ] = None
    one_hot: Annotated[
        bool | None, Flag("Truth", None, "Whether several labels mark one class.", has_no=True)
    ] = None
    classes: Annotated[
        str | None, Flag("Task", "A,B,...", "Class names, in the order of the scores.")
    ] = None
    background: Annotated[
        str | None, Flag("Task", "V", "A class whose rows count, but which averages leave out.")
    ] = None
    spans: Annotated[
        bool | None,
        switch("Task", "Each line ends in a true and a predicted tag, as for conlleval."),
    ] = None
    scheme: Annotated[
        str | None, Flag("Task", "NAME", "Strict --spans: IOB1, IOB2, IOE1, IOE2, IOBES or BILOU.")
    ] = None
    positive: Annotated[str | None, Flag("Task", "V", "The positive label (default: 1).")] = None
    lower_is_positive: Annotated[
        bool | None, switch("Task", "Low scores rank first, as distances and p-values do.")
    ] = None
    from_logits: Annotated[
        bool | None, Flag("Task", None, "Whether the scores are logits.", has_no=True)
    ] = None
    max_bytes: Annotated[
        str | None,
        Flag("Task", "SIZE", "A memory budget per group, such as 1MiB. AP and AUC get bounds."),
    ] = None
    adaptive: Annotated[
        bool | None,
        Flag("Task", None, "Off, the bounds are wider and ignore the rows' order.", has_no=True),
    ] = None

    @property
    def truth_files(self) -> list[str]:
        """Those that --truth, --qrels and --coco stand for."""
        return expand(name for name in (self.truth, self.qrels, self.coco) if name is not None)


@dataclass(frozen=True)
class OutputOptions:
    """What to do with a result."""

    metric: Annotated[
        list[str] | None, Flag("Output", "KEY", "Add a figure, such as log_loss. Repeat for more.")
    ] = None
    plot: Annotated[Path | None, Flag("Output", "FILE.png", "Save a picture: PNG, SVG or PDF.")] = (
        None
    )
    html: Annotated[Path | None, Flag("Output", "FILE.html", "Save a one-page report.")] = None
    as_json: AsJson = False
    require: Annotated[
        list[str] | None,
        Flag("Gates", "'KEY>=X'", "Exit with 1 if this is unmet or undefined. Repeat for more."),
    ] = None
    min_count: Annotated[
        int | None,
        Flag("Gates", "N", "Leave slices of under N rows, or weight, out of gates and reports."),
    ] = None


def refuse_unused(subject: str, /, **flags: object) -> None:
    """Refuse any of these flags that was given, since it would be ignored."""
    for name, value in flags.items():
        if value is not None and value != []:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {subject}")
