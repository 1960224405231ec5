"""`max_bytes` on the fixed grid: certain bounds, and bytes that depend on the rows alone."""

import math
from collections import Counter
from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from checks import check_binary
from hypothesis import example, given, settings
from hypothesis import strategies as st
from oracle import Problem
from sizes import sized
from subjects import SCORES

import streameval as se
from streameval.metrics.families import areas
from streameval.state.bounded.cells import Cells, join_cells
from streameval.state.segments import Segments

pytestmark = pytest.mark.filterwarnings("ignore:.* is only known")
MIB = 1 << 20
on_grid = partial(se.Binary, adaptive=False)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def streamed(total, labels, scores, size=100_000):
    for at in range(0, len(labels), size):
        total.update(labels[at : at + size], scores[at : at + size])
    return total


@pytest.fixture(scope="module")
def latent():
    random = np.random.default_rng(0)
    labels = random.random(3_000_000) < 0.01
    return labels, random.normal(size=len(labels)) + 2.5 * labels


@settings(max_examples=sized(25, 120))
@given(
    data=st.data(),
    weights=st.sampled_from([[1], [1, 2, 50], [1, 0.5, 0.001, 7.3]]),
    missed=st.integers(0, 2),
    in_order=st.booleans(),
)
def test_bounds_hold_through_any_merge_tree(data, weights, missed, in_order):
    row = st.tuples(SCORES, st.booleans(), st.sampled_from(weights))
    rows = data.draw(st.lists(row, min_size=12, max_size=40))
    rows = sorted(rows) if in_order else rows
    shards = [on_grid(threshold=0, max_bytes=256)]
    shards[0].add_missed(missed)
    for at in range(0, len(rows), 7):
        s, y, w = zip(*rows[at : at + 7], strict=True)
        shards.append(
            on_grid(threshold=0, max_bytes=data.draw(st.sampled_from([None, 256, 300, 999])))
        )
        shards[-1].update(y, s, sample_weight=w)
    while len(shards) > 1:
        one, other = (shards.pop(data.draw(st.integers(0, len(shards) - 1))) for _ in range(2))
        shards.append(one + other)
    check_binary(shards[0].compute(), Problem([(y, s >= 0, s, w) for s, y, w in rows], missed))

    if weights[-1] == int(weights[-1]):
        whole = on_grid(threshold=0, max_bytes=256)
        s, y, w = zip(*rows, strict=True)
        whole.update(y, s, sample_weight=w)
        whole.add_missed(missed)
        assert whole.to_bytes() == shards[0].to_bytes()


def in_one_cell(labels, weights=None):
    """The rows, in falling order, share a cell because far lower negatives fill the budget."""
    total = on_grid(threshold=0, max_bytes=256)
    total.update(labels, 0.3 - 1e-9 * np.arange(len(labels)), sample_weight=weights)
    total.update(np.zeros(8), -(10.0 ** np.arange(8)))
    return total.compute()


def test_the_floor_for_fractional_weights():
    low, high = in_one_cell([0, 1, 1], [1, 0.5, 0.5]).average_precision_bounds
    assert (low, high) == pytest.approx((1 - math.log(2), 1))
    assert low <= 5 / 12


def test_the_floor_for_whole_rows_is_reached():
    low, _ = in_one_cell([0, 1, 1]).average_precision_bounds
    assert 7 / 12 - 1e-11 < low <= 7 / 12


@pytest.mark.parametrize("start", [0, 5, 1000, 1024, 1025, 10**6, 10**15])
@pytest.mark.parametrize("terms", [1, 30, 2000])
def test_harmonic_sums(start, terms):
    expected = math.fsum(float(Fraction(1, start + i)) for i in range(1, terms + 1))
    found = areas.harmonic(np.array([start], float), np.array([terms], float))
    assert abs(found[0] - expected) * max(start, 1) < 3e-13 * terms


def key_as_the_manual_says(score):
    def h(x):
        return int(np.float64(x).view(np.int64)) >> 1

    if score < 0.5:
        return -1 - h(-score) if score < 0 else h(score + 0.0)
    return 2 * h(0.5) - h(1 - score) if score < 1 else 2 * h(0.5) - h(2**-54) + h(score) - h(1)


@given(st.lists(SCORES | st.floats(0, 1), min_size=2, unique=True))
@example([-np.inf, -1, 0, 0.25, 0.5, 0.75, 1 - 2**-53, 1, 2, np.inf])
def test_the_keys_of_the_format_decide_which_scores_share_a_cell(scores):
    scores, ones = np.sort(scores) + 0.0, np.ones(len(scores), int)
    keys = [key_as_the_manual_says(score) for score in scores.tolist()]
    for level in range(1, 65):
        cells = Cells(Segments.single(len(scores)), np.int8([level]), scores, scores, ones, ones)
        expected = Counter(key >> level - 1 for key in keys)
        assert join_cells([cells]).positives.tolist() == [expected[k] for k in sorted(expected)]


def test_what_falls_inside_a_cell_is_not_exact():
    result = in_one_cell([0, 1, 1])
    point = result.at_threshold(0.3)
    assert (point.exact, point.threshold, point.tp, point.fp) == (False, 0.3 - 2e-9, 2, 1)
    assert (result.at_rank(2).exact, result.at_rank(3).exact, result.exact) == (False, True, False)
    assert "certainly within [0.58" in str(result)


@pytest.mark.sampled(4)
@pytest.mark.parametrize(
    ("shape", "widest"),
    [
        (lambda z: sigmoid(z - 3).astype(np.float32), 5e-4),
        (lambda z: z - 3, 5e-4),
        (lambda z: sigmoid(8 * z), 5e-4),
        (lambda z: sigmoid(np.maximum(60 * (z - 6), -700)), 5e-4),
        (lambda z: 1e9 + z, 5e-4),
        (lambda z: 0.5 + 1e-4 * z, 5e-4),
        (lambda z: np.exp(5 * z), 5e-4),
        (lambda z: sigmoid(z - 3).round(2), 0),
    ],
)
def test_width_and_size_at_one_mebibyte(latent, shape, widest):
    labels, scores = latent[0], shape(latent[1])
    total = streamed(on_grid(max_bytes=MIB), labels, scores)
    low, high = total.compute().average_precision_bounds
    assert low <= streamed(se.Binary(), labels, scores).compute().average_precision <= high
    assert high - low <= widest
    assert max(total.nbytes, len(total.to_bytes())) <= MIB + 4096


def test_the_hard_shape_has_bounds_and_no_value(latent):
    labels, z = latent
    scores = np.where(z > 1, 0.7 + 1e-7 * z, sigmoid(z - 3))
    result = streamed(on_grid(max_bytes=MIB), labels, scores).compute()
    low, high = result.average_precision_bounds
    assert low <= streamed(se.Binary(), labels, scores).compute().average_precision <= high
    with pytest.warns(se.StreamevalWarning, match="max_bytes=.* and with adaptive cells"):
        assert math.isnan(result.average_precision)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_long_streams_give_the_same_bytes_however_they_are_cut(latent, dtype):
    labels, scores = latent[0][:300_000], sigmoid(latent[1][:300_000]).astype(dtype)
    scores[::1000] = -0.0
    order = scores.argsort()
    for rest in (slice(None), scores > 0):  # without the zeros, cells lie close and need no sort
        y, s = labels[rest], scores[rest]
        saved = streamed(on_grid(max_bytes=65536), y, s, 5000).to_bytes()
        assert (streamed(se.Binary(), y, s) + on_grid(max_bytes=65536)).to_bytes() == saved
    assert streamed(on_grid(max_bytes=65536), labels[order], scores[order], 7001) == streamed(
        on_grid(max_bytes=65536), labels, scores
    )


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("weight", [None, 0.3])
def test_cells_and_stage_together_stay_within_twice_the_budget(weight, dtype, adaptive):
    random, total = np.random.default_rng(0), se.Multilabel(3, max_bytes=16384, adaptive=adaptive)
    for size in random.integers(1, 200, 300):
        scores = random.random((size, 3)).astype(dtype)
        total.update(random.random((size, 3)) < 0.3, scores, sample_weight=weight)
        store = total._store
        assert store.state.nbytes + store.stage.nbytes <= 2 * 16384
    assert len(total.to_bytes()) <= 16384 + 4096
    assert weight or total._store.state.scores.nbytes <= 16384 + 64


def test_exact_while_the_scores_fit():
    total = on_grid(max_bytes=32 * 100)
    total.update(np.arange(100) % 2, np.arange(100) / 100)
    assert total.compute().exact
    total.update(1, 0.995)
    assert not total.compute().exact


def test_too_small_a_budget_is_refused_with_the_least():
    with pytest.raises(se.InputError, match="at least 2560"):
        se.Multiclass(10, max_bytes=2559)
    assert se.Multiclass(10, max_bytes=2560).nbytes == 0


@pytest.mark.parametrize(("heavy", "light"), [(1e6 + 0.1, 0.3), (1e6, 0.001), (1e12, 1e-4)])
@pytest.mark.parametrize("labels", [[0, 1, 0], [1, 0, 1], [0, 1, 1]])
def test_bounds_hold_beside_a_far_heavier_row(heavy, light, labels):
    y, w = labels + [0] * 8, [light, light, heavy] + [1] * 8
    s = [0.9, 0.6 + 1e-9, 0.6] + [0.3 + i * 1e-4 for i in range(8)]
    total = on_grid(max_bytes=256)
    total.update(y, s, sample_weight=w)
    low, high = total.compute().average_precision_bounds
    assert low <= Problem(zip(y, y, s, w, strict=True)).average_precision() <= high


def test_a_checkpoint_never_shrinks_the_budget():
    small = on_grid(max_bytes=256)
    with pytest.raises(se.MergeError, match="max_bytes"):
        se.Binary().load_state_dict(small.state_dict())
    small.load_state_dict(se.Binary().state_dict())
    assert small == on_grid(max_bytes=256)
