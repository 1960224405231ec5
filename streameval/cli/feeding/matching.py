"""Which score column a label belongs to."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from streameval.cli.reading.cells import NUMBER
from streameval.cli.reading.columns import fold
from streameval.cli.reading.labels import as_names
from streameval.inputs.arrays import describe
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
    common = os.path.commonprefix(columns)  # noqa: RUF071 (they are no paths)
    words = {fold(label) for label in labels if not re.fullmatch(NUMBER, label)}

    def matched(length: int) -> int:
        return len(words & {fold(column[length:]) for column in columns})

    # In p_cat and p_cow, the prefix is shorter than all that the names have in common.
    if length := max(range(len(common) + 1), key=matched):
        classes = as_names([column[length:].strip() for column in columns])
        return Matching(classes, {}, _by_name("labels", common[:length]))
    prefix = common.rstrip("0123456789")
    ends = [column.removeprefix(prefix) for column in columns]
    numbers = [int(end) for end in ends if re.fullmatch(r"[0-9]{1,9}", end)]
    if sorted(numbers) == list(range(len(names))):
        by_number = dict(zip(numbers, names, strict=True))
        return Matching(names, by_number, _by_name("integer labels", prefix))
    from_one = sorted(numbers) == list(range(1, len(names) + 1))
    return Matching(names, dict(enumerate(names)), counts_from_one=from_one)


def _by_name(subject: str, prefix: str) -> str:
    return f"{subject} were matched to the score columns by name, after {describe(prefix)}"
