"""What all results share: immutability, `to_dict` and `undefined`."""

import math
from collections.abc import Iterable
from typing import Any, ClassVar, NoReturn

from streameval.errors import InputError
from streameval.formatting import as_html as markup
from streameval.formatting import spell as text
from streameval.inputs.arrays import Array, describe
from streameval.metrics.parts import AREAS
from streameval.uncertainty import intervals
from streameval.uncertainty.intervals import Interval, Plan
from streameval.uncertainty.resamplers import Resampler

Number = int | float


class Frozen:
    """Subclasses put their fields into `vars(self)`."""

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"results are immutable: cannot set {name}")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"results are immutable: cannot delete {name}")


class Result(Frozen):
    # Attributes that are results too, whose values go by keys such as "macro_f1".
    _NESTED: ClassVar[tuple[str, ...]] = ()

    def _keys(self) -> Iterable[str]:
        """What `to_dict` gives by default."""
        raise NotImplementedError

    def _reason(self, key: str) -> str:
        """Why a value of this result's own is NaN."""
        return "there are no rows"

    def _owner(self, key: str) -> tuple["Result", str]:
        head, _, rest = key.partition("_")
        if head in self._NESTED and hasattr(self, head):
            nested: Result = getattr(self, head)
            return nested._owner(rest)
        return self, key

    def _value(self, key: str) -> Any:
        """The value under one of this result's own keys, or None."""
        value = None if key.startswith("_") else getattr(self, key, None)
        return value() if key == "interpolated_average_precision" and value else value

    def _is_undefined(self, key: str) -> bool:
        return math.isnan(self._value(key))

    def to_dict(self, keys: Iterable[str] | None = None, prefix: str = "") -> dict[str, Number]:
        """A flat dict of numbers for any logger. With `keys`, only those are computed.

        A pair of bounds becomes two entries, ending in `_low` and `_high`.
        """
        flat: dict[str, Number] = {}
        for key in self._keys() if keys is None else [keys] if isinstance(keys, str) else keys:
            owner, name = self._owner(str(key))
            value = owner._value(name)
            if isinstance(value, int | float):
                flat[prefix + key] = value
            elif name.endswith("_bounds") and value:
                flat[f"{prefix}{key}_low"], flat[f"{prefix}{key}_high"] = value
            else:
                raise InputError(f"unknown key {describe(key)}; some are {', '.join(self._keys())}")
        return flat

    def interval(self, name: str, level: float = 0.95, seed: int = 0) -> Interval:
        """(low, high): a confidence interval for the value under this key of `to_dict`.

        Rows, or for `Grouped` groups, are taken to be independent. NaN if the value is undefined.
        """
        plan, bounds = Plan.read(level, seed), self._certain(name)
        if math.isnan(bounds[0]):
            return math.nan, math.nan
        resampler = self._resampler(plan)
        if proportion := self._proportion(name):
            low, high = intervals.wilson(*proportion, plan.z)
            return float(low), float(high)
        found = intervals.around(bounds, self._errors(name, resampler), plan)
        return intervals.within_range(found, name, resampler.cases(name, found), plan)

    def _certain(self, key: str) -> Interval:
        """The bounds of a value, which are equal unless it comes from cells."""
        has_bounds = self._owner(str(key))[1] in AREAS
        values = list(self.to_dict([f"{key}_bounds" if has_bounds else key]).values())
        return values[0], values[-1]

    def _resampler(self, plan: Plan) -> Resampler:
        raise InputError(f"a {type(self).__name__} has no intervals")

    def _proportion(self, key: str) -> tuple[float, float] | None:
        """The successes and failures, if the value is a share of independent rows."""
        return None

    def _errors(self, key: str, resampler: Resampler) -> Array:
        raise InputError(f"{describe(key)} has no interval: ask for a rate, AP or AUC")

    def _grids(self) -> list[list[list[str]]]:
        """Its tables, for a notebook."""
        reasons = self.undefined
        lines = [[key, text.number(v), reasons.get(key, "")] for key, v in self.to_dict().items()]
        return [[["metric", "value", ""], *lines]]

    def _repr_html_(self) -> str:
        return "\n".join(map(markup.table, self._grids()))

    @property
    def undefined(self) -> dict[str, str]:
        """For each key of `to_dict()` whose value is NaN, the reason."""
        owners = {key: self._owner(key) for key in self._keys()}
        return {key: o._reason(name) for key, (o, name) in owners.items() if o._is_undefined(name)}
