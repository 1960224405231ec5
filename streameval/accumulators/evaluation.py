"""The result of some rows in one call."""

import inspect
from typing import Any

from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.tasks.confusion import Confusion
from streameval.accumulators.tasks.multiclass import Multiclass
from streameval.accumulators.tasks.multilabel import Multilabel
from streameval.accumulators.wrappers.grouped import Grouped
from streameval.inputs.arrays import column_names, to_array
from streameval.inputs.settings import bad_setting
from streameval.inputs.shapes import one_output


def evaluate(
    y_true: object,
    y_score: object = None,
    *,
    y_pred: object = None,
    group: object = None,
    sample_weight: object = None,
    mask: object = None,
    **settings: Any,
) -> Any:
    """The result that an accumulator with these `settings` would give. The shapes decide its task.

    Labels with a score each are `Binary`, and with a row of scores `Multiclass`. Rows of labels
    with rows of scores are `Multilabel`, and `y_pred` is for `Confusion`. With `group`, the task
    is `Grouped`.

    >>> evaluate([1, 0, 1], [0.9, 0.8, 0.3], threshold=0.85).recall
    0.5
    >>> evaluate(["cat", "dog"], y_pred=["cat", "cat"])["cat"].precision
    0.5
    """
    output, grouping = one_output(y_score, y_pred), {}
    task, defaults = (Confusion, {}) if y_score is None else _task_of(y_true, y_score)
    if group is not None and "max_groups" in settings:
        grouping["max_groups"] = settings.pop("max_groups")
    known = inspect.signature(task).parameters
    for name in settings.keys() - known.keys():
        fault = f"these shapes are those of {task.__name__}, which has no setting {name}"
        raise bad_setting(name, fault, f"it has {', '.join(known)}")
    total: Any = task(**defaults | settings)
    keywords = {"sample_weight": sample_weight, "mask": mask}
    if group is not None:
        total, keywords["group"] = Grouped(total, **grouping), group
    total.update(y_true, output, **keywords)
    return total.compute()


def _task_of(y_true: object, y_score: object) -> tuple[Any, dict[str, Any]]:
    """The class, and its `classes` unless they are given: a table's column names, or a count."""
    truth, scores = to_array("y_true", y_true), to_array("y_score", y_score)
    if scores.ndim < 2 or scores.shape[1:] == (1,):
        return Binary, {}
    if truth.shape == scores.shape:
        return Multilabel, {"classes": column_names(y_true) or scores.shape[-1]}
    names = column_names(y_score)
    is_named = names and truth.size and truth.flat[0] in names
    return Multiclass, {"classes": names if is_named else scores.shape[-1]}
