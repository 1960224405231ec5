"""Which slices or classes are surely worse: than the rest, or than they are in another model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from streameval.formatting import spell
from streameval.formatting.classifiers import records
from streameval.formatting.description import MOST_LINES, Note, TextTable, more
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label
from streameval.metrics.counts import ratio
from streameval.metrics.keys import Key
from streameval.results.changes import NamedChanges
from streameval.results.comparison import Comparison
from streameval.results.groups import GroupedResult
from streameval.results.pairing import Side
from streameval.uncertainty import shortfalls
from streameval.uncertainty.shares import RISK
from streameval.uncertainty.shortfalls import Shortfalls

_MOST_NAMED = 3
_MOST_GAINS = 5
# With more slices than this, a table is shown only if some are surely worse.
_FEW_SLICES = 20


def figures_in_words(keys: Sequence[Key]) -> str:
    titles = ", ".join(spell.printable(key.heading) for key in keys[:_MOST_NAMED])
    return titles + (" and more" if len(keys) > _MOST_NAMED else "")


def _counted(
    noun: str, worse: Sequence[Label], looked_at: int, few: int, than: str, besides: str = ""
) -> str:
    if few == looked_at:
        return f"Each {noun} has too few cases to tell whether it is worse {than}."
    words = f"No {noun} is surely worse {than}, of {looked_at:,} looked at."
    if worse:
        words = (
            f"{len(worse):,} of {spell.counted(looked_at, noun)} {'are' if worse[1:] else 'is'} "
            f"surely worse {than}: {spell.names(worse, _MOST_NAMED)}{besides}."
        )
    if few:
        words += f" {few:,} {'has' if few == 1 else 'have'} too few cases to tell."
    return words


def shortfalls_in_words(noun: str, names: Sequence[Label], found: Shortfalls, order: Array) -> str:
    """`order` has those that were looked at."""
    worse = [names[at] for at in order[found.worse[order].any(axis=1)].tolist()]
    return _counted(noun, worse, len(order), int((~found.tested[order]).sum()), "than the whole")


def note_on_slices(result: GroupedResult[Any], least: int) -> Note:
    """It names those of at least `least` rows that are surely worse, and is empty if none is."""
    if not shortfalls.can_judge_slices(result.each):
        return Note("")
    large, names = result.each.count >= least, result.groups
    found = shortfalls.of_slices(result.each, large)
    order = found.order
    worse = order[: found.worse.any(axis=1).sum()].tolist()
    facts = [{"slice": names[at], "worse_in": list(map(str, found.failed(at)))} for at in worse]
    words = shortfalls_in_words("slice", names, found, order[large[order]]) if worse else ""
    return Note(words, {"worse_slices": facts}.copy)


def changes_in_words(changes: NamedChanges, sides: Mapping[Side, str]) -> list[str]:
    noun, names, sizes, size, found = changes
    order, (a, b) = changes.order, sides.values()
    worse = [names[at] for at in order[: found.worse.sum()].tolist()]
    few, than = int((~found.tested).sum()), f"in {b} than in {a}"
    if noun == "slice":
        held = spell.percent(ratio(sizes[found.worse].sum(), sizes.sum()).item())
        return [_counted(noun, worse, len(names), few, than, f", with {held} of the {size}")]
    words = _counted(noun, worse, len(names), few, than)
    if better := [names[at] for at in order[found.better[order]][::-1].tolist()]:
        words += f" Surely better: {spell.names(better, _MOST_NAMED)}."
    # However few its positives, a reader must hear of a class that is no longer found at all.
    lost = [names[at] for at in order[((found.b == 0) & (found.a > 0))[order, 0]].tolist()]
    return [
        words,
        *(
            [f"In {b}, {found.tests[0].heading} falls to 0 for {spell.names(lost)}."]
            if lost
            else []
        ),
    ]


def blocks_of_changes(changes: NamedChanges, compared: Comparison) -> list[TextTable | Note]:
    noun, names, sizes, size, found = changes
    sides, unit = compared.names, compared.a.data.setup.unit
    order, worse, of_slices = changes.order, int(found.worse.sum()), noun == "slice"
    most = min(MOST_LINES, max(worse, _FEW_SLICES)) if of_slices else MOST_LINES
    listed = [] if of_slices and not worse and len(names) > most else order[:most].tolist()
    if listed:  # the largest gains come last, and would be cut off
        others = order[most:]
        gains = np.nan_to_num(np.fmax.reduce(found.b - found.a, axis=1))[others] * sizes[others]
        largest = np.lexsort((gains, found.better[others]))[-_MOST_GAINS:]
        listed += others[largest[gains[largest] > 0]].tolist()
    heading = [noun, "verdict", size if sizes.dtype.kind != "f" else "weight"]
    for key in found.tests:
        heading += [
            *(f"{key.heading} of {side}" for side in sides.values()),
            f"{key.heading} change",
        ]

    def verdict(at: int) -> str:
        for sign, word in (-1, "worse"), (1, "better"):
            if keys := found.with_sign(at, sign):
                return f"surely {word} in {figures_in_words(keys)}"
        return "unsure" if found.tested[at] else "too few to tell"

    def line(at: int) -> list[str]:
        entries = [spell.name(names[at]), verdict(at), spell.amount(sizes[at].item())]
        for a, b in zip(found.a[at], found.b[at], strict=True):
            entries += [spell.rate(a), spell.rate(b), spell.signed(b - a)]
        return entries

    def facts() -> dict[str, Any]:
        one, many = ("slice", "slices") if of_slices else ("class", "classes")
        failed = [
            {noun: names[at], "worse_in": list(map(str, found.with_sign(at, -1)))}
            for at in order[:worse].tolist()
        ]
        verdicts = np.array(list(map(verdict, order.tolist())))
        every = records(changes.to_columns() | {"verdict": verdicts})
        return {f"worse_{many}": failed, f"{one}_changes": every}

    lines, independent = list(map(line, listed)), spell.plural(unit)
    method = (
        f"Each {noun} is tested, allowing for their number: between equal models, under "
        f"{RISK:.0%} of comparisons mark any. That takes {independent} to be independent."
    )
    if np.isnan([found.a[listed], found.b[listed]]).any():
        method += " n/a is 0/0, as for want of positives."
    rest = more(len(names) - len(lines), elsewhere="")
    return [
        Note("\n".join(changes_in_words(changes, sides)), facts),
        TextTable(heading, lines and lines + rest, align="<<>", marked=range(min(worse, most))),
        Note(method if lines else ""),
    ]
