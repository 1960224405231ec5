"""How often a 95% interval holds the true value. Scores are normal, shifted for positives."""

import time
from statistics import NormalDist

import numpy as np

import streameval as se
from bench import data
from bench.harness import duration, table

TRIALS, SHARE, GROUPS = 1000, 0.02, 200
KEYS = ("average_precision", "roc_auc", "f1", "precision", "recall")

_above = np.vectorize(lambda z: NormalDist().cdf(-z))


def true_values(shift):
    """Those of the population, with the threshold at the positives' median."""
    quantiles = np.array([NormalDist(shift).inv_cdf((n + 0.5) / 20_000) for n in range(20_000)])

    def precision(cut):
        found = SHARE * _above(cut - shift)
        return found / (found + (1 - SHARE) * _above(cut))

    p = float(precision(shift))
    values = precision(quantiles).mean(), NormalDist().cdf(shift / 2**0.5), p / (p + 0.5), p, 0.5
    return dict(zip(KEYS, values, strict=True))


def shift_for(average_precision):
    low, high = 0, 8
    while high - low > 0.005:
        middle = (low + high) / 2
        too_low = true_values(middle)["average_precision"] < average_precision
        low, high = (middle, high) if too_low else (low, middle)
    return low


def sample(random, positives, shift):
    labels = random.random(round(positives / SHARE)) < SHARE
    return labels, random.standard_normal(len(labels)) + shift * labels


def plain(random, positives, shift):
    total = se.Binary(threshold=shift)
    total.update(*sample(random, positives, shift))
    return total.compute()


def down_sampled(random, positives, shift):
    """A tenth of the negatives, at weight 10, grouped at random."""
    labels, scores = sample(random, positives, shift)
    total = se.Grouped(se.Binary(threshold=shift))
    total.update(
        labels,
        scores,
        sample_weight=np.where(labels, 1, 10),
        mask=labels | (random.random(len(labels)) < 0.1),
        group=random.integers(GROUPS, size=len(labels)),
    )
    return total.compute()


def covered(make, positives, shift, truth):
    """Of the trials in which the value is defined."""
    random, hits = np.random.default_rng(positives), {key: [] for key in KEYS}
    for trial in range(TRIALS):
        result = make(random, positives, shift)
        for key in KEYS:
            low, high = result.interval(key, seed=trial)
            hits[key] += [low <= truth[key] <= high] * (low == low)
    return [f"{100 * np.mean(hits[key]):.1f}%" for key in KEYS]


def run():
    shifts = [shift_for(target) for target in (0.1, 0.5, 0.9)]
    truths = [true_values(shift) for shift in shifts]
    for make, sizes in (plain, (10, 100, 1000)), (down_sampled, (100, 1000)):
        lines = [
            [f"{size:,}", f"{truth['average_precision']:.2f}", *covered(make, size, shift, truth)]
            for size in sizes
            for shift, truth in zip(shifts, truths, strict=True)
        ]
        rows = make.__name__.replace("_", "-")
        table(
            [f"Positives, {rows}", "True AP", "AP", "ROC AUC", "F1", "Precision", "Recall"], lines
        )


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return duration(time.perf_counter() - start)


def draw(thing):
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    from streameval.report import plot

    figure = Figure()
    plot(thing, figure.subplots())
    FigureCanvasAgg(figure).draw()


def speed():
    """Each on a new accumulator, so that the sorting is counted."""
    lines = []
    draw(plain(np.random.default_rng(0), 10, 1))  # the imports and the fonts
    for share in (0.01, 0.5):
        labels, z = data.latent(10_000_000, share)

        def result(labels=labels, z=z):
            total = se.Binary(threshold=1)
            total.update(labels, z)
            return total.compute()

        times = [seconds(result().interval, key) for key in KEYS[:2]]
        times += [seconds(draw, thing) for thing in (result().pr_curve(), result())]
        lines.append([f"{share:.0%}", *times])
    heads = ["AP interval", "AUC interval", "Plot of `pr_curve()`", "Plot of the result"]
    table(["10M distinct scores, positive", *heads], lines)
