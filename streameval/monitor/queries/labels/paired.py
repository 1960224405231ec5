"""The labels of the rows that two versions both scored, and what they can tell of each version."""

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.ingest.incidents import with_truth
from streameval.monitor.queries.labels import checks, sampling
from streameval.monitor.queries.labels.doubts import Doubt
from streameval.monitor.queries.period import Period
from streameval.monitor.storage.records import UNLABELLED


class PairedLabels:
    """`labels` has one for each pair, and `weights` too if the labels are a sample."""

    def __init__(
        self, period: Period, of_a: Array, of_b: Array, span: tuple[int, int] | None
    ) -> None:
        stream, settings = period.stream, period.stream.settings
        self._period = Period(stream, *span, period.only) if span else period
        self.sides = of_a, of_b
        for rows in self.sides:
            with_truth(rows, settings.truth, stream.incidents.values(), stream.origins)
        self.labels = np.maximum(of_a["label"], of_b["label"])
        # Only the live version's alarms reach people, so those decide which rows get a label.
        a_is_shadow, b_is_shadow = map(stream.origins.are_shadows, self.sides)
        self._has_live = not (a_is_shadow & b_is_shadow).any()
        self._live_fired = of_a["fired"] & ~a_is_shadow | of_b["fired"] & ~b_is_shadow
        if settings.unlabelled == "negative":
            awaited = self._live_fired if settings.truth == "verdicts" else True
            self.labels = np.where(awaited, self.labels.clip(min=0), self.labels)
        self.weights = None
        if settings.unlabelled == "sampled" and settings.truth == "rows":
            of_samples = sampling.weights(self._counts(self._live_fired))[0]
            self.weights = of_samples[self._live_fired.astype(np.intp)]

    def _counts(self, flags: Array, among: Array | slice = slice(None)) -> Array:
        """As those of one part of `Totals`, with these flags in the place of firing."""
        kinds = 2 * (self.labels[among] - UNLABELLED) + flags[among]
        return np.bincount(kinds, minlength=6).reshape(1, 3, 2, 1)

    def doubts(self, a: str, b: str) -> tuple[int, int]:
        """Those of each version, which has this name."""
        undecided = checks.undecided_versions(self._period)
        of_a, of_b = (
            checks.of_stream(self._period.stream)
            | (Doubt.UNDECIDED if name in undecided else 0)
            | self._of_missing(own["fired"], other["fired"])
            for name, own, other in ((a, *self.sides), (b, *self.sides[::-1]))
        )
        return int(of_a), int(of_b)

    def _of_missing(self, fired: Array, other_fired: Array) -> int:
        settings = self._period.stream.settings
        if (self.labels != UNLABELLED).all():
            return 0
        if self.weights is not None:
            if not self._has_live:
                return Doubt.SHADOW_ALARMS
            # A shadow's alarms lie in both samples, so each of its figures needs both.
            of_samples = int(checks.of_samples(self._counts(self._live_fired), settings)[0])
            is_beyond = of_samples and (fired & ~self._live_fired).any()
            return of_samples | (Doubt.SHADOW_ALARMS if is_beyond else 0)
        doubts = 0
        if settings.unlabelled == "unknown":
            doubts = int(checks.of_counts(self._counts(fired), settings)[0])
            doubts |= checks.of_live_rows(self._period)
        # Among this version's alarms: those that it raised alone, and those that both raised.
        missing, negatives, positives = self._counts(other_fired, fired)[0, :, :, 0]
        if checks.differ(negatives + positives, missing):
            doubts |= Doubt.SHADOW_ALARMS
        return doubts
