"""How the rows of tables reach an accumulator."""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import Any, Self, cast

import numpy as np

from streameval.accumulators.base import Accumulator
from streameval.accumulators.missed import as_missed
from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.tasks.multilabel import Multilabel
from streameval.accumulators.wrappers.grouped import Grouped
from streameval.accumulators.wrappers.nested import group_names, rename
from streameval.accumulators.wrappers.window import Window
from streameval.cli.feeding.found_names import FoundClasses, FoundGroups, commonest_spellings
from streameval.cli.feeding.label_lists import hint_at_other_task, label_matrix
from streameval.cli.feeding.request import Request, Shape, choose_task
from streameval.cli.reading import cells, truth
from streameval.cli.reading.chunks import Chunk, read_chunks
from streameval.cli.reading.columns import Wanted
from streameval.cli.reading.refusals import in_chunk
from streameval.cli.reading.skipping import Skipped
from streameval.errors import InputError, warn
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label
from streameval.inputs.times import EARLIEST, LATEST, duration_text, read_duration

_MOST_WAITING = 64
_OTHER_FILE = "If the truth is in another file, pass that file with --truth"
_STACKED = "Files are stacked, not joined: if one holds the truth, pass it with --truth"


class Evaluation:
    """Reads files into one accumulator. The first rows that have a prediction decide the task."""

    _has_buckets = False

    def __init__(self, request: Request, negative: Label | None = None) -> None:
        request.check()
        self.request, self._columns = request, request.columns
        self.skipped = Skipped(request.file_options.drop_missing, self._columns, negative)
        self._shape: Shape | None = None
        self._waiting: list[Chunk] = []  # until the shape is known
        self._groups = FoundGroups()
        self._list_sizes: Counter[int] = Counter()  # rows, by how many labels their list has

    def _start(self, shape: Shape) -> None:
        self._shape = shape
        self._task, self._reader, self._matching = choose_task(self.request, shape)
        self._classes = None if self._reader.known else FoundClasses(self._reader)
        self._total, self._missed = self._empty(), self._empty()
        self._any_missed = False

    def _empty(self) -> Any:
        request = self.request
        total: Any = self._task.copy()
        if request.by or self._has_buckets:
            total = Grouped(total, max_groups=request.max_groups)
        if request.step is not None:
            # A span that holds every time there is, so that the whole file is kept.
            step = read_duration("--step", request.step)
            span = duration_text((LATEST // step - EARLIEST // step + 1) * step)
            total = Window(total, span=span, step=request.step, max_future=None)
        return total

    def read(self, files: Sequence[str], on_rows: Callable[[int], None]) -> None:
        with closing(self._chunks(files)) as chunks:
            for chunk in chunks:
                self._waiting.append(chunk)
                is_blank = self._shape is None and self._lacks_prediction(chunk).all()
                if not is_blank or len(self._waiting) >= _MOST_WAITING:
                    self.catch_up()
                on_rows(chunk.size)

    def catch_up(self) -> None:
        """Count the rows that wait, in the shape of the latest."""
        waiting, self._waiting = self._waiting, []
        if self._shape is None:
            self._start(self._shape_of(waiting[-1]) if waiting else self._shape_of_no_rows())
        for chunk in waiting:
            self._add(chunk)

    def _chunks(self, files: Sequence[str]) -> Generator[Chunk, None, None]:
        request, flags, columns = self.request, self.request.task, self._columns
        outputs = [*columns["y_score"], *columns["y_pred"]]
        others = [*columns["group"], *columns["time"], *columns["sample_weight"]]
        distinct = [("--score" if flags.pred is None else "--pred", name) for name in outputs]
        of_labels = [("--label", name) for name in request.labels]
        if flags.truth is None:
            advice = dict.fromkeys(outputs, _STACKED) if files[1:] else {}
            advice |= dict.fromkeys(request.labels, _OTHER_FILE)
            names = [*request.labels, *outputs, *others]
            wanted = Wanted(names, distinct=of_labels + distinct, advice=advice)
            return read_chunks(files, wanted, request.file_options, self.skipped.remarks)
        keys = flags.on or []
        whole = None if flags.score or flags.pred else "score"
        predictions = Wanted([*outputs, *keys], others, distinct, whole)
        whole = None if flags.label else "label"
        advice = {} if flags.label else {"label": "Name each column of labels with --label"}
        labels = Wanted(
            [*request.labels, *keys], others, of_labels, whole, advice, takes_flags=False
        )
        join = truth.Join(
            truth.Table(files, predictions),
            truth.Table(flags.truth_files, labels),
            request.labels,
            keys,
            request.file_options,
            bool(flags.count_missed),
            self.skipped.remarks,
        )
        return join.chunks()

    def _shape_of(self, chunk: Chunk) -> Shape:
        scores, labels = self._columns["y_score"], self._columns["y_true"]
        lengths = chunk.numbers(scores[0]).shape[1:] if len(scores) == 1 else ()
        texts = chunk.texts(labels[0]).values
        has_lists = len(labels) == 1 and bool(lengths or scores[1:])
        has_lists = has_lists and any(
            cells.items(t) is not None and t not in scores for t in texts[:100]
        )
        return Shape(lengths[0] if lengths else None, has_lists, texts, chunk.numbered)

    def _shape_of_no_rows(self) -> Shape:
        lengths = len(self.request.class_names), len(self.request.labels)
        return Shape(max(lengths) if max(lengths) > 1 else None)

    def _lacks_prediction(self, chunk: Chunk) -> Array:
        lacking = np.ones(chunk.size, bool)
        for name in self._columns["y_score"]:
            numbers = chunk.numbers(name)
            lacking &= np.asarray(numbers != numbers).reshape(chunk.size, -1).all(axis=1)
        for name in *self._columns["y_score"], *self._columns["y_pred"]:
            if lacking.any():
                lacking[lacking] = chunk.take(lacking).is_missing(name)
        return lacking

    @property
    def is_undecided(self) -> bool:
        """Whether rows yet to come will decide the task, or which label is the negative one."""
        if self._shape is None:
            return True
        is_guessing = self.request.file_options.drop_missing and self._reader.lacks_negative
        return is_guessing and self.skipped.negative is None

    def blank(self) -> "Evaluation":
        """An evaluation with no rows, which reads fields as this one does."""
        assert self._shape
        twin = Evaluation(self.request, self.skipped.negative)
        twin._start(self._shape)
        return twin

    def absorb(self, other: Self) -> None:
        labels = None
        if self._classes and other._classes:
            labels = self._classes.adopt(other._classes)
            self._classes.absorb(other._classes)
        groups = self._groups.adopt(other._groups)
        for own, more in (self._total, other._total), (self._missed, other._missed):
            if labels or groups:
                rename(more, labels=labels, groups=groups)
            own += more
        self._any_missed |= other._any_missed
        self._list_sizes += other._list_sizes
        self.skipped.absorb(other.skipped)
        self._reader.numbers_read |= other._reader.numbers_read
        self._reader.spellings += other._reader.spellings

    def finish(self) -> Accumulator:
        """The accumulator, once all the rows are read."""
        return self._finished(self._total)

    def _finished(self, total: Any) -> Accumulator:
        if self._any_missed:
            total += as_missed(self._missed)
        spellings = commonest_spellings(self._reader.spellings)
        labels = self._classes.names() if self._classes else spellings
        groups = self._groups.names(group_names(total))
        if groups or any(code != name for code, name in labels.items()):
            rename(total, labels=labels, groups=groups)
        return cast(Accumulator, total)

    def messages(self) -> list[str]:
        """What to tell of how the rows were read. Warns if that was a guess."""
        assert self._shape
        hint_at_other_task(self._list_sizes)
        told, matching = self.skipped.messages(), self._matching
        if matching and matching.rule and (self._reader.numbers_read or not matching.numbered):
            told.append(matching.rule)
        elif self._reader.numbers_read and not self._shape.list_length:
            scores = self._columns["y_score"]
            warn(
                "integer labels were read as positions from 0, so 0 is column "
                f"{describe(scores[0])}. If that is wrong, pass --classes"
                + ". If the columns are two models, use `streameval compare`"
                * (len(scores) == 2)
            )
        return told

    def _add(self, chunk: Chunk) -> None:
        self._check_shape(chunk)
        missed = self._lacks_prediction(chunk) if self.request.task.count_missed else None
        kept = self.skipped.keep(chunk, self._reader, missed)
        if self._matching and self._matching.counts_from_one:
            # Dropping the rows of the last class would hide that every class is off by one.
            texts, last = chunk.texts(self._columns["y_true"][0]), len(self._reader.known)
            kept |= texts.each_row([self._reader.number(t) == last for t in texts.values], bool)
        scored = kept if missed is None else kept & ~missed
        with in_chunk(chunk, self._columns, self.request.time_format, self._reader):
            given = self._arguments(chunk, kept, scored)
            if missed is not None and (missed & kept).any():
                self._add_missed(given, missed & kept)
        if scored.any():
            self._update(chunk, given, None if scored.all() else scored)

    def _arguments(self, chunk: Chunk, kept: Array, scored: Array) -> dict[str, Any]:
        """Those of `update`, apart from the mask."""
        columns, reader = self._columns, self._reader
        assert self._shape
        given: dict[str, Any] = {}
        if self._classes:
            given = self._classes.columns(chunk, columns, kept, scored)
        elif self._shape.labels_are_lists:
            classes = list(cast(Multilabel, self._task).classes)
            given["y_true"] = label_matrix(chunk, columns["y_true"][0], classes, reader, kept)
            self._list_sizes.update((given["y_true"][kept] == 1).sum(axis=1).tolist())
        else:
            for argument in filter(columns.get, ("y_true", "y_pred")):
                labels = [reader.column(chunk.texts(name), kept) for name in columns[argument]]
                given[argument] = _side_by_side(labels)
        for argument in filter(columns.get, ("y_score", "sample_weight")):
            given[argument] = _side_by_side(list(map(chunk.numbers, columns[argument])))
        if self._shape.list_length and given["y_score"].ndim == 1:  # no row here has a list
            given["y_score"] = np.full((chunk.size, self._shape.list_length), np.nan)
        if columns["group"]:
            given["group"] = self._groups.column({n: chunk.texts(n) for n in columns["group"]})
        for name in columns["time"]:
            given["time"] = chunk.times(name, self.request.time_format)
        ignored = kept & reader.is_ignored(given["y_true"])
        self.skipped.remarks.add("--ignore left out {rows}", int(np.count_nonzero(ignored)))
        return given

    def _update(self, chunk: Chunk, given: dict[str, Any], mask: Array | None) -> None:
        can_miss = not any(getattr(self._task, name, False) for name in ("per_row", "confidence"))
        with in_chunk(chunk, self._columns, self.request.time_format, self._reader, can_miss):
            self._total.update(**given, mask=mask)

    def _add_missed(self, given: dict[str, Any], missed: Array) -> None:
        """The rows go to an accumulator of their own, whose predictions will be thrown away."""
        true, remarks = given["y_true"], self.skipped.remarks
        missed = missed & ~self._reader.is_ignored(true)
        if isinstance(self._task, Binary):
            is_negative = np.vectorize(self._reader.could_be_negative, [bool])
            negative = missed.copy()
            negative[missed] = is_negative(true[missed].astype(object))
            remarks.add("skipped {rows} with a negative label and no score", int(negative.sum()))
            missed = missed & ~negative
        remarks.add("counted {rows} with no prediction as missed", int(missed.sum()))
        output = (
            {"y_pred": true} if "y_pred" in given else {"y_score": np.zeros(given["y_score"].shape)}
        )
        self._missed.update(**given | output, mask=missed)
        self._any_missed = True

    def _check_shape(self, chunk: Chunk) -> None:
        assert self._shape
        scores, before = self._columns["y_score"], self._shape.list_length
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


def _side_by_side(columns: list[Array]) -> Array:
    return columns[0] if len(columns) == 1 else np.stack(columns, axis=1)
