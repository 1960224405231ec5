"""The results of `Grouped`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np

from streameval import phrases
from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.labels import Label, only_present
from streameval.metrics.datasets import Datasets, Setup
from streameval.metrics.families.amounts import COUNT
from streameval.metrics.keys import Key, shown
from streameval.metrics.lazy import lazy
from streameval.metrics.parts import given
from streameval.metrics.record import Shown
from streameval.metrics.values import Estimate
from streameval.results.averages import Average
from streameval.results.base import Number
from streameval.results.binary import BinaryResult
from streameval.results.classifier import ClassifierResult, Interval
from streameval.results.named import Named
from streameval.results.tasks import MakeResult, task_result, with_own_classes
from streameval.state.state import State

Part = TypeVar("Part", bound=ClassifierResult, covariant=True)


@dataclass(eq=False)
class _Groups:
    """The groups' rows. A result and its averages share this, and so make no reference cycle."""

    state: State
    setup: Setup
    size: int
    make: MakeResult

    def result(self, state: State) -> ClassifierResult:
        return task_result(state, self.setup, self.make)

    def result_of_group(self, index: int) -> ClassifierResult:
        return task_result(self.state.group(index), self._setup_of_group, self.make)

    @lazy
    def _setup_of_group(self) -> Setup:
        """One group's few rows may not show what all rows do, such as that scores are logits."""
        table = self.state.table()
        table = table._replace(groups=np.zeros_like(table.groups))
        whole = Datasets(self.setup, 1, table, partial(given, self.state.scores))
        return replace(self.setup, unsupported=whole.parts.unsupported)

    @lazy
    def each(self) -> Datasets:
        return Datasets.of_state(self.state, self.setup, self.size)

    @lazy
    def pooled(self) -> ClassifierResult:
        return self.result(self.state.regrouped(np.zeros(self.size, np.int64)))

    def datasets(self) -> tuple[Datasets, Datasets]:
        return self.pooled.data, self.each


class GroupedResult(Named[Part]):
    """An immutable snapshot. `result[name]` is what the template gives for that group's rows.

    >>> import streameval as se
    >>> acc = se.Grouped(se.Confusion())
    >>> acc.update([0, 1, 1, 1], [0, 1, 0, 1], group=["a", "a", "b", "b"])
    >>> result = acc.compute()
    >>> result.to_dict(["accuracy/b", "pooled_accuracy"])
    {'accuracy/b': 0.5, 'pooled_accuracy': 0.75}
    """

    _groups: _Groups

    def __init__(
        self, state: State, setup: Setup, names: Sequence[Label], make: MakeResult
    ) -> None:
        groups = _Groups(state, setup, len(names), make)
        parts = Setup(
            "Grouped", names, noun="group", parts_are_groups=True, has_scores=setup.has_scores
        )
        vars(self).update(_groups=groups, _names=parts)

    def _part(self, index: int) -> Part:
        return cast(Part, self._groups.result_of_group(index))

    @property
    def groups(self) -> tuple[Label, ...]:
        """The names, sorted."""
        return tuple(self)

    @property
    def pooled(self) -> Part:
        """What the template gives for all rows together."""
        return cast(Part, self._groups.pooled)

    @lazy
    def data(self) -> Datasets:  # type: ignore[override]
        """All its rows, as one dataset."""
        return self.pooled.data

    @property
    def each(self) -> Datasets:
        """A dataset for each group."""
        return self._groups.each

    @property
    def count(self) -> Number:
        """The weight of all rows, which is their number if they have no weights."""
        return self.each.table.total_weight()

    def of_groups(self, names: Collection[Label]) -> "GroupedResult[Any]":
        """The result of those of its groups that have these names."""
        own, kept = self._groups, [name for name in self if name in names]
        is_kept = np.array([name in names for name in self], bool)
        places = np.where(is_kept, is_kept.cumsum() - 1, len(kept))
        return grouped_result(
            own.state.regrouped(places).group(0, len(kept)), own.setup, kept, own.make
        )

    def is_of_each_group(self, key: Key) -> bool:
        """Whether a key names neither one group nor all, so that each group has its own value."""
        return not (key.pooled or key.groupwise) and key.part is None

    def estimate(self, key: Key) -> Estimate:
        """The dataset that answers a key, and the key as that dataset knows it."""
        if key.pooled or key == Key(COUNT):
            return Estimate(self.data, key.but(pooled=False), self._groups.datasets)
        if key.part is not None:
            return self._part(self._names.index_of(key.part)).estimate(key.but(part=None))
        choices = [key.but(pooled=True), key.but(groupwise=True), key.but(part="NAME")]
        listed = ", ".join(map(str, choices))
        raise InputError(f"cannot read {describe(str(key))}: say of which rows, as in {listed}")

    def _numbers(self, text: str) -> dict[str, Number]:
        # Pooling would merge all the scores.
        return {text: self.count} if text == COUNT.name else super()._numbers(text)

    def _in_place_of_average(self, name: str) -> str:
        return f"that over the classes of all rows is pooled.{name}, with the key pooled_{name}_f1"

    @property
    def _column_keys(self) -> list[str]:
        return self._groups.result(self._groups.state.emptied()).default_keys

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        return [key if key == COUNT.name else f"pooled_{key}" for key in self._column_keys]

    def __repr__(self) -> str:
        groups = phrases.counted(len(self), "group")
        return f"<GroupedResult: {phrases.rows(self.count)}, {groups}>"


class GroupedBinaryResult(GroupedResult[BinaryResult]):
    """With `Binary` as the template there are averages over the groups too."""

    def interval(self, name: str, level: float = 0.95, seed: int = 0) -> Interval:
        """(low, high), from resampling whole groups. "f1" stands for "pooled_f1"."""
        key = Key.parse(name)
        return super().interval(
            str(key.but(pooled=True) if self.is_of_each_group(key) else key), level, seed
        )

    @lazy
    def _as_parts(self) -> Datasets:
        return Datasets.of_parts(self.each.parts, self._names)

    @lazy
    def macro(self) -> Average:
        """The plain mean over the groups."""
        return Average(self._as_parts, "macro", self._groups.datasets)

    @lazy
    def weighted(self) -> Average:
        """The mean over the groups, each weighted by its positives."""
        return Average(self._as_parts, "weighted", self._groups.datasets)

    @property
    def micro(self) -> BinaryResult:
        """The same as `pooled`."""
        return self.pooled

    def is_of_each_group(self, key: Key) -> bool:
        """Whether a key names neither one group nor all, so that each group has its own value."""
        return super().is_of_each_group(key) and not key.average

    def estimate(self, key: Key) -> Estimate:
        """The dataset that answers a key, and the key as that dataset knows it."""
        if key.pooled or key.groupwise or not key.average:
            return super().estimate(key)
        if key.average == "micro":
            return super().estimate(key.but(average=None, pooled=True))
        return Estimate(self._as_parts, key, self._groups.datasets)

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        keys = shown(Shown.AVERAGED)
        averaged = (key.but(average=a) for a in ("macro", "weighted") for key in keys)
        return super().default_keys + list(map(str, averaged))


def pooled(result: ClassifierResult) -> ClassifierResult:
    """The result of all rows, whether they have groups or not."""
    return result.pooled if isinstance(result, GroupedResult) else result


def grouped_result(
    state: State, setup: Setup, groups: Sequence[Label], make: MakeResult
) -> GroupedResult[Any]:
    """The result for those of `groups` that have rows."""
    names, new_ids = only_present(groups, state.groups())
    kind = GroupedBinaryResult if setup.is_binary else GroupedResult
    return kind(*with_own_classes(state.regrouped(new_ids), setup), names, make)
