"""The figures of rows, from the outcome counts of many parts at once."""

from collections.abc import Sequence
from functools import cache, partial
from typing import NamedTuple, Self

import numpy as np

from streameval.inputs.arrays import Array
from streameval.metrics import values
from streameval.metrics.counts import Counts, midpoints
from streameval.metrics.datasets import Datasets
from streameval.metrics.families.rates import F1
from streameval.metrics.keys import Key, shown
from streameval.metrics.parts import Parts
from streameval.metrics.record import Shown
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries.figures import (
    Column,
    Columns,
    Figures,
    Z,
    by_part,
    proportion,
    with_interval,
    without,
)
from streameval.monitor.settings import Settings
from streameval.monitor.storage.records import OUTCOME, joined
from streameval.state.bounded.cells import Cells
from streameval.state.exact.ranking import Ranking
from streameval.uncertainty.plan import wilson

ONLY_FIRINGS = "the stream holds only firings, with no scores and no rows that did not fire"
KNOWN_FROM_FIRED = ("count", "tp", "fp", "precision")

_ONLY_VERDICTS = "only alarms that fired are judged, so what was missed is unknown"
_ROW_KEYS = {str(key): key for key in shown(Shown.STANDARD, has_scores=False)}
_AREA_KEYS = {str(key): key for key in shown(Shown.STANDARD) if str(key) not in _ROW_KEYS}


def why_no_recall(settings: Settings) -> str | None:
    """The reason, if the stream knows nothing of the rows that did not fire."""
    if settings.signal == "firings":
        return ONLY_FIRINGS
    return _ONLY_VERDICTS if settings.truth == "verdicts" else None


class Totals(NamedTuple):
    """The sums of the outcome counts of each part."""

    counts: Array  # the axes of `OUTCOME`'s counts, after that of the parts
    expired: Array

    @classmethod
    def of(cls, outcomes: Array, parts: Array, size: int, stream: Stream) -> Self:
        """`parts` has the part of each entry of `outcomes`."""
        kinds = outcomes["counts"].reshape(-1, 12)
        if size == 1:
            sums = np.einsum("ij->j", kinds, dtype=np.int64)
        else:
            sums = np.array([np.bincount(parts, kind, size) for kind in kinds.T], np.int64)
        settings, mark = stream.settings, stream.progress.mark
        past = np.flatnonzero(mark is not None and outcomes["step"] * settings.step < mark)
        unlabelled = outcomes["counts"][past, 0, _awaited(settings)].sum(axis=(1, 2))
        expired = np.bincount(parts[past], unlabelled, size).astype(np.int64)
        return cls(sums.T.reshape(size, 3, 2, 2), expired)

    @classmethod
    def joined(cls, pieces: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*pieces, strict=True)))

    @property
    def rows(self) -> Array:
        return np.asarray(self.counts.sum(axis=(1, 2, 3)))

    @property
    def as_fired(self) -> Counts:
        return _confusions(self.counts.sum(axis=3))

    @property
    def at_own_thresholds(self) -> Counts:
        """At the threshold that was in force when each row was counted."""
        return _confusions(self.counts.sum(axis=2))


def _awaited(settings: Settings) -> slice:
    """Along the axis of firing, the rows that need a label."""
    return slice(1 if settings.truth == "verdicts" else 0, None)


def _confusions(by_label_and_decision: Array) -> Counts:
    (tn, fp), (fn, tp) = by_label_and_decision[:, 1:].transpose(1, 2, 0)
    return Counts(tp, fp, fn, tn)


def _why_undefined(counts: Counts, key: str, part: int) -> str | None:
    return _reason(key, *[column.item(part) > 0 for column in counts])


@cache
def _reason(key: str, *is_positive: bool) -> str | None:
    """The reason for a NaN depends only on which of the four counts are zero."""
    parts = Parts.of_counts(Counts(*map(int, is_positive)), Ranking().cells())
    return values.why_undefined(Datasets.of_parts(parts), Key.parse(key))


def of_confusions(counts: Counts, settings: Settings) -> Columns:
    """The counts and rates of each confusion matrix."""
    parts, found = Parts.of_counts(counts), Columns()
    for name, key in _ROW_KEYS.items():
        formula, why = key.metric.of_part, partial(_why_undefined, counts, name)
        if formula and formula.share:
            found |= proportion(name, *formula.share(parts), why)
        elif key.metric is F1:
            # F1 rises with the IoU, which is a share of rows. So the IoU's interval gives F1's.
            ends = (2 * iou / (1 + iou) for iou in wilson(counts.tp, counts.fp + counts.fn, Z))
            found |= with_interval(name, values.of_parts(parts, key), ends, why)
        else:
            found[name] = Column(values.of_parts(parts, key), why)
    reason = why_no_recall(settings)
    return without(found, _ROW_KEYS.keys() - KNOWN_FROM_FIRED, reason) if reason else found


def of_totals(totals: Totals, settings: Settings) -> Columns:
    """The counts and rates as fired, and how many rows came, fired and lack a label."""
    confusions, rows, fired = totals.as_fired, totals.rows, totals.counts[:, :, 1].sum(axis=(1, 2))
    unlabelled = totals.counts[:, 0, _awaited(settings)].sum(axis=(1, 2))
    found = {
        **of_confusions(confusions, settings),
        "predictions": Column(rows),
        "fired": Column(fired),
        **proportion("alarm_rate", fired, rows - fired, "there are no rows"),
        "pending": Column(unlabelled - totals.expired),
        "expired": Column(totals.expired),
        **proportion("label_coverage", confusions.total, unlabelled, "no row needs a label"),
    }
    return without(found, ["alarm_rate"], ONLY_FIRINGS) if settings.signal == "firings" else found


def as_fired(each: Sequence[Array], stream: Stream) -> list[Figures]:
    """For each array of outcomes, the counts and rates of the alarms as they fired."""
    parts = np.arange(len(each)).repeat([len(outcomes) for outcomes in each])
    totals = Totals.of(joined(each, OUTCOME), parts, len(each), stream)
    return by_part(of_totals(totals, stream.settings))


def areas(counts: Counts, cells: Cells, settings: Settings) -> Columns:
    """AP and AUC, with their certain bounds."""
    parts, found = Parts.of_counts(counts, cells), Columns()
    exact = parts.exact
    for name, key in _AREA_KEYS.items():
        formula = key.metric.of_part
        assert formula
        # The bounds of exact values equal them, but take three times as long.
        bounds = (
            np.stack([formula.values(parts).clip(0, 1)] * 2)
            if exact.all()
            else values.of_parts(parts, key)
        )
        found[name] = Column(midpoints(bounds), partial(_why_undefined, counts, name))
        found[f"{name}_bounds"] = Column(bounds.T)
    found["exact"] = Column(exact)
    reason = why_no_recall(settings)
    return without(found, _AREA_KEYS, reason) if reason else found
