"""`streameval threshold`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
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
from streameval.formatting import spell
from streameval.formatting.description import Description, Note, figure_table
from streameval.inputs.labels import listing
from streameval.inputs.settings import read_amount, read_number
from streameval.metrics.keys import shown
from streameval.metrics.record import Shown
from streameval.results.base import Result
from streameval.results.binary import BinaryResult
from streameval.results.classes import MulticlassResult, MultilabelResult
from streameval.results.counts import OperatingPoint
from streameval.results.groups import GroupedResult
from streameval.uncertainty.plan import Declined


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
    result, scale = _one_class(total.compute(), of_class), _scale(total)
    point = find(result) if result.counts.positives else None
    if point is None:
        reason = "" if result.counts.positives else ": there are no positives"
        output.tell(f"no threshold gives {goal}{reason}")
    facts = {"met": point is not None, "threshold": point and point.threshold, "scale": scale}
    description = (
        _describe(goal, point, scale, result.exact) if point else Description("", list, ())
    )
    output.show(description.with_blocks(Note("", facts.copy)), outputs.as_json)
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
        return f"the best F{beta:g}", partial(
            BinaryResult.best_fbeta, beta=read_amount("--fbeta", beta)
        )
    fp, fn = read_amount("--cost-fp", fp), read_amount("--cost-fn", fn)
    words = f"the lowest cost, at {fp:g} a false positive and {fn:g} a miss"
    return words, partial(BinaryResult.lowest_cost, fp=fp, fn=fn)


def _scale(total: Any) -> str:
    """Whether the threshold applies to the scores as given, or to their softmax."""
    return "softmax probability" if getattr(innermost(total), "from_logits", None) else "score"


def _one_class(result: Result, name: str | None) -> BinaryResult:
    result = result.pooled if isinstance(result, GroupedResult) else result
    if isinstance(result, MulticlassResult | MultilabelResult):
        found = [n for n in ([] if name is None else [name, *as_names([name])]) if n in result]
        if not found:
            raise InputError(f"pass --class with one of {listing(list(result), 20)}")
        result = result[found[0]]
    elif name is not None and isinstance(result, BinaryResult):
        raise InputError("--class is for several classes, and these rows have one score each")
    if not isinstance(result, BinaryResult):
        raise InputError("a threshold needs scores with their labels, which this state lacks")
    return result


def _describe(goal: str, point: OperatingPoint, scale: str, exact: bool) -> Description:
    figures, positives = (
        point.describe().figures,
        f"{spell.amount(point.counts.positives)} positives",
    )
    if point.threshold is None:
        words = f"Never firing gives {goal}. It has no false positives, and misses all {positives}."
        return Description(words, figures, ())
    lines = []
    intervals: dict[str, float] = {}
    for key in shown(Shown.HEADLINE, has_scores=False):
        lines.append([key.title, point.figure(str(key)).text, ""])
        with suppress(Declined):
            ends = point.to_dict(map(str, key.both_ends))
            lines[-1][-1] = "95% interval {} to {}".format(*map(spell.rate, ends.values()))
            intervals |= ends
    tp, fp, fn, _ = map(spell.amount, point.counts)
    sentences = Note(
        f"For {goal}, flag each {scale} of {point.threshold!r} or more.\n"
        f"That flags {spell.amount(point.counts.flagged)} of {spell.amount(point.count)} rows, "
        f"with {fp} false positive{'s' * (point.fp != 1)} to sift.\n"
        f"It finds {tp} of the {positives}, and misses {fn}."
    )
    rates = replace(figure_table([]), lines=lines, facts=intervals.copy)
    caveat = Note(
        "The counts are exact, but a better threshold may lie within a cell." * (not exact)
    )
    return Description(f"threshold {point.threshold!r}", figures, (sentences, rates, caveat))
