"""The sequential test. bench/paging.py measures its delays and false pages on more streams."""

import numpy as np
import pytest

from streameval.inputs.times import DAY
from streameval.uncertainty import drops

HOUR = DAY // 24


def hourly(seed, *stretches, per_hour=200 / 24, burst=1):
    """Each stretch is some days and their share."""
    chance = np.random.default_rng(seed)
    shares = np.concatenate([np.full(24 * days, share) for days, share in stretches])
    failures = burst * chance.poisson(per_hour * (1 - shares) / burst)
    steps = drops.Steps(np.arange(len(shares)) * HOUR, chance.poisson(per_hour * shares), failures)
    return steps.only(steps.successes + steps.failures > 0)


@pytest.mark.parametrize(
    ("before", "after", "hours"), [(0.9, 0.7, 24), (0.9, 0.01, 3), (0.95, 0.82, 48)]
)
def test_a_drop_is_found_soon_and_once_and_never_becomes_the_reference(before, after, hours):
    verdicts = [drops.find(hourly(seed, (28, before), (100, after))) for seed in range(15)]
    assert all(verdict.drops == [verdict.current] for verdict in verdicts)
    assert 0 < np.median([v.current.found / HOUR + 1 - 28 * 24 for v in verdicts]) <= hours
    assert [verdict.reference for verdict in verdicts] == pytest.approx([before] * 15, abs=0.02)


def test_bursts_are_no_drop():
    paged = [bool(drops.find(hourly(seed, (58, 0.85), burst=10)).drops) for seed in range(100)]
    assert sum(paged) < 5


@pytest.mark.parametrize(("weekend", "per_hour"), [(0.86, 10_000), (0.8, 40)])
def test_a_weekly_cycle_is_learned(weekend, per_hour):
    found = drops.find(hourly(0, *[(5, 0.9), (2, weekend)] * 14, (1, 0.01), per_hour=per_hour))
    assert found.current.found > 97 * DAY and all(d.found < 21 * DAY for d in found.drops[:-1])


def test_a_weekly_outage_never_becomes_usual():
    assert len(drops.find(hourly(0, *[(6, 0.9), (1, 0.01)] * 8)).drops) == 8


def test_a_drop_ends_with_the_recovery_and_the_next_has_the_old_reference():
    first, second = drops.find(hourly(1, (28, 0.9), (40, 0.3), (4, 0.9), (3, 0.7))).drops
    assert 68 * DAY < first.ended < 71 * DAY and second.ended is None
    assert second.reference == pytest.approx(0.9, abs=0.02)


def test_a_slow_decline_is_found():
    decline = [(1, share) for share in np.linspace(0.9, 0.7, 120)]
    assert drops.find(hourly(2, (28, 0.9), *decline)).current


def test_later_steps_never_revise_a_verdict():
    steps = hourly(3, (10, 0.9), (2, 0.6), (5, 0.9), (2, 0.5))
    whole = drops.find(steps).drops
    assert len(whole) == 2
    for end in range(1, len(steps.times), 5):
        time = steps.times[end - 1]
        expected = any(d.found <= time and (d.ended is None or time < d.ended) for d in whole)
        assert bool(drops.find(steps.only(np.s_[:end])).current) == expected


def test_a_perfect_reference_is_not_taken_for_certain():
    steps = hourly(4, (20, 1))
    steps.failures[-1] = 2
    assert drops.find(steps) == ([], 1)
