"""What the tasks share that bring their own formulas, and whose intervals resample whole units."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.labels import only_present
from streameval.metrics.counts import Counts, sum_at
from streameval.metrics.datasets import Datasets, Setup
from streameval.metrics.families.amounts import COUNT
from streameval.metrics.keys import Key
from streameval.metrics.lazy import lazy
from streameval.metrics.parts import Parts
from streameval.metrics.record import Formula, Metric
from streameval.state.units.records import TRUTH, Units


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class UnitSetup(Setup):
    """The catalogue names the metrics, and `FORMULAS` says how this task computes each."""

    FORMULAS: ClassVar[Mapping[str, Formula]] = {}
    has_own_formulas = True

    has_scores: bool = False

    def own_formula(self, key: Key) -> Formula | str | None:
        if key.metric is COUNT and key.part is None and not key.average:
            return COUNT.of_whole
        formula = self.FORMULAS.get(key.metric.name)
        if formula is None or key.confidence:
            return (
                f"{self.name} has no such figure. Some that it has are {', '.join(self.headline)}"
            )
        if key.average:
            return f"{self.name} has no {key.average} averages: read {key.but(average=None)}"
        if key.bounds and not formula.bounds:
            return "it has no bounds, since it is always exact"
        return formula

    def with_own_classes(self, state: Any) -> tuple[Any, Self]:
        if not self.found:
            return state, self
        names, new_ids = only_present(self.classes, state.units.labels())
        return state.relabelled(new_ids), replace(self, classes=names)

    def of_any_group(self, state: Any) -> Self:
        return self.of_each_group()


class Bundles(NamedTuple):
    """Units pooled at random, and how often each bundle is taken in each draw of a bootstrap.

    `copies[i]` of the units of record `records[i]` lie in bundle `owners[i]`. The records ascend.
    """

    records: Array
    owners: Array
    copies: Array
    times: Array  # a row per draw. The first is the sample itself

    def totals(self, per_unit: Array) -> Array:
        """In each draw, the sum of a value that is given for each record."""
        size = self.times.shape[1]
        each = np.bincount(self.owners, per_unit[self.records] * self.copies, size)
        return np.asarray(self.times @ each)


class Sample(Datasets, ABC):
    """Datasets of records that a bootstrap can draw."""

    # For a task whose draws are costly: so many give the spread of a normal interval.
    most_draws: ClassVar[int | None] = None

    owners: Array  # the dataset of each record
    copies: Array  # the number of units that each record stands for

    @lazy
    def parts(self) -> Parts:
        parts = Parts.of_counts(Counts(*np.zeros((4, 0), np.int64)))
        parts.unsupported = self.setup.unsupported or {}
        return parts

    @property
    def pairing(self) -> Array | None:
        """For each record, what it has in common with its counterpart in another model's state."""
        return None

    @property
    def fingerprint(self) -> int:
        """A number that differs, as a rule, between samples that differ."""
        return 0

    @abstractmethod
    def resampled(self, key: Key, bundles: Bundles) -> Array:
        """The key's value in each draw, over the records of all its datasets."""

    def resampled_classes(self, key: Key, bundles: Bundles) -> Array | None:
        """If the key is a mean over classes: a row for each draw, and a column for each class."""
        return None

    def shifted(self, key: Key, deviates: Array) -> Array:
        """For `Draws.NORMAL`: the key's value, were the mean so many standard errors higher."""
        raise NotImplementedError

    def hidden_bias(self, key: Key) -> float:
        """How far the key's value may read too high beyond what the draws show."""
        return 0

    def as_share(self, key: Key) -> tuple[int, int] | None:
        """The successes and failures, if the key's value is a share of independent units."""
        return None

    def cases(self, key: Key) -> float:
        """How many independent cases the key's value rests on."""
        return float(self.copies.sum())

    def metric_of(self, key: Key) -> Metric:
        """The key's record, with the range that it has on these values."""
        return key.metric


class UnitDatasets(Sample):
    """Record i of the `units` is in dataset `units.groups[i]`."""

    def __init__(self, setup: Setup, size: int, units: Units) -> None:
        super().__init__(setup, size)
        self.units, self.owners, self.copies = units, units.groups, units.copies

    @lazy
    def count(self) -> Array:
        """The number of units in each dataset."""
        return sum_at(self.owners, self.copies, self.size)

    @property
    def pairing(self) -> Array | None:
        return self.units.fields.get(TRUTH) if self.units.ids is None else self.units.ids

    def has_units_of(self, other: Datasets) -> bool:
        own = self._distinct_pairing()
        others = other._distinct_pairing() if isinstance(other, UnitDatasets) else None  # noqa: SLF001
        return own is not None and own == others

    def _distinct_pairing(self) -> tuple[list[Any], list[int]] | None:
        if self.pairing is None:
            return None
        distinct, kinds = np.unique(self.pairing, return_inverse=True)
        return distinct.tolist(), sum_at(kinds, self.copies, len(distinct)).tolist()

    @property
    def fingerprint(self) -> int:
        return int((self.units.digests().first * self.copies).view(np.uint64).sum())

    def resampled(self, key: Key, bundles: Bundles) -> Array:
        units = self.units.take(bundles.records)
        units = replace(units, groups=bundles.owners, copies=bundles.copies)
        data = type(self)(self.setup.for_draws, bundles.times.shape[1], units)
        return data.drawn(key, bundles.times)

    def drawn(self, key: Key, times: Array) -> Array:
        """The key's value in each draw, which takes dataset j `times[draw, j]` times."""
        raise NotImplementedError
