"""Mean IoU in a segmentation loop, on a GPU if there is one: python -m bench.segmentation"""

import itertools
from functools import partial

import torch
from torchmetrics.classification import MulticlassJaccardIndex

import streameval as se
from bench.harness import OURS, race, table
from streameval.integrations.torch import DeviceBuffer

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
STEPS = 50 if DEVICE == "cuda" else 3
IMAGES, SIDE, CLASSES = 4, 512, 19
NO_METRIC = "no metric"


def ours(logits_of, masks, buffered):
    total = se.Confusion(CLASSES, ignore=255)
    total = DeviceBuffer(total) if buffered else total
    for _ in range(STEPS):
        total.update(masks, y_score=logits_of(), class_axis=1)
    return total.compute().macro.iou


def theirs(logits_of, masks, checks):
    metric = MulticlassJaccardIndex(CLASSES, ignore_index=255, validate_args=checks).to(DEVICE)
    for _ in range(STEPS):
        metric.update(logits_of(), masks)
    return float(metric.compute())


def model_alone(logits_of):
    for _ in range(STEPS):
        logits = logits_of()
    return float(logits[0, 0, 0, 0])  # waits for the device


@torch.no_grad()
def run():
    torch.manual_seed(0)
    masks = torch.randint(CLASSES, (IMAGES, SIDE, SIDE), device=DEVICE)
    masks[torch.rand(masks.shape, device=DEVICE) < 0.05] = 255
    images = torch.randn(IMAGES, 3, SIDE, SIDE, device=DEVICE)
    widths = [3, *[128 if DEVICE == "cuda" else 8] * 4, CLASSES]
    layers = [torch.nn.Conv2d(a, b, 3, padding=1) for a, b in itertools.pairwise(widths)]
    model = torch.nn.Sequential(*layers).to(DEVICE)
    logits, columns = model(images), []
    for logits_of in (lambda: logits, partial(model, images)):
        contenders = {
            OURS: partial(ours, logits_of, masks, buffered=False),
            "with `DeviceBuffer`": partial(ours, logits_of, masks, buffered=True),
            "torchmetrics": partial(theirs, logits_of, masks, checks=True),
            "torchmetrics, checks off": partial(theirs, logits_of, masks, checks=False),
            NO_METRIC: partial(model_alone, logits_of),
        }
        columns.append(race(contenders, limits=[NO_METRIC]))
    print(torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU", "\n")
    table(
        ["Per step", "Logits at hand", "After five convolutions"],
        [
            [name, *(f"{1e3 * column[name].seconds / STEPS:.2f} ms" for column in columns)]
            for name in contenders
        ],
    )


if __name__ == "__main__":
    run()
