"""Which score column a label belongs to."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from streameval.cli.reading.cells import NUMBER
from streameval.cli.reading.labels import as_names
from streameval.inputs.arrays import describe
from streameval.inputs.column_order import numbering, prefix_before
from streameval.inputs.labels import Label


class Matching(NamedTuple):
    """The classes in the order of the scores, and the class for which each integer stands."""

    classes: list[Label]
    numbered: dict[int, Label]
    rule: str = ""  # in words, if labels are matched to a part of the names
    counts_from_one: bool = False  # whether the names end in 1 to C


def match_columns(names: list[Label], labels: Sequence[str]) -> Matching:
    """`labels` are some of the table's, and show how much of each name is a prefix."""
    if not isinstance(names[0], str):
        return Matching(names, {})
    columns = list(map(str, names))
    words = [label for label in labels if not re.fullmatch(NUMBER, label)]
    if prefix := prefix_before(columns, words):
        classes = as_names([column.removeprefix(prefix).strip() for column in columns])
        return Matching(classes, {}, _by_name("labels", prefix))
    prefix, numbers = numbering(columns)
    if sorted(numbers) == list(range(len(names))):
        by_number = dict(zip(numbers, names, strict=True))
        return Matching(names, by_number, _by_name("integer labels", prefix))
    from_one = sorted(numbers) == list(range(1, len(names) + 1))
    return Matching(names, dict(enumerate(names)), counts_from_one=from_one)


def _by_name(subject: str, prefix: str) -> str:
    return f"{subject} were matched to the score columns by name, after {describe(prefix)}"
