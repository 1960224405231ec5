"""The marks on slices and classes that are surely worse."""

import numpy as np
import pytest
from scipy import stats

import streameval as se
from streameval.uncertainty import shortfalls
from streameval.uncertainty.shares import RISK

SIZES = np.geomspace(3, 600, 30).astype(int)
GROUP = np.arange(30).repeat(SIZES)


def of_slices(result):
    return shortfalls.of_slices(result.each, np.ones(len(result), bool))


def simulated(kind, random, spoiled=False):
    """All slices are alike, unless the model is `spoiled` in the last but two."""
    size, signal = len(GROUP), np.where(spoiled & (GROUP == 27), 0, 2)
    truth = random.random(size) < 0.3
    scores = random.normal(size=size) + signal * truth - 1
    if kind == "classes":
        return se.evaluate(truth * 1, y_pred=(scores > 0) * 1, group=GROUP)
    if kind == "labels that are copies":
        truth, scores = (np.tile(column[:, None], 4) for column in (truth, scores))
    weights = {
        "equal weights": 100,
        "skewed weights": random.lognormal(0, 1, size),
        "heavy negatives": np.where(truth, 1, 20),
        "heavy positives": np.where(truth, 20, 1),
    }
    return se.evaluate(truth, scores, group=GROUP, sample_weight=weights.get(kind), threshold=0)


KINDS = ["binary", "classes", "labels that are copies"]
KINDS += ["equal weights", "skewed weights", "heavy negatives", "heavy positives"]


@pytest.mark.sampled(4)
@pytest.mark.parametrize("kind", KINDS)
def test_equal_slices_are_seldom_marked_and_a_bad_one_is(kind):
    random = np.random.default_rng(0)
    marks = [of_slices(simulated(kind, random)).worse.any() for _ in range(60)]
    assert np.mean(marks) <= RISK
    assert all(of_slices(simulated(kind, random, True)).worse[27].any() for _ in range(3))


@pytest.mark.parametrize(("size", "rate"), [(12, 0.9), (60, 0.5), (400, 0.98), (5000, 0.7)])
def test_the_mark_falls_close_to_where_fishers_test_puts_it(size, rate):
    """Nineteen slices of 300 rows have the rate, and one of `size` rows has ever fewer hits."""
    rest = [round(300 * rate), 300 - round(300 * rate)]

    def is_marked(hits):
        counts = [hits, size - hits, *rest * 19]
        said, group = np.tile([1, 0], 20).repeat(counts), (np.arange(40) // 2).repeat(counts)
        return of_slices(se.evaluate(0 * said + 1, y_pred=said, group=group)).worse[0, 0]

    hits = np.arange(size + 1)
    chances = stats.hypergeom.cdf(hits, size + 19 * 300, hits + 19 * rest[0], size)
    last = hits[chances <= RISK / 20][-1]
    assert is_marked(last - 1) and not is_marked(last + 1)


def test_weights_that_are_all_equal_change_nothing():
    plain, heavy = (
        of_slices(simulated(kind, np.random.default_rng(1), True))
        for kind in ("binary", "equal weights")
    )
    assert np.array_equal(plain.worse, heavy.worse) and np.array_equal(plain.tested, heavy.tested)
    assert not plain.tested[:5].any() and plain.tested[-10:].all()
