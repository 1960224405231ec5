"""Bootstrap draws that need no raw rows. The first draw is always the sample itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from streameval.core import stable_order
from streameval.errors import warn
from streameval.inputs.arrays import Array
from streameval.metrics import values
from streameval.metrics.counts import Counts, estimates, ratio
from streameval.metrics.datasets import Datasets
from streameval.metrics.keys import Key
from streameval.metrics.lazy import lazy
from streameval.metrics.parts import Parts
from streameval.state.counts import Table, encode
from streameval.state.exact.ranking import ExactScores
from streameval.uncertainty import corrections, histograms
from streameval.uncertainty.plan import SHARED_ROWS, WEIGHTED, Declined, NeedsGroups, Plan

FEW_GROUPS = 10
MOST_BUNDLES = 1000

_MOST_AT_ONCE = 1 << 21
_BINS_UP_TO_ONE = 100


class Resampler(ABC):
    """Draws of one dataset. In its methods, a `part` of None means the key as a whole."""

    # Whether the draws of different classes come from the same drawn rows.
    joint_counts = joint_scores = True
    widening = 1.0  # the factor on each draw's distance from the sample

    def __init__(self, data: Datasets, plan: Plan) -> None:
        self.data, self.plan = data, plan
        self.random = np.random.default_rng(plan.seed)

    @abstractmethod
    def counts(self) -> Iterator[Datasets]:
        """The draws with their counts alone, some at a time."""

    def matrices(self) -> Iterator[Datasets]:
        """The same, with the entries of their confusion matrices."""
        return self.counts()

    @abstractmethod
    def histograms(self, key: Key, part: int | None) -> tuple[Array, Array | None]:
        """A histogram of scores per draw, and one per bundle if groups are resampled."""

    @abstractmethod
    def row_means(self, key: Key, part: int | None) -> Array:
        """The value in each draw, of a metric that is a mean over rows."""

    def weights(self, average: str) -> Array:
        """Those of the parts in an average: a row per draw, or one row for all draws."""
        return self.data.weights(average)[None]

    def cases(self, key: Key, varies: bool) -> float:
        """How many independent cases the value rests on. It `varies` if the draws differ."""
        return float(_cases(self.data, key)[0])

    def _batches(self, size: int) -> Iterator[slice]:
        draws, length = self.plan.draws + 1, max(1, _MOST_AT_ONCE // max(size, 1))
        return (slice(at, min(at + length, draws)) for at in range(0, draws, length))

    def _binary(self, key: Key, part: int | None) -> Datasets:
        return values.narrowed(self.data, key)[0] if part is None else self.data.of_class(part)

    def _edges(self, key: Key, part: Parts) -> Array:
        point = values.formula_of(self.data.setup, key).point
        return histograms.edges(
            part, len(self.data.parts), point(part, *key.arguments)[0] if point else -1
        )


def _cases(data: Datasets, key: Key) -> Array:
    data = data if key.part is None else values.narrowed(data, key)[0]
    if key.metric.cases is None:
        return data.count
    return np.asarray(key.metric.cases(Counts(*(data.sums(c + 0.0) for c in data.parts.counts))))


class ByRows(Resampler):
    """The Poisson bootstrap: each row is taken a Poisson number of times, and so is each count."""

    def __init__(self, data: Datasets, plan: Plan) -> None:
        if data.parts.weighted.any():
            raise NeedsGroups(WEIGHTED)
        super().__init__(data, plan)
        self.joint_scores = len(data.parts) == 1
        self.joint_counts = self.joint_scores or data.setup.exclusive

    def _draw(self, counts: Array, batch: slice | None = None) -> Array:
        batch = batch or slice(0, self.plan.draws + 1)
        drawn = self.random.poisson(counts, (batch.stop - batch.start, *counts.shape))
        if not batch.start:
            drawn[0] = counts
        return drawn

    def counts(self) -> Iterator[Datasets]:
        if not self.data.setup.exclusive:
            counts = np.array(self.data.parts.counts)
            for batch in self._batches(counts.size):
                drawn = self._draw(counts, batch).astype(np.float64)
                yield self.data.alike(len(drawn), Counts(*drawn.swapaxes(0, 1).reshape(4, -1)))
            return
        entries = self.data.table.with_missed()
        for batch in self._batches(len(entries.weights)):
            yield _with_weights(self.data, entries, self._draw(entries.weights, batch))

    def histograms(self, key: Key, part: int | None) -> tuple[Array, Array | None]:
        own = self._binary(key, part).parts
        kept = self._edges(key, own)
        with_ties = values.formula_of(self.data.setup, key).reads_ties
        return self._draw(histograms.of_part(own, kept, with_ties)).astype(np.float64), None

    def row_means(self, key: Key, part: int | None) -> Array:
        formula = values.formula_of(self.data.setup, key)
        of_parts = values.is_of_parts(self.data.setup, key)
        source = self._binary(key, part).parts if of_parts else self.data
        if formula.share:
            means, counts = np.array([1, 0]), np.concatenate(formula.share(source, *key.arguments))
        elif formula.rows:
            # Rows of nearly the same value are drawn together, at their mean.
            found, weights = formula.rows(source, *key.arguments)
            bins = (np.sqrt(found) * _BINS_UP_TO_ONE).astype(np.intp)
            counts, totals = (np.bincount(bins, each) for each in (weights, found * weights))
            means, counts = ratio(totals, counts)[counts > 0], counts[counts > 0]
        else:
            raise NeedsGroups(SHARED_ROWS)
        drawn = self._draw(counts)
        return ratio(drawn @ means, drawn.sum(axis=1))


def _with_weights(data: Datasets, entries: Table, weights: Array) -> Datasets:
    """A dataset for each row of `weights`, which has a column for each of the entries."""
    draws = np.arange(len(weights)).repeat(len(entries.rows))
    true, predicted = (np.tile(side, len(weights)) for side in (entries.rows, entries.columns))
    return data.alike(len(weights), Table(draws, true, predicted, weights.reshape(-1)))


def require_enough(size: int, units: str, plan: Plan) -> None:
    """Declines, or warns of, an interval from so few groups or other `units`."""
    units = "rows" if plan.has_buckets else units
    if size < 2:
        raise Declined(f"resampling {units} needs at least two")
    if size < FEW_GROUPS:
        few = "so few" if plan.has_buckets else size
        warn(f"an interval from {few} {units} is rough: it takes {FEW_GROUPS} or more")


def draw_bundles(size: int, plan: Plan, random: "np.random.Generator") -> Array:
    """How often each of so many bundles is taken: in the sample, and then in each draw."""
    return np.vstack([np.ones(size), random.multinomial(size, [1 / size] * size, plan.draws)])


class ByGroups(Resampler):
    """Draws whole groups with replacement. `data` is all the `groups` pooled.

    To bound the cost, the groups are first pooled at random into at most 1,000 bundles, and the
    bundles are drawn. Bundles are independent if the groups are.
    """

    def __init__(self, data: Datasets, groups: Datasets, plan: Plan) -> None:
        require_enough(groups.size, "groups", plan)
        super().__init__(data, plan)
        many_parts = groups.setup.has_scores and groups.setup.width > 10
        self._groups, self._size = groups, min(groups.size, 200 if many_parts else MOST_BUNDLES)
        self._bundle_of = self.random.permutation(groups.size) % self._size
        self._times = draw_bundles(self._size, plan, self.random)
        self.widening = corrections.for_few_units(self._size, plan)

    @lazy
    def _bundles(self) -> Datasets:
        table = self._groups.table
        return self.data.alike(self._size, table._replace(groups=self._bundle_of[table.groups]))

    def means(self, per_group: Array, weights: Array) -> Array:
        """For each draw, the weighted mean of those of the groups' values that are defined."""
        weights = np.where(np.isnan(per_group), 0, weights)
        totals = (
            np.bincount(self._bundle_of, each, self._size)
            for each in (np.nan_to_num(per_group) * weights, weights)
        )
        return ratio(*(self._times @ total for total in totals))

    def counts(self) -> Iterator[Datasets]:
        counts = np.array(self._bundles.parts.counts, np.float64).reshape(4, self._size, -1)
        for batch in self._batches(4 * counts.shape[-1]):
            times = self._times[batch]
            yield self.data.alike(len(times), Counts(*(times @ counts).reshape(4, -1)))

    def matrices(self) -> Iterator[Datasets]:
        bundles, true, predicted, weights = every = self._bundles.table.with_missed()
        _, firsts, places = np.unique(
            encode(true, predicted), return_index=True, return_inverse=True
        )
        entries = every.where(firsts)
        for batch in self._batches(len(firsts)):
            drawn = [np.bincount(places, times[bundles] * weights) for times in self._times[batch]]
            yield _with_weights(self.data, entries, np.array(drawn))

    def weights(self, average: str) -> Array:
        return np.vstack([d.weights(average).reshape(d.size, -1) for d in self.counts()])

    def row_means(self, key: Key, part: int | None) -> Array:
        groups = self._groups
        if part is not None:
            own = slice(part, None, groups.setup.width)
            found = estimates(values.of_parts(groups.parts, key))
            return self.means(found[own], groups.parts.counts.total[own])
        groups, key = values.narrowed(groups, key)
        return self.means(estimates(values.values(groups, key)), groups.count)

    def cases(self, key: Key, varies: bool) -> float:
        each = _cases(self._bundles, key)
        with_cases = float(np.count_nonzero(each))
        if not varies:  # a group's rows may all be copies, so each bundle is one case
            return with_cases
        if not self.data.parts.weighted.any():
            return super().cases(key, varies)
        # A row's weight shows as the variance of the total over its mean.
        return max(with_cases, float(ratio(each.sum() * each.mean(), each.var())))

    @lazy
    def _sides(self) -> list[tuple[Array, Array, Array, Array]]:
        """Of positives, then negatives: the entries' classes, bundles, scores and weights."""
        scores, width, sides = self._groups.parts.scores, self._groups.setup.width, []
        if not isinstance(scores, ExactScores):
            scores = ExactScores.of_cells(scores)
        for run in scores.positives.merged(), scores.negatives.merged():
            groups, classes = np.divmod(run.segments.parts, width)
            classes, bundles = (
                column.repeat(run.segments.sizes) for column in (classes, self._bundle_of[groups])
            )
            order = stable_order(classes) if width > 1 else slice(None)
            weights = run.amounts().real
            sides.append((classes[order], bundles[order], run.values[order], weights[order]))
        return sides

    def histograms(self, key: Key, part: int | None) -> tuple[Array, Array | None]:
        own = self._binary(key, part).parts
        part = part if key.part is None else self.data.setup.index_of(key.part)
        edges = own.cuts.thresholds[self._edges(key, own)]
        sides = []
        for classes, *columns in self._sides:
            span = slice(None) if part is None else slice(*classes.searchsorted((part, part + 1)))
            sides.append([column[span] for column in columns])
        missed = self._bundles.parts.missed if own.missed.any() else np.zeros(self._size)
        each = histograms.of_bundles(edges, sides[0], sides[1], missed)
        return self._times @ each, each
