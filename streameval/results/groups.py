"""The results of `Grouped`."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from streameval.formatting import spell as text
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label, only_present
from streameval.metrics.datasets import label_panel, sum_at, table_of
from streameval.metrics.families.rates import RATES
from streameval.metrics.parts import AREAS, Panel
from streameval.results.base import Number, Result
from streameval.results.named import Averaged, Named, cell, columns_of
from streameval.state.state import State
from streameval.uncertainty.intervals import Interval, Plan
from streameval.uncertainty.resamplers import ByGroups, Resampler

PRINTED_KEYS = (
    "count",
    "accuracy",
    "macro_precision",
    "macro_recall",
    "macro_f1",
    "macro_average_precision",
)
_AVERAGES = ("macro", "weighted", "pooled")


class GroupedResult(Named[Any]):
    """An immutable snapshot. `result[name]` is what the template gives for that group's rows."""

    _KIND = "group"
    _NESTED: ClassVar[tuple[str, ...]] = ("pooled",)
    _state: State
    _result_of: Callable[[State], Result]

    def __init__(
        self, state: State, names: Sequence[Label], result_of: Callable[[State], Result]
    ) -> None:
        vars(self).update(_state=state, _names=names, _result_of=result_of)

    def _part(self, index: int) -> Any:
        return self._result_of(self._state.group(index))

    @property
    def groups(self) -> tuple[Label, ...]:
        """The names, sorted."""
        return tuple(self._names)

    @cached_property
    def pooled(self) -> Any:
        """What the template gives for all rows together."""
        return self._result_of(self._state.regrouped(np.zeros(len(self), np.int64)))

    @property
    def count(self) -> Number:
        """The weight of all rows, which is their number if they had no weights."""
        return table_of(self._state).total_weight()

    def _keys(self) -> Iterable[str]:
        return ("count", *(f"pooled_{key}" for key in self.pooled._keys() if key != "count"))

    def to_columns(self) -> dict[str, Array]:
        """A table with a row per group, which pandas and polars take as it is."""
        keys = list(self.pooled._keys())
        if self._state.max_bytes:
            keys += [f"{key}_bounds" for key in keys if key.endswith(AREAS)]
        rows = [self._part(index).to_dict(keys) for index in range(len(self))]
        heads = rows[0] if rows else self.pooled.to_dict(keys)
        return self._name_column() | {key: np.array([row[key] for row in rows]) for key in heads}

    def _sizes(self) -> Array:
        """The `count` of each group."""
        entries = table_of(self._state).each_row_once()
        return sum_at(entries.groups, entries.weights, len(self))

    @property
    def _unit(self) -> str:
        return "in total weight" if self.pooled._panel.weighted.any() else "rows"

    def _quick_column(self, key: str) -> Array | None:
        """Each group's value or its bounds, if that needs no loop over the groups."""
        return None

    def _full_key(self, key: str) -> str:
        """A metric's bare name means that of all rows."""
        return key if str(key).partition("_")[0] in self._NESTED else f"pooled_{key}"

    def interval(self, name: str, level: float = 0.95, seed: int = 0) -> Interval:
        """(low, high), from resampling whole groups. "f1" stands for "pooled_f1"."""
        return super().interval(self._full_key(name), level, seed)

    def _resampler(self, plan: Plan) -> Resampler:
        return ByGroups(self.pooled._panel, self._state, len(self), plan)

    def _errors(self, key: str, resampler: Resampler) -> Array:
        head, _, rest = key.partition("_")
        errors: Array = getattr(self, head)._errors(rest, resampler)
        return errors

    def _head(self) -> str:
        return f"{text.rows(self.count)}, {text.counted(len(self), 'group')}"

    def _lines(self) -> list[list[str]]:
        keys = [key for key in PRINTED_KEYS if key in self.pooled._keys()]
        shown = self._names[: text.MOST_PARTS]
        parts = [(text.name(name), self._part(index)) for index, name in enumerate(shown)]
        lines = [[name, *(cell(part, key) for key in keys)] for name, part in parts]
        lines += [*text.more(len(self) - len(shown)), []]
        lines.append(["pooled", *(cell(self.pooled, key) for key in keys)])
        return [["group", *map(text.heading, keys)], *lines]

    def _grids(self) -> list[list[list[str]]]:
        return [self._lines()]

    def __str__(self) -> str:
        return text.page(self._head(), text.table(self._lines()))

    def __repr__(self) -> str:
        return f"<GroupedResult: {self._head()}>"


class GroupedBinaryResult(GroupedResult, Averaged):
    """With `Binary` as the template there are averages over the groups too."""

    _NESTED = ("pooled", "macro", "micro", "weighted")
    _OF_CLASSES = False
    _thresholds: Array

    def __init__(
        self,
        state: State,
        names: Sequence[Label],
        result_of: Callable[[State], Result],
        thresholds: Array,
    ) -> None:
        super().__init__(state, names, result_of)
        vars(self).update(_thresholds=thresholds)

    @cached_property
    def _panel(self) -> Panel:  # type: ignore[override]
        return label_panel(self._state, table_of(self._state), len(self), self._thresholds)

    def _panel_names(self) -> Sequence[Label]:
        return self._names

    def _resampling(self) -> Callable[[Plan], Resampler]:
        return partial(ByGroups, self._panel, self._state, len(self))

    @cached_property
    def micro(self) -> Any:
        """The same as `pooled`."""
        return self.pooled

    def _keys(self) -> Iterable[str]:
        return (*super()._keys(), *self._average_keys(("macro", "weighted")))

    def to_columns(self) -> dict[str, Array]:
        """A table with a row per group, which pandas and polars take as it is."""
        return self._name_column() | columns_of(self._panel)

    def _quick_column(self, key: str) -> Array | None:
        if key in AREAS:
            return self._panel.bounds(key)
        return self._panel.values(key) if key in RATES else None

    def _lines(self) -> list[list[str]]:
        return self._parts_lines("group", _AVERAGES)

    def __str__(self) -> str:
        self._panel.warn_of_counts()
        return text.page(self._head(), *self._parts_table("group", _AVERAGES))


def pooled(result: Any) -> Any:
    return result.pooled if isinstance(result, GroupedResult) else result


def grouped_result(
    state: State,
    groups: Sequence[Label],
    result_of: Callable[[State], Result],
    thresholds: Array | None,
) -> GroupedResult:
    """The result for those of `groups` that have rows. Only `Binary` has `thresholds`."""
    names, new_ids = only_present(groups, state.groups())
    if thresholds is None:
        return GroupedResult(state.regrouped(new_ids), names, result_of)
    return GroupedBinaryResult(state.regrouped(new_ids), names, result_of, thresholds)
