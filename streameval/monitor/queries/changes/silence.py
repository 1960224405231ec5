"""Which sources have so surely stopped, while others go on, that somebody should be paged."""

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import DAY
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries.period import Period
from streameval.monitor.storage.summaries.bins import distinct_pairs
from streameval.state.segments import Segments

LOOKBACK = 15 * DAY  # so that it holds a whole earlier weekend


def silent_sources(stream: Stream, most: int) -> tuple[Array, Array]:
    """The named groups of `origins.by("source")` that sent most often lately, and a flag for each.

    Time is counted in the steps in which any source sent, so a pause of the whole stream is none.
    """
    period = Period.newest(stream, LOOKBACK)
    grouping, outcomes = stream.origins.by("source"), period.outcomes
    if not len(outcomes):
        return period.outcome_origins, np.zeros(0, bool)
    active, _, steps = distinct_pairs(outcomes["step"], np.zeros(len(outcomes), np.int64))
    sources, steps, _ = distinct_pairs(grouping.of_origin[period.outcome_origins], steps)
    each = Segments.of_column(sources)
    firsts, lasts = each.starts[:-1], each.starts[1:] - 1
    pauses = np.diff(steps, prepend=0)
    pauses[firsts] = 1
    # The longest of a few pauses says little of how long the next may be.
    allowed = np.maximum.reduceat(pauses, firsts) * (2 + 20 / each.sizes)
    flags = (len(active) - 1 - steps[lasts] > allowed) & (each.sizes > 1)
    named = np.flatnonzero(np.array([name != "" for (name,) in grouping.names])[each.parts])
    chosen = np.sort(named[(-each.sizes[named]).argsort(kind="stable")[:most]])
    return each.parts[chosen], flags[chosen]
