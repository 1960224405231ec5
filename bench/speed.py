"""Exact metrics against every peer."""

from functools import partial

import numpy as np
import river.metrics
import sklearn.metrics
import torcheval.metrics
import torchmetrics.classification

import streameval as se
from bench import data
from bench.data import batched, fed
from bench.harness import OURS, duration, race, table
from bench.peers import AVERAGE_PRECISION, as_tensors, collected

SORT = "np.sort"
TORCH_AP = {
    "torcheval": torcheval.metrics.BinaryAUPRC,
    "torchmetrics": torchmetrics.classification.BinaryAveragePrecision,
}


def _torch_once(make, tensors):
    return float(fed(make(), tensors).compute())


def at_the_end(positive_share):
    labels, scores = data.binary(10_000_000, positive_share)
    batches = batched(4096, labels, scores)
    tensors = as_tensors(batches)
    return {
        OURS: lambda: fed(se.Binary(), batches).compute().average_precision,
        **{name: lambda ap=ap: ap(*collected(batches)) for name, ap in AVERAGE_PRECISION.items()},
        **{name: partial(_torch_once, make, tensors) for name, make in TORCH_AP.items()},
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
        **{name: partial(streaming, make, tensors, float) for name, make in TORCH_AP.items()},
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

    makers = {
        "torcheval": lambda: torcheval.metrics.MulticlassAUPRC(num_classes=classes),
        "torchmetrics": lambda: torchmetrics.classification.MulticlassAveragePrecision(classes),
    }
    return {
        OURS: lambda: fed(se.Multiclass(classes), batches).compute().macro.average_precision,
        **{name: partial(per_class, ap) for name, ap in AVERAGE_PRECISION.items()},
        **{name: partial(_torch_once, make, tensors) for name, make in makers.items()},
        SORT: lambda: np.sort(columns, axis=1),
    }


def confusion():
    random = np.random.default_rng(0)
    labels = random.integers(10, size=1_024_000)
    guesses = np.where(
        random.random(len(labels)) < 0.8, labels, random.integers(10, size=len(labels))
    )
    batches = batched(256, labels, guesses)
    tensors = as_tensors(batches)
    makers = {
        "torcheval": lambda: torcheval.metrics.MulticlassF1Score(num_classes=10, average="macro"),
        "torchmetrics": lambda: torchmetrics.classification.MulticlassF1Score(10, average="macro"),
    }
    return {
        OURS: lambda: fed(se.Confusion(10), batches).compute().macro.f1,
        "scikit-learn": lambda: sklearn.metrics.f1_score(*collected(batches), average="macro"),
        **{name: partial(_torch_once, make, tensors) for name, make in makers.items()},
    }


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


# Title, contenders, and the ratios that must and should be reached.
WORKLOADS = [
    ("10M rows, 1% positive, AP at the end", partial(at_the_end, 0.01), 8, 15),
    ("10M rows, 50% positive, AP at the end", partial(at_the_end, 0.5), 3, 8),
    ("1M rows, AP after each of 100 batches", after_each_batch, 25, 100),
    ("50,000 x 1000 classes, macro AP", many_classes, 7, 15),
    ("`Confusion(10)`, 4000 batches of 256, macro F1", confusion, 4, 8),
    ("1M single events, F1", single_events, 1, 2),
]


def run():
    summary, details = [], []
    names = [*AVERAGE_PRECISION, *TORCH_AP, "river"]
    for title, contenders, floor, goal in WORKLOADS:
        seconds = {name: t.seconds for name, t in race(contenders(), limits=[SORT]).items()}
        shown = {name: duration(value) for name, value in seconds.items()}
        best = min((name for name in names if name in seconds), key=seconds.get)
        ratio = f"**{seconds[best] / seconds[OURS]:.1f}x**"
        summary.append(
            [
                title,
                shown[OURS],
                f"{best}, {shown[best]}",
                ratio,
                f"{floor}x, {goal}x",
                shown.get(SORT, ""),
            ]
        )
        details.append([title, *(shown.get(name, "") for name in names)])
    table(["Workload", OURS, "Fastest peer", "Ratio", "Floor, goal", "`np.sort`"], summary)
    table(["Workload", *names], details)
