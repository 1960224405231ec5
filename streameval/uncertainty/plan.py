"""What an interval is asked to be, and the refusal to give one."""

from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.inputs.settings import read_count, read_number
from streameval.metrics.counts import ratio

Interval: TypeAlias = tuple[float, float]

# A bootstrap of fewer positives than this cannot be trusted.
FEW_CASES = 10
_MANY_CLASSES = 100
_FEWEST_DRAWS = 64


class Declined(InputError):
    """The metric exists, but this state cannot give a sound interval for it."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason

    def __str__(self) -> str:
        return f"there is no interval, since {self.reason}"


class NeedsGroups(Declined):
    """Resampling rows would not be sound, but resampling groups would."""

    def advised(self, template: str, request: str) -> Declined:
        return Declined(
            f"{self.reason}. Feed the rows to Grouped({template}), with a hash of the row id "
            f"modulo 200 as the group, and {request}: that resamples whole groups"
        )


WEIGHTED = "the rows have weights, and a weight is not so many independent rows"
SHARED_ROWS = "the value counts each row once per class"


class Plan(NamedTuple):
    level: float
    seed: int
    for_difference: bool = False
    classes: int = 1  # how many classes the value is a sum over
    # True if the program put the rows into random groups, only to give two models the same draws.
    # The user has never seen those groups, so messages then say "rows" in place of "groups".
    has_buckets: bool = False
    most_draws: int | None = None  # of a task whose draws are costly

    @classmethod
    def read(cls, level: Any, seed: Any) -> Self:
        return cls(read_number("level", level, 0.01, 0.999), read_count("seed", seed))

    @property
    def is_normal(self) -> bool:
        """A sum over many classes is close to normal, so a few draws tell its centre and spread."""
        return self.classes > _MANY_CLASSES or self.most_draws is not None

    @property
    def draws(self) -> int:
        if self.most_draws:
            return self.most_draws
        if self.is_normal:
            return max(_FEWEST_DRAWS, 1000 * _MANY_CLASSES**2 // self.classes**2)
        return max(1000, round(10 / (1 - self.level)))

    @property
    def z(self) -> float:
        return normal_quantile((1 + self.level) / 2)


def normal_quantile(probability: float) -> float:
    from statistics import NormalDist  # slow to import, and seldom needed

    return NormalDist().inv_cdf(probability)


def wilson(successes: Any, failures: Any, z: float) -> tuple[Array, Array]:
    """Wilson's interval of a share. NaN where there are neither successes nor failures."""
    k, rest = np.asarray(successes, np.float64), np.asarray(failures, np.float64)
    margin = z * np.sqrt(ratio(k * rest, k + rest) + z * z / 4)
    low, high = ((k + z * z / 2 + side * margin) / (k + rest + z * z) for side in (-1, 1))
    # Rounding must not move an end off 0 or 1.
    return np.where((k == 0) & (rest > 0), 0, low), np.where((rest == 0) & (k > 0), 1, high)
