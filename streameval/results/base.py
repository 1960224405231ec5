"""What every result offers, given its figures."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, Literal, NamedTuple, NoReturn, TypeAlias, TypeVar, cast

from streameval.errors import InputError

Number: TypeAlias = int | float
Value = TypeVar("Value")

# Several times as quick as `vars`, for the results that a loop makes at every step.
set_field = object.__setattr__


class Figure(NamedTuple):
    """One number under its key."""

    key: str
    title: str
    value: Number
    unit: Literal["rate", "amount", "score", "delay"] = "rate"
    bounds: tuple[float, float] | None = None  # certain ones, if the metric can have them
    reason: str | None = None  # why the value is NaN
    chance: float | None = None

    @property
    def ends(self) -> tuple[Number, Number]:
        """The least and the most that the exact value can be."""
        return self.bounds or (self.value, self.value)


class ByKey(dict[str, Value]):
    """It lists the default keys that have a value, and looks up any other key when asked."""

    def __init__(self, find: Callable[[str], Value | None], keys: Iterable[str]) -> None:
        super().__init__((key, value) for key in keys if (value := find(key)))
        self._find = find

    def get(self, key: str, default: Any = None) -> Any:
        with suppress(InputError):
            return self._find(key) or default
        return default

    def __contains__(self, key: object) -> bool:
        return self.get(str(key)) is not None

    def __missing__(self, key: str) -> Value:
        if key not in self:
            raise KeyError(key)
        return cast(Value, self.get(key))

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Result(ABC):
    """Immutable, so subclasses give it its fields by `set_field`, or put them into `vars(self)`."""

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"results are immutable: cannot set {name}")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"results are immutable: cannot delete {name}")

    @property
    @abstractmethod
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""

    @abstractmethod
    def figure(self, key: str) -> Figure:
        """The value under a key, with its title, its bounds, and the reason if it is undefined."""

    def _numbers(self, key: str) -> dict[str, Number]:
        return {key: self.figure(key).value}

    def _why_undefined(self, key: str) -> str | None:
        return self.figure(key).reason

    def to_dict(self, keys: Iterable[str] | None = None, prefix: str = "") -> dict[str, Number]:
        """A flat dict of numbers for any logger. With `keys`, only those are computed.

        A pair of bounds becomes two entries, ending in `_low` and `_high`.
        """
        wanted = self.default_keys if keys is None else listed(keys)
        return {prefix + name: n for key in wanted for name, n in self._numbers(key).items()}

    @property
    def undefined(self) -> dict[str, str]:
        """The reason for each NaN. It lists those of `to_dict()`, and can be asked for any key."""
        return ByKey(self._why_undefined, self.default_keys)

    def interval(self, name: str, level: float = 0.95, seed: int = 0) -> tuple[float, float]:
        """Refuses. A kind of result that has confidence intervals overrides this."""
        raise InputError(f"a {type(self).__name__} has no intervals")

    def __str__(self) -> str:
        from streameval.formatting.results import text

        return text(self)

    def _repr_html_(self) -> str:
        from streameval.formatting.results import html

        return html(self)


def listed(keys: Iterable[str]) -> list[str]:
    """One key, or several."""
    return [keys] if isinstance(keys, str) else list(map(str, keys))
