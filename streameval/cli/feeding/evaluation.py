"""Feeding the rows of tables to accumulators."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from streameval.accumulators.base import Accumulator
from streameval.accumulators.wrappers.grouped import Grouped
from streameval.accumulators.wrappers.nested import (
    declare_background,
    group_names,
    intake_of,
    rename,
)
from streameval.accumulators.wrappers.window import Window
from streameval.cli import output
from streameval.cli.feeding.batches import BatchReader
from streameval.cli.feeding.coco import judge_results
from streameval.cli.feeding.conll import read_sentences
from streameval.cli.feeding.jobs import on_workers
from streameval.cli.feeding.pairing import FOLDS
from streameval.cli.feeding.request import Request, Shape
from streameval.cli.feeding.tables import table_chunks, with_patterns_expanded, with_shape
from streameval.cli.options import refuse_unused
from streameval.cli.reading.chunks import Chunk
from streameval.cli.reading.paths import is_pipe
from streameval.cli.reading.refusals import located
from streameval.cli.reading.skipping import Skipped
from streameval.errors import InputError, MergeError
from streameval.inputs.labels import Label, listing
from streameval.inputs.times import EARLIEST, LATEST, duration_text, read_duration

Progress = Callable[[int], None]


def evaluate_tables(request: Request, files: Sequence[str], jobs: int = 1) -> list[Accumulator]:
    """An accumulator for each of the request's models. Tells how the rows were read."""
    if request.task.coco is not None:
        return [judge_results(request, files)]
    refuse_unused(
        "a table: it needs --coco", iou=request.task.iou, max_detections=request.task.max_detections
    )
    request = with_patterns_expanded(request, files)
    if request.task.spans:
        return [read_sentences(request, files)]
    request.check()
    can_read_again = not any(map(is_pipe, [*files, *request.task.truth_files]))
    read: Callable[..., tuple[BatchReader, list[Any]]] = _read
    if jobs > 1 and files[1:] and can_read_again and not request.task.truth:
        read = partial(_read_in_parallel, jobs=jobs)
    with output.progress("rows") as advance:
        reader, totals = read(request, files, None, advance)
        if (negative := reader.skipped.better_negative) is not None and can_read_again:
            reader, totals = read(request, files, negative, advance)
    reader.skipped.check()
    if request.task.positive is None and (other := reader.skipped.negative) not in (None, 0, -1):
        raise InputError(
            f"the labels are 1 and {other}, and 1 is taken to be positive only beside 0 or -1. "
            "Name the positive label with --positive"
        )
    messages = reader.skipped.messages()
    if not reader.rows and not request.may_be_empty:
        raise reader.skipped.no_rows()
    if request.task.lower_is_positive:
        messages.append("the scores were negated, and so are the thresholds of figures and states")
    labels = reader.label_names()
    for total in totals:
        if (groups := reader.groups.names(group_names(total))) or labels:
            rename(total, labels=labels, groups=groups)
        if reader.classes and request.task.background is not None:
            declare_background(total, request.background_among(intake_of(total).labels.names))
    for message in messages:
        output.tell(message)
    return totals


def _read(
    request: Request,
    files: Sequence[str],
    negative: Label | None,
    on_rows: Progress = lambda _: None,
    shape: Shape | None = None,
) -> tuple[BatchReader, list[Any]]:
    skipped = Skipped(request.file_options.drop_missing, request.columns, negative)
    with closing(table_chunks(request, files, skipped.remarks)) as opened:
        shape, chunks = (shape, opened) if shape else with_shape(request, opened)
        reader = BatchReader(request, shape, skipped)
        totals = [_empty(request, reader.task) for _ in request.models]
        for chunk in chunks:
            _feed(totals, reader, chunk)
            on_rows(chunk.size)
    return reader, totals


def _empty(request: Request, task: Any) -> Any:
    total = task.copy()
    if request.by or request.pairing:
        total = Grouped(total, max_groups=request.max_groups)
    if request.in_folds:
        total = Window(total, span=f"{FOLDS}s", step="1s")
    if request.step is not None:
        # A span that holds every time there is, so that the whole file is kept.
        step = read_duration("--step", request.step)
        span = duration_text((LATEST // step - EARLIEST // step + 1) * step)
        total = Window(total, span=span, step=request.step, max_future=None)
    return total


def _feed(totals: list[Any], reader: BatchReader, chunk: Chunk) -> None:
    request = reader.request
    truth, outputs, scored, missed = reader.read(chunk)
    for total, scores, predicted in zip(totals, request.models, outputs, strict=True):
        with located(
            chunk, request.columns | {"y_score": scores, "values": scores}, request.time_format
        ):
            if scored.any():
                given = truth | predicted
                total.update(given.pop("y_true"), **given, mask=None if scored.all() else scored)
            if missed.any():
                total.add_missed(**truth, mask=missed)


def _read_in_parallel(
    request: Request, files: Sequence[str], negative: Label | None, on_rows: Progress, jobs: int
) -> tuple[BatchReader, list[Any]]:
    """Gives what `_read` does. The first rows decide how every worker reads its fields."""
    skipped = Skipped(request.file_options.drop_missing, request.columns, negative)
    with closing(table_chunks(request, files, skipped.remarks)) as opened:
        shape, chunks = with_shape(request, opened)
        trial = BatchReader(request, shape, skipped)
        for chunk in chunks:
            trial.read(chunk)
            if not skipped.lacks_negative(trial.labels):
                break
    work = partial(_read, request, negative=skipped.negative, shape=shape)
    reader, (total,) = work([])
    with closing(on_workers(work, files, jobs)) as shares:
        for share, (other, (more,)) in shares:
            if any((codes := reader.absorb(other)).values()):
                rename(more, **codes)
            try:
                total += more
            except MergeError as error:
                raise InputError(f"{listing(share, 3)}: {error}") from error
            on_rows(other.rows)
    return reader, [total]
