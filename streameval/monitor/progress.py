"""How far a stream has come: its totals, and its clock of event time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.settings import Settings
from streameval.state.segments import changes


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
    latest: Sequence[int] = ()  # the last two stamps to arrive ahead of the clock

    def advanced(self, stamps: Array) -> "Progress":
        """The clock moves to a time once three different stamps in a row have all reached it."""
        if not len(stamps):
            return self
        newest = int(stamps.max() if self.newest is None else stamps.max(initial=self.newest))
        ahead = np.concatenate([np.array(self.latest, np.int64), stamps])
        ahead = ahead if self.clock is None else ahead[ahead > self.clock]
        ahead = ahead[changes(ahead)]
        first, second, third = ahead[:-2], ahead[1:-1], ahead[2:]
        reached = np.minimum(np.minimum(first, second), third)[first != third]
        clock = int(reached.max()) if len(reached) else self.clock
        return replace(self, newest=newest, clock=clock, latest=ahead[-2:].tolist())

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
