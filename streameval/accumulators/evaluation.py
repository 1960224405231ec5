"""The result of some rows in one call."""

import inspect
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.tasks.confusion import Confusion
from streameval.accumulators.tasks.multiclass import Multiclass
from streameval.accumulators.tasks.multilabel import Multilabel
from streameval.accumulators.wrappers.grouped import Grouped
from streameval.inputs.arrays import Array, column_names, to_array
from streameval.inputs.column_order import (
    numbering,
    order_of_columns,
    with_columns,
    without_affixes,
)
from streameval.inputs.labels import Label, as_label, listing
from streameval.inputs.numbers import are_probabilities
from streameval.inputs.settings import bad_setting, read_named_classes
from streameval.inputs.shapes import are_flags, is_one_hot, one_output, read_class_axis


class _Reading(NamedTuple):
    """A task, its settings unless they are given, and the two arguments of its `update`."""

    task: Any
    defaults: dict[str, Any]
    y_true: object
    output: object


def evaluate(
    y_true: object,
    y_score: object = None,
    *,
    y_pred: object = None,
    group: object = None,
    sample_weight: object = None,
    mask: object = None,
    class_axis: int | None = None,
    **settings: Any,
) -> Any:
    """The result that an accumulator with these `settings` would give. The shapes decide its task.

    Labels with a score each are `Binary`, and with a row of scores `Multiclass`. Rows of labels
    with rows of scores are `Multilabel`, unless the truth is one-hot, the scores of each row sum
    to 1 and no `threshold` is given. `y_pred` is for `Confusion`, or for `Multilabel` if it has a
    column of 0s and 1s per label. With `group`, the task is `Grouped`.

    >>> evaluate([1, 0, 1], [0.9, 0.8, 0.3], threshold=0.85).recall
    0.5
    >>> evaluate(["cat", "dog"], y_pred=["cat", "cat"])["cat"].precision
    0.5
    """
    one_output(y_score, y_pred)
    if y_score is None:
        task, defaults, y_true, output = _of_predictions(y_true, y_pred)
    else:
        task, defaults, y_true, output = _of_scores(y_true, y_score, mask, class_axis, settings)
    grouping = {}
    if group is not None and "max_groups" in settings:
        grouping["max_groups"] = settings.pop("max_groups")
    known = inspect.signature(task).parameters
    for name in settings.keys() - known.keys():
        fault = f"these shapes are those of {task.__name__}, which has no setting {name}"
        raise bad_setting(name, fault, f"it has {', '.join(known)}")
    total: Any = task(**defaults | settings)
    keywords = {"sample_weight": sample_weight, "mask": mask}
    if class_axis is not None:
        keywords["class_axis"] = class_axis
    if group is not None:
        total, keywords["group"] = Grouped(total, **grouping), group
    total.update(y_true, output, **keywords)
    return total.compute()


def _of_predictions(y_true: object, y_pred: object) -> _Reading:
    # The first row of a list tells its shape, and converting a long one is slow.
    first = y_pred[:1] if isinstance(y_pred, list | tuple) else y_pred
    shape = getattr(first, "shape", None) or to_array("y_pred", first).shape
    if len(shape) == 2 and shape[1] > 1:
        predicted = to_array("y_pred", y_pred)
        if are_flags(predicted) and to_array("y_true", y_true).shape == predicted.shape:
            classes = column_names(y_true) or shape[1]
            return _Reading(Multilabel, {"classes": classes}, y_true, y_pred)
    return _Reading(Confusion, {}, y_true, y_pred)


def _of_scores(
    y_true: object, y_score: object, mask: object, class_axis: int | None, settings: dict[str, Any]
) -> _Reading:
    truth, scores = to_array("y_true", y_true), to_array("y_score", y_score)
    if class_axis is None and (scores.ndim < 2 or scores.shape[1:] == (1,)):
        return _Reading(Binary, {}, y_true, y_score)
    axis = read_class_axis(class_axis, scores.shape)
    if truth.shape != scores.shape:
        names = [] if "classes" in settings else column_names(y_score)
        classes = _classes_named(names, truth) if names else scores.shape[axis]
        return _Reading(Multiclass, {"classes": classes}, y_true, y_score)
    names = column_names(y_true)
    defaults = {"classes": names or scores.shape[axis]}
    is_multilabel = settings.get("threshold") is not None or settings.get("per_row")
    counted = None if is_multilabel else _scores_if_one_hot(truth, scores, mask, class_axis)
    if counted is not None and settings.get("from_logits"):
        fault = "y_true is one-hot, so the logits may be those of a softmax or of a sigmoid"
        advice = f"for one class per row pass y_true.argmax({axis}), and for multilabel threshold=0"
        raise bad_setting("from_logits", fault, advice)
    if counted is None or not are_probabilities(counted):
        return _Reading(Multilabel, defaults, y_true, y_score)
    settings.pop("threshold", None)
    classes, labels = read_named_classes(settings.get("classes", defaults["classes"]), 2)
    if len(classes) != scores.shape[axis]:
        raise bad_setting("classes", f"y_true has {truth.shape[axis]} columns, not {len(classes)}")
    in_order = with_columns("y_true", truth, order_of_columns(names, classes))
    true = to_array("classes", labels or classes)[np.asarray(in_order).argmax(axis)]
    return _Reading(Multiclass, defaults, true, y_score)


def _scores_if_one_hot(truth: Array, scores: Array, mask: object, class_axis: Any) -> Array | None:
    """The scores of the rows that count, classes last, if the truth of those rows is one-hot."""
    if (class_axis is None and truth.ndim > 2) or scores.dtype.kind not in "biuf":
        return None
    axis = read_class_axis(class_axis, scores.shape)
    truth, scores = (np.moveaxis(array, axis, -1) for array in (truth, scores))
    if mask is not None and (kept := to_array("mask", mask)).shape == truth.shape[:-1]:
        truth, scores = truth[kept != 0], scores[kept != 0]
    return scores if scores.any() and is_one_hot(truth, -1) else None


def _classes_named(columns: Sequence[Any], truth: Array) -> Sequence[Label] | int:
    """The classes that a table's columns name, as these labels spell them, or else their count."""
    labels = set(map(as_label, truth.ravel().tolist()))
    texts, count = list(map(str, columns)), len(columns)
    if words := [label for label in labels if isinstance(label, str)]:
        return texts if labels.intersection(texts) else without_affixes(texts, words)
    affixes, numbers = numbering(texts)
    if not numbers or sorted(numbers) == list(range(count)):
        return list(columns) if not numbers and labels.intersection(columns) else count
    by_name, by_position = labels.intersection(numbers), labels.intersection(range(count))
    if by_position > by_name:
        return count
    if affixes and by_position == by_name and labels:
        fault = f"the labels may be the numbers in {listing(texts)}, or positions from 0"
        raise bad_setting("classes", fault, f"pass classes={sorted(numbers)} or classes={count}")
    return sorted(numbers)
