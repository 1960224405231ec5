"""XGBoost: any key as an evaluation metric, which stops training in the right direction."""

import inspect
import re
from collections.abc import Mapping
from typing import Any

from streameval.errors import InputError
from streameval.extras import needs
from streameval.inputs.arrays import Array
from streameval.integrations.boosting import BoosterMetric

with needs("xgboost"):
    from xgboost import DMatrix

__all__ = ["metric"]


def metric(key: str, **settings: Any) -> "XGBoostMetric":
    """For `custom_metric=` of `train` and `cv`, and for `eval_metric=` of `XGBClassifier`.

    XGBoost minimises a custom metric, so a key of which more is better is negated, under a name
    that starts with `neg_`. Leave `maximize` unset. `settings` are those of `evaluate`.

    >>> import numpy as np
    >>> rows = DMatrix(np.zeros((2, 1)), label=[0, 1])
    >>> metric("average_precision")(np.array([0.9, 0.1]), rows)
    ('neg_average_precision', -0.5)
    """
    return XGBoostMetric(key, settings)


class XGBoostMetric(BoosterMetric):
    """What `metric` returns. `__name__` is its name in XGBoost's logs."""

    def __init__(self, key: str, settings: Mapping[str, Any]) -> None:
        super().__init__(key, settings)
        # XGBoost writes its metrics into one line, and splits that at white space and colons.
        name = re.sub(r"[\s:]", "_", self._key)
        self.__name__ = f"neg_{name}" if self._higher_is_better else name

    def __call__(self, first: Array, second: Any, /, sample_weight: Any = None) -> Any:
        """`train` passes (scores, data) for a name and a value; an estimator, (labels, scores)."""
        if isinstance(second, DMatrix):
            value = self._value(second.get_label(), first, second.get_weight(), second.get_group())
            return self.__name__, self._signed(value)
        # XGBRanker passes one query at a time, in the same form as a classifier's whole set. Only
        # the caller's private name tells them apart, so pyproject.toml caps XGBoost's version.
        frame = inspect.currentframe()
        if frame and frame.f_back and "ltr_metric_decorator" in frame.f_back.f_code.co_qualname:
            raise InputError(
                "XGBRanker weighs each query by its rows and gives a query of one row the value 1, "
                "which is no key's definition. Use xgboost.train with custom_metric= instead"
            )
        return self._signed(self._value(first, second, sample_weight, None))

    def _signed(self, value: float) -> float:
        return -value if self._higher_is_better else value
