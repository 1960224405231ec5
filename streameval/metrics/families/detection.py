"""COCO's figures for boxes, under the names that torchmetrics gives them."""

from streameval.metrics.record import Metric, Parameter

# In the order of the core's ranges of area, after that of all boxes.
SIZES = {
    "small": "of at most 32 by 32 pixels",
    "medium": "from 32 by 32 to 96 by 96 pixels",
    "large": "of at least 96 by 96 pixels",
}


def _metric(name: str, title: str, meaning: str, parameter: Parameter | None = None) -> Metric:
    return Metric(
        name=name,
        title=title,
        meaning=meaning,
        parameter=parameter,
        task="Detection",
        depends_on_share=False,
        guess=None,
    )


MAP = _metric(
    "map",
    "mAP",
    "Interpolated precision, averaged over 101 recalls, the IoU thresholds and the classes.",
)
MAP_AT_IOU = _metric(
    "map_{}",
    "mAP{}",
    "The mAP at one IoU threshold, which is given in percent.",
    Parameter("percent", 0, 100),
)
MAR = _metric(
    "mar_{}",
    "mAR{}",
    "The share of true boxes that the best so many detections of each image and class find, "
    "averaged over the IoU thresholds and the classes.",
    Parameter("detections", 1, 2**31 - 1, whole=True),
)
TRUE_BOXES = Metric(
    name="true_boxes",
    meaning="The number of true boxes that are no crowd.",
    task="Detection",
    range=(0, float("inf")),
    better=None,
    depends_on_share=False,
    unit="amount",
)

FIGURES = (
    MAP,
    MAP_AT_IOU,
    MAR,
    *(
        _metric(name + f"_{size}", f"{title} {size}", f"The {title} of boxes with an area {area}.")
        for name, title in (("map", "mAP"), ("mar", "mAR"))
        for size, area in SIZES.items()
    ),
)
METRICS = (*FIGURES, TRUE_BOXES)
