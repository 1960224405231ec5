"""Old rows: past a short horizon they are folded, and past the retention dropped."""

from collections.abc import Collection
from dataclasses import replace
from itertools import compress

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import EARLIEST
from streameval.monitor.ingest.folded import traces_of
from streameval.monitor.ingest.progress import Progress
from streameval.monitor.settings import Settings
from streameval.monitor.storage.origins import Origins
from streameval.monitor.storage.records import UNLABELLED
from streameval.monitor.storage.summaries.pages import Page, PageReader, Pages
from streameval.monitor.storage.summaries.rollups import Rollups, rollups_of
from streameval.monitor.storage.tables import StreamTables


def remove_old_rows(
    tables: StreamTables,
    reader: PageReader,
    pages: Collection[Page],
    settings: Settings,
    origins: Origins,
    due: Progress,
) -> tuple[Progress, int | None]:
    """Fold or drop the old rows of these pages, one page at a time. Call it within a transaction.

    Returns the progress after that, and the time of the oldest row that was folded.
    """
    before, oldest = due.kept_from(settings), None
    assert before is not None
    for page in pages:
        rows, keys, ids = tables.chunks.remove(page.chunks, EARLIEST, before)
        if settings.signal == "firings":
            tables.drop_firings(keys)
        stays = rows["time"] >= due.cutoff
        if stays.any():
            # A trace has the label that was sent, whether it counts or not.
            traces = traces_of(rows[stays], list(compress(ids, stays.tolist())), settings.step)
            tables.add_traces(traces)
            tables.add_steps(rollups_of(reader.with_truth(rows[stays]), settings))
            first, end = traces[0][0] * settings.step, (traces[-1][0] + 1) * settings.step
            oldest = first if oldest is None else min(oldest, first)
            due = replace(due, folded_to=end if due.folded_to is None else max(end, due.folded_to))
        live = reader.with_truth(rows[~origins.are_shadows(rows)])
        due = replace(due, expired=due.expired + _lacking_a_label(live, settings))
    return due, oldest


def _lacking_a_label(rows: Array, settings: Settings) -> int:
    awaited = rows["fired"] if settings.truth == "verdicts" else True
    return int(np.count_nonzero((rows["label"] == UNLABELLED) & awaited))


def kept_rows_before(time: int, reader: PageReader, pages: Pages) -> int:
    old = pages.overlapping(EARLIEST, time)
    return sum(len(reader.chunks.between(page.chunks, EARLIEST, time)) for page in old)


def folded_rows_before(step: int, rollups: Rollups) -> int:
    return sum(int(some["counts"].sum()) for some in rollups.outcomes(range(EARLIEST, step)))
