"""`streameval threshold`."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Annotated, Any

from streameval.accumulators.wrappers.nested import innermost
from streameval.cli import output
from streameval.cli.commands.table_or_state import open_accumulator, refuse_table_flags
from streameval.cli.delivery import Delivery
from streameval.cli.options import (
    FileOptions,
    OutputOptions,
    TaskOptions,
    argument,
    option,
)
from streameval.cli.reading.labels import as_names
from streameval.cli.request import Request
from streameval.errors import InputError
from streameval.formatting import spell as text
from streameval.inputs.labels import listing
from streameval.inputs.settings import read_amount, read_number
from streameval.results.binary import BinaryResult
from streameval.results.counts import read_beta
from streameval.results.groups import pooled
from streameval.results.named import Named
from streameval.results.points import OperatingPoint
from streameval.uncertainty.intervals import Declined


def threshold(
    source: Annotated[str, argument("FILE-OR-STATE")],
    *,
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
    task: TaskOptions,
    file_options: FileOptions,
    outputs: OutputOptions,
) -> int:
    """Find the threshold that best meets a goal. Exits with 1 if none does.

    FILE-OR-STATE is a table or a saved state.
    """
    goal, find = _goal(min_recall, min_precision, fbeta, cost_fp, cost_fn)
    delivery, request = Delivery([source], outputs), Request(file_options, task)
    refuse_table_flags([source], request)
    total = open_accumulator(source, request, delivery)
    result, scale = _one_class(pooled(total.compute()), of_class), _scale(total)
    point = find(result) if result._counts.positives else None
    if point is None:
        reason = "" if result._counts.positives else ": there are no positives"
        output.tell(f"no threshold gives {goal}{reason}")
    if outputs.as_json:
        figures = {} if point is None else point.to_dict() | {"undefined": point.undefined}
        output.print_json({"met": point is not None, "threshold": None, "scale": scale} | figures)
    elif point:
        print(_in_words(goal, point, scale, result.exact))
    if outputs.plot:
        from streameval.report.curves import pr_result

        delivery.save_plot([partial(pr_result, result=result, point=point)])
    return int(point is None)


def _goal(
    recall: float | None,
    precision: float | None,
    beta: float | None,
    fp: float | None,
    fn: float | None,
) -> tuple[str, Callable[[BinaryResult], OperatingPoint | None]]:
    """The goal in words, and the function that finds its operating point in a result."""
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
    """Whether the threshold applies to the scores as given, or to their softmax."""
    return "softmax probability" if getattr(innermost(total), "from_logits", None) else "score"


def _one_class(result: Any, name: str | None) -> BinaryResult:
    if isinstance(result, Named) and all(
        isinstance(result[n], BinaryResult) for n in islice(result, 1)
    ):
        found = [n for n in ([] if name is None else [name, *as_names([name])]) if n in result]
        if not found:
            raise InputError(f"pass --class with one of {listing(list(result), 20)}")
        result = result[found[0]]
    elif name is not None and isinstance(result, BinaryResult):
        raise InputError("--class is for several classes, and these rows have one score each")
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
