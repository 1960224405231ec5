"""Classifier metrics on streams: the same answer however the rows were split."""

from streameval.accumulators.alarms import Alarms
from streameval.accumulators.base import from_bytes, load
from streameval.accumulators.evaluation import evaluate
from streameval.accumulators.firings import evaluate_firings
from streameval.accumulators.merging import merge
from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.tasks.confusion import Confusion
from streameval.accumulators.tasks.multiclass import Multiclass
from streameval.accumulators.tasks.multilabel import Multilabel
from streameval.accumulators.wrappers.grouped import Grouped
from streameval.accumulators.wrappers.recent import Recent
from streameval.accumulators.wrappers.window import Window
from streameval.errors import InputError, MergeError, StateError, StreamevalError, StreamevalWarning
from streameval.metrics.incidents import Incident
from streameval.results.comparison import compare

__version__ = "0.2.0"

__all__ = [
    "Alarms",
    "Binary",
    "Confusion",
    "Grouped",
    "Incident",
    "InputError",
    "MergeError",
    "Multiclass",
    "Multilabel",
    "Recent",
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
