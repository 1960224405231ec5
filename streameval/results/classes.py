"""The results of `Confusion`, `Multiclass` and `Multilabel`."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from streameval.errors import InputError
from streameval.formatting import spell as text
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label, only_present
from streameval.inputs.settings import read_count
from streameval.metrics.datasets import class_counts, label_panel, table_of
from streameval.metrics.families import rates
from streameval.metrics.parts import Panel
from streameval.results.averages import Average
from streameval.results.base import Number
from streameval.results.binary import BinaryResult
from streameval.results.counts import CountsResult, why_no_interval
from streameval.results.named import Averaged, Named, columns_of, result_of
from streameval.state.counts import Extra, Table
from streameval.state.state import State
from streameval.uncertainty import bootstrap
from streameval.uncertainty.intervals import Plan
from streameval.uncertainty.resamplers import ByRows, Resampler

_MOST_PRINTED_MATRIX = 20


class _ClassResult(Named[Any], Averaged):
    _table: Table

    @property
    def classes(self) -> tuple[Label, ...]:
        """The names: as declared, or sorted if they were found in the data."""
        return tuple(self._names)

    @property
    def count(self) -> Number:
        """The weight of all rows, which is their number if they had no weights."""
        raise NotImplementedError

    def _panel_names(self) -> Sequence[Label]:
        return self._names

    def _part(self, index: int) -> Any:
        return result_of(self._panel.part(index))

    def to_columns(self) -> dict[str, Array]:
        """A table with a row per class, which pandas and polars take as it is."""
        return self._name_column() | columns_of(self._panel)

    def _grids(self) -> list[list[list[str]]]:
        return [self._parts_lines("class")]

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {text.rows(self.count)}, {len(self):,} classes>"


class ConfusionResult(_ClassResult):
    """An immutable snapshot. Only `matrix`, `classes` and `to_columns` pay for unseen classes."""

    def __init__(self, state: State, names: Sequence[Label]) -> None:
        vars(self).update(_table=table_of(state), _names=names)

    @staticmethod
    def of_found_labels(state: State, labels: Sequence[Label]) -> "ConfusionResult":
        """Its classes are the labels that these rows hold, sorted."""
        entries = state.table().own()
        names, new_ids = only_present(labels, np.union1d(entries.rows, entries.columns))
        return ConfusionResult(state.reclassed(new_ids), names)

    @cached_property
    def _entries(self) -> Table:
        return self._table.own()

    @cached_property
    def _present(self) -> Array:
        """The classes that have a part in the panel."""
        return np.union1d(self._entries.rows, self._entries.columns)

    def _panel_of(self, classes: Array) -> Panel:
        """`classes` ascend, and include all that were seen."""
        _, true, predicted, weights = self._entries
        size = len(classes)
        counts = class_counts(
            classes.searchsorted(true), classes.searchsorted(predicted), weights, size
        )
        return Panel.of_counts(counts, len(self._table.extra(Extra.WEIGHTED).rows) > 0)

    @cached_property
    def _panel(self) -> Panel:  # type: ignore[override]
        return self._panel_of(self._present)

    def _panel_names(self) -> Sequence[Label]:
        return [self._names[index] for index in self._present.tolist()]

    def _in_macro(self) -> Array:
        return np.asarray(self._panel.counts.positives + self._panel.counts.fp > 0)

    def _part(self, index: int) -> Any:
        place = int(self._present.searchsorted(index))
        if index in self._present[place : place + 1]:
            return super()._part(place)
        nothing = type(self.count)()
        counts = rates.Counts(nothing, nothing, nothing, self.count)
        return CountsResult(counts, why_no_interval(self._panel))

    @cached_property
    def micro(self) -> Any:
        """All the classes' decisions as one binary problem."""
        pooled = result_of(self._panel.pooled())
        if unseen := len(self) - len(self._present):
            counts = pooled._counts._replace(tn=pooled.tn + unseen * self.count)
            return CountsResult(counts, pooled._why_no_interval)
        return pooled

    def to_columns(self) -> dict[str, Array]:
        """A table with a row per class, which pandas and polars take as it is."""
        every = (
            self._panel if len(self._present) == len(self) else self._panel_of(np.arange(len(self)))
        )
        return self._name_column() | columns_of(every)

    @property
    def count(self) -> Number:
        return cast(Number, self._entries.weights.sum().item())

    @property
    def matrix(self) -> Array:
        """Rows are true classes and columns predicted ones, both in the order of `classes`."""
        return self._matrix_of(np.arange(len(self)))

    def _matrix_of(self, classes: Array) -> Array:
        _, true, predicted, weights = self._entries
        matrix = np.zeros((len(classes), len(classes)), weights.dtype)
        matrix[classes.searchsorted(true), classes.searchsorted(predicted)] = weights
        return matrix

    @property
    def accuracy(self) -> float:
        return float(rates.multiclass_accuracy(self._panel.counts))

    @property
    def balanced_accuracy(self) -> float:
        """The mean recall of the classes that occur in the truth."""
        return float(rates.multiclass_balanced_accuracy(self._panel.counts))

    @property
    def mcc(self) -> float:
        """The Matthews correlation over all classes."""
        return float(rates.multiclass_mcc(self._panel.counts))

    def _overall_keys(self) -> list[str]:
        return list(rates.MULTICLASS_RATES)

    @cached_property
    def _entries_by_part(self) -> Table:
        """With each class numbered as its part of the panel."""
        entries = self._entries
        true, predicted = map(self._present.searchsorted, (entries.rows, entries.columns))
        return entries._replace(rows=true, columns=predicted)

    def _resampling(self) -> Callable[[Plan], Resampler]:
        return partial(ByRows, self._panel, self._entries_by_part)

    def _proportion(self, key: str) -> tuple[float, float] | None:
        if re.fullmatch(r"(top_\d+_)?accuracy|micro_(precision|recall|f1)", key):
            right = self._certain(key)[0] * self.count
            return right, self.count - right
        return None

    def _errors(self, key: str, resampler: Resampler) -> Array:
        if key in rates.MULTICLASS_RATES:
            return bootstrap.debiased(bootstrap.of_counts(rates.MULTICLASS_RATES[key], resampler))
        return super()._errors(key, resampler)

    def _keys(self) -> Iterable[str]:
        return ("count", *self._overall_keys(), *self._average_keys())

    def _reason(self, key: str) -> str:
        return (
            "the truth or the predictions are all one class" if self.count else "there are no rows"
        )

    def _head(self) -> str:
        seen = f" ({len(self._present):,} seen)" * (len(self._present) < len(self))
        return f"{text.rows(self.count)}, {len(self):,} classes{seen}"

    def _matrix_lines(self) -> list[list[str]]:
        if len(self._present) > _MOST_PRINTED_MATRIX:
            return [[f"The matrix of {len(self._present):,} classes is too large to print."]]
        return text.matrix_lines(self._panel_names(), self._matrix_of(self._present).tolist())

    def _grids(self) -> list[list[list[str]]]:
        values = self.to_dict(["count", *self._overall_keys()])
        overall = [list(map(text.heading, values)), list(map(text.number, values.values()))]
        return [overall, self._matrix_lines(), *super()._grids()]

    def __str__(self) -> str:
        matrix = text.table(self._matrix_lines()) if len(self._present) else ""
        overall = [
            [text.title(key), value, self._reason(key) if math.isnan(value) else ""]
            for key, value in self.to_dict(self._overall_keys()).items()
        ]
        return text.page(self._head(), matrix, text.metrics(overall), *self._parts_table("class"))


class MulticlassResult(ConfusionResult):
    """An immutable snapshot. Each class is ranked against the rest when first read."""

    _state: State
    _top_k: tuple[int, ...]
    if TYPE_CHECKING:
        macro: Average
        weighted: Average
        micro: BinaryResult

    def __init__(self, state: State, names: Sequence[Label], top_k: tuple[int, ...]) -> None:
        super().__init__(state, names)
        vars(self).update(_state=state, _top_k=top_k, _present=np.arange(len(names)))

    def _panel_of(self, classes: Array) -> Panel:
        stray = np.full(len(classes), len(self._table.extra(Extra.OUT_OF_RANGE).rows) > 0)
        return replace(super()._panel_of(classes), stray=stray, scores=self._state.scores)

    def top_k_accuracy(self, k: int) -> float:
        """The share of rows whose true class is in the top k. Ties go to the first column."""
        k = read_count("k", k, 1)
        if k == 1:
            return self.accuracy
        if k >= len(self):
            return 1.0 if self.count else math.nan
        if k not in self._top_k:
            raise InputError(f"top-{k} accuracy was not kept: create Multiclass with top_k=[{k}]")
        hits = self._table.extra(Extra.TOP_K)
        return float(rates.ratio(hits.weights[hits.columns == k].sum(), self.count).clip(0, 1))

    def _overall_keys(self) -> list[str]:
        return [*super()._overall_keys(), *(f"top_{k}_accuracy" for k in self._top_k)]

    def _value(self, key: str) -> Any:
        top = re.fullmatch(r"top_(\d+)_accuracy", key)
        return self.top_k_accuracy(int(top[1])) if top else super()._value(key)


class MultilabelResult(_ClassResult):
    """An immutable snapshot. Each label is a binary problem of its own."""

    if TYPE_CHECKING:
        macro: Average
        weighted: Average
        micro: BinaryResult

    def __init__(self, state: State, names: Sequence[Label], thresholds: Array) -> None:
        table = table_of(state)
        vars(self).update(
            _table=table, _names=names, _panel=label_panel(state, table, 1, thresholds)
        )

    @property
    def count(self) -> Number:
        return cast(Number, self._table.extra(Extra.ROWS).weights.sum().item())

    def _keys(self) -> Iterable[str]:
        return ("count", *self._average_keys())

    def _head(self) -> str:
        return f"{text.rows(self.count)}, {len(self):,} labels"

    def __str__(self) -> str:
        self._panel.warn_of_counts()
        return text.page(self._head(), *self._parts_table("label"))
