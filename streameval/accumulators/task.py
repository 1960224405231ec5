"""The base of the four tasks: batches are checked, staged, and folded into a state in bulk."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.stage import BATCH_OVERHEAD, Batch
from streameval.errors import InputError, MergeError, Problem
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label, Vocabulary, listing, mixed_kinds
from streameval.inputs.numbers import read_weights
from streameval.inputs.rows import MAX_TOTAL_WEIGHT, Rows, is_among, whole_rows
from streameval.inputs.settings import read_count, read_label
from streameval.metrics import text
from streameval.metrics.tables import table_of
from streameval.state.bounded.cells import Cells
from streameval.state.counts import Extra, count_extra
from streameval.state.exact.ranking import Ranking
from streameval.state.exact.run import Run
from streameval.state.exact.tally import Tally
from streameval.state.saving import encoding
from streameval.state.saving.encoding import Arrays, Header
from streameval.state.state import State

# Staged batches are folded once they take this much memory.
STAGE_BYTES = 1 << 21
LEAST_BYTES_PER_CLASS = 256

NEAR_OVERFLOW = MAX_TOTAL_WEIGHT // 2
OVERFLOW = Problem(
    "overflow", f"the total weight would pass {MAX_TOTAL_WEIGHT:,} and overflow the int64 counts"
)


# The groups or times that come with a batch, by the name of their argument.
Keys: TypeAlias = Mapping[str, Array] | None
# The batch, where its rows stood, and the labels that it is the first to bring.
Checked: TypeAlias = tuple[Batch, Rows, dict[Label, int]]


class Task(Accumulator):
    """Subclasses say how to check a batch, fold it and read the state."""

    _stage: list[Batch]
    _merges: list[State]  # merged in but not yet joined, since joining cells costs them all
    _group_count = 1  # set by `Grouped`

    def __init__(
        self, width: int, classes: Sequence[Label] | None, ignore: Any, max_bytes: Any = None
    ) -> None:
        super().__init__()
        self._classes = classes
        self._ignore = None if ignore is None else read_label("ignore", ignore)
        if max_bytes is not None:
            max_bytes = read_count("max_bytes", max_bytes, LEAST_BYTES_PER_CLASS * width)
        self._state = State(width, max_bytes)
        self._labels = Vocabulary(classes or ())
        self._clear()

    @abstractmethod
    def _check(
        self, y_true: Any, output: Any, sample_weight: Any, mask: Any, keys: Keys
    ) -> Checked:
        """Check a batch, and change nothing."""

    @abstractmethod
    def _fold(self, batch: Batch) -> tuple[list[Run], Ranking]:
        """The counts and scores of a batch, whose arrays it may take over."""

    @abstractmethod
    def _reader(self) -> Callable[[State], Any]:
        """What makes the result of a state of one group. It holds nothing that may change."""

    @abstractmethod
    def _table_shape(self) -> tuple[int, int]:
        """The rows and columns of the table of counts."""

    def _objection(self, label: Label, new: Sequence[Label]) -> Problem | None:
        """Why a label that is not known yet may not join."""
        if self._classes is not None:
            fault = f"is not one of the classes ({listing(self._classes)})"
            return Problem("unknown_class", fault, setting="classes")
        if isinstance(label, float):
            return Problem(
                "fractional_class",
                "is not whole, so it looks like a score",
                "if it is a class, declare `classes`",
                "classes",
                separator="; ",
            )
        return mixed_kinds(label, (self._labels.names or new or [label])[0])

    def _select(
        self,
        shape: tuple[int, ...],
        truth: Array,
        output: Array,
        sample_weight: Any,
        mask: Any,
        keys: Keys,
    ) -> tuple[Rows, Array | None]:
        """The rows that count, and their weights."""
        rows = Rows(shape)
        plain = type(truth) is type(output) is np.ndarray and self._ignore is None
        if plain and sample_weight is None and mask is None and (not keys or _are_plain(keys)):
            return rows, None
        weights = None if sample_weight is None else rows.align("sample_weight", sample_weight)
        flags = None if mask is None else rows.align("mask", mask)
        aligned = [rows.align(name, key) for name, key in (keys or {}).items()]
        rows.skip_masked((truth, output, weights, flags, *aligned))
        if flags is not None:
            rows.apply_mask(flags)
        if self._ignore is not None:
            ignored = is_among(rows.take(np.ma.getdata(truth)), (self._ignore,))
            rows.skip(whole_rows(ignored))
        return rows, None if weights is None else read_weights(rows, weights)

    def _update(self, y_true: Any, output: Any, sample_weight: Any, mask: Any) -> None:
        with self._lock:
            batch, _, new = self._check(y_true, output, sample_weight, mask, None)
            self._accept(batch, new)

    def _accept(self, batch: Batch, new: dict[Label, int]) -> None:
        """Add a checked batch, or raise and change nothing."""
        if not len(batch.truth):
            return
        self._add_weight(batch.weight)
        if new:
            self._labels.extend(new)
        size = batch.footprint
        if 2 * size >= self._stage_limit:  # staging it would only cost another copy
            self._state += self._state_of(batch)
            self._flush()  # or a grown state would leave the stage past its share of a budget
        else:
            self._stage.append(batch)
            self._staged += size
            if self._staged >= self._stage_limit:
                self._flush()
            elif not new and self._weight < NEAR_OVERFLOW:
                return
        self._retune()

    def _add_weight(self, weight: float) -> None:
        if self._weight + weight > MAX_TOTAL_WEIGHT:
            raise InputError(OVERFLOW)
        self._weight += weight

    def _retune(self) -> None:
        """Called after a fold, a merge or a new label."""
        # A fold costs time per part and per cell, so the stage grows with both.
        state, groups = self._state, self._group_count
        cells = state.scores.size if isinstance(state.scores, Cells) else 0
        limit = max(STAGE_BYTES, min(8 * STAGE_BYTES, 1024 * groups * state.width), 16 * cells)
        if state.max_bytes:
            # The stage has what the cells leave of twice the budget.
            budget = groups * state.max_bytes
            limit = min(
                limit,
                budget,
                2 * budget - state.scores.nbytes - state.width * LEAST_BYTES_PER_CLASS,
            )
        self._stage_limit = limit

    def _state_of(self, batch: Batch) -> State:
        """The exact state of a batch, whose arrays it takes over."""
        counts, scores = self._fold(batch)
        if batch.weights is not None:
            for extra, flags in (
                (Extra.WEIGHTED, batch.weights != 1),
                (Extra.FRACTIONAL, batch.weights != np.floor(batch.weights)),
            ):
                counts.append(count_extra(extra, batch.groups, flags[:, None], None))
        return State(self._state.width, None, Tally(*counts), scores)

    def _flush(self) -> None:
        if self._merges:
            self._state, self._merges = self._state.joined(self._merges), []
        if self._stage:
            self._state += self._state_of(Batch.joined(self._stage))
        self._stage, self._staged = [], 0

    def _settled(self) -> State:
        with self._lock:
            self._flush()
            return self._state

    def _snapshot(self) -> Any:
        with self._lock:
            state, read = self._settled(), self._reader()
        return read(state)

    @property
    def nbytes(self) -> int:
        """The bytes of data kept."""
        with self._lock:
            return self._settled().nbytes + (0 if self._classes else self._labels.nbytes)

    def _clear(self) -> None:
        self._state = self._state.emptied()
        self._stage, self._merges = [], []
        self._staged = 0
        self._weight: float = 0
        if self._classes is None:
            self._labels = Vocabulary(self._first_labels())
        self._retune()

    def _first_labels(self) -> Sequence[Label]:
        return ()

    def _detach(self) -> None:
        self._stage, self._merges = [], []
        if self._classes is None:
            self._labels = self._labels.copy()

    def copy(self) -> Self:
        """An independent copy. The sorted scores are immutable, so they are shared."""
        with self._lock:
            self._settled()  # once here, and not again in every copy
            return super().copy()

    def _absorb(self, other: Self) -> None:
        self._absorb_state(other, other._settled())

    def _absorb_state(self, other: Self, state: State) -> None:
        found = () if self._classes else other._labels.names
        new = self._labels.admit(found, self._objection, "label")
        if self._weight + other._weight > MAX_TOTAL_WEIGHT:
            raise MergeError(OVERFLOW)
        self._labels.extend(new)
        self._weight += other._weight
        state = self._under_own_ids(other._labels.names, state)
        if state.max_bytes and state.max_bytes == self._state.max_bytes:
            self._merges.append(state)
            self._staged += BATCH_OVERHEAD + state.nbytes
            if self._staged >= self._stage_limit:
                self._flush()
        else:
            self._state = self._settled() + state
        self._retune()

    def _under_own_ids(self, labels: Sequence[Label], state: State) -> State:
        """Another accumulator's state, whose label ids stand for `labels`."""
        return state

    def _found_labels(self) -> list[Label]:
        return [] if self._classes else sorted(self._labels.names)

    def _content(self) -> tuple[Header, Arrays]:
        return self._content_of(self._settled())

    def _content_of(self, state: State) -> tuple[Header, Arrays]:
        return {"labels": self._found_labels()}, encoding.to_arrays(state)

    def _restore(self, content: Header, arrays: Arrays, groups: int | None = None) -> None:
        self._state = self._read_saved(content, arrays, groups)
        self._weight = table_of(self._state).total_weight()
        self._retune()

    def _read_saved(self, content: Header, arrays: Arrays, groups: int | None) -> State:
        self._restore_labels(content)
        return encoding.from_arrays(arrays, self._state, groups, self._table_shape())

    def _restore_labels(self, content: Header) -> None:
        labels = [read_label("a label", label) for label in content["labels"]]
        self._labels.extend(self._labels.admit(labels, self._objection, "label"))
        encoding.require(labels == self._found_labels(), "labels")

    def _summary(self) -> str:
        return text.rows(table_of(self._settled()).total_weight())

    def _class_setting(self) -> int | list[Label] | None:
        if isinstance(self._classes, range):
            return len(self._classes)
        return None if self._classes is None else list(self._classes)


def _are_plain(keys: Mapping[str, Array]) -> bool:
    return all(type(key) is np.ndarray for key in keys.values())
