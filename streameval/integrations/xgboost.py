"""XGBoost: any key as an evaluation metric, which stops training in the right direction."""

import json
import re
from collections.abc import Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from streameval.errors import InputError
from streameval.extras import needs
from streameval.inputs.arrays import Array
from streameval.integrations.boosting import DISTRIBUTED, BoosterMetric, Scale
from streameval.integrations.callers import frames_of, is_called_by, method_call

with needs("xgboost"):
    from xgboost import Booster, DMatrix, collective
    from xgboost.callback import CallbackContainer, EarlyStopping

__all__ = ["metric"]

# For each objective: what its predictions are, and what its raw margins are.
_SCALES = {
    "binary:logistic": (Scale.PROBABILITIES, Scale.LOGITS),
    "reg:logistic": (Scale.PROBABILITIES, Scale.LOGITS),
    "multi:softprob": (Scale.PROBABILITIES, Scale.LOGITS),
    "binary:logitraw": (Scale.LOGITS, Scale.LOGITS),
    "multi:softmax": (Scale.LABELS, Scale.LOGITS),
    "binary:hinge": (Scale.LABELS, Scale.MARGINS),
    **dict.fromkeys(["rank:ndcg", "rank:map", "rank:pairwise"], (Scale.MARGINS, Scale.MARGINS)),
}
# The settings of each training run, since reading them at every round is slow.
_LEARNERS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


def metric(key: str, **settings: Any) -> "XGBoostMetric":
    """For `custom_metric=` of `train` and `cv`, and for `eval_metric=` of `XGBClassifier`.

    XGBoost minimises a custom metric, so a key of which more is better is negated, under a name
    that starts with `neg_`. `maximize=True` is refused. `settings` are those of `evaluate`.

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
        self._check_training()
        if isinstance(second, DMatrix):
            rows = second.get_label(), first, second.get_weight(), second.get_group()
            return self.__name__, self._signed_value(*rows)
        return self._signed_value(first, second, sample_weight, None)

    def _signed_value(self, labels: Any, scores: Array, weights: Any, query_sizes: Any) -> float:
        scale, classes = _objective()
        if scale is Scale.LABELS and classes > 2:
            scores = scores[:, None] == np.arange(classes)
        value = self._value(labels, scores, weights, query_sizes, scale)
        return -value if self._higher_is_better else value

    def _check_training(self) -> None:
        """XGBoost tells a metric nothing of its caller, so pyproject.toml caps its version."""
        # XGBRanker passes one query at a time, in the same form as a classifier's whole set.
        if any("ltr_metric_decorator" in one.f_code.co_qualname for one in frames_of("xgboost")):
            raise InputError(
                "XGBRanker weighs each query by its rows and gives a query of one row the value 1, "
                "which is no key's definition. Use xgboost.train with custom_metric= instead"
            )
        if collective.get_world_size() > 1:
            raise InputError(DISTRIBUTED)
        call = method_call("xgboost", CallbackContainer)
        for callback in call["self"].callbacks if call else ():
            # With no metric_name it watches the last metric, which is the custom one.
            is_stopper = isinstance(callback, EarlyStopping)
            if is_stopper and callback.maximize and callback.metric_name in (None, self.__name__):
                raise InputError(
                    f"maximize=True would keep the worst round, since {self._key} is logged as "
                    f"{self.__name__}, of which less is better. Leave maximize unset"
                )


def _objective() -> tuple[Scale, int]:
    """The scale of the predictions that XGBoost is passing, and its `num_class`."""
    call = method_call("xgboost", Booster)
    if not call or not is_called_by("xgboost"):
        return Scale.UNKNOWN, 0
    training = (method_call("xgboost", CallbackContainer) or {}).get("self")
    known = _LEARNERS.get(training) if training else None
    learner = known or json.loads(call["self"].save_config())["learner"]
    if training:
        _LEARNERS[training] = learner
    usual, raw = _SCALES.get(learner["objective"]["name"], (Scale.UNKNOWN, Scale.MARGINS))
    # A metric gets raw margins if the objective is a custom one.
    scale = raw if call["output_margin"] else usual
    return scale, int(learner["learner_model_param"]["num_class"])
