"""Release gates, such as recall>=0.9."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from streameval.errors import InputError
from streameval.formatting import spell
from streameval.formatting.classifiers import size_in_words
from streameval.inputs.arrays import Array, describe
from streameval.metrics import values
from streameval.metrics.counts import TOLERANCE
from streameval.metrics.keys import Key
from streameval.results.base import Result
from streameval.results.comparison import Comparison
from streameval.results.groups import GroupedResult

# A class may be named ">50K", so the operator is the one that the number follows.
_FORM = r"\s*(\S.*?)\s*(>=|<=|==|>|<)\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*"
_MOST_NAMED = 10


@dataclass(frozen=True)
class Gate:
    written: str
    key: str
    operator: str
    limit: float

    @classmethod
    def read(cls, written: str) -> Self:
        if not (found := re.fullmatch(_FORM, written)):
            raise InputError(
                f"--require takes the form 'recall>=0.9', in quotes, not {describe(written)}"
            )
        return cls(written.strip(), found[1], found[2], float(found[3]))

    def _holds(self, found: Array) -> Array:
        """For each column, whether all its values do. One that differs by rounding is equal."""
        gap = np.atleast_2d(found) - self.limit
        equal, beyond = np.abs(gap) <= TOLERANCE, gap > 0 if ">" in self.operator else gap < 0
        if self.operator != "==":
            equal = beyond | equal if "=" in self.operator else beyond & ~equal
        return np.asarray(equal.all(axis=0))

    def check(self, result: Result, least: int) -> tuple[bool, str]:
        """Whether it is met, and a line that says so."""
        try:
            if isinstance(result, GroupedResult) and result.is_of_each_group(Key.parse(self.key)):
                met, words = self._of_slices(result, least)
            else:
                met, words = self._of(result)
        except InputError as error:
            raise InputError(f"--require {self.written}: {error}") from error
        return met, f"{'met' if met else 'NOT MET'}: {self.written}: {words}"

    def _of(self, result: Result) -> tuple[bool, str]:
        figure = result.figure(self.key)
        if figure.reason:
            return False, f"it is undefined, since {figure.reason}"
        # A value from cells must meet it wherever it lies within its bounds.
        low, high = figure.ends
        usual = (
            spell.outward(low, high)
            if low < high < np.inf
            else [spell.number(end, figure.unit) for end in (low, high)]
        )
        least, most = map(self._spelled, (low, high), usual)
        shown = f"between {least} and {most}" if high > low else least
        key = Key.parse(self.key)
        whole = result.a if isinstance(result, Comparison) and result.is_judged_by_rows else result
        if isinstance(whole, GroupedResult) and key.end and not key.bounds and key.part is None:
            shown += (
                f", from resampling the {spell.counted(len(whole), 'slice')} and not the rows. "
                "For an interval over rows, leave out --by"
            )
        return bool(self._holds(np.array([[low], [high]]))[0]), f"it is {shown}"

    def _spelled(self, value: float, usual: str) -> str:
        """The `usual` text, unless that would round it onto the limit or past it."""
        if not np.isfinite(value):
            return usual
        longer = (f"{value:.{digits}g}" for digits in range(5, 17))
        for text in usual, *longer:
            if self._side_of(float(text.replace(",", ""))) == self._side_of(value):
                return text
        return repr(value)

    def _side_of(self, value: float) -> int:
        return int(value > self.limit + TOLERANCE) - int(value < self.limit - TOLERANCE)

    def _of_slices(self, result: GroupedResult[Any], least: int) -> tuple[bool, str]:
        key, each, names = Key.parse(self.key), result.each, result.groups
        found, large = values.values(each, key), np.flatnonzero(each.count >= least)
        which = spell.counted(len(large), "slice")
        which += f" of at least {size_in_words(result, least)}" if least else ""
        if not len(large):
            return False, f"it is undefined, since there are {which}"
        if key.end and not key.bounds and each.is_weighted:
            return False, f"a slice with weights has no interval, but there is pooled_{self.key}"
        if key.end:
            failed = [at for at in large.tolist() if not self._of(result[names[at]])[0]]
        else:
            failed = large[~self._holds(found)[large]].tolist()
        if not failed:
            return True, f"in each of {which}"
        first = [names[at] for at in failed[:_MOST_NAMED]]
        named = [f"{spell.name(name)}: {self._of(result[name])[1]}" for name in first]
        rest = "; ..." if len(failed) > len(named) else ""
        return False, f"in {len(failed):,} of {which}. {'; '.join(named)}{rest}"
