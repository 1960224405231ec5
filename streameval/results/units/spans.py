"""The result of `Spans`."""

from typing import TYPE_CHECKING, cast

from streameval import phrases
from streameval.metrics.datasets import Datasets
from streameval.metrics.families.rates import FBETA
from streameval.metrics.keys import Key
from streameval.metrics.units.spans import SpansDatasets, SpansSetup
from streameval.results.averages import CountsAverage
from streameval.results.base import Number, set_field
from streameval.results.classes import ClassesResult
from streameval.results.classifier import Interval, from_catalogue
from streameval.results.counts import CountsResult
from streameval.results.units.base import UnitsResult

if TYPE_CHECKING:
    from streameval.uncertainty.plan import Plan

_RATES = "precision", "recall", "f1"


class SpanTypeResult(CountsResult):
    """The spans of one type, or of all. Its `count` is that of the spans, true or predicted."""

    _sentences: Datasets

    def __init__(self, data: Datasets, origin: dict[str, str], sentences: Datasets) -> None:
        super().__init__(data, origin)
        set_field(self, "_sentences", sentences)

    def planned_interval(self, key: Key, plan: "Plan") -> Interval:
        """The spans of a sentence are not independent, so whole sentences are resampled."""
        return SpansResult(self._sentences).planned_interval(key.but(**self._origin), plan)


class SpansResult(ClassesResult[SpanTypeResult, CountsAverage], UnitsResult):
    """An immutable snapshot. Its own rates are of all spans, and `result["PER"]` is of one type.

    >>> import streameval as se
    >>> acc = se.Spans()
    >>> acc.update([["B-PER", "B-PER", "B-LOC"]], [["B-PER", "B-PER", "O"]])
    >>> result = acc.compute()
    >>> result.f1, result.macro.f1, result["LOC"].fn
    (0.8, 0.5, 1)
    """

    precision: float = from_catalogue()
    recall: float = from_catalogue()
    f1: float = from_catalogue()
    accuracy: float = from_catalogue()
    tp: Number = from_catalogue()
    fp: Number = from_catalogue()
    fn: Number = from_catalogue()

    def fbeta(self, beta: float) -> float:
        """The F score in which recall matters `beta` times as much as precision."""
        return float(self._number(Key.with_number(FBETA, beta)))

    @property
    def scheme(self) -> str | None:
        """The scheme whose rules the spans had to follow, if any."""
        return cast(SpansSetup, self.data.setup).scheme

    @property
    def tokens(self) -> int:
        """The number of tokens that count. `count` is that of the sentences."""
        return int(cast(SpansDatasets, self.data).tokens.item())

    def _binary(self, data: Datasets, **origin: str) -> SpanTypeResult:
        return SpanTypeResult(data, origin, self.data)

    @property
    def whole_keys(self) -> list[str]:
        """Those of all types together."""
        return ["count", *_RATES, "accuracy"]

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        averages = [f"{average}_{key}" for average in ("macro", "weighted") for key in _RATES]
        return self.whole_keys + averages

    def __repr__(self) -> str:
        sentences = phrases.rows(self.count, self.data.setup.unit)
        return f"<SpansResult: {sentences}, {phrases.counted(len(self), 'type')}>"
