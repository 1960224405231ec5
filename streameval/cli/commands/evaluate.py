"""`streameval eval`."""

from pathlib import Path
from typing import Annotated

from streameval.cli.delivery import Delivery
from streameval.cli.feeding import trec
from streameval.cli.feeding.evaluation import evaluate_tables
from streameval.cli.feeding.request import Request
from streameval.cli.options import (
    Compress,
    FileOptions,
    Flag,
    OutputOptions,
    TaskOptions,
    TimeFormat,
    argument,
    column,
)
from streameval.cli.reading.paths import expand
from streameval.cli.reading.times import check_format
from streameval.errors import InputError
from streameval.inputs.settings import read_count
from streameval.inputs.times import read_duration


def evaluate(
    files: Annotated[list[str], argument("FILE...")],
    *,
    task: TaskOptions,
    by: Annotated[
        list[str] | None, column("Metrics for each value. Repeat for combinations.")
    ] = None,
    threshold: Annotated[
        list[float] | None,
        Flag(
            "Task",
            "T",
            "The lowest positive score (default: 0.5; 0 for logits). Repeat for each label.",
        ),
    ] = None,
    max_groups: Annotated[
        int, Flag("Task", "N", "The most groups (default: 1000000).")
    ] = 1_000_000,
    jobs: Annotated[int, Flag("Task", "N", "Read the files on N processes (default: 1).")] = 1,
    time: Annotated[str | None, Flag("Time", "COL", "Times: print a row per step.")] = None,
    step: Annotated[
        str | None, Flag("Time", "DURATION", "The length of a step, such as 1d.")
    ] = None,
    span: Annotated[
        str | None, Flag("Time", "DURATION", "Make each row a trailing window, such as 7d.")
    ] = None,
    time_format: TimeFormat = None,
    file_options: FileOptions,
    save: Annotated[Path | None, Flag("Output", "STATE", "Save the state, to merge later.")] = None,
    shard: Annotated[str | None, Flag("Output", "NAME", "Name the saved state.")] = None,
    compress: Compress = False,
    outputs: OutputOptions,
) -> int:
    """Evaluate the predictions in table files.

    Each FILE is CSV, TSV, JSON, Parquet, Arrow, .npy, .npz or .xlsx,
    compressed or not. It may be a folder or a quoted pattern.
    - is standard input.
    """
    if shard is not None and not (save and shard):
        raise InputError("--shard names a saved state, so it needs a name and --save")
    if compress and not save:
        raise InputError("--compress is about the saved state, so it needs --save")
    check_format(time_format)
    trailing = _steps_per_row(time, step, span, time_format)
    files = expand(files)
    delivery = Delivery([*files, *task.truth_files], outputs, save)
    request = Request(
        file_options,
        task,
        threshold,
        by,
        max_groups,
        time,
        step,
        time_format,
        list(map(str, delivery.keys)),
        may_be_empty=save is not None,
    )
    jobs = read_count("--jobs", jobs, 1)
    if task.qrels is not None:
        (total,) = trec.read_runs(request, [files])
    else:
        (total,) = evaluate_tables(request, files, jobs)
        delivery.name_columns(request.columns_as_given)
    if save:
        total.save(save, shard=shard, compress=compress)
    return delivery.of_accumulator(total, trailing)


def _steps_per_row(
    time: str | None, step: str | None, span: str | None, pattern: str | None
) -> int:
    if (time is None) != (step is None) or (time is None and (span or pattern)):
        raise InputError("--time and --step go together, and --span and --time-format need them")
    if span is None:
        return 1
    steps, rest = divmod(read_duration("--span", span), read_duration("--step", step))
    if rest:
        raise InputError("--span must be a whole number of steps")
    return steps
