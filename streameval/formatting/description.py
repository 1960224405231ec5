"""All that a result tells, once. Text, HTML and JSON are each rendered from this."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from streameval.formatting import spell
from streameval.inputs.labels import Label, listing

Number: TypeAlias = int | float
Lines: TypeAlias = Sequence[Sequence[str]]
# A block's content as entries of the JSON document. It is computed only for JSON, since it may
# hold far more than is printed.
Facts: TypeAlias = Callable[[], Mapping[str, Any]]

# A printed table has at most this many classes, groups or thresholds.
MOST_LINES = 50


class Figure(NamedTuple):
    """One number under its key."""

    key: str
    title: str
    value: Number
    bounds: tuple[float, float] | None = None  # certain ones, if the metric can have them
    reason: str | None = None  # why the value is NaN
    chance: float | None = None
    spelling: Callable[[float], str] = spell.rate

    @property
    def ends(self) -> tuple[Number, Number]:
        """The least and the most that the exact value can be."""
        return self.bounds or (self.value, self.value)

    @property
    def text(self) -> str:
        """The value, or its bounds if they have width."""
        low, high = self.ends
        return spell.estimate(low, high) if high > low else self.spelling(self.value)

    @property
    def remark(self) -> str:
        within = self.ends[1] > self.ends[0] and f"certainly within {self.text}"
        chance = self.chance is not None and f"chance level {spell.rate(self.chance)}"
        return self.reason or "; ".join(words for words in (within, chance) if words)


@dataclass(frozen=True)
class Table:
    """A line of one entry is a remark across all columns, and an empty line is a gap."""

    heading: Sequence[str]
    lines: Lines
    title: str = ""
    align: str = "<>"  # a character per column; the last also serves all further columns
    least_widths: Sequence[int] = ()
    bars: Sequence[float] = ()  # a length from 0 to 1, to draw after each line
    facts: Facts = dict


@dataclass(frozen=True)
class Note:
    """Whole sentences, on one line or several."""

    text: str
    facts: Facts = dict


class Description(NamedTuple):
    """`figures` gives all the numbers that have a key, whether a table shows them or not."""

    summary: str
    figures: Callable[[], Iterable[Figure]]
    blocks: Sequence[Table | Note]

    def with_blocks(self, *more: Table | Note) -> "Description":
        return self._replace(blocks=[*self.blocks, *more])


def figure_table(figures: Iterable[Figure], title: str = "") -> Table:
    lines = [[one.title, one.spelling(one.value), one.remark] for one in figures]
    return Table((), lines, title, "<><", least_widths=(18, 6))


def matrix_table(
    labels: Sequence[Label], counts: Sequence[Sequence[float]], facts: Facts = dict
) -> Table:
    names = [spell.name(label) for label in labels]
    lines = [[true, *map(spell.amount, row)] for true, row in zip(names, counts, strict=True)]
    return Table(["true \\ predicted", *names], lines, facts=facts)


def more(hidden: int) -> list[list[str]]:
    """The last line of a table that is cut short."""
    return [[f"... and {hidden:,} more (to_columns() and --json have all)"]] if hidden else []


def left_out_note(parts: Mapping[str, Sequence[Label]], facts: Facts) -> Note:
    """`parts` has the names for each metric's heading."""
    lines = (
        f"Undefined, so left out of the averages of {heading}: {listing(names)}"
        for heading, names in parts.items()
        if names
    )
    return Note("\n".join(lines), facts)
