"""What a report is about, and what its page is made of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from streameval.formatting.description import Description, Note, TextTable
from streameval.formatting.series import Series
from streameval.report.plots import Drawing
from streameval.results.base import Result
from streameval.results.counts import OperatingPoint

WIDE = 5.6, 4.2  # in inches, for a picture that stands alone


class Choice(NamedTuple):
    """What `threshold` was asked for, and the point that it found, if any."""

    goal: str
    point: OperatingPoint | None


@dataclass(frozen=True)
class Subject:
    """A result, the `description` that the terminal printed, and all else that a command knows."""

    result: Result
    description: Description
    title: str
    command: str = ""
    files: Sequence[str] = ()
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by argument of `update`
    shards: Sequence[str] = ()
    metrics: Sequence[str] = ()  # the keys that were asked for
    least_slice: int = 0
    scale: str = "score"  # what a threshold is compared with
    series: Series | None = None
    threshold: float | None = None  # at which alarms were described
    choice: Choice | None = None


class Tile(NamedTuple):
    title: str
    value: str
    remarks: Sequence[str]
    meaning: str
    is_poor: bool = False


class Tiles(NamedTuple):
    tiles: Sequence[Tile]


class Pictures(NamedTuple):
    drawings: Sequence[Drawing]
    size: tuple[float, float] = (4.6, 4.6)  # in inches


Block: TypeAlias = TextTable | Note | Tiles | Pictures | Description


class Section(NamedTuple):
    """The `findings` of all sections open the page, in plain sentences."""

    title: str
    blocks: Sequence[Block]
    findings: Sequence[str] = ()
