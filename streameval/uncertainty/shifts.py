"""How far one distribution of scores lies from another: the population stability index (PSI)."""

from typing import NamedTuple, Self

import numpy as np

from streameval.inputs.arrays import Array
from streameval.state.bounded.cells import Cells

FEWEST_ROWS = 20
_DECILES = np.arange(1, 10) / 10
_LARGE = 0.2  # the usual bar for a PSI that calls for action
# Between samples of one distribution, the PSI over the sum of their sizes' inverses is chi-squared.
# With 9 degrees of freedom, chance passes these once in a hundred times, and once in a million.
LIKELY, SURE = 21.7, 44.8


class Distribution(NamedTuple):
    """Ascending scores, and the number of rows below each, followed by that of all rows."""

    scores: Array
    below: Array

    @classmethod
    def of_cells(cls, cells: Cells) -> Self:
        """A cell of several scores stands at its middle."""
        low, high = cells.low.astype(np.float64), cells.high.astype(np.float64)
        middles = np.where(low == high, low, low / 2 + high / 2)
        order = middles.argsort(kind="stable")
        return cls(middles[order], np.append(0, np.add(*cells.weights())[order].cumsum()))

    @property
    def rows(self) -> int:
        return int(self.below[-1])

    def quantiles(self, levels: Array) -> Array:
        """For each level, the lowest score with at least that share of the rows at or below it."""
        return np.asarray(self.scores[self.below[1:].searchsorted(levels * self.rows)])

    def counts(self, edges: Array) -> Array:
        """The rows up to and including each edge, from the one before, and then the rest."""
        reached = self.below[self.scores.searchsorted(edges, "right")]
        return np.diff(reached, prepend=0, append=self.rows)

    def decile_edges(self) -> Array:
        """A score that fills half a decile gets a bin of its own, or moves below it would hide."""
        deciles = self.quantiles(_DECILES)
        low, high = (self.below[self.scores.searchsorted(deciles, s)] for s in ("left", "right"))
        popular = deciles[(high - low > 1) & (high - low >= _DECILES[0] / 2 * self.rows)]
        return np.unique(np.append(deciles, np.nextafter(popular, -np.inf)))


class Shift(NamedTuple):
    psi: float
    chi_squared: float

    @classmethod
    def between(cls, reference: Distribution, other: Distribution) -> Self:
        """Over the reference's deciles. An empty bin counts as half a row of the smaller sample."""
        edges, sizes = reference.decile_edges(), (reference.rows, other.rows)
        before, after = (one.counts(edges) / one.rows for one in (reference, other))
        least = np.minimum(0.5 / min(sizes), before + after)
        is_filled = least > 0
        before, after = (np.where(one > 0, one, least)[is_filled] for one in (before, after))
        psi = float((after - before) @ np.log(after / before))
        return cls(psi, psi / (1 / sizes[0] + 1 / sizes[1]))

    def is_large(self, beyond_chance: float) -> bool:
        return self.psi > _LARGE and self.chi_squared > beyond_chance
