"""The result of one binary problem with scores."""

import math
from collections.abc import Iterable
from typing import Self

from streameval.formatting import spell as text
from streameval.inputs.arrays import Array
from streameval.inputs.settings import read_amount, read_number
from streameval.metrics import curves
from streameval.metrics.datasets import label_panel, table_of
from streameval.metrics.families.rates import Counts
from streameval.metrics.parts import AREAS, Panel
from streameval.results.attributes import RankingReadouts
from streameval.results.counts import CountsResult, only_counts, read_beta, why_no_interval
from streameval.results.points import OperatingPoint, Sweep
from streameval.state.state import State


class BinaryResult(CountsResult, RankingReadouts):
    """An immutable snapshot. Each metric is computed when it is first read."""

    _names: tuple[str, str]

    def __init__(self, panel: Panel, names: tuple[str, str] = ("positive", "negative")) -> None:
        super().__init__(only_counts(panel), why_no_interval(panel))
        vars(self).update(_panel=panel, _names=names)

    @classmethod
    def of_state(cls, state: State, thresholds: Array, names: tuple[str, str]) -> Self:
        return cls(label_panel(state, table_of(state), 1, thresholds), names)

    def _read(self) -> Counts:
        self._panel.warn_of_counts()
        return self._counts

    def _combine(self, per_part: Array) -> Array:
        return per_part[0, ...]

    def _resampled_panel(self) -> Panel:
        return self._panel

    def _ranked_panel(self) -> Panel:
        self._panel.warn_of_ranking()
        return self._panel

    def pr_curve(self) -> curves.PrCurve:
        """Precision and recall at every distinct score. O(rows)."""
        return curves.pr_curve(self._ranked_panel())

    def roc_curve(self) -> curves.RocCurve:
        """False and true positive rates at every distinct score. O(rows)."""
        return curves.roc_curve(self._ranked_panel())

    def precision_at_recall(self, r: float) -> OperatingPoint | None:
        """The most precise point whose recall is at least `r`, or None."""
        return Sweep(self._ranked_panel()).precision_at_recall(
            read_number("the recall floor", r, 0, 1)
        )

    def recall_at_precision(self, p: float) -> OperatingPoint | None:
        """The point of most recall whose precision is at least `p`, or None."""
        return Sweep(self._ranked_panel()).recall_at_precision(
            read_number("the precision floor", p, 0, 1)
        )

    def best_fbeta(self, beta: float = 1) -> OperatingPoint | None:
        """The point of highest F score, or None if no row has a score."""
        return Sweep(self._ranked_panel()).best_fbeta(read_beta(beta))

    def lowest_cost(self, *, fp: float, fn: float) -> OperatingPoint:
        """The cheapest point, given the cost of each error. It may be never to fire."""
        return Sweep(self._ranked_panel()).lowest_cost(read_amount("fp", fp), read_amount("fn", fn))

    def at_threshold(self, t: float) -> OperatingPoint:
        """The point at which every score of at least `t` is called positive."""
        return Sweep(self._ranked_panel()).at_threshold(read_number("the threshold", t))

    def _keys(self) -> Iterable[str]:
        return (*super()._keys(), *AREAS)

    def _is_undefined(self, key: str) -> bool:
        return self._area_is_undefined(key) if key in AREAS else super()._is_undefined(key)

    def _head(self) -> str:
        panel = self._panel
        head = [text.rows(self.count), f"{text.amount(self._counts.positives)} positive"]
        if self.count:
            head[-1] += f" ({100 * self._counts.positives / self.count:.3g}%)"
        if missed := panel.missed.item():
            head.append(f"{text.amount(missed)} of them never scored")
        if panel.thresholds is not None and not math.isnan(panel.thresholds[0]):
            head.append(f"threshold {panel.thresholds.item()!r}")
        return ", ".join(head)

    def __str__(self) -> str:
        return text.page(self._head(), *self._tables(*self._names), *self._ranking_tables())
