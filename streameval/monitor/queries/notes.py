"""The warnings that a reader needs before trusting the figures of a period."""

from collections.abc import Iterator, Sequence

import numpy as np

from streameval.formatting import spell
from streameval.inputs.arrays import describe
from streameval.inputs.labels import listing
from streameval.inputs.times import DAY, as_datetime, duration_text
from streameval.metrics.keys import Key
from streameval.monitor import limits
from streameval.monitor.ingest.progress import Progress
from streameval.monitor.queries.evaluation import WholePeriod
from streameval.monitor.queries.keyed import SCORE_KEYS
from streameval.monitor.queries.labels.checks import are_many_waiting
from streameval.monitor.queries.labels.doubts import Claim, Doubt, why_not
from streameval.monitor.queries.period import Period
from streameval.monitor.settings import Settings
from streameval.monitor.storage.tags import OTHER_NAME

# Their figures are undefined, and the operator can do something about it.
_NOTED = ~(Doubt.FIRINGS | Doubt.VERDICTS | Doubt.OUTDATED)
_HARDLY_ANY_DIFFER = 0.02  # as a share of the rows that fired


def notes(evaluation: WholePeriod, keys: Sequence[Key] = ()) -> list[str]:
    period = evaluation.period
    return [
        *unknown_names(period),
        *_of_weights(period),
        *_of_signal(period),
        *of_doubts(int(evaluation.doubts[0])),
        *_of_rows(evaluation),
        *_of_settings(evaluation),
        *_of_bounds(evaluation, keys),
        *_of_incidents(evaluation),
        *_of_time(period),
        *waiting_labels(period.stream.progress),
    ]


def of_classes(period: Period, doubts: int) -> list[str]:
    """Those of a stream of classes."""
    return [
        *unknown_names(period),
        *_of_weights(period),
        *of_doubts(doubts),
        *_of_time(period),
        *waiting_labels(period.stream.progress),
    ]


def unknown_names(period: Period) -> Iterator[str]:
    for field, name in period.fields.items():
        if name not in (known := [one for (one,) in period.stream.origins.by(field).names]):
            yield f"No row has the {field} {describe(name)}. There are {listing(known)}."
    tags = period.stream.tags.by_name
    for name, value in period.tags.items():
        if name not in tags:
            yield f"No row has the tag {describe(name)}. There are {listing(list(tags)) or 'none'}."
        elif value not in tags[name].numbers:
            some = listing(sorted(tags[name].numbers.keys() - {"", OTHER_NAME}))
            yield f"No row has {describe(value)} as its {describe(name)}. There are {some}."
        if name in tags and tags[name].has_pooled and value != OTHER_NAME:
            yield (
                f"The tag {describe(name)} has passed {limits.TAG_VALUES:,} values, so the rows of "
                f"a value that found no room are under {OTHER_NAME}."
            )


def _of_weights(period: Period) -> Iterator[str]:
    progress = period.stream.progress
    if period.weighted and (plain := progress.predictions + progress.shadows - progress.weighted):
        yield f"Of all that this stream was sent, {spell.rows(plain)} had no weight, and weigh 1."


def of_doubts(doubts: int) -> list[str]:
    """The reasons for which figures are undefined, each once, as sentences."""
    reasons = dict.fromkeys(why_not(claim, doubts & _NOTED) for claim in Claim)
    return [f"{reason[0].upper()}{reason[1:]}." for reason in reasons if reason]


def other_threshold(settings: Settings, differing: int, fired: int, whose: str) -> Iterator[str]:
    """`differing` rows fired below the stream's threshold, or reached it and did not fire."""
    is_used = settings.threshold_is_set and settings.signal == "scores" and not settings.classes
    if is_used and differing > _HARDLY_ANY_DIFFER * fired:
        yield (
            f"The threshold of {settings.threshold} would decide {spell.rows(differing)}{whose} "
            "otherwise: they came under another threshold, or with their own value of fired. "
            "Counts and rates are as fired, and metrics has those at the threshold as what_if."
        )


def _of_settings(evaluation: WholePeriod) -> Iterator[str]:
    settings = evaluation.period.stream.settings
    (_, held_back), (fired_below, fired_above) = evaluation.totals.counts[0].sum(axis=0).tolist()
    yield from other_threshold(settings, held_back + fired_below, fired_below + fired_above, "")
    if settings.unlabelled == "negative" and not settings.label_delay:
        yield (
            "No label_delay is set, so a row counts as negative even while its label may still "
            "come, which lowers precision. Set label_delay to the time that labels take."
        )


def _of_rows(evaluation: WholePeriod) -> Iterator[str]:
    if evaluation.period.stream.settings.signal == "firings":
        return
    if len(versions := evaluation.versions) > 1:
        yield (
            f"AP, AUC, curves and what-if figures pool {len(versions)} versions, whose scores may "
            f"not be comparable: {listing([version or '' for version in versions])}."
        )
    if outdated := evaluation.figures["outdated"]:
        yield (
            f"{spell.rows(outdated)} were folded before an incident of their time changed, so "
            "the figures of rows are undefined. The incident figures are current."
        )


def _of_bounds(evaluation: WholePeriod, keys: Sequence[Key]) -> Iterator[str]:
    for key in dict.fromkeys(key.but(end=None, bounds=False) for key in (*SCORE_KEYS, *keys)):
        if bounds := evaluation.of_keys([key]).get(f"{key}_bounds"):
            low, high = bounds.values[0].tolist()
            if high - low > key.metric.widest:
                least, most = spell.outward(low, high)
                yield (
                    f"{key.heading} is only known to lie between {least} and {most}: "
                    "raise max_bytes."
                )


def _of_incidents(evaluation: WholePeriod) -> Iterator[str]:
    period, figures = evaluation.period, evaluation.figures
    counts = {
        "Missed because the source sent nothing": figures["silent_incidents"],
        "Pending, as it is too soon to call them missed": figures["pending_incidents"],
        "Not judged, as the start is past the retention": np.count_nonzero(period.too_old),
        "Outside the observed time, so not judged": (period.unobserved & ~period.too_old).sum(),
    }
    for words, count in counts.items():
        if count > 0:
            yield f"{words}: {spell.counted(int(count), 'incident')}."
    if figures["open_days"] > 0:
        yield (
            f"Left out of the observed days: {spell.short(figures['open_days'])} days under "
            "incidents that have no end, in which no alarm counts as false."
        )


def _of_time(period: Period) -> Iterator[str]:
    settings, progress = period.stream.settings, period.stream.progress
    if period.passes_retention:
        yield f"The period is cut to the retention of {duration_text(settings.retention)}."
    if period.omits_folded_rows:
        yield (
            f"The period starts at {spell.moment(as_datetime(period.start))} UTC, since older rows "
            "are folded and have lost their tags. A longer horizon keeps those of future rows."
        )
    newest, allowed_gap = progress.newest, min(7 * DAY, settings.horizon, period.end - period.start)
    has_gap = settings.signal == "scores" and progress.widest_gap > allowed_gap
    if newest and newest < period.end and has_gap:
        yield (
            f"The newest timestamp, {spell.moment(as_datetime(newest))} UTC, is well ahead of "
            "the others. If it is wrong, ask with from and to, not window."
        )


def _of_signal(period: Period) -> Iterator[str]:
    if period.stream.settings.signal == "firings" and period.start < period.end:
        start, end = (spell.moment(as_datetime(time)) for time in (period.start, period.end))
        yield (
            f"All the time from {start} to {end} UTC counts as observed, for every source. "
            "If the alarms ran for another time, give it as from and to."
        )


def waiting_labels(progress: Progress) -> Iterator[str]:
    if are_many_waiting(progress):
        yield (
            f"{progress.waiting_labels:,} labels are waiting for a prediction, and count in no "
            "figure. Their ids may differ from those of the predictions, or the predictions may "
            "be missing or past the horizon."
        )
