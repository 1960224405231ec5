"""The outcome counts of many parts at once, and the figures that follow from them."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import Counts
from streameval.metrics.parts import Parts
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries import keyed
from streameval.monitor.queries.figures import Column, Columns, proportion, without
from streameval.monitor.settings import Settings


class Totals(NamedTuple):
    """The sums of the outcome counts of each part."""

    counts: Array  # the axes of `OUTCOME`'s counts, after that of the parts
    expired: Array

    @classmethod
    def of(cls, outcomes: Array, parts: Array, size: int, stream: Stream) -> Self:
        """`parts` has the part of each entry of `outcomes`."""
        kinds = outcomes["counts"].reshape(-1, 12)
        if size == 1:
            sums = np.einsum("ij->j", kinds, dtype=np.int64)
        else:
            sums = np.array([np.bincount(parts, kind, size) for kind in kinds.T], np.int64)
        settings, watermark = stream.settings, stream.progress.watermark
        past = np.flatnonzero(
            watermark is not None and outcomes["step"] * settings.step < watermark
        )
        unlabelled = outcomes["counts"][past, 0, _awaited(settings)].sum(axis=(1, 2))
        expired = np.bincount(parts[past], unlabelled, size).astype(np.int64)
        return cls(sums.T.reshape(size, 3, 2, 2), expired)

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    @property
    def rows(self) -> Array:
        return np.asarray(self.counts.sum(axis=(1, 2, 3)))

    @property
    def as_fired(self) -> Counts:
        return _confusions(self.counts.sum(axis=3))

    @property
    def at_own_thresholds(self) -> Counts:
        """At the threshold that was in force when each row was counted."""
        return _confusions(self.counts.sum(axis=2))

    def columns(self, settings: Settings) -> Columns:
        """The counts and rates as fired, and how many rows came, fired and lack a label."""
        confusions, rows, fired = self.as_fired, self.rows, self.counts[:, :, 1].sum(axis=(1, 2))
        unlabelled = self.counts[:, 0, _awaited(settings)].sum(axis=(1, 2))
        found = {
            **keyed.columns(Parts.of_counts(confusions), keyed.COUNT_KEYS, settings),
            "predictions": Column(rows),
            "fired": Column(fired),
            **proportion("alarm_rate", fired, rows - fired, "there are no rows"),
            "pending": Column(unlabelled - self.expired),
            "expired": Column(self.expired),
            **proportion("label_coverage", confusions.total, unlabelled, "no row needs a label"),
        }
        if settings.signal == "firings":
            return without(found, ["alarm_rate"], keyed.ONLY_FIRINGS)
        return found


def _awaited(settings: Settings) -> slice:
    """Along the axis of firing, the rows that need a label."""
    return slice(1 if settings.truth == "verdicts" else 0, None)


def _confusions(by_label_and_decision: Array) -> Counts:
    (tn, fp), (fn, tp) = by_label_and_decision[:, 1:].transpose(1, 2, 0)
    return Counts(tp, fp, fn, tn)
