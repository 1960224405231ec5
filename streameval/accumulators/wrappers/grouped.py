"""A task's metrics per slice, fold or query."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any, Self

from streameval.accumulators.stage import Batch
from streameval.accumulators.task import Task
from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.tasks.confusion import Confusion
from streameval.accumulators.wrappers.nested import TASKS, Nested, empty_copy, one_output
from streameval.errors import InputError, Problem
from streameval.inputs.arrays import Array, describe, to_array
from streameval.inputs.labels import Label, Vocabulary, in_sorted_order, key_objection
from streameval.inputs.rows import Rows
from streameval.inputs.settings import read_count, read_label
from streameval.metrics import text
from streameval.metrics.groups import GroupedResult, grouped_result
from streameval.state.saving.encoding import Arrays, Header, require
from streameval.state.state import State

_MOST_GROUPS = 2**31 - 1


class Grouped(Nested, saved_as="Grouped"):
    """What `template` keeps, for each group. All groups share flat arrays, so cost follows rows.

    The template is an empty `Confusion`, `Binary`, `Multiclass` or `Multilabel`, and is left as it
    is. Its `max_bytes` is per group. Groups are integers or strings, found as they come.
    """

    _template: Task
    _groups: Vocabulary

    def __init__(self, template: Task, *, max_groups: int = 1_000_000) -> None:
        super().__init__()
        self._template = empty_copy(template, Task, f"a {TASKS}")
        self._max_groups = read_count("max_groups", max_groups, 1, _MOST_GROUPS)
        self._clear()

    def update(
        self,
        y_true: Any,
        y_score: Any = None,
        *,
        group: Any,
        y_pred: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
    ) -> None:
        """The template's `update`, with a `group` for each row or one for the whole batch."""
        output, keys = one_output(y_score, y_pred), {"group": to_array("group", group)}
        with self._lock:
            batch, rows, labels = self._template._check(y_true, output, sample_weight, mask, keys)
            new: dict[Label, int] = {}
            self._template._accept(self._with_groups(batch, rows, keys["group"], new), labels)
            self._add_groups(new)

    def _with_groups(self, batch: Batch, rows: Rows, group: Array, new: dict[Label, int]) -> Batch:
        names = rows.take(rows.align("group", group))
        return batch._replace(
            groups=self._groups.encode(rows, "group", names, new, self._objection)
        )

    def add_missed(self, n: int, *, group: Label) -> None:
        """Count `n` positives of a group that never got a score. For a `Binary` template."""
        if not isinstance(self._template, Binary):
            raise InputError(f"add_missed needs a Binary template, not {self._template._KIND}")
        n, name = read_count("n", n), read_label("group", group)
        with self._lock:
            known = self._groups.id_of(name)
            if known is None and (problem := self._objection(name, ())):
                raise InputError(problem.about(f"group {describe(name)}"))
            self._template._add_missed(n, len(self._groups) if known is None else known)
            if known is None and n:
                self._add_groups([name])

    def compute(self) -> GroupedResult:
        """An immutable snapshot of the metrics, each computed when it is first read."""
        with self._lock:
            state, read = self._sorted()[1], self._reader()
        return read(state)

    def _reader(self) -> Callable[[State], GroupedResult]:
        task = self._template
        thresholds = task._thresholds if isinstance(task, Binary) else None
        names = tuple(self._groups.names)
        return partial(
            grouped_result, groups=names, result_of=task._reader(), thresholds=thresholds
        )

    def _sorted(self) -> tuple[list[Label], State]:
        """Number the groups in the order of their names, and keep it so for the next read."""
        names, places = in_sorted_order(self._groups.names)
        state = self._template._settled()
        renumbered = state.regrouped(places)
        if renumbered is not state:
            self._groups, self._template._state = Vocabulary(names), renumbered
        return names, renumbered

    def _add_groups(self, names: Collection[Label]) -> None:
        if names:
            self._groups.extend(names)
            self._template._group_count = len(self._groups)
            self._template._retune()

    def _rename_groups(self, names: Sequence[Label]) -> None:
        """Give each group a new name, in the order of the old ones. Namesakes are pooled."""
        self._groups = Vocabulary(list(dict.fromkeys(names)))
        self._template._state = self._template._settled().regrouped(self._groups.ids_of(names))

    def _rename_labels(self, new: Mapping[Label, Label]) -> Array:
        assert isinstance(self._template, Confusion)
        return self._template._rename_labels(new)

    def _objection(self, name: Label, new: Sequence[Label]) -> Problem | None:
        if len(self._groups) + len(new) >= self._max_groups:
            return Problem(
                "too_many_groups",
                f"would be one group more than max_groups={self._max_groups:,} allows",
                "Is the key a row id? If not, raise max_groups",
                "max_groups",
                separator=". ",
            )
        return key_objection(name, self._groups.names or new)

    @property
    def nbytes(self) -> int:
        """The bytes of data kept."""
        with self._lock:
            return self._template.nbytes + self._groups.nbytes

    def _settings(self) -> dict[str, Any]:
        return self._template_setting() | {"max_groups": self._max_groups}

    def _clear(self) -> None:
        self._template._group_count = 1
        self._template.reset()
        self._groups = Vocabulary()

    def _detach(self) -> None:
        self._template = self._template.copy()
        self._groups = self._groups.copy()

    def _absorb(self, other: Self) -> None:
        names = other._groups.names
        new = self._groups.admit(names, self._objection, "group")
        state = other._template._settled().regrouped(self._groups.ids_of(names, new))
        self._template._absorb_state(other._template, state)
        self._add_groups(new)

    def _content(self) -> tuple[Header, Arrays]:
        names, state = self._sorted()
        content, arrays = self._template._content_of(state)
        return content | {"groups": names}, arrays

    def _restore(self, content: Header, arrays: Arrays) -> None:
        self._template._restore(content, arrays, self._restore_groups(content))

    def _restore_groups(self, content: Header) -> int:
        names = [read_label("a group", name) for name in content["groups"]]
        require(names == sorted(set(names)), "groups")
        self._add_groups(self._groups.admit(names, self._objection, "group"))
        return len(names)

    def _summary(self) -> str:
        with self._lock:
            return f"{self._template._summary()} in {text.counted(len(self._groups), 'group')}"
