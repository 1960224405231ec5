"""Checks on classes that were found in the files and not declared. They need every row."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

from streameval.accumulators.wrappers.nested import rename
from streameval.cli.reading.labels import meaning
from streameval.errors import warn
from streameval.inputs.arrays import describe
from streameval.inputs.labels import Label, as_label
from streameval.results.classes import ConfusionResult
from streameval.results.groups import pooled

_FEW_ROWS = 10


class LastRow(NamedTuple):
    place: str
    true: Any
    predicted: Any


def join_spellings(total: Any) -> None:
    """Join labels that differ only in spelling, under the commonest spelling in the truth."""
    result = cast(ConfusionResult, pooled(total.compute()))
    names: Sequence[Label] = result.classes
    if len({meaning(name) for name in names}) == len(names):
        return
    chosen: dict[Label, Label] = {}
    for name in sorted(names, key=lambda name: -result[name].counts.positives):
        chosen.setdefault(meaning(name), name)
    new = {name: chosen[meaning(name)] for name in names}
    first = next(name for name in names if new[name] != name)
    warn(
        f"labels that differ only in spelling were read as one, as {describe(first)} and "
        f"{describe(new[first])}. If they are different classes, list all with --classes"
    )
    rename(total, labels=new)


def warn_of_totals(total: Any, last_rows: Sequence[LastRow]) -> None:
    """Warn if a file's last row has labels that no other row has: it may be a row of totals."""
    result = cast(ConfusionResult, pooled(total.compute()))
    for place, true, predicted in last_rows if result.count >= _FEW_ROWS else ():
        if true in result and predicted in result:
            one, other = result[true], result[predicted]
            if one.tp + one.fn + one.fp <= 1 and other.tp + other.fn + other.fp <= 1:
                warn(
                    f"{place}: the last row alone has the labels {describe(as_label(true))} and "
                    f"{describe(as_label(predicted))}. If it holds totals, pass --classes and "
                    "--drop-missing"
                )
