"""A task's metrics over its last rows."""

from dataclasses import dataclass
from typing import Generic, NoReturn, cast

import numpy as np

from streameval import core, phrases
from streameval.accumulators import intake as staging
from streameval.accumulators.call import Call
from streameval.accumulators.settings import Setting
from streameval.accumulators.store import Store
from streameval.accumulators.task import Result
from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.accumulators.wrappers import nested
from streameval.errors import InputError, MergeError
from streameval.inputs.arrays import Array
from streameval.inputs.labels import only_present
from streameval.inputs.rows import MAX_TOTAL_WEIGHT
from streameval.inputs.settings import bad_setting, read_count
from streameval.state.saving import encoding
from streameval.state.saving.encoding import Arrays, Header
from streameval.state.state import State

# The rows are kept in about this many chunks. A read sorts only the oldest and the newest rows.
_CHUNKS = 8
_LEAST_CHUNK = 2048
_LEAST_STAGE_BYTES = 1 << 16
_NO_ROWS = core.Batch.joined([])


@dataclass(slots=True, eq=False)
class _KeptRows:
    """Rows that never change, and their sorted state once a read has needed it."""

    rows: core.Batch
    state: State | None = None


@dataclass(eq=False, kw_only=True)
class RecentStore(Store):
    """Full chunks, oldest first, and then the `newest` rows. Only the first has expired rows."""

    rows: int
    chunks: tuple[_KeptRows, ...] = ()
    newest: core.Batch = _NO_ROWS
    middle: State | None = None  # the sum of all chunks but the first, once a read has needed it

    @property
    def _chunk_size(self) -> int:
        return min(self.rows, max(_LEAST_CHUNK, self.rows // _CHUNKS))

    @property
    def _held(self) -> int:
        return len(self.chunks) * self._chunk_size + len(self.newest)

    def stage_bytes(self) -> int:
        return min(staging.STAGE_BYTES, max(_LEAST_STAGE_BYTES, self.nbytes() // 2))

    def with_rows(self, batch: core.Batch) -> "RecentStore":
        size, joined = self._chunk_size, core.Batch.joined
        rows = joined([self.newest, batch.slice(max(0, len(batch) - self.rows), len(batch))])
        # Each piece is a copy, so that none keeps a large batch alive.
        starts = range(0, len(rows) + 1, size)
        *full, newest = (rows.slice(at, at + size).compacted() for at in starts)
        chunks = (*self.chunks, *map(_KeptRows, full))
        expired = max(0, len(chunks) * size + len(newest) - self.rows)
        chunks = chunks[expired // size :]
        middle = self.middle if chunks == self.chunks else None
        return self.but(chunks=chunks, newest=newest, middle=middle)

    def with_middle(self) -> "RecentStore":
        """Settled, and with the sum of the middle chunks, each of which is sorted only once."""
        store = self.settled()
        if store.middle:
            return store
        task, states = store.intake.task, []
        for chunk in store.chunks[1:]:
            chunk.state = chunk.state or task.state_of(chunk.rows).sorted()
            states.append(chunk.state)
        return store.but(middle=task.empty_state().joined(states).sorted())

    def kept(self, chunks: int | None = None) -> core.Batch:
        """The rows of so many chunks and the newest, without those that have expired."""
        first, *rest = *(chunk.rows for chunk in self.chunks[:chunks]), self.newest
        return core.Batch.joined([first.slice(max(0, self._held - self.rows), len(first)), *rest])

    def emptied(self) -> "RecentStore":
        return RecentStore(intake=self.intake.emptied(), rows=self.rows)

    def merged(self, other: "RecentStore") -> NoReturn:
        raise MergeError("Recent cannot merge, since the order of the rows is unknown: use Window")

    def content(self) -> tuple[Header, Arrays]:
        rows, labels = self.kept(), list(self.intake.found_labels)
        truth, output = rows.truth(), rows.output()
        if self.intake.task.KIND is core.Kind.CONFUSION:
            truth, output = truth.astype(np.int64), output.astype(np.int64)
            if labels:
                labels, new_ids = only_present(labels, np.union1d(truth, output))
                truth, output = new_ids[truth], new_ids[output]
            output = encoding.compact(output)
        return {"labels": labels}, {"rows.truth": encoding.compact(truth), "rows.output": output}

    def restored(self, content: Header, arrays: Arrays) -> "RecentStore":
        intake = self.intake
        kind, width = intake.task.KIND, intake.task.scores_per_row
        truth, stored = encoding.read_integers(arrays["rows.truth"]), arrays["rows.output"]
        output: Array | core.Ids
        if kind is core.Kind.CONFUSION:
            output = core.Ids(encoding.read_integers(stored))
        else:
            output = encoding.read_scores(stored).reshape(-1, width)
        # The positive label of a binary task has id 0, and is saved as 1.
        ids = 1 - truth if kind is core.Kind.BINARY else truth
        ids = ids.reshape(-1, width if kind is core.Kind.MULTILABEL else 1)
        stage = self.stage.opened(intake.rules, core.UNLIMITED, MAX_TOTAL_WEIGHT)
        refusal = stage.add_arrays(core.Ids(ids), output)
        encoding.require(not refusal and len(stage) == len(ids) <= self.rows, "rows")
        return self.but(stage=stage).flushed()

    def summary(self) -> str:
        return phrases.rows(min(self.rows, self._held))

    def nbytes(self) -> int:
        return self.newest.nbytes + sum(chunk.rows.nbytes for chunk in self.chunks)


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
        template = nested.empty_copy(template, TaskAccumulator, f"a {nested.CLASSIFIERS}")
        intake = nested.intake_of(template).wrapped(None, keeps_rows=True)
        if intake.setup.has_own_formulas:
            fault = f"the template must be a {nested.CLASSIFIERS}"
            raise bad_setting("template", fault, f"for {template._KIND}, use Window")
        if intake.task.max_bytes:
            fault = "Recent keeps its rows and is exact"
            raise bad_setting("max_bytes", fault, "leave max_bytes out")
        super().__init__(template, RecentStore(intake=intake, rows=read_count("rows", rows, 1)))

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
        if sample_weight is not None:
            raise InputError("Recent counts rows, so it takes no sample_weight")
        output = nested.flat_output(y_score, y_pred, class_axis, flatten)
        if self._stage.add(y_true, output, None, mask):
            columns = self._columns(y_true, y_score, y_pred, class_axis, flatten)
            self._update(Call(columns, None, mask))

    def compute(self) -> Result:
        """The template's result over the rows kept. Only the oldest and newest are sorted anew."""
        store = self._change(RecentStore.with_middle)
        state = cast(State, store.middle) + store.intake.task.state_of(store.kept(1))
        return cast(Result, store.intake.result(state))
