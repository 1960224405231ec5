"""Merging the states of all ranks, so that each row counts once."""

import io
import json
import os
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar, overload

import torch.distributed as dist

from streameval.accumulators import inherited
from streameval.accumulators.base import Accumulator, from_bytes
from streameval.accumulators.merging import merge
from streameval.errors import InputError, MergeError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.settings import read_flag
from streameval.integrations.templates import Acc
from streameval.integrations.torch.buffer import DeviceBuffer
from streameval.integrations.torch.collectives import Group, all_gather_bytes, is_distributed

Name = TypeVar("Name")

_LENGTH_BYTES = 8


class RowFacts(NamedTuple):
    """What a rank knows of its rows, beyond their state."""

    share: int | None = None  # which part of the data they are, if it is known to be divided
    digest: int = 0  # of some rows in their order, which tells different rows with equal counts
    why_undefined: str = ""  # set if rows are lost, or may be repeated


class _RankState(NamedTuple):
    """One accumulator of one rank, as it arrived."""

    state: bytes
    is_compressed: bool
    marks: frozenset[str]
    facts: RowFacts


@overload
def sync(
    acc: Acc | DeviceBuffer[Acc], group: Group = ..., *, compress: bool = ..., disjoint: bool = ...
) -> Acc: ...
@overload
def sync(
    acc: Mapping[Name, Any], group: Group = ..., *, compress: bool = ..., disjoint: bool = ...
) -> dict[Name, Any]: ...
def sync(acc: Any, group: Group = None, *, compress: bool = False, disjoint: bool = False) -> Any:
    """The merge of every rank's accumulator, on every rank. The local one is left as it is.

    It also takes a `DeviceBuffer`, or a dict of either, for which it returns a dict. All ranks of
    the group must call it. It makes the same two collectives whatever they hold, and an error on
    one rank is raised on all. Outside a distributed run it returns a copy.

    A state that is the same on every rank, as after a `sync` or a gather, counts once. `disjoint`
    says that the ranks have different rows, even if their counts happen to agree.
    With `compress`, this rank sends its state compressed.
    """
    named = acc if isinstance(acc, Mapping) else {None: acc}
    is_share = read_flag("disjoint", disjoint) and is_distributed()
    facts = RowFacts(share=dist.get_rank() if is_share else None)
    totals, _ = merge_ranks(
        lambda: {name: _flushed(one) for name, one in named.items()}, facts, group, compress
    )
    return totals if isinstance(acc, Mapping) else totals[None]


def _flushed(acc: object) -> Accumulator:
    if isinstance(acc, DeviceBuffer):
        acc = acc.flush()
    if not isinstance(acc, Accumulator):
        raise InputError(f"sync takes an accumulator or a dict of them, not {describe(acc)}")
    return acc


def merge_ranks(
    read_own: Callable[[], Mapping[Name, Accumulator]],
    facts: RowFacts,
    group: Group = None,
    compress: bool = False,
) -> tuple[dict[Name, Accumulator], str]:
    """The merge under each name, and the first rank's reason why its figures are undefined."""
    if not is_distributed():
        return {name: acc.copy() for name, acc in read_own().items()}, facts.why_undefined
    if dist.get_rank(group) < 0:
        raise InputError("this rank is not a member of the group")
    try:
        own = read_own()
        message = _message(own, facts, compress)
    except Exception as error:
        # The other ranks are waiting in the collective.
        all_gather_bytes(_packed({"error": f"rank {dist.get_rank()}: {error}"}, []), group)
        raise
    headers, ranks = zip(*map(_unpacked, all_gather_bytes(message, group)), strict=True)
    for header, states in zip(headers, ranks, strict=True):
        if "error" in header:
            raise InputError(header["error"])
        if states.keys() != ranks[0].keys():
            names = " and ".join(f"[{', '.join(one)}]" for one in (ranks[0], states))
            raise MergeError(f"every rank must sync the same names, but they have {names}")

    totals: dict[Name, Accumulator] = {}
    for name in own:
        totals[name] = merge(_each_once([states[repr(name)] for states in ranks]))
        inherited.mark(totals[name], f"{inherited.SYNCED} {headers[0]['id']} {name!r}")
    reasons = (RowFacts(*header["facts"]).why_undefined for header in headers)
    return totals, next(filter(None, reasons), "")


def _message(own: Mapping[Name, Accumulator], facts: RowFacts, compress: bool) -> bytearray:
    states = [acc.to_bytes(compress=compress) for acc in own.values()]
    contents = [
        (repr(name), len(state), sorted(inherited.marks(acc)))
        for (name, acc), state in zip(own.items(), states, strict=True)
    ]
    header = {"id": os.urandom(8).hex(), "facts": facts, "compress": bool(compress)}
    return _packed(header | {"contents": contents}, states)


def _packed(header: Mapping[str, Any], states: list[bytes]) -> bytearray:
    text = json.dumps(header).encode()
    return bytearray().join([len(text).to_bytes(_LENGTH_BYTES), text, *states])


def _unpacked(message: Array) -> tuple[dict[str, Any], dict[str, _RankState]]:
    stream = io.BytesIO(message.data)
    header = json.loads(stream.read(int.from_bytes(stream.read(_LENGTH_BYTES))))
    return header, {
        name: _RankState(
            stream.read(size), header["compress"], frozenset(marks), RowFacts(*header["facts"])
        )
        for name, size, marks in header.get("contents", ())
    }


def _each_once(ranks: list[_RankState]) -> list[bytes]:
    """The states that hold each row once. Refused if ranks have only some rows in common."""
    if any(mark.startswith(inherited.OF_ONE_RANK) for mark in _common_marks(ranks)):
        raise MergeError(
            "several ranks were resumed from a checkpoint that holds the rows of only one. Use a "
            "Metric and register its `checkpoint`, or let each rank save and load its own "
            "state_dict. To go on without those rows, call reset()"
        )
    if len({rank.is_compressed for rank in ranks}) > 1:  # or equal states would look different
        ranks = [rank._replace(state=from_bytes(rank.state).to_bytes()) for rank in ranks]
    first = ranks[0]
    if all((rank.facts, rank.state) == (first.facts, first.state) for rank in ranks):
        return [first.state]

    # Some ranks may still be replicas: under tensor parallelism, or after a sync in a subgroup.
    kept: list[_RankState] = []
    seen: dict[object, list[bytes]] = {}
    for rank in ranks:
        states = seen.setdefault((rank.facts.share, rank.marks), [])
        if (rank.facts.share is None and not rank.marks) or rank.state not in states:
            states.append(rank.state)
            kept.append(rank)
    if _common_marks(kept):
        raise MergeError(
            "several ranks added their own rows to the same synced or restored state, whose rows "
            "would count once per rank. Keep updating the accumulator that was passed to sync, "
            "and load a synced checkpoint on rank 0 only"
        )
    return [rank.state for rank in kept]


def _common_marks(ranks: list[_RankState]) -> list[str]:
    counts = Counter(mark for rank in ranks for mark in rank.marks)
    return [mark for mark, count in counts.items() if count > 1]
