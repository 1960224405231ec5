"""The ranking readouts that one part and an average over parts have in common."""

import math
from collections.abc import Sequence

import numpy as np

from streameval.formatting import spell as text
from streameval.inputs.arrays import Array
from streameval.inputs.settings import read_count
from streameval.metrics.families import areas as ranking
from streameval.metrics.families.rates import ratio
from streameval.metrics.parts import AREAS, Panel, midpoints, warn_if_wide
from streameval.results.base import Result
from streameval.results.points import RankPoint

Levels = int | Sequence[float] | Array


class RankingReadouts(Result):
    _panel: Panel

    def _combine(self, per_part: Array) -> Array:
        """From a value or a row for each part, this result's own."""
        raise NotImplementedError

    def _bounds(self, area: str) -> tuple[float, float]:
        low, high = self._combine(self._panel.bounds(area)).tolist()
        return low, high

    @property
    def exact(self) -> bool:
        """False once `max_bytes` has made distinct scores share a cell."""
        return bool(self._panel.exact.all())

    @property
    def average_precision_bounds(self) -> tuple[float, float]:
        """(low, high), certain to hold the exact value."""
        return self._bounds("average_precision")

    @property
    def roc_auc_bounds(self) -> tuple[float, float]:
        """(low, high), certain to hold the exact value."""
        return self._bounds("roc_auc")

    @property
    def average_precision(self) -> float:
        """The mean, over positives, of the precision where each is found."""
        bounds = self.average_precision_bounds
        warn_if_wide(*bounds)
        return float(midpoints(np.array(bounds)))

    @property
    def roc_auc(self) -> float:
        """The chance that a positive outranks a negative. Ties count half."""
        return float(midpoints(np.array(self.roc_auc_bounds)))

    def interpolated_precision(self, levels: Levels = 11) -> Array:
        """The best precision at each recall level or greater, 0 where it is never reached."""
        return self._combine(self._panel.interpolated_precision(levels))

    def interpolated_average_precision(self, levels: Levels | None = None) -> float:
        """The mean interpolated precision: over the levels, or over all recall if None."""
        return float(self._combine(self._panel.interpolated_average_precision(levels)))

    def at_rank(self, k: int) -> RankPoint:
        """Precision and recall of the top k. A tie across the cut counts pro rata."""
        precision, recall, exact = self._panel.at_rank(read_count("k", k, 1))
        return RankPoint(float(self._combine(precision)), float(self._combine(recall)), exact)

    def _area_is_undefined(self, area: str) -> bool:
        return bool(np.isnan(self._combine(np.where(defined_parts(self._panel, area), 0, np.nan))))

    def _ranking_tables(self) -> list[str]:
        counts = self._panel.counts
        chance = ratio(counts.positives, counts.total)
        chance = self._combine(np.where(counts.positives > 0, chance, np.nan))
        lines = []
        for area in AREAS:
            value, notes = getattr(self, area), [text.interval(*self._bounds(area))]
            if math.isnan(value):
                notes = [self._reason(area)]
            elif area == "average_precision":
                notes.append(f"chance level {text.rate(chance)}")
            lines.append([text.title(area), value, "; ".join(filter(None, notes))])
        if self._area_is_undefined("average_precision"):
            return [text.metrics(lines)]
        curve = text.curve(ranking.read_levels(11), self.interpolated_precision(11), self.exact)
        return [text.metrics(lines), curve]


def defined_parts(panel: Panel, area: str) -> Array:
    """Which parts have this area, found without sorting."""
    counts = panel.counts
    return np.asarray((counts.positives > 0) & ((counts.negatives > 0) | (area != "roc_auc")))
