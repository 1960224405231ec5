"""Keys of each family of metrics: how often their intervals hold, and how long reading takes."""

import time

import numpy as np

import streameval as se
from bench import data
from bench.harness import duration, table
from streameval.metrics.catalogue import CATALOGUE
from streameval.metrics.keys import Key

TRIALS, POPULATION = 1000, 4_000_000


def binary(random, rows):
    truth = random.random(rows) < 0.1
    total = se.Binary(from_logits=True)
    total.update(truth, 2 * (random.standard_normal(rows) + 2 * truth) - 4)
    return total


def multiclass(random, rows):
    truth = random.integers(4, size=rows)
    total = se.Multiclass(4, from_logits=True, confidence=True)
    total.update(truth, random.standard_normal((rows, 4)) + 1.5 * np.eye(4)[truth])
    return total


def multilabel(random, rows):
    truth = random.random((rows, 4)) < 0.3
    total = se.Multilabel(4, from_logits=True, per_row=True)
    total.update(truth, random.standard_normal((rows, 4)) + 2 * truth - 1)
    return total


def queries(random, rows):
    """Of 20 documents each."""
    truth = random.random(rows) < 0.2
    total = se.Grouped(se.Binary(threshold=1))
    total.update(truth, random.standard_normal(rows) + truth, group=np.arange(rows) // 20)
    return total


FAMILIES = [
    (binary, ["iou", "lift", "log_loss", "recall_at_fpr_0.05"]),
    (multiclass, ["quadratic_kappa", "confidence_roc_auc"]),
    (multilabel, ["samples_f1"]),
    (queries, ["macro_ndcg_at_10"]),
]


def coverage():
    """The true values are those of 4 million rows."""
    lines = []
    for make, keys in FAMILIES:
        random = np.random.default_rng(0)
        truths, shares = make(random, POPULATION).compute().to_dict(keys), {key: [] for key in keys}
        for rows in 1000, 10_000:
            hits = dict.fromkeys(keys, 0)
            for trial in range(TRIALS):
                result = make(random, rows).compute()
                for key in keys:
                    low, high = result.interval(key, seed=trial)
                    hits[key] += low <= truths[key] <= high
            for key in keys:
                shares[key].append(f"{hits[key] / TRIALS:.1%}")
        lines += [[f"`{key}`", make.__name__, *shares[key]] for key in keys]
    table(["Key", "Task", "1,000 rows", "10,000 rows"], lines)


def reading_time(make, read):
    """The better of two, each on a new accumulator, so that the sorting is counted."""
    times = []
    for _ in range(2):
        total, start = make(), time.perf_counter()
        read(total.compute())
        times.append(time.perf_counter() - start)
    return min(times)


def speed():
    keys = [
        str(Key(metric, "" if not metric.parameter else "10" if metric.parameter.whole else "0.5"))
        for metric in CATALOGUE.values()
        if metric.of_part and metric.of_part.reads_scores and metric.unit == "rate"
    ]
    ratios = {key: [] for key in keys}
    for share in 0.01, 0.5:
        labels, z = data.latent(10_000_000, share)
        scores = data.sigmoid(z - 3).astype(np.float32)

        def fed(labels=labels, scores=scores):
            total = se.Binary()
            total.update(labels, scores)
            return total

        times = {key: reading_time(fed, lambda r, key=key: r.to_dict([key])) for key in keys}
        for key in keys:
            ratios[key].append(f"{times[key] / times['roc_auc']:.2f}")
    heads = ["Time over that of ROC AUC, 10M rows", "1% positive", "50% positive"]
    table(heads, [[f"`{key}`", *ratios[key]] for key in keys])

    def groups():
        random, total = np.random.default_rng(0), se.Grouped(se.Multiclass(10))
        scores = random.dirichlet(np.ones(10), 150_000)
        total.update(random.integers(10, size=150_000), scores, group=np.arange(150_000) % 3000)
        return total

    keys = ["accuracy", "macro_f1", "macro_average_precision", "log_loss", "recall/3"]
    taken = reading_time(groups, lambda result: result.to_columns(keys))
    print(f"to_columns({keys}) of 3,000 groups of 50 rows in 10 classes: {duration(taken)}")
