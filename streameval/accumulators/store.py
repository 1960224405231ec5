"""All that an accumulator holds, and the one way in which rows get there."""

import math
from abc import ABC, abstractmethod
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from streameval import core
from streameval.accumulators.call import Call
from streameval.accumulators.intake import Intake, add_weight
from streameval.core import Refusal
from streameval.inputs.rows import MAX_TOTAL_WEIGHT
from streameval.state.base import BaseState
from streameval.state.saving.encoding import Arrays, Header


@dataclass(eq=False, kw_only=True)
class Store(ABC):
    """Rows wait on the `stage`, and are flushed in bulk into the fields that a subclass adds.

    No field is ever assigned: each change makes a new store. Stores are not frozen only because
    frozen ones are slow to make.

    The stage of an accumulator's present store may be open. `update` then adds rows to it in place,
    and runs no other code. Where the stage refuses them, `updated` removes the cause and offers
    them again. The stage is closed before any method of the store is called.
    """

    intake: Intake
    stage: core.Stage = field(default_factory=core.Stage)
    weight: float = 0  # of all the rows that ever came, except those on the stage
    # Each shard's name, and the fingerprint of what was saved under it.
    shards: ChainMap[str, str] = field(default_factory=ChainMap)
    # How many rows have cast doubt on the task's settings. None once a row has borne them out.
    doubts: int | None = 0

    def but(self, **changes: Any) -> Self:
        """Like `dataclasses.replace`, in a quarter of its time."""
        twin = object.__new__(type(self))
        twin.__dict__ = self.__dict__ | changes
        return twin

    def updated(self, call: Call, batches: list[core.Batch] | None = None) -> Self:
        """With the rows of a call, and as a rule an open stage. The rows also go into `batches`."""
        store, most_bytes = self, None
        while True:
            stage = store._opened(most_bytes)
            refusal = stage.add_arrays(*store.intake.numbers(call))
            if not refusal:
                break
            if refusal != Refusal.FULL:
                intake = store.intake.admitted(call, Refusal(refusal), stage.positions)
                store = store.but(intake=intake)
            elif len(store.stage):
                store = store.flushed()
            else:  # the call has more rows than a stage may keep
                most_bytes = core.UNLIMITED
        if batches is not None:
            batches.append(stage.last_batch)
        doubts = store.doubts
        if doubts is not None:
            doubts = store.intake.task.doubts_after(
                stage.rows.slice(len(store.stage), len(stage)), doubts
            )
        store = store.but(stage=stage, doubts=doubts)
        if most_bytes is not None:
            store = store.flushed()
            store = store.but(stage=store._opened())
        if doubts is not None:  # so that the next rows come this way too
            store.stage.close()
        return store

    def with_missed_rows(self, every: Call, counted: Call) -> Self:
        """With the `counted` rows, less their predictions. `every` row has its label checked."""
        blank, intake = self.emptied(), self.intake
        if every is not counted:
            intake = replace(intake, labels=blank.but(intake=intake).updated(every).intake.labels)
        rows: Any = blank.but(intake=intake).updated(counted).settled()
        add_weight(self.weight + self.stage.weight, rows.weight)
        missed = rows.translated(rows.intake, rows.intake.without_predictions)
        return self.but(intake=rows.intake).merged(missed)

    def _opened(self, most_bytes: int | None = None) -> core.Stage:
        most_bytes = max(0, self.stage_bytes()) if most_bytes is None else most_bytes
        most_weight = max(0, MAX_TOTAL_WEIGHT - math.ceil(self.weight))
        return self.stage.opened(self.intake.rules, most_bytes, most_weight)

    def settled(self) -> Self:
        """With nothing left that waits to be flushed."""
        return self.flushed() if len(self.stage) else self

    def flushed(self) -> Self:
        """With an empty stage."""
        rows, weight = self.stage.rows, self.weight + self.stage.weight
        store = self.but(stage=self.stage.emptied(), weight=weight)
        return store.with_rows(rows) if len(rows) else store

    @abstractmethod
    def with_rows(self, batch: core.Batch) -> Self:
        """With rows that have left the stage. There are some, and `weight` has them already."""

    def with_states(self, states: Mapping[int, BaseState]) -> Self:
        """With rows that a task has reduced itself, by step. Rows with no time have step 0."""
        raise NotImplementedError

    def with_room_for_groups(self, coming: int) -> Self:
        """Without the groups that it need no longer know, if so many more might not fit."""
        return self

    @abstractmethod
    def stage_bytes(self) -> int:
        """The memory that rows may take while they wait."""

    @abstractmethod
    def emptied(self) -> Self:
        """The same settings, with no rows and no shards."""

    @abstractmethod
    def merged(self, other: Self) -> Self:
        """With the rows of a settled store whose settings agree."""

    @abstractmethod
    def content(self) -> tuple[Header, Arrays]:
        """The canonical encoding of a settled store's rows."""

    def with_given(self, given: frozenset[str]) -> Self:
        """With these as the settings that were passed at their defaults: see `Task.given`."""
        task = self.intake.task
        if given == task.given:
            return self
        return self.but(intake=replace(self.intake, task=replace(task, given=given)))

    def with_names(self, content: Header) -> Self:
        """Of an empty store: with the labels and groups that a saved `content` lists."""
        return self.but(intake=self.intake.restored(content))

    @abstractmethod
    def restored(self, content: Header, arrays: Arrays) -> Self:
        """The inverse of `content`, called on what `with_names` gave."""

    @abstractmethod
    def summary(self) -> str:
        """How much a settled store holds, in words."""

    @abstractmethod
    def nbytes(self) -> int:
        """The bytes of data in a settled store."""
