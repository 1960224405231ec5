"""What `Binary` and `Multilabel` share: a threshold per column of scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from streameval.accumulators.task import Result, Task
from streameval.inputs.arrays import Array, to_array
from streameval.inputs.labels import Label, Vocabulary, listing
from streameval.inputs.settings import bad_setting, read_list, read_number
from streameval.metrics.lazy import lazy
from streameval.state.counts import Quadrant

FROM_LOGITS = "Whether the scores were declared to be logits. A merge may declare it."


Thresholds: TypeAlias = float | Sequence[float] | Array | Mapping[Any, float]


def default_threshold(from_logits: bool) -> float:
    """The score that stands for a probability of one half."""
    return 0.0 if from_logits else 0.5


def read_threshold(
    threshold: Any, labels: Sequence[Label] = (), from_logits: bool = False
) -> float | tuple[float, ...]:
    """Check the setting `threshold`: one number, one for each label, or None for the default.

    A dict is read by the labels' names, and so is a pandas Series whose index is those names.
    """
    if threshold is None:
        return default_threshold(from_logits)
    width = len(labels) or 1
    if labels and hasattr(threshold, "keys") and set(threshold.keys()) == set(labels):
        threshold = [threshold[label] for label in labels]
    elif isinstance(threshold, Mapping):
        fault = f"the keys of threshold must be the labels, which are {listing(labels) or 'none'}"
        raise bad_setting("threshold", fault)
    each = tuple(read_number("threshold", one) for one in read_list("threshold", threshold))
    if len(each) != width and to_array("threshold", threshold).ndim:
        fault = f"threshold has {len(each)} values, but there are {width} labels"
        raise bad_setting("threshold", fault)
    return each[0] if len(set(each)) == 1 else each


@dataclass(frozen=True, kw_only=True)
class ThresholdedTask(Task[Result]):
    """`threshold` is a tuple only if the columns' thresholds differ."""

    threshold: float | tuple[float, ...]
    from_logits: bool = False

    @property
    def assumes_threshold(self) -> bool:
        """Whether the threshold is the default one, and nobody gave it."""
        is_default = self.threshold == default_threshold(self.from_logits)
        return is_default and "threshold" not in self.given

    def with_threshold_given(self, is_given: bool) -> Self:
        """Notes whether its threshold was passed, which matters only for the default one."""
        given = self.given - {"threshold"}
        if is_given and self.threshold == default_threshold(self.from_logits):
            given |= {"threshold"}
        return self if given == self.given else replace(self, given=given)

    @lazy
    def suspects_logits(self) -> Array:
        """Where to count scores outside [0, 1]. A threshold other than 0.5 shows a known scale."""
        return np.asarray((np.array(self.threshold, ndmin=1) == 0.5) & (not self.from_logits))

    def merged(self, other: Self) -> Self:
        task = super().merged(other)
        return replace(task, from_logits=True) if other.from_logits > task.from_logits else task

    @property
    def thresholds(self) -> Array:
        """The threshold of each column. One that is shared takes no memory per column."""
        return np.broadcast_to(self.threshold, self.width)

    def reducer_settings(self) -> dict[str, Any]:
        thresholds = np.array(self.threshold, ndmin=1).tolist()
        return {"thresholds": thresholds, "checks_range": self.suspects_logits.tolist()}

    def table_shape(self, labels: Vocabulary) -> tuple[int, int]:
        return self.width, len(Quadrant)
