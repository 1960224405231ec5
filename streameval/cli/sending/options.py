"""The flags of `streameval send` that say how to read a row."""

from dataclasses import dataclass
from typing import Annotated

from streameval.cli.options import Flag, TimeFormat, column, switch


@dataclass(frozen=True)
class ColumnOptions:
    """None is an absent flag. A column that a flag names must be there."""

    id: Annotated[list[str] | None, column("Ids (default: id). Repeat to join several.")] = None
    time: Annotated[str | None, column("Times of predictions (default: time).")] = None
    score: Annotated[str, column("Scores (default: score).")] = "score"
    label: Annotated[str | None, column("True labels (default: label).")] = None
    source: Annotated[str | None, column("Sources (default: source, if there).")] = None
    version: Annotated[str | None, column("Versions (default: version, if there).")] = None
    predicted: Annotated[str, column("Predicted classes (default: predicted).")] = "predicted"
    weight: Annotated[str | None, column("Weights, such as amounts.")] = None
    tag: Annotated[list[str] | None, column("A tag, named as the column. Repeat for more.")] = None
    start: Annotated[str | None, column("Starts of firings (default: start, or time).")] = None
    end: Annotated[str | None, column("Ends of firings (default: end, if there).")] = None
    positive: Annotated[str | None, Flag("Rows", "V", "The positive label (default: 1).")] = None
    as_version: Annotated[
        str | None, Flag("Rows", "NAME", "The version of all the predictions.")
    ] = None
    all_positive: Annotated[
        bool, switch("Rows", "In --labels, a row without a label is a positive.")
    ] = False
    shadow: Annotated[bool, switch("Rows", "All the predictions are shadows.")] = False
    withdraw: Annotated[bool, switch("Rows", "Withdraw the labels of the ids in --labels.")] = False
    revision: Annotated[
        int | None, Flag("Rows", "N", "The revision of labels that have none. The highest wins.")
    ] = None
    time_format: TimeFormat = None
