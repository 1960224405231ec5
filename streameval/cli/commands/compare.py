"""`streameval compare`."""

from typing import Annotated

import typer

import streameval
from streameval.cli import options, output
from streameval.cli.commands.table_or_state import open_accumulator, refuse_table_flags
from streameval.cli.delivery import Delivery
from streameval.cli.jobs import read_all
from streameval.cli.options import option
from streameval.cli.pairing import PairedEvaluation
from streameval.cli.reading.formats import Dialect
from streameval.cli.request import Request
from streameval.errors import InputError
from streameval.metrics import text
from streameval.metrics.intervals import Plan


def compare(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="A [B]", help="Two tables or states; or one table, with two --score columns."
        ),
    ],
    label: options.Labels = None,
    score: options.Scores = None,
    pred: options.Pred = None,
    weight: options.Weight = None,
    by: Annotated[
        list[str] | None, options.column("The independent units, such as users, to pair by.")
    ] = None,
    classes: options.Classes = None,
    positive: options.Positive = None,
    threshold: Annotated[
        float | None, option("Task", "T", "For F1, on both sides (default: 0.5; 0 for logits).")
    ] = None,
    from_logits: options.FromLogits = None,
    max_bytes: options.MaxBytes = None,
    level: Annotated[float, option("Task", "P", "Of the intervals (default: 0.95).")] = 0.95,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = ".",
    encoding: options.Encoding = "utf-8-sig",
    skip: options.Skip = 0,
    no_quotes: options.NoQuotes = False,
    drop_missing: options.DropMissing = False,
    require: options.Require = None,
    plot: options.Plot = None,
    html: options.Html = None,
    as_json: options.AsJson = False,
) -> int:
    """Say how much better model B is than model A, and how sure that is."""
    delivery, dialect = (
        Delivery(sources, plot, html, require),
        Dialect.of_flags(delimiter, decimal, encoding, skip, no_quotes),
    )
    request = Request(
        *(dialect, label, score, weight, classes, positive, from_logits, max_bytes, drop_missing),
        pred=pred,
        threshold=None if threshold is None else [threshold],
        by=by,
    )
    Plan.read(level, 0)
    refuse_table_flags(sources, request)
    if len(sources) > 2:
        raise InputError(f"compare takes two files or states, not {len(sources)}")
    if len(sources) == 2 and len(score or ()) == 2 and len(label or ()) < 2 and not classes:
        raise InputError(
            "with two files, each --score is read from both. If these are two classes, pass "
            "--classes; if two models, eval each with --save, and compare the states"
        )
    if len(sources) == 2:
        names, sides = sources, [open_accumulator(name, request, delivery) for name in sources]
    else:
        names, sides = score or [], read_all(PairedEvaluation(request), sources, 1, delivery.tell)
    compared = streameval.compare(sides[0], sides[1], level=level)
    verdicts = delivery.judge(compared)
    key = f"a is {text.printable(names[0])}, and b is {text.printable(names[1])}."
    if as_json:
        wins = [{"from": low, "to": high, "side": side} for low, high, side in compared.wins]
        rest = {"dominant": compared.dominant, "wins": wins, "undefined": compared.undefined}
        output.print_json({"a": names[0], "b": names[1]} | compared.to_dict() | rest)
    else:
        print(f"{key}\n{compared}")
    delivery.title = f"{text.printable(names[0])} (a) against {text.printable(names[1])} (b)"
    return delivery.finish(compared, verdicts)
