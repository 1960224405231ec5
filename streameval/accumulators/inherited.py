"""Marks on rows that came from a sync or a checkpoint, and that other ranks may therefore hold too.

A sync reads them, so as not to count those rows once per rank. They are never saved with a state.
"""

import sys
import zlib
from collections.abc import Mapping
from typing import Any

SYNCED = "synced"
OF_ONE_RANK = "checkpoint of rank"


def marks(accumulator: Any) -> frozenset[str]:
    """One for each sync or checkpoint from which the accumulator has rows."""
    found: frozenset[str] = accumulator._inherited
    return found


def mark(accumulator: Any, origin: str) -> None:
    """Record that all the present rows have this origin."""
    store = accumulator._store
    has_rows = store.weight or accumulator != accumulator._with(store.emptied())
    accumulator._inherited = frozenset([origin] if has_rows else [])


def rank_entry(accumulator: Any) -> dict[str, bytes]:
    """What a `state_dict` gains if it holds the rows of only one of several ranks."""
    dist = sys.modules.get("torch.distributed")
    if not (dist and dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1):
        return {}
    if any(origin.startswith(SYNCED) for origin in marks(accumulator)):
        return {}
    return {"rank": str(dist.get_rank()).encode()}


def origin_of(state_dict: Mapping[str, bytes]) -> str:
    """The same on all ranks that load the same checkpoint."""
    kind = f"{OF_ONE_RANK} {int(state_dict['rank'])}" if "rank" in state_dict else "checkpoint"
    return f"{kind} {zlib.crc32(state_dict['streameval'])}"
