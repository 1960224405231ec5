"""PyTorch: merging across ranks, the sampler's padding, and batches that stay on the device."""

import copy
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Generic

from streameval.accumulators.merging import merge
from streameval.accumulators.tasks.confusion import Confusion
from streameval.accumulators.wrappers.nested import innermost
from streameval.errors import InputError
from streameval.extras import needs
from streameval.inputs.argmax import Argmax, are_per_class, argmax
from streameval.inputs.settings import read_count
from streameval.integrations.templates import Acc

with needs("torch"):
    import torch
    import torch.distributed as dist
    from torch.utils.data import DistributedSampler

__all__ = ["DeviceBuffer", "padding_mask", "sync"]

_MOST_BATCHES = 4096


def sync(acc: Acc, group: "dist.ProcessGroup | None" = None, *, compress: bool = False) -> Acc:
    """The merge of every rank's accumulator, on every rank. The local one is left as it is.

    All ranks of the group must call it. It makes the same two collectives whatever they hold.
    With `compress`, this rank sends its state compressed. Outside a distributed run it returns a
    copy.
    """
    if not (dist.is_available() and dist.is_initialized()):
        return acc.copy()
    if dist.get_rank(group) < 0:
        raise InputError("this rank is not a member of the group")
    # Such as "cpu:gloo,cuda:gloo", or "cuda:nccl", which cannot send from the CPU.
    devices = [pair.partition(":")[0] for pair in dist.get_backend_config(group).split(",")]
    device = torch.device("cpu" if "cpu" in devices else devices[0])

    own = torch.frombuffer(bytearray(acc.to_bytes(compress=compress)), dtype=torch.uint8)
    sizes = [int(size) for size in _all_gather(torch.tensor([len(own)], device=device), group)]
    padded = torch.zeros(max(sizes), dtype=torch.uint8, device=device)
    padded[: len(own)] = own
    states = zip(_all_gather(padded, group), sizes, strict=True)
    total: Acc = merge(state[:size].cpu().numpy().tobytes() for state, size in states)
    return total


def _all_gather(tensor: torch.Tensor, group: "dist.ProcessGroup | None") -> list[torch.Tensor]:
    gathered = [torch.empty_like(tensor) for _ in range(dist.get_world_size(group))]
    dist.all_gather(gathered, tensor, group)
    return gathered


def padding_mask(
    sampler: "DistributedSampler[Any]", start: int = 0, size: int | None = None
) -> torch.Tensor:
    """False for the rows that the sampler repeats to give each rank the same number.

    It covers `size` of this rank's rows from position `start`, and by default all of them.
    """
    if not isinstance(sampler, DistributedSampler):
        raise InputError(f"sampler must be a DistributedSampler, not {type(sampler).__name__}")
    start = read_count("start", start)
    end = len(sampler) if size is None else start + read_count("size", size)
    if not start <= end <= len(sampler):
        raise InputError(f"the sampler gives this rank {len(sampler)} rows, not {max(start, end)}")
    rows = len(sampler.dataset)  # type: ignore[arg-type]
    return sampler.rank + torch.arange(start, end, device="cpu") * sampler.num_replicas < rows


class DeviceBuffer(Generic[Acc]):
    """Keeps batches on their device, so that a step need not wait for it, and updates in bulk.

    It flushes by itself once it holds `max_bytes`. A bad batch is only noticed at a flush.
    For `Confusion` it holds only the argmax of scores.
    """

    def __init__(self, acc: Acc, *, max_bytes: int = 1 << 26) -> None:
        self._acc = acc
        self._max_bytes = read_count("max_bytes", max_bytes)
        self._batches: list[dict[int | str, Any]] = []
        self._bytes = 0
        # The arguments that may be scores of which only the argmax counts.
        self._reducible: tuple[int | str, ...] = ()
        if isinstance(innermost(acc), Confusion):
            self._reducible = ("y_score",) if isinstance(acc, Confusion) else ("y_score", 1)

    def update(self, *arguments: Any, **keywords: Any) -> None:
        """Takes what the accumulator's `update` takes, and keeps a copy."""
        batch: dict[Any, Any] = dict(enumerate(arguments))
        batch.update(keywords)
        truth, axis = batch.get(0, batch.get("y_true")), batch.get("class_axis")
        for key, value in batch.items():
            if not isinstance(value, torch.Tensor):
                batch[key] = copy.deepcopy(value)
            elif key in self._reducible and _has_classes(value, truth, axis):
                batch[key] = argmax(value, axis)
            else:
                batch[key] = value.detach().clone()
        self._bytes += sum(getattr(_content(value), "nbytes", 0) for value in batch.values())
        self._batches.append(batch)
        if self._bytes >= self._max_bytes or len(self._batches) >= _MOST_BATCHES:
            self.flush()

    def flush(self) -> Acc:
        """Update the accumulator and return it.

        If batches are refused, all the others still count, and the first refusal is raised.
        """
        batches, self._batches, self._bytes = self._batches, [], 0
        refused: list[tuple[int, Exception]] = []
        for number, batch in enumerate(_on_host(batches)):
            arguments = [batch.pop(key) for key in list(batch) if isinstance(key, int)]
            try:
                self._acc.update(*arguments, **batch)  # type: ignore[attr-defined]
            except (InputError, TypeError) as error:
                refused.append((number, error))
        if refused:
            number, cause = refused[0]
            raise InputError(
                f"{len(refused)} of {len(batches)} buffered batches refused, and the others "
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


def _on_host(batches: list[dict[int | str, Any]]) -> Iterator[dict[Any, Any]]:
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
    return iter(batches)
