"""All that a result tells, once. Text, HTML and JSON are each rendered from this."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from streameval.errors import Unsupported
from streameval.formatting import spell
from streameval.inputs.labels import Label
from streameval.results.base import Figure, Result

Lines: TypeAlias = Sequence[Sequence[str]]
# A block's content as entries of the JSON document. It is computed only for JSON, since it may
# hold far more than is printed.
Facts: TypeAlias = Callable[[], Mapping[str, Any]]
Tone: TypeAlias = Literal["failed", "notice", "met"]

# A printed table has at most this many classes, groups or thresholds.
MOST_LINES = 50
# Beyond so many characters of names in all, the columns of a matrix are headed by numbers.
_WIDEST_HEADING = 70


@dataclass(frozen=True)
class TextTable:
    """A line of one entry is a remark across all columns, and an empty line is a gap.

    In the report's own tables an entry may have a second line, which is set in small print.
    """

    heading: Sequence[str]
    lines: Lines
    title: str = ""
    align: str = "<>"  # a character per column; the last also serves all further columns
    least_widths: Sequence[int] = ()
    bars: Sequence[float] = ()  # a length from 0 to 1, to draw after each line
    facts: Facts = dict
    marked: Collection[int] = ()  # the lines that HTML highlights
    is_matrix: bool = False  # its lines make no sense one by one


@dataclass(frozen=True)
class Note:
    """Whole sentences, on one line or several."""

    text: str
    facts: Facts = dict


class Message(NamedTuple):
    """A line that a command tells beside its result: a warning, or the verdict of a gate."""

    text: str
    tone: Tone = "notice"


class Description(NamedTuple):
    """`figures` gives all the numbers that have a key, whether a table shows them or not."""

    summary: str
    figures: Callable[[], Iterable[Figure]]
    blocks: Sequence[TextTable | Note]

    def with_blocks(self, *more: TextTable | Note) -> "Description":
        return self._replace(blocks=[*self.blocks, *more])


def figures_of(result: Result, keys: Iterable[str] = ()) -> Callable[[], Iterable[Figure]]:
    """Those of its default keys and of these, for a `Description`."""
    return lambda: map(result.figure, dict.fromkeys([*result.default_keys, *keys]))


def text_of(figure: Figure) -> str:
    """The value, or its bounds if they have width."""
    low, high = figure.ends
    return spell.estimate(low, high) if high > low else spell.number(figure.value, figure.unit)


def _remark(figure: Figure, reason: str | None) -> str:
    within = figure.ends[1] > figure.ends[0] and f"certainly within {text_of(figure)}"
    chance = figure.chance is not None and f"chance level {spell.rate(figure.chance)}"
    return "; ".join(words for words in (within, reason or chance) if words)


def figure_table(figures: Iterable[Figure], title: str = "") -> TextTable:
    lines, above = [], None
    for one in figures:
        is_repeated = isinstance(one.reason, Unsupported) and one.reason == above
        remark = _remark(one, "as above" if is_repeated else one.reason)
        lines.append([one.title, spell.number(one.value, one.unit), remark])
        above = one.reason
    return TextTable((), lines, title, "<><", least_widths=(18, 6))


def matrix_table(
    labels: Sequence[Label], counts: Sequence[Sequence[float]], facts: Facts = dict
) -> TextTable:
    names = heading = [spell.name(label) for label in labels]
    if sum(map(len, names)) > _WIDEST_HEADING:
        heading = list(map(spell.position, range(len(names))))
        names = [f"{position} {name}" for position, name in zip(heading, names, strict=True)]
    lines = [[true, *map(spell.amount, row)] for true, row in zip(names, counts, strict=True)]
    return TextTable(["true \\ predicted", *heading], lines, facts=facts, is_matrix=True)


def more(hidden: int, elsewhere: str = "to_columns() and --json") -> list[list[str]]:
    """The last line of a table that is cut short."""
    pointer = f" ({elsewhere} have all)" if elsewhere else ""
    return [[f"... and {hidden:,} more{pointer}"]] if hidden > 0 else []


def evenly(size: int, most: int) -> list[int]:
    """Up to `most` of so many positions, at even steps from the first to the last."""
    return sorted(set(np.linspace(0, size - 1, min(size, most)).astype(int).tolist()))


def reasons_note(figures: Iterable[Figure]) -> Note:
    """Why entries of a table read n/a, given the figures behind them."""
    titles: dict[str, dict[str, None]] = {}
    for figure in figures:
        if figure.reason:
            titles.setdefault(figure.reason, {})[figure.title] = None
    lines = (f"n/a for {', '.join(each)}: {reason}." for reason, each in titles.items())
    return Note("\n".join(lines))
