"""A task's metrics per slice, fold or query."""

from collections.abc import Collection, Sequence
from typing import Any, Self

from streameval.accumulators.base import Accumulator, from_settings
from streameval.accumulators.binary import Binary
from streameval.accumulators.task import Task
from streameval.errors import InputError
from streameval.inputs.arrays import describe, to_array
from streameval.inputs.labels import Label, Vocabulary, in_sorted_order, mixed_kinds
from streameval.inputs.settings import read_count, read_label
from streameval.metrics.groups import GroupedBinaryResult, GroupedResult
from streameval.state.archive import Arrays, Header
from streameval.state.encoding import require
from streameval.state.state import State

_MOST_GROUPS = 2**31 - 1


class Grouped(Accumulator, saved_as="Grouped"):
    """What `template` keeps, for each group. All groups share flat arrays, so cost follows rows.

    The template is an empty `Confusion`, `Binary`, `Multiclass` or `Multilabel`, and is left as it
    is. Its `max_bytes` is per group. Groups are integers or strings, found as they come.
    """

    _groups: Vocabulary

    def __init__(self, template: Task, *, max_groups: int = 1_000_000) -> None:
        super().__init__()
        if not isinstance(template, Task):
            raise InputError(
                "the template must be a Confusion, Binary, Multiclass or Multilabel, "
                f"not {describe(template)}"
            )
        self._task = template.copy()
        if self._task._weight:
            raise InputError("the template holds rows, which belong to no group: pass an empty one")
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
        if (y_score is None) == (y_pred is None):
            raise InputError("pass y_score or, for Confusion, y_pred")
        output, given = y_pred if y_score is None else y_score, to_array("group", group)
        with self._lock:
            batch, rows, labels = self._task._check(y_true, output, sample_weight, mask, given)
            new: dict[Label, int] = {}
            names = rows.take(rows.align("group", given))
            ids = self._groups.encode(rows, "group", names, new, self._objection)
            self._task._accept(batch._replace(groups=ids), labels)
            self._add_groups(new)

    def add_missed(self, n: int, *, group: Label) -> None:
        """Count `n` positives of a group that never got a score. For a `Binary` template."""
        if not isinstance(self._task, Binary):
            raise InputError(f"add_missed needs a Binary template, not {self._task._KIND}")
        n, name = read_count("n", n), read_label("group", group)
        with self._lock:
            known = self._groups.id_of(name)
            if known is None and (problem := self._objection(name, ())):
                raise InputError(f"group {describe(name)} {problem}")
            self._task._add_missed(n, len(self._groups) if known is None else known)
            if known is None and n:
                self._add_groups([name])

    def compute(self) -> GroupedResult:
        """An immutable snapshot of the metrics, each computed when it is first read."""
        with self._lock:
            names, state = self._sorted()
            read = self._task._reader()
        if isinstance(self._task, Binary):
            return GroupedBinaryResult(state, names, read, self._task._thresholds)
        return GroupedResult(state, names, read)

    def _sorted(self) -> tuple[list[Label], State]:
        """Number the groups in the order of their names, and keep it so for the next read."""
        names, places = in_sorted_order(self._groups.names)
        state = self._task._settled()
        renumbered = state.regrouped(places)
        if renumbered is not state:
            self._groups, self._task._state = Vocabulary(names), renumbered
        return names, renumbered

    def _add_groups(self, names: Collection[Label]) -> None:
        if names:
            self._groups.extend(names)
            self._task._group_count = len(self._groups)
            self._task._retune()

    def _rename_groups(self, names: Sequence[Label]) -> None:
        """Give each group a new name, in the order of the old ones. Namesakes are pooled."""
        self._groups = Vocabulary(list(dict.fromkeys(names)))
        self._task._state = self._task._settled().regrouped(self._groups.ids_of(names))

    def _objection(self, name: Label, new: Sequence[Label]) -> str | None:
        if isinstance(name, float):
            return "is neither an integer nor a string"
        if len(self._groups) + len(new) >= self._max_groups:
            return (
                f"would be one group more than max_groups={self._max_groups:,} allows. "
                "Is the key a row id? If not, raise max_groups"
            )
        return mixed_kinds(name, (self._groups.names or new or [name])[0])

    @property
    def nbytes(self) -> int:
        """The bytes of data kept."""
        with self._lock:
            return self._task.nbytes + self._groups.nbytes

    def _settings(self) -> dict[str, Any]:
        template = {"class": self._task._KIND, "settings": self._task._settings()}
        return {"template": template, "max_groups": self._max_groups}

    @classmethod
    def _from_settings(cls, settings: dict[str, Any]) -> Self:
        template = from_settings(settings["template"]["class"], settings["template"]["settings"])
        return super()._from_settings(settings | {"template": template})

    def _require_mergeable(self, other: Accumulator) -> None:
        super()._require_mergeable(other)
        assert isinstance(other, Grouped)
        self._task._require_mergeable(other._task)

    def _clear(self) -> None:
        self._task._group_count = 1
        self._task.reset()
        self._groups = Vocabulary()

    def _detach(self) -> None:
        self._task = self._task.copy()
        self._groups = self._groups.copy()

    def _absorb(self, other: Self) -> None:
        names = other._groups.names
        new = self._groups.admit(names, self._objection, "group")
        state = other._task._settled().regrouped(self._groups.ids_of(names, new))
        self._task._absorb_state(other._task, state)
        self._add_groups(new)

    def _content(self) -> tuple[Header, Arrays]:
        names, state = self._sorted()
        content, arrays = self._task._content_of(state)
        return content | {"groups": names}, arrays

    def _restore(self, content: Header, arrays: Arrays) -> None:
        names = [read_label("a group", name) for name in content["groups"]]
        require(names == sorted(set(names)), "groups")
        self._add_groups(self._groups.admit(names, self._objection, "group"))
        self._task._restore(content, arrays, len(names))

    def _call(self) -> str:
        return f"Grouped({self._task._call()})"

    def _summary(self) -> str:
        with self._lock:
            return f"{self._task._summary()} in {len(self._groups):,} groups"
