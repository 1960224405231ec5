"""What the results of classifiers share: each key of the catalogue, and its interval.

Results import `uncertainty` inside their methods, so that it loads with the first interval.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.metrics import values
from streameval.metrics.counts import midpoints
from streameval.metrics.datasets import Datasets, Setup
from streameval.metrics.keys import AVERAGES, Key
from streameval.metrics.values import Estimate
from streameval.results.base import Figure, Number, Result
from streameval.state.base import BaseState

if TYPE_CHECKING:
    from streameval.uncertainty.plan import Plan

Interval: TypeAlias = tuple[float, float]

_FROM_CATALOGUE = object()


def from_catalogue() -> Any:
    """Declares an attribute that reads the key of its name, with the catalogue's docstring."""
    return _FROM_CATALOGUE


class KeyedResult(Result):
    """A result whose keys are those of the catalogue."""

    _own: Mapping[str, Figure] = {}  # the figures that are no metrics

    @abstractmethod
    def _read(self, key: Key) -> Array:
        """The value, or the rows of its bounds, whatever end the key names."""

    @abstractmethod
    def _reason(self, key: Key) -> str | None:
        """Why that value is undefined."""

    @abstractmethod
    def _interval(self, key: Key) -> Interval:
        """That which the keys ending in `_low` and `_high` read."""

    @abstractmethod
    def _has_bounds(self, key: Key) -> bool: ...

    def __init_subclass__(cls, **keywords: Any) -> None:
        """Make a property of each attribute that is declared with `from_catalogue`."""
        super().__init_subclass__(**keywords)
        for name in [name for name, value in vars(cls).items() if value is _FROM_CATALOGUE]:
            key = Key.parse(name)
            read: Any = partial(cls._bounds if key.bounds else cls._number, key=key)
            bounds = f"(low, high): bounds that are certain to hold the exact {key.title}."
            setattr(cls, name, property(read, doc=bounds if key.bounds else key.metric.meaning))

    def _chance(self, key: Key) -> float | None:
        return None

    def _number(self, key: Key) -> Any:
        if key.end and not key.bounds:
            return self._interval(key.but(end=None))[key.end == "high"]
        found = self._read(key)
        return (ends(found)[key.end == "high"] if key.end else midpoints(found)).item()

    def _bounds(self, key: Key) -> Interval:
        """They are equal unless the value comes from cells."""
        low, high = ends(self._read(key.but(bounds=self._has_bounds(key))))
        return low.item(), high.item()

    def _numbers(self, text: str) -> dict[str, Number]:
        if text in self._own:
            return {text: self._own[text].value}
        key = Key.parse(text)
        if key.bounds and not key.end:
            return {str(end): self._number(end) for end in key.both_ends}
        return {text: self._number(key)}

    def _why_undefined(self, text: str) -> str | None:
        if text in self._own:
            return None
        key = Key.parse(text)
        if (reason := self._reason(key)) or key.bounds or not key.end:
            return reason
        return self.figure(text).reason  # why an interval is declined

    def _end(self, key: Key) -> tuple[float, str | None]:
        """An end of an interval or, if that is declined, NaN and the reason."""
        from streameval.uncertainty.plan import Declined

        try:
            return self._number(key), None
        except Declined as declined:
            return math.nan, declined.reason

    def figure(self, key: str) -> Figure:
        """The value under a key, with its title, its bounds, and the reason if it is undefined."""
        if key in self._own:
            return self._own[key]
        parsed = Key.parse(key)
        is_of_interval = parsed.end and not parsed.bounds
        value, reason = self._end(parsed) if is_of_interval else (self._number(parsed), None)
        whole = not parsed.end
        return Figure(
            key,
            parsed.title,
            value,
            parsed.metric.unit,
            self._bounds(parsed) if whole and self._has_bounds(parsed) else None,
            reason or (self._reason(parsed) if math.isnan(value) else None),
            self._chance(parsed) if whole and not math.isnan(value) else None,
        )


def ends(found: Array) -> tuple[Array, Array]:
    """The lower and the upper bounds of values."""
    return (found, found) if found.ndim == 1 else (found[0], found[1])


class ClassifierResult(KeyedResult):
    """An immutable snapshot. Each metric is computed when it is first read."""

    data: Datasets
    """All its rows, as one dataset."""
    _pools_classes = False  # it is a micro average, whose rows are not independent

    if not TYPE_CHECKING:  # or a type checker would allow any attribute

        def __getattr__(self, name: str) -> NoReturn:
            advice = self._what_to_read(name)
            missing = f"{type(self).__name__!r} object has no attribute {name!r}"
            raise AttributeError(f"{missing}: {advice}" if advice else missing, name=name, obj=self)

    def _what_to_read(self, name: str) -> str | None:
        """In place of an attribute that other results have, or that is a key."""
        if name in AVERAGES:
            return self._in_place_of_average(name)
        try:
            key = Key.parse(name)
        except InputError:
            return None
        try:
            data, own, _ = self.estimate(key)
            values.formula_of(data.setup, own)
        except InputError as error:
            return f"{error}. A key is read with to_dict([key])"
        return f'read it with to_dict(["{key}"])'

    def _in_place_of_average(self, name: str) -> str:
        return f"it has no parts to average, so read its own figures: f1 in place of {name}_f1"

    def estimate(self, key: Key) -> Estimate:
        """The dataset that answers a key, and the key as that dataset knows it."""
        return Estimate(self.data, key)

    def _read(self, key: Key) -> Array:
        data, key, _ = self.estimate(key)
        return values.read(data, key)

    def _reason(self, key: Key) -> str | None:
        return values.why_undefined(*self.estimate(key)[:2])

    def _has_bounds(self, key: Key) -> bool:
        data, key, _ = self.estimate(key)
        return values.formula_of(data.setup, key).bounds is not None

    def answers(self, key: Key) -> bool:
        """Whether it can read that key."""
        try:
            data, key, _ = self.estimate(key)
        except InputError:
            return False
        return values.can_answer(data.setup, key)

    def _chance(self, key: Key) -> float | None:
        data, key = values.narrowed(*self.estimate(key)[:2])
        if not key.metric.chance or data.setup.has_own_formulas:
            return None
        each = key.metric.chance(data.parts)
        return float((data.mean(each, data.weights(key.average)) if key.average else each).item())

    def interval(self, name: str, level: float = 0.95, seed: int = 0) -> Interval:
        """(low, high): a confidence interval for the value under this key of `to_dict`.

        Rows, or for `Grouped` groups, are taken to be independent. NaN if the value is undefined.
        """
        return self._interval(Key.parse(name), level, seed)

    def _interval(self, key: Key, level: float = 0.95, seed: int = 0) -> Interval:
        from streameval.uncertainty.plan import Plan

        return self.planned_interval(key, Plan.read(level, seed))

    def planned_interval(self, key: Key, plan: "Plan") -> Interval:
        """`interval`, for a key and a plan that are already read."""
        from streameval.uncertainty import intervals
        from streameval.uncertainty.plan import SHARED_ROWS, Declined, NeedsGroups

        if key.end or key.bounds:
            raise Declined(f"{key} is itself an end or a bound")
        bounds = self._bounds(key)
        if np.isnan(bounds[0]):
            return math.nan, math.nan
        try:
            if self._pools_classes:
                raise NeedsGroups(SHARED_ROWS)
            return intervals.of_value(self.estimate(key), bounds, plan)
        except NeedsGroups as declined:
            raise declined.advised(*self._grouped_call(key)) from None

    def _grouped_call(self, key: Key) -> tuple[str, str]:
        """The template of a `Grouped` that has this key's interval, and how to ask for that."""
        return "template", f'ask that result itself for interval("{key.but(pooled=True)}")'


MakeResult: TypeAlias = Callable[[Datasets], ClassifierResult]


def task_result(state: BaseState, setup: Setup, make: MakeResult) -> ClassifierResult:
    """Of a state that has one group."""
    state, setup = setup.with_own_classes(state)
    return make(setup.datasets(state))
