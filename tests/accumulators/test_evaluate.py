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
        (se.Multilabel(3), FLAGS, {"y_score": SCORES}, {"threshold": 0.5}),
        (se.Multilabel(3), FLAGS, {"y_score": SCORES / 2}, {}),
        (se.Multilabel(3), 1 - FLAGS, {"y_score": SCORES}, {}),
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


def test_one_hot_truth_with_rows_that_sum_to_1_is_multiclass():
    assert str(se.evaluate(FLAGS, SCORES)) == str(se.evaluate(TRUTH, SCORES))
    padded = np.vstack([FLAGS, [0, 0, 0]]), np.vstack([SCORES, [1, 1, 1]])
    assert se.evaluate(*padded, mask=[1, 1, 1, 1, 0]).accuracy == 3 / 4
    truth = pd.DataFrame(FLAGS, columns=["cat", "dog", "yak"])
    scores = pd.DataFrame(SCORES, columns=["p_cat", "p_dog", "p_yak"]).iloc[:, ::-1]
    for settings in {}, {"classes": ["yak", "cat", "dog"]}:
        result = se.evaluate(truth, scores, **settings)
        assert (result.accuracy, result["yak"].recall) == (3 / 4, 0)


def test_one_hot_truth_with_logits_has_two_readings():
    truth, logits = np.eye(3), np.eye(3) * 2 + 1
    with pytest.raises(se.InputError, match=r"y_true.argmax\(1\).*threshold=0"):
        se.evaluate(truth, logits, from_logits=True)
    assert se.evaluate(truth.argmax(1), logits, from_logits=True).macro.f1 == 1
    assert se.evaluate(truth, logits, from_logits=True, threshold=0).macro.f1 == 0.5


def test_labels_that_no_column_stands_for_ask_for_classes():
    scores = [[0.9, 0.1], [0.2, 0.8]]
    for labels in ["cat", "dog"], [1, 2]:
        with pytest.raises(se.InputError, match="classes`"):
            se.evaluate(labels, scores)
    with pytest.raises(se.InputError, match="`classes`"):
        se.Confusion().update(["cat", "dog"], y_score=scores)


def test_predictions_with_a_column_per_label_are_multilabel():
    truth, predicted = [[1, 0, 1], [0, 1, 1]], [[1, 0, 0], [1, 1, 1]]
    for form in list, np.array, pd.DataFrame:
        micro = se.evaluate(form(truth), y_pred=form(predicted)).micro
        assert (micro.tp, micro.fp, micro.fn) == (3, 1, 1)
    with pytest.raises(se.InputError, match="one value per row"):
        se.evaluate(truth, y_pred=[[1, 0, 2], [1, 1, 1]])


def test_a_label_that_has_no_column_of_scores_is_refused_unless_its_row_is_skipped():
    truth, kept = np.array([0, 255, 2, 1]), [1, 0, 1, 1]
    with pytest.raises(se.InputError, match=r"position 1: 255 has no column.*ignore.*classes"):
        se.Confusion().update(truth, y_score=SCORES)
    for total, true, rows in [
        (se.Confusion(ignore=255), truth, {}),
        (se.Confusion(), truth, {"mask": kept}),
        (se.Confusion(), truth, {"sample_weight": kept}),
        (se.Confusion(), np.ma.masked_equal(truth, 255), {}),
    ]:
        assert total(true, SCORES, **rows).accuracy == 2 / 3
    with pytest.raises(se.InputError, match="as y_score="):
        se.Confusion().update(np.zeros((2, 4, 5)), np.zeros((2, 3, 4, 5)))
