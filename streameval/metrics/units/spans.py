"""The figures of `Spans`. Each type of span is a part, which the catalogue's rates read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics import support, values
from streameval.metrics.catalogue import CATALOGUE
from streameval.metrics.counts import Counts, ratio, sum_at
from streameval.metrics.datasets import require_few_classes
from streameval.metrics.families.rates import ACCURACY
from streameval.metrics.keys import Key
from streameval.metrics.lazy import lazy
from streameval.metrics.parts import Parts
from streameval.metrics.record import Draws, Formula, Need
from streameval.metrics.units.base import UnitDatasets, UnitSetup
from streameval.state.units.records import LABEL

_NO_TRUE_NEGATIVES = support.without_true_negatives("spans")

_TRUE = Need(lambda data: data.all_types.positives > 0, "there are no true spans")
_PREDICTED = Need(lambda data: data.all_types.flagged > 0, "no span was predicted")
_ANY = Need(lambda data: data.all_types.total > 0, "there are no spans, true or predicted")


def _of_all_spans(name: str, *needs: Need) -> tuple[str, Formula]:
    """The catalogue's formula for one type, on the spans of all types together."""
    own = CATALOGUE[name].of_part
    assert own
    interval = own.interval if isinstance(own.interval, str) else Draws.UNITS
    return name, Formula(lambda data, *rest: own.values(data.micro.parts, *rest), interval, needs)


_OF_SPANS = dict(
    [
        _of_all_spans("precision", _PREDICTED),
        _of_all_spans("recall", _TRUE),
        *(_of_all_spans(name, _ANY) for name in ("f1", "f{}", "iou")),
        *(_of_all_spans(name) for name in ("tp", "fp", "fn")),
    ]
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SpansSetup(UnitSetup):
    unit = "sentence"
    DEFINING = ("scheme",)
    FORMULAS = _OF_SPANS | {
        ACCURACY.name: Formula(lambda data: ratio(data.right_tokens, data.tokens), Draws.UNITS)
    }

    scheme: str | None

    @property
    def headline(self) -> tuple[str, ...]:
        return "f1", "precision", "recall"

    def datasets(self, state: Any, size: int = 1) -> "SpansDatasets":
        return SpansDatasets(self, size, state.units)

    def own_formula(self, key: Key) -> Formula | str | None:
        metric = key.metric
        is_of_counts = metric.of_part and not (metric.of_part.reads_scores or key.confidence)
        if is_of_counts and (key.average or key.part is not None):
            return None
        if metric.needs_true_negatives and metric is not ACCURACY:
            return _NO_TRUE_NEGATIVES["true negatives"]
        return super().own_formula(key)


class SpansDatasets(UnitDatasets):
    def _total(self, field: str) -> Array:
        return sum_at(self.owners, self.units.fields[field] * self.copies, self.size)

    @lazy
    def tokens(self) -> Array:
        return self._total("tokens")

    @lazy
    def right_tokens(self) -> Array:
        return self._total("right_tokens")

    @lazy
    def parts(self) -> Parts:
        spans, width = self.units.tables["spans"], self.setup.width
        require_few_classes(width, self.size)
        sizes = spans.sizes
        places, copies = (
            (self.owners * width).repeat(sizes) + spans[LABEL],
            self.copies.repeat(sizes),
        )
        each = (sum_at(places, spans[n] * copies, self.size * width) for n in ("tp", "fp", "fn"))
        return self._parts_of(*each)

    def _parts_of(self, tp: Array, fp: Array, fn: Array) -> Parts:
        parts = Parts.of_counts(Counts(tp, fp, fn, np.zeros_like(tp)))
        parts.unsupported = {**_NO_TRUE_NEGATIVES, **(self.setup.unsupported or {})}
        return parts

    @property
    def all_types(self) -> Counts:
        return self.micro.parts.counts

    def drawn(self, key: Key, times: Array) -> Array:
        if key.metric is ACCURACY:
            return ratio(times @ self.right_tokens, times @ self.tokens)
        draws = SpansDatasets(self.setup, len(times), self.units.take(np.empty(0, np.int64)))
        counts = (column.reshape(self.size, self.setup.width) for column in self.parts.counts[:3])
        draws.parts = self._parts_of(*((times @ column).ravel() for column in counts))
        return values.values(draws, key)

    def cases(self, key: Key) -> float:
        """The sentences that hold any of the spans on which the key's value rests."""
        if key.metric is ACCURACY:
            return super().cases(key)
        spans = self.units.tables["spans"]
        assert key.metric.cases
        counted = key.metric.cases(Counts(spans["tp"], spans["fp"], spans["fn"], 0)) > 0
        if key.part is not None:
            counted &= spans[LABEL] == self.setup.index_of(key.part)
        return float(self.copies[np.unique(spans.owners()[counted])].sum())
