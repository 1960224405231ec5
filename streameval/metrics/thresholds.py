"""The search for the threshold that best meets a goal, in all parts at once."""

import numpy as np

from streameval.core import weight_above
from streameval.inputs.arrays import Array
from streameval.metrics.counts import TOLERANCE, Counts, ratio
from streameval.metrics.curves import precisions
from streameval.metrics.families.rates import fbeta
from streameval.metrics.parts import Parts
from streameval.state.cuts import Cuts
from streameval.state.exact.run import Run
from streameval.state.segments import Segments

# Values this close, relatively, differ by rounding alone.
_SAME = 1e-15
_SAME_IF_FRACTIONAL = 1e-12


class Candidates:
    """The thresholds that can be best. Each goal gives the index of one per part, or -1 for none.

    They are the scores of positives, since any other threshold only adds false positives to one
    of those. If no positive of a part has a score, its highest score stands in.
    """

    def __init__(self, parts: Parts) -> None:
        self.parts = parts
        lacking = len(parts.cuts.segments.parts) < len(parts) and parts.load_scores
        self.cuts = _with_top_negatives(parts) if lacking else parts.cuts

    def spread(self, per_part: Array) -> Array:
        return self.cuts.segments.spread(per_part[self.cuts.segments.parts])

    def counts(self, chosen: Array | None = None) -> Counts:
        """At every candidate, or at the one chosen for each part. With none, nothing fires."""
        tp, fp = self.cuts.tp, self.cuts.fp
        positives, negatives = self.parts.counts.positives, self.parts.counts.negatives
        if chosen is None:
            return Counts(tp, fp, self.spread(positives) - tp, self.spread(negatives) - fp)
        tp, fp = (np.append(column, 0)[chosen] for column in (tp, fp))
        return Counts(tp, fp, positives - tp, negatives - fp)

    def lowest(self, allowed: Array) -> Array:
        """The lowest allowed threshold of each part."""
        places = np.flatnonzero(allowed)
        return self.cuts.segments.keep(places).reduce(np.minimum, places, len(self.parts), -1)

    def _highest(self, allowed: Array) -> Array:
        places = np.flatnonzero(allowed)
        return self.cuts.segments.keep(places).reduce(np.maximum, places, len(self.parts), -1)

    def _best(self, gains: Array, to_beat: Array | float = -np.inf) -> Array:
        """Flag the highest gains of each part, unless they are no better than `to_beat`."""
        best = self.cuts.segments.reduce(np.fmax, gains, len(self.parts), -np.inf)
        least = best - np.where(self.parts.fractional, _SAME_IF_FRACTIONAL, _SAME) * np.abs(best)
        return np.asarray(gains >= self.spread(np.where(least > to_beat, least, np.inf)))

    def precision_at_recall(self, floor: float) -> Array:
        met = ratio(self.cuts.tp, self.spread(self.parts.counts.positives)) >= floor - TOLERANCE
        return self.most_precise(met)

    def most_precise(self, allowed: Array) -> Array:
        return self.lowest(self._best(np.where(allowed, precisions(self.cuts), -np.inf)))

    def recall_at_precision(self, floor: float) -> Array:
        met = precisions(self.cuts) >= floor - TOLERANCE
        return self.lowest(met & self.spread(self.parts.counts.positives > 0))

    def recall_at_fpr(self, limit: float) -> Array:
        negatives = self.parts.counts.negatives
        return self.recall_within(np.where(negatives > 0, (limit + TOLERANCE) * negatives, -1))

    def best_fbeta(self, beta: float) -> Array:
        return self._highest(self._best(fbeta(self.counts(), beta)))

    def lowest_cost(self, fp_cost: float, fn_cost: float) -> Array:
        """None is chosen where never firing costs no more."""
        counts, never = self.counts(), fn_cost * self.parts.counts.positives
        return self._highest(self._best(-(fp_cost * counts.fp + fn_cost * counts.fn), -never))

    def recall_within(self, most_fp: Array | float) -> Array:
        """None is chosen where no positive is reached with so few false positives."""
        allowed = self.spread(np.broadcast_to(most_fp, len(self.parts)))
        return self.lowest((self.cuts.fp <= allowed) & (self.cuts.tp > 0))


def _with_top_negatives(parts: Parts) -> Cuts:
    """The parts' cuts, and one at the highest score of each part that has no cut."""
    scores, cuts = parts.scores, parts.cuts
    if parts.cells:
        cells = parts.cells.cells()
        negatives = Run(cells.segments, cells.low, cells.weights()[1])
    else:
        negatives = scores.negatives.merged()  # type: ignore[union-attr]
    lacking = ~np.isin(negatives.segments.parts, cuts.segments.parts)
    owners, tops = negatives.segments.parts[lacking], negatives.segments.starts[1:][lacking] - 1
    top = Run(Segments(owners, np.arange(len(owners) + 1)), negatives.values[tops])
    fp, none = weight_above(top, [negatives], (), False), np.zeros(len(owners), np.int64)
    old = cuts.segments.column(), cuts.thresholds, cuts.gained, cuts.tp, cuts.fp
    joined = [
        np.append(*pair) for pair in zip(old, (owners, top.values, none, none, fp), strict=True)
    ]
    order = joined[0].argsort(kind="stable")
    return Cuts(Segments.of_column(joined[0][order]), *(column[order] for column in joined[1:]))
