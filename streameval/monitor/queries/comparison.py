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
from streameval.metrics.keys import Key
from streameval.monitor.limits import HttpRefusal
from streameval.monitor.queries import notes, responses
from streameval.monitor.queries.figures import PLAN, Figures, merged, unknown
from streameval.monitor.queries.incidents import paired_incidents
from streameval.monitor.queries.incidents.paired_incidents import forms
from streameval.monitor.queries.labels.delay import Periods
from streameval.monitor.queries.labels.doubts import Claim, Doubt, why_not
from streameval.monitor.queries.labels.paired import PairedLabels
from streameval.monitor.queries.period import Period
from streameval.monitor.storage.records import UNLABELLED
from streameval.monitor.storage.summaries.kinds import weight_field
from streameval.monitor.storage.tags import UNTAGGED
from streameval.results import comparison
from streameval.uncertainty.resamplers import FEW_GROUPS

# The keys that are compared, by the column of the rows that gives them.
_KEYS = {"fired": ("precision", "recall", "f1"), "score": ("average_precision", "roc_auc")}
_ROW_KEYS = (*_KEYS["fired"], *_KEYS["score"])
_NO_PAIRS = "no row was scored by both"
# The bootstrap resamples random buckets of rows. They are the same for both versions.
_BUCKETS = 200


def compare(asked: Period, a: str, b: str) -> Figures:
    """Each key's value for `a` and `b`, and b minus a with its interval."""
    if a == b:
        raise InputError("a and b must be different versions")
    period, settings = Periods.of(asked).labelled, asked.stream.settings
    by_incidents = settings.truth == "incidents"
    around = _pairs(period.around_incidents if by_incidents else period, a, b)
    times = np.minimum(*(rows["time"] for rows in around))
    within = (times >= period.start) & (times < period.end)
    of_a, of_b, times = around[0][within], around[1][within], times[within]
    span = (int(times.min()), int(times.max()) + 1) if len(times) else None
    paired = PairedLabels(period, of_a, of_b, span)
    doubts = paired.doubts(a, b)
    known = np.flatnonzero(paired.labels != UNLABELLED)
    # Sorting the rows before they get buckets gives the same interval however they arrived.
    columns = [paired.labels, *(side[name] for side in (of_a, of_b) for name in _KEYS), times]
    columns += [of_a[name] for name in weight_field(period.weighted)]
    known = known[np.lexsort([column[known] for column in columns])]
    figures = _figures(paired, known, doubts)
    # One alarm is enough to catch an incident, so there figures of rows cannot name the better.
    verdicts = {key: None if by_incidents else _verdict(figures, key) for key in _ROW_KEYS}
    if by_incidents:
        figures = merged(figures, _of_incidents(period, *around, within, doubts))
        verdicts = {key: _verdict(figures, key) for key in paired_incidents.KEYS} | verdicts
    found = _notes(period, len(times), doubts)
    for name, rows in ((a, of_a), (b, of_b)):
        differing = int((rows["fired"] != (rows["score"] >= settings.threshold)).sum())
        whose = f" of the version {describe(name)}"
        found += notes.other_threshold(settings, differing, int(rows["fired"].sum()), whose)
    start, end = map(as_datetime, span) if span else (None, None)
    return merged(
        responses.heading(asked) | {"from": start, "to": end, "labelled_from": start},
        {"a": a, "b": b, "paired": True, "predictions": len(times), "count": len(known)},
        figures,
        {"verdicts": verdicts, "notes": found},
    )


def _pairs(period: Period, a: str, b: str) -> tuple[Array, Array]:
    """The rows of each version, aligned. A pair's time is the earlier of its two."""
    origins = period.stream.origins
    versions = sorted(name for (name,) in origins.by("version").names)
    for name in (a, b):
        if name not in versions:
            reason = f"no row has the version {describe(name)}; there are {listing(versions)}"
            raise HttpRefusal(HTTPStatus.NOT_FOUND, reason)
    for_a, for_b = (origins.matching({**period.fields, "version": name}) for name in (a, b))
    tagged = period.tagged or {}
    details = [*tagged, *weight_field(period.weighted)]
    of_a, of_b = period.stream.paired(for_a, for_b, period.start, details)
    times = np.minimum(of_a["time"], of_b["time"])
    flags = (times >= period.start) & (times < period.end) & (period.tagged is not None)
    # A shadow may have been sent without the tags and the weight of its live prediction.
    for name, value in tagged.items():
        flags &= np.where(of_a[name] == UNTAGGED, of_b[name], of_a[name]) == value
    if period.weighted:
        of_a["weight"] = np.where(of_a["weight"] == 1, of_b["weight"], of_a["weight"])
    within = np.flatnonzero(flags)
    return of_a.take(within), of_b.take(within)


def _figures(paired: PairedLabels, known: Array, doubts: tuple[int, int]) -> Figures:
    """Of the `known` pairs, which are those with a label."""
    if not len(known):
        why = "no row that both scored has a label" if len(paired.labels) else _NO_PAIRS
        return unknown((form for key in _ROW_KEYS for form in forms(key)), why)
    buckets, found = np.random.default_rng(0).permutation(len(known)) % _BUCKETS, []
    weights = None if paired.weights is None else paired.weights[known]
    if "weight" in (paired.sides[0].dtype.names or ()):
        weights = paired.sides[0]["weight"][known] * (1 if weights is None else weights)
    too_few = f"an interval needs {FEW_GROUPS} labelled rows" if len(known) < FEW_GROUPS else None
    for column, keys in _KEYS.items():
        sides = [Grouped(Binary(from_logits=False)) for _ in "ab"]
        for side, rows in zip(sides, paired.sides, strict=True):
            scores = rows[column][known].astype(np.float64)
            side.update(paired.labels[known], scores, group=buckets, sample_weight=weights)
        compared = comparison.compare(*sides, level=PLAN.level)
        for key in keys:
            of_a, of_b = (why_not(Claim.of(Key.parse(key)), own) for own in doubts)
            reasons = [of_a, of_b, of_a or of_b, *[of_a or of_b or too_few] * 2]
            for form, reason in zip(forms(key), reasons, strict=True):
                if reason:
                    found.append(unknown([form], reason))
                else:
                    figure = compared.figure(form)
                    undefined = {form: figure.reason} if figure.reason else {}
                    found.append({form: figure.value, "undefined": undefined})
    return merged(*found)


def _of_incidents(
    period: Period, of_a: Array, of_b: Array, within: Array, doubts: tuple[int, int]
) -> Figures:
    reason = why_not(Claim.RATES, (doubts[0] | doubts[1]) & (Doubt.FIRINGS | Doubt.UNDECIDED))
    reason = reason if period.has_incidents else period.why_no_incidents
    if reason or not within.any():
        return paired_incidents.undefined(reason or _NO_PAIRS)
    return paired_incidents.figures(period, of_a, of_b, within)


def _verdict(figures: Figures, key: str) -> str | None:
    low, high = (figures[form] for form in forms(key)[-2:])
    if np.isnan(low):
        return None
    if key == "false_alarms_per_day":  # the only one for which lower is better
        low, high = -high, -low
    return "b is better" if low > 0 else "a is better" if high < 0 else "unsure"


def _notes(period: Period, pairs: int, doubts: tuple[int, int]) -> list[str]:
    stream, found = period.stream, list(notes.unknown_names(period))
    if not pairs:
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
    found += notes.of_doubts(doubts[0] | doubts[1])
    return [*found, *notes.waiting_labels(stream.progress)]
