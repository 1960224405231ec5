"""A batch of predictions or firings, with its times read and checked."""

import time
from collections.abc import Iterator, Sequence
from datetime import UTC
from typing import Any, NamedTuple, Self

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.inputs.times import as_datetime, duration_text, lacks_offset
from streameval.monitor.ingest import payloads
from streameval.monitor.ingest.payloads import ClassPrediction, Firing, Prediction, Time
from streameval.monitor.ingest.rejections import Rejections
from streameval.monitor.local_time import localised
from streameval.monitor.settings import Settings
from streameval.monitor.storage.records import NO_SCORE


class End(NamedTuple):
    """The end of a firing. The greater of two ends counts, whichever arrived first."""

    is_final: bool  # otherwise, the firing was only seen to last this long
    time: int


class Arrivals:
    """A firing is held as a prediction that fired with a score of 1, and has an entry in `ends`."""

    def __init__(
        self, items: Sequence[Prediction], settings: Settings, rejections: Rejections
    ) -> None:
        self.items, self.rejections, self.settings = items, rejections, settings
        self.ids = [str(item["id"]) for item in items]
        self.times = self._times("time", [item["time"] for item in items])
        self.ends: list[End] = []

    @classmethod
    def of_classes(
        cls, given: Sequence[ClassPrediction], settings: Settings, rejections: Rejections
    ) -> Self:
        """Each is held as a prediction that fired, whose label is the number of a class."""
        items: list[Any] = [
            {**item, "fired": True, "score": NO_SCORE if (s := item.get("score")) is None else s}
            for item in given
        ]
        return cls(items, settings, rejections)

    @classmethod
    def of_firings(
        cls,
        firings: Sequence[Firing],
        settings: Settings,
        rejections: Rejections,
        still_firing: bool = False,
    ) -> Self:
        """A firing without an end is an instant, or with `still_firing` lasts until now."""
        items = [_as_prediction(at, firing, rejections) for at, firing in enumerate(firings)]
        arrivals = cls(items, settings, rejections)
        given = [firing.get("end") for firing in firings]
        ends = arrivals._times("end", [0 if end is None else end for end in given]).tolist()
        now = time.time_ns() // 1000
        for index, start in enumerate(arrivals.times.tolist()):
            if given[index] is None:
                arrivals.ends.append(End(False, max(start, now) if still_firing else start))
                continue
            arrivals.ends.append(End(True, ends[index]))
            if ends[index] < start:
                arrivals.reject(index, InputError("the firing ends before it starts"))
        return arrivals

    def reject(self, index: int, error: InputError) -> None:
        self.rejections.add(index, self.items[index]["id"], error)

    def _times(self, field: str, given: Sequence[Time]) -> Array:
        times, limit = payloads.times_of(field, given, self.reject), self.settings.max_future
        if (zone := self.settings.zone) is not UTC:
            for index in np.flatnonzero(list(map(lacks_offset, given))).tolist():
                times[index] = localised(int(times[index]), zone)
        for index in np.flatnonzero(times > time.time_ns() // 1000 + limit).tolist():
            reason = (
                f"{field} {as_datetime(int(times[index])).isoformat()} is more than max_future, "
                f"{duration_text(limit)}, ahead of the server's clock"
            )
            self.reject(index, InputError(reason))
        return times

    def before(self, moment: int | None) -> list[int]:
        """The indexes of the items before this time that have not been rejected."""
        earlier = [] if moment is None else np.flatnonzero(self.times < moment).tolist()
        return list(self.remaining(earlier))

    def remaining(self, indexes: Sequence[int]) -> Iterator[int]:
        rejected = self.rejections.of_valid
        return (index for index in indexes if index not in rejected) if rejected else iter(indexes)


def _as_prediction(index: int, firing: Firing, rejections: Rejections) -> Prediction:
    starts = [start for start in (firing.get("start"), firing.get("time")) if start is not None]
    if len(starts) != 1:
        reason = "give start or time, not both" if starts else "start is missing"
        rejections.add(index, firing["id"], InputError(reason))
    if firing.get("fired") == 0:
        reason = 'a stream with signal = "firings" takes only alarms that fired'
        rejections.add(index, firing["id"], InputError(reason))
    return {
        "id": firing["id"],
        "time": starts[0] if starts else 0.0,
        "score": 1.0,
        "label": firing.get("label"),
        "source": firing.get("source"),
        "version": firing.get("version"),
        "fired": True,
        "shadow": firing.get("shadow"),
        "revision": firing.get("revision"),
        "weight": firing.get("weight"),
        "tags": firing.get("tags"),
    }
