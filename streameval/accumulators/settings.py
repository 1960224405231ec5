"""An accumulator's settings: as attributes, as the JSON that is saved, and in a repr."""

import math
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, Generic, Self, TypeVar, cast, overload

import numpy as np

from streameval.errors import InputError, MergeError, Problem
from streameval.inputs.arrays import describe
from streameval.inputs.times import duration_text, read_duration

Value = TypeVar("Value")


class Setting(Generic[Value]):
    """An argument of an accumulator's constructor, which can be read but not changed.

    One that is not always saved is left out while it is off. A shard's fingerprint covers the saved
    settings, so a setting that is added later must not change that of a shard without it.
    """

    def __init__(self, doc: str, *, is_always_saved: bool = True) -> None:
        self.__doc__, self._is_always_saved = doc, is_always_saved

    def is_saved(self, value: object) -> bool:
        """Off is None or False. A 0, such as a class's label, is a value."""
        return self._is_always_saved or not (value is None or value is False)

    def __set_name__(self, owner: Any, name: str) -> None:
        self._name = name
        owner._SETTINGS = (*owner._SETTINGS, name)

    @overload
    def __get__(self, accumulator: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, accumulator: object, owner: type | None = None) -> Value: ...
    def __get__(self, accumulator: Any, owner: type | None = None) -> Self | Value:
        return self if accumulator is None else cast(Value, accumulator._setting(self._name))

    def __set__(self, accumulator: Any, value: object) -> None:
        # A subclass may note its arguments before it passes them to the constructor.
        if hasattr(accumulator, "_store") and not self._is_same(accumulator, value):
            advice = f"create a new {accumulator._KIND} with {self._name}={describe(value)}"
            if self._name == "threshold":
                advice += ", as with_threshold does with the rows kept"
            raise AttributeError(f"{self._name} cannot be changed: {advice}")

    def _is_same(self, accumulator: Any, value: object) -> bool:
        """The constructor decides, since it knows all the spellings of one value."""
        arguments = {name: accumulator._setting(name) for name in accumulator._SETTINGS}
        try:
            twin = accumulator._KINDS[accumulator._KIND](**arguments | {self._name: value})
        except InputError:
            return False
        return bool(twin._description() == accumulator._description())


def as_json(value: object) -> object:
    """A setting as it is saved. JSON has no infinities, so those are text."""
    if isinstance(value, range):
        return len(value)
    if isinstance(value, tuple):
        return [as_json(item) for item in value]
    if isinstance(value, timedelta):
        return duration_text(read_duration("a duration", value, 0))
    return str(value) if isinstance(value, float) and math.isinf(value) else value


def require_mergeable(mine: Mapping[str, Any], theirs: Mapping[str, Any]) -> None:
    """Compare the descriptions of two accumulators. Their budgets may differ."""
    if mine["class"] != theirs["class"]:
        raise MergeError(f"cannot merge {mine['class']} with {theirs['class']}")
    own, free = mine["settings"], ["max_bytes", "adaptive"]
    # At any other threshold, declaring logits changes nothing in a state.
    if "threshold" in own and 0.5 not in np.array(own["threshold"], object, ndmin=1):
        free.append("from_logits")
    for name in own | theirs["settings"]:
        value, other = (side["settings"].get(name) for side in (mine, theirs))
        if value is True or other is True:  # a flag that is off may be left out
            value, other = bool(value), bool(other)
        if name == "template":
            require_mergeable(value, other)
        elif name not in free and value != other:
            both = f"{describe(value)} and {describe(other)}"
            fault = f"cannot merge states whose {name} differs: {both}"
            raise MergeError(Problem("different_setting", fault, setting=name))
