"""The result of `Ranking`."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from streameval.errors import InputError, warn_if_unsupported
from streameval.inputs.arrays import Array, describe
from streameval.metrics import curves, values
from streameval.metrics.keys import Key
from streameval.metrics.units.ranking import RankingDatasets
from streameval.metrics.values import Estimate
from streameval.results.attributes import Levels
from streameval.results.base import listed
from streameval.results.classifier import from_catalogue
from streameval.results.units.base import UnitsResult

_OF_TOP = ("precision", "recall", "hit_rate", "average_precision", "ndcg", "reciprocal_rank")
_MEANS = ("average_precision", "ndcg", "reciprocal_rank", "r_precision")
# A rate of all queries' items together is a mean in which each query weighs its denominator.
_POOLING = {"precision": (0, 1), "recall": (1, 0), "f1": (1, 1)} | dict.fromkeys(
    ("tp", "fp", "fn"), (1, 1)
)


class RankingResult(UnitsResult):
    """An immutable snapshot of means over the queries. `to_dict` reads keys such as `ndcg_at_5`.

    >>> import streameval as se
    >>> acc = se.Ranking()
    >>> acc.update([0, 1], [[0.9, 0.1], [0.8, 0.2]], query=["a", "b"])
    >>> acc.compute().to_dict(["hit_rate_at_1", "reciprocal_rank/b"])
    {'hit_rate_at_1': 0.5, 'reciprocal_rank/b': 0.5}
    """

    data: RankingDatasets

    average_precision: float = from_catalogue()
    ndcg: float = from_catalogue()
    reciprocal_rank: float = from_catalogue()
    r_precision: float = from_catalogue()
    empty_queries: int = from_catalogue()

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        return ["count", "empty_queries", *_MEANS, *(f"{name}_at_10" for name in _OF_TOP)]

    def estimate(self, key: Key) -> Estimate:
        """The dataset that answers a key, and the key as that dataset knows it."""
        if key.average == "macro" and key.metric.in_averages:  # which every mean here is
            key = key.but(average=None)
        if key.average == "weighted" and key.metric.in_averages and key.part is None:
            return Estimate(self.data.weighted_by(1, 0), key.but(average=None))
        is_of_all_items = key.pooled or key.average == "micro"
        if is_of_all_items and key.part is None and (weights := _POOLING.get(key.metric.name)):
            return Estimate(self.data.weighted_by(*weights), key.but(pooled=False, average=None))
        if key.part is None:
            return Estimate(self.data, key)
        units = self.data.units
        own = np.flatnonzero(self._ids().astype(str) == key.part)
        if not len(own):
            raise InputError(f"no query is named {describe(key.part)}")
        return Estimate(RankingDatasets(self.data.setup, 1, units.take(own)), key.but(part=None))

    @property
    def has_ids(self) -> bool:
        """Whether its queries came with ids, and so can be told apart."""
        return self.data.units.ids is not None

    def _ids(self) -> Array:
        units = self.data.units
        if units.ids is None and len(units):
            raise InputError("the queries have no names: pass their ids to update, as query=")
        return units.groups if units.ids is None else units.ids

    def to_columns(self, keys: Iterable[str] | None = None) -> dict[str, Array]:
        """A table with a row per query, which pandas and polars take. The queries need ids."""
        data, ids = self.data, self._ids()
        kept = np.arange(len(ids)).repeat(data.counted)
        ones = np.ones(len(kept), np.int64)
        units = replace(data.units.take(kept), groups=np.arange(len(kept)), copies=ones)
        each = RankingDatasets(data.setup, len(kept), units)
        wanted = map(Key.parse, self.default_keys[2:] if keys is None else listed(keys))
        return {"query": ids[kept]} | {str(key): _column(each, key) for key in wanted}

    def interpolated_precision(self, levels: Levels = 11) -> Array:
        """The mean over the queries of the best precision at each recall level or greater."""
        found = self.data.interpolated_precision(curves.read_levels(levels))
        warn_if_unsupported(reason := self.undefined.get("average_precision"))
        return np.full_like(found, np.nan) if reason else found


def _column(each: RankingDatasets, key: Key) -> Array:
    if key.end or key.part is not None:
        raise InputError(f"cannot read {describe(str(key))} for each query")
    return values.read(each, key)
