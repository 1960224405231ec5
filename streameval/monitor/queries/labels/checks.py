"""Finds the doubts of each part: above all, whether its labelled rows can stand for the others.

`counts` has the axes of `OUTCOME`'s counts, after that of the parts. A part with few rows proves
little by itself. If it looks amiss, the finding of all the period's rows holds for it, and if
those are few too, the finding of the last four weeks.
"""

import math

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import DAY
from streameval.metrics.counts import share
from streameval.monitor.ingest.progress import Progress
from streameval.monitor.ingest.stream import Stream
from streameval.monitor.queries.labels.doubts import Doubt, where
from streameval.monitor.queries.period import Period
from streameval.monitor.settings import Settings

# The largest error that is let pass, and the ratio of labelled shares that moves recall so far.
_TOLERATED, EVEN = 0.02, 0.92
_BEYOND_CHANCE = 10.83  # chance alone passes this G statistic once in a thousand times
MANY_ROWS, MANY_SHARE, _FEW_ROWS, _HARDLY_ANY = 20, 0.05, 10, 0.1
_TOO_MANY_TO_ALL_FIRE = 30
_LOOKBACK = 28 * DAY
# A few labels always overtake their predictions. Many, or a fair share of all, point to a fault.
_FEW_WAITING, _MANY_WAITING, _WAITING_SHARE = 10, 1000, 0.05


def awaited(settings: Settings) -> slice:
    """Along the axis of firing, the rows that need a label."""
    return slice(1 if settings.truth == "verdicts" else 0, None)


def sums(values: Array, parts: Array, size: int) -> Array:
    """Add up a value or an array for each entry, by the entries' parts."""
    shape = size, *values.shape[1:]
    table = values.reshape(len(values), math.prod(shape[1:]))
    kind = np.promote_types(values.dtype, np.int64)
    if size == 1:
        return np.asarray(np.einsum("ij->j", table, dtype=kind)).reshape(shape)
    found = np.array([np.bincount(parts, column, size) for column in table.T], kind)
    return found.T.reshape(shape)


def are_many_waiting(progress: Progress) -> bool:
    least = max(_FEW_WAITING, min(_MANY_WAITING, _WAITING_SHARE * progress.labels))
    return progress.waiting_labels >= least


def of_stream(stream: Stream) -> int:
    """The doubts that hold for every part of every period."""
    settings, progress = stream.settings, stream.progress
    doubts = Doubt.VERDICTS if settings.truth == "verdicts" else 0
    if settings.signal == "firings":
        doubts |= Doubt.FIRINGS
    elif not settings.classes and progress.fired == progress.predictions >= _TOO_MANY_TO_ALL_FIRE:
        doubts |= Doubt.ALL_FIRED
    # A young stream also gets many labels of rows from before its first, which do no harm.
    hardly_any_join = progress.labels < _HARDLY_ANY * (progress.waiting_labels - _FEW_WAITING)
    if settings.unlabelled == "negative" and hardly_any_join:
        doubts |= Doubt.UNMATCHED
    return int(doubts)


def undecided_versions(period: Period) -> list[str]:
    """Those whose rows fired, or did not, by a threshold that does not suit their scores."""
    return [name for name, last in period.stream.progress.undecided.items() if last >= period.start]


def of_scores(period: Period, outcomes: Array, parts: Array, size: int) -> Array:
    """One model scored all rows of a version, so the doubt holds for those within [0, 1] too."""
    if not (names := undecided_versions(period)):
        return np.zeros(size, np.int64)
    versions = period.stream.origins.by("version")
    flags = np.array([name in names for (name,) in versions.names])[versions.of_origin]
    return where(np.bincount(parts, flags[outcomes["origin"]], size) > 0, Doubt.UNDECIDED)


def of_labels(period: Period, outcomes: Array, parts: Array, counts: Array) -> Array:
    """The doubts that the rows without a label raise. `parts` has the part of each outcome."""
    settings, size = period.stream.settings, len(counts)
    shares = _Shares(counts, settings)
    if settings.classes or not shares.missing.any():  # `class_shares` judges those of classes
        return np.zeros(size, np.int64)
    if settings.unlabelled == "unknown":
        doubts = shares.proven(outcomes, parts)
        if (unproven := shares.suspected() & ~doubts).any():
            doubts |= unproven & of_live_rows(period)
    elif settings.unlabelled == "sampled":
        doubts = of_samples(counts, settings)
    else:
        doubts = np.zeros(size, np.int64)
    if period.stream.origins.shadows:
        has_shadows = np.bincount(parts, period.is_shadow[outcomes["origin"]], size) > 0
        if has_shadows.any():
            doubts |= np.where(has_shadows, _of_shadows(period, shares), 0)
    return np.asarray(doubts)


def of_samples(counts: Array, settings: Settings) -> Array:
    shares = _Shares(counts, settings)
    rest, fired = ((shares.missing > 0) & (shares.labelled == 0)).T
    return np.asarray(where(fired, Doubt.NO_SAMPLE_OF_FIRED) | where(rest, Doubt.NO_SAMPLE_OF_REST))


def of_expired(stream: Stream, counts: Array, expired: Array) -> Array:
    """The labels that found no row may be those of the rows that were folded without one."""
    progress = stream.progress
    unjoined = progress.waiting_labels + progress.unmatched_labels
    if unjoined < _FEW_WAITING:
        return np.zeros(len(counts), np.int64)
    lost = expired * min(1, unjoined / max(1, progress.expired))
    return where(lost > _TOLERATED * counts[:, 2].sum(axis=(1, 2)), Doubt.LOST_LABELS)


def of_counts(counts: Array, settings: Settings) -> Array:
    """The doubts that these counts prove, with nothing known of the times of their rows."""
    shares = _Shares(counts, settings)
    return shares.doubts(shares.only_positives(), shares.uneven())


def differ(successes: Array, failures: Array, tests: Array | int = 1) -> Array:
    """Whether two shares, which lie along the last axis, differ beyond chance: the G-test.

    Where any of so many `tests` would raise a doubt, each must be that much surer.
    """

    def fit(some: Array, rest: Array) -> Array:
        """The log likelihood of the counts, at their own share."""
        total = np.maximum(some + rest, 1)
        return np.asarray(sum(n * np.log(np.maximum(n, 1) / total) for n in (some, rest)))

    pooled = fit(successes.sum(axis=-1), failures.sum(axis=-1))
    statistic = 2 * (fit(successes, failures).sum(axis=-1) - pooled)
    return np.asarray(statistic > _BEYOND_CHANCE + 2 * np.log(tests))


class _Shares:
    """Each array has a row for each part, with the rows that did not fire and those that did."""

    def __init__(self, counts: Array, settings: Settings) -> None:
        self._settings, self._counts = settings, counts
        self.missing, self.negatives, self.positives = np.einsum("ijkl->jik", counts, order="C")
        self.missing[:, : awaited(settings).start] = 0
        self.labelled = self.negatives + self.positives
        self.labelled_share = share(self.labelled, self.missing)

    def only_positives(self) -> Array:
        """Hardly any model is wrong about nearly all the rows that it lets pass. If the labels
        say so, they were chosen for being positive, and a few corrections do not change that."""
        negatives, labelled = self.negatives.sum(axis=1), self.labelled.sum(axis=1)
        nearly = (
            (negatives < _HARDLY_ANY * labelled)
            & (self.negatives[:, 0] < _HARDLY_ANY * self.labelled[:, 0])
            & (self.labelled[:, 0] >= _FEW_ROWS)
        )
        many_lack = self.missing.sum(axis=1) >= np.maximum(MANY_ROWS, MANY_SHARE * labelled)
        return np.asarray(((negatives == 0) | nearly) & (labelled > 0) & many_lack)

    def look_uneven(self) -> Array:
        rest, fired = self.labelled_share.T
        return np.asarray(np.minimum(rest, fired) < EVEN * np.maximum(rest, fired))

    def uneven(self) -> Array:
        return np.asarray(self.look_uneven() & differ(self.labelled, self.missing))

    def may_hide_misses(self) -> Array:
        return np.asarray(self.missing[:, 0] > _TOLERATED * self.positives.sum(axis=1))

    def doubts(self, only_positives: Array, uneven: Array) -> Array:
        """Where every row that fired has a label, precision stands."""
        of_fired = only_positives & (self.missing[:, 1] > 0)
        of_rest = uneven | (only_positives & ~of_fired)
        return np.asarray(where(of_fired, Doubt.ONLY_POSITIVES) | where(of_rest, Doubt.UNEVEN))

    def suspected(self) -> Array:
        is_one_alarm = (self.missing == (0, 1)).all(axis=1)  # any part may have one under review
        mostly_positive = (self.positives - self.negatives).sum(axis=1) > 0
        doubts = where(mostly_positive & self.missing.any(axis=1), Doubt.ONLY_POSITIVES)
        doubts |= where(self.look_uneven() & ~is_one_alarm, Doubt.UNEVEN)
        return np.asarray(doubts | where(self.may_hide_misses(), Doubt.LATE_MISSES))

    def proven(self, outcomes: Array, parts: Array) -> Array:
        if (uneven := self.uneven()).any():
            own = np.flatnonzero(uneven[parts])
            uneven &= self.without_tail(outcomes.take(own), parts[own])[1].uneven()
        return self.doubts(self.only_positives(), uneven)

    def without_tail(self, outcomes: Array, parts: Array) -> tuple[Array, "_Shares"]:
        """Flags for the outcomes, and the shares, without the steps that labels have not reached.

        A burst of alarms in those steps lowers their labelled share, and biases no older row.
        """
        size, steps = len(self._counts), np.ascontiguousarray(outcomes["step"])
        labels = np.einsum("ij->i", outcomes["counts"].reshape(-1, 12)[:, 4:])
        last = np.full(size, first := steps.min())
        np.maximum.at(last, parts, np.where(labels > 0, steps, first))
        newest = np.flatnonzero(steps >= last[parts])
        # Labels have reached only the start of the last step that has any.
        in_last = np.bincount(parts[newest], labels[newest], size)
        last -= in_last < _HARDLY_ANY * self.labelled.sum(axis=1)
        is_tail = steps > last[parts]
        tail = sums(outcomes["counts"][is_tail], parts[is_tail], size)
        has_both = (self._counts - tail)[:, 1:].sum(axis=(1, 3)).min(axis=1) > 0
        tail[~has_both] = 0
        return ~(is_tail & has_both[parts]), _Shares(self._counts - tail, self._settings)


def _live_rows(period: Period, start: int) -> tuple[Array, Array, _Shares]:
    """The outcomes of all sources and live versions from this time, as one part."""
    if start < period.start or period.only or period.is_split or period.stream.origins.shadows:
        period = Period(period.stream, start, period.end)
    outcomes = period.outcomes
    parts = np.zeros(len(outcomes), np.intp)
    return outcomes, parts, _Shares(sums(outcomes["counts"], parts, 1), period.stream.settings)


def of_live_rows(period: Period) -> int:
    """The doubts about the labels of all sources and live versions of the period together."""
    memo, state = period.stream.memo, (period.stream.writes, period.start, period.end)
    known, doubts = memo.get("doubts", (None, 0))
    if known != state:  # a request asks once for the whole, and again for each breakdown
        memo["doubts"] = state, (doubts := _of_live_rows(period))
    return int(doubts)


def _of_live_rows(period: Period) -> int:
    outcomes, parts, shares = _live_rows(period, period.start)
    doubts = int(shares.proven(outcomes, parts)[0])
    unproven = int(shares.suspected()[0]) & ~doubts
    if unproven & Doubt.LATE_MISSES:
        reached = shares.without_tail(outcomes, parts)[1]
        rest, fired = 1 - reached.labelled_share[0]
        # If alarms still wait for labels too, a better model would look the same as late misses.
        if not (rest > 2 * fired and reached.may_hide_misses()[0]):
            unproven &= ~int(Doubt.LATE_MISSES)
    if not unproven:
        return doubts
    least = _TOLERATED * shares.positives.sum()
    outcomes, parts, shares = _live_rows(period, min(period.start, period.end - _LOOKBACK))
    are_late = _lack_misses(outcomes[shares.without_tail(outcomes, parts)[0]], least)
    found = shares.proven(outcomes, parts) | where(are_late, Doubt.LATE_MISSES)
    return doubts | (unproven & int(found[0]))


def _lack_misses(outcomes: Array, least: float) -> bool:
    """Whether the newest rows, where labels are still coming, lack so many of the usual misses.

    Misses are too few for their absence to show in the share of rows that have a label.
    """
    counts, steps = np.einsum("ijkl->ijk", outcomes["counts"]), outcomes["step"]
    if not (waiting := np.flatnonzero(counts[:, 0, 0])).size:
        return False
    waiting = waiting[steps[waiting].argsort(kind="stable")]
    passed = counts[waiting, 0, 0].cumsum()
    # The newest rows begin where nearly all of those without a label lie ahead, or else half.
    for first in steps[waiting[passed.searchsorted(np.array([_HARDLY_ANY, 0.5]) * passed[-1])]]:
        missing, _, positives = sums(counts, (steps >= first).astype(np.intp), 2).swapaxes(0, 1)
        misses, hits = positives.T
        absent = misses[0] * hits[1] / max(1, hits[0]) - misses[1]
        if min(absent, missing[1, 0]) > least and differ(misses, hits):
            return True
    return False


def _of_shadows(period: Period, shares: _Shares) -> Array | int:
    """Where the live alarms decide which rows get labels, a shadow's own alarms get fewer."""
    settings, (_, _, live) = period.stream.settings, _live_rows(period, period.start)
    if settings.unlabelled == "negative":
        is_unreviewed = (shares.missing[:, 1] > 0) & (settings.truth == "verdicts")
        return where(is_unreviewed, Doubt.SHADOW_ALARMS)
    if settings.truth != "verdicts" and not (
        live.uneven()[0]
        if settings.unlabelled == "sampled"
        else of_live_rows(period) & Doubt.UNEVEN
    ):
        return 0
    is_behind = shares.labelled_share[:, 1] < (1 - _TOLERATED) * live.labelled_share[0, 1]
    lacks_labels = shares.missing.any(axis=1)
    return np.asarray(
        where(is_behind, Doubt.SHADOW_ALARMS) | where(lacks_labels, Doubt.SHADOW_REST)
    )
