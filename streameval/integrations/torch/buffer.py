"""Batches that stay on their device until they are needed."""

import copy
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from typing import Any, Generic

import torch

from streameval.accumulators.tasks.base import TaskAccumulator
from streameval.errors import InputError
from streameval.inputs.argmax import Argmax, are_per_class, argmax
from streameval.inputs.settings import read_count
from streameval.integrations.templates import Acc, task_of

_MOST_BATCHES = 4096
_BYTES_PER_ITEM = 8


class DeviceBuffer(Generic[Acc]):
    """Keeps batches on their device, so that a step need not wait for it, and updates in bulk.

    It flushes by itself once it holds `max_bytes`. A bad batch is only noticed at a flush.
    For `Confusion` and `Spans` it holds only the argmax of scores.
    """

    def __init__(self, acc: Acc, *, max_bytes: int = 1 << 26) -> None:
        self._acc = acc
        self._max_bytes = read_count("max_bytes", max_bytes)
        self._batches: deque[dict[int | str, Any]] = deque()
        self._bytes, self._fields = 0, task_of(acc).FIELDS_READ
        # The arguments that may be scores of which only the argmax counts.
        self._reducible: tuple[int | str, ...] = ()
        if task_of(acc).KEEPS_ARGMAX:  # whose own `update` has `y_pred` in the second place
            self._reducible = ("y_score",) if isinstance(acc, TaskAccumulator) else ("y_score", 1)

    def update(self, *arguments: Any, **keywords: Any) -> None:
        """Takes what the accumulator's `update` takes, and keeps a copy."""
        batch: dict[Any, Any] = dict(enumerate(arguments))
        batch.update(keywords)
        truth, axis = batch.get(0, batch.get("y_true")), batch.get("class_axis")
        for key, value in batch.items():
            is_reducible = key in self._reducible and isinstance(value, torch.Tensor)
            if is_reducible and _has_classes(value, truth, axis):
                batch[key] = argmax(value, axis)
                self._bytes += batch[key].best.nbytes
            else:
                batch[key] = self._copy_of(value)
        self._batches.append(batch)
        if self._bytes >= self._max_bytes or len(self._batches) >= _MOST_BATCHES:
            self.flush()

    def _copy_of(self, value: Any) -> Any:
        """Lists and dicts may hold tensors, as those of an image do. It counts the bytes too."""
        if type(value) in (str, int, float):
            self._bytes += _BYTES_PER_ITEM
            return value
        if isinstance(value, list | tuple) and not isinstance(value, Argmax):
            items = [self._copy_of(item) for item in value]
            return items if isinstance(value, list) else tuple(items)
        if isinstance(value, Mapping):
            read = self._fields or value  # an image's masks, which nothing reads, are large
            return {name: self._copy_of(item) for name, item in value.items() if name in read}
        self._bytes += getattr(value, "nbytes", 0)
        return value.detach().clone() if isinstance(value, torch.Tensor) else copy.deepcopy(value)

    def flush(self) -> Acc:
        """Update the accumulator and return it.

        If batches are refused, all the others still count, and the first refusal is raised.
        After any other error, such as a failed copy, the batches not yet counted are still held.
        """
        batches, count = self._batches, len(self._batches)
        _move_to_host(batches)
        refused: list[tuple[int, Exception]] = []
        for number in range(count):
            keywords: dict[Any, Any] = batches[0].copy()
            arguments = [keywords.pop(key) for key in batches[0] if isinstance(key, int)]
            try:
                self._acc.update(*arguments, **keywords)  # type: ignore[attr-defined]
            except (InputError, TypeError) as error:
                refused.append((number, error))
            batches.popleft()
        self._bytes = 0
        if refused:
            number, cause = refused[0]
            raise InputError(
                f"{len(refused)} of {count} buffered batches refused, and the others "
                f"counted. Batch {number}: {cause}"
            ) from cause
        return self._acc

    def compute(self) -> Any:
        """Flush, and return the accumulator's result."""
        return self.flush().compute()


def _has_classes(output: torch.Tensor, truth: Any, class_axis: object) -> bool:
    return class_axis is not None or (
        hasattr(truth, "shape") and are_per_class(output, truth.shape)
    )


def _content(value: Any) -> Any:
    return value.best if isinstance(value, Argmax) else value


def _move_to_host(batches: Iterable[dict[int | str, Any]]) -> None:
    """One transfer per device and dtype. Batches keep their shapes, so each is checked alone."""
    places = defaultdict(list)
    for batch in batches:
        for key, value in batch.items():
            if isinstance(tensor := _content(value), torch.Tensor):
                places[tensor.device, tensor.dtype].append((batch, key))
    for alike in places.values():
        tensors = [_content(batch[key]) for batch, key in alike]
        joined = torch.cat([tensor.reshape(-1) for tensor in tensors]).cpu()
        pieces = torch.split(joined, [tensor.numel() for tensor in tensors])
        for (batch, key), tensor, piece in zip(alike, tensors, pieces, strict=True):
            held, moved = batch[key], piece.reshape(tensor.shape)
            batch[key] = held._replace(best=moved) if isinstance(held, Argmax) else moved
