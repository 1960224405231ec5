"""What a model gets that cannot tell one row from another.

Such a model's counts or scores are put through the metric's own formula.
"""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics import values
from streameval.metrics.counts import Counts, ratio
from streameval.metrics.datasets import Datasets
from streameval.metrics.families.rates import TOP_K_ACCURACY
from streameval.metrics.keys import Key
from streameval.metrics.parts import given
from streameval.metrics.record import Draws, Guess
from streameval.state.exact.ranking import ExactScores
from streameval.state.exact.run import Run
from streameval.state.exact.tally import Tally
from streameval.state.segments import Segments

_AT_RANDOM = "guessing at random"
_COMMONEST = "always naming the commonest class"


class Baseline(NamedTuple):
    value: float
    model: str  # what gets that value, such as "flagging no row"


def baseline(data: Datasets, key: Key) -> Baseline | None:
    """Of one dataset. None if the metric has none, or it is undefined on these rows."""
    metric, formula = key.metric, values.formula_of(data.setup, key)
    data, key = values.narrowed(data, key) if key.confidence else (data, key)
    if not (metric.guess and metric.better and metric.unit == "rate"):
        return None
    if not data.parts.counts.total.any():
        return None
    if metric is TOP_K_ACCURACY and values.is_of_parts(data.setup, key):
        return None
    if metric.guessed and not values.is_of_parts(data.setup, key):
        model = f"{_COMMONEST}es" if metric.guess is Guess.CONSTANT else _AT_RANDOM
        return Baseline(metric.guessed(data, *key.arguments).item(), model)
    if formula.reads_scores:
        models = {"one score for every row": _with_equal_scores(data)}
    elif formula.interval is Draws.COUNTS:  # the counts alone give the value
        shares = _flagged_shares(data, metric.guess)
        models = {model: _flagging(data, share) for model, share in shares.items()}
    else:
        return None
    found = (Baseline(values.values(own, key).item(), model) for model, own in models.items())
    best = max if metric.better == "higher" else min
    defined = (one for one in found if not math.isnan(one.value))
    return best(defined, key=lambda one: round(one.value, 12), default=None)


def _flagged_shares(data: Datasets, guess: Guess) -> dict[str, Array | float]:
    """For each model to try, the share of the rows that it flags in each part."""
    counts = data.parts.counts
    at_random = {_AT_RANDOM: ratio(counts.flagged, counts.total)}
    if guess is Guess.AT_RANDOM:
        return {**at_random}
    if data.setup.exclusive:
        return {_COMMONEST: np.arange(len(data.parts)) == counts.positives.argmax(), **at_random}
    return {"flagging no row": 0, "flagging every row": 1}


def _flagging(data: Datasets, share: Array | float) -> Datasets:
    positives, negatives = data.parts.counts.positives + 0.0, data.parts.counts.negatives + 0.0
    tp, fp = positives * share, negatives * share
    return data.alike(1, Counts(tp, fp, positives - tp, negatives - fp))


def _with_equal_scores(data: Datasets) -> Datasets:
    """In each part that score is the share of positives, which is the best fixed probability."""
    parts, counts = data.parts, data.parts.counts
    scores = ratio(counts.positives, counts.total)

    def side(weights: Array) -> Tally:
        kept = np.flatnonzero(weights)
        return Tally(Run(Segments.of_column(kept), scores[kept], weights[kept]))

    ranking = ExactScores(side(counts.positives - parts.missed), side(counts.negatives))
    alike = data.alike(1, counts)
    alike.parts = replace(parts, load_scores=partial(given, ranking), logits=False)
    return alike
