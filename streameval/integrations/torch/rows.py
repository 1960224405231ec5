"""One rank's rows of an epoch, as `Metric` and the Lightning callback keep them."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from streameval.accumulators.base import Accumulator
from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.errors import InputError
from streameval.inputs.argmax import are_per_class
from streameval.integrations.templates import called_with, first_argument, task_of
from streameval.integrations.torch.buffer import DeviceBuffer
from streameval.integrations.torch.collectives import Group, has_several_ranks
from streameval.integrations.torch.syncing import RowFacts, merge_ranks

# The first values of the first batches show whether ranks with equal states had the same rows.
_SAMPLED_COLUMNS = 32
_SAMPLED_VALUES = 256


class RankRows:
    """With several ranks, a refusal waits for `merged`, where all ranks learn of it together."""

    def __init__(self, template: Accumulator) -> None:
        self._template = template
        self._first = first_argument(template)
        self.own: Any = template.copy()
        self.restored: Accumulator | None = None  # the rows of all ranks, from a checkpoint
        self._buffer = DeviceBuffer(self.own)
        self._sample: list[Any] = []
        self.refusal = ""

    def add(self, batch: dict[str, Any]) -> None:
        """Keep the arguments of an `update`, without waiting for their device."""
        try:
            if batch:
                called_with(self._buffer.update, self._first, self._read(batch))
        except InputError as error:
            self.refuse(error)

    def add_and_compute(self, batch: dict[str, Any]) -> Any:
        """Count a batch now, and return its own result. A refusal is raised at once."""
        if not batch:
            return self._template.compute()
        batch = self._read(batch)
        if isinstance(self.own, TaskAccumulator):
            return called_with(self.own, self._first, batch)
        alone: Any = self._template.copy()
        for total in alone, self.own:
            called_with(total.update, self._first, batch)
        return alone.compute()

    def refuse(self, error: InputError) -> None:
        """Raise the error now, or later if that would leave other ranks waiting for this one."""
        if not has_several_ranks():
            raise error
        self.refusal = self.refusal or str(error)

    def _read(self, batch: dict[str, Any]) -> dict[str, Any]:
        if len(self._sample) < _SAMPLED_COLUMNS and has_several_ranks():
            self._sample += [_head(batch[self._first]), _head(_output(batch))]
        if self._is_prediction(batch):
            return {("y_pred" if name == "y_score" else name): batch[name] for name in batch}
        return batch

    def _is_prediction(self, batch: Mapping[str, Any]) -> bool:
        """Whether what came as `y_score`, perhaps by position, is what the task calls `y_pred`."""
        task = task_of(self._template)
        if "y_score" not in batch or "y_pred" in batch or "y_pred" not in task.ARGUMENTS:
            return False
        if "y_score" not in task.ARGUMENTS:
            return True
        return task.KEEPS_ARGMAX and _holds_labels(batch)

    def flush(self) -> None:
        """Count the batches that wait, so that `own` has all of this rank's rows."""
        try:
            self._buffer.flush()
        except InputError as error:
            self.refuse(error)

    def _checked(self) -> dict[None, Accumulator]:
        """A refusal is raised once, and the other batches still count."""
        self.flush()
        refusal, self.refusal = self.refusal, ""
        if refusal:
            raise InputError(refusal)
        return {None: self.own}

    def with_restored(self, rows: Accumulator) -> Accumulator:
        """These rows and those of the checkpoint."""
        return rows if self.restored is None else self.restored + rows

    def merged(
        self, share: int | None, why_undefined: str, group: Group = None
    ) -> tuple[Accumulator, str]:
        """The rows of all ranks, and why their figures are undefined, if any rank has a reason."""
        digest = 0 if share is not None else zlib.crc32(repr(_on_host(self._sample)).encode())
        facts = RowFacts(share, digest, why_undefined)
        totals, reason = merge_ranks(self._checked, facts, group)
        return self.with_restored(totals[None]), reason


def _output(batch: Mapping[str, Any]) -> Any:
    return batch.get("y_score", batch.get("y_pred", batch.get("ranked")))


def _head(column: object) -> Any:
    if isinstance(column, torch.Tensor) and column.layout == torch.strided:
        return column.detach().reshape(-1)[:_SAMPLED_VALUES].clone()
    if isinstance(column, Mapping):
        return _head(list(column.values()))
    if isinstance(column, list | tuple):  # its items may be tensors, whose text waits for a device
        return [_head(item) for item in column[:_SAMPLED_VALUES]]
    return repr(column)


def _on_host(sample: Any) -> Any:
    if isinstance(sample, list):
        return list(map(_on_host, sample))
    return sample.tolist() if isinstance(sample, torch.Tensor) else sample


def _holds_labels(batch: Mapping[str, Any]) -> bool:
    """Whether `y_score` has a predicted label per row."""
    if batch.get("class_axis") is not None:
        return False
    scores = batch["y_score"]
    try:
        shaped = scores if hasattr(scores, "shape") else np.asarray(scores)
        return not are_per_class(shaped, np.shape(batch["y_true"]))
    except (
        ValueError,
        TypeError,
        RuntimeError,
    ):  # ragged lists, which `update` reads, or refuses in its own words
        return False
