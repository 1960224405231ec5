"""Release gates, such as recall>=0.9."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np

from streameval.errors import InputError
from streameval.formatting import spell as text
from streameval.inputs.arrays import describe
from streameval.inputs.labels import Label
from streameval.metrics.families.areas import TOLERANCE
from streameval.results.comparison import Comparison
from streameval.results.groups import GroupedResult
from streameval.uncertainty.intervals import Declined

_FORM = r"\s*([a-z][a-z0-9_]*)\s*(>=|<=|==|>|<)\s*([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)\s*"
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

    def holds(self, value: Any) -> Any:
        """False for NaN. As with any floor, a value that differs by rounding is equal."""
        gap = np.subtract(value, self.limit)
        equal, beyond = np.abs(gap) <= TOLERANCE, gap > 0 if ">" in self.operator else gap < 0
        if self.operator == "==":
            return equal
        return beyond | equal if "=" in self.operator else beyond & ~equal

    def check(self, result: Any, least: int) -> tuple[bool, str]:
        """Whether it is met, and a line that says so."""
        try:
            if isinstance(result, GroupedResult) and result._full_key(self.key) != self.key:
                met, words = self._of_slices(result, least)
            else:
                met, words = self._of(result)
        except InputError as error:
            raise InputError(f"--require {self.written}: {error}") from error
        return met, f"{'met' if met else 'NOT MET'}: {self.written}: {words}"

    def _of(self, result: Any) -> tuple[bool, str]:
        key, end = self.key, None
        if not isinstance(result, Comparison) and (found := re.fullmatch("(.+)_(low|high)", key)):
            key, end = found[1].removesuffix("_bounds"), found[2] == "high"
        low, high = result._certain(key)
        if math.isnan(low):
            owner, name = result._owner(key)
            return False, f"it is undefined, since {owner._reason(name)}"
        if end is not None:
            try:
                low = high = ((low, high) if "_bounds" in self.key else result.interval(key))[end]
            except Declined as declined:
                return False, str(declined)
        # A value from cells must meet it wherever it lies within its bounds.
        shown = f"between {low:.10g} and {high:.10g}" if high > low else f"{low:.10g}"
        return bool(self.holds(low) and self.holds(high)), f"it is {shown}"

    def _of_slices(self, result: GroupedResult, least: int) -> tuple[bool, str]:
        self._of(result.pooled)  # names a key that does not exist
        large = np.flatnonzero(result._sizes() >= least)
        which = text.counted(len(large), "slice") + (
            f" of at least {least:,} {result._unit}" if least else ""
        )
        if not len(large):
            return False, f"it is undefined, since there are {which}"
        if re.search("(?<!_bounds)_(low|high)$", self.key) and result._unit != "rows":
            return False, f"a slice with weights has no interval, but there is pooled_{self.key}"
        failed = self._failing(result, large.tolist())
        named = [f"{text.name(n)}: {words}" for n, words in islice(failed, _MOST_NAMED)]
        if not named:
            return True, f"in each of {which}"
        count = len(named) + sum(1 for _ in failed)
        return False, f"in {count:,} of {which}. {'; '.join(named)}{'; ...' * (count > len(named))}"

    def _failing(self, result: GroupedResult, indices: list[int]) -> Iterator[tuple[Label, str]]:
        quick = result._quick_column(self.key)
        for index in indices:
            if quick is None or not self.holds(quick[index]).all():
                met, words = self._of(result._part(index))
                if not met:
                    yield result._names[index], words
