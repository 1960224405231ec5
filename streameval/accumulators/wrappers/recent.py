"""A task's metrics over its last rows."""

import sys
from dataclasses import dataclass, replace
from typing import Generic, NoReturn, cast

import numpy as np

from streameval.accumulators.base import NO_SHARDS, Store
from streameval.accumulators.intake import Intake
from streameval.accumulators.settings import Setting
from streameval.accumulators.stage import Batch, Stage
from streameval.accumulators.task import Result
from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.accumulators.wrappers import nested
from streameval.errors import InputError, MergeError
from streameval.formatting import spell
from streameval.inputs.labels import only_present
from streameval.inputs.settings import bad_setting, read_count
from streameval.inputs.shapes import Columns
from streameval.state.exact.run import narrowest
from streameval.state.saving import encoding
from streameval.state.saving.encoding import Arrays, Header
from streameval.state.state import State

_MOST_EVENT_ITEMS = 8192
# The rows are kept in about this many chunks. A read sorts only the first chunk and the stage.
_CHUNKS = 8
_LEAST_CHUNK = 2048


@dataclass(slots=True, eq=False)
class _Chunk:
    """Rows that never change, and their sorted state once a read has needed it."""

    rows: Batch
    state: State | None = None


@dataclass(slots=True, eq=False)
class RecentStore(Store):
    """Full chunks, oldest first, and then the stage. Only the first chunk has expired rows."""

    intake: Intake
    rows: int
    stage: Stage
    chunks: tuple[_Chunk, ...] = ()
    middle: State | None = None  # the sum of all chunks but the first, once a read has needed it

    @property
    def _chunk_size(self) -> int:
        return min(self.rows, max(_LEAST_CHUNK, self.rows // _CHUNKS))

    @property
    def _held(self) -> int:
        return len(self.chunks) * self._chunk_size + self.stage.length

    def updated(self, columns: Columns, mask: object) -> "RecentStore":
        """With the rows that `update` was given."""
        intake, batch = self.intake.check(columns, None, mask)
        return self._added(intake, batch)

    def with_events(self, batch: Batch) -> "RecentStore":
        return self._added(self.intake, batch)

    def _added(self, intake: Intake, batch: Batch) -> "RecentStore":
        size, chunks = self._chunk_size, self.chunks
        if self.stage.length + len(batch.truth) < size:
            stage = self.stage.with_rows(batch) or self.stage.grown(batch, sys.maxsize)
            assert stage
        else:
            rows = Batch.joined([self.stage.rows, batch.take(slice(-self.rows, None))])
            rows.output = narrowest(rows.output)
            # Each piece is a copy, so that none keeps a large batch alive.
            starts = range(0, len(rows.truth) + 1, size)
            *full, rest = (Batch.joined([rows.take(slice(at, at + size))]) for at in starts)
            chunks, stage = (*chunks, *map(_Chunk, full)), Stage(rest, len(rest.truth))
        expired = max(0, len(chunks) * size + stage.length - self.rows)
        chunks = chunks[expired // size :]
        middle = self.middle if chunks == self.chunks else None
        return RecentStore(self.shards, intake, self.rows, stage, chunks, middle)

    def settled(self) -> "RecentStore":
        return replace(self, stage=Stage(self.stage.rows, self.stage.length))

    def with_middle(self) -> "RecentStore":
        """With the sum of the middle chunks, each of which is sorted only once."""
        if self.middle:
            return self
        task, states = self.intake.task, []
        for chunk in self.chunks[1:]:
            chunk.state = chunk.state or task.state_of([chunk.rows]).sorted()
            states.append(chunk.state)
        return replace(self, middle=task.empty_state().joined(states).sorted())

    def kept(self, chunks: int | None = None) -> list[Batch]:
        """The rows of so many chunks and of the stage, without those that have expired."""
        first, *rest = *(chunk.rows for chunk in self.chunks[:chunks]), self.stage.rows
        return [first.take(slice(max(0, self._held - self.rows), None)), *rest]

    def emptied(self) -> "RecentStore":
        stage = Stage(self.intake.task.no_rows())
        return RecentStore(NO_SHARDS, self.intake.emptied(None), self.rows, stage)

    def merged(self, other: "RecentStore") -> NoReturn:
        raise MergeError("Recent cannot merge, since the order of the rows is unknown: use Window")

    def content(self) -> tuple[Header, Arrays]:
        rows, labels = Batch.joined(self.kept()), list(self.intake.found_labels)
        truth, output = rows.truth.reshape(-1).astype(np.int64), rows.output.reshape(-1)
        has_ids = self.intake.task.PREDICTS_LABELS
        if has_ids and labels:
            labels, new_ids = only_present(labels, np.union1d(truth, output))
            truth, output = new_ids[truth], new_ids[output]
        output = encoding.compact(output) if has_ids else narrowest(output + 0)  # -0.0 becomes 0.0
        return {"labels": labels}, {"rows.truth": encoding.compact(truth), "rows.output": output}

    def restored(self, content: Header, arrays: Arrays) -> "RecentStore":
        intake = self.intake.restored(content)
        like, has_ids = intake.task.no_rows(), intake.task.PREDICTS_LABELS
        read = encoding.read_integers if has_ids else encoding.read_scores
        truth = encoding.read_integers(arrays["rows.truth"]).reshape(-1, *like.truth.shape[1:])
        output = read(arrays["rows.output"]).reshape(-1, *like.output.shape[1:])
        # Only a truth with a column per label can hold -1, which marks an ignored place.
        least, limit = (-1, 2) if truth.ndim == 2 else (0, max(2, len(intake.labels)))
        for ids in (truth, output) if has_ids else (truth,):
            encoding.require(((ids >= least) & (ids < limit)).all(), "labels")
        encoding.require(len(truth) == len(output) <= self.rows, "rows")
        return self._added(intake, Batch(truth, output))

    def summary(self) -> str:
        return spell.rows(min(self.rows, self._held))

    def nbytes(self) -> int:
        return self.stage.buffers.nbytes + sum(chunk.rows.nbytes for chunk in self.chunks)


class Recent(nested.Nested, Generic[Result], saved_as="Recent"):
    """Exact metrics over the last `rows` rows. It alone depends on order, and it cannot merge.

    The template is an empty `Confusion`, `Binary`, `Multiclass` or `Multilabel`.

    >>> import streameval as se
    >>> total = Recent(se.Binary(), rows=2)
    >>> total.update([1, 1, 1], [0.1, 0.9, 0.2])
    >>> total.compute().recall
    0.5
    """

    template = Setting[TaskAccumulator[Result]](nested.TEMPLATE)
    rows = Setting[int]("The number of rows that are kept.")

    def __init__(self, template: TaskAccumulator[Result], *, rows: int) -> None:
        template = nested.empty_copy(template, TaskAccumulator, f"a {nested.TASKS}")
        intake = nested.intake_of(template).emptied(None)
        if intake.task.max_bytes:
            fault = "Recent keeps its rows and is exact"
            raise bad_setting("max_bytes", fault, "leave max_bytes out")
        stage = Stage(intake.task.no_rows())
        super().__init__(
            template, RecentStore(NO_SHARDS, intake, read_count("rows", rows, 1), stage)
        )

    def update(
        self,
        y_true: object,
        y_score: object = None,
        *,
        y_pred: object = None,
        mask: object = None,
        sample_weight: None = None,
        class_axis: int | None = None,
        flatten: bool = False,
    ) -> None:
        """The template's `update`, without weights. Rows that are skipped take no place."""
        if isinstance(y_score, float) and mask is sample_weight is y_pred is class_axis is None:
            log = self._log
            try:
                truth = log[0].intake.event_truths[y_true]
            except (KeyError, TypeError):
                pass
            else:
                if y_score == y_score and len(log) < _MOST_EVENT_ITEMS:
                    log.extend((truth, y_score))
                    return
        if sample_weight is not None:
            raise InputError("Recent counts rows, so it takes no sample_weight")
        columns = self._log[0].intake.task.columns_of_call(
            y_true, y_score, y_pred, class_axis, flatten
        )
        self._change(RecentStore.updated, columns, mask)

    def compute(self) -> Result:
        """The template's result over the rows kept. Only the oldest and newest are sorted anew."""
        # Staged rows are never overwritten here, so they can be read outside the lock.
        store = self._change(RecentStore.with_middle)
        state, ends = cast(State, store.middle), store.kept(1)
        if len(ends[0].truth):
            state += store.intake.task.state_of(ends)
        return cast(Result, store.intake.result(state))
