"""The arguments of one update as numbers that the core reads, and the words for its refusals.

A value that is no number becomes one that the core refuses, unless its row is skipped.
"""

from collections.abc import Callable, Sequence
from typing import NoReturn

import numpy as np

from streameval import core
from streameval.core import Refusal
from streameval.errors import InputError, Problem
from streameval.inputs.arrays import Array, first
from streameval.inputs.labels import Label, LabelColumn, Validator, Vocabulary
from streameval.inputs.numbers import as_flags, as_numbers, score_problem, weight_problem
from streameval.inputs.rows import OVERFLOW, whole_rows
from streameval.inputs.shapes import Columns
from streameval.inputs.times import duration_text, microseconds, time_problem

# Looking up the member of an enum is slow beside the rest of a small update.
_TRUTH, _OUTPUT, _WEIGHT = Refusal.TRUTH, Refusal.OUTPUT, Refusal.WEIGHT
_MASK, _GROUP, _TIME = Refusal.MASK, Refusal.GROUP, Refusal.TIME
_MULTILABEL, _CONFUSION, _SCORES = core.Kind.MULTILABEL, core.Kind.CONFUSION, core.Kind.SCORES
_NAMES = {_TRUTH: "y_true", _WEIGHT: "sample_weight", _MASK: "mask", _TIME: "time"}
_READABLE_TIMES = frozenset(map(np.dtype, ["f8", "M8[s]", "M8[ms]", "M8[us]", "M8[ns]"]))

_BAD_MASK = Problem("bad_mask", "is neither True nor False")
_BAD_TRUTH = Problem("bad_truth", "is neither 0 nor 1")


class Call:
    """Its shapes have been checked. An argument that rows share has one entry for all of them."""

    def __init__(
        self,
        columns: Columns,
        sample_weight: object = None,
        mask: object = None,
        group: object = None,
        time: Array | None = None,
        group_argument: str = "group",
    ) -> None:
        truth, output, self.rows = columns
        self._group_argument = group_argument
        self._scores: Array | None = None
        self._label_columns: dict[Refusal, LabelColumn] = {}
        # By the refusal that concerns each argument.
        self._given = given = {_TRUTH: truth, _OUTPUT: output}
        for key, value in (_TIME, time), (_GROUP, group), (_WEIGHT, sample_weight), (_MASK, mask):
            if value is not None:
                given[key] = self.rows.entries(self._name(key), value)
        hidden = [self._unmask(key) for key in given if type(given[key]) is not np.ndarray]
        spread = self.rows.spread
        self._weights = None if sample_weight is None else spread(as_numbers(given[_WEIGHT]))
        self._mask = None if mask is None else spread(as_numbers(given[_MASK]))
        self._times = None if time is None else spread(_as_times(given[_TIME]))
        if hidden:
            self._mask = np.where(
                np.any(hidden, axis=0), False, True if self._mask is None else self._mask
            )
        if self.rows.strays:
            self._refuse_if_counted(*self.rows.strays)

    def _refuse_if_counted(self, flags: Array, problem: Problem) -> None:
        for column in self._mask, self._weights:
            flags = flags if column is None else flags & (column != 0)
        if flags.any():
            self._refuse_at(_TRUTH, first(flags), problem)

    @property
    def group_entries(self) -> int:
        """The most groups that it can bring."""
        return len(self._given.get(_GROUP, ()))

    def _name(self, key: Refusal) -> str:
        return _NAMES.get(key) or (self._group_argument if key is _GROUP else self.rows.output)

    def _unmask(self, key: Refusal) -> Array:
        """Flags the rows that a masked array hides whole. Any other masked value becomes NaN."""
        values = self._given[key]
        hidden, data = np.ma.getmaskarray(values), np.asarray(np.ma.getdata(values))
        whole = whole_rows(hidden)
        self._given[key] = np.where(hidden, np.nan, data) if hidden[~whole].any() else data
        return self.rows.spread(whole)

    def _labels(self, key: Refusal, known: Vocabulary, ignore: Sequence[Label] = ()) -> object:
        values = self._given[key]
        if known.core_can_look_up(values, ignore):
            return self.rows.spread(values) if key is _GROUP else values
        if key not in self._label_columns:
            self._label_columns[key] = LabelColumn(values)
        return core.Ids(self.rows.spread(self._label_columns[key].ids(known, ignore)))

    def numbers(
        self, kind: core.Kind, labels: Vocabulary, groups: Vocabulary, ignore: Sequence[Label]
    ) -> tuple[object, ...]:
        """The arguments of `Stage.add`."""
        given = self._given
        truth: object = None
        if kind is _MULTILABEL:
            truth = as_flags(given[_TRUTH], ignore)
        elif kind is not _SCORES:
            truth = self._labels(_TRUTH, labels, ignore)
        if kind is _CONFUSION:
            output = self._labels(_OUTPUT, labels)
        else:
            if self._scores is None:
                self._scores = as_numbers(given[_OUTPUT])
            output = self._scores
        group = self._labels(_GROUP, groups) if _GROUP in given else None
        return truth, output, self._weights, self._mask, group, self._times

    def values_at(self, key: Refusal, positions: Array) -> Array:
        """Those of the argument that a refusal concerns, at these flat positions of the batch."""
        values = self._given[key]
        return np.asarray(values.flat[positions // (len(self.rows) // len(values))])

    def _refuse_at(self, key: Refusal, position: int, problem: Problem) -> NoReturn:
        self.rows.refuse(self._name(key), self.rows.spread(self._given[key]), position, problem)

    def admitted(
        self, key: Refusal, positions: Array, known: Vocabulary, validate: Validator
    ) -> Vocabulary:
        """The vocabulary with the labels or groups that the core did not know, or an error."""

        def refuse(index: int, problem: Problem) -> NoReturn:
            self._refuse_at(key, int(positions[index]), problem)

        return known.with_values(self.values_at(key, positions), validate, refuse)

    def refuse(self, refusal: Refusal, positions: Array, max_future: int | None) -> NoReturn:
        """For any refusal but that of a label or a group."""
        if refusal is Refusal.OVERFLOW:
            raise InputError(OVERFLOW)
        if refusal is Refusal.FUTURE_TIME:
            fault = f"is more than max_future={duration_text(max_future or 0)} past the clock"
            problem = Problem("future_time", fault, setting="max_future")
            self._refuse_at(Refusal.TIME, int(positions[0]), problem)
        problems: dict[Refusal, Callable[[Array], Problem]] = {
            Refusal.MASK: lambda _: _BAD_MASK,
            Refusal.WEIGHT: weight_problem,
            Refusal.TRUTH: lambda _: _BAD_TRUTH,
            Refusal.OUTPUT: score_problem,
            Refusal.TIME: time_problem,
        }
        problem = problems[refusal](self.values_at(refusal, positions[:1]))
        self._refuse_at(refusal, int(positions[0]), problem)


def _as_times(times: Array) -> Array:
    is_readable = times.dtype in _READABLE_TIMES or times.dtype.kind in "iu"
    return times if is_readable else microseconds(times).view("datetime64[us]")
