"""The flags that several commands share, each declared once.

A group of flags is a dataclass. A command takes a whole group by having a parameter of that type,
so a new shared flag is one new field here.
"""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Annotated, Any, TypeAlias, cast

import typer
from typer.models import ArgumentInfo, OptionInfo

from streameval.cli.reading.paths import expand
from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.settings import read_count

Command: TypeAlias = Callable[..., int]  # returns the exit status


def option(panel: str, metavar: str | None, text: str, *names: str) -> OptionInfo:
    """A flag, listed under `panel` in the help. A flag that takes no value has no `metavar`."""
    info = typer.Option(
        *names, metavar=metavar or " ", help=text, rich_help_panel=panel, show_default=False
    )
    return cast(OptionInfo, info)


def column(text: str) -> OptionInfo:
    """A flag that names a column."""
    return option("Columns", "COL", text)


def argument(metavar: str) -> ArgumentInfo:
    """The command's docstring explains it, since Typer's list would show its Python type."""
    return cast(ArgumentInfo, typer.Argument(metavar=metavar, hidden=True))


Compress = Annotated[
    bool, option("Output", None, "Compress the saved state, without loss.", "--compress")
]
TimeFormat = Annotated[
    str | None,
    option("Time", "FORMAT", "A strptime format, or the unit of epoch times: s, ms, us or ns."),
]


@dataclass(frozen=True)
class FileOptions:
    """How to read a table file."""

    delimiter: Annotated[
        str | None, option("Files", "C", "The field separator (default: as in the header).")
    ] = None
    decimal: Annotated[str, option("Files", "C", "The decimal mark, . (default) or ,")] = "."
    encoding: Annotated[str, option("Files", "NAME", "The encoding (default: UTF-8).")] = (
        "utf-8-sig"
    )
    skip: Annotated[int, option("Files", "N", "Lines to skip above the header.")] = 0
    no_header: Annotated[
        bool, option("Files", None, "The first line is a row. Columns are 1, 2, ...", "--no-header")
    ] = False
    where: Annotated[
        str | None, option("Files", "'SQL'", "Read only the rows that meet this condition.")
    ] = None
    no_quotes: Annotated[
        bool, option("Files", None, 'Read " as plain text, and not as a quote.', "--no-quotes")
    ] = False
    drop_missing: Annotated[
        bool,
        option(
            "Files",
            None,
            "Skip and count rows with an empty, NA or non-numeric field, or an unexpected label.",
            "--drop-missing",
        ),
    ] = False

    def __post_init__(self) -> None:
        read_count("--skip", self.skip)
        if self.decimal not in (".", ","):
            raise InputError(f"--decimal must be . or , and not {describe(self.decimal)}")
        if self.delimiter and set(self.delimiter) & set('"\r\n'):
            raise InputError(f"--delimiter cannot be {describe(self.delimiter)}")
        if self.where is not None and not self.where.strip():
            raise InputError("--where needs a condition")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"--encoding {describe(self.encoding)} is unknown") from None


@dataclass(frozen=True)
class TaskOptions:
    """The columns, which decide the task, and the task's settings. None is an absent flag."""

    label: Annotated[
        list[str] | None, column("True labels (default: label). Repeat for multilabel.")
    ] = None
    score: Annotated[
        list[str] | None,
        column("Scores, or lists of them (default: score). Repeat for each class."),
    ] = None
    pred: Annotated[str | None, column("Predicted labels, for a confusion matrix.")] = None
    weight: Annotated[str | None, column("Row weights.")] = None
    truth: Annotated[
        str | None, option("Truth", "FILE", "Take the --label columns from this table.")
    ] = None
    on: Annotated[
        list[str] | None,
        option("Truth", "COL", "Join --truth on this key (default: row by row). Repeat for more."),
    ] = None
    qrels: Annotated[
        str | None, option("Truth", "FILE", "TREC judgments, for files that are TREC runs.")
    ] = None
    count_missed: Annotated[
        bool | None,
        option("Truth", None, "Count truth with no prediction as missed.", "--count-missed"),
    ] = None
    min_relevance: Annotated[
        float | None, option("Truth", "N", "Labels are grades, and those from N up are positive.")
    ] = None
    ignore: Annotated[
        str | None, option("Truth", "V", "Skip the rows whose true label is V, such as -100.")
    ] = None
    classes: Annotated[
        str | None, option("Task", "A,B,...", "Class names, in the order of the scores.")
    ] = None
    positive: Annotated[str | None, option("Task", "V", "The positive label (default: 1).")] = None
    from_logits: Annotated[
        bool | None,
        option("Task", None, "Whether the scores are logits.", "--from-logits/--no-from-logits"),
    ] = None
    max_bytes: Annotated[
        str | None,
        option("Task", "SIZE", "A memory budget per group, such as 1MiB. AP and AUC get bounds."),
    ] = None
    adaptive: Annotated[
        bool | None,
        option("Task", None, "Narrower bounds, which depend on the order of rows.", "--adaptive"),
    ] = None

    @property
    def truth_files(self) -> list[str]:
        """Those that --truth and --qrels stand for."""
        return expand(name for name in (self.truth, self.qrels) if name is not None)


@dataclass(frozen=True)
class OutputOptions:
    """What to do with a result."""

    metric: Annotated[
        list[str] | None,
        option("Output", "KEY", "Add a figure, such as log_loss. Repeat for more."),
    ] = None
    plot: Annotated[
        Path | None, option("Output", "FILE.png", "Save a picture: PNG, SVG or PDF.")
    ] = None
    html: Annotated[Path | None, option("Output", "FILE.html", "Save a one-page report.")] = None
    as_json: Annotated[bool, option("Output", None, "Print strict JSON.", "--json")] = False
    require: Annotated[
        list[str] | None,
        option("Gates", "'KEY>=X'", "Exit with 1 if this is unmet or undefined. Repeat for more."),
    ] = None
    min_count: Annotated[
        int | None,
        option("Gates", "N", "Leave slices of under N rows, or weight, out of gates and reports."),
    ] = None


def with_groups(command: Command, without: Collection[str] = ()) -> Command:
    """`command` as Typer needs it: with one parameter for each field of its groups of flags.

    The fields named in `without` get no flag, and keep their defaults.
    """
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        p.name: p.annotation for p in parameters if is_dataclass(p.annotation)
    }

    def call(**values: object) -> int:
        for name, group in groups.items():
            given = {f.name: values.pop(f.name) for f in fields(group) if f.name not in without}
            values[name] = group(**given)
        return command(**values)

    flags = [
        flag.replace(kind=flag.KEYWORD_ONLY)
        for p in parameters
        for flag in (
            inspect.signature(p.annotation).parameters.values() if p.name in groups else [p]
        )
        if flag.name not in without
    ]
    vars(call)["__signature__"] = inspect.Signature(flags)
    call.__doc__ = command.__doc__
    return call
