"""The kinds of summary that a page of rows can have."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial
from typing import Generic, TypeVar

import numpy as np

from streameval.inputs.arrays import Array
from streameval.monitor.settings import Settings
from streameval.monitor.storage.origins import Grouping, Origins
from streameval.monitor.storage.summaries import aggregates, confusions
from streameval.monitor.storage.summaries.bins import Bins
from streameval.state.bounded.cells import Cells

Summary = TypeVar("Summary")


@dataclass(frozen=True)
class SummaryKind(Generic[Summary]):
    """One way to summarise rows."""

    name: Hashable
    of_rows: Callable[[Array], Summary]
    # The summary after some `RELABELLED` changes. None if labels do not concern it.
    relabelled: Callable[[Summary, Array], Summary] | None = None
    details: tuple[str, ...] = ()  # the fields of `DETAILS` that it reads

    def of_origins(self, flags: Array, name: Hashable) -> "SummaryKind[Summary]":
        """The same, of the rows whose origins are flagged. `name` stands for those flags."""

        def own(rows: Array) -> Array:
            return rows.take(np.flatnonzero(flags[rows["origin"]]))

        def relabelled(summary: Summary, changes: Array) -> Summary:
            assert self.relabelled
            return self.relabelled(summary, some) if len(some := own(changes)) else summary

        return SummaryKind(
            (self.name, name),
            lambda rows: self.of_rows(own(rows)),
            relabelled if self.relabelled else None,
            self.details,
        )


def outcomes_kind(settings: Settings, bins: Bins | None = None) -> SummaryKind[Array]:
    return SummaryKind(
        ("outcome", bins.name if bins else settings.step),
        partial(aggregates.outcomes_of, settings=settings, bins=bins),
        partial(aggregates.relabelled_outcomes, settings=settings, bins=bins),
        bins.details if bins else (),
    )


def pooled_kind(settings: Settings, origins: Origins) -> SummaryKind[Array]:
    """Outcomes whose origin is 1 for all shadows and else 0, so that a long history is small."""
    return outcomes_kind(
        settings, Bins(settings.step, stand_ins=origins.is_shadow.astype(np.int64))
    )


def peaks_kind(settings: Settings) -> SummaryKind[Array]:
    return SummaryKind("peaks", partial(aggregates.peaks_of, settings=settings))


def stretches_kind(settings: Settings) -> SummaryKind[Array]:
    def of_rows(rows: Array) -> Array:
        return aggregates.stretches_of(aggregates.peaks_of(rows, settings), settings)

    return SummaryKind("stretches", of_rows)


def cells_kind(
    settings: Settings, grouping: Grouping, max_bytes: int | None, weighted: bool = False
) -> SummaryKind[Cells]:
    def of_rows(rows: Array) -> Cells:
        parts = grouping.of_origin[rows["origin"]] if len(grouping.names) > 1 else None
        return aggregates.cells_of(rows, parts, max_bytes, settings, weighted)

    def relabelled(cells: Cells, changes: Array) -> Cells:
        parts = grouping.of_origin[changes["origin"]]
        return aggregates.relabelled_cells(cells, changes, parts, max_bytes, settings, weighted)

    return SummaryKind(
        (grouping.fields, max_bytes, weighted), of_rows, relabelled, weight_field(weighted)
    )


def weights_kind(settings: Settings) -> SummaryKind[Array]:
    of_rows = partial(aggregates.weights_of, settings=settings)
    return SummaryKind(
        ("weights", settings.step), of_rows, outcomes_kind(settings).relabelled, ("weight",)
    )


def scores_kind(grouping: Grouping, max_bytes: int | None) -> SummaryKind[Cells]:
    def of_rows(rows: Array) -> Cells:
        parts = grouping.of_origin[rows["origin"]] if len(grouping.names) > 1 else None
        return aggregates.scores_of(rows, parts, max_bytes)

    return SummaryKind(("scores", grouping.fields, max_bytes), of_rows)


def scores_by_value_kind(tag_field: str, max_bytes: int | None) -> SummaryKind[Cells]:
    def of_rows(rows: Array) -> Cells:
        return aggregates.scores_of(rows, rows[tag_field].astype(np.int64), max_bytes)

    return SummaryKind(("scores", tag_field, max_bytes), of_rows, details=(tag_field,))


def confusions_kind(bins: Bins) -> SummaryKind[Array]:
    return SummaryKind(
        ("confusions", bins.name),
        partial(confusions.confusions_of, bins=bins),
        partial(confusions.relabelled_confusions, bins=bins),
        (*confusions.FIELDS, *bins.details),
    )


def weight_field(weighted: bool) -> tuple[str, ...]:
    return ("weight",) if weighted else ()
