"""The metrics of `Mean`. Each is worked out in exact integers, and rounded once."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache
from typing import Any, ClassVar

import numpy as np

from streameval.errors import Unsupported
from streameval.inputs.arrays import Array
from streameval.metrics.counts import ratio
from streameval.metrics.datasets import Setup
from streameval.metrics.keys import Key
from streameval.metrics.lazy import lazy
from streameval.metrics.record import Draws, Formula, Metric, Need
from streameval.metrics.tied_ranks import chance_of_any_positive
from streameval.metrics.units.base import Bundles, Sample, UnitSetup
from streameval.state.units.moments import NOT_BINARY, NOT_FINITE, WEIGHTED, Moments


def _rounded(numerator: int, denominator: int, exponent: int) -> float:
    """numerator / denominator * 2 ** exponent. Python rounds a quotient of integers correctly."""
    try:
        return (numerator << max(0, exponent)) / (denominator << max(0, -exponent))
    except OverflowError:
        return math.inf if numerator > 0 else -math.inf


def _root(numerator: int, denominator: int, exponent: int) -> float:
    """sqrt(numerator * 2 ** exponent) / denominator, where the square might overflow a float."""
    # So that equal values round alike, however many factors of two each of their terms holds.
    square = Fraction(max(0, numerator), denominator**2) * Fraction(2) ** exponent
    half = (square.numerator.bit_length() - square.denominator.bit_length()) // 2
    return _rounded(*math.sqrt(square / Fraction(4) ** half).as_integer_ratio(), half)


class MeanDatasets(Sample):
    """A dataset for each group. A group's rows are gone, so only whole groups can be drawn."""

    def __init__(self, setup: Setup, size: int, moments: Moments) -> None:
        super().__init__(setup, size)
        self._moments = moments
        self.owners, self.copies = np.arange(size), np.ones(size, np.int64)

    def _placed(self, per_group: Any, absent: float = math.nan) -> Array:
        found = np.full(self.size, absent)
        found[self._moments.numbers] = per_group
        return found

    def _sums(self, power: int) -> tuple[list[int], int]:
        integers, exponent = self._moments.sums[power]
        return integers.tolist(), exponent

    def lacks(self, flag: int) -> Array:
        return np.asarray(self._placed(self._moments.flags & flag, 0) == 0)

    def if_finite(self, per_group: Any, absent: float = math.nan) -> Array:
        return np.where(self.lacks(NOT_FINITE), self._placed(per_group, absent), np.nan)

    @lazy
    def count(self) -> Array:
        weights, exponent = self._moments.sums[0].reduced()
        if exponent:
            return self._placed([_rounded(weight, 1, exponent) for weight in weights.tolist()], 0.0)
        return self._placed(weights, 0)

    @lazy
    def totals(self) -> Array:
        sums, exponent = self._sums(1)
        return self.if_finite([_rounded(total, 1, exponent) for total in sums], 0.0)

    @lazy
    def means(self) -> Array:
        (weights, of_weights), (sums, of_sums) = self._sums(0), self._sums(1)
        pairs = zip(sums, weights, strict=True)
        return self.if_finite([_rounded(*pair, of_sums - of_weights) for pair in pairs])

    @lazy
    def deviations(self) -> Array:
        (weights, of_weights), (sums, of_sums), (squares, of_squares) = map(self._sums, range(3))
        # The variance is (weight * squares - sum ** 2) / weight ** 2, which is exact here.
        first, second = of_weights + of_squares, 2 * of_sums
        least = min(first, second)
        found = [
            _root((w * s2 << first - least) - (s * s << second - least), w, least - 2 * of_weights)
            for w, s, s2 in zip(weights, sums, squares, strict=True)
        ]
        return self.if_finite(found)

    def extreme(self, is_least: bool) -> Array:
        return self.if_finite(self._moments.least if is_least else self._moments.most)

    @lazy
    def are_samples(self) -> Array:
        """Flags the groups whose values are all 0 or 1, with whole weights in all."""
        is_whole = (self.count == np.floor(self.count)) & (self.totals == np.floor(self.totals))
        return np.asarray(self.lacks(NOT_BINARY) & is_whole)

    def pass_at(self, k: int) -> Array:
        found, own = np.full(self.size, np.nan), self.are_samples & (self.count >= k)
        right = self.totals[own]
        found[own] = chance_of_any_positive(right, self.count[own] - right, k)
        return found

    @property
    def is_weighted(self) -> bool:
        return not self.lacks(WEIGHTED).all()

    @property
    def _is_binary(self) -> bool:
        return bool(self.lacks(NOT_BINARY).all())

    def as_share(self, key: Key) -> tuple[int, int] | None:
        if key.metric.name != "mean" or not self._is_binary or self.is_weighted:
            return None
        return int(self.totals.item()), int(self.count.item() - self.totals.item())

    def metric_of(self, key: Key) -> Metric:
        return _as_rate(key.metric) if key.metric.name == "mean" and self._is_binary else key.metric

    def cases(self, key: Key) -> float:
        return float(self.size if self.is_weighted else self.count.sum())

    def resampled(self, key: Key, bundles: Bundles) -> Array:
        return _as_asked(key, ratio(bundles.totals(self.totals), bundles.totals(self.count + 0.0)))

    def shifted(self, key: Key, deviates: Array) -> Array:
        return _as_asked(key, self.means + deviates * self.deviations / np.sqrt(self.count))


@cache
def _as_rate(metric: Metric) -> Metric:
    return replace(metric, range=(0, 1))


def _exp(means: Array) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(np.exp(means))


def _as_asked(key: Key, means: Array) -> Array:
    return _exp(means) if key.metric.name == "perplexity" else means


_FINITE = Need(
    lambda data: data.lacks(NOT_FINITE),
    Unsupported(
        "some values are NaN or infinite, as after a loss has diverged. To leave them out, pass "
        "mask=isfinite(values)"
    ),
)
_SAMPLES = Need(
    lambda data: data.are_samples,
    Unsupported(
        "pass@k needs values that are all 0 or 1, with whole weights: threshold them first"
    ),
)
_ENOUGH = Unsupported("a group has fewer than k values: ask for a smaller k, or add samples")
_NO_INTERVAL = "only the mean, and what follows from it, has one"


def _formula(values: Callable[..., Array], interval: Draws | str = _NO_INTERVAL) -> Formula:
    return Formula(values, interval, limits=(_FINITE,))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MeanSetup(UnitSetup):
    unit = "value"
    is_mean = True
    headline = ("mean",)
    FORMULAS: ClassVar = {
        "mean": _formula(lambda data: data.means, Draws.NORMAL),
        "perplexity": _formula(lambda data: _exp(data.means), Draws.NORMAL),
        "sum": _formula(lambda data: data.totals),
        "std": _formula(lambda data: data.deviations),
        "min": _formula(lambda data: data.extreme(is_least=True)),
        "max": _formula(lambda data: data.extreme(is_least=False)),
    }
    _PASS_AT = Formula(
        MeanDatasets.pass_at,
        "one question is not a sample: ask for that of macro_pass_at_k",
        limits=(_FINITE, _SAMPLES, Need(lambda _: False, _ENOUGH)),
    )

    is_of_one_group: bool = False

    def own_formula(self, key: Key) -> Formula | str | None:
        if key.part is not None:
            return "Mean has no parts: for a value per group, use Grouped(Mean())"
        if key.metric.name != "pass_at_{}" or key.average or key.bounds:
            return super().own_formula(key)
        if self.is_of_one_group:
            return self._PASS_AT
        macro = key.but(average="macro")
        return f"it needs the samples of each question: read {macro} from Grouped(Mean()) (--by)"

    def of_each_group(self) -> "MeanSetup":
        return replace(self, is_of_one_group=True)

    def datasets(self, state: Any, size: int = 1) -> MeanDatasets:
        return MeanDatasets(self, size, state)
