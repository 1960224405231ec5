"""Bootstraps that need no raw rows. The first draw of each is the sample itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from streameval.errors import warn
from streameval.inputs.arrays import Array
from streameval.metrics.datasets import label_panel, sum_at, table_of
from streameval.metrics.families.rates import Counts, ratio
from streameval.metrics.parts import Panel
from streameval.state.bounded.cells import Cells
from streameval.state.counts import Table
from streameval.state.exact.ranking import Ranking
from streameval.state.segments import order_by_part
from streameval.state.state import State
from streameval.uncertainty import intervals, ladders
from streameval.uncertainty.intervals import SHARED_ROWS, WEIGHTED, Declined, Interval, Plan

FEW_GROUPS = 10

_MOST_AT_ONCE = 1 << 21


class Resampler(ABC):
    """Draws for the parts of one panel."""

    # Whether the draws of different parts belong together, as those of the same rows do.
    joint_counts = joint_areas = True
    stretch = 1.0
    row_weights = 1.0, 1.0  # of a positive and a negative, in the last ladders drawn

    def __init__(self, panel: Panel, plan: Plan) -> None:
        self.panel, self.plan = panel, plan
        self.random = np.random.default_rng(plan.seed)

    @abstractmethod
    def counts(self) -> Iterator[Counts]:
        """A row per part and a column per draw, some draws at a time."""

    @abstractmethod
    def ladders(self, part: int | None, with_ties: bool) -> Array:
        """A row per draw. None is all parts as one."""

    def cases(self, key: str, found: Interval) -> float:
        """How many independent cases the metric rests on."""
        return float(intervals.cases(key, self.panel.pooled().counts).sum())

    def _batches(self, size: int) -> Iterator[slice]:
        draws, step = self.plan.draws + 1, max(1, _MOST_AT_ONCE // max(size, 1))
        return (slice(at, min(at + step, draws)) for at in range(0, draws, step))


class ByRows(Resampler):
    """The Poisson bootstrap: each row is taken a Poisson number of times, and so is each count.

    `matrix` has the entries of a confusion matrix, by the panel's parts.
    """

    def __init__(self, panel: Panel, matrix: Table | None, plan: Plan) -> None:
        if panel.weighted.any():
            raise Declined(WEIGHTED)
        super().__init__(panel, plan)
        self._matrix = matrix
        self.joint_areas = len(panel) == 1
        self.joint_counts = self.joint_areas or matrix is not None

    def _draw(self, counts: Array, batch: slice) -> Array:
        drawn = self.random.poisson(counts, (batch.stop - batch.start, *counts.shape))
        if not batch.start:
            drawn[0] = counts
        return drawn.astype(np.float64)

    def counts(self) -> Iterator[Counts]:
        if self._matrix is None:
            counts = np.array(self.panel.counts)
            for batch in self._batches(counts.size):
                yield Counts(*self._draw(counts, batch).transpose(1, 2, 0))
            return
        _, true, predicted, weights = self._matrix
        for batch in self._batches(len(weights)):
            drawn = self._draw(weights, batch)
            samples, entries = np.indices(drawn.shape).reshape(2, -1)
            table = Table(samples, true[entries], predicted[entries], drawn.reshape(-1))
            yield Counts(*_of_matrices(table, len(drawn), len(self.panel)).transpose(1, 2, 0))

    def ladders(self, part: int | None, with_ties: bool) -> Array:
        if part is None:
            raise Declined(SHARED_ROWS)
        panel = self.panel.part(part) if len(self.panel) > 1 else self.panel
        ladder = ladders.of_panel(panel, ladders.rungs(panel, len(self.panel)), with_ties)
        return self._draw(ladder, slice(0, self.plan.draws + 1))


class ByGroups(Resampler):
    """Draws whole groups with replacement. `panel` is that of all groups pooled.

    Very many groups are first dealt into bundles, which are as independent as they are.
    """

    def __init__(self, panel: Panel, state: State, groups: int, plan: Plan) -> None:
        if groups < 2:
            raise Declined("resampling groups needs at least two")
        if groups < FEW_GROUPS:
            warn(f"an interval from {groups} groups is rough: it takes {FEW_GROUPS} or more")
        super().__init__(panel, plan)
        self._state, self._size = state, min(groups, 1000 if state.width <= 10 else 200)
        self._bundles = self.random.permutation(groups) % self._size
        drawn = self.random.multinomial(self._size, [1 / self._size] * self._size, plan.draws)
        self._times = np.vstack([np.ones(self._size), drawn])
        self.stretch = plan.stretch(self._size)

    def _bundled(self, per_group: Array) -> Array:
        sums = np.zeros((self._size, *per_group.shape[1:]))
        np.add.at(sums, self._bundles, per_group)
        return sums

    def means(self, values: Array, weights: Array) -> Array:
        """For each draw, the weighted mean of the groups' values that are defined."""
        weights = np.where(np.isnan(values), 0, weights)
        totals = (self._bundled(each) for each in (np.nan_to_num(values) * weights, weights))
        return ratio(*(self._times @ total for total in totals))

    @cached_property
    def _labels(self) -> Panel:
        state = self._state
        return label_panel(state, table_of(state), len(self._bundles), np.zeros(state.width))

    @cached_property
    def _counts(self) -> Array:
        """Of shape (bundles, 4, classes)."""
        if self.panel.thresholds is not None:
            each = np.array(self._labels.counts).reshape(4, len(self._bundles), -1)
            return self._bundled(each.transpose(1, 0, 2))
        groups, true, predicted, weights = table_of(self._state).own()
        if self.panel.scores is None:  # only the classes that were seen have a part
            true, predicted = np.unique([true, predicted], return_inverse=True)[1].reshape(2, -1)
        table = Table(self._bundles[groups], true, predicted, weights)
        return _of_matrices(table, self._size, len(self.panel))

    def counts(self) -> Iterator[Counts]:
        for batch in self._batches(self._counts[0].size):
            yield Counts(*np.tensordot(self._times[batch], self._counts, 1).transpose(1, 2, 0))

    def cases(self, key: str, found: Interval) -> float:
        each = intervals.cases(key, Counts(*self._counts.sum(axis=2).T))
        bearing = float(np.count_nonzero(each))
        if found[0] == found[1]:  # nothing shows how far a group's rows go together
            return bearing
        if not self.panel.weighted.any():
            return super().cases(key, found)
        # A row's weight shows as the variance of the total over its mean.
        return max(bearing, float(ratio(each.sum() * each.mean(), each.var())))

    @cached_property
    def _sides(self) -> list[tuple[Array, Array, Array, Array]]:
        """Of positives, then negatives: the entries' classes, bundles, scores and weights."""
        scores, width, sides = self._state.scores, self._state.width, []
        if isinstance(scores, Cells):
            scores = Ranking.of_cells(scores)
        for run in scores.positives.merged(), scores.negatives.merged():
            segments, values, weights = run.segments, run.values, run.amounts()
            groups, classes = np.divmod(segments.parts, width)
            classes, bundles = (c.repeat(segments.sizes) for c in (classes, self._bundles[groups]))
            order = order_by_part(classes) if width > 1 else slice(None)
            sides.append((classes[order], bundles[order], values[order], weights.real[order]))
        return sides

    def ladders(self, part: int | None, with_ties: bool) -> Array:
        panel = self.panel
        if len(panel) > 1:
            panel = panel.pooled() if part is None else panel.part(part)
        cuts = panel.steps.thresholds[ladders.rungs(panel, len(self.panel))]
        sides = []
        for classes, *columns in self._sides:
            own = slice(None) if part is None else slice(*classes.searchsorted((part, part + 1)))
            sides.append([column[own] for column in columns])
        missed = self._bundled(self._labels.missed) if panel.missed.any() else np.zeros(self._size)
        each = ladders.of_samples(cuts, sides[0], sides[1], missed)
        self.row_weights = ladders.row_weights(each)
        return np.asarray(self._times @ each)


def _of_matrices(table: Table, samples: int, classes: int) -> Array:
    """Of shape (samples, 4, classes), from the entries of a matrix per sample."""
    which, true, predicted, weights = table
    right = true == predicted
    tp, fp, fn = (
        sum_at(which * classes + side, weights * flags, samples * classes).reshape(samples, classes)
        for side, flags in [(true, right), (predicted, ~right), (true, ~right)]
    )
    total = (tp + fn).sum(axis=1, keepdims=True)
    return np.stack([tp, fp, fn, total - tp - fp - fn], axis=1).astype(np.float64)
