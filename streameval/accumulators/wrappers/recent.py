"""A task's metrics over its last rows."""

from collections import deque
from typing import Any, NoReturn, Self

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.stage import Batch
from streameval.accumulators.task import Task
from streameval.accumulators.tasks.binary import Binary, take_events
from streameval.accumulators.tasks.confusion import Confusion
from streameval.accumulators.tasks.multilabel import Multilabel
from streameval.accumulators.wrappers.nested import TASKS, Nested, empty_copy, one_output
from streameval.errors import InputError, MergeError
from streameval.inputs.labels import only_present
from streameval.inputs.settings import read_count
from streameval.metrics import text
from streameval.state.exact.run import narrowest
from streameval.state.saving import encoding
from streameval.state.saving.encoding import Arrays, Header
from streameval.state.state import State

_MOST_EVENT_ITEMS = 8192
# The rows are kept in about this many chunks. A read sorts only the first and the last anew.
_CHUNKS = 8
_LEAST_CHUNK = 2048


class Recent(Nested, saved_as="Recent"):
    """Exact metrics over the last `rows` rows. It alone depends on order, and it cannot merge.

    The template is an empty `Confusion`, `Binary`, `Multiclass` or `Multilabel`.
    """

    # The template checks batches and numbers the labels. It holds no rows.
    _template: Task
    _chunks: deque[Batch]  # of `_chunk_size` rows each. Only the first may have some to spare
    _tail: list[Batch]
    _tail_rows: int
    _middle: tuple[tuple[Batch, ...], list[State], State] | None

    def __init__(self, template: Task, *, rows: int) -> None:
        super().__init__()
        self._template = empty_copy(template, Task, f"a {TASKS}")
        if self._template._state.max_bytes:
            raise InputError("Recent keeps its rows and is exact: leave max_bytes out")
        self._rows = read_count("rows", rows, 1)
        self._chunk_size = min(self._rows, max(_LEAST_CHUNK, self._rows // _CHUNKS))
        self._events: list[float] = []  # as in `Binary`
        self._clear()

    def update(
        self,
        y_true: Any,
        y_score: Any = None,
        *,
        y_pred: Any = None,
        mask: Any = None,
        sample_weight: None = None,
    ) -> None:
        """The template's `update`, without weights. Rows that are skipped take no place."""
        if isinstance(y_score, float) and mask is sample_weight is y_pred is None:
            try:
                side = self._event_sides[y_true]
            except (KeyError, TypeError):
                pass
            else:
                if y_score == y_score and len(self._events) < _MOST_EVENT_ITEMS:
                    self._events.extend((side, y_score))
                    return
        if sample_weight is not None:
            raise InputError("Recent counts rows, so it takes no sample_weight")
        with self._lock:
            batch, _, new = self._template._check(
                y_true, one_output(y_score, y_pred), None, mask, None
            )
            self._append_events()
            if new:
                self._template._labels.extend(new)
                self._open_event_path()
            self._append(batch)

    def compute(self) -> Any:
        """The template's result over the rows kept. Only the oldest and newest are sorted anew."""
        with self._lock:
            self._append_events()
            first, *middle = self._chunks or [None]
            ends = (
                [*self._tail]
                if first is None
                else [first.take(slice(self._spare(), None)), *self._tail]
            )
            state = self._middle_state(middle)
            if ends and len((batch := Batch.joined(ends)).truth):
                state += self._template._state_of(batch)
            return self._template._reader()(state)

    def _middle_state(self, chunks: list[Any]) -> State:
        """The chunks between the first and the tail, each sorted once."""
        old_chunks, old_states, total = self._middle or ((), [], self._template._state)
        if list(map(id, old_chunks)) != list(map(id, chunks)):
            known = dict(zip(map(id, old_chunks), old_states, strict=True))
            states = [
                known.get(id(c)) or self._template._state_of(Batch.joined([c])).sorted()
                for c in chunks
            ]
            total = self._template._state.joined(states).sorted()
            self._middle = tuple(chunks), states, total
        return total

    def _spare(self) -> int:
        return max(0, len(self._chunks) * self._chunk_size + self._tail_rows - self._rows)

    def _append_events(self) -> None:
        if self._events:
            self._append(take_events(self._events))

    def _append(self, batch: Batch) -> None:
        if not len(batch.truth):
            return
        batch = batch.take(slice(-self._rows, None))
        self._tail.append(batch._replace(output=narrowest(batch.output)))
        self._tail_rows += len(self._tail[-1].truth)
        size = self._chunk_size
        if self._tail_rows >= size or len(self._tail) > 64:
            rows, (full, self._tail_rows) = Batch.joined(self._tail), divmod(self._tail_rows, size)
            # Each is a copy, so that none keeps a large batch alive.
            pieces = [
                Batch.joined([rows.take(slice(i * size, (i + 1) * size))]) for i in range(full + 1)
            ]
            self._chunks.extend(pieces[:-1])
            self._tail = pieces[-1:]
        while self._spare() >= size:
            self._chunks.popleft()

    def _open_event_path(self) -> None:
        self._template._retune()
        self._event_sides = (
            self._template._event_sides if isinstance(self._template, Binary) else {}
        )

    def _kept(self) -> Batch:
        self._append_events()
        nothing = self._template._check([], [], None, None, None)[0]
        batches = [*self._chunks, *self._tail]
        return Batch.joined(batches).take(slice(self._spare(), None)) if batches else nothing

    @property
    def nbytes(self) -> int:
        """The bytes of the rows kept, less their sorted copies."""
        with self._lock:
            self._append_events()
            return sum(b.truth.nbytes + b.output.nbytes for b in (*self._chunks, *self._tail))

    def _settings(self) -> dict[str, Any]:
        return self._template_setting() | {"rows": self._rows}

    def _clear(self) -> None:
        self._template.reset()
        self._events.clear()
        self._chunks, self._tail, self._tail_rows, self._middle = deque(), [], 0, None
        self._open_event_path()

    def copy(self) -> Self:
        """An independent copy. The rows are immutable, so they are shared."""
        with self._lock:
            self._append_events()
            return super().copy()

    def _detach(self) -> None:
        self._template, self._events = self._template.copy(), []
        self._chunks, self._tail = self._chunks.copy(), list(self._tail)

    def _require_mergeable(self, other: Accumulator) -> NoReturn:
        super()._require_mergeable(other)
        raise MergeError("Recent cannot merge, since the order of the rows is unknown: use Window")

    def _absorb(self, other: Self) -> NoReturn:
        self._require_mergeable(other)

    def _content(self) -> tuple[Header, Arrays]:
        task = self._template
        truth, output = (column.reshape(-1) for column in self._kept()[:2])
        labels = task._found_labels()
        if isinstance(task, Confusion) and task._classes is None:
            labels, new_ids = only_present(task._labels.names, np.union1d(truth, output))
            truth, output = new_ids[truth], new_ids[output]
        output = encoding.compact(output) if isinstance(task, Confusion) else narrowest(output + 0)
        return {"labels": labels}, {
            "rows.truth": encoding.compact(truth.astype(np.int64)),
            "rows.output": output,
        }

    def _restore(self, content: Header, arrays: Arrays) -> None:
        task, like = self._template, self._kept()
        task._restore_labels(content)
        truth, output = encoding.read_integers(arrays["rows.truth"]), arrays["rows.output"]
        least, limit = (-1, 2) if isinstance(task, Multilabel) else (0, len(task._labels))
        read = encoding.read_integers if isinstance(task, Confusion) else encoding.read_scores
        output = read(output).reshape(-1, *like.output.shape[1:])
        for ids in (truth, output) if isinstance(task, Confusion) else (truth,):
            encoding.require(((ids >= least) & (ids < max(2, limit))).all(), "labels")
        truth = truth.astype(like.truth.dtype).reshape(-1, *like.truth.shape[1:])
        encoding.require(len(truth) == len(output) <= self._rows, "rows")
        self._open_event_path()
        self._append(Batch(truth, output, None))

    def _summary(self) -> str:
        with self._lock:
            self._append_events()
            return text.rows(
                min(self._rows, len(self._chunks) * self._chunk_size + self._tail_rows)
            )
