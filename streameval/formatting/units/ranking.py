"""The description of a result of `Ranking`."""

from collections.abc import Sequence
from typing import Any

from streameval.formatting import spell
from streameval.formatting.classifiers import records
from streameval.formatting.description import (
    MOST_LINES,
    Description,
    TextTable,
    figure_table,
    figures_of,
    more,
)
from streameval.metrics import curves, values
from streameval.metrics.keys import Key
from streameval.results.units.ranking import RankingResult

_TITLES = {"average_precision": "MAP", "reciprocal_rank": "MRR"}


def macro_keys(result: RankingResult) -> list[str]:
    """The names that the main figures have in `Grouped(Binary())`, which JSON gives as well."""
    return [f"macro_{key}" for key in result.data.setup.headline]


def _plain(text: str) -> Key:
    key = Key.parse(text)
    return key.but(average=None) if key.average == "macro" else key


def description_of(result: RankingResult, keys: Sequence[str] = ()) -> Description:
    main = list(map(Key.parse, result.data.setup.headline))
    means = [key for key in map(Key.parse, result.default_keys) if not key.metric.is_amount]
    listed = dict.fromkeys([*main, *means, *map(_plain, keys)])
    figures = [
        result.figure(str(key))._replace(title=_TITLES.get(str(key), key.heading)) for key in listed
    ]
    blocks = [figure_table(figures, "Means over the queries"), _curve(result)]
    if result.has_ids:
        asked = (key for key in map(_plain, keys) if not (key.end or key.part is not None))
        own = [key for key in asked if values.can_answer(result.data.setup, key)]
        blocks.append(_each_query(result, list(dict.fromkeys([*main, *own]))))
    return Description(_summary(result), figures_of(result, [*macro_keys(result), *keys]), blocks)


def _summary(result: RankingResult) -> str:
    found, others, missed = result.to_dict(["tp", "fp", "fn"]).values()
    words = (
        f"{spell.rows(result.count, 'query')}, {spell.rows(found + others, 'item')} retrieved, "
        f"{found:,} of the {found + missed:,} relevant ones among them"
    )
    if result.empty_queries:
        fate = "left out" if result.data.setup.empty == "skip" else "scored 0"
        words += f"; {result.empty_queries:,} with nothing relevant, {fate}"
    return words


def _curve(result: RankingResult) -> TextTable:
    levels, precisions = curves.read_levels(11).tolist(), result.interpolated_precision(11).tolist()
    facts = dict.fromkeys(["interpolated_precision", "macro_interpolated_precision"], precisions)
    facts["exact"] = True
    if "average_precision" in result.undefined:
        return TextTable((), [], facts=facts.copy)
    lines = [
        [f"{level:.1f}", spell.rate(one)] for level, one in zip(levels, precisions, strict=True)
    ]
    heading = ["recall", "interpolated precision"]
    return TextTable(heading, lines, align="><", bars=precisions, facts=facts.copy)


def _each_query(result: RankingResult, keys: Sequence[Key]) -> TextTable:
    columns = result.to_columns(map(str, keys))
    names = columns["query"]
    first = {name: column[:MOST_LINES] for name, column in columns.items()}
    lines = [
        [spell.name(row["query"]), *(spell.number(row[str(key)], key.metric.unit) for key in keys)]
        for row in records(first)
    ]

    def facts() -> dict[str, Any]:
        return {"parts": records({"group": names} | columns)}

    heading = ["query", *(key.heading for key in keys)]
    return TextTable(heading, lines + more(len(names) - MOST_LINES), facts=facts)
