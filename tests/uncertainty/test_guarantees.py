"""Thresholds whose floor holds on new rows. bench/guarantees.py has the large simulation."""

from statistics import NormalDist

import numpy as np
import pytest
from scipy import stats

import streameval as se
from streameval.uncertainty.guarantees import allowed_mistakes

SHIFT, SHARE = 2.5, 0.2


def sample(seed, rows=1000):
    random = np.random.default_rng(seed)
    truth = random.random(rows) < SHARE
    return se.evaluate(truth, random.normal(size=rows) + SHIFT * truth, threshold=1)


def true_rates(threshold):
    recall, fpr = (NormalDist(mean).cdf(threshold) for mean in (SHIFT, 0))
    recall, fpr = 1 - recall, 1 - fpr
    return recall, fpr, SHARE * recall / (SHARE * recall + (1 - SHARE) * fpr)


@pytest.mark.parametrize("n", [0, 1, 28, 29, 360, 10_000, 10**7])
@pytest.mark.parametrize(("rate", "confidence"), [(0.1, 0.95), (0.01, 0.999), (0.6, 0.5)])
def test_the_mistakes_allowed_are_the_most_that_the_binomial_allows(n, rate, confidence):
    most = allowed_mistakes(n, rate, confidence)
    assert stats.binom.cdf(most, n, rate) <= 1 - confidence < stats.binom.cdf(most + 1, n, rate)


def test_the_floors_hold_on_new_rows_and_without_a_confidence_they_do_not():
    failures = {None: np.zeros(3), 0.9: np.zeros(3)}
    for seed in range(150):
        result = sample(seed)
        for confidence, failed in failures.items():
            failed += [
                true_rates(result.precision_at_recall(0.9, confidence=confidence).threshold)[0]
                < 0.9,
                true_rates(result.recall_at_fpr(0.05, confidence=confidence).threshold)[1] > 0.05,
                true_rates(result.recall_at_precision(0.7, confidence=confidence).threshold)[2]
                < 0.7,
            ]
    assert (failures[0.9] <= 21).all() and (failures[None] > 50).all()


def test_too_few_rows_give_none():
    def flawless(each):
        return se.evaluate([0, 1] * each, [0.1, 0.9] * each)

    # 0.9 ** 28 is above 5%, and 0.9 ** 29 below.
    assert flawless(28).precision_at_recall(0.9, confidence=0.95) is None
    assert flawless(29).precision_at_recall(0.9, confidence=0.95).threshold == 0.9
    assert flawless(28).recall_at_fpr(0.1, confidence=0.95) is None
    assert flawless(29).recall_at_fpr(0.1, confidence=0.95).threshold == 0.9
    assert flawless(28).recall_at_precision(0.9, confidence=0.95) is None
    assert flawless(100).recall_at_precision(0.9, confidence=0.95).threshold == 0.9


def test_weighted_rows_decline():
    result = se.evaluate([0, 1], [0.1, 0.9], sample_weight=[1, 2])
    with pytest.raises(se.InputError, match=r"no guarantee.*weight"):
        result.precision_at_recall(0.9, confidence=0.95)


def test_the_top_rows_are_flagged_in_whole_ties():
    result = se.evaluate([1, 0, 1, 0, 0], [0.9, 0.8, 0.7, 0.7, 0.1])
    assert [result.at_top(k).threshold for k in range(7)] == [None, 0.9, 0.8, 0.8, 0.7, 0.1, 0.1]
    assert result.at_top(share=0.4).counts == result.at_threshold(0.8).counts
    with pytest.raises(se.InputError, match=r"share=0\.4"):
        result.at_top(0.4)
