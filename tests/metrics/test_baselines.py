"""A baseline is what the model that it names gets, when that model's rows are evaluated."""

import numpy as np
import pytest
from sklearn import metrics

import streameval as se
from streameval.metrics import baselines
from streameval.metrics.catalogue import CATALOGUE
from streameval.metrics.keys import Key

RANDOM = np.random.default_rng(0)
CLASS = RANDOM.choice(3, 60, p=[0.2, 0.5, 0.3])
SCORES = RANDOM.dirichlet([1, 1, 1], 60)
Y, SCORE = CLASS == 0, SCORES[:, 0]


def baseline_of(result, key):
    return baselines.baseline(*result.estimate(key)[:2])


def value(result, key):
    return result.to_dict([key])[key]


@pytest.mark.parametrize("weights", [np.ones(60), RANDOM.integers(1, 9, 60), RANDOM.random(60)])
def test_each_binary_metric(weights):
    result = se.evaluate(Y, SCORE, sample_weight=weights)
    # Every row gets every score, so the scores say nothing of the labels.
    paired = {"sample_weight": np.outer(weights, weights).ravel()}
    models = {
        "flagging no row": se.evaluate(Y, np.zeros(60), sample_weight=weights),
        "flagging every row": se.evaluate(Y, np.ones(60), sample_weight=weights),
        "guessing at random": se.evaluate(Y.repeat(60), np.tile(SCORE, 60), **paired),
        "one score for every row": se.evaluate(
            Y, np.full(60, np.average(Y, weights=weights)), sample_weight=weights
        ),
    }
    checked = []
    for metric in (m for m in CATALOGUE.values() if m.of_part):
        key = Key(metric, metric.parameter and ("5" if metric.parameter.whole else "0.1"))
        if baseline := baseline_of(result, key):
            assert baseline.value == pytest.approx(value(models[baseline.model], str(key))), key
            checked.append(str(key))
    assert {*result.default_keys[5:], "log_loss", "brier", "iou", "kappa"} <= {*checked}
    assert baseline_of(result, Key.parse("accuracy")).model == "flagging no row"
    assert baseline_of(result, Key.parse("tp")) is None


def test_classes():
    result, shares = se.evaluate(CLASS, SCORES, top_k=2), np.bincount(CLASS) / 60
    shuffled = CLASS.repeat(60), np.tile(SCORES.argmax(1), 60)
    for key, expected in {
        "accuracy": shares.max(),
        "top_2_accuracy": 1 - shares.min(),
        "macro_f1": metrics.f1_score(*shuffled, average="macro"),
        "weighted_precision": metrics.precision_score(*shuffled, average="weighted"),
        "quadratic_kappa": metrics.cohen_kappa_score(*shuffled, weights="quadratic"),
        "log_loss": metrics.log_loss(CLASS, np.tile(shares, (60, 1))),
        "macro_average_precision": 1 / 3,
        "macro_roc_auc": 0.5,
    }.items():
        assert baseline_of(result, Key.parse(key)).value == pytest.approx(expected, abs=1e-12), key
