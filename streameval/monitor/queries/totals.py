"""The outcome counts of many parts at once, and the figures that follow from them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import Counts
from streameval.metrics.keys import Key
from streameval.metrics.parts import Parts
from streameval.monitor.queries import keyed
from streameval.monitor.queries.figures import Column, Columns, proportion, with_interval
from streameval.monitor.queries.labels import checks, sampling
from streameval.monitor.queries.labels.checks import awaited, sums
from streameval.monitor.queries.labels.delay import Periods
from streameval.monitor.queries.labels.doubts import Claim, Doubt, where, withheld
from streameval.monitor.queries.period import Period
from streameval.monitor.settings import Settings


class Totals(NamedTuple):
    """Each array has an entry for each part."""

    rows: Array  # of the whole period: those that did not fire, and those that did
    counts: Array  # of the rows whose labels are due, with the axes of `OUTCOME`'s counts
    amounts: Array  # the same as the figures count them: in rows, or as floats by their weights
    pending: Array
    expired: Array
    doubts: Array

    @classmethod
    def of(cls, periods: Periods, parts_of: Callable[[Period], Array], size: int) -> Self:
        """`parts_of` gives the part of each of a period's outcomes, or -1 to leave it out."""
        period, stream = periods.labelled, periods.whole.stream
        settings = stream.settings

        def entries(period: Period) -> tuple[Array, Array, Array]:
            outcomes, parts = period.outcomes, parts_of(period)
            if parts.min(initial=0) < 0:
                kept = np.flatnonzero(parts >= 0)
                outcomes, parts = outcomes.take(kept), parts[kept]
            return outcomes, parts, sums(outcomes["counts"], parts, size)

        def unlabelled(counts: Array) -> Array:
            return np.asarray(counts[:, 0, awaited(settings)].sum(axis=(1, 2)))

        outcomes, parts, counts = entries(period)
        doubts = checks.of_stream(stream) | checks.of_labels(period, outcomes, parts, counts)
        doubts |= checks.of_scores(period, outcomes, parts, size)
        outdated = parts_of(period)[period.outdated] if period.outdated.any() else parts[:0]
        doubts[outdated[outdated >= 0]] |= Doubt.OUTDATED
        pending, expired = np.zeros((2, size), np.int64)
        if settings.unlabelled != "negative":
            past = np.flatnonzero(outcomes["is_folded"])
            expired = sums(unlabelled(outcomes["counts"][past]), parts[past], size)
            pending = unlabelled(counts) - expired
            doubts |= checks.of_expired(stream, counts, expired)
        rows = counts.sum(axis=(1, 3))
        if periods.recent:
            *_, recent = entries(periods.recent)
            pending = pending + unlabelled(recent)
            doubts |= where(recent.any(axis=(1, 2, 3)) & ~rows.any(axis=1), Doubt.NOT_DUE)
            outcomes, parts, whole = entries(periods.whole)
            doubts |= checks.of_scores(periods.whole, outcomes, parts, size)
            rows = whole.sum(axis=(1, 3))
        amounts = counts
        if periods.whole.weighted:
            parts = parts_of(period)
            amounts = sums(period.weights[parts >= 0], parts[parts >= 0], size)
        return cls(rows, counts, amounts, pending, expired, doubts)

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    @property
    def is_weighted(self) -> bool:
        return self.amounts.dtype.kind == "f"

    def marked(self, parts: Parts) -> Parts:
        """So that the library gives no figure that takes a weight for so many rows."""
        if not self.is_weighted:
            return parts
        flags = np.ones(len(parts), bool)
        return replace(parts, weighted=flags, fractional=flags)

    def labelled(self, settings: Settings) -> Array:
        """The counts with the labels 0 and 1, and any that `unlabelled` calls negative."""
        return _labelled(self.counts, settings)

    def missing(self, settings: Settings) -> Array:
        """How many rows lack a label that is due."""
        due = self.counts[:, :, awaited(settings)].sum(axis=(1, 2, 3))
        return np.asarray(due - self.labelled(settings).sum(axis=(1, 2, 3)))

    def _scaled(self, settings: Settings) -> Array:
        if settings.unlabelled != "sampled":
            return _labelled(self.amounts, settings)
        return np.asarray(self.amounts[:, 1:] * sampling.weights(self.counts)[:, None, :, None])

    def as_fired(self, settings: Settings) -> Counts:
        return _confusions(self._scaled(settings).sum(axis=3))

    def at_own_thresholds(self, settings: Settings) -> Counts:
        """At the threshold that was in force when each row was counted."""
        return _confusions(self._scaled(settings).sum(axis=2))

    def of_keys(self, keys: Iterable[Key], settings: Settings) -> Columns:
        """The library's metrics that follow from counts, as the alarms fired."""
        keys = list(keys)
        found = self.of_counts(self.as_fired(settings), keys, settings, self.doubts)
        for key in keys if settings.unlabelled == "sampled" and not self.is_weighted else ():
            bare = key.but(end=None, bounds=False)
            if f"{bare}_low" in found:
                rate, ends = found[str(bare)], sampling.interval(self.counts, bare)
                found |= with_interval(str(bare), rate.values, ends, rate.why)
        return found

    def of_counts(
        self, counts: Counts, keys: Iterable[Key], settings: Settings, doubts: Array
    ) -> Columns:
        """The same, from the counts of these rows at any threshold."""
        found = keyed.columns(self.marked(Parts.of_counts(counts)), keys, doubts)
        if "count" in found:  # a sample that is scaled up has no more labels than before
            found["count"] = Column(_labelled(self.amounts, settings).sum(axis=(1, 2, 3)))
        return found

    def columns(self, settings: Settings) -> Columns:
        """The counts and rates as fired, and how many rows came, fired and lack a label."""
        found, (rest, fired) = self.of_keys(keyed.COUNT_KEYS, settings), self.rows.T
        alarm_rate = proportion("alarm_rate", fired, rest, "there are no rows")
        unknown_rest = Doubt.UNDECIDED | Doubt.FIRINGS | Doubt.ALL_FIRED
        return {
            **found,
            **self.of_labels(settings),
            **withheld({"fired": Column(fired)}, Claim.RATES, self.doubts & Doubt.UNDECIDED),
            **withheld(alarm_rate, Claim.RATES, self.doubts & unknown_rest),
        }

    def of_labels(self, settings: Settings) -> Columns:
        """How many rows came, and how many lack a label."""
        labelled, unlabelled = self.labelled(settings).sum(axis=(1, 2, 3)), self.missing(settings)
        coverage = proportion("label_coverage", labelled, unlabelled, "no row needs a label")
        return {
            "predictions": Column(self.rows.sum(axis=1)),
            "pending": Column(self.pending),
            "expired": Column(self.expired),
            **withheld(coverage, Claim.RATES, self.doubts & Doubt.NOT_DUE),
        }


def _labelled(counts: Array, settings: Settings) -> Array:
    labelled = counts[:, 1:].copy()
    if settings.unlabelled == "negative":
        labelled[:, 0, awaited(settings)] += counts[:, 0, awaited(settings)]
    return labelled


def _confusions(by_label_and_decision: Array) -> Counts:
    (tn, fp), (fn, tp) = by_label_and_decision.transpose(1, 2, 0)
    return Counts(tp, fp, fn, tn)
