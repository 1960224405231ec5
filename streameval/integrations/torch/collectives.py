"""Sending bytes from every rank to every rank."""

import os
from typing import TypeAlias

import torch
import torch.distributed as dist

from streameval.inputs.arrays import Array

Group: TypeAlias = "dist.ProcessGroup | None"


def is_distributed() -> bool:
    """Whether this process has joined a process group."""
    return dist.is_available() and dist.is_initialized()


def has_several_ranks() -> bool:
    """Whether other processes have joined it too."""
    return is_distributed() and dist.get_world_size() > 1


def all_gather_bytes(own: bytearray, group: Group) -> list[Array]:
    """Every rank's bytes, in two collectives whatever their lengths."""
    device = device_of(group)
    sizes = [int(size) for size in _all_gather(torch.tensor([len(own)], device=device), group)]
    padded = torch.zeros(max(sizes), dtype=torch.uint8, device=device)
    padded[: len(own)] = torch.frombuffer(own, dtype=torch.uint8)
    gathered = zip(_all_gather(padded, group), sizes, strict=True)
    return [tensor[:size].cpu().numpy() for tensor, size in gathered]


def _all_gather(tensor: torch.Tensor, group: Group) -> list[torch.Tensor]:
    gathered = [torch.empty_like(tensor) for _ in range(dist.get_world_size(group))]
    dist.all_gather(gathered, tensor, group)
    return gathered


def device_of(group: Group) -> torch.device:
    """The device from which this rank sends. NCCL fails if two ranks choose the same GPU."""
    # Such as "cpu:gloo,cuda:gloo", or "cuda:nccl", which cannot send from the CPU.
    kinds = [pair.partition(":")[0] for pair in dist.get_backend_config(group).split(",")]
    if "cpu" in kinds:
        return torch.device("cpu")
    bound: torch.device | None = getattr(group or dist.group.WORLD, "bound_device_id", None)
    if bound is not None:
        return bound
    module = torch.get_device_module(kinds[0])
    if current := module.current_device():
        return torch.device(kinds[0], current)
    # Device 0 is also current where none was set, so look for the one that holds the model.
    count = module.device_count()
    used = [index for index in range(count) if module.memory_reserved(index)]
    local_rank = int(os.environ.get("LOCAL_RANK", dist.get_rank()))
    return torch.device(kinds[0], used[0] if len(used) == 1 else local_rank % count)
