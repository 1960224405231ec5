"""The summaries of a page with a part for each value of a tag.

An entry for each value, step and source would be nearly one for each row. So these summaries pool
the sources, and the steps unless they are asked for, and the values share one budget for cells.
"""

from typing import NamedTuple

import numpy as np

from streameval.accumulators.task import LEAST_BYTES_PER_CLASS
from streameval.inputs.arrays import Array
from streameval.monitor.settings import Settings
from streameval.monitor.storage.origins import Origins
from streameval.monitor.storage.summaries import aggregates
from streameval.monitor.storage.summaries.bins import Bins
from streameval.monitor.storage.summaries.kinds import SummaryKind, weight_field
from streameval.monitor.storage.tags import TagValues
from streameval.state.bounded.cells import Cells

# Small enough for the pages of 10M rows to stay cached with several tags.
_SHARED_BYTES, _MOST_BYTES = 256 << 10, 16 << 10


class ByValue(NamedTuple):
    entries: Array  # `OUTCOME`, or `WEIGHED`
    cells: Cells

    @property
    def nbytes(self) -> int:
        return self.entries.nbytes + self.cells.nbytes


def shared_budget(tag: TagValues, settings: Settings) -> int:
    """For each value. It is a power of two, so that a new value seldom changes it."""
    share = _SHARED_BYTES >> (len(tag.values) - 1).bit_length()
    return min(max(share, LEAST_BYTES_PER_CLASS), _MOST_BYTES, settings.max_bytes)


def bins_of(
    tag: TagValues, origins: Origins, step: int | None = None, first: int | None = None
) -> Bins:
    """The first origin of each version and role stands for the others."""
    groups, numbers = origins.by("version", "role"), np.fromiter(origins.pairs, np.int64)
    firsts = numbers[np.unique(groups.of_origin[numbers], return_index=True)[1]]
    return Bins(step, first, tag.field, firsts[groups.of_origin])


def by_value_kind(
    settings: Settings, bins: Bins, max_bytes: int | None, weighted: bool = False
) -> SummaryKind[ByValue]:
    field = str(bins.tag_field)
    entries_of = aggregates.weights_of if weighted else aggregates.outcomes_of

    def of_rows(rows: Array) -> ByValue:
        parts = rows[field].astype(np.int64)
        cells = aggregates.cells_of(rows, parts, max_bytes, settings, weighted)
        return ByValue(entries_of(rows, settings, bins), cells)

    def relabelled(known: ByValue, changes: Array) -> ByValue:
        parts = changes[field].astype(np.int64)
        return ByValue(
            aggregates.relabelled_outcomes(known.entries, changes, settings, bins),
            aggregates.relabelled_cells(known.cells, changes, parts, max_bytes, settings, weighted),
        )

    name = "by value", bins.name, max_bytes, weighted
    return SummaryKind(name, of_rows, relabelled, (field, *weight_field(weighted)))
