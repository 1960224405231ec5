"""Sets of rows side by side, each cut into its parts: what every metric is read from.

A dataset gets one value of a metric. It is all rows, or one group, or one bootstrap draw.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np

from streameval import core
from streameval.errors import InputError
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import Label, listing, only_present
from streameval.inputs.rows import MAX_TOTAL_WEIGHT
from streameval.metrics import support
from streameval.metrics.counts import Counts, sum_at
from streameval.metrics.lazy import lazy
from streameval.metrics.parts import Findings, Parts, Scores, given, selected
from streameval.state.counts import Extra, Table
from streameval.state.state import State

# A small state can declare any number of classes, so what is allocated for each has a limit.
MOST_CLASSES = 2_000_000
MOST_PARTS = 100_000_000

_NO_ENTRIES = Table(*[np.empty(0, np.int64)] * 4)


@dataclass(frozen=True, eq=False, repr=False)
class Setup:
    """What a task states about itself, and those of its settings that matter when it is read.

    Readers ask for these facts, and never which task they have.
    """

    unit: ClassVar[str] = "row"  # what `count` counts
    has_own_formulas: ClassVar[bool] = False  # see `UnitSetup`
    # Its figures are plain means over its units, so that `macro_` can mean the mean over groups.
    is_mean: ClassVar[bool] = False
    # The fields that change what a figure means, so that results compare only if they agree.
    DEFINING: ClassVar[tuple[str, ...]] = ("background",)

    name: str  # that of the accumulator, for messages and to tell unlike results apart
    classes: Sequence[Label]
    thresholds: Array | None = None
    _: KW_ONLY
    noun: str = "class"  # what a part is called
    is_binary: bool = False  # it has one part, and `classes` are its positive and negative label
    exclusive: bool = False  # each row has one true and one predicted class
    sparse: bool = False  # only the classes that a dataset holds get a part
    parts_are_groups: bool = False  # its parts share no rows, and an interval resamples them
    has_scores: bool = True
    found: bool = False  # the classes were not declared, so a dataset has only those it holds
    ignore: tuple[Label, ...] = ()  # the macro and weighted averages leave these classes out
    background: tuple[Label, ...] = ()  # and the micro average leaves out these too
    top_k: tuple[int, ...] = ()
    logits: bool = False
    per_row: bool = False
    confidence: bool = False  # the state has one more part per dataset, for the top scores
    range_is_checked: bool = False  # any score that is no probability is counted as out of range
    assumes_threshold: bool = False  # the threshold is the default one, and nobody gave it
    unsupported: Findings | None = None  # None leaves it to the rows at hand to show

    @property
    def overlapping(self) -> bool:
        """Whether a row is judged on every class, and may have several."""
        return not (self.is_binary or self.exclusive or self.parts_are_groups)

    @property
    def headline(self) -> Sequence[str]:
        """The few keys that stand for a result, led by the main one. Empty for the usual ones."""
        return ()

    def own_formula(self, key: Any) -> Any:
        """The key's `Formula`, or why the task has none. None leaves that to the catalogue."""
        return None

    def datasets(self, state: Any, size: int = 1) -> "Datasets":
        """One for each group of a state."""
        return Datasets.of_state(state, self, size)

    def with_own_classes(self, state: Any) -> tuple[Any, Self]:
        """Classes that were found become those that the state holds, sorted."""
        if not self.found:
            return state, self
        names, new_ids = only_present(self.classes, state.table().classes())
        return state.reclassed(new_ids), replace(self, classes=names)

    def of_each_group(self) -> Self:
        """For datasets that are groups, where the task has figures that only a group has."""
        return self

    def of_any_group(self, state: Any) -> Self:
        """One group's few rows may not show what all rows do, such as that scores are logits."""
        table = state.table()
        table = table._replace(groups=np.zeros_like(table.groups))
        whole = Datasets(self, 1, table, partial(given, state.scores))
        return replace(self, unsupported=whole.parts.unsupported)

    @lazy
    def width(self) -> int:
        return 1 if self.is_binary else len(self.classes)

    @lazy
    def formulas(self) -> dict[Hashable, Any]:
        """A cache, by key, of the formulas that have been found to suit the task."""
        return {}

    @lazy
    def for_draws(self) -> "Setup":
        """Made-up rows say nothing of the input, whose own rows have supported the figure."""
        return replace(self, unsupported={})

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @lazy
    def _by_text(self) -> dict[str, int]:
        return {str(name): index for index, name in enumerate(self.classes)}

    def index_of(self, text: str) -> int:
        """Of the part whose name reads as this text."""
        if not isinstance(self.classes, range):
            index = self._by_text.get(text)
        else:
            plain = text.isascii() and text.isdigit() and len(text) < 20 and text == str(int(text))
            index = int(text) if plain and int(text) in self.classes else None
        if index is None:
            known = listing(self.classes) or "none"
            raise InputError(f"no {self.noun} is named {describe(text)}; there are {known}")
        return index

    def _indices(self, names: Sequence[Label]) -> list[int]:
        """Of those of these names that are classes."""
        if isinstance(self.classes, range):  # `in` would scan it for anything but an integer
            names = [name for name in names if isinstance(name, int)]
        return [self.classes.index(name) for name in names if name in self.classes]

    @lazy
    def unaveraged(self) -> list[int]:
        """The classes that `ignore` and `background` name."""
        return self._indices(self.ignore + self.background)

    @lazy
    def unpooled(self) -> list[int]:
        """The class that `background` names, if it is one."""
        return self._indices(self.background)


BINARY = Setup("Binary", ("positive", "negative"), is_binary=True)
_BINARY_COUNTS = replace(BINARY, has_scores=False)
CONFIDENCE = replace(BINARY, classes=("right", "wrong"), thresholds=np.array([0.5]))


def require_few_classes(classes: int, datasets: int = 1) -> None:
    if classes > MOST_CLASSES or classes * datasets > MOST_PARTS:
        groups = f" in each of {datasets:,} groups" if datasets > 1 else ""
        raise InputError(
            f"this readout has an entry for each of {classes:,} classes{groups}, and its limit is "
            f"{MOST_CLASSES:,} classes, or {MOST_PARTS:,} over all groups"
        )


class Datasets:
    """`size` datasets of one task. Their parts are in order of dataset, and then of class.

    The `groups` of the table number the datasets, and its entries may repeat.
    """

    def __init__(
        self,
        setup: Setup,
        size: int,
        table: Table = _NO_ENTRIES,
        load_scores: Callable[[], Scores] | None = None,
    ) -> None:
        self.setup, self.size, self.table, self._load_scores = setup, size, table, load_scores

    @classmethod
    def of_state(cls, state: State, setup: Setup, size: int = 1) -> Self:
        scores = partial(given, state.scores) if setup.has_scores else None
        return cls(setup, size, state.table(), scores)

    @classmethod
    def of_parts(cls, parts: Parts, setup: Setup | None = None) -> Self:
        """By default, each part is a binary dataset of its own."""
        setup = setup or (_BINARY_COUNTS if parts.load_scores is None else BINARY)
        data = cls(setup, len(parts) if setup.is_binary else 1)
        data.parts = parts
        return data

    def alike(self, size: int, content: Table | Counts) -> "Datasets":
        """Others with no scores, in which the same classes have a part."""
        table = content if isinstance(content, Table) else _NO_ENTRIES
        data = Datasets(self.setup.for_draws, size, table)
        data.shared_classes = self.shared_classes
        if isinstance(content, Counts):
            data.parts = Parts.of_counts(content)
        return data

    @lazy
    def entries(self) -> Table:
        """The task's own: of a confusion matrix, or of labels against outcomes."""
        return self.table.own()

    @lazy
    def shared_classes(self) -> Array | None:
        """The classes that have a part in each dataset. None if each dataset has its own.

        A sparse task may declare billions, so only those that a dataset holds get a part.
        """
        if not self.setup.sparse:
            if not self.setup.parts_are_groups:
                require_few_classes(self.setup.width, self.size)
            return np.arange(self.setup.width)
        return self.table.classes() if self.size == 1 else None

    @lazy
    def _numbers(self) -> Array:
        """For each part: dataset * width + class."""
        shared, width = self.shared_classes, self.setup.width
        if shared is None:
            return self.table.classes(width)
        return (
            shared if self.size == 1 else np.ravel(np.arange(self.size)[:, None] * width + shared)
        )

    @lazy
    def part_classes(self) -> Array:
        return self._numbers % max(1, self.setup.width)

    @lazy
    def part_datasets(self) -> Array:
        return self._numbers // max(1, self.setup.width)

    def places(self, datasets: Array, classes: Array) -> Array:
        """The parts of these datasets and classes."""
        shared, width = self.shared_classes, self.setup.width
        if shared is None:
            return np.asarray(self._numbers.searchsorted(datasets * width + classes))
        columns = classes if len(shared) == width else shared.searchsorted(classes)
        return np.asarray(datasets * len(shared) + columns)

    def sums(self, per_part: Array) -> Array:
        """Per dataset, along the last axis."""
        if self.shared_classes is not None:
            shape = (*per_part.shape[:-1], self.size, len(self.shared_classes))
            return np.asarray(per_part.reshape(shape).sum(axis=-1))
        # A zero before each dataset's parts gives the same rounding as `sum`.
        starts = self.part_datasets.searchsorted(np.arange(self.size))
        padded = np.insert(per_part + 0, starts, 0, axis=-1)
        return np.add.reduceat(padded, starts + np.arange(self.size), axis=-1)

    def extra(self, kind: Extra, column: int | None = None) -> Array:
        """Per dataset, the weight under one of the table's extra rows."""
        entries = self.table.extra(kind)
        entries = entries if column is None else entries.where(entries.columns == column)
        return sum_at(entries.groups, entries.weights, self.size)

    def has_units_of(self, other: "Datasets") -> bool:
        """Whether both are known to judge the same queries, sentences or images."""
        return False

    @property
    def is_weighted(self) -> bool:
        """Whether any row has a weight other than 1."""
        return bool(self.parts.weighted.any())

    @lazy
    def count(self) -> Array:
        """The weight of each dataset's rows."""
        if self.setup.is_binary:
            return np.asarray(self.parts.counts.total)
        if self.table is _NO_ENTRIES:
            return self.sums(self.parts.counts.positives)
        entries = self.table.each_row_once()
        return sum_at(entries.groups, entries.weights, self.size)

    @lazy
    def parts(self) -> Parts:
        setup, size, thresholds = self.setup, self.size, self.setup.thresholds
        numbers = self._numbers if setup.sparse else None
        if numbers is None and setup.width * size > MOST_CLASSES:
            require_few_classes(setup.width, size)
        tp, fp, fn, tn, missed, weighted, fractional, out_of_range = core.outcomes_of(
            self.table, numbers, size, setup.width, setup.exclusive
        )
        if setup.exclusive and tn.dtype.kind == "f":
            self._sum_rare_negatives(tn, missed)
        parts = Parts(
            Counts(tp, fp, fn, tn),
            missed,
            weighted,
            fractional,
            {},
            self._loader(range(setup.width)) if setup.confidence else self._load_scores,
            thresholds if thresholds is None or size == 1 else np.tile(thresholds, size),
            setup.logits,
        )
        if setup.unsupported is not None:
            parts.unsupported = setup.unsupported
        elif setup.found:
            parts.unsupported = support.of_found_classes(setup.classes, self.part_classes, parts)
        elif 1 in out_of_range.tobytes():  # a tenth of the time of `any`, on a few parts
            if setup.exclusive:
                parts.unsupported = support.OF_UNKNOWN_SCALE
            elif setup.assumes_threshold:
                parts.unsupported = support.AT_NO_THRESHOLD
        elif setup.logits and setup.assumes_threshold:
            parts.unsupported = support.of_declared_logits(parts)
        return parts

    def _loader(self, wanted: range) -> Callable[[], Scores] | None:
        """What loads the scores of these parts of each dataset, whose last is the confidence."""
        load, width = self._load_scores, self.setup.width + 1
        return load and partial(_selected, load, self.size, width, wanted)

    @lazy
    def confidence(self) -> "Datasets":
        """Binary problems in which the score is a row's top one, and a positive is a right row."""
        table, width = self.table.where(self.table.rows < 0), self.setup.width
        table = table._replace(rows=np.where(table.rows == Extra.CONFIDENCE, 0, table.rows))
        setup = CONFIDENCE
        if reason := self.parts.unsupported.get("ranking"):
            setup = replace(setup, unsupported=support.of_all_figures(reason))
        return Datasets(setup, self.size, table, self._loader(range(width, width + 1)))

    def within_top(self, k: int) -> "Datasets":
        """The same classes, in which a row is found if its class has one of its k top scores.

        Any other row is missed, so each class's recall is its top-k accuracy.
        """
        setup, counts = self.setup, self.parts.counts
        findings, hits = self.parts.unsupported, counts.tp
        if k >= setup.width:
            hits = counts.positives - self.parts.missed
        elif k > 1:
            all_hits = self.top_hits(k)
            own = self.table.where(self.table.rows == Extra.TOP_K_BY_CLASS + setup.top_k.index(k))
            hits = sum_at(self.places(own.groups, own.columns), own.weights, len(self.parts))
            if not np.allclose(self.sums(hits), all_hits, 1e-12, 0):
                findings = support.WITHOUT_TOP_K_BY_CLASS
        owners, classes = np.tile(self.part_datasets, 2), np.tile(self.part_classes, 2)
        rows = np.append(self.part_classes, np.full(len(hits), Extra.MISSED))
        weights = np.append(hits, np.maximum(counts.positives - hits, 0))
        entries = Table(owners, rows, classes, weights).where(weights > 0)
        marks = self.table.where(np.isin(self.table.rows, (Extra.WEIGHTED, Extra.FRACTIONAL)))
        table = Table(*map(np.append, marks, entries))
        table = table.where(np.lexsort((table.columns, table.rows, table.groups)))
        plain = replace(setup, has_scores=False, confidence=False, unsupported=findings)
        return Datasets(plain, self.size, table)

    def top_hits(self, k: int) -> Array:
        """Per dataset, the weight of the rows whose true class has one of the k top scores."""
        if k >= self.setup.width:
            return self.count - self.sums(self.parts.missed)
        if k not in self.setup.top_k:
            raise InputError(f"top-{k} accuracy was not kept: create Multiclass with top_k=[{k}]")
        return self.extra(Extra.TOP_K, k)

    def _sum_rare_negatives(self, tn: Array, missed: Array) -> None:
        """For the one or two classes of a dataset that nearly every row touches, subtracting
        fractional weights has lost all digits, so their true negatives are summed anew."""
        datasets, true, predicted, weights = self.entries
        true, predicted = self.places(datasets, true), self.places(datasets, predicted)
        touched = np.flatnonzero(tn < self.count[self.part_datasets] / 4)
        while len(touched):
            owners, firsts = np.unique(self.part_datasets[touched], return_index=True)
            chosen = np.full(self.size, -1)
            chosen[owners] = touched[firsts]
            clear = (true != chosen[datasets]) & (predicted != chosen[datasets])
            others_missed = self.sums(missed)[owners] - missed[touched[firsts]]
            tn[touched[firsts]] = (
                sum_at(datasets, weights * clear, self.size)[owners] + others_missed
            )
            touched = np.delete(touched, firsts)

    def of_class(self, index: int) -> "Datasets":
        """One class against the rest, in each dataset."""
        shared = self.shared_classes
        if shared is not None and len(shared) == self.setup.width:
            return Datasets.of_parts(self.parts.every(index, len(shared)))
        own = np.flatnonzero(self.part_classes == index)
        return self._with_unseen(self.part_datasets[own], own, np.arange(self.size))

    def each_class(self) -> "Datasets":
        """Of one dataset: each of its classes against the rest, as a dataset of its own."""
        width = self.setup.width
        if len(self.parts) == width:
            return Datasets.of_parts(self.parts)
        require_few_classes(width)
        return self._with_unseen(self.part_classes, slice(None), np.zeros(width, np.int64))

    def _with_unseen(self, places: Array, seen: Array | slice, owners: Array) -> "Datasets":
        """Put the `seen` parts at `places`. In the other places, all rows are true negatives."""
        counts = np.zeros((4, len(owners)), self.count.dtype)
        counts[-1] = self.count[owners]
        counts[:, places] = self.parts.counts.take(seen)
        parts = Parts.of_counts(Counts(*counts))
        parts.weighted = self.sums(self.parts.weighted)[owners] > 0
        parts.unsupported = self.parts.unsupported
        return Datasets.of_parts(parts)

    @lazy
    def micro(self) -> "Datasets":
        """All the parts of each dataset, but the background, as one binary problem."""
        parts, width, unpooled = self.parts, self.setup.width, self.setup.unpooled
        pooled = ~np.isin(self.part_classes, unpooled) if unpooled else None

        def total(per_part: Array) -> Array:
            return self.sums(per_part if pooled is None else per_part * pooled)

        # Each row counts once per class, which can overflow where the rows themselves do not.
        too_heavy = float(parts.counts.total.max(initial=0)) * width >= MAX_TOTAL_WEIGHT
        counts = Counts(*(total(c + 0.0 if too_heavy else c) for c in parts.counts))
        if self.setup.sparse and not self.setup.found:
            unseen = width - len(unpooled) - total(np.ones(len(parts), counts.tn.dtype))
            counts = counts._replace(tn=counts.tn + unseen * self.count)
        thresholds = parts.thresholds
        if thresholds is not None:
            shared = len(thresholds) and (thresholds == thresholds[0]).all()
            thresholds = np.full(self.size, thresholds[0] if shared else np.nan)
        weighted, fractional = (self.sums(flag) > 0 for flag in (parts.weighted, parts.fractional))
        scores = parts.load_scores and partial(_pooled, parts, width, unpooled, too_heavy)
        missed, findings = total(parts.missed), parts.unsupported
        return Datasets.of_parts(
            Parts(counts, missed, weighted, fractional, findings, scores, thresholds, parts.logits)
        )

    @property
    def counted_classes(self) -> Array | bool:
        """Flags the parts other than those of the ignored classes and the background."""
        unaveraged = self.setup.unaveraged
        return ~np.isin(self.part_classes, unaveraged) if unaveraged else True

    def weights(self, average: str) -> Array:
        """Of each part, in the macro or the weighted average."""
        counts = self.parts.counts
        if average == "weighted":
            weights = np.asarray(counts.positives, np.float64)
        else:
            others = counts.fp if self.setup.exclusive else counts.negatives
            weights = np.logical_or(counts.tp + counts.fn, others).astype(np.float64)
        return weights * self.counted_classes if self.setup.unaveraged else weights

    def mean(self, per_part: Array, weights: Array, *, nan_is_zero: bool = False) -> Array:
        """Per dataset, along the last axis. NaN is left out, unless it is to count as zero."""
        if not per_part.size:
            return np.full((*per_part.shape[:-1], self.size), np.nan)
        starts = None if self.size == 1 else self.part_datasets.searchsorted(np.arange(self.size))
        means = core.weighted_means(
            per_part.ravel(), weights.ravel(), per_part.shape[-1], starts, nan_is_zero
        )
        return means if per_part.ndim == 1 else means.reshape(*per_part.shape[:-1], self.size)


def _pooled(parts: Parts, width: int, unpooled: Sequence[int], as_floats: bool) -> Scores:
    scores = parts.scores
    if unpooled:  # their parts move past the end, and are cut off
        scores = scores.renumbered(lambda own: own + len(parts) * np.isin(own % width, unpooled))
        scores = scores.window(0, len(parts))
    return scores.pooled(width, as_floats=as_floats and not parts.fractional.any())


def _selected(load: Callable[[], Scores], datasets: int, width: int, wanted: range) -> Scores:
    return selected(load(), datasets, width, wanted)
