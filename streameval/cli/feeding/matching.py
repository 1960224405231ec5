"""Which score column a label belongs to."""

import re
from collections.abc import Sequence

from streameval.cli.reading.cells import NUMBER
from streameval.cli.reading.labels import as_names, meaning
from streameval.errors import InputError
from streameval.inputs.column_order import numbering, without_affixes
from streameval.inputs.labels import Label, listing


def classes_named(columns: list[Label], labels: Sequence[str]) -> list[Label]:
    """`labels` are some of the table's, and show how much of each column's name is its class."""
    names = list(map(str, columns))
    cores = without_affixes(names, [text for text in labels if not re.fullmatch(NUMBER, text)])
    return columns if cores == names else as_names([core.strip() for core in cores])


def numbered(classes: list[Label], labels: Sequence[str], may_be_models: bool) -> dict[int, Label]:
    """The class for which each integer label stands: that with it in its name, or at its place."""
    if not isinstance(classes[0], str):
        return {}
    found = {number for number in map(meaning, labels) if isinstance(number, int)}
    numbers, places = numbering(list(map(str, classes)))[1], range(len(classes))
    by_name, by_place = len(found.intersection(numbers)), len(found.intersection(places))
    if sorted(numbers) == list(places) or by_name > by_place:
        return dict(zip(numbers, classes, strict=True))
    if by_name == by_place > 0:
        raise InputError(
            f"the labels may be the numbers in {listing(classes)}, or count from 0: list them in "
            "the order of the scores, as in --classes 1,2,3"
        )
    if may_be_models and by_place and max(found.intersection(places)) < 2:
        raise InputError(
            f"the scores {listing(classes)} do not sum to 1, and the labels are 0 and 1. If they "
            "are those of models, use `streameval compare`; if of classes, list the labels in "
            "their order, as in --classes 0,1"
        )
    return dict(enumerate(classes))
