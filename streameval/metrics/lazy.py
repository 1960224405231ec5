"""An attribute that is computed when it is first read."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from functools import cached_property as lazy
else:
    _set = object.__setattr__  # which works on frozen instances too

    class lazy:
        """Like `functools.cached_property`, which in Python 3.11 holds one lock for all instances.

        That lock would make readers of different results wait, and a forked child wait for ever.
        """

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self._compute, self._name, self.__doc__ = compute, compute.__name__, compute.__doc__

        def __get__(self, instance: Any, owner: type | None = None) -> Any:
            if instance is None:
                return self
            value = self._compute(instance)
            _set(instance, self._name, value)
            return value


__all__ = ["lazy"]
