"""Which of two models is better."""

import math
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal

import numpy as np

from streameval.errors import InputError, warn
from streameval.formatting import spell as text
from streameval.inputs.arrays import Array, describe
from streameval.metrics.families import areas as ranking
from streameval.results.base import Result
from streameval.results.binary import BinaryResult
from streameval.results.classes import ConfusionResult, MultilabelResult
from streameval.results.groups import GroupedResult, pooled
from streameval.uncertainty import intervals
from streameval.uncertainty.intervals import Declined, Interval, Plan

Side = Literal["a", "b"]

_AVERAGED_LEVELS = 1001
_MOST_RANGES_SHOWN = 6


def compare(a: Any, b: Any, *, level: float = 0.95, seed: int = 0) -> "Comparison":
    """How much better `b` is than `a`. Each is an accumulator or a result.

    Two `Grouped` with the same groups are compared in pairs, which is far sharper.
    """
    results = (side.compute() if hasattr(side, "compute") else side for side in (a, b))
    return Comparison(*results, plan=Plan.read(level, seed))


def _check(a: Any, b: Any) -> None:
    for side in (a, b):
        if not isinstance(side, BinaryResult | ConfusionResult | MultilabelResult):
            raise InputError(f"only classifiers' states and results compare, not {describe(side)}")
    if type(a) is not type(b):
        raise InputError(f"cannot compare a {type(a).__name__} with a {type(b).__name__}")
    if type(a) not in (BinaryResult, ConfusionResult) and set(a) != set(b):
        raise InputError("cannot compare results whose classes differ")
    sizes = [_sizes(side) for side in (a, b)]
    if sizes[0].keys() != sizes[1].keys() or not all(
        np.allclose(size, sizes[1][name], 1e-9, 0) for name, size in sizes[0].items()
    ):
        told = "counts of each class"
        if isinstance(a, BinaryResult):
            told = " against ".join(" and ".join(map(text.amount, size[None])) for size in sizes)
            told = f"positives and negatives ({told})"
        warn(
            f"the two sides differ in their {told}, so they were not judged on the same rows. "
            "AP, precision and F1 change with the share of positives"
        )


def _sizes(result: Any) -> dict[Any, tuple[float, float]]:
    counts = result._panel.counts
    names = [None] if isinstance(result, BinaryResult) else result._panel_names()
    sizes = zip(names, counts.positives.tolist(), counts.negatives.tolist(), strict=True)
    return {name: (p, n) for name, p, n in sizes if p or name is None}


class Comparison(Result):
    """Every difference is b less a, so a positive one favours b."""

    a: Any
    b: Any
    paired: bool
    _plan: Plan
    _intervals: dict[str, Interval | str]

    def __init__(self, a: Any, b: Any, *, plan: Plan) -> None:
        _check(pooled(a), pooled(b))
        grouped = isinstance(a, GroupedResult) and isinstance(b, GroupedResult)
        paired = grouped and a.groups == b.groups
        vars(self).update(a=a, b=b, paired=paired, _plan=plan, _intervals={})

    @property
    def _metrics(self) -> tuple[str, ...]:
        return ("f1",) if type(pooled(self.a)) is ConfusionResult else ("average_precision", "f1")

    def _own_key(self, side: Any, metric: str) -> str:
        """With classes, a metric that only a class has means its macro average."""
        whole = pooled(side)
        if not isinstance(whole, BinaryResult) and metric in whole._metrics():
            metric = f"macro_{metric}"
        return side._full_key(metric) if isinstance(side, GroupedResult) else metric

    def _of_side(self, side: Any, metric: str) -> float:
        key = self._own_key(side, metric)
        if key not in (values := side.to_dict([key])):
            raise InputError(f"{describe(metric)} is not a single number")
        return float(values[key])

    def _certain(self, key: str) -> Interval:
        which, _, metric = str(key).partition("_")
        value = self.to_dict([key])[key]
        if which not in ("a", "b", "delta") or metric.endswith(("_low", "_high")):
            return value, value
        a, b = (side._certain(self._own_key(side, metric)) for side in (self.a, self.b))
        found: Interval = {"a": a, "b": b, "delta": (b[0] - a[1], b[1] - a[0])}[which]
        return found

    def interval(self, name: str, level: float | None = None, seed: int | None = None) -> Interval:
        """(low, high) for a key such as "delta_f1". The defaults are those given to `compare`."""
        own = self._plan
        plan = Plan.read(own.level if level is None else level, own.seed if seed is None else seed)
        if not str(name).startswith("delta_"):
            raise InputError(f"{describe(name)} is no difference: for one side, ask its result")
        return self._resampled(name.removeprefix("delta_"), plan)

    def _interval(self, metric: str) -> Interval | str:
        """Or why there is none."""
        if metric not in self._intervals:
            try:
                self._intervals[metric] = self._resampled(metric, self._plan)
            except Declined as declined:
                self._intervals[metric] = declined.reason
        return self._intervals[metric]

    def _resampled(self, metric: str, plan: Plan) -> Interval:
        bounds = self._certain(f"delta_{metric}")
        if math.isnan(bounds[0]):
            return math.nan, math.nan
        plan, errors, cases = plan._replace(for_difference=True), [], []
        for side, seed in (self.a, plan.seed), (self.b, plan.seed + (not self.paired)):
            key, resampler = self._own_key(side, metric), side._resampler(plan._replace(seed=seed))
            errors.append(side._errors(key, resampler))
            cases.append(resampler.cases(key, (0, 1)))
        low, high = intervals.around(bounds, errors[1] - errors[0], plan)
        if min(cases) < intervals.FEW_CASES:  # so few may well agree in every draw
            margin = 2 * (1 - plan.surest(max(1, min(cases))))
            low, high = min(low, bounds[0] - margin), max(high, bounds[1] + margin)
        widest = 2.0 if metric.endswith("mcc") else 1.0
        return max(low, -widest), min(high, widest)

    def _value(self, key: str) -> Any:
        if key == "paired":
            return self.paired
        found = re.fullmatch(r"(a|b|delta)_(.+?)(_low|_high)?", key)
        if not found or (found[3] and found[1] != "delta"):
            return None
        which, metric, end = found.groups()
        if which != "delta":
            return self._of_side(getattr(self, which), metric)
        if not end:
            return self._of_side(self.b, metric) - self._of_side(self.a, metric)
        interval = self._interval(metric)
        return math.nan if isinstance(interval, str) else interval[end == "_high"]

    def __getattr__(self, key: str) -> Any:
        """The keys of `to_dict`, as `delta_f1_low`."""
        with suppress(InputError):
            if key.startswith(("a_", "b_", "delta_")):
                return self.to_dict([key])[key]
        raise AttributeError(f"a comparison has no {key}")

    def _keys(self) -> Iterable[str]:
        forms = ("a_{}", "b_{}", "delta_{}", "delta_{}_low", "delta_{}_high")
        return ("paired", *(form.format(metric) for metric in self._metrics for form in forms))

    def _reason(self, key: str) -> str:
        metric = re.sub("^(a|b|delta)_|_low$|_high$", "", key)
        for name in "ba" if key.startswith("b_") else "ab":
            side = getattr(self, name)
            if math.isnan(self._of_side(side, metric)):
                owner, own = side._owner(self._own_key(side, metric))
                return f"in {name}, {owner._reason(own)}"
        return str(self._interval(metric))

    def _curve(self, side: Any) -> Any:
        """What has the side's interpolated precision, if it has positives and scores."""
        whole = pooled(side)
        if "average_precision" not in self._metrics or not whole._panel.counts.positives.any():
            return None
        return whole if isinstance(whole, BinaryResult) else whole.macro

    @cached_property
    def _curves(self) -> tuple[Array, Array, Array] | None:
        """Recalls that ascend to 1, and each side's precision from the recall before up to it."""
        a, b = self._curve(self.a), self._curve(self.b)
        if a is None or b is None:
            return None
        if not isinstance(a, BinaryResult):
            levels = ranking.read_levels(_AVERAGED_LEVELS)[1:]
            return levels, a.interpolated_precision(levels), b.interpolated_precision(levels)
        panels = a._panel, b._panel
        levels = np.unique(
            np.concatenate([[1], *(ranking.recalls(p.steps, p.missed) for p in panels)])
        )
        ours, theirs = (
            ranking.interpolated_precision(p.steps, p.missed, levels)[0] for p in panels
        )
        return levels, ours, theirs

    @cached_property
    def wins(self) -> tuple[tuple[float, float, Side], ...]:
        """(from, to, side) for each range of recall in which one interpolated curve is higher."""
        if self._curves is None:
            return ()
        levels, a, b = self._curves
        lead = np.sign(b - a) * (np.abs(b - a) > ranking.TOLERANCE)
        lasts = np.flatnonzero(np.diff(lead, append=2))
        ranges = zip(
            [0.0, *levels[lasts].tolist()], levels[lasts].tolist(), lead[lasts], strict=False
        )
        return tuple((low, high, "b" if sign > 0 else "a") for low, high, sign in ranges if sign)

    @property
    def dominant(self) -> Side | None:
        """The side whose interpolated curve is somewhere higher and nowhere lower."""
        sides = {side for _, _, side in self.wins}
        return sides.pop() if len(sides) == 1 else None

    def _method(self) -> str:
        if self.paired:
            return f"Paired, by resampling {text.counted(len(self.a), 'group')}."
        return "Unpaired. If both were judged on the same rows, pairing them would be far sharper."

    def _verdict(self, metric: str) -> str:
        interval = self._interval(metric)
        if isinstance(interval, str) or math.isnan(interval[0]):
            return ""
        return "b is better" if interval[0] > 0 else "a is better" if interval[1] < 0 else "unsure"

    def _lines(self) -> list[list[str]]:
        lines = [["", "a", "b", "b - a", f"{100 * self._plan.level:g}% interval", ""]]
        macro = "" if isinstance(pooled(self.a), BinaryResult) else "macro "
        for metric in self._metrics:
            a, b, delta, low, high = (self._value(key) for key in self._keys() if metric in key)
            interval = "n/a" if math.isnan(low) else f"{text.signed(low)} to {text.signed(high)}"
            values = text.rate(a), text.rate(b), text.signed(delta), interval
            lines.append([macro + text.title(metric), *values, self._verdict(metric)])
        return lines

    def _grids(self) -> list[list[list[str]]]:
        return [[*self._lines(), *([line] for line in [self._method(), *self._remarks()])]]

    def _remarks(self) -> list[str]:
        remarks = [f"Undefined: {reason}." for reason in dict.fromkeys(self.undefined.values())]
        if isinstance(pooled(self.a), BinaryResult):
            a, b = (pooled(side)._panel.thresholds for side in (self.a, self.b))
            if a is not None and b is not None and a[0] != b[0]:
                remarks.append(f"F1 is at each side's own threshold: {a[0]:g} and {b[0]:g}.")
        if self._curves is None:
            return remarks
        if not all(self._curve(side).exact for side in (self.a, self.b)):
            remarks.append("The curves are those of the cells, so a narrow lead may not be real.")
        if self.dominant:
            return [
                *remarks,
                f"The interpolated curve of {self.dominant} dominates: it is nowhere lower.",
            ]
        if not self.wins:
            return [*remarks, "The interpolated curves are the same."]
        remarks.append("Neither interpolated curve dominates.")
        for side in "ab":
            own = [(low, high) for low, high, winner in self.wins if winner == side]
            widest = sorted(sorted(own, key=lambda r: r[0] - r[1])[:_MOST_RANGES_SHOWN])
            listed = ", ".join(f"{low:.4g} to {high:.4g}" for low, high in widest)
            rest = f" and {len(own) - len(widest):,} narrower" if len(own) > len(widest) else ""
            share = 100 * sum(high - low for low, high in own)
            remarks.append(f"{side} is higher over {share:.3g}% of recall: {listed}{rest}.")
        return remarks

    def __str__(self) -> str:
        return text.page(self._method(), text.table(self._lines()), "\n".join(self._remarks()))

    def __repr__(self) -> str:
        return f"<Comparison, {'paired' if self.paired else 'unpaired'}: {self.a!r} and {self.b!r}>"
