"""Agreement with scikit-learn, and with results published for real data."""

import json

import nab
import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.calibration import calibration_curve

import streameval as se

WEIGHTINGS = pytest.mark.parametrize("weighting", ["none", "whole", "fractional"])
HPC = ["VF", "F", "M", "L"]


def near(expected):
    return pytest.approx(expected, abs=1e-12, rel=1e-12)


def streamed(accumulator, *columns, weights=None, size=97):
    for at in range(0, len(columns[0]), size):
        cut = slice(at, at + size)
        accumulator.update(
            *(c[cut] for c in columns), sample_weight=None if weights is None else weights[cut]
        )
    return accumulator.compute()


def draw(weighting, rows=2000):
    random = np.random.default_rng(1)
    choices = {"whole": random.integers(1, 9, rows), "fractional": random.exponential(size=rows)}
    return random, choices.get(weighting)


def check_averages(result, truth, predicted, weights):
    for name in ("macro", "micro", "weighted"):
        average, given = (
            getattr(result, name),
            {"average": name, "sample_weight": weights, "zero_division": 0},
        )
        expected = metrics.precision_recall_fscore_support(truth, predicted, beta=2, **given)[:3]
        assert (average.precision, average.recall, average.fbeta(2)) == near(expected)


def check_areas(result, indicators, scores, weights):
    for name in ("macro", "micro", "weighted"):
        average, given = getattr(result, name), {"average": name, "sample_weight": weights}
        assert average.average_precision == near(
            metrics.average_precision_score(indicators, scores, **given)
        )
        assert average.roc_auc == near(metrics.roc_auc_score(indicators, scores, **given))


@WEIGHTINGS
@pytest.mark.parametrize("decimals", [1, 12])
def test_binary(weighting, decimals):
    random, w = draw(weighting)
    y = random.random(2000) < 0.2
    s = (random.normal(size=2000) + y).round(decimals)
    result = streamed(se.Binary(threshold=0), y, s, weights=w)
    for name, reference in {
        "accuracy": metrics.accuracy_score,
        "precision": metrics.precision_score,
        "recall": metrics.recall_score,
        "f1": metrics.f1_score,
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "mcc": metrics.matthews_corrcoef,
    }.items():
        assert getattr(result, name) == near(reference(y, s >= 0, sample_weight=w))
    assert result.average_precision == near(metrics.average_precision_score(y, s, sample_weight=w))
    assert result.roc_auc == near(metrics.roc_auc_score(y, s, sample_weight=w))

    precision, recall, thresholds = metrics.precision_recall_curve(y, s, sample_weight=w)
    curve = result.pr_curve()
    assert np.array_equal(curve.thresholds, thresholds[::-1])
    assert (curve.precision, curve.recall) == (near(precision[-2::-1]), near(recall[-2::-1]))
    fpr, tpr, _ = metrics.roc_curve(y, s, sample_weight=w, drop_intermediate=False)
    assert (result.roc_curve().fpr, result.roc_curve().tpr) == (near(fpr[1:]), near(tpr[1:]))


@WEIGHTINGS
@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_confusion_with_classes_on_one_side_only(weighting):
    random, w = draw(weighting)
    y, p = random.choice(list("edcba"), 2000), random.choice(list("bcdef"), 2000)
    result = streamed(se.Confusion(), y, p, weights=w)
    check_averages(result, y, p, w)
    assert result.matrix == near(metrics.confusion_matrix(y, p, sample_weight=w))
    assert result.mcc == near(metrics.matthews_corrcoef(y, p, sample_weight=w))
    assert result.balanced_accuracy == near(metrics.balanced_accuracy_score(y, p, sample_weight=w))


@WEIGHTINGS
@pytest.mark.parametrize("classes", [3, 12])
def test_multiclass_logits(weighting, classes):
    random, w = draw(weighting)
    y = random.integers(classes, size=2000)
    logits = (
        random.normal(size=(2000, classes)) + np.eye(classes)[y] + random.normal(size=(2000, 1))
    )
    result = streamed(se.Multiclass(classes, from_logits=True, top_k=[2]), y, logits, weights=w)
    check_averages(result, y, logits.argmax(1), w)
    check_areas(
        result, np.eye(classes)[y], np.exp(logits) / np.exp(logits).sum(1, keepdims=True), w
    )
    assert result.top_k_accuracy(2) == near(
        metrics.top_k_accuracy_score(y, logits, k=2, sample_weight=w)
    )


@WEIGHTINGS
@pytest.mark.parametrize("density", [0.05, 0.5])
def test_multilabel(weighting, density):
    random, w = draw(weighting)
    y = random.random((2000, 5)) < density
    s = ((random.random((2000, 5)) + 0.3 * y) / 1.3).round(3)
    thresholds = [0.1, 0.3, 0.5, 0.7, 2]
    result = streamed(se.Multilabel(5, threshold=thresholds), y, s, weights=w)
    check_averages(result, y, s >= thresholds, w)
    check_areas(result, y, s, w)


@pytest.mark.parametrize(("name", "threshold", "counts"), nab.PUBLISHED)
def test_nab(data, name, threshold, counts):
    rows = pd.read_csv(nab.path(data, name))[nab.warm_up(name) :]
    result = streamed(se.Binary(threshold=threshold), rows.label, rows.anomaly_score)
    assert (result.tp, result.tn, result.fp, result.fn) == counts

    # The clocks step back, repeat a stamp and skip a week. No row may be lost to that.
    window = se.Window(se.Binary(threshold=threshold), span="400d", step="1d")
    for at in range(0, len(rows), 500):
        some = rows[at : at + 500]
        window.update(some.label, some.anomaly_score, time=some.timestamp)
    assert tuple(np.sum([(r.tp, r.tn, r.fp, r.fn) for _, r in window.series()], axis=0)) == counts


@pytest.mark.parametrize("weighted", [False, True])
def test_yardstick(data, weighted):
    two, four = (
        pd.read_csv(data / "yardstick" / f"{n}.csv") for n in ("two_class_example", "hpc_cv")
    )
    binary = streamed(
        se.Binary(positive="Class1"),
        two.truth,
        two.Class1,
        weights=two.weight if weighted else None,
    )
    multi = streamed(
        se.Multiclass(HPC), four.obs, four[HPC], weights=four.weight if weighted else None
    )
    results = {"binary": binary, "multiclass": multi, "macro_weighted": multi.weighted}
    names = {
        "f_meas": "f1",
        "average-precision": "average_precision",
        "bal-accuracy": "balanced_accuracy",
    }
    checked = 0
    for metric, values in json.loads(
        (data / "yardstick/expected_sklearn.json").read_text()
    ).items():
        with_weights = values.pop("case_weight", {})
        for kind, expected in (with_weights if weighted else values).items():
            result = results.get(kind) or getattr(multi, kind)
            value = (
                result.fbeta(0.5)
                if "beta" in metric
                else getattr(result, names.get(metric, metric))
            )
            assert value == near(expected), (metric, kind)
            checked += 1
    assert checked >= 22


def test_folds_of_hpc_cv(data):
    rows = pd.read_csv(data / "yardstick/hpc_cv.csv")
    total = se.Grouped(se.Multiclass(HPC))
    total.update(rows.obs, rows[HPC], group=rows.Resample)
    table = pd.DataFrame(total.compute().to_columns()).set_index("group")
    assert len(table) == 10
    for name, fold in rows.groupby("Resample"):
        assert table.macro_f1[name] == near(metrics.f1_score(fold.obs, fold.pred, average="macro"))
        expected = metrics.average_precision_score(pd.get_dummies(fold.obs)[HPC], fold[HPC])
        assert table.macro_average_precision[name] == near(expected)


@WEIGHTINGS
def test_figures_beside_average_precision(weighting):
    random, w = draw(weighting)
    y = random.integers(4, size=2000)
    s = random.dirichlet(np.ones(4), 2000) + 0.3 * np.eye(4)[y]
    s, flags = s / 1.3, np.eye(4)[y] + (random.random((2000, 4)) < 0.2) > 0
    top, given = s.argmax(axis=1), {"sample_weight": w}
    expected = {
        "log_loss": metrics.log_loss(y, s, **given),
        "brier": sum(metrics.brier_score_loss(y == c, s[:, c], **given) for c in range(4)),
        "log_loss/2": metrics.log_loss(y == 2, s[:, 2], **given),
        "brier/2": metrics.brier_score_loss(y == 2, s[:, 2], **given),
        "macro_iou": metrics.jaccard_score(y, top, average="macro", **given),
        "micro_iou": metrics.jaccard_score(y, top, average="micro", **given),
        "weighted_iou": metrics.jaccard_score(y, top, average="weighted", **given),
        "kappa": metrics.cohen_kappa_score(y, top, **given),
        "linear_kappa": metrics.cohen_kappa_score(y, top, weights="linear", **given),
        "quadratic_kappa": metrics.cohen_kappa_score(y, top, weights="quadratic", **given),
    }
    assert streamed(se.Multiclass(4), y, s, weights=w).to_dict(expected) == near(expected)

    fired, samples = s >= 0.3, {"average": "samples", "zero_division": 0, **given}
    expected = {
        "subset_accuracy": metrics.accuracy_score(flags, fired, **given),
        "samples_precision": metrics.precision_score(flags, fired, **samples),
        "samples_recall": metrics.recall_score(flags, fired, **samples),
        "samples_f1": metrics.f1_score(flags, fired, **samples),
    }
    labels = se.Multilabel(4, threshold=0.3, per_row=True)
    assert streamed(labels, flags, s, weights=w).to_dict(expected) == near(expected)


def test_calibration_and_ndcg():
    random, _ = draw("none")
    z = random.normal(size=2000)
    y, s = random.random(2000) < 1 / (1 + np.exp(-2 * z)), 1 / (1 + np.exp(-z))
    share, mean_score = calibration_curve(y, s, n_bins=10)
    for result in streamed(se.Binary(), y, s), streamed(se.Binary(from_logits=True), y, z):
        curve = result.calibration_curve(10)
        assert (curve.positive_share, curve.mean_score) == (near(share), near(mean_score))
        assert result.log_loss == near(metrics.log_loss(y, s))
    tied = streamed(se.Binary(), y, s.round(1))
    for k in 1, 10, 500:
        assert tied.at_rank(k).ndcg == near(metrics.ndcg_score([y], [s.round(1)], k=k))


def test_trec_eval(data):
    run = pd.read_csv(
        data / "trec_eval/results.test",
        sep=r"\s+",
        names=["topic", "q", "doc", "rank", "score", "run"],
    )
    judged = pd.read_csv(
        data / "trec_eval/qrels.test", sep=r"\s+", names=["topic", "q", "doc", "grade"]
    )
    relevant = judged[judged.grade > 0]
    run["hit"] = run.merge(relevant, "left", on=["topic", "doc"]).grade.notna()
    total = se.Grouped(se.Binary(threshold=0))
    total.update(run.hit, run.score, group=run.topic)
    for topic, missed in (
        relevant.groupby("topic").size() - run.groupby("topic").hit.sum()
    ).items():
        total.add_missed(missed, group=topic)

    result = total.compute()
    assert [round(result[t].average_precision, 4) for t in (301, 302, 303)] == [
        0.0324,
        0.4175,
        0.0858,
    ]
    assert round(result.macro.average_precision, 4) == 0.1785
    curve = [0.4665, 0.3884, 0.3186, 0.2732, 0.2666, 0.2184, 0.0822, 0.0348, 0.0312, 0.0312, 0.0312]
    assert result.macro.interpolated_precision(11).round(4).tolist() == curve
    assert round(result.macro.interpolated_average_precision(11), 4) == 0.1947
    published = {
        "reciprocal_rank": 0.4064,
        "r_precision": 0.2174,
        "precision_at_10": 0.3,
        "recall_at_100": 0.498,
        "ndcg_at_10": 0.3016,
        "average_precision_at_10": 0.0259,
        "hit_rate_at_5": 0.3333,
    }
    found = result.to_dict(f"macro_{key}" for key in published)
    assert [round(value, 4) for value in found.values()] == list(published.values())


def test_ecg(data):
    truth = pd.read_csv(data / "ecg/gold_standard.csv")
    total = se.Multilabel(truth.columns, threshold=[0.124, 0.07, 0.05, 0.278, 0.390, 0.174])
    result = streamed(total, truth, np.load(data / "ecg/model_1.npy"))
    published = pd.read_csv(
        data / "ecg/confusion_matrices.csv", skiprows=3, header=None, index_col=0
    )
    for name in truth.columns:
        part = result[name]
        assert [[part.tn, part.fp], [part.fn, part.tp]] == published.loc[
            name, [2, 3]
        ].values.tolist()


def test_imdb_in_shards_of_one_class(data):
    y, s = (np.load(data / f"imdb/imdb_test_set_{name}.npy") for name in ("original_labels", "pyx"))
    shards = [se.Multiclass(2) for _ in range(8)]
    for shard, labels, scores in zip(shards, np.split(y, 8), np.split(s, 8), strict=True):
        shard.update(labels, scores)
    result = se.merge(shard.to_bytes() for shard in shards).compute()
    check_averages(result, y, s.argmax(1), None)
    check_areas(result, np.eye(2)[y], s, None)
