"""How many rows would fire at another threshold. It needs no labels, so it covers all rows."""

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import ratio
from streameval.monitor.queries.figures import Column, Columns, proportion
from streameval.monitor.queries.labels.checks import sums
from streameval.monitor.queries.period import Period
from streameval.monitor.storage.origins import Field

SCORES_LOST = "an older release rolled up some of these rows, and kept no scores of unlabelled ones"


def alarm_rate_at(
    threshold: float, period: Period, by: tuple[Field, ...], parts: Array, size: int
) -> Columns:
    """`parts` has the part of each of the period's outcomes.

    The rows of a cell in which the threshold lies all count, as in the other figures of `what_if`.
    """
    below, reaching = sums(period.outcomes["counts"], parts, size).sum(axis=(1, 2)).T
    rows, surely = below + reaching, reaching
    if (period.outcomes["threshold"] != threshold).any():
        cells = period.scores(*by)
        kept, surely, reaching = (
            cells.segments.reduce(np.add, cells.weights()[1] * flags, size)
            for flags in (
                True,
                *(end.astype(np.float64) >= threshold for end in (cells.low, cells.high)),
            )
        )
        if (are_lost := kept != rows).any():
            surely, reaching = np.where(are_lost, np.nan, [surely, reaching])

    def why(part: int) -> str:
        return SCORES_LOST if rows[part] else "there are no rows"

    return {
        "fired": Column(reaching, why),
        **proportion("alarm_rate", reaching, rows - reaching, why),
        "alarm_rate_bounds": Column(ratio(np.array([surely, reaching]), rows).T),
    }
