"""Thresholds whose floor holds on new rows, with a stated probability.

Each function gives the index of a candidate of one part, or -1. It takes the rows to be
independent, unweighted, and drawn as the new ones will be.
"""

import math

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.settings import read_number
from streameval.metrics.counts import ratio
from streameval.metrics.thresholds import Candidates
from streameval.uncertainty.plan import normal_quantile

_STARTS = 6


def read_confidence(name: str, value: object) -> float:
    return read_number(name, value, 0.5, 0.999999)


def _binomial_quantile(n: int, p: float, probability: float) -> int:
    """The least k for which a count of n trials is at most k with that probability."""
    if not 0 < p < 1:
        return round(n * p)
    reach = 12 * math.sqrt(n * p * (1 - p)) + 40
    counts = np.arange(max(0, math.floor(n * p - reach)), min(n, math.ceil(n * p + reach)) + 1)
    # Each term follows from the one before it, and the terms outside this range are negligible.
    logs = np.append(0, np.log((n - counts[:-1]) / counts[1:] * (p / (1 - p))).cumsum())
    sums = np.exp(logs - logs.max()).cumsum()
    return int(counts[sums.searchsorted(probability * sums[-1])])


def allowed_mistakes(n: int, rate: float, confidence: float) -> int:
    """The most of n rows that may lie beyond a threshold, if the true rate is to be at most `rate`.

    The true rate beyond the (m + 1)-th of n scores is the (m + 1)-th of n uniform numbers, which is
    at most `rate` if m + 1 of them are. That is exact, and ties only make it safer. It is -1 if
    even no mistake would prove too little.
    """
    return n - 1 - _binomial_quantile(n, 1 - rate, confidence)


def sure_of_recall(candidates: Candidates, floor: float, confidence: float) -> Array:
    positives = candidates.parts.counts.positives.item()
    misses = allowed_mistakes(positives, 1 - floor, confidence)
    return candidates.most_precise(candidates.cuts.tp >= positives - misses)


def sure_of_precision(candidates: Candidates, floor: float, confidence: float) -> Array:
    """Testing every threshold would let one pass by luck, so this is a fixed-sequence test.

    From each of a few starting points, the threshold is lowered for as long as every test passes.
    Only the first wrong test of a walk can mislead it, so the risk is split among the starts alone.
    """
    cuts, z = candidates.cuts, normal_quantile(1 - (1 - confidence) / _STARTS)
    tp, fp = cuts.tp[::-1], cuts.fp[::-1]
    passes = _exceeds(tp, fp, floor, z)
    if not passes.any():
        return np.array([-1])
    # Between two candidates only negatives are passed, which is where precision is lowest.
    between = fp[1:] - candidates.parts.tied[::-1][1:]
    goes_on = np.append(False, passes[1:] & passes[:-1] & _exceeds(tp[:-1], between, floor, z))
    # The first start is where a flawless sample would pass with a little to spare.
    fewest = min(2 + z * z / (1 - floor), tp[-1])
    starts = tp.searchsorted(np.geomspace(fewest, max(fewest, 0.9 * tp[-1]), _STARTS) - 1e-9)
    starts = starts[passes[starts]]
    if not len(starts):
        return np.array([-1])
    walked = np.append(goes_on[starts[-1] + 1 :], False).argmin()
    return np.array([len(tp) - 1 - starts[-1] - walked])


def _exceeds(tp: Array, fp: Array, floor: float, z: float) -> Array:
    """Whether a one-sided binomial test at z finds the precision above the floor.

    The signed root of the likelihood ratio, with one success fewer, bounds the binomial tail from
    above (Zubkov and Serov), so the test keeps its level at any size.
    """
    successes, rows = tp - 1.0, tp + fp
    with np.errstate(all="ignore"):
        terms = (
            np.where(n > 0, n * np.log(ratio(n, rows * chance)), 0)
            for n, chance in ((successes, floor), (rows - successes, 1 - floor))
        )
        return np.asarray((successes > floor * rows) & (2 * sum(terms) >= z * z))
