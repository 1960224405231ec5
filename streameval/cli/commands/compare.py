"""`streameval compare`."""

from typing import Annotated

from streameval.cli.commands.table_or_state import open_accumulators, refuse_table_flags
from streameval.cli.delivery import Delivery, scale_of
from streameval.cli.jobs import read_all
from streameval.cli.options import (
    FileOptions,
    OutputOptions,
    TaskOptions,
    argument,
    column,
    option,
)
from streameval.cli.pairing import PairedEvaluation
from streameval.cli.request import Request
from streameval.cli.scale import declared
from streameval.errors import InputError
from streameval.results.comparison import Comparison
from streameval.uncertainty.plan import Plan


def compare(
    sources: Annotated[list[str], argument("A [B]")],
    *,
    task: TaskOptions,
    by: Annotated[
        list[str] | None, column("The independent units, such as users, to pair by.")
    ] = None,
    threshold: Annotated[
        float | None, option("Task", "T", "For F1, on both sides (default: 0.5; 0 for logits).")
    ] = None,
    level: Annotated[float, option("Task", "P", "The confidence level (default: 0.95).")] = 0.95,
    file_options: FileOptions,
    outputs: OutputOptions,
) -> int:
    """Say how much better model B is than model A, and how sure that is.

    A and B are tables or saved states. One table alone needs two --score columns.
    """
    delivery = Delivery(sources, outputs)
    thresholds = None if threshold is None else [threshold]
    request = Request(file_options, task, thresholds, by, keys=delivery.keys)
    plan = Plan.read(level, 0)
    refuse_table_flags(sources, request)
    if len(sources) > 2:
        raise InputError(f"compare takes two files or states, not {len(sources)}")
    scores, labels = task.score or [], task.label or []
    if len(sources) == 2 and len(scores) == 2 and len(labels) < 2 and not task.classes:
        raise InputError(
            "with two files, each --score is read from both. If these are two classes, pass "
            "--classes; if two models, eval each with --save, and compare the states"
        )
    if len(sources) == 2:
        names, sides = sources, open_accumulators(sources, request, delivery)
    else:
        paired = PairedEvaluation(request)
        read_all(paired, sources, 1, delivery.tell)
        delivery.name_columns(request.columns)
        names, sides = scores, [declared(side, task.from_logits) for side in paired.finish_both()]
    dealt = len(sources) == 1 and not by
    a, b = (side.compute() for side in sides)
    compared = Comparison(a, b, plan=plan, dealt=dealt, names=(names[0], names[1]))
    delivery.title = f"{names[1]} against {names[0]}"
    return delivery.of_result(
        compared, compared.describe(delivery.metrics), scale=scale_of(sides[0])
    )
