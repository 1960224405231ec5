"""The settings of a stream, and the file that gives them."""

import json
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, tzinfo
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, get_args

from streameval.accumulators.task import LEAST_BYTES_PER_CLASS
from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.labels import listing
from streameval.inputs.settings import read_classes, read_count, read_number
from streameval.inputs.times import DAY, SECOND, as_datetime, duration_text, read_duration
from streameval.monitor import limits
from streameval.monitor.local_time import read_local_time, read_zone
from streameval.uncertainty.drops import REFERENCE_DAYS

Truth = Literal["rows", "incidents", "verdicts"]
Signal = Literal["scores", "firings"]
Unlabelled = Literal["unknown", "negative", "sampled"]

_MINUTE, _HOUR = 60 * SECOND, 3600 * SECOND
_LARGEST = 1.7e308
# Changing these would change the meaning of what is already stored.
_FIXED = ("truth", "signal", "step", "alarm_step")
_NOT_WITH_CLASSES = (
    *(("truth", "incidents"), ("truth", "verdicts")),
    *(("signal", "firings"), ("unlabelled", "negative")),
)
_DURATIONS = (
    *("label_delay", "horizon", "retention", "step"),
    *("alarm_step", "rearm", "tolerance", "max_future"),
)


class FixedReference(NamedTuple):
    start: int
    end: int

    def written(self) -> dict[str, str]:
        return {
            "from": as_datetime(self.start).isoformat(),
            "to": as_datetime(self.end).isoformat(),
        }


@dataclass(frozen=True)
class Settings:
    """The settings of one stream. Durations are in microseconds."""

    truth: Truth = "rows"
    signal: Signal = "scores"
    threshold: float = 0.5
    threshold_is_set: bool = False  # if not, the 0.5 is a guess that suits only probabilities
    unlabelled: Unlabelled = "unknown"
    label_delay: int = 0
    horizon: int = 400 * DAY
    retention: int = 400 * DAY
    step: int = _HOUR
    alarm_step: int = _MINUTE
    rearm: int = _HOUR
    tolerance: int = 0
    max_future: int = 10 * _MINUTE
    max_bytes: int = 1 << 16
    exact_rows: int = 250_000
    timezone: str = "UTC"
    reference: int | FixedReference = REFERENCE_DAYS * DAY  # a length counts back from each period
    windows: tuple[int, ...] = (DAY, 7 * DAY)
    gauge_sources: int = limits.SOURCES
    source_label: str = "alertname"
    classes: tuple[str, ...] = ()  # rows hold their places in it

    @classmethod
    def read(cls, written: Mapping[str, Any]) -> Self:
        for name in written.keys() - _READERS.keys():
            raise InputError(f"there is no setting {describe(name)}, only {', '.join(_READERS)}")
        zone = read_zone("timezone", written.get("timezone", cls.timezone))
        readers: dict[str, Callable[[str, Any], Any]] = _READERS | {
            "reference": partial(_read_reference, zone=zone)
        }
        values = {name: readers[name](name, value) for name, value in written.items()}
        settings = cls(**values, threshold_is_set="threshold" in written)
        # A firing always keeps its id, since its end may come at any time.
        if "horizon" not in written or settings.signal == "firings":
            settings = replace(settings, horizon=settings.retention)
        if settings.truth == "incidents":  # then no row waits for a label
            settings = replace(settings, unlabelled="unknown", label_delay=0)
        if settings.classes:
            for name, value in _NOT_WITH_CLASSES:
                if written.get(name) == value:
                    raise InputError(f'a stream of classes cannot have {name} = "{value}"')
        if settings.horizon < settings.label_delay:
            key = "retention" if settings.horizon == settings.retention else "horizon"
            raise InputError(
                f"{key} must be at least the label_delay, {duration_text(settings.label_delay)}, "
                f"not {duration_text(settings.horizon)}"
            )
        if settings.retention < settings.horizon:
            raise InputError("retention must be at least the horizon")
        if settings.step % settings.alarm_step or settings.rearm < settings.alarm_step:
            raise InputError(
                f"step must be a multiple of alarm_step, {duration_text(settings.alarm_step)}, "
                "and rearm at least that"
            )
        return settings

    def written(self) -> dict[str, Any]:
        """The settings as they are written in a configuration file."""
        reference = self.reference
        durations: dict[str, Any] = {
            name: duration_text(getattr(self, name)) for name in _DURATIONS
        }
        durations["reference"] = (
            duration_text(reference) if isinstance(reference, int) else reference.written()
        )
        plain = {name: value for name, value in asdict(self).items() if name in _READERS}
        plain["classes"] = list(self.classes) or None
        return plain | durations | {"windows": [window_text(w) for w in self.windows]}

    def stored(self) -> dict[str, Any]:
        """What `read` turns into these settings again."""
        written = self.written()
        if not self.threshold_is_set:
            del written["threshold"]
        return written

    @cached_property
    def class_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.classes)}

    @cached_property
    def as_json(self) -> str:
        """Cached, since every change to a stream saves it."""
        return json.dumps(self.stored())

    @property
    def zone(self) -> tzinfo:
        return read_zone("timezone", self.timezone)


def window_text(length: int) -> str:
    return "24h" if length == DAY else duration_text(length)


def _read_choice(choices: tuple[str, ...], name: str, value: Any) -> str:
    if value not in choices:
        known = f"{', '.join(choices[:-1])} or {choices[-1]}"
        raise InputError(f"{name} must be {known}, not {describe(value)}")
    return str(value)


def _read_text(name: str, value: Any) -> str:
    if not (isinstance(value, str) and value):
        raise InputError(f'{name} must be a name such as "service", not {describe(value)}')
    return value


def _read_reference(name: str, value: Any, zone: tzinfo = UTC) -> int | FixedReference:
    if isinstance(value, str):
        return read_duration(name, value)
    if not (isinstance(value, dict) and value.keys() == {"from", "to"}):
        raise InputError(
            f'{name} must be a length such as "28d", or times such as '
            f'{{from = "2024-03-01", to = "2024-04-01"}}, not {describe(value)}'
        )
    start, end = (read_local_time(f"{name}.{key}", value[key], zone) for key in ("from", "to"))
    if end <= start:
        raise InputError(f"{name}.to must be later than {name}.from")
    return FixedReference(start, end)


def _read_windows(name: str, value: Any) -> tuple[int, ...]:
    if not isinstance(value, list):
        raise InputError(f'{name} must be a list such as ["24h", "7d"], not {describe(value)}')
    return tuple(sorted({read_duration(name, window) for window in value}))


def _read_classes(name: str, value: Any) -> tuple[str, ...]:
    """As text, so that 7 and "7" are the same class."""
    if value is None or value == []:
        return ()
    classes = read_classes(value, 2)
    limits.require_within(len(classes), limits.CLASSES, name)
    for one in classes:
        if isinstance(one, float) or not 0 < len(str(one)) <= limits.NAME_LENGTH:
            raise InputError(
                f"each class must be an integer, or text of 1 to {limits.NAME_LENGTH} characters, "
                f"not {describe(one)}"
            )
    return tuple(map(str, classes))


_READERS: dict[str, Callable[[str, Any], Any]] = {
    "truth": partial(_read_choice, get_args(Truth)),
    "signal": partial(_read_choice, get_args(Signal)),
    "threshold": partial(read_number, low=-_LARGEST, high=_LARGEST),
    "unlabelled": partial(_read_choice, get_args(Unlabelled)),
    **dict.fromkeys(_DURATIONS, read_duration),
    **dict.fromkeys(("tolerance", "label_delay"), partial(read_duration, least=0)),
    "max_bytes": partial(read_count, least=LEAST_BYTES_PER_CLASS),
    "exact_rows": read_count,
    "timezone": _read_text,
    "reference": _read_reference,
    "windows": _read_windows,
    "gauge_sources": read_count,
    "source_label": _read_text,
    "classes": _read_classes,
}


@dataclass(frozen=True)
class Config:
    """The settings that a file gives: for all streams, and for some by name."""

    common: Mapping[str, Any] = field(default_factory=dict)
    streams: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            common = tomllib.loads(path.read_text("utf-8-sig"))
            streams = common.pop("streams", {})
            if not isinstance(streams, dict) or not all(type(s) is dict for s in streams.values()):
                raise InputError("a stream's settings go under a line such as [streams.pumps]")
            config = cls(common, streams)
            Settings.read(common)
            for name in streams:
                config.settings(name)
        except ValueError as error:
            raise InputError(f"{path}: {error}") from error
        return config

    def settings(
        self,
        name: str,
        stored: Mapping[str, Any] | None = None,
        has_rows: bool = True,
        has_folded_rows: bool = True,
    ) -> Settings:
        """A stream's settings. A key that the file leaves out keeps its stored value, except for
        the horizon: rows are folded only while the file asks for that."""
        kept = {key: value for key, value in (stored or {}).items() if key != "horizon"}
        given = {**kept, **self.common, **self.streams.get(name, {})}
        try:
            settings = Settings.read(given)
        except InputError as error:
            raise InputError(f"stream {describe(name)}: {error}") from error
        before, after = Settings.read(stored or given).written(), settings.written()
        # A kept row has the label that was sent, so either way of counting labels can read it.
        by_labels = "incidents" not in (before["truth"], after["truth"])
        may_change = {"signal": not has_rows, "truth": by_labels and not has_folded_rows}
        for key in _FIXED:
            if before[key] != after[key] and not may_change.get(key):
                raise InputError(
                    f'stream {describe(name)} was created with {key} = "{before[key]}", which '
                    "cannot change: keep that value in the stream's own section of the "
                    f'configuration, and send the rows to a new stream with {key} = "{after[key]}"'
                )
        known = tuple(before["classes"] or ())
        if settings.classes[: len(known) or None] != known:
            had = f"the classes {listing(known)}" if known else "no classes"
            way_on = "add new ones at the end" if known else "give them to a new stream"
            raise InputError(f"stream {describe(name)} was created with {had}: {way_on}")
        return settings
