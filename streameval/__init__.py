"""Classifier metrics on streams: the same answer however the rows were split."""

from streameval.accumulators.alarms import Alarms
from streameval.accumulators.base import from_bytes, load
from streameval.accumulators.binary import Binary
from streameval.accumulators.confusion import Confusion
from streameval.accumulators.grouped import Grouped
from streameval.accumulators.merging import merge
from streameval.accumulators.multiclass import Multiclass
from streameval.accumulators.multilabel import Multilabel
from streameval.accumulators.recent import Recent
from streameval.accumulators.window import Window
from streameval.errors import InputError, MergeError, StateError, StreamevalError, StreamevalWarning
from streameval.metrics.comparison import compare
from streameval.metrics.incidents import Incident

__version__ = "0.1.0"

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
    "from_bytes",
    "load",
    "merge",
]
