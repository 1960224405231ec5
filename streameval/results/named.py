"""What the results with parts share: lookup by name, averages, columns and the printed table."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar, Generic, TypeVar

import numpy as np

from streameval.formatting import spell as text
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label, Vocabulary, as_label, listing
from streameval.metrics.families.rates import RATES
from streameval.metrics.parts import AREAS, Panel, warn_if_wide
from streameval.results.averages import Average, CountsAverage
from streameval.results.base import Result
from streameval.results.binary import BinaryResult
from streameval.results.counts import COUNT_KEYS, CountsResult, only_counts, why_no_interval
from streameval.uncertainty.intervals import Plan
from streameval.uncertainty.resamplers import ByRows, Resampler

Part = TypeVar("Part", bound=Result, covariant=True)

AVERAGES = ("macro", "micro", "weighted")
_HEADLINE = ("precision", "recall", "f1")


class Named(Result, Generic[Part]):
    """A result whose parts are looked up by name. Iterating gives the names."""

    _KIND: ClassVar[str] = "class"
    _names: Sequence[Label]

    def _part(self, index: int) -> Part:
        raise NotImplementedError

    def to_columns(self) -> dict[str, Array]:
        """A table with a row per part, which pandas and polars take as it is."""
        raise NotImplementedError

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self._names)

    def __getitem__(self, name: Any) -> Part:
        index = self._vocabulary.id_of(as_label(name))
        if index is None:
            known = listing(self._names) or "none"
            raise KeyError(f"no {self._KIND} is named {describe(name)}; there are {known}")
        return self._part(index)

    def __contains__(self, name: object) -> bool:
        return self._vocabulary.id_of(as_label(name)) is not None

    def __iter__(self) -> Iterator[Label]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __bool__(self) -> bool:
        return True

    def _name_column(self) -> dict[str, Array]:
        names = self._names
        plain = all(type(name) is int and abs(name) < 2**63 for name in names)
        return {self._KIND: np.array(names, np.int64 if plain else object)}


class Averaged(Result):
    """A result with `macro`, `micro` and `weighted` averages over the parts of a panel."""

    _NESTED: ClassVar[tuple[str, ...]] = AVERAGES
    _OF_CLASSES: ClassVar[bool] = True
    _panel: Panel

    def _panel_names(self) -> Sequence[Label]:
        raise NotImplementedError

    def _in_macro(self) -> Array:
        return np.asarray(self._panel.counts.total > 0)

    def _resampling(self) -> Callable[[Plan], Resampler]:
        """It holds no reference to the result, so the averages make no cycle with it."""
        return partial(ByRows, self._panel, None)

    def _resampler(self, plan: Plan) -> Resampler:
        return self._resampling()(plan)

    def _errors(self, key: str, resampler: Resampler) -> Array:
        owner, name = self._owner(key)
        return super()._errors(key, resampler) if owner is self else owner._errors(name, resampler)

    def _average(self, included: Array | None) -> Any:
        kind = CountsAverage if self._panel.scores is None else Average
        names = self._panel_names()
        return kind(self._panel, names, included, self._OF_CLASSES, self._resampling())

    @cached_property
    def macro(self) -> Any:
        """The plain mean over the parts."""
        return self._average(self._in_macro())

    @cached_property
    def weighted(self) -> Any:
        """The mean over the parts, each weighted by its positives."""
        return self._average(None)

    @cached_property
    def micro(self) -> Any:
        """All the parts' decisions as one binary problem."""
        return result_of(self._panel.pooled())

    def _metrics(self) -> tuple[str, ...]:
        return _HEADLINE if self._panel.scores is None else (*_HEADLINE, *AREAS)

    def _average_keys(self, averages: Iterable[str] = AVERAGES) -> list[str]:
        return [f"{average}_{metric}" for average in averages for metric in self._metrics()]

    def _parts_lines(self, kind: str, averages: Iterable[str] = AVERAGES) -> list[list[str]]:
        panel, metrics = self._panel, self._metrics()
        shown = min(len(panel), text.MOST_PARTS)
        sizes = ("positives",) if self._OF_CLASSES else ("total", "positives")
        columns = [
            [text.name(name) for name in self._panel_names()[:shown]],
            *([text.amount(n) for n in getattr(panel.counts, s)[:shown].tolist()] for s in sizes),
            *(_cells(panel, metric, shown) for metric in metrics),
        ]
        lines = [list(line) for line in zip(*columns, strict=True)]
        lines += text.more(len(panel) - shown)
        lines.append([])
        for name in averages:
            average = getattr(self, name)
            lines.append([name, *[""] * len(sizes), *(cell(average, m) for m in metrics)])
        heads = [
            kind,
            *(["rows"] if len(sizes) > 1 else []),
            "positives",
            *map(text.heading, metrics),
        ]
        return [heads, *lines]

    def _parts_table(self, kind: str, averages: Iterable[str] = AVERAGES) -> list[str]:
        panel, metrics = self._panel, self._metrics()
        left_out = {key: names for key, names in self.macro.left_out.items() if key in metrics}
        blocks = [text.table(self._parts_lines(kind, averages)), text.left_out(left_out)]
        if panel.scores is not None and not self.macro._area_is_undefined("average_precision"):
            blocks += [
                "Macro average\n" + self.macro._ranking_tables()[0],
                *self.macro._ranking_tables()[1:],
            ]
        return blocks


def result_of(panel: Panel) -> Any:
    """The result of a panel of one part."""
    if panel.scores is None:
        return CountsResult(only_counts(panel), why_no_interval(panel))
    return BinaryResult(panel)


def _cells(panel: Panel, metric: str, shown: int) -> list[str]:
    if metric in AREAS:
        return [text.estimate(*bounds) for bounds in panel.bounds(metric)[:shown]]
    return [text.rate(value) for value in panel.values(metric)[:shown]]


def cell(result: Result, key: str) -> str:
    """A value for a table, with its interval if that has width."""
    if key.endswith(AREAS):
        return text.estimate(*result.to_dict([f"{key}_bounds"]).values())
    (value,) = result.to_dict([key]).values()
    return text.amount(value) if key in COUNT_KEYS else text.rate(value)


def columns_of(panel: Panel) -> dict[str, Array]:
    """The keys of a part's `to_dict()`, and the bounds if the panel is not exact."""
    panel.warn_of_counts()
    counts = (panel.counts.total, *panel.counts)
    columns = {key: column.copy() for key, column in zip(COUNT_KEYS, counts, strict=True)}
    columns |= {name: panel.values(name) for name in RATES}
    if panel.scores is None:
        return columns
    columns |= {area: panel.values(area) for area in AREAS}
    ranges = panel.bounds("average_precision")
    if not panel.exact.all():
        warn_if_wide(*ranges[np.nan_to_num(ranges[:, 1] - ranges[:, 0]).argmax()])
        for area in AREAS:
            low, high = panel.bounds(area).T.copy()
            columns |= {f"{area}_bounds_low": low, f"{area}_bounds_high": high}
    return columns
