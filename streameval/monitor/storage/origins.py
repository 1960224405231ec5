"""Origins: the numbered pairs of source and version that a stream's rows come from."""

from collections.abc import Collection, Iterable, Mapping
from itertools import count
from typing import Literal, NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor import limits
from streameval.state.segments import order_by_part

Field = Literal["source", "version"]

_FIELDS: tuple[Field, ...] = ("source", "version")


class Grouping(NamedTuple):
    """Groups the origins that agree in `fields`. Adding origins never renumbers the groups."""

    fields: tuple[Field, ...]
    names: list[tuple[str, ...]]
    of_origin: Array

    def places(self, origins: Array) -> list[Array]:
        """For each group, the positions in `origins` that belong to the group."""
        groups = self.of_origin[origins]
        ends = np.bincount(groups, minlength=len(self.names)).cumsum()
        return np.split(order_by_part(groups), ends)[:-1]

    def split(self, records: Array) -> dict[tuple[str, ...], Array]:
        """The records by group name, without the empty groups."""
        named = zip(self.names, self.places(records["origin"]), strict=True)
        return {name: records.take(places) for name, places in named if len(places)}


class Origins:
    """A stream's origins, immutable. Empty text stands for no source, or no version."""

    def __init__(self, pairs: Mapping[int, tuple[str, str]]) -> None:
        self.pairs = pairs
        self.numbers = {pair: number for number, pair in pairs.items()}
        self._groupings: dict[tuple[Field, ...], Grouping] = {}

    def including(self, pairs: Iterable[tuple[str, str]]) -> "Origins":
        new = [pair for pair in dict.fromkeys(pairs) if pair not in self.numbers]
        if not new:
            return self
        free = (number for number in count() if number not in self.pairs)
        more = Origins({**self.pairs, **dict(zip(free, new, strict=False))})
        for field, limit in zip(_FIELDS, (limits.SOURCES, limits.VERSIONS), strict=True):
            limits.require_within(len(more.by(field).names), limit, f"{field}s in a stream")
        limits.require_within(len(more.pairs), limits.ORIGINS, "pairs of source and version")
        return more

    def without(self, numbers: Collection[int]) -> "Origins":
        return Origins({n: pair for n, pair in self.pairs.items() if n not in numbers})

    def by(self, *wanted: Field) -> Grouping:
        fields = tuple(field for field in _FIELDS if field in wanted)
        if fields not in self._groupings:
            groups: dict[tuple[str, ...], int] = {} if fields else {(): 0}
            of_origin = np.zeros(max(self.pairs, default=-1) + 1, np.int64)
            for number, pair in self.pairs.items():
                name = tuple(pair[_FIELDS.index(field)] for field in fields)
                of_origin[number] = groups.setdefault(name, len(groups))
            self._groupings[fields] = Grouping(fields, list(groups), of_origin)
        return self._groupings[fields]

    def of_source(self, source: str) -> list[int]:
        """The origins that an incident of this source concerns: all, if the source is empty."""
        return self.matching({"source": source} if source else {})

    def matching(self, wanted: Mapping[Field, str]) -> list[int]:
        return [
            number
            for number, pair in self.pairs.items()
            if all(pair[_FIELDS.index(field)] == name for field, name in wanted.items())
        ]
