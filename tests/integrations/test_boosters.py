"""XGBoost and LightGBM. Each test of `train` runs for both."""

import pytest

xgboost = pytest.importorskip("xgboost")
lightgbm = pytest.importorskip("lightgbm")

import pickle
import runpy
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax
from sklearn import metrics
from sklearn.datasets import make_classification, make_multilabel_classification
from sklearn.model_selection import cross_val_score

import streameval as se
from streameval.integrations import lightgbm as for_lightgbm
from streameval.integrations import xgboost as for_xgboost
from streameval.integrations.sklearn import scorer

X, TWO = make_classification(1200, n_informative=8, flip_y=0.1, weights=[0.8], random_state=0)
X3, THREE = make_classification(1200, n_classes=3, n_informative=8, flip_y=0.1, random_state=0)
WEIGHTS = np.random.default_rng(0).integers(1, 9, 600)
QUERIES = [1, 9, *[10] * 59]
XGBOOST = {"nthread": 1, "max_depth": 3, "eta": 0.1}
LIGHTGBM = {"num_threads": 1, "num_leaves": 8, "verbose": -1, "metric": "None"}


class Trained(NamedTuple):
    values: list  # the key's own, at each round
    best: int  # the index of the round that early stopping chose
    scores: np.ndarray  # of the validation rows, after that round


def logistic(margins, data):
    chances = expit(margins)
    return chances - data.get_label(), chances * (1 - chances)


def with_xgboost(key, objective, rows, labels, rounds=4, weight=None, group=None, **settings):
    parameters = {
        "binary": {"objective": "binary:logistic"},
        "custom": {"base_score": 0},
        "custom logistic": {"objective": "binary:logistic"},
        "raw": {"objective": "binary:logitraw"},
        "rank": {"objective": "rank:ndcg"},
        "two": {"objective": "multi:softprob", "num_class": 2},
        "three": {"objective": "multi:softprob", "num_class": 3},
        "two labels": {"objective": "multi:softmax", "num_class": 2},
        "hinge": {"objective": "binary:hinge"},
        "labels": {"objective": "multi:softmax", "num_class": 3},
    }[objective]
    validation = xgboost.DMatrix(rows[600:], labels[600:], weight=weight, group=group)
    metric, history = for_xgboost.metric(key, **settings), {}
    model = xgboost.train(
        XGBOOST | parameters,
        xgboost.DMatrix(rows[:600], labels[:600], group=group),
        rounds,
        evals=[(validation, "val")],
        obj=logistic if objective.startswith("custom") else None,
        custom_metric=metric,
        early_stopping_rounds=15,
        evals_result=history,
        verbose_eval=False,
    )
    sign = -1 if metric.__name__.startswith("neg_") else 1
    scores = model.predict(validation, iteration_range=(0, model.best_iteration + 1))
    return Trained(
        [sign * v for v in history["val"][metric.__name__]], model.best_iteration, scores
    )


def with_lightgbm(key, objective, rows, labels, rounds=4, weight=None, group=None, **settings):
    parameters = {
        "binary": {"objective": "binary"},
        "custom": {"objective": logistic},
        "rank": {"objective": "lambdarank"},
        "two": {"objective": "multiclass", "num_class": 2},
        "three": {"objective": "multiclass", "num_class": 3},
    }[objective]
    history = {}
    model = lightgbm.train(
        LIGHTGBM | parameters,
        lightgbm.Dataset(rows[:600], labels[:600], group=group),
        rounds,
        [lightgbm.Dataset(rows[600:], labels[600:], weight=weight, group=group)],
        ["val"],
        feval=for_lightgbm.metric(key, **settings),
        callbacks=[lightgbm.early_stopping(15, verbose=False), lightgbm.record_evaluation(history)],
    )
    return Trained(history["val"][key], model.best_iteration - 1, model.predict(rows[600:]))


@pytest.fixture(params=[with_xgboost, with_lightgbm])
def train(request):
    return request.param


def assert_best_is(trained, expected):
    assert trained.values[trained.best] == pytest.approx(expected, abs=1e-6)  # XGBoost's decimals


@pytest.mark.parametrize(
    ("key", "pick", "oracle"),
    [
        ("average_precision", np.argmax, metrics.average_precision_score),
        ("log_loss", np.argmin, metrics.log_loss),
        # XGBoost would take a name that starts with "pre" for one of its own, and maximise it.
        ("precision_at_100", np.argmax, None),
    ],
)
def test_early_stopping_keeps_the_best_round(train, key, pick, oracle):
    trained = train(key, "binary", X, TWO, 500)
    assert 0 < trained.best == pick(trained.values) == len(trained.values) - 16
    if oracle:
        assert_best_is(trained, oracle(TWO[600:], trained.scores))


def test_an_undefined_first_round_is_not_kept_as_the_best(train):
    with pytest.warns(se.StreamevalWarning, match="worst value: there are no predicted positives"):
        trained = train("precision", "binary", X, TWO, 14)
    assert trained.values[0] == -np.inf
    assert trained.best > 0
    assert_best_is(trained, metrics.precision_score(TWO[600:], trained.scores >= 0.5))


@pytest.mark.parametrize("objective", ["binary", "two", "custom"])
def test_two_classes_answer_the_keys_of_either_task(train, objective):
    truth = TWO[600:]
    for key, settings, oracle in [
        ("log_loss", {}, lambda p: metrics.log_loss(truth, p)),
        ("f1", {"positive": 0}, lambda p: metrics.f1_score(truth, p > 0.5, pos_label=0)),
        ("macro_f1", {}, lambda p: metrics.f1_score(truth, p > 0.5, average="macro")),
        ("brier/0", {}, lambda p: metrics.brier_score_loss(1 - truth, 1 - p)),
    ]:
        trained = train(key, objective, X, TWO, 12, from_logits=objective == "custom", **settings)
        second = trained.scores.reshape(600, -1)[:, -1]
        assert_best_is(trained, oracle(expit(second) if objective == "custom" else second))


@pytest.mark.parametrize("objective", ["custom", "rank"])
@pytest.mark.parametrize("key", ["accuracy", "macro_f1", "log_loss", "brier", "calibration_error"])
def test_margins_of_an_unknown_scale_are_refused(train, objective, key):
    with pytest.raises(se.InputError, match=r"raw margins.*pass from_logits=True"):
        train(key, objective, X, TWO, 1, group=QUERIES if objective == "rank" else None)


def test_margins_that_lie_between_0_and_1_are_still_margins():
    def upward(margins, data):
        return -np.ones(len(margins)), np.ones(len(margins))

    rows = xgboost.DMatrix(X, TWO)
    options = {"obj": upward, "evals": [(rows, "val")], "custom_metric": for_xgboost.metric("f1")}
    with pytest.raises(se.InputError, match="raw margins"):
        xgboost.train(XGBOOST | {"base_score": 0}, rows, 1, **options)

    rows = lightgbm.Dataset(X, TWO)
    with pytest.raises(se.InputError, match="raw margins"):
        lightgbm.train(
            LIGHTGBM | {"objective": upward}, rows, 1, [rows], feval=for_lightgbm.metric("f1")
        )


def test_margins_can_be_ranked_or_given_a_threshold(train):
    trained = train("roc_auc", "custom", X, TWO)
    assert_best_is(trained, metrics.roc_auc_score(TWO[600:], trained.scores))
    trained = train("accuracy", "custom", X, TWO, threshold=0)
    assert_best_is(trained, metrics.accuracy_score(TWO[600:], trained.scores >= 0))


@pytest.mark.parametrize("objective", ["raw", "custom logistic"])
def test_xgboosts_logits_need_no_declaration(objective):
    for key, oracle in [
        ("log_loss", metrics.log_loss),
        ("f1", lambda truth, chances: metrics.f1_score(truth, chances >= 0.5)),
    ]:
        trained = with_xgboost(key, objective, X, TWO, 30)
        chances = expit(trained.scores) if objective == "raw" else trained.scores
        assert trained.best > 0
        assert_best_is(trained, oracle(TWO[600:], chances))


def test_logits_that_sum_to_1_are_not_taken_for_probabilities():
    def cross_entropy(margins, data):
        chances = softmax(margins, axis=1)
        return chances - np.eye(2)[TWO], 2 * chances * (1 - chances)

    rows, history = xgboost.DMatrix(X, TWO), {}
    model = xgboost.train(
        XGBOOST | {"objective": "multi:softprob", "num_class": 2, "base_score": 0.5},
        rows,
        2,
        obj=cross_entropy,
        evals=[(rows, "val")],
        custom_metric=for_xgboost.metric("macro_brier"),
        evals_result=history,
    )
    expected = metrics.brier_score_loss(TWO, model.predict(rows)[:, 1])
    assert history["val"]["macro_brier"][-1] == pytest.approx(expected, abs=1e-6)


def test_probabilities_declared_as_logits_are_refused(train):
    with pytest.raises(se.InputError, match="gives probabilities: leave from_logits out"):
        train("f1", "binary", X, TWO, from_logits=True)


def test_a_function_around_the_metric_may_change_the_scale():
    rows, metric, history = xgboost.DMatrix(X, TWO), for_xgboost.metric("log_loss"), {}
    model = xgboost.train(
        XGBOOST | {"objective": "binary:logitraw"},
        rows,
        3,
        evals=[(rows, "val")],
        custom_metric=lambda margins, data: metric(expit(margins), data),
        evals_result=history,
    )
    expected = metrics.log_loss(TWO, expit(model.predict(rows)))
    assert history["val"]["log_loss"][-1] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("key", ["average_precision", "brier"])
def test_maximize_is_refused_wherever_it_would_keep_the_worst_round(key):
    rows, metric = xgboost.DMatrix(X, TWO), for_xgboost.metric(key)
    parameters = XGBOOST | {"objective": "binary:logistic", "eval_metric": "auc"}
    options = {"custom_metric": metric, "early_stopping_rounds": 2, "maximize": True}

    def fit(**stopping):
        stop = xgboost.callback.EarlyStopping(rounds=2, **stopping)
        model = xgboost.XGBClassifier(
            **XGBOOST, n_estimators=4, eval_metric=["auc", metric], callbacks=[stop]
        )
        return model.fit(X, TWO, eval_set=[(X, TWO)], verbose=False)

    for run in [
        lambda: xgboost.train(parameters, rows, evals=[(rows, "val")], **options),
        lambda: xgboost.cv(parameters, rows, **options),
        lambda: fit(maximize=True),
        lambda: fit(maximize=True, metric_name=metric.__name__),
    ]:
        with pytest.raises(se.InputError, match="Leave maximize unset"):
            run()
    assert fit(maximize=True, metric_name="auc").best_iteration == 3
    assert fit(maximize=False).best_iteration == 3


def test_one_workers_rows_do_not_stand_for_all():
    tracker = xgboost.tracker.RabitTracker(n_workers=2, host_ip="127.0.0.1")
    tracker.start()

    def work(arguments):
        refusal = pytest.raises(se.InputError, match="only one worker's rows")
        with xgboost.collective.CommunicatorContext(**arguments), refusal:
            with_xgboost("roc_auc", "binary", X, TWO)

    with ThreadPoolExecutor(2) as workers:
        list(workers.map(work, [tracker.worker_args()] * 2))
    tracker.wait_for()

    # LightGBM's workers would listen on every address, so this booster only names them.
    model = lightgbm.Booster(LIGHTGBM | {"objective": "binary"}, lightgbm.Dataset(X, TWO))
    model.params["machines"] = "127.0.0.1:12400,127.0.0.1:12401"
    with pytest.raises(se.InputError, match="only one worker's rows"):
        model.eval_train(for_lightgbm.metric("roc_auc"))


def test_several_classes_with_weights(train):
    trained = train("macro_f1", "three", X3, THREE, weight=WEIGHTS)
    predicted = trained.scores.argmax(axis=1)
    expected = metrics.f1_score(THREE[600:], predicted, average="macro", sample_weight=WEIGHTS)
    assert_best_is(trained, expected)
    trained = train("top_2_accuracy", "three", X3, THREE)
    assert_best_is(trained, metrics.top_k_accuracy_score(THREE[600:], trained.scores))


def test_classes_can_be_named(train):
    classes = {0: "cat", 1: "dog", 2: "big-horn sheep: ram"}
    trained = train("recall/big-horn sheep: ram", "three", X3, THREE, classes=classes)
    predicted = trained.scores.argmax(axis=1)
    assert_best_is(trained, metrics.recall_score(THREE[600:] == 2, predicted == 2))


def test_ranking_keys_average_over_queries(train):
    trained = train("macro_ndcg_at_3", "rank", X, TWO, group=QUERIES)
    ends = np.cumsum(QUERIES)[:-1]
    each = [
        metrics.ndcg_score([truth], [scores], k=3) if len(truth) > 1 else 1
        for truth, scores in zip(
            np.split(TWO[600:], ends), np.split(trained.scores, ends), strict=True
        )
        if truth.any()
    ]
    assert_best_is(trained, np.mean(each))
    with pytest.raises(se.InputError, match="macro_ndcg_at_3"):
        train("ndcg_at_3", "rank", X, TWO, group=QUERIES)
    with pytest.raises(se.InputError, match="graded relevance"):
        train("macro_ndcg_at_3", "rank", X3, THREE, group=QUERIES)
    weights = WEIGHTS[: len(QUERIES)] if train is with_xgboost else WEIGHTS
    with pytest.raises(se.InputError, match="no weights"):
        train("macro_ndcg_at_3", "rank", X, TWO, weight=weights, group=QUERIES)


@pytest.mark.parametrize("module", [for_xgboost, for_lightgbm])
def test_a_key_with_no_direction_is_refused(module):
    with pytest.raises(se.InputError, match="cannot stop training"):
        module.metric("best_f1_threshold")


def test_xgboosts_estimators():
    metric = for_xgboost.metric("average_precision")
    model = xgboost.XGBClassifier(**XGBOOST, eval_metric=metric, early_stopping_rounds=15)
    validation = {"eval_set": [(X[600:], TWO[600:])], "verbose": False}
    model.fit(X[:600], TWO[:600], sample_weight_eval_set=[WEIGHTS], **validation)
    model = pickle.loads(pickle.dumps(model))
    scores = model.predict_proba(X[600:])[:, 1]
    expected = metrics.average_precision_score(TWO[600:], scores, sample_weight=WEIGHTS)
    assert model.best_iteration > 0
    assert -model.best_score == pytest.approx(expected, abs=1e-6)


def test_xgbranker_is_refused():
    """This fails if XGBoost renames the function by which a ranker is recognised."""
    validation = {"eval_set": [(X[600:], TWO[600:])], "verbose": False}
    ranker = xgboost.XGBRanker(n_jobs=1, eval_metric=for_xgboost.metric("ndcg_at_3"))
    with pytest.raises(se.InputError, match="custom_metric="):
        ranker.fit(X[:600], TWO[:600], group=QUERIES, eval_group=[QUERIES], **validation)


def test_a_metric_and_a_scorer_work_in_other_processes():
    model = xgboost.XGBClassifier(n_estimators=3, n_jobs=1, eval_metric=for_xgboost.metric("brier"))
    options = {"cv": 2, "params": {"eval_set": [(X, TWO)], "verbose": False}}
    found = cross_val_score(model, X, TWO, scoring=scorer("f1"), n_jobs=2, **options)
    assert found == pytest.approx(cross_val_score(model, X, TWO, scoring="f1", **options))


def test_xgboosts_layouts():
    rows, labels = make_multilabel_classification(1200, n_classes=3, random_state=0)
    trained = with_xgboost("macro_roc_auc", "binary", rows, labels)
    assert_best_is(trained, metrics.roc_auc_score(labels[600:], trained.scores))
    name = "big-horn sheep: ram"  # it holds each character at which XGBoost splits its log
    trained = with_xgboost(f"roc_auc/{name}", "binary", rows, labels, classes=["a", "b", name])
    assert_best_is(trained, metrics.roc_auc_score(labels[600:, 2], trained.scores[:, 2]))


@pytest.mark.parametrize(
    ("objective", "rows", "labels"),
    [("two labels", X, TWO), ("hinge", X, TWO), ("labels", X3, THREE)],
)
def test_predicted_labels_are_counted_and_never_ranked(objective, rows, labels):
    for key in ("macro_average_precision", "log_loss", "top_2_accuracy"):
        with pytest.raises(se.InputError, match="the predictions are labels"):
            with_xgboost(key, objective, rows, labels)
    trained = with_xgboost("macro_recall", objective, rows, labels)
    assert_best_is(trained, metrics.recall_score(labels[600:], trained.scores, average="macro"))


def test_lightgbms_estimators():
    names = np.array(["yak", "cat", "dog"])[THREE]
    model = lightgbm.LGBMClassifier(n_estimators=4, **LIGHTGBM).fit(
        X3[:600],
        names[:600],
        eval_set=[(X3[600:], names[600:])],
        eval_sample_weight=[WEIGHTS],
        eval_metric=[for_lightgbm.metric("log_loss"), for_lightgbm.metric("recall/0")],
    )
    scores = model.predict_proba(X3[600:])
    assert model.best_score_["valid_0"] == pytest.approx(
        {
            "log_loss": metrics.log_loss(names[600:], scores, sample_weight=WEIGHTS),
            "recall/0": metrics.recall_score(
                names[600:] == "cat", scores.argmax(axis=1) == 0, sample_weight=WEIGHTS
            ),
        }
    )

    metric = for_lightgbm.metric("macro_average_precision")
    ranker = lightgbm.LGBMRanker(n_estimators=4, **LIGHTGBM)
    validation = {"eval_set": [(X[600:], TWO[600:])], "eval_group": [QUERIES]}
    ranker.fit(X[:600], TWO[:600], group=QUERIES, eval_metric=metric, **validation)
    expected = with_lightgbm("macro_average_precision", "rank", X, TWO, group=QUERIES).values
    assert ranker.evals_result_["valid_0"]["macro_average_precision"] == pytest.approx(expected)


def test_cross_validation_agrees_with_the_libraries_own_auc():
    parameters = XGBOOST | {"objective": "binary:logistic", "eval_metric": "auc"}
    metric = for_xgboost.metric("roc_auc")
    table = xgboost.cv(parameters, xgboost.DMatrix(X, TWO), 3, custom_metric=metric)
    np.testing.assert_allclose(-table["test-neg_roc_auc-mean"], table["test-auc-mean"], atol=1e-6)

    parameters = LIGHTGBM | {"objective": "binary", "metric": "auc"}
    rows = lightgbm.Dataset(X[:600], TWO[:600], weight=WEIGHTS)
    table = lightgbm.cv(parameters, rows, 3, feval=for_lightgbm.metric("roc_auc"))
    np.testing.assert_allclose(table["valid roc_auc-mean"], table["valid auc-mean"])


def test_example():
    found = runpy.run_module("boosted_trees", run_name="__main__")
    assert found["xgb_model"].best_iteration > 0
    assert found["lgbm_model"].best_iteration > 1
    assert -found["xgb_model"].best_score > 0.9
