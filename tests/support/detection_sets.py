"""Random images that meet every rule of COCO's evaluation, and what pycocotools makes of them."""

import contextlib
import io

import numpy as np

KEYS = [
    *("map", "map_50", "map_75", "map_small", "map_medium", "map_large"),
    *("mar_1", "mar_10", "mar_100", "mar_small", "mar_medium", "mar_large"),
]
LABELS = [1, 2, 5, 9]  # the last is only ever predicted


def random_images(seed, size=12, most=12):
    """(y_true, y_pred) as xywh. A coarse grid gives equal overlaps, and areas on the edges."""
    random = np.random.default_rng(seed)
    y_true, y_pred = [], []
    for image_id in random.permutation(3 * size)[:size].tolist():
        count = random.integers(0, 7) * (random.random() > 0.15)
        corners = random.integers(0, 4, (count, 2)) * 16
        boxes = np.hstack([corners, random.choice([0, 16, 32, 32, 64, 96, 96, 128], (count, 2))])
        boxes = boxes + (random.random(boxes.shape) if seed % 3 == 2 else 0.0)
        labels = random.choice(LABELS[:-1], count, p=[0.7, 0.2, 0.1])
        areas = boxes[:, 2] * boxes[:, 3]
        areas = np.where(random.random(count) < 0.3, random.choice([500, 1024, 9216], count), areas)
        truth = {"boxes": boxes, "labels": labels, "area": areas, "image_id": image_id}
        y_true.append(truth | {"iscrowd": (random.random(count) < 0.15).astype(np.int64)})

        found = random.integers(0, most) * (random.random() > 0.15)
        guesses = random.integers(1, 8, (found, 4)) * 16.0
        guessed = random.choice(LABELS, found)
        if count:
            source, is_near = random.integers(count, size=found), random.random(found) < 0.8
            moves = random.choice([0, 0, 0, 0, 2, 8, -8, 16], (found, 4))
            guesses[is_near] = (boxes[source] + moves)[is_near]
            guessed = np.where(random.random(found) < 0.85, labels[source], guessed)
        scores = random.random(found).round(1 if seed % 2 else 6)
        y_pred.append({"boxes": guesses, "labels": guessed, "scores": scores})
    return y_true, y_pred


def detector(y_true, error=0.05):
    """One that finds each box, with about this error in each side."""
    random = np.random.default_rng(0)
    return [
        {
            "boxes": one["boxes"]
            + random.normal(0, error, one["boxes"].shape) * one["boxes"][:, [2, 3, 2, 3]],
            "labels": one["labels"],
            "scores": random.random(len(one["labels"])),
        }
        for one in y_true
    ]


def as_coco(y_true, y_pred, labels=LABELS):
    """The content of COCO's two files."""
    annotations, results = [], []
    for truth, found in zip(y_true, y_pred, strict=True):
        fields = (truth[name].tolist() for name in ("boxes", "labels", "area", "iscrowd"))
        for box, label, area, crowd in zip(*fields, strict=True):
            own = {"id": len(annotations) + 1, "image_id": truth["image_id"], "area": area}
            annotations.append(own | {"bbox": box, "category_id": label, "iscrowd": crowd})
        fields = (found[name].tolist() for name in ("boxes", "labels", "scores"))
        results += [
            {"image_id": truth["image_id"], "bbox": box, "category_id": label, "score": score}
            for box, label, score in zip(*fields, strict=True)
        ]
    instances = {
        "info": {},
        "images": [{"id": truth["image_id"]} for truth in y_true],
        "categories": [{"id": label, "name": f"c{label}"} for label in labels],
        "annotations": annotations,
    }
    return instances, results


def by_pycocotools(instances, results, max_detections=100, iou_thresholds=None):
    """The 12 figures, and those of each class under its id, with NaN in place of -1.

    They are read from its tables, since its summary takes `map` at 100 detections alone.
    """
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = instances
        truth.createIndex()
        judge = COCOeval(truth, truth.loadRes([dict(one) for one in results]), "bbox")
        judge.params.maxDets = [1, 10, max_detections]
        if iou_thresholds is not None:
            judge.params.iouThrs = np.array(iou_thresholds)
        judge.evaluate()
        judge.accumulate()
    precision, recall = judge.eval["precision"], judge.eval["recall"]
    tables = {"map": precision[..., 0, 2]}
    for percent in 50, 75:
        tables[f"map_{percent}"] = tables["map"][judge.params.iouThrs == percent / 100]
    for place, limit in enumerate(judge.params.maxDets):
        tables[f"mar_{limit}"] = recall[..., 0, place]
    for place, size in enumerate(("small", "medium", "large"), 1):
        tables |= {f"map_{size}": precision[..., place, 2], f"mar_{size}": recall[..., place, 2]}
    figures = {key: _mean(table) for key, table in tables.items()}
    for place, label in enumerate(judge.params.catIds):
        figures |= {f"{key}/{label}": _mean(table[..., place]) for key, table in tables.items()}
    return figures


def _mean(table):
    return table[table > -1].mean() if (table > -1).any() else np.nan
