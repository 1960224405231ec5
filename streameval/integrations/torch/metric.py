"""A module that gives the figures of all ranks, for loops written as for torchmetrics."""

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch.nn.modules.module import _IncompatibleKeys

from streameval.accumulators.base import Accumulator
from streameval.errors import InputError, warn
from streameval.inputs.arrays import describe
from streameval.inputs.settings import bad_setting
from streameval.integrations.templates import (
    first_argument,
    judges_outputs,
    read_keys,
    read_template,
)
from streameval.integrations.torch.collectives import has_several_ranks
from streameval.integrations.torch.following import LoaderFollower
from streameval.integrations.torch.padding import batch_length, without_last
from streameval.integrations.torch.rows import RankRows
from streameval.results.base import Number


class MetricCheckpoint(NamedTuple):
    """Saves the rows of all ranks, so every rank must call both, and one may write the file."""

    state_dict: Callable[[], dict[str, Any]]
    load_state_dict: Callable[[Mapping[str, Any]], None]


class Metric(torch.nn.Module):
    """Keeps a loop's batches, and gives the figures that one process would get from all the rows.

    `template` is an empty accumulator. `keys` and `prefix` are those of `to_dict`. The rows that
    a sampler repeats to even out the ranks are dropped. Those of Accelerate are found unaided. For
    any other sampler pass the `loader`, or `loader=False` if no rows are repeated.

    >>> import streameval as se
    >>> metric = Metric(se.Binary(), ["count", "recall"], prefix="val_")
    >>> metric.update(torch.tensor([1, 0]), torch.tensor([0.9, 0.2]))
    >>> metric(torch.tensor([1]), torch.tensor([0.4]))
    {'val_count': 1, 'val_recall': 0.0}
    >>> metric.compute()
    {'val_count': 3, 'val_recall': 0.5}
    """

    def __init__(
        self,
        template: Accumulator,
        keys: Iterable[str] | None = None,
        *,
        loader: Any = None,
        prefix: str = "",
    ) -> None:
        super().__init__()
        if not isinstance(prefix, str):
            raise bad_setting("prefix", f"prefix must be a string, not {describe(prefix)}")
        self._template = read_template(template)
        self._keys, self._prefix = read_keys(self._template, keys), prefix
        self._first = first_argument(self._template)
        self._rows = RankRows(self._template)
        self._follower = LoaderFollower(loader)

    @property
    def loader(self) -> Any:
        """The loader whose batches the updates are. It may be set between passes."""
        return self._follower.loader

    @loader.setter
    def loader(self, loader: Any) -> None:
        if loader is not self.loader:
            self._follower = LoaderFollower(loader)

    def update(self, y_true: object = None, y_score: object = None, **others: Any) -> None:
        """Keep a batch, without waiting for its device. It takes the template's arguments.

        A bad batch is refused later, at the latest by `compute`, and the others still count.
        """
        self._rows.add(self._real_rows(y_true, y_score, others))

    def forward(
        self, y_true: object = None, y_score: object = None, **others: Any
    ) -> dict[str, Number]:
        """`update`, and return the values of this batch on this rank. It waits for the device."""
        return self._values(self._rows.add_and_compute(self._real_rows(y_true, y_score, others)))

    def _real_rows(self, y_true: object, y_score: object, others: dict[str, Any]) -> dict[str, Any]:
        batch = {self._first: y_true, **others}
        if batch[self._first] is None:
            raise InputError(f"update needs {self._first}")
        if y_score is not None:
            if not judges_outputs(self._template):
                raise TypeError(f"update takes only {self._first} by position: pass sample_weight=")
            batch["y_score"] = y_score
        length = batch_length(batch[self._first])
        return without_last(batch, length, self._follower.padding_in(length))

    def _values(self, result: Any) -> dict[str, Number]:
        values: dict[str, Number] = result.to_dict(self._keys, self._prefix)
        return values

    def _merged(self) -> tuple[Accumulator, str]:
        return self._rows.merged(self._follower.share, self._follower.why_undefined)

    def compute(self) -> dict[str, Number]:
        """The values of all ranks since the last `reset`. Every rank must call it."""
        total, why_undefined = self._merged()
        values = self._values(total.compute())
        if why_undefined:
            warn(f"the figures are undefined: {why_undefined}")
            return dict.fromkeys(values, math.nan)
        return values

    def result(self) -> Any:
        """The whole result of all ranks since the last `reset`. Every rank must call it."""
        total, why_undefined = self._merged()
        if why_undefined:
            raise InputError(why_undefined)
        return total.compute()

    def reset(self) -> None:
        """Forget all rows."""
        self._rows = RankRows(self._template)
        self._follower.restart()

    @property
    def checkpoint(self) -> MetricCheckpoint:
        """For Accelerate's `register_for_checkpointing`: it saves the rows of all ranks."""
        return MetricCheckpoint(self._save_all_ranks, self._load_all_ranks)

    def state_dict(self, *arguments: Any, **keywords: Any) -> Any:
        """Nothing as part of a model's. Called on the metric itself, the rows of this rank."""
        if arguments or keywords.get("destination") is not None:
            return super().state_dict(*arguments, **keywords)
        self._rows.flush()
        rows = self._rows.own
        if not has_several_ranks() or dist.get_rank() == 0:
            rows = self._rows.with_restored(rows)
        return {} if rows == self._template else self._with_position(rows)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        """Replace this rank's rows with those that `state_dict` gave."""
        rows = RankRows(self._template)
        if state_dict:
            rows.own.load_state_dict(state_dict)
        self._resume(rows, state_dict)
        return _IncompatibleKeys([], [])

    def _save_all_ranks(self) -> dict[str, Any]:
        return self._with_position(self._merged()[0])

    def _load_all_ranks(self, state_dict: Mapping[str, Any]) -> None:
        rows = RankRows(self._template)
        rows.restored = self._template.copy()
        rows.restored.load_state_dict(state_dict)
        self._resume(rows, state_dict)

    def _with_position(self, rows: Accumulator) -> dict[str, Any]:
        return {**rows.state_dict(), "rows_left": self._follower.rows_left}

    def _resume(self, rows: RankRows, state_dict: Mapping[str, Any]) -> None:
        self._rows, self._follower = rows, LoaderFollower(self.loader)
        self._follower.rows_left = state_dict.get("rows_left")
