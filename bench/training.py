"""The share of a small training step that goes to metrics."""

import statistics
import time

import torch
import torcheval.metrics
import torchmetrics
import torchmetrics.classification

import streameval as se
from bench.harness import OURS, ROUNDS, table

STEPS, BATCH, CLASSES = 1000, 128, 10


class Ours:
    def __init__(self):
        self.metric = se.Multiclass(CLASSES, from_logits=True)

    def update(self, labels, logits):
        self.metric.update(labels, logits)

    def compute(self):
        macro = self.metric.compute().macro
        return macro.f1, macro.average_precision


class Peer:
    """Given float32 probabilities, since torcheval ranks what it gets and torchmetrics guesses."""

    def __init__(self, *metrics):
        self.metrics = metrics

    def update(self, labels, logits):
        probabilities = logits.detach().softmax(-1)
        for metric in self.metrics:
            metric.update(probabilities, labels)

    def compute(self):
        return tuple(float(metric.compute()) for metric in self.metrics)


CONTENDERS = {
    OURS: Ours,
    "torcheval": lambda: Peer(
        torcheval.metrics.MulticlassF1Score(num_classes=CLASSES, average="macro"),
        torcheval.metrics.MulticlassAUPRC(num_classes=CLASSES),
    ),
    "torchmetrics": lambda: Peer(
        torchmetrics.classification.MulticlassF1Score(CLASSES, average="macro"),
        torchmetrics.classification.MulticlassAveragePrecision(CLASSES),
    ),
}


def epoch(metrics):
    """The seconds in all, in updates and in the final read, and the values."""
    torch.manual_seed(0)
    layers = [torch.nn.Linear(64, 256), torch.nn.ReLU(), torch.nn.Linear(256, CLASSES)]
    model = torch.nn.Sequential(*layers)
    optimizer = torch.optim.Adam(model.parameters())
    labels = torch.randint(CLASSES, (STEPS, BATCH))
    features = torch.randn(STEPS, BATCH, 64) + 0.3 * torch.randn(CLASSES, 64)[labels]
    updating, start = 0, time.perf_counter()
    for x, y in zip(features, labels, strict=True):
        logits = model(x)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, y).backward()
        optimizer.step()
        before = time.perf_counter()
        metrics.update(y, logits)
        updating += time.perf_counter() - before
    before = time.perf_counter()
    values = metrics.compute()
    end = time.perf_counter()
    return end - start, updating, end - before, values


def run():
    rounds = [{name: epoch(make()) for name, make in CONTENDERS.items()} for _ in range(ROUNDS)]
    rows = []
    for name in CONTENDERS:
        *times, values = zip(*(one[name] for one in rounds), strict=True)
        torch.testing.assert_close(values[0], rounds[0][OURS][-1], atol=1e-4, rtol=0)
        total, updating, reading = map(statistics.median, times)
        share = f"**{(updating + reading) / total:.0%}**"
        rows.append(
            [
                name,
                f"{1e6 * total / STEPS:.0f} µs",
                f"{1e6 * updating / STEPS:.0f} µs",
                f"{1e3 * reading:.0f} ms",
                share,
            ]
        )
    table(["Library", "Whole step", "`update`", "Read at the end", "Share in metrics"], rows)
