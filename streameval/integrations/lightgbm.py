"""LightGBM: any key as an evaluation metric, which stops training in the right direction."""

from typing import Any

from streameval.errors import InputError
from streameval.extras import needs
from streameval.inputs.arrays import Array
from streameval.integrations.boosting import DISTRIBUTED, BoosterMetric, Scale
from streameval.integrations.callers import is_called_by, method_call

with needs("lightgbm"):
    from lightgbm import Booster, Dataset

__all__ = ["metric"]

# LightGBM names a custom objective "none".
_SCALES = {
    **dict.fromkeys(["binary", "multiclass", "softmax", "cross_entropy"], Scale.PROBABILITIES),
    **dict.fromkeys(["none", "custom", "lambdarank", "rank_xendcg"], Scale.MARGINS),
}


def metric(key: str, **settings: Any) -> "LightGBMMetric":
    """For `feval=` of `train` and `cv`, and for `eval_metric=` of an estimator's `fit`.

    Early stopping also watches LightGBM's own metric, unless the parameter `metric` is "None".
    `settings` are those of `evaluate`.

    >>> import numpy as np
    >>> metric("average_precision")(np.array([0, 1]), np.array([0.9, 0.1]))
    ('average_precision', 0.5, True)
    """
    return LightGBMMetric(key, settings)


class LightGBMMetric(BoosterMetric):
    """What `metric` returns."""

    # An estimator counts these parameters to decide what it passes.
    def __call__(
        self, first: Array, second: Any, weight: Any = None, group: Any = None, /
    ) -> tuple[str, float, bool]:
        """`train` passes (scores, data), and an estimator (labels, scores, weight, group)."""
        call = method_call("lightgbm", Booster)
        parameters = call["self"].params if call else {}
        if parameters.get("machines"):
            raise InputError(DISTRIBUTED)
        objective = parameters.get("objective") if is_called_by("lightgbm") else None
        if isinstance(second, Dataset):
            rows = second.get_label(), first, second.get_weight(), second.get_group()
        else:
            rows = first, second, weight, group
        value = self._value(*rows, _SCALES.get(str(objective), Scale.UNKNOWN))
        return self._key, value, self._higher_is_better
