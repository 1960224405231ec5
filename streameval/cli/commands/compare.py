"""`streameval compare`."""

from typing import Annotated

import streameval
from streameval.cli import output
from streameval.cli.commands.table_or_state import open_accumulator, refuse_table_flags
from streameval.cli.delivery import Delivery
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
from streameval.errors import InputError
from streameval.formatting import spell as text
from streameval.uncertainty.intervals import Plan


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
    request = Request(file_options, task, None if threshold is None else [threshold], by)
    Plan.read(level, 0)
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
        names, sides = sources, [open_accumulator(name, request, delivery) for name in sources]
    else:
        paired = PairedEvaluation(request)
        read_all(paired, sources, 1, delivery.tell)
        names, sides = scores, paired.finish_both()
    compared = streameval.compare(sides[0], sides[1], level=level)
    verdicts = delivery.judge(compared)
    key = f"a is {text.printable(names[0])}, and b is {text.printable(names[1])}."
    if outputs.as_json:
        wins = [{"from": low, "to": high, "side": side} for low, high, side in compared.wins]
        rest = {"dominant": compared.dominant, "wins": wins, "undefined": compared.undefined}
        output.print_json({"a": names[0], "b": names[1]} | compared.to_dict() | rest)
    else:
        print(f"{key}\n{compared}")
    delivery.title = f"{text.printable(names[0])} (a) against {text.printable(names[1])} (b)"
    return delivery.finish(compared, verdicts)
