"""Classifier metrics on streams: the same answer however the rows were split."""

from streameval.accumulators.base import from_bytes, load
from streameval.accumulators.binary import Binary
from streameval.accumulators.confusion import Confusion
from streameval.accumulators.grouped import Grouped
from streameval.accumulators.merging import merge
from streameval.accumulators.multiclass import Multiclass
from streameval.accumulators.multilabel import Multilabel
from streameval.errors import InputError, MergeError, StateError, StreamevalError, StreamevalWarning

__version__ = "0.1.0"

__all__ = [
    "Binary",
    "Confusion",
    "Grouped",
    "InputError",
    "MergeError",
    "Multiclass",
    "Multilabel",
    "StateError",
    "StreamevalError",
    "StreamevalWarning",
    "from_bytes",
    "load",
    "merge",
]
