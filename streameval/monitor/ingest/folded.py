"""Folded rows have no ids, only traces. These tell whether a row or a label is one of theirs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from http import HTTPStatus
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import SECOND
from streameval.monitor.limits import HttpRefusal
from streameval.monitor.storage import ids
from streameval.monitor.storage.origins import Origin, Origins
from streameval.monitor.storage.records import NO_CLASS, TRACE, joined
from streameval.monitor.storage.tables import StreamTables
from streameval.state.segments import Segments

# A label has no time that would lead to its step, so it is looked for among the newest traces.
SEARCHED_FOR_LABELS = 1_000_000
_TRACES_AT_ONCE = 1 << 16
_SIEVE_BITS = np.uint64((1 << 20) - 1)
_UNTRACED = (
    "an older release has folded rows of this step, source and version without a trace of their "
    "ids, so this row cannot be told from them. If it is new, send it to another stream"
)


class Trace(NamedTuple):
    origin: Origin
    label: int


def traces_of(rows: Array, packed_ids: Sequence[bytearray], step: int) -> list[tuple[int, bytes]]:
    """Entries for `StreamTables.add_traces`."""
    traces = np.empty(len(rows), TRACE)
    traces["id_hash"] = ids.hashes(packed_ids)
    traces["origin"], traces["label"] = rows["origin"], rows["label"]
    np.copyto(traces["label"], rows["truth"], where=rows["predicted"] != NO_CLASS)
    order = rows["time"].argsort()
    steps = Segments.of_column(rows["time"][order] // step)
    pieces = np.split(traces[order], steps.starts[1:-1])
    return list(zip(steps.parts.tolist(), (piece.tobytes() for piece in pieces), strict=True))


class FoldedRows:
    """What is known of the folded rows that one batch may concern."""

    def __init__(self, tables: StreamTables, origins: Origins, step: int) -> None:
        self._tables, self._origins, self._step = tables, origins, step
        self.traces: dict[str, list[Trace]] = {}
        self._untraced: dict[int, list[Origin]] = defaultdict(list)

    def look_for_rows(self, names: Sequence[str], times: Array) -> None:
        """A row may come again with its time rounded, so the steps on both sides are searched."""
        own = np.unique(times // self._step)
        steps = np.unique([own - 1, own, own + 1]).tolist()
        self._look_for(names, self._traces(steps, np.inf))
        for step, origin in self._tables.steps_without_traces(steps):
            self._untraced[step].append(self._origins.pairs[origin])

    def look_for_labels(self, names: Sequence[str]) -> None:
        self._look_for(names, self._traces(None, SEARCHED_FOR_LABELS))

    def _traces(self, steps: Collection[int] | None, most: float) -> Iterator[Array]:
        held = bytearray()
        for blob in self._tables.traces(steps):
            held += blob
            most -= len(blob) // TRACE.itemsize
            if most <= 0:
                break
            if len(held) > _TRACES_AT_ONCE * TRACE.itemsize:
                yield joined([held], TRACE)
                held.clear()
        yield joined([held], TRACE)

    def _look_for(self, names: Sequence[str], pieces: Iterator[Array]) -> None:
        hashes = ids.hashes(ids.packed(names))
        by_hash = dict(zip(hashes.tolist(), names, strict=True))
        # The low bits of a hash rule out nearly every trace, several times as fast as a search.
        sieve = np.zeros(int(_SIEVE_BITS) + 1, bool)
        sieve[hashes & _SIEVE_BITS] = True
        for traces in pieces:
            for id_hash, origin, label in traces[sieve[traces["id_hash"] & _SIEVE_BITS]].tolist():
                if id_hash in by_hash:
                    trace = Trace(self._origins.pairs[origin], label)
                    self.traces.setdefault(by_hash[id_hash], []).append(trace)

    def require_traced(self, time: int, origin: Origin) -> None:
        """Refuse a row that may be among those without traces, perhaps with its time rounded, or
        from a file that lacks the source or the version."""
        for step in {(time + shift) // self._step for shift in (1 - SECOND, 0, SECOND - 1)}:
            for other in self._untraced.get(step, ()):
                if all(a == b or "" in (a, b) for a, b in zip(origin, other, strict=True)):
                    raise HttpRefusal(HTTPStatus.CONFLICT, _UNTRACED)
