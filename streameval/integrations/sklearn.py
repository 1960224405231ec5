"""scikit-learn: keys as the `scoring` of `cross_validate`, `GridSearchCV` and the like."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from streameval.accumulators.tasks.base import read_ignore
from streameval.errors import InputError
from streameval.extras import needs
from streameval.inputs.arrays import Array, describe, to_array
from streameval.inputs.labels import Label
from streameval.integrations.predictions import (
    call_in_words,
    figures_of,
    labels_of,
    number_of,
    read_key,
    reads_probabilities,
    reads_scores,
)
from streameval.metrics.keys import Key
from streameval.results.base import Figure, listed

with needs("sklearn"):
    from scipy.sparse import issparse
    from sklearn import get_config
    from sklearn.utils.metadata_routing import MetadataRequest

__all__ = ["scorer"]


def scorer(keys: str | Iterable[str], **settings: Any) -> "Scorer":
    """For `scoring=`. One key gives a number, and a list of keys gives a dict.

    scikit-learn maximises scores, so a key of which less is better is negated, under a name that
    starts with `neg_`. `settings` are those of `evaluate`.

    >>> from sklearn.dummy import DummyClassifier
    >>> rows, labels = [[0]] * 4, [0, 0, 0, 1]
    >>> scorer(["accuracy", "brier"])(DummyClassifier().fit(rows, labels), rows, labels)
    {'accuracy': 0.75, 'neg_brier': -0.1875}
    """
    return Scorer(keys, settings)


class Scorer:
    """What `scorer` returns."""

    def __init__(self, keys: str | Iterable[str], settings: Mapping[str, Any]) -> None:
        # A search is pickled with its scorer, so the keys are kept as text.
        self._keys = keys if isinstance(keys, str) else list(keys)
        if not self._parsed_keys():
            raise InputError("a scorer needs at least one key")
        self._settings = dict(settings)
        self._weight_request: bool | str | None = None

    def __repr__(self) -> str:
        return call_in_words("scorer", self._keys, self._settings)

    def _parsed_keys(self) -> list[Key]:
        return [read_key(key) for key in listed(self._keys)]

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Counts are those of `predict`, and the other keys share one call for the scores."""
        truth = to_array("y", _dense(y))
        truth = truth[:, 0] if truth.shape[1:] == (1,) else truth
        settings, labels = dict(self._settings), None
        if truth.ndim == 1:
            # The training fold may lack a class that the test fold has, and the other way round.
            ignore = read_ignore(settings.get("ignore"))
            present = set(truth.tolist()) - set(ignore if isinstance(ignore, tuple) else [ignore])
            settings.setdefault("classes", sorted(present.union(estimator.classes_.tolist())))
            labels = labels_of(settings["classes"])

        keys = self._parsed_keys()
        of_scores = [key for key in keys if "threshold" in settings or reads_scores(key)]
        of_counts = [key for key in keys if key not in of_scores]
        found: dict[Key, Figure] = {}
        if of_scores:
            if settings.get("from_logits") or not hasattr(estimator, "predict_proba"):
                are_logits = settings.setdefault("from_logits", False)
                scores = _decisions(estimator, X, labels, are_logits)
                if not are_logits:
                    found = {k: _undefined_on_margins(k) for k in keys if reads_probabilities(k)}
                    of_scores = [key for key in of_scores if key not in found]
            else:
                scores = _probabilities(estimator, X, labels)
            found |= figures_of(of_scores, truth, scores, settings, sample_weight=sample_weight)
        if of_counts:
            settings.pop("from_logits", None)
            one_hot = _predictions(estimator, X, labels)
            found |= figures_of(of_counts, truth, one_hot, settings, sample_weight=sample_weight)

        values: dict[str, float] = {}
        for key in keys:
            name, value = str(key), number_of(found[key])
            values |= {f"neg_{name}": -value} if key.metric.better == "lower" else {name: value}
        return values.popitem()[1] if isinstance(self._keys, str) else values

    def set_score_request(self, *, sample_weight: bool | str | None) -> Self:
        """Under metadata routing: whether to weigh rows, or the name that the weights go by."""
        if not get_config()["enable_metadata_routing"]:
            raise InputError("first call sklearn.set_config(enable_metadata_routing=True)")
        self._weight_request = sample_weight
        return self

    def get_metadata_routing(self) -> Any:
        """What `set_score_request` asked for, in the form that scikit-learn reads."""
        request = MetadataRequest(owner=repr(self))
        request.score.add_request(param="sample_weight", alias=self._weight_request)
        return request

    def _accept_sample_weight(self) -> bool:
        """Without metadata routing, a search asks this of each scorer in a dict."""
        return True


def _undefined_on_margins(key: Key) -> Figure:
    """Margins are no probabilities, even where they all happen to lie between 0 and 1."""
    reason = "there are only margins, not probabilities. If they are logits, pass from_logits=True"
    return Figure(str(key), key.title, math.nan, reason=reason)


def _dense(matrix: Any) -> Any:
    return matrix.toarray() if issparse(matrix) else matrix


def _in_order(scores: Array, estimator: Any, labels: Sequence[Label], never: float) -> Array:
    """A column per label. A class that the estimator was not trained on gets the score `never`."""
    columns = {label: column for column, label in enumerate(labels)}
    known = estimator.classes_.tolist()
    if undeclared := [label for label in known if label not in columns]:
        raise InputError(f"classes lacks {describe(undeclared[0])}, which the estimator knows")
    ordered = np.full((len(scores), len(labels)), never)
    ordered[:, [columns[label] for label in known]] = scores
    return ordered


def _predictions(estimator: Any, X: Any, labels: Sequence[Label] | None) -> Array:
    """As scores: 1 for what is predicted, and 0 for the rest."""
    predicted = np.asarray(_dense(estimator.predict(X)))
    if labels is None:
        return predicted
    one_hot = predicted.reshape(-1, 1) == estimator.classes_
    if not one_hot.any(axis=1).all():
        raise InputError("the estimator predicts a label that is not among its classes_")
    return _in_order(one_hot, estimator, labels, 0.0)


def _probabilities(estimator: Any, X: Any, labels: Sequence[Label] | None) -> Array:
    scores = estimator.predict_proba(X)
    if labels is not None:
        return _in_order(scores, estimator, labels, 0.0)
    if isinstance(scores, list):  # a matrix per label, over the values that it had in training
        each = zip(scores, estimator.classes_, strict=True)
        return np.column_stack([matrix[:, values == 1].sum(axis=1) for matrix, values in each])
    return np.asarray(scores)


def _decisions(estimator: Any, X: Any, labels: Sequence[Label] | None, are_logits: bool) -> Array:
    if not hasattr(estimator, "decision_function"):
        advice = "leave from_logits out" if are_logits else "choose a key that reads only counts"
        raise InputError(f"the estimator has no decision_function to give scores: {advice}")
    scores = np.asarray(estimator.decision_function(X))
    if labels is None:
        return scores
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros_like(scores) if are_logits else -scores, scores])
    elif any(
        name.endswith("decision_function_shape") and value == "ovo"
        for name, value in estimator.get_params().items()
    ):
        raise InputError('the scores are of pairs of classes: set decision_function_shape="ovr"')
    return _in_order(scores, estimator, labels, -np.inf)
