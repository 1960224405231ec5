"""From a proportion, or from the errors of a bootstrap, to a confidence interval."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.inputs.settings import read_count, read_number
from streameval.metrics.families.rates import Counts, ratio
from streameval.metrics.parts import AREAS

Interval = tuple[float, float]

# A bootstrap of fewer positives than this cannot be trusted.
FEW_CASES = 10

_GENERAL_WAY = (
    "Use Grouped, with a hash of the row id modulo 200 as the group, and ask its result: it "
    "resamples whole groups"
)
WEIGHTED = f"the rows have weights, and a weight is not so many independent rows. {_GENERAL_WAY}"
SHARED_ROWS = f"a micro average counts each row once per class. {_GENERAL_WAY}"

# The successes and the failures.
PROPORTIONS: dict[str, Callable[[Counts], tuple[Any, Any]]] = {
    "accuracy": lambda c: (c.tp + c.tn, c.fp + c.fn),
    "precision": lambda c: (c.tp, c.fp),
    "recall": lambda c: (c.tp, c.fn),
    "specificity": lambda c: (c.tn, c.fp),
}


def cases(key: str, counts: Counts) -> Any:
    """The rows on which a metric rests."""
    metric = next((name for name in (*AREAS, *PROPORTIONS, "f1") if key.endswith(name)), None)
    if metric in PROPORTIONS and not key.endswith("balanced_accuracy"):
        return sum(PROPORTIONS[metric](counts))
    one_sided = metric in ("f1", "average_precision")
    return counts.positives if one_sided else np.minimum(counts.positives, counts.negatives)


class Declined(InputError):
    """The metric exists, but this state cannot give a sound interval for it."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"there is no interval, since {self.reason}"


class Plan(NamedTuple):
    level: float
    seed: int
    for_difference: bool = False

    @classmethod
    def read(cls, level: Any, seed: Any) -> Self:
        return cls(read_number("level", level, 0.01, 0.999), read_count("seed", seed))

    @property
    def draws(self) -> int:
        return max(1000, round(10 / (1 - self.level)))

    @property
    def z(self) -> float:
        from statistics import NormalDist  # a tenth of the import time

        return NormalDist().inv_cdf((1 + self.level) / 2)

    def surest(self, evidence: float) -> float:
        """The lowest share that so many successes, and no failure, leave possible."""
        return float(wilson(evidence, 0, self.z)[0]) if 0 < evidence < math.inf else 1.0

    def stretch(self, groups: int) -> float:
        """The bootstrap of few groups is too narrow, as the normal is beside Student's t."""
        z, freedom = self.z, groups - 1
        series = (
            (z**2 + 1) / 4,
            (5 * z**4 + 16 * z**2 + 3) / 96,
            (3 * z**6 + 19 * z**4 + 17 * z**2 - 15) / 384,
        )
        t_over_z = 1 + sum(term / freedom**power for power, term in enumerate(series, 1))
        return t_over_z * math.sqrt(groups / freedom)


def wilson(successes: Any, failures: Any, z: float) -> tuple[Array, Array]:
    """NaN where there are neither."""
    k, rest = np.asarray(successes, np.float64), np.asarray(failures, np.float64)
    margin = z * np.sqrt(ratio(k * rest, k + rest) + z * z / 4)
    low, high = ((k + z * z / 2 + side * margin) / (k + rest + z * z) for side in (-1, 1))
    # Rounding must not move an end off 0 or 1.
    return np.where((k == 0) & (rest > 0), 0, low), np.where((rest == 0) & (k > 0), 1, high)


def around(bounds: Interval, errors: Array, plan: Plan) -> Interval:
    """The percentiles of the errors, outward from the certain bounds of the value."""
    errors = errors[~np.isnan(errors)]
    if not len(errors):
        return math.nan, math.nan
    below, above = np.quantile(errors, [(1 - plan.level) / 2, (1 + plan.level) / 2]).tolist()
    return bounds[0] + min(below, 0), bounds[1] + max(above, 0)


def within_range(interval: Interval, key: str, evidence: float, plan: Plan) -> Interval:
    """Even a perfect score on n cases proves no more than n successes of n do."""
    low, high = interval
    if math.isnan(low):
        return interval
    surest = plan.surest(evidence)
    if key.endswith("roc_auc"):  # a positive that is misplaced at random keeps half of its pairs
        surest = (1 + surest) / 2
    low, high = min(low, surest), 1 - surest if high == 0 else high
    return max(low, -1.0 if key.endswith("mcc") else 0.0), min(high, 1.0)
