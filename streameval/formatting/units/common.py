"""The description of a result whose task brings its own formulas."""

from collections.abc import Sequence
from typing import Any

from streameval.formatting import spell
from streameval.formatting.classifiers import (
    column_of,
    column_texts,
    keys_of_totals,
    records,
    undefined_note,
)
from streameval.formatting.description import (
    MOST_LINES,
    Description,
    Note,
    TextTable,
    figure_table,
    figures_of,
    more,
    reasons_note,
    text_of,
)
from streameval.formatting.units import detection, ranking, spans
from streameval.metrics.families.amounts import COUNT
from streameval.metrics.keys import Key, headline
from streameval.results.classifier import ClassifierResult
from streameval.results.groups import GroupedMeansResult, GroupedResult
from streameval.results.units.detection import BoxesResult
from streameval.results.units.ranking import RankingResult
from streameval.results.units.spans import SpansResult
from streameval.uncertainty.resamplers import FEW_GROUPS


def description_of(result: ClassifierResult, keys: Sequence[str] = ()) -> Description:
    if isinstance(result, GroupedResult):
        return _of_groups(result, keys)
    if isinstance(result, SpansResult):
        return spans.description_of(result, keys)
    if isinstance(result, BoxesResult):
        return detection.description_of(result, keys)
    if isinstance(result, RankingResult):
        return ranking.description_of(result, keys)
    figures = figures_of(result, keys)
    table = figure_table(figure for figure in figures() if figure.key != COUNT.name)
    return Description(size_of(result), figures, [table])


def size_of(result: ClassifierResult) -> str:
    return spell.rows(result.data.count.item(), result.data.setup.unit)


def _of_groups(result: GroupedResult[Any], keys: Sequence[str]) -> Description:
    """`keys` add columns where each group has them, and are otherwise listed one by one."""
    setup, totals = result.data.setup, {"pooled": result.pooled}
    column = {key: column_of(result, key) for key in keys}
    if isinstance(result, GroupedMeansResult):
        totals = {"macro": result.macro, **totals}
    added = [text for text in dict.fromkeys(column.values()) if text]
    columns = list(dict.fromkeys([*headline(setup), *map(Key.parse, added)]))
    in_table = keys_of_totals(totals, added)
    apart = [
        key
        for key in keys
        if key not in in_table and (not column[key] or result.answers(Key.parse(key)))
    ]

    first, names = slice(MOST_LINES), result.groups
    spelled = {key: column_texts(result.each, key, first) for key in columns}
    sizes = map(spell.amount, result.each.count[first].tolist())
    lines = [*map(list, zip(map(spell.name, names[first]), sizes, *spelled.values(), strict=True))]
    lines += [*more(len(names) - MOST_LINES), []]
    for name, total in totals.items():
        texts = (text_of(total.figure(str(key))) if total.answers(key) else "" for key in columns)
        lines.append(
            [name, spell.amount(result.data.count.item()) if name == "pooled" else "", *texts]
        )

    def facts() -> dict[str, Any]:
        return {"parts": records(result.to_columns() | result.to_columns(added))}

    heading = [result.noun, spell.plural(setup.unit), *(key.heading for key in columns)]
    blocks: list[TextTable | Note] = [
        TextTable(heading, lines, facts=facts),
        undefined_note(result.__getitem__, names[first], spelled),
        reasons_note(map(result.figure, in_table)),
        figure_table(map(result.figure, apart)),
    ]
    if isinstance(result, GroupedMeansResult) and len(result) >= FEW_GROUPS:
        means = [key.but(average="macro") for key in columns if key.metric.in_averages]
        in_table += [str(end) for key in means for end in key.both_ends]
        blocks.append(_intervals(result, means))
    summary = f"{size_of(result)}, {spell.counted(len(result), result.noun)}"
    return Description(summary, figures_of(result, [*in_table, *apart]), blocks)


def _intervals(result: GroupedResult[Any], keys: Sequence[Key]) -> TextTable:
    lines = []
    for key in keys:
        low, high = (result.figure(str(end)) for end in key.both_ends)
        if not low.reason:
            lines.append([key.title, f"{text_of(low)} to {text_of(high)}"])
    return TextTable((), lines, "95% intervals, from resampling whole groups", "<")
