"""The inner loops of `Ranking` and `Mean`, and the records that the tasks of units share."""

import numpy as np
import pytest

import streameval as se
from streameval import core

STARTS, ITEMS = np.array([0, 2, 2, 3]), np.array([0.5, 1.5, 2.5])


def test_records_are_gathered_whole():
    taken = core.take_records((STARTS, ITEMS.repeat(2), 2), np.array([2, 1, 0, 2]))
    assert taken.tolist() == [2.5, 2.5, 0.5, 0.5, 1.5, 1.5, 2.5, 2.5]


def test_a_digest_follows_the_values_and_where_each_list_ends():
    def digests(*columns):
        return np.array(core.digests(3, columns)).tolist()

    assert digests((STARTS, ITEMS, 1)) == digests((STARTS, ITEMS.astype(np.float32), 1))
    zeros = np.zeros(3, np.int8)
    assert len(set(digests((STARTS, zeros, 1))[0])) == 3
    other = np.array([0, 1, 1, 3])
    assert digests((STARTS, zeros, 1), (other, zeros, 1)) != digests(
        (other, zeros, 1), (STARTS, zeros, 1)
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda: core.take_records((STARTS, ITEMS, 1), np.array([3])),
        lambda: core.take_records((STARTS, ITEMS, 1), np.array([-1])),
        lambda: core.take_records((STARTS, ITEMS, 2), np.array([0])),
        lambda: core.take_records((None, ITEMS, 1), np.array([0])),
        lambda: core.digests(2, ((STARTS, ITEMS, 1),)),
        lambda: core.digests(3, ((np.array([0, 4, 1, 3]), ITEMS, 1),)),
        lambda: core.rank_queries(STARTS, ITEMS, ITEMS[:2], None, None, 1),
        lambda: core.rank_queries(STARTS + 1, ITEMS, None, None, None, 1),
        lambda: core.rank_queries(STARTS, ITEMS, None, np.array([0, 3]), ITEMS, 1),
        lambda: core.exact_sums(STARTS, ITEMS, ITEMS[:2], 1),
        lambda: core.exact_sums(STARTS[:-1], ITEMS, None, 1),
        lambda: core.exact_sums(STARTS, ITEMS, None, 3),
    ],
)
def test_arrays_that_do_not_fit_together_are_refused(call):
    with pytest.raises(ValueError):
        call()


def test_threads_and_vector_instructions_change_no_byte():
    random = np.random.default_rng(0)
    grades, scores = random.integers(3, size=(300, 21)), random.integers(9, size=(300, 21))

    def saved():
        total = se.Ranking()
        total.update(grades, scores)
        return total.to_bytes()

    expected, earlier = saved(), core.set_values_per_thread(50)
    core.allow_avx2(False)
    try:
        assert saved() == expected
        grades[[100, 290], 3] = -1
        with pytest.raises(se.InputError, match=r"position \(100, 3\)"):
            saved()
    finally:
        core.allow_avx2(True)
        core.set_values_per_thread(earlier)
