"""Which score column a label belongs to."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from streameval.cli.reading.cells import NUMBER
from streameval.cli.reading.columns import caseless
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
    common = _common_start(columns)
    words = {caseless(label) for label in labels if not re.fullmatch(NUMBER, label)}

    def matched(length: int) -> int:
        return len(words & {caseless(column[length:]) for column in columns})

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


def reordered(columns: Sequence[str], names: Sequence[str]) -> list[str] | None:
    """The columns in the order of the names, if they spell those names in another order.

    So p_dog and p_cat, beside the names is_cat and is_dog, give p_cat and p_dog.
    """
    own, wanted = _distinctive(columns), _distinctive(names)
    if own == wanted or sorted(own) != sorted(wanted) or len(set(own)) < len(own):
        return None
    by_part = dict(zip(own, columns, strict=True))
    return [by_part[part] for part in wanted]


def _distinctive(names: Sequence[str]) -> list[str]:
    """Each name without the start and the end that all of them share, written backwards."""
    parts = list(map(caseless, names))
    start = len(_common_start(parts))
    backwards = [part[start:][::-1] for part in parts]
    end = len(_common_start(backwards))
    return [part[end:] for part in backwards]


def _common_start(names: Sequence[str]) -> str:
    return os.path.commonprefix(names)  # noqa: RUF071 (they are no paths)
