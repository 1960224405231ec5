"""Two versions compared on the rows that both scored."""

from http import HTTPStatus

import numpy as np

from streameval.accumulators.tasks.binary import Binary
from streameval.accumulators.wrappers.grouped import Grouped
from streameval.errors import InputError
from streameval.formatting import spell
from streameval.inputs.arrays import Array, describe
from streameval.inputs.labels import listing
from streameval.inputs.times import as_datetime
from streameval.monitor.ingest.incidents import with_truth
from streameval.monitor.limits import HttpRefusal
from streameval.monitor.queries import notes, responses
from streameval.monitor.queries.figures import PLAN, Figures, merged, unknown
from streameval.monitor.queries.keyed import KNOWN_FROM_FIRED, why_no_recall
from streameval.monitor.queries.period import Period
from streameval.monitor.storage.records import UNLABELLED
from streameval.results import comparison
from streameval.uncertainty.resamplers import FEW_GROUPS

# The keys that are compared, by the column of the rows that gives them.
_KEYS = {"fired": ("precision", "recall", "f1"), "score": ("average_precision", "roc_auc")}
# The bootstrap resamples random buckets of rows. They are the same for both versions.
_BUCKETS = 200


def compare(period: Period, a: str, b: str) -> Figures:
    """Each key's value for `a` and `b`, and b minus a with its interval."""
    if a == b:
        raise InputError("a and b must be different versions")
    of_a, of_b = _pairs(period, a, b)
    labels = _labels(period, of_a, of_b)
    known = np.flatnonzero(labels != UNLABELLED)
    # Sorting the rows before they get buckets gives the same interval however they arrived.
    columns = [labels, *(side[name] for side in (of_a, of_b) for name in _KEYS), of_a["time"]]
    known = known[np.lexsort([column[known] for column in columns])]
    times = np.minimum(of_a["time"], of_b["time"])
    span = (as_datetime(int(times.min())), as_datetime(int(times.max()) + 1)) if len(times) else ()
    figures = _figures(period, labels[known], of_a.take(known), of_b.take(known), len(labels))
    return merged(
        responses.heading(period) | dict(zip(("from", "to"), span or (None, None), strict=True)),
        {"a": a, "b": b, "paired": True, "predictions": len(labels), "count": len(known)},
        figures,
        {"verdicts": {key: _verdict(figures, key) for keys in _KEYS.values() for key in keys}},
        {"notes": _notes(period, labels, of_a, of_b)},
    )


def _pairs(period: Period, a: str, b: str) -> tuple[Array, Array]:
    """The rows of each version, aligned. A pair's time is the earlier of its two."""
    origins = period.stream.origins
    versions = sorted(name for (name,) in origins.by("version").names)
    for name in (a, b):
        if name not in versions:
            reason = f"no row has the version {describe(name)}; there are {listing(versions)}"
            raise HttpRefusal(HTTPStatus.NOT_FOUND, reason)
    sides = (origins.matching({**period.only, "version": name}) for name in (a, b))
    of_a, of_b = period.stream.tables.paired(*sides)
    times = np.minimum(of_a["time"], of_b["time"])
    within = np.flatnonzero((times >= period.start) & (times < period.end))
    return of_a.take(within), of_b.take(within)


def _labels(period: Period, of_a: Array, of_b: Array) -> Array:
    """One label for each pair: that which counts for either of its rows."""
    stream = period.stream
    for rows in (of_a, of_b):
        with_truth(rows, stream.settings.truth, stream.incidents.values(), stream.origins)
    return np.asarray(np.maximum(of_a["label"], of_b["label"]))


def _forms(key: str) -> list[str]:
    return [f"a_{key}", f"b_{key}", f"delta_{key}", f"delta_{key}_low", f"delta_{key}_high"]


def _figures(period: Period, labels: Array, of_a: Array, of_b: Array, pairs: int) -> Figures:
    if not len(labels):
        reason = "no row that both scored has a label" if pairs else "no row was scored by both"
        return unknown((f for keys in _KEYS.values() for key in keys for f in _forms(key)), reason)
    buckets, found = np.random.default_rng(0).permutation(len(labels)) % _BUCKETS, []
    no_recall = why_no_recall(period.stream.settings)
    for column, keys in _KEYS.items():
        sides = [Grouped(Binary(from_logits=False)) for _ in "ab"]
        for side, rows in zip(sides, (of_a, of_b), strict=True):
            side.update(labels, rows[column].astype(np.float64), group=buckets)
        compared = comparison.compare(*sides, level=PLAN.level)
        for key in keys:
            if no_recall and key not in KNOWN_FROM_FIRED:
                found.append(unknown(_forms(key), no_recall))
                continue
            forms = _forms(key)
            if len(labels) < FEW_GROUPS:
                found.append(unknown(forms[-2:], f"an interval needs {FEW_GROUPS} labelled rows"))
                del forms[-2:]
            for figure in map(compared.figure, forms):
                reasons = {figure.key: figure.reason} if figure.reason else {}
                found.append({figure.key: figure.value, "undefined": reasons})
    return merged(*found)


def _verdict(figures: Figures, key: str) -> str | None:
    """Higher is better for all the compared keys."""
    low, high = (figures[form] for form in _forms(key)[-2:])
    if np.isnan(low):
        return None
    return "b is better" if low > 0 else "a is better" if high < 0 else "unsure"


def _notes(period: Period, labels: Array, of_a: Array, of_b: Array) -> list[str]:
    stream, found = period.stream, list(notes.unknown_names(period))
    if not len(labels):
        found.append(
            "No row of this period was scored by both versions. To pair them, send one with "
            "shadow: true under the other's ids. metrics?by=version has each on its own rows."
        )
    watermark = stream.progress.watermark
    if watermark is not None and period.has_rollups:
        found.append(
            f"Rows before the watermark, {spell.moment(as_datetime(watermark))} UTC, keep no ids "
            "and cannot be paired. A longer horizon keeps the ids of future rows for longer. For "
            "the past, give the files of both versions to `streameval compare`."
        )
    unjudged = np.count_nonzero((of_a["fired"] | of_b["fired"]) & (labels == UNLABELLED))
    if stream.settings.truth == "verdicts" and unjudged:
        found.append(notes.unjudged_firings(int(unjudged)))
    return [*found, *notes.waiting_labels(stream.progress)]
