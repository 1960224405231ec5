"""What the results of the tasks with their own formulas share."""

from streameval import phrases
from streameval.metrics.datasets import Datasets
from streameval.results.base import Number, set_field
from streameval.results.classifier import ClassifierResult, from_catalogue


class UnitsResult(ClassifierResult):
    """An immutable snapshot. Each metric is computed when it is first read."""

    count: Number = from_catalogue()

    def __init__(self, data: Datasets) -> None:
        set_field(self, "data", data)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {phrases.rows(self.count, self.data.setup.unit)}>"
