"""Which rows share an entry of an aggregate."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.storage.tags import NUMBERS


def distinct_pairs(steps: Array, origins: Array) -> tuple[Array, Array, Array]:
    """The distinct pairs of step and origin, ascending, and the index of each row's pair."""
    if not len(steps):
        return steps, steps, steps
    first, width = int(steps.min()), int(origins.max()) + 1
    codes = (steps - first) * width + origins
    if codes.max() < 8 * len(steps):
        occupied = np.bincount(codes) > 0
        present, places = np.flatnonzero(occupied), (occupied.cumsum() - 1)[codes]
    else:
        present, places = np.unique(codes, return_inverse=True)
    return present // width + first, present % width, places


@dataclass(frozen=True)
class Bins:
    """By default, an entry for each step and origin."""

    step: int | None  # None pools all times, as step 0
    first_step: int | None = None  # earlier steps are pooled into it
    tag_field: str | None = None  # that of a tag, whose values then have entries of their own
    stand_ins: Array | None = None  # for each origin, the one into which it is pooled

    @property
    def name(self) -> Hashable:
        """For the cache. Which stand-ins there are follows from the tag, or from its absence."""
        return self.step, self.first_step, self.tag_field, self.stand_ins is None

    @property
    def details(self) -> tuple[str, ...]:
        return (self.tag_field,) if self.tag_field else ()

    def _of_rows(self, rows: Array) -> tuple[Array, Array]:
        """Each row's step, together with its value if there is a tag, and its origin."""
        steps = np.zeros(len(rows), np.int64) if self.step is None else rows["time"] // self.step
        if self.first_step is not None:
            steps = np.maximum(steps, self.first_step)
        if self.tag_field:
            steps = steps * NUMBERS + rows[self.tag_field]
        return steps, rows["origin"] if self.stand_ins is None else self.stand_ins[rows["origin"]]

    def entries(self, rows: Array, layout: np.dtype[Any]) -> tuple[Array, Array]:
        """Records with only their step, value and origin set, and the index of each row's."""
        steps, origins, places = distinct_pairs(*self._of_rows(rows))
        entries = np.zeros(len(steps), layout)
        entries["origin"] = origins
        entries["step"], entries["value"] = np.divmod(steps, NUMBERS if self.tag_field else 1)
        return entries, places

    def codes(self, entries: Array, width: int) -> Array:
        """Numbers that ascend as the entries do. `width` is above every origin."""
        steps = entries["step"] * NUMBERS + entries["value"] if self.tag_field else entries["step"]
        return np.asarray(steps * width + entries["origin"])

    def places(self, entries: Array, rows: Array) -> Array:
        """The index of each row's entry, which must be there."""
        (steps, origins), width = self._of_rows(rows), int(entries["origin"].max()) + 1
        return np.asarray(self.codes(entries, width).searchsorted(steps * width + origins))
