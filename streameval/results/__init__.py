"""The classes of results, for annotations. Accumulators make them."""

from streameval.results.binary import BinaryResult
from streameval.results.classes import ConfusionResult, MulticlassResult, MultilabelResult
from streameval.results.comparison import Comparison
from streameval.results.counts import OperatingPoint
from streameval.results.groups import GroupedResult

__all__ = [
    "BinaryResult",
    "Comparison",
    "ConfusionResult",
    "GroupedResult",
    "MulticlassResult",
    "MultilabelResult",
    "OperatingPoint",
]
