"""Every metric, in the order in which results list them."""

from streameval.metrics.families import (
    agreement,
    amounts,
    areas,
    detection,
    means,
    points,
    probabilities,
    ranks,
    rates,
    rows,
)
from streameval.metrics.record import Metric

_FAMILIES = (amounts, rates, agreement, rows, areas, probabilities, ranks, points, means, detection)

CATALOGUE: dict[str, Metric] = {
    metric.name: metric for family in _FAMILIES for metric in family.METRICS
}
