"""The result of `Detection`."""

import math
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from streameval import phrases
from streameval.errors import InputError
from streameval.inputs.labels import Label
from streameval.inputs.settings import read_number
from streameval.metrics.counts import Counts
from streameval.metrics.families.detection import SIZES
from streameval.metrics.keys import Key
from streameval.metrics.units.boxes import JudgedDetections
from streameval.metrics.units.detection import DetectionDatasets
from streameval.metrics.values import Estimate
from streameval.results.base import set_field
from streameval.results.binary import BinaryResult
from streameval.results.classifier import from_catalogue
from streameval.results.counts import OperatingPoint
from streameval.results.named import Named
from streameval.results.units.base import UnitsResult


class BoxesResult(UnitsResult):
    """COCO's figures for the boxes of one class, or of all."""

    data: DetectionDatasets

    map: float = from_catalogue()
    map_50: float = from_catalogue()
    map_75: float = from_catalogue()
    map_small: float = from_catalogue()
    map_medium: float = from_catalogue()
    map_large: float = from_catalogue()
    mar_1: float = from_catalogue()
    mar_10: float = from_catalogue()
    mar_100: float = from_catalogue()
    mar_small: float = from_catalogue()
    mar_medium: float = from_catalogue()
    mar_large: float = from_catalogue()
    true_boxes: int = from_catalogue()

    if not TYPE_CHECKING:  # or a type checker would allow any attribute

        def __getattr__(self, name: str) -> float:
            """Such as `mar_300` and `map_90`."""
            if name[:4] in ("map_", "mar_") and name[4:].isdecimal():
                return self._number(Key.parse(name))
            return super().__getattr__(name)

    def _what_to_read(self, name: str) -> str | None:
        if not name.startswith("_") and hasattr(BinaryResult, name):
            return f"choose an IoU threshold first, as in at_iou(0.5).{name}"
        return super()._what_to_read(name)

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`: COCO's 12 figures, in its order."""
        most = self.data.setup.max_detections
        limits = [limit for limit in (1, 10) if limit < most] + [most]
        return [
            *("map", "map_50", "map_75", *(f"map_{size}" for size in SIZES)),
            *(f"mar_{limit}" for limit in limits),
            *(f"mar_{size}" for size in SIZES),
        ]

    def at_iou(self, threshold: float) -> BinaryResult:
        """The detections as a binary problem, with its curves and operating points.

        Its counts are those of all detections. The threshold must be one of `iou_thresholds`.
        """
        level = self.data.setup.level_of(read_number("the IoU threshold", threshold, 0, 1))
        return IouResult(self.data.boxes.at_level(level, self.data.classes))


class DetectionResult(BoxesResult, Named[BoxesResult]):
    """An immutable snapshot. Its figures are means over the classes that have a true box.

    >>> import streameval as se
    >>> acc = se.Detection({1: "person"})
    >>> acc.update(
    ...     [{"boxes": [[0, 0, 10, 10]], "labels": [1]}],
    ...     [{"boxes": [[0, 0, 10, 8], [20, 0, 30, 8]], "labels": [1, 1], "scores": [0.9, 0.2]}],
    ... )
    >>> result = acc.compute()
    >>> result.map_50, result["person"].at_iou(0.5).precision_at_recall(1).threshold
    (1.0, 0.9)
    """

    def __init__(self, data: DetectionDatasets) -> None:
        super().__init__(data)
        set_field(self, "_names", data.setup)

    @property
    def classes(self) -> tuple[Label, ...]:
        """The names: as declared, or sorted if they were found in the data."""
        return tuple(self)

    def _part(self, index: int) -> BoxesResult:
        return BoxesResult(self.data.of_class(index))

    @property
    def each(self) -> DetectionDatasets:
        """A dataset for each class."""
        return self.data.each_class()

    @property
    def _column_keys(self) -> list[str]:
        return ["true_boxes", *self.default_keys]

    def __repr__(self) -> str:
        return f"<DetectionResult: {phrases.rows(self.count, 'image')}, {len(self):,} classes>"


class IouResult(BinaryResult):
    """Detections at one IoU threshold. Its intervals resample images, as those of its points do."""

    _rows: JudgedDetections

    def __init__(self, rows: JudgedDetections) -> None:
        super().__init__(rows.pooled(-math.inf))
        set_field(self, "_rows", rows)

    def estimate(self, key: Key) -> Estimate:
        """The dataset that answers a key, and the key as that dataset knows it."""
        return Estimate(self.data, key, partial(self._rows.by_image, -math.inf))

    def _chance(self, key: Key) -> None:
        """The detector chose the rows, so a random order of them is no baseline."""

    def _sound(self, confidence: float) -> NoReturn:
        raise InputError(
            "there is no guarantee, since the boxes of one image are not independent. Leave "
            "confidence out, and read the point's interval"
        )

    def _point(self, counts: Counts, threshold: float | None, exact: bool = True) -> OperatingPoint:
        point = _IouPoint(self.data.parts, self._origin, counts, threshold, exact)
        set_field(point, "_rows", self._rows)
        return point


class _IouPoint(OperatingPoint):
    _rows: JudgedDetections

    def estimate(self, key: Key) -> Estimate:
        threshold = math.nan if self.threshold is None else self.threshold  # NaN is never reached
        return Estimate(self.data, key, partial(self._rows.by_image, threshold))
