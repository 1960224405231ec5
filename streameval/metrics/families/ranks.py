"""Metrics of the top k rows. A tie across rank k counts pro rata."""

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import ratio
from streameval.metrics.curves import mean_over_positives
from streameval.metrics.parts import Parts
from streameval.metrics.record import POSITIVES, Formula, Metric, Parameter, positives
from streameval.state.cuts import Cuts

K = Parameter("k", 1, 2**63 - 1, whole=True)

_ONE_LIST = (
    "the top of one list is no sample of anything: feed many queries to Grouped(Binary()), "
    "and ask for the interval of the macro average"
)


def _share_within(cuts: Cuts, tied: Array, k: float) -> Array:
    """The share of each cut's own rows that is among the top k."""
    ahead = (cuts.tp - cuts.gained) + (cuts.fp - tied)
    return np.asarray(ratio(k - ahead, cuts.gained + tied).clip(0, 1))


def _found(parts: Parts, k: float) -> Array:
    return np.asarray(parts.cuts.gained * _share_within(parts.cuts, parts.tied, k))


def _precision(parts: Parts, k: float) -> Array:
    precision = parts.cuts.segments.reduce(np.add, _found(parts, k), len(parts)) / k
    return np.where(parts.counts.total > 0, precision.clip(0, 1), np.nan)


def is_exact(parts: Parts, k: float) -> bool:
    """Whether rank k falls inside no cell that holds distinct scores."""
    if (cells := parts.cells) is None:
        return True
    taken = _share_within(cells.all_cuts(), cells.negatives.real, k)
    return not ((taken > 0) & (taken < 1) & (cells.low != cells.high)).any()


PRECISION_AT = Metric(
    name="precision_at_{}",
    parameter=K,
    meaning="The share of the top k places that positives fill.",
    of_part=Formula(_precision, _ONE_LIST, reads_scores=True),
    cases=positives,
)
RECALL_AT = Metric(
    name="recall_at_{}",
    parameter=K,
    meaning="The share of positives that are among the top k rows.",
    of_part=Formula(
        lambda parts, k: mean_over_positives(parts, _found(parts, k)),
        _ONE_LIST,
        (POSITIVES,),
        reads_scores=True,
    ),
    cases=positives,
)

METRICS = (PRECISION_AT, RECALL_AT)
