"""Macro and weighted averages over classes or groups."""

import numpy as np

from streameval import phrases
from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label
from streameval.metrics import values
from streameval.metrics.datasets import Datasets
from streameval.metrics.keys import Averaging, Key, standard
from streameval.metrics.values import Estimate, LoadGroups
from streameval.results.attributes import Rankings, Rates
from streameval.results.base import ByKey, set_field


class CountsAverage(Rates):
    """The mean of each part's value, over the parts in which it is defined.

    Over classes, an undefined precision, recall or F counts 0 instead.
    """

    _kind: Averaging
    _groups: LoadGroups | None

    def __init__(self, data: Datasets, kind: Averaging, groups: LoadGroups | None = None) -> None:
        set_field(self, "data", data)
        set_field(self, "_kind", kind)
        set_field(self, "_groups", groups)

    def estimate(self, key: Key) -> Estimate:
        """The dataset that answers a key, and the key as that dataset knows it."""
        if key.average:
            raise InputError(f"cannot read {describe(str(key))}: this is an average already")
        return Estimate(self.data, key.but(average=self._kind), self._groups)

    def _grouped_call(self, key: Key) -> tuple[str, str]:
        return super()._grouped_call(key.but(average=self._kind))

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        return [str(key) for key in standard(self.data) if key.metric.in_averages]

    @property
    def left_out(self) -> dict[str, list[Label]]:
        """For each metric that is undefined in some parts, the names of those parts.

        It lists the keys of `to_dict()`, and can be asked for any key.
        """
        return ByKey(self.left_out_of, self.default_keys)

    def left_out_of(self, key: str) -> list[Label]:
        """The parts in which that metric is undefined."""
        data, own, _ = self.estimate(Key.parse(key))
        parts = data.part_classes[values.left_out(data, own)]
        return [data.setup.classes[index] for index in parts.tolist()]

    def __repr__(self) -> str:
        parts = int(np.count_nonzero(self.data.weights(self._kind)))
        return f"<{type(self).__name__} over {phrases.counted(parts, self.data.setup.noun)}>"


class Average(CountsAverage, Rankings):
    """The same, with the ranking metrics. The mean of `average_precision` is MAP."""

    def combine(self, per_part: Array) -> Array:
        """The average of values whose last axis is that of the parts."""
        return self.data.mean(per_part, self.data.weights(self._kind))[..., 0]
