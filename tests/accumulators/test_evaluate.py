"""The result in one call."""

import numpy as np
import pandas as pd
import pytest

import streameval as se

TRUTH, SCORES = [0, 1, 2, 1], np.array([[6, 3, 1], [2, 7, 1], [5, 1, 4], [1, 8, 1]]) / 10
FLAGS = np.eye(3)[TRUTH]


@pytest.mark.parametrize(
    ("total", "truth", "output", "settings"),
    [
        (se.Binary(threshold=0.2), FLAGS[:, 1], {"y_score": SCORES[:, 1]}, {"threshold": 0.2}),
        (se.Binary(), FLAGS[:, 1], {"y_score": SCORES[:, 1:2]}, {}),
        (se.Multiclass(3, top_k=2), TRUTH, {"y_score": SCORES}, {"top_k": 2}),
        (se.Multilabel(3), FLAGS, {"y_score": SCORES}, {}),
        (se.Confusion(), TRUTH, {"y_pred": [0, 1, 0, 1]}, {}),
        (se.Grouped(se.Multiclass(3)), TRUTH, {"y_score": SCORES, "group": list("abab")}, {}),
    ],
)
def test_the_shapes_decide_the_task(total, truth, output, settings):
    rows = output | {"sample_weight": [1, 2, 3, 4], "mask": [True, True, True, False]}
    total.update(truth, **rows)
    assert str(se.evaluate(truth, **rows, **settings)) == str(total.compute())


def test_a_table_s_columns_name_the_classes():
    scores = pd.DataFrame(SCORES, columns=["cat", "dog", "yak"])
    assert se.evaluate(scores.columns[TRUTH], scores)["yak"].recall == 0
    assert se.evaluate(TRUTH, scores)[2].recall == 0


def test_a_setting_of_another_task_is_named():
    with pytest.raises(se.InputError, match="Multiclass, which has no setting threshold"):
        se.evaluate(TRUTH, SCORES, threshold=0.3)


def test_a_label_that_has_no_column_of_scores_warns():
    with pytest.warns(se.StreamevalWarning, match="label 255 has no column"):
        se.Confusion().update([0, 255, 2, 1], y_score=SCORES)
    se.Confusion(ignore=255).update([0, 255, 2, 1], y_score=SCORES)
    with pytest.raises(se.InputError, match="as y_score="):
        se.Confusion().update(np.zeros((2, 4, 5)), np.zeros((2, 3, 4, 5)))
