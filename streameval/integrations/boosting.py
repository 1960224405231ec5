"""What the metrics for XGBoost and LightGBM share."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from streameval.errors import InputError, warn
from streameval.inputs.arrays import Array
from streameval.integrations.predictions import call_in_words, figures_of, number_of, read_key


class BoosterMetric:
    """One key, read after each boosting round."""

    def __init__(self, key: str, settings: Mapping[str, Any]) -> None:
        parsed = read_key(key)
        if parsed.metric.better is None:
            raise InputError(
                f"no value of {key} is better than another, so it cannot stop training"
            )
        # An estimator is pickled with its metric, so the key is kept as text.
        self._key, self._settings = str(parsed), settings
        self._higher_is_better = parsed.metric.better == "higher"

    def __repr__(self) -> str:
        return call_in_words("metric", self._key, self._settings)

    def _value(self, labels: Any, scores: Array, weights: Any, query_sizes: Any) -> float:
        """The libraries give None or an empty array for the weights or queries that a set lacks."""
        labels, group = np.asarray(labels), None
        if labels.size == scores.size:  # several labels per row may come flat
            labels = labels.reshape(scores.shape)
        weights = weights if weights is not None and len(weights) else None
        if query_sizes is not None and len(query_sizes):
            if weights is not None:
                raise InputError("means over queries are unweighted, so pass a set with no weights")
            group = np.repeat(np.arange(len(query_sizes)), np.asarray(query_sizes, np.int64))
        if scores.ndim == 1 and (labels > 1).any():
            raise InputError(
                "with one score per row, labels must be 0 or 1. For more classes, use an objective "
                "that scores each class, such as multi:softprob. For graded relevance, give the "
                "evaluation sets labels of 0 and 1"
            )
        key, rows = read_key(self._key), {"sample_weight": weights, "group": group}
        formula = key.metric.of_part
        if formula and formula.reads_scores and np.isin(scores, (0, 1)).all():
            warn(
                f"{key} reads scores, but every prediction is 0 or 1, as with multi:softmax or "
                "binary:hinge. Use an objective that gives scores, such as binary:logistic"
            )
        figure = figures_of([key], labels, scores, self._settings, **rows)[key]
        return number_of(figure, for_early_stopping=True)
