"""A detector's results, judged against the annotations, both in COCO's JSON."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

from streameval.accumulators.tasks.detection import Detection
from streameval.cli import output
from streameval.cli.feeding.request import Request
from streameval.cli.options import refuse_unused
from streameval.cli.reading.formats.streams import open_bytes
from streameval.cli.reading.paths import shown
from streameval.errors import InputError, RowError
from streameval.formatting import spell
from streameval.inputs.arrays import describe

_SUITED = {"coco", "iou", "max_detections"}
_IMAGES_PER_BATCH = 256
_FIELD_NAMES = {"boxes": "bbox", "scores": "score"}
_ID_TYPES = int, float, str


class _Box(NamedTuple):
    """An object of a file, and where it stands there."""

    file: str
    kind: str
    number: int
    fields: Mapping[str, Any]

    def refusal(self, fault: str) -> InputError:
        return InputError(f"{shown(self.file)}, {self.kind} {self.number}: {fault}")


_ByImage: TypeAlias = dict[Any, list[_Box]]


def judge_results(request: Request, files: Sequence[str]) -> Detection:
    """The files hold the detections of one model between them."""
    return _Annotations(request).judge(files)


class _Annotations:
    def __init__(self, request: Request) -> None:
        task = request.task
        flags = {name: value for name, value in vars(task).items() if name not in _SUITED}
        others = {"by": request.by, "time": request.time, "where": request.file_options.where}
        flags["drop_missing"] = request.file_options.drop_missing or None
        refuse_unused("--coco", **flags, **others, threshold=request.threshold)
        if len(task.truth_files) > 1:
            raise InputError(f"--coco takes one file, not {len(task.truth_files)}")
        (self._file,) = task.truth_files
        content = _parsed(self._file)
        images = self._listed(content, "images")
        if any("neg_category_ids" in image for image in images):
            raise InputError(
                f"{shown(self._file)} is federated, as LVIS is, and COCO's rules would count the "
                "boxes that nobody annotated as false positives"
            )
        self._names = _distinct_names(self._listed(content, "categories"), self._file)
        limit = {} if task.max_detections is None else {"max_detections": task.max_detections}
        self._empty = Detection(
            self._names, box_format="xywh", iou_thresholds=task.iou or None, **limit
        )
        self._truth: _ByImage = {image["id"]: [] for image in images}
        left_out = 0
        for box in _boxes(self._file, "annotation", content.get("annotations"), ()):
            if self._unknown(box):
                left_out += 1
            else:
                self._truth[box.fields["image_id"]].append(box)
        if left_out:
            output.tell(
                f"left out {spell.counted(left_out, 'annotation')} whose image or category "
                f"{shown(self._file)} does not list, as pycocotools does"
            )

    def _listed(self, content: Any, name: str) -> list[dict[str, Any]]:
        items = content.get(name) if isinstance(content, dict) else None
        if not isinstance(items, list) or not items:
            advice = ". The results come first, and the annotations after --coco"
            raise InputError(
                f"{shown(self._file)} has no list of {name}"
                + (advice if isinstance(content, list) else "")
            )
        for number, item in enumerate(items, 1):
            if not isinstance(item, dict) or type(item.get("id")) not in _ID_TYPES:
                raise InputError(f"{shown(self._file)}: item {number} of {name} has no id")
        return items

    def _unknown(self, box: _Box) -> str | None:
        """The field whose value the annotations do not list."""
        if box.fields["image_id"] not in self._truth:
            return "image_id"
        return None if box.fields["category_id"] in self._names else "category_id"

    def judge(self, files: Sequence[str]) -> Detection:
        """Every image counts, and one without detections has missed all its boxes."""
        found: _ByImage = {image: [] for image in self._truth}
        for file in files:
            content = _parsed(file)
            items = content.get("annotations") if isinstance(content, dict) else content
            for box in _boxes(file, "detection", items, ("score",)):
                if field := self._unknown(box):
                    value = describe(box.fields[field])
                    raise box.refusal(f"{shown(self._file)} has no {field} {value}")
                found[box.fields["image_id"]].append(box)
        total, images = self._empty.copy(), iter(self._truth)
        while batch := list(islice(images, _IMAGES_PER_BATCH)):
            try:
                total.update(
                    [_true_image(image, self._truth[image]) for image in batch],
                    [_columns(found[image], scores="score") for image in batch],
                )
            except RowError as error:
                side, _, field = error.argument.partition("'s ")
                boxes = self._truth if side == "y_true" else found
                box = boxes[batch[error.position[0]]][error.position[1]]
                fault = "has a negative side" if error.setting == "box_format" else error.fault
                name = _FIELD_NAMES.get(field, field)
                raise box.refusal(f"the {name} {error.value} {fault}") from error
        return total


def _without_outlines(fields: dict[str, Any]) -> dict[str, Any]:
    """They would take most of the memory."""
    fields.pop("segmentation", None)
    return fields


def _parsed(file: str) -> Any:
    with open_bytes(file) as stream:
        try:
            return json.load(stream, object_hook=_without_outlines)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{shown(file)} is not the JSON that --coco needs: {error}") from None


def _distinct_names(categories: Sequence[Mapping[str, Any]], file: str) -> dict[int, str]:
    """Some exports give one name to two categories."""
    names = {category["id"]: str(category.get("name", category["id"])) for category in categories}
    if others := [label for label in names if type(label) is not int]:
        raise InputError(f"{shown(file)}: the category id {describe(others[0])} is no integer")
    times = Counter(names.values())
    return {at: name if times[name] == 1 else f"{name} ({at})" for at, name in names.items()}


def _boxes(file: str, kind: str, items: object, more_fields: Sequence[str]) -> Iterator[_Box]:
    if not isinstance(items, list):
        raise InputError(f"{shown(file)} has no list of {kind}s")
    plain_fields = "image_id", "category_id", *more_fields
    for number, fields in enumerate(items, 1):
        box = _Box(file, kind, number, fields)
        if not isinstance(fields, dict):
            raise box.refusal(f"{describe(fields)} is not an object")
        for name in plain_fields:
            if type(fields.get(name)) not in _ID_TYPES:
                raise box.refusal(f"it has no {name}")
        sides = fields.get("bbox")
        if not (
            isinstance(sides, list) and len(sides) == 4 and {*map(type, sides)} <= {int, float}
        ):
            raise box.refusal("it has no bbox of four numbers; masks and keypoints are not covered")
        yield box


def _columns(boxes: Sequence[_Box], **more: str) -> dict[str, Any]:
    names = {"boxes": "bbox", "labels": "category_id", **more}
    return {column: [box.fields[name] for box in boxes] for column, name in names.items()}


def _true_image(image: object, boxes: Sequence[_Box]) -> dict[str, Any]:
    each = [box.fields for box in boxes]
    return _columns(boxes) | {
        "image_id": image,
        "iscrowd": [own.get("iscrowd") or 0 for own in each],
        "area": [
            own["bbox"][2] * own["bbox"][3] if own.get("area") is None else own["area"]
            for own in each
        ],
    }
