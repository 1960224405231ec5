"""A task is a specification: its settings, and how to check, reduce and read rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeAlias

import numpy as np

from streameval import core
from streameval.accumulators.call import Call
from streameval.core import Refusal
from streameval.errors import InputError, Problem
from streameval.inputs.arrays import Array, column_names, describe, to_array
from streameval.inputs.column_order import order_of_columns, with_columns
from streameval.inputs.labels import Label, Vocabulary, listing, mixed_kinds
from streameval.inputs.shapes import Columns, one_output
from streameval.metrics.datasets import Setup
from streameval.metrics.lazy import lazy
from streameval.state.exact.ranking import ExactScores
from streameval.state.exact.run import Run
from streameval.state.exact.tally import Tally
from streameval.state.saving import encoding
from streameval.state.saving.encoding import Arrays
from streameval.state.state import State

if TYPE_CHECKING:  # with a default, a bare `Window` is a complete annotation
    from typing_extensions import TypeVar

    from streameval.results.classifier import ClassifierResult

    Result = TypeVar("Result", bound=ClassifierResult, covariant=True, default=Any)
else:
    from typing import TypeVar

    Result = TypeVar("Result", covariant=True)

LEAST_BYTES_PER_CLASS = 256

# A tuple has several labels, in order, so that the setting has one spelling.
Ignore: TypeAlias = Label | tuple[Label, ...] | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Task(ABC, Generic[Result]):
    """The fields are the settings, already checked. `classes` is None if they are to be found."""

    KIND: ClassVar[core.Kind]  # the layout of its rows in the core
    RESULT: ClassVar[type[Any]]  # made from the `Datasets` of its state
    # The refusals of a stage that mean an unknown label.
    LABEL_REFUSALS: ClassVar[tuple[Refusal, ...]] = (Refusal.TRUTH,)
    FLATTENS: ClassVar[bool] = False  # whether it takes `flatten`
    # The arguments of its `update`. The first is passed by position, since its name varies.
    ARGUMENTS: ClassVar[tuple[str, ...]] = (
        *("y_true", "y_score", "y_pred", "sample_weight", "mask", "class_axis", "flatten"),
    )
    WRAPS: ClassVar[bool] = True  # whether it can be the template of `Grouped` and `Window`
    KEEPS_ARGMAX: ClassVar[bool] = False  # whether it reads nothing else of a row of scores
    IS_RAGGED: ClassVar[bool] = False  # whether a row is a whole query, sentence or image
    FIELDS_READ: ClassVar[tuple[str, ...]] = ()  # if a row is a dict of which it reads only some
    FITS_TABLE: ClassVar[bool] = True  # whether a row of a table can hold one of its rows

    classes: Sequence[Label] | None = None
    class_labels: Sequence[int] | None = None  # what the rows call the classes, if not by name
    max_bytes: int | None = None
    adaptive: bool = False
    ignore: Ignore = None
    background: Label | None = None  # as the rows call it
    # The settings that were passed, though they equal their defaults, and so are not in doubt.
    # They change no count, so they are saved outside the fingerprint, and `==` overlooks them.
    given: frozenset[str] = frozenset()

    @property
    def width(self) -> int:
        """The number of parts in the state of one group."""
        return 1 if self.classes is None else len(self.classes)

    @property
    def scores_per_row(self) -> int:
        """1 also for a row that has a predicted label instead."""
        return self.width

    @abstractmethod
    def columns(self, y_true: object, output: object, class_axis: object, flatten: bool) -> Columns:
        """Read the two arguments as arrays, and check their shapes."""

    def columns_of_call(
        self, y_true: object, y_score: object, y_pred: object, class_axis: object, flatten: bool
    ) -> Columns:
        """`columns`, for a call that has the arguments of every task."""
        if flatten and not self.FLATTENS:
            raise InputError("flatten is for Binary and Confusion: pass class_axis instead")
        return self.columns(y_true, one_output(y_score, y_pred), class_axis, flatten)

    def feed(
        self,
        total: Any,
        y_true: object,
        group: object,
        time: Any,
        *,
        y_score: object = None,
        y_pred: object = None,
        sample_weight: object = None,
        mask: object = None,
        class_axis: object = None,
        flatten: bool = False,
        **others: Any,
    ) -> None:
        """Add the rows of a wrapper's `update`, which its stage did not take as they came."""
        if others:
            self.given_arguments(others)
        columns = total._columns(y_true, y_score, y_pred, class_axis, flatten)
        total._update(Call(columns, sample_weight, mask, group, time))

    def given_arguments(self, arguments: Mapping[str, object]) -> dict[str, Any]:
        """Those that are not at their defaults. A wrapper's `update` takes those of every task."""
        given = {
            name: one for name, one in arguments.items() if one is not None and one is not False
        }
        for name in given:
            if name not in self.ARGUMENTS:
                raise TypeError(f"update() got an unexpected keyword argument {name!r}")
        return given

    def columns_of_truth(self, y_true: object) -> Columns:
        """`columns`, for rows that got no prediction. The output is only a stand-in."""
        rows = to_array("y_true", y_true).shape[:1]
        return self.columns(y_true, np.zeros((*rows, self.scores_per_row), np.float32), None, False)

    def cannot_be_missed(self, truth: Array) -> Array:
        """Flag the rows that count for nothing if they have no prediction."""
        return np.zeros(len(truth), bool)

    def doubts_after(self, batch: core.Batch, doubts: int) -> int | None:
        """Refuses the first rows if they belie the settings. See `Store.doubts`."""
        return None

    def in_class_order(self, y_score: object, class_axis: object) -> object:
        """The scores. If they are a table whose names tell the classes, in the order of those."""
        names = column_names(y_score)
        if not names or class_axis not in (None, 1, -1):
            return y_score
        known = self.classes or range(len(names)), self.class_labels or ()
        return with_columns("y_score", y_score, order_of_columns(names, *known))

    @lazy
    def reducer(self) -> core.Reducer:
        """What reduces its checked rows to counts and scores."""
        return core.Reducer(self.KIND, self.scores_per_row, **self.reducer_settings())

    def reducer_settings(self) -> dict[str, Any]:
        """The settings of `reducer`."""
        return {}

    def rankings_of(self, batches: Sequence[core.Batch]) -> list[ExactScores]:
        """The scores of each of these batches, which have rows."""
        return [
            ExactScores(Tally.of_block(Run.of(positives)), Tally.of_block(Run.of(negatives)))
            for positives, negatives in self.reducer.split(batches)
        ]

    @abstractmethod
    def setup(self, labels: Vocabulary) -> Setup:
        """What a result must know of the task to read its state."""

    def table_shape(self, labels: Vocabulary) -> tuple[int, int]:
        """The rows and columns of the table of counts."""
        return len(labels), len(labels)

    def relabelled(self, state: Any, new_ids: Array) -> Any:
        """The state, once the labels that came with its rows have these ids."""
        return state

    def first_labels(self) -> Sequence[Label]:
        """The labels that are known before any row comes."""
        return self.class_labels or self.classes or ()

    @lazy
    def ignored(self) -> tuple[Label, ...]:
        """The labels of `ignore`, however many there are."""
        if self.ignore is None:
            return ()
        return self.ignore if isinstance(self.ignore, tuple) else (self.ignore,)

    def classes_called(self, *labels: Label | None) -> tuple[Label, ...]:
        """Labels of the rows, as results would name them."""
        if self.classes is None or self.class_labels is None:
            return tuple(label for label in labels if label is not None)
        names = zip(self.class_labels, self.classes, strict=True)
        return tuple(name for label, name in names if label in labels)

    def validate_label(
        self, label: Label, known: Sequence[Label], others: Sequence[object] = ()
    ) -> Problem | None:
        """Why a new label may not join those that are known.

        `others` are the new labels of its batch. There are none if it comes with a state.
        """
        if self.classes is not None:
            fault, advice = f"is not one of the classes ({listing(known)})", ""
            if isinstance(label, int) and isinstance(known[0], str):
                advice = (
                    "if the labels are the numbers of the classes, pass an id2label mapping, "
                    f"as in classes={{0: {describe(known[0])}, ...}}"
                )
            elif known == range(len(known)):
                order = ", in the order of the columns" if "y_score" in self.ARGUMENTS else ""
                advice = f"to use other labels, list them in `classes`{order}"
            return Problem("unknown_class", fault, advice, "classes")
        if isinstance(label, float):
            fault = "is not whole, so it looks like a score"
            advice = "if it is a class, declare `classes`"
            return Problem("fractional_class", fault, advice, "classes", separator="; ")
        if self.background is not None and mixed_kinds(label, self.background):
            fault = f"is not of the kind of the background, {describe(self.background)}"
            return Problem("mixed_kinds", fault, "use numbers or strings, not both", "background")
        return mixed_kinds(label, known[0]) if known else None

    def merged(self, other: Self) -> Self:
        """The task of the sum of two states, with the smaller budget, and adaptive if either is."""
        smaller = other.max_bytes and other.max_bytes < (self.max_bytes or math.inf)
        task = replace(self, max_bytes=other.max_bytes) if smaller else self
        if not other.given <= task.given:
            task = replace(task, given=task.given | other.given)
        return replace(task, adaptive=True) if other.adaptive > task.adaptive else task

    def empty_state(self) -> Any:
        """A state with the task's budget and no rows."""
        return State(self.width, self.max_bytes, adaptive=self.adaptive)

    def states_of(self, batches: Sequence[core.Batch]) -> list[Any]:
        """The exact state of each of these batches, which have rows."""
        width, count = self.width, self.reducer.count
        return [
            State(width, None, Tally(Run.of(count(batch))), scores)
            for batch, scores in zip(batches, self.rankings_of(batches), strict=True)
        ]

    def state_of(self, batch: core.Batch) -> Any:
        """The state of these rows alone, within the task's budget."""
        return self.empty_state().joined(self.states_of([batch]) if len(batch) else [])

    def arrays_of(self, state: Any) -> Arrays:
        """The canonical encoding of one of its states."""
        return encoding.to_arrays(state)

    def state_from(self, arrays: Arrays, groups: int | None, labels: Vocabulary) -> Any:
        """The state that `arrays_of` encoded. `groups` is None for rows that have none."""
        return encoding.from_arrays(arrays, self.empty_state(), groups, self.table_shape(labels))
