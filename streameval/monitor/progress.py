"""How far a stream has come: its totals, and its clock of event time."""

from dataclasses import dataclass, replace

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.settings import Settings

# Later stamps that must bear a time out before the clock moves to it.
WITNESSES = 2


@dataclass(frozen=True)
class Progress:
    """Stored with every change. Times are in microseconds, and None until there is one."""

    predictions: int = 0
    fired: int = 0
    labels: int = 0
    expired: int = 0
    waiting_labels: int = 0
    unmatched_labels: int = 0
    newest: int | None = None
    clock: int | None = None
    mark: int | None = None  # the rows before it are folded
    floor: int | None = None  # the steps before it are dropped

    def advanced(self, stamps: Array, settings: Settings) -> tuple["Progress", Array]:
        """With the clock moved by these stamps, and those of them that are still ahead of it."""
        if not len(stamps):
            return self, stamps
        newest = int(stamps.max() if self.newest is None else stamps.max(initial=self.newest))
        ahead = np.unique(stamps if self.clock is None else stamps[stamps > self.clock])
        borne_out = np.flatnonzero(ahead[WITNESSES:] - ahead[:-WITNESSES] <= settings.retention)
        if not len(borne_out):
            return replace(self, newest=newest), ahead
        return replace(self, newest=newest, clock=int(ahead[borne_out[-1]])), ahead[
            borne_out[-1] + 1 :
        ]

    def due(self, settings: Settings) -> "Progress":
        """With the mark and the floor where the clock puts them. Neither ever moves back."""
        if self.clock is None:
            return self
        mark, floor = (
            (self.clock - length) // settings.step * settings.step
            for length in (settings.horizon, settings.retention)
        )
        if self.mark is None or self.floor is None:
            return replace(self, mark=mark, floor=floor)
        return replace(self, mark=max(mark, self.mark), floor=max(floor, self.floor))
