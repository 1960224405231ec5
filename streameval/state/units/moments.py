"""The state of `Mean`: for each group, sums with no rounding, and the extremes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from streameval import core
from streameval.inputs.arrays import Array
from streameval.state.base import BaseState
from streameval.state.segments import Segments

# The bits of `flags`. Each says that a group has such a row.
NOT_FINITE, NOT_BINARY, WEIGHTED = 1, 2, 4

_NONE = np.empty(0, np.int64)


class Dyadics(NamedTuple):
    """Exact numbers: an array of Python's integers, each times `2 ** exponent`."""

    integers: Array
    exponent: int = 0

    @classmethod
    def of_bytes(cls, data: Array, starts: Array, exponents: Array) -> Self:
        """Each number has signed little-endian bytes, and an exponent of its own."""
        whole, least = data.tobytes(), min(exponents.tolist(), default=0)
        integers = [
            int.from_bytes(whole[begin:end], "little", signed=True) << (exponent - least)
            for (begin, end), exponent in zip(
                pairwise(starts.tolist()), exponents.tolist(), strict=True
            )
        ]
        return cls(np.array(integers, object), least).reduced()

    def reduced(self) -> Self:
        """With the largest exponent up to 0 that serves, which equal numbers thus share."""
        used = int(np.bitwise_or.reduce(self.integers, initial=0))
        exponent = min(0, self.exponent + (used & -used).bit_length() - 1) if used else 0
        return self.at(exponent)

    def at(self, exponent: int) -> Self:
        shift = self.exponent - exponent
        if not shift:
            return self
        return type(self)(
            self.integers << shift if shift > 0 else self.integers >> -shift, exponent
        )


@dataclass(slots=True, eq=False)
class Moments(BaseState):
    """Each array has an entry for each of the `numbers`, the groups that have rows, ascending.

    `sums[p]` is that of weight * value ** p. A value that is not finite is taken as 0, and flagged.
    """

    numbers: Array
    sums: tuple[Dyadics, ...]
    least: Array
    most: Array
    flags: Array
    max_bytes: int | None = None
    adaptive: bool = False

    @classmethod
    def empty(cls) -> "Moments":
        sums = (Dyadics(np.empty(0, object)),) * 3
        return cls(_NONE, sums, np.empty(0), np.empty(0), np.empty(0, np.int8))

    @classmethod
    def of_rows(cls, values: Array, weights: Array | None, groups: Array | None) -> "Moments":
        """There must be some, and each must have a weight above 0."""
        segments = Segments.single(len(values))
        if groups is not None:
            order = core.stable_order(groups)
            values, weights = values[order], None if weights is None else weights[order]
            segments = Segments.of_column(groups[order])
        is_finite = np.isfinite(values)
        values = np.where(is_finite, values, 0)
        flags = ~is_finite * np.int8(NOT_FINITE) | ((values != 0) & (values != 1)) * np.int8(
            NOT_BINARY
        )
        if weights is not None:
            flags |= (weights != 1) * np.int8(WEIGHTED)
        starts = segments.starts
        sums = tuple(
            Dyadics.of_bytes(*core.exact_sums(starts, values, weights, p)) for p in range(3)
        )
        least, most = (
            f.reduceat(values, starts[:-1]).astype(float) for f in (np.minimum, np.maximum)
        )
        return cls(segments.parts, sums, least, most, np.bitwise_or.reduceat(flags, starts[:-1]))

    def joined(self, others: Sequence["Moments"]) -> "Moments":
        each = [state for state in (self, *others) if len(state.numbers)]
        if len(each) < 2:
            return each[0] if each else self
        sums = []
        for terms in zip(*(state.sums for state in each), strict=True):
            exponent = min(term.exponent for term in terms)
            sums.append(
                Dyadics(np.concatenate([term.at(exponent).integers for term in terms]), exponent)
            )
        columns = ((one.numbers, one.least, one.most, one.flags) for one in each)
        numbers, least, most, flags = map(np.concatenate, zip(*columns, strict=True))
        return Moments(numbers, tuple(sums), least, most, flags)._pooled()

    def _pooled(self) -> "Moments":
        """From entries in any order, of which several may be of one group."""
        order = core.stable_order(self.numbers)
        numbers, starts = Segments.of_column(self.numbers[order])

        def reduced(function: np.ufunc, column: Array) -> Array:
            return function.reduceat(column[order], starts[:-1])

        return Moments(
            numbers,
            tuple(own._replace(integers=reduced(np.add, own.integers)) for own in self.sums),
            reduced(np.minimum, self.least),
            reduced(np.maximum, self.most),
            reduced(np.bitwise_or, self.flags),
        )

    @property
    def nbytes(self) -> int:
        # Every merge asks, so the integers are taken to be as long as the first group's.
        digits = sum(
            int(one).bit_length() // 8 + 1 for own in self.sums for one in own.integers[:1]
        )
        columns = self.numbers, self.least, self.most, self.flags
        return sum(column.nbytes for column in columns) + digits * len(self.numbers)

    def total_weight(self) -> int | float:
        integers, exponent = self.sums[0]
        total, unit = sum(integers.tolist()), 1 << -exponent
        return int(total // unit) if total % unit == 0 else float(total / unit)

    def emptied(self) -> "Moments":
        return Moments.empty()

    def groups(self) -> Array:
        return self.numbers

    def group(self, first: int, count: int = 1) -> "Moments":
        own = slice(*self.numbers.searchsorted((first, first + count)))
        sums = tuple(one._replace(integers=one.integers[own]) for one in self.sums)
        return Moments(
            self.numbers[own] - first, sums, self.least[own], self.most[own], self.flags[own]
        )

    def regrouped(self, new_groups: Array, offset: int = 0) -> "Moments":
        numbers = new_groups[self.numbers] + offset
        return (
            self
            if np.array_equal(numbers, self.numbers)
            else replace(self, numbers=numbers)._pooled()
        )
