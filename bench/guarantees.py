"""How often a threshold misses its floor on new rows, and what a guarantee costs.

Scores are normal, shifted for positives, so the true rates at any threshold are known.
"""

from statistics import NormalDist

import numpy as np

import streameval as se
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


def run():
    lines = []
    for positives in 100, 1000, 10_000:
        random = np.random.default_rng(positives)
        points = {(goal[0], confidence): [] for goal in GOALS for confidence in (None, CONFIDENCE)}
        for _ in range(TRIALS):
            truth = random.random(round(positives / SHARE)) < SHARE
            result = se.evaluate(
                truth, random.standard_normal(len(truth)) + SHIFT * truth, threshold=1
            )
            for name, limit, *_ in GOALS:
                for confidence in None, CONFIDENCE:
                    point = getattr(result, name)(limit, confidence=confidence)
                    if point and point.threshold is not None:
                        points[name, confidence].append(true_rates(point.threshold))
        for name, limit, holds, other in GOALS:
            plain, sure = points[name, None], points[name, CONFIDENCE]
            missed = [f"{sum(not holds(r) for r in one) / TRIALS:.1%}" for one in (plain, sure)]
            means = [np.mean([rates[other] for rates in one]) for one in (plain, sure)]
            cost = "{} {:.3f} to {:.3f}".format(other, *means)
            none = f"{1 - len(sure) / TRIALS:.1%}"
            lines.append([f"`{name}({limit})`", f"{positives:,}", *missed, none, cost])
    heads = ["Goal", "Positives", "Missed", "Missed at 95%", "No threshold at 95%", "Mean cost"]
    table(heads, sorted(lines, key=lambda line: line[0]))
