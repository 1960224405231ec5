"""The classes of results, for annotations. Accumulators make them."""

import importlib
import typing

from streameval.results.binary import BinaryResult
from streameval.results.classes import ConfusionResult, MulticlassResult, MultilabelResult
from streameval.results.comparison import Comparison
from streameval.results.counts import OperatingPoint
from streameval.results.groups import GroupedResult

__all__ = [
    "BinaryResult",
    "Comparison",
    "ConfusionResult",
    "DetectionResult",
    "GroupedResult",
    "MeanResult",
    "MulticlassResult",
    "MultilabelResult",
    "OperatingPoint",
    "RankingResult",
    "SpansResult",
]

# These bring formulas that most programs never need, so each is loaded on first use.
if typing.TYPE_CHECKING:
    from streameval.results.units.detection import DetectionResult
    from streameval.results.units.mean import MeanResult
    from streameval.results.units.ranking import RankingResult
    from streameval.results.units.spans import SpansResult
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = f"{__name__}.units.{name.removesuffix('Result').lower()}"
        return getattr(importlib.import_module(module), name)
