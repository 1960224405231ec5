"""The chunks of the tables that a request names, and what the first of them show."""

from collections.abc import Generator, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from streameval.cli.feeding.request import Request, Shape
from streameval.cli.reading import cells
from streameval.cli.reading.chunks import Chunk, read_chunks
from streameval.cli.reading.columns import Columns, Wanted
from streameval.cli.reading.joining.truth import JoinInput, TruthJoin
from streameval.cli.reading.remarks import Remarks
from streameval.inputs.arrays import Array

_MOST_HELD = 64  # chunks, while none has a prediction
_OTHER_FILE = "For truth in another file, there are --truth and --qrels"


def table_chunks(
    request: Request, files: Sequence[str], remarks: Remarks
) -> Generator[Chunk, None, None]:
    """The predictions, each beside its truth."""
    flags, columns, options = request.task, request.columns, request.file_options
    outputs = [*columns["y_score"], *columns["y_pred"]]
    others = [*columns["group"], *columns["time"], *columns["sample_weight"]]
    distinct = [("--score" if flags.pred is None else "--pred", name) for name in outputs]
    of_labels = [("--label", name) for name in request.labels]
    if flags.truth is None:
        advice = dict.fromkeys([*request.labels, *(outputs if files[1:] else ())], _OTHER_FILE)
        names = [*request.labels, *outputs, *others]
        wanted = Wanted(names, distinct=of_labels + distinct, advice=advice)
        return read_chunks(files, wanted, options, remarks)
    keys = flags.on or []
    whole = None if flags.score or flags.pred else "score"
    predictions = JoinInput(files, Wanted([*outputs, *keys], others, distinct, whole))
    whole, advice = None if flags.label else "label", {"label": "Name the labels with --label"}
    labels = Wanted([*request.labels, *keys], others, of_labels, whole, advice, takes_flags=False)
    truth, count_missed = JoinInput(flags.truth_files, labels), bool(flags.count_missed)
    return TruthJoin(
        predictions, truth, request.labels, keys, options, count_missed, remarks
    ).chunks()


def with_shape(request: Request, chunks: Iterator[Chunk]) -> tuple[Shape, Iterator[Chunk]]:
    """The shape of the first rows that have a prediction, and all the chunks again."""
    if request.pairing == "columns":
        return Shape(), chunks
    held, columns = [], request.columns
    for chunk in islice(chunks, _MOST_HELD):
        held.append(chunk)
        if not lacks_prediction(chunk, columns).all():
            break
    if not held:
        length = max(len(request.class_names), len(request.labels))
        return Shape(length if length > 1 else None), chunks
    # A chain would keep a list, and so its chunks, in memory to the end.
    return _shape_of(held[-1], columns), chain(iter(held), chunks)


def _shape_of(chunk: Chunk, columns: Columns) -> Shape:
    scores, labels = columns["y_score"], columns["y_true"]
    lengths = chunk.numbers(scores[0]).shape[1:] if len(scores) == 1 else ()
    texts = chunk.texts(labels[0]).values
    has_lists = len(labels) == 1 and bool(lengths or scores[1:])
    has_lists = has_lists and any(
        cells.items(t) is not None and t not in scores for t in texts[:100]
    )
    return Shape(lengths[0] if lengths else None, has_lists, texts, chunk.numbered)


def lacks_prediction(chunk: Chunk, columns: Columns) -> Array:
    """Flag the rows in which every score, or the predicted label, is empty or NA."""
    lacking = np.ones(chunk.size, bool)
    for name in columns["y_score"]:
        numbers = chunk.numbers(name)
        lacking &= np.asarray(numbers != numbers).reshape(chunk.size, -1).all(axis=1)
    for name in *columns["y_score"], *columns["y_pred"]:
        if lacking.any():
            lacking[lacking] = chunk.take(lacking).is_missing(name)
    return lacking
