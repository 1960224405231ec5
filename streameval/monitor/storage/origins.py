"""Origins: the numbered sources and versions, live or shadow, that a stream's rows come from."""

from collections.abc import Collection, Mapping
from functools import cached_property
from itertools import count
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from streameval.core import stable_order
from streameval.inputs.arrays import Array
from streameval.monitor import limits

Field = Literal["source", "version"]
OriginField = Literal["source", "version", "role"]

LIVE, SHADOW = "live", "shadow"
FIELDS: tuple[Field, ...] = ("source", "version")
_FIELDS: tuple[OriginField, ...] = ("source", "version", "role")


class Origin(NamedTuple):
    """Empty text stands for no source, or no version. The role is `LIVE` or `SHADOW`."""

    source: str
    version: str
    role: str


class Grouping(NamedTuple):
    """Groups the origins that agree in `fields`. Adding origins never renumbers the groups."""

    fields: tuple[OriginField, ...]
    names: list[tuple[str, ...]]
    of_origin: Array

    def places(self, origins: Array) -> list[Array]:
        """For each group, the positions in `origins` that belong to the group."""
        groups = self.of_origin[origins]
        ends = np.bincount(groups, minlength=len(self.names)).cumsum()
        return np.split(stable_order(groups), ends)[:-1]

    def split(self, records: Array) -> dict[tuple[str, ...], Array]:
        """The records by group name, without the empty groups."""
        named = zip(self.names, self.places(records["origin"]), strict=True)
        return {name: records.take(places) for name, places in named if len(places)}


class Origins:
    """A stream's origins by their numbers, immutable."""

    def __init__(self, pairs: Mapping[int, Origin]) -> None:
        self.pairs = pairs
        self.numbers: dict[tuple[str, str, str], int] = {
            origin: number for number, origin in pairs.items()
        }
        self.shadows = frozenset(n for n, origin in pairs.items() if origin.role == SHADOW)
        self._groupings: dict[tuple[OriginField, ...], Grouping] = {}

    def including(self, added: Mapping[int, Origin]) -> "Origins":
        return Origins({**self.pairs, **added}) if added else self

    @cached_property
    def is_shadow(self) -> Array:
        """A flag for each origin's number."""
        flags = np.zeros(len(self.by().of_origin), bool)
        flags[list(self.shadows)] = True
        return flags

    def are_shadows(self, rows: Array) -> Array:
        if not self.shadows:
            return np.zeros(len(rows), bool)
        return np.isin(rows["origin"], list(self.shadows))

    def without(self, numbers: Collection[int]) -> "Origins":
        return Origins({n: pair for n, pair in self.pairs.items() if n not in numbers})

    def by(self, *wanted: OriginField) -> Grouping:
        fields = tuple(field for field in _FIELDS if field in wanted)
        if fields not in self._groupings:
            of_origin = np.zeros(max(self.pairs, default=-1) + 1, np.int64)
            names: list[tuple[str, ...]] = [()]
            if fields:
                keys: list[Any] = list(map(attrgetter(*fields), self.pairs.values()))
                groups = dict(zip(dict.fromkeys(keys), count()))
                numbers = np.fromiter(self.pairs, np.int64)
                of_origin[numbers] = np.fromiter(map(groups.__getitem__, keys), np.int64)
                names = list(groups) if fields[1:] else [(name,) for name in groups]
            self._groupings[fields] = Grouping(fields, names, of_origin)
        return self._groupings[fields]

    def of_source(self, source: str) -> list[int]:
        """The origins that an incident of this source concerns: all, if the source is empty."""
        return [number for number, origin in self.pairs.items() if source in ("", origin.source)]

    def matching(self, wanted: Mapping[Field, str] | Mapping[OriginField, str]) -> list[int]:
        return [
            number
            for number, pair in self.pairs.items()
            if all(pair[_FIELDS.index(field)] == name for field, name in wanted.items())
        ]


class GrowingOrigins:
    """A stream's origins, and those that one batch adds to them within the limits."""

    def __init__(self, known: Origins) -> None:
        self.known = known
        self.added: dict[int, Origin] = {}
        self.numbers = known.numbers  # copied when the first origin is added
        self._free = (number for number in count() if number not in known.pairs)

    @cached_property
    def _names(self) -> tuple[set[str], set[str]]:
        known = self.known.pairs.values()
        return {origin.source for origin in known}, {origin.version for origin in known}

    def add(self, source: str, version: str, role: str) -> int:
        """Give a number to an origin that has none."""
        sources, versions = self._names
        for size, limit, what in (
            (len(sources) + (source not in sources), limits.SOURCES, "sources in a stream"),
            (len(versions) + (version not in versions), limits.VERSIONS, "versions in a stream"),
            (
                len(self.known.pairs) + len(self.added) + 1,
                limits.ORIGINS,
                "pairs of source and version",
            ),
        ):
            limits.require_within(size, limit, what)
        sources.add(source)
        versions.add(version)
        if not self.added:
            self.numbers = dict(self.numbers)
        number = self.numbers[source, version, role] = next(self._free)
        self.added[number] = Origin(source, version, role)
        return number

    def version_of(self, number: int) -> str:
        return (self.added.get(number) or self.known.pairs[number]).version
