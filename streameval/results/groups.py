"""The results of `Grouped`."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

from streameval import phrases
from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.labels import Label, only_present
from streameval.metrics.catalogue import CATALOGUE
from streameval.metrics.datasets import Datasets, Setup
from streameval.metrics.families.amounts import COUNT
from streameval.metrics.keys import Key, shown
from streameval.metrics.lazy import lazy
from streameval.metrics.record import Shown
from streameval.metrics.values import Estimate, can_answer
from streameval.results.averages import Average
from streameval.results.base import Number
from streameval.results.binary import BinaryResult
from streameval.results.classifier import ClassifierResult, Interval, MakeResult, task_result
from streameval.results.named import Named
from streameval.state.base import BaseState

Part = TypeVar("Part", bound=ClassifierResult, covariant=True)


@dataclass(eq=False)
class _Groups:
    """The groups' rows. A result and its averages share this, and so make no reference cycle."""

    state: BaseState
    setup: Setup
    size: int
    make: MakeResult

    def result(self, state: BaseState) -> ClassifierResult:
        return task_result(state, self.setup, self.make)

    def result_of_group(self, index: int) -> ClassifierResult:
        return task_result(self.state.group(index), self._setup_of_group, self.make)

    @lazy
    def _setup_of_group(self) -> Setup:
        return self.setup.of_any_group(self.state)

    @lazy
    def each(self) -> Datasets:
        return self.setup.of_each_group().datasets(self.state, self.size)

    @lazy
    def pooled(self) -> ClassifierResult:
        return self.result(self.state.regrouped(np.zeros(self.size, np.int64)))

    def datasets(self) -> tuple[Datasets, Datasets]:
        return self.pooled.data, self.each

    def mean_of(self, key: Key) -> Estimate:
        """Over the groups in which the key is defined."""
        from streameval.metrics.units.over_groups import mean_over_groups

        return mean_over_groups(self.each, key)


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
        self, state: BaseState, setup: Setup, names: Sequence[Label], make: MakeResult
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
        return self._groups.state.total_weight()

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

    def of_all_groups(self, key: Key) -> Key:
        """What a key stands for where one number is wanted of all the groups."""
        return key.but(pooled=True) if self.is_of_each_group(key) else key

    def estimate(self, key: Key) -> Estimate:
        """The dataset that answers a key, and the key as that dataset knows it."""
        if key.groupwise:
            if key.bounds:
                raise InputError(f"cannot read {describe(str(key))}: a groupwise key has no bounds")
            return self._groups.mean_of(key.but(groupwise=False))
        if key.pooled or key == Key(COUNT):
            return Estimate(self.data, key.but(pooled=False), self._groups.datasets)
        if key.part is not None:
            return self._part(self._names.index_of(key.part)).estimate(key.but(part=None))
        # Where the groups are what `macro` averages over, that is the usual name of their mean.
        macro = key.but(average="macro")
        mean = key.but(groupwise=True) if self.is_of_each_group(macro) else macro
        choices = [self.of_all_groups(key), mean, key.but(part="NAME")]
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
        return f"<GroupedResult: {phrases.rows(self.count, self._groups.setup.unit)}, {groups}>"


class _AveragedGroups(GroupedResult[Part]):
    """The template has no averages of its own, so a key's average is one over the groups."""

    def interval(self, name: str, level: float = 0.95, seed: int = 0) -> Interval:
        """(low, high), from resampling whole groups. A bare key stands for the pooled one."""
        return super().interval(str(self.of_all_groups(Key.parse(name))), level, seed)

    def is_of_each_group(self, key: Key) -> bool:
        """Whether a key names neither one group nor all, so that each group has its own value."""
        return super().is_of_each_group(key) and not key.average


class GroupedBinaryResult(_AveragedGroups[BinaryResult]):
    """With `Binary` as the template there are averages over the groups too."""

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


class GroupedMeansResult(_AveragedGroups[Part]):
    """With `Mean` or `Ranking` as the template, `macro` is the mean of the groups' means."""

    @lazy
    def macro(self) -> "MeanOfGroups":
        """The plain mean over the groups."""
        return MeanOfGroups(self._groups, self._column_keys)

    def of_all_groups(self, key: Key) -> Key:
        """A figure that only a group has, such as pass@k, stands for its mean over the groups."""
        own = key.but(end=None)
        if self.is_of_each_group(key) and not can_answer(self._groups.setup, own):
            return key.but(average="macro")
        return super().of_all_groups(key)

    def estimate(self, key: Key) -> Estimate:
        """The dataset that answers a key, and the key as that dataset knows it."""
        if key.average == "macro" and self.is_of_each_group(key.but(average=None)):
            return self.macro.estimate(key.but(average=None))
        if key.average and self.is_of_each_group(key.but(average=None)):
            choices = f"{key.but(average='macro')} or {key.but(average=None, pooled=True)}"
            raise InputError(f"cannot read {describe(str(key))}: read {choices}")
        return super().estimate(key)

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        return super().default_keys + [f"macro_{key}" for key in self._groups.setup.headline]


class MeanOfGroups(ClassifierResult):
    """The mean of each group's value. Its attributes are those of the template's result."""

    _groups: _Groups
    _keys: list[str]

    def __init__(self, groups: _Groups, keys: list[str]) -> None:
        vars(self).update(_groups=groups, _keys=keys)

    @lazy
    def data(self) -> Datasets:  # type: ignore[override]
        """All its rows, as one dataset."""
        return self._groups.pooled.data

    def estimate(self, key: Key) -> Estimate:
        """The dataset that answers a key, and the key as that dataset knows it."""
        if not key.metric.in_averages:
            raise InputError(f"cannot read {describe(str(key))}: it has no macro average")
        return self._groups.mean_of(key)

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        return [key for key in self._keys if Key.parse(key).metric.in_averages]

    def __getattr__(self, name: str) -> Any:
        if not name.startswith("_") and name in CATALOGUE:
            with suppress(InputError):
                return self._number(Key.parse(name))
        return super().__getattr__(name)  # type: ignore[misc]

    def __repr__(self) -> str:
        return f"<MeanOfGroups over {phrases.counted(self._groups.size, 'group')}>"


def pooled(result: ClassifierResult) -> ClassifierResult:
    """The result of all rows, whether they have groups or not."""
    return result.pooled if isinstance(result, GroupedResult) else result


def grouped_result(
    state: BaseState, setup: Setup, groups: Sequence[Label], make: MakeResult
) -> GroupedResult[Any]:
    """The result for those of `groups` that have rows."""
    names, new_ids = only_present(groups, state.groups())
    kind: Any = GroupedBinaryResult if setup.is_binary else GroupedResult
    kind = GroupedMeansResult if setup.is_mean else kind
    result: GroupedResult[Any] = kind(
        *setup.with_own_classes(state.regrouped(new_ids)), names, make
    )
    return result
