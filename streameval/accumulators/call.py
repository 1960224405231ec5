"""The arguments of one update as numbers that the core reads, and the words for its refusals.

No value is refused here. One that is no number becomes one that the core refuses, unless its row
is skipped.
"""

from collections.abc import Callable
from typing import NoReturn

import numpy as np

from streameval import core
from streameval.core import Refusal
from streameval.errors import InputError, Problem
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label, Objection, Vocabulary
from streameval.inputs.numbers import as_flags, as_numbers, score_problem, weight_problem
from streameval.inputs.rows import OVERFLOW, whole_rows
from streameval.inputs.shapes import Columns
from streameval.inputs.times import duration_text, microseconds, time_problem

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
        truth, output, rows = columns
        given = {Refusal.TRUTH: ("y_true", truth), Refusal.OUTPUT: (rows.output, output)}
        for refusal, argument, value in (
            (Refusal.TIME, "time", time),
            (Refusal.GROUP, group_argument, group),
            (Refusal.WEIGHT, "sample_weight", sample_weight),
            (Refusal.MASK, "mask", mask),
        ):
            if value is not None:
                given[refusal] = argument, rows.entries(argument, value)
        self.rows = rows
        self._hidden: Array | None = None  # flags the rows that a masked array hides whole
        # By the refusal that concerns it: each argument's name and its values.
        self._given = {key: (name, self._unmasked(values)) for key, (name, values) in given.items()}
        self._weights = self._converted(Refusal.WEIGHT, as_numbers)
        self._mask = self._converted(Refusal.MASK, as_numbers)
        self._times = self._converted(Refusal.TIME, _as_times)
        if self._hidden is not None:
            self._mask = np.where(self._hidden, False, True if self._mask is None else self._mask)

    @property
    def group_entries(self) -> int:
        """The most groups that it can bring."""
        return len(self._given[Refusal.GROUP][1]) if Refusal.GROUP in self._given else 0

    def _unmasked(self, values: Array) -> Array:
        """A masked value in a row that counts becomes NaN, and is then refused as missing."""
        if type(values) is np.ndarray:
            return values
        hidden, data = np.ma.getmaskarray(values), np.asarray(np.ma.getdata(values))
        whole = whole_rows(hidden)
        rows = self.rows.spread(whole)
        self._hidden = rows if self._hidden is None else self._hidden | rows
        return np.where(hidden, np.nan, data) if hidden[~whole].any() else data

    def _converted(self, key: Refusal, convert: Callable[[Array], Array]) -> Array | None:
        return self.rows.spread(convert(self._given[key][1])) if key in self._given else None

    def _labels(self, key: Refusal, known: Vocabulary, ignore: Label | None = None) -> object:
        values = self._given[key][1]
        if known.core_can_look_up(values, ignore):
            return self.rows.spread(values)
        return core.Ids(self.rows.spread(known.look_up(values, ignore)))

    def numbers(
        self, kind: core.Kind, labels: Vocabulary, groups: Vocabulary, ignore: Label | None
    ) -> tuple[object, ...]:
        """The arguments of `Stage.add`."""
        truth: object = None
        if kind is core.Kind.MULTILABEL:
            truth = as_flags(self._given[Refusal.TRUTH][1], ignore)
        elif kind is not core.Kind.SCORES:
            truth = self._labels(Refusal.TRUTH, labels, ignore)
        if kind is core.Kind.CONFUSION:
            output = self._labels(Refusal.OUTPUT, labels)
        else:
            output = self._converted(Refusal.OUTPUT, as_numbers)
        group = self._labels(Refusal.GROUP, groups) if Refusal.GROUP in self._given else None
        return truth, output, self._weights, self._mask, group, self._times

    def values_at(self, key: Refusal, positions: Array) -> Array:
        """Those of the argument that a refusal concerns, at these flat positions of the batch."""
        values = self._given[key][1]
        return np.asarray(values.flat[positions // (len(self.rows) // len(values))])

    def _refuse_at(self, key: Refusal, position: int, problem: Problem) -> NoReturn:
        argument, values = self._given[key]
        self.rows.refuse(argument, self.rows.spread(values), position, problem)

    def admitted(
        self, key: Refusal, positions: Array, known: Vocabulary, objection: Objection
    ) -> Vocabulary:
        """The vocabulary with the labels or groups that the core did not know, or an error."""

        def refuse(index: int, problem: Problem) -> NoReturn:
            self._refuse_at(key, int(positions[index]), problem)

        return known.with_values(self.values_at(key, positions), objection, refuse)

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
    are_seconds = times.dtype == np.float64 or times.dtype.kind in "iu"
    return times if are_seconds else microseconds(times).view("datetime64[us]")
