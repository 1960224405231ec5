"""Checks on the classes that were found in a file, which only its end makes possible."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from streameval.cli.reading.labels import meaning
from streameval.errors import warn
from streameval.inputs.arrays import describe
from streameval.inputs.labels import Label, as_label
from streameval.metrics.groups import pooled

_FEW_ROWS = 10


class LastRow(NamedTuple):
    place: str
    true: Any
    predicted: Any


def join_spellings(total: Any) -> None:
    """Labels that differ only in spelling become the one that is most often true."""
    result = pooled(total.compute())
    names: Sequence[Label] = result.classes
    if len({meaning(name) for name in names}) == len(names):
        return
    chosen: dict[Label, Label] = {}
    for name in sorted(names, key=lambda name: -result[name]._counts.positives):
        chosen.setdefault(meaning(name), name)
    new = {name: chosen[meaning(name)] for name in names}
    first = next(name for name in names if new[name] != name)
    warn(
        f"labels that differ only in spelling were read as one, as {describe(first)} and "
        f"{describe(new[first])}. If they are different classes, list all with --classes"
    )
    total._rename_labels(new)


def warn_of_totals(total: Any, last_rows: Sequence[LastRow]) -> None:
    """With no classes declared, nothing else tells a row of totals from a rare class."""
    result = pooled(total.compute())
    for place, true, predicted in last_rows if result.count >= _FEW_ROWS else ():
        if true in result and predicted in result:
            one, other = result[true], result[predicted]
            if one.tp + one.fn + one.fp <= 1 and other.tp + other.fn + other.fp <= 1:
                warn(
                    f"{place}: the last row alone has the labels {describe(as_label(true))} and "
                    f"{describe(as_label(predicted))}. If it holds totals, pass --classes and "
                    "--drop-missing"
                )
