"""From a chunk of a table to the arguments of an accumulator's `update` and `add_missed`."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.tasks.multilabel import Multilabel
from streameval.cli.feeding import pairing
from streameval.cli.feeding.found_names import FoundClasses, FoundGroups, commonest_spellings
from streameval.cli.feeding.label_lists import label_matrix
from streameval.cli.feeding.request import Request, Shape, choose_task
from streameval.cli.feeding.tables import lacks_prediction
from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.refusals import located, refusal
from streameval.cli.reading.skipping import Skipped
from streameval.errors import InputError, Problem, RowError
from streameval.inputs.arrays import Array, describe, first, to_array
from streameval.inputs.labels import Label


class RowBatch(NamedTuple):
    """A row that is neither `scored` nor `missed` is skipped."""

    truth: dict[str, Array]  # y_true, and any sample_weight, group and time
    outputs: list[dict[str, Array]]  # y_score or y_pred, for each of the request's models
    scored: Array
    missed: Array


class BatchReader:
    """Reads fields as a request and the shape of the first rows say, and notes what it met.

    Groups, and classes that were not declared, come as codes: see `found_names`.
    """

    def __init__(self, request: Request, shape: Shape, skipped: Skipped) -> None:
        request = request if shape.numbered else request.in_order_of_names()
        self.request, self.shape, self.skipped = request, shape, skipped
        self.task, self.labels = choose_task(request, shape)
        self.rows = 0  # that count
        self.groups = FoundGroups()
        self.classes = None if self.labels.known else FoundClasses(self.labels)
        self._columns = request.columns
        self._dealt = 0  # the rows that were put in buckets

    def read(self, chunk: Chunk) -> RowBatch:
        columns, labels = self._columns, self.labels
        if self.request.task.mean:
            return self._values(chunk)
        self._check_shape(chunk)
        counts_missed = self.request.task.count_missed
        missed = lacks_prediction(chunk, columns) if counts_missed else np.zeros(chunk.size, bool)
        kept = self.skipped.keep(chunk, labels, missed)
        scored = kept & ~missed
        with located(chunk, columns, None):
            truth = self._labels_of(chunk, kept, scored)
        predicted = {name: truth.pop(name) for name in truth.keys() - {"y_true"}}
        outputs = [
            {"y_score": self._scores(chunk, scores)} if scores else predicted
            for scores in self.request.models
        ]
        truth |= self._beside(chunk, kept)
        ignored = labels.is_ignored(truth["y_true"])
        self.skipped.remarks.add("--ignore left out {rows}", np.count_nonzero(kept & ignored))
        if missed.any():
            missed = self._that_count(truth["y_true"], missed & kept & ~ignored)
        self.rows += int(np.count_nonzero((scored & ~ignored) | missed))
        return RowBatch(truth, outputs, scored, missed)

    def _values(self, chunk: Chunk) -> RowBatch:
        """For --mean. True and false are 1 and 0, as a benchmark may write its grades so."""
        names = self._columns["y_score"]
        each = [chunk.with_answers(name) for name in names]
        kept = self.skipped.keep(chunk)
        for name, values in zip(names, each, strict=True):
            if (lacking := kept & (values != values).reshape(chunk.size, -1).any(axis=1)).any():
                raise refusal(chunk, first(lacking), name, "missing_number", "is not a number")
        self.rows += int(np.count_nonzero(kept))
        outputs = [{"y_true": values} for values in each]
        return RowBatch(self._beside(chunk, kept), outputs, kept, np.zeros(chunk.size, bool))

    def _beside(self, chunk: Chunk, kept: Array) -> dict[str, Array]:
        """Each row's weight, time and group, where the request has such."""
        columns, found = self._columns, {}
        for name in columns["sample_weight"]:
            found["sample_weight"] = chunk.numbers(name)
        for name in columns["time"]:
            found["time"] = chunk.times(name, self.request.time_format)
        if columns["group"]:
            found["group"] = self.groups.column({n: chunk.texts(n) for n in columns["group"]})
        if self.request.in_folds:
            found["time"] = pairing.buckets_of(self._numbered(chunk, kept), pairing.FOLDS)
        elif self.request.pairing and not columns["group"]:
            found["group"] = pairing.buckets_of(self._numbered(chunk, kept), pairing.BUCKETS)
        return found

    def _numbered(self, chunk: Chunk, kept: Array) -> Array:
        """A number that each row has for both models: that of its truth, or else its place.

        Skipped rows take no place. If two files differ in order, the folds pair nothing, and are
        still sound.
        """
        if self.request.pairing == "truth":
            return chunk.joined[self._columns["y_true"][0]][1].rows
        places: Array = self._dealt + kept.cumsum()
        self._dealt = int(places[-1])
        return places

    def _labels_of(self, chunk: Chunk, kept: Array, scored: Array) -> dict[str, Array]:
        columns, labels = self._columns, self.labels
        if self.classes:
            return self.classes.columns(chunk, columns, kept, scored)

        def read(argument: str) -> Array:
            return _side_by_side([labels.column(chunk.texts(n), kept) for n in columns[argument]])

        classes = getattr(self.task, "classes", ())
        if self.shape.labels_are_lists:
            true = label_matrix(chunk, columns["y_true"][0], classes, labels, kept)
        else:
            true = read("y_true")
        if true.ndim > 1 and not isinstance(self.task, Multilabel):
            _require_flags("y_true", true, kept)
            if (odd := ((true == 1).sum(axis=1) != 1) & kept).any():
                fault = (
                    "is in a row that has not exactly one label: for multilabel, pass --no-one-hot"
                )
                raise RowError("y_true", (first(odd), 0), fault)
            true = to_array("classes", classes)[(true == 1).argmax(axis=1)]
        if not columns["y_pred"]:
            return {"y_true": true}
        if true.ndim == 1:
            return {"y_true": true, "y_pred": read("y_pred")}
        _require_flags("y_pred", predicted := read("y_pred"), scored)
        return {"y_true": true, "y_score": predicted == 1}

    def _scores(self, chunk: Chunk, names: Sequence[str]) -> Array:
        scores = _side_by_side(list(map(chunk.numbers, names)))
        if self.shape.list_length and scores.ndim == 1:  # no row here has a list
            return np.full((chunk.size, self.shape.list_length), np.nan)
        return -scores if self.request.task.lower_is_positive else scores

    def _that_count(self, true: Array, missed: Array) -> Array:
        """Of the rows that have no prediction, all but the negatives of a binary task."""
        negative, remarks = np.zeros(len(missed), bool), self.skipped.remarks
        if isinstance(self.task, Binary):
            negative[missed] = list(map(self.labels.could_be_negative, true[missed].tolist()))
        remarks.add("skipped {rows} with a negative label and no score", negative.sum())
        remarks.add("counted {rows} with no prediction as missed", (missed & ~negative).sum())
        return missed & ~negative

    def _check_shape(self, chunk: Chunk) -> None:
        scores, before = self._columns["y_score"], self.shape.list_length
        for name in *scores, *self._columns["sample_weight"]:
            numbers = chunk.numbers(name)
            if numbers.ndim > 1 and list(scores) != [name]:
                raise InputError(
                    f"column {describe(name)} holds lists, so it must be the only --score. "
                    "To compare two such columns, eval each with --save, and compare the states"
                )
            length = numbers.shape[1] if numbers.ndim > 1 else None
            if name in scores and length != before and (numbers == numbers).any():
                raise InputError(
                    f"{chunk.place(0, name)}: from here the rows have {length or 1} scores, "
                    f"and before they had {before or 1}"
                )

    def absorb(self, other: Self) -> dict[str, dict[Label, Label]]:
        """Note what another reader met. Returns the codes here of its labels and its groups."""
        self.rows += other.rows
        self.skipped.absorb(other.skipped)
        self.labels.spellings += other.labels.spellings
        labels = self.classes.absorb(other.classes) if self.classes and other.classes else {}
        return {"labels": labels, "groups": self.groups.adopt(other.groups)}

    def label_names(self) -> dict[Label, Label]:
        """After the last row: the name of each label that its batches did not call by that name."""
        names = self.classes.names() if self.classes else commonest_spellings(self.labels.spellings)
        return names if any(code != name for code, name in names.items()) else {}


def _require_flags(argument: str, matrix: Array, rows: Array) -> None:
    for row, column in np.argwhere((matrix != 0) & (matrix != 1) & rows[:, None])[:1].tolist():
        raise RowError(argument, (row, column), Problem("bad_truth", "is neither 0 nor 1"))


def _side_by_side(columns: list[Array]) -> Array:
    return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)
