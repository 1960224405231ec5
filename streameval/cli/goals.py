"""The flags that say which threshold is wanted."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, NamedTuple

from streameval.cli.options import Flag
from streameval.errors import InputError
from streameval.inputs.arrays import describe
from streameval.inputs.settings import read_amount, read_number
from streameval.results.binary import BinaryResult
from streameval.results.counts import OperatingPoint
from streameval.uncertainty.guarantees import read_confidence


class Goal(NamedTuple):
    words: str
    find: Callable[[BinaryResult], OperatingPoint | None]


@dataclass(frozen=True)
class GoalOptions:
    min_recall: Annotated[
        float | None, Flag("Goal", "R", "The best precision with at least this recall.")
    ] = None
    min_precision: Annotated[
        float | None, Flag("Goal", "P", "The best recall with at least this precision.")
    ] = None
    max_fpr: Annotated[
        float | None, Flag("Goal", "F", "The best recall within this false-positive rate.")
    ] = None
    confidence: Annotated[
        float | None,
        Flag("Goal", "P", "Make one of those three hold on new rows, with this probability."),
    ] = None
    top: Annotated[
        str | None, Flag("Goal", "K", "Flag at most K rows, or a share such as 0.5%.")
    ] = None
    fbeta: Annotated[
        float | None, Flag("Goal", "B", "The best F, in which recall counts B times as much.")
    ] = None
    cost_fp: Annotated[
        float | None, Flag("Goal", "C", "The lowest cost, if a false positive costs this...")
    ] = None
    cost_fn: Annotated[float | None, Flag("Goal", "C", "...and a missed positive this.")] = None

    @property
    def has_limit(self) -> bool:
        """Whether the goal is one that can be made to hold on new rows."""
        return {self.min_recall, self.min_precision, self.max_fpr} != {None}

    def read(self) -> Goal:
        """The one goal that the flags name."""
        limits = [
            (self.min_recall, "--min-recall", "a recall of at least"),
            (self.min_precision, "--min-precision", "a precision of at least"),
            (self.max_fpr, "--max-fpr", "a false-positive rate of at most"),
        ]
        goals = [*(value for value, _, _ in limits), self.top, self.fbeta, self.cost_fp]
        if len(goals) - goals.count(None) != 1 or (self.cost_fp is None) != (self.cost_fn is None):
            raise InputError(
                "pass one goal: --min-recall, --min-precision, --max-fpr, --top, --fbeta, "
                "or --cost-fp with --cost-fn"
            )
        for (value, flag, words), method in zip(limits, _WITHIN_A_LIMIT, strict=True):
            if value is not None:
                return self._within(read_number(flag, value, 0, 1), words, method)
        if self.confidence is not None:
            raise InputError("--confidence goes with --min-recall, --min-precision or --max-fpr")
        if self.top is not None:
            return _top(self.top.strip())
        if self.fbeta is not None:
            beta = read_amount("--fbeta", self.fbeta)
            return Goal(f"the best F{beta:g}", partial(BinaryResult.best_fbeta, beta=beta))
        fp, fn = read_amount("--cost-fp", self.cost_fp), read_amount("--cost-fn", self.cost_fn)
        words = f"the lowest cost, at {fp:g} a false positive and {fn:g} a miss"
        return Goal(words, partial(BinaryResult.lowest_cost, fp=fp, fn=fn))

    def _within(
        self, limit: float, words: str, method: Callable[..., OperatingPoint | None]
    ) -> Goal:
        words = f"{words} {limit:g}"
        if self.confidence is not None:
            percent = 100 * read_confidence("--confidence", self.confidence)
            words += f" on new rows, with {percent:g}% confidence"
        return Goal(words, lambda result: method(result, limit, confidence=self.confidence))


_WITHIN_A_LIMIT = (
    BinaryResult.precision_at_recall,
    BinaryResult.recall_at_precision,
    BinaryResult.recall_at_fpr,
)


def _top(text: str) -> Goal:
    try:
        number = float(text.removesuffix("%"))
    except ValueError:
        number = -1
    if text.endswith("%") and 0 <= number <= 100:
        words = f"at most {number:g}% of the rows flagged"
        return Goal(words, partial(BinaryResult.at_top, share=number / 100))
    if text.endswith("%") or not text.isdecimal():
        raise InputError(
            f"--top takes a number of rows, or a share such as 0.5%, not {describe(text)}"
        )
    return Goal(f"at most {number:,.0f} flagged", partial(BinaryResult.at_top, k=number))
