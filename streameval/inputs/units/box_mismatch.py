"""Refuses a batch whose two sides write their boxes differently, which would score about 0."""

from typing import get_args

import numpy as np

from streameval import core
from streameval.errors import Problem
from streameval.inputs.arrays import Array, first
from streameval.inputs.units.boxes import (
    BoxFormat,
    DetectedBoxes,
    Images,
    TrueBoxes,
    as_corner_and_size,
)

# A few best detections of each class seldom overlap a true box so closely by chance.
_CLOSE = np.array([0.75])
_BEST_DETECTIONS = 10
_FEWEST_FOUND = 5
_FEWEST_FRACTIONS = 3
_FEWEST_PIXELS = 8


def true_positives(outcomes: Array) -> int:
    """Among the outcomes at one IoU threshold, over all sizes."""
    return int(np.count_nonzero(outcomes & 1))


def refuse_mismatch(
    given: tuple[Images, Images], truth: TrueBoxes, detected: DetectedBoxes, box_format: BoxFormat
) -> None:
    """For a batch in which little was found. A model that is merely poor passes."""
    if not len(truth.boxes) or not len(detected.boxes):
        return
    _refuse_fractions(given[0], detected.boxes)
    _refuse_fractions(given[1], truth.boxes)
    if len(truth.labels) < _FEWEST_FOUND:
        return
    as_declared = _found(truth, detected)
    enough = max(_FEWEST_FOUND, len(truth.labels) // 3, 4 * as_declared)
    for other in get_args(BoxFormat):
        if other == box_format:
            continue
        true, predicted = (as_corner_and_size(side.boxes, other).ravel() for side in given)
        readings = (
            (truth._replace(boxes=true), detected),
            (truth, detected._replace(boxes=predicted)),
        )
        for side, reading in zip(given, readings, strict=True):
            if (found := _found(*reading)) >= enough:
                fault = (
                    f"seems to be {other!r} and not {box_format!r}, since {found:,} true boxes of "
                    f"its batch are then found in place of {as_declared:,}"
                )
                side.refuse("boxes", 0, Problem("other", fault, "give both sides one format"))


def _found(truth: TrueBoxes, detected: DetectedBoxes) -> int:
    return true_positives(core.match_boxes(truth, detected, _CLOSE, _BEST_DETECTIONS)[3])


def _refuse_fractions(side: Images, other_boxes: Array) -> None:
    """Fractions of an image overshoot it a little. An untrained model's outputs lie around 0."""
    boxes = side.boxes
    if len(boxes) < _FEWEST_FRACTIONS or boxes.min() < -0.1 or not 0.5 < boxes.max() < 1.1:
        return
    if np.median(other_boxes.reshape(-1, 4)[:, 2:]) > _FEWEST_PIXELS:
        fault = "seems to be in fractions of the image, while the other side is in pixels"
        problem = Problem("other", fault, "multiply by the image's width and height")
        side.refuse("boxes", first(boxes != 0) // 4, problem)
