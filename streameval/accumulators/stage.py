"""Rows that have passed their checks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.numbers import total_weight

# What the Python objects of a staged batch take, beside its arrays.
BATCH_OVERHEAD = 512


class Batch(NamedTuple):
    """Checked rows, in arrays that the caller has no hold on."""

    truth: Array
    output: Array
    weights: Array | None
    groups: Array | None = None

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        """A copy of all their rows."""
        weights = groups = None
        if any(batch.weights is not None for batch in batches):
            each = [
                np.ones(len(b.truth), np.int64) if b.weights is None else b.weights for b in batches
            ]
            weights = np.concatenate(each)
        if batches[0].groups is not None:
            groups = np.concatenate([b.groups for b in batches if b.groups is not None])
        truth = np.concatenate([batch.truth for batch in batches])
        return cls(truth, np.concatenate([batch.output for batch in batches]), weights, groups)

    def take(self, rows: Array | slice) -> "Batch":
        weights, groups = (None if column is None else column[rows] for column in self[2:])
        return Batch(self.truth[rows], self.output[rows], weights, groups)

    @property
    def weight(self) -> int | float:
        return len(self.truth) if self.weights is None else total_weight(self.weights)

    @property
    def footprint(self) -> int:
        """About the bytes that it takes on a stage."""
        extra = 0 if self.weights is None and self.groups is None else 16 * len(self.truth)
        return BATCH_OVERHEAD + self.truth.nbytes + self.output.nbytes + extra
