"""Results that are four counts and the rates that follow from them."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from streameval.metrics.counts import Counts
from streameval.metrics.datasets import Datasets
from streameval.metrics.keys import Key, standard
from streameval.metrics.lazy import lazy
from streameval.metrics.parts import Parts
from streameval.metrics.support import lacks_true_negatives
from streameval.results.attributes import Rates
from streameval.results.base import Figure, Number, set_field
from streameval.results.classifier import from_catalogue


class CountsResult(Rates):
    """One class against the rest."""

    count: Number = from_catalogue()
    tp: Number = from_catalogue()
    fp: Number = from_catalogue()
    fn: Number = from_catalogue()
    tn: Number = from_catalogue()

    # If it was taken from a result with classes: the `part` or `average` of its keys there.
    _origin: Mapping[str, Any] = MappingProxyType({})

    def __init__(self, data: Datasets, origin: Mapping[str, Any] | None = None) -> None:
        set_field(self, "data", data)
        if origin:
            set_field(self, "_origin", origin)

    @property
    def counts(self) -> Counts:
        """The four counts as they were kept, whether or not the input supports them."""
        return Counts(*(column.item() for column in self.data.parts.counts))

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        return [key.metric.name for key in standard(self.data)]

    @property
    def _pools_classes(self) -> bool:  # type: ignore[override]
        return "average" in self._origin

    def _grouped_call(self, key: Key) -> tuple[str, str]:
        return super()._grouped_call(key.but(**self._origin))

    def __repr__(self) -> str:
        counts = self.counts._asdict()
        if "predictions" in self.data.parts.unsupported:
            counts = dict.fromkeys(counts, math.nan)
        if lacks_true_negatives(self.data.parts.unsupported):
            del counts["tn"]
        fields = ", ".join(f"{name}={value}" for name, value in counts.items())
        return f"{type(self).__name__}({fields})"


class OperatingPoint(CountsResult):
    """The counts and rates when every score at or above `threshold` is called positive.

    >>> import streameval as se
    >>> acc = se.Binary()
    >>> acc.update([1, 0, 1], [0.9, 0.8, 0.3])
    >>> acc.compute().precision_at_recall(1)
    OperatingPoint(threshold=0.3, tp=2, fp=1, fn=0, tn=0)
    """

    threshold: float | None
    """None never fires."""
    exact: bool
    """False if the threshold that was asked for fell inside a cell.

    `threshold` is then that cell's lowest score, for which the counts are true.
    """

    def __init__(
        self,
        source: Parts,
        origin: Mapping[str, Any],
        counts: Counts,
        threshold: float | None,
        exact: bool = True,
    ) -> None:
        parts = Parts.of_counts(counts)
        parts.weighted = source.weighted
        if lacks_true_negatives(source.unsupported):
            parts.unsupported = source.unsupported
        super().__init__(Datasets.of_parts(parts), origin)
        vars(self).update(threshold=threshold, exact=exact)

    @lazy
    def _own(self) -> Mapping[str, Figure]:  # type: ignore[override]
        own = {"exact": self.exact, "threshold": self.threshold}
        return {key: Figure(key, key, n, "score") for key, n in own.items() if n is not None}

    def _fields(self) -> tuple[object, ...]:
        return self.threshold, self.exact, self.counts

    def __eq__(self, other: object) -> bool:
        return isinstance(other, OperatingPoint) and self._fields() == OperatingPoint._fields(other)

    def __hash__(self) -> int:
        return hash(self._fields())

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        keys = super().default_keys
        return keys if self.threshold is None else ["threshold", *keys]

    def _grouped_call(self, key: Key) -> tuple[str, str]:
        threshold = 'float("inf")' if self.threshold is None else repr(self.threshold)
        return f"Binary(threshold={threshold})", f'ask that result for interval("{key}")'

    def __repr__(self) -> str:
        head = f"threshold={self.threshold!r}, " + ("" if self.exact else "exact=False, ")
        return super().__repr__().replace("(", f"({head}", 1)
