"""The JSON bodies that clients send, and their validation."""

import json
from collections.abc import Callable, Mapping, Sequence
from http import HTTPStatus
from typing import Annotated, Any, Generic, Literal, NotRequired, TypeVar

import numpy as np
from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    with_config,
)
from typing_extensions import TypedDict  # pydantic needs this one before Python 3.12

from streameval.errors import InputError, RowError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import listing
from streameval.inputs.rows import Rows
from streameval.inputs.times import read_times, to_end_of_day
from streameval.monitor import limits
from streameval.monitor.ingest.rejections import Rejections

Parsed = TypeVar("Parsed")
Classes = Mapping[str, int]  # a stream's, with their numbers

Name = (
    Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH)]
    | Annotated[int, Field(ge=-(2**128), le=2**128)]
)
Time = float | str
Verdict = Literal[0, 1] | bool
HIGHEST_REVISION = 2**63 - 1
Revision = Annotated[int, Field(ge=0, le=HIGHEST_REVISION)]
Weight = Annotated[float, Field(ge=0, le=limits.WEIGHT)]


def _whole(number: float) -> int:
    """A column of a table that has gaps holds its integers as floats."""
    if not number.is_integer() or abs(number) >= 2**53:
        raise ValueError(number)
    return int(number)


TagValues = dict[
    Annotated[str, Field(min_length=1, max_length=limits.NAME_LENGTH)],
    Annotated[str, Field(max_length=limits.NAME_LENGTH)]
    | Annotated[int, Field(ge=-(2**128), le=2**128)]
    | bool
    | Annotated[float, AfterValidator(_whole)]
    | None,
]


def _class_number(name: str | int, info: ValidationInfo) -> int:
    numbers: Classes = info.context or {}
    if str(name) not in numbers:
        raise ValueError(name)
    return numbers[str(name)]


Class = Annotated[Name, AfterValidator(_class_number)]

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
    shadow: NotRequired[Verdict | None]
    revision: NotRequired[Revision | None]
    weight: NotRequired[Weight | None]
    tags: NotRequired[TagValues | None]


@_strict
class ClassPrediction(TypedDict):
    """For a stream that has the setting `classes`."""

    id: Name
    time: Time
    predicted: Class
    score: NotRequired[float | None]
    label: NotRequired[Class | None]
    source: NotRequired[Name | None]
    version: NotRequired[Name | None]
    shadow: NotRequired[Verdict | None]
    revision: NotRequired[Revision | None]
    weight: NotRequired[Weight | None]
    tags: NotRequired[TagValues | None]


@_strict
class Firing(TypedDict):
    """`time` is another name for `start`. A prediction that fired is a valid firing."""

    id: Name
    start: NotRequired[Time | None]
    time: NotRequired[Time | None]
    end: NotRequired[Time | None]
    score: NotRequired[float | None]
    label: NotRequired[Verdict | None]
    source: NotRequired[Name | None]
    version: NotRequired[Name | None]
    fired: NotRequired[Verdict | None]
    shadow: NotRequired[Verdict | None]
    revision: NotRequired[Revision | None]
    weight: NotRequired[Weight | None]
    tags: NotRequired[TagValues | None]


@_strict
class Label(TypedDict):
    id: Name
    label: Verdict | None  # null withdraws it
    revision: NotRequired[Revision | None]


@_strict
class ClassLabel(TypedDict):
    id: Name
    label: Class | None
    revision: NotRequired[Revision | None]


@_strict
class IncidentFields(TypedDict):
    start: Time
    end: NotRequired[Time | None]
    source: NotRequired[Name | None]
    title: NotRequired[Annotated[str, Field(max_length=limits.TITLE_LENGTH)] | None]


# No field may be null, since leaving it out would erase more.
ErasureFields = TypedDict(
    "ErasureFields",
    {
        "ids": Annotated[list[Name], Field(max_length=limits.BATCH_LENGTH, fail_fast=True)],
        "from": Time,
        "to": Time,
        "source": Name,
        "version": Name,
        "dry_run": bool,
    },
    total=False,
)

_EXPECTED = {
    **dict.fromkeys(
        ("id", "source", "version"),
        f"an integer, or text of 1 to {limits.NAME_LENGTH} characters",
    ),
    **dict.fromkeys(("time", "start", "end", "from", "to"), "ISO 8601 text or epoch seconds"),
    **dict.fromkeys(("label", "fired", "shadow"), "0, 1, true or false"),
    "ids": f"a list of at most {limits.BATCH_LENGTH:,} ids, each an integer or short text",
    "dry_run": "true or false",
    "score": "a finite number",
    "weight": f"a number from 0 to {limits.WEIGHT:g}",
    "tags": (
        'an object such as {"country": "DE"}, whose values are integers, true, false or text, '
        f"with at most {limits.NAME_LENGTH} characters in a name or value"
    ),
    "revision": "a whole number that is not negative",
    "title": f"text of at most {limits.TITLE_LENGTH:,} characters",
}
_NAME: TypeAdapter[str | int] = TypeAdapter(Name, config=ConfigDict(strict=True))


class BatchOf(Generic[Parsed]):
    """Parses a JSON list of one kind of item."""

    def __init__(self, kind: type[Parsed]) -> None:
        length = Field(max_length=limits.BATCH_LENGTH, fail_fast=True)
        self.adapter: TypeAdapter[list[Parsed]] = TypeAdapter(Annotated[list[kind], length])  # type: ignore[valid-type, arg-type]
        self._item = TypeAdapter(kind)

    def parse(
        self, body: bytes, rejections: Rejections, classes: Classes | None = None
    ) -> list[Parsed]:
        """The valid items. A body that is no list, or is too long, is refused in either mode."""
        try:
            return parse(self.adapter, body, classes)
        except InputError as refusal:
            if not rejections.skip:
                raise
            # Unlike pydantic, this parser takes half of a surrogate pair, a fault of one item.
            try:
                given = json.loads(body.decode())
            except (ValueError, RecursionError):
                raise refusal from None
            if not isinstance(given, list):
                raise
        if len(given) > limits.BATCH_LENGTH:
            raise _too_long()
        valid: dict[int, Parsed] = {}
        for position, item in enumerate(given):
            try:
                valid[position] = self._item.validate_python(item, context=classes)
            except ValidationError as error:
                problem = _problem(error.errors()[0], classes)
                rejections.add_invalid(position, _id_of(item), problem)
        rejections.positions = list(valid)
        return list(valid.values())


PREDICTIONS, FIRINGS, LABELS = BatchOf(Prediction), BatchOf(Firing), BatchOf(Label)
CLASS_PREDICTIONS, CLASS_LABELS = BatchOf(ClassPrediction), BatchOf(ClassLabel)
INCIDENT, ERASURE = TypeAdapter(IncidentFields), TypeAdapter(_strict(ErasureFields))


def parse(adapter: TypeAdapter[Parsed], body: bytes, classes: Classes | None = None) -> Parsed:
    try:
        return adapter.validate_json(body, context=classes)
    except ValidationError as errors:
        error = errors.errors()[0]
    if not error["loc"]:
        raise (
            _too_long() if error["type"] == "too_long" else InputError(f"the body: {error['msg']}")
        )
    place, problem = error["loc"][0], _problem(error, classes)
    raise InputError(f"item {place}: {problem}" if type(place) is int else problem)


def _too_long() -> InputError:
    reason = f"this passes the limit of {limits.BATCH_LENGTH:,} items in a batch"
    return limits.HttpRefusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)


def _problem(error: Any, classes: Classes | None) -> str:
    name = next((part for part in error["loc"] if isinstance(part, str)), None)
    if name is None:
        return "Input should be an object" if error["type"] == "dict_type" else str(error["msg"])
    if classes and name in ("predicted", "label") and error["type"] != "missing":
        known = listing(list(classes))
        return f"{name} must be one of the setting classes, {known}, not {describe(error['input'])}"
    if not classes and "predicted" in (error["input"] if error["type"] == "missing" else [name]):
        return "predicted is for a stream of classes: give a new stream the setting classes"
    if error["type"] == "extra_forbidden":
        return f"there is no field {describe(name)}"
    if error["type"] == "missing":
        if name == "score" or "start" in error["input"]:
            return f'{name} is missing (for alarms without scores, set signal = "firings")'
        return f"{name} is missing"
    return f"{name} must be {_EXPECTED[name]}, not {describe(error['input'])}"


def _id_of(item: Any) -> str | int | None:
    try:
        return _NAME.validate_python(item.get("id") if isinstance(item, dict) else None)
    except ValidationError:
        return None


def as_text(name: str | int | None) -> str:
    """A name as text, so that 7 and "7" are the same. A missing name becomes empty text."""
    return "" if name is None else str(name)


def times_of(field: str, given: Sequence[Time], reject: Callable[[int, InputError], None]) -> Array:
    """The times in microseconds. One that cannot be read is rejected by its index, and is 0."""
    taken = np.array(given, object if str in map(type, given) else np.float64)
    times = _readable_times(field, taken, reject)
    return to_end_of_day(taken, times) if field == "end" else times


def _readable_times(field: str, taken: Array, reject: Callable[[int, InputError], None]) -> Array:
    try:
        return read_times(Rows(taken.shape), field, taken)
    except RowError:
        times = np.zeros(len(taken), np.int64)
    for index in range(len(taken)):
        try:
            times[index] = read_times(Rows((1,)), field, taken[index : index + 1])[0]
        except RowError as error:
            reject(index, InputError(f"{field} {error.problem}"))
    return times
