"""Lists of one dict per image, as torchvision has them, to checked flat arrays."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, NoReturn, TypeAlias

import numpy as np

from streameval import core
from streameval.errors import InputError, Problem, RowError
from streameval.inputs.arrays import Array, describe, first, to_array
from streameval.inputs.labels import listing
from streameval.inputs.numbers import as_numbers

BoxFormat: TypeAlias = Literal["xyxy", "xywh", "cxcywh"]

_NOT_WHOLE = np.iinfo(np.int64).min


class Images:
    """One argument of `update`. Each method reads a field of all its images."""

    def __init__(self, argument: str, images: object) -> None:
        if not isinstance(images, list | tuple):
            advice = "; put a single image in a list" if isinstance(images, Mapping) else ""
            raise InputError(
                f"{argument} must be a list with a dict for each image, not "
                f"{type(images).__name__}{advice}"
            )
        for index, image in enumerate(images):
            if type(image) is not dict and not isinstance(image, Mapping):
                raise InputError(f"{argument}[{index}] must be a dict, not {type(image).__name__}")
        self.argument, self.images = argument, images
        boxes, self.starts = self._joined("boxes", self._required("boxes"), 4)
        self.boxes = boxes.reshape(-1, 4)
        if np.count_nonzero(np.isfinite(boxes)) < boxes.size:
            row = first(~np.isfinite(boxes)) // 4
            self.refuse("boxes", row, Problem("other", "is not four finite numbers"))

    def _required(self, field: str) -> list[Any]:
        try:
            return [image[field] for image in self.images]
        except KeyError:
            index = [field in image for image in self.images].index(False)
        known = listing(list(self.images[index])) or "no key"
        raise InputError(f"{self.argument}[{index}] has no {field!r}; it has {known}")

    def _subject(self, index: int, field: str) -> str:
        return f"{self.argument}[{index}][{field!r}]"

    def _array(self, index: int, field: str, value: object, width: int) -> Array:
        array = to_array(self._subject(index, field), value)
        if not array.size:
            return np.empty((0, width))
        if array.shape[1:] != (width,) and (width > 1 or array.ndim > 1):
            wanted = "(n, 4)" if width > 1 else "(n,)"
            fault = f"{self._subject(index, field)} has shape {array.shape}, and not {wanted}"
            raise InputError(Problem("bad_shape", fault))
        if isinstance(array, np.ma.MaskedArray):
            array = np.where(np.ma.getmaskarray(array), np.array(None), array.data)
        return np.asarray(array).reshape(-1, width)

    def _arrays(self, field: str, values: list[Any], width: int) -> list[Array]:
        return [self._array(index, field, value, width) for index, value in enumerate(values)]

    def _joined(self, field: str, values: list[Any], width: int) -> tuple[Array, Array]:
        """With NaN in place of what is no number."""
        joined = core.join_reals(values, width) or core.join_reals(
            list(map(as_numbers, self._arrays(field, values, width))), width
        )
        assert joined
        return joined

    def _one_per_box(self, field: str, values: Array, starts: Array) -> Array:
        if starts.tobytes() != self.starts.tobytes():
            own, boxes = np.diff(starts), np.diff(self.starts)
            index = first(own != boxes)
            fault = f"has length {own[index]}, but its 'boxes' has {boxes[index]}"
            raise InputError(Problem("bad_shape", f"{self._subject(index, field)} {fault}"))
        return values

    def numbers(self, field: str, default: Array | None = None) -> Array:
        """One for each box. Where there is a `default`, any image may lack the field."""
        if default is None:
            values = self._required(field)
        else:
            values = [image.get(field) for image in self.images]
            lacking = [index for index, value in enumerate(values) if value is None]
            if len(lacking) == len(values):
                return default
            for index in lacking:
                values[index] = default[self.starts[index] : self.starts[index + 1]]
        return self._one_per_box(field, *self._joined(field, values, 1))

    def labels(self) -> Array:
        """int64 if all are whole numbers, and otherwise the objects that were given."""
        values = self._required("labels")
        joined = core.join_integers(values, 1)
        if joined is None or np.count_nonzero(joined[0] == _NOT_WHOLE):
            arrays = self._arrays("labels", values, 1)
            joined = core.join_integers(arrays, 1)
            if joined is None or np.count_nonzero(joined[0] == _NOT_WHOLE):
                objects = np.concatenate(arrays, dtype=object).ravel()
                joined = objects, np.cumsum([0, *map(len, arrays)], dtype=np.int64)
        return self._one_per_box("labels", *joined)

    def ids(self) -> list[Any]:
        """Each image's `image_id`, or None."""
        ids = [image.get("image_id") for image in self.images]
        for index, given in enumerate(ids):
            if given is not None and type(given) not in (int, str):
                array = to_array(self._subject(index, "image_id"), given)
                if array.size != 1:
                    subject = self._subject(index, "image_id")
                    raise InputError(f"{subject} must be one id, but has shape {array.shape}")
                ids[index] = array.item()
        return ids

    def require(self, field: str, holds: Array, fault: str) -> None:
        """Refuse the first box of which something does not hold."""
        if np.count_nonzero(holds) < holds.size:  # a third of the time of `all`, on one batch
            self.refuse(field, first(~holds), Problem("other", fault))

    def refuse(self, field: str, row: int, problem: Problem) -> NoReturn:
        """Raise the error for the value that this box has in a field."""
        index = int(self.starts.searchsorted(row, "right")) - 1
        place = int(row - self.starts[index])
        array = self._array(index, field, self.images[index][field], 4 if field == "boxes" else 1)
        values = ", ".join(
            f"{one:g}" if isinstance(one, float) else describe(one) for one in array[place].tolist()
        )
        shown = f"[{values}]" if field == "boxes" else values
        raise RowError(f"{self.argument}'s {field}", (index, place), problem, shown)


class TrueBoxes(NamedTuple):
    """Each box is left, top, width and height."""

    starts: Array
    boxes: Array
    labels: Array
    areas: Array
    is_crowd: Array


class DetectedBoxes(NamedTuple):
    starts: Array
    boxes: Array
    labels: Array
    scores: Array


def read_images(y_true: object, y_pred: object) -> tuple[Images, Images]:
    """Both arguments, which must be of the same images."""
    truth, detected = Images("y_true", y_true), Images("y_pred", y_pred)
    if len(truth.images) != len(detected.images):
        fault = f"y_true has length {len(truth.images)}, but y_pred has {len(detected.images)}"
        advice = "an image with no box has a dict too, with empty arrays"
        raise InputError(Problem("bad_shape", fault, advice))
    if truth.images and "scores" in truth.images[0] and "scores" not in detected.images[0]:
        raise InputError("y_true has 'scores', and y_pred has none: the truth comes first")
    return truth, detected


def image_ids(truth: Images, detected: Images) -> Sequence[Any] | None:
    """Either side may have them."""
    ids = truth.ids()
    for index, (own, other) in enumerate(zip(ids, detected.ids(), strict=True)):
        if own is None:
            ids[index] = other
        elif other is not None and other != own:
            raise InputError(
                f"y_true[{index}] has the image_id {describe(own)}, but y_pred[{index}] has "
                f"{describe(other)}: both lists must have the images in one order"
            )
    if None not in ids:
        return ids or None
    if ids.count(None) < len(ids):
        raise InputError(f"y_true[{ids.index(None)}] has no 'image_id', though other images do")
    return None


def true_boxes(images: Images, box_format: BoxFormat, labels: Array) -> TrueBoxes:
    boxes = as_corner_and_size(images.boxes, box_format)
    if np.count_nonzero(are_inverted := np.minimum(boxes[:, 2], boxes[:, 3]) < 0):
        fault = f"has a negative side if box_format is {box_format!r}"
        advice = "COCO's files have 'xywh', torchvision has 'xyxy', and YOLO has 'cxcywh'"
        images.refuse("boxes", first(are_inverted), Problem("other", fault, advice, "box_format"))
    areas = images.numbers("area", boxes[:, 2] * boxes[:, 3])
    images.require("area", areas >= 0, "is negative or not a number")
    is_crowd = images.numbers("iscrowd", np.zeros(len(boxes)))
    images.require("iscrowd", (is_crowd == 0) | (is_crowd == 1), "is neither 0 nor 1")
    return TrueBoxes(images.starts, boxes.ravel(), labels, areas, is_crowd)


def detected_boxes(images: Images, box_format: BoxFormat, labels: Array) -> DetectedBoxes:
    """A box may have a negative side, as those of an untrained model do. It overlaps nothing."""
    scores = images.numbers("scores")
    images.require("scores", scores == scores, "is missing or not a number (NaN)")
    boxes = as_corner_and_size(images.boxes, box_format)
    return DetectedBoxes(images.starts, boxes.ravel(), labels, scores)


def as_corner_and_size(boxes: Array, box_format: BoxFormat) -> Array:
    """A column at a time: NumPy is slow along an axis of two."""
    boxes = boxes.copy()
    for axis in 0, 1:
        if box_format == "xyxy":
            boxes[:, axis + 2] -= boxes[:, axis]
        elif box_format == "cxcywh":
            boxes[:, axis] -= boxes[:, axis + 2] / 2
    return boxes
