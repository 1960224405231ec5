"""Whether two results can be compared, and on which rows."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from streameval.errors import InputError, Unsupported
from streameval.inputs.arrays import describe
from streameval.inputs.labels import listing
from streameval.metrics.datasets import Datasets
from streameval.results.binary import BinaryResult
from streameval.results.classes import ClassesResult
from streameval.results.groups import GroupedResult
from streameval.results.units.base import UnitsResult

Side: TypeAlias = Literal["a", "b"]


def require_comparable(sides: Sequence[Any]) -> None:
    for side in sides:
        if not isinstance(side, BinaryResult | ClassesResult | GroupedResult | UnitsResult):
            raise InputError(f"only classifiers' states and results compare, not {describe(side)}")
    a, b = (side.data for side in sides)
    if a.setup.name != b.setup.name:
        of_a, of_b = a.setup.name.lower(), b.setup.name.lower()
        raise InputError(f"cannot compare a {of_a} result with a {of_b} one")
    are_declared = not (a.setup.is_binary or a.setup.sparse or a.setup.found or b.setup.found)
    if are_declared and {*a.setup.classes} != {*b.setup.classes}:
        raise InputError("cannot compare results whose classes differ")
    for name in a.setup.DEFINING:
        if getattr(a.setup, name) != getattr(b.setup, name):
            raise InputError(f"cannot compare results whose {name} differs")


def are_paired(a: Any, b: Any) -> bool:
    if isinstance(a, GroupedResult) or isinstance(b, GroupedResult):
        return all(isinstance(side, GroupedResult) for side in (a, b)) and a.groups == b.groups
    return bool(a.data.has_units_of(b.data))


def on_common_groups(a: Any, b: Any, groups: object) -> tuple[Any, Any, dict[Side, int]]:
    """Each side with only the groups that the other has too, and how many it thereby lost."""
    if groups != "common":
        raise InputError(f'groups must be "common" or None, not {describe(groups)}')
    if not (isinstance(a, GroupedResult) and isinstance(b, GroupedResult)):
        raise InputError('groups="common" needs groups on both sides: use Grouped (--by)')
    if not (common := set(a.groups) & set(b.groups)):
        of_a, of_b = (listing(side.groups, 3) or "none" for side in (a, b))
        raise InputError(f"no group is on both sides: a has {of_a}, and b has {of_b}")
    lost: dict[Side, int] = {"a": len(a) - len(common), "b": len(b) - len(common)}
    return a.of_groups(common), b.of_groups(common), lost


def are_searches(a: Datasets, b: Datasets) -> bool:
    """Whether both looked for the same positives, so that each side's negatives are its own."""
    if not np.array_equal(a.parts.counts.positives, b.parts.counts.positives):
        return False
    return any(
        parts.missed.any() or (parts.thresholds is not None and np.isneginf(parts.thresholds).all())
        for parts in (a.parts, b.parts)
    )


def other_shares(a: Datasets, b: Datasets) -> Unsupported | None:
    """Why figures that depend on the share of positives cannot be compared, if they cannot."""
    from streameval.uncertainty.shortfalls import class_of_other_share

    if a.setup.has_own_formulas or are_searches(a, b) or not (found := class_of_other_share(a, b)):
        return None
    name, of_a, of_b = found
    which = "positives" if name is None else f"{a.setup.noun} {describe(name)}"
    free = "recall, fpr or roc_auc" if name is None else "macro_recall"
    return Unsupported(
        f"the share of {which} is {100 * of_a:.3g}% on one side and {100 * of_b:.3g}% on the "
        f"other, and this figure changes with it. Judge both on the same rows, or compare {free}"
    )
