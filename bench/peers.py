"""Each peer's quickest call for average precision on whole arrays."""

import numpy as np
import polars as pl
import polars_ds
import rapidstats.metrics
import scors
import sklearn.metrics
import torch


def _polars_ds(labels, scores):
    # Its plugin takes only float64.
    frame = pl.DataFrame({"y": labels, "s": scores.astype(np.float64)})
    return frame.select(polars_ds.query_binary_metrics("y", "s")).item()["avg_precision"]


AVERAGE_PRECISION = {
    "scors": lambda labels, scores: scors.average_precision(
        labels.astype(np.uint8, copy=False), scores
    ),
    "rapidstats": rapidstats.metrics.average_precision,
    "polars-ds": _polars_ds,
    "scikit-learn": sklearn.metrics.average_precision_score,
}


def collected(batches):
    return [np.concatenate(column) for column in zip(*batches, strict=True)]


def as_tensors(batches):
    """Made before the clock starts, in the order that the torch peers take."""
    return [(torch.from_numpy(output), torch.from_numpy(labels)) for labels, output in batches]


def swapped(tensors):
    """The same tensors, with the truth first."""
    return [(labels, output) for output, labels in tensors]
