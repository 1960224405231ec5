"""In a stream of classes, whether the labelled rows can stand for the others.

A predicted class plays the part that firing has in `checks`: it is all that a reviewer can have
known when choosing which rows to label.
"""

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import ratio, share
from streameval.monitor.queries.labels.checks import EVEN, MANY_ROWS, MANY_SHARE, differ
from streameval.monitor.queries.labels.doubts import Doubt, where
from streameval.monitor.settings import Settings
from streameval.monitor.storage.records import NO_CLASS

# Even a model that is stuck at one class is right more often, and that must show as its accuracy.
_HARDLY_EVER = 0.02


class ClassShares:
    """The rows of each part and predicted class that occur together, by their kind of label."""

    def __init__(self, confusions: Array, parts: Array, size: int) -> None:
        self._confusions, self._size = confusions, size
        truths, predicted, rows = (confusions[name] for name in ("truth", "predicted", "rows"))
        width = int(predicted.max(initial=0)) + 1
        codes, self._places = np.unique(parts * width + predicted, return_inverse=True)
        self._owners = codes // width
        self._labelled, self._missing, self._right = (
            np.bincount(self._places, rows * flags, len(codes))
            for flags in (truths != NO_CLASS, truths == NO_CLASS, truths == predicted)
        )

    @property
    def scale(self) -> Array:
        """For each entry, how many rows each of its labelled rows stands for."""
        return np.nan_to_num(ratio(self._labelled + self._missing, self._labelled))[self._places]

    def _per_part(self, values: Array) -> Array:
        return np.bincount(self._owners, values, self._size)

    def doubts(self, settings: Settings) -> Array:
        if not self._missing.any():
            return np.zeros(self._size, np.int64)
        if settings.unlabelled == "sampled":
            return where(self._per_part(self._labelled == 0) > 0, Doubt.NO_SAMPLE_OF_CLASS)
        doubts = self._proven()
        if self._size > 1:  # a small part proves little, so the finding of all holds for it too
            together = ClassShares(self._confusions, np.zeros(len(self._places), np.int64), 1)
            doubts |= together.doubts(settings)[0] & self._suspected()
        return doubts

    def _suspected(self) -> Array:
        labelled, missing, right = map(self._per_part, (self._labelled, self._missing, self._right))
        doubts = where((missing > 0) & (2 * right < labelled), Doubt.ONLY_CORRECTIONS)
        return np.asarray(
            doubts | where(self._per_part(self._look_uneven()) > 0, Doubt.UNEVEN_CLASSES)
        )

    def _against_the_rest(self) -> tuple[Array, Array]:
        """The labelled and the missing, of each class and of the other classes of its part."""
        labelled, missing = (
            np.column_stack([own, self._per_part(own)[self._owners] - own])
            for own in (self._labelled, self._missing)
        )
        return labelled, missing

    def _look_uneven(self) -> Array:
        own, rest = share(*self._against_the_rest()).T
        return np.asarray(np.minimum(own, rest) < EVEN * np.maximum(own, rest))

    def _proven(self) -> Array:
        labelled, missing, right = map(self._per_part, (self._labelled, self._missing, self._right))
        many_lack = missing >= np.maximum(MANY_ROWS, MANY_SHARE * labelled)
        only_corrections = many_lack & (right < _HARDLY_EVER * labelled)
        tests = np.bincount(self._owners)[self._owners]
        uneven = self._look_uneven() & differ(*self._against_the_rest(), tests)
        doubts = where(only_corrections, Doubt.ONLY_CORRECTIONS)
        return np.asarray(doubts | where(self._per_part(uneven) > 0, Doubt.UNEVEN_CLASSES))
