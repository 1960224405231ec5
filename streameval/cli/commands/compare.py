"""`streameval compare`."""

from dataclasses import replace
from itertools import chain
from typing import Annotated

from streameval.cli.commands.table_or_state import open_accumulators, refuse_table_flags
from streameval.cli.delivery import Delivery, scale_of
from streameval.cli.feeding import trec
from streameval.cli.feeding.evaluation import evaluate_tables
from streameval.cli.feeding.pairing import folds_of, share_buckets
from streameval.cli.feeding.request import Request
from streameval.cli.options import (
    FileOptions,
    Flag,
    OutputOptions,
    TaskOptions,
    argument,
    column,
    refuse_unused,
)
from streameval.cli.reading.paths import expand, is_pipe, is_state
from streameval.errors import InputError
from streameval.formatting import spell
from streameval.formatting.comparison import description_of, side_names
from streameval.results.comparison import Comparison
from streameval.uncertainty.plan import Plan


def compare(
    sources: Annotated[list[str], argument("A [B]")],
    *,
    task: TaskOptions,
    by: Annotated[
        list[str] | None, column("Slices to test one by one, or units such as users to pair by.")
    ] = None,
    groups: Annotated[
        str | None, Flag("Task", "common", "Pair on the --by groups that both have, and no others.")
    ] = None,
    threshold: Annotated[
        float | None, Flag("Task", "T", "For F1, on both sides (default: 0.5; 0 for logits).")
    ] = None,
    level: Annotated[float, Flag("Task", "P", "The confidence level (default: 0.95).")] = 0.95,
    file_options: FileOptions,
    outputs: OutputOptions,
) -> int:
    """Say how much better model B is than A, and how sure that is.

    A and B are tables, saved states or, with --qrels or --coco, runs or results.
    One table alone needs two --score or --mean columns.
    """
    if len(sources) > 2:
        raise InputError(f"compare takes two files or states, not {len(sources)}")
    files = [expand([source]) for source in sources]
    delivery = Delivery([*chain(*files), *task.truth_files], outputs)
    thresholds = None if threshold is None else [threshold]
    request = Request(file_options, task, thresholds, by, keys=list(map(str, delivery.keys)))
    plan, names, keys = Plan.read(level, 0), sources, delivery.metrics
    refuse_table_flags(files, request)
    scores, in_buckets = task.mean or task.score or [], False
    are_tables = not any(is_state(own[0]) for own in files)
    # A budget is for each group, and folds would multiply it.
    request = replace(request, in_folds=bool(by) and are_tables and task.max_bytes is None)
    if task.qrels is not None and len(sources) == 2:
        sides = trec.read_runs(request, files)
    elif len(sources) == 1:
        if len(scores) != 2 or len(request.labels) > 1 or task.classes:
            raise InputError(
                "compare takes two files or states, or one file with one --label and two --score "
                "(or with two --mean)"
            )
        if task.count_missed:
            raise InputError("--count-missed needs each model in a file of its own")
        both = evaluate_tables(replace(request, pairing="columns"), files[0])
        delivery.name_columns(request.columns_as_given)
        names, sides, in_buckets = scores, list(map(request.scale.apply, both)), not by
    elif len(scores) == 2 and not task.mean and len(request.labels) < 2 and not task.classes:
        raise InputError(
            "with two files, each --score is read from both. If these are two classes, pass "
            "--classes; if two models, eval each with --save, and compare the states"
        )
    else:
        if any(map(is_pipe, task.truth_files)):
            raise InputError("--truth is read for each model, so it cannot be a pipe")
        in_buckets = bool(task.truth) and not by and are_tables
        by_truth = in_buckets or (bool(task.truth) and request.in_folds)
        sides = open_accumulators(
            files, replace(request, pairing="truth" if by_truth else None), delivery
        )
        if in_buckets:
            share_buckets(sides)
    if in_buckets:
        refuse_unused("rows that are paired without --by", groups=groups)
    a, b = (side.compute() for side in sides)
    folds = folds_of(*sides) if request.in_folds else None
    # The title and the sides' names go into reports and pictures, which name no folders.
    shown = names if len(sources) == 1 else list(map(spell.file_name, names))
    compared = Comparison(
        a, b, plan=plan, has_buckets=in_buckets, names=side_names(shown), folds=folds, groups=groups
    )
    delivery.title, delivery.metrics = f"{shown[1]} against {shown[0]}", keys
    if shown[0] == shown[1]:
        delivery.title = f"The second {shown[1]} (b) against the first (a)"
    return delivery.of_result(
        compared, description_of(compared, keys, names[:2]), scale=scale_of(sides[0])
    )
