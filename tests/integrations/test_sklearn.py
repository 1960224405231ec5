import pickle
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn import metrics
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    cross_val_score,
    cross_validate,
)
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

import streameval as se
from streameval.integrations.sklearn import scorer

X, TWO = make_classification(240, flip_y=0.2, weights=[0.7], random_state=0)
X3, THREE = make_classification(240, n_classes=3, n_informative=4, flip_y=0.2, random_state=0)
ANIMALS = np.array(["yak", "cat", "dog"])[THREE]
MAIL = np.array(["spam", "ham"])[TWO]
WEIGHTS = np.random.default_rng(0).integers(1, 9, 240)


def assert_agree(model, rows, labels, theirs, **settings):
    """`theirs` maps each key to scikit-learn's scorer of it."""
    ours = cross_validate(
        model, rows, labels, cv=3, scoring=scorer(theirs, **settings), error_score="raise"
    )
    expected = cross_validate(model, rows, labels, cv=3, scoring=theirs, error_score="raise")
    for key in theirs:
        name = f"test_neg_{key}" if key in ("log_loss", "brier") else f"test_{key}"
        # Some versions of scikit-learn round on the way.
        np.testing.assert_allclose(ours[name], expected[f"test_{key}"], 1e-6, err_msg=key)


def test_two_classes():
    same = {name: name for name in ("f1", "accuracy", "average_precision", "roc_auc")}
    others = {"log_loss": "neg_log_loss", "brier": "neg_brier_score", "macro_f1": "f1_macro"}
    assert_agree(LogisticRegression(), X, TWO, same | others)


def test_named_classes_in_any_order():
    theirs = {
        "macro_f1": "f1_macro",
        "macro_roc_auc": "roc_auc_ovr",
        "log_loss": "neg_log_loss",
        "top_2_accuracy": "top_k_accuracy",
        "recall/yak": metrics.make_scorer(metrics.recall_score, labels=["yak"], average="macro"),
    }
    assert_agree(LogisticRegression(), X3, pd.Series(ANIMALS), theirs)
    order = ["dog", "yak", "cat"]
    kappa = metrics.make_scorer(metrics.cohen_kappa_score, labels=order, weights="linear")
    assert_agree(LogisticRegression(), X3, ANIMALS, theirs | {"linear_kappa": kappa}, classes=order)
    with pytest.raises(se.InputError, match="classes lacks 'cat'"):
        scorer("accuracy", classes=order[:2])(LogisticRegression().fit(X3, ANIMALS), X3, ANIMALS)


@pytest.mark.parametrize("positive", ["ham", "spam"])
@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_either_class_may_be_the_positive(model, positive):
    methods = "predict_proba", "decision_function"
    theirs = {
        "f1": metrics.make_scorer(metrics.f1_score, pos_label=positive),
        "average_precision": metrics.make_scorer(
            metrics.average_precision_score, response_method=methods, pos_label=positive
        ),
        "macro_recall": "recall_macro",
    }
    assert_agree(model, X, MAIL, theirs, positive=positive)


def test_the_positive_is_never_guessed():
    model = LogisticRegression().fit(X, MAIL)
    with pytest.raises(se.InputError, match="pass positive='ham' or positive='spam'"):
        scorer("f1")(model, X, MAIL)
    assert_agree(model, X, MAIL, {"accuracy": "accuracy", "log_loss": "neg_log_loss"})
    assert_agree(model, X, TWO + 1, {"f1": "f1"})  # as in scikit-learn, 1 and not the last class


@pytest.mark.parametrize(
    "model",
    [KNeighborsClassifier(2), FixedThresholdClassifier(LogisticRegression(), threshold=0.2)],
    ids=["ties at one half", "its own threshold"],
)
def test_counts_are_those_of_predict(model):
    assert_agree(model, X, TWO, {"recall": "recall", "roc_auc": "roc_auc"})
    flagged = model.fit(X, TWO).predict_proba(X)[:, 1] >= 0.5
    at_one_half = scorer("recall", threshold=0.5)(model, X, TWO)
    assert at_one_half == metrics.recall_score(TWO, flagged) != scorer("recall")(model, X, TWO)


def test_each_kind_of_prediction_is_made_once_and_only_if_needed():
    model = mock.Mock(wraps=LogisticRegression().fit(X, TWO), classes_=np.array([0, 1]))
    scorer(["roc_auc", "log_loss", "macro_average_precision"])(model, X, TWO)
    scorer(["f1", "mcc", "macro_f1"])(model, X, TWO)
    assert [call[0] for call in model.method_calls] == ["predict_proba", "predict"]


@pytest.mark.parametrize(("rows", "labels"), [(X, TWO), (X3, THREE)])
def test_margins_are_probabilities_only_if_declared_logits(rows, labels):
    with pytest.warns(se.StreamevalWarning, match="not probabilities.*from_logits=True"):
        assert np.isnan(scorer("log_loss")(LinearSVC().fit(rows, labels), rows, labels))
    theirs = {"log_loss": "neg_log_loss", "macro_f1": "f1_macro"}
    assert_agree(LogisticRegression(), rows, labels, theirs, from_logits=True)


def test_margins_that_lie_between_0_and_1_are_still_margins():
    model = LinearSVC().fit(X, TWO)
    small = (model.decision_function(X) > 0) & (model.decision_function(X) < 1)
    with pytest.warns(se.StreamevalWarning, match="brier is undefined.*only margins"):
        found = scorer(["brier", "roc_auc"])(model, X[small], TWO[small])
    assert np.isnan(found["neg_brier"])
    assert found["roc_auc"] == pytest.approx(
        metrics.roc_auc_score(TWO[small], model.decision_function(X[small]))
    )


def test_probabilities_declared_as_logits_are_refused():
    with pytest.raises(se.InputError, match="leave from_logits out"):
        scorer("log_loss", from_logits=True)(KNeighborsClassifier().fit(X, TWO), X, TWO)


def test_margins_of_several_classes():
    assert_agree(LinearSVC(), X3, THREE, {"macro_average_precision": "average_precision"})
    pairs = make_pipeline(SVC(decision_function_shape="ovo")).fit(X3, THREE)
    with pytest.raises(se.InputError, match="pairs of classes"):  # three pairs, as many as classes
        scorer("macro_roc_auc")(pairs, X3, THREE)


@pytest.mark.parametrize("kind", [LogisticRegression, LinearSVC])
def test_a_fold_that_lacks_a_class(kind):
    kept, keys = ANIMALS != "cat", ["macro_f1", "roc_auc/yak", "roc_auc/cat"]
    model = kind().fit(X3[kept], ANIMALS[kept])
    assert scorer(keys)(model, X3, ANIMALS) == pytest.approx(
        {
            "macro_f1": metrics.f1_score(ANIMALS, model.predict(X3), average="macro"),
            "roc_auc/yak": metrics.roc_auc_score(ANIMALS == "yak", model.decision_function(X3)),
            "roc_auc/cat": 0.5,
        }
    )
    model, rows, labels = kind().fit(X3, ANIMALS), X3[kept], ANIMALS[kept]
    with pytest.warns(se.StreamevalWarning, match="roc_auc/cat is undefined.*no positives"):
        found = scorer(keys)(model, rows, labels)
    expected = metrics.f1_score(labels, model.predict(rows), average="macro")
    assert found["macro_f1"] == pytest.approx(expected)
    assert np.isnan(found["roc_auc/cat"])


@pytest.mark.parametrize(
    "model", [RandomForestClassifier(4, random_state=0), OneVsRestClassifier(LinearSVC())]
)
def test_several_labels_per_row(model):
    rows, labels = make_multilabel_classification(
        90, n_classes=3, allow_unlabeled=False, random_state=0
    )
    theirs = {
        "macro_f1": "f1_macro",
        "samples_f1": "f1_samples",
        "macro_average_precision": "average_precision",
    }
    assert_agree(model, rows, labels, theirs)
    score = scorer(theirs)
    assert score(model.fit(rows, labels), rows, sparse.csr_array(labels)) == score(
        model, rows, labels
    )


def test_a_fold_in_which_each_row_has_one_label_is_still_multilabel():
    labels = np.eye(3, dtype=int)[THREE]
    theirs = {
        "macro_recall": partial(metrics.recall_score, average="macro"),
        "subset_accuracy": metrics.accuracy_score,
    }
    model = KNeighborsClassifier(1).fit(X3[:120], labels[:120])
    for key, oracle in theirs.items():
        assert scorer(key)(model, X3, labels) == pytest.approx(oracle(labels, model.predict(X3)))


def test_a_search_picks_the_lowest_loss_and_can_be_pickled():
    def search(scoring, **options):
        grid = {"C": [1e-4, 0.1, 1e4]}
        return GridSearchCV(LogisticRegression(), grid, scoring=scoring, **options).fit(X, TWO)

    ours = search(scorer(["log_loss", "f1"]), refit="neg_log_loss")
    theirs = search("neg_log_loss")
    assert ours.best_params_ == theirs.best_params_ == {"C": 0.1}
    assert pickle.loads(pickle.dumps(ours)).score(X, TWO) == pytest.approx(theirs.score(X, TWO))
    assert "scorer(['log_loss', 'f1'])" in repr(ours)


def test_weights_are_routed_as_for_scikit_learns_scorers():
    def scores(scoring):
        model = LogisticRegression().set_fit_request(sample_weight=False)
        weights = {"sample_weight": WEIGHTS}
        return cross_val_score(model, X, TWO, scoring=scoring, params=weights, error_score="raise")

    with pytest.raises(se.InputError, match="enable_metadata_routing"):
        scorer("f1").set_score_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        for key in ("f1", "roc_auc"):
            expected = scores(metrics.get_scorer(key).set_score_request(sample_weight=True))
            assert scores(scorer(key).set_score_request(sample_weight=True)) == pytest.approx(
                expected
            )
        with pytest.raises(sklearn.exceptions.UnsetMetadataPassedError):
            scores(scorer("f1"))


def test_weights_without_routing_are_as_for_scikit_learns_scorers():
    def best(scoring, refit=True):
        search = GridSearchCV(LogisticRegression(), {"C": [1]}, scoring=scoring, refit=refit)
        return search.fit(X, TWO, sample_weight=WEIGHTS).best_score_

    assert best(scorer("f1")) == best({"ours": scorer("f1")}, "ours") == pytest.approx(best("f1"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [([], "at least one"), ("neg_log_loss", "did you mean 'log_loss'"), ("roc_auc_bounds", "two")],
)
def test_a_bad_key_is_refused_before_any_fit(keys, message):
    with pytest.raises(se.InputError, match=message):
        scorer(keys)
