"""The rate at the best operating point for a goal, and that point's threshold."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import Counts, share
from streameval.metrics.families.rates import BETA, fbeta
from streameval.metrics.parts import Parts
from streameval.metrics.record import (
    NEGATIVES,
    POSITIVES,
    Draws,
    Formula,
    Metric,
    Need,
    Parameter,
    otherwise,
    positives,
)
from streameval.metrics.thresholds import Candidates

_NO_INTERVAL = "far-apart thresholds can be almost equally good. Ask for the interval of the rate"


def _pair(
    goal: Callable[[Candidates, float], Array],
    rate: Callable[[Counts, float], Array],
    needs: tuple[Need, ...],
    if_none: str,
    may_never_fire: bool = False,
    **fields: Any,
) -> tuple[Metric, Metric]:
    """The records of the rate and of the threshold. `if_none` says why no point was chosen."""

    def rates(parts: Parts, number: float) -> Array:
        chosen = goal(candidates := Candidates(parts), number)
        exists = (chosen >= 0) | may_never_fire
        for need in needs:
            exists &= need.holds(parts)
        return np.where(exists, rate(candidates.counts(chosen), number), np.nan)

    def thresholds(parts: Parts, number: float) -> Array:
        chosen = goal(candidates := Candidates(parts), number)
        return np.asarray(np.append(candidates.cuts.thresholds, np.float64("nan"))[chosen])

    limits = (otherwise(if_none),)
    formula = Formula(rates, Draws.RANKING, needs, limits, reads_scores=True)
    of_rate = Metric(
        of_part=replace(formula, point=lambda parts, number: goal(Candidates(parts), number)),
        cases=positives,
        **fields,
    )
    return of_rate, Metric(
        name=f"{of_rate.name}_threshold",
        title=f"threshold for {of_rate.title or of_rate.name.replace('_', ' ')}",
        parameter=of_rate.parameter,
        depends_on_share=of_rate.depends_on_share,
        needs_true_negatives=of_rate.needs_true_negatives,
        meaning="The threshold of that operating point.",
        of_part=replace(formula, values=thresholds, interval=_NO_INTERVAL),
        in_averages=None,
        range=(-math.inf, math.inf),
        better=None,
        unit="score",
    )


def _recall(counts: Counts, _: float) -> Array:
    return share(counts.tp, counts.fn)


METRICS = (
    *_pair(
        Candidates.precision_at_recall,
        lambda counts, _: share(counts.tp, counts.fp),
        (POSITIVES,),
        "no threshold reaches that recall",
        name="precision_at_recall_{}",
        parameter=Parameter("r", 0, 1),
        meaning="The best precision of any threshold whose recall is at least r.",
    ),
    *_pair(
        Candidates.recall_at_precision,
        _recall,
        (POSITIVES,),
        "no threshold reaches that precision",
        name="recall_at_precision_{}",
        parameter=Parameter("p", 0, 1),
        meaning="The best recall of any threshold whose precision is at least p.",
    ),
    *_pair(
        Candidates.recall_at_fpr,
        _recall,
        (POSITIVES, NEGATIVES),
        "within that false-positive rate, it is best never to fire",
        may_never_fire=True,
        name="recall_at_fpr_{}",
        title="recall at FPR {}",
        depends_on_share=False,
        needs_true_negatives=True,
        parameter=Parameter("f", 0, 1),
        meaning="The best recall of any threshold whose false-positive rate is at most f.",
    ),
    *_pair(
        Candidates.best_fbeta,
        fbeta,
        (),
        "no row has a score",
        name="best_f{}",
        title="best F{}",
        parameter=BETA,
        meaning="The highest F score of any threshold, as in `best_f1`.",
    ),
)
