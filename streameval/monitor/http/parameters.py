"""The URL parameters of the routes that read."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import tzinfo
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, model_validator

from streameval.errors import InputError
from streameval.inputs.times import read_duration
from streameval.monitor import limits
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.local_time import CalendarStep, read_local_time, read_zone
from streameval.monitor.queries.period import TAG_PREFIX, Period
from streameval.monitor.storage import origins


def about(text: str, **keywords: Any) -> object:
    return Field(description=text, **keywords)


class _Selection(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    window: Annotated[str | None, about("Back from the newest event, such as 24h.")] = None
    start: Annotated[str | None, about("ISO 8601 or epoch seconds.", alias="from")] = None
    to: Annotated[str | None, about("Not included.")] = None
    tz: Annotated[str | None, about("Replaces the stream's timezone.")] = None
    source: Annotated[str | None, about("Only this source.")] = None

    _tags: dict[str, str] = PrivateAttr()

    @model_validator(mode="wrap")
    @classmethod
    def _with_tags(cls, given: dict[str, Any], validate: Callable[[Any], Self]) -> Self:
        """Parameters such as tag.country=DE have names that users chose, and so are no fields."""
        tags = {name: value for name, value in given.items() if name.startswith(TAG_PREFIX)}
        for name in (name for name, value in tags.items() if not isinstance(value, str)):
            raise ValueError(f"{name} takes one value: for several, ask with by={name}")
        query = validate({name: value for name, value in given.items() if name not in tags})
        query._tags = tags  # noqa: SLF001
        return query

    @property
    def _names(self) -> dict[str, str | None]:
        return {"source": self.source, **self._tags}

    def zone(self, stream: Stream) -> tzinfo:
        return stream.settings.zone if self.tz is None else read_zone("tz", self.tz)

    def period(self, stream: Stream) -> Period:
        only = {field: name for field, name in self._names.items() if name is not None}
        start, end = read_edges(self.start, self.to, self.zone(stream))
        if self.window is None:
            return Period(stream, start, end, only)
        if start is not None or end is not None:
            raise InputError("pass window, or from and to, but not both")
        return Period.newest(stream, read_duration("window", self.window), only)


class PeriodQuery(_Selection):
    """Selects a period. Without a window or times, it covers everything that is kept."""

    version: Annotated[str | None, about("Only this version, with its shadow rows.")] = None

    @property
    def _names(self) -> dict[str, str | None]:
        return super()._names | {"version": self.version}


class _Weighable(_Selection):
    weighted: Annotated[bool, about("Count each row by its weight.")] = False

    def period(self, stream: Stream) -> Period:
        period = super().period(stream)
        period.weighted = self.weighted
        return period


class CompareQuery(_Weighable):
    a: Annotated[str, about("A version, such as the live one.")]
    b: Annotated[str, about("Another version. Each difference is b minus a.")]


class _KeysQuery(PeriodQuery, _Weighable):
    keys: Annotated[str, about("More of the library's keys, such as log_loss,iou.")] = ""

    def key_names(self, stream: Stream) -> list[str]:
        """Commas separate the keys, except within a class's name, as in recall/late, lost."""
        classes = sorted(stream.settings.classes or (), key=len, reverse=True)
        pieces = [f"/{re.escape(name)}(?![a-z])" for name in classes if "," in name]
        given = re.findall(f"(?:{'|'.join([*pieces, '[^,]'])})+", self.keys)
        names = list(dict.fromkeys(filter(None, map(str.strip, given))))
        limits.require_within(len(names), limits.KEYS, "keys")
        return names


class SeriesQuery(_KeysQuery):
    step: Annotated[str | None, about("The time that a point covers, such as 1d or 1mo.")] = None

    @property
    def calendar_step(self) -> CalendarStep | None:
        return None if self.step is None else CalendarStep.read("step", self.step)


class DriftQuery(PeriodQuery):
    """Selects a period. Without a window or times, it is the last 24 hours."""

    @model_validator(mode="after")
    def _has_a_start(self) -> Self:
        if self.window is None and self.start is None:
            if self.to is not None:
                raise ValueError("pass from as well, since the reference lies before it")
            self.window = "24h"
        return self


class StateQuery(PeriodQuery):
    threshold: Annotated[float | None, about("Replaces the stream's threshold.")] = None


class MetricsQuery(StateQuery, _KeysQuery):
    by: Annotated[str | None, about("source, version, or a tag such as tag.country.")] = None

    @model_validator(mode="after")
    def _is_by_something_known(self) -> Self:
        if self.by not in (None, *origins.FIELDS) and not str(self.by).startswith(TAG_PREFIX):
            raise ValueError("by must be source, version, or a tag such as tag.country")
        return self


class ThresholdQuery(PeriodQuery, _Weighable):
    min_recall: Annotated[float | None, about("The least recall of rows.", ge=0, le=1)] = None
    min_incident_recall: Annotated[float | None, about("Least share caught.", ge=0, le=1)] = None
    max_false_alarms_per_day: Annotated[float | None, about("Per source.", ge=0)] = None

    @property
    def goals(self) -> tuple[float | None, float | None, float | None]:
        return self.min_recall, self.min_incident_recall, self.max_false_alarms_per_day

    @model_validator(mode="after")
    def _has_one_goal(self) -> Self:
        if self.goals.count(None) != 2:
            raise ValueError(
                "pass one of min_recall, min_incident_recall and max_false_alarms_per_day"
            )
        if self.weighted and self.min_recall is None:
            raise ValueError(
                "weighted goes with min_recall, as alarms and incidents have no weight"
            )
        return self


def read_edges(first: str | None, last: str | None, zone: tzinfo) -> tuple[int | None, int | None]:
    """The times of `from` and `to`."""
    start, end = _time("from", first, zone), _time("to", last, zone)
    if start is not None and end is not None and end <= start:
        raise InputError("to must be later than from")
    return start, end


def _time(name: str, text: str | None, zone: tzinfo) -> int | None:
    if text is None:
        return None
    if re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d", text):
        raise InputError(f"{name}={text} could be a date or epoch seconds: add dashes, or .0")
    given: str | float = text
    with suppress(ValueError):
        given = float(text)
    try:
        return read_local_time(name, given, zone)
    except InputError as error:
        hint = " (in a URL, write + as %2B)" if " " in text else ""
        raise InputError(f"{error}{hint}") from None
