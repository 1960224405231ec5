"""Float64 scores keep every digit, even where float32 ones came first and left room behind them."""

import numpy as np
import pytest

import streameval as se

ROWS = 4
# Each has the shapes of one row's truth and scores, and the number of labels.
TASKS = {
    "binary": (se.Binary, (), (), 2),
    "multiclass": (lambda: se.Multiclass(3, from_logits=False), (), (3,), 3),
    "multilabel": (lambda: se.Multilabel(3), (3,), (3,), 2),
}
TIMES = {"time": np.arange(ROWS) * 60}
GROUPS = {"group": np.arange(ROWS) % 2}
WRAPPERS = {
    "plain": (lambda task: task, {}),
    "weighted": (lambda task: task, {"sample_weight": np.arange(1, ROWS + 1)}),
    "masked": (lambda task: task, {"mask": np.arange(ROWS) > 0}),
    "grouped": (se.Grouped, GROUPS),
    "window": (lambda task: se.Window(task, span="1h", step="10m"), TIMES),
    "grouped window": (
        lambda task: se.Window(se.Grouped(task), span="1h", step="10m"),
        TIMES | GROUPS,
    ),
    "recent": (lambda task: se.Recent(task, rows=1000), {}),
}
# Whatever the sizes in which room is set aside, some of these leave enough for another batch.
EARLIER_BATCHES = 1, 2, 3, 6, 11


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("task", TASKS)
def test_a_float64_batch_after_float32_ones_is_not_rounded(task, wrapper):
    (make, truth_shape, score_shape, labels), (wrap, keywords) = TASKS[task], WRAPPERS[wrapper]
    random = np.random.default_rng(0)

    def batch(dtype):
        scores = random.dirichlet([1, 1, 1], ROWS).astype(dtype)
        truth = random.integers(labels, size=(ROWS, *truth_shape))
        return truth, scores if score_shape else scores[:, 0].copy()

    def fed(batches, dtype=None):
        total = wrap(make())
        for truth, scores in batches:
            total.update(truth, np.asarray(scores, dtype), **keywords)
        return total

    for earlier in EARLIER_BATCHES:
        batches = [*map(batch, [np.float32] * earlier + [np.float64, np.float32])]
        assert fed(batches) == fed(batches, np.float64) != fed(batches, np.float32)


@pytest.mark.parametrize("earlier", EARLIER_BATCHES)
@pytest.mark.parametrize("one_by_one", [False, True])
def test_scores_that_only_float64_tells_apart_are_not_tied(earlier, one_by_one):
    total = se.Binary()
    for _ in range(earlier):
        total.update(np.array([0, 1]), np.array([0.25, 0.75], np.float32))
    truth, scores = np.array([0, 1]), np.array([0.5 - 1e-12, 0.5 + 1e-12])
    for rows in (
        zip(truth.tolist(), scores.tolist(), strict=True) if one_by_one else [(truth, scores)]
    ):
        total.update(*rows)
    result = total.compute()
    assert (result.roc_auc, result.fp) == (1, 0)


@pytest.mark.parametrize("earlier", EARLIER_BATCHES)
@pytest.mark.parametrize("source", [None, "pump"])
@pytest.mark.parametrize("merged", [False, True])
def test_alarms_keep_a_float64_peak_after_float32_ones(earlier, source, merged):
    total = se.Alarms()
    for _ in range(earlier):
        total.update(np.array([0.25, 0.5], np.float32), time=[0, 60], source=source)
    last = se.Alarms() if merged else total
    last.update(np.array([0.25, 0.5 + 1e-12]), time=[120, 36_000], source=source)
    if merged:
        total += last
    result = total.compute([se.Incident(36_000, 36_030)])
    assert result.at_threshold(0.5 + 1e-12).caught == 1
    assert result.at_threshold(0.5 + 2e-12).caught == 0
