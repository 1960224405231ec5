"""Which of two models is better."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import numpy as np

from streameval.errors import InputError, Unsupported, warn_if_unsupported
from streameval.inputs.arrays import Array, describe
from streameval.metrics import curves, values
from streameval.metrics.counts import TOLERANCE
from streameval.metrics.families.areas import AVERAGE_PRECISION
from streameval.metrics.families.rates import F1
from streameval.metrics.keys import Key, headline
from streameval.metrics.lazy import lazy
from streameval.results.attributes import Rankings
from streameval.results.base import Figure, Number
from streameval.results.classes import ClassesResult
from streameval.results.classifier import ClassifierResult, Interval, KeyedResult
from streameval.results.groups import GroupedBinaryResult, GroupedMeansResult, GroupedResult, pooled
from streameval.results.pairing import (
    Side,
    are_paired,
    are_searches,
    on_common_groups,
    other_shares,
    require_comparable,
)

if TYPE_CHECKING:
    from streameval.results.changes import NamedChanges
    from streameval.uncertainty.plan import Plan

_AVERAGED_LEVELS = 1001
_MAP = Key(AVERAGE_PRECISION, average="macro")
# Resampling groups needs many of similar size. With fewer, the verdict comes from resampling rows.
# That is blunt unless the rows are paired, so then the groups have to be fewer still.
_FEW_SLICES, _FEW_SLICES_IF_UNPAIRED = 30, 10
LETTERS: Mapping[Side, str] = {"a": "a", "b": "b"}


class _Computes(Protocol):
    def compute(self) -> Any: ...


class Difference(NamedTuple):
    """One metric of both sides. `low` and `high` are the interval of b minus a."""

    key: Key
    title: str
    a: Figure
    b: Figure
    delta: Figure
    low: float
    high: float

    @property
    def better(self) -> Side | None:
        """The side that the interval shows to be better."""
        if not (self.key.metric.better and (self.low > 0 or self.high < 0)):
            return None
        return "b" if (self.low > 0) == (self.key.metric.better == "higher") else "a"


class Folds(NamedTuple):
    """Both sides' rows, dealt alike into random folds that cut across their slices."""

    a: GroupedResult[Any]  # its groups are the folds
    b: GroupedResult[Any]
    each: Callable[[], Iterable[tuple[Any, Any]]]  # for each fold, a and b by slice


def compare(
    a: _Computes | ClassifierResult,
    b: _Computes | ClassifierResult,
    *,
    level: float = 0.95,
    seed: int = 0,
    groups: Literal["common"] | None = None,
) -> "Comparison":
    """How much better `b` is than `a`. Each is an accumulator or a result.

    Two `Grouped` with the same groups are compared in pairs, which is far sharper. If their
    groups differ, `groups="common"` pairs those that both have, and leaves out the others.

    >>> import streameval as se
    >>> old, new = se.Binary(), se.Binary()
    >>> old.update([1, 0], [0.2, 0.8])
    >>> new.update([1, 0], [0.8, 0.2])
    >>> se.compare(old, new).delta_average_precision
    0.5
    """
    from streameval.uncertainty.plan import Plan

    results = (side.compute() if hasattr(side, "compute") else side for side in (a, b))
    return Comparison(*results, plan=Plan.read(level, seed), groups=groups)


class Comparison(KeyedResult):
    """Every difference is b minus a. Keys such as `delta_f1_low` are attributes too.

    >>> import streameval as se
    >>> old, new = se.Confusion(), se.Confusion()
    >>> old.update([0, 1], [0, 0])
    >>> new.update([0, 1], [0, 1])
    >>> se.compare(old, new).to_dict(["a_accuracy", "delta_accuracy"])
    {'a_accuracy': 0.5, 'delta_accuracy': 0.5}
    """

    a: Any
    """The first result."""
    b: Any
    """The second result."""
    paired: bool
    """Whether both have the same groups, queries or images, which are resampled together."""
    left_out: Mapping[Side, int]
    """With `groups="common"`, how many groups only that side has. Otherwise it is empty."""
    has_buckets: bool
    """Whether the groups are random ones, which serve only to pair the same rows of both sides."""
    names: Mapping[Side, str]
    """What a reader calls each side."""
    folds: Folds | None
    """What pairs the rows within slices, if they were read together."""
    _plan: "Plan"
    _intervals: dict[tuple[str, "Plan"], Interval]

    def __init__(
        self,
        a: Any,
        b: Any,
        *,
        plan: "Plan",
        has_buckets: bool = False,
        names: Mapping[Side, str] = LETTERS,
        folds: Folds | None = None,
        groups: str | None = None,
    ) -> None:
        require_comparable([a, b])
        left_out: Mapping[Side, int] = {}
        if groups is not None:
            a, b, left_out = on_common_groups(a, b, groups)
            folds = None if any(left_out.values()) else folds  # they hold the other groups too
        paired = are_paired(a, b)
        vars(self).update(a=a, b=b, paired=paired, has_buckets=has_buckets, names=names, _plan=plan)
        own = {"paired": Figure("paired", "paired", paired)}
        if left_out:
            total = sum(left_out.values())
            own["groups_left_out"] = Figure("groups_left_out", "groups left out", total, "amount")
        vars(self).update(folds=folds, left_out=left_out, _intervals={}, _own=own)

    @property
    def plan(self) -> "Plan":
        """The level and the seed of its intervals."""
        return self._plan

    @property
    def level(self) -> float:
        """The confidence level of its intervals."""
        return self._plan.level

    def _own_key(self, side: ClassifierResult, key: Key) -> Key:
        """A bare metric is that of all rows. If only a class has it, it means the macro average."""
        key, setup = key.but(side=None), side.data.setup
        bare = not (values.is_of_parts(setup, key) or setup.has_own_formulas)
        if bare and not values.can_answer(setup, key.but(pooled=False, groupwise=False)):
            key = key.but(average="macro") if key.metric.of_part else key
        if isinstance(side, GroupedResult):
            return side.of_all_groups(key)
        return key.but(average=None) if setup.is_mean and key.average == "macro" else key

    def _sides(self, key: Key) -> list[tuple[Side, ClassifierResult, Key]]:
        """Those that a key reads, with the key as each knows it."""
        if not key.side:
            choices = ", ".join(str(key.but(side=side)) for side in ("a", "b", "delta"))
            raise InputError(f"cannot read {describe(str(key))}: say of which, as in {choices}")
        sides: dict[Side, ClassifierResult] = {"a": self.a, "b": self.b}
        return [(n, s, self._own_key(s, key)) for n, s in sides.items() if key.side in (n, "delta")]

    @lazy
    def other_shares(self) -> Unsupported | None:
        """The reason, if the sides' shares of positives differ beyond chance."""
        return other_shares(self.a.data, self.b.data)

    def _why_no_difference(self, key: Key) -> Unsupported | None:
        """Of a difference that the sides' rows would cause even between equal models."""
        if key.side != "delta":
            return None
        a, b = self.estimates(key)
        values.formula_of(a.data.setup, a.key)
        mixes_classes = a.key.average in ("micro", "weighted") and not a.data.setup.parts_are_groups
        if not (key.metric.depends_on_share or mixes_classes):
            return None
        if key.part is None:
            return self.other_shares
        if key.groupwise:
            a, b = self.estimates(key.but(groupwise=False, pooled=True))
        return other_shares(*(values.narrowed(data, own)[0] for data, own, _ in (a, b)))

    def _read(self, key: Key) -> Array:
        if reason := self._why_no_difference(key):
            warn_if_unsupported(reason)
            return np.full(1, np.nan)
        found = [values.read(*side.estimate(own)[:2]) for _, side, own in self._sides(key)]
        if len(found) == 1:
            return found[0]
        # The least difference is between b's lower bound and a's upper one.
        a, b = found
        return np.asarray(b * 1 - (a if a.ndim == 1 else a[[1, 0, 2][: len(a)]]))

    def _has_bounds(self, key: Key) -> bool:
        _, side, own = self._sides(key)[0]
        data, own, _ = side.estimate(own)
        return values.formula_of(data.setup, own).bounds is not None

    def _reason(self, key: Key) -> str | None:
        for name, side, own in self._sides(key):
            if reason := side.undefined.get(str(own.but(end=None))):
                return type(reason)(f"in {self.names[name]}, {reason}")
        return self._why_no_difference(key)

    def interval(self, name: str, level: float | None = None, seed: int | None = None) -> Interval:
        """(low, high) for a key such as "delta_f1". The defaults are those given to `compare`."""
        own = self._plan
        plan = own.read(own.level if level is None else level, own.seed if seed is None else seed)
        return self._interval(Key.parse(name), plan)

    def _interval(self, key: Key, plan: "Plan | None" = None) -> Interval:
        from streameval.uncertainty import intervals
        from streameval.uncertainty.plan import Declined, NeedsGroups

        (_, side, own), *other = self._sides(key)
        plan = (plan or self._plan)._replace(has_buckets=self.has_buckets)
        if not other:
            return side.planned_interval(own, plan)
        if key.end or key.bounds:
            raise Declined(f"{key} is itself an end or a bound")
        if math.isnan((bounds := self._bounds(key))[0]):
            return math.nan, math.nan
        if (name := (f"{own} {other[0][2]}", plan)) not in self._intervals:
            a, b = self.estimates(key)
            try:
                self._intervals[name] = intervals.of_difference(a, b, bounds, self.paired, plan)
            except NeedsGroups as declined:
                raise declined.advised("template", "compare those") from None
        return self._intervals[name]

    def _numbers(self, text: str) -> dict[str, Number]:
        """An end of an interval that is declined is NaN, with the reason in `undefined`."""
        key = None if text in self._own else Key.parse(text)
        return {text: self._end(key)[0]} if key and key.end else super()._numbers(text)

    def __getattr__(self, key: str) -> Number:
        with suppress(InputError, KeyError):
            if not key.startswith("_") and (key in self._own or Key.parse(key).side):
                return self._numbers(key)[key]
        raise AttributeError(f"a comparison has no {key}")

    @property
    def _compared(self) -> list[Key]:
        if (setup := self.a.data.setup).headline:
            return headline(setup)
        return [Key(AVERAGE_PRECISION), Key(F1)] if setup.has_scores else [Key(F1)]

    @property
    def default_keys(self) -> list[str]:
        """Those of `to_dict()`."""
        return [*self._own, *(text for key in self._compared for text in keys_of_difference(key))]

    def ranking_of(self, side: Side) -> Rankings | None:
        """What has that side's interpolated precision, if it has positives and a ranking."""
        whole = pooled(self.a if side == "a" else self.b)
        if not (whole.data.setup.has_scores and whole.data.parts.counts.positives.any()):
            return None
        if "ranking" in whole.data.parts.unsupported:
            return None
        found = whole.macro if isinstance(whole, ClassesResult) else whole
        return found if isinstance(found, Rankings) else None

    @lazy
    def curves(self) -> tuple[Array, Array, Array] | None:
        """Recalls that ascend to 1, and each side's precision from the recall before up to it."""
        a, b = self.ranking_of("a"), self.ranking_of("b")
        if a is None or b is None or self.other_shares:
            return None
        levels = curves.read_levels(_AVERAGED_LEVELS)[1:]
        if a.data.setup.is_binary:
            recalls = (curves.recalls(s.ranked.cuts, s.ranked.missed) for s in (a, b))
            levels = np.unique(np.concatenate([[1], *recalls]))
        of_a, of_b = (s.combine(curves.interpolated_precision(s.ranked, levels).T) for s in (a, b))
        return levels, of_a, of_b

    @lazy
    def wins(self) -> tuple[tuple[float, float, Side], ...]:
        """(from, to, side) for each range of recall in which one interpolated curve is higher."""
        if self.curves is None:
            return ()
        levels, a, b = self.curves
        lead = np.sign(b - a) * (np.abs(b - a) > TOLERANCE)
        lasts = np.flatnonzero(np.diff(lead, append=2))
        ends = levels[lasts].tolist()
        ranges = zip([0.0, *ends], ends, lead[lasts], strict=False)
        return tuple((low, high, "b" if sign > 0 else "a") for low, high, sign in ranges if sign)

    @property
    def dominant(self) -> Side | None:
        """The side whose interpolated curve is somewhere higher and nowhere lower."""
        sides = {side for _, _, side in self.wins}
        return sides.pop() if len(sides) == 1 else None

    def estimates(self, key: Key) -> list[values.Estimate]:
        """What answers a key in a, and in b."""
        return [side.estimate(own) for _, side, own in self._sides(key.but(side="delta"))]

    @property
    def has_slices(self) -> bool:
        """Whether both sides have the same groups, and those are the user's own."""
        return self.paired and isinstance(self.a, GroupedResult) and not self.has_buckets

    def differences(self, keys: Sequence[str] = ()) -> list[Difference]:
        """Of the usual metrics, and of these keys besides."""
        compared = self._compared
        if not self.has_buckets and all(
            isinstance(s, GroupedBinaryResult) for s in (self.a, self.b)
        ):
            compared.insert(1, _MAP)
        if not self.has_buckets and all(
            isinstance(s, GroupedMeansResult) for s in (self.a, self.b)
        ):
            compared.insert(1, compared[0].but(average="macro"))
        compared += [Key.parse(key).but(side=None, end=None, bounds=False) for key in keys]
        by_title = {self._title(key): key for key in reversed(compared)}
        found = []
        for title, key in reversed(by_title.items()):
            with warnings.catch_warnings():
                if self.is_judged_by_rows:  # these intervals then decide nothing
                    warnings.filterwarnings("ignore", "an interval from .* is rough")
                a, b, delta, low, high = map(self.figure, keys_of_difference(key))
            found.append(Difference(key, title, a, b, delta, low.value, high.value))
        return found

    @lazy
    def of_rows(self) -> "Comparison":
        """The same without its slices, so that its intervals resample rows."""
        a, b = self.folds[:2] if self.folds else (pooled(self.a), pooled(self.b))
        return Comparison(a, b, plan=self._plan, has_buckets=bool(self.folds), names=self.names)

    @property
    def in_buckets(self) -> "Comparison | None":
        """The same with random groups that pair its rows, if it has any."""
        found = self.of_rows if self.folds else self
        return found if found.has_buckets and found.paired else None

    @lazy
    def can_resample_rows(self) -> bool:
        """Whether it has slices, and an interval over the rows within them too."""
        if not (self.has_slices and len(self.a)):
            return False
        a, b = self.a.data, self.b.data
        is_weighted = a.is_weighted or b.is_weighted
        return bool(self.folds) or not (is_weighted or are_searches(a, b))

    @lazy
    def is_judged_by_rows(self) -> bool:
        """Whether a few slices hold most rows, so that resampling them hides a difference."""
        if not self.can_resample_rows:
            return False
        sizes = self.a.each.count + 0.0
        few = _FEW_SLICES if self.folds else _FEW_SLICES_IF_UNPAIRED
        return bool(sizes.sum() ** 2 < (few - 1e-9) * np.square(sizes).sum())

    def over_rows(self, one: Difference) -> Difference | None:
        """With an interval from resampling rows and not slices, if it is a figure of all rows."""
        own = self._own_key(self.a, one.key)
        if not (self.can_resample_rows and own.pooled):
            return None
        ends = own.but(side="delta", pooled=bool(self.folds)).both_ends
        low, high = (self.of_rows.figure(str(end)).value for end in ends)
        return one._replace(title=own.but(pooled=False).title, low=low, high=high)

    def verdicts(self, keys: Sequence[str] = ()) -> list[Difference]:
        """The `differences` by which to choose a side, each with the interval that decides."""
        each = self.differences(keys)
        if not self.is_judged_by_rows:
            return each
        # In a mean over such slices, the many tiny ones would outvote the few that matter.
        asked = {Key.parse(key).but(side=None, end=None, bounds=False) for key in keys}
        found = ((one, self.over_rows(one)) for one in each)
        return [rows or one for one, rows in found if rows or one.key in asked]

    @lazy
    def changes(self) -> "list[NamedChanges]":
        """Those of each slice and those of each class, where it has such."""
        from streameval.results.changes import of_classes, of_slices

        return [found for found in (of_slices(self), of_classes(self)) if found]

    def class_changes(self) -> dict[str, Array]:
        """A table with a row per class, label or type, which pandas and polars take.

        Those that are surely `worse` in b come first. It is empty if there are no classes.
        """
        return next((one.to_columns() for one in self.changes if one.noun != "slice"), {})

    def slice_changes(self) -> dict[str, Array]:
        """The same for each group. It is empty unless both sides have the same groups."""
        return next((one.to_columns() for one in self.changes if one.noun == "slice"), {})

    def _title(self, key: Key) -> str:
        own = self._own_key(self.a, key)
        if self.a.data.setup.is_mean and not isinstance(self.a, GroupedResult):
            return f"{own.title} (MAP)" if own == Key(AVERAGE_PRECISION) else own.title
        title = own.but(pooled=own.pooled and not self.has_buckets).title
        is_map = isinstance(self.a, GroupedBinaryResult) and own == _MAP
        return f"{title} (MAP)" if is_map else title

    def __repr__(self) -> str:
        return f"<Comparison, {'paired' if self.paired else 'unpaired'}: {self.a!r} and {self.b!r}>"


def keys_of_difference(key: Key) -> list[str]:
    """The keys of each side's value, of their difference, and of the ends of its interval."""
    delta = key.but(side="delta")
    return list(map(str, (key.but(side="a"), key.but(side="b"), delta, *delta.both_ends)))
