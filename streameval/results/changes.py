"""How each slice and each class changes from one side of a comparison to the other."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from streameval import phrases
from streameval.inputs.arrays import Array
from streameval.inputs.labels import Label
from streameval.metrics import values
from streameval.metrics.counts import midpoints
from streameval.metrics.datasets import Datasets, Setup
from streameval.metrics.families.areas import AVERAGE_PRECISION
from streameval.metrics.families.rates import ACCURACY, F1, PRECISION, RECALL
from streameval.metrics.keys import Key, headline, overall
from streameval.metrics.units.base import Sample
from streameval.results.comparison import Comparison
from streameval.results.groups import GroupedResult, pooled
from streameval.results.named import Named
from streameval.uncertainty import changes, shares, shortfalls, units
from streameval.uncertainty.changes import Changes
from streameval.uncertainty.plan import FEW_CASES


class NamedChanges(NamedTuple):
    noun: str
    names: Sequence[Label]
    sizes: Array  # a's rows in each slice, or its positives of each class
    counted: str  # what the sizes count
    found: Changes

    @property
    def order(self) -> Array:
        """Those that are surely worse come first, and then all go by their size times their loss.

        A large loss in a tiny slice is mostly chance, and costs little.
        """
        loss = np.fmax.reduce(self.found.a - self.found.b, axis=1)
        return np.lexsort((-loss * self.sizes, ~self.found.tested, ~self.found.worse))

    def to_columns(self) -> dict[str, Array]:
        """A row for each, in that order."""
        found, order = self.found, self.order
        columns = {self.noun: np.array(self.names, object), "count": self.sizes}
        for key, a, b in zip(found.tests, found.a.T, found.b.T, strict=True):
            columns |= {f"a_{key}": a, f"b_{key}": b, f"delta_{key}": b - a}
        columns |= {"worse": found.worse, "better": found.better}
        return {name: column[order] for name, column in columns.items()}


def of_slices(compared: Comparison) -> NamedChanges | None:
    """None unless both sides have the same slices."""
    if not (compared.has_slices and len(compared.a)):
        return None
    if not shortfalls.can_judge_slices(compared.a.each):
        return None
    sides = compared.a.each, compared.b.each
    tests = _tests_of_slices(*sides)
    places = {name: at for at, name in enumerate(compared.a.groups)}

    def read(each: Datasets) -> Array:
        return np.column_stack([midpoints(values.values(each, key)) for key in tests])

    def spread(fold: GroupedResult[Any]) -> Array:
        found = np.full((len(places), len(tests)), np.nan)
        found[[places[name] for name in fold.groups]] = read(fold.each)
        return found

    def in_folds() -> Iterator[tuple[Array, Array]]:
        if compared.folds and _may_fill_folds(sides[0]):
            for a, b in compared.folds.each():
                yield np.arange(len(places)), spread(b) - spread(a)

    cases = [np.stack([shares.cases_of(each, key) for key in tests], axis=2) for each in sides]
    a, b = map(read, sides)
    found = changes.find(tests, [a, b], cases, changes.of_folds(b - a, in_folds()))
    counted = phrases.plural(sides[0].setup.unit)
    return NamedChanges("slice", compared.a.groups, sides[0].count, counted, found)


def _may_fill_folds(each: Datasets) -> bool:
    """Reading the folds of many tiny slices is slow, and could show nothing.

    Only a fold with a positive can differ, and n folds give an excess of at most the root of n.
    """
    fewest = max(FEW_CASES, shares.least_excess(each.size) ** 2)
    is_of_units = each.setup.has_own_formulas
    positives = each.count if is_of_units else each.sums(each.parts.counts.positives)
    return bool(each.is_weighted or (positives >= fewest).any())


def _tests_of_slices(a: Datasets, b: Datasets) -> list[Key]:
    """The usual figures or, on different rows, those that no share of positives moves."""
    setup = a.setup
    if setup.has_own_formulas:
        return headline(setup)[:1]
    if not np.allclose(a.sums(a.parts.counts.positives), b.sums(b.parts.counts.positives)):
        keys = shortfalls.free_of_share(setup)
        return [overall(setup, key.metric) for key in (keys[:1] if setup.exclusive else keys)]
    metrics = [AVERAGE_PRECISION, F1] if setup.has_scores else [F1]
    keys = [overall(setup, metric) for metric in metrics]
    return [Key(ACCURACY), *keys] if setup.exclusive else keys


def of_classes(compared: Comparison) -> NamedChanges | None:
    """None for a binary problem, and where the rows do not support predictions."""
    sides: list[Datasets] = [compared.a.data, compared.b.data]
    setup = sides[0].setup
    if setup.has_own_formulas:
        return _of_kinds(compared)
    if setup.is_binary or any("predictions" in side.parts.unsupported for side in sides):
        return None
    tests = [Key(RECALL)] if compared.other_shares else [Key(RECALL), Key(PRECISION)]
    held = [
        side.part_classes[np.broadcast_to(side.counted_classes, len(side.parts))] for side in sides
    ]
    names = list(
        dict.fromkeys(
            s.setup.classes[at] for s, own in zip(sides, held, strict=True) for at in own.tolist()
        )
    )
    if not names:
        return None
    places = {name: at for at, name in enumerate(names)}

    def by_name(data: Datasets, per_part: Array, absent: float) -> Array:
        """A row for each name. A last, spare row takes the class that is ignored."""
        found = np.full((len(names) + 1, *per_part.shape[1:]), absent, per_part.dtype)
        found[_places(data.setup, data.part_classes, places)] = per_part
        return found[:-1]

    def read(data: Datasets) -> Array:
        return np.column_stack([values.of_parts(data.parts, key) for key in tests])

    def cases(data: Datasets) -> Array:
        each = np.stack([shares.cases_of(data, key).T for key in tests], axis=2)
        return by_name(data, each, 0).swapaxes(0, 1)

    def in_folds() -> Iterator[tuple[Array, Array]]:
        if not (folds := compared.in_buckets):
            return
        a, b = folds.a.each, folds.b.each
        width = len(names) + 1
        ids = [s.part_datasets * width + _places(s.setup, s.part_classes, places) for s in (a, b)]
        common, in_a, in_b = np.intersect1d(ids[0], ids[1], return_indices=True)
        kept = common % width < len(names)
        yield (common % width)[kept], (read(b)[in_b] - read(a)[in_a])[kept]

    rates = [by_name(side, read(side), np.nan) for side in sides]
    pairing = changes.of_folds(rates[1] - rates[0], in_folds())
    found = changes.find(tests, rates, list(map(cases, sides)), pairing)
    positives = by_name(sides[0], sides[0].parts.counts.positives, 0)
    return NamedChanges(setup.noun, names, positives, "positives", found)


def _of_kinds(compared: Comparison) -> NamedChanges | None:
    """Of each type of span or class of box. Its cases are the sentences or images that hold it."""
    a, b = pooled(compared.a), pooled(compared.b)
    if not (isinstance(a, Named) and isinstance(b, Named)):
        return None
    names, main = list(dict.fromkeys([*a, *b])), headline(a.data.setup)
    tests = [key for key in (Key(RECALL), Key(PRECISION)) if key in main] or main[:1]

    def read(side: Named[Any]) -> tuple[Array, Array]:
        assert isinstance(side.data, Sample)
        rates, cases = np.full((len(names), len(tests)), np.nan), np.zeros((len(names), len(tests)))
        rows = [places[name] for name in side]
        for column, key in enumerate(tests):
            rates[rows, column] = values.values(side.each, key)
            cases[rows, column] = [side.data.cases(key.but(part=str(name))) for name in side]
        return rates, cases

    def drawn(side: Named[Any]) -> Array | None:
        assert isinstance(side.data, Sample)
        if (draws := units.draws_of_classes(side.data, tests[0], compared.plan)) is None:
            return None
        found = np.full((len(draws), len(names), len(tests)), np.nan)
        found[:, [places[name] for name in side], 0] = draws
        return found

    places = {name: at for at, name in enumerate(names)}
    (of_a, cases), (of_b, _) = sides = read(a), read(b)
    as_shares = [np.nan_to_num([rates * own, (1 - rates) * own]) for rates, own in sides]
    pairing = changes.of_folds(of_b - of_a, ())
    if a.data.has_units_of(b.data) and (first := drawn(a)) is not None:
        pairing = changes.of_draws(of_b - of_a, drawn(b) - first, cases)
    found = changes.find(tests, [of_a, of_b], as_shares, pairing)
    sizes, counted = cases[:, 0].astype(np.int64), phrases.plural(a.data.setup.unit)
    return NamedChanges(a.noun, names, sizes, counted, found) if names else None


def _places(setup: Setup, classes: Array, places: dict[Label, int]) -> Array:
    """Each side numbers its classes in its own way. Those with no place get one past the last."""
    distinct, inverse = np.unique(classes, return_inverse=True)
    found = [places.get(setup.classes[at], len(places)) for at in distinct.tolist()]
    return np.array(found, np.int64)[inverse]
