"""What the metrics for XGBoost and LightGBM share."""

from collections.abc import Mapping
from enum import Enum, auto
from typing import Any

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.inputs.numbers import is_out_of_range
from streameval.integrations.predictions import (
    call_in_words,
    figures_of,
    number_of,
    read_key,
    reads_probabilities,
    reads_scores,
)
from streameval.metrics.keys import Key

DISTRIBUTED = (
    "in distributed training a custom metric gets only one worker's rows. Stop on one of the "
    "library's own metrics, and evaluate the model with streameval.integrations.dask or spark"
)


class Scale(Enum):
    """What the predictions of an objective are."""

    PROBABILITIES = auto()
    LOGITS = auto()
    MARGINS = auto()  # only their order has a known meaning
    LABELS = auto()
    UNKNOWN = auto()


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

    def _value(
        self, labels: Any, scores: Array, weights: Any, query_sizes: Any, scale: Scale
    ) -> float:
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
        settings = self._settings_on(scale, key, labels, scores)
        if settings.get("from_logits") and scores.ndim > labels.ndim:
            # Two classes' margins start at 0.5 and sum to 1, so they would pass for probabilities.
            # Their softmax is that of their differences.
            scores = scores.astype(np.float64) - scores[:, :1]
        figure = figures_of([key], labels, scores, settings, **rows)[key]
        return number_of(figure, for_early_stopping=True)

    def _settings_on(
        self, scale: Scale, key: Key, labels: Array, scores: Array
    ) -> Mapping[str, Any]:
        """Refuses a key that no round could answer, since training would then keep the first."""
        declared = self._settings.get("from_logits")
        if declared and scale in (Scale.PROBABILITIES, Scale.LABELS):
            raise InputError(f"the objective gives {scale.name.lower()}: leave from_logits out")
        if declared or (declared is None and scale is Scale.LOGITS):
            return {**self._settings, "from_logits": True}
        if scale is Scale.UNKNOWN or (declared is False and scale is not Scale.LABELS):
            scale = _scale_of_values(scores)
        if scale is Scale.LABELS and reads_scores(key):
            raise InputError(
                f"{key} reads scores, but the predictions are labels, as with multi:softmax or "
                "binary:hinge. Use an objective such as multi:softprob or binary:logistic"
            )
        if scale is Scale.MARGINS and not self._suits_margins(key, labels, scores):
            other = "" if reads_scores(key) else ". If not, pass a threshold"
            raise InputError(
                f"{key} cannot be read from raw margins, which a custom or a ranking objective "
                f"gives. If they are logits, pass from_logits=True{other}"
            )
        return self._settings

    def _suits_margins(self, key: Key, labels: Array, scores: Array) -> bool:
        if reads_probabilities(key) or key.confidence:
            return False
        classes = scores.shape[1] if scores.ndim > labels.ndim else 1
        if not reads_scores(key) or "top_k" in key.settings:  # it needs an argmax or a threshold
            return classes > 2 or "threshold" in self._settings
        # A class's margins rank the rows differently from its softmax.
        return classes == 1 or "from_logits" in self._settings


def _scale_of_values(scores: Array) -> Scale:
    if is_out_of_range(scores).any():
        return Scale.MARGINS
    return Scale.LABELS if np.isin(scores, (0, 1)).all() else Scale.PROBABILITIES
