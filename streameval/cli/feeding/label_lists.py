"""A list of labels in each field, as a matrix with a column for each label."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from streameval.cli.reading import cells
from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.columns import fold
from streameval.cli.reading.labels import LabelReader
from streameval.errors import InputError, warn
from streameval.inputs.arrays import Array, describe, first
from streameval.inputs.labels import Label, listing

_FEW_ROWS = 10


def label_matrix(
    chunk: Chunk, name: str, classes: Sequence[Label], reader: LabelReader, kept: Array
) -> Array:
    """A list has a 0 or 1 for each of the classes, or else the names of those that apply."""
    texts, positions = chunk.texts(name), {fold(str(c)): at for at, c in enumerate(classes)}
    matrix = np.zeros((len(texts.values), len(classes)), object)
    for at in np.unique(texts.indices[kept]).tolist():
        items = cells.items(text := texts.values[at])
        marks = list(map(reader.label, items or ()))
        if items is None and reader.label(text) is None:
            matrix[at] = None
        elif len(marks) == len(classes) and all(map(reader.is_expected, marks)):
            matrix[at] = marks
        # Numbers are never taken as names, since [0, 1] would then have two meanings.
        elif items is not None and all(
            fold(i) in positions and reader.number(i) is None for i in items
        ):
            matrix[at, [positions[fold(item)] for item in items]] = 1
        else:
            fault = f"{describe(text)} is not a list of a 0 or 1 for each of {len(classes)} scores"
            if isinstance(classes[0], str):
                fault += f", nor one of names among {listing(classes)}"
            if any(isinstance(mark, str) for mark in marks):
                fault += ". To give the names, in the order of the scores, pass --classes"
            elif items and not all(map(reader.is_expected, marks)):
                fault += ". Numbers are never read as the labels that apply: write their names"
            raise InputError(f"{chunk.place(first((texts.indices == at) & kept), name)}: {fault}")
    is_plain = all(type(mark) is int and abs(mark) < 2**63 for mark in set(matrix.flat))
    return np.asarray((matrix.astype(np.int64) if is_plain else matrix)[texts.indices])


def hint_at_other_task(sizes: Counter[int]) -> None:
    """Warn if the lists were hardly meant as multilabel. `sizes` counts rows by their labels."""
    if sizes.total() == 1:
        warn(f"the table has one row, whose lists were read as multilabel. {cells.WHOLE_COLUMNS}")
    elif sizes[1] == sizes.total() >= _FEW_ROWS:
        warn(
            "every row has exactly one label, but lists are read as multilabel, where each score "
            "is held against --threshold. For multiclass, save each row's class, as argmax gives it"
        )
