"""The result of one binary problem with scores."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from streameval.errors import InputError
from streameval.inputs.arrays import Array
from streameval.inputs.settings import read_amount, read_count, read_number
from streameval.metrics import curves
from streameval.metrics.counts import TOLERANCE, Counts
from streameval.metrics.families.probabilities import BINS, CalibrationCurve, calibration_curve
from streameval.metrics.families.rates import FBETA
from streameval.metrics.keys import Key
from streameval.metrics.support import lacks_true_negatives
from streameval.metrics.thresholds import Candidates
from streameval.results.attributes import Rankings
from streameval.results.counts import CountsResult, OperatingPoint

_MOST_BINS = 1_000_000


class BinaryResult(CountsResult, Rankings):
    """An immutable snapshot. Each metric is computed when it is first read.

    >>> import streameval as se
    >>> acc = se.Binary()
    >>> acc.update([1, 0, 1, 0], [0.9, 0.8, 0.7, 0.1])
    >>> result = acc.compute()
    >>> result.f1, result.roc_auc
    (0.8, 0.75)
    """

    def combine(self, per_part: Array) -> Array:
        """The value of its one part."""
        return per_part[..., 0]

    def pr_curve(self) -> curves.PrCurve:
        """Precision and recall at every distinct score. O(rows)."""
        return curves.pr_curve(self.ranked)

    def roc_curve(self) -> curves.RocCurve:
        """False and true positive rates at every distinct score. O(rows)."""
        self._require_true_negatives()
        return curves.roc_curve(self.ranked)

    def calibration_curve(self, bins: int = BINS) -> CalibrationCurve:
        """The mean score against the share of positives, in bins of equal width. O(rows)."""
        return calibration_curve(self.data.parts, read_count("bins", bins, 1, _MOST_BINS))

    def precision_at_recall(
        self, r: float, *, confidence: float | None = None
    ) -> OperatingPoint | None:
        """The most precise point whose recall is at least `r`, or None.

        With a `confidence`, the floor holds on new rows with that probability.
        """
        floor = read_number("the recall floor", r, 0, 1)
        return self._meeting("recall", floor, confidence, Candidates.precision_at_recall)

    def recall_at_precision(
        self, p: float, *, confidence: float | None = None
    ) -> OperatingPoint | None:
        """The point of most recall whose precision is at least `p`, or None.

        With a `confidence`, the floor holds on new rows with that probability.
        """
        floor = read_number("the precision floor", p, 0, 1)
        return self._meeting("precision", floor, confidence, Candidates.recall_at_precision)

    def recall_at_fpr(self, f: float, *, confidence: float | None = None) -> OperatingPoint | None:
        """The point of most recall whose false-positive rate is at most `f`. It may never fire.

        With a `confidence`, the limit holds on new rows with that probability. None if either rate
        is undefined, or there are too few negatives for that confidence.
        """
        self._require_true_negatives()
        limit, counts = read_number("the false-positive rate", f, 0, 1), self.counts
        most_fp = (limit + TOLERANCE) * counts.negatives
        if confidence is not None:
            from streameval.uncertainty.guarantees import allowed_mistakes

            most_fp = allowed_mistakes(counts.negatives, limit, self._sound(confidence))
        if most_fp < 0 or not (counts.positives and counts.negatives):
            return None
        return (
            self.chosen(lambda candidates: candidates.recall_within(most_fp)) or self.never_firing
        )

    def _require_true_negatives(self) -> None:
        if lacks_true_negatives(findings := self.ranked.unsupported):
            raise InputError(f"there is no false-positive rate, since {findings['true negatives']}")

    def _sound(self, confidence: float) -> float:
        """The confidence, if these rows can support a guarantee."""
        from streameval.uncertainty.guarantees import read_confidence
        from streameval.uncertainty.plan import SHARED_ROWS, WEIGHTED

        confidence = read_confidence("confidence", confidence)
        if self.data.parts.weighted.any() or self._pools_classes:
            reason = WEIGHTED if self.data.parts.weighted.any() else SHARED_ROWS
            raise InputError(f"there is no guarantee, since {reason}. Leave confidence out")
        return confidence

    def _meeting(
        self,
        rate: Literal["recall", "precision"],
        floor: float,
        confidence: float | None,
        on_these_rows: Callable[[Candidates, float], Array],
    ) -> OperatingPoint | None:
        sure = None if confidence is None else self._sound(confidence)
        if sure is None or not floor:  # any threshold meets a floor of 0
            return self.chosen(lambda candidates: on_these_rows(candidates, floor))
        from streameval.uncertainty.guarantees import sure_of_precision, sure_of_recall

        on_new_rows = sure_of_recall if rate == "recall" else sure_of_precision
        return self.chosen(lambda candidates: on_new_rows(candidates, floor, sure))

    def at_top(self, k: float | None = None, *, share: float | None = None) -> OperatingPoint:
        """The point of the lowest threshold that flags at most `k` rows, or that `share` of them.

        A tie is flagged whole or not at all, so it may be never firing. O(rows).
        """
        if (k is None) == (share is None):
            raise InputError("pass either k or share")
        most = (
            read_amount("k", k) if share is None else read_number("share", share, 0, 1) * self.count
        )
        if share is None and 0 < most < 1 and not self.data.parts.fractional.any():
            raise InputError(f"k is a number of rows; for a share of them, pass share={k!r}")
        cuts = self.ranked.scores.cells().all_cuts()
        within = cuts.thresholds[cuts.tp + cuts.fp <= most * (1 + TOLERANCE)]
        return self._counted_at(within[0].item()) if len(within) else self.never_firing

    def best_fbeta(self, beta: float = 1) -> OperatingPoint | None:
        """The point of highest F score, or None if no row has a score."""
        arguments = Key.with_number(FBETA, beta).arguments
        return self.chosen(lambda candidates: candidates.best_fbeta(*arguments))

    def lowest_cost(self, *, fp: float, fn: float) -> OperatingPoint:
        """The cheapest point, given the cost of each error. It may be never to fire."""
        costs = read_amount("fp", fp), read_amount("fn", fn)
        return self.chosen(lambda candidates: candidates.lowest_cost(*costs)) or self.never_firing

    def at_threshold(self, t: float) -> OperatingPoint:
        """The point at which every score of at least `t` is called positive."""
        threshold, part = read_number("the threshold", t), self.ranked
        if part.thresholds is not None and part.thresholds[0] == threshold:
            return self._point(self.counts, threshold)
        if part.cells:
            low, high = part.cells.low.astype(np.float64), part.cells.high.astype(np.float64)
            if len(around := low[(low < threshold) & (threshold <= high)]):
                return self._counted_at(float(around[0]), exact=False)
        return self._counted_at(threshold)

    def chosen(self, goal: Callable[[Candidates], Array]) -> OperatingPoint | None:
        """The point that a goal picks among the thresholds that can be best."""
        candidates = Candidates(self.ranked)
        if (index := goal(candidates))[0] < 0:
            return None
        threshold = candidates.cuts.thresholds[index].item()
        if self.data.parts.counts.tp.dtype.kind == "f":
            return self._counted_at(threshold)
        return self._point(Counts(*(int(n[0]) for n in candidates.counts(index))), threshold)

    @property
    def never_firing(self) -> OperatingPoint:
        """The point at which no row is called positive."""
        counts, nothing = self.counts, type(self.counts.tp)()
        return self._point(Counts(nothing, nothing, counts.positives, counts.negatives), None)

    def _counted_at(self, threshold: float, exact: bool = True) -> OperatingPoint:
        """Each count is a sum of its own: a difference would lose a light one among heavy ones."""
        part, kind = self.data.parts, type(self.counts.tp)
        (fn, tp), (tn, fp) = part.scores.split_at(threshold)
        return self._point(Counts(*map(kind, (tp, fp, fn + part.missed[0], tn))), threshold, exact)

    def _point(self, counts: Counts, threshold: float | None, exact: bool = True) -> OperatingPoint:
        return OperatingPoint(self.data.parts, self._origin, counts, threshold, exact)
