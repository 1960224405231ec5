"""The description of one classifier: a binary problem, an average, or a result with parts."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from streameval.formatting import spell
from streameval.formatting.description import (
    MOST_LINES,
    Description,
    Note,
    TextTable,
    figure_table,
    figures_of,
    matrix_table,
    more,
    reasons_note,
    text_of,
)
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label
from streameval.metrics import curves, values
from streameval.metrics.datasets import Datasets
from streameval.metrics.keys import AVERAGES, Key, headline, shown
from streameval.metrics.record import Shown
from streameval.results.attributes import Rankings
from streameval.results.averages import Average, CountsAverage
from streameval.results.binary import BinaryResult
from streameval.results.classes import ClassesResult, MatrixResult
from streameval.results.classifier import ClassifierResult, ends
from streameval.results.counts import CountsResult, OperatingPoint
from streameval.results.groups import GroupedBinaryResult, GroupedResult
from streameval.results.named import Named

_MOST_IN_PRINTED_MATRIX = 20
_MOST_IN_JSON_MATRIX = 1000
_OF_COUNTS = shown(Shown.STANDARD, has_scores=False)
_RATES = [str(key) for key in _OF_COUNTS if not key.metric.is_amount]
_AREAS = [str(key) for key in shown(Shown.STANDARD) if key not in _OF_COUNTS]


def description_of(result: ClassifierResult, keys: Sequence[str] = ()) -> Description:
    if isinstance(result, CountsResult):
        return _of_counts(result, keys)
    if isinstance(result, CountsAverage):
        return _of_average(result, keys)
    assert isinstance(result, ClassesResult | GroupedResult)
    return _of_parts(result, keys)


def _of_counts(result: CountsResult, keys: Sequence[str]) -> Description:
    usual = result.default_keys
    blocks = [
        figure_table(result.figure(key) for key in _RATES if key in usual),
        figure_table(result.figure(key) for key in keys if key not in usual),
    ]
    if isinstance(result, Rankings):
        blocks.insert(1, figure_table(result.figure(key) for key in _AREAS if key in usual))
        blocks.append(curve_table(result))
    if "tn" not in usual:
        blocks.insert(0, figure_table(map(result.figure, ("tp", "fp", "fn"))))
    elif "predictions" not in result.data.parts.unsupported:
        tp, fp, fn, tn = result.counts
        blocks.insert(0, matrix_table(result.data.setup.classes, [[tp, fn], [fp, tn]]))
    return Description(_binary_summary(result), figures_of(result, keys), blocks)


def _binary_summary(result: CountsResult) -> str:
    words, part = spell.rows(result.count), result.data.parts
    if "tn" not in result.default_keys and not isinstance(result, OperatingPoint | BinaryResult):
        true, predicted = map(spell.amount, (result.counts.positives, result.counts.flagged))
        return f"{true} true, {predicted} predicted"
    if isinstance(result, OperatingPoint):
        words += (
            ", flagging no row" if result.threshold is None else f", threshold {result.threshold!r}"
        )
        if not result.exact:
            words += " (the nearest below the one asked for that the cells allow)"
    if isinstance(result, BinaryResult):
        words += f", {spell.amount(result.counts.positives)} positive"
        if result.count:
            words += f" ({spell.percent(result.counts.positives / result.count)})"
        if missed := part.missed.item():
            words += f", {spell.amount(missed)} of them never scored"
        has_counts = "predictions" not in part.unsupported
        if has_counts and part.thresholds is not None and not math.isnan(part.thresholds[0]):
            words += f", threshold {part.thresholds.item()!r}"
    return words


def curve_table(result: Rankings, prefix: str = "") -> TextTable:
    """The 11-point curve. `prefix` goes before its key in JSON."""
    levels, precisions = curves.read_levels(11).tolist(), result.interpolated_precision(11)
    facts = {"exact": result.exact, f"{prefix}interpolated_precision": precisions}
    if np.isnan(precisions).all():
        return TextTable((), [], facts=facts.copy)
    return TextTable(
        ["recall", "interpolated precision" + ("" if result.exact else " (at least)")],
        [[f"{r:.1f}", spell.rate(p)] for r, p in zip(levels, precisions, strict=True)],
        align="><",
        bars=precisions.tolist(),
        facts=facts.copy,
    )


def _of_average(average: CountsAverage, keys: Sequence[str]) -> Description:
    figures = figures_of(average, keys)
    blocks: list[TextTable | Note] = [
        figure_table(figures()),
        left_out_note(average, [*average.default_keys, *keys]),
    ]
    if isinstance(average, Rankings):
        blocks.append(curve_table(average))
    return Description("", figures, blocks)


def left_out_note(average: CountsAverage, keys: Sequence[str]) -> Note:
    """Names the parts that the averages of these keys leave out."""
    asked = {key: names for key in keys if (names := average.left_out_of(key))}
    lines = (
        f"Undefined, so left out of the averages of {Key.parse(key).heading}: {spell.names(names)}"
        for key, names in asked.items()
    )
    return Note("\n".join(lines), lambda: {"left_out": average.left_out | asked})


def column_of(result: Named[Any], text: str) -> str | None:
    """The column that shows a key for each part, if there is one."""
    key, setup = Key.parse(text).but(pooled=False, groupwise=False), result.each.setup
    key = key.but(average=None) if setup.is_binary else key
    shows = key.part is None and not key.end and values.can_answer(setup, key)
    return str(key.but(bounds=False)) if shows else None


def column_texts(
    each: Datasets, key: Key, lines: Array | slice, of_rate: Callable[[float], str] = spell.rate
) -> list[str]:
    """The value of a key, or its bounds, in the datasets at `lines`."""
    key = key.but(bounds=values.formula_of(each.setup, key).bounds is not None)
    lows, highs = (end[lines].tolist() for end in ends(values.read(each, key)))
    return [
        spell.estimate(*pair, key.metric.unit, of_rate) for pair in zip(lows, highs, strict=True)
    ]


def undefined_note(
    part: Callable[[Any], ClassifierResult],
    names: Sequence[Label],
    columns: Mapping[Key, list[str]],
) -> Note:
    """Why entries read n/a, in columns that have a line for each of the named parts."""
    return reasons_note(
        part(name).figure(str(key))._replace(title=key.heading)
        for key, texts in columns.items()
        for name, text in zip(names, texts, strict=True)
        if text == "n/a"
    )


def keys_of_totals(totals: Mapping[str, ClassifierResult], columns: Sequence[str]) -> list[str]:
    """The keys whose values a table's lines of totals show in these columns."""
    return [
        f"{name}_{column}"
        for name, total in totals.items()
        for column in columns
        if total.answers(Key.parse(column))
    ]


def _of_parts(
    result: ClassesResult[Any, Any] | GroupedResult[Any], keys: Sequence[str]
) -> Description:
    """`keys` add columns where the parts have them, and are otherwise listed one by one."""
    setup, totals = result.data.setup, _totals(result)
    macro = totals.get("macro")
    added = list(dict.fromkeys(column for key in keys if (column := column_of(result, key))))
    usual = headline(setup) if macro is None else shown(Shown.AVERAGED, setup.has_scores)
    columns = list(dict.fromkeys([*usual, *map(Key.parse, added)]))
    in_table = keys_of_totals(totals, added)
    apart = [
        key
        for key in keys
        if key not in (*in_table, *result.default_keys)
        and (not column_of(result, key) or result.answers(Key.parse(key)))
    ]
    blocks = _matrix(result) if isinstance(result, MatrixResult) else []
    blocks += _parts_table(result, columns, added)
    if isinstance(macro, CountsAverage):
        blocks.append(left_out_note(macro, [str(k) for k in columns if k.metric.in_averages]))
    reasons = {f.reason: f.title for f in map(result.figure, reversed(in_table)) if f.reason}
    blocks.append(Note("\n".join(f"{title}: n/a, since {why}." for why, title in reasons.items())))
    blocks.append(figure_table(map(result.figure, apart)))
    if isinstance(macro, Average):
        areas = _AREAS if macro.data.parts.counts.positives.any() else []
        blocks += [
            figure_table(map(macro.figure, areas), "Macro average"),
            curve_table(macro, "macro_"),
        ]
    return Description(_parts_summary(result), figures_of(result, [*in_table, *apart]), blocks)


def _totals(result: Named[Any]) -> dict[str, ClassifierResult]:
    """The results that stand in the lines below the parts."""
    names: Sequence[str] = AVERAGES if isinstance(result, ClassesResult) else ["pooled"]
    if isinstance(result, GroupedBinaryResult):
        names = "macro", "weighted", "pooled"
    return {name: getattr(result, name) for name in names}


def _parts_summary(result: ClassesResult[Any, Any] | GroupedResult[Any]) -> str:
    words = f"{spell.rows(result.count)}, {spell.counted(len(result), result.noun)}"
    if isinstance(result, ClassesResult):
        parts = result.data.parts
        if len(parts) < len(result):
            words += f" ({len(parts):,} seen)"
        for index in result.data.setup.unpooled:
            words += f"; the averages leave out {spell.name(result.data.setup.classes[index])}"
        if result.data.setup.exclusive and (missed := parts.missed.sum().item()):
            words += f"; {spell.rows(missed)} with no prediction, and so not in the matrix"
    return words


def _matrix(result: MatrixResult[Any, Any]) -> list[TextTable | Note]:
    def facts() -> dict[str, Any]:
        few = len(result) <= _MOST_IN_JSON_MATRIX
        return {"classes": result.classes, "matrix": result.matrix} if few else {}

    seen = result.data.part_classes
    whole = figure_table(result.figure(key) for key in result.whole_keys if key != "count")
    if len(seen) > _MOST_IN_PRINTED_MATRIX:
        return [Note(f"The matrix of {len(seen):,} classes is too large to print.", facts), whole]
    return [matrix_table(result.seen, result.matrix_of(seen).tolist(), facts), whole]


def _parts_table(
    result: ClassesResult[Any, Any] | GroupedResult[Any],
    columns: Sequence[Key],
    added: Sequence[str],
) -> list[TextTable | Note]:
    names: Sequence[Label]
    if isinstance(result, GroupedResult):
        names, each, sizes = result.groups, result.each, {"rows": result.each.count}
    else:
        names, each, sizes = result.seen, Datasets.of_parts(result.data.parts), {}
    if each.setup.is_binary:
        sizes["positives"] = each.parts.counts.positives
    first = slice(MOST_LINES)
    spelled = {key: column_texts(each, key, first) for key in columns}
    entries = [
        list(map(spell.name, names[first])),
        *(list(map(spell.amount, size[first].tolist())) for size in sizes.values()),
        *spelled.values(),
    ]
    lines = [*map(list, zip(*entries, strict=True)), *more(len(names) - MOST_LINES), []]
    for name, total in _totals(result).items():
        texts = (text_of(total.figure(str(k))) if total.answers(k) else "" for k in columns)
        size = spell.amount(total.data.count.item()) if name == "pooled" else ""
        lines.append([name, size, *[""] * (len(sizes) - 1), *texts])

    def facts() -> dict[str, Any]:
        return {"parts": records(result.to_columns() | result.to_columns(added))}

    heading = [result.noun, *sizes, *(key.heading for key in columns)]
    note = undefined_note(result.__getitem__, names[first], spelled)
    return [TextTable(heading, lines, facts=facts), note]


def records(columns: Mapping[str, Array]) -> list[dict[str, Any]]:
    """A dict for each row of a table."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in rows]


def size_in_words(result: GroupedResult[Any], count: int) -> str:
    """A group's `count` as a number of rows or, if they have weights, as their weight."""
    data = result.data
    return f"{count:,} {'in total weight' if data.is_weighted else spell.plural(data.setup.unit)}"
