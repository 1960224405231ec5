"""The attributes and readouts that one binary problem and an average over parts have in common."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import InitVar, dataclass
from typing import TypeAlias

import numpy as np

from streameval.errors import InputError, warn_if_unsupported
from streameval.inputs.arrays import Array
from streameval.inputs.settings import read_count
from streameval.metrics import curves, values
from streameval.metrics.counts import midpoints
from streameval.metrics.families import ranks
from streameval.metrics.families.rates import FBETA
from streameval.metrics.keys import Key
from streameval.metrics.parts import Parts
from streameval.results.classifier import ClassifierResult, from_catalogue

Levels: TypeAlias = int | Sequence[float] | Array


class Rates(ClassifierResult):
    """What the confusion counts give."""

    accuracy: float = from_catalogue()
    precision: float = from_catalogue()
    recall: float = from_catalogue()
    f1: float = from_catalogue()
    iou: float = from_catalogue()
    specificity: float = from_catalogue()
    balanced_accuracy: float = from_catalogue()
    mcc: float = from_catalogue()
    fpr: float = from_catalogue()
    npv: float = from_catalogue()
    selection_rate: float = from_catalogue()
    lift: float = from_catalogue()
    kappa: float = from_catalogue()
    linear_kappa: float = from_catalogue()
    quadratic_kappa: float = from_catalogue()

    def fbeta(self, beta: float) -> float:
        """The F score in which recall matters `beta` times as much as precision."""
        return float(self._number(Key.with_number(FBETA, beta)))


@dataclass(frozen=True)
class RankPoint:
    """The metrics of the top k rows. `exact` is False if the rank fell inside a cell."""

    precision: float
    recall: float
    exact: bool
    source: InitVar[tuple[ClassifierResult, int]]

    def __post_init__(self, source: tuple[ClassifierResult, int]) -> None:
        vars(self).update(_source=source)

    def _read(self, name: str) -> float:
        result, k = vars(self)["_source"]
        return _of_top(result, k, name)

    @property
    def hit_rate(self) -> float:
        """1 if a positive is among the top k, and otherwise 0."""
        return self._read("hit_rate")

    @property
    def average_precision(self) -> float:
        """Average precision, in which a positive below rank k counts 0."""
        return self._read("average_precision")

    @property
    def ndcg(self) -> float:
        """The normalised discounted cumulative gain of the top k, with gains of 0 and 1."""
        return self._read("ndcg")

    @property
    def reciprocal_rank(self) -> float:
        """One over the rank of the first positive, or 0 if that is below rank k."""
        return self._read("reciprocal_rank")


def _of_top(result: ClassifierResult, k: int, name: str) -> float:
    """With no warning of wide bounds, since the point says whether it is exact."""
    data, key, _ = result.estimate(Key.parse(f"{name}_at_{k}"))
    if math.isnan(value := float(midpoints(values.values(data, key)).item())):
        warn_if_unsupported(values.why_undefined(data, key))
    return value


class Rankings(ClassifierResult):
    """What the scores give."""

    exact: bool = from_catalogue()
    average_precision: float = from_catalogue()
    average_precision_bounds: tuple[float, float] = from_catalogue()
    roc_auc: float = from_catalogue()
    roc_auc_bounds: tuple[float, float] = from_catalogue()
    log_loss: float = from_catalogue()
    log_loss_bounds: tuple[float, float] = from_catalogue()
    brier: float = from_catalogue()
    brier_bounds: tuple[float, float] = from_catalogue()
    calibration_error: float = from_catalogue()
    calibration_error_bounds: tuple[float, float] = from_catalogue()
    reciprocal_rank: float = from_catalogue()
    reciprocal_rank_bounds: tuple[float, float] = from_catalogue()
    r_precision: float = from_catalogue()
    r_precision_bounds: tuple[float, float] = from_catalogue()

    @abstractmethod
    def combine(self, per_part: Array) -> Array:
        """This result's own value, from values whose last axis is that of the parts."""

    @property
    def ranked(self) -> Parts:
        """Its parts, for the curves and points, which are refused where a number would be NaN."""
        if reason := self.data.parts.unsupported.get("ranking"):
            raise InputError(f"there are no curves or operating points, since {reason}")
        return self.data.parts

    def _or_nan(self, per_part: Array) -> Array:
        """`combine`, or NaN with a warning if the input supports no ranking."""
        found, reason = self.combine(per_part), self.data.parts.unsupported.get("ranking")
        warn_if_unsupported(reason)
        return np.full_like(found, np.nan) if reason else found

    def interpolated_precision(self, levels: Levels = 11) -> Array:
        """The best precision at each recall level or greater, 0 where it is never reached."""
        table = curves.interpolated_precision(self.data.parts, curves.read_levels(levels))
        return self._or_nan(table.T.copy())

    def interpolated_average_precision(self, levels: Levels | None = None) -> float:
        """The mean interpolated precision: over the levels, or over all recall if None."""
        recalls = None if levels is None else curves.read_levels(levels)
        return float(self._or_nan(curves.interpolated_average_precision(self.data.parts, recalls)))

    def at_rank(self, k: int) -> RankPoint:
        """The metrics of the top k rows. A tie across the cut counts pro rata."""
        k = read_count("k", k, 1)
        precision, recall = (_of_top(self, k, name) for name in ("precision", "recall"))
        return RankPoint(precision, recall, ranks.is_exact(self.data.parts, k), (self, k))
