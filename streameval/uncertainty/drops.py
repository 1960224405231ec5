"""A sequential test of whether a share has dropped below its reference, such as a live recall.

It is Page's CUSUM of the log likelihood ratio, run for several sizes of drop at once. Failures come
in bursts, so the ratio is divided by the overdispersion that the reference shows. A second CUSUM
ends a drop, and so a verdict does not flap.

The verdict after a step depends only on the steps up to it. The test therefore keeps no state, and
asking more often raises no more alarms.
"""

from typing import NamedTuple, Self

import numpy as np

from streameval.inputs.arrays import Array
from streameval.inputs.times import DAY

REFERENCE_DAYS = 28
FEWEST_DAYS, FEWEST_CASES = 2, 30  # of a reference
# The drops that are looked for, as factors on the odds of a failure.
_SLIGHT, _DEEP = 1.5, 3
_ODDS_RATIOS = np.array([_SLIGHT, _DEEP, 8, 50])
_ENOUGH_EVIDENCE = 10
# Bursts may be too rare to show in a reference, so some are always allowed for.
_LEAST_DISPERSION = 2
_BLOCKS = DAY // 4, DAY  # the lengths of time over which the dispersion is measured


class Steps(NamedTuple):
    """The cases of each step that has any, in the order of time."""

    times: Array
    successes: Array
    failures: Array

    def only(self, kept: Array | slice) -> "Steps":
        return Steps(*(column[kept] for column in self))


class Drop(NamedTuple):
    """Its times are those of steps."""

    since: int  # the likeliest start
    found: int
    ended: int | None
    reference: float  # the share of successes before it


class Verdict(NamedTuple):
    drops: list[Drop]  # only the last may not have ended
    reference: float  # that of the drop that goes on, or else of the last step. NaN if it has none

    @property
    def current(self) -> Drop | None:
        return self.drops[-1] if self.drops and self.drops[-1].ended is None else None


class _References(NamedTuple):
    """Arrays of one shape. `share` is NaN where there are too few cases."""

    share: Array
    odds: Array  # of a failure, raised by its standard error, since the reference is a sample too
    dispersion: Array

    @classmethod
    def of(cls, steps: Steps, days: Array, first: Array, end: Array) -> Self:
        """Those from the day `first` up to `end`. `days` numbers each step's day, from 0."""

        def sums(length: int) -> Array:
            starts = np.flatnonzero(np.diff(steps.times // length, prepend=-np.inf))
            failed = np.add.reduceat(steps.failures, starts).astype(np.float64)
            size = np.add.reduceat(steps.successes, starts) + failed
            running = np.zeros((5, len(starts) + 1))
            np.cumsum([failed, size, failed**2, failed * size, size**2], 1, out=running[:, 1:])
            low, high = (days[starts].searchsorted(day) for day in (first, end))
            return np.asarray(running[:, high] - running[:, low])

        failed, size, failed_squares, products, size_squares = np.stack([*map(sums, _BLOCKS)], 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            rate = failed / size
            seen = failed_squares - 2 * rate * products + rate**2 * size_squares
            expected = rate * (1 - rate) * (size - size_squares / size)
            dispersion = np.where(expected > 1e-6, seen / expected, 1).max(axis=0)
            # An estimate from few days may be far too low.
            dispersion *= 1 + 1.5 / np.sqrt(np.maximum(1, end - first))
        dispersion = np.maximum(dispersion, _LEAST_DISPERSION)
        worth = [np.maximum(side[0], 0) / dispersion + 0.5 for side in (failed, size - failed)]
        odds = worth[0] / worth[1] * np.exp(np.sqrt(1 / worth[0] + 1 / worth[1]))
        return cls(np.where(size[0] >= FEWEST_CASES, 1 - rate[0], np.nan), odds, dispersion)

    def at(self, index: object) -> "_References":
        return _References(*(column[index] for column in self))  # type: ignore[call-overload]


def _days(steps: Steps) -> Array:
    """Days without a case are not counted, so a reference reaches across a gap."""
    days = steps.times // DAY
    return np.asarray((np.diff(days, prepend=days[:1]) > 0).cumsum())


def _moving_references(steps: Steps, length: int) -> _References:
    """For each step, in two rows: so many days before its eve, and the days before those.

    The second finds a decline that is so slow that the first follows it down.
    """
    days = _days(steps)
    tested = np.arange(days[-1] + 1)
    end = (tested - np.array([[1], [1 + length]])).clip(min=0)
    end[0] = np.maximum(end[0], np.minimum(tested, FEWEST_DAYS))
    end[end < FEWEST_DAYS] = 0
    first = (end - length).clip(min=0)
    references = _References.of(steps, days, first, end)
    # What has been usual lately is no drop from the older days either.
    np.maximum.accumulate(references.dispersion, axis=0, out=references.dispersion)
    return references.at(np.s_[:, days])


def _fixed_references(reference: Steps, size: int) -> _References:
    days = _days(reference)
    one = _References.of(reference, days, np.array([[0]]), days[None, -1:] + 1)
    return one.at(np.s_[:, np.zeros(size, np.intp)])


def _evidence(steps: Steps, references: _References, odds_ratios: Array) -> Array:
    """Each step's log likelihood ratio of such a drop against none."""
    _, odds, dispersion = references
    per_case = np.log1p(odds_ratios * odds) - np.log1p(odds)
    ratio = steps.failures * np.log(odds_ratios) - (steps.successes + steps.failures) * per_case
    return np.where(np.isnan(references.share), 0, ratio / dispersion)


def _cusum(evidence: Array) -> Array:
    """The running sum along the last axis, which starts again whenever it would fall below 0."""
    sums = evidence.cumsum(axis=-1)
    return np.asarray(sums - np.minimum.accumulate(sums, axis=-1).clip(max=0))


def _recovery(steps: Steps, reference: _References, found: int) -> int | None:
    """The step that shows the share to be back, of the steps since the start of a drop."""
    failed, passed = (side.cumsum() - side + 0.5 for side in (steps.failures, steps.successes))
    # A share that is merely less bad than in a deep drop is not back.
    depth = (failed / passed / reference.odds).clip(_SLIGHT, _DEEP)
    is_back = _cusum(-_evidence(steps, reference, depth)[found + 1 :]) >= _ENOUGH_EVIDENCE
    return found + 1 + int(is_back.argmax()) if is_back.any() else None


def _is_weekly(drops: list[Drop], of_last: Steps, odds: float) -> bool:
    """Whether the last drop came a week earlier too. A deep one never counts as usual, since the
    test would then need days to find even a total failure."""
    is_deep = of_last.failures.sum() > _DEEP * odds * of_last.successes.sum()
    return not is_deep and any(abs(drops[-1].since - d.since - 7 * DAY) <= DAY for d in drops)


def find(steps: Steps, reference: Steps | int = REFERENCE_DAYS) -> Verdict:
    """The drops in these steps, against a fixed reference, or against so many days before each.

    A drop keeps the reference that it was found against, and stays out of later ones
    unless it is part of a weekly cycle.
    """
    drops: list[Drop] = []
    start, share = 0, np.nan
    while start < len(steps.times) and (isinstance(reference, int) or len(reference.times)):
        if isinstance(reference, int):
            references = _moving_references(steps, reference).at(np.s_[:, start:])
        else:
            references = _fixed_references(reference, len(steps.times) - start)
        tested = steps.only(np.s_[start:])
        sums = _cusum(_evidence(tested, references, _ODDS_RATIOS[:, None, None]))
        is_low = sums.max(axis=(0, 1)) >= _ENOUGH_EVIDENCE
        if not is_low.any():
            return Verdict(drops, float(references.share[0, -1]))
        found = int(is_low.argmax())
        size, lag = np.unravel_index(sums[..., found].argmax(), sums.shape[:2])
        since = int(np.flatnonzero(sums[size, lag, :found] == 0).max(initial=-1)) + 1
        before = references.at((lag, since))
        back = _recovery(tested.only(np.s_[since:]), before, found - since)
        ended, share = (
            None if back is None else int(tested.times[since + back]),
            float(before.share),
        )
        drops.append(Drop(int(tested.times[since]), int(tested.times[found]), ended, share))
        if back is None:
            break
        start += since
        if _is_weekly(drops, steps.only(np.s_[start : start + back + 1]), float(before.odds)):
            start += back + 1
        else:
            steps = steps.only(np.r_[:start, start + back + 1 : len(steps.times)])
    return Verdict(drops, share)
