"""In which slices or classes one model is surely worse than another, allowing for their number.

Each figure is tested as two independent shares, which is safe on the same rows too, but blunt. If
both models' rows were dealt alike into random folds, or into the draws of a bootstrap, a paired
test is made as well.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import TOLERANCE, ratio
from streameval.metrics.keys import Key
from streameval.uncertainty import shares
from streameval.uncertainty.plan import FEW_CASES


class Changes(NamedTuple):
    """The arrays have a row per slice or class, and `a`, `b` and `signs` a column per test."""

    tests: Sequence[Key]
    a: Array
    b: Array
    signs: Array  # -1 where b is surely worse, and 1 where it is surely better
    tested: Array  # whether it has enough cases for any test

    @property
    def worse(self) -> Array:
        return np.asarray((self.signs < 0).any(axis=1))

    @property
    def better(self) -> Array:
        """Surely better in some figure, and surely worse in none."""
        return np.asarray((self.signs > 0).any(axis=1) & ~self.worse)

    def with_sign(self, at: int, sign: int) -> list[Key]:
        return [self.tests[test] for test in np.flatnonzero(self.signs[at] == sign).tolist()]


class Pairing(NamedTuple):
    """For each test: its independent cases, and by how many standard errors the sides differ."""

    cases: Array
    excess: Array


def find(
    tests: Sequence[Key], values: Sequence[Array], cases: Sequence[Array], pairing: Pairing
) -> Changes:
    """`values` and `cases` have a's and b's, where higher is better."""
    a, b = values
    unpaired = shares.has_enough(cases[0]) & shares.has_enough(cases[1])
    paired = pairing.cases >= FEW_CASES
    least = shares.least_excess(2 * (unpaired.sum() + paired.sum()))
    is_sure = unpaired & (shares.excess(cases[1], cases[0]) * np.sign(b - a) >= least)
    is_sure |= paired & (pairing.excess >= least)
    signs = np.where(is_sure, np.sign(b - a), 0)
    return Changes(tests, a, b, signs, np.asarray((unpaired | paired).any(axis=1)))


def of_draws(change: Array, in_draws: Array, cases: Array) -> Pairing:
    """`in_draws` has b minus a in each draw, along its first axis, or NaN if it is unknown."""
    known = ~np.isnan(in_draws)
    errors = np.where(known, in_draws - change, 0)
    spread = np.sqrt(ratio(np.square(errors).sum(axis=0), known.sum(axis=0)))
    # A spread from few cases is itself uncertain, so it widens as Student's t does over z.
    widening = 1 + (shares.least_excess(change.size) ** 2 + 1) / (4 * np.maximum(1, cases - 1))
    return Pairing(cases, ratio(np.abs(change), np.maximum(spread * widening, TOLERANCE)))


def of_folds(change: Array, in_folds: Iterable[tuple[Array, Array]]) -> Pairing:
    """`in_folds` gives some rows, and for each its b minus a within one fold.

    Between equal models a fold's difference is as likely to have either sign. So their sum is held
    against the root of their summed squares, which is sound however few of them are not 0.
    """
    folds, total, squares = np.zeros((3, *change.shape))
    for rows, differences in in_folds:
        known = np.where(np.abs(differences) > TOLERANCE, differences, 0)
        np.add.at(folds, rows, ~np.isnan(differences))
        np.add.at(total, rows, known)
        np.add.at(squares, rows, known**2)
    # A figure is biased in a small fold, so the folds may claim no more than all the rows show.
    borne_out = np.minimum(total * np.sign(change), folds * np.abs(change))
    return Pairing(folds, ratio(borne_out, np.sqrt(squares)))
