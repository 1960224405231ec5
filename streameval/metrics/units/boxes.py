"""The matched boxes of all images, ranked by class: each class's AP and recall, and its curve."""

import zlib
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from streameval import core
from streameval.errors import Unsupported
from streameval.inputs.arrays import Array
from streameval.metrics import support
from streameval.metrics.datasets import BINARY, Datasets
from streameval.metrics.lazy import lazy
from streameval.metrics.parts import given
from streameval.metrics.units.base import Bundles
from streameval.state.counts import Extra, Table, encode
from streameval.state.exact.ranking import ExactScores
from streameval.state.exact.run import sort_rows
from streameval.state.exact.tally import Tally
from streameval.state.units.records import LABEL, Units

# Bit r of an outcome marks a true positive in range r of area, and bit r + RANGES a false one.
RANGES = 4

_UNSUPPORTED = {
    **support.without_true_negatives("boxes"),
    "probabilities": Unsupported("a missed box has no score, so the scores cannot be judged alone"),
}


class Cutoffs(NamedTuple):
    """Which boxes count."""

    area_range: int  # 0 is that of all boxes
    limit: int  # on the detections of one class in one image


class Tables(NamedTuple):
    """The rates have the shape (draws, classes, IoU thresholds), and NaN with no true box."""

    average_precision: Array
    recall: Array
    true_boxes: Array  # for each draw and class


class _Ranked(NamedTuple):
    """The detections by class, and then best first."""

    starts: Array  # of each class
    scores: Array
    images: Array
    ranks: Array
    outcomes: Array


class MatchedBoxes:
    """The datasets of a result and of all its classes share this, and so its sorting."""

    def __init__(self, units: Units, classes: int) -> None:
        self._units, self._classes = units, classes
        self._tables: dict[Cutoffs, Tables] = {}
        self._last_drawn: tuple[object, Tables] | None = None

    @lazy
    def _ranked(self) -> _Ranked:
        found = self._units.tables["detections"]
        outcomes, levels = found["outcome"], found["outcome"].shape[1]
        labels, starts, scores, images, ranks, ordered = core.rank_detections(
            found.starts, found[LABEL], found["score"], outcomes.view(np.int8).ravel(), levels
        )
        starts = starts[labels.searchsorted(np.arange(self._classes + 1))]
        return _Ranked(starts, scores, images, ranks, ordered.reshape(-1, levels))

    def _sought(self, area_range: int, classes: range) -> tuple[Array, Array]:
        """The image of each true box that is to be found, and the place of its class."""
        truth = self._units.tables["boxes"]
        wanted = (truth["ranges"] >> area_range & 1).astype(bool)
        wanted &= (truth[LABEL] >= classes.start) & (truth[LABEL] < classes.stop)
        return truth.owners()[wanted], truth[LABEL][wanted] - classes.start

    def true_boxes(self, area_range: int = 0) -> Array:
        """For each class, the number that are to be found."""
        images, labels = self._sought(area_range, range(self._classes))
        return np.bincount(labels, self._units.copies[images], self._classes).astype(np.int64)

    def images_with_truth(self, area_range: int, classes: range) -> int:
        """The number of images that have a box of one of these classes to be found."""
        return int(self._units.copies[np.unique(self._sought(area_range, classes)[0])].sum())

    def images_of_each_class(self, area_range: int, classes: range) -> Array:
        """The same for each class alone."""
        images, labels = self._sought(area_range, classes)
        is_first = (np.diff(images, prepend=-1) != 0) | (np.diff(labels, prepend=-1) != 0)
        return np.bincount(labels, self._units.copies[images] * is_first, len(classes))

    def tables(self, cutoffs: Cutoffs) -> Tables:
        """Of the images as they are, which is one draw."""
        if cutoffs not in self._tables:
            times = self._units.copies[None].astype(np.float64)
            self._tables[cutoffs] = self._weighed(cutoffs, range(self._classes), times, None)
        return self._tables[cutoffs]

    def drawn(self, cutoffs: Cutoffs, classes: range, bundles: Bundles) -> Tables:
        """The last answer is kept, since `map`, `map_50` and `map_75` all ask for the same."""
        asked = cutoffs, classes, [zlib.crc32(one.tobytes()) for one in bundles]
        last = self._last_drawn
        if last is None or last[0] != asked:
            tables = self._weighed(cutoffs, classes, *self._weights(bundles))
            last = self._last_drawn = asked, tables
        return last[1]

    def _weights(self, bundles: Bundles) -> tuple[Array, Array]:
        """Weights with a row for each draw, and the column of those that each record has."""
        records, owners, copies, times = bundles
        columns = np.empty(len(self._units), np.int32)
        columns[records] = owners
        # The copies of one record lie in several bundles, so it gets a column of its own.
        repeated = np.flatnonzero(self._units.copies[records] > 1)
        own, firsts = np.unique(records[repeated], return_index=True)
        columns[own] = times.shape[1] + np.arange(len(own))
        sums = np.add.reduceat(times[:, owners[repeated]] * copies[repeated], firsts, axis=1)
        return np.hstack([times, sums]), columns

    def _weighed(
        self, cutoffs: Cutoffs, classes: range, times: Array, columns: Array | None
    ) -> Tables:
        ranked = self._ranked
        starts = ranked.starts[classes.start : classes.stop + 1]
        own, levels = slice(starts[0], starts[-1]), ranked.outcomes.shape[1]
        images, (true_images, labels) = ranked.images[own], self._sought(cutoffs[0], classes)
        if columns is not None:
            images, true_images = columns[images], columns[true_images]
        true_boxes = np.array(
            [np.bincount(labels, draw[true_images], len(classes)) for draw in times]
        )
        found = core.accumulate_detections(
            images,
            ranked.ranks[own],
            ranked.outcomes[own].ravel(),
            starts - starts[0],
            times.ravel(),
            true_boxes.ravel(),
            len(times),
            levels,
            *cutoffs,
        )
        precision, recall = (table.reshape(*true_boxes.shape, levels) for table in found)
        return Tables(precision, recall, true_boxes)

    def at_level(self, level: int, classes: range) -> "JudgedDetections":
        """The detections of these classes, at one of the IoU thresholds."""
        ranked, size = self._ranked, len(self._units)
        own = slice(ranked.starts[classes.start], ranked.starts[classes.stop])
        outcomes = ranked.outcomes[own, level]
        counted = np.flatnonzero(outcomes & (1 | 1 << RANGES))
        images, is_true = ranked.images[own][counted], (outcomes[counted] & 1).astype(bool)
        missed = np.bincount(self._sought(0, classes)[0], minlength=size)
        missed -= np.bincount(images[is_true], minlength=size)
        return JudgedDetections(
            images.astype(np.int64),
            ranked.scores[own][counted],
            is_true,
            missed,
            self._units.copies,
        )


class JudgedDetections(NamedTuple):
    """Detections as the rows of a binary problem."""

    images: Array
    scores: Array
    is_true: Array
    # For each image: the true boxes that no detection found, and how many images it stands for.
    missed: Array
    copies: Array

    def pooled(self, threshold: float) -> Datasets:
        return self._datasets(threshold, np.zeros(len(self.copies), np.int64), 1)

    def by_image(self, threshold: float) -> tuple[Datasets, Datasets]:
        """All rows, and a dataset for each image: what an interval resamples."""
        size = len(self.copies)
        return self.pooled(threshold), self._datasets(threshold, np.arange(size), size)

    def _datasets(self, threshold: float, dataset_of: Array, size: int) -> Datasets:
        owners, weights = dataset_of[self.images], self.copies[self.images]
        quadrants = 2 * self.is_true + (self.scores >= np.float64(threshold))
        missing = np.flatnonzero(self.missed)
        counts = sort_rows(
            np.append(owners, dataset_of[missing]),
            np.append(encode(0, quadrants), np.full(len(missing), encode(Extra.MISSED, 0))),
            np.append(weights, (self.missed * self.copies)[missing]),
        )
        sides = (self.is_true, ~self.is_true)
        runs = (sort_rows(owners[side], self.scores[side], weights[side]) for side in sides)
        scores = partial(given, ExactScores(*map(Tally, runs)))
        setup = replace(BINARY, thresholds=np.array([threshold]), unsupported=_UNSUPPORTED)
        return Datasets(setup, size, Table.of_run(counts), scores)
