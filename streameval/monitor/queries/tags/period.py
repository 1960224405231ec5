"""A period whose aggregates are split by the values of a tag."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from operator import attrgetter

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.queries.labels.delay import Periods
from streameval.monitor.queries.period import Period
from streameval.monitor.storage.origins import Field
from streameval.monitor.storage.records import CONFUSION, OUTCOME, WEIGHED, joined
from streameval.monitor.storage.summaries import aggregates, by_tag, kinds
from streameval.monitor.storage.summaries.bins import Bins
from streameval.monitor.storage.summaries.kinds import Summary, SummaryKind
from streameval.monitor.storage.summaries.pages import Page
from streameval.monitor.storage.tags import TagValues
from streameval.state.bounded.cells import Cells

# The checks of labels must know how far labels have reached, so the newest rows keep their steps.
_NEWEST_PAGES, _NEWEST_STEPS = 2, 72
# Up to so many rows are read afresh, with the whole `max_bytes` for each value.
_FEW_ROWS = 500_000


class TagPeriod(Period):
    """Each entry has its `value`, which is also its part in the cells. An entry's origin tells
    only the version and role of its rows. It has no folded rows, since those have no tags."""

    is_split = True

    def __init__(self, period: Period, tag: TagValues, *, with_scores: bool = True) -> None:
        """Without `with_scores`, it is quicker as long as its cells are not read."""
        self._with_scores = with_scores
        shadows = not period.hides_shadows
        super().__init__(period.stream, *period.asked, period.only, shadows=shadows, kept=True)
        self.window, self.weighted = period.window, period.weighted
        self._tag, self._unsplit, self.reader = tag, period, period.reader

    @cached_property
    def _has_few_rows(self) -> bool:
        return bool(self._unsplit.rows.sum() <= _FEW_ROWS)

    @property
    def shares_cells(self) -> bool:
        return not self._has_few_rows and self._unsplit.max_bytes is not None

    @cached_property
    def max_bytes(self) -> int | None:
        if self.shares_cells:
            return by_tag.shared_budget(self._tag, self.stream.settings)
        return self._unsplit.max_bytes

    def _of_selected_rows(self, page: Page, kind: SummaryKind[Summary]) -> Summary:
        if self._selecting:
            name = *sorted(self.fields.items()), self.hides_shadows
            kind = kind.of_origins(self._is_selected, name)
        return self.reader.summary(page, kind, self.start, self.end)

    def _binned_pages(self) -> Iterator[tuple[Page, Bins]]:
        step, pages = self.stream.settings.step, sorted(self._pages, key=attrgetter("last"))
        first = min(self.end, pages[-1].last) // step - _NEWEST_STEPS if pages else 0
        pooled = by_tag.bins_of(self._tag, self.stream.origins)
        for at, page in enumerate(pages):
            is_new = at >= len(pages) - _NEWEST_PAGES and page.last // step > first
            yield page, replace(pooled, step=step, first_step=first) if is_new else pooled

    def _summaries(self, weighted: bool) -> tuple[Array, Cells]:
        """Both at once, since the pages that are not cached would otherwise be read twice."""
        entries = []

        def each() -> Iterator[Cells]:
            for page, bins in self._binned_pages():
                kind = by_tag.by_value_kind(self.stream.settings, bins, self.max_bytes, weighted)
                summary = self._of_selected_rows(page, kind)
                entries.append(summary.entries)
                yield summary.cells

        cells = aggregates.sum_of_cells(each(), self.max_bytes)
        return joined(entries, WEIGHED if weighted else OUTCOME), cells

    @cached_property
    def _counted(self) -> tuple[Array, Cells]:
        return self._summaries(weighted=False)

    @cached_property
    def _weighed(self) -> tuple[Array, Cells]:
        return self._summaries(weighted=True)

    @cached_property
    def outcomes(self) -> Array:
        if self._with_scores or not self._has_few_rows:  # the writer prepares only that kind
            return self._counted[0]
        settings = self.stream.settings
        each = (
            self._of_selected_rows(page, kinds.outcomes_kind(settings, bins))
            for page, bins in self._binned_pages()
        )
        return joined(each, OUTCOME)

    @cached_property
    def weights(self) -> Array:
        return np.asarray(self._weighed[0]["counts"])

    def cells(self, *by: Field, weighted: bool = False) -> Cells:
        return (self._weighed if weighted else self._counted)[1]

    def scores(self, *by: Field) -> Cells:
        settings, max_bytes = self.stream.settings, None
        if self.rows.sum() > settings.exact_rows:
            max_bytes = by_tag.shared_budget(self._tag, settings)
        kind = kinds.scores_by_value_kind(self._tag.field, max_bytes)
        each = (self._of_selected_rows(page, kind) for page in self._pages)
        return aggregates.sum_of_cells(each, max_bytes)

    def confusions(self, *, by_step: bool = False) -> Array:
        step = self.stream.settings.step if by_step else None
        kind = kinds.confusions_kind(by_tag.bins_of(self._tag, self.stream.origins, step))
        return joined((self._of_selected_rows(page, kind) for page in self._pages), CONFUSION)


def split_periods(periods: Periods, tag: TagValues, with_scores: bool = True) -> Periods:
    """The periods must have no folded rows."""
    whole, labelled, recent = periods
    if recent is None:
        split = TagPeriod(whole, tag, with_scores=with_scores)
        return Periods(split, split, None)
    return Periods(
        TagPeriod(whole, tag, with_scores=False),
        TagPeriod(labelled, tag, with_scores=with_scores),
        TagPeriod(recent, tag, with_scores=False),
    )
