"""Two classes, ranked by one score."""

import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self, cast

import numpy as np

from streameval.accumulators.stage import Batch
from streameval.accumulators.task import NEAR_OVERFLOW, Checked, Keys
from streameval.accumulators.tasks.thresholded import Thresholded
from streameval.errors import Problem
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label, all_below, as_label, mixed_kinds
from streameval.inputs.numbers import is_out_of_range, read_scores
from streameval.inputs.rows import Rows
from streameval.inputs.settings import bad_setting, read_count, read_label, read_number
from streameval.inputs.shapes import vectors
from streameval.metrics import text
from streameval.metrics.binary import BinaryResult
from streameval.metrics.rates import Counts
from streameval.state.bounded.cells import Cells
from streameval.state.counts import Extra, count_entries, count_extra, encode
from streameval.state.exact.ranking import Ranking
from streameval.state.exact.run import Run, sort_rows
from streameval.state.exact.tally import Tally
from streameval.state.state import State

_EVENT_ITEM_BYTES = 32
_ZERO_OR_ONE = ([1, 0], [1])


class Binary(Thresholded, saved_as="Binary"):
    """Counts at `threshold`, and the scores for every ranking metric.

    `positive` is one label and the data may hold one other. For logits, pass `threshold=0`.
    With `max_bytes`, the state stays within that budget and results carry certain bounds.
    Rows whose true label is `ignore` are skipped.
    """

    def __init__(
        self,
        *,
        positive: Label = 1,
        threshold: float = 0.5,
        max_bytes: int | None = None,
        ignore: Label | None = None,
    ) -> None:
        self._positive = read_label("positive", positive)
        self._thresholds = np.array([read_number("threshold", threshold)])
        # Single events wait here as label, score, label, score, ... Each is added by one list
        # call, which is atomic, so they need no lock.
        self._events: list[float] = []
        super().__init__(1, None, ignore, max_bytes)
        if self._ignore == self._positive:
            raise bad_setting("ignore", f"ignore and positive are both {describe(self._positive)}")

    def update(
        self, y_true: Any, y_score: Any, *, sample_weight: Any = None, mask: Any = None
    ) -> None:
        """Add labels and scores, both of shape (n,), or one event. Amortised O(n).

        A weight of k counts as k copies of the row, and a False in `mask` skips it.
        """
        if isinstance(y_score, float) and sample_weight is None and mask is None:
            try:
                side = self._event_sides[y_true]
            except (KeyError, TypeError):
                pass
            else:
                if y_score == y_score and len(self._events) < self._most_events:
                    self._events.extend((side, y_score))
                    return
        self._update(y_true, y_score, sample_weight, mask)

    def add_missed(self, n: int) -> None:
        """Count `n` positives that never got a score. No threshold reaches them."""
        with self._lock:
            self._stage_events()
            self._add_missed(read_count("n", n), 0)

    def compute(self) -> BinaryResult:
        """An immutable snapshot of the metrics, each computed when it is first read."""
        return cast(BinaryResult, self._snapshot())

    @classmethod
    def _of_cells(
        cls, cells: Cells, counts: Counts, threshold: float, max_bytes: int | None
    ) -> Self:
        """What unweighted rows labelled 1 and 0 give. With no budget, the cells must be exact."""
        binary = cls(threshold=threshold, max_bytes=max_bytes)
        outcomes = np.array([counts.tn, counts.fp, counts.fn, counts.tp])
        present = np.flatnonzero(outcomes)
        runs = [count_entries(None, np.zeros_like(present), present, outcomes[present])]
        if (
            threshold == 0.5
            and (outside := is_out_of_range(cells.low) | is_out_of_range(cells.high)).any()
        ):
            runs.append(
                count_extra(
                    Extra.OUT_OF_RANGE, None, outside[:, None], cells.positives + cells.negatives
                )
            )
        scores = cells if max_bytes else Ranking.of_cells(cells)
        binary._state += State(1, max_bytes, Tally(*runs), scores)
        binary._labels.extend([0] if counts.negatives else [])
        binary._add_weight(counts.total)
        binary._retune()
        return binary

    def _add_missed(self, n: int, group: int) -> None:
        if n:
            self._add_weight(n)
            run = sort_rows(
                np.array([group]), encode(Extra.MISSED, np.zeros(1, np.int64)), np.array([n])
            )
            self._state = self._state.with_counts(Tally(run))
            self._retune()

    def _check(
        self, y_true: Any, output: Any, sample_weight: Any, mask: Any, keys: Keys
    ) -> Checked:
        truth, scores = vectors(y_true, output, "y_score")
        rows, weights = self._select(truth.shape, truth, scores, sample_weight, mask, keys)
        new: dict[Label, int] = {}
        is_positive = self._read_truth(rows, rows.take(truth), new)
        return Batch(is_positive, read_scores(rows, rows.take(scores)), weights), rows, new

    def _read_truth(self, rows: Rows, truth: Array, new: dict[Label, int]) -> Array:
        if self._labels.names in _ZERO_OR_ONE and truth.dtype.kind in "biu" and all_below(truth, 2):
            is_positive = truth.astype(bool)
            if len(self._labels) == 1 and not is_positive.all():
                new[0] = 1
            return is_positive
        objection = partial(self._objection, batch=truth)
        return np.asarray(self._labels.encode(rows, "y_true", truth, new, objection) == 0)

    def _objection(
        self, label: Label, new: Sequence[Label], batch: Array | None = None
    ) -> Problem | None:
        positive, *others = *self._labels.names, *new
        if mixed_kinds(label, positive) and not others:
            seen = dict.fromkeys([label, *map(as_label, () if batch is None else batch[:1000])])
            alike = [name for name in seen if name is not None and not mixed_kinds(name, label)]
            choices = " or ".join(f"positive={describe(name)}" for name in alike[:2])
            return Problem(
                "positive_kind",
                f"is not of the kind of the positive label, {describe(positive)}",
                f"say which label is positive, as in {choices}",
                "positive",
                tuple(alike[:2]),
            )
        if isinstance(label, float) and not isinstance(positive, float):
            return Problem(
                "fractional_label", "is not whole, so it looks like a score and not a label"
            )
        if others:
            return Problem(
                "third_label",
                f"is a third label, beside the positive {describe(positive)} and "
                f"{describe(others[0])}",
                "set `positive` or `ignore`, or use Multiclass",
                "positive",
            )
        return None

    def _retune(self) -> None:
        super()._retune()
        names = self._labels.names
        self._event_sides: dict[Any, float] = {
            name: float(name == self._positive) for name in names
        }
        # Events skip the overflow check, so they take the slow path when the counts are huge.
        self._most_events = (
            self._stage_limit // 2 // _EVENT_ITEM_BYTES if self._weight < NEAR_OVERFLOW else 0
        )

    def _update(self, y_true: Any, output: Any, sample_weight: Any, mask: Any) -> None:
        with self._lock:
            self._stage_events()
            super()._update(y_true, output, sample_weight, mask)

    def _absorb(self, other: Self) -> None:
        self._stage_events()
        super()._absorb(other)

    def _stage_events(self) -> None:
        if self._events:
            self._accept(take_events(self._events), {})

    def _settled(self) -> State:
        with self._lock:
            self._stage_events()
            return super()._settled()

    def _fold(self, batch: Batch) -> tuple[list[Run], Ranking]:
        return self._fold_columns(batch)

    def _reader(self) -> Callable[[State], BinaryResult]:
        positive, *other = (text.name(label) for label in self._labels.names)
        names = positive, other[0] if other else f"not {positive}"
        return partial(BinaryResult.of_state, thresholds=self._thresholds, names=names)

    def _settings(self) -> dict[str, Any]:
        return {
            "positive": self._positive,
            "threshold": self._threshold_setting(),
            "max_bytes": self._state.max_bytes,
            "ignore": self._ignore,
        }

    def _found_labels(self) -> list[Label]:
        return list(self._labels.names[1:])

    def _first_labels(self) -> Sequence[Label]:
        return [self._positive]

    def _clear(self) -> None:
        self._events.clear()
        super()._clear()

    def _detach(self) -> None:
        super()._detach()
        self._events = []


def take_events(events: list[float]) -> Batch:
    """Move the events that are there into a batch. Another thread may be adding more."""
    size = len(events)
    # struct converts floats several times faster than np.array does.
    pairs = np.frombuffer(struct.pack(f"{size}d", *events[:size])).reshape(-1, 2)
    del events[:size]
    return Batch(pairs[:, 0] == 1, pairs[:, 1].copy(), None)
