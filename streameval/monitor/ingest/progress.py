"""How far a stream has come: its totals, and its clock of event time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.settings import Settings

CLOCK_STAMPS = 16
# The fields that have another name in the database.
_STORED_AS = {"watermark": "mark", "cutoff": "floor"}


def fresh_stamps(rows: Array, previous: Mapping[int, int]) -> tuple[list[int], dict[int, int]]:
    """The timestamps that differ from the previous one of their origin, and each origin's last.

    Only these count for the clock, so that a source whose timestamp is stuck cannot hold it back.
    """
    fresh, last = [], dict(previous)
    for origin, stamp in zip(rows["origin"].tolist(), rows["time"].tolist(), strict=True):
        if last.get(origin) != stamp:
            last[origin] = stamp
            fresh.append(stamp)
    return fresh, last


@dataclass(frozen=True)
class Progress:
    """Saved with every change. Times are in microseconds, and None until they are known."""

    predictions: int = 0  # like `fired` and `expired`, it leaves out the shadows
    shadows: int = 0
    fired: int = 0
    weighted: int = 0  # the rows that came with a weight, shadows too
    labels: int = 0
    expired: int = 0
    erased: int = 0  # an erasure lowers none of the other totals
    waiting_labels: int = 0
    unmatched_labels: int = 0
    oldest: int | None = None  # the start of the first firing, in a stream of firings
    newest: int | None = None
    clock: int | None = None
    watermark: int | None = None  # no row from this time on is folded
    folded_to: int | None = None  # the end of the newest step with folded rows
    cutoff: int | None = None  # steps before this time are past the retention, and dropped
    latest: Sequence[int] = ()  # the last CLOCK_STAMPS different timestamps, in order of arrival
    # By version, the time of the newest row whose firing is undecided: its score cannot be a
    # probability, its sender did not say whether it fired, and the stream had no threshold set.
    undecided: Mapping[str, int] = field(default_factory=dict)
    awaits_rewrite: bool = False  # whether the file may still hold copies of erased ids

    @classmethod
    def of_stored(cls, stored: Mapping[str, Any]) -> "Progress":
        names = {key: name for name, key in _STORED_AS.items()}
        return cls(**{names.get(key, key): value for key, value in stored.items()})

    def stored(self) -> dict[str, Any]:
        return {_STORED_AS.get(name, name): value for name, value in vars(self).items()}

    @property
    def has_rows(self) -> bool:
        return self.newest is not None

    def counting(self, fired: Array, are_shadows: Array) -> "Progress":
        """The totals after new rows with these flags."""
        shadows = int(np.count_nonzero(are_shadows))
        return replace(
            self,
            predictions=self.predictions + len(fired) - shadows,
            shadows=self.shadows + shadows,
            fired=self.fired + int(np.count_nonzero(fired & ~are_shadows)),
        )

    def with_undecided(self, rows: Iterable[tuple[str, int]]) -> "Progress":
        """The progress after such rows, each given as its version and time."""
        newest = dict(self.undecided)
        for version, time in rows:
            newest[version] = max(time, newest.get(version, time))
        return replace(self, undecided=newest)

    def advanced(self, stamps: Sequence[int]) -> "Progress":
        """The progress after new rows with these timestamps, which are in order of arrival.

        The clock moves to a time once `CLOCK_STAMPS` different timestamps in a row have reached
        it. Any shorter run of bad timestamps therefore cannot move it past the good ones.
        """
        if not stamps:
            return self
        newest = max(stamps) if self.newest is None else max(self.newest, *stamps)
        if stamps == sorted(stamps):  # then the last run takes the clock furthest
            stamps = list(dict.fromkeys(stamps))[-CLOCK_STAMPS:]
        latest, reached = list(self.latest), [] if self.clock is None else [self.clock]
        for stamp in stamps:
            if stamp in latest:
                latest.remove(stamp)
            latest.append(stamp)
            if len(latest) >= CLOCK_STAMPS:
                del latest[:-CLOCK_STAMPS]
                reached.append(min(latest))
        return replace(self, newest=newest, clock=max(reached, default=None), latest=latest)

    def with_history(self, stamps: Sequence[int]) -> "Progress":
        """Like `advanced`, for rows whose order means nothing: only the latest stamps count."""
        if not stamps:
            return self
        latest = sorted({*self.latest, *stamps})[-CLOCK_STAMPS:]
        return replace(self, latest=()).advanced(latest)

    def spanning(self, oldest: int | None, newest: int | None) -> "Progress":
        """The progress after an erasure that leaves rows between these times, or none."""
        if newest is None:
            unknown = replace(self, oldest=None, newest=None, clock=None, latest=())
            return replace(unknown, watermark=None, folded_to=None, cutoff=None)
        clock = None if self.clock is None else min(self.clock, newest)
        latest = [stamp for stamp in self.latest if stamp <= newest]
        return replace(self, oldest=oldest, newest=newest, clock=clock, latest=latest)

    @property
    def widest_gap(self) -> int:
        """The longest time without a recent timestamp, from the clock up to the newest one."""
        if self.newest is None or (self.clock is None and len(self.latest) < 3):
            return 0
        start = min(self.latest) if self.clock is None else self.clock
        stamps = sorted(stamp for stamp in (start, *self.latest, self.newest) if stamp >= start)
        return max((b - a for a, b in pairwise(stamps)), default=0)

    def _steps_back(self, length: int, settings: Settings) -> int:
        assert self.clock is not None
        return (self.clock - length) // settings.step * settings.step

    def kept_from(self, settings: Settings) -> int | None:
        """Rows before this time are folded, or dropped if they are also before the cutoff."""
        if self.clock is None:
            return None
        # Folding would fix for good whether the undecided rows fired.
        must_wait = self.undecided and not settings.threshold_is_set
        return self._steps_back(settings.retention if must_wait else settings.horizon, settings)

    def due(self, settings: Settings) -> "Progress":
        """With the watermark and the cutoff where the clock and the settings put them."""
        if (kept_from := self.kept_from(settings)) is None:
            return self
        cutoff = self._steps_back(settings.retention, settings)
        folded_to = None if self.folded_to is None or self.folded_to <= cutoff else self.folded_to
        return replace(
            self,
            watermark=kept_from if folded_to is None else max(kept_from, folded_to),
            cutoff=cutoff,
            folded_to=folded_to,
            undecided={version: at for version, at in self.undecided.items() if at >= cutoff},
        )
