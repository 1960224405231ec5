"""The paths that only large states take, and what they cost in memory."""

import threading
import tracemalloc

import numpy as np
import pytest
from sklearn import metrics

import streameval as se
from streameval import core


def rows(count, share, seed=0):
    random = np.random.default_rng(seed)
    labels = random.random(count) < share
    return labels, (random.normal(size=count) + 2 * labels).astype(np.float32)


def streamed(total, labels, scores, size=4096):
    for at in range(0, len(labels), size):
        total.update(labels[at : at + size], scores[at : at + size])
    return total


@pytest.mark.sampled(2, first=1)
@pytest.mark.parametrize("share", [0.002, 0.5])
def test_reads_along_a_long_stream_agree_with_scikit_learn(share):
    labels, scores = rows(1_300_000, share)
    total, done = se.Binary(threshold=0), 0
    for end in [1_100_000, *range(1_110_000, 1_300_001, 10_000)]:
        result = streamed(total, labels[done:end], scores[done:end]).compute()
        value, done = result.average_precision, end
        if end in (1_100_000, 1_300_000):
            assert value == pytest.approx(
                metrics.average_precision_score(labels[:end], scores[:end].astype(float)), abs=1e-12
            )
    once = streamed(se.Binary(threshold=0), labels[::-1], scores[::-1], 500_000)
    assert result.to_dict() == once.compute().to_dict()
    assert total.to_bytes() == once.to_bytes()


def test_many_classes_on_two_threads_or_one(request):
    random = np.random.default_rng(0)
    labels, scores = random.integers(100, size=8000), random.random((8000, 100), np.float32)
    scores[np.arange(8000), labels] = random.uniform(0.7, 1, 8000)
    threaded = streamed(se.Multiclass(100), labels, scores, 500).compute().to_dict()
    usual = core.set_values_per_thread(10**9)
    request.addfinalizer(lambda: core.set_values_per_thread(usual))
    assert streamed(se.Multiclass(100), labels, scores, 3000).compute().to_dict() == threaded
    expected = metrics.average_precision_score(np.eye(100)[labels], scores.astype(float))
    assert threaded["macro_average_precision"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("share", [0.01, 0.5])
def test_bytes_per_row(share):
    labels, scores = rows(1_000_000, share)
    tracemalloc.start()
    total = streamed(se.Binary(threshold=0), labels, scores.astype(np.float64))
    assert total.nbytes <= 4.5e6
    assert total.compute().average_precision > share
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert total.nbytes <= kept <= 4.5e6 + 8 * labels.sum()


@pytest.mark.parametrize("distinct", [10, 50_000])
def test_the_state_stops_growing_when_scores_repeat(distinct):
    random, total, sizes = np.random.default_rng(0), se.Binary(), []
    for _ in range(60):
        total.update(np.zeros(100_000, bool), random.integers(distinct, size=100_000) / 2**20)
        sizes.append(total.nbytes)
    assert max(sizes[30:]) <= max(sizes[:30]) * 1.05
    assert max(sizes) < 1000 + 64 * distinct


def test_a_million_classes_stay_small():
    tracemalloc.start()
    total = se.Confusion(1_000_000)
    total.update([5, 999_999, 5], [5, 5, 7])
    result = se.from_bytes(total.to_bytes()).compute()
    assert (result.macro.f1, result[3].tn, result.micro.tn) == (1 / 6, 3, 2_999_995)
    assert "1,000,000 classes (3 seen)" in str(result)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2_000_000


@pytest.mark.parametrize("single", [False, True])
def test_one_thread_updates_while_another_reads(small_stage, single):
    total, steps = se.Binary(), 20_000 if single else 1000

    def write():
        for step in range(steps):
            label, score = step % 2, step / steps
            total.update(label, score) if single else total.update([label], [score])

    writer = threading.Thread(target=write)
    writer.start()
    while writer.is_alive():
        for result in (total.compute(), se.from_bytes(total.to_bytes()).compute()):
            # Every snapshot is the first rows of the stream, in both its counts and its scores.
            assert result.tp + result.fn == result.count // 2
            assert result.pr_curve().thresholds[::-1].tolist() == [
                i / steps for i in range(result.count)
            ]
    writer.join()
    assert total.compute().count == steps


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("low", [1e-30, 0.5, 0, -np.inf])
def test_positives_at_the_ends_of_the_floats(dtype, low):
    negatives = np.random.default_rng(0).random(300_000).astype(dtype)
    for high in (np.inf, np.finfo(dtype).max):
        total = se.Binary()
        total.update(
            np.arange(300_002) < 2, np.concatenate([np.array([low, high], dtype), negatives])
        )
        assert total.compute().average_precision == (1 + 2 / (2 + (negatives >= low).sum())) / 2
