"""21 rows for each task that is no classifier, as the columns that an integration passes on."""

import numpy as np
from detection_sets import random_images

import streameval as se

ROWS = 21
TAGS = ["O", "B-PER", "I-PER", "B-LOC"]

_RANDOM = np.random.default_rng(0)
LOSSES = _RANDOM.random(ROWS).astype(np.float32)
GRADES, SCORES = _RANDOM.integers(3, size=(ROWS, 5)), _RANDOM.random((ROWS, 5)).astype(np.float32)
TOKENS = np.where(
    np.arange(6) <= np.arange(ROWS)[:, None] % 6, _RANDOM.integers(4, size=(ROWS, 6)), -100
)
LOGITS = (_RANDOM.normal(size=(ROWS, 6, 4)) + 2 * np.eye(4)[TOKENS.clip(0)]).astype(np.float32)
TRUE_TAGS, PREDICTED_TAGS = (
    [[TAGS[tag] for tag in row[kept]] for row, kept in zip(side, TOKENS >= 0, strict=True)]
    for side in (TOKENS, LOGITS.argmax(-1))
)
RANKED = [[f"d{item}" for item in row.argsort()[: 2 + at % 3]] for at, row in enumerate(SCORES)]
RELEVANT = [[f"d{item}" for item in np.flatnonzero(row)] for row in GRADES]

# The first column of each is the first argument of `update`.
ARRAYS = {
    "mean": (se.Mean(), {"values": LOSSES}),
    "grades": (se.Ranking(), {"y_true": GRADES, "y_score": SCORES}),
    "logits": (se.Spans(TAGS), {"y_true": TOKENS, "y_score": LOGITS}),
}
LISTS = {
    "means": (se.Grouped(se.Mean()), {"values": LOSSES, "group": np.arange(ROWS) % 4}),
    "ids": (se.Ranking(), {"y_true": RELEVANT, "ranked": RANKED, "query": np.arange(ROWS)}),
    "tags": (se.Spans(), {"y_true": TRUE_TAGS, "y_pred": PREDICTED_TAGS}),
}
_TRUTH, _DETECTED = random_images(1, ROWS)
IMAGES = se.Detection(box_format="xywh"), {"y_true": _TRUTH, "y_pred": _DETECTED}
EVERY = ARRAYS | LISTS | {"images": IMAGES}


def rows_of(columns, indices, convert=np.asarray):
    """Arrays are converted, as to tensors, and lists stay lists."""
    return {
        name: [column[at] for at in indices]
        if isinstance(column, list)
        else convert(column[indices])
        for name, column in columns.items()
    }


def all_at_once(template, columns):
    total, (first, *others) = template.copy(), columns
    total.update(columns[first], **{name: columns[name] for name in others})
    return total
