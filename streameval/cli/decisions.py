"""The commands that lead to a decision: which threshold, and which model."""

from functools import partial
from typing import Annotated, Any

import typer

import streameval
from streameval.accumulators.wrappers.nested import Nested
from streameval.cli import files, flags, output
from streameval.cli.delivery import Delivery
from streameval.cli.evaluation import Evaluation
from streameval.cli.flags import option
from streameval.cli.formats import Dialect
from streameval.cli.jobs import read_all
from streameval.cli.labels import as_names
from streameval.cli.pairing import PairedEvaluation
from streameval.cli.request import Request
from streameval.errors import InputError
from streameval.inputs.labels import listing
from streameval.inputs.settings import read_amount, read_number
from streameval.metrics import text
from streameval.metrics.binary import BinaryResult
from streameval.metrics.counted import read_beta
from streameval.metrics.groups import pooled
from streameval.metrics.intervals import Declined, Plan
from streameval.metrics.parts import Named
from streameval.metrics.points import OperatingPoint

app = typer.Typer()


def _open(name: str, request: Request, delivery: Delivery) -> Any:
    """The accumulator of a table, or of a saved state."""
    if not files.is_state(name):
        return read_all(Evaluation(request), [name], 1, delivery.tell)
    return streameval.load(name)


def _refuse_table_flags(names: list[str], request: Request) -> None:
    given = [k for k, v in vars(request).items() if v and k not in ("dialect", "max_groups")]
    states = list(map(files.is_state, names))
    if any(states) and not all(states):  # these would change only the table's side
        given = [name for name in given if name == "threshold"]
    if given and any(states):
        raise InputError(f"--{given[0].replace('_', '-')} is for tables, not for a saved state")


@app.command()
def threshold(
    source: Annotated[str, typer.Argument(metavar="FILE-OR-STATE", help="A table, or a state.")],
    min_recall: Annotated[
        float | None, option("Goal", "R", "The best precision with at least this recall.")
    ] = None,
    min_precision: Annotated[
        float | None, option("Goal", "P", "The best recall with at least this precision.")
    ] = None,
    fbeta: Annotated[
        float | None, option("Goal", "B", "The best F, in which recall counts B times as much.")
    ] = None,
    cost_fp: Annotated[
        float | None, option("Goal", "C", "The lowest cost, if a false positive costs this...")
    ] = None,
    cost_fn: Annotated[float | None, option("Goal", "C", "...and a missed positive this.")] = None,
    of_class: Annotated[
        str | None, option("Task", "NAME", "One of several classes, against the rest.", "--class")
    ] = None,
    label: flags.Labels = None,
    score: flags.Scores = None,
    weight: flags.Weight = None,
    classes: flags.Classes = None,
    positive: flags.Positive = None,
    from_logits: flags.FromLogits = None,
    max_bytes: flags.MaxBytes = None,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = ".",
    encoding: flags.Encoding = "utf-8-sig",
    skip: flags.Skip = 0,
    no_quotes: flags.NoQuotes = False,
    drop_missing: flags.DropMissing = False,
    plot: flags.Plot = None,
    as_json: flags.AsJson = False,
) -> int:
    """Find the threshold that best meets a goal. Exits with 1 if none does."""
    goal, find = _goal(min_recall, min_precision, fbeta, cost_fp, cost_fn)
    delivery, dialect = (
        Delivery([source], plot),
        Dialect.of_flags(delimiter, decimal, encoding, skip, no_quotes),
    )
    request = Request(
        dialect, label, score, weight, classes, positive, from_logits, max_bytes, drop_missing
    )
    _refuse_table_flags([source], request)
    total = _open(source, request, delivery)
    result, scale = _one_class(pooled(total.compute()), of_class), _scale(total)
    point = find(result) if result._counts.positives else None
    if point is None:
        reason = "" if result._counts.positives else ": there are no positives"
        output.tell(f"no threshold gives {goal}{reason}")
    if as_json:
        figures = {} if point is None else point.to_dict() | {"undefined": point.undefined}
        output.print_json({"met": point is not None, "threshold": None, "scale": scale} | figures)
    elif point:
        print(_in_words(goal, point, scale, result.exact))
    if plot:
        from streameval.report.curves import pr_result

        delivery.save_plot([partial(pr_result, result=result, point=point)])
    return int(point is None)


def _goal(
    recall: float | None,
    precision: float | None,
    beta: float | None,
    fp: float | None,
    fn: float | None,
) -> tuple[str, Any]:
    """In words, and as a function from a result to its point."""
    if (recall, precision, beta, fp).count(None) != 3 or (fp is None) != (fn is None):
        raise InputError(
            "pass one goal: --min-recall, --min-precision, --fbeta, or --cost-fp with --cost-fn"
        )
    if recall is not None:
        floor = read_number("--min-recall", recall, 0, 1)
        return f"a recall of at least {floor:g}", partial(BinaryResult.precision_at_recall, r=floor)
    if precision is not None:
        floor = read_number("--min-precision", precision, 0, 1)
        words = f"a precision of at least {floor:g}"
        return words, partial(BinaryResult.recall_at_precision, p=floor)
    if beta is not None:
        return f"the best F{beta:g}", partial(BinaryResult.best_fbeta, beta=read_beta(beta))
    fp, fn = read_amount("--cost-fp", fp), read_amount("--cost-fn", fn)
    words = f"the lowest cost, at {fp:g} a false positive and {fn:g} a miss"
    return words, partial(BinaryResult.lowest_cost, fp=fp, fn=fn)


def _scale(total: Any) -> str:
    """What the threshold applies to."""
    while isinstance(total, Nested):
        total = total._template
    return "softmax probability" if total._settings().get("from_logits") else "score"


def _one_class(result: Any, name: str | None) -> BinaryResult:
    if isinstance(result, Named):
        found = [n for n in ([] if name is None else [name, *as_names([name])]) if n in result]
        if not found:
            raise InputError(f"pass --class with one of {listing(list(result), 20)}")
        result = result[found[0]]
    elif name is not None:
        raise InputError("--class is for several classes; see --positive")
    if not isinstance(result, BinaryResult):
        raise InputError("a threshold needs scores with their labels, which this state lacks")
    return result


def _in_words(goal: str, point: OperatingPoint, scale: str, exact: bool) -> str:
    positives = f"{text.amount(point.tp + point.fn)} positives"
    if point.threshold is None:
        return f"Never firing gives {goal}. It has no false positives, and misses all {positives}."
    lines = []
    for key in ("precision", "recall", "f1"):
        try:
            remark = "95% interval {} to {}".format(*map(text.rate, point.interval(key)))
        except Declined:
            remark = ""
        lines.append([text.title(key), getattr(point, key), remark])
    return text.page(
        f"threshold {point.threshold!r}",
        f"For {goal}, flag each {scale} of {point.threshold!r} or more.\n"
        f"That flags {text.amount(point.tp + point.fp)} of {text.amount(point.count)} rows, with "
        f"{text.amount(point.fp)} false positive{'s' * (point.fp != 1)} to sift.\n"
        f"It finds {text.amount(point.tp)} of the {positives}, and misses {text.amount(point.fn)}.",
        text.metrics(lines),
        "" if exact else "The counts are exact, but a better threshold may lie within a cell.",
    )


@app.command()
def compare(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="A [B]", help="Two tables or states; or one table, with two --score columns."
        ),
    ],
    label: flags.Labels = None,
    score: flags.Scores = None,
    pred: flags.Pred = None,
    weight: flags.Weight = None,
    by: Annotated[
        list[str] | None, flags.column("The independent units, such as users, to pair by.")
    ] = None,
    classes: flags.Classes = None,
    positive: flags.Positive = None,
    threshold: Annotated[
        float | None, option("Task", "T", "For F1, on both sides (default: 0.5; 0 for logits).")
    ] = None,
    from_logits: flags.FromLogits = None,
    max_bytes: flags.MaxBytes = None,
    level: Annotated[float, option("Task", "P", "Of the intervals (default: 0.95).")] = 0.95,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = ".",
    encoding: flags.Encoding = "utf-8-sig",
    skip: flags.Skip = 0,
    no_quotes: flags.NoQuotes = False,
    drop_missing: flags.DropMissing = False,
    require: flags.Require = None,
    plot: flags.Plot = None,
    html: flags.Html = None,
    as_json: flags.AsJson = False,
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
    _refuse_table_flags(sources, request)
    if len(sources) > 2:
        raise InputError(f"compare takes two files or states, not {len(sources)}")
    if len(sources) == 2 and len(score or ()) == 2 and len(label or ()) < 2 and not classes:
        raise InputError(
            "with two files, each --score is read from both. If these are two classes, pass "
            "--classes; if two models, eval each with --save, and compare the states"
        )
    if len(sources) == 2:
        names, sides = sources, [_open(name, request, delivery) for name in sources]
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
