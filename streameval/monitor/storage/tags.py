"""A stream's tags and their values, which rows hold as numbers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import listing
from streameval.inputs.times import DAY, EARLIEST
from streameval.monitor import limits
from streameval.monitor.storage.records import TAG_FIELDS

# The numbers of no value, and of all the values that came when the tag was full.
UNTAGGED, OTHER = 0, 1
OTHER_NAME = "(other)"
NUMBERS = 2 + limits.TAG_VALUES
# A value is kept so long beyond its newest row, so that it is not written with every batch.
_SLACK = DAY

# A tag's slot, a number, its name, and the time up to which rows may have that number. The entry
# with the number `UNTAGGED` is that of the tag itself.
Entry = tuple[int, int, str, int]


@dataclass(frozen=True)
class TagValues:
    name: str
    slot: int
    numbers: Mapping[str, int] = field(
        default_factory=lambda: {"": UNTAGGED, OTHER_NAME: OTHER},
    )
    used_to: Array = field(default_factory=lambda: np.full(NUMBERS, EARLIEST))  # by number

    @property
    def field(self) -> str:
        """Its field of `DETAILS`."""
        return TAG_FIELDS[self.slot]

    @property
    def has_pooled(self) -> bool:
        """Whether kept rows may have `OTHER`."""
        return bool(self.used_to[OTHER] > EARLIEST)

    @cached_property
    def values(self) -> list[str]:
        """By number. One that is not in use has empty text, as `UNTAGGED` has."""
        values = [""] * (max(self.numbers.values()) + 1)
        for value, number in self.numbers.items():
            values[number] = value
        return values

    def numbering(
        self, values: Sequence[str], times: Array
    ) -> tuple["TagValues", Array, list[Entry]]:
        """The tag after rows with these values, their numbers, and the entries to store."""
        tag, known = self, self.numbers
        if len(known) < NUMBERS and (new := [v for v in dict.fromkeys(values) if v not in known]):
            free = np.setdiff1d(np.arange(NUMBERS), list(known.values())).tolist()
            tag = replace(self, numbers={**known, **dict(zip(new, free, strict=False))})
        number_of = tag.numbers.get
        numbers = np.array([number_of(value, OTHER) for value in values], np.intp)
        newest = np.full(NUMBERS, EARLIEST)
        np.maximum.at(newest, numbers, times)
        used_to = np.where(newest > tag.used_to, newest + _SLACK, tag.used_to)
        used_to[UNTAGGED] = used_to[OTHER:].max()
        if not len(due := np.flatnonzero(used_to > tag.used_to)):
            return tag, numbers, []
        entries = [
            (tag.slot, number, tag.values[number] or tag.name, time)
            for number, time in zip(due.tolist(), used_to[due].tolist(), strict=True)
        ]
        return replace(tag, used_to=used_to), numbers, entries


class Tags:
    """By name, and immutable. A tag or value that no kept row has makes room for others."""

    def __init__(self, tags: Iterable[TagValues] = ()) -> None:
        self.by_name = {tag.name: tag for tag in tags}

    @classmethod
    def stored(cls, entries: Sequence[Entry]) -> "Tags":
        tags = {
            slot: TagValues(name, slot) for slot, number, name, _ in entries if number == UNTAGGED
        }
        numbers = {slot: dict(tag.numbers) for slot, tag in tags.items()}
        for slot, number, name, time in entries:
            tags[slot].used_to[number] = time
            if number != UNTAGGED:
                numbers[slot][name] = number
        return cls(replace(tag, numbers=numbers[slot]) for slot, tag in tags.items())

    def including(self, names: Iterable[str]) -> Iterator[TagValues]:
        """The tags of these names, each of which takes a free slot if it is new."""
        taken = {tag.slot for tag in self.by_name.values()}
        free = (slot for slot in count() if slot not in taken)
        return (self.by_name.get(name) or TagValues(name, next(free)) for name in names)

    def named(self, name: str) -> TagValues:
        if name not in self.by_name:
            known = listing(sorted(self.by_name), limits.TAGS) or "none"
            raise InputError(f"no kept row has the tag {describe(name)}; there are {known}")
        return self.by_name[name]

    def selecting(self, values: Mapping[str, str]) -> dict[str, int] | None:
        """These values by their tags' fields, as numbers. None if no row can have them all."""
        found = {}
        for name, value in values.items():
            if (tag := self.by_name.get(name)) and value in tag.numbers:
                found[tag.field] = tag.numbers[value]
            elif value:
                return None
        return found

    def has_unused(self, kept_from: int) -> bool:
        times = (tag.used_to for tag in self.by_name.values())
        return any(((own > EARLIEST) & (own < kept_from)).any() for own in times)

    def of_row(self, details: Array) -> dict[str, str]:
        """The tags of one record of `DETAILS`."""
        found = {name: tag.values[details[tag.field]] for name, tag in self.by_name.items()}
        return {name: value for name, value in found.items() if value}
