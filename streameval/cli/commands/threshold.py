"""`streameval threshold`."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

from streameval.cli import output
from streameval.cli.commands.table_or_state import open_accumulators, refuse_table_flags
from streameval.cli.delivery import Delivery, scale_of
from streameval.cli.feeding.request import Request
from streameval.cli.goals import GoalOptions
from streameval.cli.options import (
    FileOptions,
    Flag,
    OutputOptions,
    TaskOptions,
    argument,
    refuse_unused,
)
from streameval.cli.reading.labels import as_names
from streameval.cli.reading.paths import expand
from streameval.errors import InputError
from streameval.formatting import spell
from streameval.formatting.description import Description, Note, figure_table, figures_of, text_of
from streameval.inputs.labels import listing
from streameval.metrics.keys import shown
from streameval.metrics.record import Shown
from streameval.results.base import Result
from streameval.results.binary import BinaryResult
from streameval.results.classes import MulticlassResult, MultilabelResult
from streameval.results.counts import OperatingPoint
from streameval.results.groups import GroupedResult
from streameval.results.named import Named
from streameval.results.units.detection import BoxesResult, DetectionResult
from streameval.uncertainty.plan import Declined

_CONFIDENCE = 0.95


def threshold(
    source: Annotated[str, argument("FILE-OR-STATE")],
    *,
    goals: GoalOptions,
    of_class: Annotated[
        str | None, Flag("Task", "NAME", "One of several classes, against the rest.", ["--class"])
    ] = None,
    task: TaskOptions,
    file_options: FileOptions,
    outputs: OutputOptions,
) -> int:
    """Find the threshold that best meets a goal.

    FILE-OR-STATE is a table or a saved state.
    The exit status is 1 if no threshold meets the goal.
    """
    goal, find = goals.read()
    files, request = expand([source]), Request(file_options, task)
    delivery = Delivery([*files, *task.truth_files], outputs)
    # --iou also says at which of a saved state's thresholds to look.
    refuse_table_flags([files], Request(file_options, replace(task, iou=None)))
    (total,) = open_accumulators([files], request, delivery)
    result = _one_class(total.compute(), of_class, task.iou)
    # A threshold on logits applies to the scores as they are given.
    scale = "score" if scale_of(total) == "logit" else scale_of(total)
    point = find(result) if result.counts.positives else None
    if point is None:
        output.tell(f"no threshold gives {goal}{_obstacle(result, goals)}")
    wording = _Wording(scale, bool(task.lower_is_positive))
    facts = {"met": point is not None, "threshold": point and wording.given(point), "scale": scale}
    description = Description("", list, ())
    if point:
        description = _describe(goal, point, wording, result.exact)
        if goals.has_limit and goals.confidence is None:
            description = description.with_blocks(_for_new_rows(result, goals, wording))
    if of_class is not None:
        delivery.title += f", class {of_class}"
    delivery.of_choice(total, result, description.with_blocks(Note("", facts.copy)), goal, point)
    return int(point is None)


class _Wording(NamedTuple):
    """A threshold on the scores as they were given, which --lower-is-positive has negated."""

    scale: str
    is_negated: bool

    def given(self, point: OperatingPoint) -> float | None:
        return -point.threshold if self.is_negated and point.threshold else point.threshold

    def rule(self, point: OperatingPoint) -> str:
        if point.threshold is None:
            return "flag no row"
        side = "less" if self.is_negated else "more"
        return f"flag each {self.scale} of {self.given(point)!r} or {side}"


def _for_new_rows(result: BinaryResult, goals: GoalOptions, wording: _Wording) -> Note:
    """The threshold that holds on new rows, where one that just meets a limit often fails."""
    words = (
        "On new rows, a threshold that only just meets its goal misses it about half the time.\n"
    )
    try:
        sure = replace(goals, confidence=_CONFIDENCE).read().find(result)
    except InputError as error:
        sure, words = None, f"{words}Here {str(error).partition('. ')[0]}."
    else:
        words += (
            f"To meet it with {_CONFIDENCE:.0%} confidence, {wording.rule(sure)}. Here that finds "
            f"{spell.amount(sure.tp)} positives, with {spell.amount(sure.fp)} false ones."
            if sure
            else f"These rows are too few for one that holds with {_CONFIDENCE:.0%} confidence."
        )
    facts = sure and {**sure.to_dict(), "threshold": wording.given(sure), "confidence": _CONFIDENCE}
    return Note(words, {"on_new_rows": facts}.copy)


def _obstacle(result: BinaryResult, goals: GoalOptions) -> str:
    """Why no threshold was found, where the goal's own words leave that open."""
    if not result.counts.positives:
        return ": there are no positives"
    if goals.max_fpr is not None and not result.counts.negatives:
        return ": there are no negatives"
    if goals.confidence and replace(goals, confidence=None).read().find(result):
        return ": one does on these rows, but they are too few to be so sure"
    if goals.min_recall is not None and (missed := result.data.parts.missed.item()):
        positives = spell.amount(result.counts.positives)
        return f": {spell.amount(missed)} of the {positives} positives have no score"
    return ""


def _class_named(result: Named[Any], name: str | None) -> Any:
    found = [n for n in ([] if name is None else [name, *as_names([name])]) if n in result]
    if not found:
        raise InputError(f"pass --class with one of {listing(list(result), 20)}")
    return result[found[0]]


def _one_class(result: Result, name: str | None, iou: list[float] | None) -> BinaryResult:
    if isinstance(result, DetectionResult):
        if iou and iou[1:]:
            raise InputError("a threshold is found at one --iou")
        boxes: BoxesResult = result if name is None else _class_named(result, name)
        return boxes.at_iou(iou[0] if iou else 0.5)
    refuse_unused("a state that has no boxes", iou=iou)
    result = result.pooled if isinstance(result, GroupedResult) else result
    if isinstance(result, MulticlassResult | MultilabelResult):
        result = _class_named(result, name)
    elif name is not None and isinstance(result, BinaryResult):
        raise InputError("--class is for several classes, and these rows have one score each")
    if not isinstance(result, BinaryResult):
        raise InputError("a threshold needs scores with their labels, which this state lacks")
    return result


def _describe(goal: str, point: OperatingPoint, wording: _Wording, exact: bool) -> Description:
    figures, positives = (
        figures_of(point),
        f"{spell.amount(point.counts.positives)} positives",
    )
    if point.threshold is None:
        words = (
            f"Flagging no row gives {goal}. It has no false positives, and misses all {positives}."
        )
        return Description(words, figures, ())
    lines = []
    intervals: dict[str, float] = {}
    for key in shown(Shown.HEADLINE, has_scores=False):
        lines.append([key.title, text_of(point.figure(str(key))), ""])
        with suppress(Declined):
            ends = point.to_dict(map(str, key.both_ends))
            lines[-1][-1] = "95% interval {} to {}".format(*map(spell.rate, ends.values()))
            intervals |= ends
    tp, fp, fn, _ = map(spell.amount, point.counts)
    sentences = Note(
        f"For {goal}, {wording.rule(point)}.\n"
        f"That flags {spell.amount(point.counts.flagged)} of {spell.amount(point.count)} rows, "
        f"with {fp} false positive{'' if point.fp == 1 else 's'} to sift.\n"
        f"It finds {tp} of the {positives}, and misses {fn}."
    )
    rates = replace(figure_table([]), lines=lines, facts=intervals.copy)
    caveat = Note(
        "" if exact else "The counts are exact, but a better threshold may lie within a cell."
    )
    return Description(f"threshold {wording.given(point)!r}", figures, (sentences, rates, caveat))
