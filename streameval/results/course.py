"""The course of a model over time: which steps are incomplete, and where it really changes."""

from collections.abc import Iterable
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import from_datetime
from streameval.metrics.counts import share
from streameval.metrics.families.rates import ACCURACY, F1
from streameval.metrics.keys import Key, headline
from streameval.results.classifier import ClassifierResult
from streameval.results.groups import pooled
from streameval.uncertainty import periods, shares

# A first or last step is incomplete with under this share of the rows of a quiet step, which is
# one that nine in ten of the others exceed.
_FULL = 0.8


class Phase(NamedTuple):
    """The steps from `start` up to the next period, all together."""

    start: datetime
    value: float


class Course(NamedTuple):
    key: Key
    periods: list[Phase]  # one if nothing surely changes, and none if nothing can be tested
    incomplete: list[bool]  # for each step


def course_of(
    steps: Iterable[tuple[datetime, ClassifierResult]],
    whole: ClassifierResult,
    step: int,
    trailing: int,
) -> Course:
    """Each of the `steps` has its own rows alone, and lasts `step` microseconds.

    What is marked incomplete is the window of the `trailing` steps that end with it.
    """
    setup = whole.data.setup
    key = headline(setup)[0] if setup.has_own_formulas else Key(ACCURACY if setup.exclusive else F1)
    has_labels = setup.overlapping and not setup.has_own_formulas
    starts, counts, found = [], [], []
    for start, result in steps:
        data = pooled(result).data
        starts.append(start)
        counts.append(data.count.item())
        found.append(np.sum(shares.weights_of(data, key), axis=2))
    incomplete = _incomplete(np.array([from_datetime(s) // step for s in starts]), counts, trailing)
    key = key.but(average="micro") if has_labels else key
    if len(starts) < 2 or not shares.is_a_share(whole.data, key):
        return Course(key, [], incomplete)
    weights, squares = np.moveaxis(np.array(found), 0, 2)
    cases = np.nan_to_num(shares.as_cases(weights, squares))
    if has_labels:  # a row may be a case of several labels
        cases /= max(1, weights.sum() / sum(counts))
    if not shares.has_enough(cases.sum(axis=1) / 2):
        return Course(key, [], incomplete)
    edges = [0, *periods.starts_of_periods(cases), len(starts)]
    rising = not setup.has_own_formulas and key.metric.of_part and key.metric.of_part.rises_with
    value_of = rising[1] if rising else np.asarray
    each = [
        Phase(starts[low], float(value_of(share(*weights[:, low:high].sum(axis=1)))))
        for low, high in pairwise(edges)
    ]
    return Course(key, each, incomplete)


def _incomplete(numbers: Array, counts: list[float], trailing: int) -> list[bool]:
    """A state does not keep when its rows began and ended, so their number has to tell."""
    if len(counts) < 2:
        return [trailing > 1] * len(counts)
    first_is_short, last_is_short = (
        counts[edge] < _FULL * np.quantile(counts[1:-1] or [max(counts)], 0.1) for edge in (0, -1)
    )
    flags = numbers - trailing + 1 < numbers[0] + first_is_short
    flags[-1] |= last_is_short
    return list(map(bool, flags))
