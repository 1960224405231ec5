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


def logits(rows, classes, seed=0):
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=rows)
    scores = random.standard_normal((rows, classes), dtype=np.float32)
    scores[np.arange(rows), labels] += 2.5
    return labels, scores


def multiclass(rows, classes, seed=0):
    labels, scores = logits(rows, classes, seed)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return labels, scores


def predictions(rows, classes, seed=0):
    """True and predicted labels. One prediction in five is drawn at random."""
    random = np.random.default_rng(seed)
    labels = random.integers(classes, size=rows)
    return labels, np.where(random.random(rows) < 0.8, labels, random.integers(classes, size=rows))


def masks(images, side, classes, seed=0):
    """`predictions` as square images, in which one true pixel in twenty is 255."""
    labels, predicted = predictions(images * side * side, classes, seed)
    labels[np.random.default_rng(seed + 1).random(len(labels)) < 0.05] = 255
    return labels.reshape(images, side, side), predicted.reshape(images, side, side)


def batched(size, *columns):
    return [tuple(c[at : at + size] for c in columns) for at in range(0, len(columns[0]), size)]


def fed(accumulator, batches):
    for batch in batches:
        accumulator.update(*batch)
    return accumulator
