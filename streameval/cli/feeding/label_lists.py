"""A list of labels in each field, as a matrix with a column for each label."""

from collections.abc import Sequence

import numpy as np

from streameval.cli.reading import cells
from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.labels import LabelReader
from streameval.cli.reading.refusals import refusal
from streameval.inputs.arrays import Array, first
from streameval.inputs.column_order import caseless
from streameval.inputs.labels import Label, listing


def label_matrix(
    chunk: Chunk, name: str, classes: Sequence[Label], reader: LabelReader, kept: Array
) -> Array:
    """A list has a 0 or 1 for each of the classes, or else the names of those that apply."""
    texts, positions = chunk.texts(name), {caseless(str(c)): at for at, c in enumerate(classes)}
    matrix = np.zeros((len(texts.values), len(classes)), object)
    for at in np.unique(texts.indices[kept]).tolist():
        items = cells.items(text := texts.values[at])
        flags = list(map(reader.label, items or ()))
        if items is None and reader.label(text) is None:
            matrix[at] = None
        elif len(flags) == len(classes) and all(map(reader.is_expected, flags)):
            matrix[at] = flags
        # Numbers are never taken as names, since [0, 1] would then have two meanings.
        elif items is not None and all(
            caseless(i) in positions and reader.number(i) is None for i in items
        ):
            matrix[at, [positions[caseless(item)] for item in items]] = 1
        else:
            fault = f"is not a list of a 0 or 1 for each of {len(classes)} scores"
            if isinstance(classes[0], str):
                fault += f", nor one of names among {listing(classes)}"
            raise refusal(chunk, first((texts.indices == at) & kept), name, "bad_labels", fault)
    is_plain = all(type(flag) is int and abs(flag) < 2**63 for flag in set(matrix.flat))
    return np.asarray((matrix.astype(np.int64) if is_plain else matrix)[texts.indices])
