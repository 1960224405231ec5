"""Seeded rows. z is standard normal, plus 2.5 for positives."""

import numpy as np


def sigmoid(x):
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-x))


def latent(rows, positive_share, seed=0):
    random = np.random.default_rng(seed)
    labels = (random.random(rows) < positive_share).astype(np.int64)
    return labels, random.standard_normal(rows) + 2.5 * labels


def binary(rows, positive_share, seed=0):
    labels, z = latent(rows, positive_share, seed)
    return labels, sigmoid(z - 3).astype(np.float32)


def multiclass(rows, classes, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=rows)
    scores = random.standard_normal((rows, classes), dtype=np.float32)
    scores[np.arange(rows), labels] += 2.5
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return labels, scores


def batched(size, *columns):
    return [tuple(c[at : at + size] for c in columns) for at in range(0, len(columns[0]), size)]


def fed(accumulator, batches):
    for batch in batches:
        accumulator.update(*batch)
    return accumulator
