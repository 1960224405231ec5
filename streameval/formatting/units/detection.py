"""The description of a detector: COCO's figures, and a line for each class."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.formatting import spell
from streameval.formatting.classifiers import column_of, column_texts, records, undefined_note
from streameval.formatting.description import (
    Description,
    Note,
    TextTable,
    figure_table,
    figures_of,
    more,
)
from streameval.metrics.families.detection import TRUE_BOXES
from streameval.metrics.keys import Key, headline
from streameval.results.units.detection import BoxesResult, DetectionResult

_MOST_CLASSES = 100  # COCO's 80 fit


def description_of(result: BoxesResult, keys: Sequence[str] = ()) -> Description:
    figures = figures_of(result, keys)
    blocks: list[TextTable | Note] = [figure_table(figures())]
    sizes = [spell.rows(result.count, "image"), spell.counted(result.true_boxes, "true box")]
    if isinstance(result, DetectionResult):
        blocks += _classes(result, keys)
        sizes.append(spell.counted(len(result), "class"))
    return Description(", ".join(sizes), figures, blocks)


def _classes(result: DetectionResult, keys: Sequence[str]) -> list[TextTable | Note]:
    """`keys` add columns."""
    added = [column for key in keys if key != "count" and (column := column_of(result, key))]
    columns = dict.fromkeys([Key(TRUE_BOXES), *headline(result.data.setup), *map(Key.parse, added)])
    classes, has_truth = result.classes, result.data.boxes.true_boxes() > 0
    listed = np.flatnonzero(has_truth)[:_MOST_CLASSES]
    names = [classes[at] for at in listed.tolist()]
    spelled = {key: column_texts(result.each, key, listed) for key in columns}
    lines = [*map(list, zip(map(spell.name, names), *spelled.values(), strict=True))]
    lines += more(int(has_truth.sum()) - len(lines))
    absent = [classes[at] for at in np.flatnonzero(~has_truth).tolist()]

    def facts() -> dict[str, Any]:
        return {"parts": records(result.to_columns() | result.to_columns(added))}

    return [
        TextTable(["class", *(key.heading for key in columns)], lines, facts=facts),
        undefined_note(result.__getitem__, names, spelled),
        Note(f"No true box, so left out of the means: {spell.names(absent)}." if absent else ""),
    ]
