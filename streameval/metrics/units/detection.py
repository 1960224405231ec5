"""COCO's figures, as means of the tables that `boxes` gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.metrics.counts import ratio
from streameval.metrics.datasets import Setup, require_few_classes
from streameval.metrics.families.detection import FIGURES, MAP_AT_IOU, MAR, SIZES, TRUE_BOXES
from streameval.metrics.keys import Key
from streameval.metrics.record import Draws, Formula, Metric, Need
from streameval.metrics.units.base import Bundles, UnitDatasets, UnitSetup
from streameval.metrics.units.boxes import Cutoffs, MatchedBoxes, Tables
from streameval.state.units.records import Units

# Thresholds are often made by adding up steps, or in float32.
_SAME_THRESHOLD = 1e-6
# These two carry no proof. They were set on simulated boxes, and `bench/detection.py` judges them.
_FEW_IMAGES = 10
_BIAS_OF_ONE_IMAGE = 0.08


class _FigurePlace(NamedTuple):
    """Where in the tables a figure lies."""

    cutoffs: Cutoffs
    of_recall: bool
    levels: slice

    def per_class(self, tables: Tables) -> Array:
        table = tables.recall if self.of_recall else tables.average_precision
        return np.asarray(table[..., self.levels].mean(axis=-1))


def _area_range(metric: Metric) -> int:
    size = metric.name.partition("_")[2]
    return 1 + list(SIZES).index(size) if size in SIZES else 0


def _values(metric: Metric, data: "DetectionDatasets", *arguments: float) -> Array:
    reading = data.setup.reading(metric, *arguments)
    each = reading.per_class(data.boxes.tables(reading.cutoffs))
    return data.of_datasets(each[0, data.classes], _mean_of_defined)


def _mean_of_defined(each: Array) -> Array:
    return np.asarray(ratio(np.nansum(each, axis=-1), (~np.isnan(each)).sum(axis=-1)))


def _true_boxes(data: "DetectionDatasets", area_range: int = 0) -> Array:
    each = data.boxes.true_boxes(area_range)[data.classes]
    return data.of_datasets(each, np.sum)


def _formula(metric: Metric, unmet_setting: str = "") -> Formula:
    area_range = _area_range(metric)
    size = ["", *(f"{name} " for name in SIZES)][area_range]
    has_truth = Need(lambda data: _true_boxes(data, area_range) > 0, f"there is no {size}true box")
    if unmet_setting:
        never = Need(lambda data: False, unmet_setting)
        return Formula(lambda data, _: np.full(data.size, np.nan), Draws.UNITS, (never,))
    return Formula(partial(_values, metric), Draws.UNITS, (has_truth,))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DetectionSetup(UnitSetup):
    unit = "image"
    DEFINING = "iou_thresholds", "max_detections"
    FORMULAS: ClassVar[Mapping[str, Formula]] = {
        TRUE_BOXES.name: Formula(_true_boxes, "it describes these images, and estimates nothing"),
        **{metric.name: _formula(metric) for metric in FIGURES},
    }

    iou_thresholds: tuple[float, ...]
    max_detections: int

    @property
    def headline(self) -> tuple[str, ...]:
        single = [f"map_{percent}" for percent in (50, 75) if self.has_level(percent / 100)]
        return "map", *single, f"mar_{self.max_detections}"

    def _levels(self, iou: float) -> Array:
        gaps = np.abs(np.subtract(self.iou_thresholds, iou))
        return np.flatnonzero(gaps <= min(gaps.min(), _SAME_THRESHOLD))

    def has_level(self, iou: float) -> bool:
        return bool(len(self._levels(iou)))

    def level_of(self, iou: float) -> int:
        """The place of a threshold."""
        if not self.has_level(iou):
            raise InputError(self._not_matched(iou))
        return int(self._levels(iou)[0])

    def _not_matched(self, iou: float) -> str:
        return f"boxes were not matched at an IoU of {iou:g}: add it to iou_thresholds (--iou)"

    def reading(self, metric: Metric, *arguments: float) -> _FigurePlace:
        limit = int(arguments[0]) if metric is MAR else self.max_detections
        level = self.level_of(arguments[0] / 100) if metric is MAP_AT_IOU else None
        levels = slice(None) if level is None else slice(level, level + 1)
        return _FigurePlace(
            Cutoffs(_area_range(metric), limit), metric.name.startswith("mar"), levels
        )

    def own_formula(self, key: Key) -> Formula | str | None:
        formula = super().own_formula(key)
        if not isinstance(formula, Formula):
            return formula
        if key.metric is MAP_AT_IOU and not self.has_level(iou := key.arguments[0] / 100):
            if 0 < key.arguments[0] < 1:
                meant = key.but(parameter=f"{key.arguments[0] * 100:g}")
                return f"the IoU is given in percent, as in {meant}"
            return _formula(key.metric, self._not_matched(iou))
        if key.metric is MAR and (limit := key.arguments[0]) > self.max_detections:
            kept = f"only {self.max_detections:,} detections were kept for each image and class"
            return _formula(key.metric, f"{kept}: pass max_detections={limit} (--max-detections)")
        return formula

    def datasets(self, state: Any, size: int = 1) -> "DetectionDatasets":
        units = state.units
        return DetectionDatasets(self, units, MatchedBoxes(units, self.width), range(self.width))


class DetectionDatasets(UnitDatasets):
    """All images, judged on some `classes`: as one dataset, or as one for each class."""

    most_draws = 200
    setup: DetectionSetup

    def __init__(
        self, setup: Setup, units: Units, boxes: MatchedBoxes, classes: range, apart: bool = False
    ) -> None:
        require_few_classes(setup.width)
        super().__init__(setup, len(classes) if apart else 1, units)
        self.boxes, self.classes, self._apart = boxes, classes, apart
        self.count = np.full(self.size, units.copies.sum())

    def of_datasets(self, per_class: Array, combine: Callable[[Array], Array]) -> Array:
        """From a value for each of its classes to one for each of its datasets."""
        return per_class if self._apart else np.atleast_1d(combine(per_class))

    def of_class(self, index: int) -> "DetectionDatasets":
        return DetectionDatasets(self.setup, self.units, self.boxes, range(index, index + 1))

    def each_class(self) -> "DetectionDatasets":
        return DetectionDatasets(self.setup, self.units, self.boxes, self.classes, apart=True)

    def _classes_of(self, key: Key) -> range:
        if key.part is None:
            return self.classes
        return self.of_class(self.setup.index_of(key.part)).classes

    def resampled_classes(self, key: Key, bundles: Bundles) -> Array:
        reading = self.setup.reading(key.metric, *key.arguments)
        return reading.per_class(self.boxes.drawn(reading.cutoffs, self._classes_of(key), bundles))

    def resampled(self, key: Key, bundles: Bundles) -> Array:
        reading, classes = self.setup.reading(key.metric, *key.arguments), self._classes_of(key)
        tables = self.boxes.drawn(reading.cutoffs, classes, bundles)
        each, boxes = reading.per_class(tables), tables.true_boxes
        images = self.boxes.images_of_each_class(reading.cutoffs.area_range, classes)
        # A class that is in one image has one value in all draws, however unsure that is. So a rare
        # class weighs as often as its boxes are drawn, and the spread between such classes shows.
        weights = np.where(images < _FEW_IMAGES, ratio(boxes, boxes[0]), boxes > 0)
        return np.asarray(ratio(np.nansum(each * weights, axis=1), np.nansum(weights, axis=1)))

    def hidden_bias(self, key: Key) -> float:
        """A few images of a class tend to lack its crowded scenes and worst false positives."""
        images = self.boxes.images_of_each_class(_area_range(key.metric), self._classes_of(key))
        return _BIAS_OF_ONE_IMAGE * float(_mean_of_defined(ratio(images > 0, images)))

    def cases(self, key: Key) -> float:
        return self.boxes.images_with_truth(_area_range(key.metric), self._classes_of(key))
