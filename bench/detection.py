"""All 12 of COCO's figures, on a set the size of val2017: python -m bench.detection [IMAGES]

Each contender runs in a process of its own, and gets the boxes in the form that it reads fastest.
Making that form, like parsing JSON and importing, is done before the clock starts. It needs Linux.
"""

import contextlib
import gc
import io
import json
import re
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from bench.harness import OURS, SLOW, duration, table

IMAGES, CLASSES, DETECTIONS, BATCH, ROUNDS = 5000, 80, 100, 16, 7
KEYS = [
    *("map", "map_50", "map_75", "map_small", "map_medium", "map_large"),
    *("mar_1", "mar_10", "mar_100", "mar_small", "mar_medium", "mar_large"),
]
CATEGORIES = [{"id": label, "name": str(label)} for label in range(1, CLASSES + 1)]


def images(size, classes=CLASSES, noise=0.1, lead=4):
    """Yields each image's truth and detections, as xywh in float32.

    As in COCO, an image has about 7 boxes of a few classes, and some classes are far commoner than
    others. Half of the detections lie near a true box, off by about `noise` of its sides, and
    the best of those score higher by a `lead` in logits.
    """
    world, model = np.random.default_rng(0), np.random.default_rng(1)
    shares = 1 / np.arange(1, classes + 1)
    shares /= shares.sum()

    def boxes_of(random, count):
        sides = np.exp(random.normal(4, 0.9, (count, 1)) + random.normal(0, 0.3, (count, 2)))
        return np.hstack([random.uniform(0, 500, (count, 2)), sides])

    for image_id in range(1, size + 1):
        count = world.geometric(1 / 7.3)
        boxes = boxes_of(world, count).astype(np.float32)
        labels = world.choice(world.choice(classes, 3, p=shares) + 1, count)
        truth = {"boxes": boxes, "labels": labels, "image_id": image_id}
        truth["area"] = 0.6 * boxes[:, 2] * boxes[:, 3]
        truth["iscrowd"] = (world.random(count) < 0.01).astype(np.int64)

        source, is_near = model.integers(count, size=DETECTIONS), model.random(DETECTIONS) < 0.5
        is_best = (np.arange(DETECTIONS) < count) & (model.random(DETECTIONS) < 0.85)
        source[is_best], is_near[is_best] = np.flatnonzero(is_best), True
        spread = np.where(is_best, 1, 3) * model.uniform(0.2, 1.2, DETECTIONS)
        error = model.normal(0, noise, (DETECTIONS, 4)) * spread[:, None]
        near = np.abs(boxes[source] + error * np.tile(boxes[source, 2:], 2))
        guesses = np.where(is_near[:, None], near, boxes_of(model, DETECTIONS))
        others = model.choice(classes, DETECTIONS, p=shares) + 1
        is_named = is_best | (is_near & (model.random(DETECTIONS) < 0.6))
        guessed = np.where(is_named, labels[source], others)
        logits = model.normal(-3, 1, DETECTIONS) + is_best * (lead - 3 * np.abs(error).sum(axis=1))
        order, scores = np.argsort(-logits), (1 / (1 + np.exp(-logits))).astype(np.float32)
        found = {"boxes": guesses.astype(np.float32), "labels": guessed, "scores": scores}
        yield truth, {name: column[order] for name, column in found.items()}


def batches(size, form):
    """Each batch is put into its form at once, so that no other form adds to the peak."""
    each = images(size)
    while batch := [pair for _, pair in zip(range(BATCH), each, strict=False)]:
        yield form(*map(list, zip(*batch, strict=True)))


def as_arrays(y_true, y_pred):
    return y_true, y_pred


def as_tensors(*sides):
    import torch

    return [
        [{k: v if k == "image_id" else torch.from_numpy(v) for k, v in one.items()} for one in side]
        for side in sides
    ]


def as_coco(y_true, y_pred):
    """Images, annotations, and an array with COCO's seven columns for the detections."""
    annotations = [
        {
            "id": truth["image_id"] * 1000 + place,
            "image_id": truth["image_id"],
            "category_id": int(truth["labels"][place]),
            "bbox": truth["boxes"][place].tolist(),
            "area": float(truth["area"][place]),
            "iscrowd": int(truth["iscrowd"][place]),
        }
        for truth in y_true
        for place in range(len(truth["labels"]))
    ]
    rows = [
        np.column_stack([[truth["image_id"]] * DETECTIONS, p["boxes"], p["scores"], p["labels"]])
        for truth, p in zip(y_true, y_pred, strict=True)
    ]
    listed = [{"id": truth["image_id"], "width": 640, "height": 640} for truth in y_true]
    return listed, annotations, np.vstack(rows)


def ours(form, size, classes=range(1, CLASSES + 1)):
    from streameval import Detection

    fed = list(batches(size, form))

    def run():
        total = Detection(classes, box_format="xywh")
        for y_true, y_pred in fed:
            total.update(y_true, y_pred)
        return list(total.compute().to_dict(KEYS).values())

    return run


def summarised(judge):
    judge.accumulate()
    judge.summarize()
    return list(judge.stats[:12])


def hotcoco_streaming(size):
    from hotcoco import StreamingEval

    fed = list(batches(size, as_coco))

    def run():
        total = StreamingEval(CATEGORIES)
        for batch in fed:
            total.update(*batch)
        return summarised(total.finalize())

    return run


def at_once(library, size):
    if library == "pycocotools":
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval
    elif library == "hotcoco":
        from hotcoco import COCO, COCOeval
    else:
        from faster_coco_eval import COCO
        from faster_coco_eval import COCOeval_faster as COCOeval

    listed, annotations, rows = zip(*batches(size, as_coco), strict=True)
    instances = {"info": {}, "categories": CATEGORIES}
    instances["images"] = [one for batch in listed for one in batch]
    instances["annotations"] = [one for batch in annotations for one in batch]
    results = np.vstack(rows)
    if library != "hotcoco":  # the others would turn the array into these
        results = [
            {"image_id": int(image), "bbox": box, "score": score, "category_id": int(label)}
            for image, *box, score, label in results.tolist()
        ]

    def run():
        if library == "pycocotools":
            truth = COCO()
            truth.dataset = instances
            truth.createIndex()
        else:
            truth = COCO(instances)
        judge = COCOeval(truth, truth.loadRes(results), "bbox")
        judge.evaluate()
        return summarised(judge)

    return run


def torchmetrics(size):
    from torchmetrics.detection import MeanAveragePrecision

    fed = list(batches(size, as_tensors))

    def run():
        # Its own recall levels are rounded to float32, which moves mAP in the fourth digit.
        levels = np.linspace(0, 1, 101).tolist()
        total = MeanAveragePrecision("xywh", rec_thresholds=levels, backend="faster_coco_eval")
        for y_true, y_pred in fed:
            total.update(y_pred, y_true)
        values = total.compute()
        return [float(values[key]) for key in KEYS]

    return run


CONTENDERS = {
    OURS: partial(ours, as_arrays),
    f"{OURS}, not told the classes": partial(ours, as_arrays, classes=None),
    f"{OURS}, torch tensors": partial(ours, as_tensors),
    "hotcoco, in batches": hotcoco_streaming,
    "hotcoco, at once": partial(at_once, "hotcoco"),
    "faster-coco-eval": partial(at_once, "faster-coco-eval"),
    "torchmetrics, on faster-coco-eval": torchmetrics,
    "pycocotools": partial(at_once, "pycocotools"),
}


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(name, size):
    """The median times, and the memory of the first round."""
    job, rounds = CONTENDERS[name](size), []
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = megabytes("VmRSS")
    while len(rounds) < ROUNDS and sum(wall for wall, _, _ in rounds) < 3 * SLOW:
        wall, cpu = time.perf_counter(), time.process_time()
        with contextlib.redirect_stdout(io.StringIO()):
            values = job()
        rounds.append((time.perf_counter() - wall, time.process_time() - cpu, megabytes("VmHWM")))
    walls, cpus, (peak, *_) = zip(*rounds, strict=True)
    return statistics.median(walls), statistics.median(cpus), peak, peak - before, values


def run(size=IMAGES, names=CONTENDERS):
    rows, expected = [], None
    for name in names:
        code = (
            "import json, bench.detection as d; "
            f"print('\\n' + json.dumps(d.measure({name!r}, {size})))"
        )
        output = subprocess.check_output([sys.executable, "-c", code], text=True)
        wall, cpu, peak, added, values = json.loads(output.splitlines()[-1])
        expected = expected or values
        # torchmetrics gives float32.
        if not np.allclose(values, expected, 0, 1e-6 if "torchmetrics" in name else 1e-12):
            raise SystemExit(f"{name} gave {values}, but {OURS} gave {expected}")
        rows.append([name, duration(wall), duration(cpu), f"{peak:,.0f} MB", f"{added:,.0f} MB"])
    print(f"{size:,} images, {size * DETECTIONS:,} detections, mAP {expected[0]:.3f}\n")
    table(["All 12 figures", "Wall", "CPU", "Peak", "Peak beyond the input"], rows)


def coverage(trials=400, population=20_000):
    """How often a 95% interval holds the value of a large set, from which images are drawn."""
    import streameval as se

    def result_of(pairs, classes):
        total = se.Detection(range(1, classes + 1), box_format="xywh")
        total.update([truth | {"image_id": None} for truth, _ in pairs], [p for _, p in pairs])
        return total.compute()

    random, rows = np.random.default_rng(0), []
    for classes, lead in (3, 4), (80, 4), (80, 2), (80, 8):
        models = [list(images(population, classes, noise, lead)) for noise in (0.1, 0.12)]
        whole = se.compare(*(result_of(pairs, classes) for pairs in models))
        true = whole.to_dict(["a_map", "a_map_50", "a_mar_100", "a_map/2", "delta_map"])
        for size in 50, 300, 1500:
            held = []
            for _ in range(trials):
                drawn = random.integers(population, size=size)
                one = se.compare(*(result_of([m[at] for at in drawn], classes) for m in models))
                ends = np.array([one.interval(key) for key in true])
                held.append((ends[:, 0] <= [*true.values()]) & (ends[:, 1] >= [*true.values()]))
            shares = (f"{share:.0%}" for share in np.mean(held, axis=0))
            rows.append([classes, f"{true['a_map']:.2f}", size, *shares])
    table(["Classes", "True mAP", "Images", "mAP", "mAP50", "mAR100", "One AP", "Paired"], rows)


if __name__ == "__main__":
    run(*map(int, sys.argv[1:]))
