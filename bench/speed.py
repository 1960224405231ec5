"""Exact metrics against every peer."""

from functools import partial
from statistics import fmean

import numpy as np
import river.metrics
import sklearn.metrics
import torcheval.metrics
import torcheval.metrics.functional
import torchmetrics.classification

import streameval as se
from bench import data
from bench.data import batched, fed
from bench.harness import OURS, duration, race, table
from bench.peers import AVERAGE_PRECISION, as_tensors, collected, swapped

SORT = "np.sort"


def _makers(of_torcheval, of_torchmetrics):
    makers = {
        "torcheval": of_torcheval,
        "torchmetrics": of_torchmetrics,
        "torchmetrics, checks off": partial(of_torchmetrics, validate_args=False),
    }
    return {name: make for name, make in makers.items() if make}


TORCH_AP = _makers(
    torcheval.metrics.BinaryAUPRC, torchmetrics.classification.BinaryAveragePrecision
)
MACRO_F1 = _makers(
    partial(torcheval.metrics.MulticlassF1Score, num_classes=10, average="macro"),
    partial(torchmetrics.classification.MulticlassF1Score, 10, average="macro"),
)


def _torch_peers(makers, tensors):
    def once(make):
        return float(fed(make(), tensors).compute())

    return {name: partial(once, make) for name, make in makers.items()}


def _quickest(makers):
    """For the long workloads, on which torchmetrics runs only with its checks off."""
    return {name: make for name, make in makers.items() if name != "torchmetrics"}


def at_the_end(positive_share):
    labels, scores = data.binary(10_000_000, positive_share)
    batches = batched(4096, labels, scores)
    tensors = as_tensors(batches)
    return {
        OURS: lambda: fed(se.Binary(), batches).compute().average_precision,
        **{name: lambda ap=ap: ap(*collected(batches)) for name, ap in AVERAGE_PRECISION.items()},
        **_torch_peers(_quickest(TORCH_AP), tensors),
        SORT: lambda: np.sort(scores),
    }


def after_each_batch():
    labels, scores = data.binary(1_000_000, 0.01)
    batches = batched(10_000, labels, scores)
    tensors = as_tensors(batches)

    def streaming(make, batches, read):
        metric = make()
        return np.mean([read(fed(metric, [batch]).compute()) for batch in batches])

    def from_scratch(ap):
        # Prefixes of the whole arrays, so collecting the batches costs these peers nothing.
        return np.mean([ap(labels[:end], scores[:end]) for end in range(10_000, 1_000_001, 10_000)])

    return {
        OURS: partial(streaming, se.Binary, batches, lambda result: result.average_precision),
        **{name: partial(from_scratch, ap) for name, ap in AVERAGE_PRECISION.items()},
        **{
            name: partial(streaming, make, tensors, float)
            for name, make in _quickest(TORCH_AP).items()
        },
        SORT: lambda: np.sort(scores),
    }


def many_classes():
    classes = 1000
    labels, scores = data.multiclass(50_000, classes)
    batches = batched(500, labels, scores)
    tensors, columns = as_tensors(batches), np.ascontiguousarray(scores.T)

    def per_class(ap):
        truth = np.concatenate([batch[0] for batch in batches])
        by_class = np.empty((classes, len(truth)), np.float32)
        np.concatenate([batch[1].T for batch in batches], axis=1, out=by_class)
        return np.mean([ap((truth == c).view(np.uint8), by_class[c]) for c in range(classes)])

    makers = _makers(
        partial(torcheval.metrics.MulticlassAUPRC, num_classes=classes),
        partial(torchmetrics.classification.MulticlassAveragePrecision, classes),
    )
    return {
        OURS: lambda: fed(se.Multiclass(classes), batches).compute().macro.average_precision,
        **{name: partial(per_class, ap) for name, ap in AVERAGE_PRECISION.items()},
        **_torch_peers(_quickest(makers), tensors),
        SORT: lambda: np.sort(columns, axis=1),
    }


def confusion():
    batches = batched(256, *data.predictions(1_024_000, 10))
    return {
        OURS: lambda: fed(se.Confusion(10), batches).compute().macro.f1,
        "scikit-learn": lambda: sklearn.metrics.f1_score(*collected(batches), average="macro"),
        **_torch_peers(MACRO_F1, as_tensors(batches)),
    }


def small_batches():
    tensors = as_tensors(batched(64, *data.binary(640_000, 0.1)))
    ours = swapped(tensors)
    return {
        OURS: lambda: fed(se.Binary(), ours).compute().average_precision,
        **_torch_peers(TORCH_AP, tensors),
    }


def logits_at_the_end():
    tensors = as_tensors(batched(128, *data.logits(512_000, 10)))
    ours = swapped(tensors)
    return {
        OURS: lambda: fed(se.Multiclass(10, from_logits=True), ours).compute().macro.f1,
        **_torch_peers(MACRO_F1, tensors),
    }


def _each_step(make, read, tensors, peers, of_batch):
    """Each gives the mean of the steps' values plus the value of all rows."""
    batches = swapped(tensors)

    def ours():
        metric = make()
        return fmean([read(metric(*batch)) for batch in batches]) + read(metric.compute())

    def forward(make):
        metric = make()
        return fmean([float(metric(*batch)) for batch in tensors]) + float(metric.compute())

    def functional():
        # torcheval has no `forward`, so a step's value comes from its function.
        metric, steps = peers["torcheval"](), []
        for batch in tensors:
            metric.update(*batch)
            steps.append(float(of_batch(*batch)))
        return fmean(steps) + float(metric.compute())

    forwards = {name: partial(forward, make) for name, make in peers.items()}
    return {OURS: ours, **forwards, "torcheval": functional}


def logits_each_step():
    return _each_step(
        partial(se.Multiclass, 10, from_logits=True),
        lambda result: result.macro.f1,
        as_tensors(batched(128, *data.logits(128_000, 10))),
        MACRO_F1,
        partial(torcheval.metrics.functional.multiclass_f1_score, num_classes=10, average="macro"),
    )


def binary_each_step():
    return _each_step(
        se.Binary,
        lambda result: result.f1,
        as_tensors(batched(64, *data.binary(128_000, 0.5))),
        _makers(torcheval.metrics.BinaryF1Score, torchmetrics.classification.BinaryF1Score),
        torcheval.metrics.functional.binary_f1_score,
    )


def segmentation():
    tensors = as_tensors(batched(4, *data.masks(80, 512, 19)))

    def ours():
        metric = se.Confusion(19, ignore=255)
        for predicted, labels in tensors:
            metric.update(labels, predicted, flatten=True)
        return metric.compute().macro.iou

    # torcheval can neither ignore a label nor give IoU.
    iou = partial(torchmetrics.classification.MulticlassJaccardIndex, 19, ignore_index=255)
    return {OURS: ours, **_torch_peers(_makers(None, iou), tensors)}


def single_events():
    labels, scores = data.binary(1_000_000, 0.01)
    events = list(zip(labels.tolist(), scores.tolist(), strict=True))

    def ours():
        metric = se.Binary()
        for label, score in events:
            metric.update(label, score)
        return metric.compute().f1

    def theirs():
        metric = river.metrics.F1()
        for label, score in events:
            metric.update(label, score >= 0.5)
        return metric.get()

    return {OURS: ours, "river": theirs}


WORKLOADS = {
    "10,000 torch batches of 64, `Binary`, AP at the end": small_batches,
    "4,000 torch batches of 128 x 10 logits, macro F1 at the end": logits_at_the_end,
    "1,000 such batches, macro F1 of each step too": logits_each_step,
    "2,000 torch batches of 64, `Binary`, F1 of each step too": binary_each_step,
    "20 torch batches of 1M pixels, 19 classes, `ignore=255`, mean IoU": segmentation,
    "10M rows, 1% positive, AP at the end": partial(at_the_end, 0.01),
    "10M rows, 50% positive, AP at the end": partial(at_the_end, 0.5),
    "1M rows, AP after each of 100 batches": after_each_batch,
    "50,000 x 1000 classes, macro AP": many_classes,
    "`Confusion(10)`, 4,000 batches of 256, macro F1": confusion,
    "1M single events, F1": single_events,
}


def run():
    summary, details = [], []
    names = [*AVERAGE_PRECISION, *TORCH_AP, "river"]
    for title, contenders in WORKLOADS.items():
        seconds = {name: t.seconds for name, t in race(contenders(), limits=[SORT]).items()}
        shown = {name: duration(value) for name, value in seconds.items()}
        best = min((name for name in names if name in seconds), key=seconds.get)
        ratio = f"**{seconds[best] / seconds[OURS]:.1f}x**"
        summary.append([title, shown[OURS], f"{best}, {shown[best]}", ratio, shown.get(SORT, "")])
        details.append([title, *(shown.get(name, "") for name in names)])
    table(["Workload", OURS, "Fastest peer", "Ratio", "`np.sort`"], summary)
    table(["Workload", *names], details)
