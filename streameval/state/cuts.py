"""What every ranking metric is computed from."""

from typing import NamedTuple

from streameval.inputs.arrays import Array
from streameval.state.segments import Segments


class Cuts(NamedTuple):
    """Thresholds, ascending within each part, and the counts when each is applied."""

    segments: Segments
    thresholds: Array
    gained: Array  # the positives that this threshold reaches and the next higher does not
    tp: Array
    fp: Array
