"""The URL parameters of the routes that read."""

import re
from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from streameval.errors import InputError
from streameval.inputs.times import read_duration, read_time
from streameval.monitor import limits
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries.period import Period
from streameval.monitor.storage import origins


def _about(text: str, **keywords: Any) -> object:
    return Field(description=text, **keywords)


class _Selection(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    window: Annotated[str | None, _about("Back from the newest event, such as 24h.")] = None
    start: Annotated[str | None, _about("ISO 8601 or epoch seconds.", alias="from")] = None
    to: Annotated[str | None, _about("Not included.")] = None
    source: Annotated[str | None, _about("Only this source.")] = None

    @property
    def _names(self) -> dict[origins.Field, str | None]:
        return {"source": self.source}

    def period(self, stream: Stream) -> Period:
        only = {field: name for field, name in self._names.items() if name is not None}
        start, end = _time("from", self.start), _time("to", self.to)
        if self.window is None:
            if start is not None and end is not None and end <= start:
                raise InputError("to must be later than from")
            return Period(stream, start, end, only)
        if start is not None or end is not None:
            raise InputError("pass window, or from and to, but not both")
        return Period.newest(stream, read_duration("window", self.window), only)


class PeriodQuery(_Selection):
    """Selects a period. Without a window or times, it covers everything that is kept."""

    version: Annotated[str | None, _about("Only this version, with its shadow rows.")] = None

    @property
    def _names(self) -> dict[origins.Field, str | None]:
        return super()._names | {"version": self.version}


class CompareQuery(_Selection):
    a: Annotated[str, _about("A version, such as the live one.")]
    b: Annotated[str, _about("Another version. Each difference is b minus a.")]


class _KeysQuery(PeriodQuery):
    keys: Annotated[str, _about("More of the library's keys, such as log_loss,iou.")] = ""

    @property
    def key_names(self) -> list[str]:
        names = list(dict.fromkeys(filter(None, map(str.strip, self.keys.split(",")))))
        limits.require_within(len(names), limits.KEYS, "keys")
        return names


class SeriesQuery(_KeysQuery):
    step: Annotated[str | None, _about("The time that a point covers, such as 1d.")] = None

    @property
    def step_length(self) -> int | None:
        return None if self.step is None else read_duration("step", self.step)


class StateQuery(PeriodQuery):
    threshold: Annotated[float | None, _about("Replaces the stream's threshold.")] = None


class MetricsQuery(StateQuery, _KeysQuery):
    by: Annotated[origins.Field | None, _about("Break the metrics down by it.")] = None


class ThresholdQuery(PeriodQuery):
    min_recall: Annotated[float | None, _about("The least recall of rows.", ge=0, le=1)] = None
    min_incident_recall: Annotated[float | None, _about("Least share caught.", ge=0, le=1)] = None
    max_false_alarms_per_day: Annotated[float | None, _about("Per source.", ge=0)] = None

    @property
    def goals(self) -> tuple[float | None, float | None, float | None]:
        return self.min_recall, self.min_incident_recall, self.max_false_alarms_per_day

    @model_validator(mode="after")
    def _has_one_goal(self) -> Self:
        if self.goals.count(None) != 2:
            raise ValueError(
                "pass one of min_recall, min_incident_recall and max_false_alarms_per_day"
            )
        return self


def _time(name: str, text: str | None) -> int | None:
    if text is None:
        return None
    if re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d", text):
        raise InputError(f"{name}={text} could be a date or epoch seconds: add dashes, or .0")
    given: str | float = text
    with suppress(ValueError):
        given = float(text)
    try:
        return read_time(name, given)
    except InputError as error:
        hint = " (in a URL, write + as %2B)" if " " in text else ""
        raise InputError(f"{error}{hint}") from None
