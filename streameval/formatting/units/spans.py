"""The description of spans: a line for each type, as conlleval and seqeval print them."""

from collections.abc import Sequence
from typing import Any

from streameval.formatting import spell
from streameval.formatting.classifiers import column_of, column_texts, records, undefined_note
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
from streameval.metrics.keys import Key
from streameval.results.units.spans import SpansResult

_COLUMNS = "precision", "recall", "f1"


def description_of(result: SpansResult, keys: Sequence[str] = ()) -> Description:
    """`keys` add columns where each type has them, and are otherwise listed one by one."""
    asked = {key: column_of(result, key) for key in keys}
    added = [text for text in dict.fromkeys(asked.values()) if text and text != "accuracy"]
    columns = list(map(Key.parse, dict.fromkeys([*_COLUMNS, *added])))
    first, names, each = slice(MOST_LINES), result.classes, result.each
    counts = each.parts.counts
    sizes = counts.positives, counts.flagged, counts.tp
    spelled = {key: column_texts(each, key, first) for key in columns}
    entries = [
        map(spell.name, names[first]),
        *(map(spell.amount, size[first].tolist()) for size in sizes),
        *spelled.values(),
    ]
    lines = [*map(list, zip(*entries, strict=True)), *more(len(names) - MOST_LINES), []]
    overall = [result.figure(str(key)) for key in columns]
    lines.append(
        ["all", *(spell.amount(size.sum().item()) for size in sizes), *map(text_of, overall)]
    )
    for name, mean in ("macro", result.macro), ("weighted", result.weighted):
        texts = (text_of(mean.figure(str(key))) if mean.answers(key) else "" for key in columns)
        lines.append([name, *[""] * len(sizes), *texts])

    def facts() -> dict[str, Any]:
        parts = records(result.to_columns() | result.to_columns(added))
        return {"tokens": result.tokens, "parts": parts}

    heading = [result.noun, "true", "predicted", "right", *(key.heading for key in columns)]
    apart = [key for key in keys if asked[key] not in added and key not in result.default_keys]
    accuracy = result.figure("accuracy")._replace(title="token accuracy")
    has_reasons = any(figure.reason for figure in overall)
    blocks: list[TextTable | Note] = [
        TextTable(heading, lines, facts=facts),
        reasons_note(overall)
        if has_reasons
        else undefined_note(result.__getitem__, names[first], spelled),
        figure_table([accuracy, *map(result.figure, apart)]),
    ]
    summary = f"{spell.rows(result.count, 'sentence')}, {spell.counted(result.tokens, 'token')}"
    if result.scheme:
        summary += f", strict {result.scheme}"
    return Description(summary, figures_of(result, keys), blocks)
