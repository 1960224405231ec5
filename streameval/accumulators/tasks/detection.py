"""Boxes, matched by COCO's rules as the images come."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import numpy as np

from streameval import core
from streameval.accumulators.settings import Setting
from streameval.accumulators.tasks import base
from streameval.accumulators.tasks.units import UnitAccumulator, UnitTask
from streameval.errors import Problem
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import LabelColumn, Vocabulary
from streameval.inputs.settings import (
    bad_setting,
    read_count,
    read_list,
    read_named_classes,
    read_number,
)
from streameval.inputs.units import boxes
from streameval.inputs.units.box_mismatch import refuse_mismatch, true_positives
from streameval.inputs.units.boxes import BoxFormat, Images
from streameval.inputs.units.ids import read_ids
from streameval.metrics.lazy import lazy
from streameval.metrics.units.boxes import RANGES
from streameval.metrics.units.detection import DetectionSetup
from streameval.results.units.detection import DetectionResult
from streameval.state.saving.encoding import require
from streameval.state.units.records import FIELDS, LABEL, TRUTH, Layout, Ragged, Units

# As pycocotools makes them, so that 0.9 is a little less than 0.9.
_COCO_THRESHOLDS = tuple(np.linspace(0.5, 0.95, 10).tolist())
_MOST_THRESHOLDS = 101


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DetectionTask(UnitTask[DetectionResult]):
    """An image's record has what became of each detection, and no coordinates."""

    RESULT = DetectionResult
    ARGUMENTS = "y_true", "y_pred"
    FIELDS_READ = "boxes", "labels", "scores", "iscrowd", "area", "image_id"
    WRAPS = False

    box_format: BoxFormat
    max_detections: int
    iou_thresholds: tuple[float, ...] | None

    @lazy
    def _thresholds(self) -> Array:
        return np.array(self.iou_thresholds or _COCO_THRESHOLDS)

    @property
    def layout(self) -> Layout:
        outcome = np.dtype((np.uint8, (len(self._thresholds),)))
        return {
            FIELDS: {"digest": np.int64, TRUTH: np.int64},
            "detections": {LABEL: np.int32, "score": np.float64, "outcome": outcome},
            "boxes": {LABEL: np.int32, "ranges": np.int8},
        }

    def prepare(
        self, labels: Vocabulary, y_true: Any, y_pred: Any = None
    ) -> tuple[Units, Vocabulary]:
        truth, detected = boxes.read_images(y_true, y_pred)
        ids, size = boxes.image_ids(truth, detected), len(truth.images)
        # The detections of the first batch often have all labels, which are then numbered in order.
        labels, detected_labels = self._label_ids(labels, detected)
        labels, true_labels = self._label_ids(labels, truth)
        true_boxes = boxes.true_boxes(truth, self.box_format, true_labels)
        detections = boxes.detected_boxes(detected, self.box_format, detected_labels)
        starts, found, scores, outcomes, sought, ranges, digests, true_digests = core.match_boxes(
            true_boxes, detections, self._thresholds, self.max_detections
        )
        outcomes = outcomes.view(np.uint8).reshape(-1, len(self._thresholds))
        if 4 * true_positives(outcomes[:, 0]) < len(true_labels):
            refuse_mismatch((truth, detected), true_boxes, detections, self.box_format)
        kept = {LABEL: found, "score": core.narrowest(scores), "outcome": outcomes}
        tables = {
            "detections": Ragged(starts, kept),
            "boxes": Ragged(truth.starts, {LABEL: sought, "ranges": ranges}),
        }
        own_ids = None if ids is None else read_ids("image_id", ids, size)
        return Units.of(size, {"digest": digests, TRUTH: true_digests}, tables, own_ids), labels

    @lazy
    def _spellings(self) -> tuple[Vocabulary, Vocabulary] | None:
        """Classes with names, by number and by name. A tensor can only hold the number."""
        if not self.classes or not isinstance(self.classes[0], str):
            return None
        return Vocabulary(self.class_labels or range(len(self.classes))), Vocabulary(self.classes)

    def _label_ids(self, labels: Vocabulary, images: Images) -> tuple[Vocabulary, Array]:
        """The labels with any new ones, and the id of each box's."""
        values, known = images.labels(), labels
        if self._spellings:
            by_number, by_name = self._spellings
            known = by_name if len(values) and isinstance(values[0], str) else by_number
        ids = _ids_in(known, values)
        if len(new := (ids >= len(known)).nonzero()[0]):
            if values.dtype != object:  # labels that are numbered in order need no renumbering
                new = new[np.unique(values[new], return_index=True)[1]]

            def refuse(index: int, problem: Problem) -> Any:
                images.refuse("labels", new[index], problem)

            labels = known.with_values(values[new], self.validate_label, refuse)
            ids = _ids_in(labels, values)
        return labels, ids

    def setup(self, labels: Vocabulary) -> DetectionSetup:
        return DetectionSetup(
            "Detection",
            self.classes or tuple(labels.names),
            found=self.classes is None,
            iou_thresholds=self.iou_thresholds or _COCO_THRESHOLDS,
            max_detections=self.max_detections,
        )

    def check(self, units: Units, labels: Vocabulary) -> None:
        found, truth = units.tables["detections"], units.tables["boxes"]
        scores, outcomes = found["score"], found["outcome"]
        places = found.owners() * len(labels) + found[LABEL]
        require(((scores[1:] <= scores[:-1]) | (places[1:] > places[:-1])).all(), "order of scores")
        require(not (outcomes & outcomes >> RANGES).any(), "outcomes")
        require(not (truth["ranges"] >> RANGES).any(), "ranges")
        # No image has more true positives of a class than it has true boxes.
        true_places = truth.owners() * len(labels) + truth[LABEL]
        matched = np.flatnonzero((outcomes << RANGES).any(axis=1))
        own, firsts = np.unique(places[matched], return_index=True)
        for area_range in range(RANGES):
            hits = np.add.reduceat(outcomes[matched] >> area_range & 1, firsts, dtype=np.int64)
            sought = true_places[truth["ranges"] >> area_range & 1 > 0]
            boxes = sought.searchsorted(own, "right") - sought.searchsorted(own)
            require((hits <= boxes[:, None]).all(), "outcomes")


def _ids_in(known: Vocabulary, values: Array) -> Array:
    if known.core_can_look_up(values, ()):
        return core.ids_of(known.for_core, values)
    return LabelColumn(values).ids(known).astype(np.int32)


def _read_thresholds(given: object) -> tuple[float, ...] | None:
    """Ascending, or None for COCO's."""
    if given is None:
        return None
    listed = read_list("iou_thresholds", given)
    thresholds = tuple(sorted({read_number("iou_thresholds", one, 0, 1) for one in listed}))
    if not 0 < len(listed) <= _MOST_THRESHOLDS or len(thresholds) < len(listed):
        fault = f"iou_thresholds must be from 1 to {_MOST_THRESHOLDS} different numbers"
        raise bad_setting("iou_thresholds", fault)
    return None if thresholds == _COCO_THRESHOLDS else thresholds


class Detection(UnitAccumulator[DetectionResult], saved_as="Detection"):
    """COCO's mAP and mAR for boxes, equal to those of pycocotools. It keeps no boxes.

    `classes` is a count, a list of names, or a mapping from labels to names. By default they are
    the labels that come. `box_format` is "xyxy", "xywh" or "cxcywh", in pixels. `max_detections` is
    the most that count for one class in one image. `iou_thresholds` are 0.5, 0.55, ..., 0.95 by
    default.

    >>> total = Detection()
    >>> total.update(
    ...     [{"boxes": [[0, 0, 10, 10]], "labels": [1], "image_id": 7}],
    ...     [{"boxes": [[0, 0, 10, 8]], "labels": [1], "scores": [0.9]}],
    ... )
    >>> total.compute().to_dict(["map", "map_50"])
    {'map': 0.7, 'map_50': 1.0}
    """

    classes = Setting[base.DeclaredClasses | None](base.CLASSES)
    box_format = Setting[BoxFormat]("What the four numbers of a box are.")
    max_detections = Setting[int]("The most detections that count for one class in one image.")
    iou_thresholds = Setting[tuple[float, ...] | None]("Ascending, or None for those of COCO.")

    def __init__(
        self,
        classes: base.Classes | None = None,
        *,
        box_format: BoxFormat = "xyxy",
        max_detections: int = 100,
        iou_thresholds: Sequence[float] | Array | None = None,
    ) -> None:
        if not isinstance(box_format, str) or box_format not in get_args(BoxFormat):
            choices = ", ".join(map(repr, get_args(BoxFormat)))
            fault = f"box_format must be one of {choices}, not {describe(box_format)}"
            raise bad_setting("box_format", fault)
        names, labels = (None, None) if classes is None else read_named_classes(classes, 1)
        task = DetectionTask(
            classes=names,
            class_labels=labels,
            box_format=box_format,
            max_detections=read_count("max_detections", max_detections, 1, 2**31 - 1),
            iou_thresholds=_read_thresholds(iou_thresholds),
        )
        super().__init__(task)

    def update(self, y_true: object, y_pred: object) -> None:
        """Add a batch of images, as two lists with a dict for each. O(boxes x detections) an image.

        The truth has `boxes` and `labels`, and may have `iscrowd`, `area` and `image_id`. The
        predictions have `boxes`, `labels` and `scores`. An `image_id` that comes again counts once.
        """
        self._add(y_true, y_pred=y_pred)
