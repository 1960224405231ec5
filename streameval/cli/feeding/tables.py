"""The chunks of the tables that a request names, and what the first of them show."""

import re
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from streameval.cli.feeding.request import Request, Shape
from streameval.cli.reading import cells
from streameval.cli.reading.chunks import Chunk, column_names, read_chunks
from streameval.cli.reading.columns import Columns, Header, Wanted
from streameval.cli.reading.joining.truth import JoinInput, TruthJoin
from streameval.cli.reading.labels import meaning
from streameval.cli.reading.paths import is_pipe
from streameval.cli.reading.remarks import Remarks
from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.inputs.numbers import are_probabilities, is_out_of_range

_MOST_HELD = 64  # chunks, while none has a prediction
_OTHER_FILE = (
    "For truth in another file, there are --truth, --qrels and --coco, and for CoNLL's tags --spans"
)


def table_chunks(
    request: Request, files: Sequence[str], remarks: Remarks
) -> Generator[Chunk, None, None]:
    """The predictions, each beside its truth."""
    flags, columns, options = request.task, request.columns, request.file_options
    outputs = [*columns["y_score"], *columns["y_pred"]]
    others = [*columns["group"], *columns["time"], *columns["sample_weight"]]
    flag = "--mean" if flags.mean else "--pred" if flags.pred else "--score"
    distinct = [(flag, name) for name in outputs]
    of_labels = [("--label", name) for name in request.labels]
    if flags.truth is None:
        advice = dict.fromkeys([*request.labels, *(outputs if files[1:] else ())], _OTHER_FILE)
        names, advice = [*request.labels, *outputs, *others], {} if flags.mean else advice
        wanted = Wanted(names, distinct=of_labels + distinct, advice=advice)
        return read_chunks(files, wanted, options, remarks)
    keys = [key.split("=", 1) for key in flags.on or ()]
    own, true = [key[0] for key in keys], [key[-1] for key in keys]
    whole = None if flags.score or flags.pred else "score"
    predictions = JoinInput(files, Wanted([*outputs, *own], others, distinct, whole), own)
    advice = dict.fromkeys(true, "If the key has another name here, pass --on OWN=TRUTHS")
    whole, advice["label"] = None if flags.label else "label", "Name the labels with --label"
    labels = Wanted([*request.labels, *true], others, of_labels, whole, advice, takes_flags=False)
    truth, checks_ids = JoinInput(flags.truth_files, labels, true), not (keys or flags.row_by_row)
    return TruthJoin(
        predictions, truth, request.labels, options, bool(flags.count_missed), checks_ids, remarks
    ).chunks()


def with_patterns_expanded(request: Request, files: Sequence[str]) -> Request:
    """Each pattern such as p_* replaced by the first file's columns that have no other use."""
    flags, given = request.task, [*chain(*request.columns_as_given.values())]

    def expanded(names: list[str] | None, files: Sequence[str]) -> list[str] | None:
        if not names or "*" not in "".join(names):
            return names
        if is_pipe(files[0]):
            raise InputError("a pattern of columns needs a file, and not a pipe: name each column")
        known = [name for name in given if "*" not in name and not flags.truth]
        header = column_names(files[0], Wanted(known), request.file_options)
        used, found = Header(given), []
        for name in names:
            pattern = re.escape(name).replace(r"\*", ".*")
            matches = [one for one in header if re.fullmatch(pattern, one) and one not in used]
            found += [name] if name in header or not matches else matches
        return found

    label = expanded(flags.label, flags.truth_files or files)
    score, pred = expanded(flags.score, files), expanded(flags.pred, files)
    return replace(request, task=replace(flags, label=label, score=score, pred=pred))


def with_shape(request: Request, chunks: Iterator[Chunk]) -> tuple[Shape, Iterator[Chunk]]:
    """The shape of the first rows that have a prediction, and all the chunks again."""
    held, columns = [], request.columns
    for chunk in islice(chunks, _MOST_HELD):
        held.append(chunk)
        if not lacks_prediction(chunk, columns).all():
            break
    if not held:
        length = max(len(request.class_names), len(request.labels))
        return Shape(length if length > 1 and not request.pairing else None), chunks
    is_plain = request.pairing == "columns" or request.task.mean
    shape = Shape(decimal=held[0].decimal) if is_plain else _shape_of(held[-1], request)
    # A chain would keep a list, and so its chunks, in memory to the end.
    return shape, chain(iter(held), chunks)


def _shape_of(chunk: Chunk, request: Request) -> Shape:
    scores, labels = request.columns["y_score"], request.columns["y_true"]
    lengths = chunk.numbers(scores[0]).shape[1:] if len(scores) == 1 else ()
    texts = chunk.texts(labels[0]).values
    length = lengths[0] if lengths else None
    shape = Shape(length, False, texts, chunk.numbered, chunk.decimal)
    if not (lengths or scores[1:]):
        return shape
    has_lists = not labels[1:] and any(
        cells.items(t) is not None and t not in scores for t in texts[:100]
    )
    flags = request.task
    if has_lists and chunk.size == 1 and length and flags.one_hot is None and not flags.classes:
        raise InputError(
            f"the table has one row, of lists. {cells.WHOLE_COLUMNS}. If it is one row of "
            "several labels, pass --no-one-hot"
        )
    rows = np.column_stack(list(map(chunk.numbers, scores))).astype(np.float64)
    rows = rows[np.isfinite(rows).all(axis=1)]
    marked = np.sum([_marked(chunk.texts(name)) for name in labels], axis=0)
    return shape._replace(
        labels_are_lists=has_lists,
        one_hot=np.unique(marked[marked == marked]).tolist() == [1],
        sums_to_one=bool(rows.any()) and are_probabilities(rows),
        leaves_unit_range=bool(is_out_of_range(rows).any()),
    )


def _marked(texts: cells.Texts) -> Array:
    """How many labels each field gives its row. NaN if it is missing."""

    def count(text: str) -> float:
        listed = cells.items(text)
        if listed is None and cells.is_missing(text):
            return np.nan
        return sum(meaning(item) != 0 for item in ([text] if listed is None else listed))

    return texts.each_row(list(map(count, texts.values)), float)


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
