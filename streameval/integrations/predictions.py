"""Keys read from a model's predictions in one call, for the tools that choose among models."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from streameval.accumulators.evaluation import evaluate
from streameval.errors import InputError, warn
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label
from streameval.inputs.settings import bad_setting, read_classes
from streameval.integrations.outputs import score_of_class, scores_of_both
from streameval.metrics.families import probabilities
from streameval.metrics.keys import Key, settings_for
from streameval.results.base import Figure


def read_key(text: str) -> Key:
    """A key that names one number."""
    key = Key.parse(text)
    if key.bounds and not key.end:
        raise InputError(f"{key} is two numbers: ask for {' or '.join(map(str, key.both_ends))}")
    return key


def reads_scores(key: Key) -> bool:
    """Whether predicted labels alone cannot answer it."""
    formula = key.metric.of_part or key.metric.of_whole
    return key.confidence or "top_k" in key.settings or bool(formula and formula.reads_scores)


def reads_probabilities(key: Key) -> bool:
    """Whether the order of the scores alone cannot answer it."""
    return key.metric in probabilities.METRICS


def number_of(figure: Figure, *, for_early_stopping: bool = False) -> float:
    """Its value, with a warning if that is undefined.

    No later value compares as better than a NaN, so early stopping would keep a first NaN as its
    best. It gets the worst infinity instead.
    """
    value, better = float(figure.value), Key.parse(figure.key).metric.better
    if math.isnan(value):
        is_replaced = for_early_stopping and better is not None
        outcome = "counts as the worst value" if is_replaced else "is NaN"
        warn(f"{figure.key} is undefined and {outcome}: {figure.reason}")
        if is_replaced:
            return -math.inf if better == "higher" else math.inf
    return value


def labels_of(classes: Any) -> Sequence[Label]:
    """The labels that the setting `classes` declares, in the order of the score columns."""
    return read_classes(sorted(classes) if isinstance(classes, Mapping) else classes, 2)


def figures_of(
    keys: Iterable[Key], y_true: Array, scores: Array, settings: Mapping[str, Any], **rows: Any
) -> dict[Key, Figure]:
    """Evaluate the keys. `rows` may hold the `sample_weight` and the `group` of each row.

    A model of two classes gives a score per class, or that of the second class alone. Either
    answers both the keys of `Binary`, such as `f1`, and those of `Multiclass`, such as `macro_f1`.
    """
    keys, are_logits = list(keys), bool(settings.get("from_logits"))

    def read(keys: list[Key], scores: Array, settings: Mapping[str, Any]) -> dict[Key, Figure]:
        needed = settings_for(keys, scores.shape[-1])
        # The scale and the task are known, and a threshold keeps `evaluate` from doubting them.
        if scores.shape == y_true.shape and (are_logits or scores.ndim > 1):
            needed["threshold"] = 0.0 if are_logits else 0.5
        result = evaluate(y_true, scores, **rows, **{**needed, **settings})
        return {key: result.figure(str(key)) for key in keys}

    if y_true.ndim > 1 or scores.shape[1:] not in [(), (2,)] or rows.get("group") is not None:
        return read(keys, scores, settings) if keys else {}
    found: dict[Key, Figure] = {}
    if of_classes := [key for key in keys if _is_about_classes(key)]:
        others = {name: value for name, value in settings.items() if name != "positive"}
        found |= read(of_classes, scores_of_both(scores, are_logits), others)
    if of_positive := [key for key in keys if not _is_about_classes(key)]:
        labels = labels_of(settings.get("classes", 2))
        positive = _positive_label(of_positive, labels, settings)
        if scores.ndim == 2 or positive != labels[1]:
            both = scores_of_both(scores, are_logits)
            scores = score_of_class(both, labels.index(positive), are_logits)
        others = {name: value for name, value in settings.items() if name != "classes"}
        found |= read(of_positive, scores, others | {"positive": positive})
    return found


def _is_about_classes(key: Key) -> bool:
    return bool(key.average or key.part is not None or key.settings or not key.metric.of_part)


def _positive_label(keys: list[Key], labels: Sequence[Label], settings: Mapping[str, Any]) -> Any:
    # A metric that is defined for many classes, such as accuracy, is the same for either positive.
    is_symmetric = all(key.metric.of_whole for key in keys)
    positive = settings.get("positive", labels[1] if is_symmetric else 1)
    if positive not in labels:
        choices = " or ".join(f"positive={describe(label)}" for label in labels)
        fault = f"the positive label, {describe(positive)}, is not one of the two classes"
        raise bad_setting("positive", fault, f"pass {choices}")
    return positive


def call_in_words(function: str, keys: object, settings: Mapping[str, Any]) -> str:
    """The call that made a scorer or a metric, for the estimators that print their parameters."""
    arguments = [repr(keys), *(f"{name}={value!r}" for name, value in settings.items())]
    return f"{function}({', '.join(arguments)})"
