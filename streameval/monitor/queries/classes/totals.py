"""The confusion matrices of many parts at once, and the figures that follow from them."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, lru_cache

import numpy as np

from streameval.accumulators.tasks.confusion import Confusion
from streameval.inputs.arrays import Array
from streameval.metrics import values
from streameval.metrics.counts import ratio
from streameval.metrics.datasets import Datasets, Setup
from streameval.metrics.keys import Key
from streameval.monitor import limits
from streameval.monitor.queries import keyed
from streameval.monitor.queries.figures import Column, Columns, Figures, by_part
from streameval.monitor.queries.labels.class_shares import ClassShares
from streameval.monitor.queries.labels.delay import Periods
from streameval.monitor.queries.labels.doubts import Claim, why_not, withheld
from streameval.monitor.queries.totals import Totals
from streameval.monitor.storage.summaries.confusions import state_of

_MOST_PAIRS = 20
_NO_LABELS = "no row has a label"
_OF_A_CLASS = [Key.parse(key) for key in ("tp", "fp", "fn", "precision", "recall", "f1")]


@lru_cache(limits.STREAMS)
def _task(classes: tuple[str, ...]) -> tuple[Setup, list[Key]]:
    """The library's facts about these classes, and the keys of its `to_dict()`."""
    result = Confusion(classes).compute()
    return result.data.setup, list(map(Key.parse, result.default_keys))


def _claim(key: Key) -> Claim:
    """Only a single class has a precision that stands where its recall does not."""
    claim = Claim.of(key)
    return Claim.RATES if claim is Claim.PRECISION and key.average else claim


class ClassTotals:
    """`parts_of` gives the part of each entry of outcomes or confusions."""

    def __init__(
        self,
        periods: Periods,
        parts_of: Callable[[Array], Array],
        size: int,
        *,
        by_step: bool = False,
    ) -> None:
        self._settings, self._size = periods.whole.stream.settings, size
        self._is_weighted = periods.whole.weighted
        self._setup, self.usual_keys = _task(self._settings.classes)
        self._totals = Totals.of(periods, lambda period: parts_of(period.outcomes), size)
        self._entries = periods.labelled.confusions(by_step=by_step)
        self._parts = parts_of(self._entries).astype(np.int64)
        self._shares = ClassShares(self._entries, self._parts, size)
        self.doubts = self._totals.doubts | self._shares.doubts(self._settings)

    @property
    def _is_sampled(self) -> bool:
        return self._settings.unlabelled == "sampled"

    def _datasets(self, own: Array, groups: Array, size: int) -> Datasets:
        """Of these entries. The sample of each predicted class is scaled up to all its rows."""
        entries = self._entries.take(own)
        if self._is_sampled:
            amounts = entries["weight" if self._is_weighted else "rows"]
            entries["weight"] = amounts * self._shares.scale[own]
        state = state_of(entries, groups, weighted=self._is_weighted or self._is_sampled)
        return Datasets.of_state(state, self._setup, size)

    @cached_property
    def data(self) -> Datasets:
        return self._datasets(np.arange(len(self._parts)), self._parts, self._size)

    def only(self, flags: Array) -> Datasets:
        """`data`, in which the parts that are not flagged have no rows."""
        own = np.flatnonzero(flags[self._parts])
        return self._datasets(own, self._parts[own], self._size)

    def _alone(self, part: int) -> Datasets:
        own = np.flatnonzero(self._parts == part)
        return self._datasets(own, np.zeros(len(own), np.int64), 1)

    def read_keys(self, names: Sequence[str], answered: Columns) -> list[Key]:
        return keyed.read_keys(names, answered, self._setup)

    def of_keys(self, keys: Iterable[Key]) -> Columns:
        alone, found = cache(self._alone), Columns()
        for key in keys:
            found |= withheld(self._of_key(key, alone), _claim(key), self.doubts)
        return found

    def _of_key(self, asked: Key, alone: Callable[[int], Datasets]) -> Columns:
        data, key = self.data, asked.but(end=None, bounds=False)

        def why(part: int) -> str | None:
            return values.why_undefined(alone(part), key) if data.count[part] else _NO_LABELS

        column = Column(values.values(data, key), why)
        bounds = np.array([column.values] * 2)
        return {str(key): column} | keyed.interval(
            data, asked, column, bounds, alone, self._is_weighted
        )

    def columns(self, keys: Iterable[Key] | None = None) -> Columns:
        """These keys or the usual ones, and how many rows came and lack a label."""
        found = self.of_keys(self.usual_keys if keys is None else keys)
        of_rows = self._totals.of_labels(self._settings)
        # A sample that is scaled up has no more labels than before.
        return found | {"count": Column(self._totals.amounts[:, 1:].sum(axis=(1, 2, 3)))} | of_rows

    def class_columns(self) -> Columns:
        """Of totals that have one part: an entry for each class."""
        parts = self.data.each_class().parts
        if self._is_sampled and not self._is_weighted:
            parts.weighted = np.zeros(len(parts), bool)  # so that the reasons speak of the sample
        return keyed.columns(parts, _OF_A_CLASS, self.doubts.repeat(len(parts)))

    def classes(self) -> list[Figures]:
        each = zip(self._settings.classes, by_part(self.class_columns()), strict=True)
        return [{"class": name} | figures for name, figures in each]

    def confused(self) -> list[Figures]:
        """Of totals that have one part: the most frequent mistakes.

        A pair's `share` is that of the rows of its true class.
        """
        (_, truths, predicted, amounts), names = self.data.entries, self._settings.classes
        shares = ratio(amounts, np.bincount(truths, amounts, len(names))[truths])
        if why_not(Claim.RATES, int(self.doubts[0])):
            shares[:] = np.nan
        wrong = np.flatnonzero(truths != predicted)
        return [
            {
                "label": names[truths[at]],
                "predicted": names[predicted[at]],
                "count": amounts[at].item(),
                "share": shares[at].item(),
            }
            for at in wrong[(-amounts[wrong]).argsort(kind="stable")[:_MOST_PAIRS]]
        ]
