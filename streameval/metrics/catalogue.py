"""Every metric of a classifier, in the order in which results list them."""

from streameval.metrics.families import amounts, areas, ranks, rates
from streameval.metrics.record import Metric

CATALOGUE: dict[str, Metric] = {
    metric.name: metric for family in (amounts, rates, areas, ranks) for metric in family.METRICS
}
