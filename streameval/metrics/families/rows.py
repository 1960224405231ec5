"""Metrics that judge each row of `Multilabel` by its own set of labels, as scikit-learn does."""

from collections.abc import Callable

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics.counts import Counts, ratio, share, sum_at
from streameval.metrics.datasets import Datasets
from streameval.metrics.families.rates import fbeta
from streameval.metrics.record import OVERLAPPING, Draws, Formula, Metric


def _metric(name: str, title: str, meaning: str, of_row: Callable[[Counts], Array]) -> Metric:
    def rows(data: Datasets) -> tuple[Array, Array]:
        """A row's value counts 0 where it is 0/0."""
        entries, outcomes = data.table.per_row()
        return np.nan_to_num(of_row(Counts(*outcomes, 0))), entries.weights

    def values(data: Datasets) -> Array:
        found, weights = rows(data)
        total = sum_at(data.table.per_row()[0].groups, found * weights, data.size)
        return np.asarray(ratio(total, data.count).clip(0, 1))

    return Metric(
        name=name,
        title=title,
        meaning=meaning,
        of_whole=Formula(values, Draws.ROW_VALUES, rows=rows),
        whole_tasks=OVERLAPPING,
        setting="per_row",
        cases=None,
    )


METRICS = (
    _metric(
        "subset_accuracy",
        "",
        "The share of rows in which every label is right.",
        lambda row: (row.fp + row.fn == 0).astype(np.float64),
    ),
    _metric(
        "samples_precision",
        "",
        "The mean over rows of the share of a row's predicted labels that are true.",
        lambda row: share(row.tp, row.fp),
    ),
    _metric(
        "samples_recall",
        "",
        "The mean over rows of the share of a row's true labels that are predicted.",
        lambda row: share(row.tp, row.fn),
    ),
    _metric("samples_f1", "samples F1", "The mean over rows of the F1 of a row's labels.", fbeta),
)
