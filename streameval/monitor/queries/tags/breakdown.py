"""The metrics of each value of a tag, and which values are surely worse than the others."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import Counts
from streameval.metrics.datasets import Datasets
from streameval.metrics.keys import Key
from streameval.metrics.parts import Parts
from streameval.monitor.queries.evaluation import Breakdown
from streameval.monitor.queries.figures import Column, Columns, Figures, unknown, with_ends
from streameval.monitor.queries.labels.delay import Periods
from streameval.monitor.queries.labels.doubts import Claim, against, why_not
from streameval.monitor.queries.period import Period
from streameval.monitor.queries.tags.period import TagPeriod, split_periods
from streameval.uncertainty import shortfalls
from streameval.uncertainty.plan import FEW_CASES, WEIGHTED

_SAMPLED = "a sample that is scaled up is not so many independent rows"
_TOO_FEW = f"it has too few rows to tell: a test needs {FEW_CASES} positives or negatives"
_TOO_COARSE = (
    "over so many rows, the values of a tag share their cells, which leaves only its bounds. Ask "
    "for this value alone, or for a shorter period"
)


class TagBreakdown(Breakdown):
    """A part for each number of the tag's values. The first has the rows without the tag."""

    def __init__(self, period: Period, name: str, *, counts_of: Periods | None = None) -> None:
        """`counts_of` is `Periods.of(period)`, from a caller that will read no scores."""
        self._tag = period.stream.tags.named(name)
        periods = split_periods(counts_of or Periods.of(period), self._tag, counts_of is None)
        self._take(periods, None, len(self._tag.values))

    @cached_property
    def names(self) -> list[str]:
        return self._tag.values

    def _parts_of(self, period: Period) -> Array:
        return self.parts_of_entries(period.outcomes)

    def parts_of_entries(self, entries: Array) -> Array:
        return np.asarray(entries["value"].astype(np.intp))

    def of_keys(self, keys: Sequence[Key]) -> Columns:
        found = super().of_keys(keys)
        assert isinstance(self.labelled, TagPeriod)
        for key in keys if self.labelled.shares_cells else ():
            name = str(key.but(end=None, bounds=False))
            if bounds := found.get(f"{name}_bounds"):
                # The value is the middle of its bounds, and so is off by at most half their width.
                is_wide = np.ptp(bounds.values, axis=1) / 2 > key.metric.widest
                for own in {*with_ends([name], found)} - {f"{name}_bounds"}:
                    found[own] = _unless(is_wide, found[own])
        return found

    @cached_property
    def _why_untested(self) -> str | None:
        if self.period.weighted:
            return WEIGHTED
        return _SAMPLED if self._settings.unlabelled == "sampled" else None

    @property
    def _label_doubts(self) -> Array:
        return (self.of_classes if self._settings.classes else self.totals).doubts

    @cached_property
    def shortfalls(self) -> shortfalls.Shortfalls:
        """The library's test of slices, as the alarms fired. Doubtful labels take no part in it."""
        is_sound = ((self._label_doubts & against(Claim.RATES)) == 0) & (self._why_untested is None)
        if self._settings.classes:
            return shortfalls.of_slices(self.of_classes.only(is_sound), is_sound)
        counts = self.totals.as_fired(self._settings)
        parts = Parts.of_counts(Counts(*(column * is_sound for column in counts)))
        return shortfalls.of_slices(Datasets.of_parts(parts), is_sound)

    @property
    def worse(self) -> Array:
        """The parts that are surely worse, those that cost the most first."""
        return self.shortfalls.order[: self.shortfalls.worse.any(axis=1).sum()]

    def verdict(self, part: int) -> Figures:
        """`worse_in`: the keys in which this value is surely worse than the others together."""
        if self.shortfalls.tested[part]:
            return {"worse_in": list(map(str, self.shortfalls.failed(part)))}
        doubt = why_not(Claim.RATES, int(self._label_doubts[part]))
        return unknown(["worse_in"], doubt or self._why_untested or _TOO_FEW)


def counts_by_tag(period: Period) -> Iterator[tuple[str, TagBreakdown]]:
    """Each of the stream's tags, for figures that need no scores. `period` has no folded rows."""
    tags = period.stream.tags.by_name
    periods = Periods.of(period)  # the tags share these, and so the rows that they have read
    for own in filter(None, periods):
        own.reader.expect(tag.field for tag in tags.values())
    for name in sorted(tags):
        yield name, TagBreakdown(period, name, counts_of=periods)


def _unless(is_wide: Array, column: Column) -> Column:
    values = np.where(is_wide, np.nan, column.values)
    return Column(values, lambda part: _TOO_COARSE if is_wide[part] else column.reason(part))
