"""The flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer


def option(panel: str, metavar: str | None, text: str, *names: str) -> Any:
    """A flag that takes no value has no `metavar`."""
    return typer.Option(
        *names, metavar=metavar or " ", help=text, rich_help_panel=panel, show_default=False
    )


def column(text: str) -> Any:
    return option("Columns", "COL", text)


Files = Annotated[
    list[str],
    typer.Argument(
        metavar="FILE...",
        help="CSV, TSV, JSON Lines or Parquet, gzipped or not; - is standard input.",
    ),
]

Labels = Annotated[list[str] | None, column("True labels (default: label). Repeat for multilabel.")]
Scores = Annotated[
    list[str] | None, column("Scores, or lists of them (default: score). Repeat for each class.")
]
Pred = Annotated[str | None, column("Predicted labels, for a confusion matrix.")]
Weight = Annotated[str | None, column("Row weights.")]
Classes = Annotated[
    str | None, option("Task", "A,B,...", "Class names, in the order of the scores.")
]
Positive = Annotated[str | None, option("Task", "V", "The positive label (default: 1).")]
FromLogits = Annotated[
    bool | None,
    option("Task", None, "Whether the scores are logits.", "--from-logits/--no-from-logits"),
]
MaxBytes = Annotated[
    str | None,
    option("Task", "SIZE", "A memory budget such as 1MiB, per group. Results get certain bounds."),
]

TimeFormat = Annotated[
    str | None, option("Time", "FORMAT", "A strptime format, for times that are not ISO 8601.")
]
Delimiter = Annotated[
    str | None, option("Files", "C", "The field separator (default: as in the header).")
]
Decimal = Annotated[str, option("Files", "C", "The decimal mark, . (default) or ,")]
Encoding = Annotated[str, option("Files", "NAME", "The encoding (default: UTF-8).")]
Skip = Annotated[int, option("Files", "N", "Lines to skip above the header.")]
NoQuotes = Annotated[bool, option("Files", None, 'A " is text like any other.', "--no-quotes")]
DropMissing = Annotated[
    bool,
    option(
        "Files",
        None,
        "Skip and count rows with an empty, NA or non-numeric cell, or a stray label.",
        "--drop-missing",
    ),
]

AsJson = Annotated[bool, option("Output", None, "Print strict JSON.", "--json")]
Plot = Annotated[Path | None, option("Output", "FILE.png", "Save a picture: PNG, SVG or PDF.")]
Html = Annotated[Path | None, option("Output", "FILE.html", "Save a report of one page.")]
Require = Annotated[
    list[str] | None,
    option("Gates", "'KEY>=X'", "Exit with 1 if this is unmet or undefined. Repeat for more."),
]
MinCount = Annotated[
    int | None,
    option(
        "Gates", "N", "Leave slices of fewer rows, or less weight, out of gates and the report."
    ),
]
