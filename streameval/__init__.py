"""Classifier metrics on streams: the same answer however the rows were split."""

import importlib
import typing

from streameval.errors import InputError, MergeError, StateError, StreamevalError, StreamevalWarning
from streameval.results.comparison import compare

__version__ = "0.2.0"

__all__ = [
    "Alarms",
    "Binary",
    "Confusion",
    "Detection",
    "Grouped",
    "Incident",
    "InputError",
    "Mean",
    "MergeError",
    "Multiclass",
    "Multilabel",
    "Ranking",
    "Recent",
    "Spans",
    "StateError",
    "StreamevalError",
    "StreamevalWarning",
    "Window",
    "compare",
    "evaluate",
    "evaluate_firings",
    "from_bytes",
    "load",
    "merge",
]

# The core, the metrics and the results are loaded above. A program needs few of the accumulators,
# so each is loaded on first use.
if typing.TYPE_CHECKING:
    from streameval.accumulators.alarms import Alarms
    from streameval.accumulators.base import from_bytes, load
    from streameval.accumulators.evaluation import evaluate
    from streameval.accumulators.firings import evaluate_firings
    from streameval.accumulators.merging import merge
    from streameval.accumulators.tasks.binary import Binary
    from streameval.accumulators.tasks.confusion import Confusion
    from streameval.accumulators.tasks.detection import Detection
    from streameval.accumulators.tasks.mean import Mean
    from streameval.accumulators.tasks.multiclass import Multiclass
    from streameval.accumulators.tasks.multilabel import Multilabel
    from streameval.accumulators.tasks.ranking import Ranking
    from streameval.accumulators.tasks.spans import Spans
    from streameval.accumulators.wrappers.grouped import Grouped
    from streameval.accumulators.wrappers.recent import Recent
    from streameval.accumulators.wrappers.window import Window
    from streameval.metrics.incidents import Incident
else:
    _MODULES = {
        "Alarms": "streameval.accumulators.alarms",
        "Binary": "streameval.accumulators.tasks.binary",
        "Confusion": "streameval.accumulators.tasks.confusion",
        "Detection": "streameval.accumulators.tasks.detection",
        "Grouped": "streameval.accumulators.wrappers.grouped",
        "Incident": "streameval.metrics.incidents",
        "Mean": "streameval.accumulators.tasks.mean",
        "Multiclass": "streameval.accumulators.tasks.multiclass",
        "Multilabel": "streameval.accumulators.tasks.multilabel",
        "Ranking": "streameval.accumulators.tasks.ranking",
        "Recent": "streameval.accumulators.wrappers.recent",
        "Spans": "streameval.accumulators.tasks.spans",
        "Window": "streameval.accumulators.wrappers.window",
        "evaluate": "streameval.accumulators.evaluation",
        "evaluate_firings": "streameval.accumulators.firings",
        "from_bytes": "streameval.accumulators.base",
        "load": "streameval.accumulators.base",
        "merge": "streameval.accumulators.merging",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = found = getattr(importlib.import_module(_MODULES[name]), name)
        return found

    def __dir__():
        return sorted({*globals(), *_MODULES})
