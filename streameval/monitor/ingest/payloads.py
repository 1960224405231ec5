"""The JSON bodies that clients send, and their validation."""

from collections.abc import Sequence
from http import HTTPStatus
from typing import Annotated, Any, Literal, NotRequired, TypeVar

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from streameval.errors import InputError, RowError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.rows import Rows
from streameval.inputs.times import read_times
from streameval.monitor import limits

Parsed = TypeVar("Parsed")

Name = (
    Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH)]
    | Annotated[int, Field(ge=-(2**128), le=2**128)]
)
Time = float | str
Verdict = Literal[0, 1] | bool

# Unknown fields are refused, since a misspelt one would otherwise be dropped silently.
_strict = with_config(ConfigDict(strict=True, extra="forbid", allow_inf_nan=False))


@_strict
class Prediction(TypedDict):
    id: Name
    time: Time
    score: float
    label: NotRequired[Verdict | None]
    source: NotRequired[Name | None]
    version: NotRequired[Name | None]
    fired: NotRequired[Verdict | None]


@_strict
class Label(TypedDict):
    id: Name
    label: Verdict
    revision: NotRequired[Annotated[int, Field(ge=0, lt=2**63)] | None]


@_strict
class IncidentFields(TypedDict):
    start: Time
    end: NotRequired[Time | None]
    source: NotRequired[Name | None]


_BATCH = Field(max_length=limits.BATCH_LENGTH, fail_fast=True)
PREDICTIONS: TypeAdapter[list[Prediction]] = TypeAdapter(Annotated[list[Prediction], _BATCH])
LABELS: TypeAdapter[list[Label]] = TypeAdapter(Annotated[list[Label], _BATCH])
INCIDENT = TypeAdapter(IncidentFields)

_EXPECTED = {
    **dict.fromkeys(
        ("id", "source", "version"),
        f"an integer, or text of 1 to {limits.NAME_LENGTH} characters",
    ),
    **dict.fromkeys(("time", "start", "end"), "ISO 8601 text or epoch seconds"),
    **dict.fromkeys(("label", "fired"), "0, 1, true or false"),
    "score": "a finite number",
    "revision": "a whole number that is not negative",
}


def parse(adapter: TypeAdapter[Parsed], body: bytes) -> Parsed:
    try:
        return adapter.validate_json(body)
    except ValidationError as error:
        raise _explained(error.errors()[0]) from None


def _explained(error: Any) -> InputError:
    if error["type"] == "too_long":
        reason = f"this passes the limit of {limits.BATCH_LENGTH:,} items in a batch"
        return limits.Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)
    place = [f"item {part}" for part in error["loc"][:1] if isinstance(part, int)]
    name = next((part for part in error["loc"] if isinstance(part, str)), None)
    if name is None:
        return InputError(f"{(place or ['the body'])[0]}: {error['msg']}")
    if error["type"] == "extra_forbidden":
        problem = f"there is no field {describe(name)}"
    elif error["type"] == "missing":
        problem = f"{name} is missing"
    else:
        problem = f"{name} must be {_EXPECTED[name]}, not {describe(error['input'])}"
    return InputError(": ".join([*place, problem]))


def as_text(name: str | int | None) -> str:
    """A name as text, so that 7 and "7" are the same. A missing name becomes empty text."""
    return "" if name is None else str(name)


def times_of(predictions: Sequence[Prediction]) -> Array:
    given = [prediction["time"] for prediction in predictions]
    taken = np.array(given, object if str in map(type, given) else np.float64)
    try:
        return read_times(Rows(taken.shape), "time", taken)
    except RowError as error:
        raise InputError(f"item {error.position[0]}: time {error.problem}") from None
