"""Reciprocal rank, hit rate and nDCG over ties of any weight."""

import math
import random
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from scipy import integrate, special

import streameval as se

MOST = 2**63 - 1
NAMES = "reciprocal_rank", "hit_rate", "ndcg"
TRUTH, SCORES = [0, 1, 0], [0.9, 0.5, 0.5]


def tie(ahead, positives, negatives, **settings):
    """The result of some negatives that are followed by one tie."""
    total = se.Binary(**settings)
    total.update(TRUTH, SCORES, sample_weight=[ahead, positives, negatives])
    return total.compute()


def groups_of(ties):
    total = se.Grouped(se.Binary())
    total.update(
        TRUTH * len(ties),
        SCORES * len(ties),
        sample_weight=np.ravel(ties),
        group=np.arange(len(ties)).repeat(3),
    )
    return total


def close_to(expected):
    return pytest.approx(float(expected), rel=1e-12, abs=0)


def discounts(ahead, ranks):
    return math.fsum(1 / math.log2(ahead + place + 1) for place in range(1, ranks + 1))


def rank_by_rank(ahead, positives, negatives, k):
    """The three values, with each chance in whole multiples of 2**-256."""
    size, none_yet, chances = positives + negatives, 2**256, {}
    for passed in range(min(negatives + 1, k - ahead)):
        chances[ahead + passed + 1] = chance = none_yet * positives // (size - passed)
        none_yet -= chance
    gain = positives / size * discounts(ahead, min(size, k - ahead))
    return (
        Fraction(sum(chance // rank for rank, chance in chances.items()), 2**256),
        Fraction(sum(chances.values()), 2**256),
        gain / discounts(0, min(positives, k)),
    )


@pytest.mark.parametrize("settings", [{}, {"max_bytes": 2**16}], ids=["exact", "cells"])
def test_hit_rate_is_exactly_one_once_k_passes_the_tied_negatives(settings):
    result = se.evaluate([1] * 5 + [0] * 95, [0.5] * 100, **settings)
    assert result.to_dict(["hit_rate_at_96"]) == {"hit_rate_at_96": 1}
    assert result.at_rank(95).hit_rate == close_to(1 - Fraction(1, math.comb(100, 5)))
    for ahead, positives, negatives in (1, 1, 9), (7, 3, 40), (2, 2, 999), (2**62, 1, 2**61):
        result = tie(ahead, positives, negatives, **settings)
        assert result.at_rank(ahead + negatives + 1).hit_rate == 1
        assert result.at_rank(ahead).hit_rate == 0


@pytest.mark.sampled(5)
@pytest.mark.parametrize("ahead", [0, 3, 63, 10**6, 2**62])
@pytest.mark.parametrize("negatives", [0, 1, 9, 63, 64, 65, 80, 127, 128, 700, 3000])
def test_values_are_those_of_a_walk_over_the_ranks(ahead, negatives):
    draw = random.Random(negatives)
    for positives in 1, 2, 7, 50, 900:
        result, size = tie(ahead, positives, negatives), positives + negatives
        for k in ahead + draw.randint(1, size), ahead + draw.randint(1, 99), MOST:
            point, expected = result.at_rank(k), rank_by_rank(ahead, positives, negatives, k)
            assert [getattr(point, name) for name in NAMES] == [*map(close_to, expected)]
        assert result.reciprocal_rank == point.reciprocal_rank


@pytest.mark.parametrize("positives", [1, 30, 10**9, 10**15, 10**16, 10**17, 4 * 10**18])
@pytest.mark.parametrize("ahead", [0, 1000])
def test_k_near_the_start_of_a_huge_tie(ahead, positives):
    result = tie(ahead, positives, 10**18)
    for k in ahead + 1, ahead + 65, ahead + 3000:
        point, expected = result.at_rank(k), rank_by_rank(ahead, positives, 10**18, k)
        assert [getattr(point, name) for name in NAMES] == [*map(close_to, expected)]


@pytest.mark.parametrize("size", [9 * 10**7, 10**12 + 1, 2**53 + 1, MOST])
def test_k_deep_in_a_huge_tie(size):
    def harmonic(n):
        return special.digamma(n + 1.0) + np.euler_gamma

    for k in size // 1000, size // 3, size - 5, size:
        one, two = tie(0, 1, size - 1).at_rank(k), tie(0, 2, size - 2).at_rank(k)
        assert one.reciprocal_rank == close_to(harmonic(k) / size)
        assert two.reciprocal_rank == close_to(2 * (harmonic(k) - k / size) / (size - 1))
        for positives in 1, 2, 25, 400:
            missed = Fraction(math.comb(size - k, positives), math.comb(size, positives))
            assert tie(0, positives, size - positives).at_rank(k).hit_rate == close_to(1 - missed)


@pytest.mark.parametrize(
    ("ahead", "size"), [(10**6, 9 * 10**7), (10**9, 2**62), (2**62, 10**9), (2**62, 2**62 - 1)]
)
def test_ndcg_of_a_huge_tie_far_down_is_an_integral(ahead, size):
    def discount_per_log(log):
        rank = (ahead + 0.5) * math.exp(log)
        return rank / math.log2(rank + 1)

    for ranks in size // 3, size:
        gain, _ = integrate.quad(discount_per_log, 0, math.log1p(ranks / (ahead + 0.5)))
        expected = 3 / size * gain / discounts(0, 3)
        assert tie(ahead, 3, size - 3).at_rank(ahead + ranks).ndcg == close_to(expected)


@pytest.mark.parametrize("heaviest", [1, 50, 10**15])
def test_ndcg_of_a_perfect_ranking_is_exactly_one(heaviest):
    weights = np.random.default_rng(0).integers(1, heaviest, 1000, endpoint=True)
    for positives in 3, 70, 333, 999:
        truth = np.arange(1000) < positives
        result = se.evaluate(truth, np.linspace(1, 0, 1000), sample_weight=weights)
        assert {result.at_rank(k).ndcg for k in (2, 65, 300, 10**4, 10**16, MOST)} == {1}


@pytest.mark.parametrize("fractional", [[], [(0.5, 0.25, 1e15 + 0.5)]], ids=["whole", "fractional"])
def test_a_value_does_not_depend_on_the_other_groups(fractional):
    draw = random.Random(0)
    ties = [[int(10 ** draw.uniform(0, most)) for _ in TRUTH] for most in (1, 3, 6, 15) * 5]
    keys = [f"{name}_at_{k}" for name in NAMES for k in (100, 10**13)]
    together = groups_of(ties + fractional).compute()
    for group, counts in enumerate(ties):
        assert together[group].to_dict(keys) == tie(*counts).to_dict(keys)
    if fractional:
        with pytest.warns(se.StreamevalWarning, match="no ranks"):
            assert np.isnan([*together[len(ties)].to_dict(keys).values()]).all()


def test_memory_follows_the_groups_and_not_their_weights():
    result = groups_of([(group, 1 + group % 9, 10**15) for group in range(1000)]).compute()
    tracemalloc.start()
    try:
        values = result.to_dict([f"macro_{name}_at_{10**14}" for name in NAMES])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 4 * 2**20
    assert all(0 < value < 1 for value in values.values())
