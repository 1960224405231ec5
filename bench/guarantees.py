"""How often a threshold misses its floor on new rows, and what a guarantee costs.

Simulated scores are normal, shifted for positives, so the true rates at any threshold are known.
For real scores, the true rates are those of the whole data set.
"""

from statistics import NormalDist

import numpy as np

import streameval as se
from bench.coverage import populations
from bench.harness import table

TRIALS, SHARE, SHIFT, CONFIDENCE = 1000, 0.1, 2.5, 0.95
# The method, its limit, whether true rates meet that limit, and the rate that is given up for it.
GOALS = [
    ("precision_at_recall", 0.9, lambda rates: rates["recall"] >= 0.9, "precision"),
    ("recall_at_fpr", 0.01, lambda rates: rates["fpr"] <= 0.01, "recall"),
    ("recall_at_precision", 0.8, lambda rates: rates["precision"] >= 0.8, "recall"),
]


def true_rates(threshold):
    recall, fpr = (NormalDist().cdf(mean - threshold) for mean in (SHIFT, 0))
    found = SHARE * recall
    return {"recall": recall, "fpr": fpr, "precision": found / (found + (1 - SHARE) * fpr)}


def sample(random, positives):
    truth = random.random(round(positives / SHARE)) < SHARE
    return se.evaluate(truth, random.standard_normal(len(truth)) + SHIFT * truth, threshold=1)


def rates_in(population):
    labels, scores = population.labels, population.scores

    def at(threshold):
        flagged = scores >= threshold
        tp, fp = np.count_nonzero(flagged & labels), np.count_nonzero(flagged & ~labels)
        positives, negatives = np.count_nonzero(labels), np.count_nonzero(~labels)
        return {"recall": tp / positives, "fpr": fp / negatives, "precision": tp / max(1, tp + fp)}

    return at


def lines_of(source, draw, rates_at, positives):
    random = np.random.default_rng(positives)
    points = {(goal[0], confidence): [] for goal in GOALS for confidence in (None, CONFIDENCE)}
    for _ in range(TRIALS):
        result = draw(random, positives)
        for name, limit, *_ in GOALS:
            for confidence in None, CONFIDENCE:
                point = getattr(result, name)(limit, confidence=confidence)
                if point and point.threshold is not None:
                    points[name, confidence].append(rates_at(point.threshold))
    for name, limit, holds, other in GOALS:
        plain, sure = points[name, None], points[name, CONFIDENCE]
        missed = [f"{sum(not holds(r) for r in one) / TRIALS:.1%}" for one in (plain, sure)]
        cost = ""
        if sure:
            means = [np.mean([rates[other] for rates in one]) for one in (plain, sure)]
            cost = "{} {:.3f} to {:.3f}".format(other, *means)
        none = f"{1 - len(sure) / TRIALS:.1%}"
        yield [f"`{name}({limit})`", source, f"{positives:,}", *missed, none, cost]


def run():
    lines = []
    for positives in 100, 1000, 10_000:
        lines += lines_of("Simulated", sample, true_rates, positives)
    for one in populations():
        for positives in 100, 1000:
            lines += lines_of(one.name, one.sample, rates_in(one), positives)
    heads = ["Goal", "Scores", "Positives", "Missed", "Missed at 95%", "No threshold at 95%"]
    table([*heads, "Mean cost"], sorted(lines, key=lambda line: line[0]))
